"""Tokenisation of scientific notation, on examples that the rules were not derived from."""

import pytest
from spans import list_candidates

from keyphrase.model.text.matching import compute_phrase_key
from keyphrase.model.text.tokens import tokenise


@pytest.mark.parametrize(
    ("text", "term", "fragments"),
    [
        ("Resistance in E. coli", "E. coli", ["E", "E.", "coli"]),
        ("Biofilms of V. cholerae grow", "V. cholerae", ["V", "cholerae"]),
        ("GROWTH OF S. AUREUS", "S. AUREUS", ["S", "AUREUS"]),
        ("Strain Bacillus sp. AB12 grows", "Bacillus sp. AB12", ["AB12"]),
        ("Removal of 1,4-dioxane", "1,4-dioxane", ["4-dioxane", "dioxane"]),
        ("In N,N-dimethylformamide", "N,N-dimethylformamide", ["N-dimethylformamide", "N"]),
        ("Of 2,2'-bipyridine", "2,2'-bipyridine", ["bipyridine"]),
        ("Of cis-1,2-dichloroethene", "cis-1,2-dichloroethene", ["cis", "dichloroethene"]),
        ("Of 2-methyl-1-propanol", "2-methyl-1-propanol", ["propanol", "2-methyl-1"]),
        ("Of α,β-unsaturated ketones", "α,β-unsaturated ketones", ["β-unsaturated ketones"]),
        ("The 3′-UTR of genes", "3′-UTR", ["UTR"]),
        ("Dosing (R)-ketamine", "(R)-ketamine", ["R", "ketamine"]),
        ("Removal of Cr(VI)", "Cr(VI)", ["Cr", "VI"]),
        ("Salts of iron (III) dissolve", "iron (III)", ["iron", "III"]),
        ("Low vitamin B(12) levels", "vitamin B(12)", ["vitamin B", "B"]),
        ("Films of poly(vinyl alcohol)", "poly(vinyl alcohol)", ["poly", "vinyl alcohol"]),
        ("Of poly (ethylene glycol) gels", "poly (ethylene glycol)", ["poly", "ethylene glycol"]),
        ("Slaked Ca(OH)2 forms", "Ca(OH)2", ["Ca", "OH"]),
        ("Of benzo[a]pyrene", "benzo[a]pyrene", ["benzo", "pyrene"]),
        ("Serum 25(OH)D falls", "25(OH)D", ["OH", "D"]),
        ("On (in)equality", "(in)equality", ["equality"]),
        ("Films of PEDOT:PSS", "PEDOT:PSS", ["PEDOT", "PSS"]),
        ("Coding with H.264", "H.264", ["H"]),
        ("A focus+context view", "focus+context", ["focus", "context"]),
        ("On students' attitudes", "students' attitudes", []),
        ("Research & Development costs", "Research & Development", ["Research &"]),
        (r"Random Schr\"odinger operators", "Schrödinger operators", ["odinger operators"]),
        (r"Of Erd\H{o}s--R{\'e}nyi graphs", "Erdős–Rényi graphs", ["nyi graphs"]),
        (r"Short $\gamma$-ray bursts", "γ-ray bursts", ["ray bursts"]),
        (r"On $p$-adic fields", "p-adic fields", ["adic fields"]),
        (r"Robust $H_\infty$ control of CO$_2$", "H∞ control of CO2", ["CO"]),
        (r"On \emph{sparse} codes", "sparse codes", ["emph"]),
        (r"With $x = y^2 + \frac{a}{b}$ in rings", "rings", ["frac", "x"]),
        ("From $5 per dose to $10 for vaccines", "dose", []),
        ("The Poincar´e inequality", "Poincaré inequality", ["Poincar", "e inequality"]),
        ("A na¨ıve K¨ahler metric", "naïve Kähler metric", ["ahler metric"]),
        ("For image segmen- tation", "image segmentation", ["tation", "segmen"]),
        ("Some object- oriented code", "object-oriented code", []),
        ("Both short- and long-term memory", "long-term memory", ["shortand", "short-and"]),
        ("Free will and moral responsibility", "Free will", ["Free"]),
        ("Cycles of in vitro fertilisation", "in vitro fertilisation", ["vitro fertilisation"]),
        ("Welding of Al alloys", "Al alloys", []),
    ],
)
def test_a_name_is_a_candidate_and_its_fragments_are_not(text, term, fragments):
    candidates = list_candidates(text)
    assert term in candidates
    assert not candidates & set(fragments)
    assert compute_phrase_key(term) in " ".join(tokenise(text, "").stems)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Vector machines(SVM) learn", ["Vector machines", "SVM"]),
        ("Machine learning (ML)-based tools", ["Machine learning", "ML"]),
        ("The outcome(s) improved", ["outcome"]),
        ("They lacked vitamin D. Patients recovered.", ["vitamin D", "Patients"]),
        ("Two methods- clustering and ranking", ["clustering"]),
    ],
)
def test_punctuation_outside_a_name_separates_phrases(text, expected):
    assert list_candidates(text) >= set(expected)


def test_names_that_differ_in_their_brackets_have_different_keys():
    assert len({compute_phrase_key(name) for name in ("Cr", "Cr(VI)", "Cr(III)")}) == 3
    assert compute_phrase_key("Cr (VI)") == compute_phrase_key("Cr(VI)")
    assert compute_phrase_key("vitamin B(12)") == compute_phrase_key("vitamin B12")
    assert (
        compute_phrase_key("e. coli")
        == compute_phrase_key("E. coli")
        == compute_phrase_key("E coli")
    )


@pytest.mark.parametrize(
    "notice",
    [
        "[ABSTRACT FROM AUTHOR] Copyright of Moss Letters is the property of Fern & Sons and its "
        "content may not be copied. However, users may print it. (Copyright applies to all.)",
        "(PsycInfo Database Record (c) 2021 APA, all rights reserved)",
        "(PsycINFO Database Record",
        "(ABSTRACT TRUNCATED AT 400 WORDS)",
        "(Contains 3 tables and 2 figures.)",
        "[Figure not available: see fulltext.]",
        "J Moss Res 2011;7:12-19.",
        "Moss Lett 30:12-19, 2009. (c) 2008 Wiley-Liss, Inc.",
        "(C) The Authors. Published by SPIE under a Creative Commons licence.",
        "Supplementary materials for this article are available online.",
        "Our code is publicly available at https://example.org/moss",
    ],
)
def test_a_notice_gives_no_candidate(notice):
    assert list_candidates("", f"Mosses grow. {notice}") == {"Mosses", "grow", "Mosses grow"}


@pytest.mark.parametrize("abstract", ["Abstract not found", "[Abstract not provided]"])
def test_a_placeholder_gives_no_candidate(abstract):
    assert not list_candidates("", abstract)


@pytest.mark.parametrize(
    "text",
    [
        "We test (a) range, (b) speed and (c) IEEE 802.11 throughput in mesh networks.",
        "We study (a) floods and (b) storms. (c) 2019 Australian fires hit mesh networks.",
        "It uses (C) ACM categories for mesh networks.",
    ],
)
def test_a_third_list_item_is_not_a_copyright_notice(text):
    assert "mesh networks" in list_candidates("", text)


@pytest.mark.parametrize("piece", ["A.", "1,", "a(", "$a", "a-", "(c) "])
def test_a_long_repetition_is_tokenised_to_its_end(piece):
    """At this length, a rule that took quadratic time would not finish."""
    text = piece * 100_000 + " graph cuts"
    assert tokenise("", text).stems[-2:] == ["graph", "cut"]
    assert compute_phrase_key(text).endswith("graph cut")
