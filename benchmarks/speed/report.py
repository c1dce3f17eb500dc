"""The time and memory of `keyphrase report`, compared with `keyphrase generate`."""

import os
import random
import shutil
import tempfile
import time
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import click

from benchmarks.support.cli import CONTEXT_SETTINGS, EXISTING_FILE
from benchmarks.support.datasets import write_jsonl
from benchmarks.support.markdown import print_header, print_row
from benchmarks.support.processes import CPU_CORES, KEYPHRASE_EXECUTABLE, run_pinned
from keyphrase.service.files.records import read_labelled_papers

_OFFLINE_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


def time_page_load(report: Path) -> float:
    """Return the seconds that Chromium takes to render the lists, map and years of `report`."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        executable = shutil.which("chromium")
        page = playwright.chromium.launch(
            executable_path=executable, args=_OFFLINE_FLAGS
        ).new_page()
        start_time = time.perf_counter()
        page.goto(report.as_uri())
        page.wait_for_selector("main[aria-busy=false]")
        return time.perf_counter() - start_time


@click.command(context_settings=CONTEXT_SETTINGS)
@click.argument("files", nargs=-1, required=True, type=EXISTING_FILE)
@click.option("--records", "max_records", default=50_000, help="The maximum number of records.")
def main(files: Sequence[Path], max_records: int) -> None:
    """Time `generate` and `report` on the papers in FILES, using all available cores.

    The records are given synthetic years and DOIs, since real exports have these fields.
    """
    rng = random.Random(1)
    records = (
        vars(paper) | {"year": rng.randint(1995, 2025), "doi": f"10.1000/{rng.getrandbits(48):x}"}
        for paper in islice(read_labelled_papers(files), max_records)
    )
    with tempfile.TemporaryDirectory() as directory:
        input_path = write_jsonl(records, Path(directory, "papers.jsonl"))
        print_header(
            f"On {len(CPU_CORES)} cores", "Seconds", "CPU seconds", "Peak MB", "Output, MB"
        )
        for command, file_name in (("generate", "out.jsonl"), ("report", "report.html")):
            start_cpu_time, output = sum(os.times()[2:4]), Path(directory, file_name)
            result = run_pinned(
                [KEYPHRASE_EXECUTABLE, command, input_path, "-o", output], CPU_CORES
            )
            cpu_seconds = sum(os.times()[2:4]) - start_cpu_time  # of child processes
            values = result.seconds, cpu_seconds, result.peak_megabytes, output.stat().st_size / 1e6
            print_row(f"`{command}`", *(f"{value:.1f}" for value in values))
        print(f"\nIt opens in {time_page_load(output):.1f} s")


if __name__ == "__main__":
    main()
