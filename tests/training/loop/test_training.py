from dataclasses import replace

import numpy as np
import pytest
import torch
from papers import generate_synthetic_papers

from keyphrase.model import KeyphraseError, Paper
from keyphrase.model.bundle.vocabulary import hash_stem
from keyphrase.training.config.common import DataRecipe, OptimiserConfig
from keyphrase.training.config.recipe import BUILT_IN_RECIPES, load_recipe
from keyphrase.training.data import corpus as corpus_module
from keyphrase.training.data.corpus import prepare_corpus
from keyphrase.training.data.counting import count_lexicon
from keyphrase.training.data.examples import ExampleSource
from keyphrase.training.data.run_directory import BEST, LAST, RunDirectory
from keyphrase.training.export.bundle import export_bundle
from keyphrase.training.loop import trainer
from keyphrase.training.loop.checkpoints import Checkpoint, Progress
from keyphrase.training.loop.optimiser import Optimiser
from keyphrase.training.loop.validation import select_best_checkpoint

PAPERS, VALID = generate_synthetic_papers(80, seed=5), generate_synthetic_papers(5, seed=6)


@pytest.fixture(scope="module")
def fast_recipe():
    tiny = load_recipe("tiny")
    rounds = {"first_discriminator_papers": 64, "discriminator_papers": 32, "generator_papers": 64}
    return replace(
        tiny,
        spans=replace(tiny.spans, epochs=1),
        likelihood=replace(tiny.likelihood, epochs=1),
        adversarial=replace(tiny.adversarial, **rounds),
    )


def train_and_load(recipe, run_directory, papers=PAPERS):
    trainer.train(recipe, papers, VALID, RunDirectory(run_directory), "cpu", 1, save_every=0)
    return Checkpoint.load(RunDirectory(run_directory).get_checkpoint_path(LAST))


def test_a_run_stopped_at_every_other_step_equals_an_uninterrupted_one(
    fast_recipe, tmp_path, monkeypatch
):
    expected = train_and_load(fast_recipe, tmp_path / "uninterrupted")
    examples, calls = ExampleSource.build_examples, []

    def interrupt_every_third_call(*arguments):
        calls.append(None)
        if len(calls) % 3 == 0:
            raise KeyboardInterrupt
        return examples(*arguments)

    monkeypatch.setattr(ExampleSource, "build_examples", interrupt_every_third_call)
    for interruption_count in range(20):
        try:
            resumed = train_and_load(
                fast_recipe, tmp_path / "interrupted", None if interruption_count else PAPERS
            )
            break
        except KeyboardInterrupt:
            if not interruption_count:
                with pytest.raises(KeyphraseError, match="middle of training"):
                    export_bundle(RunDirectory(tmp_path / "interrupted"), LAST, tmp_path / "bundle")
    assert interruption_count >= 5
    torch.testing.assert_close(resumed.weights, expected.weights, rtol=0, atol=0)


def test_a_run_refuses_to_resume_with_other_papers_or_settings(fast_recipe, tmp_path):
    train_and_load(fast_recipe, tmp_path)
    with pytest.raises(
        KeyphraseError, match=r"other papers.* has papers=80, expected 79; choose another out"
    ):
        train_and_load(fast_recipe, tmp_path, PAPERS[1:])
    with pytest.raises(KeyphraseError, match=r"likelihood\.batch = 32, not 8"):
        train_and_load(
            replace(fast_recipe, likelihood=replace(fast_recipe.likelihood, batch=8)), tmp_path
        )
    with pytest.raises(KeyphraseError, match="has max_tokens=400, expected 9;"):
        train_and_load(replace(fast_recipe, data=replace(fast_recipe.data, max_tokens=9)), tmp_path)


