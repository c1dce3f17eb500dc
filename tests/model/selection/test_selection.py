from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from keyphrase.model import Options, Paper
from keyphrase.model.bundle.thresholds import Thresholds
from keyphrase.model.bundle.vocabulary import SPECIAL_TOKENS, TokenVocabulary
from keyphrase.model.engine import Engine
from keyphrase.model.inference.encoded_batch import ScoredCandidate
from keyphrase.model.selection import entity_conflicts
from keyphrase.model.selection.lists import Selection
from keyphrase.model.selection.off_topic_probability import estimate_off_topic_probability
from keyphrase.model.text.tokens import stem_phrase


@pytest.fixture
def select_phrases(source):
    """A function that returns the present and absent phrases selected for a title.

    Each phrase scores half the previous one, unless `scores` is given.
    """

    def select_phrases(
        title,
        *phrases,
        scores=None,
        topic=0,
        fit_probability=1,
        min_attached_score=0,
        label_count=2,
        **options,
    ):
        scores = scores or [0.5**index for index in range(len(phrases))]
        stems = list(map(stem_phrase, phrases))
        candidates = [
            ScoredCandidate(
                stems[index],
                topic,
                scores[index],
                label_count=label_count,
                fit_probability=fit_probability,
            )
            for index in range(len(phrases))
        ]
        words = (stem for phrase in (*stems, stem_phrase(title)) for stem in phrase)
        known_stems = [
            *SPECIAL_TOKENS,
            *(
                stem
                for stem in words
                if stem != "postgresql" and stem.isascii() and "zz" not in stem
            ),
        ]
        lexicon = replace(source.lexicon, vocabulary=TokenVocabulary(known_stems, known_stems, 1))
        if topic:
            lexicon = replace(lexicon, topics=["", phrases[0], *lexicon.topics[2:]])
        thresholds = Thresholds(max_misfit=0.15, min_suggested_fit=0.1, min_noun_score=0.4)
        thresholds = replace(thresholds, min_attached_score=min_attached_score)
        paper = Engine(None, lexicon, "", thresholds).prepare_paper(Paper(title))
        result = Selection(paper, candidates, Options(**options), lexicon, thresholds).build_result(
            "", 0
        )
        return [phrase.text for phrase in result.present], [phrase.text for phrase in result.absent]

    return select_phrases


def test_the_text_determines_presence_and_duplicates_are_merged(select_phrases):
    phrases = "marine biology", "decision tree", "decision tree", "postgresql vision"
    assert select_phrases("We prune Decision Trees in PostgreSQL", *phrases) == (
        ["Decision Trees"],
        ["marine biology", "PostgreSQL vision"],
    )


@pytest.mark.parametrize(
    ("title", "fragment"),
    [
        ("Non-marine biology", "marine biology"),
        ("Levels of IL-6", "il"),
        ("Films of poly(vinyl alcohol)", "poly"),
        ("Qu(e)erying archaeology", "qu"),
        ("Qu(e)erying archaeology", "erying archaeology"),
        ("spearman 's rank correlation", "s rank correlation"),
    ],
)
def test_a_fragment_of_a_term_is_neither_present_nor_absent(select_phrases, title, fragment):
    assert select_phrases(f"Vision. {title}", fragment, "vision") == (["Vision"], [])


@pytest.mark.parametrize("title", ["Vector machines(SVM)", "Vector machine(s) compared"])
def test_a_bracket_outside_a_word_does_not_make_a_fragment(select_phrases, title):
    assert select_phrases(title, "vector machine")[0]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("quality of service", "service quality"),
        ("data set", "dataset"),
        ("swarm optimisation", "swarm optimization"),
        ("behaviour change", "behavior change"),
        ("topic modeling", "topic model"),
        ("internet of thing", "iot"),
        ("svm", "support vector machine"),
        ("offline reinforcement learning", "offline rl"),
    ],
)
def test_a_near_duplicate_is_dropped_whether_present_or_absent(select_phrases, first, second):
    assert select_phrases(f"{first}, {second}", first, second) == ([first], [])
    assert select_phrases("Other matters", first, second) == ([], [first])


@pytest.mark.parametrize(
    "phrases",
    [
        ("type 1 diabetes", "type 2 diabetes"),
        ("vitamin A", "vitamin D"),
        ("history of philosophy", "philosophy of history"),
        ("work-family conflict", "family-work conflict"),
        ("Sudan", "South Sudan"),
        ("Papua New Guinea", "Guinea"),
        ("organ", "organization"),
        ("market", "marketing"),
        ("Cr(VI)", "Cr(III)"),
    ],
)
@pytest.mark.parametrize("top_k", [None, 5])
def test_distinct_terms_with_similar_words_are_both_kept(select_phrases, phrases, top_k):
    assert select_phrases(", ".join(phrases), *phrases, scores=[0.5, 0.45], top_k=top_k)[0] == list(
        phrases
    )


