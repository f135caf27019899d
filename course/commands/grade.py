"""`decoder-course grade`."""

import difflib
import gc
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from course import material
from course.commands import stop

if TYPE_CHECKING:
    from autograder.grading import Progress
    from autograder.grading.summary import Summary

MOST_LISTED = 15


def grade(
    lesson: Annotated[str, typer.Argument(metavar="LESSON", help="Such as 05_masks.")],
    submissions: Annotated[
        Path,
        typer.Argument(
            metavar="SUBMISSIONS",
            help="A folder of students' folders or notebooks, or a Canvas or Moodle zip.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the results go.")],
    course: Annotated[
        Path | None,
        typer.Option(
            metavar="ROOT", help="Use this course root's source/ and private/; fill its gradebook."
        ),
    ] = None,
    seconds: Annotated[
        float, typer.Option(min=1, max=600, help="The CPU time allowed for one cell.")
    ] = 20,
    memory: Annotated[
        int, typer.Option(min=100, metavar="MB", help="The memory allowed for one notebook.")
    ] = 2_000,
    workers: Annotated[
        int | None, typer.Option(min=1, help="How many to grade at once.", show_default="each core")
    ] = None,
    sandbox: Annotated[
        bool, typer.Option(help="Refuse to run students' code outside a sandbox.")
    ] = True,
) -> None:
    """Grade a class. Run it again to finish after a stop, or to add late work."""
    source = _source(lesson, course)

    from decoder_course.sandbox import Sandbox, cores, head_start

    try:
        walls = Sandbox.for_a_class(course, submissions, source, out) if sandbox else Sandbox()
        with head_start(walls, min(2, workers or cores())), _progress(source.stem) as progress:
            from autograder.grading import GradingError, Limits, grade_class

            summary = grade_class(
                submissions,
                source,
                out,
                course=course,
                limits=Limits(seconds, memory),
                workers=workers,
                sandbox=sandbox,
                walls=walls,
                progress=progress,
            )
    except OSError as error:
        stop(f"Cannot use {error.filename or out}: {error.strerror}. What is graded is kept.")
    except KeyboardInterrupt:
        stop("Stopped. What is graded is kept: run the same command to finish the rest.", 130)
    except GradingError as error:
        stop(str(error))
    _tell(summary, out)


@contextmanager
def _progress(lesson: str) -> Iterator["Progress"]:
    """A bar in a terminal, and ten lines in a log."""
    from rich import progress as bars
    from rich.console import Console

    gc.disable()  # this loads torch, which makes many objects and no garbage
    from autograder.grading import Progress

    gc.freeze()
    gc.enable()
    console = Console(stderr=True)
    columns = [bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeRemainingColumn()]
    bar = bars.Progress(*columns, console=console, transient=True)
    task = bar.add_task("", total=None)

    def start(to_grade: int, kept: int) -> None:
        typer.echo(f"{lesson}: {to_grade} to grade, {kept} already graded.")
        bar.update(task, total=to_grade)
        if console.is_terminal:
            stack.enter_context(bar)

    def graded(result: object) -> None:
        bar.advance(task)
        done, total = int(bar.tasks[0].completed), int(bar.tasks[0].total or 1)
        if not console.is_terminal and done * 10 // total > (done - 1) * 10 // total:
            typer.echo(f"{done} of {total}", err=True)

    with ExitStack() as stack:
        yield Progress(start, lambda words: typer.echo(_safe(words), err=True), graded)


def _source(lesson: str, course: Path | None) -> Path:
    """The lesson's notebook with its answers. A lesson may be named by its number, as 5 or 05."""
    if course is None:
        sources = {name: material.solution_path(name) for name in material.lesson_names()}
    else:
        sources = material.notebooks_in(course / "source")
        if not sources:
            stop(f"{course} has no lessons in source/. Make it with start --instructor.")
    typed = Path(lesson).name.lower().removesuffix(".ipynb")
    matches = [name for name in sources if name.lower() == typed] or [
        name for name in sources if typed.zfill(2) in name.lower().split("_", 1)
    ]
    if len(matches) != 1:
        nearest = difflib.get_close_matches(typed, sources, n=1)
        advice = f"Did you mean {nearest[0]}?" if nearest else f"There are: {', '.join(sources)}."
        stop(f"There is no lesson {lesson!r}. {advice}")
    return sources[matches[0]]


def _tell(summary: "Summary", out: Path) -> None:
    scores, needy = summary.scores, summary.needing_a_person
    mean = (
        f" The mean is {sum(scores) / len(scores):.1f} of {summary.max_score:g}." if scores else ""
    )
    typer.echo(f"Graded: {len(scores)} of {len(summary.rows)}.{mean}")
    if needy:
        typer.echo(f"For a person to look at: {len(needy)}.")
    for result in needy[:MOST_LISTED]:
        reasons = [f"could not grade. {result.cause}"] if result.cause else []
        reasons += result.flags + ["Handed in late."] * result.late
        typer.echo(_safe(f"  {result.student}: {' '.join(reasons)}"))
    if len(needy) > MOST_LISTED:
        typer.echo(f"  and {len(needy) - MOST_LISTED} more, in the report.")
    typer.echo(f"Marks:    {out / 'grades.csv'}")
    typer.echo(f"Report:   {out / 'report.html'}")
    typer.echo(f"Feedback: {out / 'feedback'}")


def _safe(text: str) -> str:
    """Students name their files, and a terminal would obey a control character."""
    return "".join(character if character.isprintable() else " " for character in text)