def test_unusual_papers_train_and_unlabelled_ones_are_counted(fast_recipe, tmp_path):
    unusual_papers = [
        Paper("No labels", "None at all."),
        Paper("—", "n/a", ("nothing to read",)),
        Paper("Only unusable labels", "", ("???", "a label of far too many words to write")),
        Paper("Odd \ud800 text", "\0", ("odd \ud800",)),
    ]
    train_and_load(fast_recipe, tmp_path / "run", unusual_papers)
    source = RunDirectory(tmp_path / "run").read_source()
    assert (source["papers"], source["skipped"]) == (3, 1)
    assert (
        export_bundle(RunDirectory(tmp_path / "run"), BEST, tmp_path / "bundle").training["papers"]
        == 3
    )


def test_the_corpus_is_mapped_and_is_independent_of_the_chunk_size(tmp_path, monkeypatch):
    whole = prepare_corpus(PAPERS, 100, 1, tmp_path / "whole")
    monkeypatch.setattr(corpus_module, "_CHUNK_PAPERS", 7)
    chunked = prepare_corpus(PAPERS, 100, 2, tmp_path / "chunked")
    assert chunked.read_stems() == whole.read_stems()
    assert list(chunked.read_label_spellings()) == [label for p in PAPERS for label in p.keyphrases]
    assert chunked.stem_hashes[1:].tolist() == [
        hash_stem(stem) for stem in chunked.read_stems()[1:]
    ]
    column_paths = list((tmp_path / "whole").glob("*.bin"))
    assert len(column_paths) == 8
    for path in column_paths:
        column = getattr(chunked, path.stem)
        assert not column.flags.owndata and not column.flags.writeable
        np.testing.assert_array_equal(column, getattr(whole, path.stem))


def test_output_words_all_includes_every_word_but_no_punctuation(source):
    vocabulary = count_lexicon(source.corpus, DataRecipe(output_words="all")).vocabulary
    assert vocabulary.stems[vocabulary.output_size :] == ["."]
    assert {"coral", "we", "marine"} <= set(vocabulary.spellings)


def test_a_recipe_inherits_omitted_keys_from_the_one_it_extends(tmp_path):
    (tmp_path / "base.toml").write_text("extends = 'gan-sr'\nname = 'b'\n[rounds]\nepochs = 2")
    (tmp_path / "mine.toml").write_text("extends = 'base.toml'\n[rounds]\ncount = 7")
    child = load_recipe(str(tmp_path / "mine.toml"))
    assert (child.name, child.data.words) == ("mine", 50_000)
    assert (child.rounds.count, child.rounds.epochs, child.rounds.reward) == (7, 2, "list")


def test_the_learning_rate_halves_only_on_a_plateau_and_is_restored_with_the_state():
    def create_optimiser():
        return Optimiser([torch.nn.Linear(1, 1)], OptimiserConfig("adam", 1, "plateau"))

    optimiser, factors = create_optimiser(), []
    for step, loss in enumerate(np.repeat([9.0, 5, 6, 4, 4], 1000)):
        optimiser.step(step, 5000, loss)
        if step % 1000 == 500:
            state, optimiser = optimiser.get_state(), create_optimiser()
            optimiser.load_state(state)
        if step % 1000 == 999:
            factors.append(optimiser.get_rate_factor(step, 5000))
    assert factors == [1, 1, 0.5, 0.5, 0.25]


def test_divergence_raises_an_error():
    layer = torch.nn.Linear(1, 1)
    (layer.weight * torch.inf).sum().backward()
    with pytest.raises(KeyphraseError, match="diverged"):
        Optimiser([layer], OptimiserConfig("adagrad", 1, "constant")).step(0, 1, 0)


def test_a_failed_save_leaves_the_earlier_checkpoint(fast_recipe, tmp_path, monkeypatch):
    path = tmp_path / "last.pt"
    Checkpoint(fast_recipe, Progress(step=1), {}).save(path)

    def fail_with_full_disk(_, temporary_path):
        temporary_path.write_bytes(b"half")
        raise OSError

    monkeypatch.setattr(torch, "save", fail_with_full_disk)
    with pytest.raises(OSError):
        Checkpoint(fast_recipe, Progress(step=2), {}).save(path)
    assert Checkpoint.load(path).progress.step == 1
    assert list(tmp_path.iterdir()) == [path]


