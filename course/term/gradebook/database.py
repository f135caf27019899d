"""The gradebook's tables. nbgrader's own queries search them anew for each student."""

import contextlib
import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import sqlalchemy as sql
from sqlalchemy import Boolean, DateTime, Engine, Interval, event
from sqlalchemy.exc import IntegrityError

from autograder.errors import GradingError
from decoder_course.nbgrader_export import NOTES

FORMAT = 1  # of our own table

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
def naming_the_database() -> Iterator[None]:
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
def refusing_damage(file: Path | None) -> Iterator[None]:
    """nbgrader would start afresh on an emptied file, and so forget a person's marks."""
    if file and file.is_file() and (not (size := file.stat().st_size) or size % 512):  # whole pages
        raise _unusable(file, "it is cut off, or is not a database", "SQLITE_CORRUPT")
    try:
        yield
    finally:
        if file and file.is_file() and not file.stat().st_size:  # begun just now, on a full disk
            file.unlink()


def _table(name: str, columns: str, **typed: Any) -> sql.TableClause:
    rest = (sql.column(column, kind) for column, kind in typed.items())
    return sql.table(name, sql.column("id"), *map(sql.column, columns.split()), *rest)


STUDENTS = _table("student", "first_name last_name email")
ASSIGNMENTS = _table("assignment", "name", duedate=DateTime)
NOTEBOOKS = _table("notebook", "name assignment_id")
CELLS = _table("base_cell", "name notebook_id type")
MAXIMA = {
    "GradeCell": _table("grade_cells", "max_score"),
    "TaskCell": _table("task_cells", "max_score"),
}
SUBMISSIONS = _table(
    "submitted_assignment", "assignment_id student_id", timestamp=DateTime, extension=Interval
)
PAPERS = _table(
    "submitted_notebook", "assignment_id notebook_id late_submission_penalty", flagged=Boolean
)
GRADES = _table(
    "grade", "notebook_id cell_id auto_score manual_score extra_credit", needs_manual_grade=Boolean
)
COMMENTS = _table("comment", "notebook_id cell_id auto_comment manual_comment")
OURS = _table(NOTES, "note")  # JSON, by a submitted notebook's id, a lesson's, or an answer's key

Record = SimpleNamespace  # a row of one of those tables


@dataclass
class Submission:
    """One student's lesson. Grades and comments are by their cells' names."""

    record: Record
    paper: Record | None = None
    grades: dict[str, Record] = field(default_factory=dict)
    comments: dict[str, Record] = field(default_factory=dict)
    note: dict[str, Any] = field(default_factory=dict)


@dataclass
class Assignment:
    """One lesson. It has no ids until it is registered."""

    id: str = ""
    notebook_id: str = ""
    due: datetime | None = None  # in UTC, as all of nbgrader's times
    cells: list[Record] = field(default_factory=list)
    maxima: dict[str, float] = field(default_factory=dict)
    submissions: dict[str, Submission] = field(default_factory=dict)  # by student


