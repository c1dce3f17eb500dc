"""The shipped model's phrases are complete terms and consistent with the text."""

import pytest

from keyphrase.model import Options, Paper


def build_paper_about(name):
    return Paper(
        f"New findings on {name}",
        f"We review what is known about {name}. Our own results on {name} are then reported.",
    )


def get_texts(phrases):
    return {phrase.text.lower() for phrase in phrases}


@pytest.mark.parametrize(
    ("written", "name"),
    [
        ("E. coli", None),
        ("1,4-dioxane", None),
        ("N,N-dimethylformamide", None),
        ("Cr(VI)", None),
        ("poly(vinyl alcohol)", None),
        ("free will", None),
        ("triple-negative breast cancer", None),
        ("severe acute respiratory syndrome coronavirus 2", None),
        ('Schr\\"odinger operators', "schrödinger operators"),
        ("$\\gamma$-ray bursts", "γ-ray bursts"),
        ("the Poincar´e inequality", "poincaré inequality"),
        ("image segmen- tation", "image segmentation"),
    ],
)
def test_a_name_is_returned_complete(shipped, written, name):
    assert (name or written.lower()) in get_texts(
        shipped.generate(build_paper_about(written)).present
    )


@pytest.mark.parametrize(
    "names",
    [("history of philosophy", "philosophy of history"), ("sudan", "south sudan")],
)
def test_distinct_terms_with_similar_words_are_both_kept(shipped, names):
    first, second = (name.title() if "sudan" in name else name for name in names)
    paper = Paper(
        f"Comparing {first} and {second}",
        f"Much is written about {first}, and less about {second}. We show how {first} differs "
        f"from {second}.",
    )
    assert set(names) <= get_texts(shipped.generate(paper, Options(top_k=5)).present)


@pytest.mark.parametrize(
    ("paper", "conflicting"),
    [
        (Paper("A survey of wine tourism in Australia"), {"italy", "spain", "france", "china"}),
        (Paper("Diet and growth of turtles in a freshwater lake"), {"fish", "birds"}),
        (Paper("Uterine bleeding in a postmenopausal woman"), {"pregnancy", "men"}),
        (Paper("Outcomes of lumbar fusion surgery"), {"cervical spine"}),
    ],
)
def test_no_absent_phrase_conflicts_with_an_entity_in_the_text(shipped, paper, conflicting):
    absent = get_texts(shipped.generate(paper, Options(top_k=30)).absent)
    assert absent
    assert not absent & conflicting


def test_text_in_an_unsupported_script_gets_no_absent_phrase(shipped):
    assert shipped.generate(Paper("图像分割方法"), Options(top_k=5)).absent == []


def test_a_rare_synonym_outscores_a_popular_topic_from_another_field(shipped):
    paper = Paper(
        "Aspirin after a heart attack",
        "Patients who took aspirin daily after a heart attack had fewer strokes than the others.",
    )
    relevant, popular = shipped.score(
        paper, ["Myocardial Infarction", "machine learning"]
    ).keyphrases
    assert relevant.score > 2 * popular.score
