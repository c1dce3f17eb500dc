"""Scoring the phrases that a caller supplies."""

from dataclasses import asdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from papers import IRRIGATION, SEGMENTATION
from strategies import messy_text

from keyphrase.model import Options, Paper


def test_phrases_are_returned_in_request_order_with_their_spans(client, shipped):
    paper = Paper("Tracking", "We track ships with a kalman filter.")
    phrases = ["Kalman Filter", "state estimation", "kalman-filters"]
    body = {"title": paper.title, "abstract": paper.abstract, "keyphrases": phrases}
    response_body = client.post("/keyphrases/score", json=body).json()
    assert list(response_body) == ["keyphrases", "sequence_score", "model"]
    assert response_body == asdict(shipped.score(paper, phrases))
    present, absent, duplicate = response_body["keyphrases"]
    assert (present["text"], present["key"]) == ("Kalman Filter", "kalman filter")
    assert present["spans"] == [{"field": "abstract", "start": 22, "end": 35}]
    assert absent["spans"] == []
    assert duplicate == present | {"text": "kalman-filters"}


def test_scoring_a_results_phrases_reproduces_its_scores(shipped):
    result = shipped.generate(IRRIGATION, Options(top_k=5, scores=True))
    phrases = result.present + result.absent
    assert result.present and result.absent
    scored = shipped.score(IRRIGATION, [phrase.text for phrase in phrases])
    expected = [phrase.score for phrase in phrases]
    assert [phrase.score for phrase in scored.keyphrases] == pytest.approx(expected, abs=2e-4)
    assert scored.sequence_score == pytest.approx(result.sequence_score, abs=2e-4)


def test_a_score_does_not_depend_on_the_phrase_count(shipped):
    [alone] = shipped.score(IRRIGATION, ["maize"]).keyphrases
    last = shipped.score(IRRIGATION, [*(f"crop {n}" for n in range(999)), "maize"]).keyphrases[-1]
    assert alone.score > 0
    assert last.score == pytest.approx(alone.score, abs=2e-4)


def test_a_relevant_phrase_outscores_one_from_another_field(shipped):
    phrases = ["computer vision", "water management"]
    images, crops = (
        shipped.score(paper, phrases).keyphrases for paper in (SEGMENTATION, IRRIGATION)
    )
    assert images[0].score > images[1].score
    assert crops[1].score > crops[0].score


def test_a_realistic_list_outscores_arbitrary_bigrams(shipped):
    real = ["graph cuts", "image segmentation", "Markov random field", "computer vision"]
    pairs = ["user marks", "cuts find", "images show", "globally optimal"]
    real, pairs = (shipped.score(SEGMENTATION, phrases).sequence_score for phrases in (real, pairs))
    assert real > pairs


def test_a_long_phrase_has_a_span_and_one_with_no_word_scores_zero(shipped):
    long, blank = shipped.score(IRRIGATION, [IRRIGATION.title, "?!"]).keyphrases
    assert [(span.start, span.end) for span in long.spans] == [(0, len(IRRIGATION.title))]
    assert (blank.key, blank.spans, blank.score) == ("", [], 0)


@pytest.mark.parametrize(
    ("keyphrases", "status", "cause"),
    [
        (None, 422, "keyphrases"),
        ([], 422, "one or more"),
        ("a phrase", 422, "keyphrases"),
        (["a", 5], 422, "keyphrases.1"),
        (["a"] * 1001, 413, "limit is 1,000"),
        (["a", "b" * 1001], 413, "keyphrases.1"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_invalid_list_gets_an_error_that_names_the_cause(client, keyphrases, status, cause):
    response = client.post("/keyphrases/score", json={"title": "Cuts", "keyphrases": keyphrases})
    assert response.status_code == status
    assert cause in response.json()["error"]["message"]


@settings(max_examples=40)
@given(messy_text, st.lists(messy_text, min_size=1, max_size=4))
def test_any_phrases_get_probabilities(shipped, abstract, phrases):
    scored = shipped.score(Paper("?", abstract), phrases)
    assert [phrase.text for phrase in scored.keyphrases] == phrases
    assert all(0 <= phrase.score <= 1 for phrase in scored.keyphrases)
    assert 0 <= scored.sequence_score <= 1


@pytest.mark.parametrize("text", ["?!", "of the", "1 2 3"])
def test_a_text_with_no_candidate_span_gives_zero_scores(shipped, text):
    assert shipped.score(text, ["machine learning"]).keyphrases[0].score == 0
