"""The evaluation protocol of Chan et al. (ACL 2019), which published results follow.

It has a separate tokeniser and stemmer, because small deviations move metrics by whole points. It
was defined for English. Another language changes only the stemmer, to its Snowball stemmer.
"""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from statistics import fmean

from nltk.stem.porter import PorterStemmer

from keyphrase.model.languages.identification import identify_language
from keyphrase.model.languages.stemmers import create_stemmer
from keyphrase.model.schema import Paper

KINDS = ("present", "absent")
DIGIT = "<digit>"
_PRESENT_END_TOKEN = "<peos>"
_MAX_PREDICTIONS = 200
CUTOFF = 5
_ALPHA = 0.5
_ENGLISH, _MIN_MAJORITY_FRACTION = "en", 0.9
_INVALID_TOKENS = frozenset([",", ".", "<unk>"])
_JOINERS = re.compile(r"[-‐‑–/]")
_RAW_TOKEN = re.compile(r"<digit>|<unk>|(?:[^\W_]|[#&+*])+|[_,().'%]")
_PARENTHESES = re.compile(r"\([^()]*\)")

Stems = tuple[str, ...]


@dataclass(frozen=True)
class PhraseLists:
    """One paper's ranked predictions and its gold phrases, of one kind: present or absent."""

    predicted: list[Stems]
    gold: list[Stems]

    def compute_precision_and_recall(self, cutoff: int | None) -> tuple[float, float]:
        """Return precision and recall at `cutoff`, which is the denominator for any list length."""
        hits = sum(phrase in self.gold for phrase in self.predicted[:cutoff])
        return _divide_or_zero(hits, cutoff or len(self.predicted)), _divide_or_zero(
            hits, len(self.gold)
        )


@dataclass(frozen=True)
class Comparison:
    """One paper's stemmed predictions and gold phrases."""

    by_kind: dict[str, PhraseLists]
    predicted: list[Stems]  # both kinds, in order
    repeated_share: float

    @property
    def gold(self) -> list[Stems]:
        return [phrase for lists in self.by_kind.values() for phrase in lists.gold]


def is_tokenised(papers: Sequence[Paper]) -> bool:
    """Return True if `papers` are in the benchmarks' form: lower case, and split at spaces."""
    texts = [f"{paper.title} {paper.abstract}" for paper in papers]
    plain = all(text == text.lower() and not _JOINERS.search(text) for text in texts)
    return plain and 2 * sum(" . " in text for text in texts) > len(texts)


def detect_languages(papers: Sequence[Paper], language: str | None = None) -> list[str]:
    """Return the language of each of `papers`: `language` if given, or else as detected.

    If at least 90% share one language, the others are assumed to be misdetected.
    """
    if language or is_tokenised(papers):
        return [language or _ENGLISH] * len(papers)
    codes = [
        identify_language(f"{paper.title} {paper.abstract}")[0] or _ENGLISH for paper in papers
    ]
    majority = [
        code
        for code, count in Counter(codes).items()
        if count >= _MIN_MAJORITY_FRACTION * len(codes)
    ]
    return majority * len(codes) or codes


def compare_predictions(
    paper: Paper, predictions: Sequence[str], tokenised: bool, language: str = _ENGLISH
) -> Comparison:
    """Return `predictions` and the gold phrases of `paper`, stemmed and split by kind.

    `tokenised` is the result of `is_tokenised` for the paper's set. `language` selects the stemmer.
    """
    stem_phrase = partial(stem_text, tokenised=tokenised, language=language)
    text = f" {' '.join((*stem_phrase(paper.title), '.', *stem_phrase(paper.abstract)))} "
    gold = stem_gold_phrases(paper, tokenised, language)
    predicted = [stem_phrase(p) for p in predictions if p.strip() not in ("", _PRESENT_END_TOKEN)][
        :_MAX_PREDICTIONS
    ]
    distinct = _deduplicate_phrases(predicted)
    valid = [phrase for phrase in distinct if _INVALID_TOKENS.isdisjoint(phrase)]

    def filter_by_kind(phrases: list[Stems], kind: str) -> list[Stems]:
        """Return those of `phrases` that are of `kind` in the paper: present or absent."""
        return [p for p in phrases if (f" {' '.join(p)} " in text) == (kind == "present")]

    by_kind = {
        kind: PhraseLists(filter_by_kind(valid, kind), filter_by_kind(gold, kind)) for kind in KINDS
    }
    return Comparison(by_kind, valid, 1 - len(distinct) / len(predicted) if predicted else 0.0)


