"""Watching a training run: a progress bar, the loss curve, and translations as they improve."""

import itertools
import statistics
import time
from collections.abc import Sequence
from html import escape
from pathlib import Path

from IPython.display import HTML, DisplayHandle
from torch import nn

from figures import Picture, lines
from reference import Transformer, evaluating, greedy_decode, shift_right
from translator import PhrasebookData, Translator

REDRAWS = 40  # in a whole run
KEPT_STEPS = (0, 20, 40, 60, 80, 100, 200, 400, 800, 1600)  # the table's rows, beside the newest
MOST_WORDS = 8  # an untrained model can babble for long
CELL = 'style="text-align:left;padding:0.15em 0.7em"'
RESUMED = "This model was already trained when this run began. For a fresh start, make a new model."


class LiveRun:
    """Shows itself at once, and again as the losses come in. It does none of the training.

    live = LiveRun(steps, data.translator(model), data.held_out[:2])
    for source, labels in batches:
        live.record(train_step(model, optimizer, source, labels, bos_id, pad_id))
    """

    def __init__(
        self, steps: int, translator: Translator, examples: Sequence[tuple[str, str]]
    ) -> None:
        self.steps, self.translator, self.examples = steps, translator, examples
        self.losses: list[float] = []
        #: Whether the model had already been trained, as when a stopped cell is run again.
        self.resumed = not is_untrained(translator.model)
        self.samples = {0: self._translate()}  # by step
        self._started, self._seconds = time.monotonic(), 0.0
        self._output = DisplayHandle()
        self._output.display(HTML(self.html()))

    def record(self, loss: float) -> None:
        """Take one step's loss."""
        self.losses.append(loss)
        step = len(self.losses)
        if step in (*KEPT_STEPS, self.steps) or step % max(1, self.steps // REDRAWS) == 0:
            self.samples = {at: row for at, row in self.samples.items() if at in KEPT_STEPS}
            self.samples[step] = self._translate()
            self._seconds = time.monotonic() - self._started
            self._output.update(HTML(self.html()))

    def html(self) -> str:
        """What is on the screen."""
        return f"<div>{self._progress()}{self._curve()._repr_html_()}{self._table()}</div>"

    def _translate(self) -> list[str]:
        return self.translator.translate(english for english, _ in self.examples)

    def _progress(self) -> str:
        step, device = len(self.losses), next(self.translator.model.parameters()).device
        count = f"{step:,} of {self.steps:,}"
        count = f"{count} more steps" if self.resumed else f"step {count}"
        words = f"{count} on {device}, {self._seconds:.0f} s"
        if self.losses:
            words += f", loss {statistics.fmean(self.losses[-10:]):.3f}"
        bar = f'<progress value="{step}" max="{self.steps}" aria-label="Training"></progress>'
        return f"<p>{bar} {words}</p>" + (f"<p>{RESUMED}</p>" if self.resumed else "")

    def _curve(self) -> Picture:
        each = max(1, self.steps // 100)
        ends = range(each, len(self.losses) + 1, each)
        means = [statistics.fmean(self.losses[end - each : end]) for end in ends]
        curve = ([0, *ends], [*self.losses[:1], *means]) if self.losses else ([], [])
        return lines(
            {"loss": curve},
            x_axis="more steps" if self.resumed else "step",
            y_axis="loss (log scale)",
            log_y=True,
            size=(560, 200),
            alt=f"The training loss over the first {len(self.losses)} steps.",
        )

    def _table(self) -> str:
        def row(first: str, cells: Sequence[str], tag: str = "td") -> str:
            return "<tr>" + "".join(f"<{tag} {CELL}>{c}</{tag}>" for c in [first, *cells]) + "</tr>"

        rows = [row("step", [escape(english) for english, _ in self.examples], "th")]
        for step, guesses in self.samples.items():
            pairs = zip(guesses, self.examples, strict=True)
            when = (f"+{step:,}" if step else "before") if self.resumed else f"{step:,}"
            rows.append(row(when, [_marked(guess, true) for guess, (_, true) in pairs]))
        rows.append(row("wanted", [escape(true) for _, true in self.examples], "th"))
        return f"<table>{''.join(rows)}</table>"


def is_untrained(model: nn.Module) -> bool:
    """Whether no step has been taken: each LayerNorm starts as ones and zeros, and then moves."""
    starts = {"norm.weight": 1, "norm.bias": 0}
    return all(
        bool((parameter == start).all())
        for name, parameter in model.named_parameters()
        for ending, start in starts.items()
        if name.endswith(ending)
    )


def _marked(guess: str, true: str) -> str:
    words = guess.split()
    shown = escape(" ".join(words[:MOST_WORDS])) + (" …" if len(words) > MOST_WORDS else "")
    return f"<b>{shown} ✓</b>" if guess == true else f"{shown or '<i>(nothing)</i>'} ✗"


def errors_by_position(model: Transformer, data: PhrasebookData, positions: int = 6) -> Picture:
    """How often each held-out token is wrong, after the true tokens and after the model's own."""
    device = next(model.parameters()).device
    source, labels = (ids.to(device) for ids in data.batch(data.held_out))
    labels = labels[:, :positions]
    with evaluating(model):
        forced = model(source, shift_right(labels, data.bos_id)).argmax(dim=-1)
    free = greedy_decode(model, source, data.bos_id, data.eos_id, data.pad_id, positions)
    free = nn.functional.pad(free, (0, positions - free.size(1)), value=data.pad_id)
    real = labels != data.pad_id
    shares = {
        name: 100 * ((ids != labels) & real).sum(0) / real.sum(0)
        for name, ids in (("after its own guesses", free), ("after the true tokens", forced))
    }
    return lines(
        shares, range(1, positions + 1), x_axis="token of the translation", y_axis="% wrong"
    )


def unused_folder(name: str) -> Path:
    """`name`, or if that is taken `name-2`, `name-3` and so on."""
    numbered = (Path(f"{name}-{number}") for number in itertools.count(2))
    return next(path for path in itertools.chain([Path(name)], numbered) if not path.exists())
