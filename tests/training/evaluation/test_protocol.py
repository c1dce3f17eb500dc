import math

import pytest

from keyphrase.model import KeyphraseError, Paper
from keyphrase.training.evaluation.metrics import evaluate_predictions
from keyphrase.training.evaluation.protocol import (
    compare_predictions,
    compute_alpha_ndcg_at_5,
    is_tokenised,
)

CUTS = Paper("Graph cuts", "We segment 3 MRI-scans.", ("graph cut", "MRI scans (MS)", "vision"))
FLOWS = Paper("Network flows", "A survey.", ("network flow",))


def approximate_f1(precision, recall):
    return pytest.approx(200 * precision * recall / (precision + recall), abs=1e-3)


def test_f1_is_the_harmonic_mean_of_mean_precision_and_mean_recall():
    lists = [["graph cuts", "Graph-Cut", "segment", "<peos>", "vision", "art"], ["network flows"]]
    metrics = evaluate_predictions([CUTS, FLOWS], lists)
    assert metrics["present_F1@M"] == approximate_f1((1 / 2 + 1) / 2, (1 / 2 + 1) / 2)
    assert metrics["present_F1@5"] == approximate_f1(1 / 5, (1 / 2 + 1) / 2)
    assert metrics["absent_F1@M"] == approximate_f1(
        1 / 4, 1 / 2
    )  # a paper with no gold counts as zeros
    assert metrics["repeated_share"] == 0.1
    assert metrics["absent_count_error"] == 0.5


def test_f1_at_5_scores_the_top_5_lists_and_f1_at_m_the_default_ones():
    metrics = evaluate_predictions([FLOWS], [["survey"]], [["network flow"]])
    assert metrics["present_F1@5"] == approximate_f1(1 / 5, 1)
    assert metrics["present_F1@M"] == metrics["present_default_F1@5"] == 0


def test_the_text_decides_the_kind_and_invalid_predictions_are_dropped():
    predictions = ["cuts we", "a, b", "<unk> cut", "<peos>", "segmenting 12 mri", "raph"]
    outcomes = compare_predictions(CUTS, predictions, tokenised=False).by_kind
    assert outcomes["present"].predicted == [("segment", "<digit>", "mri")]
    assert outcomes["absent"].predicted == [("cut", "we"), ("raph",)]


def test_tokenised_papers_are_split_at_spaces_alone():
    paper = Paper("ieee 802.11 networks .", "we test them .", ("802.11",))
    assert is_tokenised([paper])
    assert not is_tokenised([paper, CUTS])
    assert evaluate_predictions([paper], [["802.11"]])["present_F1@M"] == 100


def test_unlabelled_papers_are_skipped_and_counted():
    metrics = evaluate_predictions([Paper("No labels"), FLOWS], [["label"], ["network flow"]])
    assert (metrics["documents"], metrics["skipped"], metrics["present_F1@M"]) == (1, 1, 100)
    with pytest.raises(KeyphraseError, match="no paper has any keyphrases"):
        evaluate_predictions([Paper("No labels")], [[]])


def test_alpha_ndcg_halves_the_gain_of_a_phrase_covered_before():
    predicted, gold = [("graph",), ("graph", "cut"), ("flow",)], [("graph", "cut"), ("flow",)]
    actual, ideal = 1 + 0.5 / math.log2(3) + 1 / 2, 1 + 1 / math.log2(3) + 0.5 / 2
    assert compute_alpha_ndcg_at_5(predicted, gold) == pytest.approx(actual / ideal)
