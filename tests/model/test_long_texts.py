"""The shipped model on long texts, reference lists and markup."""

import pytest
from papers import IRRIGATION, SEGMENTATION, generate_synthetic_papers

from keyphrase.model import Options, Paper

TOP_5 = Options(top_k=5, scores=True)
REFERENCES = " ".join(
    f"[{n}] Author, A., Writer, B. ({1900 + n}). Sparse Coding of Sensor Networks. "
    f"IEEE Transactions on Signal Processing, {n}(2), 10-20."
    for n in range(1, 120)
)


def get_keys(phrases):
    return [phrase.key for phrase in phrases]


@pytest.mark.parametrize("heading", ["\n\nReferences\n", " REFERENCES ", "\n\n"])
def test_references_do_not_displace_the_topic(shipped, heading):
    paper = Paper(IRRIGATION.title, IRRIGATION.abstract + heading + REFERENCES)
    leading = get_keys(shipped.generate(paper, TOP_5).present)[:3]
    assert len(leading) == 3
    assert set(leading) <= set(get_keys(shipped.generate(IRRIGATION, Options(top_k=8)).present))


def test_a_long_text_has_correct_offsets_nested_lists_and_consistent_scores(shipped):
    middle = " ".join(paper.abstract for paper in generate_synthetic_papers(150, seed=3))
    parts = SEGMENTATION.abstract, middle, *[IRRIGATION.abstract] * 3
    paper = Paper(SEGMENTATION.title, " ".join(parts))
    result = shipped.generate(paper, Options(top_k=60, scores=True))
    assert get_keys(shipped.generate(paper, TOP_5).present) == get_keys(result.present)[:5]
    [late_phrase] = [phrase for phrase in result.present if phrase.key == "drip irrigation"]
    assert [paper.abstract[span.start : span.end].lower() for span in late_phrase.spans] == [
        "drip irrigation"
    ] * 6
    phrases = result.present + result.absent
    scored = shipped.score(paper, [phrase.text for phrase in phrases])
    assert [phrase.score for phrase in scored.keyphrases] == pytest.approx(
        [phrase.score for phrase in phrases], abs=2e-4
    )
    assert scored.sequence_score == pytest.approx(result.sequence_score, abs=2e-4)


def test_markup_never_becomes_a_phrase(shipped):
    preamble = r" \documentclass[12pt]{minimal} \usepackage{amsmath} \begin{document} \cite{zed} "
    paper = Paper("<span class='hit'>Graph cuts</span>", preamble * 3)
    present_keys = get_keys(shipped.generate(paper, Options(top_k=20)).present)
    assert present_keys == ["graph cut"]
