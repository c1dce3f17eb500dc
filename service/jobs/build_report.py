"""Build a report of a collection's topics. This module is slow to import."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

from keyphrase.model import Options
from keyphrase.service.files.entries import Record
from keyphrase.service.files.writers.results import RecordResult
from keyphrase.service.jobs.generation import GenerationRun
from keyphrase.service.report import exports
from keyphrase.service.report.analysis import Analysis
from keyphrase.service.report.collection import Collection
from keyphrase.service.report.html_report import render_html_report
from keyphrase.service.report.names.thesaurus import Thesaurus

RENDERER_BY_SUFFIX = {
    ".html": render_html_report,
    ".htm": render_html_report,
    ".csv": exports.export_topics_table,
    ".txt": exports.export_thesaurus,
    ".json": exports.export_vosviewer_network,
}


class ReportJob:
    """Collects records, then renders their report in any number of formats.

    An absent phrase counts if it scores at least `min_absent_score`. `thesaurus` corrects the
    merged topic names.
    """

    def __init__(self, min_absent_score: float, thesaurus: Thesaurus | None) -> None:
        self._collection, self._thesaurus = Collection(min_absent_score), thesaurus

    def add_records(self, run: GenerationRun, records: Iterable[Record], options: Options) -> None:
        """Generate results for `records` with `run` and `options`, and collect them."""
        self.add_results(run.generate_results(records, replace(options, scores=True)))

    def add_results(self, results: Iterable[RecordResult]) -> None:
        """Collect `results`, which must have scores."""
        self._collection.add(results)

    def render_report(self, suffix: str = ".html") -> bytes:
        """Return the content of a report file with `suffix`, a key of `RENDERER_BY_SUFFIX`."""
        return RENDERER_BY_SUFFIX[suffix](self._analysis)

    @cached_property
    def _analysis(self) -> Analysis:
        """The merged topics of the records that were added, computed at first use."""
        return Analysis(self._collection, self._thesaurus)
