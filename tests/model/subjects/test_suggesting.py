"""Subject suggestion with an untrained vocabulary."""

from dataclasses import replace
from unittest.mock import Mock

import pytest
from hypothesis import given, settings
from strategies import messy_text
from thesaurus import ABSTRACT, BASE, GERMAN, TITLE, write_vocabulary

from keyphrase.model import InputError, Options, Paper, VocabularyError
from keyphrase.model.subjects.candidates.text import Text
from keyphrase.model.subjects.loader import open_vocabulary
from keyphrase.model.subjects.suggesting import generate_with_subjects
from keyphrase.model.subjects.words import hash_text, normalise_english_token

TERMS = """label,synonyms
Organ
AIDS
Cats
DNA
hiv
Neoplasms,Tumors
Children
Myocardial Infarction,MI
"Anemia, Sickle Cell"
Magnetic Resonance Imaging
Python (Programming language)
Nonlinear Dynamics
C++
Research & Development
Ménière's Disease
Will
Chronic Kidney Disease (CKD)
St. Louis
Genetics
Futures
"""


@pytest.fixture(scope="module")
def terms_path(tmp_path_factory):
    (path := tmp_path_factory.mktemp("terms") / "terms.csv").write_text(TERMS, "utf-8")
    return path


@pytest.fixture(scope="module")
def health_options(tmp_path_factory):
    return Options(vocabulary=write_vocabulary(tmp_path_factory.mktemp("health")), scores=True)


def get_span_texts(paper, subject):
    return [getattr(paper, span.field)[span.start : span.end] for span in subject.spans]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The organization of organic farms", {}),
        ("The future of genetic tests", {}),
        ("Donated organs", {"Organ": ["organs"]}),
        ("This aids the design of hearing aids. Aids are small.", {}),
        ("Living with AIDS, and its AID", {"AIDS": ["AIDS"]}),
        ("LIVING WITH AIDS AND CATS", {"AIDS": ["AIDS"], "Cats": ["CATS"]}),
        ("A CAT scan of a cat", {"Cats": ["cat"]}),
        ("the dna of HIV", {"DNA": ["dna"], "hiv": ["HIV"]}),
        ("A child's tumour", {"Children": ["child's"], "Neoplasms": ["tumour"]}),
        ("In <i>sickle-cell</i> anaemia", {"Anemia, Sickle Cell": ["sickle-cell</i> anaemia"]}),
        ("We saw a sickle cell. Anemia. Sickle cells are common.", {}),
        (
            "Magnetic resonance imaging (MRI) is slow. Two MRIs were made.",
            {"Magnetic Resonance Imaging": ["Magnetic resonance imaging", "MRI", "MRIs"]},
        ),
        ("Care after MI", {"Myocardial Infarction": ["MI"]}),
        ("Motivational interviewing (MI) helps. MI is brief.", {}),
        ("In Python, C or C++", {"Python (Programming language)": ["Python"], "C++": ["C++"]}),
        ("Non-linear dynamics", {"Nonlinear Dynamics": ["Non-linear dynamics"]}),
        (
            "Research and development will grow",
            {"Research & Development": ["Research and development"]},
        ),
        (
            "Meniere disease in St. Louis",
            {"Ménière's Disease": ["Meniere disease"], "St. Louis": ["St. Louis"]},
        ),
        ("Diet in CKD", {"Chronic Kidney Disease (CKD)": ["CKD"]}),
    ],
)
def test_labels_match_only_the_expected_words(terms_path, text, expected):
    vocabulary, actual = open_vocabulary(terms_path), {}
    encoded = Text.from_paper(Paper(abstract=text), "en", vocabulary.encoder)
    matches = vocabulary.get_matcher("en").match_labels(encoded)
    for start, size, subject in sorted(
        {*zip(matches.start_indices, matches.sizes, matches.subjects, strict=True)}
    ):
        span = encoded.get_span(int(start), int(size))
        actual.setdefault(vocabulary.get_concept(subject).id, []).append(
            text[span.start : span.end]
        )
    assert actual == expected


