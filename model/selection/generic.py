"""Detect generic phrases, which describe the paper and not its subject."""

from collections.abc import Sequence

from keyphrase.model.languages.english import ENGLISH

# These can be part of a subject, as in "case study" or "data analysis", but not the whole of one.
GENERIC_NOUNS = frozenset(
    """
    aim analysis application approach aspect case concept context data development effect evidence
    example experiment experimental factor framework impact information issue level method
    methodology model number objective outcome part problem procedure process purpose report
    research role sample scheme solution study system task technique test time tool type value way
    work
    """.split()
)
_FILLER_WORDS = frozenset(
    """
    abstract article author based better conclusion current different discussion existing finding
    first general good important introduction main new novel paper present presented preliminary
    previous propose proposed recent result show shown significant simple two use used
    """.split()
)
_GENERIC_WORDS = GENERIC_NOUNS | _FILLER_WORDS | ENGLISH.stop_words


def is_generic(stems: Sequence[str]) -> bool:
    """Return True if the phrase `stems` is generic.

    "method" and "proposed method" are generic, and "research method" is not.
    """
    if not _GENERIC_WORDS.issuperset(stems) or not (content := set(stems) - ENGLISH.stop_words):
        return False
    return len(stems) == 1 or not content.isdisjoint(_FILLER_WORDS)
