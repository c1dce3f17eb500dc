from types import SimpleNamespace

import numpy as np

from keyphrase.model.inference.sequences import are_after_tag, split_phrases


def split_sequences(sequences):
    """Return the `tokens` and `after_tag` of the phrases in `sequences`, which have no pointer."""
    tokens = split_phrases(sequences, np.zeros((len(sequences), 1, 6), dtype=int), 10**9)
    return SimpleNamespace(tokens=tokens, after_tag=are_after_tag(sequences, 10**9))