def test_a_label_that_only_resembles_a_word_is_not_suggested(shipped, terms_path):
    paper = Paper(
        "Hearing aids in the organization", "The organization aids staff who need hearing aids."
    )
    paper = replace(paper, abstract=f"{paper.abstract} Some of them keep cats.")
    subjects = shipped.generate(paper, Options(50, vocabulary=terms_path)).subjects
    labels = {subject.label for subject in subjects}
    assert "Cats" in labels
    assert not {"Organ", "AIDS"} & labels


def test_word_forms_and_hashes_match_the_stored_format():
    pairs = """viruses:virus studies:study analyses:analysis boxes:box larvae:larva mice:mouse
        tumours:tumor anaemia:anemia organisations:organization GPUs:gpu Crohn's:crohn doses:dose"""
    for word, form in (pair.split(":") for pair in pairs.split()):
        assert normalise_english_token(word) == normalise_english_token(form) == form
    assert hash_text("heart") == 0xE2FB8351AE0EEFDA


def test_synonyms_and_inverted_headings_are_matched_with_spans(shipped, health_options):
    paper = Paper(TITLE, ABSTRACT)
    subjects = shipped.generate(paper, replace(health_options, top_k=3)).subjects
    assert {
        (subject.id, subject.label): get_span_texts(paper, subject) for subject in subjects
    } == {
        (BASE + "2", "Myocardial Infarction"): ["heart attack", "heart attacks"],
        (BASE + "3", "Anemia, Sickle Cell"): ["sickle cell anaemia"],
        (BASE + "5", "Aspirin"): ["Aspirin", "aspirin"],
    }
    assert subjects[2].label == "Anemia, Sickle Cell"


def test_a_subject_is_suggested_by_embedding_similarity_alone(shipped, health_options):
    paper = Paper(
        "Plasmodium falciparum",
        "Anopheles mosquitoes carry the parasite, which resists artemisinin.",
    )
    best = shipped.generate(paper, health_options).subjects[0]
    assert (best.label, best.spans) == ("Malaria", [])


def test_options_filter_subjects_and_a_vocabulary_does_not_change_keyphrases(
    shipped, health_options
):
    def suggest_subjects(**options):
        return shipped.generate(Paper(TITLE, ABSTRACT), replace(health_options, **options)).subjects

    all_subjects, default = suggest_subjects(top_k=100), suggest_subjects()
    assert [subject.score for subject in all_subjects] == sorted(
        (subject.score for subject in all_subjects), reverse=True
    )
    assert 2 <= len(default) < len(all_subjects) and default == all_subjects[: len(default)]
    assert (
        suggest_subjects(top_k=1)
        == suggest_subjects(min_score=all_subjects[0].score)
        == all_subjects[:1]
    )
    assert suggest_subjects(scores=False) == [replace(subject, score=None) for subject in default]
    kept = [
        subject
        for subject in all_subjects
        if subject.label not in ("Myocardial Infarction", "Aspirin")
    ]
    assert suggest_subjects(top_k=100, exclude=["heart attacks", BASE + "5"]) == kept
    subjects_only = shipped.generate(
        Paper(TITLE, ABSTRACT), replace(health_options, subjects_only=True)
    )
    assert (subjects_only.present, subjects_only.absent, subjects_only.subjects) == (
        [],
        [],
        default,
    )
    without_vocabulary = shipped.generate(Paper(TITLE, ABSTRACT), Options(scores=True))
    assert (
        replace(shipped.generate(Paper(TITLE, ABSTRACT), health_options), subjects=None)
        == without_vocabulary
    )


