"""`decoder-course grade`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from course.commands import refusals, stop, tell
from course.commands.progress import shown_progress

if TYPE_CHECKING:
    from course.term.publishing import Publication

MOST_LISTED = 15
LMS, LIMITS = "Back to the LMS", "Running students' code"


def grade(
    homework: Annotated[
        str, typer.Argument(metavar="HOMEWORK", help="Such as hw2, or a lesson such as 05_masks.")
    ],
    submissions: Annotated[
        Path | None,
        typer.Argument(
            metavar="[SUBMISSIONS]",
            help="Canvas's or Moodle's zip, or a folder. Those of earlier runs are kept.",
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where the results go.", show_default="marks/HOMEWORK"),
    ] = None,
    course: Annotated[
        Path | None,
        typer.Option(metavar="ROOT", help="The course root.", show_default="the one you are in"),
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Take SUBMISSIONS even where newer work is kept.")
    ] = False,
    sheet: Annotated[
        Path | None,
        typer.Option(
            metavar="CSV", help="Moodle's worksheet or Canvas's gradebook.", rich_help_panel=LMS
        ),
    ] = None,
    column: Annotated[
        str | None,
        typer.Option(help="The heading of the column for the marks.", rich_help_panel=LMS),
    ] = None,
    scale: Annotated[
        bool | None,
        typer.Option(
            help="Scale marks to the LMS's maximum.", show_default="scale", rich_help_panel=LMS
        ),
    ] = None,
    overwrite: Annotated[
        bool,
        typer.Option(
            "--overwrite", help="Replace marks that were entered there.", rich_help_panel=LMS
        ),
    ] = False,
    seconds: Annotated[
        float | None,
        typer.Option(
            min=1, max=600, help="CPU time for a cell.", show_default="20", rich_help_panel=LIMITS
        ),
    ] = None,
    memory: Annotated[
        int | None,
        typer.Option(
            min=100,
            metavar="MB",
            help="Memory for a notebook.",
            show_default="2000",
            rich_help_panel=LIMITS,
        ),
    ] = None,
    workers: Annotated[
        int | None,
        typer.Option(
            min=1, help="How many at once.", show_default="each core", rich_help_panel=LIMITS
        ),
    ] = None,
    sandbox: Annotated[
        bool, typer.Option(help="Refuse to run it outside a sandbox.", rich_help_panel=LIMITS)
    ] = True,
) -> None:
    """Grade a homework. Run it again after any change: marking, late work or an extension."""
    from course.term import running

    options = running.Options(
        out, course, sheet, column, scale, seconds, memory, workers, sandbox, overwrite, replace
    )
    try:
        with refusals(), shown_progress("{}: {} to grade, {} already graded.") as progress:
            publication = running.grade(homework, submissions, options, progress)
    except KeyboardInterrupt:
        stop("Stopped. What is graded is kept: run the same command to finish the rest.", 130)
    tell(publication.facts.remarks, err=True)
    tell(_lines(publication))
    if problems := publication.outputs.problems:
        stop(" ".join([*problems[:5], "All else is written: run `grade` again."]))


def _lines(publication: "Publication") -> Iterator[str]:
    summary, facts, out = publication.summary, publication.facts, publication.out
    scores, final = summary.scores, sum(standing.is_final for standing in summary.students)
    mean = f" The mean is {sum(scores) / len(scores):.1f} of {facts.max_score:g}." if scores else ""
    yield f"Graded: {len(scores)} of {len(summary.students)}, and final: {final}.{mean}"

    needy = [f"{s.claim.student.id}: held. {s.claim.held}" for s in facts.held]
    for standing in summary.without_a_mark + summary.flagged:
        reasons = [f"could not grade. {standing.cause}"] if standing.cause else []
        reasons += standing.doubts + standing.flags
        needy.append(
            f"{standing.claim.student}: {' '.join(reasons) or 'Lateness took all points.'}"
        )
    yield from _listed("For a person to look at", needy)
    if facts.held:
        yield "A line work,student in the course root's identities.csv settles work that is held."
    for heading, lines in summary.in_the_lms:
        yield from _listed(heading, lines)
    counts = {"Late": len(summary.late), "Missing": len(summary.missing)}
    counts["Marks moved"] = len(summary.changes.latest)
    if any(counts.values()):
        yield " ".join(f"{word}: {count}." for word, count in counts.items() if count)
    for name, count in summary.unmarked.items():
        yield f"To mark:  {out / 'marking' / name}.csv ({count} left)"
    if facts.quiz and facts.quiz.papers and summary.unmarked_papers:
        yield f"To mark:  {facts.quiz.folder / 'key.csv'} ({summary.unmarked_papers} papers left)"
    yield f"Marks:    {out / 'grades.csv'}"
    yield f"Report:   {out / 'report.html'}"
    yield f"Feedback: {out / 'feedback.zip'}"
    if publication.filling:
        yield f"Upload:   {out / publication.filled}"
        yield from (f"          {line}" for line in publication.filling.headline())


def _listed(heading: str, lines: list[str]) -> Iterator[str]:
    if lines:
        yield f"{heading}: {len(lines)}."
        yield from (f"  {line}" for line in lines[:MOST_LISTED])
    if len(lines) > MOST_LISTED:
        yield f"  and {len(lines) - MOST_LISTED} more, in the report."
