"""nbgrader's own gradebook and autograded/ folder, filled as `nbgrader autograde` fills them."""

import contextlib
import json
import logging
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nbformat.v4 import new_notebook
from nbgrader import api
from nbgrader.converters import GenerateAssignment
from nbgrader.converters.base import NbGraderException
from nbgrader.coursedir import CourseDirectory
from nbgrader.preprocessors import AssignLatePenalties
from nbgrader.utils import parse_utc
from sqlalchemy import Engine, event, make_url
from sqlalchemy.exc import IntegrityError
from traitlets.config import Config
from traitlets.config.loader import PyFileConfigLoader

from autograder.grading.autograded import autograded_notebook
from autograder.grading.intake import HandIn
from autograder.grading.papers import Paper
from autograder.grading.results import GradingError, Result, file_name
from autograder.grading.scheme import Scheme
from autograder.notebooks import UnreadableNotebook
from decoder_course.files import write_whole
from decoder_course.nbgrader_repairs import repair_nbgrader

# A student's id is also a folder's name, and nbgrader finds folders by patterns.
USABLE_ID = re.compile(r'[^\\/:*?"<>|\[\]\x00-\x1f]{1,80}')
ADVICE = {
    "SQLITE_BUSY": "Close the program that is using it",
    "SQLITE_CORRUPT": "Restore it from a backup",
    "SQLITE_FULL": "Make room on its disk",
    "SQLITE_NOTADB": "Restore it from a backup",
    "SQLITE_READONLY": "Allow writing to it and to its folder",
}


def _unusable(file: object, cause: object, kind: str) -> GradingError:
    fitting = (words for name, words in ADVICE.items() if kind.startswith(name))
    advice = next(fitting, "Check it, its folder and its disk")
    return GradingError(f"Cannot use {file}: {cause}. {advice}, and run the command again.")


@contextlib.contextmanager
def _naming_the_database() -> Iterator[None]:
    """Make a database's failure a GradingError at its source, before nbgrader can disguise it."""

    def explain(failure: Any) -> None:
        if not isinstance(failure.sqlalchemy_exception, IntegrityError | None):
            cause = failure.original_exception
            kind = getattr(cause, "sqlite_errorname", "")
            raise _unusable(failure.engine.url.database, cause, kind)

    event.listen(Engine, "handle_error", explain)
    try:
        yield
    finally:
        event.remove(Engine, "handle_error", explain)


@contextlib.contextmanager
def _refusing_damage(file: Path | None) -> Iterator[None]:
    """nbgrader would start afresh on an emptied file, and so forget a person's marks."""
    if file and file.is_file() and (not (size := file.stat().st_size) or size % 512):  # whole pages
        raise _unusable(file, "it is cut off, or is not a database", "SQLITE_CORRUPT")
    try:
        yield
    finally:
        if file and file.is_file() and not file.stat().st_size:  # begun just now, on a full disk
            file.unlink()


