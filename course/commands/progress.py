"""How `grade` and `quiz` show that a long run is going on."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from course.term.replaying import Progress


@contextmanager
def shown_progress(heading: str) -> Iterator["Progress"]:
    """A bar in a terminal, and ten lines in a log. `heading` takes a name, and two counts."""
    from rich import progress as bars
    from rich.console import Console

    from course.term.replaying import Progress

    console = Console(stderr=True)
    columns = [bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeRemainingColumn()]
    bar = bars.Progress(*columns, console=console, transient=True)
    task = bar.add_task("", total=None)

    def start(lesson: str, to_grade: int, kept: int) -> None:
        stack.close()
        typer.echo(heading.format(lesson, to_grade, kept))
        bar.reset(task, total=to_grade)
        if console.is_terminal and to_grade:
            stack.enter_context(bar)

    def graded() -> None:
        bar.advance(task)
        done, total = int(bar.tasks[0].completed), int(bar.tasks[0].total or 1)
        if not console.is_terminal and done * 10 // total > (done - 1) * 10 // total:
            typer.echo(f"{done} of {total}", err=True)

    with ExitStack() as stack:
        yield Progress(start, graded)
