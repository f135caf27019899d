"""`decoder-course quiz`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from course.commands import refusals, stop, tell
from course.commands.progress import shown_progress

if TYPE_CHECKING:
    from course.term.quiz.making import Made

MOST_NAMED = 10


def quiz(
    homework: Annotated[str, typer.Argument(help="A homework in course.toml, such as hw2.")],
    spares: Annotated[
        int, typer.Option(min=0, max=1000, help="How many papers have no name on them.")
    ] = 5,
    remake: Annotated[
        bool,
        typer.Option(
            "--remake", help="Replace the unmarked papers whose code or settings have changed."
        ),
    ] = False,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The --out of `grade`.", show_default="marks/HOMEWORK"),
    ] = None,
    course: Annotated[
        Path | None,
        typer.Option(metavar="ROOT", help="The course root.", show_default="the one you are in"),
    ] = None,
    workers: Annotated[
        int | None, typer.Option(min=1, help="How many at once.", show_default="each core")
    ] = None,
    sandbox: Annotated[
        bool, typer.Option(help="Refuse to run students' code outside a sandbox.")
    ] = True,
) -> None:
    """Make a paper quiz for each student, about the code that they handed in, and its key."""
    from course.term.quiz.making import Options, make_quiz

    options = Options(out, course, spares, remake, workers, sandbox)
    try:
        with refusals(), shown_progress("{}: {} papers to make, {} already made.") as progress:
            made = make_quiz(homework, options, progress)
    except KeyboardInterrupt:
        stop("Stopped. Earlier papers and all points are kept: run the same command again.", 130)
    tell(made.remarks, err=True)
    tell(_lines(made))


def _lines(made: "Made") -> Iterator[str]:
    students = [paper for paper in made.pages if not paper.is_spare]
    own = sum(any(item.is_own for item in paper.items) for paper in students)
    yield (
        f"Papers: {len(students)} for students, {own} of them with the student's own code, and "
        f"{len(made.pages) - len(students)} spare."
    )
    if made.new and len(made.new) < len(made.pages):
        new = {paper.code for paper in made.new}
        pages = [str(number) for number, paper in enumerate(made.pages, 1) if paper.code in new]
        yield f"The new pages are: {', '.join(pages)}."
    if made.replaced:
        yield (
            f"Replaced: {made.replaced}. Destroy their old pages. If one was sat, mark it in "
            f"{made.folder / 'key-replaced.csv'}."
        )
    if outdated := [paper.student for paper in made.outdated]:
        more = f" and {len(outdated) - MOST_NAMED} more" if len(outdated) > MOST_NAMED else ""
        yield (
            f"Kept, though the work or course.toml has changed since: "
            f"{', '.join(outdated[:MOST_NAMED])}{more}. If nobody has sat these, add --remake."
        )
    yield f"Print: {made.folder / 'papers.html'}"
    yield f"Mark:  {made.folder / 'key.csv'}, and then run `grade` again"
