"""A folder of marks as `fill` and `totals` need it: finished, and current with every fact."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from autograder.errors import GradingError
from autograder.grading.results import each_result
from course.term.facts import Facts, Run, kept_sheet
from course.term.kept import FILE, kept_in
from course.term.lms.filling import read_sheet
from course.term.lms.sheet import Sheet
from course.term.receiving import note_moodles_times
from course.term.settings import find_root, read_course
from course.term.tables import read_bytes
from course.term.works import Works
from decoder_course.files import locked


@contextmanager
def marks_in(
    out: Path, root: Path | None, sheet: Path | None = None, column: str | None = None
) -> Iterator[Facts]:
    """The facts of the homework that `grade` left in a folder, with a new LMS sheet if given."""
    nothing = GradingError(f"There are no results in {out}. Name the --out folder of `grade`.")
    if not (out / "results").is_dir() and not (out / FILE).exists():
        raise nothing
    with locked(out), kept_in(out) as kept:
        run, first = Run.of(kept), next(each_result(out), None)
        if run and not run.is_finished:
            raise GradingError(f"The last `grade` into {out} did not finish. Run it again first.")
        if run:
            name, root = run.homework, root or (out / run.root if run.root else None)
        elif first:  # a folder of format 1 does not remember its root
            name, near = first.lesson, find_root(out, Path())
            root = root or (near if near and (near / "gradebook.db").exists() else None)
        else:
            raise nothing
        course = read_course(root)
        homework = course.homework(name)
        column = column or (run and run.column) or homework.column
        if sheet:
            lms: Sheet | None = read_sheet(read_bytes(sheet), sheet.name, homework.name, column)
        else:
            lms = kept_sheet(kept, homework, column)
        facts = Facts(course, homework, Works(kept, out), lms)
        if sheet:
            note_moodles_times(facts)
        if first and not run and not root:  # their own points stand, whosever those were
            facts.points, facts.max_score = {name: {}}, first.max_score
        _refuse_stale(facts, None if run or not first else first.max_score)
        yield facts


def _refuse_stale(facts: Facts, points_of_format_1: float | None) -> None:
    again = f"Run `grade {facts.homework.name}` again first."
    if (book := facts.gradebook) and book.file and not book.file.exists():
        raise GradingError(f"There is no gradebook in {facts.course.root}. {again}")
    has_other_points = points_of_format_1 not in (None, facts.max_score)
    lessons = facts.homework.lessons
    if has_other_points or any(facts.ungraded(name, facts.is_of_the_source) for name in lessons):
        raise GradingError(f"A lesson, a private file or whose work counts has changed. {again}")
