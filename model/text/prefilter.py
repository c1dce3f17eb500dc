"""Search for many literals in one pass, which is far faster than a regex or one pass each."""

from collections.abc import Iterable

from ahocorasick_rs import BytesAhoCorasick, MatchKind


class LiteralPrefilter:
    """An Aho-Corasick matcher of `literals`, which must be encodable in Latin-1."""

    def __init__(self, literals: Iterable[str]) -> None:
        encoded = [literal.encode("latin-1") for literal in literals]
        self._find = BytesAhoCorasick(encoded, MatchKind.LeftmostFirst).find_matches_as_indexes

    def find_starts(self, text: str) -> list[int]:
        """Return the start offset of each non-overlapping literal in `text`."""
        # One byte per character preserves the offsets, and accepts a lone surrogate.
        matches = self._find(text.encode("latin-1", "replace"))
        return [start for _, start, _ in matches] if matches else []
