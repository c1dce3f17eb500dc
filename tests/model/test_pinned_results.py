"""The shipped model's results, pinned so that a change to them is never an accident.

After an intended change, regenerate them and review the diff:

    PYTHONPATH=tests/support python tests/model/test_pinned_results.py
"""

import json
from dataclasses import asdict

import pytest
from papers import FIXTURES, WRITTEN_PAPERS

from keyphrase.model import Options, load

PINNED = FIXTURES / "pinned_results.jsonl"


def collect_results(model, paper):
    """Return the phrases, warnings and scores of `model` for `paper`.

    Phrases and warnings are compared exactly, and scores within a rounding tolerance.
    """
    results = [model.generate(paper, Options(top_k, scores=True)) for top_k in (None, 5)]
    scored = model.score(paper, [paper.title or "honey bees", "machine learning", "public health"])
    groups = [
        *(phrases for result in results for phrases in (result.present, result.absent)),
        scored.keyphrases,
    ]
    return {
        "phrases": [[format_phrase(asdict(phrase)) for phrase in group] for group in groups],
        "warnings": [warning.code for warning in results[0].warnings],
        "scores": [phrase.score for group in groups for phrase in group]
        + [result.sequence_score for result in (*results, scored)],
    }


def format_phrase(phrase):
    spans = (f"{span['field'][0]}{span['start']}-{span['end']}" for span in phrase.get("spans", ()))
    return " ".join([phrase["text"], f"[{phrase['key']}]", *spans])


@pytest.mark.parametrize("index", range(len(WRITTEN_PAPERS)))
def test_the_results_are_the_pinned_ones(shipped, index):
    actual, pinned = (
        collect_results(shipped, WRITTEN_PAPERS[index]),
        json.loads(PINNED.read_bytes().splitlines()[index]),
    )
    assert actual.pop("scores") == pytest.approx(pinned.pop("scores"), abs=2e-4)
    assert actual == pinned


if __name__ == "__main__":
    with load(device="cpu", threads=1) as model:
        lines = (
            json.dumps(collect_results(model, paper), ensure_ascii=False)
            for paper in WRITTEN_PAPERS
        )
        PINNED.write_text("".join(f"{line}\n" for line in lines), "utf-8")
