"""Extract the list of adjectives that phrase selection uses from a run's English corpus.

python -m keyphrase.training.data.adjectives RUN > model/selection/adjectives.txt
"""

import re
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

from keyphrase.model.arrays import Array
from keyphrase.model.selection.fragments import ADJECTIVE_ENDINGS
from keyphrase.model.text.words import PLURAL
from keyphrase.training.data.corpus import Corpus
from keyphrase.training.data.run_directory import RunDirectory

# The counts exclude nouns, so endings that many nouns have can be included.
_ENDING = re.compile(rf"(?=[a-z]+$).{{2,}}(?:{ADJECTIVE_ENDINGS}|ory|ed|ent|an|ish|[irt]ine|ly)")
_WORDS_AFTER_NOUN = frozenset(
    ". ( : ; are by can for from has have in is of on that was were which".split()
)
# An adjective can precede those too, if it follows one of these or an adverb.
_WORDS_BEFORE_PREDICATE = frozenset(
    ", and are as be become been being is less more most not or remain very was were".split()
)
_MIN_OCCURRENCES, _MAX_NOUN_SHARE = 20, 0.05


def find_adjectives(corpus: Corpus) -> list[str]:
    """Return the words of `corpus` with an adjective's ending that are rarely used as nouns.

    An occurrence counts as a noun if it is plural or ends a noun phrase.
    """
    stems, tokens = corpus.read_stems(), corpus.tokens

    def mask_tokens(predicate: Callable[[str], bool]) -> Array:
        return np.array(list(map(predicate, stems)))[tokens]

    is_predicate = mask_tokens(lambda stem: stem in _WORDS_BEFORE_PREDICATE or stem.endswith("ly"))[
        :-2
    ]
    is_noun = mask_tokens(_WORDS_AFTER_NOUN.__contains__)[2:] & ~is_predicate
    is_noun |= corpus.flags[1:-1] & PLURAL != 0
    counts, noun_counts = (
        np.bincount(stem_ids, minlength=len(stems)) for stem_ids in (tokens, tokens[1:-1][is_noun])
    )
    candidate_ids = np.flatnonzero(
        (counts >= _MIN_OCCURRENCES) & (noun_counts + 1 <= _MAX_NOUN_SHARE * counts)
    )
    return sorted(stems[index] for index in candidate_ids if _ENDING.fullmatch(stems[index]))


if __name__ == "__main__":
    print(*find_adjectives(RunDirectory(Path(sys.argv[1])).open_corpus()), sep="\n")
