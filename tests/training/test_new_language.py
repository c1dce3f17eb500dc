"""A language's rules come from its papers, and `finetune --language` makes a bundle for it."""

import random
from dataclasses import replace

import pytest
from foreign import FRENCH
from papers import IRRIGATION, write_papers
from processes import run_keyphrase, start_server

from keyphrase.model import KeyphraseError, Paper
from keyphrase.model.bundle.manifest import SHIPPED
from keyphrase.model.text.matching import compute_phrase_key
from keyphrase.model.text.tokens import tokenise
from keyphrase.training.config.common import DataRecipe
from keyphrase.training.config.recipe import load_recipe
from keyphrase.training.data.languages import learn_languages
from keyphrase.training.data.run_directory import RunDirectory
from keyphrase.training.evaluation.metrics import evaluate_predictions
from keyphrase.training.finetune import finetune

TOPICS = (
    "reti neurali, energia solare, acqua potabile, sistema immunitario, diritto romano, "
    "olio di oliva, mercato del lavoro, qualità dell'aria, storia medievale, apprendimento"
).split(", ")


def generate_italian_papers(count):
    rng = random.Random(0)
    return [
        Paper(
            f"Uno studio su {first} e {second} in {n} comuni",
            f"In questo lavoro si analizza il tema di {first} con un nuovo metodo. L'analisi dei "
            f"dati mostra che il legame con {second} è molto forte. Si discute infine dell'uso "
            f"di {first} nella pratica.",
            (first, second),
        )
        for n in range(count)
        for first, second in [rng.sample(TOPICS, 2)]
    ]


def test_stop_words_singulars_and_elisions_are_inferred():
    [language] = learn_languages(["it"], generate_italian_papers(40))
    assert (
        compute_phrase_key("reti di sistema", language)
        == compute_phrase_key("rete di sistema", language)
        == "rete di sistema"
    )
    assert tokenise("L'uso dell’aria", "", language).stems[:4] == ["l'", "uso", "dell'", "aria"]
    assert {"di", "il", "dell'"} <= language.stop_words
    assert "lavoro" not in language.stop_words  # the public list has it, but it ends a label


def test_a_corpus_in_two_languages_keeps_rules_and_topics_by_language(tmp_path):
    english = [replace(IRRIGATION, keyphrases=("agronomy",))] * 3
    papers = english + [replace(p, keyphrases=("statistica",)) for p in generate_italian_papers(30)]
    run = RunDirectory(tmp_path)
    run.prepare(papers, DataRecipe(languages="it en"), worker_count=1)
    lexicon = run.load_lexicon()
    assert [language.code for language in lexicon.languages] == ["it", "en"]
    assert lexicon.topics[1:] == ["statistica", "agronomy"]
    assert lexicon.topic_languages[1:] == ["it", "en"]


@pytest.mark.parametrize("language", ["zh", None])
def test_a_script_without_spaces_is_rejected(tmp_path, language):
    text = "本文提出一种基于图割的图像分割方法，并在公开数据集上进行了实验。"
    papers = [Paper(f"图像分割方法{n}", text, ("图像分割",)) for n in range(40)]
    with pytest.raises(KeyphraseError, match=r"\(zh\) is written without spaces"):
        finetune(None, papers, load_recipe("finetune"), tmp_path / "out", "cpu", 1, language)


def test_evaluation_keeps_accents_and_uses_the_languages_stemmer():
    paper = Paper(FRENCH.title, FRENCH.abstract, ("réseau de neurones",))

    def compute_f1(prediction, **language):
        return evaluate_predictions([paper], [[prediction]], **language)["present_F1@M"]

    assert compute_f1("Réseaux de neurones") == compute_f1("re\u0301seaux de neurones") == 100
    assert (
        compute_f1("reseaux de neurones") == compute_f1("réseaux de neurones", language="en") == 0
    )


@pytest.mark.system
def test_a_server_routes_a_new_language_to_the_bundle_made_for_it(tmp_path):
    *papers, unseen = generate_italian_papers(120)
    records = write_papers(tmp_path / "papers.jsonl", papers)
    run_keyphrase("finetune", records, "--language", "it", "--out", tmp_path / "it", "--threads", 1)
    with start_server("--device", "cpu", "--model", SHIPPED, "--model", tmp_path / "it") as client:
        documents = [
            {"title": p.title, "abstract": p.abstract} for p in (unseen, IRRIGATION, FRENCH)
        ]
        results = client.post("/keyphrases/batch", json={"documents": documents}).json()["results"]
    assert [result["language"] for result in results] == ["it", "en", "fr"]
    assert len({result["model"] for result in results}) == 3
    assert {phrase["text"] for phrase in results[0]["present"]} == set(unseen.keyphrases)
    assert results[0]["absent"] == results[0]["warnings"] == []
