"""A record's result, and the selection of the keywords that writers add to it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, groupby
from typing import NamedTuple

from keyphrase.model import InputError, Result
from keyphrase.model.errors import Option
from keyphrase.service.files.entries import Record
from keyphrase.service.files.keywords import split_keywords

DSPACE_AUTHORITY = "::"  # as in label::id::confidence


class RecordResult(NamedTuple):
    """An input record with the model's result for it, or its error."""

    record: Record
    result: Result | InputError


@dataclass(frozen=True)
class WriteOptions:
    """The user's output options."""

    format: str
    into: str | None = None  # the column or field that the phrases are added to
    only_empty: bool = False
    scores: bool = False
    min_absent_score: float = 0  # applies to phrases merged into existing keywords
    # The vocabulary's thesaurus code (MARC $2). If set, subjects are added instead of phrases.
    subjects: str | None = None

    def select_new_keywords(
        self, result: Result | InputError, existing: Iterable[str]
    ) -> list[str]:
        """Return the phrases or subject labels in `result` to append to the `existing` keywords.

        Duplicates of `existing` are omitted. The list is empty for an error, or if `only_empty` is
        set and there are existing keywords.
        """
        from keyphrase.model.text.matching import compute_phrase_key  # imports numpy, slowly

        if self.subjects:
            existing = (keyword.partition(DSPACE_AUTHORITY)[0] for keyword in existing)
        existing_keys = set(map(compute_phrase_key, existing))
        if isinstance(result, InputError) or (existing_keys and self.only_empty):
            return []
        if result.subjects is not None:
            labels = dict.fromkeys(subject.label for subject in result.subjects)
            return [label for label in labels if compute_phrase_key(label) not in existing_keys]
        absent = [
            phrase for phrase in result.absent if (phrase.score or 0) >= self.min_absent_score
        ]
        phrases = result.present + absent
        return [
            phrase.text
            for phrase in phrases
            if existing_keys.isdisjoint((phrase.key, compute_phrase_key(phrase.text)))
        ]


def format_provenance(result: Result | InputError, keywords: list[str]) -> str:
    """Return a note that lists the added `keywords` and the model that produced `result`."""
    assert isinstance(result, Result)
    if result.subjects is None:
        return f"Keywords added by {result.model}: {'; '.join(keywords)}"
    ids = get_subject_ids(result)
    subjects = (f"{label} <{ids[label]}>" if label in ids else label for label in keywords)
    return f"Subjects added by {result.model}: {'; '.join(subjects)}"


def get_subject_ids(result: Result | InputError) -> dict[str, str]:
    """Return the subject ids in `result` by label. Terms from a plain list have no ids."""
    subjects = result.subjects or [] if isinstance(result, Result) else []
    return {
        subject.label: subject.id for subject in reversed(subjects) if subject.id != subject.label
    }


def filter_unsplittable(
    keywords: list[str], separator: str, record_result: RecordResult
) -> list[str]:
    """Return the `keywords` that `separator` would not split when they are read back.

    The user is warned of every subject of `record_result` that is dropped.
    """
    kept_keywords = [
        keyword for keyword in keywords if len(split_keywords(keyword, separator)) == 1
    ]
    for label in keywords if getattr(record_result.result, "subjects", None) else ():
        if label not in kept_keywords:
            entry = record_result.record.entry
            entry.source.options.notify(
                t"{entry.location}: {label!r} is left out because it contains the separator "
                t"{separator.strip()!r}; choose another field with {Option('into')}"
            )
    return kept_keywords


def peek_first(items: Iterable[RecordResult]) -> tuple[RecordResult | None, Iterator[RecordResult]]:
    """Return the first of `items`, or None, and an iterator over all of them."""
    first = next(items := iter(items), None)
    return first, chain([first] if first else [], items)


def group_by_source(
    results: Iterable[RecordResult],
) -> Iterator[tuple[Record, Iterator[RecordResult]]]:
    """Yield the first record of each input file in `results`, with all of that file's results."""
    for _, file_results in groupby(
        results, lambda record_result: record_result.record.entry.source
    ):
        first = next(file_results)
        yield first.record, chain([first], file_results)  # noqa: B031 (`next` took only one)
