"""`keyphrase generate`, from and to Parquet."""

import csv
import datetime
import gzip
import io
import json
import subprocess
import sys
from decimal import Decimal
from functools import partial

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from papers import IRRIGATION, SEGMENTATION, generate_synthetic_papers
from processes import run_keyphrase

from keyphrase.model import InputError, KeyphraseError, Options
from keyphrase.service.files.formats.registry import FORMATS
from keyphrase.service.files.records import read_records
from keyphrase.service.jobs.generation import GenerationRun, stream_results
from keyphrase.service.jobs.tag_records import TagJob, TagRequest

TABLE = pa.table(
    {
        "id": pa.array([Decimal(7), None, Decimal(9)], pa.decimal128(20, 0)),
        "Title": pa.array([SEGMENTATION.title, None, IRRIGATION.title]).dictionary_encode(),
        "abstract": pa.array([SEGMENTATION.abstract, None, None], pa.large_string()),
        "small": pa.array([1, None, 255], pa.uint8()),
        "at": pa.array([1, None, 10**18], pa.timestamp("ns", "Asia/Tokyo")),
        "far": pa.array([10**7, 0, None], pa.date32()),
        "authors": [[{"name": "A", "born": datetime.date(1950, 1, 2)}], [], None],
        "counts": pa.array([{"a": 1}, None, {}], pa.map_("string", "int32")),
        "raw": [b"ok", None, b""],
    },
    metadata={"source": "a test", "org.apache.spark.sql.parquet.row.metadata": "{}"},
)


@pytest.fixture
def convert(shipped):
    def convert(*paths, format="parquet", **options):
        run = GenerationRun(partial(stream_results, shipped))
        job = TagJob(run, TagRequest(FORMATS[format], Options(), **options), 0)
        job.write_results(job.generate_results(read_records(paths)), out := io.BytesIO())
        return pq.read_table(out) if format == "parquet" else out.getvalue()

    return convert


def write_parquet(table, path, **options):
    pq.write_table(table, path, **options)
    return path


def test_the_columns_keep_their_types_and_the_phrases_are_those_of_tag(shipped, tmp_path):
    source, output = write_parquet(TABLE, tmp_path / "papers.parquet"), tmp_path / "tagged.parquet"
    process = run_keyphrase(
        "generate", source, "-o", output, "--scores", "--threads", 1, check=False
    )
    assert process.returncode == 1
    assert "papers.parquet, row 2: title and abstract are both missing" in process.stderr
    tagged, before = pq.read_table(output), pq.read_table(source)
    assert tagged.select(before.schema.names).equals(before)
    assert tagged.schema.metadata == {b"source": b"a test"}
    expected = shipped.tag(before, Options(scores=True), details=True)
    assert tagged.drop_columns("error").equals(expected.drop_columns("error"))
    assert [error and error[:11] for error in tagged["error"].to_pylist()] == [
        None,
        "empty_input",
        None,
    ]


def test_rows_stay_with_their_phrases_across_batches_and_a_second_run_changes_nothing(
    shipped, convert, tmp_path
):
    titles = [paper.title for paper in generate_synthetic_papers(600, seed=1)]
    table = pa.table({"number": range(600), "title": titles})
    tagged = convert(write_parquet(table, tmp_path / "a.parquet", row_group_size=250))
    assert tagged.equals(shipped.tag(table, details=True).cast(tagged.schema))
    assert convert(write_parquet(tagged[:9], tmp_path / "b.parquet")).equals(tagged[:9])


def test_parquet_is_read_incrementally(tmp_path):
    texts = pa.array(f"{number} {'word ' * 200}" for number in range(30_000))
    path = write_parquet(pa.table({"abstract": texts}), tmp_path / "one-row-group.parquet")
    before = pa.total_allocated_bytes()
    assert max(pa.total_allocated_bytes() for _ in read_records([path])) - before < texts.nbytes / 4


