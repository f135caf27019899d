"""Replay the works that have no current result, with a worker on each core."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass

from autograder.grading.marking import Grader
from autograder.grading.papers import Paper
from autograder.grading.results import Result
from autograder.notebooks.replay import Replayer, in_parallel
from autograder.notebooks.settings import Limits
from course.term.works import Work, Works
from decoder_course.sandbox import Sandbox


@dataclass
class Replaying:
    works: Works
    seconds: float
    memory: int
    sandbox: Sandbox
    workers: int

    def each(
        self, grader: Grader, waiting: list[list[Work]], is_current: Callable[[Result], bool]
    ) -> Iterator[tuple[Work, Paper]]:
        """`waiting` has each student's works. An older one is read only if the newer lack it."""

        def papers() -> Iterator[tuple[Work, Paper]]:
            for works in waiting:
                for work in works:
                    result = self.works.result(work, grader.scheme.name)
                    if work.files is not None and not (result and is_current(result)):
                        paper = grader.read(work.origin.label, self.works.uploads(work))
                        result = paper.result
                        yield work, paper
                    if result and not result.is_absent:
                        break

        def mark(item: tuple[Work, Paper], replayer: Replayer) -> tuple[Work, Paper]:
            return item[0], grader.mark(item[1], replayer)

        count, limits = min(self.workers, len(waiting)), Limits(self.seconds, self.memory)
        replayers = [grader.replayer(limits, self.sandbox) for _ in range(count)]
        with closing(in_parallel(mark, papers(), replayers)) as marked:
            yield from marked
