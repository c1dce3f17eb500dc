"""The token regex for scientific text. Every repetition is bounded, so time is linear."""

import re

from keyphrase.model.languages.english import ENGLISH

HYPHENS = "-‐‑–−"
_HYPHEN = f"[{HYPHENS}]"
_LETTER = r"[\w\u0300-\u036f∞]"
# These belong to the next word however they are written: non-convex, non convex, nonconvex.
_PREFIXES = "non|anti|pre|multi|semi|quasi|pseudo|intra|inter|sub|hyper|ultra|micro|macro|nano|bio"
_CONDITIONAL_PREFIXES = {
    "e": "mail|learning|commerce|government|business|health|book",
    "co": "operat|ordinat|design|creat|occur|author|evol|morbid",
    "re": "use|rank|identif|engineer",
}
_PREFIX = (
    rf"(?i:(?:{_PREFIXES}|"
    rf"{'|'.join(f'{key}(?=.(?:{roots}))' for key, roots in _CONDITIONAL_PREFIXES.items())})"
    rf"[{HYPHENS} ](?!(?:and|or|to|vs|versus|the|of|in|is|for|with)\b)(?=\w))"
)

# Species whose genus is abbreviated even in a title's capitals, or in a label's lower case.
_EPITHETS = (
    "aegypti|aeruginosa|albicans|aureus|cerevisiae|coli|cruzi|difficile|elegans|faecalis|falciparum"
    "|gondii|influenzae|melanogaster|monocytogenes|pneumoniae|pombe|pylori|subtilis|thaliana|vivax"
)
_LONG_STOP_WORDS = "|".join(
    sorted(word for word in ENGLISH.stop_words if len(word) > 3 and word.isalpha())
)
_ABBREVIATION = rf"""(?<![\w.°/'’-])(?:
      [A-Z]\.(?=[ ]?(?!(?:{_LONG_STOP_WORDS})\b)[a-z]{{4,40}}\b)        # E. coli
    | [A-Za-z]\.(?=[ ]?(?i:{_EPITHETS})\b)
    | (?:St|Mt)\.(?=[ ][A-Z])
    | (?:spp?|subsp|var)\.(?=[ ](?:[a-z]{{5}}|[A-Z][A-Z\d]))            # Bacillus sp. A14
)"""