def test_a_phrase_that_only_occurs_nested_is_dropped_for_the_longer_one(select_phrases):
    phrases = "irrigation", "drip irrigation"
    for scores in ([0.5, 0.4], [0.4, 0.5]):
        assert select_phrases("drip irrigation", *phrases, scores=scores)[0] == ["drip irrigation"]
    assert select_phrases("drip irrigation", *phrases, scores=[0.5, 0.4], min_score=0.45)[0] == []


@pytest.mark.parametrize("top_k", [None, 5])
def test_a_specific_term_is_not_displaced_by_its_subphrase(select_phrases, top_k):
    phrases = "breast cancer", "Triple-negative", "Triple-negative breast cancer"
    selected, _ = select_phrases(
        f"{phrases[2]} in men", *phrases, scores=[0.6, 0.2, 0.18], top_k=top_k
    )
    assert selected == [phrases[0], phrases[2]]


def test_an_absent_phrase_may_not_paraphrase_the_text(select_phrases):
    phrases = "quality of service", "service quality", "clustering", "security"
    assert select_phrases("Quality of service in clusters", *phrases)[1] == ["security"]


@pytest.mark.parametrize(
    ("title", "conflicting", "compatible"),
    [
        ("A survey of Australian nurses", "italy", "oceania"),
        ("Farming in Kenya", "south africa", "east africa"),
        ("Wars of South Sudan", "uganda", "africa"),
        ("Rural land markets", "china", "agriculture"),
        ("Nesting of green turtles", "fish", "reptile"),
        ("Drought in wheat", "maize yield", "cereal"),
        ("A postmenopausal woman", "pregnancy", "female"),
        ("Depression in men", "woman", "masculinity"),
        ("Falls of the elderly", "child", "older adult"),
        ("Lumbar surgery", "cervical spine", "spine"),
        ("Hepatic tumours", "lung cancer", "liver cancer"),
    ],
)
@pytest.mark.parametrize("top_k", [None, 5])
def test_an_absent_phrase_with_an_entity_conflict_is_dropped(
    select_phrases, title, conflicting, compatible, top_k
):
    assert select_phrases(title, conflicting, compatible, top_k=top_k)[1] == [compatible]


def test_every_taxonomy_word_equals_its_stem():
    assert {
        word for word in entity_conflicts._load_taxonomy_words() if stem_phrase(word) != (word,)
    } == set()


@pytest.mark.parametrize(
    ("topic", "title"), [("Twitter", "Rumours"), ("type 1 diabetes", "Type 2")]
)
def test_a_name_that_the_text_lacks_needs_a_high_score(select_phrases, topic, title):
    assert not select_phrases(title, topic, scores=[0.12], topic=1)[1]
    assert select_phrases(title, topic, scores=[0.12], topic=1, top_k=5)[1] == [topic]
    assert select_phrases(title, topic, scores=[0.5], topic=1)[1] == [topic]


def test_a_default_list_needs_a_better_fit_than_a_suggestion_does(select_phrases):
    assert not select_phrases("Mosses", "ecology", scores=[0.2], fit_probability=0.5)[1]
    assert select_phrases("Mosses", "ecology", scores=[0.2], fit_probability=0.999)[1] == [
        "ecology"
    ]
    assert select_phrases("Mosses", "ecology", fit_probability=0.5, top_k=5)[1] == ["ecology"]
    assert not select_phrases("Mosses", "ecology", fit_probability=0.01, top_k=5)[1]


@pytest.mark.parametrize("title", ["图像分割方法", "Qzzorp vzzib mozzle"])
def test_a_text_of_unknown_words_gets_no_absent_phrase(select_phrases, title):
    assert select_phrases("Rural labour", "productivity", top_k=5)[1] == ["productivity"]
    assert not select_phrases(title, "productivity", top_k=5)[1]


def test_generic_phrases_are_dropped(select_phrases):
    title = "Method, results, proposed approach, case study"
    assert select_phrases(title, *title.split(", "), "analysis") == (["case study"], [])


def test_a_popular_topic_needs_a_higher_score_than_a_rare_phrase(select_phrases, source):
    popular = source.lexicon.topics[1]
    assert select_phrases("Mosses", popular, scores=[0.05], topic=1) == ([], [])
    assert select_phrases("Mosses", popular, scores=[0.15], topic=1) == ([], [popular])
    assert select_phrases("Mosses", "moss ecology", "fax", scores=[0.08, 0.005]) == (
        [],
        ["moss ecology"],
    )


@pytest.mark.parametrize(
    ("title", "modifier"),
    [("Growth of thin-film solar cells", "thin-film"), ("Loss of avian diversity", "avian")],
)
def test_a_default_list_keeps_a_modifier_only_with_a_high_score(select_phrases, title, modifier):
    assert select_phrases(title, modifier, scores=[0.2])[0] == []
    assert select_phrases(title, modifier, scores=[0.6])[0] == [modifier]
    assert select_phrases(title, modifier, scores=[0.2], top_k=5)[0] == [modifier]


