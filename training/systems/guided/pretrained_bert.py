"""Load a pretrained BERT into our transformer.

The transformers package cannot be installed beside our version of tokenizers.
"""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer
from torch import Tensor

from keyphrase.model.arrays import Ints
from keyphrase.model.bundle.vocabulary import FIRST_WORD
from keyphrase.model.errors import KeyphraseError
from keyphrase.model.networks.guided.encoding.encoder import EMBEDDING_STD, Encoder
from keyphrase.model.networks.guided.encoding.transformer import MAX_POSITIONS, Transformer

# From the names in `TransformerLayer` to BERT's, whose tensors are concatenated.
_LAYER_MODULES = {
    "query_key_value": [f"attention.self.{part}" for part in ("query", "key", "value")],
    "attention_output": ["attention.output.dense"],
    "attention_norm": ["attention.output.LayerNorm"],
    "intermediate": ["intermediate.dense"],
    "output": ["output.dense"],
    "output_norm": ["output.LayerNorm"],
}


def get_model_file(repository: str, filename: str) -> str:
    """Return the path of `filename` in `repository`: a directory, or a name on Hugging Face."""
    if Path(repository).is_dir():
        return str(Path(repository, filename))
    return hf_hub_download(repository, filename)


def tokenise_texts(repository: str, texts: Sequence[str]) -> list[Ints]:
    """Return the subword ids of each of `texts`, between `repository`'s [CLS] and [SEP]."""
    tokenizer = Tokenizer.from_file(get_model_file(repository, "tokenizer.json"))
    tokenizer.padding = None
    encode = tokenizer.compile().encode
    return [np.array(encode(text.encode(errors="replace").decode()).ids) for text in texts]


class PretrainedBert:
    """The BERT at `source`, which is `repository:file` for its safetensors file."""

    def __init__(self, source: str) -> None:
        self._repository, _, filename = source.rpartition(":")
        if not self._repository:
            raise KeyphraseError(
                f"data.pretrained_embeddings is {source!r}; a transformer needs a BERT's "
                "weights, as in 'intfloat/e5-small-v2:model.safetensors'"
            )
        config = json.loads(Path(get_model_file(self._repository, "config.json")).read_bytes())
        keys = "hidden_size", "num_hidden_layers", "num_attention_heads"
        self._width, self._layer_count, self._head_count = (config[key] for key in keys)
        stored = safetensors.torch.load_file(get_model_file(self._repository, filename))
        self._weights = {name: tensor.float() for name, tensor in stored.items()}
        self.subword_embeddings = self._weights["embeddings.word_embeddings.weight"]

    def create_transformer(self) -> Transformer:
        """Return the whole model in evaluation mode. It reads rows of `subword_embeddings`."""
        transformer = Transformer(self._width, self._layer_count, self._head_count, dropout=0)
        self._load_transformer(transformer, scale=1)
        return transformer.eval()

    @torch.no_grad()
    def initialise_encoder(self, encoder: Encoder, stems: Sequence[str]) -> None:
        """Load the first layers into `encoder`, whose word ids are the indices of `stems`.

        A word starts as the mean of its subwords, at their mean norm, and an unknown word as
        [MASK]. Shapes and features start at zero, so the encoder first computes what BERT does.
        """
        assert encoder.transformer
        layers = encoder.transformer.layers
        actual = encoder.words.embedding_dim, len(layers), layers[0].head_count
        if actual[::2] != (self._width, self._head_count) or len(layers) > self._layer_count:
            raise KeyphraseError(
                f"network: embedding, transformer_layers and transformer_heads are {actual}; "
                f"{self._repository} needs {self._width}, at most {self._layer_count}, "
                f"and {self._head_count}"
            )
        # LayerNorm follows, so a factor on all its inputs changes only the gradients' scale.
        scale = EMBEDDING_STD / float(self.subword_embeddings.std())
        self._load_transformer(encoder.transformer, scale)
        mask_ids, *word_ids = tokenise_texts(self._repository, ["[MASK]", *stems[FIRST_WORD:]])
        encoder.words.weight[:] = scale * self.subword_embeddings[mask_ids[1]]
        for word_id, subword_ids in enumerate(word_ids, FIRST_WORD):
            if len(vectors := self.subword_embeddings[torch.from_numpy(subword_ids[1:-1])]):
                direction = torch.nn.functional.normalize(vectors.mean(0), dim=0)
                encoder.words.weight[word_id] = scale * vectors.norm(dim=1).mean() * direction
        for parameter in (*encoder.shapes.parameters(), *encoder.features.parameters()):
            parameter.zero_()

    def _load_transformer(self, transformer: Transformer, scale: float) -> None:
        """Copy the weights into `transformer`, with its embeddings multiplied by `scale`."""
        weights, [special_ids] = self._weights, tokenise_texts(self._repository, [""])
        positions = weights["embeddings.position_embeddings.weight"][:MAX_POSITIONS]
        positions = positions + weights["embeddings.token_type_embeddings.weight"][0]
        state: dict[str, Tensor] = {
            "special_tokens.weight": scale * self.subword_embeddings[torch.from_numpy(special_ids)],
            "positions.weight": scale * positions,
        }
        for kind in ("weight", "bias"):
            state[f"norm.{kind}"] = weights[f"embeddings.LayerNorm.{kind}"]
            for index in range(len(transformer.layers)):
                for name, parts in _LAYER_MODULES.items():
                    tensors = [weights[f"encoder.layer.{index}.{part}.{kind}"] for part in parts]
                    state[f"layers.{index}.{name}.{kind}"] = torch.cat(tensors)
        transformer.load_state_dict(state)
