"""Each paper is routed to the shipped model for its language."""

from dataclasses import replace

import pytest
from foreign import BY_LANGUAGE, FINNISH, FRENCH, SPANISH
from hypothesis import given, settings
from hypothesis import strategies as st
from papers import IRRIGATION, SEGMENTATION
from strategies import messy_text

from keyphrase.model import Options, Paper
from keyphrase.model.bundle.languages import get_shipped_language
from keyphrase.model.bundle.manifest import MULTILINGUAL, read_manifest
from keyphrase.model.text.matching import compute_phrase_key

TOP_5 = Options(top_k=5, scores=True)


def get_keys(phrases):
    return [phrase.key for phrase in phrases]


def get_warning_codes(result):
    return [warning.code for warning in result.warnings]


def test_the_second_bundle_is_small():
    assert sum(path.stat().st_size for path in MULTILINGUAL.iterdir()) <= 15_000_000


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("fr", "réseau de neurone"),
        ("es", "riego por goteo"),
        ("pt", "saúde mental"),
        ("de", "handschrift"),
    ],
)
def test_a_paper_is_processed_in_its_detected_language(shipped, code, expected):
    paper = BY_LANGUAGE[code]
    result = shipped.generate(paper, TOP_5)
    assert (result.language, get_warning_codes(result)) == (code, [])
    assert result.model == read_manifest(MULTILINGUAL).name
    [phrase] = [phrase for phrase in result.present if phrase.key == expected]
    texts = [getattr(paper, span.field)[span.start : span.end] for span in phrase.spans]
    assert len(texts) == 3
    assert {compute_phrase_key(text, get_shipped_language(code)) for text in texts} == {expected}


@pytest.mark.parametrize(
    ("code", "spellings", "key"),
    [
        ("fr", ["réseaux de neurones", "Réseau de neurones"], "réseau de neurone"),
        ("fr", ["travaux sociaux", "travail social"], "travail social"),
        ("fr", ["politiques sociales", "politique sociale"], "politique sociale"),
        ("fr", ["qualité de l’eau", "Qualité de l'eau"], "qualité de l' eau"),
        ("es", ["aplicaciones móviles", "aplicación móvil"], "aplicación móvil"),
        ("pt", ["ações sociais", "ação social"], "ação social"),
        ("de", ["digitalen Editionen", "Digitale Edition"], "digital edition"),
    ],
)
def test_keys_follow_the_language(code, spellings, key):
    assert {compute_phrase_key(spelling, get_shipped_language(code)) for spelling in spellings} == {
        key
    }


def test_an_elided_article_is_not_part_of_a_phrase(shipped):
    texts = [phrase.text for phrase in shipped.generate(FRENCH, Options(top_k=40)).present]
    assert "apprentissage profond" in texts
    assert not any(text.lower().startswith(("l'", "d'", "d’")) for text in texts)


def test_a_mixed_language_batch_gives_the_same_results_as_single_papers(engine):
    papers = [SEGMENTATION, *BY_LANGUAGE.values(), FINNISH, IRRIGATION]
    results = engine.generate([(paper, Options(top_k=5)) for paper in papers])
    assert results == [engine.generate([(paper, Options(top_k=5))])[0] for paper in papers]
    assert all(result.present for result in results)
    assert [result.language for result in results] == ["en", *BY_LANGUAGE, None, "en"]


def test_the_second_bundle_is_opened_only_when_a_paper_needs_it(shipped_settings):
    engine = shipped_settings.open_engine()
    engine.generate([(SEGMENTATION, TOP_5), (FINNISH, TOP_5)])
    assert not engine.fallback_engines._engines_by_directory
    engine.generate([(FRENCH, TOP_5)])
    assert list(engine.fallback_engines._engines_by_directory) == [MULTILINGUAL]


def test_an_explicit_bundle_takes_precedence_over_the_shipped_ones(shipped_settings):
    explicit = replace(shipped_settings, bundle=MULTILINGUAL, manifest=read_manifest(MULTILINGUAL))
    french, english = explicit.open_engine().generate([(FRENCH, TOP_5), (IRRIGATION, TOP_5)])
    assert (french.model, english.model) == (
        explicit.manifest.name,
        shipped_settings.manifest.name,
    )


def test_a_paper_in_capitals_is_detected_too(shipped):
    assert shipped.generate(Paper(SPANISH.title.upper(), SPANISH.abstract.upper())).language == "es"


def test_the_option_overrides_detection(shipped):
    assert shipped.generate(SPANISH, Options(language="pt")).language == "pt"
    as_english = shipped.generate(FRENCH, Options(language="en"))
    assert (as_english.language, as_english.model) == ("en", shipped.name)
    unknown = shipped.generate(IRRIGATION, Options(language="fi", top_k=5))
    assert (unknown.language, get_warning_codes(unknown), unknown.absent) == (
        None,
        ["not_english"],
        [],
    )


