"""The guarantees of the Python API, checked on the shipped model."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from papers import IRRIGATION, SEGMENTATION, generate_synthetic_papers
from strategies import messy_text

from keyphrase.model import InputError, Options, Paper
from keyphrase.model.bundle.manifest import SHIPPED
from keyphrase.model.text.matching import compute_phrase_key

TOP_100 = Options(top_k=100, scores=True)


def get_keys(phrases):
    return [phrase.key for phrase in phrases]


def get_key_lists(result):
    return get_keys(result.present), get_keys(result.absent)


def test_the_bundle_is_within_its_size_limits():
    sizes = [path.stat().st_size for path in SHIPPED.iterdir()]
    assert sum(sizes) <= 32_000_000
    assert max(sizes) <= 16_000_000


def test_the_model_finds_a_papers_topics(shipped):
    assert {"graph cut", "image segmentation"} <= set(
        get_keys(shipped.generate(SEGMENTATION).present)
    )
    result = shipped.generate(IRRIGATION)
    assert {"drip irrigation", "water use efficiency"} <= set(get_keys(result.present))
    assert result.absent


def test_the_model_extracts_an_out_of_vocabulary_word(shipped):
    paper = Paper(
        "Qwzorblat networks for parsing", "We introduce Qwzorblat networks, and test them."
    )
    assert any(phrase.text.startswith("Qwzorblat") for phrase in shipped.generate(paper).present)


@pytest.mark.parametrize("top_k", [None, 5])
def test_scores_descend_and_requesting_them_changes_no_phrase(shipped, top_k):
    plain, scored = (
        shipped.generate(IRRIGATION, Options(top_k, scores=flag)) for flag in (False, True)
    )
    assert plain.present and plain.absent
    assert get_key_lists(plain) == get_key_lists(scored)
    assert {plain.sequence_score, *(phrase.score for phrase in plain.present + plain.absent)} == {
        None
    }
    assert 0 <= scored.sequence_score <= 1
    for phrases in (scored.present, scored.absent):
        scores = [phrase.score for phrase in phrases]
        assert scores == sorted(scores, reverse=True)


def test_a_smaller_top_k_gives_a_prefix_of_a_larger_one(shipped):
    present, absent = get_key_lists(shipped.generate(SEGMENTATION, Options(top_k=8)))
    assert len(present) == 8 >= len(absent) >= 5
    for k in range(1, 8):
        assert get_key_lists(shipped.generate(SEGMENTATION, Options(k))) == (
            present[:k],
            absent[:k],
        )


def test_a_score_does_not_depend_on_the_options(shipped):
    ranked = {
        phrase.key: phrase.score for phrase in shipped.generate(SEGMENTATION, TOP_100).present
    }
    default = shipped.generate(SEGMENTATION, Options(scores=True)).present
    assert default
    for phrase in default:
        assert phrase.score == pytest.approx(ranked[phrase.key], abs=2e-4)


def test_min_score_drops_only_lower_scoring_phrases(shipped):
    ranked = shipped.generate(SEGMENTATION, TOP_100).present
    filtered = shipped.generate(SEGMENTATION, Options(top_k=100, min_score=ranked[2].score))
    assert get_keys(filtered.present) == get_keys(ranked[:3])


def test_exclusions_match_whole_phrases_in_any_spelling(shipped):
    paper = Paper("A case study of case law", "This case study reads case law.")
    present_keys = get_keys(
        shipped.generate(paper, Options(top_k=5, exclude=["Case-Studies", "law"])).present
    )
    assert "case law" in present_keys
    assert not {"case study", "law"} & set(present_keys)


def test_a_papers_phrases_do_not_depend_on_the_rest_of_the_batch(engine):
    long = Paper("Long", IRRIGATION.abstract * 20)
    papers = [
        SEGMENTATION,
        long,
        Paper("—", "n/a"),
        Paper("Tiny"),
        *generate_synthetic_papers(12, seed=7),
    ]
    requests = [(paper, Options(5 if index % 2 else None)) for index, paper in enumerate(papers)]
    results = engine.generate(requests)
    assert results[0].present and results[1].present
    assert results == [engine.generate([request])[0] for request in requests]


@pytest.mark.parametrize("paper", [Paper("—", "n/a"), Paper(abstract="It is so."), Paper("?")])
def test_a_text_with_no_content_gives_empty_lists(shipped, paper):
    assert get_key_lists(shipped.generate(paper, Options(top_k=5, scores=True))) == ([], [])


def test_the_end_of_a_long_text_is_processed(shipped):
    ending = "Quantum annealing is tested. We find that quantum annealing scales well."
    paper = Paper(abstract="It is so, and then it was not so any more. " * 300 + ending)
    assert "quantum annealing" in get_keys(shipped.generate(paper, Options(top_k=5)).present)


def test_a_pasted_text_gives_the_clean_texts_phrases(shipped):
    pasted = (
        "BACKGROUND: "
        + IRRIGATION.abstract.replace("efficiency", "efﬁ\u00adciency")
        .replace("moisture", "mois-\nture")
        .replace("maize", "<i>maize</i>")
        + " © 2019 Elsevier Ltd. All rights reserved."
    )
    results = (
        shipped.generate(paper, TOP_100) for paper in (IRRIGATION, Paper(IRRIGATION.title, pasted))
    )
    clean, dirty = (
        [(phrase.text, phrase.score) for phrase in result.present + result.absent]
        for result in results
    )
    assert clean
    assert dirty == clean


def test_an_empty_paper_is_rejected(shipped):
    with pytest.raises(InputError, match="both missing or empty"):
        shipped.generate(Paper(" ", "\n"))


@settings(max_examples=60)
@given(messy_text, st.text(max_size=80))
def test_any_text_gives_distinct_phrases_whose_spans_match_their_keys(shipped, title, abstract):
    paper = Paper(title, f"{abstract} . graph cuts")
    result = shipped.generate(paper, TOP_100)
    all_keys = get_keys(result.present + result.absent)
    assert result.present
    assert len(all_keys) == len(set(all_keys))
    for phrase in result.present + result.absent:
        assert compute_phrase_key(phrase.text) == phrase.key
    for phrase in result.present:
        texts = [getattr(paper, span.field)[span.start : span.end] for span in phrase.spans]
        assert {compute_phrase_key(text) for text in texts} == {phrase.key}
