"""The throughput of every reader and writer, and the memory of the streaming readers."""

import sys
import tempfile
from collections.abc import Sequence
from itertools import cycle, islice
from pathlib import Path
from statistics import median

import click

from benchmarks.support.cli import CONTEXT_SETTINGS, EXISTING_FILE
from benchmarks.support.exports import EXPORT_FORMATS, TextPairs, write_export
from benchmarks.support.markdown import print_header, print_row
from benchmarks.support.processes import CPU_CORES, KEYPHRASE_EXECUTABLE, Command, run_pinned
from keyphrase.service.files.records import read_records

_ROUND_TRIP_FORMATS = ("csv", "xlsx", "ris", "pubmed", "wos", "endnote", "bib", "marc", "marcxml")
_CONVERSION_FORMATS = ("csv", "xlsx", "ris")
_NON_STREAMING_FORMATS = ("json", "crossref", "xlsx", "bib")
_BIBTEX_REPLACEMENTS = str.maketrans("{}\\", "()/")
_LAST_CORE = CPU_CORES[-1:]
_READER_SCRIPT = """
import sys, time, pathlib, keyphrase.service.files.records as records
assert not any(record.error for record in records.read_records([pathlib.Path(sys.argv[1])]))
time.sleep(0.1)  # so that the parent process samples the peak memory
"""


def print_throughput_table(papers: TextPairs, directory: Path) -> None:
    """Print the throughput on `papers` by input and output format, relative to JSON Lines.

    JSON Lines runs first, in the middle and last, and its median time is the baseline. Files are
    written to `directory`.
    """
    paths = {name: write_export(papers, directory, name) for name in EXPORT_FORMATS}
    baseline = ("jsonl", "jsonl")  # (input format, output format)
    pairs = [baseline, *((name, "jsonl") for name in EXPORT_FORMATS[1:]), baseline]
    pairs += [(name, name) for name in _ROUND_TRIP_FORMATS]
    pairs += [*(("jsonl", name) for name in _CONVERSION_FORMATS), baseline]
    timings = [
        (pair, run_pinned(_build_generate_command(paths[pair[0]], pair[1]), _LAST_CORE).seconds)
        for pair in pairs
    ]
    baseline_seconds = [seconds for pair, seconds in timings if pair == baseline]
    time_range = f"{min(baseline_seconds):.2f} to {max(baseline_seconds):.2f} s"
    print(f"{len(papers):,} papers as JSON Lines: {time_range}\n")
    print_header("Reads", "Writes", "Rate against JSON Lines")
    for pair, seconds in timings:
        if pair != baseline:
            print_row(*pair, f"{median(baseline_seconds) / seconds:.2f}")


def print_memory_table(papers: TextPairs, directory: Path, with_model: bool) -> None:
    """Print the peak memory of every streaming reader on `papers`, and on a tenth of them.

    Files are written to `directory`. If `with_model` is true, `keyphrase generate` is measured.
    """

    def measure_peak_megabytes(format_name: str, paper_count: int) -> float:
        path = write_export(papers[:paper_count], directory, format_name)
        command = (
            _build_generate_command(path, "jsonl")
            if with_model
            else [sys.executable, "-c", _READER_SCRIPT, path]
        )
        megabytes = run_pinned(command, _LAST_CORE).peak_megabytes
        path.unlink()
        return megabytes

    paper_counts = len(papers) // 10, len(papers)
    print()
    print_header("Format", *(f"Peak MB, {count:,}" for count in paper_counts), "Ratio")
    for name in EXPORT_FORMATS:
        if name not in _NON_STREAMING_FORMATS:
            small, large = (measure_peak_megabytes(name, count) for count in paper_counts)
            print_row(name, f"{small:.0f}", f"{large:.0f}", f"{large / small:.2f}")


def _build_generate_command(input_path: Path, output_format: str) -> Command:
    options = "--format", output_format, "-o", f"{input_path}-out.{output_format}"
    return [KEYPHRASE_EXECUTABLE, "generate", input_path, *options]


def _sanitise_text(text: str) -> str:
    """Return `text` on one line and without BibTeX syntax, so that it is valid in every format."""
    return " ".join(text.translate(_BIBTEX_REPLACEMENTS).split())


@click.command(context_settings=CONTEXT_SETTINGS)
@click.argument("files", nargs=-1, required=True, type=EXISTING_FILE)
@click.option("--papers", "paper_count", default=1000, help="Papers for throughput; 0 skips it.")
@click.option("--records", "record_count", default=20_000, help="Records for memory; 0 skips it.")
@click.option("--with-model", is_flag=True, help="Include the model's memory. Much slower.")
def main(files: Sequence[Path], paper_count: int, record_count: int, with_model: bool) -> None:
    """Print the throughput and memory of every file format, using the papers in FILES.

    Throughput is that of `keyphrase generate` on one core. By default the memory measurement
    excludes the model, whose memory would mask any growth in the reader's.
    """
    records = islice(read_records(files), max(paper_count, record_count))
    papers = [(_sanitise_text(r.paper.title), _sanitise_text(r.paper.abstract)) for r in records]
    with tempfile.TemporaryDirectory() as directory:
        if paper_count:
            print_throughput_table(papers[:paper_count], Path(directory))
        if record_count:
            repeated_papers = list(islice(cycle(papers), record_count))
            print_memory_table(repeated_papers, Path(directory), with_model)


if __name__ == "__main__":
    main()
