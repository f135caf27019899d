"""A run of lesson 17: its curves and samples, whose code trained it, and whether it is saved."""

import math
import time
from collections.abc import Callable
from html import escape
from pathlib import Path

from IPython.display import HTML, DisplayHandle
from torch import nn

from course.pieces import Pieces
from course.pretraining_text import TokenisedText
from course.terminal import command_line
from decoder_models.language import LanguageModel
from explorers.training import unused_folder
from figures import Picture, lines

SCORINGS = 10  # in a whole run, beside the one before its first step
SAMPLED = (0, 1, 3, SCORINGS)  # the scorings at which the model also writes
SAMPLE_TOKENS = 60
CELL = 'style="text-align:left;white-space:pre-wrap;padding:0.15em 0.7em"'


class PretrainingRun:
    """Shows and records one run, and does none of the training.

    run = PretrainingRun(model, data, steps, pieces, scores)
    for step in range(steps):
        ...
        run.record()

    `scores()` gives the bits per byte on the training set and on the validation set. A `quiet`
    run shows only its progress.
    """

    def __init__(
        self,
        model: nn.Module,
        data: TokenisedText,
        steps: int,
        pieces: Pieces,
        scores: Callable[[], tuple[float, float]],
        quiet: bool = False,
    ) -> None:
        if steps < 1:
            raise ValueError(f"A run needs at least 1 step, not {steps}.")
        self.model, self.data, self.steps, self.done = model, data, steps, 0
        self.standing_in, self.borrowed = pieces.standing_in, pieces.from_reference
        self.scored_at: list[int] = []
        self.training: list[float] = []
        self.validation: list[float] = []
        self.samples: dict[int, str] = {}  # by step
        self.folder: Path | None = None
        self._scores, self._quiet, self._started = scores, quiet, time.monotonic()
        self._score()
        self._output = DisplayHandle()
        self._output.display(HTML(self.html()))

    def record(self) -> None:
        """Count one step."""
        self.done += 1
        if self.done in map(self._step_of, range(SCORINGS + 1)):
            self._score()
            self._output.update(HTML(self.html()))

    def html(self) -> str:
        """What is on the screen."""
        details = "" if self._quiet else self._curves()._repr_html_() + self._table()
        return f"<div>{self._progress()}{details}</div>"

    def save(self, name: str) -> None:
        """Save the student's finished model in an unused folder, or say why not."""
        if reason := self._why_not_saved():
            print(f"Nothing was saved. {reason}")
            return
        if self.folder is None or not self.folder.exists():
            self.folder = self._language_model().save(unused_folder(name)).resolve()
        if self.borrowed:
            print("The reference stood in for some earlier pieces: the set-up cell names them.")
        command = generate_command(self.folder, self.data.prompt)
        print(f"Saved in {self.folder.name}. In a terminal, try:\n    {command}")

    def _step_of(self, scoring: int) -> int:
        return math.ceil(scoring * self.steps / SCORINGS)

    def _language_model(self) -> LanguageModel:
        return LanguageModel(self.model, self.data.tokenizer)

    def _score(self) -> None:
        training, validation = map(float, self._scores())
        if not math.isfinite(training + validation):
            raise FloatingPointError(
                f"The score at step {self.done:,} is NaN or infinite, so the training stopped. "
                "Look at your checks. If they all pass, lower the learning rate."
            )
        self.scored_at.append(self.done)
        self.training.append(training)
        self.validation.append(validation)
        if not self._quiet and self.done in map(self._step_of, SAMPLED):
            written = self._language_model().generate(self.data.prompt, SAMPLE_TOKENS)
            self.samples[self.done] = written

    def _progress(self) -> str:
        device, seconds = next(self.model.parameters()).device, time.monotonic() - self._started
        bar = f'<progress value="{self.done}" max="{self.steps}" aria-label="Training"></progress>'
        return (
            f"<p>{bar} step {self.done:,} of {self.steps:,} on {device}, {seconds:.0f} s. Bits per "
            f"byte: {self.training[-1]:.2f} in training, {self.validation[-1]:.2f} in validation."
            "</p>"
        )

    def _curves(self) -> Picture:
        return lines(
            {"training": self.training, "validation": self.validation},
            self.scored_at,
            x_axis="step",
            y_axis="bits per byte",
            size=(520, 200),
            alt=f"Bits per byte on the training and the validation set, up to step {self.done}.",
        )

    def _table(self) -> str:
        prompt = f"<b>{_shown(self.data.prompt)}</b>"
        rows = [f"<tr><th {CELL}>step</th><th {CELL}>The prompt, and what follows</th></tr>"]
        for step, written in self.samples.items():
            rows.append(
                f"<tr><td {CELL}>{step:,}</td><td {CELL}>{prompt}{_shown(written)}</td></tr>"
            )
        # The classes keep MathJax from reading a text's dollar signs as mathematics.
        return f'<table class="tex2jax_ignore mathjax_ignore">{"".join(rows)}</table>'

    def _why_not_saved(self) -> str:
        if self.standing_in:
            names = ", ".join(self.standing_in)
            return f"The reference stood in for your {names}. Pass those checks, and train again."
        if self.scored_at[-1] < self.steps:
            return f"The training stopped at step {self.done:,} of {self.steps:,}. Train again."
        if self.training[-1] >= self.training[0]:
            return (
                "The model predicts its training text no better than at the start. "
                "Look at your checks and your settings, and train again."
            )
        return ""


def generate_command(folder: Path, prompt: str) -> str:
    prompt = " ".join(prompt.split()).lstrip("- ")  # a first hyphen would make it an option
    return command_line("generate", "--model", folder, prompt)


def _shown(text: str) -> str:
    """As HTML. An untrained model writes any byte, so those that cannot be seen get a sign."""
    return escape("".join(c if c.isprintable() or c.isspace() else "\ufffd" for c in text))