def test_a_number_is_kept_only_with_its_full_name(select_phrases):
    title = "Levels of monocyte chemoattractant protein 1"
    term = "monocyte chemoattractant protein 1"
    assert select_phrases(title, "protein 1", term, scores=[0.3, 0.1])[0] == [term]


def test_a_default_list_has_one_variant_of_a_method(select_phrases):
    methods = "input output analysis", "input output model"
    assert select_phrases("Carbon in trade", *methods)[1] == [methods[0]]
    assert select_phrases("Carbon in trade", *methods, top_k=5)[1] == list(methods)


def test_a_possessive_variant_is_not_an_absent_phrase(select_phrases):
    _, absent = select_phrases("Gait in Parkinson Disease", "Parkinson's disease", "neurology")
    assert absent == ["neurology"]


def test_a_default_list_is_capped_to_six_absent_phrases(select_phrases):
    topics = "quasar pulsar galaxy nebula comet supernova cosmology redshift".split()
    assert select_phrases("A survey of the sky", *topics, scores=[0.5] * 8)[1] == sorted(topics)[:6]


def test_a_usually_present_topic_has_a_higher_off_topic_probability(source):
    def estimate_probability(label_count, present, **fields):
        lexicon = SimpleNamespace(topic_counts=np.array([[label_count, present, 1000]]))
        return estimate_off_topic_probability(
            ScoredCandidate(("topic",), 0, 0.05, fit_probability=0.9, **fields), lexicon
        )

    assert estimate_probability(200, 190) > 2 * estimate_probability(200, 50) > 0
    assert estimate_probability(200, 190, has_all_words_in_text=True) < estimate_probability(
        200, 190
    )


ATTACHED = [
    ("Vision in the dorsal stream", "stream"),
    ("Vision for polymer electrolyte fuel cells", "polymer electrolyte"),
    ("Vision in grassland plants", "grassland"),
    ("Vision and the Klein-Gordon equation", "Klein-Gordon"),
    ("Vision by LC-MS", "MS"),
    ("Vision in the multi-screen approach", "multi-screen"),
    ("Vision in transarterial balloon-assisted surgery", "transarterial balloon"),
    ("Vision in the Migration Period", "Migration"),
]


@pytest.mark.parametrize(("title", "fragment"), ATTACHED)
def test_a_default_list_drops_a_low_scoring_attached_phrase(select_phrases, title, fragment):
    def is_kept(text, score, **options):
        settings = {"min_attached_score": 0.3, "label_count": 0 if "balloon" in fragment else 2}
        phrases = select_phrases(
            text, "vision", fragment, scores=[0.9, score], **settings, **options
        )[0]
        return phrases == ["Vision", fragment]

    assert not is_kept(title, 0.25)
    assert is_kept(title, 0.45)
    assert is_kept(title, 0.25, top_k=5)
    assert is_kept(f"{title}, and on {fragment}.", 0.25)


@pytest.mark.parametrize(
    ("title", "term", "label_count"),
    [
        ("Vision with an operator splitting approach", "operator splitting", 2),
        ("Vision for smart city development", "smart city", 500),
        ("Vision in the Serengeti ecosystem", "Serengeti", 2),
        ("Vision in southern Italy", "Italy", 2),
        ("Vision by NMR spectroscopy", "NMR", 2),
        ("Vision by LC-MS analysis", "LC-MS", 2),
        ("Vision by deep learning-based tools", "deep learning", 500),
        ("Vision for wages growth", "wages", 2),
        ("Vision with hepatotoxicity induced by drugs", "hepatotoxicity", 2),
        ("Vision as viscosity fizzles", "viscosity", 2),  # the verb is not in the vocabulary
    ],
)
def test_a_name_or_a_term_is_complete_next_to_another_word(
    select_phrases, title, term, label_count
):
    selected = select_phrases(
        title, "vision", term, scores=[0.9, 0.1], min_attached_score=0.3, label_count=label_count
    )
    assert selected[0] == ["Vision", term]


def test_excluding_the_top_phrase_admits_no_fragment(select_phrases):
    title, phrases = "Vision and the dorsal stream", ("vision", "stream")
    assert (
        select_phrases(
            title, *phrases, scores=[0.5, 0.1], min_attached_score=0.2, exclude=["vision"]
        )[0]
        == []
    )


def test_the_top_phrase_is_exempt_from_the_attachment_rule(select_phrases):
    assert select_phrases("The dorsal stream", "stream", scores=[0.1], min_attached_score=0.3)[
        0
    ] == ["stream"]


@pytest.mark.parametrize("word", ["Tibetan", "medieval", "superhydrophobic", "rural"])
def test_a_default_list_drops_a_low_scoring_adjective_in_any_position(select_phrases, word):
    title, phrases = f"Vision, {word}, and music", ["Vision", "music", word]
    assert select_phrases(title, *phrases, scores=[0.9, 0.3, 0.2])[0] == phrases[:2]
    assert select_phrases(title, *phrases, scores=[0.9, 0.3, 0.2], top_k=5)[0] == phrases
