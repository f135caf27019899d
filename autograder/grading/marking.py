"""From a student's files to their marks. These are added up here, away from the student's code."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from IPython.core.inputtransformer2 import TransformerManager

from autograder.catalogue import exercises
from autograder.errors import GradingError
from autograder.explanation import FAILS_IN_PRIVATE
from autograder.grading import companions
from autograder.grading.papers import Paper, at_most, read_paper
from autograder.grading.results import Mark, Result
from autograder.grading.scheme import Scheme
from autograder.grading.uploads import Upload, from_file, in_folder, unpacked
from autograder.notebooks import Cell, Notebook
from autograder.notebooks.plan import Request, Test, checked_by, is_hidden, plan_for
from autograder.notebooks.replay import Outcome, Replayer
from autograder.notebooks.settings import HOME, Limits, Settings
from autograder.notebooks.verdicts import Verdict
from autograder.private import PrivateError, load_private, without_private_cases
from autograder.roots import FOLDER
from decoder_course.sandbox import Sandbox

NOT_ATTEMPTED = "Not attempted."


def grade_notebook(submission: Path, source: Path, *, course: Path | None = None) -> Result:
    """Grade one student's notebook against a lesson's `source` notebook, in a sandbox if any works.

    `submission` is a file, or a folder of one student's files, of which the usual rule picks one.
    `course` is a course root whose `private/` checks apply. A bad file gives a result with a cause.
    """
    grader = Grader(Scheme(source, course))
    uploads = in_folder(submission) if submission.is_dir() else [from_file(submission)]
    paper = grader.read(submission.stem, unpacked(uploads))
    if submission.is_file() and submission != source:
        files = companions.contents(companions.around(submission, paper.notebook))
        paper = replace(paper, files=files, folder=(submission.resolve().parent.name,))
    sandbox = Sandbox.best(hidden=[source, *([course / FOLDER] if course else [])])
    with closing(grader.replayer(Limits(), sandbox)) as replayer:
        return grader.mark(paper, replayer).result


class Grader:
    """A scheme, with its checks loaded and found to be sound."""

    def __init__(self, scheme: Scheme) -> None:
        self.scheme = scheme
        try:
            if scheme.course:
                load_private(scheme.course)
        except PrivateError as error:
            raise GradingError(str(error)) from error
        for cell, test in zip(scheme.lesson.with_role("test"), scheme.tests, strict=True):
            if fault := _fault(cell, test):
                raise GradingError(f"The test {cell.grade_id} in {scheme.source} {fault}")

    def read(self, student: str, uploads: Sequence[Upload]) -> Paper:
        return read_paper(student, uploads, self.scheme, self._other_lessons)

    def replayer(
        self, limits: Limits, sandbox: Sandbox, requests: Sequence[Request] = ()
    ) -> Replayer:
        """One that has rehearsed the solved lesson, and these questions about it."""
        scheme = self.scheme
        rehearsal = plan_for(scheme.lesson, scheme.lesson, private=True)
        rehearsal.requests = list(requests)
        files = {(HOME, *path): data for path, data in scheme.files.items()}
        files |= {(FOLDER, name): data for name, data in scheme.private.items()}
        return Replayer(Settings(rehearsal, limits), sandbox, files)

    def mark(self, paper: Paper, replayer: Replayer) -> Paper:
        """Give a paper's result a mark for each test cell, and say what happened as it ran."""
        result, tests = paper.result, self.scheme.tests
        if result.cause or not tests:
            return paper
        plan = plan_for(paper.notebook, self.scheme.lesson)
        public = replayer.replay(plan, paper.files, paper.folder)
        verdicts = {test.grade_id: Verdict(1) for test in tests} | public.verdicts
        result.notes += at_most(public.notes)
        result.flags += at_most(public.flags)
        # Code that has seen a private case never writes what a student reads.
        if secret := [t.grade_id for t in self._private_tests if verdicts[t.grade_id].share]:
            private = self._replay_in_private(paper, replayer, public)
            result.flags += [flag for flag in at_most(private.flags) if flag not in result.flags]
            for name in secret:
                if (found := private.verdicts[name]).share < verdicts[name].share:
                    mistakes = [mistake for mistake in found.mistakes if _says(mistake, "")]
                    verdicts[name] = Verdict.saying(
                        FAILS_IN_PRIVATE, share=found.share, mistakes=mistakes
                    )
        result.marks = [_mark(test, verdicts[test.grade_id], paper) for test in tests]
        result.isolation = replayer.sandbox.name
        return paper

    def _replay_in_private(self, paper: Paper, replayer: Replayer, public: Outcome) -> Outcome:
        """A cell that hung or crashed in public is not given the time to do so again."""
        plan, old = plan_for(paper.notebook, self.scheme.lesson, private=True), public.plan
        places = {step: index for index, step in enumerate(plan.steps)}
        new = {i: places[step] for i, step in enumerate(old.steps) if step in places}
        struck = {(new[i], again): why for (i, again), why in old.struck.items() if i in new}
        plan = replace(plan, struck=struck, brief={new[index] for index in old.brief & new.keys()})
        return replayer.replay(plan, paper.files, paper.folder)

    @cached_property
    def _other_lessons(self) -> list[Notebook]:
        """An outline of each: enough to recognise its notebook."""
        outlines: dict[str, list[Cell]] = {}
        for name, exercise in exercises().items():
            if exercise.lesson not in (self.scheme.name, self.scheme.lesson.lesson):
                marked = {name: "answer"} | {f"{name}-{part}": "test" for part in exercise.parts}
                cells = [Cell(0, "code", key, role=marked[key], grade_id=key) for key in marked]
                outlines.setdefault(exercise.lesson, []).extend(cells)
        return [Notebook(tuple(cells), name) for name, cells in outlines.items()]

    @cached_property
    def _private_tests(self) -> list[Test]:
        """Those whose marks may depend on something that students must not see."""

        def is_private(test: Test) -> bool:
            if test.code:
                return is_hidden(test.code) or bool(self.scheme.private)
            return without_private_cases(exercise := exercises()[test.exercise]) is not exercise

        return list(filter(is_private, self.scheme.tests))


