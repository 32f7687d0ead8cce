"""Drives the Chromium that is on PATH. It needs `pip install playwright`, and no download."""

import contextlib
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any


@contextlib.contextmanager
def chromium() -> Iterator[Any]:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_chromium(), args=["--disable-quic"])


def find_chromium() -> str:
    for name in ("chromium", "chromium-browser", "google-chrome"):
        if path := shutil.which(name):
            return path
    raise FileNotFoundError("There is no chromium on PATH.")


def open_report(page: Any, path: Path) -> None:
    """Returns once the first event is on show."""
    page.goto(path.absolute().as_uri())
    wait_until_shown(page)


def wait_until_shown(page: Any) -> None:
    page.wait_for_selector("main[aria-busy=false]")
