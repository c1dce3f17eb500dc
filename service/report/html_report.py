"""The report as one HTML file, which embeds its data, its scripts and the other exports."""

import gzip
from base64 import b64encode
from html import escape
from string import Template

from keyphrase.service.payloads import serialize_json
from keyphrase.service.report import exports
from keyphrase.service.report.analysis import Analysis
from keyphrase.service.report.assets import (
    PAGE_DIRECTORY,
    compute_script_hashes,
    list_scripts,
    read_asset,
)
from keyphrase.service.report.trends import FALSE_DISCOVERY_RATE, MIN_PAPERS

_MAX_NOSCRIPT_TOPICS = 100
_MAX_FILE_NAMES = 3
_DOWNLOADS = {
    "topics.csv": exports.export_topics_table,
    "thesaurus.txt": exports.export_thesaurus,
    "network.json": exports.export_vosviewer_network,
}


def render_html_report(analysis: Analysis) -> bytes:
    """Return the report on `analysis` as a self-contained HTML page."""
    payloads = {"data": serialize_json(_build_page_data(analysis))}
    payloads |= {name: export(analysis) for name, export in _DOWNLOADS.items()}
    top_topics = analysis.topics[:_MAX_NOSCRIPT_TOPICS]
    page = Template(read_asset(PAGE_DIRECTORY / "report.html")).substitute(
        hashes=compute_script_hashes(),
        style=read_asset(PAGE_DIRECTORY / "report.css"),
        files=escape(_format_file_names(analysis.collection.files)),
        summary=escape(_format_summary(analysis)),
        model=escape(analysis.collection.model),
        min_papers=MIN_PAPERS,
        false_discoveries=f"{FALSE_DISCOVERY_RATE:.0%}",
        leading="".join(
            f"<li>{escape(topic.name)}: {len(topic.papers)}</li>" for topic in top_topics
        ),
        packed="\n".join(_embed_payload(name, content) for name, content in payloads.items()),
        scripts="\n".join(f"<script>{read_asset(path)}</script>" for path in list_scripts()),
    )
    return page.encode(errors="replace")


def _build_page_data(analysis: Analysis) -> dict[str, object]:
    """Return the data of `analysis` that the page's script reads.

    It is columnar, which compresses and parses far faster than one object per topic.
    """
    papers, topics, network = analysis.collection.papers, analysis.topics, analysis.network
    paper_counts = analysis.collection.spellings.paper_counts
    return {
        "titles": [paper.title for paper in papers],
        "years": analysis.years,
        "dois": [paper.doi.encode(errors="replace").decode() for paper in papers],
        "names": [topic.name for topic in topics],
        # A mention is a paper's index, shifted left of the three origin flags.
        "mentions": [
            [index << 3 | origin for index, origin in topic.papers.items()] for topic in topics
        ],
        "spellings": {
            str(index): [(spelling, paper_counts[spelling]) for spelling in topic.spellings]
            for index, topic in enumerate(topics)
            if topic.spellings != [topic.name]
        },
        "trends": [trend._asdict() for trend in analysis.trends],
        "nodes": [node._asdict() for node in network.nodes],
        "links": [(link.source, link.target) for link in network.links if link.is_strong],
    }


def _embed_payload(name: str, content: bytes) -> str:
    """Return a script element with the id `name` that contains `content`, gzipped, in Base64.

    The encoding also prevents user text from being parsed as markup.
    """
    text = b64encode(gzip.compress(content, compresslevel=1, mtime=0)).decode()
    return f'<script type="application/gzip" id="{name}">{text}</script>'


def _format_file_names(names: list[str]) -> str:
    """Return the first few of `names`, and the number of those omitted."""
    omitted_count = len(names) - _MAX_FILE_NAMES
    return ", ".join(names[:_MAX_FILE_NAMES]) + (
        f" and {omitted_count:,} more" if omitted_count > 0 else ""
    )


def _format_summary(analysis: Analysis) -> str:
    """Return sentences that count the papers, topics, duplicates and errors of `analysis`."""
    collection, years = analysis.collection, [*filter(None, analysis.years)]
    year_range = " to ".join(map(str, sorted({min(years), max(years)}))) if years else ""
    papers = _format_count(len(collection.papers), "paper") + (year_range and f" from {year_range}")
    sentences = [f"{papers}, with {_format_count(len(analysis.topics), 'topic')}."]
    if collection.duplicate_count:
        sentences.append(
            f"{_format_count(collection.duplicate_count, 'duplicate record')} counted once."
        )
    if collection.error_count:
        sentences.append(f"{_format_count(collection.error_count, 'record')} could not be read.")
    if years and (undated_count := len(analysis.years) - len(years)):
        sentences.append(f"{_format_count(undated_count, 'paper')} with no year.")
    return " ".join(sentences)


def _format_count(count: int, noun: str) -> str:
    """Return `count` followed by `noun`, in the plural unless `count` is 1."""
    return f"{count:,} {noun}{'s' * (count != 1)}"
