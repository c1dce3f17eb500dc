"""`keyphrase study`, and that each of its systems trains, evaluates, exports and serves."""

import csv
import json

import numpy as np
import pytest
import torch
from filelock import FileLock
from papers import generate_synthetic_papers, write_papers
from processes import KEYPHRASE, run_in_background, run_keyphrase, start_server, wait_until
from small_recipes import PUBLISHED, format_toml_lines

from keyphrase.model import KeyphraseError, Options, Paper, load
from keyphrase.model.bundle.lexicon import Lexicon
from keyphrase.model.engine import Engine
from keyphrase.model.networks.graphs import TorchRuntime
from keyphrase.training.config.recipe import load_recipe
from keyphrase.training.evaluation.metrics import evaluate_model, evaluate_predictions
from keyphrase.training.finetune import finetune
from keyphrase.training.study.claims import evaluate_claims
from keyphrase.training.study.plan import SYSTEMS, load_study
from keyphrase.training.study.runs import decode_phrase_lists
from keyphrase.training.study.tables import write_page
from keyphrase.training.weights import read_network

pytestmark = pytest.mark.system
TEST_PAPERS = generate_synthetic_papers(30, seed=3)
UNSEEN_PAPER = Paper("Zyxqwerto survey for coral reef", "We study zyxqwerto survey with plankton.")
VARIANTS = ["gan-mr-epochs-1", "gan-mr-rate-0.05", "gan-mr-seed-1"]


@pytest.fixture(scope="module")
def study_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("study")


@pytest.fixture(scope="module")
def command(study_directory):
    sizes = PUBLISHED | {
        "likelihood": PUBLISHED["likelihood"] | {"epochs": 6, "learning_rate": 0.005}
    }
    lines = ["discriminator_epochs = [1]", "learning_rates = [0.05]", "seeds = [1]"]
    (study_directory / "small.toml").write_text("\n".join(lines + format_toml_lines(sizes, "all.")))
    files = {
        "train": generate_synthetic_papers(1500, 1),
        "valid": generate_synthetic_papers(10, 2),
        "test": TEST_PAPERS,
    }
    command = ["study", study_directory / "small.toml", "--out", study_directory, "--threads", 2]
    for name, papers in files.items():
        command += [f"--{name}", write_papers(study_directory / f"nus.{name}.jsonl", papers)]
    run_keyphrase(*command)
    return command


@pytest.fixture
def bundle(command, study_directory, name):
    [bundle] = (study_directory / "runs" / name).glob("bundle-*")
    return bundle


def read_csv_rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.mark.parametrize("name", SYSTEMS)
def test_every_system_is_served_and_copies_an_unknown_word(bundle, name):
    with start_server("--model", bundle, "--threads", 1) as client:
        body = {"title": UNSEEN_PAPER.title, "abstract": UNSEEN_PAPER.abstract}
        response = client.post("/keyphrases", json=body | {"scores": True}).json()
        scored = client.post(
            "/keyphrases/score", json=body | {"keyphrases": ["marine biology"]}
        ).json()
    scores = {phrase["key"]: phrase["score"] for phrase in response["present"] + response["absent"]}
    assert any("zyxqwerto" in key for key in scores)
    assert scored["keyphrases"][0]["score"] == pytest.approx(scores["marine biology"], abs=2e-4)
    assert 0 < response["sequence_score"] < 1
    family = {"c": "catseq-rl" if name == "catseq-rl" else "catseq", "g": "catseq-gan"}[name[0]]
    assert response["model"].rpartition("-")[0] == family


