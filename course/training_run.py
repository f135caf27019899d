"""Lesson 10's run: how far it got, whose code trained it, and whether it may be saved."""

import math
import os
import shlex
import shutil
import subprocess
import sysconfig
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from types import TracebackType
from typing import Self

from IPython.display import display

from course.pieces import Pieces
from explorers.training import LiveRun, unused_folder
from figures import lines
from reference import Transformer, evaluating, sequence_loss, shift_right
from translator import PhrasebookData, Translator, phrasebook
from translator.exposure_bias import later_words_lost

SCORED = 500  # test sentences
GOOD_ENOUGH = 0.8  # the share of them that a translator must get right to be saved
POSITIONS = range(3)  # at which a wrong word is tried
AGAIN = "Run the training cell again: it starts from new weights."


class TrainingRun:
    """Records one run, and does none of the training. An interrupt ends it with one line.

    with TrainingRun(data, steps, pieces) as run:
        run.watch(model)
        for source, labels in batches:
            run.record(train_step(model, optimizer, source, labels, bos_id, pad_id))
    """

    def __init__(self, data: PhrasebookData, steps: int, pieces: Pieces) -> None:
        self.data, self.steps, self.done = data, steps, 0
        self.standing_in, self.borrowed = pieces.standing_in, pieces.from_reference
        self.translator: Translator | None = None
        self.folder: Path | None = None
        self._pairs = data.test_sample(SCORED)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> bool:
        if isinstance(error, KeyboardInterrupt):
            print(f"You stopped the training at step {self.done:,} of {self.steps:,}.")
        return isinstance(error, KeyboardInterrupt)

    def watch(self, model: Transformer) -> None:
        """Begin to draw this model's loss, and its translations of three sentences."""
        self.translator = self.data.translator(model)
        examples = [("We are friends", "hum dost hain"), *self._pairs[:2]]
        self._live = LiveRun(self.steps, self.translator, examples)

    def record(self, loss: float) -> None:
        """Take one step's loss."""
        self.done += 1
        self._live.record(loss)

    def test(self) -> None:
        """Print the accuracy, the loss and the perplexity on the test set."""
        if trained := self._introduced():
            device = next(trained.model.parameters()).device
            source, labels = (ids.to(device) for ids in self.data.batch(self._pairs))
            with evaluating(trained.model):
                logits = trained.model(source, shift_right(labels, self.data.bos_id))
            loss = sequence_loss(logits, labels, self.data.pad_id)
            print(f"{self.accuracy:.1%} of {len(self._pairs):,} test sentences are exactly right.")
            print(f"The test loss is {loss:.3f}, so the perplexity is {loss.exp():.3f}.")

    def translate(self, sentences: Iterable[str]) -> None:
        """Print each sentence's translation, with any reason to doubt it."""
        if trained := self._introduced():
            for english in [sentences] if isinstance(sentences, str) else sentences:
                [roman] = trained.translate([english])
                native = phrasebook.to_native(roman, "hindi")
                print(f"{english:29} {roman:31} {native}  {trained.doubt(english, roman)}")

    def plot_exposure_bias(self) -> None:
        """Draw how many later words are lost after the right word, and after a wrong one."""
        if trained := self._introduced():
            test = trained.model, self.data, self._pairs
            lost = {
                name: [100 * later_words_lost(*test, position, wrong) for position in POSITIONS]
                for name, wrong in (("after a wrong word", True), ("after the right word", False))
            }
            places = [position + 1 for position in POSITIONS]
            display(
                lines(lost, places, x_axis="which word we gave it", y_axis="% of later words lost")
            )

    def save(self, name: str) -> None:
        """Save the student's finished translator in an unused folder, or say why not."""
        if reason := self._why_not_saved():
            print(f"Nothing was saved. {reason}")
            return
        assert self.translator is not None
        if self.folder is None or not self.folder.exists():
            self.folder = self.translator.save(unused_folder(name)).resolve()
        if self.borrowed:
            print("The reference stood in for some earlier pieces: the set-up cell names them.")
        print(f"Saved. In a terminal, try:\n    {translate_command(self.folder)}")
        print(f'In lesson 11, set:\n    HINDI = "{self.folder.as_posix()}"')

    @cached_property
    def accuracy(self) -> float:
        """The share of the scored test sentences that greedy decoding gets exactly right."""
        if self.translator is None:
            return math.nan
        guesses = self.translator.translate(english for english, _ in self._pairs)
        right = [guess == roman for guess, (_, roman) in zip(guesses, self._pairs, strict=True)]
        return sum(right) / len(right)

    def _introduced(self) -> Translator | None:
        """The translator, after a line on whatever keeps it from being finished."""
        if not self.done:
            print(f"There is no trained model, because the training made no step. {AGAIN}")
            return None
        if self.done < self.steps:
            print(f"This model is unfinished: it had {self.done:,} of {self.steps:,} steps.")
        return self.translator

    def _why_not_saved(self) -> str:
        if self.standing_in:
            names = ", ".join(self.standing_in)
            return f"The reference stood in for your {names}. Pass those checks, and train again."
        if not self.done or self.done < self.steps:
            return f"The training stopped at step {self.done:,} of {self.steps:,}. {AGAIN}"
        if self.accuracy < GOOD_ENOUGH:
            return (
                f"The model gets {self.accuracy:.1%} of the test sentences right, and needs "
                f"{GOOD_ENOUGH:.0%}. Look at your checks and your settings, and train again."
            )
        return ""


def translate_command(folder: Path) -> str:
    """A command that works in any folder, even where the environment is not activated."""
    name = "decoder-course"
    program = name if shutil.which(name) else shutil.which(name, path=sysconfig.get_path("scripts"))
    words = [program or name, "translate", "--model", str(folder), "We are friends"]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