class Gradebook:
    """One lesson in a course root's gradebook. A person's marks and comments are only read."""

    @_naming_the_database()
    def __init__(self, root: Path, scheme: Scheme, read_only: bool = False) -> None:
        """Unless it is `read_only`, the gradebook is first brought up to date with the source."""
        repair_nbgrader()
        self.scheme, self.lesson, self.root = scheme, scheme.name, root.resolve()
        self.config = _config(self.root / "nbgrader_config.py")
        self.folders = CourseDirectory(root=str(self.root), config=self.config)
        self.log = logging.Logger(__name__)
        self.log.addHandler(logging.NullHandler())
        address = make_url(self.folders.db_url)
        file = Path(address.database or "") if address.get_backend_name() == "sqlite" else None
        if file and read_only and not file.exists():  # nbgrader would make an empty one
            raise GradingError(f"There is no gradebook in {root}. Run `grade` with --course first.")
        with _refusing_damage(file):
            self.release = {} if read_only else self._register()
        self.book = api.Gradebook(self.folders.db_url, self.folders.course_id)

    def close(self) -> None:
        self.book.close()

    @_naming_the_database()
    def holds(self, result: Result) -> bool:
        """Whether all that `record` writes is there. It may have been stopped halfway."""
        if result.cause or (notebook := self._find(result)) is None:
            return bool(result.cause)
        unscored = {grade.name for grade in notebook.grades if grade.auto_score is None}
        is_scored = unscored.isdisjoint(mark.grade_id for mark in result.marks)
        return is_scored and self._notebook_path(result).exists()

    @_naming_the_database()
    def record(self, paper: Paper, hand_in: HandIn) -> None:
        """Store a student's automatic marks, and their notebook for formgrader."""
        result, student = paper.result, _student_id(paper.result)
        if result.cause:  # it gets no submission, where stock nbgrader would give it zeros
            return
        path = self._notebook_path(result)
        when = self._keep_receipts(hand_in, path.parent, result)
        self.book.update_or_create_student(student)
        with self.book.db.no_autoflush:  # or SQLAlchemy warns of the half-made submission
            submission = self.book.update_or_create_submission(self.lesson, student, **when)
        notebook = self._find(result)
        scores: dict[str, float | None] = {mark.grade_id: mark.points for mark in result.marks}
        scores |= {question.grade_id: question.points for question in result.written}
        for grade in notebook.grades:
            score, is_marked = scores.get(grade.name), grade.manual_score is not None
            if is_marked and grade.auto_score != score:
                result.flags.append(f"{grade.name} has changed since it was marked by hand.")
            if not is_marked or grade.auto_score != score:
                grade.needs_manual_grade = is_marked or score is None
            grade.auto_score = score
        blank = [question.grade_id for question in result.written if question.points == 0]
        blank += [name for name, answer in paper.answers.items() if answer.is_stub]
        for comment in notebook.comments:
            comment.auto_comment = "No response." if comment.name in blank else None
        notebook.flagged = notebook.flagged or bool(result.flags)
        notebook.late_submission_penalty = None
        document = autograded_notebook(self.release, paper, self.scheme.lesson)
        write_whole(path, json.dumps(document, ensure_ascii=False))
        self.book.db.commit()
        if submission.total_seconds_late > 0:
            names = {"notebook": self.lesson, "assignment": self.lesson, "student": student}
            resources = {"nbgrader": names | {"db_url": self.folders.db_url}}
            penalties = AssignLatePenalties(config=self.config, log=self.log)
            penalties.preprocess(new_notebook(), resources)

    @_naming_the_database()
    def read_back(self, result: Result) -> None:
        """Add to a result what people have entered since: marks, comments and extra credit."""
        self.book.db.expire_all()
        if result.cause or (notebook := self._find(result)) is None:
            return
        grades = {grade.name: grade for grade in notebook.grades}
        comments = {comment.name: comment.manual_comment or "" for comment in notebook.comments}
        for mark in result.marks:
            if grade := grades.get(mark.grade_id):
                mark.manual_points = grade.manual_score
        for question in result.written:
            if grade := grades.get(question.grade_id):
                by_hand = grade.manual_score
                question.points = grade.auto_score if by_hand is None else by_hand
        result.comments = {name: words for name, words in comments.items() if words}
        extra = sum(grade.extra_credit or 0 for grade in grades.values())
        result.adjustment = extra - (notebook.late_submission_penalty or 0)
        if notebook.assignment.timestamp and notebook.assignment.duedate:
            result.late = notebook.assignment.total_seconds_late > 0

    def _register(self) -> dict[str, Any]:
        """Give the gradebook the source's cells and points, and return the students' version.

        This is `nbgrader generate_assignment`, except that release/ stays as it is.
        """
        causes = []

        def note_the_cause(record: logging.LogRecord) -> bool:
            causes.append(sys.exception())  # nbgrader logs it, and raises a vaguer error
            return False

        log = logging.Logger(__name__, logging.ERROR)
        log.addFilter(note_the_cause)
        with tempfile.TemporaryDirectory() as release:
            folders = CourseDirectory(root=str(self.root), config=self.config)
            folders.assignment_id, folders.release_directory = self.lesson, release
            try:
                GenerateAssignment(folders, config=self.config, log=log).start()
            except NbGraderException as error:
                cause = next(filter(None, causes), error)
                if isinstance(cause, GradingError | OSError):
                    raise cause from None
                raise GradingError(f"nbgrader refuses {self.scheme.source}. {cause}") from error
            folder = Path(folders.format_path(release, ".", self.lesson))
            return json.loads((folder / self.scheme.source.name).read_bytes())

    def _keep_receipts(self, hand_in: HandIn, folder: Path, result: Result) -> dict[str, Any]:
        """Copy what nbgrader's exchange put beside a notebook, and give the time that it holds."""
        try:
            texts = {name: file.read().decode() for name, file in hand_in.receipts.items()}
            stamp = texts.get("timestamp.txt", "").strip()
            when = {"timestamp": parse_utc(stamp)} if stamp else {}
        except (UnreadableNotebook, ValueError, OverflowError):
            result.flags.append("timestamp.txt cannot be read, so lateness is not known.")
            return {}
        for name, text in texts.items():
            write_whole(folder / name, text)
        return when

    def _find(self, result: Result) -> Any:
        with contextlib.suppress(api.MissingEntry):
            return self.book.find_submission_notebook(self.lesson, self.lesson, _student_id(result))
        return None

    def _notebook_path(self, result: Result) -> Path:
        step = self.folders.autograded_directory
        folder = self.folders.format_path(step, _student_id(result), self.lesson)
        return Path(folder, self.scheme.source.name)


def _student_id(result: Result) -> str:
    is_usable = USABLE_ID.fullmatch(result.student) and result.student.strip(". ")
    return result.student if is_usable else file_name(result.student)


def _config(path: Path) -> Config:
    try:
        return PyFileConfigLoader(str(path)).load_config() if path.exists() else Config()
    except Exception as error:
        raise GradingError(f"Cannot use {path}: {error!r}") from error
