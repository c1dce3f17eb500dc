"""The service's settings. Each is an option of `keyphrase serve`, and a KEYPHRASE_* variable."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from keyphrase.model.errors import InputError, KeyphraseError, Option
from keyphrase.model.schema import MAX_CHARACTERS, MAX_PHRASES, Paper

_SECONDS_PER_DAY = 86_400
_SERVER_OPTIONS = {"device", "gpu_memory", "threads"}  # set at start-up, not by a request


def _define_setting(
    default: Any, help: str, min: float | None = 1, max: float | None = None
) -> Any:
    """Return a dataclass field with `default`, and metadata for its command-line option."""
    return field(default=default, metadata={"help": help, "min": min, "max": max})


@dataclass(repr=False)  # to keep the API key out of logs
class Settings:
    host: str = _define_setting("127.0.0.1", "The address to listen on.", None)
    port: int = _define_setting(8000, "The port to listen on; 0 selects a free one.", 0, 65535)
    api_key: str | None = _define_setting(None, "Require this bearer key.", None)
    vocabulary: Sequence[str] = _define_setting((), "NAME=PATH of a vocabulary; repeatable.", None)
    max_queue: int = _define_setting(4_000_000, "Characters admitted to the queue for each core.")
    timeout: float = _define_setting(60, "Seconds for a request.", 0.001, _SECONDS_PER_DAY)
    read_timeout: float = _define_setting(
        10, "Seconds for headers, or a pause in a body.", 0.001, _SECONDS_PER_DAY
    )
    worker_timeout: float = _define_setting(
        120, "Seconds until a worker counts as stuck.", 1, _SECONDS_PER_DAY
    )
    shutdown_timeout: float = _define_setting(
        20, "Seconds to finish after SIGTERM.", 0, _SECONDS_PER_DAY
    )
    max_body_bytes: int = _define_setting(16 * 2**20, "Maximum size of a request's body.")
    max_depth: int = _define_setting(32, "Maximum nesting depth of a body's JSON.", 3, 500)
    max_characters: int = _define_setting(
        MAX_CHARACTERS, "Maximum length of a paper.", 1, MAX_CHARACTERS
    )
    max_documents: int = _define_setting(1000, "Maximum documents in a batch.")
    max_files: int = _define_setting(2, "Maximum concurrent file requests.")
    max_records: int = _define_setting(50_000, "Maximum records in a request's files.")
    max_unpacked_bytes: int = _define_setting(
        64 * 2**20, "Maximum decompressed size of a request's files."
    )
    max_phrases: int = _define_setting(
        MAX_PHRASES, "Maximum phrases to score in a request.", 1, MAX_PHRASES
    )
    max_exclusions: int = _define_setting(10_000, "Maximum phrases in `exclude`.")
    max_top_k: int = _define_setting(1000, "Maximum value of `top_k`.")

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value != value:  # NaN passes every range check
                raise KeyphraseError(f"{format_setting_name(name)} must be a number, not {value}")
        if not self.host.strip():  # a socket would bind this to every address
            raise KeyphraseError(
                f"{format_setting_name('host')} is blank; 0.0.0.0 listens on every address"
            )
        if self.api_key is not None:
            self.api_key = self.api_key.strip()
            if not self.api_key or not self.api_key.isprintable():
                problem = (
                    "is blank, or contains a control character; to have no key, leave it unset"
                )
                raise KeyphraseError(f"{format_setting_name('api_key')} {problem}")

    def check_limit(
        self, setting: str, amount: int, description: str, code: str = "too_large"
    ) -> None:
        """Raise InputError with `code` if `amount` exceeds the value of the field `setting`.

        `description` starts the message, and may contain `{}` for the amount.
        """
        if amount > (limit := getattr(self, setting)):
            problem = description.format(f"{amount:,}")
            raise InputError(
                code, f"{problem}; the limit is {limit:,} ({format_setting_name(setting)})"
            )

    def check_text_length(self, paper: Paper) -> None:
        """Raise InputError if the title and abstract of `paper` exceed `max_characters`."""
        length = len(paper.title) + len(paper.abstract)
        self.check_limit("max_characters", length, "the text has {} characters")


def format_variable_name(setting: str) -> str:
    """Return the name of the environment variable for the field `setting`."""
    return f"KEYPHRASE_{setting.upper()}"


def format_setting_name(setting: str) -> str:
    """Return the flag and the environment variable of the field `setting`, for a message."""
    return f"--{setting.replace('_', '-')} or {format_variable_name(setting)}"


def format_option(option: Option) -> str:
    """Return `option` as a request parameter, or as a flag and a variable if `serve` sets it."""
    if option.name in _SERVER_OPTIONS:
        return format_setting_name(option.name)
    return f"`{option.name}`" if option.value is None else f"`{option.name}={option.value}`"
