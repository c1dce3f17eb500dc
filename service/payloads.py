"""JSON serialisation of results and errors, shared by HTTP responses and files."""

import json
from functools import partial
from typing import Any

import orjson

from keyphrase.model.errors import InputError

_ENCODER = json.JSONEncoder(default=vars, ensure_ascii=False, separators=(",", ":"))


def serialize_json(value: object) -> bytes:
    """Return `value` as UTF-8 JSON, with dataclasses as objects and lone surrogates escaped."""
    try:
        return orjson.dumps(value)
    except TypeError:  # orjson is far faster, but rejects a lone surrogate or a huge integer
        return _ENCODER.encode(value).encode(errors="backslashreplace")


def parse_json_object(data: bytes) -> dict[str, Any]:
    """Return the JSON object in the UTF-8 `data`; raise `InputError` for anything else."""
    try:
        value = parse_json(data.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise InputError("invalid_json", f"not UTF-8 text (byte {error.start + 1})") from error
    if not isinstance(value, dict):
        raise InputError("invalid_request", "expected a JSON object with a title or an abstract")
    return value


def parse_json(text: str, nan_is_null: bool = False) -> Any:
    """Return the JSON value in `text`; raise `InputError` if it is invalid.

    `nan_is_null` reads NaN as None, since Python programs write an empty table cell as NaN.
    """
    try:
        return _DECODERS[nan_is_null].decode(text)
    except json.JSONDecodeError as error:
        reason = f"not valid JSON: {error.msg} (character {error.pos + 1})"
        raise InputError("invalid_json", reason) from error
    except RecursionError as error:
        raise InputError("invalid_json", "the JSON is nested too deeply") from error
    except ValueError as error:
        raise InputError("invalid_json", f"not valid JSON: {error}") from error


def build_error_payload(code: str, message: str) -> dict[str, object]:
    """Return the JSON object that reports an error with `code` and `message`."""
    return {"error": {"code": code, "message": message}}


def _parse_constant(nan_is_null: bool, name: str) -> None:
    """Return None for NaN if `nan_is_null`; reject any other non-standard constant `name`."""
    if name != "NaN" or not nan_is_null:
        raise ValueError(f"{name} is not a JSON value")


_DECODERS = [json.JSONDecoder(parse_constant=partial(_parse_constant, b)) for b in (False, True)]
