"""The matching rule: two phrases match if their stems are equal."""

from collections.abc import Sequence
from operator import eq

from keyphrase.model.languages.english import ENGLISH
from keyphrase.model.languages.rules import Language
from keyphrase.model.schema import Span
from keyphrase.model.text import words
from keyphrase.model.text.tokens import Tokens, stem_phrase

_NEGATIONS = ("non", "anti")


def compute_phrase_key(phrase: str, language: Language = ENGLISH) -> str:
    """Return the key of `phrase` in `language`: its stems, which all its spellings share."""
    return " ".join(stem_phrase(phrase, language))


def find_occurrences(tokens: Tokens, stems: Sequence[str]) -> list[int]:
    """Return the start index in `tokens` of each occurrence of `stems` that splits no term."""
    flags, word_count, start_indices = tokens.flags.data, len(stems), []
    invalid_start = words.BOUND_TO_PREVIOUS | words.NEVER_FIRST * (
        word_count == 1
    )  # "it" is not "IT"
    for start_index in tokens.find_stems(stems):
        end_index = start_index + word_count
        splits_term = end_index < len(flags) and flags[end_index] & words.BOUND_TO_PREVIOUS
        if not splits_term and not flags[start_index] & invalid_start:
            start_indices.append(start_index)
    return start_indices


class Occurrences(dict[tuple[str, ...], list[int]]):
    """A cache of `find_occurrences` for one paper's `tokens`, keyed by a phrase's stems."""

    def __init__(self, tokens: Tokens) -> None:
        self.tokens = tokens

    def __missing__(self, stems: tuple[str, ...]) -> list[int]:
        start_indices = self[stems] = find_occurrences(self.tokens, stems)
        return start_indices

    def get_spans(self, stems: tuple[str, ...]) -> list[Span]:
        """Return the character span, in the original text, of each occurrence of `stems`."""
        return [self.tokens.get_span(start_index, len(stems)) for start_index in self[stems]]


def can_be_absent(tokens: Tokens, stems: Sequence[str]) -> bool:
    """Return True if `stems`, which has no occurrence in `tokens`, is a valid absent phrase.

    It is invalid if it starts or ends with a stop word, repeats a word, has no letter, or is part
    of a term in the text.
    """
    stop_words, fixed_terms = tokens.language.stop_words, tokens.language.fixed_terms
    has_boundary_stop_word = stems[0] in stop_words or stems[-1] in stop_words
    if has_boundary_stop_word and fixed_terms.isdisjoint(map(" ".join, (stems[:2], stems[-2:]))):
        return False
    if any(map(eq, stems, stems[1:], strict=False)) or not any(map(str.isalpha, "".join(stems))):
        return False
    if (key := " ".join(stems)) not in (joined_stems := tokens.joined_stems):
        return True
    forms = [f"{key} ", f"{key}'s ", f"{key}(", *(f"{negation}{key} " for negation in _NEGATIONS)]
    return not any(f" {form}" in joined_stems for form in forms) and f"){key} " not in joined_stems
