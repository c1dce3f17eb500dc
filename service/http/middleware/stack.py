"""The order of the middleware."""

from functools import partial

from starlette.types import ASGIApp

from keyphrase.service.http.api.context import RouteContext
from keyphrase.service.http.api.routes import Routes
from keyphrase.service.http.logs import JsonLogHandler
from keyphrase.service.http.middleware.access_log import log_request
from keyphrase.service.http.middleware.admission import admit_request
from keyphrase.service.http.middleware.authentication import require_api_key
from keyphrase.service.http.middleware.deadline import DeadlineMiddleware
from keyphrase.service.http.middleware.errors import handle_errors
from keyphrase.service.http.middleware.metrics import record_metrics
from keyphrase.service.http.middleware.request_id import assign_request_id
from keyphrase.service.http.middleware.state import attach_request_state


def build_app(
    context: RouteContext, log_handler: JsonLogHandler
) -> tuple[ASGIApp, DeadlineMiddleware]:
    """Return the routes for `context` inside all middleware, and the layer that shutdown notifies.

    The layers are added from the innermost. Those inside `handle_errors` reject a request by
    raising, and those outside it see the final status. `log_handler` receives the access log.
    """
    routes = Routes(context)
    deadlines = DeadlineMiddleware(routes.app, context.settings.timeout)
    app = partial(admit_request, deadlines, context.admission, context.settings)
    app = partial(require_api_key, app, context.settings)
    app = partial(handle_errors, app)
    app = partial(record_metrics, app, context.metrics)
    app = partial(log_request, app, log_handler)
    app = partial(assign_request_id, app)
    return partial(attach_request_state, app, routes.paths), deadlines