class Database:
    """All of some lessons, as they were when it was read."""

    def __init__(self, address: str, lessons: tuple[str, ...]) -> None:
        url = sql.make_url(address)
        self.file = Path(url.database or "") if url.get_backend_name() == "sqlite" else None
        self.engine = sql.create_engine(url, poolclass=sql.NullPool)
        self.students: dict[str, Record] = {}
        self.notes: dict[str, Any] = {}
        self.assignments = {lesson: Assignment() for lesson in lessons}
        if self.file and not self.file.exists():
            return
        with refusing_damage(self.file), naming_the_database(), self.engine.connect() as link:
            names = sql.inspect(link).get_table_names()
            if NOTES in names:
                self.notes = {row.id: json.loads(row.note) for row in link.execute(OURS.select())}
            if self.notes.get("format", FORMAT) > FORMAT:
                raise GradingError("The gradebook needs a later release of decoder-course.")
            if STUDENTS.name in names:
                self.students = {record.id: record for record in _records(link, STUDENTS)}
                for lesson, assignment in self.assignments.items():
                    _read_cells(link, lesson, assignment)
                    self._read_submissions(link, assignment)

    def read_cells(self, lesson: str) -> None:
        """Read a lesson's cells again, after nbgrader has registered them."""
        with naming_the_database(), self.engine.connect() as link:
            _read_cells(link, lesson, self.assignments[lesson])

    def _read_submissions(self, link: sql.Connection, assignment: Assignment) -> None:
        names = {cell.id: cell.name for cell in assignment.cells}
        records = _records(link, SUBMISSIONS, SUBMISSIONS.c.assignment_id == assignment.id)
        by_id, by_paper = {record.id: Submission(record) for record in records}, {}
        for paper in _records(link, PAPERS, PAPERS.c.notebook_id == assignment.notebook_id):
            own = by_paper[paper.id] = by_id.get(paper.assignment_id, Submission(Record()))
            own.paper, own.note = paper, dict(self.notes.get(paper.id, {}))
        for table, attribute in ((GRADES, "grades"), (COMMENTS, "comments")):
            for record in _records(link, table, table.c.cell_id.in_(names)):
                if record.notebook_id in by_paper:
                    getattr(by_paper[record.notebook_id], attribute)[names[record.cell_id]] = record
        assignment.submissions = {own.record.student_id: own for own in by_id.values()}


class Changes:
    """What is to be written, in one transaction. Only values that differ are."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.added: dict[sql.TableClause, list[Record]] = {
            table: [] for table in (STUDENTS, SUBMISSIONS, PAPERS, GRADES, COMMENTS, OURS)
        }
        self.changed: dict[sql.TableClause, dict[str, dict[str, Any]]] = defaultdict(dict)
        self.removed: list[sql.Delete] = []
        self._new: set[int] = set()

    def add(self, table: sql.TableClause, **values: Any) -> Record:
        record = Record(**dict.fromkeys(table.c.keys()) | values)
        self.added[table].append(record)
        self._new.add(id(record))
        return record

    def set(self, table: sql.TableClause, record: Record, **values: Any) -> None:
        different = {key: value for key, value in values.items() if getattr(record, key) != value}
        vars(record).update(different)
        if different and id(record) not in self._new:
            self.changed[table].setdefault(record.id, {}).update(different)

    def note(self, key: str, value: object) -> None:
        notes, text = self.database.notes, json.dumps(value, sort_keys=True)
        if key not in notes:
            self.add(OURS, id=key, note=text)
        else:
            self.set(OURS, Record(id=key, note=json.dumps(notes[key], sort_keys=True)), note=text)
        notes[key] = json.loads(text)

    def write(self) -> None:
        if not (any(self.added.values()) or self.changed):
            return
        self.note("format", FORMAT)
        with naming_the_database(), self.database.engine.begin() as link:
            columns = "id VARCHAR(128) PRIMARY KEY, note TEXT"
            link.exec_driver_sql(f"CREATE TABLE IF NOT EXISTS {NOTES} ({columns})")
            for table, records in self.added.items():
                if records:
                    link.execute(table.insert(), list(map(vars, records)))
            for table, changes in self.changed.items():
                for key, values in changes.items():
                    link.execute(table.update().where(table.c.id == key).values(values))
            for removal in self.removed:
                link.execute(removal)


def _read_cells(link: sql.Connection, lesson: str, assignment: Assignment) -> None:
    for own in _records(link, ASSIGNMENTS, ASSIGNMENTS.c.name == lesson):
        assignment.id, assignment.due = own.id, own.duedate
    for own in _records(link, NOTEBOOKS, NOTEBOOKS.c.assignment_id == assignment.id):
        assignment.notebook_id = own.id if own.name == lesson else assignment.notebook_id
    assignment.cells = _records(link, CELLS, CELLS.c.notebook_id == assignment.notebook_id)
    names = {cell.id: cell.name for cell in assignment.cells}
    cells = (c for table in MAXIMA.values() for c in _records(link, table, table.c.id.in_(names)))
    assignment.maxima = {names[cell.id]: cell.max_score for cell in cells}


def _records(link: sql.Connection, table: sql.TableClause, *conditions: Any) -> list[Record]:
    return [Record(**row._mapping) for row in link.execute(table.select().where(*conditions))]
