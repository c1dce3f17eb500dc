"""CatSeq's encoder: a bi-GRU, convolutions or a transformer over word embeddings and features."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from keyphrase.model.features.columns import WORD_COLUMNS
from keyphrase.model.networks.bi_gru import BiGRU
from keyphrase.model.networks.guided.config import NetworkConfig
from keyphrase.model.networks.guided.encoding.convolutions import Convolutions
from keyphrase.model.networks.guided.encoding.transformer import Transformer
from keyphrase.model.networks.layers import NamedTensors, compute_masked_mean, make_length_mask
from keyphrase.model.text.words import SHAPES

EMBEDDING_STD = 0.3
_DROPOUT_GROUPS = 251


class Encoder(nn.Module):
    """Sums the embeddings of each word, its shape and its features, and encodes the sequence."""

    def __init__(self, config: NetworkConfig, vocabulary_size: int) -> None:
        super().__init__()
        self.dropout = config.dropout
        self.words = nn.Embedding(vocabulary_size, config.embedding)
        self.shapes = nn.Embedding(SHAPES, config.embedding)
        self.features = nn.Linear(len(WORD_COLUMNS), config.embedding)
        self.convolutions: Convolutions | None = None
        self.transformer: Transformer | None = None
        self.gru: BiGRU | None = None
        if config.convolutions:
            self.convolutions = Convolutions(config.memory, config.convolutions)
        elif config.transformer_layers:
            self.transformer = Transformer(
                config.memory, config.transformer_layers, config.transformer_heads, config.dropout
            )
        else:
            self.gru = BiGRU(config.embedding, config.encoder)
        nn.init.normal_(self.words.weight, std=EMBEDDING_STD)
        nn.init.normal_(self.shapes.weight, std=0.02)

    def forward(self, inputs: NamedTensors) -> tuple[Tensor, Tensor, Tensor]:
        """Return the states of `inputs` [papers, tokens, memory], their mean, and the final states.

        The last two are [papers, memory]. Only the bi-GRU has final states; the other encoders
        return the mean again.
        """
        word_ids, lengths = inputs["word_ids"], inputs["lengths"]
        words = self.words(word_ids)  # [papers, tokens, embedding]
        if self.training:
            words = words * sample_word_dropout_mask(word_ids, self.dropout)[..., None]
        shapes = functional.embedding(inputs["shapes"], self.shapes.weight + self.features.bias)
        features = inputs["word_features"].flatten(0, 1)
        embedded = (words + shapes).flatten(0, 1).addmm(features, self.features.weight.T)
        embedded, mask = embedded.view_as(words), make_length_mask(lengths, word_ids.shape[1])
        if network := self.convolutions or self.transformer:
            memory = network(embedded, mask)
            return memory, (mean := compute_masked_mean(memory, mask)), mean
        assert self.gru is not None
        memory, final_states = self.gru(embedded.transpose(0, 1), lengths)
        return memory, compute_masked_mean(memory, mask), final_states


def sample_word_dropout_mask(word_ids: Tensor, dropout: float) -> Tensor:
    """Return a mask [papers, tokens] that drops each of `word_ids` with probability `dropout`.

    It is 0 at every occurrence of a dropped word, which simulates a paper from an unseen domain.
    """
    samples = torch.rand(len(word_ids), _DROPOUT_GROUPS, device=word_ids.device)
    return (samples >= dropout).float().gather(1, word_ids % _DROPOUT_GROUPS)
