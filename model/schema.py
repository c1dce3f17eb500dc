"""The model's input and output types, shared by every interface."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Annotated, Any, ClassVar, Literal

from keyphrase.model.errors import InputError

MAX_CHARACTERS = 1_000_000
MAX_PHRASES, MAX_PHRASE_CHARACTERS = 1000, 1000
GPU_MEMORY = 2048  # default limit per worker, in megabytes
LANGUAGE_CODE_REQUIREMENT = "must be an ISO 639-1 code of two lower-case letters, such as en or de"

Device = Literal["auto", "cpu", "cuda"]


def is_missing(value: object) -> bool:
    """Return True if `value` is None, NaN, or pandas' `NA` or `NaT`."""
    is_nan = isinstance(value, Real) and value != value
    return value is None or is_nan or type(value).__name__ in ("NAType", "NaTType")


def check_language(code: object, name: str = "language") -> None:
    """Raise InputError, naming the option `name`, unless `code` is None or two letters a to z."""
    if code is not None and not (isinstance(code, str) and re.fullmatch("[a-z]{2}", code)):
        raise InputError("invalid_request", f"{name} {LANGUAGE_CODE_REQUIREMENT}, not {code!r:.40}")


@dataclass(frozen=True)
class Paper:
    title: str = ""
    abstract: str = ""
    keyphrases: tuple[str, ...] = ()  # gold labels, for training and evaluation

    def __post_init__(self) -> None:
        for name in ("title", "abstract"):
            if not isinstance(value := getattr(self, name), str):
                if not is_missing(value):
                    message = f"{name} must be text, not {type(value).__name__}"
                    raise InputError("invalid_request", message)
                object.__setattr__(self, name, "")

    @staticmethod
    def coerce(paper: Paper | str) -> Paper:
        """Return `paper` as a `Paper`; a string becomes the abstract."""
        return paper if isinstance(paper, Paper) else Paper(abstract=paper)

    def validate(self) -> None:
        """Raise InputError if the text is empty or has more than `MAX_CHARACTERS` characters."""
        if not self.title.strip() and not self.abstract.strip():
            raise InputError("empty_input", "title and abstract are both missing or empty")
        if (length := len(self.title) + len(self.abstract)) > MAX_CHARACTERS:
            raise InputError(
                "too_large", f"the text has {length:,} characters; the limit is {MAX_CHARACTERS:,}"
            )


@dataclass(frozen=True)
class Options:
    top_k: int | None = None
    min_score: float | None = None
    scores: bool = False
    exclude: Sequence[str] = ()
    language: str | None = None  # the text's language; detected if None
    vocabulary: str | os.PathLike[str] | None = None  # source file, or built directory
    label_language: str | None = None  # the language of the subjects' labels
    subjects_only: bool = False  # returns empty phrase lists, which saves time

    def __post_init__(self) -> None:
        check_language(self.language)
        check_language(self.label_language, "label_language")
        if not isinstance(self.vocabulary, str | os.PathLike | None) or self.vocabulary == "":
            raise InputError(
                "invalid_request",
                "vocabulary must be the path of a file or a directory, "
                f"not {self.vocabulary!r:.40}",
            )
        for name in ("label_language", "subjects_only"):
            if getattr(self, name) and self.vocabulary is None:
                raise InputError("invalid_request", f"{name} needs a vocabulary")
        if self.top_k is not None and self.top_k < 1:
            raise InputError("invalid_request", f"top_k must be 1 or more, not {self.top_k}")
        if self.min_score is not None and not 0 <= self.min_score <= 1:
            raise InputError(
                "invalid_request", f"min_score must be between 0 and 1, not {self.min_score}"
            )
        if isinstance(self.exclude, str):
            raise InputError("invalid_request", "exclude must be a list of phrases, not a string")


