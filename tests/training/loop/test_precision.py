import torch

from keyphrase.training.loop import precision


def test_reduced_precision_is_restored_on_exit():
    matmul = torch.backends.cuda.matmul
    before = matmul.fp32_precision
    with precision.set_matmul_precision(False):
        assert matmul.fp32_precision == before
    with precision.set_matmul_precision(True):
        assert matmul.fp32_precision == "tf32"
    assert matmul.fp32_precision == before
