"""Time from a click to the repainted explorer, in Chromium, beside a matplotlib redraw."""

import argparse
import shutil
import statistics
import tempfile
from pathlib import Path

from playwright.sync_api import Locator, sync_playwright

from benchmarks.common import print_header, print_row
from tests.support.voila import demo, show_screen, watched_page, write_lecture

# The usual way to make a notebook interactive: the mask explorer's four grids, by matplotlib.
PEER = """
import io, ipywidgets, torch
from matplotlib.figure import Figure

def redraw(_=None):
    figure, file = Figure(figsize=(12, 3)), io.BytesIO()
    for axes, table in zip(figure.subplots(1, 4), torch.rand(4, 4, 4)):
        axes.imshow(table)
        for i, j in torch.cartesian_prod(torch.arange(4), torch.arange(4)).tolist():
            axes.text(j, i, f"{table[i, j]:.2f}", ha="center")
    figure.savefig(file, format="png")
    image.value = file.getvalue()

button, image = ipywidgets.Button(), ipywidgets.Image()
button.on_click(redraw)
ipywidgets.VBox([button, image]).add_class("peer")
"""


def parts(*keys: str) -> list[str]:
    return [f'[data-pick="{key}"]' for key in keys]


BACK_AND_FORTH = ['[data-control="next"] button', '[data-control="back"] button']
# Each call, and what to click in turn.
CASES = {
    "explore_masks()": parts("mask:1:2"),
    "explore_masks(length=8)": parts("mask:1:2"),
    "explore_masks(length=512)": parts("mask"),
    'explore_masks_today(view="packed")': parts("mask:7:2"),
    "explore_leaks()": parts("moved:1:1", "moved:1:2"),
    "explore_padded_batch()": parts("ids:1:0", "ids:0:0"),
    "explore_teacher_forcing()": BACK_AND_FORTH,
    "explore_embeddings()": parts("after:0:0"),
    "explore_positions()": parts("table"),
    "explore_rope()": [f'[data-control="base"] [data-value="{base}"]' for base in (100, 10_000)],
    "explore_next_token()": BACK_AND_FORTH,
    "explore_attention()": parts("weights:1:1", "weights:2:0"),
    'explore_decoder(box="cross_attention")': BACK_AND_FORTH,
    "explore_generation()": BACK_AND_FORTH,
    'explore_generation(view="beam")': BACK_AND_FORTH,
    'explore_generation(view="cache")': BACK_AND_FORTH,
    "explore_bpe()": BACK_AND_FORTH,
    "explore_speculation()": BACK_AND_FORTH,
    "explore_loss_mask()": ['[data-value="system"]', '[data-value="nothing"]'],
}

# The clock stops once the frame that holds the new picture has been painted.
TIME_A_CLICK = """(root, selector) => new Promise((done) => {
  const target = root.querySelector(selector), start = performance.now();
  const watcher = new MutationObserver(() => {
    watcher.disconnect();
    requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));
  });
  watcher.observe(root, { subtree: true, attributeFilter: ["data-drawn", "src"] });
  if (target.click) target.click();
  else target.dispatchEvent(new PointerEvent("pointerdown", { bubbles: true }));
})"""


def milliseconds(root: Locator, selectors: list[str], clicks: int) -> list[float]:
    times = [root.evaluate(TIME_A_CLICK, selectors[n % len(selectors)]) for n in range(clicks + 2)]
    return sorted(times[2:])


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--clicks", type=int, default=30)
    arguments.add_argument("--chromium", default=shutil.which("chromium"))
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        path = write_lecture(Path(folder) / "all.ipynb", "from explorers import *", *CASES, PEER)
        browser = playwright.chromium.launch(executable_path=options.chromium)
        with demo(folder, path) as address, watched_page(browser) as (page, _):
            page.goto(address, timeout=180_000)
            page.locator("[data-explorer]").nth(len(CASES) - 1).wait_for(state="attached")
            show_screen(page, len(CASES) + 1)
            peer = milliseconds(page.locator(".peer"), ["button"], options.clicks)
            print_header("click on", "median ms", "slowest ms", "matplotlib's median / this")

            def report(name: str, times: list[float]) -> None:
                median = statistics.median(times)
                ratio = statistics.median(peer) / median
                print_row([name, f"{median:.0f}", f"{times[-1]:.0f}", f"{ratio:.1f}"])

            report("matplotlib, four 4 x 4 grids", peer)
            for number, (call, selectors) in enumerate(CASES.items(), 1):
                root = show_screen(page, number).locator("[data-explorer]")
                report(call, milliseconds(root, selectors, options.clicks))


if __name__ == "__main__":
    main()
