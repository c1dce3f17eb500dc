"""The languages that a bundle supports, and their tokenisation rules."""

import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from keyphrase.model.bundle.manifest import LANGUAGES_FILE, SHIPPED_BUNDLES
from keyphrase.model.languages.english import ENGLISH
from keyphrase.model.languages.rules import Language


def write_languages(languages: Sequence[Language], directory: Path) -> None:
    """Write the rules of `languages` to the bundle in `directory`."""
    values = [language.to_json() for language in languages]
    (directory / LANGUAGES_FILE).write_text(json.dumps(values, separators=(",", ":")), "ascii")


def read_languages(directory: Path) -> tuple[Language, ...]:
    """Return the languages of the bundle in `directory`."""
    if not (path := directory / LANGUAGES_FILE).exists():  # format 1 is English only
        return (ENGLISH,)
    return tuple(map(Language.from_json, json.loads(path.read_bytes())))


@cache
def get_shipped_language(code: str | None) -> Language:
    """Return the shipped models' rules for the language `code`, or English if it is unsupported."""
    languages = (
        language for directory in SHIPPED_BUNDLES for language in read_languages(directory)
    )
    return next((language for language in languages if language.code == code), ENGLISH)
