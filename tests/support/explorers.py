"""Hands and eyes for an explorer in a browser."""

import re
from pathlib import Path
from xml.etree import ElementTree

import torch

PROJECTORS = [(1920, 1080), (1280, 720)]
STAGE = (1180, 440)  # what any explorer's picture fits in, with text of 20 units
MEASURE = Path(__file__).with_name("measure.js").read_text(encoding="utf-8")

# As many tokens as an explorer takes, in English and in Hindi, and a doubt to show as well.
LONG = "My sister is not reading the big newspaper to their children today"
#: Each explorer at its largest settings: a call, and the moves that take it there.
LARGEST = [
    ("explore_masks(length=8, padding=3, kind='large')", ["mask:1:2"]),
    ("explore_masks(length=512, padding=100)", []),
    ("explore_masks_today(view='packed')", [{"masking": "none", "counting": "columns"}]),
    ("explore_masks_today(view='left', first=LONG)", ["mask:0:0"]),
    ("explore_leaks(sentence=LONG)", []),
    ("explore_padded_batch(kind='masked', language='telugu')", [{"row": 2, "masking": "off"}]),
    ("explore_teacher_forcing(sentence=LONG)", [{"mistake": 0}, *["next"] * 11]),
    ("explore_embeddings(word='hum')", [{"k": 8}]),
    ("explore_positions(length=512, d_model=512)", [{"position": 511, "column": 511}]),
    ("explore_positions(length=8, d_model=8)", []),
    ("explore_rope(query=31, key=31, shift=1000, base=100_000)", []),
    ("explore_next_token(prompt=LONG, temperature=5.0, seed=0)", ["sample"] * 12),
    ("explore_attention(sentence=LONG, kind='encoder')", []),
    ("explore_attention(sentence=LONG, language='telugu', head='all')", [{"script": "native"}]),
    ("explore_decoder(sentence=LONG, box='encoder_attention')", []),
    ("explore_decoder(sentence=LONG, box='cross_attention')", []),
    ("explore_decoder(sentence=LONG, box='softmax')", []),
    ("explore_generation(sentence=LONG)", [{"temperature": 10.0}, *["sample"] * 12]),
    ("explore_generation(sentence=LONG, view='beam')", [{"width": 5}, *["next"] * 11]),
    ("explore_generation(sentence=LONG, view='cache')", ["next"] * 11),
    ("explore_bpe(text='The monkey walked to the station: ट्रेन 🚂')", ["next"] * 11),
    ("explore_speculation(prompt=LONG, guesses=6)", []),
    ("explore_loss_mask(user=LONG, assistant=LONG, before='exchange')", ["next"]),
]
LARGEST_SETUP = f"""
from explorers import *
LONG = {LONG!r}
def after(explorer, moves):
    for move in moves:
        explorer.move(move)
    explorer.set()
    return explorer
"""
LARGEST_CELLS = [f"after({call}, {moves!r})" for call, moves in LARGEST]


def faults_of(root, smallest, stage=(0, 0)):
    """What is wrong with how an element is drawn: small or cut-off text, or too small a stage."""
    seen = root.evaluate(MEASURE)
    size, words = min(seen["sizes"])
    faults = [f"{words!r} is {size:.1f} px high"] if size < smallest else []
    faults += [f"{words!r} is cut off" for words in seen["clipped"]]
    faults += [f"{name} overflows" for name in seen["overflowing"]]
    small = [(w, h) for w, h in seen["stages"] if w < stage[0] or h < stage[1]]
    return faults + [f"the stage is only {w:.0f} x {h:.0f}" for w, h in small]


def faults_on_projector(screen):
    """The same of a lecture's page. At 1280 x 720 text is 20 px, and it grows with the screen."""
    scale = screen.page.viewport_size["height"] / 720
    stage = [scale * side for side in STAGE]
    heading = screen.locator("h1, h2").text_content().rstrip("¶")
    faults = faults_of(screen.page.locator("body"), 20 * scale, stage)
    return [f"{heading}: {fault}" for fault in faults]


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
        """The labels, if the bars have their own, and the values. A crossed-out one counts too."""
        bars = self.root.locator(f'[data-bar^="{name}:"]').all()
        texts = [bar.locator("text").all_text_contents() for bar in bars]
        values = [value.removesuffix(" ×") for *_, value in texts]
        return [words for *labels, _ in texts for words in labels], as_tensor([values])[0]

    def flagged(self, name):
        cells = self.root.locator(f'[data-cell^="{name}:"][data-marked]')
        keys = cells.evaluate_all("all => all.map(c => c.dataset.cell)")
        return [tuple(map(int, key.split(":")[1:])) for key in keys]

    def said(self, line="note"):
        """The "note", "problems" or "showing" line."""
        return self.root.locator(f".explorer-{line}").text_content()
