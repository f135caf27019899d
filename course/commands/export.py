"""`decoder-course export`."""

from pathlib import Path
from typing import Annotated

import typer

from course import material
from course.commands import stop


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

    from course.exporting import module_text
    from course.vetting import PASSED, vet
    from course.workspace import find_course, saved_answers

    try:
        answers = saved_answers(material.lesson_names(), find_course(folder))
    except FileNotFoundError as error:
        stop(str(error))
    passing = [name for name, verdict in vet(answers).items() if verdict == PASSED]
    if not passing:
        stop("No saved answer passes yet, so there is nothing to export.")
    try:
        out.write_text(module_text(answers, passing), encoding="utf-8")
    except OSError as error:
        stop(f"Cannot write {out}: {error.strerror}.")
    typer.echo(f"Wrote {out}, with your answers to {len(passing)} of {len(answers)} exercises.")
