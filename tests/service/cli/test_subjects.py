"""Building a vocabulary, evaluating it, and writing its subjects to catalogue formats."""

import csv
import json
import shutil

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pymarc
import pytest
import rispy
from processes import run_keyphrase
from thesaurus import (
    ABSTRACT,
    BASE,
    TITLE,
    generate_synthetic_records,
    write_records,
    write_vocabulary,
)

from keyphrase.model import Options, Paper, VocabularyError
from keyphrase.service.files.readers.columns import Columns
from keyphrase.service.files.readers.source import ReadOptions
from keyphrase.service.files.records import read_labelled_papers

LABELS = {
    "Myocardial Infarction": BASE + "2",
    "Anemia, Sickle Cell": BASE + "3",
    "Aspirin": BASE + "5",
}


@pytest.fixture(scope="module")
def vocabulary_file(tmp_path_factory):
    return write_vocabulary(tmp_path_factory.mktemp("vocabulary_file"))


@pytest.fixture(scope="module")
def build_run(vocabulary_file):
    """Half of the records are labelled by id, and half as catalogues write labels."""
    directory, names = (
        vocabulary_file.parent,
        {"2": "*heart attack/therapy", "3": "ANEMIA, SICKLE CELL", "4": "Krankenhaus"},
    )
    by_id = write_records(directory / "a.jsonl", generate_synthetic_records(60, seed=1))
    with (by_label := directory / "b.csv").open("w", newline="") as file:
        rows = [["dc.title", "dc.description.abstract", "dc.subject.mesh[en]"]]
        for number, record in enumerate(generate_synthetic_records(60, seed=2)):
            labels = [names.get(id[-1], f"x::{id}::600") for id in record["subjects"]]
            labels += ["=Coronary Thrombosis"] * (number < 2)
            rows.append([record["title"], record["abstract"], "||".join(labels)])
        csv.writer(file).writerows([*rows, ["Unlabelled", "It has no subject.", ""]])
    options = "--out", directory / "built", "--threads", 1
    return run_keyphrase(
        "vocabulary", "build", vocabulary_file, "--train", by_id, by_label, *options
    ), directory / "built"


@pytest.fixture
def built_vocabulary(build_run):
    return build_run[1]


def run_generate(source, output, vocabulary, *options):
    run_keyphrase(
        "generate",
        source,
        "-o",
        output,
        "--vocabulary",
        vocabulary,
        "--top-k",
        3,
        "--threads",
        1,
        *options,
    )
    return output


def test_building_prints_held_out_metrics_and_reports_unresolved_labels(build_run):
    process, directory = build_run
    metrics = dict(line.split() for line in process.stdout.splitlines())
    assert (metrics["concepts"], metrics["records"], metrics["unplaced_labels"]) == (
        "8",
        "120",
        "1",
    )
    assert float(metrics["held_out_nDCG@5"]) > 90
    assert (
        "=Coronary Thrombosis (2)" in process.stderr
        and "1 records have no subject" in process.stderr
    )
    assert (directory / "unplaced.csv").read_text("utf-8-sig").split("\n")[
        1
    ] == "'=Coronary Thrombosis,2"
    assert {path.suffix for path in directory.iterdir()} == {".json", ".safetensors", ".csv"}


def test_training_adds_unmentioned_subjects_and_keeps_unseen_ones(
    shipped, vocabulary_file, built_vocabulary
):
    def suggest_labels(paper, vocabulary, top_k=None):
        return [
            subject.label
            for subject in shipped.generate(paper, Options(top_k, vocabulary=vocabulary)).subjects
        ]

    assert suggest_labels(paper := Paper("Drilling ice cores from glaciers"), built_vocabulary) == [
        "Fieldwork Programme B"
    ]
    assert suggest_labels(paper, vocabulary_file) == []
    assert "Malaria" in suggest_labels(
        Paper("Malaria in volunteers", "Malaria is common."), built_vocabulary
    )


def test_evaluate_scores_subjects(built_vocabulary, tmp_path):
    records = [*generate_synthetic_records(20, seed=3), {"title": "Unlabelled"}]
    gold = write_records(tmp_path / "gold.jsonl", records)
    metrics = json.loads(
        run_keyphrase(
            "evaluate", gold, "--vocabulary", built_vocabulary, "--json", "--threads", 1
        ).stdout
    )
    assert (metrics["documents"], metrics["skipped"]) == (20, 1)
    assert metrics["subjects_nDCG@5"] > 95 and metrics["subjects_F1@M"] > 90
    assert metrics["subjects_F1@M"] >= metrics["subjects_F1@5"] >= metrics["subjects_F1@10"] > 0


def test_evaluate_reads_subjects_in_the_language_that_is_given(tmp_path):
    (terms := tmp_path / "liste.txt").write_text("Krankenhaus\nSchule\n")
    gold = write_records(
        tmp_path / "gold.jsonl", [{"title": "Krankenhäusern", "subjects": ["Krankenhaus"]}]
    )
    command = "evaluate", gold, "--vocabulary", terms, "--json", "--threads", 1, "--language"
    german, english = (json.loads(run_keyphrase(*command, code).stdout) for code in ("de", "en"))
    assert german["subjects_F1@5"] > english["subjects_F1@5"] == 0


def test_an_unindexed_records_keywords_are_not_read_as_its_subjects(tmp_path):
    (path := tmp_path / "a.nbib").write_text(
        "PMID- 1\nTI  - One\nOT  - pills\nMH  - *Aspirin/blood\nMH  - Humans\n\n"
        "PMID- 2\nTI  - Two\nOT  - malaria\n"
    )
    papers = read_labelled_papers([path], ReadOptions(Columns(labels_are_subjects=True)))
    assert [paper.keyphrases for paper in papers] == [("*Aspirin/blood", "Humans"), ()]


