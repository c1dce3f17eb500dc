"""A fast path for greedy decoding with a pointer, valid until a word is copied or generated.

While the decoder emits only special tokens and whole candidates, its next input and its constraints
depend only on the last action. Both are tabulated by action, which halves the operations in a step.
If a paper's decoder would copy or generate a word, it emits PAD and ends, and the full decoder
processes that paper.
"""

import torch
from torch import Tensor
from torch.nn import functional

from keyphrase.model.bundle.vocabulary import END, PAD, SEPARATOR, START, TAG
from keyphrase.model.networks.constraints import SPECIAL_TOKENS
from keyphrase.model.networks.guided.decoder import FIXED_ACTION_COUNT
from keyphrase.model.networks.guided.generator import Generator
from keyphrase.model.networks.layers import MASKED_LOGIT, NamedTensors, gather_rows

_FIXED_TOKENS = [
    START,
    PAD,
    *SPECIAL_TOKENS,
]  # START is PAD, so action 0 also gives the first input
_TAG_ACTION, _END_ACTION = _FIXED_TOKENS.index(TAG), _FIXED_TOKENS.index(END)


class PointerDecoder:
    """A `FastDecoder` for the guided generator. Its state's tensors are named `pointing_*`."""

    def __init__(self, generator: Generator) -> None:
        self._generator, self._decoder = generator, generator.decoder
        constraints, self._action_count = (
            self._decoder.constraints,
            FIXED_ACTION_COUNT + self._decoder.slots,
        )
        self._stage_after_tag = constraints.stages // 2
        # [actions, actions] what each action adds to the logits of later steps.
        self._logit_updates = MASKED_LOGIT * torch.eye(self._action_count)
        self._logit_updates[_TAG_ACTION] = (
            constraints.bans[self._stage_after_tag] - constraints.bans[0]
        )
        self._logit_updates[[0, _END_ACTION]] = (
            -10 * MASKED_LOGIT * torch.eye(self._action_count)[_END_ACTION]
        )
        self._is_tag = torch.eye(self._action_count)[:, _TAG_ACTION, None].clone()
        # Copying and generating count as one action, as in `Decoder.select_greedy_token`.
        self._merge_matrix = torch.eye(self._action_count)
        self._merge_matrix[1] = self._merge_matrix[0]

    def start(self, paper: NamedTensors) -> NamedTensors:
        """Return the per-action tables and the initial state for the encoded batch `paper`."""
        decoder, pointers = self._decoder, paper["pointers"]
        fixed = torch.tensor(_FIXED_TOKENS)
        tokens = torch.cat([fixed + 0 * pointers[:, :1], pointers], 1)  # [papers, actions]
        word_ids = torch.tensor(_FIXED_TOKENS + [SEPARATOR] * decoder.slots)
        inputs = decoder.build_inputs(paper, tokens, self._generator.encoder.words(word_ids))
        priors = decoder.compute_priors(paper, paper["offers"][:, None])
        return {
            "pointing_tokens": tokens,
            "pointing_inputs": inputs,  # [papers, actions, embedding]
            "pointing_priors": priors,  # [papers, 1, actions]
            # Separate from the priors, which would lose precision if these large masks were added.
            "pointing_bans": decoder.constraints.bans[0] + 0 * priors,
            "pointing_stage": decoder.compute_stage_biases()[0] + 0 * paper["hidden"][:, None],
            "pointing_hidden": paper["hidden"][None],
            "pointing_way": 0 * pointers[:, :1],
        }

    def step(self, paper: NamedTensors) -> NamedTensors:
        """Return the updates to the state `paper`, and the emitted `token`."""
        decoder, stages = self._decoder, self._decoder.stages.weight
        inputs = gather_rows(paper["pointing_inputs"], paper["pointing_way"]).transpose(0, 1)
        hidden = decoder.gru(inputs, paper["pointing_hidden"])[1]
        stage, masks = paper["pointing_stage"], paper["pointing_bans"]
        _, features = decoder.attend(paper, hidden.transpose(0, 1), stage, None)
        logits = decoder.compute_action_logits(paper, features) + (paper["pointing_priors"] + masks)
        action: Tensor = (logits.softmax(-1) @ self._merge_matrix).argmax(-1)  # [papers, 1]
        stage_updates = self._is_tag * (stages[self._stage_after_tag] - stages[0])
        return {
            "pointing_bans": masks + functional.embedding(action, self._logit_updates),
            "pointing_stage": stage + functional.embedding(action, stage_updates),
            "pointing_hidden": hidden,
            "pointing_way": action,
            "token": paper["pointing_tokens"].gather(1, action).view(-1),
        }
