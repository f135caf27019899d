"""What differs in JupyterLab: its size, themes, shortcuts and kernel, and the saved notebook."""

import nbformat
import pytest
from playwright.sync_api import expect

from tests.support.explorers import LARGEST_CELLS, LARGEST_SETUP, STAGE, Hands, faults_of
from tests.support.voila import jupyterlab, watched_page, write_notebook

pytestmark = [pytest.mark.browser, pytest.mark.slow]

COMMAND = "([name, options]) => jupyterapp.commands.execute(name, options).then(() => {})"
KERNEL = "jupyterapp.shell.currentWidget.sessionContext"
PATIENT = {"timeout": 120_000}


@pytest.fixture(scope="module")
def lab(browser, tmp_path_factory):
    """A function that opens a notebook of these cells, and runs it."""
    folder = tmp_path_factory.mktemp("lab")
    with (
        jupyterlab(folder, "--expose-app-in-browser") as address,
        watched_page(browser) as (page, complaints),
    ):
        page.set_default_timeout(PATIENT["timeout"])

        def run(name, *cells):
            path = write_notebook(folder / f"{name}.ipynb", *cells)
            page.goto(address.replace("/lab?", f"/lab/workspaces/{name}/tree/{path.name}?"))
            page.get_by_text("| Idle").wait_for()
            complaints.clear()
            page.evaluate(COMMAND, ["notebook:run-all-cells", {}])
            return page, path, complaints

        yield run


def set_theme(page, name):
    page.evaluate(COMMAND, ["apputils:change-theme", {"theme": f"JupyterLab {name}"}])
    light = str(name == "Light").lower()
    expect(page.locator("body")).to_have_attribute("data-jp-theme-light", light, **PATIENT)
    page.locator("#jupyterlab-splash").wait_for(state="detached")


def wake_as_told(page, told):
    assert "click this cell, choose Run > Run All Above Selected Cell" in told.text_content()
    told.click()
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.get_by_role("menuitem", name="Run All Above Selected Cell").click()
    page.keyboard.press("Shift+Enter")
    masks = Hands(page.locator(".explorer:not([data-stopped])"))
    masks.click("mask:0:1")
    assert masks.flagged("weights") == [(0, 1)]
    assert not page.locator(".explorer-still").is_visible()


def test_an_explorer_shares_the_keys_and_outlives_its_kernel_as_a_picture(lab):
    page, path, complaints = lab("masks", "from explorers import *", "explore_masks()", "1")
    masks, still = Hands(page.locator(".explorer")), page.locator(".explorer-still")
    masks.click("mask:0:1")
    for key in ["ArrowDown", "ArrowRight", "Enter", "d", "d"]:  # D, D would delete the cell
        masks.key(key)
    assert masks.flagged("weights") == [(0, 1), (1, 2)] and not still.is_visible()

    with page.expect_response(lambda r: r.request.method == "PUT" and path.name in r.url):
        page.keyboard.press("ControlOrMeta+s")
    saved = nbformat.read(path, 4).cells[1].outputs[-1].data["text/html"]
    assert "Showing the reference causal_mask" in saved

    prompt = page.locator(".jp-InputPrompt").nth(1)
    for count, part in enumerate([masks.part("mask:0:2"), masks.root.get_by_text("zeros")], 4):
        part.click()
        page.keyboard.press("Shift+Enter")
        expect(prompt).to_have_text(f"[{count}]:", **PATIENT)
        expect(masks.root).to_have_attribute("data-drawn", "1", **PATIENT)
    assert complaints == []

    page.evaluate(f"{KERNEL}.restartKernel()")
    notice = masks.root.locator(".explorer-notice")
    expect(notice).to_contain_text("has stopped", **PATIENT)
    assert not masks.control("kind").is_visible()
    wake_as_told(page, notice)

    page.evaluate(COMMAND, ["docmanager:save", {}])
    page.evaluate(f"{KERNEL}.shutdown()")
    expect(notice).to_contain_text("has stopped", **PATIENT)
    page.reload()
    page.get_by_text("| Idle").wait_for()
    lost = page.get_by_text("model not found")
    lost.wait_for(state="attached")
    assert not lost.is_visible() and still.locator("img").is_visible()
    wake_as_told(page, still.locator("p").first)


def test_every_explorer_can_be_read_at_its_largest_in_both_themes(lab):
    page, _, complaints = lab("largest", LARGEST_SETUP, *LARGEST_CELLS)
    faults, room = [], page.locator(".jp-Notebook").bounding_box()["height"]
    for theme, paper in {"Light": "rgb(255, 254, 251)", "Dark": "rgb(24, 27, 33)"}.items():
        set_theme(page, theme)
        for index, source in enumerate(LARGEST_CELLS, 1):
            page.evaluate("i => jupyterapp.shell.currentWidget.content.scrollToItem(i)", index)
            explorer = page.locator(f'[data-windowed-list-index="{index}"] .explorer')
            explorer.scroll_into_view_if_needed()
            expect(explorer).to_have_css("background-color", paper)
            found = faults_of(explorer, 12, [0.62 * side for side in STAGE])
            if explorer.bounding_box()["height"] > room:
                found.append("it is taller than the window")
            faults += [f"{theme}, {source}: {fault}" for fault in found]
    assert faults == [] and complaints == []
