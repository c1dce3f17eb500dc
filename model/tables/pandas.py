"""Tag a pandas frame."""

from itertools import repeat
from typing import Any

import pandas as pd

from keyphrase.model.tables.columns import find_kept_columns
from keyphrase.model.tables.tagger import Tagger


def tag_pandas(frame: Any, tagger: Tagger) -> Any:
    """Return a shallow copy of the pandas `frame` with the columns of `tagger` added."""
    names = list(frame.columns)
    *column_indices, is_inverted = tagger.find_text_columns(names)
    tagged = frame.iloc[:, find_kept_columns(names, tagger.output_columns)].copy(deep=False)
    titles, abstracts = (
        repeat(None, len(frame)) if index is None else frame.iloc[:, index]
        for index in column_indices
    )
    column_values = tagger.compute_columns(zip(titles, abstracts, strict=True), is_inverted)
    for column, cells in zip(tagger.output_columns, column_values, strict=True):
        # As objects, so that a row with no error has None: NaN would be truthy.
        tagged[column.name] = pd.Series(cells, frame.index, dtype=object)
    return tagged
