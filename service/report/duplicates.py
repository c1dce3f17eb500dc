"""Detect records that describe the same paper, as in exports from overlapping databases."""

import re
import unicodedata
from typing import NamedTuple

_NOT_LETTERS = re.compile(r"[\W_]+")
_MIN_DISTINCTIVE_TITLE_LENGTH = 30  # in letters; many papers share shorter titles, as "Editorial"
_ABSTRACT_PREFIX_LENGTH = 120  # in characters; databases append their copyright notices later
_MAX_COMPARISONS = 20  # among the papers that share a title or a DOI


class PaperIdentity(NamedTuple):
    """The normalised fields by which two records are compared."""

    title: str
    abstract_prefix: str
    year: int | None
    doi: str

    @staticmethod
    def from_fields(title: str, abstract: str, year: int | None, doi: str) -> PaperIdentity:
        """Return the identity of a paper with this `title`, `abstract`, `year` and `doi`."""
        abstract_prefix = _normalise_text(abstract[: 2 * _ABSTRACT_PREFIX_LENGTH])[
            :_ABSTRACT_PREFIX_LENGTH
        ]
        return PaperIdentity(_normalise_text(title), abstract_prefix, year, doi)

    def is_same_paper(self, other: PaperIdentity) -> bool:
        """Return True if `other`, which shares a DOI or a title with this, is the same paper."""
        has_same_text = self.abstract_prefix == other.abstract_prefix != ""
        if self.doi and other.doi:  # the abstracts of one meeting may share a DOI
            is_similar = _do_titles_overlap(self.title, other.title) or has_same_text
            return self.doi == other.doi and is_similar
        # A paper is often online in one year and in print in the next.
        has_close_year = not (self.year and other.year) or abs(self.year - other.year) <= 1
        return has_close_year and (
            has_same_text or len(self.title) >= _MIN_DISTINCTIVE_TITLE_LENGTH
        )


class DuplicateIndex[T]:
    """An index of papers by DOI and by title."""

    def __init__(self) -> None:
        self._seen: dict[str, list[tuple[PaperIdentity, T]]] = {}

    def find_or_add(self, identity: PaperIdentity, paper: T) -> T:
        """Index `identity`, and return the earlier paper that it duplicates, or else `paper`."""
        keys = filter(None, (identity.doi, identity.title or identity.abstract_prefix))
        buckets = [self._seen.setdefault(key, []) for key in keys]
        earlier = (entry for bucket in buckets for entry in bucket[-_MAX_COMPARISONS:])
        original = next(
            (candidate for other, candidate in earlier if identity.is_same_paper(other)), paper
        )
        for bucket in buckets:
            bucket.append((identity, original))
        return original


def _normalise_text(text: str) -> str:
    """Return the letters and digits of `text`, case-folded and without accents."""
    return _NOT_LETTERS.sub("", unicodedata.normalize("NFKD", text).casefold())


def _do_titles_overlap(title: str, other_title: str) -> bool:
    """Return True if the start or the end of the shorter title occurs in the longer one.

    Databases drop subtitles, add translations and spell out symbols.
    """
    shorter, longer = sorted((title, other_title), key=len)
    return (
        shorter[:_MIN_DISTINCTIVE_TITLE_LENGTH] in longer
        or shorter[-_MIN_DISTINCTIVE_TITLE_LENGTH:] in longer
    )
