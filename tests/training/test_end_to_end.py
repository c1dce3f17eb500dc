"""Train, fine-tune adversarially, export, serve."""

import json
from dataclasses import replace

import pytest
import torch
from papers import generate_synthetic_papers
from processes import start_server

from keyphrase.model import Options, Paper, load
from keyphrase.model.engine import Engine
from keyphrase.model.networks.graphs import TorchRuntime
from keyphrase.model.networks.weights import read_weights
from keyphrase.training.data.run_directory import BEST, RunDirectory
from keyphrase.training.export.bundle import export_bundle
from keyphrase.training.loop.checkpoints import Checkpoint
from keyphrase.training.loop.trainer import train

UNSEEN = Paper("Zyxqwerto survey for coral reef", "We study zyxqwerto survey with plankton.")


def get_texts(phrases):
    return {phrase.text for phrase in phrases}


def test_a_trained_model_responds_over_http(tiny_bundle):
    with start_server("--model", tiny_bundle) as client:
        body = {"title": UNSEEN.title, "abstract": UNSEEN.abstract, "scores": True}
        result, model_info = (
            client.post("/keyphrases", json=body).json(),
            client.get("/model").json(),
        )
    present = {phrase["text"]: phrase for phrase in result["present"]}
    assert set(present) == {"Zyxqwerto survey", "coral reef"}
    assert present["Zyxqwerto survey"]["spans"] == [
        {"field": "title", "start": 0, "end": 16},
        {"field": "abstract", "start": 9, "end": 25},
    ]
    assert result["absent"][0]["text"] == "marine biology"
    assert 0 < result["sequence_score"] < 1
    assert result["model"] == model_info["name"]
    assert model_info["name"].startswith("catseq-gan-")


def test_a_round_changes_the_decoder_and_the_discriminator_alone(tiny_run):
    before, after = (
        Checkpoint.load(tiny_run.get_checkpoint_path(n)).weights for n in ("pretrained", "round-1")
    )
    changed = [name for name in before if not torch.equal(before[name], after[name])]
    assert {name.removeprefix("generator.").split(".")[0] for name in changed} == {
        "decoder",
        "discriminator",
    }
    log = [json.loads(line) for line in (tiny_run.path / "log.jsonl").read_text().splitlines()]
    assert any("present_reward" in entry for entry in log)


@pytest.mark.parametrize("count", [1, 3, 40])
def test_onnx_gives_the_results_of_pytorch(tiny_run, tiny_network, tiny_bundle, count):
    # `min_score` excludes combinations, whose scores tie since none is a label here.
    requests = [
        (paper, Options(4, min_score=0.03, scores=True))
        for paper in generate_synthetic_papers(count, seed=9)
    ]
    reference = Engine(TorchRuntime(tiny_network), tiny_run.load_lexicon(), "").generate(requests)
    with load(tiny_bundle, "cpu") as model:
        results = list(model.generate_many([paper for paper, _ in requests], requests[0][1]))
    for actual, expected in zip(results, reference, strict=True):
        scores = [{p.text: p.score for p in r.present + r.absent} for r in (actual, expected)]
        assert scores[0]
        assert scores[0] == pytest.approx(scores[1], abs=2e-4)
        assert actual.sequence_score == pytest.approx(expected.sequence_score, abs=2e-4)


def test_a_bundle_stores_the_checkpoints_weights_in_half_precision(tiny_bundle, tiny_network):
    stored, weights = read_weights(tiny_bundle), tiny_network.state_dict()
    assert stored.keys() == weights.keys()
    assert {tensor.dtype for tensor in stored.values()} == {
        torch.float16,
        torch.int32,
        torch.int16,
        torch.uint8,
    }
    assert all(torch.equal(stored[name].to(t.dtype), t) for name, t in weights.items())


def test_catseq_without_candidate_heads_copies_an_unknown_word(recipe, tmp_path):
    plain = replace(
        recipe,
        network=replace(recipe.network, span_candidates=0, topic_candidates=0, voted_topics=0),
        likelihood=replace(recipe.likelihood, epochs=10),
        adversarial=replace(recipe.adversarial, generator_papers=32, discriminator_papers=32),
    )
    run = RunDirectory(tmp_path / "run")
    train(
        plain,
        generate_synthetic_papers(1000, seed=1),
        generate_synthetic_papers(20, seed=3),
        run,
        "cpu",
        worker_count=1,
    )
    export_bundle(run, BEST, tmp_path / "bundle")
    assert "zyxqwerto" not in run.load_lexicon().vocabulary.ids
    with load(tmp_path / "bundle", "cpu") as model:
        result = model.generate(UNSEEN)
    assert "Zyxqwerto survey" in get_texts(result.present)
    assert get_texts(result.absent) == {"marine biology"}
