"""OpenAlex gives an abstract as an inverted index: each word, with its positions."""

import json
import operator
from typing import Any

from keyphrase.model.errors import InputError
from keyphrase.model.schema import MAX_CHARACTERS, is_missing

INVERTED_INDEX = "abstract_inverted_index"


def reconstruct_abstract(index: Any) -> str:
    """Return the abstract that the inverted `index` encodes: a mapping, Arrow's pairs or JSON.

    An Arrow struct has null for the words of other rows, and these are skipped.
    """
    try:
        index = json.loads(index) if isinstance(index, str) and index.strip() else index
        pairs = index.items() if isinstance(index, dict) else () if is_missing(index) else index
        words = {
            operator.index(position): word
            for word, positions in pairs
            if positions is not None
            for position in positions
        }
        if sum(map(len, words.values())) <= MAX_CHARACTERS:  # a small index can expand greatly
            return " ".join(words[position] for position in sorted(words))
    except (TypeError, ValueError, RecursionError) as error:
        message = f"{INVERTED_INDEX} must give each word a list of positions"
        raise InputError("invalid_request", message) from error
    message = f"the abstract is over the limit of {MAX_CHARACTERS:,} characters"
    raise InputError("too_large", message)