def test_the_error_for_an_unreadable_checkpoint_gives_the_reason(tmp_path):
    torch.save({"format_version": 99, "tokeniser_version": 1}, tmp_path / "new.pt")
    torch.save({"format_version": 0, "tokeniser_version": 1}, tmp_path / "old.pt")
    (tmp_path / "cut.pt").write_bytes((tmp_path / "new.pt").read_bytes()[:100])
    for name, reason in (("new.pt", "newer release"), ("old.pt", "older"), ("cut.pt", "damaged")):
        with pytest.raises(KeyphraseError, match=reason):
            Checkpoint.load(tmp_path / name)


def test_a_round_that_is_worse_in_either_kind_never_becomes_the_best():
    f1_scores = {"pretrained": (40, 5), "round-1": (40, 5), "round-2": (49, 4), "round-3": (39, 9)}
    validations = {n: {"present_F1@M": p, "absent_F1@M": a} for n, (p, a) in f1_scores.items()}
    assert select_best_checkpoint(validations) == "pretrained"
    validations["round-4"] = {"present_F1@M": 41, "absent_F1@M": 5}
    assert select_best_checkpoint(validations) == "round-4"


def test_the_table_counts_labels_and_occurrences_by_paper(tmp_path):
    papers = [
        Paper(
            "Graph cuts", "More graph cuts.", ("Graph Cuts (GC)", "graph-cut", "Machine Learning")
        ),
        Paper("A graph cut", "", ("machine learning",)),
        Paper("Flows", "", ("graph cuts", "once only")),
    ]
    corpus = prepare_corpus(papers, max_tokens=100, worker_count=1, directory=tmp_path)
    lexicon = count_lexicon(corpus, DataRecipe())
    counts = lexicon.table.counts[lexicon.table.find_rows(corpus.label_hashes)]
    np.testing.assert_array_equal(counts, [[2, 1, 2], [2, 0, 0], [2, 0, 0], [2, 1, 2], [0, 0, 0]])
    assert lexicon.topics == ["", "machine learning"]


def test_a_topic_is_spelt_as_abstracts_write_it(tmp_path):
    labels = "Legged Locomotion", "human-AI teams"
    labelled = [Paper("Robots", "", (*labels, spelling)) for spelling in ("cscw", "cscw", "CSCW")]
    mentioning = [Paper("Use", "We add legged locomotion to CSCW in human-AI teams.", ("use",))] * 3
    lexicon = count_lexicon(prepare_corpus(labelled + mentioning, 100, 1, tmp_path), DataRecipe())
    assert set(lexicon.topics) == {"", "legged locomotion", "CSCW", "human-AI teams"}


@pytest.mark.parametrize("name", [path.stem for path in BUILT_IN_RECIPES.glob("*.toml")])
def test_built_in_recipes_load(name):
    assert load_recipe(name).name == name


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[likelihood]\nepoks = 1", "likelihood.epoks"),
        ("[network]\nencodr = 1", "network.encodr"),
        ("[network]\nencoder = 'wide'", "network.encoder"),
        ("[topics]\nbatch = 0", "topics.batch: must be above 0"),
        ("[data]\nheld_out_share = 1", "must be below 1"),
        ("[data", "recipe.toml"),
        ("design = 'other'", "design: must be"),
        ("extends = 'recipe.toml'", "extends itself"),
        ("extends = 'gan-xl'", "gan-xl is neither a file nor one of: catseq"),
        ("extends = 'catseq'\n[network]\nencoder = 8", "network: Unexpected"),
        ("extends = 'catseq'\n[rounds]\nreward = 'bleu'", "rounds.reward"),
        ("extends = 'catseq'\n[likelihood]\ntarget_encoder_weight = 1", "needs generator.target"),
    ],
)
def test_a_bad_recipe_names_the_cause(tmp_path, text, cause):
    (tmp_path / "recipe.toml").write_text(text)
    with pytest.raises(KeyphraseError, match=cause):
        load_recipe(str(tmp_path / "recipe.toml"))
