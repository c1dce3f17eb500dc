"""The discriminator of Swaminathan et al. (EMNLP 2020), its ablations, and its AAAI predecessor.

It shares nothing with the generator. The top layer reads [context; phrase] pairs, and reads the
paper's states as contexts with no phrase.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from keyphrase.model.bundle.vocabulary import PAD
from keyphrase.model.networks.bi_gru import BiGRU, make_reversal_indices, run_grus
from keyphrase.model.networks.guided.encoding.encoder import EMBEDDING_STD
from keyphrase.model.networks.layers import (
    MASKED_LOGIT,
    NamedTensors,
    compute_masked_mean,
    gather_rows,
    make_length_mask,
    run_gru_step,
)
from keyphrase.model.networks.published.config import DiscriminatorConfig
from keyphrase.model.networks.scorer import Scorer


class ListDiscriminator(Scorer):
    """A hierarchical GRU that scores every prefix of a phrase list."""

    learns_best_first = False

    def __init__(self, config: DiscriminatorConfig, vocabulary_size: int) -> None:
        super().__init__()
        size = config.hidden
        self.words = nn.Embedding(vocabulary_size, config.embedding)
        self.phrase_gru = BiGRU(config.embedding, size)
        self.paper_gru = BiGRU(config.embedding, size) if config.document else None
        has_attention = config.document and config.attention
        self.attention = nn.Linear(2 * size, 2 * size, bias=False) if has_attention else None
        self.dropout = nn.Dropout(config.dropout)
        self.top_gru = nn.GRU(4 * size, size, batch_first=True)
        self.top_backward = (
            nn.GRU(4 * size, size, batch_first=True) if config.bidirectional_top else None
        )
        self.logit = nn.Linear((1 + config.bidirectional_top) * size, 1)
        nn.init.normal_(self.words.weight, std=EMBEDDING_STD)

    def encode_paper(self, encoded: NamedTensors) -> NamedTensors:
        """Return the top GRU's initial state `start` [papers, hidden] for the papers in `encoded`.

        With a document encoder, also return its `states` [papers, tokens, 2 * hidden] and `mask`.
        """
        word_ids, lengths = encoded["source_ids"], encoded["source_lengths"]
        mask = make_length_mask(lengths, word_ids.shape[1])
        start = (0 * lengths[:, None].float()).repeat(1, self.top_gru.hidden_size)
        if self.paper_gru is None:
            return {"start": start}
        states, _ = self.paper_gru(self.words(word_ids.T), lengths)
        if self.top_backward is None:
            mean = compute_masked_mean(states, mask)
            start = run_gru_step(self.top_gru, self.dropout(torch.cat([mean, 0 * mean], -1)), start)
        else:
            # The backward GRU reads the paper after the phrases, so that part affects no score.
            [top_states] = run_grus(
                [self.top_gru], [torch.cat([self.dropout(states), 0 * states], -1)]
            )
            start = gather_rows(top_states, (lengths[:, None] - 1).clamp(min=0)).flatten(1)
        return {"start": start, "states": states, "mask": mask}

    def encode_phrases(self, paper: NamedTensors, word_ids: Tensor) -> Tensor:
        """Return the states [papers, phrases, 4 * hidden] of `word_ids` [papers, phrases, words].

        Each is the phrase's attention context over `paper`, followed by its encoding.
        """
        embedded = self.words(word_ids.flatten(0, 1).T)
        _, keys = self.phrase_gru(embedded, (word_ids != PAD).long().sum(2).reshape(-1))
        keys = keys.view(word_ids.shape[0], word_ids.shape[1], -1)
        context = 0 * keys
        if self.attention is not None:
            energies = self.attention(keys) @ paper["states"].transpose(1, 2)
            weights = (energies + MASKED_LOGIT * (1 - paper["mask"][:, None])).softmax(-1)
            context = weights @ paper["states"]
        phrase_states: Tensor = self.dropout(torch.cat([context, keys], -1))
        return phrase_states

    def compute_step_logits(self, start: Tensor, phrases: Tensor, counts: Tensor) -> Tensor:
        """Return the logits of every prefix of the lists `phrases`, read from the state `start`.

        `counts` are the lists' lengths, which the backward GRU needs.
        """
        [onward] = run_grus([self.top_gru], [phrases], start)
        states = torch.cat([start[:, None], onward], 1)
        if self.top_backward is not None:
            reversal = make_reversal_indices(counts, phrases.shape[1])
            [backward] = run_grus([self.top_backward], [gather_rows(phrases, reversal)])
            backward = functional.pad(gather_rows(backward, reversal), (0, 0, 1, 0))
            states = torch.cat([states, backward], -1)
        return torch.flatten(self.logit(states), 1).float()

    def forward(self, paper: NamedTensors, word_ids: Tensor) -> NamedTensors:
        """Return `phrase_logits`, `phrase_states` and `list_start` for `word_ids` and `paper`.

        Each phrase is scored as a list of one, so that its score depends on no other phrase.
        """
        phrases = self.encode_phrases(paper, word_ids)
        starts = paper["start"][:, None].expand(-1, phrases.shape[1], -1).flatten(0, 1)
        ones = torch.ones_like(starts[:, 0]).long()
        logits = self.compute_step_logits(starts, phrases.flatten(0, 1)[:, None], ones)[:, 1]
        return {
            "phrase_logits": logits.reshape(phrases.shape[0], -1),
            "phrase_states": phrases,
            "list_start": paper["start"],
        }
