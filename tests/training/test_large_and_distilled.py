"""Tiny versions of `large` and `distilled`, through every phase, export and serving."""

from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
import torch
from huggingface_hub import constants as hub_constants
from papers import generate_synthetic_papers, write_papers
from processes import run_keyphrase, start_server
from tiny_transformer import write_tiny_bert, write_tiny_recipe

from keyphrase.model import KeyphraseError, Options, load
from keyphrase.model.arrays import pad_rows
from keyphrase.model.bundle.lexicon import Lexicon
from keyphrase.model.bundle.manifest import SHIPPED, read_manifest
from keyphrase.model.bundle.vocabulary import SPECIAL_TOKENS
from keyphrase.model.engine import Engine
from keyphrase.model.features.columns import WORD_COLUMNS
from keyphrase.model.networks.graphs import TorchRuntime
from keyphrase.model.networks.guided.encoding.encoder import Encoder
from keyphrase.training.config.recipe import load_recipe
from keyphrase.training.data.examples import ExampleSource
from keyphrase.training.data.run_directory import RunDirectory
from keyphrase.training.loop import trainer
from keyphrase.training.systems.guided.joint import Teacher, compute_joint_losses
from keyphrase.training.systems.guided.pretrained_bert import (
    PretrainedBert,
    get_model_file,
    tokenise_texts,
)
from keyphrase.training.weights import read_network

UNSEEN = generate_synthetic_papers(30, seed=9)
PHASES = ["spans", "likelihood", "ranking", "discriminator 0", "generator 1", "discriminator 1"]


def train_bundle(directory, name, **changes):
    """Train and export the tiny version of the recipe `name`, with a loader process."""
    recipe = write_tiny_recipe(directory, name, **changes)
    train = write_papers(directory / "train.jsonl", generate_synthetic_papers(1000, seed=1))
    valid = write_papers(directory / "valid.jsonl", generate_synthetic_papers(50, seed=3))
    run, bundle = directory / f"{name}-run", directory / f"{name}-bundle"
    options = "--out", run, "--threads", 1, "--loader-workers", 1
    run_keyphrase("train", recipe, "--train", train, "--valid", valid, *options)
    run_keyphrase("export", run, bundle, "--checkpoint", "round-1")
    return bundle


@pytest.fixture(scope="module")
def bundles(tmp_path_factory):
    directory = tmp_path_factory.mktemp("transformer")
    data = {"pretrained_embeddings": write_tiny_bert(directory / "bert")}
    large = train_bundle(directory, "large", data=data)
    distilled = train_bundle(directory, "distilled", data=data, spans={"teacher": str(large)})
    return {"large": large, "distilled": distilled}


def get_scores(result):
    return {phrase.text: phrase.score for phrase in result.present + result.absent}


@pytest.mark.system
@pytest.mark.parametrize("name", ["large", "distilled"])
def test_the_recipe_trains_every_phase_and_its_bundle_is_served(bundles, name):
    assert list(read_manifest(bundles[name]).training["seconds"]) == PHASES
    documents = [{"title": paper.title, "abstract": paper.abstract} for paper in UNSEEN]
    with start_server("--model", bundles[name], "--threads", 1) as client:
        results = client.post("/keyphrases/batch", json={"documents": documents}).json()["results"]
    correct_count = sum(
        {phrase["key"] for phrase in result["present"] + result["absent"]} == set(paper.keyphrases)
        for result, paper in zip(results, UNSEEN, strict=True)
    )
    assert correct_count >= 0.7 * len(UNSEEN)


@pytest.mark.system
def test_the_fused_operators_give_pytorchs_scores_alone_and_in_a_batch(bundles):
    bundle, options = bundles["large"], Options(top_k=3, scores=True)
    lexicon, thresholds = Lexicon.load(bundle), read_manifest(bundle).thresholds
    engine = Engine(TorchRuntime(read_network(bundle, lexicon)), lexicon, "", thresholds)
    eager = engine.generate([(paper, options) for paper in UNSEEN])
    expected = [pytest.approx(get_scores(result), abs=2e-4) for result in eager]
    assert all(result.present for result in eager)
    with load(bundle, "cpu", threads=1) as model:
        assert list(map(get_scores, model.generate_many(UNSEEN, options))) == expected
        assert [get_scores(model.generate(paper, options)) for paper in UNSEEN] == expected


