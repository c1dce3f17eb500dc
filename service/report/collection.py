"""Collect records and their results as papers, each with its keywords and the model's phrases."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import PurePath

from keyphrase.model import InputError, Paper, Result
from keyphrase.model.bundle.languages import get_shipped_language
from keyphrase.model.text.cleaning import clean_text
from keyphrase.model.text.matching import compute_phrase_key
from keyphrase.service.files.entries import Record
from keyphrase.service.files.keywords import pair_with_separator
from keyphrase.service.files.readers.labels import get_default_label_separator
from keyphrase.service.files.readers.source import Source, replace_control_characters
from keyphrase.service.files.writers.results import RecordResult
from keyphrase.service.report.duplicates import DuplicateIndex, PaperIdentity
from keyphrase.service.report.metadata import Metadata, extract_metadata, parse_keyword_cells
from keyphrase.service.report.names.merging import Spellings
from keyphrase.service.report.names.thesaurus import Thesaurus

# Bit flags for the origin of a paper's topic.
RECORD_KEYWORD, PRESENT, ABSENT = 1, 2, 4
_MAX_TITLE_LENGTH, _MAX_KEYWORD_LENGTH = 300, 200
_PLAIN_WORDS = re.compile(r"(?:\w++(?:[,:]? |-|$))++(?<=\w)")  # these need no cleaning
_LONG_WORD = re.compile("[A-Z]{7}")


@dataclass(slots=True, eq=False)
class CollectedPaper:
    """A distinct paper, which may come from several duplicate records."""

    title: str
    year: int | None
    doi: str
    origins: dict[str, int] = field(default_factory=dict)  # origin flags by spelling


@dataclass(slots=True)
class _PendingKeywords:
    """A record's keyword cells, buffered until its file's separator is known."""

    paper: CollectedPaper
    metadata: Metadata
    language: str | None
    abstract: str | None  # stored only if the keywords are all upper case


class Collection:
    """The distinct papers of one or more files, and the spellings of their topics.

    An absent phrase counts if its score is at least `min_absent_score`. If that is above 0, the
    results must have scores.
    """

    def __init__(self, min_absent_score: float) -> None:
        self.papers: list[CollectedPaper] = []
        self.spellings = Spellings()
        self.files: list[str] = []
        self.duplicate_count = self.error_count = 0
        self.model = ""
        self._min_absent_score = min_absent_score
        self._duplicate_index = DuplicateIndex[CollectedPaper]()

    def add(self, results: Iterable[RecordResult]) -> None:
        """Add all of `results` to the collection."""
        deque(self.iter_added(results), maxlen=0)

    def iter_added(self, results: Iterable[RecordResult]) -> Iterator[RecordResult]:
        """Yield each of `results` after adding it to the collection."""
        for source, file_results in groupby(results, lambda item: item.record.entry.source):
            self.files.append(PurePath(source.name).name)
            pending, default_separator = list[_PendingKeywords](), None
            for record, result in file_results:
                if isinstance(result, InputError):
                    self.error_count += 1
                else:
                    default_separator = (
                        default_separator if pending else get_default_label_separator(record)
                    )
                    pending.append(self._add_record(record, result))
                yield RecordResult(record, result)
            self._add_file_keywords(pending, source, default_separator)

    def resolve_names(self, thesaurus: Thesaurus | None) -> dict[str, str]:
        """Return the topic name of each spelling, except those that `thesaurus` drops."""
        names = self.spellings.resolve_names()
        return thesaurus.correct_names(names, self.spellings) if thesaurus else names

    def _add_record(self, record: Record, result: Result) -> _PendingKeywords:
        """Count the phrases of `result` for the paper of `record`, and return its keywords."""
        metadata, text, self.model = extract_metadata(record), record.paper, result.model
        paper = self._register_paper(text, metadata)
        language = result.language
        confident = [
            phrase for phrase in result.absent if (phrase.score or 0) >= self._min_absent_score
        ]
        for origin, phrases in ((PRESENT, result.present), (ABSENT, confident)):
            for phrase in phrases:
                key = None if language == "en" else phrase.key
                self._count_spelling(paper, normalise_phrase_case(phrase.text, text), origin, key)
        is_upper_case = _is_upper_case_text(str(metadata.keyword_cells))
        return _PendingKeywords(paper, metadata, language, text.abstract if is_upper_case else None)

    def _register_paper(self, text: Paper, metadata: Metadata) -> CollectedPaper:
        """Return the collected paper for `text` and `metadata`, adding it if it is no duplicate."""
        year, doi, title = metadata.year, metadata.doi, _clean_text(text.title)
        new_paper = CollectedPaper(
            _normalise_whitespace((text.title or text.abstract)[:_MAX_TITLE_LENGTH]), year, doi
        )
        paper = self._duplicate_index.find_or_add(
            PaperIdentity.from_fields(title, text.abstract, year, doi), new_paper
        )
        if paper is new_paper:
            self.papers.append(new_paper)
        else:
            self.duplicate_count += 1
            paper.year, paper.doi = paper.year or year, paper.doi or doi
        self.spellings.abbreviations.learn((title, text.abstract))
        self.spellings.letter_case.learn(text.abstract)
        return paper

    def _add_file_keywords(
        self, rows: list[_PendingKeywords], source: Source, default_separator: str | None
    ) -> None:
        """Detect the keyword separator of the file `source`, and count the keywords of `rows`."""
        for index, separator in pair_with_separator(
            range(len(rows)),
            lambda index: rows[index].metadata.keyword_cells,
            source,
            default_separator,
        ):
            self._add_record_keywords(rows[index], separator)

    def _add_record_keywords(self, pending: _PendingKeywords, separator: str) -> None:
        """Count the keywords of `pending`, split at `separator`, except generated ones."""
        parsed = parse_keyword_cells(pending.metadata.keyword_cells, separator)
        cleaned = (
            _clean_text(text) for text in parsed if text not in pending.metadata.generated_keywords
        )
        keywords = [part.strip() for text in cleaned for part in text.split(";")]
        self.spellings.abbreviations.learn(keywords)
        for keyword in keywords:
            if len(keyword) <= _MAX_KEYWORD_LENGTH and any(map(str.isalnum, keyword)):
                if pending.abstract is not None:
                    keyword = _lower_non_acronyms(keyword, pending.abstract)
                key = (
                    None
                    if pending.language == "en"
                    else compute_phrase_key(keyword, get_shipped_language(pending.language))
                )
                self._count_spelling(pending.paper, keyword, RECORD_KEYWORD, key)

    def _count_spelling(
        self, paper: CollectedPaper, spelling: str, origin: int, key: str | None
    ) -> None:
        """Record that `paper` has `spelling` from `origin`. `key` is None for English."""
        if not (previous_origins := paper.origins.get(spelling, 0)):
            self.spellings.add(spelling, key)
        paper.origins[spelling] = previous_origins | origin


def normalise_phrase_case(phrase: str, paper: Paper) -> str:
    """Return the spelling under which a collection counts the model's `phrase` from `paper`."""
    return (
        _lower_non_acronyms(phrase, paper.abstract) if _is_upper_case_text(paper.title) else phrase
    )


def _clean_text(text: str) -> str:
    """Return `text` on one line, without markup."""
    return text if _PLAIN_WORDS.fullmatch(text) else _normalise_whitespace(clean_text(text).text)


def _normalise_whitespace(text: str) -> str:
    """Return `text` on one line, without control characters or undecodable bytes."""
    if not text.isprintable():
        text = replace_control_characters(text).encode(errors="replace").decode()
    return " ".join(text.split())


def _is_upper_case_text(text: str) -> bool:
    """Return True if `text` is upper case, as some databases export whole fields.

    It must contain a long word, which distinguishes it from a list of acronyms.
    """
    return text.isupper() and bool(_LONG_WORD.search(text))


def _lower_non_acronyms(phrase: str, abstract: str) -> str:
    """Return `phrase` lower-cased if it is all upper case, except for its acronyms.

    A word is an acronym if `abstract` has it in upper case too.
    """
    if not phrase.isupper():
        return phrase
    has_case_information = not abstract.isupper()
    return " ".join(
        word if has_case_information and word in abstract else word.lower()
        for word in phrase.split()
    )
