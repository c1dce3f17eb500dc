"""Which spellings become one topic, and how a thesaurus corrects that."""

import io

import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import build_workbook
from strategies import messy_text

from keyphrase.model import KeyphraseError
from keyphrase.service.files.readers.source import ReadOptions, Source
from keyphrase.service.report import exports
from keyphrase.service.report.analysis import Analysis
from keyphrase.service.report.names.merging import Spellings
from keyphrase.service.report.names.thesaurus import Thesaurus
from keyphrase.service.report.renaming import apply_topic_names

PIT = "We fitted passive integrated transponder (PIT) tags."
TRAPS = ["camera trap", "camera trap", "camera traps", "camera trapping", "owl", "owl", "owls"]


@pytest.fixture
def resolve_names(build_collection):
    def resolve_names(keywords, abstracts=(), thesaurus=None, **fields):
        records = [{"keywords": [keyword]} | fields for keyword in keywords]
        return build_collection(records + [{"abstract": text} for text in abstracts]).resolve_names(
            thesaurus
        )

    return resolve_names


def parse_thesaurus(content, name="thesaurus.txt", notices=None):
    options = ReadOptions(notify=([] if notices is None else notices).append)
    data = io.BytesIO(content if isinstance(content, bytes) else content.encode())
    return Thesaurus.from_source(Source(name, data, options, True))


@pytest.mark.parametrize(
    "spellings",
    [
        "capture-recapture; Capture–Recapture; capture recapture; capture/recapture",
        "data set; datasets; Data-sets",
        "animal behaviour; animal behaviors",
        "decentralised optimisation; decentralized optimization",
        "haemolytic anaemia; hemolytic anemia",
        "human-centred fibre; human centered fibers",
        "topic modelling; topic modeling; topic models",
        "camera trap; camera trapping; camera traps",
        "geographic information; geographical information",
        "Alzheimer's disease; Alzheimer disease",
        "oil & gas; oil and gas",
        "support vector machine (SVM); SVM (support vector machines); support vector machines",
        "SME; SMEs",
        "IL-6; IL6",
    ],
)
def test_spelling_variants_are_merged(resolve_names, spellings):
    names = resolve_names(spellings.split("; "))
    assert len(names) == spellings.count(";") + 1
    assert len(set(names.values())) == 1


@pytest.mark.parametrize(
    "spellings",
    [
        "C; C++; C#",
        "CD4; CD4+; CD8+",
        "PM2.5; PM25; PM10; Li2; Li2S",
        "type 1 diabetes; type 2 diabetes",
        "digital market; digital marketing",
        "public house; public housing",
        "mine; mining; map; mapping",
        "economic growth; economical growth",
        "organ; organic; organism; organization",
        "glass; glasses",
        "GP; GPS; SME; SMES",
        "linear model; non-linear model",
        "four; for; tour; tor",
        "poet; pet; shoe; she",
    ],
)
def test_distinct_terms_are_not_merged(resolve_names, spellings):
    names = resolve_names(spellings.split("; "))
    assert len(set(names.values())) == len(names) == spellings.count(";") + 1


def test_an_abbreviation_is_merged_only_where_the_collection_defines_it(resolve_names):
    tags = ["PIT tag", "PIT-tagging", "passive integrated transponder tags"]
    keywords = [*tags, "pit house", "passive integrated transponder house"]
    assert len(set(resolve_names(keywords).values())) == 4
    names = resolve_names(keywords, [PIT])
    assert len({names[keyword] for keyword in tags}) == 1
    assert len(set(names.values())) == 3


def test_an_ambiguous_abbreviation_is_not_merged_but_a_reworded_one_is(resolve_names):
    keywords = ["SEM", "scanning electron microscopy", "structural equation model"]
    texts = [
        "Under a scanning electron microscope (SEM).",
        "By scanning electron microscopy (SEM).",
    ]
    names = resolve_names(keywords, [*texts, texts[1] + " Again."])
    assert names["SEM"] == names[keywords[1]]
    names = resolve_names(keywords, [*texts * 30, "We fit a structural equation model (SEM)."])
    assert len(set(names.values())) == 3


def test_an_abbreviation_with_far_more_uses_than_definitions_is_not_merged(resolve_names):
    names = resolve_names(
        ["DNA"] * 30 + ["dynamic network analysis"], ["Dynamic network analysis (DNA)."]
    )
    assert names["DNA"] == "DNA"


