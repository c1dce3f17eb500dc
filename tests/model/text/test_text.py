import pytest
from hypothesis import given
from hypothesis import strategies as st
from spans import list_candidates
from strategies import messy_text

from keyphrase.model.text.matching import can_be_absent, compute_phrase_key, find_occurrences
from keyphrase.model.text.tokens import stem_phrase, tokenise


def slice_occurrences(text, phrase):
    """Return the substring of `text` at each occurrence of `phrase`."""
    tokens, stems = tokenise("", text), stem_phrase(phrase)
    spans = [
        tokens.get_span(start_index, len(stems)) for start_index in find_occurrences(tokens, stems)
    ]
    return [text[span.start : span.end] for span in spans]


@pytest.mark.parametrize(
    ("text", "phrase", "expected"),
    [
        ("The valve we replace leaks", "valve replace", []),
        ("🙂 İstanbul graph cuts beat older graph cuts", "graph cut", ["graph cuts"] * 2),
        ("🙂 İstanbul graph cuts", "istanbul", ["İstanbul"]),
        (
            "Sensor networks: a sensor network",
            "sensor network",
            ["Sensor networks", "sensor network"],
        ),
        ("The organization of organ donation", "organ", ["organ"]),
        ("Type 1 and type 2 diabetes", "type 1", ["Type 1"]),
        ("IL-6 and IL levels", "IL", ["IL"]),
        (
            "Crohn’s disease, Crohn's disease",
            "crohn's disease",
            ["Crohn’s disease", "Crohn's disease"],
        ),
        ("Navier–Stokes or Navier Stokes", "navier-stokes", ["Navier–Stokes", "Navier Stokes"]),
        ("Non-convex optimisation", "convex optimisation", []),
        ("We use a kalman filter", "Kalman Filter", ["kalman filter"]),
        ("IT matters, and it pays", "IT", ["IT"]),
        ("An efﬁcient classiﬁer", "efficient classifier", ["efﬁcient classiﬁer"]),
        (
            "Convex opti\u00admi-\r\nsation",
            "convex optimisation",
            ["Convex opti\u00admi-\r\nsation"],
        ),
        ("Some object-\noriented code", "object oriented", ["object-\noriented"]),
        ("A data-\nset", "dataset", ["data-\nset"]),
        ("On COVID-\n19", "covid-19", ["COVID-\n19"]),
        ("Of <i>Aedes</i> bites", "aedes bite", ["Aedes</i> bites"]),
        ("CO<sub>2</sub> capture", "CO2 capture", ["CO<sub>2</sub> capture"]),
        ("On R&amp;D", "R&D", ["R&amp;D"]),
        ("A nai\u0308ve model", "naïve model", ["nai\u0308ve model"]),
        ("graph\r\n  cuts", "graph cuts", ["graph\r\n  cuts"]),
        ("graph\n\ncuts", "graph cuts", []),
        ("data\U0010fffd\0\ud800mining", "mining", ["mining"]),
    ],
)
def test_occurrences_slice_the_original_text(text, phrase, expected):
    assert slice_occurrences(text, phrase) == expected


@pytest.mark.parametrize(
    ("text", "expected", "unexpected"),
    [
        ("PostgreSQL on NVMe", ["PostgreSQL", "NVMe"], ["on NVMe"]),
        ("Speech speech speech coding", ["speech coding"], ["speech speech coding"]),
        ("IL-6 levels in COVID-19", ["IL-6", "COVID-19"], ["IL", "COVID", "6 levels", "19"]),
        ("COVID-19-related 5-HT k-means", ["COVID-19", "5-HT", "k-means"], ["HT", "means"]),
        ("R&D spending on C++ and AI in the EU", ["R&D", "C++", "AI", "EU"], ["C", "R", "D"]),
        ("C#, .NET, Node.js, A*, CD4+", ["C#", ".NET", "Node.js", "A*", "CD4+"], ["NET", "CD4"]),
        ("I/O in Web 2.0; US IT; vitamin A", ["I/O", "Web 2.0", "US", "vitamin A"], ["Web 2", "O"]),
        ("Non-convex optimisation", ["Non-convex optimisation"], ["convex optimisation", "Non"]),
        ("non convex sets", ["non convex sets"], ["convex sets"]),
        ("Self-supervised sugar-free", ["Self-supervised", "sugar-free"], ["supervised", "sugar"]),
        ("deep learning-based in-memory", ["deep learning", "in-memory"], ["in"]),
        ("state-of-the-art", ["state-of-the-art"], ["state-of", "the-art", "state-of-the"]),
        ("a <digit> b <unk> c", [], ["digit", "<digit>", "unk"]),
        ("p<q and r>s or \\emph{tries}", ["tries"], ["emph"]),
    ],
)
def test_candidates_are_whole_terms(text, expected, unexpected):
    candidates = list_candidates(text)
    assert candidates >= set(expected)
    assert not candidates & set(unexpected)


