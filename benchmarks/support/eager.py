"""A bundle's network in eager PyTorch, as a reference for the ONNX Runtime engine."""

from pathlib import Path

from keyphrase.model.bundle.lexicon import Lexicon
from keyphrase.model.bundle.manifest import SHIPPED, read_manifest
from keyphrase.model.engine import Engine
from keyphrase.model.networks.graphs import TorchRuntime
from keyphrase.model.workers.pool import Pool
from keyphrase.model.workers.worker import LocalWorker
from keyphrase.training.weights import read_network


def create_eager_engine(bundle: Path = SHIPPED, device: str = "cpu") -> Engine:
    """Return an engine that runs the network of `bundle` in eager PyTorch on `device`."""
    lexicon = Lexicon.load(bundle)
    runtime = TorchRuntime(read_network(bundle, lexicon).to(device))
    return Engine(runtime, lexicon, "", read_manifest(bundle).thresholds)


def create_eager_pool(bundle: Path = SHIPPED, device: str = "cpu") -> Pool:
    """Return a pool of one in-process worker that runs `bundle` in eager PyTorch on `device`."""
    return Pool([LocalWorker(create_eager_engine(bundle, device))])
