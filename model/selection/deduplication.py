"""Detect phrases that are near-duplicates of others in a list."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import combinations
from typing import NamedTuple

from keyphrase.model.cache import BoundedCache
from keyphrase.model.languages.english import ENGLISH
from keyphrase.model.languages.rules import Language
from keyphrase.model.languages.stemmers import create_stemmer
from keyphrase.model.text.tokens import Tokens

_PORTER_STEMMER = create_stemmer("porter")  # NLTK's is far slower to import and run
_MAX_STEM_LENGTH = 80  # characters, with its space
_BRITISH_SPELLING = re.compile(
    r"s(?<=[a-z]{2}[iy]s)(?=e|ing|ation)|u(?<=[a-z]{2}ou)(?=r(?:al|ed|ing)?$)"
)


class PhraseSignature(NamedTuple):
    """A phrase's normal forms: "quality of service" and "service qualities" have equal roots."""

    roots: tuple[str, ...]  # with the head last, so "history of art" is not "art of history"
    letters: str  # "data set" and "dataset" share these
    forms: tuple[tuple[str, ...], ...]  # its stems, with and without stop words
    initials: str  # the first letter of each form

    def is_paraphrase_in(self, others: Iterable[PhraseSignature]) -> bool:
        """Return True if one of `others` has the same roots or the same letters."""
        return any(self.roots == other.roots or self.letters == other.letters for other in others)

    def is_variant_in(self, others: Iterable[PhraseSignature]) -> bool:
        """Return True if one of `others` differs at most by a generic head noun.

        For example, "input-output model" is a variant of "input-output analysis".
        """
        return any(
            _strip_generic_head(self.roots) == _strip_generic_head(other.roots) for other in others
        )

    def is_duplicate_in(self, others: Iterable[PhraseSignature]) -> bool:
        """Return True if this phrase paraphrases, abbreviates or expands one of `others`."""
        for other in others:
            short, long = (self, other) if len(self.letters) < len(other.letters) else (other, self)
            if (
                self.roots == other.roots
                or self.letters == other.letters
                or (
                    short.letters[0] in long.initials
                    and short.letters in _generate_abbreviations(long.forms)
                )
            ):
                return True
        return False


def compute_signature(stems: tuple[str, ...], language: Language) -> PhraseSignature:
    """Return the signature of the phrase `stems` in `language`."""
    get_root, stop_words = _get_root_function(language.code), language.stop_words
    if len(stems) == 1:  # not stemmed: "marketing" is not "market", nor "organization" "organ"
        word = _americanise_spelling(stems[0]) if language.code == ENGLISH.code else stems[0]
        return PhraseSignature((word,), stems[0], (), "")
    if stop_words.isdisjoint(stems):
        return PhraseSignature(tuple(map(get_root, stems)), "".join(stems), (stems,), stems[0][0])
    content = tuple([stem for stem in stems if stem not in stop_words or len(stem) == 1]) or stems
    preposition_index = next(
        (index for index, stem in enumerate(stems) if stem in ("of", "for")), 0
    )
    roots = tuple(
        [
            get_root(stem)
            for stem in (*stems[preposition_index:], *stems[:preposition_index])
            if stem in content
        ]
    )
    return PhraseSignature(roots, "".join(stems), (stems, content), stems[0][0] + content[0][0])


def _strip_generic_head(roots: tuple[str, ...]) -> tuple[str, ...]:
    """Return `roots` without a final generic noun such as "method", if two or more remain."""
    return roots[:-1] if len(roots) > 2 and roots[-1] in _GENERIC_HEADS else roots


def _generate_abbreviations(forms: Iterable[tuple[str, ...]]) -> Iterator[str]:
    """Yield each of `forms` joined without spaces, with one range of words reduced to initials."""
    for words in forms:
        for start, end in combinations(range(len(words)), 2):
            initials = [word[0] for word in words[start : end + 1]]
            yield "".join([*words[:start], *initials, *words[end + 1 :]])


def is_inflected_in(tokens: Tokens, phrase: tuple[str, ...]) -> bool:
    """Return True if consecutive words in `tokens` have the same roots as `phrase`."""
    get_root, text, offset = _get_root_function(tokens.language.code), tokens.joined_stems, -1
    roots = list(map(get_root, phrase))
    # Stemming is slow and changes only a word's last letters, so search by prefix first.
    prefix, max_length = f" {roots[0][: max(len(roots[0]) - 3, 2)]}", len(phrase) * _MAX_STEM_LENGTH
    while (offset := text.find(prefix, offset + 1)) >= 0:
        words = text[offset + 1 : offset + max_length].split(" ", len(roots))[:-1]
        if words and get_root(words[0]) == roots[0] and list(map(get_root, words)) == roots:
            return True
    return False


@cache
def _get_root_function(code: str) -> Callable[[str], str]:
    """Return a cached function from a stem to its root in the language `code`.

    "optimise", "optimizing" and "optimization" have the same root.
    """
    return BoundedCache(
        _compute_english_root if code == ENGLISH.code else create_stemmer(code)
    ).__getitem__


def _compute_english_root(stem: str) -> str:
    """Return the Porter stem of `stem`, in American spelling and without a possessive."""
    stem = stem.removesuffix("'s")
    return (
        _PORTER_STEMMER(_americanise_spelling(stem)) if stem.isascii() and len(stem) > 2 else stem
    )


def _americanise_spelling(stem: str) -> str:
    """Return `stem` with British "-ise", "-yse" and "-our" in American spelling."""
    return _BRITISH_SPELLING.sub(lambda match: "z" if match[0] == "s" else "", stem)


_GENERIC_HEADS = frozenset(
    map(
        _compute_english_root,
        "analysis approach method model problem simulation system technique theory".split(),
    )
)
