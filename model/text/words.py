"""Derive a token's stem, shape and phrase-boundary flags from its spelling."""

import re
import unicodedata

from keyphrase.model.languages.rules import Language

# A token's flags. The low six bits are its shape, which the encoder reads.
CAPITALISED = 1
UPPER_CASE = 2  # both bits together: mixed case
JOINS_PREVIOUS = 4  # by a hyphen or a slash
JOINS_NEXT = 8
PLURAL = 16
IN_TITLE = 32
SHAPES = 64
TYPOGRAPHY = CAPITALISED | UPPER_CASE | JOINS_PREVIOUS | JOINS_NEXT
PUNCTUATION = 64  # never part of a phrase
NEVER_FIRST = 128
NEVER_LAST = 256
NEVER_ALONE = 512
BOUND_TO_PREVIOUS = 1024  # no phrase starts or ends between the two: IL-6, sugar-free
# The top five bits encode the token's first character, for matching abbreviations.
INITIAL_SHIFT = 11
_INITIALS = {
    character: number << INITIAL_SHIFT
    for number, character in enumerate("()abcdefghijklmnopqrstuvwxyz", start=1)
}
OPENS_BRACKET, CLOSES_BRACKET = 1, 2

_SPELLING_VARIANTS = str.maketrans(
    dict.fromkeys("’‘ʼ′´`", "'") | dict.fromkeys("-‐‑–− \u0307") | dict.fromkeys("“”", '"')
)
_INNER_CAPITAL = re.compile(r"(?<=\w)[A-Z]")
_INITIAL = re.compile(r"[a-z]{1,5}\.")  # of "E. coli" or "St. Louis"
_BRACKETED_INDEX = re.compile(r"\((\d{1,3}\+?|(?<=\w\()\+)\)")  # how MEDLINE writes B12 and Ca2+
_MAX_WORD_LENGTH = 64


def describe_token(language: Language, spelling: str) -> tuple[str, int]:
    """Return the stem of the token `spelling` in `language`, and its context-independent flags.

    The stem is the form that all spellings of a word share: lower case, singular, no hyphen.
    """
    is_plain = 2 < len(spelling) <= _MAX_WORD_LENGTH and spelling.isalpha() and spelling.isascii()
    if is_plain and (word := spelling.lower()) not in language.stop_words:  # nearly every new word
        stem = language.singularise(word)
        flags = (word != spelling and _get_case_flags(spelling)) | PLURAL * (stem != word)
    else:
        is_and = spelling == "&" and "and" in language.stop_words
        stem, flags = _compute_stem_and_flags(language, "and" if is_and else spelling)
    return stem, flags | _INITIALS.get(stem[:1], 0)


def _compute_stem_and_flags(language: Language, spelling: str) -> tuple[str, int]:
    """Return the stem and flags of any token `spelling`; the general case of `describe_token`."""
    if len(spelling) > _MAX_WORD_LENGTH:
        return "…", PUNCTUATION
    if spelling[0] == "\\" or not any(map(str.isalnum, spelling)):
        return ("." if spelling.isspace() else spelling[0]), PUNCTUATION
    word = spelling.lower()
    if not (word.isalnum() and spelling.isascii()):
        normalised = unicodedata.normalize("NFKC", spelling.translate(_SPELLING_VARIANTS))
        word = normalised.casefold().translate(_SPELLING_VARIANTS)
        if _INITIAL.fullmatch(word):
            return word[:-1], _get_case_flags(spelling[:-1]) | NEVER_ALONE | NEVER_LAST
        word = _BRACKETED_INDEX.sub(r"\1", word)
    if word in language.stop_words:
        return word, _get_case_flags(spelling) | _get_stop_word_flags(language, spelling)
    stem = language.singularise(word)
    flags = _get_case_flags(spelling) | (PLURAL if stem != word else 0)
    if not any(map(str.isalpha, word)) or (len(spelling) == 1 and spelling.islower()):
        flags |= NEVER_ALONE
    return stem, flags


def _get_stop_word_flags(language: Language, spelling: str) -> int:
    """Return the flags that restrict where the stop word `spelling` may be in a phrase."""
    if spelling in language.names:
        return 0
    return NEVER_FIRST | NEVER_ALONE | (0 if spelling in language.closing_names else NEVER_LAST)


def _get_case_flags(spelling: str) -> int:
    """Return the CAPITALISED and UPPER_CASE flags of `spelling`."""
    if spelling.islower():
        return 0
    if spelling.isupper() and len(spelling) > 1:
        return UPPER_CASE
    if _INNER_CAPITAL.search(spelling):
        return CAPITALISED | UPPER_CASE
    return CAPITALISED if spelling[0].isupper() else 0
