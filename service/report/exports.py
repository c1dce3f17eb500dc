"""Export a report's contents as files for other programs."""

import csv
import io
from collections.abc import Iterable, Sequence
from statistics import fmean

from keyphrase.service.files.formats.tables.delimited import escape_formula
from keyphrase.service.payloads import serialize_json
from keyphrase.service.report.analysis import Analysis
from keyphrase.service.report.collection import ABSENT, PRESENT, RECORD_KEYWORD
from keyphrase.service.report.names.thesaurus import HEADER, list_merges
from keyphrase.service.report.network import Node


def export_topics_table(analysis: Analysis) -> bytes:
    """Return the topics of `analysis` as CSV, one row per topic, most frequent first."""
    trends = {topic: "rising" if z > 0 else "falling" for topic, z in analysis.trends}
    rows = (
        (
            escape_formula(topic.name),
            len(topic.papers),
            ";".join(map(escape_formula, topic.spellings)),
            topic.count_papers_from(RECORD_KEYWORD),
            topic.count_papers_from(PRESENT | ABSENT),
            trends.get(index, ""),
        )
        for index, topic in enumerate(analysis.topics)
    )
    header = "topic", "papers", "spellings", "from_own_keywords", "from_model", "trend"
    return _format_table(header, rows, ",").encode("utf-8-sig")  # Excel needs the BOM for UTF-8


def export_thesaurus(analysis: Analysis) -> bytes:
    """Return the merges of `analysis` as a VOSviewer thesaurus, which is tab-separated.

    The merges of the most frequent topics come first, and the dropped spellings last.
    """
    spellings = analysis.collection.spellings
    names = {spelling: topic.name for topic in analysis.topics for spelling in topic.spellings}
    names |= {spelling: "" for spelling in spellings.paper_counts if spelling not in names}
    rows = list_merges(names).items()
    return _format_table(
        HEADER, ((escape_formula(label), escape_formula(name)) for label, name in rows), "\t"
    ).encode()


def export_vosviewer_network(analysis: Analysis) -> bytes:
    """Return the network of `analysis` as VOSviewer JSON.

    Items have no `description`, because VOSviewer would render it as HTML.
    """
    nodes, links = analysis.network
    items = [_build_item(node, analysis) for node in nodes]
    pairs = [
        {"source_id": source + 1, "target_id": target + 1, "strength": paper_count}
        for source, target, paper_count, _ in links
    ]
    return serialize_json({"network": {"items": items, "links": pairs}})


def _build_item(node: Node, analysis: Analysis) -> dict[str, object]:
    """Return the VOSviewer item for `node`, one of the nodes of `analysis`."""
    topic = analysis.topics[node.topic]
    item = {"id": node.topic + 1, "label": topic.name, "x": node.x, "y": node.y}
    item |= {"cluster": node.cluster, "weights": {"Occurrences": len(topic.papers)}}
    if years := [year for paper in topic.papers if (year := analysis.years[paper])]:
        item["scores"] = {"Avg. pub. year": round(fmean(years), 2)}
    return item


def _format_table(header: Sequence[str], rows: Iterable[Sequence[object]], delimiter: str) -> str:
    """Return `header` and `rows` as text, with cells separated by `delimiter`."""
    writer = csv.writer(text := io.StringIO(), delimiter=delimiter)
    writer.writerow(header)
    writer.writerows(rows)
    return text.getvalue()
