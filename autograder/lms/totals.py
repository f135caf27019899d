"""Results, brought up to date with what people have entered in nbgrader's gradebook."""

from contextlib import closing
from pathlib import Path

from autograder.grading.gradebook import Gradebook
from autograder.grading.results import GradingError, Result
from autograder.grading.scheme import Scheme


def add_gradebook_marks(results: list[Result], root: Path) -> None:
    """Add manual marks, extra credit and late penalties to results, in place."""
    lesson = results[0].lesson
    again = f"Run `grade` again, with --course {root}."
    scheme = Scheme(root / "source" / lesson / f"{lesson}.ipynb", root)
    if scheme.max_score != results[0].max_score:
        raise GradingError(f"The points in {scheme.source} are not those of the results. {again}")
    with closing(Gradebook(root, scheme, read_only=True)) as gradebook:
        for result in results:
            if not gradebook.holds(result):
                raise GradingError(f"{result.student} is not in the course's gradebook. {again}")
            gradebook.read_back(result)
