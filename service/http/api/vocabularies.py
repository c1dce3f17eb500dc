"""The vocabularies that a service offers. A request gives a name, never a path."""

import re
from dataclasses import replace
from typing import Any

from keyphrase.model import InputError, KeyphraseError, Options
from keyphrase.model.workers.pool import resolve_vocabulary
from keyphrase.service.http.api import schemas
from keyphrase.service.http.settings import Settings, format_setting_name

_NAMED_PATH = re.compile(r"([A-Za-z0-9][A-Za-z0-9_.-]{0,63})=(.+)")


class Vocabularies:
    """Builds each vocabulary in `settings.vocabulary` at start-up, and resolves its name."""

    def __init__(self, settings: Settings) -> None:
        self.directories_by_name: dict[str, str] = {}
        for argument in settings.vocabulary:
            if not (match := _NAMED_PATH.fullmatch(argument)):
                expected = "NAME=PATH, with a name of letters, digits, - and _"
                raise KeyphraseError(
                    f"{format_setting_name('vocabulary')} must be {expected}, not {argument!r}"
                )
            if match[1] in self.directories_by_name:
                raise KeyphraseError(f"two vocabularies are named {match[1]}")
            resolved = resolve_vocabulary(Options(vocabulary=match[2]))
            self.directories_by_name[match[1]] = str(resolved.vocabulary)

    def resolve_options(self, options: Options) -> Options:
        """Return `options` with the vocabulary's name replaced by its directory.

        Raise InputError if the name is unknown.
        """
        if options.vocabulary is None:
            return options
        name = str(options.vocabulary)
        if name not in self.directories_by_name:
            available = (
                ", ".join(self.directories_by_name)
                or f"none; set {format_setting_name('vocabulary')} to NAME=PATH"
            )
            message = f"no vocabulary is named {name[:80]!r}; this service has {available}"
            raise InputError("invalid_request", message)
        return replace(options, vocabulary=self.directories_by_name[name])

    def describe_vocabulary(self, name: str) -> schemas.AboutVocabulary:
        """Return the description of the vocabulary `name`, from its manifest."""
        from keyphrase.model.subjects.loader import open_vocabulary  # slow to import

        directory = self.directories_by_name[name]
        values: dict[str, Any] = vars(open_vocabulary(directory).manifest) | {"name": name}
        fields = schemas.AboutVocabulary.__annotations__
        return schemas.AboutVocabulary(**{field: values[field] for field in fields})
