"""The models behind `decoder-course translate`, each as a function from lines to lines."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
import typer

from decoder_models import checkpoint, hardware
from reference import Transformer
from reference.marian import Marian
from translator import load, phrasebook, published
from translator.tokenizers import Words

if TYPE_CHECKING:
    from course.own_code import OwnCode

MOST_NOTES = 20
REAL_DATA = (
    "For a wider vocabulary, train on real sentences: decoder-course train --tatoeba LANGUAGE "
    "--out FOLDER, then decoder-course translate --model FOLDER."
)

# Takes lines and the number of the first, and gives one line for each.
Engine = Callable[[list[str], int], list[str]]


class Notes:
    """Remarks on single lines. They go to standard error, and the first few are enough."""

    def __init__(self) -> None:
        self.count = 0
        self.refused = 0

    def add(self, number: int, message: str, refused: bool) -> None:
        self.count += 1
        self.refused += refused
        if self.count <= MOST_NOTES:
            typer.echo(f"Line {number}: {message}", err=True)

    def sum_up(self) -> None:
        if self.count > MOST_NOTES:
            typer.echo(f"There are remarks on {self.count - MOST_NOTES} more lines.", err=True)
        if self.refused:
            typer.echo(f"Lines left empty: {self.refused}. {REAL_DATA}", err=True)


def course_engine(
    to: str | None,
    folder: Path | None,
    script: str,
    beams: int,
    device: str,
    notes: Notes,
    code: "OwnCode | None",
) -> Engine:
    """A shipped phrasebook model, or one that `train` or lesson 10 saved."""
    language = (to or "").strip().lower()
    if folder is None and language not in phrasebook.LANGUAGES:
        raise ValueError(f"--to takes {' or '.join(phrasebook.LANGUAGES)}, not {to!r}. {REAL_DATA}")
    chosen = hardware.choose_device(device)
    translator = load(folder or language, code.Transformer if code else Transformer)
    _prepare(translator, chosen, code)
    if folder and checkpoint.find(folder).name == checkpoint.UNFINISHED:
        typer.echo("This run is unfinished. Repeat its train command to finish it.", err=True)

    def spell(roman: str) -> str:
        if folder or not roman or script == "roman":
            return roman
        native = phrasebook.to_native(roman, language)
        return native if script == "native" else f"{roman}\t{native}"

    def refuses(line: str) -> bool:
        """With a whole word unknown, any translation would be nonsense."""
        return isinstance(translator.source, Words) and bool(translator.source.unknown(line))

    def engine(lines: list[str], first: int) -> list[str]:
        texts = translator.translate(["" if refuses(line) else line for line in lines], beams)
        for number, (line, text) in enumerate(zip(lines, texts, strict=True), first):
            if doubt := translator.doubt(line, text):
                notes.add(number, doubt, refuses(line))
        return [spell(text) for text in texts]

    return engine


def published_engine(
    name: str, beams: int, device: str, notes: Notes, code: "OwnCode | None"
) -> Engine:
    """An OPUS-MT model on the course's layers, as in lesson 14."""
    chosen = hardware.choose_device(device)
    build = code.built_on(Marian) if code else Marian
    try:
        translator = published.load(name, build=build)
    except published.NotDownloadedError:
        typer.echo(f"Downloading {name} from huggingface.co, once.", err=True)
        translator = published.load(name, download=True, build=build)
    _prepare(translator, chosen, code)
    vocabulary, longest = translator.files.vocabulary, translator.files.config.max_length

    def engine(lines: list[str], first: int) -> list[str]:
        for number, line in enumerate(lines, first):
            if (length := len(vocabulary.encode(line))) > longest:
                message = f"Only the first {longest} of its {length} tokens were translated."
                notes.add(number, message, refused=False)
        return translator.translate(lines, beams)

    return engine


def _prepare(translator: Any, device: torch.device, code: "OwnCode | None") -> None:
    translator.model.to(device)
    typer.echo(f"Device: {hardware.describe(device, torch.float32)}", err=True)
    if code:
        lines = code.describe(lambda: translator.translate(["We are friends"]))
        typer.echo("\n".join(lines), err=True)
