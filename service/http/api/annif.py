"""The part of Annif's REST API that suggests subjects. Each vocabulary is a project."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import Future
from http import HTTPStatus
from importlib.metadata import version
from typing import Annotated, Any
from urllib.parse import parse_qsl

from fastapi import FastAPI, Request, Response
from pydantic import ConfigDict, Field

from keyphrase.model import InputError, Options, Paper, Result
from keyphrase.service.http.api import schemas
from keyphrase.service.http.api.body import parse_body
from keyphrase.service.http.api.context import RouteContext
from keyphrase.service.http.errors import STATUS_BY_CODE, HttpError, create_json_response
from keyphrase.service.payloads import serialize_json

_MAX_TITLE_LENGTH, _MAX_FORM_FIELDS = 500, 100


class _SuggestOptions(schemas.Body):
    model_config = ConfigDict(extra="ignore", strict=False)  # a form's values are all text

    limit: int = Field(10, ge=0)
    threshold: float = Field(0, ge=0, le=1)
    language: schemas.Language | None = None  # of the labels


class _Document(schemas.Body):
    model_config = ConfigDict(extra="ignore")

    text: str
    document_id: str | None = None
    metadata: dict[str, str] = Field(default_factory=dict)

    def to_paper(self) -> Paper:
        """Return the paper. Annif's clients send a title as metadata or as the first line."""
        first_line, _, rest = self.text.strip().partition("\n")
        if "title" in self.metadata or len(first_line) > _MAX_TITLE_LENGTH:
            return Paper(self.metadata.get("title", ""), self.text)
        return Paper(first_line, rest)


class _Batch(schemas.Body):
    model_config = ConfigDict(extra="ignore")

    documents: Annotated[list[_Document], Field(fail_fast=True)]


