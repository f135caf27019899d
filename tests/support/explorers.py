"""Hands and eyes for an explorer in a browser."""

import re
from xml.etree import ElementTree

import torch

PROJECTORS = [(1920, 1080), (1280, 720)]
MEASURE = """screen => {
  const box = (element) => element.getBoundingClientRect();
  const within = (inner, outer) =>
    inner.left >= outer.left - 1 && inner.right <= outer.right + 1 &&
    inner.top >= outer.top - 1 && inner.bottom <= outer.bottom + 1;
  const all = (selector) => [...screen.querySelectorAll(selector)].filter((e) => box(e).width);
  const frame = (e) => e.ownerSVGElement ?? screen;
  const spills = (e) => e.scrollHeight > e.clientHeight + 4 || e.scrollWidth > e.clientWidth + 1;
  const scale = (e) => e.getScreenCTM?.().a ??
    Math.min(box(e).width / e.naturalWidth, box(e).height / e.naturalHeight);
  return {
    clipped: all("h1, h2, p, li, img, button, text, .explorer-note")
      .filter((e) => !within(box(e), box(frame(e)))).map((e) => e.textContent || e.alt),
    scrolling: [document.documentElement, document.body, screen, ...all(".words, .explorer")]
      .filter(spills).map((e) => e.className || e.tagName),
    lines: Math.max(0, ...all("img, svg").map((e) => innerHeight / (16 * scale(e)))),
  };
}"""


def assert_fits(screen, lines=52):
    """Nothing is clipped or scrolls, and the height holds at most `lines` of a picture's type."""
    measured = screen.evaluate(MEASURE)
    heading = screen.locator("h1, h2").text_content()
    assert (measured["clipped"], measured["scrolling"]) == ([], []), heading
    assert measured["lines"] <= lines, heading


def parse_number(words):
    return float(words.replace("−", "-").replace("∞", "inf"))


def as_table(cells):
    """Rows of text, from ("name:row:column", text) pairs in reading order."""
    rows = {}
    for key, words in cells:
        rows.setdefault(key.split(":")[1], []).append(words)
    return list(rows.values())


def as_tensor(table):
    return torch.tensor([[parse_number(words) for words in row] for row in table])


def drawn(picture, name):
    """The text in a named grid's cells, read from the SVG without a browser."""
    cells = ElementTree.fromstring(picture.svg).iterfind(".//*[@data-cell]")
    pairs = [(cell.get("data-cell"), "".join(cell.itertext())) for cell in cells]
    return as_table(pair for pair in pairs if pair[0].startswith(f"{name}:"))


def assert_shows(shown, expected, digits=2):
    """Equal, as far as numbers rounded to `digits` can tell."""
    torch.testing.assert_close(
        shown, expected.detach().float(), atol=0.51 * 10**-digits, rtol=0, equal_nan=True
    )


class Hands:
    """Each move waits for the explorer's answer. `root` locates its [data-explorer] element."""

    def __init__(self, root):
        self.root = root

    def settle(self):
        self.root.and_(self.root.page.locator('[aria-busy="false"]')).wait_for()

    def _then_settle(self, move, *arguments):
        move(*arguments)
        self.settle()

    def control(self, name):
        return self.root.locator(f'[data-control="{name}"]')

    def choose(self, name, value):
        if self.control(name).get_attribute("data-kind") == "menu":
            self._then_settle(self.control(name).locator("select").select_option, str(value))
        else:
            self._then_settle(self.control(name).locator(f'[data-value="{value}"]').click)

    def slide(self, name, *keys):
        """Move a slider with keys: "ArrowRight", "Home", "End"."""
        for key in keys:
            self._then_settle(self.control(name).locator("input").press, key)

    def type(self, name, words):
        self._then_settle(self.control(name).locator("input").fill, words)

    def press(self, words):
        self._then_settle(self.root.locator("button", has_text=re.compile(words)).click)

    def part(self, key):
        return self.root.locator(f'[data-pick="{key}"]')

    def click(self, key):
        self._then_settle(self.part(key).click)

    def hover(self, key):
        self._then_settle(self.part(key).hover)

    def key(self, key):
        self._then_settle(self.root.page.keyboard.press, key)

    def words(self, name):
        cells = self.root.locator(f'[data-cell^="{name}:"]')
        return as_table(cells.evaluate_all("all => all.map(c => [c.dataset.cell, c.textContent])"))

    def numbers(self, name):
        return as_tensor(self.words(name))

    def bars(self, name):
        """The labels, and the values."""
        texts = self.root.locator(f'[data-bar^="{name}:"] text').all_text_contents()
        return texts[::2], as_tensor([texts[1::2]])[0]

    def flagged(self, name):
        cells = self.root.locator(f'[data-cell^="{name}:"][data-marked]')
        keys = cells.evaluate_all("all => all.map(c => c.dataset.cell)")
        return [tuple(map(int, key.split(":")[1:])) for key in keys]

    def said(self, line="note"):
        """The "note", "problems" or "showing" line."""
        return self.root.locator(f".explorer-{line}").text_content()
