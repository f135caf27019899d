"""`decoder-course export`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from course.commands import stop
from decoder_course.files import write_whole


def export(
    folder: Annotated[
        Path | None,
        typer.Argument(metavar="[DIR]", help="Your course. Default: my-course, or this folder."),
    ] = None,
    out: Annotated[Path, typer.Option(help="The file to write.")] = Path("my_transformer.py"),
    force: Annotated[bool, typer.Option("--force", help="Replace that file if it exists.")] = False,
) -> None:
    """Write your passing answers to one Python file that you can import and keep."""
    if out.suffix != ".py":
        stop(f"{out} must end in .py, so that Python can import it.")
    if out.exists() and not force:
        stop(f"{out} exists. Name another file with --out, or replace it with --force.")

    from autograder.catalogue import exercises
    from autograder.errors import GradingError
    from course.exporting import export_answers
    from course.terminal import command_line
    from course.workspace import find_course
    from decoder_models.language import SMOLLM2

    if sys.stderr.isatty():
        typer.echo("Running and checking your notebooks. This can take a minute.", err=True)
    try:
        found = export_answers(find_course(folder))
    except (FileNotFoundError, GradingError) as error:
        stop(str(error))
    for name, reason in found.left_out.items():
        typer.echo(f"Your {name} is left out: it works only in its notebook. {reason}", err=True)
    if not found.own:
        stop("No saved answer passes yet, so there is nothing to export.")
    try:
        write_whole(out, found.text, replace=force)
    except OSError as error:
        stop(f"Cannot write {out}: {error.strerror}.")
    count = f"{len(found.own)} of the whole course's {len(exercises())} exercises"
    typer.echo(f"Wrote {out}, with your answers to {count}.")
    if "GroupedAttention" in found.own:
        typer.echo(f"Try: {command_line('chat', '--published', SMOLLM2, '--code', out)}")
