"""Grading a class: a worker on each core, and each result stored as it comes."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from autograder.grading import companions
from autograder.grading.intake import HandIn, take_in
from autograder.grading.marking import mark
from autograder.grading.pages import write_report
from autograder.grading.papers import read_paper
from autograder.grading.results import GradingError, Result, each_result
from autograder.grading.scheme import Scheme
from autograder.grading.store import Store
from autograder.grading.summary import Summary
from autograder.grading.uploads import from_file, in_folder
from autograder.notebooks.replay import in_parallel
from autograder.notebooks.settings import Limits
from decoder_course.sandbox import NONE, Sandbox, cores

RISK = (
    "Students' code can then use the network, and read or change your files, other submissions "
    "and the results among them."
)
NO_SANDBOX = (
    "Nothing was graded, because there is no sandbox: {why}. Grade on Linux with bubblewrap or "
    f"Landlock, or on macOS. To grade here all the same, add --no-sandbox. {RISK}"
)


def grade_notebook(submission: Path, source: Path, *, course: Path | None = None) -> Result:
    """Grade one student's notebook against a lesson's `source` notebook, in a sandbox if any works.

    `submission` is a file, or a folder of one student's files, of which the usual rule picks one.
    `course` is a course root whose `private/` checks apply. A bad file gives a result with a cause.
    """
    scheme, hand_in = Scheme(source, course), HandIn(submission.stem)
    for upload in in_folder(submission) if submission.is_dir() else [from_file(submission)]:
        hand_in.add(upload)
    paper = read_paper(hand_in, scheme)
    if submission.is_file() and submission != source:
        files = companions.contents(companions.around(submission, paper.notebook))
        paper = replace(paper, files=files, folder=(submission.resolve().parent.name,))
    sandbox = Sandbox.best(hidden=[source, *([course / "private"] if course else [])])
    with closing(scheme.replayer(Limits(), sandbox)) as replayer:
        return mark(scheme, paper, replayer).result


@dataclass
class Progress:
    """Whom to tell how a run is going."""

    start: Callable[[int, int], None] = lambda to_grade, kept: None
    warn: Callable[[str], None] = lambda words: None
    graded: Callable[[Result], None] = lambda result: None


def grade_class(
    submissions: Path,
    source: Path,
    out: Path,
    *,
    course: Path | None = None,
    limits: Limits | None = None,
    workers: int | None = None,
    sandbox: bool = True,
    walls: Sandbox | None = None,  # if the caller has chosen one already
    progress: Progress | None = None,
) -> Summary:
    """Grade all that `out` has no up-to-date result for, and write its table and its report."""
    limits, progress = limits or Limits(), progress or Progress()
    if out.resolve() == submissions.resolve():
        raise GradingError("The results would be mixed with the submissions. Name another --out.")
    scheme = Scheme(source, course)
    if walls is None:
        walls = Sandbox.for_a_class(course, submissions, source, out) if sandbox else Sandbox()
    with ExitStack() as stack:
        hand_ins, ignored = stack.enter_context(take_in(submissions, scheme.name, out))
        if sandbox and not walls:
            raise GradingError(NO_SANDBOX.format(why=walls.why))
        store = Store(out, scheme.fingerprint(limits, bool(course), bool(walls)), scheme, hand_ins)
        if course:
            from autograder.grading.gradebook import Gradebook  # nbgrader is slow to import

            store.gradebook = stack.enter_context(closing(Gradebook(course, scheme)))

        left = {hand_in.student: hand_in for hand_in in hand_ins if not store.is_done(hand_in)}
        progress.start(len(left), len(hand_ins) - len(left))
        count = max(1, min(workers or cores(), len(left)))
        replayers = [scheme.replayer(limits, walls) for _ in range(count)]
        papers = (read_paper(hand_in, scheme) for hand_in in left.values())

        for paper in stack.enter_context(
            closing(in_parallel(partial(mark, scheme), papers, replayers))
        ):
            store.keep(paper, left[paper.result.student])
            progress.graded(paper.result)

        summary = Summary(scheme)
        for result in each_result(out):
            summary.add(result if result.student in left else store.refresh(result))
    if unconfined := sum(row.result.isolation == NONE for row in summary.rows):
        summary.remarks.append(f"Graded with no sandbox: {unconfined}. {RISK}")
    if ignored:
        summary.remarks.append(f"Left out, as no student's work: {', '.join(ignored[:20])}.")
    for words in summary.remarks:
        progress.warn(words)
    write_report(summary, out)
    return summary
