"""Grading a class: a worker on each core, and each result stored as it comes."""

import os
import queue
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, as_completed, wait
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from autograder.grading.intake import HandIn, take_in
from autograder.grading.limits import Limits
from autograder.grading.marking import mark
from autograder.grading.pages import write_report
from autograder.grading.reading import Paper, read_paper
from autograder.grading.results import (
    GradingError,
    Result,
    each_result,
)
from autograder.grading.runner import Runner
from autograder.grading.sandbox import Isolation
from autograder.grading.scheme import Scheme
from autograder.grading.store import Store
from autograder.grading.summary import Summary
from autograder.grading.uploads import from_file, in_folder


def grade_notebook(submission: Path, source: Path, *, course: Path | None = None) -> Result:
    """Grade one student's notebook against a lesson's `source` notebook.

    `submission` is a file, or a folder of one student's files, of which the usual rule picks one.
    `course` is a course root whose `private/` checks apply. A bad file gives a result with a cause.
    """
    scheme, limits = Scheme(source, course), Limits()
    hand_in = HandIn(submission.stem)
    for upload in in_folder(submission) if submission.is_dir() else [from_file(submission)]:
        hand_in.add(upload)
    isolation = Isolation.best(limits, hidden=[source, *([course / "private"] if course else [])])
    with closing(Runner(scheme, limits, isolation, expected=1)) as runner:
        return _marked(read_paper(hand_in, scheme), scheme, runner).result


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
    progress: Progress | None = None,
) -> Summary:
    """Grade all that `out` has no up-to-date result for, and write its table and its report."""
    limits, progress = limits or Limits(), progress or Progress()
    if out.resolve() == submissions.resolve():
        raise GradingError("The results would be mixed with the submissions. Name another --out.")
    scheme = Scheme(source, course)
    with ExitStack() as stack:
        hand_ins, ignored = stack.enter_context(take_in(submissions, scheme.name, out))
        store = Store(out, scheme.fingerprint(limits, bool(course)), scheme, hand_ins)
        hidden = [submissions, source, out]
        if course:
            from autograder.grading.gradebook import Gradebook  # nbgrader is slow to import

            store.gradebook = stack.enter_context(closing(Gradebook(course, scheme)))
            hidden += [p for p in course.iterdir() if not (p / "pyvenv.cfg").exists()]
        isolation = Isolation.best(limits, hidden, sandbox)
        remarks = [isolation.warning] if isolation.warning else []
        if ignored:
            remarks.append(f"Left out, as no student's work: {', '.join(ignored[:20])}.")
        for words in remarks:
            progress.warn(words)

        left = {hand_in.student: hand_in for hand_in in hand_ins if not store.is_done(hand_in)}
        progress.start(len(left), len(hand_ins) - len(left))
        count = max(1, min(workers or _cores(), len(left)))
        runners = [Runner(scheme, limits, isolation, len(left) // count) for _ in range(count)]
        papers = (read_paper(hand_in, scheme) for hand_in in left.values())
        for paper in stack.enter_context(closing(_mark_all(papers, scheme, runners))):
            store.keep(paper, left[paper.result.student])
            progress.graded(paper.result)

        summary = Summary(scheme, remarks)
        for result in each_result(out):
            summary.add(result if result.student in left else store.refresh(result))
    write_report(summary, out)
    return summary


def _mark_all(
    papers: Iterable[Paper], scheme: Scheme, runners: list[Runner]
) -> Generator[Paper, None, None]:
    """Each paper, as it is marked. Only a few are read ahead, so that memory stays flat."""
    idle: queue.SimpleQueue[Runner] = queue.SimpleQueue()
    for runner in runners:
        idle.put(runner)

    def work(paper: Paper) -> Paper:
        runner = idle.get()
        try:
            return _marked(paper, scheme, runner)
        finally:
            idle.put(runner)

    running: set[Future[Paper]] = set()
    with ThreadPoolExecutor(len(runners)) as threads, ExitStack() as stack:
        for runner in runners:
            stack.callback(runner.close)  # first, so that an interrupted run waits for no answer
        for paper in papers:
            running.add(threads.submit(work, paper))
            if len(running) >= 2 * len(runners):
                done, running = wait(running, return_when=FIRST_COMPLETED)
                yield from (future.result() for future in done)
        yield from (future.result() for future in as_completed(running))


def _marked(paper: Paper, scheme: Scheme, runner: Runner) -> Paper:
    if not paper.result.cause:
        paper.result.marks, notes, flags = mark(paper.answers, scheme, runner)
        paper.result.notes += notes
        paper.result.flags += flags
    return paper


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
