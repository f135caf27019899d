"""`decoder-course check`."""

from pathlib import Path
from typing import Annotated

import typer


def check(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[NOTEBOOK]...", help="Notebooks, or your course's folder."),
    ] = None,
) -> None:
    """Show your progress and what to do next or, given notebooks, what the grader would say."""
    from course.progress import progress
    from course.workspace import find_course

    try:
        folder = find_course(paths[0] if paths else None)
    except FileNotFoundError as error:
        typer.echo(error, err=True)
        raise typer.Exit(1) from error
    typer.echo("\n".join(progress(folder)))