@pytest.mark.parametrize("name", SYSTEMS)
def test_onnx_gives_the_results_of_pytorch(bundle):
    edge_cases = [
        Paper("?"),
        Paper("", "No title at all."),
        Paper("Reef " * 300, "Whale tide. " * 400),
    ]
    papers, options, lexicon = (
        TEST_PAPERS + edge_cases,
        Options(top_k=4, scores=True),
        Lexicon.load(bundle),
    )
    engine = Engine(TorchRuntime(read_network(bundle, lexicon)), lexicon, "")
    with load(bundle, "cpu", 1) as model:
        results = list(model.generate_many(papers, options))
        assert evaluate_model(TEST_PAPERS, model.generate_many)["absent_F1@M"] > 60
    for actual, expected in zip(
        results, engine.generate([(p, options) for p in papers]), strict=True
    ):
        scores = [{p.text: p.score for p in r.present + r.absent} for r in (actual, expected)]
        assert scores[0] == pytest.approx(scores[1], abs=2e-4)
        assert actual.sequence_score == pytest.approx(expected.sequence_score, abs=2e-4)


@pytest.mark.parametrize("name", ["gan-mr-rate-0.05"])
def test_every_run_has_a_row_with_the_evaluators_metrics(study_directory, bundle, name):
    rows = {row["recipe"]: row for row in read_csv_rows(study_directory / "report" / "results.csv")}
    assert list(rows) == [*SYSTEMS, *VARIANTS]
    lexicon = Lexicon.load(bundle)
    lists = decode_phrase_lists(
        Engine(TorchRuntime(read_network(bundle, lexicon)), lexicon), TEST_PAPERS
    )
    expected, row = evaluate_predictions(TEST_PAPERS, lists), rows[name]
    shared = expected.keys() & row.keys()
    assert {
        "present_F1@5",
        "absent_F1@M",
        "alpha_nDCG@5",
        "repeated_share",
        "absent_count",
    } < shared
    assert {key: float(row[key]) for key in shared} == {key: expected[key] for key in shared}
    assert float(row["present_F1@M_low"]) <= expected["present_F1@M"]
    assert expected["present_F1@M"] <= float(row["present_F1@M_high"])


def test_the_study_writes_tables_and_plots(command, study_directory):
    tables = (study_directory / "report" / "tables.md").read_text()
    assert all(f"| `{name}` |" in tables for name in (*SYSTEMS, *VARIANTS))
    assert "*34.8 / 41.7*" in tables  # GAN-MR on NUS, as published
    assert "| GAN removes repeats |" in tables
    rounds = [
        row
        for row in read_csv_rows(study_directory / "report" / "rounds.csv")
        if row["recipe"] == "gan-sr"
    ]
    assert [row["round"] for row in rounds] == list("01234")
    assert all(0 < float(row["real_reward"]) < 1 for row in rounds)
    for plot in ("rewards.png", "f1.png"):
        assert (study_directory / "report" / plot).read_bytes().startswith(b"\x89PNG")


def test_a_rerun_trains_nothing_and_writes_the_same_report(command, study_directory):
    def get_modification_times():
        return {path: path.stat().st_mtime_ns for path in study_directory.glob("runs/*/[bc]*/*.*")}

    before, report = (
        get_modification_times(),
        (study_directory / "report" / "results.csv").read_text(),
    )
    run_keyphrase(*command, "--report", study_directory / "again")
    assert before and get_modification_times() == before
    assert (study_directory / "again" / "results.csv").read_text() == report


def test_the_runs_share_one_pre_training_and_differ_after_it(command, study_directory):
    def read_generator_weights(run, checkpoint):
        saved = torch.load(study_directory / "runs" / run / "checkpoints" / f"{checkpoint}.pt")
        return json.dumps(saved["weights"]["generator.decoder.gate.weight"].tolist())

    gans = [name for name in (*SYSTEMS, *VARIANTS) if name.startswith("gan")]
    assert {read_generator_weights(name, "pretrained") for name in gans} == {
        read_generator_weights("catseq", "pretrained")
    }
    assert all(
        "likelihood:" not in (study_directory / "runs" / n / "output.txt").read_text() for n in gans
    )
    assert len({read_generator_weights(name, "round-4") for name in gans}) == len(gans)


