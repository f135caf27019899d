"""What a training run shows: its progress, and how well it translates what it has not seen."""

import sys
import time

import sacrebleu
from tqdm import tqdm

from translator.examples import Pairs
from translator.run import Progress
from translator.translating import Translator

SCORED_AT_ONCE = 50
SAMPLES = 3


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


def held_out_report(translator: Translator, pairs: Pairs, deadline: float) -> list[str]:
    """Scores and samples from greedy decoding. Past the deadline, it scores what it has."""
    guesses: list[str] = []
    for start in range(0, len(pairs), SCORED_AT_ONCE):
        guesses += translator.translate(text for text, _ in pairs[start : start + SCORED_AT_ONCE])
        if time.monotonic() > deadline:
            break
    wanted = [target for _, target in pairs[: len(guesses)]]
    score = sacrebleu.corpus_chrf(guesses, [wanted]).score
    exact = sum(map(str.__eq__, guesses, wanted)) / len(guesses)
    samples = [f"  {pairs[i][0]}  ->  {guess}" for i, guess in enumerate(guesses[:SAMPLES])]
    return [f"On {len(guesses):,} held-out pairs: chrF {score:.1f}, {exact:.1%} exact.", *samples]
