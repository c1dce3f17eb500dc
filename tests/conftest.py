from dataclasses import replace

import pytest
import torch
from hypothesis import settings
from papers import generate_synthetic_papers, write_papers
from processes import run_keyphrase, start_server

from keyphrase.model import load
from keyphrase.model.bundle.manifest import SHIPPED, read_manifest
from keyphrase.model.networks.guided.network import GuidedNetwork
from keyphrase.model.schema import GPU_MEMORY
from keyphrase.model.workers.worker import EngineSettings
from keyphrase.training.config.common import DataRecipe
from keyphrase.training.config.recipe import load_recipe
from keyphrase.training.data.corpus import prepare_corpus
from keyphrase.training.data.counting import count_lexicon
from keyphrase.training.data.examples import ExampleSource
from keyphrase.training.data.run_directory import RunDirectory
from keyphrase.training.loop.checkpoints import Checkpoint

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=100, database=None
)
settings.load_profile("seeded")
torch.set_num_threads(1)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")


@pytest.fixture(scope="session")
def tiny_run(tmp_path_factory):
    """The run directory of `keyphrase train tiny`, trained through every phase."""
    directory = tmp_path_factory.mktemp("tiny")
    train_files = [
        write_papers(directory / f"{seed}.jsonl", generate_synthetic_papers(500, seed))
        for seed in (1, 2)
    ]
    valid = write_papers(directory / "valid.jsonl", generate_synthetic_papers(50, seed=3))
    run = directory / "run"
    run_keyphrase(
        "train", "tiny", "--train", *train_files, "--valid", valid, "--out", run, "--threads", 1
    )
    return RunDirectory(run)


@pytest.fixture(scope="session")
def tiny_bundle(tiny_run):
    bundle = tiny_run.path.parent / "bundle"
    run_keyphrase("export", tiny_run.path, bundle, "--checkpoint", "round-1")
    return bundle


@pytest.fixture
def tiny_network(tiny_run):
    checkpoint = Checkpoint.load(tiny_run.get_checkpoint_path("round-1"))
    network = GuidedNetwork(checkpoint.recipe.network, tiny_run.load_lexicon())
    network.load_state_dict(checkpoint.weights)
    return network.eval()


@pytest.fixture(scope="session")
def recipe():
    tiny = load_recipe("tiny")
    return replace(tiny, network=replace(tiny.network, dropout=0.0))


@pytest.fixture(scope="session")
def source(recipe, tmp_path_factory):
    corpus = prepare_corpus(
        generate_synthetic_papers(200, seed=4), 400, 1, tmp_path_factory.mktemp("corpus"), 8
    )
    return ExampleSource(corpus, count_lexicon(corpus, recipe.data))


@pytest.fixture(scope="session")
def plain_source(tmp_path_factory):
    """An example source with the default [data] settings, which the published systems use."""
    corpus = prepare_corpus(
        generate_synthetic_papers(200, seed=4), 400, 1, tmp_path_factory.mktemp("corpus")
    )
    return ExampleSource(corpus, count_lexicon(corpus, DataRecipe()))


@pytest.fixture(params=["pointer", "word by word"])
def untrained_network(recipe, source, request):
    """A network with random weights, in the shipped design and with a recipe's defaults."""
    torch.manual_seed(0)
    plain = {"convolutions": 0, "voted_topics": 0, "name_features": False, "phrase_pointer": False}
    config = recipe.network if request.param == "pointer" else replace(recipe.network, **plain)
    return GuidedNetwork(config, source.lexicon).eval()


@pytest.fixture(scope="session")
def shipped():
    with load(device="cpu") as model:
        yield model


@pytest.fixture(scope="session")
def shipped_settings():
    return EngineSettings(SHIPPED, read_manifest(SHIPPED), "cpu", GPU_MEMORY)


@pytest.fixture(scope="session")
def engine(shipped_settings):
    return shipped_settings.open_engine()


@pytest.fixture(scope="session")
def client():
    with start_server("--device", "cpu") as client:
        yield client
