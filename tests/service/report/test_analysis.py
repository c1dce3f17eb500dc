"""Counting papers and topics, and finding trends and clusters."""

import random

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from strategies import messy_text

from keyphrase.service.report import exports
from keyphrase.service.report.analysis import Analysis
from keyphrase.service.report.collection import ABSENT, PRESENT, RECORD_KEYWORD
from keyphrase.service.report.network import build_network
from keyphrase.service.report.topics import Topic
from keyphrase.service.report.trends import find_trends

ANY_TEXT = st.one_of(messy_text, st.text(st.characters(), max_size=30), st.just("a\ud800 (AB) b"))
TITLE = "Survival of barn owls in a changing farmland"


def make_topics(papers_by_name):
    topics = (
        Topic(name, [name], dict.fromkeys(papers, RECORD_KEYWORD))
        for name, papers in papers_by_name.items()
    )
    return sorted(topics, key=lambda topic: -len(topic.papers))


def test_a_paper_counts_once_with_its_origins_and_without_low_scoring_phrases(build_collection):
    absent = {"ecology": 0.2, "EM algorithm": 0.19}
    records = [
        {"keywords": "Owls; voles", "present": ["owl"], "absent": absent},
        {"present": ["owl"]},
    ]
    papers_by_topic = {
        topic.name: topic.papers for topic in Analysis(build_collection(records)).topics
    }
    assert papers_by_topic == {
        "owl": {0: RECORD_KEYWORD | PRESENT, 1: PRESENT},
        "voles": {0: RECORD_KEYWORD},
        "ecology": {0: ABSENT},
    }


def test_keywords_added_by_an_earlier_run_are_not_record_keywords(build_collection):
    ris = (
        "TY  - JOUR\nTI  - Owls\nKW  - owls\nKW  - diet\nN1  - Keywords added by a-1: diet\nER  -\n"
    )
    assert build_collection((ris, "a.ris")).papers[0].origins == {"owls": RECORD_KEYWORD}


def test_upper_case_keywords_are_lowered_except_for_acronyms(build_collection):
    record = {"abstract": "We map fish with GIS.", "keywords": "FISH; GIS MAPPING"}
    assert list(build_collection([record]).papers[0].origins) == ["fish", "GIS mapping"]


@pytest.mark.parametrize(
    ("first", "second", "paper_count"),
    [
        (
            {"doi": "10.1234/A"},
            {"doi": "https://doi.org/10.1234/a", "title": f"{TITLE}: a review"},
            1,
        ),
        (
            {"year": 2019},
            {"year": 2020, "title": f"<i>{TITLE.upper()}</i>.", "doi": "10.1234/a"},
            1,
        ),
        (
            {"title": "Owls", "abstract": "They hunt."},
            {"title": "Owls", "abstract": "They hunt"},
            1,
        ),
        ({"year": 2010}, {"year": 2020}, 2),
        ({"doi": "10.1234/a"}, {"doi": "10.1234/b"}, 2),
        ({"doi": "10.1234/meeting"}, {"doi": "10.1234/meeting", "title": "Diet of foxes"}, 2),
        ({"title": "Editorial", "abstract": "On owls."}, {"title": "Editorial"}, 2),
    ],
)
def test_duplicates_count_once_and_merge_their_keywords(
    build_collection, first, second, paper_count
):
    files = (
        [{"title": TITLE, "keywords": [keyword]} | fields]
        for keyword, fields in (("owl", first), ("vole", second))
    )
    collection = build_collection(*files)
    assert (len(collection.papers), collection.duplicate_count) == (paper_count, 2 - paper_count)
    assert [spelling for paper in collection.papers for spelling in paper.origins] == [
        "owl",
        "vole",
    ]


@pytest.mark.parametrize(
    ("fields", "year"),
    [
        ({"Year": 2019.0}, 2019),
        ({"DP": "EBSCOhost", "Y1": "2019/03//"}, 2019),
        ({"issued": {"date-parts": [[2019, 3]]}}, 2019),
        ({"Date": "14.03.2019"}, 2019),
        ({"publication_date": "20190314"}, 2019),
        ({"Year": "in press"}, None),
    ],
)
def test_the_year_is_extracted(build_collection, fields, year):
    assert build_collection([fields]).papers[0].year == year


def test_trends_are_detected_but_not_in_noise_or_growing_keyword_lists():
    rng = random.Random(1)
    years = [rng.randrange(2000, 2020) for _ in range(2000)]

    def sample_papers(probability):
        return [
            paper for paper, year in enumerate(years) if rng.random() < probability(year - 2000)
        ]

    steady = {f"steady {n}": sample_papers(lambda _: 0.02) for n in range(200)}
    trending = {
        "up": sample_papers(lambda t: 0.005 * t),
        "down": sample_papers(lambda t: 0.1 - 0.005 * t),
    }
    topics = make_topics(steady | trending)
    assert {topics[t].name: z > 0 for t, z in find_trends(topics, years)} == {
        "up": True,
        "down": False,
    }
    all_growing = make_topics({str(n): sample_papers(lambda t: 0.004 * t) for n in range(100)})
    assert find_trends(all_growing, years) == []
    assert find_trends(topics, [2020] * 1999 + [None]) == []


def test_cooccurring_topics_share_a_cluster_and_are_adjacent_in_the_layout():
    rng = random.Random(1)
    fields = {"a": range(100), "b": range(95, 200)}
    topics = make_topics(
        {
            f"{field}{n}": rng.sample(papers, 30)
            for field, papers in fields.items()
            for n in range(6)
        }
    )
    nodes, links = build_network(topics)
    assert len({(topics[node.topic].name[0], node.cluster) for node in nodes}) == 2
    for node in nodes:
        _, nearest = sorted(
            nodes, key=lambda other: (other.x - node.x) ** 2 + (other.y - node.y) ** 2
        )[:2]
        assert nearest.cluster == node.cluster
    assert len(nodes) == 12 and len(links) >= 30
    assert all(n == len(topics[a].papers.keys() & topics[b].papers) for a, b, n, _ in links)
    assert build_network(make_topics({"a": [1], "b": [2]})) == ([], [])


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(ANY_TEXT, st.lists(ANY_TEXT, max_size=4))
def test_any_text_can_be_exported(build_collection, shipped, abstract, keywords):
    present = [phrase.text for phrase in shipped.generate(f"Owls of {abstract}").present]
    record = {"abstract": abstract.encode(errors="replace").decode(), "present": present}
    analysis = Analysis(build_collection([record | {"keywords": [*keywords, "owl", "owls"]}]))
    assert analysis.topics and len(exports.export_thesaurus(analysis).splitlines()) > 1
    assert len(exports.export_topics_table(analysis).splitlines()) == 1 + len(analysis.topics)
    assert all(line.count(b"\t") == 1 for line in exports.export_thesaurus(analysis).splitlines())
