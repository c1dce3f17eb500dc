"""A tiny BERT with random weights, and the recipes `large` and `distilled` at `tiny`'s size."""

import json
import string
import tomllib

import safetensors.torch
import torch
from small_recipes import format_toml_lines

from keyphrase.training.config.recipe import BUILT_IN_RECIPES

_WIDTH, _LAYER_COUNT, _HEAD_COUNT = 32, 2, 2
_SPECIAL_TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
_SUBWORDS = [*_SPECIAL_TOKENS, *string.ascii_lowercase, *(f"##{c}" for c in string.ascii_lowercase)]


def write_tiny_bert(directory):
    """Write a model in Hugging Face's layout, and return it as `repository:file`."""
    directory.mkdir()
    config = {
        "hidden_size": _WIDTH,
        "num_hidden_layers": _LAYER_COUNT,
        "num_attention_heads": _HEAD_COUNT,
    }
    (directory / "config.json").write_text(json.dumps(config))
    (directory / "tokenizer.json").write_text(json.dumps(_describe_tokeniser()))
    safetensors.torch.save_file(_create_weights(), directory / "model.safetensors")
    return f"{directory}:model.safetensors"


def write_tiny_recipe(directory, name, **changes):
    """Write a recipe that extends `name` with the sizes of `tiny`, then with `changes`."""
    sections = tomllib.loads((BUILT_IN_RECIPES / "tiny.toml").read_text())
    if name == "large":
        sections["network"] |= {
            "convolutions": 0,
            "transformer_layers": _LAYER_COUNT,
            "transformer_heads": _HEAD_COUNT,
        }
    for section, values in changes.items():
        sections[section] |= values
    path = directory / f"tiny-{name}.toml"
    path.write_text("\n".join([f'extends = "{name}"', *format_toml_lines(sections)]))
    return path


def _create_weights():
    generator = torch.Generator().manual_seed(0)
    tables = {"word": len(_SUBWORDS), "position": 512, "token_type": 2}
    shapes = {f"embeddings.{name}_embeddings.weight": (n, _WIDTH) for name, n in tables.items()}
    norms = ["embeddings.LayerNorm"]
    linears = {
        **{f"attention.self.{part}": (_WIDTH, _WIDTH) for part in ("query", "key", "value")},
        "attention.output.dense": (_WIDTH, _WIDTH),
        "intermediate.dense": (4 * _WIDTH, _WIDTH),
        "output.dense": (_WIDTH, 4 * _WIDTH),
    }
    for layer in (f"encoder.layer.{index}" for index in range(_LAYER_COUNT)):
        norms += [f"{layer}.attention.output.LayerNorm", f"{layer}.output.LayerNorm"]
        for name, shape in linears.items():
            shapes |= {f"{layer}.{name}.weight": shape, f"{layer}.{name}.bias": shape[:1]}
    shapes |= {f"{norm}.bias": (_WIDTH,) for norm in norms}
    weights = {n: 0.05 * torch.randn(shape, generator=generator) for n, shape in shapes.items()}
    return weights | {f"{norm}.weight": torch.ones(_WIDTH) for norm in norms}


def _describe_tokeniser():
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    return {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [
            {"id": index, "content": token, "special": True, **flags}
            for index, token in enumerate(_SPECIAL_TOKENS)
        ],
        "normalizer": {"type": "Lowercase"},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 2], "sep": ["[SEP]", 3]},
        "decoder": None,
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": {subword: index for index, subword in enumerate(_SUBWORDS)},
        },
    }