@dataclass(frozen=True)
class ScoreRequest:
    """A request to score the caller's `keyphrases` against a paper."""

    keyphrases: Sequence[str]
    language: str | None = None

    def __post_init__(self) -> None:
        check_language(self.language)
        if isinstance(self.keyphrases, str) or not self.keyphrases:
            raise InputError(
                "invalid_request",
                f"keyphrases must be a list of one or more phrases, not {self.keyphrases!r:.40}",
            )
        if (count := len(self.keyphrases)) > MAX_PHRASES:
            message = f"there are {count:,} keyphrases; the limit is {MAX_PHRASES:,}"
            raise InputError("too_large", message)
        for index, phrase in enumerate(self.keyphrases):
            if len(phrase) > MAX_PHRASE_CHARACTERS:
                raise InputError(
                    "too_large",
                    f"keyphrases.{index} has {len(phrase):,} characters; "
                    f"the limit is {MAX_PHRASE_CHARACTERS:,}",
                )


class Doc:
    """A field's description and examples, which pydantic puts in the OpenAPI schema."""

    def __init__(self, description: str, *examples: object) -> None:
        self._schema = {"description": description} | ({"examples": examples} if examples else {})

    def __get_pydantic_json_schema__(self, schema: object, handler: Any) -> Any:
        return handler(schema) | self._schema


@dataclass(frozen=True)
class Span:
    field: Annotated[Literal["title", "abstract"], Doc("Where the phrase occurs")]
    start: Annotated[int, Doc("The offset in code points, in the text as sent", 0)]
    end: Annotated[int, Doc("The offset just past the phrase", 10)]


_Text = Annotated[str, Doc("The phrase", "Graph cuts")]
_Key = Annotated[str, Doc("The same for every spelling of the phrase", "graph cut")]
_Spans = Annotated[list[Span], Doc("Every occurrence of the phrase; none if it is absent")]
_ModelName = Annotated[str, Doc("The model's name", "catseq-gan-3f9c2a1e")]
_SCORE = Doc("The probability that the authors would list the phrase, if asked for", 0.72)
_SEQUENCE_SCORE = Doc("The probability that a person wrote the list, if asked for", 0.28)


@dataclass(frozen=True)
class PresentPhrase:
    text: _Text
    key: _Key
    spans: _Spans
    score: Annotated[float | None, _SCORE]


@dataclass(frozen=True)
class AbsentPhrase:
    text: _Text
    key: _Key
    score: Annotated[float | None, _SCORE]


@dataclass(frozen=True)
class Subject:
    id: Annotated[str, Doc("Its id in the vocabulary", "D009203")]
    label: Annotated[str, Doc("Its preferred label", "Myocardial Infarction")]
    score: Annotated[float | None, Doc("The probability that an indexer assigns it, if asked for")]
    spans: Annotated[list[Span], Doc("Occurrences of any of its labels; may be empty")]


@dataclass(frozen=True)
class ResultWarning:
    code: Annotated[str, Doc("A stable name", "not_english")]
    message: Annotated[str, Doc("The cause, for a person to read")]


@dataclass(frozen=True)
class Result:
    __pydantic_config__: ClassVar = {"json_schema_serialization_defaults_required": True}

    present: Annotated[list[PresentPhrase], Doc("Phrases that occur in the text, best first")]
    absent: Annotated[list[AbsentPhrase], Doc("Phrases that do not occur in the text, best first")]
    sequence_score: Annotated[float | None, _SEQUENCE_SCORE]
    warnings: Annotated[list[ResultWarning], Doc("Caveats")] = field(default_factory=list)
    model: _ModelName = ""
    language: Annotated[
        str | None, Doc("The text's language; null if no model supports it", "en")
    ] = None
    subjects: Annotated[list[Subject] | None, Doc("With a vocabulary; best first")] = None


@dataclass(frozen=True)
class ScoredPhrase:
    text: _Text
    key: _Key
    spans: _Spans
    score: Annotated[float, _SCORE]


@dataclass(frozen=True)
class Scores:
    keyphrases: Annotated[list[ScoredPhrase], Doc("The phrases as sent, in order")]
    sequence_score: Annotated[float, _SEQUENCE_SCORE]
    model: _ModelName
