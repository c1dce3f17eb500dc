"""The routes. They raise on failure, and `handle_errors` sends the error response."""

from collections.abc import Awaitable, Callable
from importlib.metadata import version
from typing import Any, NoReturn

from fastapi import FastAPI, Request, Response
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException

from keyphrase.model import InputError, Options, Paper, Result, Scores
from keyphrase.service.http.api import schemas
from keyphrase.service.http.api.annif import AnnifRoutes
from keyphrase.service.http.api.body import parse_body
from keyphrase.service.http.api.context import RouteContext
from keyphrase.service.http.api.openapi import Route, build_openapi_schema
from keyphrase.service.http.errors import HttpError, create_json_response
from keyphrase.service.http.web_page import add_web_page

FILE_PATH = "/keyphrases/file"


class Routes:
    """The endpoints, and the FastAPI `app` that serves them. `paths` label metrics and logs."""

    def __init__(self, context: RouteContext) -> None:
        self._context, self._settings = context, context.settings
        self._vocabularies = context.vocabularies
        self.app: FastAPI = FastAPIOffline(
            title="keyphrase-service",
            version=version("keyphrase-service"),
            redoc_url=None,
            static_url="/docs/static",
            redirect_slashes=False,
            exception_handlers={HTTPException: _raise_routing_error, Exception: _reraise_exception},
        )
        routes = [
            Route("POST", "/keyphrases", "keyphrases", self.generate_keyphrases),
            Route("POST", "/keyphrases/batch", "batch", self.generate_batch),
            Route("POST", "/keyphrases/score", "score", self.score_keyphrases),
            Route("POST", FILE_PATH, "file", self.tag_file, describe_raw_body=_describe_file_body),
            Route("GET", "/health", "health", self.check_health, [503]),
            Route("GET", "/ready", "ready", self.check_readiness, [503]),
            Route("GET", "/model", "model", self.describe_model, [401]),
            Route("GET", "/vocabularies", "list_vocabularies", self.list_vocabularies, [401]),
            Route("GET", "/metrics", "metrics", self.get_metrics, []),
        ]
        annif_paths = AnnifRoutes(context).register_routes(self.app)
        self.paths = frozenset({"/", *(route.path for route in routes), *annif_paths})
        add_web_page(self.app)
        for route in routes:
            self.app.add_route(route.path, self._create_handler(route), methods=[route.method])
        has_key = bool(context.settings.api_key)
        self.app.openapi = lambda: build_openapi_schema(self.app, routes, has_key)  # type: ignore[method-assign]

    async def generate_keyphrases(self, request: Request, body: schemas.KeyphraseRequest) -> Result:
        """Return the present and absent keyphrases of a title and an abstract."""
        paper, options = body.to_paper(self._settings), self._parse_options(body)
        result: Result = (await self._context.run_papers(request, [paper], options))[0].result()
        return result

    async def score_keyphrases(self, request: Request, body: schemas.ScoreBody) -> Scores:
        """Return a score for each of the caller's phrases, and one for their list."""
        paper, phrases = body.to_paper(self._settings), body.to_request(self._settings)
        scores: Scores = (await self._context.run_papers(request, [paper], phrases))[0].result()
        return scores

    async def generate_batch(
        self, request: Request, body: schemas.BatchRequest
    ) -> schemas.BatchResults:
        """Return a result or an error for each document, in order."""
        self._settings.check_limit("max_documents", len(body.documents), "there are {} documents")
        options, parsed = self._parse_options(body), list[Paper | InputError]()
        for document in body.documents:
            try:
                parsed.append(schemas.Document.parse(document).to_paper(self._settings))
            except InputError as error:
                parsed.append(error)
        papers = [outcome for outcome in parsed if isinstance(outcome, Paper)]
        futures, results = (
            iter(await self._context.run_papers(request, papers, options)),
            list[Any](),
        )
        for document, outcome in zip(body.documents, parsed, strict=True):
            failure = (
                (future := next(futures)).exception() if isinstance(outcome, Paper) else outcome
            )
            fields = (
                HttpError.from_exception(failure).to_payload() if failure else vars(future.result())
            )
            results.append({"id": _get_document_id(document), **fields})
        self._context.metrics.failed_documents.inc(len(parsed) - len(papers))
        return schemas.BatchResults(results)

    async def tag_file(self, request: Request) -> Response:
        """Return the uploaded export file with keyphrases added.

        With `Accept: application/x-ndjson`, progress lines come first, and then the file
        together with its report.
        """
        # Imported at first use, since many servers never receive a file.
        from keyphrase.service.http.files.handler import handle_file_request

        return await handle_file_request(self._context, request)

    async def check_health(self) -> schemas.Status:
        """Report whether the service has workers. If it has lost them, it is about to exit."""
        if self._context.model.pool.failure:
            raise HttpError("worker_failed", "a worker has failed and cannot be replaced")
        return schemas.Status("ok")

    async def check_readiness(self) -> schemas.Status:
        """Report whether the service accepts requests. Its port opens once workers are warm."""
        if self._context.is_stopping:
            raise HttpError("shutting_down", "the service is stopping")
        return await self.check_health()

    async def describe_model(self) -> schemas.About:
        """Return the bundle's name, recipe and measured quality, and the device in use."""
        values: dict[str, Any] = vars(self._context.model.manifest) | {
            "device": self._context.model.device
        }
        return schemas.About(**{name: values[name] for name in schemas.About.__annotations__})

    async def list_vocabularies(self) -> schemas.VocabularyList:
        """Return the vocabularies that a request may name."""
        return schemas.VocabularyList(
            [*map(self._vocabularies.describe_vocabulary, self._vocabularies.directories_by_name)]
        )

    async def get_metrics(self) -> Response:
        """Return the metrics in Prometheus's text format."""
        return Response(
            generate_latest(self._context.metrics.registry), media_type=CONTENT_TYPE_LATEST
        )

    def _create_handler(self, route: Route) -> Callable[[Request], Awaitable[Response]]:
        """Return a handler that parses the body for `route` and serialises its result.

        FastAPI's handler would parse a body before its limits are checked, and is slower.
        """
        body_type: type[schemas.Body] | None = route.endpoint.__annotations__.get("body")

        async def handle_request(request: Request) -> Response:
            fields = (
                parse_body(await self._context.read_body(request), self._settings)
                if body_type
                else {}
            )
            arguments = (request, body_type.parse(fields)) if body_type else ()
            response = await (
                route.endpoint(request) if route.describe_raw_body else route.endpoint(*arguments)
            )
            return response if isinstance(response, Response) else create_json_response(response)

        return handle_request

    def _parse_options(self, body: schemas.OptionsBody) -> Options:
        """Return the validated options in `body`, with its vocabulary's name resolved."""
        return self._vocabularies.resolve_options(body.to_options(self._settings))


def _describe_file_body() -> dict[str, Any]:
    """Return the OpenAPI description of the file route's parameters, body and response."""
    from keyphrase.service.http.files.request import build_openapi_operation  # slow to import

    return build_openapi_operation()


def _get_document_id(document: object) -> schemas.Id:
    """Return the `id` of the JSON `document` if it is valid, even if the rest is not."""
    document_id = document.get("id") if isinstance(document, dict) else None
    return (
        document_id
        if isinstance(document_id, str | int) and not isinstance(document_id, bool)
        else None
    )


async def _raise_routing_error(_: Request, error: HTTPException) -> NoReturn:
    """Raise the router's 404 or 405 `error` as an HttpError."""
    if error.status_code == 405:
        raise HttpError(
            "method_not_allowed", "this route does not allow this method", error.headers
        )
    raise HttpError("not_found", "there is no such route; /docs lists them")


async def _reraise_exception(_: Request, error: Exception) -> NoReturn:
    """Raise `error` again, so that FastAPI sends no response for it."""
    raise error
