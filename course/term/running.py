"""`grade`: take a download in, replay what is new, and write all that follows from the facts."""

import gc
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from autograder.errors import GradingError
from autograder.grading.results import Result
from autograder.grading.scheme import checker_version
from autograder.notebooks.format import digest
from course.term.facts import Facts, Run, kept_sheet
from course.term.gradebook.filing import Filing
from course.term.kept import Kept, kept_in
from course.term.outputs import Outputs, refuse_anothers_folder
from course.term.publishing import Publication
from course.term.receiving import note_moodles_times, receive, refuse_another_assignment
from course.term.settings import MARKS, Course, Homework, find_root, read_course
from course.term.tables import read_bytes
from course.term.works import Work, Works
from decoder_course.files import locked
from decoder_course.sandbox import NONE, Sandbox, cores, head_start

RISK = (
    "Students' code can then use the network, and read or change your files, other submissions "
    "and the results among them."
)
NO_SANDBOX = (
    "Nothing was graded, because there is no sandbox: {why}. Grade on Linux with bubblewrap or "
    f"Landlock, or on macOS. To grade here all the same, add --no-sandbox. {RISK}"
)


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


@dataclass
class Progress:
    """Whom to tell how a run is going."""

    start: Callable[[str, int, int], None] = lambda lesson, to_grade, kept: None
    graded: Callable[[], None] = lambda: None


def grade(
    name: str, submissions: Path | None, options: Options, progress: Progress | None = None
) -> Publication:
    """Grade a homework or a lesson. With no `submissions`, those of earlier runs count."""
    course = read_course(options.course or _root(options.out, submissions))
    homework = course.homework(name)
    out = options.out or _usual_folder(course, homework)
    if submissions and out.resolve() == submissions.resolve():
        raise GradingError("The results would be mixed with the submissions. Name another --out.")
    with _opened(out) as kept, _taking_turns(course.root, out):
        run, works = _run(kept, course, homework, out, options), Works(kept, out)
        _refuse_other_results(works, course, homework, out)
        works.keep_what_was_taken_over()
        if options.sheet:
            kept.put_data("sheet", "", read_bytes(options.sheet))
            kept.put("sheet", "name", options.sheet.name)
        sheet = kept_sheet(kept, homework, run.column)
        facts = Facts(course, homework, out, works, sheet)
        if not submissions and not works.versions:
            raise GradingError(f"Nothing of {homework.name} is in {out} yet. Name its download.")
        received, remarks = (
            receive(facts, submissions, options.replace) if submissions else ([], [])
        )
        refuse_another_assignment(facts, received)
        for work in note_moodles_times(facts, received) if options.sheet else []:
            works.save(work.origin.key)

        outputs = Outputs(out, kept)
        if _replay(facts, run, outputs, submissions, options, progress or Progress()):
            facts = Facts(course, homework, out, works, sheet)  # people may have marked meanwhile
        facts.remarks += remarks
        if unconfined := sum(
            any(p.result.isolation == NONE for p in s.parts) for s in facts.standings
        ):
            facts.remarks.append(f"Graded with no sandbox: {unconfined}. {RISK}")
        publication = Publication(facts, outputs, run.scale, options.overwrite)
        run.keep(kept)
        publication.write_markers_sheets()
        if facts.gradebook and facts.places:
            Filing(facts, facts.gradebook, facts.places).write()
        publication.write()
        replace(run, is_finished=True).keep(kept)
    return publication


def _replay(
    facts: Facts,
    run: Run,
    outputs: Outputs,
    submissions: Path | None,
    options: Options,
    progress: Progress,
) -> bool:
    """Whether there was anything to replay. Only then is torch loaded."""
    settings = digest(ascii([checker_version(), float(run.seconds), run.memory]))
    stamps = {name: f"{scheme.fingerprint} {settings}" for name, scheme in facts.schemes.items()}

    def is_current(result: Result) -> bool:
        needs_a_sandbox = options.sandbox and result.isolation == NONE
        return result.graded_by == stamps[result.lesson] and not needs_a_sandbox

    waiting = {lesson: facts.ungraded(lesson, is_current) for lesson in facts.schemes}
    everyone = len({claim.works[0].origin.key for claim in facts.claims if claim.works})
    if not any(waiting.values()):
        progress.start(facts.homework.name, 0, everyone)
        return False
    hidden = [*filter(None, [submissions]), facts.out, *(s.source for s in facts.schemes.values())]
    sandbox = Sandbox.for_a_class(facts.course.root, *hidden) if options.sandbox else Sandbox()
    if options.sandbox and not sandbox:
        raise GradingError(NO_SANDBOX.format(why=sandbox.why))
    workers = options.workers or cores()
    with head_start(sandbox, min(2, workers, sum(map(len, waiting.values())))):
        with _without_collecting():
            from autograder.grading.marking import Grader
            from course.term.replaying import Replaying

        graders = {lesson: Grader(scheme) for lesson, scheme in facts.schemes.items()}
        replaying = Replaying(facts.works, run.seconds, run.memory, sandbox, workers)
        owners = outputs.expect_results(facts.identities.claims, facts.homework)
        run.keep(facts.works.kept)
        for lesson in (lesson for lesson in waiting if waiting[lesson]):
            progress.start(lesson, len(waiting[lesson]), max(0, everyone - len(waiting[lesson])))
            firsts: set[Work] = {works[0] for works in waiting[lesson]}
            for work, paper in replaying.each(graders[lesson], waiting[lesson], is_current):
                paper.result.fingerprint, paper.result.graded_by = work.id, stamps[lesson]
                facts.works.keep(work, paper.result, paper.enclosures)
                facts.works.kept.save()
                outputs.show_early(paper.result, owners.get(work, []), facts.homework)
                if work in firsts:
                    progress.graded()
    return True


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Loading torch makes many objects and no garbage."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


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


def _usual_folder(course: Course, homework: Homework) -> Path:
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


def _refuse_other_results(works: Works, course: Course, homework: Homework, out: Path) -> None:
    """Results of format 1 do not say whose lesson or which gradebook they are of."""
    for result in works.taken_over:
        if (result.lesson,) != homework.lessons:
            raise GradingError(f"{out} holds results of {result.lesson}. Name another --out.")
        by_hand = [m.manual_points is not None for m in result.marks]
        by_hand += [q.points is not None for q in result.written if q.text]
        if not course.root and (any(by_hand) or result.comments or result.adjustment):
            raise GradingError(
                f"{out} holds marks that people gave. Add --course, with their root."
            )
