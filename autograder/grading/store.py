"""Where a run keeps its results, so that the next one grades only what is new or has changed."""

from copy import deepcopy
from pathlib import Path
from typing import TYPE_CHECKING

from autograder.grading.intake import HandIn
from autograder.grading.pages import feedback_path, write_feedback
from autograder.grading.papers import Paper
from autograder.grading.results import (
    GradingError,
    Result,
    each_result,
    read_result,
    result_path,
    write_result,
)
from autograder.grading.scheme import Scheme

if TYPE_CHECKING:
    from autograder.grading.gradebook import Gradebook

OUT_OF_DATE = (
    "The lesson, its checks or the limits have changed since this was graded, and its files "
    "were not among the submissions of the last run."
)


class Store:
    """The output folder, and the gradebook. A result is written last: it says that all is done."""

    def __init__(self, out: Path, graded_by: str, scheme: Scheme, hand_ins: list[HandIn]) -> None:
        self.out, self.graded_by = out, graded_by
        self.gradebook: Gradebook | None = None
        names = {}
        for result in each_result(out):
            if result.lesson != scheme.name:
                raise GradingError(f"{out} holds results of {result.lesson}. Name another --out.")
            names[result.lms, result.lms_id or result.student] = result.student
        for hand_in in hand_ins:  # an LMS may spell a name otherwise in a later download
            hand_in.student = names.get((hand_in.lms, hand_in.lms_id), hand_in.student)
        self.fingerprints = {hand_in.student: hand_in.fingerprint() for hand_in in hand_ins}
        (out / "results").mkdir(parents=True, exist_ok=True)

    def is_done(self, hand_in: HandIn) -> bool:
        old = self._stored(hand_in)
        return (
            old is not None
            and (old.fingerprint, old.graded_by) == (self.fingerprints[old.student], self.graded_by)
            and (not self.gradebook or self.gradebook.holds(old))
        )

    def keep(self, paper: Paper, hand_in: HandIn) -> None:
        result, old = paper.result, self._stored(hand_in)
        result.fingerprint, result.graded_by = self.fingerprints[result.student], self.graded_by
        if old and self.gradebook:
            self.gradebook.read_back(old)
        if old and old.score is not None and result.cause:
            result.flags.append(f"An earlier submission, {old.file}, scored {old.score:g}.")
        if old and not result.cause:
            texts = {question.grade_id: question.text for question in result.written}
            marked = [q for q in old.written if q.points is not None and q.text]
            for question in marked:
                if texts.get(question.grade_id) != question.text:
                    result.flags.append(f"{question.grade_id} was rewritten after it was marked.")
        if self.gradebook:
            self.gradebook.record(paper, hand_in)
            self.gradebook.read_back(result)
        self._write(result)

    def refresh(self, stored: Result) -> Result:
        """An earlier run's result, with the marks that people have given since."""
        result = deepcopy(stored)
        result.flags = [flag for flag in result.flags if flag != OUT_OF_DATE]
        if result.graded_by != self.graded_by:
            result.flags.append(OUT_OF_DATE)
        if self.gradebook:
            self.gradebook.read_back(result)
        if result != stored or not feedback_path(result.student, self.out).exists():
            self._write(result)
        return result

    def _stored(self, hand_in: HandIn) -> Result | None:
        path = result_path(hand_in.student, self.out)
        return read_result(path) if path.exists() else None

    def _write(self, result: Result) -> None:
        write_feedback(result, self.out)
        write_result(result, self.out)
