import operator

import onnxruntime
import pytest
from papers import IRRIGATION, SEGMENTATION, generate_synthetic_papers
from small_recipes import load_small_recipe
from tiny_transformer import write_tiny_bert, write_tiny_recipe

from keyphrase.model import Options, Paper, load
from keyphrase.training.config.recipe import load_recipe
from keyphrase.training.data.run_directory import BEST, RunDirectory
from keyphrase.training.export.bundle import export_bundle
from keyphrase.training.loop.checkpoints import Checkpoint
from keyphrase.training.loop.trainer import train
from keyphrase.training.study.plan import SYSTEMS

pytestmark = pytest.mark.gpu


def train_on_cuda(recipe, run, paper_count):
    """Train `recipe` in `run`, and return its best present F1@M on the validation papers."""
    papers = generate_synthetic_papers(paper_count, seed=1)
    train(recipe, papers, generate_synthetic_papers(50, seed=3), run, "cuda", worker_count=1)
    progress = Checkpoint.load(run.get_checkpoint_path(BEST)).progress
    return progress.validations[progress.checkpoint_name]["present_F1@M"]


def require_cuda_provider():
    if "CUDAExecutionProvider" not in onnxruntime.get_available_providers():
        pytest.skip("needs onnxruntime-gpu")


def test_every_phase_trains_on_cuda(recipe, tmp_path):
    assert train_on_cuda(recipe, RunDirectory(tmp_path), paper_count=1000) > 80


def test_a_transformer_trains_on_cuda_and_serves_in_half_precision(tmp_path):
    data = {"pretrained_embeddings": write_tiny_bert(tmp_path / "bert")}
    recipe = load_recipe(str(write_tiny_recipe(tmp_path, "large", data=data)))
    run, bundle = RunDirectory(tmp_path / "run"), tmp_path / "bundle"
    assert train_on_cuda(recipe, run, paper_count=1000) > 80
    export_bundle(run, BEST, bundle)
    require_cuda_provider()
    papers, lists = generate_synthetic_papers(200, seed=5), []
    for device in ("cuda", "cpu"):
        with load(bundle, device, threads=1) as model:
            lists.append([[p.key for p in r.present] for r in model.generate_many(papers)])
    assert all(lists[0])
    assert sum(map(operator.eq, *lists, strict=True)) >= 0.95 * len(papers)


@pytest.mark.parametrize("options", [Options(), Options(top_k=5)])
@pytest.mark.parametrize("gpu_memory", [256, 2048])  # the smaller makes batches split
def test_the_engine_gives_the_cpus_phrases_on_cuda(shipped, options, gpu_memory):
    require_cuda_provider()
    papers = [SEGMENTATION, IRRIGATION, Paper("?"), *generate_synthetic_papers(2000, seed=5)]
    with load(device="cuda", threads=2, gpu_memory=gpu_memory) as model:
        on_cuda = list(model.generate_many(papers, options))
    same = list(map(operator.eq, on_cuda, shipped.generate_many(papers, options), strict=False))
    assert all(same[:3])
    assert sum(same) >= 0.99 * len(papers)


@pytest.mark.parametrize("name", SYSTEMS)
def test_every_published_system_trains_on_cuda(name, tmp_path):
    recipe = load_small_recipe(name, {"likelihood": {"epochs": 10}})
    assert train_on_cuda(recipe, RunDirectory(tmp_path), paper_count=400) > 50
