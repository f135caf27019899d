"""A training run: it keeps to its budget, saves as it goes, and resumes where it stopped."""

import time
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from reference import Transformer
from translator import checkpoint
from translator.checkpoint import FINISHED, UNFINISHED, Checkpoint, CheckpointError
from translator.examples import Examples, Pairs, fingerprint, learn_tokenizers
from translator.packing import Batch, pack
from translator.recipes import Recipe
from translator.trainer import Trainer
from translator.translating import Translator

REPORT_SECONDS = 0.5
ADVICE = "Choose another --out folder, or add --overwrite"


class Progress(NamedTuple):
    done: float  # the share of the run
    step: int
    epoch: int
    loss: float  # since the last report
    tokens: int  # target tokens since the last report


class Run:
    """A model in training, and how far it has come. Pass `saved` to go on from a checkpoint."""

    def __init__(
        self,
        pairs: Pairs,
        recipe: Recipe,
        device: torch.device,
        dtype: torch.dtype,
        seed: int = 0,
        saved: Checkpoint | None = None,
    ) -> None:
        if saved is None:
            source, target = learn_tokenizers(pairs, recipe)
            with torch.random.fork_rng(devices=[]):
                torch.default_generator.manual_seed(seed)
                saved = Checkpoint(Transformer(recipe.config(source, target)), source, target)
        self.recipe, self.device, self.seed = recipe, device, seed
        self.identity = identity(pairs, recipe, seed)
        self.translator = Translator(saved.model.to(device).eval(), saved.source, saved.target)
        self.examples = Examples.of(pairs, saved.source, saved.target, recipe.max_length)
        self.trainer = Trainer(saved.model, dtype, recipe.smoothing)
        self.done: float = saved.notes.get("done", 0.0)
        self.step, self.epoch, self.batch = saved.notes.get("position", (0, 0, 0))
        for name, tensor in saved.state.items():
            self.state()[name].copy_(tensor)
        self.batches = self.endless_batches()

    def state(self) -> dict[str, torch.Tensor]:
        optimizer = self.trainer.optimizer
        return {"momentum": optimizer.momentum, "variance": optimizer.variance}

    def endless_batches(self) -> Iterator[Batch]:
        """Chance is seeded by the place in the run, so resuming changes no draw."""
        while True:
            rng = np.random.default_rng([self.seed, self.epoch])
            source, labels = self.examples.source, self.examples.labels
            batches = pack(source, labels, self.recipe.batch_tokens, rng, self.device)
            dropout = self.recipe.dropout_at(self.epoch)
            self.trainer.draw_noise(dropout, batches, seed=int(rng.integers(2**62)))
            for batch in batches[self.batch :]:
                self.batch += 1
                yield batch
            self.epoch, self.batch = self.epoch + 1, 0

    def advance(self) -> None:
        """One update, at the rates that belong to `done`."""
        recipe, factor = self.recipe, self.recipe.rate_factor(self.done)
        self.step += 1
        self.trainer.optimizer.set_rates(
            self.step, factor * recipe.muon_rate, factor * recipe.adam_rate, recipe.weight_decay
        )
        self.trainer.step(next(self.batches), np.random.default_rng([self.seed, self.step, 1]))

    def train(
        self,
        folder: Path,
        steps: int | None = None,
        seconds: float = 0.0,
        save_every: float = 30.0,
        report: Callable[[Progress], None] = lambda progress: None,
        should_stop: Callable[[], bool] = lambda: False,
    ) -> bool:
        """Train until step `steps`, or else for `seconds` more. False if it was stopped first."""
        started = reported = saved = time.monotonic()
        done_before = self.done
        while self.done < 1 and not should_stop():
            self.advance()
            now = time.monotonic()
            if steps:
                self.done = self.step / steps
            else:
                self.done = done_before + (1 - done_before) * (now - started) / seconds
            if now - reported >= REPORT_SECONDS or self.done >= 1:
                report(Progress(min(self.done, 1), self.step, self.epoch, *self.take_loss()))
                reported = now
            if now - saved >= save_every and self.done < 1:
                self.save(folder)
                saved = time.monotonic()
        self.save(folder)
        return self.done >= 1

    def take_loss(self) -> tuple[float, int]:
        loss, tokens = self.trainer.take_loss()
        if not np.isfinite(loss):
            raise FloatingPointError(f"The loss became {loss} by step {self.step}.")
        return loss, tokens

    def save(self, folder: Path) -> None:
        """Write the finished model, or else all that the run needs to go on."""
        if not self.trainer.optimizer.master.isfinite().all():
            raise FloatingPointError(f"The weights overflowed by step {self.step}.")
        parts = self.translator.model, self.translator.source, self.translator.target
        notes = {"run": self.identity, "position": (self.step, self.epoch, self.batch)}
        if self.done >= 1:
            checkpoint.write(folder / FINISHED, Checkpoint(*parts, notes))
            (folder / UNFINISHED).unlink(missing_ok=True)
        else:
            so_far = Checkpoint(*parts, notes | {"done": self.done}, self.state())
            checkpoint.write(folder / UNFINISHED, so_far)


def identity(pairs: Pairs, recipe: Recipe, seed: int) -> dict[str, object]:
    """What must be the same for a run to be resumed."""
    sizes = {name: asdict(recipe)[name] for name in ("layers", "d_model", "heads", "d_ff")}
    return {"corpus": fingerprint(pairs), "size": sizes, "seed": seed}


def refuse_finished(folder: Path, overwrite: bool) -> None:
    if folder.is_file():
        raise CheckpointError(f"{folder} is a file. --out takes a folder.")
    if (folder / FINISHED).exists() and not overwrite:
        raise CheckpointError(f"{folder} already holds a finished model. {ADVICE} to replace it.")


def find_resumable(folder: Path, wanted: dict[str, object], overwrite: bool) -> Checkpoint | None:
    """The folder's unfinished run, if it is this one. To drop another takes `overwrite`."""
    if not (folder / UNFINISHED).exists():
        return None
    try:
        saved = checkpoint.read(folder / UNFINISHED)
        run = saved.notes.get("run", {})
        if others := [name for name in wanted if run.get(name) != wanted[name]]:
            raise CheckpointError(f"{folder} holds an unfinished run with another {others[0]}.")
    except CheckpointError as error:
        if overwrite:
            return None
        raise CheckpointError(f"{error} {ADVICE} to start afresh.") from error
    return saved
