"""`decoder-course totals`."""

from pathlib import Path
from typing import Annotated

import typer

from course.commands import refusals, tell


def totals(
    course: Annotated[
        Path | None,
        typer.Option(metavar="ROOT", help="The course root.", show_default="the one you are in"),
    ] = None,
) -> None:
    """Write marks/totals.csv: each student's weighted mark for the term."""
    from course.term.settings import course_at
    from course.term.totals import write_totals

    with refusals():
        found = write_totals(course_at(course))
    tell([f"Wrote {found.path}.", *found.remarks])
    if found.unfinished:
        tell(["Unfinished:", *(f"  {w}" for w in found.unfinished)])
