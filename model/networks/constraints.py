"""Constraints on the decoder's next token, and the state of the heads' candidate phrases.

A pointer emits a whole candidate in one step. Without a pointer, a candidate stays available while
the current phrase is a prefix of it. In both cases it is removed once it has been emitted. There
are no learned parameters. The rules are lookup tables, because at these sizes the cost of a decoder
step depends on the number of operations and not on the number of elements.
"""

import torch
from torch import Tensor, nn

from keyphrase.model.bundle.vocabulary import END, FIRST_WORD, MAX_PHRASE_WORDS, PAD, SEPARATOR, TAG
from keyphrase.model.networks.layers import MASKED_LOGIT, NamedTensors

SPECIAL_TOKENS = (SEPARATOR, TAG, END)


class DecodingConstraints(nn.Module):
    """A state machine whose stage is the current phrase's length and whether TAG was emitted.

    The state is `stage` [papers] and two tensors [papers, candidates]: `offers`, each candidate's
    next token, and `openers`, its first token. Both are PAD for an unavailable candidate.
    """

    next_stages: Tensor  # [stages * (FIRST_WORD + 1)] by stage and token, with all words as one
    next_words: Tensor  # [stages, candidates] columns of `candidate_words`
    marks: Tensor  # [stages, special tokens]
    bans: Tensor  # [stages, copy + generate + special tokens + candidates] 0 or MASKED_LOGIT

    def __init__(
        self,
        span_slots: int,
        slots: int,
        free_before_tag: bool,
        max_words: int = MAX_PHRASE_WORDS,
        has_pointer: bool = False,
    ) -> None:
        """Build the tables for `slots` candidates, of which the first `span_slots` are present.

        If `free_before_tag`, words may be copied or generated before TAG as well as after it. A
        phrase has at most `max_words` words. If `has_pointer`, a candidate is emitted in one step.
        """
        super().__init__()
        length_count, next_stages, next_words, allowed = max_words + 1, [], [], []
        self.stages, self._has_pointer = 2 * length_count, has_pointer
        for stage in range(self.stages):
            after_tag, length = stage >= length_count, stage % length_count
            next_stages += [
                length_count * (after_tag or token == TAG) for token in range(FIRST_WORD)
            ]
            next_stages.append(stage + (length < max_words))
            next_words.append([slot * length_count + length for slot in range(slots)])
            allows_free_text, allows_candidates = (
                after_tag or free_before_tag,
                not (has_pointer and length),
            )
            allows_word = allows_free_text and length < max_words
            allowed_special_tokens = [
                allows_free_text and length > 0,
                stage == 0,
                stage == length_count,
            ]
            allowed_slots = [
                allows_candidates and (slot >= span_slots) == after_tag for slot in range(slots)
            ]
            allowed.append([allows_word, allows_word, *allowed_special_tokens, *allowed_slots])
        tables = {
            "next_stages": torch.tensor(next_stages),
            "next_words": torch.tensor(next_words),
            "marks": torch.tensor([SPECIAL_TOKENS] * self.stages),
            "bans": MASKED_LOGIT * (~torch.tensor(allowed)).float(),
        }
        for name, table in tables.items():
            self.register_buffer(name, table, persistent=False)

    def forward(self, state: NamedTensors, token: Tensor, word_id: Tensor) -> NamedTensors:
        """Return the entries of `state` that change after `token` [papers] is emitted.

        `word_id` is the token's vocabulary id, which is SEPARATOR for a pointer.
        """
        stage, matched = (
            self.advance_stage(state["stage"], word_id),
            state["offers"] == token[:, None],
        )
        if self._has_pointer:
            return {"offers": torch.where(matched, PAD, state["offers"]), "stage": stage}
        is_word, openers = token[:, None] >= FIRST_WORD, state["openers"]
        continuations = (
            state["candidate_words"].gather(1, self.next_words[stage]).where(matched, PAD)
        )
        openers = openers.where(is_word, torch.where(matched, PAD, openers))
        return {"offers": continuations.where(is_word, openers), "openers": openers, "stage": stage}

    def advance_stage(self, stage: Tensor, token: Tensor) -> Tensor:
        """Return the stages [papers] that follow `stage` when `token` is emitted."""
        return self.next_stages[stage * (FIRST_WORD + 1) + token.clamp(max=FIRST_WORD)]

    def get_logit_masks(self, stage: Tensor) -> tuple[Tensor, Tensor]:
        """Return additive masks at `stage` for words [papers, 1] and special tokens [papers, 3]."""
        masks = self.bans[stage]
        return masks[:, :1], masks[:, 2 : 2 + len(SPECIAL_TOKENS)]