def test_a_killed_study_leaves_no_run_training(tmp_path):
    endless = PUBLISHED | {"likelihood": {"epochs": 1e5}}
    (tmp_path / "study.toml").write_text("\n".join(format_toml_lines(endless, "all.")))
    papers = write_papers(tmp_path / "papers.jsonl", TEST_PAPERS)
    command = [KEYPHRASE, "study", tmp_path / "study.toml", "--out", tmp_path, "--threads", 2]
    with run_in_background([*command, "--train", papers, "--valid", papers, "--test", papers]) as (
        study,
        _,
    ):
        wait_until((tmp_path / "runs" / "catseq" / "log.jsonl").exists)
        study.kill()
    with FileLock(tmp_path / "runs" / "catseq" / "lock", timeout=30) as lock:
        assert lock.is_locked


@pytest.mark.parametrize("name", ["gan-mr"])
def test_fine_tuning_rejects_a_bundle_of_the_published_design(bundle, tmp_path):
    with pytest.raises(KeyphraseError, match='design is "aided"'):
        finetune(bundle, TEST_PAPERS, load_recipe("finetune"), tmp_path / "new", "cpu", 1)


@pytest.mark.parametrize("name", ["full", "reduced"])
def test_the_built_in_studies_contain_the_papers_comparisons(name):
    runs = load_study(name)
    gans = [run.recipe for run in runs if run.name.startswith("gan-mr")]
    assert [run.name for run in runs][: len(SYSTEMS)] == list(SYSTEMS)
    assert {recipe.judging.epochs for recipe in gans} == {1, 2, 4}
    assert {recipe.rounds.learning_rate for recipe in gans} == {5e-5, 5e-4, 5e-3, 5e-2}
    assert [run.name for run in runs if run.parent is None] == list(SYSTEMS[:4])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("recipe = ['catseq']", "recipe: Unexpected"),
        ("recipes = []", "one or more"),
        ("recipes = ['tiny']", "not of the published design"),
        ("seeds = [1, 1]", "two runs are named gan-mr-seed-1"),
        ("all.name = '../up'", "a run's name may hold"),
        ("only.gan-xl.rounds.count = 1", "only.gan-xl"),
        ("only.gan-sr.data.words = 9", "gan-sr must have data.words = 50000"),
        ("all.rounds.epoks = 1", "rounds.epoks"),
    ],
)
def test_a_bad_study_names_the_cause(tmp_path, text, cause):
    (tmp_path / "study.toml").write_text(text)
    with pytest.raises(KeyphraseError, match=cause):
        load_study(str(tmp_path / "study.toml"))


@pytest.mark.parametrize(
    ("single_reward", "other_seed", "verdict"),
    [
        ([8, 7, 9], 10, "seen"),
        ([12, 11, 13], 10, "opposite"),
        ([8, 5, 11], 10, "cannot tell"),
        ([8, 7, 9], 13, "cannot tell"),
    ],
)
def test_a_claim_must_exceed_the_bootstrap_interval_and_the_seed_range(
    single_reward, other_seed, verdict
):
    metrics = {"gan-mr": [10] * 3, "gan-sr": single_reward, "gan-mr-seed-1": [other_seed] * 3}
    results = {
        run: {"all": dict.fromkeys(("present_F1@M", "absent_F1@M"), np.array(values))}
        for run, values in metrics.items()
    }
    assert {(claim_test.claim, claim_test.verdict) for claim_test in evaluate_claims(results)} == {
        ("MR beats SR", verdict)
    }


def test_a_page_keeps_its_prose_when_its_tables_change(tmp_path):
    page = tmp_path / "page.md"
    write_page({"a": "old", "b": "kept"}, page)
    page.write_text(f"Before{page.read_text()}After")
    expected = page.read_text().replace("old", r"n\1ew")
    assert r"n\1ew" in expected and "kept" in expected
    write_page({"a": r"n\1ew"}, page)
    assert page.read_text() == expected
