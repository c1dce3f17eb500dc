"""The static files that every report embeds, and their hashes for a Content-Security-Policy."""

import hashlib
from base64 import b64encode
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

PAGE_DIRECTORY = Path(__file__).parent / "page"


def list_scripts() -> list[Path]:
    """Return the paths of the page's scripts, in load order.

    Only Plotly's JavaScript is used, so its Python package is never imported.
    """
    plotly = distribution("plotly").locate_file("plotly/package_data/plotly.min.js")
    return [Path(str(plotly)), PAGE_DIRECTORY / "charts.js", PAGE_DIRECTORY / "report.js"]


def read_asset(path: Path) -> str:
    """Return the text of `path` with LF line endings, which is the form that a browser hashes."""
    return path.read_text(encoding="utf-8")


@cache
def compute_script_hashes() -> str:
    """Return the scripts' hashes as a source list for a Content-Security-Policy."""
    return " ".join(f"'sha256-{b64encode(_hash_file(path)).decode()}'" for path in list_scripts())


def _hash_file(path: Path) -> bytes:
    """Return the SHA-256 digest of the text of `path`.

    The file is read in chunks, because a server would retain the memory allocated for all of it.
    """
    digest = hashlib.sha256()
    with path.open(encoding="utf-8") as file:
        while chunk := file.read(2**16):
            digest.update(chunk.encode())
    return digest.digest()
