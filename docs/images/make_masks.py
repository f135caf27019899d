"""Make the README's picture of the mask explorer: `python -m docs.images.make_masks`."""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.support.explorers import Hands
from tests.support.voila import demo, write_notebook

CELL = "from explorers import explore_masks\nexplore_masks()"
CARD = "main .output .explorer { height: 30em; padding: 0.8em 1em; border: 1px solid var(--rule) }"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1400, "height": 700}, device_scale_factor=1.5)
        with demo(folder, write_notebook(Path(folder) / "masks.ipynb", CELL)) as address:
            page.goto(address, timeout=120_000)
            page.add_style_tag(content=CARD)
            masks = Hands(page.locator("[data-explorer]"))
            masks.click("mask:1:2")  # let "hum" see the word that it has to predict
            page.evaluate("document.activeElement.blur()")
            masks.root.screenshot(path=Path(__file__).with_name("masks.png"))


if __name__ == "__main__":
    main()
