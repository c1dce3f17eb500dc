"""Parse a request's body as JSON, within the limits."""

import re
from itertools import accumulate
from typing import Any

from keyphrase.model.errors import InputError
from keyphrase.service.http.settings import Settings, format_setting_name
from keyphrase.service.payloads import parse_json_object

_JSON_STRING = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?', re.DOTALL)
_DEPTH_CHANGES = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")  # 1 and -1, as signed bytes
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[{]}"))
_VALUES_PER_DOCUMENT = 100  # generous, so a slightly oversized batch fails on max_documents


def parse_body(body: bytes, settings: Settings) -> dict[str, Any]:
    """Return the JSON object in `body`, after checking it against the limits in `settings`.

    The content type is ignored, so that a bare `curl -d` works.
    """
    if not body.strip():
        raise InputError("invalid_json", "the body is empty; send JSON with a title or an abstract")
    _check_structure(body, settings)
    return parse_json_object(body)


def _check_structure(body: bytes, settings: Settings) -> None:
    """Raise InputError if the JSON in `body` is too deep or has too many values.

    This runs before parsing, since a body of tiny values takes 30 times its size in memory.
    """
    max_phrase_count = settings.max_exclusions + settings.max_phrases
    max_values = _VALUES_PER_DOCUMENT * settings.max_documents + max_phrase_count
    structure, string_count = _JSON_STRING.subn(b"", body, count=max_values + 1)
    depth_changes = memoryview(
        structure.translate(_DEPTH_CHANGES, _NOT_BRACKETS)[: 2 * max_values + 1]
    ).cast("b")
    if string_count <= max_values:
        depth = max(accumulate(depth_changes), default=0)
        settings.check_limit("max_depth", depth, "the JSON is nested too deeply")
    if max(string_count, structure.count(b","), len(depth_changes) // 2 + 1) > max_values:
        limits = ", ".join(
            f"{getattr(settings, f'max_{items}'):,} {items} ({format_setting_name(f'max_{items}')})"
            for items in ("documents", "phrases", "exclusions")
        )
        raise InputError("too_large", f"the JSON has too many values; the limits are {limits}")
