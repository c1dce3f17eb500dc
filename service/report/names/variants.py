"""Signatures of phrases, which ignore hyphens, plurals, dialect and some derivations."""

import re
import unicodedata

from keyphrase.model.cache import BoundedCache
from keyphrase.model.languages.english import ENGLISH

# Signs distinguish C++ from C, and CD4+ from CD4. Apostrophes stay here; stemming removes them.
WORD = re.compile(r"[^\W_]++(?:['’][^\W_]++)*+(?:[+#*]++(?!\w)|[-−](?=[\s)]|$)(?<=\d.))?|&|\++")
_POSSESSIVE = re.compile(r"['’]s$|['’]")
_ACCENTS = re.compile("(?<=[a-z])[\u0300-\u036f]+")
_SPACE = re.compile(r"(?<!\d) | (?!\d)")  # between numbers it stays: 1.5 is not 15
MAX_ACRONYM_LENGTH = 5

_AMERICAN = [
    (re.compile(british), american)
    for british, american in {
        r"(?<=\w{3})([iy])s(?=(?:e|ed|er|ing|able|ation|ational)$)": r"\1z",
        r"(?<=\w\w)(?<!cont)(?<!det)(?<!fl)our(?=$|al|ed|ing|ite|hood|ful|less|is|iz|able)": "or",
        r"(cent|met|fib|theat|\blit|calib|spect|tit|och)re$": r"\1er",
        r"centred$": "centered",
        r"(?<=\w{3})([ae]l)l(?=(?:ing|ed|er|or)$)": r"\1",
        r"(?<=log)ue$": "",
        r"(?<=gram)me$": "",
        r"(defen|offen|licen)ce$": r"\1se",
        r"(h|p|arch|pal|gyn|f|c|an|\b)ae(?=m|d|ol|o[a-z]|c|sth|tio|sar|sium)": r"\1e",
        r"aem(?=i[ac]$)": "em",
        r"(\b|f|c|rrh|pn|hom)oe(?=str|soph|dem|t[au]|liac|a$|opath)": r"\1e",
        r"sulph": "sulf",
    }.items()
]
_MAY_BE_BRITISH = re.compile(r"[iy]s[eia]|our|red?$|ll[ieo]|gue$|mme$|nce$|[ao]e|sulph")
_AMERICAN_WORDS = dict(
    pair.split(":")
    for pair in """
    ageing:aging aluminium:aluminum artefact:artifact grey:gray mould:mold moulding:molding
    moult:molt plough:plow tyre:tire judgement:judgment acknowledgement:acknowledgment
    enrolment:enrollment fulfilment:fulfillment sceptic:skeptic scepticism:skepticism
    manoeuvre:maneuver jewellery:jewelry aeroplane:airplane leucocyte:leukocyte
    """.split()
)
# Nouns that name the same subject as the activity does. Most do not: a market is not marketing.
_ACTIVITIES = """
    archive assay audit average band barcode benchmark blog blot bond bookmark bootstrap broadcast
    burn cache call caption check cluster conference count crack crop cue design dispatch estimate
    filter fingerprint fit flood fold forecast fuzz genotype graft harvest hash index interface
    interview label map mask match meter model monitor net partition phenotype plot podcast poll
    probe profile prompt prototype query retrofit ring roadmap sample scan schedule score search
    sequence shift sketch sort spray stream survey tag test threshold trace track transfer trap
    trawl update warehouse watermark
""".split()
_NOUNS = {
    stem + "ing": noun
    for noun in _ACTIVITIES
    for stem in (noun, noun.removesuffix("e"), noun + noun[-1])
}
# Their -ic and -ical forms differ in meaning.
_NOT_ICAL = frozenset(
    """
    classical clinical comical critical economical ethical historical logical logistical lyrical
    magical mechanical medical musical optical periodical physical political tactical technical
    topical tropical
    """.split()
)
# As a whole phrase, each has a different meaning from its singular.
_LEXICALISED_PLURALS = frozenset(
    """
    arms arts commons customs damages futures glasses goods humanities means remains
    rights securities sales savings teams windows woods
    """.split()
)


def compute_signature(phrase: str) -> str:
    """Return a key that is equal for all spellings of the English `phrase`."""
    is_plain = phrase.replace(" ", "").isalpha()
    words = phrase.split() if is_plain else WORD.findall(phrase)
    if len(words) == 1 and words[0].lower() in _LEXICALISED_PLURALS:
        return str(words[0].lower())
    stems = [*map(stem_word, words)]
    if len(stems) > 1:  # as whole phrases, "map" and "mapping" differ in meaning
        stems[-1] = _NOUNS.get(stems[-1], stems[-1])
    if "ical" in phrase.lower():
        stems[:-1] = map(_shorten_adjective, stems[:-1])
    return "".join(stems) if is_plain else remove_spaces(" ".join(stems))


def remove_spaces(key: str) -> str:
    """Return `key` without spaces, except between digits, so "data set" equals "dataset"."""
    return _SPACE.sub("", key)


def _compute_stem(word: str) -> str:
    """Return `word` in lower case, in the singular and in American spelling, without accents."""
    if word == "&":
        return "and"
    if word.isalpha() and len(word) <= MAX_ACRONYM_LENGTH and word[:-1].isupper() and word[2:]:
        return word.removesuffix("s").lower()  # SMEs is a plural, and SMES is not
    if word[-1] == "S" and not word.isupper():
        return word.casefold()  # as in Li2S
    word = word.casefold()
    if not (word.isascii() and word.isalnum()):
        word = _ACCENTS.sub("", unicodedata.normalize("NFKD", _POSSESSIVE.sub("", word)))
    word = ENGLISH.singularise(word)
    for british, american in _AMERICAN if _MAY_BE_BRITISH.search(word) else ():
        word = british.sub(american, word)
    return _AMERICAN_WORDS.get(word, word)


def _shorten_adjective(stem: str) -> str:
    """Return `stem` with "-ical" replaced by "-ic", unless the two forms differ in meaning."""
    return stem[:-2] if stem.endswith("ical") and stem not in _NOT_ICAL else stem


stem_word = BoundedCache(_compute_stem).__getitem__
