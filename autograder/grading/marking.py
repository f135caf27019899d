"""From a student's answers to their marks. The marks are added up here, away from their code."""

from dataclasses import replace

from autograder.catalogue import exercises
from autograder.explanation import FAILS_IN_PRIVATE
from autograder.grading.jobs import Job, Verdict
from autograder.grading.judging import has_private_cases
from autograder.grading.results import Mark
from autograder.grading.runner import Runner
from autograder.grading.scheme import Scheme, Test
from autograder.notebooks import Answer

NOT_ATTEMPTED = "Not attempted."
FLAGS = {
    "patched": "The code that {} needs patches the checker. The course's own checker was used.",
    "meddled": "{} changes the checker as it runs, so it earned nothing.",
    "unfinished": "The check of {} could not finish, so it earned nothing.",
}


def mark(
    answers: dict[str, Answer], scheme: Scheme, runner: Runner
) -> tuple[list[Mark], list[str], list[str]]:
    """A mark for each test cell, and notes and flags on what happened while the answers ran."""
    marker = _Marker(answers, runner)
    for tests in scheme.by_exercise.values():
        marker.try_in_public(tests)
    # Last, so that code which has seen a private case never again writes what a student reads.
    for name, tests in scheme.by_exercise.items():
        if tests[0].code:
            if tests[0].hidden or scheme.private:
                marker.try_in_private(tests)
        elif has_private_cases(exercises()[name]):
            marker.try_in_private(tests)
    runner.next_student()
    marks = [_mark(test, marker.verdicts[test.grade_id]) for test in scheme.tests]
    return marks, list(dict.fromkeys(marker.notes)), list(dict.fromkeys(marker.flags))


class _Marker:
    def __init__(self, answers: dict[str, Answer], runner: Runner) -> None:
        self.answers, self.runner = answers, runner
        self.verdicts: dict[str, Verdict] = {}
        self.stopped: set[str] = set()  # exercises that broke a limit, or crashed
        self.notes: list[str] = []
        self.flags: list[str] = []

    def try_in_public(self, tests: list[Test]) -> None:
        answer = self.answers[tests[0].exercise]
        if answer.problem:
            verdicts = [Verdict.saying(test.grade_id, answer.problem) for test in tests]
        elif tests[0].hidden:
            verdicts = [Verdict(test.grade_id, share=1) for test in tests]
        else:
            verdicts = self._best(Job(answer, tests))
            stops = (v.blocks[0]["text"] for v in verdicts if v.stopped)
            self.notes += [f"{tests[0].exercise}: {words}" for words in stops]
        self.verdicts |= {verdict.grade_id: verdict for verdict in verdicts}

    def try_in_private(self, tests: list[Test]) -> None:
        answer = self.answers[tests[0].exercise]
        if tests := [test for test in tests if self.verdicts[test.grade_id].share]:
            for found in self._best(Job(answer, tests, private=True)):
                if found.share < self.verdicts[found.grade_id].share:
                    known = [mistake.id for e in exercises().values() for mistake in e.mistakes]
                    self.verdicts[found.grade_id] = Verdict.saying(
                        found.grade_id,
                        FAILS_IN_PRIVATE,
                        share=found.share,
                        attempted=not answer.is_stub,
                        mistakes=[name for name in found.mistakes if name in known],
                    )

    def _best(self, job: Job) -> list[Verdict]:
        """An answer is tried on the reference's earlier answers, so that one mistake is charged
        once. What fails is tried as the notebook would run, as nbgrader would have it."""
        name = job.tests[0].exercise
        verdicts = {verdict.grade_id: verdict for verdict in self.runner.run(job)}
        wrong = [v.grade_id for v in verdicts.values() if v.attempted and v.share < 1]
        failed = [test for test in job.tests if test.grade_id in wrong]
        if any(verdict.stopped for verdict in verdicts.values()):
            self.stopped.add(name)
        elif failed and job.answer.needs and not self.stopped & set(job.answer.needs):
            again = self.runner.run(Job(job.answer, failed, as_written=True, private=job.private))
            verdicts |= {v.grade_id: v for v in again if v.share > verdicts[v.grade_id].share}
        self.flags += [FLAGS[v.flag].format(name) for v in verdicts.values() if v.flag in FLAGS]
        return list(verdicts.values())


def _mark(test: Test, verdict: Verdict) -> Mark:
    if verdict.share == 1:
        return Mark(test.grade_id, test.exercise, test.points, test.points)
    if not verdict.attempted or not verdict.blocks:
        words = "It does not pass its check." if verdict.attempted else NOT_ATTEMPTED
        verdict = replace(verdict, blocks=[{"kind": "text", "text": words}])
    return Mark(
        test.grade_id,
        test.exercise,
        points=round(verdict.share * test.points, 6),
        max_points=test.points,
        message="\n".join(block["text"] for block in verdict.blocks),
        attempted=verdict.attempted,
        mistakes=verdict.mistakes,
        blocks=verdict.blocks,
    )