class AnnifRoutes:
    """The endpoints under `/v1/`, for the vocabularies of `context`."""

    def __init__(self, context: RouteContext) -> None:
        self._context, self._vocabularies = context, context.vocabularies

    def register_routes(self, app: FastAPI) -> list[str]:
        """Add the routes to `app`, and return their paths, with each project's name filled in."""
        routes = [
            ("GET", "/v1/", self.get_info),
            ("GET", "/v1/vocabs", self.list_vocabularies),
            ("GET", "/v1/projects", self.list_projects),
            ("GET", "/v1/projects/{name}", self.get_project),
            ("POST", "/v1/projects/{name}/suggest", self.suggest_subjects),
            ("POST", "/v1/projects/{name}/suggest-batch", self.suggest_batch),
        ]
        for method, path, endpoint in routes:
            app.add_route(path, _create_handler(endpoint), methods=[method])
        return [
            path.format(name=name)
            for _, path, _ in routes
            for name in self._vocabularies.directories_by_name
        ]

    async def get_info(self, _: Request) -> object:
        return {"title": "keyphrase-service", "version": version("keyphrase-service")}

    async def list_vocabularies(self, _: Request) -> object:
        return {
            "vocabs": [
                self._describe_project(name)["vocab"]
                for name in self._vocabularies.directories_by_name
            ]
        }

    async def list_projects(self, _: Request) -> object:
        return {"projects": [*map(self._describe_project, self._vocabularies.directories_by_name)]}

    async def get_project(self, request: Request) -> object:
        return self._describe_project(self._get_project_name(request))

    async def suggest_subjects(self, request: Request) -> object:
        """Return the subjects for the one text in the URL-encoded form of `request`."""
        name, body = self._get_project_name(request), await self._context.read_body(request)
        try:
            form = dict(
                parse_qsl(body.decode(), True, errors="strict", max_num_fields=_MAX_FORM_FIELDS)
            )
        except ValueError as error:
            raise InputError(
                "invalid_request", "the body must be a URL-encoded form, in UTF-8"
            ) from error
        metadata = {"title": form["metadata_title"]} if "metadata_title" in form else {}
        document = _Document.parse(form | {"metadata": metadata})
        return {"results": (await self._compute_suggestions(request, name, [document], form))[0]}

    async def suggest_batch(self, request: Request) -> object:
        """Return the subjects for each document in the JSON body of `request`."""
        name, settings = self._get_project_name(request), self._context.settings
        documents = _Batch.parse(
            parse_body(await self._context.read_body(request), settings)
        ).documents
        settings.check_limit("max_documents", len(documents), "there are {} documents")
        suggestions = await self._compute_suggestions(
            request, name, documents, request.query_params
        )
        pairs = zip(documents, suggestions, strict=True)
        return [
            {"document_id": document.document_id, "results": results} for document, results in pairs
        ]

    def _get_project_name(self, request: Request) -> str:
        """Return the project's name in the path of `request`. Raise HttpError if it is unknown."""
        if (name := str(request.path_params["name"])) not in self._vocabularies.directories_by_name:
            raise HttpError("not_found", "there is no such project; /v1/projects lists them")
        return name

    def _describe_project(self, name: str) -> dict[str, Any]:
        """Return Annif's project object for the vocabulary `name`."""
        description = self._vocabularies.describe_vocabulary(name)
        languages = description.languages or [description.label_language]
        return {
            "project_id": name,
            "name": name,
            "language": description.label_language,
            "backend": {"backend_id": "keyphrase"},
            "vocab": {
                "vocab_id": name,
                "languages": languages,
                "size": description.concepts,
                "loaded": True,
            },
            "vocab_language": description.label_language,
            "is_trained": True,  # clients interpret False as "cannot suggest"
            "modification_time": None,
            "metadata_fields": ["title"],
        }

    async def _compute_suggestions(
        self,
        request: Request,
        name: str,
        documents: Sequence[_Document],
        parameters: Mapping[str, str],
    ) -> list[list[dict[str, object]]]:
        """Return the subjects of each of `documents` from the vocabulary `name`.

        `parameters` may contain Annif's `limit`, `threshold` and `language`.
        """
        settings, suggest_options = self._context.settings, _SuggestOptions.parse(dict(parameters))
        top_k, directory = (
            max(1, min(suggest_options.limit, settings.max_top_k)),
            self._vocabularies.directories_by_name[name],
        )
        options = Options(
            top_k,
            suggest_options.threshold,
            True,
            vocabulary=directory,
            label_language=suggest_options.language,
            subjects_only=True,
        )
        papers = [document.to_paper() for document in documents]
        for paper in papers:
            settings.check_text_length(paper)
        futures = await self._context.run_papers(request, papers, options)
        return [_format_subjects(future)[: suggest_options.limit] for future in futures]


def _format_subjects(future: Future[Result]) -> list[dict[str, object]]:
    """Return the subjects of a finished `future` in Annif's format; none for an empty text."""
    if getattr(future.exception(), "code", None) == "empty_input":
        return []
    subjects = future.result().subjects or []
    return [
        {"uri": subject.id, "label": subject.label, "notation": None, "score": subject.score}
        for subject in subjects
    ]


def _create_handler(
    endpoint: Callable[[Request], Awaitable[object]],
) -> Callable[[Request], Awaitable[Response]]:
    """Return a handler for `endpoint` that reports an invalid request as Annif does.

    Annif responds with 400 or 404, and a `detail` that its clients display.
    """

    async def handle_request(request: Request) -> Response:
        try:
            return create_json_response(await endpoint(request))
        except InputError as error:
            if (status := STATUS_BY_CODE[error.code]) not in (400, 404, 422):
                raise
            annif_status = HTTPStatus(400 if status == 422 else status)
            problem = {
                "type": "about:blank",
                "title": annif_status.phrase,
                "status": annif_status.value,
                "detail": str(HttpError.from_exception(error)),
            }
            return Response(
                serialize_json(problem), annif_status.value, media_type="application/problem+json"
            )

    return handle_request