def test_an_acronym_is_not_merged_with_its_homograph(resolve_names):
    texts = [
        "We give a computerized adaptive test (CAT) to cat owners.",
        "A GAN designs GaN films.",
    ]
    names = resolve_names(
        ["CAT", "computerized adaptive test", "cats", "cat", "GaN", "GAN", "GANs"], texts
    )
    assert names["cats"] == names["cat"] and names["GANs"] == names["GAN"] != names["GaN"]
    assert names["computerized adaptive test"] == names["CAT"] != names["cat"]


def test_english_rules_do_not_apply_to_other_languages(resolve_names):
    keywords = ["analyse critique", "analyze critique", "amour", "amor", "Amour"]
    assert len(set(resolve_names(keywords, language="fr").values())) == 4


def test_a_name_is_the_modal_spelling_in_sentence_case(resolve_names):
    keywords = [
        "Wild Boars",
        "Wild boar",
        "Wild boar",
        "Costa Rica",
        "GIS",
        "GIS",
        "Gis",
        "WILD cats",
    ]
    names = resolve_names(keywords, ["A wild boar in Costa Rica."])
    assert set(names.values()) == {"wild boar", "Costa Rica", "GIS", "wild cats"}


@given(st.lists(messy_text.filter(str.strip), max_size=6), messy_text)
def test_names_do_not_depend_on_the_order_of_the_papers(keywords, abstract):
    def get_names(ordered):
        spellings = Spellings()
        spellings.abbreviations.learn([abstract])
        for keyword in ordered:
            spellings.add(keyword, None)
        return spellings.resolve_names()

    assert get_names(keywords).keys() == set(keywords)
    assert get_names(keywords) == get_names(keywords[::-1])


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("Camera Trapping\tcamera trapping", ["camera trap", "camera trap", "camera trapping"]),
        ("camera trap\ttrail camera", ["trail camera"] * 3),
        ("camera trap\tcamera trapping", ["camera trapping"] * 3),
        ("camera trap\towl\nowl\tbird", ["bird"] * 3),
        ("camera trap\t", [None] * 3),
        ("", ["camera trap"] * 3),
    ],
)
def test_a_thesaurus_row_overrides_the_automatic_merges(resolve_names, rows, expected):
    names = resolve_names(
        [*TRAPS, "bat", "bats"], thesaurus=parse_thesaurus(f"label\treplace by\n{rows}\n")
    )
    assert [names.get(keyword) for keyword in TRAPS[1:4]] == expected
    assert names["bat"] == names["bats"]


def test_the_exported_thesaurus_changes_nothing_until_a_row_is_deleted(build_collection):
    collection = build_collection(
        [{"keywords": [keyword]} for keyword in [*TRAPS, "=a, b", "=a, b", "=A-b"]]
    )
    exported, notices = exports.export_thesaurus(analysis := Analysis(collection)), []
    assert b"'=a-b\t'=a, b" in exported
    assert collection.resolve_names(parse_thesaurus(exported, notices=notices)) == analysis.names
    assert not notices
    edited = exported.replace(b"camera trapping\tcamera trap\r\n", b"")
    names = collection.resolve_names(parse_thesaurus(edited, notices=notices))
    assert names == analysis.names | {"camera trapping": "camera trapping"}
    assert "the 1 that it lacks" in notices[0]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "Label\tReplace by\r\n\r\nowls\thibou, gris\r\n".encode("utf-16")),
        ("a.txt", 'label,replace by\nowls,"hibou, gris"'),
        ("a.csv", "My edits\nlabel;replace by;note\n owls ;hibou, gris;sure\n"),
        ("a.xlsx", build_workbook(Sheet=[["label", "replace by"], ["owls", "hibou, gris"]])),
    ],
)
def test_a_thesaurus_is_read_from_any_table_format(name, content):
    assert parse_thesaurus(content, name).rows == [("owls", "hibou, gris")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("owls\towl\nbats\tbat\n", "the columns `label` and `replace by`"),
        ("label\treplace by\na\tb\na\tc\n", "by both 'b' and 'c'"),
        ("label\treplace by\na\tb\nb\ta\n", "replaced by itself"),
    ],
)
def test_an_invalid_thesaurus_is_rejected(content, cause):
    with pytest.raises(KeyphraseError, match=cause):
        parse_thesaurus(content)


def test_results_get_merged_names_without_duplicates(make_results):
    records = [{"present": [keyword]} for keyword in TRAPS[:2]]
    records.append({"present": ["Camera-traps", "owl"], "absent": {"camera trapping": 0.1}})
    thesaurus = parse_thesaurus("label\treplace by\nowl\t\n")
    *_, (_, last) = apply_topic_names(make_results(records), thesaurus)
    assert [(phrase.text, phrase.key) for phrase in last.present] == [
        ("camera trap", "camera trap")
    ]
    assert last.absent == []
