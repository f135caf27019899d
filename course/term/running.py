"""`grade`: take a download in, replay what is new, and write all that follows from the facts."""

import os
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from autograder.errors import GradingError
from course.term.facts import Facts, Run, kept_sheet
from course.term.gradebook.filing import Filing
from course.term.kept import Kept, kept_in
from course.term.outputs import Outputs, refuse_anothers_folder
from course.term.publishing import Publication
from course.term.receiving import note_moodles_times, receive, refuse_another_assignment
from course.term.replaying import RISK, Progress, Replaying
from course.term.settings import MARKS, Course, Homework, find_root, read_course
from course.term.tables import read_bytes
from course.term.works import Works
from decoder_course.files import locked
from decoder_course.sandbox import NONE


@dataclass
class Options:
    """Those that are left as None stay as in the last run into the same folder."""

    out: Path | None = None
    course: Path | None = None
    sheet: Path | None = None
    column: str | None = None
    scale: bool | None = None
    seconds: float | None = None
    memory: int | None = None
    workers: int | None = None
    sandbox: bool = True
    overwrite: bool = False  # marks that were edited in the LMS
    replace: bool = False  # newer work, by this download's


def grade(
    name: str, submissions: Path | None, options: Options, progress: Progress | None = None
) -> Publication:
    """Grade a homework or a lesson. With no `submissions`, those of earlier runs count."""
    progress = progress or Progress()
    course = read_course(options.course or _root(options.out, submissions))
    homework = course.homework(name)
    out = options.out or usual_folder(course, homework)
    if submissions and out.resolve() == submissions.resolve():
        raise GradingError("The results would be mixed with the submissions. Name another --out.")
    with _opened(out) as kept, _taking_turns(course.root, out):
        run = _run(kept, course, homework, out, options)
        facts, remarks = _take_in(course, homework, Works(kept, out), run, submissions, options)
        outputs = Outputs(out, kept)
        replaying = Replaying(facts, run, options.sandbox, options.workers)
        if replaying.waiting:
            owners = outputs.expect_results(facts.identities.claims, homework)
            for work, result in replaying.each(submissions, progress):
                outputs.show_early(result, owners.get(work, []), homework)
            facts = Facts(course, homework, facts.works, facts.sheet)  # people may have marked
        else:
            progress.start(homework.name, 0, replaying.everyone)
        facts.remarks += [*remarks, *_remarks_on_isolation(facts)]

        publication = Publication(facts, outputs, run.scale, options.overwrite)
        run.keep(kept)
        publication.write_markers_sheets()
        if facts.gradebook and facts.places:
            Filing(facts, facts.gradebook, facts.places).write()
        publication.write()
        replace(run, is_finished=True).keep(kept)
    return publication


def _take_in(
    course: Course,
    homework: Homework,
    works: Works,
    run: Run,
    submissions: Path | None,
    options: Options,
) -> tuple[Facts, list[str]]:
    """The facts with any new download and sheet, and what to remark on. Nothing is saved yet."""
    _refuse_other_results(works, course, homework)
    if not submissions and not works.versions:
        raise GradingError(f"Nothing of {homework.name} is in {works.out} yet. Name its download.")
    works.keep_what_was_taken_over()
    if options.sheet:
        works.kept.put_data("sheet", "", read_bytes(options.sheet))
        works.kept.put("sheet", "name", options.sheet.name)
    facts = Facts(course, homework, works, kept_sheet(works.kept, homework, run.column))
    received, remarks = receive(facts, submissions, options.replace) if submissions else ([], [])
    refuse_another_assignment(facts, received)
    timed = note_moodles_times(facts) if options.sheet else []
    for work in timed + facts.identities.in_new_teams:
        works.save(work.origin.key)
    return facts, remarks


def _remarks_on_isolation(facts: Facts) -> list[str]:
    count = sum(any(part.result.isolation == NONE for part in s.parts) for s in facts.standings)
    return [f"Graded with no sandbox: {count}. {RISK}"] if count else []


@contextmanager
def _opened(out: Path) -> Iterator[Kept]:
    """The folder, locked. If it is new and the run is refused, it goes again."""
    refuse_anothers_folder(out)
    is_new, is_used = not out.exists(), True
    try:
        with locked(out), kept_in(out) as kept:
            try:
                yield kept
            finally:
                is_used = kept.has("run")
    finally:
        if is_new and not is_used:
            shutil.rmtree(out, ignore_errors=True)


def _taking_turns(root: Path | None, out: Path) -> AbstractContextManager[None]:
    """Runs into different folders share the root's gradebook, so each waits for the other."""
    return locked(root, wait=True) if root and root != out.resolve() else nullcontext()


def usual_folder(course: Course, homework: Homework) -> Path:
    folder = (course.root or Path.cwd()) / MARKS / homework.name
    return folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder


def _root(out: Path | None, submissions: Path | None) -> Path | None:
    """The one that the results remember, or else the one that the command is given in or about."""
    if out:
        with kept_in(out, create=False) as kept:
            if (run := Run.of(kept)) and run.root:
                return out / run.root
    return find_root(Path(), submissions, out)


def _run(kept: Kept, course: Course, homework: Homework, out: Path, options: Options) -> Run:
    run = Run.of(kept) or Run(homework.name)
    if run.homework != homework.name:
        raise GradingError(f"{out} holds results of {run.homework}. Name another --out.")
    if root := course.root:
        is_inside = out.resolve().is_relative_to(root)
        run.root = os.path.relpath(root, out.resolve()) if is_inside else str(root)
    for name in ("seconds", "memory", "column", "scale"):
        if (value := getattr(options, name)) is not None:
            setattr(run, name, value)
    return replace(run, is_finished=False)


def _refuse_other_results(works: Works, course: Course, homework: Homework) -> None:
    """A folder of format 1 does not say which gradebook its hand marks are from."""
    out = works.out
    for result in works.taken_over:
        if (result.lesson,) != homework.lessons:
            raise GradingError(f"{out} holds results of {result.lesson}. Name another --out.")
        by_hand = [m.manual_points is not None for m in result.marks]
        by_hand += [q.points is not None for q in result.written if q.text]
        if not course.root and (any(by_hand) or result.comments or result.adjustment):
            raise GradingError(
                f"{out} holds marks that people gave. Add --course, with their root."
            )
