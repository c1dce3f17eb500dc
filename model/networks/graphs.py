"""The graphs that the engine calls, built from any generator and discriminator."""

from abc import ABC, abstractmethod
from typing import Final, Protocol

import torch
from torch import Tensor, nn

from keyphrase.model.arrays import NamedArrays
from keyphrase.model.bundle.manifest import GraphName
from keyphrase.model.features.batch import Batch, Phrases
from keyphrase.model.inference.batching import COSTS
from keyphrase.model.inference.runtime import HOST_OUTPUTS, NEXT_PREFIX, Tensors
from keyphrase.model.networks.layers import NamedTensors
from keyphrase.model.networks.scorer import DiscriminatorOutput, Scorer


class AnyGenerator(Protocol):
    """The interface that decoding and export require of a generator."""

    def encode(self, inputs: NamedTensors) -> NamedTensors:
        """Return the encoding of the batch `inputs`, and the decoder's initial state."""

    def greedy_step(self, state: NamedTensors) -> NamedTensors:
        """Return the entries of `state`, `token` included, that one greedy step changes."""

    def next_tokens(self, state: NamedTensors) -> tuple[Tensor, Tensor, NamedTensors]:
        """Return the probabilities, greedy token and state updates after `state["token"]`."""


class FastDecoder(Protocol):
    """A fast path for greedy decoding, which runs inside the `encode` graph and may abort."""

    def start(self, paper: NamedTensors) -> NamedTensors:
        """Return the initial state for the encoded batch `paper`."""

    def step(self, paper: NamedTensors) -> NamedTensors:
        """Return the updates to the state `paper`, and the emitted `token`.

        The token is PAD if the fast path aborts, and END at every later step.
        """


class Graphs[GeneratorT: AnyGenerator, ScorerT: Scorer](nn.Module, ABC):
    """A generator and a discriminator, whose `forward` runs one of the engine's graphs."""

    has_cuda_encoder = False  # whether `encode` uses other operators on CUDA

    def __init__(self, generator: GeneratorT, discriminator: ScorerT) -> None:
        super().__init__()
        self.generator: Final = generator
        self.discriminator: Final = discriminator

    @abstractmethod
    def score_phrases(self, paper: NamedTensors, phrases: NamedTensors) -> NamedTensors:
        """Return `phrase_logits` [papers, phrases], `phrase_states` and `list_start` for `phrases`.

        `paper` is the result of the discriminator's `encode_paper`.
        """

    def create_fast_decoder(self) -> FastDecoder | None:
        """Return the fast path for greedy decoding, or None if the generator has none."""
        return None

    def score_lists(
        self, encoded: NamedTensors, batch: Batch, *lists: Phrases
    ) -> list[DiscriminatorOutput]:
        """Return the discriminator's output for each of `lists`, for use in training.

        Each of `lists` has one phrase list per paper of `batch`, whose encoding is `encoded`.
        """
        scorer, outputs = self.discriminator, []
        paper = scorer.encode_paper(encoded)
        for phrases in lists:
            inputs = self.to_tensors(batch.build_phrase_inputs(phrases) | {"slots": phrases.slots})
            scored = self.score_phrases(paper, inputs)
            outputs.append(scorer.score_list(scored, inputs["slots"], scorer.learns_best_first))
        return outputs

    @property
    def device(self) -> torch.device:
        return self.discriminator.calibration.device

    def to_tensors(self, arrays: NamedArrays) -> NamedTensors:
        """Return `arrays` as tensors on the network's device."""
        return {name: torch.from_numpy(array).to(self.device) for name, array in arrays.items()}

    def round_to_half(self) -> None:
        """Round the parameters in place to half precision, as a bundle stores them."""
        for parameter in self.parameters():
            parameter.data.copy_(parameter.data.half())

    def forward(self, graph: GraphName, inputs: NamedTensors) -> NamedTensors:
        """Return the outputs of the graph named `graph` for `inputs`."""
        match graph:
            case "encode":
                return self.generator.encode(inputs)
            case "step":
                updates = self.generator.greedy_step(inputs)
                written = {"written": updates["token"][:, None]}
                return {NEXT_PREFIX + name: tensor for name, tensor in updates.items()} | written
            case "keep":
                rows = inputs["rows"]
                state_names = (name for name in inputs if name != "rows")
                return {
                    NEXT_PREFIX + name: inputs[name].index_select(0, rows) for name in state_names
                }
            case "score":
                scored = self.score_phrases(self.discriminator.encode_paper(inputs), inputs)
                scores = self.discriminator.calibrate_logits(scored["phrase_logits"], inputs)
                return scored | {"phrase_scores": scores}
            case "score_list":
                list_output = self.discriminator.score_list(
                    inputs, inputs["list_slots"], best_first=True
                )
                return {"sequence_score": list_output.list_logits.sigmoid()}


AnyNetwork = Graphs[AnyGenerator, Scorer]


class TorchRuntime:
    """Runs the engine on eager PyTorch: for validation, and as the reference for ONNX."""

    def __init__(self, network: AnyNetwork) -> None:
        self.network = network.eval()
        self.device = network.device.type
        self.batch_costs = COSTS[self.device]

    @torch.no_grad()
    def run(self, graph: GraphName, tensors: Tensors) -> Tensors:
        """Return the outputs of `graph` for `tensors`; those in `HOST_OUTPUTS` are NumPy arrays."""
        inputs = {name: torch.as_tensor(data, device=self.device) for name, data in tensors.items()}
        outputs = self.network(graph, inputs)
        return {
            name: value.cpu().numpy() if name in HOST_OUTPUTS else value
            for name, value in outputs.items()
        }
