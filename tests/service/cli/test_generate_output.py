"""The output of `keyphrase generate`."""

import csv
import difflib
import json
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import openpyxl
import psutil
import pytest
from papers import generate_synthetic_papers, write_papers
from processes import KEYPHRASE, build_environment, run_keyphrase, wait_until
from samples import BIBTEX, PAPERS, RIS, SERIALISERS, WOS, format_delimited

from keyphrase.model import Options, Paper
from keyphrase.service.files.records import read_labelled_papers
from keyphrase.service.files.writers.progress import open_progress_file

LONG_TEXT = "Reference. " * 20_000
ROWS = [
    ["Title", "Abstract", "Author Keywords", "Note", "Note"],
    [
        PAPERS[0].title,
        PAPERS[0].abstract,
        "Anemia, Sickle Cell; Speech Recognition",
        "=1+1",
        LONG_TEXT,
    ],
    [PAPERS[1].title, PAPERS[1].abstract, "", "-1.5", "@x"],
    ["", "[No abstract available]", "", "", ""],
    ["", "", "", "kept", ""],
]


def run_generate(*arguments, **options):
    return run_keyphrase("generate", "--threads", 1, *arguments, **options)


@pytest.fixture
def table(tmp_path):
    with (tmp_path / "in.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=";").writerows(ROWS)
    return tmp_path / "in.csv"


def read_csv(path):
    csv.field_size_limit(2**26)
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.reader(file, delimiter=";"))


def test_csv_keeps_every_row_and_column_and_runs_no_formula(table, tmp_path):
    process = run_generate(table, "-o", tmp_path / "out.csv", check=False)
    header, first, second, placeholder, empty = read_csv(tmp_path / "out.csv")
    added = ["present_keyphrases", "absent_keyphrases", "keyphrase_model", "keyphrase_note"]
    assert header == ROWS[0] + added
    assert first[:5] == [*ROWS[1][:3], "'=1+1", LONG_TEXT]
    assert second[:5] == [*ROWS[2][:4], "'@x"]
    assert "Graph cuts" in second[5].split("; ")
    assert placeholder[5:7] == ["", ""]
    assert (empty[3], empty[7], "line 5" in empty[8]) == ("kept", "", True)
    assert "1 of 4 records have errors" in process.stderr


def test_excel_stores_text_as_text_and_splits_a_long_cell(table, tmp_path):
    run_generate(table, "-o", tmp_path / "out.xlsx", "--scores", check=False)
    header, first, *rest = openpyxl.load_workbook(tmp_path / "out.xlsx").active.rows
    assert (first[3].value, first[3].data_type, len(rest)) == ("=1+1", "s", 3)
    parts = [cell.value for name, cell in zip(header, first, strict=True) if "Note" in name.value]
    assert "".join(parts[1:]) == LONG_TEXT
    assert "present_scores" in [name.value for name in header]


def test_into_appends_to_a_column_and_only_empty_skips_filled_cells(table, tmp_path):
    into = table, "-o", tmp_path / "out.csv", "--into", "author keywords", "--top-k", 3
    run_generate(*into, check=False)
    keywords = read_csv(tmp_path / "out.csv")[1][2].lower().split("; ")
    assert keywords[:2] == ["anemia, sickle cell", "speech recognition"]
    assert len(set(keywords)) == len(keywords) > 2
    run_generate(*into, "--only-empty", "--no-absent", check=False)
    header, filled, generated, *_ = read_csv(tmp_path / "out.csv")
    assert header == [*ROWS[0], "keyphrase_model", "keyphrase_note"]
    assert (filled[2], filled[5]) == (ROWS[1][2], "")
    assert all(phrase in " ".join(ROWS[2]) for phrase in generated[2].split("; "))
    assert generated[5].startswith("catseq")


@pytest.mark.parametrize(("suffix", "text"), [("ris", RIS), ("bib", BIBTEX)], ids=["ris", "bib"])
def test_references_gain_keywords_and_are_otherwise_unchanged(tmp_path, suffix, text):
    source, output = tmp_path / f"in.{suffix}", tmp_path / f"out.{suffix}"
    source.write_text(text, "utf-8")
    run_generate(source, "-o", output, "--top-k", 9)
    written = output.read_text("utf-8")
    changes = difflib.SequenceMatcher(None, text, written, autojunk=False).get_opcodes()
    assert {kind for kind, *_ in changes} == {"equal", "insert"}
    assert written.count("catseq-gan") == 2
    for before, after in zip(PAPERS, read_labelled_papers([output]), strict=True):
        assert (after.title, after.abstract) == (before.title, before.abstract)
        assert after.keyphrases[: len(before.keyphrases)] == before.keyphrases
    assert {"Graph cuts", "R&D images"} <= set(after.keyphrases)


def test_a_terminal_gets_a_table_and_no_control_character():
    master_fd, terminal_fd = pty.openpty()
    command = KEYPHRASE, "generate", "--title", "Graph cuts \x1b[2J", "--scores"
    subprocess.run(command, stdout=terminal_fd, env=build_environment(), check=True)
    output = os.read(master_fd, 10_000).decode()
    os.close(master_fd), os.close(terminal_fd)
    assert output.split()[:3] == ["Paper", "Present", "Absent"]
    assert "\x1b" not in output


def test_json_and_standard_input_work(tmp_path):
    lines = json.loads(run_generate("-", "--format", "json", input=RIS).stdout)
    assert [line["title"] for line in lines] == [paper.title for paper in PAPERS]