def test_a_build_replaces_only_an_earlier_build(vocabulary_file, tmp_path):
    (tmp_path / "manifest.json").write_text("mine")
    process = run_keyphrase("vocabulary", "build", vocabulary_file, "--out", tmp_path, check=False)
    assert (
        "contains files that are not a built vocabulary" in process.stderr
        and (tmp_path / "manifest.json").read_text() == "mine"
    )


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("vocabulary.safetensors", lambda data: data[:-1], "does not match its checksum"),
        ("manifest.json", lambda data: data[:-9], "is not valid"),
        (
            "manifest.json",
            lambda data: data.replace(b'version": 1', b'version": 99'),
            "newer release",
        ),
    ],
)
def test_a_corrupt_or_newer_build_is_rejected(
    shipped, built_vocabulary, tmp_path, name, change, message
):
    file = shutil.copytree(built_vocabulary, tmp_path / "copy") / name
    file.write_bytes(change(file.read_bytes()))
    with pytest.raises(VocabularyError, match=message):
        shipped.generate(TITLE, Options(vocabulary=file.parent))


def test_marc_gains_650_with_the_id_and_the_source(vocabulary_file, tmp_path):
    record = pymarc.Record(force_utf8=True)
    for tag, value in [("245", TITLE), ("520", ABSTRACT), ("650", "Aspirin.")]:
        record.add_field(
            pymarc.Field(tag, pymarc.Indicators(" ", "0"), [pymarc.Subfield("a", value)])
        )
    (source := tmp_path / "in.mrc").write_bytes(record.as_marc())
    written = run_generate(
        source, tmp_path / "out.mrc", vocabulary_file, "--source-code", "health"
    ).read_bytes()
    existing, *added = pymarc.Record(written).get_fields("650", "653")
    assert existing["a"] == "Aspirin."
    assert sorted((f.tag, f.indicator2, f["a"], f["0"], f["2"]) for f in added) == [
        ("650", "7", label, LABELS[label], "health")
        for label in ("Anemia, Sickle Cell", "Myocardial Infarction")
    ]


def test_dspace_gains_subjects_in_a_new_column_or_with_authorities(vocabulary_file, tmp_path):
    existing = f"Aspirin::{BASE}5::600"
    (source := tmp_path / "in.csv").write_text(
        f"id,dc.title,dc.description.abstract,dc.subject\n1,{TITLE},{ABSTRACT},{existing}\n"
    )

    def tag_column(column):
        output = run_generate(source, tmp_path / "out.csv", vocabulary_file, "--into", column)
        return sorted(pd.read_csv(output)[column][0].split("||"))

    assert tag_column("dc.subject.mesh") == sorted(LABELS)
    added = [f"{label}::{id}::500" for label, id in LABELS.items() if label != "Aspirin"]
    assert tag_column("dc.subject") == sorted([existing, *added])


def test_ris_and_bibtex_gain_subjects_and_no_phrases(vocabulary_file, tmp_path):
    (source := tmp_path / "in.bib").write_text(
        f"@article{{a,\n title={{{TITLE}}},\n abstract={{{ABSTRACT}}}\n}}\n"
    )
    [record] = rispy.loads(run_generate(source, tmp_path / "out.ris", vocabulary_file).read_text())
    assert (
        sorted(record["keywords"]) == sorted(LABELS) and f"Aspirin <{BASE}5>" in record["notes"][0]
    )
    once = run_generate(source, tmp_path / "once.bib", vocabulary_file)
    assert "{Anemia, Sickle Cell}" in once.read_text()
    assert (
        run_generate(once, tmp_path / "twice.bib", vocabulary_file).read_text() == once.read_text()
    )


def test_tables_gain_labels_ids_and_scores_and_keep_the_users_edits(vocabulary_file, tmp_path):
    source = write_records(
        tmp_path / "in.jsonl", [{"title": TITLE, "abstract": ABSTRACT, "subjects": ["existing"]}]
    )
    [row] = pq.read_table(
        run_generate(source, tmp_path / "out.parquet", vocabulary_file)
    ).to_pylist()
    assert dict(zip(row["subject_labels"], row["subject_ids"], strict=True)) == LABELS
    assert row["subjects"] == ["existing"]
    table = pd.read_csv(run_generate(source, tmp_path / "out.csv", vocabulary_file, "--scores"))
    assert table["subject_ids"][0].split("; ") == row["subject_ids"]
    assert len(table["subject_scores"][0].split("; ")) == 3
    table["subject_labels"] += "; Cardiology"
    table.to_csv(edited := tmp_path / "edited.csv", index=False)
    again = pd.read_csv(run_generate(edited, tmp_path / "again.csv", vocabulary_file))
    assert again["keyphrase_note"][0] == "Was in subject_labels: Cardiology"


def test_tag_adds_subjects_and_retagging_replaces_them(shipped, vocabulary_file):
    options, rows = (
        Options(3, scores=True, vocabulary=vocabulary_file),
        {"title": [TITLE, ""], "abstract": [ABSTRACT, ""]},
    )
    tagged = shipped.tag(pa.table(rows), options)
    assert [set(labels) for labels in tagged["subject_labels"].to_pylist()] == [set(LABELS), set()]
    assert shipped.tag(tagged, options) == tagged
    assert shipped.tag(tagged)["subject_ids"] == tagged["subject_ids"]
    assert (
        shipped.tag(pd.DataFrame(rows), options)["subject_scores"][0]
        == tagged["subject_scores"][0].as_py()
    )
