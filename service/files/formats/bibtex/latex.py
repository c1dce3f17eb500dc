"""Convert between LaTeX in a BibTeX field and plain text."""

import logging
import re
from functools import cache, lru_cache
from typing import Any

# pylatexenc takes milliseconds per abstract, and drops everything after a bare %, so it
# receives only the accents and commands.
_LATEX = re.compile(
    r"""(?P<reference> \\(?:cite\w{0,9}|ref|eqref|label|url|href|begin|end)\*?
                      (?:\[[^\]]{0,99}\])?\{[^{}]{0,999}\} )
      | (?P<command> \\[`'^"~=.](?:\{\\?\w\}|\\?\w) | \\[A-Za-z]\{\\?\w\}
                  | \\[A-Za-z]{1,40}(?:\{\})? )
      | \\(?P<escaped>\W|_) | (?P<space>~) | [{}$]""",
    re.VERBOSE,
)
_LINE_WRAP = re.compile(r"(?<=[^\s-])[ \t]*+(?:\r\n?|\n)[ \t]*+(?=\S)")
_COMMA_GROUP = re.compile(r"\{((?:[^{};]|\{[^{};,]*+\})*+)\}")


def decode_latex(value: str) -> str:
    """Return the LaTeX `value` as plain text, with wrapped lines joined."""
    return _LATEX.sub(_replace_markup, _LINE_WRAP.sub(" ", value))


def decode_keywords(value: str) -> str:
    """Return the LaTeX `value` as plain text, keeping braces that protect a comma in a keyword."""
    value = _COMMA_GROUP.sub(
        lambda match: f"\0{match[1]}\1" if "," in match[1] else match[0], value
    )
    return decode_latex(value).replace("\0", "{").replace("\1", "}")


def escape_keyword(keyword: str) -> str:
    """Return `keyword` with characters that would end a value or start a command neutralised."""
    text = re.sub(r"[&%$#_]", r"\\\g<0>", re.sub(r"[{}\\]", "", keyword)).replace('"', '{"}')
    return f"{{{text}}}" if "," in text else text


def _replace_markup(match: re.Match[str]) -> str:
    """Return the plain text that replaces one `match` of `_LATEX`."""
    if match["command"]:
        return _convert_command(match["command"])
    if match["escaped"]:
        return match["escaped"] if match["escaped"] in "&%$#_{}" else " " * (match[0] != r"\-")
    return " " if match["space"] else ""


@lru_cache(maxsize=4096)
def _convert_command(command: str) -> str:
    """Return the Unicode text for a LaTeX `command` or accent, or "" if it has none."""
    try:
        text = str(_load_converter().latex_to_text(command))
    except Exception:  # the command requires arguments; their text is kept by the caller
        return ""
    return "" if "%s" in text or "%(" in text else text


@cache
def _load_converter() -> Any:
    """Return the shared pylatexenc converter."""
    from pylatexenc.latex2text import LatexNodes2Text  # slow to import

    logging.getLogger("pylatexenc").setLevel(logging.CRITICAL)
    return LatexNodes2Text()