def test_labels_are_matched_in_the_text_language_and_returned_in_label_language(
    shipped, health_options
):
    paper, german = Paper(*GERMAN), replace(health_options, language="de", top_k=2)
    subjects = shipped.generate(paper, german).subjects
    assert {subject.label: get_span_texts(paper, subject) for subject in subjects} == {
        "Myocardial Infarction": ["Herzinfarkte", "Herzinfarkts"],
        "Hospitals": ["Krankenhäusern"],
    }
    subjects = shipped.generate(paper, replace(german, label_language="de")).subjects
    assert {subject.label for subject in subjects} == {"Herzinfarkt", "Krankenhaus"}
    with pytest.raises(InputError, match="no labels in fi, only in en, de"):
        shipped.generate(paper, replace(health_options, label_language="fi"))
    result = shipped.generate("Le traitement par aspirin", replace(health_options, language="fr"))
    assert result.warnings[-1].code == "no_labels_in_language"


def test_untagged_labels_are_matched_in_the_language_of_the_text(shipped, tmp_path):
    (path := tmp_path / "liste.txt").write_text("Krankenhaus\nSchule\nSicherheit\nAnden\n")
    paper = Paper(GERMAN[0], "Es zeigt sich, dass andere Kliniken besser sind.")
    result = shipped.generate(paper, Options(5, language="de", vocabulary=path))
    assert [subject.label for subject in result.subjects if subject.spans] == ["Krankenhaus"]


def test_case_is_ignored_in_an_upper_case_vocabulary(shipped, tmp_path):
    (path := tmp_path / "terms.txt").write_text("CATS\nANIMAL WELFARE\nSHELTERS\nPET FOOD\nRABIES")
    subjects = shipped.generate("The welfare of cats", Options(5, vocabulary=path)).subjects
    assert [subject.label for subject in subjects if subject.spans] == ["CATS"]


@pytest.mark.parametrize("term", ["The", "???", "心肌梗死"])
@pytest.mark.parametrize("language", ["en", "zh"])
def test_a_vocabulary_with_no_usable_word_gives_no_subject(shipped, tmp_path, term, language):
    (path := tmp_path / "terms.txt").write_text(term, "utf-8")
    assert shipped.generate(TITLE, Options(5, language=language, vocabulary=path)).subjects == []


def test_a_modified_source_file_is_reloaded(shipped, tmp_path):
    options = Options(1, vocabulary=tmp_path / "terms.txt")
    with pytest.raises(VocabularyError, match="there is no vocabulary at"):
        shipped.generate(TITLE, options)
    for term in ("Aspirin", "Heart attacks"):
        options.vocabulary.write_text(term)
        assert shipped.generate(TITLE, options).subjects[0].id == term


@pytest.mark.parametrize("options", [{"language": "EN"}, {"language": "eng"}, {"language": 1}])
def test_a_language_is_two_lower_case_letters(shipped, options):
    with pytest.raises(InputError, match="ISO 639-1"):
        Options(**options)
    with pytest.raises(InputError, match="ISO 639-1"):
        shipped.score(TITLE, ["aspirin"], **options)


@settings(max_examples=40)
@given(messy_text, messy_text)
def test_spans_are_valid_for_any_text(shipped, health_options, title, abstract):
    paper = Paper(title, f"{abstract}\n\nWe study malaria (MAL) here.")
    subjects = shipped.generate(paper, replace(health_options, top_k=9)).subjects
    assert any(subject.spans for subject in subjects)
    for subject in subjects:
        assert 0 < subject.score <= 1
        assert all(text and text == text.strip() for text in get_span_texts(paper, subject))


def test_a_mixed_batch_calls_the_engine_once_and_matches_single_requests(
    engine, health_options, terms_path
):
    all_options = [
        health_options,
        Options(3, vocabulary=terms_path),
        Options(),
        replace(health_options, top_k=10),
        replace(health_options, subjects_only=True),
    ]
    requests = [(Paper(TITLE, ABSTRACT), options) for options in all_options]
    generate = Mock(wraps=engine.generate)
    actual = generate_with_subjects(requests, generate, engine.name)
    assert [len(call.args[0]) for call in generate.call_args_list] == [2 + 2 + 1 + 1 + 1]
    assert [bool(result.subjects) for result in actual] == [True, True, False, True, True]
    for request, result in zip(requests, actual, strict=True):
        assert generate_with_subjects([request], engine.generate, engine.name) == [result]