def test_scoring_and_exclusions_follow_the_language(shipped):
    [generated] = [
        phrase
        for phrase in shipped.generate(FRENCH, TOP_5).present
        if phrase.key == "réseau de neurone"
    ]
    [scored] = shipped.score(FRENCH, ["réseau de neurones"]).keyphrases
    assert (scored.spans, scored.score) == (
        generated.spans,
        pytest.approx(generated.score, abs=2e-4),
    )
    filtered = shipped.generate(FRENCH, replace(TOP_5, exclude=["réseau de neurones"]))
    assert filtered.present
    assert generated.key not in get_keys(filtered.present)


@pytest.mark.parametrize(
    ("paper", "translation", "code"),
    [
        (IRRIGATION, FINNISH, "not_english"),
        (IRRIGATION, SPANISH, "not_english"),
        (SPANISH, IRRIGATION, "mixed_languages"),
    ],
)
def test_a_translation_after_the_abstract_is_excluded(shipped, paper, translation, code):
    result = shipped.generate(Paper(paper.title, f"{paper.abstract} {translation.abstract}"), TOP_5)
    assert get_warning_codes(result) == [code]
    assert len(result.present) == 5
    assert get_keys(result.present) == get_keys(shipped.generate(paper, TOP_5).present)


def test_the_option_selects_between_an_abstract_and_its_translation(shipped):
    both = Paper("", f"{IRRIGATION.abstract} {SPANISH.abstract}")
    assert "riego por goteo" in get_keys(
        shipped.generate(both, replace(TOP_5, language="es")).present
    )


def test_an_english_title_is_used_when_the_abstracts_language_is_unsupported(shipped):
    result = shipped.generate(Paper(IRRIGATION.title, FINNISH.abstract * 3), TOP_5)
    assert (result.language, get_warning_codes(result)) == ("en", ["not_english"])
    assert {span.field for phrase in result.present for span in phrase.spans} == {"title"}


@pytest.mark.parametrize(
    "title",
    [
        "图像分割方法",
        "Метод сегментации изображений",
        "Analisis pengaruh motivasi terhadap kinerja karyawan",
        FINNISH.abstract,
    ],
)
def test_an_unsupported_language_gets_a_warning_and_no_absent_phrase(shipped, title):
    result = shipped.generate(Paper(title), TOP_5)
    assert (result.language, get_warning_codes(result), result.absent) == (
        None,
        ["not_english"],
        [],
    )


@pytest.mark.parametrize(
    "title",
    [
        "Van der Waals heterostructures",
        "De Bruijn graphs",
        "Drosophila melanogaster de novo transcriptome assembly",
        "Schrödinger–Poisson solitons",
        "αβ T cells",
        "Qwzorblat networks",
        "A conditional Kolmogorov test",
    ],
)
def test_an_english_title_with_foreign_names_is_english(shipped, title):
    result = shipped.generate(Paper(title))
    assert (result.language, get_warning_codes(result)) == ("en", [])


@pytest.mark.parametrize("code", BY_LANGUAGE)
def test_suggested_topics_are_in_the_papers_language(engine, code):
    lexicon = engine.fallback_engines.get_engine(code).lexicon
    [result] = engine.generate([(BY_LANGUAGE[code], Options(top_k=20))])
    language_topics = {
        topic
        for topic, codes in zip(lexicon.topics, lexicon.topic_languages, strict=True)
        if code in codes
    }
    assert result.absent
    assert {phrase.text for phrase in result.absent} <= language_topics


@settings(max_examples=30)
@given(messy_text, st.sampled_from(sorted(BY_LANGUAGE)))
def test_offsets_are_valid_in_any_language(engine, noise, code):
    paper = Paper(noise, f"{BY_LANGUAGE[code].abstract} {noise} {IRRIGATION.abstract}")
    [result] = engine.generate([(paper, replace(TOP_5, language=code))])
    assert len(result.present) == 5
    for phrase in result.present:
        assert all(
            0 <= span.start < span.end <= len(getattr(paper, span.field)) for span in phrase.spans
        )
        texts = [getattr(paper, span.field)[span.start : span.end] for span in phrase.spans]
        assert {compute_phrase_key(text, get_shipped_language(code)) for text in texts} == {
            phrase.key
        }


def test_a_vocabulary_matches_the_labels_of_the_detected_language(shipped, tmp_path):
    terms = tmp_path / "terms.tsv"
    terms.write_text("id\tlabel_en\tlabel_de\n1\tManuscripts\tHandschrift\n2\tMaize\tMais\n")
    result = shipped.generate(BY_LANGUAGE["de"], Options(vocabulary=terms, top_k=1))
    assert [(subject.id, len(subject.spans)) for subject in result.subjects] == [("1", 3)]
