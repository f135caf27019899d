"""The main job, in a real browser: a student answers an exercise, and nbgrader marks it."""

import re
import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.support.explorers import Hands
from tests.support.notebooks import marks, nbgrader, points
from tests.support.voila import serving

pytestmark = [pytest.mark.browser, pytest.mark.slow]

ANSWER = """def causal_mask(length, past=0, device=None, dtype=torch.float32):
    blocked = torch.full((length, past + length), {}, device=device, dtype=dtype)
    return blocked.triu(past + 1)"""


@pytest.fixture
def lab(page, tmp_path, jupyterlab_alone):
    """JupyterLab, started with `decoder-course start`, with lesson 05 open."""
    expect.set_options(timeout=120_000)
    page.set_viewport_size({"width": 1280, "height": 1000})
    with serving(["course", "start"], tmp_path) as address:
        parts = urlsplit(address)
        page.goto(parts._replace(path="/lab/tree/05_masks/05_masks.ipynb").geturl())
        expect(page.locator("#jp-main-statusbar")).to_contain_text("Idle")
        yield page
    expect.set_options(timeout=None)


def choose(page, menu, item):
    page.get_by_role("menuitem", name=menu, exact=True).click()
    page.locator(".lm-Menu").get_by_text(item, exact=True).click()


def show(page, text):
    """Scroll down to the code cell that holds some text. JupyterLab draws only what is in view."""
    cell = page.locator(".jp-CodeCell", has=page.locator(".jp-InputArea", has_text=text)).first
    scroller = page.locator(".jp-NotebookPanel:visible .jp-WindowedPanel-outer")
    scroller.evaluate("panel => panel.scrollTop = 0")
    for _ in range(200):
        page.wait_for_timeout(100)
        if cell.is_visible():
            break
        scroller.evaluate("panel => panel.scrollTop += 500")
    cell.scroll_into_view_if_needed()
    return cell


def answer_with(page, value):
    """Type an answer, and run it and the test cell below it. Gives that cell's output."""
    show(page, "def causal_mask").locator(".cm-content").click()
    page.keyboard.press("ControlOrMeta+A")
    page.keyboard.insert_text(ANSWER.format(value))
    page.keyboard.press("Shift+Enter")
    test = show(page, 'check("causal_mask"')
    test.locator(".cm-content").click()
    page.keyboard.press("Shift+Enter")
    return test.locator(".jp-OutputArea")


def test_a_student_answers_in_jupyterlab_and_nbgrader_gives_those_points(lab, tmp_path, cli):
    menus = lab.locator("#jp-MainMenu").inner_text()
    assert "Kernel" in menus and not re.search("nbgrader", menus, re.IGNORECASE)
    expect(lab.get_by_text("Jupyter news")).to_have_count(0)
    figure = lab.locator(".jp-MarkdownOutput img").first  # it shows before any cell has run
    expect(figure).to_have_js_property("complete", True)
    assert figure.evaluate("image => image.naturalWidth") > 100

    early = show(lab, 'check("causal_mask"')
    early.locator(".cm-content").click()
    lab.keyboard.press("Control+Enter")
    expect(early).to_contain_text("the set-up cell has not run")

    choose(lab, "Run", "Run All Cells")
    output = show(lab, 'check("causal_mask"').locator(".jp-OutputArea")
    expect(output).to_contain_text("not attempted yet")
    expect(show(lab, "scaled_dot_product_attention")).to_contain_text("The reference stands in")
    expect(lab.locator("#jp-main-statusbar")).to_contain_text("Idle")
    expect(lab.locator("[data-mime-type='application/vnd.jupyter.stderr']")).to_have_count(0)

    output = answer_with(lab, "0.0")
    expect(output).to_contain_text("not right yet")
    expect(output).to_contain_text("-inf")
    expect(answer_with(lab, "-math.inf")).to_contain_text("passed")

    cell = show(lab, "explore_masks(causal_mask)")
    cell.locator(".cm-content").click()
    lab.keyboard.press("Control+Enter")
    explorer = Hands(cell.locator("[data-explorer]"))
    explorer.settle()
    assert explorer.numbers("weights")[0].tolist() == [1, 0, 0, 0]
    explorer.choose("kind", "zeros")
    assert explorer.numbers("weights")[0].min() > 0

    with lab.expect_response(lambda r: r.request.method == "PUT" and "api/contents" in r.url):
        choose(lab, "File", "Save Notebook")
    lab.locator(".jp-NotebookPanel:visible .jp-WindowedPanel-outer").evaluate(
        "p => p.scrollTop = 0"
    )
    lab.get_by_role("link", name="Start page").first.click()
    start_page = lab.locator(".jp-MarkdownViewer:visible")
    expect(start_page).to_contain_text("Next: causal_mask, in 05. Masks")
    start_page.get_by_role("link", name="06. ").click()
    expect(lab.get_by_role("heading", name="06. ")).to_be_visible()

    root = tmp_path / "class"
    assert cli("start", root, "--instructor", "--no-launch").returncode == 0
    shutil.copytree(tmp_path / "my-course/05_masks", root / "submitted/student-01/05_masks")
    nbgrader(root, "generate_assignment", "05_masks")
    nbgrader(root, "autograde", "05_masks")
    assert marks(root, "05_masks", "student-01") == {
        name: worth * name.startswith("causal_mask-") for name, worth in points("05_masks").items()
    }
