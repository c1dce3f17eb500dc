"""The contract between the engine and a model's graphs.

`encode` turns a batch into named tensors. It may also return decoded lists as `written`, which are
final unless they hold a PAD. `step` reads some tensors and the last `token`. It returns one or more
tokens as `written`, and the tensors that changed, each named with a leading `NEXT_PREFIX`. `keep`
returns the given `rows` of every input of `step`, named likewise. `score` scores phrases, and
`score_list` a list of them.
"""

from typing import Any, NamedTuple, Protocol

from keyphrase.model.bundle.manifest import GraphName
from keyphrase.model.inference.batching import BatchCosts

NEXT_PREFIX = "next_"
# These outputs come back as numpy arrays. The others stay on the device, and only graphs read them.
HOST_OUTPUTS = frozenset(
    {"candidates", "written", "phrase_scores", "phrase_fits", "sequence_score"}
)

Tensors = dict[str, Any]


class BatchSize(NamedTuple):
    paper_count: int
    token_count: int
    padded_token_count: int  # its tokens and their padding


class Runtime(Protocol):
    device: str
    batch_costs: BatchCosts

    def run(self, graph: GraphName, tensors: Tensors) -> Tensors:
        """Return the outputs of `graph`. Any of `tensors` that are not its inputs are ignored."""
