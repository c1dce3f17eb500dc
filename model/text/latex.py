"""Convert the LaTeX in arXiv abstracts, and the detached accents in PDF text, to plain text."""

import re
import unicodedata
from html.entities import html5

PARAGRAPH = "\n\n"
_COMBINING_ACCENTS = dict(
    zip(
        "`'^~=u.\"rHvckdb",
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327\u0328\u0323\u0331",
        strict=True,
    )
)
_DETACHED_ACCENTS = dict(zip("`´ˆ˜¨˚˝ˇ¸˘", map(_COMBINING_ACCENTS.get, "`'^~\"rHvcu"), strict=True))
_SYMBOLS = dict(
    pair.split(":")
    for pair in "ss:ß o:ø O:Ø l:ł L:Ł ae:æ AE:Æ oe:œ OE:Œ aa:å AA:Å i:i infty:∞ ell:ℓ ast:* "
    "star:* prime:′ textendash:– textemdash:— LaTeX:LaTeX TeX:TeX".split()
)
_FONT = (
    r"(?:math(?:bb|bf|cal|frak|it|rm|scr|sf|tt)|text(?:bf|it|normal|rm|sc|sf|tt|su[a-z]+)?|emph"
    r"|operatorname|boldsymbol|ensuremath|mbox|underline|bf|cal|em|it|rm|sc|sf|tt)(?![A-Za-z])"
)
_ACCENT = r"\\(?:[`'^~=.\"]|[urHvckdb](?=[{ ])) ?(?:\{\\?[A-Za-z]\}|\\i\b ?|[A-Za-z])"
_LETTER = r"\\(?:ss|[oOlLi]|ae|AE|oe|OE|aa|AA)"
# Commands whose arguments are not part of the text. Springer's abstracts include whole preambles.
SETUP = re.compile(
    r"\\(?:documentclass|usepackage|setlength|begin|end|[a-z]{0,5}cite[a-z]{0,6}|(?:eq|auto|c)?ref"
    r"|label|url)\*?(?:\[[^\]]{0,99}\])?(?:\{[^{}]{0,200}\}){1,2}"
)
ACCENT = re.compile(
    rf"\{{(?:{_ACCENT}|{_LETTER})\}}|{_ACCENT}|{_LETTER}(?:\{{\}}|(?<=\w..) (?=[a-z]))"
)
# Two prices are not a formula: the second "$" has a space before it or a digit after it.
MATH = re.compile(
    r"\$\$[^$]{1,2000}\$\$|\\\([^\n]{1,300}?\\\)"
    r"|(?<!\\)\$(?:[^$\n]{1,300}(?<! )|(?! ?\d)[^$\n]{1,300})\$(?!\d)"
)
MARKUP = re.compile(
    rf"\\{_FONT}\{{([^{{}}]{{0,300}})\}}|\{{\\{_FONT} ?([^{{}}]{{0,300}})\}}"
    r"|\\([&%#_$])|\\([A-Za-z]{2,12})(?![A-Za-z])(?:\{\})?"
)
DOUBLE_HYPHEN = re.compile(r"--(?<=[^\W\d]--)(?=[A-Z][^\W\dA-Z])")  # as in Navier--Stokes
# An acute or a grave before a consonant is an apostrophe.
DETACHED_ACCENT = re.compile(
    r"(?:[´`](?<=[^\W\d].)|´(?<!\w.)(?=E))[aeiouyAEIOUı]|[ˆ˜¨˚˝ˇ˘][A-Za-zı]|¸[cs]|[cs]¸"
)
_COMMAND = re.compile(rf"\\(?:{_FONT}|[,;! ])|\\([A-Za-z]+)")
_NAME = re.compile(r"[\w∞′'*+-]{1,24}(?:\(\w{1,3}(?:,\w{1,3})?\))?")


def convert_accent_command(match: re.Match[str]) -> str:
    """Return the Unicode letter for the LaTeX accent or letter command in `match`."""
    body = match[0].strip("{} ")[1:]
    if body in _SYMBOLS:
        return _SYMBOLS[body]
    return unicodedata.normalize("NFC", body[-1] + _COMBINING_ACCENTS[body[0]])


def compose_detached_accent(match: re.Match[str]) -> str:
    """Return the letter and the detached accent in `match` as one composed character."""
    accent, letter = sorted(match[0], key=lambda character: character not in _DETACHED_ACCENTS)
    return unicodedata.normalize("NFC", f"{letter.replace('ı', 'i')}{_DETACHED_ACCENTS[accent]}")


def convert_math(match: re.Match[str]) -> str:
    """Return the formula in `match` as a word if it is a symbol, or else a paragraph break."""
    source = match[0][2:-2] if match[0][0] == "\\" else match[0]
    converted = _COMMAND.sub(
        lambda command: _look_up_symbol(command[1]) or "\\" if command[1] else "", source
    )
    name = re.sub(r"[$^_{} ]", "", converted)
    return name if _NAME.fullmatch(name) else PARAGRAPH


def convert_markup(match: re.Match[str]) -> str:
    """Return the plain text of the font command, escape or symbol in `match`.

    Any other command is unchanged, and the tokeniser treats it as punctuation.
    """
    if match[4]:
        return _look_up_symbol(match[4]) or match[0]
    return match[1] or match[2] or match[3] or ""


def _look_up_symbol(command: str) -> str:
    """Return the character for the LaTeX `command`, or "" if it is unknown.

    Greek letters come from the HTML entities, which have the same names.
    """
    letter = html5.get(
        command.removeprefix("text").removeprefix("var").removeprefix("up") + ";", ""
    )
    return _SYMBOLS.get(command) or (letter if "\u0391" <= letter <= "\u03c9" else "")
