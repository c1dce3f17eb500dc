"""Resolve records' labels to a vocabulary's concepts, for training and for evaluation."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace

from keyphrase.model import KeyphraseError, Paper
from keyphrase.model.errors import Option
from keyphrase.model.subjects.concepts import Concept
from keyphrase.training.subjects.label_resolution import LabelResolver

_MAX_LABELS_SHOWN = 10


def resolve_subject_labels(
    papers: Iterable[Paper], concepts: list[Concept], notify: Callable[[str], None]
) -> tuple[list[tuple[Paper, list[int]]], int, Counter[str]]:
    """Resolve the labels of `papers` to indices into `concepts`; raise if no label resolves.

    Return the papers that have subjects, each with those indices; the number of papers that have
    none; and the counts of the labels that match no concept, or several. `notify` receives a
    summary of those labels.
    """
    resolver, records, skipped_count = LabelResolver(concepts), [], 0
    for paper in papers:
        if subjects := resolver.resolve_labels(paper.keyphrases):
            records.append((replace(paper, keyphrases=()), subjects))
        skipped_count += not subjects
    if unresolved := resolver.unresolved_counts:
        counts = unresolved.most_common(_MAX_LABELS_SHOWN)
        examples = "; ".join(f"{label[:80]} ({count:,})" for label, count in counts)
        notify(
            f"{len(unresolved):,} labels, used {unresolved.total():,} times, match no concept of "
            f"the vocabulary, or several: {examples}" + "; ..." * (len(unresolved) > len(counts))
        )
    if not records:
        raise KeyphraseError(
            t"no record has a subject from the vocabulary; "
            t"{Option('label_column')} names their field"
        )
    return records, skipped_count, unresolved
