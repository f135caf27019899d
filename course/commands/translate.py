"""`decoder-course translate`."""

import io
import sys
from collections.abc import Callable, Iterator
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

LINES_AT_ONCE = 2000
MOST_NOTES = 20


class Script(StrEnum):
    both = "both"
    roman = "roman"
    native = "native"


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


# Takes lines and the number of the first, and gives one line for each.
Engine = Callable[[list[str], int], list[str]]


def translate(
    sentences: Annotated[
        list[str] | None,
        typer.Argument(help="Each in quotes. Default: the lines of --input or standard input."),
    ] = None,
    to: Annotated[
        str | None, typer.Option(help="Use a shipped phrasebook model: hindi or telugu.")
    ] = None,
    model: Annotated[
        Path | None, typer.Option(help="Use the model that you trained into this folder.")
    ] = None,
    published: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Use an OPUS-MT model: a folder, or a name such as Helsinki-NLP/opus-mt-en-hi, "
            "which is downloaded once.",
        ),
    ] = None,
    input_file: Annotated[
        Path | None, typer.Option("--input", help="A UTF-8 file, one sentence a line.")
    ] = None,
    output_file: Annotated[
        Path | None, typer.Option("--output", help="Write here, in UTF-8, not to standard output.")
    ] = None,
    script: Annotated[
        Script, typer.Option(case_sensitive=False, help="With --to. A tab separates both.")
    ] = Script.both,
    beams: Annotated[int, typer.Option(min=1, max=32, help="1 decodes greedily.")] = 5,
    device: Annotated[str, typer.Option(help="auto, cpu, cuda, cuda:N or mps.")] = "auto",
) -> None:
    """Translate sentences, a file or standard input: one line out for each line in."""
    notes = Notes()
    try:
        if [to, model, published].count(None) != 2:
            raise ValueError(
                "Give either --to hindi, --to telugu, --model FOLDER or --published NAME."
            )
        _check_files(sentences, input_file, output_file)
        if published is None:
            engine = _course_engine(to, model, script, beams, device, notes)
        else:
            engine = _published_engine(published, beams, device, notes)
        _write(_translated(engine, _read(sentences, input_file)), output_file)
    except BrokenPipeError:
        raise  # such as `| head`: typer ends quietly
    except (ValueError, OSError) as error:
        typer.echo(str(error), err=True)
        raise typer.Exit(1) from error
    if notes.count > MOST_NOTES:
        typer.echo(f"There are remarks on {notes.count - MOST_NOTES} more lines.", err=True)
    if notes.refused:
        from translator.screening import REAL_DATA

        typer.echo(f"Lines left empty: {notes.refused}. {REAL_DATA}", err=True)
        raise typer.Exit(1)


def _course_engine(
    to: str | None, folder: Path | None, script: Script, beams: int, device: str, notes: Notes
) -> Engine:
    """A shipped phrasebook model, or one that `train` or lesson 10 saved."""
    import torch

    from translator import checkpoint, hardware, load, phrasebook
    from translator.screening import REAL_DATA, screen

    language = (to or "").strip().lower()
    if folder is None and language not in phrasebook.LANGUAGES:
        raise ValueError(f"--to takes {' or '.join(phrasebook.LANGUAGES)}, not {to!r}. {REAL_DATA}")
    chosen = hardware.choose_device(device)
    translator = load(folder or language)
    translator.model.to(chosen)
    typer.echo(f"Device: {hardware.describe(chosen, torch.float32)}", err=True)
    if folder and checkpoint.find(folder).name == checkpoint.UNFINISHED:
        typer.echo("This run is unfinished. Repeat its train command to finish it.", err=True)

    def spell(roman: str) -> str:
        if folder or not roman or script == Script.roman:
            return roman
        native = phrasebook.to_native(roman, language)
        return native if script == Script.native else f"{roman}\t{native}"

    def engine(lines: list[str], first: int) -> list[str]:
        accepted = []
        for number, line in enumerate(lines, first):
            if doubt := screen(translator, line):
                notes.add(number, *doubt)
            accepted.append("" if doubt and doubt.refused else line)
        return [spell(text) for text in translator.translate(accepted, beams)]

    return engine


def _published_engine(name: str, beams: int, device: str, notes: Notes) -> Engine:
    """An OPUS-MT model on the course's layers, as in lesson 14."""
    import torch

    from translator import hardware, published

    chosen = hardware.choose_device(device)
    try:
        translator = published.load(name)
    except published.NotDownloadedError:
        typer.echo(f"Downloading {name} from huggingface.co, once.", err=True)
        translator = published.load(name, download=True)
    translator.model.to(chosen)
    typer.echo(f"Device: {hardware.describe(chosen, torch.float32)}", err=True)
    vocabulary, longest = translator.files.vocabulary, translator.files.config.max_length

    def engine(lines: list[str], first: int) -> list[str]:
        for number, line in enumerate(lines, first):
            if (length := len(vocabulary.encode(line))) > longest:
                message = f"only the first {longest} of its {length} tokens were translated."
                notes.add(number, message, refused=False)
        return translator.translate(lines, beams)

    return engine


def _check_files(sentences: list[str] | None, source: Path | None, target: Path | None) -> None:
    if sentences and source:
        raise ValueError("Give sentences or --input, not both.")
    if source and not source.exists():
        raise ValueError(f"There is no file {source}.")
    if target and (target.is_dir() or not target.parent.is_dir()):
        raise ValueError(f"--output needs a file's name in a folder that exists, not {target}.")
    if source and target and target.exists() and target.samefile(source):
        raise ValueError("--output would overwrite --input. Choose another name.")


def _read(sentences: list[str] | None, path: Path | None) -> Iterator[list[str]]:
    """The lines, in runs that are translated together. At a keyboard, each is answered at once."""
    if sentences:
        if len(sentences) > 1 and not any(" " in sentence for sentence in sentences):
            typer.echo("Each argument is translated alone: put a sentence in quotes.", err=True)
        yield sentences
    elif path is None and sys.stdin.isatty():
        typer.echo("Type a sentence, then Enter. Ctrl-C ends.", err=True)
        yield from ([line] for line in sys.stdin)
    else:
        data = path.read_bytes() if path else sys.stdin.buffer.read()
        try:
            lines = io.StringIO(data.decode("utf-8-sig"), newline=None).readlines()
        except UnicodeDecodeError as error:
            line = data.count(b"\n", 0, error.start) + 1
            raise ValueError(
                f"Line {line} of {path or 'the input'} is not UTF-8 text. Save it as UTF-8."
            ) from error
        for start in range(0, len(lines), LINES_AT_ONCE):
            yield lines[start : start + LINES_AT_ONCE]


def _translated(engine: Engine, runs: Iterator[list[str]]) -> Iterator[str]:
    first = 1
    for lines in runs:
        yield "".join(f"{text}\n" for text in engine(lines, first))
        first += len(lines)


def _write(texts: Iterator[str], path: Path | None) -> None:
    if path:  # only once all is translated, so that a failure leaves an older file as it was
        path.write_text("".join(texts), encoding="utf-8")
    else:
        for text in texts:
            typer.echo(text, nl=False)