_LOCANT = r"(?:\d{1,2}[a-dRSEZαβ]?|[NOSPomp]|[α-ω])['′’″]{0,2}"
_ROMAN = r"\((?:I{1,3}|IV|VI{0,3}|0)\)"
_ELEMENT = "[A-Z][a-z]?"
_METAL = (
    "(?i:[a-z]{2,9}um|iron|copper|zinc|lead|tin|nickel|cobalt|manganese|mercury|gold|silver"
    "|arsenic|antimony|bismuth|tungsten)"
)
_POLYMERS = "poly|copoly|oligo|bis|tris|tetrakis|cyclo"
_OPTIONAL_PREFIXES = "meth|in|im|ir|re|de|un|dis|mis|non|anti|co|post|sub|bio|micro|neuro"
# Brackets round an abbreviation or a plural's "s" are no part of a name.
_PUNCTUATED_NAME = rf"""(?<!\w)(?:
      {_LOCANT}(?:,[ ]?{_LOCANT}){{1,9}}(?={_HYPHEN}(?:[^\W\d]|\())     # 1,4-dioxane
      (?<!,[ ]\d)(?<!,[ ]\d\d)
    | [\dN]['′’″]{{1,2}}(?={_HYPHEN}\w)                                 # 3'-UTR
    | \((?:[RSEZ+±−-]|\d[RSEZ](?:,\d[RSEZ]){{0,4}}|\d(?:[,+→]\d){{1,2}})\)
      {_HYPHEN}{_LETTER}+                                               # (S)-ketamine
    | \(\d{{1,3}}\){_ELEMENT}\b(?<![IA])(?<!In|As|At|We|To|An|It|No|On) # (1)H
    | \d{{1,2}}\([A-Z]{{2}}\)[A-Z]\d?(?!\w)                             # 25(OH)D
    | (?:[a-z]|alpha|beta|gamma)\(\d{{1,2}}\)(?!\w)                     # beta(2)
    | \[\d{{1,3}}{_ELEMENT}\]{_LETTER}+                                 # [18F]FDG
    | \((?i:{_OPTIONAL_PREFIXES})-?\){_LETTER}+                         # (in)equality
    | (?i:{_POLYMERS})[ ]?[(\[](?=[^()\[\]]{{0,40}}[a-z]{{3}}|[AI])
      [^()\[\]\n;]{{1,50}}[)\]]{_LETTER}*                               # poly(vinyl alcohol)
    | (?:{_ELEMENT}(?<![IA])|{_METAL})[ ]?{_ROMAN}                      # Cr(VI), iron (III)
    | (?:{_ELEMENT}\d{{0,3}}){{1,4}}+(?!(?<=[A-Z]{{2}})\([A-Z]{{2}})    # B(12), Ca(OH)2, O(n)
      (?:\((?:(?:(?:{_ELEMENT}|\d)[\d,.]{{0,4}}+){{1,3}}[+-]?|[a-rt-z+])\)
         (?:{_ELEMENT}|\d){{0,6}}+){{1,3}}+(?![a-z])
    | [A-Za-z]{{2,20}}+(?:\([a-z](?:,[a-z])?\)(?<!s\))|\[[a-z\d,.'-]{{1,9}}\])
      [a-z]{{2,}}                                                       # benzo[a]pyrene
)"""
_WORD = rf"""
    (?:{_PREFIX}{{0,4}}|(?<![\w.])\.(?=(?i:net)\b)){_LETTER}+
    (?: ['’ʼ´&]{_LETTER}+                                               # Crohn's, R&D
      | (?<=\d)(?:\.\d|,\d{{3}}(?!\d)){_LETTER}*                        # 802.11n, 10,000
      | (?<=\b[A-Z])\.\d{_LETTER}*                                      # H.264
      | (?<=[A-Z\d])[:@][A-Z](?=[a-z]?[A-Z\d]){_LETTER}+                # PEDOT:PSS
      | \.(?i:js|net|gov|com|org)\b
    )*
    (?: \+\+(?!\+) | [+\#](?!\w) | (?<=[A-Z])\*(?!\w)                   # C++, CD4+, C#, A*
      | (?<=\d)(?:°(?!\w)|\+(?=T\b))                                    # 360°, CD8+T
    )?
"""
_JOINER = rf"""
      (?<=[\w+\#*∞°)\]'′’″\u0300-\u036f])[{HYPHENS}/]\w
    | (?<=[^\W\d]{{2}})\+[^\W\d]{{2}}                                   # focus+context
    | (?<=[a-z]s)['’][ ]\w                                              # students' attitudes
"""
_TOKEN = rf"""
        (?!{_PREFIX})[A-Za-z]{{2,}}+(?=[-,;]|\Z) | [,;]     # the most frequent cases come first
      | (?:[A-Za-z]\.){{2,9}}+(?!\w)                        # U.S.
      | {_ABBREVIATION} | {_PUNCTUATED_NAME} | {_WORD}
      | \\[A-Za-z]+                                         # a LaTeX command
      | (?!{_JOINER})\S                                     # other punctuation
      | (?<=[\w+\#*∞)\]])[ ]?\n                             # a paragraph's end, with no full stop
"""

# Patterns for a chunk (text between spaces) whose tokens can depend on the next chunk (an open end)
# or on the previous one (an open start).
OPEN_WORDS = frozenset([*_PREFIXES.split("|"), *_CONDITIONAL_PREFIXES, *_POLYMERS.split("|")])
OPEN_END = re.compile(
    rf"(?:(?<!\w)(?:(?i:{'|'.join(sorted(OPEN_WORDS))})|(?:[A-Za-z]|St|Mt|spp?|subsp|var)\."
    rf"|{_LOCANT},|(?i:{_POLYMERS}) ?[(\[][^()\[\]\n;]{{0,50}})|s['’])\Z"
)
POLYMER = re.compile(rf"(?i:{_POLYMERS}) ?[(\[]")  # the only open end that is long
OPEN_START = re.compile(rf"{_ROMAN}|\n")


def compile_token_pattern(elisions: frozenset[str]) -> re.Pattern[str]:
    """Return the token regex for a language with these `elisions`; its one group is the token."""
    elided = rf"(?i:{'|'.join(map(re.escape, sorted(elisions)))})['’ʼ](?=\w) |" if elisions else ""
    return re.compile(f"({elided}{_TOKEN})", re.VERBOSE)
