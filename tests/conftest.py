"""Fixtures that several areas of the suite share."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from hypothesis import settings

ROOT = Path(__file__).parent.parent
BROWSERS = ["chromium", "chromium-browser", "google-chrome"]

if "PYTEST_XDIST_WORKER" in os.environ:  # the workers already fill the cores
    os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(config, items):
    if "published" not in config.option.markexpr:
        for item in items:
            if item.get_closest_marker("published"):
                item.add_marker(pytest.mark.skip(reason="downloads weights: use -m published"))


@pytest.fixture(scope="session")
def shared():
    """The folder of real sentence pairs beside the checkout, which is never committed."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("there is no ../shared folder beside the checkout")
    return folder


@pytest.fixture(scope="session")
def cli():
    """Run `decoder-course` in a process of its own."""

    def run(*arguments, env=None, **options):
        return subprocess.run(
            [sys.executable, "-m", "course", *map(str, arguments)],
            capture_output=True,
            encoding="utf-8",
            env={**os.environ, "PYTHONPATH": str(ROOT), **(env or {})},
            **options,
        )

    return run


@pytest.fixture(scope="module")
def browser():
    """Chromium. Playwright keeps an event loop running, so it lives for one module only."""
    from playwright.sync_api import sync_playwright

    program = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, BROWSERS)), None)
    if program is None:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("Chromium is not on PATH, and CHROMIUM is not set")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=quiet)


@pytest.fixture
def page(browser):
    """A new page. A request that would leave loopback is stopped, and fails the test."""
    outside = []

    def leaves_loopback(url):
        return url.startswith("http") and urlsplit(url).hostname not in ("127.0.0.1", "localhost")

    def stop(route):
        outside.append(route.request.url)
        route.abort()

    context = browser.new_context(viewport={"width": 1280, "height": 720})
    context.set_default_timeout(60_000)
    context.route(leaves_loopback, stop)
    yield context.new_page()
    context.close()
    assert outside == []
