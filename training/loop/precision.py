"""Reduced precision for matrix multiplication, where the hardware supports it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch


@contextmanager
def set_matmul_precision(enabled: bool) -> Iterator[None]:
    """If `enabled`, multiply float32 matrices in bfloat16 on a CPU, and in TF32 on a GPU.

    A transformer's layers then run in bfloat16 on a GPU. Hardware without these types ignores it.
    """
    cpu: Any = torch.backends.mkldnn
    reduced = (
        {cpu.matmul: "bf16", cpu.conv: "bf16", torch.backends.cuda.matmul: "tf32"}
        if enabled
        else {}
    )
    with ExitStack() as stack:
        for backend, precision in reduced.items():
            stack.callback(setattr, backend, "fp32_precision", backend.fp32_precision)
            backend.fp32_precision = precision
        yield
