"""The model's floating-point operations (FLOPs) per paper, and the peak FLOP/s of this core."""

import json
import sys
import timeit
from pathlib import Path

import click
import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.support.cli import EXISTING_FILE
from benchmarks.support.eager import create_eager_engine
from keyphrase.model import Options
from keyphrase.service.files.records import read_records

_MATRIX_SIZE = 1024


@click.command()
@click.argument("file", type=EXISTING_FILE)
def main(file: Path) -> None:
    """Print the matrix FLOPs per paper of FILE and the peak FLOP/s, as JSON on standard error."""
    engine, records = create_eager_engine(), list(read_records([file]))
    with FlopCounterMode(display=False) as counter:
        for record in records:  # a batch size of 1, so that padding is not counted
            engine.generate([(record.paper, Options())])
    # Uses numpy's BLAS, because PyTorch's is slow on some CPU vendors.
    matrix = torch.rand(_MATRIX_SIZE, _MATRIX_SIZE).numpy()
    min_seconds = min(timeit.repeat(lambda: matrix @ matrix, number=1, repeat=20))
    metrics = {
        "flops_per_paper": counter.get_total_flops() / len(records),
        "peak_flops_per_second": 2 * _MATRIX_SIZE**3 / min_seconds,
    }
    print(json.dumps(metrics), file=sys.stderr)


if __name__ == "__main__":
    main()
