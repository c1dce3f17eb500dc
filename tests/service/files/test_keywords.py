"""Detection of a keyword column's separator, for reading and for writing."""

import csv
import io

import pytest
from samples import format_delimited

INVERTED_HEADING = "Anemia, Sickle Cell"


def build_csv(cells, column_name="keywords"):
    """Return CSV text with a row for every one of `cells`, which fill the column `column_name`."""
    return format_delimited(
        [["title", "abstract", column_name], *(["T", "A", cell] for cell in cells)]
    )


@pytest.mark.parametrize(
    ("cells", "expected_labels"),
    [
        ([INVERTED_HEADING, "a; b"], [[INVERTED_HEADING], ["a", "b"]]),
        ([INVERTED_HEADING, "a", "b"], [[INVERTED_HEADING], ["a"], ["b"]]),
        (["a, b", "c,d", "e"], [["a", "b"], ["c", "d"], ["e"]]),
        (["a (b, c), 1,4-dioxane, N,N-x"], [["a (b, c)", "1,4-dioxane", "N,N-x"]]),
        (["a|b, c", "d"], [["a", "b, c"], ["d"]]),
        (["a||b; c", "d||e|f"], [["a", "b; c"], ["d", "e|f"]]),
        (["a\nb, c"], [["a", "b, c"]]),
        (["caf&eacute; culture; R&D; x &amp; y"], [["café culture", "R&D", "x & y"]]),
        (["caf&#233; culture, tea"], [["café culture", "tea"]]),
        ([f"['{INVERTED_HEADING}', \"it's\"]", "[]"], [[INVERTED_HEADING, "it's"], []]),
        (
            ["a, b, c"] * 9 + [f"{INVERTED_HEADING}; d"],
            [["a", "b", "c"]] * 9 + [[INVERTED_HEADING, "d"]],
        ),
    ],
)
def test_detects_separator_from_the_entire_column(harness, cells, expected_labels):
    assert [
        list(paper.keyphrases) for paper in harness.read_papers(build_csv(cells))
    ] == expected_labels


def test_last_row_of_a_long_column_affects_detection(harness):
    assert harness.read_papers(build_csv([INVERTED_HEADING] + [""] * 3000 + ["a; b"]))[
        0
    ].keyphrases == (INVERTED_HEADING,)


def test_warns_about_ambiguous_commas_unless_separator_is_set(harness):
    assert harness.read_papers(build_csv([INVERTED_HEADING]))[0].keyphrases == (
        "Anemia",
        "Sickle Cell",
    )
    assert "--keyword-separator" in harness.notices[0]
    assert harness.read_papers(build_csv([INVERTED_HEADING]), separator=";")[0].keyphrases == (
        INVERTED_HEADING,
    )
    assert harness.read_papers(build_csv(["a / b"]), separator="/")[0].keyphrases == ("a", "b")
    assert harness.notices == []


def test_default_separator_of_a_format_preserves_an_inverted_heading(harness):
    assert harness.read_papers(build_csv([INVERTED_HEADING], "dc.subject[en]"))[0].keyphrases == (
        INVERTED_HEADING,
    )
    assert harness.read_papers(f"TY  - JOUR\nTI  - T\nKW  - {INVERTED_HEADING}\nER  -")[
        0
    ].keyphrases == (INVERTED_HEADING,)


def test_a_bibtex_library_may_mix_separators(harness):
    text = "@a{a, title={T}, keywords={a;b}}\n@a{b, title={T}, keywords={c, d, e}}"
    assert [paper.keyphrases for paper in harness.read_papers(text)] == [
        ("a", "b"),
        ("c", "d", "e"),
    ]


@pytest.mark.parametrize(
    ("column_name", "cells", "expected_cells"),
    [
        ("keywords", ["a, New", ""], ["a, New, more", "new, more"]),
        ("keywords", ["a;b", "c;"], ["a;b;new;more", "c;new;more"]),
        ("keywords", ["a|b", " c "], ["a|b|new|more", " c |new|more"]),
        ("keywords", ["['a']"], ["['a', 'new', 'more']"]),
        ("dc.subject[en]", ["a", ""], ["a||new||more", "new||more"]),
    ],
)
def test_phrases_are_added_with_the_same_separator(harness, column_name, cells, expected_cells):
    output = harness.write_results(
        build_csv(cells, column_name), "csv", ["new", "more"], into=column_name.split("[")[0]
    )
    assert [row[2] for row in csv.reader(io.StringIO(output.decode()))][1:] == expected_cells


def test_writes_explicit_separator_and_omits_phrases_that_contain_it(harness):
    output = harness.write_results(
        build_csv(["a"]), "csv", ["b/c", "d"], separator="/", into="keywords"
    )
    assert b",a/d," in output


def test_merges_only_absent_phrases_that_reach_min_absent_score(harness):
    absent = [("accepted", 0.5), ("rejected", 0.49)]
    output = harness.write_results(
        build_csv(["a"]), "csv", [], absent, into="keywords", min_absent_score=0.5
    )
    assert b",a; accepted," in output
