"""Every format gives the same concepts, and an invalid file is rejected with a line number."""

import gzip
import lzma

import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from thesaurus import BASE, write_vocabulary

from keyphrase.model import KeyphraseError
from keyphrase.model.subjects.readers import read_concepts

EXPECTED = [
    ("c:1", "Heart Diseases", [], []),
    ("c:2", "Infarction, Myocardial", ["Heart Attack", "Ménière"], ["c:1"]),
]
TABLE = """id,label,synonyms,broader
c:1,Heart Diseases,,
c:2,"Infarction, Myocardial",Heart Attack|Ménière,c:1
"""
SKOS = "http://www.w3.org/2004/02/skos/core#"
RDF_XML = f"""<?xml version="1.0" encoding="utf-8"?>
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:skos="{SKOS}">
<skos:Concept rdf:about="c:1"><skos:prefLabel>Heart Diseases</skos:prefLabel></skos:Concept>
<skos:Concept rdf:about="c:2">
<skos:prefLabel xml:lang="en">Infarction, Myocardial</skos:prefLabel>
<skos:altLabel xml:lang="en">Heart Attack</skos:altLabel><skos:altLabel>Ménière</skos:altLabel>
<skos:broader rdf:resource="c:1"/><skos:broader rdf:resource="c:elsewhere"/>
</skos:Concept>
</rdf:RDF>
"""
SKOS_XL = f"""PREFIX skos: <{SKOS}>
PREFIX xl: <http://www.w3.org/2008/05/skos-xl#>
<c:1> xl:prefLabel <c:a> . <c:a> xl:literalForm "Heart Diseases"@en .
<c:2> skos:prefLabel "Infarction, Myocardial"@en ; skos:broader <c:1> ;
  xl:altLabel [ xl:literalForm "Heart Attack"@en ], [ xl:literalForm "Ménière"@en ] .
"""
MESH = """<?xml version="1.0"?>
<!DOCTYPE DescriptorRecordSet SYSTEM "descriptors.dtd">
<DescriptorRecordSet LanguageCode="eng">
<DescriptorRecord><DescriptorUI>c:1</DescriptorUI>
<DescriptorName><String>Heart Diseases</String></DescriptorName>
<TreeNumberList><TreeNumber>C14.280</TreeNumber></TreeNumberList></DescriptorRecord>
<DescriptorRecord><DescriptorUI>c:2</DescriptorUI>
<DescriptorName><String>Infarction, Myocardial</String></DescriptorName>
<SeeRelatedList><SeeRelatedDescriptor><DescriptorReferredTo><DescriptorUI>c:9</DescriptorUI>
<DescriptorName><String>Heart Rupture</String></DescriptorName>
</DescriptorReferredTo></SeeRelatedDescriptor></SeeRelatedList>
<TreeNumberList><TreeNumber>C14.280.647</TreeNumber></TreeNumberList>
<ConceptList><Concept><TermList><Term><String>Infarction, Myocardial</String></Term>
<Term><String>Heart Attack</String></Term><Term><String>Ménière</String></Term>
</TermList></Concept></ConceptList></DescriptorRecord>
</DescriptorRecordSet>
"""
IRREGULAR_TABLE = """My thesaurus;;;

Broader;Notes;Label;ID;Synonyms;Deprecated
;;Heart  Diseases ;c:1;;
;;;;;
Heart Diseases;new;Infarction, Myocardial;<c:2>;Heart Attack | Ménière;no
;;Angina;c:3;;TRUE
"""


def write_and_read(path, data):
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    return sorted(
        (c.id, c.get_label("en"), c.list_labels("en")[1:], c.broader) for c in read_concepts(path)
    )


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.csv", TABLE),
        ("a.txt", TABLE.replace("\n", "\r\n").encode("utf-8-sig")),
        ("a.csv", TABLE.encode("cp1252")),
        ("a.csv", TABLE.encode("utf-16")),
        ("a.tsv.xz", lzma.compress(TABLE.replace(",", "\t").replace("\t M", ", M").encode())),
        ("a.csv", IRREGULAR_TABLE),
        ("a.rdf", RDF_XML),
        ("a.gz", gzip.compress(RDF_XML.encode())),
        ("a", SKOS_XL),
        ("a.ttl", SKOS_XL.encode("utf-8-sig")),
        ("desc.xml", MESH),
    ],
    ids=range(11),
)
def test_every_format_gives_the_same_concepts(tmp_path, name, data):
    assert write_and_read(tmp_path / name, data) == EXPECTED


