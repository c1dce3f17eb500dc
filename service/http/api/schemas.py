"""The request bodies of the routes, and the responses other than the model's results."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, SkipValidation, ValidationError

from keyphrase.model.errors import InputError
from keyphrase.model.schema import (
    LANGUAGE_CODE_REQUIREMENT,
    Doc,
    Options,
    Paper,
    Result,
    ScoreRequest,
)
from keyphrase.service.http.errors import STATUS_BY_CODE
from keyphrase.service.http.settings import Settings

Id = Annotated[str | int | None, Doc("The caller's name for a document, echoed in its result", "a")]
_Phrases = Annotated[list[str], Field(fail_fast=True)]
Language = Annotated[str, Field(pattern="^[a-z]{2}$")]
_LANGUAGE = Doc("The text's language, by its ISO 639-1 code; by default it is detected", "en")
_MAX_PROBLEMS = 5


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    @classmethod
    def parse(cls, value: object) -> Self:
        """Return the JSON `value` as this model. Raise InputError that lists the invalid fields."""
        if not isinstance(value, dict):
            raise InputError(
                "invalid_request", "expected a JSON object with a title or an abstract"
            )
        try:
            return cls.model_validate(value)
        except ValidationError as error:
            unknown = f"unknown field; the fields are {', '.join(cls.model_fields)}"
            reasons = {
                "extra_forbidden": unknown,
                "string_pattern_mismatch": LANGUAGE_CODE_REQUIREMENT,
            }
            problems = (
                f"{'.'.join(map(str, problem['loc']))[:80]}: "
                + reasons.get(problem["type"], problem["msg"])
                for problem in error.errors(include_url=False, include_input=False)[:_MAX_PROBLEMS]
            )
            raise InputError("invalid_request", "; ".join(problems)) from error


class PaperBody(Body):
    title: Annotated[str | None, Doc("Required if there is no abstract", "Graph cuts")] = None
    abstract: Annotated[str | None, Doc("Or any longer text", "We segment images.")] = None

    def to_paper(self, settings: Settings) -> Paper:
        """Return the paper. Raise InputError if it is empty or exceeds a limit in `settings`."""
        paper = Paper(self.title or "", self.abstract or "")
        settings.check_text_length(paper)
        paper.validate()
        return paper


class OptionsBody(Body):
    top_k: int | None = Field(None, ge=1, description="Maximum phrases of each kind", examples=[5])
    min_score: float | None = Field(None, ge=0, le=1, description="Omits lower scores")
    scores: Annotated[bool | None, Doc("Whether to return scores", True)] = False
    exclude: Annotated[_Phrases | None, Doc("Phrases never to return, matched whole", [])] = None
    language: Annotated[Language | None, _LANGUAGE] = None
    vocabulary: Annotated[str | None, Doc("Adds subjects from one that /vocabularies lists")] = None
    label_language: Annotated[Language | None, Doc("The language of the subjects' labels")] = None
    subjects_only: Annotated[bool | None, Doc("Omits the phrases, which saves time")] = False

    def to_options(self, settings: Settings) -> Options:
        """Return the model's options. Raise InputError if one exceeds a limit in `settings`."""
        exclude = tuple(self.exclude or ())
        settings.check_limit("max_top_k", self.top_k or 0, "top_k is too high", "invalid_request")
        settings.check_limit("max_exclusions", len(exclude), "exclude has {} phrases")
        settings.check_limit("max_characters", sum(map(len, exclude)), "exclude has {} characters")
        if self.vocabulary == "":
            raise InputError("invalid_request", "vocabulary must be a name from /vocabularies")
        subject_options = self.vocabulary, self.label_language, bool(self.subjects_only)
        return Options(
            self.top_k, self.min_score, bool(self.scores), exclude, self.language, *subject_options
        )


class KeyphraseRequest(OptionsBody, PaperBody):
    pass


class Document(PaperBody):
    id: Id = None


class BatchRequest(OptionsBody):
    documents: Annotated[
        list[SkipValidation[Document | Any]],
        Doc("An invalid document gets a separate error", [{"id": 1, "title": "Graph cuts"}]),
    ]


class ScoreBody(PaperBody):
    keyphrases: Annotated[_Phrases, Doc("The phrases to score", ["image segmentation"])]
    language: Annotated[Language | None, _LANGUAGE] = None

    def to_request(self, settings: Settings) -> ScoreRequest:
        """Return the scoring request. Raise InputError if it exceeds a limit in `settings`."""
        settings.check_limit("max_phrases", len(self.keyphrases), "there are {} keyphrases")
        return ScoreRequest(self.keyphrases, self.language)


@dataclass(frozen=True)
class ErrorDetail:
    code: Annotated[str, Doc("A stable name"), Field(json_schema_extra={"enum": [*STATUS_BY_CODE]})]
    message: Annotated[str, Doc("The cause, for a person to read")]


@dataclass(frozen=True)
class Error:
    error: Annotated[ErrorDetail, Doc("Why there is no result")]


@dataclass(frozen=True, kw_only=True)
class DocumentResult(Result):
    id: Id


@dataclass(frozen=True)
class DocumentError(Error):
    id: Id


@dataclass(frozen=True)
class BatchResults:
    results: Annotated[list[DocumentResult | DocumentError], Doc("One for each document, in order")]


@dataclass(frozen=True)
class Status:
    status: Annotated[Literal["ok"], Doc("Any other state is an error")]


@dataclass(frozen=True)
class About:
    name: Annotated[str, Doc("The model's name, as in results")]
    format_version: Annotated[int, Doc("The version of its bundle's format")]
    recipe: Annotated[dict[str, Any], Doc("The settings that it was trained with")]
    training: Annotated[dict[str, Any], Doc("What it was trained on, and for how long")]
    quality: Annotated[dict[str, float], Doc("Its metrics on that run's validation papers")]
    device: Annotated[Literal["cpu", "cuda"], Doc("The device in use")]


@dataclass(frozen=True)
class AboutVocabulary:
    name: Annotated[str, Doc("What a request gives as `vocabulary`")]
    concepts: Annotated[int, Doc("The number of concepts")]
    languages: Annotated[list[str], Doc("The languages of its labels; empty if untagged")]
    label_language: Annotated[str, Doc("The default language of a result's labels")]
    records: Annotated[int, Doc("The number of labelled records that it was trained on")]
    source_code: Annotated[str, Doc("Its code in MARC's subfield 2")]
    quality: Annotated[dict[str, float], Doc("Its metrics on records that were held out")]


@dataclass(frozen=True)
class VocabularyList:
    vocabularies: Annotated[list[AboutVocabulary], Doc("In the order given to `serve`")]