def _fault(cell: Cell, test: Test) -> str:
    name, part = checked_by(cell)
    if name and (name not in exercises() or part not in (None, *exercises()[name].parts)):
        return (
            "checks an exercise or part that is neither the course's nor declared in the course "
            "root's private/ folder."
        )
    if test.code and TransformerManager().check_complete(f"{test.code}\n\n")[0] != "complete":
        return "cannot run: it has a syntax error."
    return ""


def _mark(test: Test, verdict: Verdict, paper: Paper) -> Mark:
    points = round(verdict.share * test.points, 6)
    mark = Mark(test.grade_id, test.exercise, points, test.points, stood_in=verdict.stood_in)
    if not verdict.passed:
        answer = paper.answers.get(test.exercise)
        mark.attempted = not answer.is_stub if answer and answer.cell else verdict.attempted
        if mark.attempted:
            mark.blocks = verdict.blocks or Verdict.saying("It does not pass its check.").blocks
        else:
            mark.blocks = Verdict.saying(NOT_ATTEMPTED).blocks
        mark.message = "\n".join(block["text"] for block in mark.blocks)
        mark.mistakes = verdict.mistakes
        mark.diagnosis = _says(mark.mistakes[0], test.exercise) if mark.mistakes else ""
    return mark


def _says(mistake: str, exercise: str) -> str:
    """Exercises may share a mistake, each in its own words, or inherit it from another."""
    places = sorted(exercises().values(), key=lambda place: place.name != exercise)
    return next((m.says for place in places for m in place.mistakes if m.id == mistake), "")