def test_a_workbook_keeps_whole_numbers_as_ids(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([["ID", "Term", "Broader"], [10, "Heart"], [20, "Valve", 10]]):
            sheet.write_row(number, 0, row)
    assert write_and_read(path, path.read_bytes()) == [
        ("10", "Heart", [], []),
        ("20", "Valve", [], ["10"]),
    ]
    assert write_and_read(tmp_path / "a.csv", "id,label,broader\n1,Heart,\n2,Valve,1.0\n")[1][
        3
    ] == ["1"]


def test_skos_keeps_every_language_and_omits_the_scheme_and_deprecated_concepts(tmp_path):
    concepts = {
        concept.id.removeprefix(BASE): concept
        for concept in read_concepts(write_vocabulary(tmp_path))
    }
    assert sorted(concepts) == list("12345678")
    assert concepts["2"].list_labels("de") == ["Herzinfarkt", "Myokardinfarkt"]
    assert concepts["2"].list_labels("en") == ["Myocardial Infarction", "Heart Attack"]
    assert concepts["2"].broader == [BASE + "1"]
    assert (concepts["5"].get_label("de"), concepts["5"].list_labels("de")) == ("Aspirin", [])


def test_annif_tsv_and_csv_are_read(tmp_path):
    tsv = '<http://a/1>\t"Dry" eye\t61\n<http://a/2>\tAnemia, Sickle Cell\n'
    labels = [("http://a/1", '"Dry" eye'), ("http://a/2", "Anemia, Sickle Cell")]
    assert [concept[:2] for concept in write_and_read(tmp_path / "a.tsv", tsv)] == labels
    write_and_read(
        path := tmp_path / "a.csv", "uri,notation,label_fi,label_en\nhttp://a/1,61,silmä,eye\n"
    )
    assert read_concepts(path)[0].preferred == {"fi": "silmä", "en": "eye"}


@pytest.mark.parametrize("name", ["a.txt", "a.csv", "a"])
def test_a_list_has_one_term_per_line(tmp_path, name):
    terms = ["Anemia, Sickle Cell", "Name", "Heart", "[Untitled]"]
    text = "\n".join([*terms, "", "Heart"])
    for content in (text, "Label\n" + text):
        assert write_and_read(tmp_path / name, content) == [
            (term, term, [], []) for term in sorted(terms)
        ]


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        (
            "a.ttl",
            SKOS_XL.replace('"Heart Diseases"@en .', '"Heart"@en <c:3>'),
            "line 3: not valid",
        ),
        ("a.rdf", RDF_XML.replace("Attack</skos:altLabel>", "Attack</b>"), "line 6: not valid XML"),
        ("a.rdf", RDF_XML.replace('"c:2"', '"c: 2"'), "line 4: neither SKOS"),
        ("a.xml", MESH.replace("</TermList>", ""), "line 15: not valid XML"),
        (
            "a.csv",
            TABLE + "c:1,Lung,,\n",
            "line 4: the id c:1 already has the label 'Heart Diseases'",
        ),
        ("a.csv", TABLE + "c:3,,Lung,\n", "line 4: it has no label"),
        ("a.csv", TABLE + ",Lung,,\n", "line 4: it has no id"),
        ("a.csv", TABLE + 'c:3,"Lung,,\nc:4,Liver,,\n', "line 4: check its quotes"),
        ("a.csv", "id,label\n1,Anemia, Sickle Cell\n", "line 2: it has more cells"),
        ("a.csv", "1,Heart\n2,Lung\n", "line 1: it has several cells"),
        ("a.tsv", "<c:1>\tHeart\n<c:2>\n", "line 2: it has no label"),
        ("a.txt", "Heart\n" + "a" * 3000, "line 2: a label is over the limit"),
        ("a.txt", "\n\n", "contains no concept"),
        ("a.json", '[{"label": "Heart"}]', "is JSON"),
        ("a.txt.gz", gzip.compress(b"Heart")[:-9], "cannot read"),
    ],
    ids=range(15),
)
def test_an_invalid_file_is_rejected_with_a_line_number(tmp_path, name, data, message):
    with pytest.raises(KeyphraseError, match=message):
        write_and_read(tmp_path / name, data)


def test_exponential_entity_expansion_is_rejected(tmp_path):
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    declared = RDF_XML.replace("<rdf:RDF", f'<!DOCTYPE a [<!ENTITY e0 "lol">{entities}]><rdf:RDF')
    with pytest.raises(KeyphraseError, match="amplification"):
        write_and_read(tmp_path / "a.rdf", declared.replace("Heart Attack", "&e10;"))


@settings(max_examples=60)
@given(st.sampled_from([TABLE, RDF_XML, SKOS_XL, MESH]), st.integers(0, 900), st.binary(max_size=4))
def test_a_corrupt_file_gives_concepts_or_a_message(tmp_path_factory, text, offset, noise):
    data, offset = text.encode(), offset % len(text)
    try:
        concepts = write_and_read(
            tmp_path_factory.getbasetemp() / "damaged", data[:offset] + noise + data[offset + 2 :]
        )
    except KeyphraseError as error:
        assert "damaged" in str(error)
    else:
        assert all(id and label for id, label, *_ in concepts)
