"""`decoder-course train`."""

import math
import os
import random
import signal
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from course.commands import stop
from decoder_course.files import LOCK, locked

DEFAULT_MINUTES = 5.0
HELD_OUT = 100  # source sentences, at most: each is one less to learn from
CLOSING_SECONDS = 2.0  # of --minutes, for saving, scoring, and Python's own start and end
FEW_PAIRS = 2000

Pairs = list[tuple[str, str]]


class Size(StrEnum):
    small = "small"
    medium = "medium"
    paper = "paper"


def train(
    out: Annotated[Path, typer.Option(help="The model's folder. An unfinished run there resumes.")],
    pairs: Annotated[
        Path | None, typer.Option(help="Your sentence pairs: TSV, CSV, or an Anki text or zip.")
    ] = None,
    tatoeba: Annotated[
        str | None, typer.Option(metavar="LANGUAGE", help="Download English and this language.")
    ] = None,
    phrasebook: Annotated[
        str | None, typer.Option(metavar="LANGUAGE", help="The built-in hindi or telugu.")
    ] = None,
    minutes: Annotated[
        float | None, typer.Option(help=f"Wall time, all told. Default: {DEFAULT_MINUTES:g}.")
    ] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="In place of --minutes.")] = None,
    size: Annotated[
        Size | None, typer.Option(case_sensitive=False, help="Default: small. Others suit a GPU.")
    ] = None,
    device: Annotated[str, typer.Option(help="auto, cpu, cuda, cuda:N or mps.")] = "auto",
    precision: Annotated[str, typer.Option(help="auto, float32 or bfloat16.")] = "auto",
    seed: Annotated[int, typer.Option(min=0, max=2**32)] = 0,
    save_every: Annotated[float, typer.Option(min=0, help="Seconds between checkpoints.")] = 30,
    filtered: Annotated[
        bool, typer.Option("--filter/--no-filter", help="Leave out Tatoeba's obscene sentences.")
    ] = True,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the model in --out when this one is done.")
    ] = False,
) -> None:
    """Train a translator on sentence pairs, for `translate --model`."""
    started = time.monotonic()
    if [pairs, tatoeba, phrasebook].count(None) != 2:
        stop("Give one of --pairs FILE, --tatoeba LANGUAGE and --phrasebook LANGUAGE.")
    if minutes is not None and steps is not None:
        stop("Give --minutes or --steps, not both.")
    if minutes is not None and not 0 < minutes < math.inf:
        stop("--minutes must be more than 0.")
    budget = math.inf if steps else 60 * (minutes or DEFAULT_MINUTES)
    if os.path.lexists(out / LOCK):
        _claim(out).close()  # before the slow import and the download

    import torch

    from decoder_models import hardware
    from decoder_models.progress import ProgressBar
    from decoder_models.run import find_resumable, refuse_finished
    from translator import recipes
    from translator.reporting import held_out_report
    from translator.run import TranslationRun, identity

    try:
        chosen = hardware.choose_device(device)
        dtype = hardware.choose_precision(chosen, precision)
        refuse_finished(out, overwrite)
        training, held_out = _read(pairs, tatoeba, phrasebook, filtered)
        recipe = recipes.choose(size, whole_words=phrasebook is not None)
        with _claim(out):
            refuse_finished(out, overwrite)  # another run may have ended meanwhile
            saved = find_resumable(out, identity(training, recipe, seed), overwrite)
            tempfile.TemporaryFile(dir=out).close()  # find out now whether it can be written to

            run = TranslationRun(training, recipe, chosen, dtype, seed, saved)
            if left_out := run.examples.left_out:
                _say(f"Left out {left_out:,} pairs of over {recipe.max_length} tokens.")
            _say(f"Device: {hardware.describe(chosen, dtype)}")
            _say(f"Model: {len(run.trainer.optimizer.master):,} parameters")
            if saved:
                _say(f"Resuming at step {run.step:,}, {run.done:.0%} of the way.")
            seconds = budget - (time.monotonic() - started) - CLOSING_SECONDS
            if seconds < budget / 4:
                _say("Getting ready took most of --minutes, so this run will go over.")
            seconds = max(seconds, budget / 4) * (1 - run.done)

            bar = ProgressBar(run.done)
            with _interrupts() as interrupted:
                finished = run.train(out, steps, seconds, save_every, bar.show, interrupted.is_set)
            bar.close()
    except (ValueError, OSError) as error:
        stop(str(error))
    except FloatingPointError as error:
        stop(f"{error} Try again with --precision float32.")
    except torch.OutOfMemoryError:
        stop("The GPU's memory is full. Try a smaller --size, or --device cpu.")
    if not finished:
        stop(f"Stopped at step {run.step:,}, and saved. Repeat the command to go on.", 130)
    if held_out:
        deadline = started + budget - CLOSING_SECONDS / 2
        mixed = random.Random(0).sample(held_out, len(held_out))
        typer.echo("\n".join(held_out_report(run.translator, mixed, deadline)))
    typer.echo(f'Saved. Try: decoder-course translate --model "{out}" "We are friends"')


def _claim(out: Path) -> ExitStack:
    """The folder's lock, held until it is closed."""
    held = ExitStack()
    try:
        held.enter_context(locked(out))
    except OSError as error:
        stop(f"Cannot train into {out}: {error.strerror}.")
    return held


def _read(
    path: Path | None, tatoeba: str | None, phrasebook: str | None, filtered: bool
) -> tuple[Pairs, Pairs]:
    """The pairs to train on, and those that are held out."""
    from translator.pairs import read_pairs, split_by_source

    if phrasebook is not None:
        from translator.practice import phrasebook_pairs

        training, held_out = phrasebook_pairs(phrasebook)
        _say("The phrasebook is synthetic and model-written; no native speaker has checked it.")
    else:
        if path is not None:
            corpus = read_pairs(path)
        else:
            from translator.tatoeba import fetch_pairs

            corpus = fetch_pairs(tatoeba or "", filtered)
        _say(corpus.summary())
        training, held_out = split_by_source(corpus.pairs, at_most=HELD_OUT)
    _say(f"Training on {len(training):,} pairs, with {len(held_out):,} held out.")
    if len(training) < FEW_PAIRS:
        _say("That is few: the model will learn them by heart, and translate little else.")
    return training, held_out


@contextmanager
def _interrupts() -> Iterator[threading.Event]:
    """Ctrl-C, or a polite kill, sets the event: the run stops between two steps, not inside one."""
    event = threading.Event()
    kinds = (signal.SIGINT, signal.SIGTERM)
    before = [signal.signal(kind, lambda *_: event.set()) for kind in kinds]
    try:
        yield event
    finally:
        for kind, handler in zip(kinds, before, strict=True):
            signal.signal(kind, handler)


def _say(text: str) -> None:
    typer.echo(text, err=True)
