"""What a training run shows while it runs."""

import sys
import time

from tqdm import tqdm

from decoder_models.run import Progress


class ProgressBar:
    """A bar on a terminal; in a log, a line for each tenth of the run. Both on standard error."""

    def __init__(self, done: float) -> None:
        layout = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
        self.bar = tqdm(total=1.0, initial=done, bar_format=layout, disable=None)
        self.tenths = int(10 * done)
        self.tokens = 0
        self.started = time.monotonic()

    def show(self, progress: Progress) -> None:
        self.tokens += progress.tokens
        speed = self.tokens / max(time.monotonic() - self.started, 1e-3)
        text = (
            f"step {progress.step:,}, pass {progress.epoch + 1}, "
            f"loss {progress.loss:.2f}, {speed:,.0f} tokens/s"
        )
        if not self.bar.disable:
            self.bar.n = progress.done
            self.bar.set_postfix_str(text)
        elif int(10 * progress.done) > self.tenths:
            self.tenths = int(10 * progress.done)
            print(f"{progress.done:4.0%} {text}", file=sys.stderr, flush=True)

    def close(self) -> None:
        self.bar.close()
