"""A lecture's server answers its lecturer alone, and with the lecture's own files alone."""

import json
from pathlib import Path
from urllib.parse import urljoin

import pytest

from figures import label
from tests.support.voila import demo, kernels, watched_page, write_notebook

pytestmark = [pytest.mark.browser, pytest.mark.slow]

PAGES = ["/", "/lecture/talk", "/notes/talk", "/lecture/my%20plot.png", "/nothing"]
OTHER_FILES = [
    *(f"/{way}/{name}" for way in ("lecture", "voila/files") for name in ("exam.png", "plot.png")),
    "/lecture/other",
    "/voila/render/other.ipynb",
    "/voila/tree",
    "/voila/api/contents",
]


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    folder = tmp_path_factory.mktemp("talks")
    for name in ("my plot.png", "plot.png", "exam.png"):
        label(name).save(folder / name)
    write_notebook(folder / "other.ipynb", "1")
    talk = write_notebook(folder / "talk.ipynb", "## Secret\n![a](my%20plot.png)", "6 * 7")
    with demo(folder, talk) as address:
        yield address


@pytest.mark.parametrize("query", ["", "?token=wrong"])
def test_without_the_token_there_is_no_page_picture_or_kernel(address, page, query):
    before = kernels()
    for path in PAGES + OTHER_FILES:
        response = page.request.get(urljoin(address, path) + query)
        assert response.status == 403 and "with its token" in response.text(), path
    assert kernels() == before


def test_the_token_opens_the_lecture_its_notes_and_its_pictures_alone(address, browser):
    with watched_page(browser) as (page, complaints):
        page.goto(address)
        page.get_by_text("42", exact=True).wait_for()
        assert page.get_by_alt_text("a", exact=True).evaluate("image => image.naturalWidth") > 0
        assert "token" not in page.url
        command = kernels()[-1].cmdline()
        connection = json.loads(Path(command[command.index("-f") + 1]).read_bytes())
        assert "curve_publickey" in connection  # or any local user could listen to the kernel
        with page.expect_popup() as notes:
            page.keyboard.press("n")
        assert "Secret" in notes.value.locator("h1").inner_text()
        for path in OTHER_FILES:
            assert page.request.get(urljoin(address, path)).status == 404, path
    assert complaints == []
