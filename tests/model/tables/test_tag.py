"""`Model.tag` on Arrow and pandas."""

import datetime
import json
import subprocess
import sys
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest
from papers import IRRIGATION, SEGMENTATION, generate_synthetic_papers

from keyphrase.model import InputError, Options, Paper

OUTPUT_COLUMNS = ["present", "absent", "error"]
TABLE = pa.table(
    {
        "id": pa.array([1, None, 3], pa.int16()),
        "Title": pa.array([SEGMENTATION.title, None, IRRIGATION.title]).dictionary_encode(),
        "abstract": pa.array([SEGMENTATION.abstract, " ", None], pa.large_string()),
        "at": pa.array([datetime.datetime(2020, 1, 2)] * 3, pa.timestamp("ns", "Asia/Tokyo")),
        "price": [Decimal("1.50")] * 3,
    },
    metadata={"source": "a test"},
)


def get_texts(phrases):
    return [phrase.text for phrase in phrases]


@pytest.mark.parametrize("table", [TABLE, TABLE.to_batches()[0]], ids=["table", "batch"])
def test_arrow_keeps_its_columns_and_gains_three(shipped, table):
    tagged = shipped.tag(table)
    assert type(tagged) is type(table)
    assert tagged.drop_columns(OUTPUT_COLUMNS).equals(table, check_metadata=True)
    assert tagged.schema.types[-3:] == [pa.list_(pa.string()), pa.list_(pa.string()), pa.string()]
    first, last = shipped.generate_many([SEGMENTATION, Paper(IRRIGATION.title)])
    assert tagged.select(OUTPUT_COLUMNS).to_pydict() == {
        "present": [get_texts(first.present), [], get_texts(last.present)],
        "absent": [get_texts(first.absent), [], get_texts(last.absent)],
        "error": [None, "empty_input: title and abstract are both missing or empty", None],
    }
    assert shipped.tag(table.slice(0, 0)).schema == tagged.schema


def test_pandas_matches_arrow_and_keeps_its_index(shipped):
    frame = TABLE.to_pandas().set_axis(["b", "a", "a"])
    before, tagged = frame.copy(), shipped.tag(frame)
    pd.testing.assert_frame_equal(frame, before)
    pd.testing.assert_frame_equal(tagged.drop(columns=OUTPUT_COLUMNS), before)
    assert (
        tagged[OUTPUT_COLUMNS].to_dict("list")
        == shipped.tag(TABLE).select(OUTPUT_COLUMNS).to_pydict()
    )
    assert list(shipped.tag(frame.iloc[:0]).columns) == list(tagged.columns)


def test_rows_stay_in_order_across_chunks(shipped):
    titles = [paper.title for paper in generate_synthetic_papers(1100, seed=1)]
    tagged = shipped.tag(pa.table({"title": pa.chunked_array([titles[:7], [], titles[7:]])}))
    expected = shipped.generate_many(map(Paper, titles))
    assert tagged["present"].to_pylist() == [get_texts(result.present) for result in expected]


def test_an_invalid_row_gets_a_separate_error(shipped):
    cells = [5, ["cuts"], b"\xff", "x" * 1_000_001, pd.NA, b"Graph cuts", "Graph \ud800 cuts"]
    errors = shipped.tag(pd.DataFrame({"title": pd.Series(cells, dtype=object)}))["error"]
    codes = [*["invalid_request"] * 3, "too_large", "empty_input", None, None]
    assert [error and error.partition(":")[0] for error in errors] == codes
    not_utf8 = pa.table({"title": pa.array([b"Caf\xe9", b"Graph cuts"]).view(pa.string())})
    errors = shipped.tag(not_utf8)["error"].to_pylist()
    assert errors == ["invalid_request: not UTF-8 text (byte 4)", None]


def test_scores_and_details_are_aligned_and_tagging_again_replaces_them(shipped):
    options = Options(top_k=3, scores=True)
    tagged, result = (
        shipped.tag(TABLE, options, details=True),
        shipped.generate(SEGMENTATION, options),
    )
    row = tagged.to_pylist()[0]
    for kind in ("present", "absent"):
        phrases = [(phrase.text, phrase.key, phrase.score) for phrase in getattr(result, kind)]
        assert (
            list(zip(row[kind], row[f"{kind}_keys"], row[f"{kind}_scores"], strict=True)) == phrases
        )
    assert (row["keyphrase_model"], row["keyphrase_warnings"]) == (shipped.name, [])
    assert shipped.tag(tagged).equals(shipped.tag(TABLE))


def test_openalex_abstracts_are_reconstructed(shipped):
    index = {}
    for position, word in enumerate(SEGMENTATION.abstract.split()):
        index.setdefault(word, []).append(position)
    expected = get_texts(shipped.generate(" ".join(SEGMENTATION.abstract.split())).present)
    as_map = pa.array([index, None], pa.map_(pa.string(), pa.list_(pa.int32())))
    for column in (as_map, pa.array([index, None]), [json.dumps(index), "null"]):
        tagged = shipped.tag(pa.table({"abstract_inverted_index": column}))
        assert tagged["present"].to_pylist() == [expected, []]
    invalid = shipped.tag(pa.table({"abstract_inverted_index": ["{", '{"a": 1}', "[1]", "5"]}))
    assert all("a list of positions" in error for error in invalid["error"].to_pylist())


def test_columns_can_be_named(shipped):
    renamed = TABLE.rename_columns({"Title": "name", "abstract": "summary"})
    tagged = shipped.tag(renamed, title_column="name", abstract_column="summary")
    assert tagged.select(OUTPUT_COLUMNS) == shipped.tag(TABLE).select(OUTPUT_COLUMNS)


@pytest.mark.parametrize(
    ("table", "names", "cause"),
    [
        (TABLE.select(["id", "at"]), {}, "no column is named title or abstract, among id, at"),
        (TABLE, {"abstract_column": "summary"}, "no column is named 'summary'"),
        (TABLE.rename_columns({"id": "error"}), {}, "already has a column named 'error'"),
        ([{"title": "Graph cuts"}], {}, "a pandas frame or a Spark frame, not list"),
    ],
    ids=["no text", "misnamed", "name taken", "no table"],
)
def test_a_table_that_cannot_be_tagged_is_an_error_that_names_the_cause(
    shipped, table, names, cause
):
    with pytest.raises(InputError, match=cause):
        shipped.tag(table, **names)


def test_the_model_and_the_command_import_no_heavy_library():
    code = "import sys, keyphrase.service.cli.main; print(*sys.modules)"
    imported = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not imported & {"pyarrow", "pandas", "pyspark", "pydantic", "fastapi", "torch"}