@pytest.mark.parametrize(
    "gap", [" -- ", "--", " - ", "—", " – ", ", ", ". ", " (", "\0", "<br>", " / "]
)
def test_no_phrase_crosses_punctuation(gap):
    expected = {"cache", "misses", "cache misses", "branch", "prediction", "branch prediction"}
    assert list_candidates("", f"cache misses{gap}branch prediction") == expected


def test_no_phrase_runs_from_the_title_into_the_abstract():
    assert list_candidates("Graph", "cuts") == {"Graph", "cuts"}


@pytest.mark.parametrize(
    "template",
    [
        "{} © 2019 Elsevier Ltd. All rights reserved.",
        "{} (C) 2004 Elsevier B.V. All rights reserved.",
        "{} Copyright © 2020 by the authors. Licensee MDPI, Basel, Switzerland.",
        "{} Crown Copyright (c) 2011 Published by Elsevier Inc.",
        "{} © Springer Nature Switzerland AG 2021.",
        "{} All rights reserved.",
        "© 2019 Elsevier Ltd. All rights reserved. {}",
        "© 2018 IEEE. {}",
        "© 2016 Elsevier Ltd {}",
        "Design/methodology/approach: {}",
        "Design/methodology/approach {}",
        "Purpose – {}",
        "BACKGROUND AND AIMS: {}",
        "Materials and Methods. {}",
        "Abstract—{}",
        "Background\n{}",
        "<h4>Results</h4><p>{}</p>",
        "{} https://example.org/graph-cuts",
    ],
)
def test_boilerplate_leaves_the_clean_text(template):
    text = "We survey graph cuts. Originality matters."
    expected = "t . we survey graph cut . originality matter .".split()
    assert tokenise("T", template.format(text)).stems == tokenise("T", text).stems == expected


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("Copyright law shapes music sampling.", "Copyright law"),
        ("We compare (b) 2018 and (c) 2019 rainfall records.", "rainfall records"),
        ("A guide exists. Published by NICE, it covers asthma.", "asthma"),
        ("Background subtraction finds objects.", "Background subtraction"),
        ("Design patterns: a survey.", "Design patterns"),
    ],
)
def test_text_that_only_resembles_boilerplate_is_kept(text, kept):
    assert kept in list_candidates("", text)


@pytest.mark.parametrize("abstract", ["n/a", "N/A.", "[No abstract available]", "It is so.", "42"])
def test_a_text_with_no_content_gives_no_candidates(abstract):
    assert list_candidates("—", abstract) == set()


@pytest.mark.parametrize(
    ("spellings", "key"),
    [
        (["Adaptive queries", "ADAPTIVE QUERY", "adaptive-query"], "adaptive query"),
        (["non-linear systems", "Non linear system", "nonlinear system"], "nonlinear system"),
        (["E-mails", "email", "e mail"], "email"),
        (["GPUs", "gpu"], "gpu"),
        (["caches", "cache"], "cache"),
        (["approaches", "approach"], "approach"),
        (["data analyses", "data analysis"], "data analysis"),
        (["viruses", "virus"], "virus"),
        (["biases", "bias"], "bias"),
        (["hypotheses", "hypothesis"], "hypothesis"),
        (["matrices", "matrix"], "matrix"),
        (["time series"], "time series"),
        (["Affective Computing"], "affective computing"),
    ],
)
def test_spellings_share_a_readable_key(spellings, key):
    assert {compute_phrase_key(spelling) for spelling in spellings} == {key}


@pytest.mark.parametrize(
    ("a", "b"),
    [("organ", "organization"), ("AIDS", "aid"), ("news", "new"), ("C", "C++"), ("GPS", "GP")],
)
def test_different_words_keep_different_keys(a, b):
    assert compute_phrase_key(a) != compute_phrase_key(b)


@pytest.mark.parametrize(
    ("phrase", "allowed"),
    [
        ("machine learning", True),
        ("convex optimisation", False),
        ("COVID", False),
        ("Crohn", False),
        ("speech speech", False),
        ("theory of", False),
    ],
)
def test_an_absent_phrase_is_not_a_fragment_of_the_text(phrase, allowed):
    tokens = tokenise("Non-convex optimisation for COVID-19 and Crohn's disease", "")
    assert can_be_absent(tokens, stem_phrase(phrase)) is allowed


@given(messy_text, messy_text)
def test_spans_stay_in_order_and_inside_any_text(title, abstract):
    abstract = f"Graph cuts. {abstract}"
    tokens = tokenise(title, abstract)
    words = [index for index, stem in enumerate(tokens.stems) if any(map(str.isalnum, stem))]
    spans = [tokens.get_span(index, 1) for index in words]
    assert spans
    for field, text in (("title", title), ("abstract", abstract)):
        offsets = [(span.start, span.end) for span in spans if span.field == field]
        assert offsets == sorted(offsets)
        assert all(0 <= start < end <= len(text) for start, end in offsets)


@given(
    st.lists(st.sampled_from("non pre e mail graph cuts IL 6 and co design".split()), min_size=1)
)
def test_case_and_hyphens_never_change_a_key(words):
    assert (
        compute_phrase_key("-".join(words).upper())
        == compute_phrase_key(" ".join(words).lower())
        != ""
    )
