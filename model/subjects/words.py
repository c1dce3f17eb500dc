"""Tokenisation and word normalisation for vocabularies.

A *form* is a normalised token. A built vocabulary stores hashes of forms, so changing these rules
needs a new format version. They are therefore separate from the model's tokeniser, which changes
with the model.
"""

import re
import unicodedata
from functools import cache
from hashlib import blake2b

from keyphrase.model.languages.stemmers import create_stemmer

ENGLISH = "en"
BREAK = "."  # the form of any punctuation that ends a phrase

_LETTERS = r"[^\W_]++(?:[\u0300-\u036f]++[^\W_]*+)*+"
# TOKEN.split alternates separators and tokens. "non-linear" and "Crohn's" are one token.
TOKEN = re.compile(
    rf"((?:(?:[Nn]on|[Aa]nti|[Mm]ulti|[Pp]re|[Cc]o)[-‐‑])?{_LETTERS}(?:\+\+|#|['’][sS]\b)?"
    r"|[.,;:!?()\[\]\n])"
)
STOP_WORDS = frozenset(
    """a about after also among an and are as at be been being between both but by can could did do
    does during each for from had has have however if in into is it its may more most no not of on
    or other our such than that the their there these they this those through to under used using
    via was we were what when which while who will with within would""".split()
)
_MAX_ACRONYM_LENGTH = 5
_STRIPPED_CHARACTERS = re.compile(r"[\u0300-\u036f‐‑-]|['’]s$")
_IRREGULAR_PLURALS = dict(
    pair.split(":")
    for pair in """children:child men:man women:woman mice:mouse feet:foot teeth:tooth geese:goose
    lice:louse leaves:leaf lives:life wives:wife calves:calf wolves:wolf indices:index
    matrices:matrix vertices:vertex vortices:vortex cortices:cortex criteria:criterion
    phenomena:phenomenon spectra:spectrum bacteria:bacterium mitochondria:mitochondrion
    corpora:corpus fungi:fungus nuclei:nucleus stimuli:stimulus loci:locus testes:testis
    analyses:analysis crises:crisis
    gases:gas biases:bias lenses:lens""".split()
)
# Words that end in "s" but change meaning, or are not words, without it.
_NOT_PLURAL = frozenset(
    """arms bias commons customs futures goods lens means news premises humanities securities
    acoustics aerodynamics aesthetics analytics athletics dynamics economics econometrics
    electronics ergonomics ethics forensics genetics genomics geriatrics graphics kinetics
    linguistics logistics mathematics mechanics obstetrics optics physics politics proteomics
    robotics semantics statistics thermodynamics therapeutics""".split()
)
# The first matching rule applies. It maps singular and plural to one form, not always a word.
_SUFFIX_RULES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"(?<=..)ies?$|(?<=..)ie$", "y"),
        (r"(?<=..[oy]s|thes|stas)es?$", "is"),
        (r"(?<=..ss|..ch|..sh|...x|...o|[^aeo][^aeo]us|[aeiou][^aeiou]us)es?$", ""),
        (r"(?<=^..x|^bus)es$", ""),
        (r"(?<=...a)e$", ""),
        (r"(?<=..[^sui])s$", ""),
    ]
]
_BRITISH = re.compile(r"(?<=...)(?:[iy]s(?=ation|e[dsr]?$|ing$)|our(?=s?$|al|hood))|[ao]e(?=[^s].)")
_AMERICAN = {"is": "iz", "ys": "yz", "our": "or", "ae": "e", "oe": "e"}


def fold_token(token: str) -> str:
    """Return `token` in lower case with no accent, hyphen or possessive; BREAK for punctuation."""
    if token.isascii() and token.isalnum():
        return token.lower()
    if not token[0].isalnum():
        return BREAK
    return _STRIPPED_CHARACTERS.sub("", unicodedata.normalize("NFKD", token.casefold())) or BREAK


def compute_form_and_stem(token: str, language: str) -> tuple[str, str]:
    """Return the normalised form and the stem of `token` in `language`.

    An exact label match requires equal forms. Equal stems are weaker evidence.
    """
    if language == ENGLISH:
        form = normalise_english_token(token)
        return form, _get_stemmer(language)(form)
    if not token[0].isalnum():
        return BREAK, BREAK
    word = unicodedata.normalize("NFC", token.lower())
    stem = fold_token(_get_stemmer(language)(word) or word)
    return stem, stem


def normalise_english_token(token: str) -> str:
    """Return the form of `token` that singular, plural, British and American spellings share."""
    if not (word := fold_token(token)).isalpha():
        return word
    if token[-1] == "s" and token[:-1].isupper() and len(token) > 2:  # as in "GPUs"
        word = word[:-1]
    if word in _IRREGULAR_PLURALS or word in _NOT_PLURAL:
        return _IRREGULAR_PLURALS.get(word, word)
    word = _BRITISH.sub(lambda match: _AMERICAN[match[0]], word)
    for suffix, replacement in _SUFFIX_RULES if word.endswith(("s", "e")) else ():
        if match := suffix.search(word):
            return word[: match.start()] + replacement
    return word


def is_acronym(token: str) -> bool:
    """Return True if `token` is short and upper case. A long one is more often emphasis."""
    return 1 < len(token) <= _MAX_ACRONYM_LENGTH and token.isupper()


def hash_text(text: str) -> int:
    """Return a 64-bit hash of `text` that is the same in every process."""
    digest = blake2b(text.encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(digest, "little")


_get_stemmer = cache(create_stemmer)
