import os
import shutil
from pathlib import Path

import pytest

NO_BACKGROUND_NETWORKING = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=NO_BACKGROUND_NETWORKING
        )


@pytest.fixture
def open_page(browser):
    """Return a function that opens a server's page or a file in the browser.

    A script error or an external request fails the test.
    """
    context = browser.new_context(permissions=["clipboard-read", "clipboard-write"])
    context.set_default_timeout(20_000)
    errors, allowed_prefixes = [], ["blob:", "data:"]
    context.on(
        "request",
        lambda request: (
            request.url.startswith(tuple(allowed_prefixes)) or errors.append(request.url)
        ),
    )
    context.on("weberror", lambda event: errors.append(event.error))

    def open_target(target, width=1100):
        url = target.as_uri() if isinstance(target, Path) else str(target.base_url)
        allowed_prefixes.append(url)
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 700})
        page.goto(url)
        return page

    yield open_target
    context.close()
    assert not errors


@pytest.fixture
def save_screenshot():
    """Return a function that saves a page's screenshot if $SCREENSHOTS names a directory."""

    def save_page(page, name):
        if directory := os.environ.get("SCREENSHOTS"):
            page.screenshot(path=Path(directory, name), full_page=True)

    return save_page