@pytest.mark.system
@pytest.mark.parametrize("stop_signal", [signal.SIGKILL, signal.SIGTERM])
def test_an_interrupted_run_leaves_no_partial_output_and_resumes(tmp_path, stop_signal):
    papers = write_papers(tmp_path / "in.jsonl", generate_synthetic_papers(7000, seed=1))
    output, progress = tmp_path / "out.jsonl", tmp_path / ".out.jsonl.progress"
    command = KEYPHRASE, "generate", papers, "-o", output, "--threads", "1"
    with subprocess.Popen(command, env=build_environment()) as process:
        wait_until(lambda: progress.exists() and progress.stat().st_size > 50_000)
        process.send_signal(stop_signal)
    assert not output.exists()
    assert "resuming after" in run_generate(papers, "-o", output).stderr
    assert [json.loads(line)["id"] for line in output.read_text().splitlines()] == [*range(7000)]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.jsonl", "out.jsonl"]


def test_lines_from_other_inputs_or_options_are_not_kept(tmp_path):
    papers = write_papers(tmp_path / "in.jsonl", generate_synthetic_papers(2, seed=1))
    (tmp_path / ".out.jsonl.progress").write_text('another run\n{"id": "stale"}\n')
    run_generate(papers, "-o", tmp_path / "out.jsonl")
    assert (tmp_path / "out.jsonl").read_text() == run_generate(papers).stdout


def test_only_high_scoring_absent_phrases_are_merged_without_all_absent(shipped, tmp_path):
    papers = generate_synthetic_papers(30, seed=1)
    (source := tmp_path / "in.ris").write_text(
        SERIALISERS["ris"]([Paper(p.title, p.abstract) for p in papers]), "utf-8"
    )
    results = list(shipped.generate_many(papers, Options(top_k=9, scores=True)))
    counts = []
    for option, min_score in (
        ([], shipped.thresholds.min_merged_absent_score),
        (["--all-absent"], 0),
    ):
        run_generate(source, "-o", tmp_path / "out.ris", "--top-k", 9, *option)
        written = [list(paper.keyphrases) for paper in read_labelled_papers([tmp_path / "out.ris"])]
        assert written == [
            [p.text for p in result.present]
            + [p.text for p in result.absent if p.score >= min_score]
            for result in results
        ]
        counts.append(sum(map(len, written)))
    assert counts[0] < counts[1]


def test_retagging_with_a_lower_top_k_notes_only_the_users_edits(table, tmp_path):
    first, second = tmp_path / "first.csv", tmp_path / "second.csv"
    run_generate(table, "-o", first, "--scores", "--top-k", 5, check=False)
    rows = read_csv(first)
    rows[2][5] += "; a typed phrase"
    rows[2][-1] = "read twice"
    first.write_text(format_delimited(rows, ";"), "utf-8", newline="")
    run_generate(first, "-o", second, "--top-k", 2, check=False)
    header, untouched, edited, _, failed = read_csv(second)
    assert (header, untouched[-1], failed) == (rows[0], "", rows[4])
    assert (edited[5].count(";"), edited[6]) == (1, "")
    assert edited[-1] == "read twice; Was in present_keyphrases: a typed phrase"


def test_an_output_named_like_its_input_is_written_back_and_keeps_its_mode(tmp_path):
    (tmp_path / "savedrecs.txt").write_text(WOS, "utf-8")
    (output := tmp_path / "out.txt").touch(mode=0o600)
    run_generate(tmp_path / "savedrecs.txt", "-o", output)
    assert output.read_text("utf-8").count("\nDE ") == 2
    assert output.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
def test_a_full_disk_gets_one_line(tmp_path, kind):
    content = SERIALISERS[kind](PAPERS)
    (source := tmp_path / "in").write_bytes(content.encode() if kind == "csv" else content)
    process = run_generate(source, "-o", "/dev/full", "--format", "xlsx", check=False)
    assert (process.returncode, process.stderr.splitlines()[-1:]) == (
        1,
        ["keyphrase: [Errno 28] No space left on device"],
    )


def test_no_file_is_deleted_while_it_is_open_as_windows_requires(tmp_path, monkeypatch):
    unlink, deleted = Path.unlink, []

    def unlink_if_closed(path, **options):
        assert str(path) not in [file.path for file in psutil.Process().open_files()]
        deleted.append(path.name)
        unlink(path, **options)

    monkeypatch.setattr(Path, "unlink", unlink_if_closed)
    with open_progress_file(tmp_path / "out", [], None) as lines:
        lines.write(b"{}\n")
    with pytest.raises(KeyError), open_progress_file(tmp_path / "out", [], None):
        raise KeyError
    assert [name for name in deleted if name.startswith(".out")] == [
        ".out.progress",
        ".out.progress.lock",
    ] * 2


def test_json_lines_load_no_library_of_another_format(tmp_path):
    papers = write_papers(tmp_path / "in.jsonl", generate_synthetic_papers(2, seed=1))
    script = (
        "import sys; from keyphrase.service.cli.main import app;"
        f"app(['generate', {str(papers)!r}], standalone_mode=False); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    other_libraries = (
        "bibtexparser ftfy pyexpat pylatexenc pymarc pypdfium2 python_calamine xlsxwriter"
    )
    assert "keyphrase.service.files.formats.json_files" in modules
    assert set(other_libraries.split()).isdisjoint(modules)
