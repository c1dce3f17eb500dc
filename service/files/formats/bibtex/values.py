"""BibTeX syntax that bibtexparser does not handle: comments, and concatenation with #."""

import re

from keyphrase.service.files.entries import make_input_error

_MAX_EXPANSION_LENGTH = 100_000  # per value, since every @string can double the previous one
_TOKEN = re.compile(r"""\\[{}"%]|[{}"%]|(?P<entry>@\w++[ \t]*+[{(][^\s,{}"=]*+)""")
_LINE_END = re.compile(r"[\r\n]")
_DELIMITER = re.compile(r'(?<!\\)[{}"]')
_BARE_VALUE = re.compile(r'[^#{}"=]+')
_CONCATENATION = re.compile(r"\s*+(?:#\s*|\Z)")


def blank_comments(text: str) -> str:
    """Return `text` with every % comment outside a value replaced by as many spaces."""
    if "%" not in text:
        return text
    parts, copied_offset, offset, depth, is_quoted = list[str](), 0, 0, 0, False
    while match := _TOKEN.search(text, offset):
        offset, is_outside = match.end(), not depth and not is_quoted
        if match["entry"]:
            # As in bibtexparser, an entry at the start of a line ends an unclosed one.
            if is_outside or text[match.start() - 1] in "\r\n":
                depth, is_quoted = int(match[0].lower().startswith("@comment{")), False
            else:
                depth += "{" in match[0]
        elif match[0] == "%" and is_outside:
            offset = line_end.start() if (line_end := _LINE_END.search(text, offset)) else len(text)
            parts += text[copied_offset : match.start()], " " * (offset - match.start())
            copied_offset = offset
        elif match[0] in "{}":
            depth = max(0, depth + (1 if match[0] == "{" else -1))
        elif match[0] == '"' and not depth:
            is_quoted = not is_quoted
    return "".join([*parts, text[copied_offset:]])


def expand_value(value: str, strings: dict[str, str], name: str = "a string") -> str:
    """Return `value` with its parts concatenated, delimiters removed and macros expanded.

    `strings` maps @string names to their text. `name` identifies the value in errors.
    """
    if not re.search(r'[#{}"=]', value):
        return strings.get(value.lower(), value)
    parts, offset, length = [], 0, 0
    while offset < len(value):
        if bare_match := _BARE_VALUE.match(value, offset):
            part, end = (
                strings.get(bare_match[0].strip().lower(), bare_match[0].strip()),
                bare_match.end(),
            )
        else:
            end = _find_part_end(value, offset)
            part = value[offset + 1 : end - 1]
        if end == offset or not (operator := _CONCATENATION.match(value, end)):
            raise make_input_error(f"a comma is missing after {name}, or its braces do not match")
        if (length := length + len(part)) > len(value) + _MAX_EXPANSION_LENGTH:
            raise make_input_error(
                f"{name} is over the limit of {_MAX_EXPANSION_LENGTH:,} characters from @string"
            )
        parts.append(part)
        offset = operator.end()
    return "".join(parts)


def _find_part_end(value: str, start: int) -> int:
    """Return the offset after the brace or quote that closes `value[start]`, or `start` if none."""
    depth, closing_delimiter = 0, {"{": "}", '"': '"'}.get(value[start])
    for match in _DELIMITER.finditer(value, start + 1) if closing_delimiter else ():
        if match[0] == closing_delimiter and not depth:
            return match.end()
        depth += (match[0] == "{") - (match[0] == "}")
    return start
