"""Lesson 22's run: how far it got, what it changed, and whether its adapter may be saved."""

import time
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from types import TracebackType
from typing import Any, Self

from IPython.display import HTML, DisplayHandle
from torch import nn

from autograder import evaluate
from course.terminal import command_line
from decoder_models.language import LanguageModel, save_adapter, trivia
from decoder_models.language.trivia_scores import Score, score
from explorers.training import unused_folder
from figures import lines

REDRAWS = 20  # in a whole run
AGAIN = "Run the training cell again: it starts from a new copy of the model."


class FineTuningRun:
    """Records one run, and does none of the training. An interrupt ends it with one line.

    `answers` are the exercises that the run uses, by name. `base` must stay as it is.

    with FineTuningRun(base, steps, alpha, LoRALinear=LoRALinear) as run:
        run.watch(model)
        for batch in batches:
            run.record(step(model, batch))
    """

    def __init__(self, base: LanguageModel, steps: int, alpha: float, **answers: Any) -> None:
        self.base, self.steps, self.alpha = base, steps, alpha
        reports = [evaluate(name, piece, brief=True) for name, piece in answers.items()]
        self.failing = [report.exercise for report in reports if not report.passed]
        self.tuned = base
        self.losses: list[float] = []
        self.folder: Path | None = None

    def __enter__(self) -> Self:
        if self.failing:
            print(f"This run will not be saved. {self._why_not_saved()}")
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> bool:
        if isinstance(error, KeyboardInterrupt):
            print(f"You stopped the training at step {len(self.losses)} of {self.steps}.")
        return isinstance(error, KeyboardInterrupt)

    def watch(self, model: nn.Module) -> None:
        """Begin to draw the loss of this model, which has LoRA layers."""
        self.tuned, self._started = replace(self.base, model=model), time.monotonic()
        self._output = DisplayHandle()
        self._output.display(self._progress())

    def record(self, loss: float) -> None:
        """Take one step's loss."""
        self.losses.append(loss)
        if (self.steps - len(self.losses)) % max(1, self.steps // REDRAWS) == 0:
            self._output.update(self._progress())

    @cached_property
    def before(self) -> Score:
        return score(self.base, trivia.TEST)

    @cached_property
    def after(self) -> Score:
        return score(self.tuned, trivia.TEST)

    def test(self) -> None:
        """Print each reply to the test set, and the scores, before and after the training."""
        if not self.losses:
            print(f"There is no fine-tuned model, because the training made no step. {AGAIN}")
            return
        if len(self.losses) < self.steps:
            print(f"This model is unfinished: it had {len(self.losses)} of {self.steps} steps.")
        scores = {"before": self.before, "after": self.after}
        for index, question in enumerate(trivia.TEST):
            print(f"{question.text} ({question.answer})")
            for name, each in scores.items():
                print(f"    {name:8}{' '.join(each.replies[index].split())}")
        print(f"\n{'':8}{'loss':>6}{'in the format':>16}{'has the answer':>17}")
        for name, each in scores.items():
            in_format, right = (f"{n} of {len(trivia.TEST)}" for n in (each.in_format, each.right))
            print(f"{name:8}{each.loss:6.2f}{in_format:>16}{right:>17}")

    def save(self, name: str, base: str) -> None:
        """Save the finished adapter in an unused folder, or say why not. `base` names its model."""
        if reason := self._why_not_saved():
            print(f"Nothing was saved. {reason}")
            return
        if self.folder is None or not self.folder.exists():
            folder = unused_folder(name)
            self.folder = save_adapter(folder, self.tuned.model, base, self.alpha).resolve()
        command = command_line("chat", "--adapter", str(self.folder))
        print(f"Saved. In a terminal, try:\n    {command}")

    def _progress(self) -> HTML:
        done, seconds = len(self.losses), time.monotonic() - self._started
        bar = f'<progress value="{done}" max="{self.steps}" aria-label="Training"></progress>'
        curve = lines(
            {"loss": self.losses},
            range(1, done + 1),
            x_axis="step",
            y_axis="loss",
            size=(560, 200),
            alt=f"The training loss over the first {done} steps.",
        )
        words = f"step {done} of {self.steps}, {seconds:.0f} s"
        return HTML(f"<div><p>{bar} {words}</p>{curve._repr_html_()}</div>")

    def _why_not_saved(self) -> str:
        if self.failing:
            return f"Pass the checks of {' and '.join(self.failing)} first, and train again."
        if len(self.losses) < max(1, self.steps):
            return f"The training stopped at step {len(self.losses)} of {self.steps}. {AGAIN}"
        if not self.after.loss < self.before.loss:  # true of NaN too
            return "The loss on the test set did not fall. Look at your settings, and train again."
        return ""
