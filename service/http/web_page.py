"""The page at `/`, and its files."""

from pathlib import Path

from fastapi import FastAPI, Request, Response

from keyphrase.service.report.assets import compute_script_hashes

_PAGE_DIRECTORY = Path(__file__).parent / "page"
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_HEADERS = {"X-Content-Type-Options": "nosniff", "Cache-Control": "no-cache"}
FILES_BY_ROUTE = {
    "/" if path.name == "index.html" else f"/page/{path.name}": path
    for path in _PAGE_DIRECTORY.iterdir()
    if path.suffix in _MEDIA_TYPES
}


def add_web_page(app: FastAPI) -> None:
    """Add a route to `app` for each of the page's files."""

    async def serve_file(request: Request) -> Response:
        path = FILES_BY_ROUTE[request.scope["path"]]
        # A report that the page opens inherits this, so it allows the report's scripts and styles.
        policy = (
            f"default-src 'self'; script-src 'self' {compute_script_hashes()}; "
            "style-src 'self' 'unsafe-inline'; img-src data: blob:; frame-ancestors 'none'"
        )
        headers = _HEADERS | {"Content-Security-Policy": policy}
        return Response(path.read_bytes(), headers=headers, media_type=_MEDIA_TYPES[path.suffix])

    for route in FILES_BY_ROUTE:
        app.add_route(route, serve_file)
