"""Snowball stemmers, which remove derivational suffixes as well as plurals.

Built vocabularies store hashes of these stems, so a change to them needs a new format version.
"""

from collections.abc import Callable

from Stemmer import Stemmer


def create_stemmer(code: str) -> Callable[[str], str]:
    """Return the stemmer for `code`, a language or an algorithm, or the identity if it has none."""
    try:
        stem: Callable[[str], str] = Stemmer(code, 0).stemWord
    except KeyError:
        return str
    return stem
