"""Training shares its cores with other programs, so idle OpenMP threads must not spin for long."""

import os
import re
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="PyTorch uses GNU OpenMP on Linux")


def read_spin_counts(modules):
    """Import `modules` in a new process, and return the spin counts that OpenMP reports."""
    environment = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    environment["OMP_DISPLAY_ENV"] = "verbose"
    command = [sys.executable, "-c", f"import {modules}"]
    completed = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    counts = {int(count) for count in re.findall(r"GOMP_SPINCOUNT = '(\d+)'", completed.stderr)}
    assert counts, f"OpenMP reported no spin count; stderr was {completed.stderr!r}"
    return counts


def test_training_lowers_the_spin_count_of_idle_threads():
    assert min(read_spin_counts("torch")) > 1000
    assert read_spin_counts("keyphrase.service.cli.main, keyphrase.training.distributed") == {1000}
