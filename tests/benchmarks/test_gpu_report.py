"""`make gpu-report`, on the CPU."""

import re
import subprocess
import sys

import pytest
from papers import generate_synthetic_papers, write_papers
from processes import ROOT, build_environment

pytestmark = pytest.mark.system


def test_the_report_has_every_measurement_although_some_steps_fail(tmp_path):
    papers = write_papers(tmp_path / "papers.jsonl", generate_synthetic_papers(300, seed=1))
    command = [sys.executable, "-m", "benchmarks.gpu.report", papers, "--device", "cpu"]
    command += ["--recipe", "missing", "--recipe", "tiny", "--seconds", "0.1", "--timeout", "300"]
    command += ["--out", tmp_path / "report.md"]
    process = subprocess.run(
        command, cwd=ROOT, env=build_environment(), capture_output=True, text=True
    )
    assert process.returncode == 1
    assert process.stderr.endswith("these steps failed: recipe-phases (missing)\n"), process.stderr

    report, rate = (tmp_path / "report.md").read_text(), r"[1-9][\d,]* papers/s"
    phases = "spans", "topics", "likelihood", "ranking", "discriminator", "generator"
    for row in (
        r"all \| GPU tests \| \d+ (passed|skipped)",
        r"shipped \| Default lists equal to the CPU's \| 50 of 50",
        rf"shipped \| Python, cpu, 1 worker \| {rate}; [1-9][\d,]* MB",
        r"shipped \| Python, cpu, 1 worker, one paper \| median \d",
        rf"shipped \| HTTP, cpu, .* 16 × 50 papers at a time \| {rate}",
        r"missing \| recipe-phases \| \*\*failed\*\*: exit status 1",
        *(
            rf"{m} \| Training, {p}, batch \d+ \| {rate}"
            for m in ("shipped", "tiny")
            for p in phases
        ),
    ):
        assert re.search(row, report), report