def test_the_format_is_detected_from_content_even_if_compressed(convert, tmp_path):
    data = write_parquet(TABLE, tmp_path / "a.parquet").read_bytes()
    (tmp_path / "part-0.gz").write_bytes(gzip.compress(data))
    assert convert(tmp_path / "part-0.gz")["present"] == convert(tmp_path / "a.parquet")["present"]
    (tmp_path / "paper.txt").write_text("PAR1 signalling in platelets")
    assert next(read_records([tmp_path / "paper.txt"])).entry.source.format == "text"


def test_parquet_converts_to_other_formats(convert, tmp_path):
    path = write_parquet(TABLE, tmp_path / "a.parquet")
    lines = [json.loads(line) for line in convert(path, format="jsonl").splitlines()]
    assert [line["id"] for line in lines] == ["7", None, "9"]
    row = next(csv.DictReader(io.StringIO(convert(path, format="csv").decode("utf-8-sig"))))
    assert json.loads(row["authors"]) == [{"name": "A", "born": "1950-01-02"}]
    assert (row["small"], row["counts"]) == ("1", '{"a":1}')
    assert row["present_keyphrases"] == "; ".join(phrase["text"] for phrase in lines[0]["present"])
    assert openpyxl.load_workbook(io.BytesIO(convert(path, format="xlsx"))).active.max_row == 4
    assert convert(path, format="ris").count(b"ER  -") == 3


def test_other_formats_get_the_types_that_their_values_share(convert, tmp_path):
    records = [
        {"id": 1, "title": "Graph cuts", "tags": ["a"], "mixed": 1, "x": 1, "big": 2**60},
        {
            "id": 2**60,
            "title": "Maize \ud800",
            "mixed": {"a": 1},
            "x": 0.5,
            "big": 0.5,
            "late": True,
        },
    ]
    (path := tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, records)))
    assert convert(path).select(range(7)).to_pydict() == {
        "id": [1, 2**60],
        "title": ["Graph cuts", "Maize \\ud800"],
        "tags": [["a"], None],
        "mixed": ["1", '{"a":1}'],
        "x": [1.0, 0.5],
        "big": [str(2**60), "0.5"],
        "late": [None, True],
    }


def test_in_a_directory_a_corrupt_file_is_one_error_and_another_schema_is_rejected(
    convert, tmp_path
):
    data = write_parquet(TABLE, tmp_path / "1.parquet").read_bytes()
    write_parquet(TABLE.select(TABLE.schema.names[::-1]), tmp_path / "2.parquet")
    (tmp_path / "0.parquet").write_bytes(data[:-20])
    tagged = convert(tmp_path)
    assert tagged["small"].to_pylist() == [None, *[1, None, 255] * 2]
    assert "0.parquet is damaged" in tagged["error"][0].as_py()
    with pytest.raises(KeyphraseError, match=r"0\.parquet is damaged"):
        convert(tmp_path / "0.parquet")
    write_parquet(TABLE.set_column(3, "small", pa.array([0.5] * 3)), tmp_path / "3.parquet")
    with pytest.raises(KeyphraseError, match=r"3\.parquet has other columns or types"):
        convert(tmp_path)


def test_an_input_column_is_never_overwritten(convert, tmp_path):
    path = write_parquet(TABLE.rename_columns({"raw": "present"}), tmp_path / "a.parquet")
    with pytest.raises(InputError, match="already has a column named 'present'"):
        convert(path)
    with pytest.raises(KeyphraseError, match="into does not apply"):
        convert(path, into="present")


def test_without_arrow_the_error_names_the_extra(tmp_path):
    code = "import sys; sys.modules['pyarrow'] = None; from keyphrase.service.cli import main"
    command = sys.executable, "-c", f"{code}; main.main()", "generate"
    process = subprocess.run(
        [*command, write_parquet(TABLE, tmp_path / "a.parquet")], capture_output=True
    )
    assert (
        process.stderr == b'keyphrase: Parquet needs the parquet extra: pip install ".[parquet]"\n'
    )
