"""Run every GPU test and measurement, and write one Markdown table.

    python -m benchmarks.gpu.report PAPERS.jsonl... --model shipped --model large

Each step is a process with a timeout, so a step that fails or hangs loses only its own rows.
"""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import click
import onnxruntime

from benchmarks.gpu.sample import query_gpu, write_sample
from benchmarks.support.cli import EXISTING_FILE
from benchmarks.support.markdown import print_header, print_row
from benchmarks.support.processes import CPU_CORES

_GPU_TESTS = Path(__file__).parents[2] / "tests" / "model" / "test_gpu.py"


class Step(NamedTuple):
    subject: str
    name: str
    arguments: list[object]  # of the Python interpreter


class StepResult(NamedTuple):
    rows: list[list[str]]
    has_failed: bool


@click.command(help=__doc__)
@click.argument("paper_files", nargs=-1, required=True, type=EXISTING_FILE)
@click.option("--model", "models", multiple=True, default=["shipped"], show_default=True)
@click.option("--recipe", "recipes", multiple=True, help="Also time its phases, untrained.")
@click.option("--device", type=click.Choice(["cuda", "cpu"]), default="cuda", show_default=True)
@click.option("--out", "output_path", type=Path, default="gpu-report.md", show_default=True)
@click.option("--paper-count", default=20_000, show_default=True, help="The papers to read.")
@click.option("--seconds", default=2.0, show_default=True, help="For each measurement.")
@click.option("--timeout", default=100.0, show_default=True, help="For each step, in seconds.")
def write_report(
    paper_files: tuple[Path, ...],
    models: tuple[str, ...],
    recipes: tuple[str, ...],
    device: str,
    output_path: Path,
    paper_count: int,
    seconds: float,
    timeout: float,
) -> None:
    start_time = time.monotonic()
    with TemporaryDirectory() as directory, output_path.open("w", buffering=1) as output:
        sample = write_sample(paper_files, paper_count, Path(directory, "papers.jsonl"))

        def create_step(module: str, name: str, subject: str) -> Step:
            settings = subject, sample, "--device", device, "--seconds", seconds
            return Step(subject, name, ["-m", f"benchmarks.gpu.{module}", name, *settings])

        pytest = "-m", "pytest", _GPU_TESTS, "-q", "--tb=short", "--numprocesses=4"
        untimed = [Step("all", "tests", [*pytest])]
        untimed += [create_step("serving", "parity", model) for model in models]
        timed = [create_step("serving", name, m) for m in models for name in ("python", "http")]
        timed += [create_step("training", "model-phases", model) for model in models]
        timed += [create_step("training", "recipe-phases", recipe) for recipe in recipes]
        failed = []
        with redirect_stdout(output):
            print(_describe_host(device), end="\n\n")
            print_header("Model", "Measurement", "Value")
            for steps, concurrency in ((untimed, len(untimed)), (timed, 1)):
                with ThreadPoolExecutor(concurrency) as pool:
                    results = pool.map(run_step, steps, [timeout] * len(steps))
                    for step, result in zip(steps, results, strict=True):
                        for row in result.rows:
                            print_row(step.subject, *row)
                        failed += [f"{step.name} ({step.subject})"] * result.has_failed
            print(f"\nThe report took {time.monotonic() - start_time:.0f} seconds.")
    click.echo(output_path.read_text())
    if failed:
        raise click.ClickException(f"these steps failed: {', '.join(failed)}")


def run_step(step: Step, timeout: float) -> StepResult:
    """Run `step` for at most `timeout` seconds, and return the rows that it printed."""
    click.echo(f"running {step.name} ({step.subject})", err=True)
    argv = [sys.executable, "-u", *map(str, step.arguments)]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True, process_group=0) as process:
        try:
            output, _ = process.communicate(timeout=timeout)
            error = process.returncode and f"exit status {process.returncode}"
        except subprocess.TimeoutExpired:
            output, error = None, f"timeout after {timeout:g} seconds"
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # its workers and servers too
        lines = (process.communicate()[0] if output is None else output).splitlines()
    if step.name == "tests":
        click.echo("\n".join(lines), err=True)
        rows = [["GPU tests", summary] for summary in lines[-1:]]
    else:
        rows = [line.split("\t") for line in lines]
    return StepResult([*rows, [step.name, f"**failed**: {error}"]] if error else rows, bool(error))


def _describe_host(device: str) -> str:
    """Return one sentence with the card (for the `device` cuda), the cores and the versions."""
    card = f"{query_gpu('name')}, driver {query_gpu('driver_version')}"
    return (
        f"{card if device == 'cuda' else 'No GPU'}; {len(CPU_CORES)} CPU cores; "
        f"Python {sys.version.split()[0]}; ONNX Runtime {onnxruntime.__version__}."
    )


if __name__ == "__main__":
    write_report()