def stem_gold_phrases(paper: Paper, tokenised: bool, language: str = _ENGLISH) -> list[Stems]:
    """Return the distinct keyphrases of `paper`, stemmed in `language`.

    Text in parentheses is removed, unless the set is `tokenised`.
    """
    labels = paper.keyphrases if tokenised else [_PARENTHESES.sub(" ", k) for k in paper.keyphrases]
    return _deduplicate_phrases([stem_text(phrase, tokenised, language) for phrase in labels])


def stem_text(text: str, tokenised: bool = False, language: str = _ENGLISH) -> Stems:
    """Return the lower-case stems of `text` in `language`, with every number as <digit>.

    Hyphens and slashes separate tokens. Otherwise a `tokenised` text is split only at spaces.
    """
    stem = _get_stemmer(language)
    text = text if language == _ENGLISH else unicodedata.normalize("NFC", text)
    text = _JOINERS.sub(" ", text.lower().replace("’", "'"))
    tokens = text.split() if tokenised else _RAW_TOKEN.findall(text)
    return tuple(DIGIT if token.isdigit() else stem(token) for token in tokens)


def compute_f1_at(cutoff: int | None, phrase_lists: Sequence[PhraseLists]) -> float:
    """Return the F1 of mean precision and mean recall of `phrase_lists` at `cutoff` (None: M)."""
    precisions, recalls = zip(
        *(lists.compute_precision_and_recall(cutoff) for lists in phrase_lists), strict=True
    )
    return compute_f1(fmean(precisions), fmean(recalls))


def compute_f1(precision: float, recall: float) -> float:
    """Return the harmonic mean of `precision` and `recall`, times 100."""
    return 100 * _divide_or_zero(2 * precision * recall, precision + recall)


def compute_alpha_ndcg_at_5(predicted: Sequence[Stems], gold: Sequence[Stems]) -> float:
    """Return α-nDCG@5, where a `predicted` phrase covers every `gold` one that contains it.

    Containment is by characters, not by tokens.
    """
    covers = [[g for g in gold if " ".join(phrase) in " ".join(g)] for phrase in predicted]
    ideal: list[list[Stems]] = []
    remaining = list(covers)
    while remaining and len(ideal) < CUTOFF:
        ideal.append(max(remaining, key=lambda covered: _compute_gain(covered, ideal)))
        remaining.remove(ideal[-1])
    return _divide_or_zero(
        _compute_discounted_gain(covers[:CUTOFF]), _compute_discounted_gain(ideal)
    )


@cache
def _get_stemmer(language: str) -> Callable[[str], str]:
    """Return a cached stemming function: Porter's for English, or Snowball's for `language`."""
    return lru_cache(100_000)(
        PorterStemmer().stem if language == _ENGLISH else create_stemmer(language)
    )


def _compute_gain(covered: list[Stems], earlier: list[list[Stems]]) -> float:
    """Return the gain of the `covered` gold phrases, each halved per `earlier` cover of it."""
    return sum(
        (1 - _ALPHA) ** sum(phrase in previous for previous in earlier) for phrase in covered
    )


def _compute_discounted_gain(covers: list[list[Stems]]) -> float:
    """Return the α-DCG of a ranking, where `covers` lists the gold phrases covered per rank."""
    return sum(
        _compute_gain(c, covers[:rank]) / math.log2(rank + 2) for rank, c in enumerate(covers)
    )


def _deduplicate_phrases(phrases: list[Stems]) -> list[Stems]:
    """Return the non-empty `phrases` in order, without duplicates."""
    return [phrase for phrase in dict.fromkeys(phrases) if phrase]


def _divide_or_zero(numerator: float, denominator: float) -> float:
    """Return `numerator` / `denominator`, or 0 if `denominator` is 0."""
    return numerator / denominator if denominator else 0.0