@pytest.mark.system
def test_a_large_bundle_is_fine_tuned(bundles, tmp_path):
    """The bundle gives two present phrases for each paper, and the new labels have the second."""
    papers = [replace(p, keyphrases=p.keyphrases[1:]) for p in generate_synthetic_papers(300, 5)]
    labelled, tuned = write_papers(tmp_path / "labelled.jsonl", papers), tmp_path / "tuned"
    recipe = tmp_path / "fast.toml"
    recipe.write_text('extends = "finetune"\nspans.learning_rate = 0.02')
    options = "--model", bundles["large"], "--recipe", recipe, "--out", tuned, "--threads", 1
    run_keyphrase("finetune", labelled, *options)
    with load(tuned, "cpu", threads=1) as model:
        assert model.manifest.recipe["network"]["transformer_layers"] == 2
        lists = [[p.key for p in result.present] for result in model.generate_many(UNSEEN)]
    matches = [keys == [paper.keyphrases[1]] for keys, paper in zip(lists, UNSEEN, strict=True)]
    assert sum(matches) >= 0.7 * len(UNSEEN)


@pytest.mark.system
def test_the_encoder_equals_the_pretrained_model_on_whole_word_tokens(monkeypatch):
    """The reference is the same model as its publisher exported it to ONNX."""
    monkeypatch.setattr(hub_constants, "HF_HUB_ETAG_TIMEOUT", 300)
    repository = "sentence-transformers/all-MiniLM-L6-v2"
    texts = ["we study the effect of water on plant growth in dry soil .", "neural networks"]
    stems = [*SPECIAL_TOKENS, *sorted({word for text in texts for word in text.split()})]
    config = load_recipe("large", {"network": {"transformer_layers": 6}}).network
    encoder = Encoder(config, len(stems)).eval()
    PretrainedBert(f"{repository}:model.safetensors").initialise_encoder(encoder, stems)
    word_ids = [np.array(list(map(stems.index, text.split()))) for text in texts]
    padded = torch.from_numpy(pad_rows(word_ids))
    inputs = {
        "word_ids": padded,
        "lengths": torch.tensor(list(map(len, word_ids))),
        "shapes": torch.ones_like(padded),
        "word_features": torch.rand(*padded.shape, len(WORD_COLUMNS)),
    }
    memory = encoder(inputs)[0].detach().numpy()

    path = get_model_file("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    reference = onnxruntime.InferenceSession(path)
    for row, subword_ids in enumerate(tokenise_texts(repository, texts)):
        ids = subword_ids[None].astype(np.int64)
        feed = {"input_ids": ids, "attention_mask": 0 * ids + 1, "token_type_ids": 0 * ids}
        expected = reference.run(None, feed)[0][0, 1:-1]
        np.testing.assert_allclose(memory[row, : len(word_ids[row])], expected, atol=1e-4)


def test_a_pretrained_model_of_another_size_is_rejected(tmp_path):
    encoder = Encoder(load_recipe("large", {"network": {"transformer_layers": 1}}).network, 10)
    with pytest.raises(KeyphraseError, match=r"\(384, 1, 12\).* needs 32, at most 2, and 2"):
        PretrainedBert(write_tiny_bert(tmp_path / "bert")).initialise_encoder(encoder, [])


def test_a_student_that_equals_its_teacher_has_no_gradient_from_the_spans(tiny_run, tiny_bundle):
    lexicon = tiny_run.load_lexicon()
    source = ExampleSource(tiny_run.open_corpus(), lexicon)
    examples = source.build_examples(np.arange(8), 0.0, np.random.default_rng(0))
    norms = []
    for teacher in (Teacher(str(tiny_bundle), 1.0, lexicon), None):
        student = read_network(tiny_bundle, lexicon)
        compute_joint_losses(student, teacher, examples)["loss"].backward()
        norms.append(float(student.generator.span_head.features.weight.grad.norm()))
    assert norms[0] < 1e-3 * norms[1]


def test_a_missing_teacher_is_rejected_before_any_paper_is_read(tmp_path):
    recipe = load_recipe("distilled", {"spans": {"teacher": str(tmp_path / "missing")}})
    papers = iter(lambda: pytest.fail("a paper was read"), None)
    with pytest.raises(KeyphraseError, match=r"^spans\.teacher: .*missing is not a model bundle"):
        trainer.train(recipe, papers, papers, RunDirectory(tmp_path / "run"), "cpu", 1)


def test_a_teacher_with_another_vocabulary_is_rejected_before_initialisation(tmp_path):
    """Initialisation would fail otherwise, since the directory has no pretrained model."""
    data = {"pretrained_embeddings": str(tmp_path)}
    recipe = load_recipe("tiny", {"spans": {"teacher": str(SHIPPED)}, "data": data})
    with pytest.raises(KeyphraseError, match="another vocabulary or other topics"):
        trainer.train(recipe, UNSEEN, UNSEEN, RunDirectory(tmp_path / "run"), "cpu", 1)
