"""Make the manual's picture of a quiz paper: `python -m docs.images.make_quiz`."""

import io
import shutil
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

from tests.support import quiz, term


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        root = term.Root(Path(folder) / "class")
        root.enrol([term.Person(1, "Student 1")])
        root.settings('roster = "roster.csv"', "quiz = 6")
        root.grade(root.write("s1.ipynb", term.notebook()))
        quiz.make(root, "--spares", 0, secret="the same picture every time")

        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page()
        page.goto((root / quiz.FOLDER / "papers.html").as_uri())
        page.add_style_tag(content=".paper { outline-offset: -1px }")
        picture = Image.open(io.BytesIO(page.locator(".paper").screenshot())).convert("L")
        picture.quantize(16).save(Path(__file__).with_name("quiz.png"), optimize=True)


if __name__ == "__main__":
    main()
