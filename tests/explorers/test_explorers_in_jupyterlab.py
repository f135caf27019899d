"""What differs in JupyterLab: its dark theme, its shortcuts, and the saved notebook."""

import nbformat
import pytest
from playwright.sync_api import expect

from tests.support.explorers import Hands
from tests.support.voila import jupyterlab, watched_page, write_notebook

pytestmark = [pytest.mark.browser, pytest.mark.slow]

COMMAND = "([name, options]) => jupyterapp.commands.execute(name, options).then(() => {})"


def test_keys_theme_and_saved_picture(browser, tmp_path):
    source = "from explorers import explore_masks\nexplore_masks()"
    path = write_notebook(tmp_path / "masks.ipynb", source, "'a cell for arrow keys to go to'")
    with (
        jupyterlab(tmp_path, "--expose-app-in-browser") as address,
        watched_page(browser) as (page, complaints),
    ):
        page.goto(address.replace("/lab?", "/lab/tree/masks.ipynb?"))
        page.get_by_text("| Idle").wait_for()
        page.evaluate(COMMAND, ["notebook:run-all-cells", {}])
        masks = Hands(page.locator('[data-explorer="masks"]'))
        masks.click("mask:0:1")
        for key in ["ArrowDown", "ArrowRight", "Enter"]:
            masks.key(key)
        assert masks.flagged("weights") == [(0, 1), (1, 2)]

        number = masks.root.locator('[data-cell="weights:0:0"] text')
        expect(number).to_have_css("fill", "rgb(29, 36, 48)")
        page.evaluate(COMMAND, ["apputils:change-theme", {"theme": "JupyterLab Dark"}])
        expect(number).to_have_css("fill", "rgb(241, 243, 247)", timeout=60_000)
        expect(masks.root).to_have_css("background-color", "rgb(24, 27, 33)")

        page.evaluate(COMMAND, ["docmanager:save", {}])
        assert complaints == []
    (output,) = nbformat.read(path, 4).cells[0].outputs
    assert "Showing the reference causal_mask" in output.data["image/svg+xml"]
