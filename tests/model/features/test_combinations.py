from hypothesis import given
from hypothesis import strategies as st

from keyphrase.model.bundle.vocabulary import IndexedText
from keyphrase.model.features.batch import Batch
from keyphrase.model.text.tokens import tokenise


def list_combinations(lexicon, *titles):
    """Return the set of combinations of each of `titles`, computed in one batch."""
    papers = [tokenise(title, "") for title in titles]
    texts = [
        IndexedText(*lexicon.vocabulary.index_stems(paper.stems), paper.flags) for paper in papers
    ]
    inputs = Batch(texts, lexicon).inputs
    width = inputs["word_ids"].shape[1]
    positions = (inputs["combination_tokens"] % width).T[inputs["combination_items"]]
    rows = zip(papers, positions, inputs["combination_lengths"], strict=True)
    return [
        {
            " ".join(paper.stems[index] for index in indices[:length])
            for indices, length in zip(*row, strict=True)
            if length
        }
        for paper, *row in rows
    ]


def test_words_join_across_a_gap_and_reverse_around_a_stop_word(source):
    titles = "Wireless sensor networks", "Analysis of medical images"
    skipped, reordered = list_combinations(source.lexicon, *titles)
    assert skipped == {"wireless network"}
    assert {"image analysis", "medical image analysis"} <= reordered


def test_nothing_joins_across_punctuation_or_cuts_a_term(source):
    assert (
        list_combinations(source.lexicon, "Caches, and branches", "IL-6 levels", "?") == [set()] * 3
    )


@given(st.lists(st.sampled_from("coral reef tide of and , x".split()), min_size=1, max_size=15))
def test_a_combination_is_absent_repeats_no_word_and_is_independent_of_the_batch(source, words):
    title = " ".join(["wireless sensor network ,", *words])
    [alone] = list_combinations(source.lexicon, title)
    assert list_combinations(source.lexicon, "Tide of coral reef", title)[1] == alone
    assert "wireless network" in alone
    for phrase in alone:
        assert f" {phrase} " not in f" {title} "
        assert len(set(phrase.split())) == len(phrase.split())
