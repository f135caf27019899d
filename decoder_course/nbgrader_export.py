"""`nbgrader export`, with no 0 that nobody earned, and with names that stay text."""

import csv
import io
import json
from pathlib import Path
from typing import Any

import sqlalchemy as sql

from decoder_course.files import write_whole
from decoder_course.harmless import as_cell

#: The gradebook's table in which `grade` notes, among other things, the marks that it withholds.
NOTES = "decoder_course_note"
WHO = ("assignment", "duedate", "timestamp", "student_id", "last_name", "first_name", "email")
MARKS = ("raw_score", "late_submission_penalty", "score", "max_score")


def export(plugin: Any, gradebook: Any) -> None:
    """The same columns as nbgrader's own."""
    notes = {}
    if sql.inspect(gradebook.engine).has_table(NOTES):
        notes = dict(gradebook.db.execute(sql.text(f"SELECT id, note FROM {NOTES}")).all())
    students = [s for s in gradebook.students if _is_among(s.id, plugin.student)]
    csv.writer(file := io.StringIO(), lineterminator="\n").writerow(WHO + MARKS)
    for assignment in (a for a in gradebook.assignments if _is_among(a.name, plugin.assignment)):
        submissions = {submission.student_id: submission for submission in assignment.submissions}
        for student in students:
            own, marks = submissions.get(student.id), ["", "", ""]
            if own and all(_is_marked(notebook, notes) for notebook in own.notebooks):
                penalty = own.late_submission_penalty
                marks = list(map(str, [own.score, penalty, max(0.0, own.score - penalty)]))
            names = (student.id, student.last_name, student.first_name, student.email)
            when = [assignment.duedate, own and own.timestamp]
            row = [assignment.name, *when, *(as_cell(name or "") for name in names), *marks]
            csv.writer(file, lineterminator="\n").writerow([*row, assignment.max_score])
    plugin.log.info("Exporting grades to %s", path := Path(plugin.to or "grades.csv"))
    write_whole(path, file.getvalue())


def _is_among(name: str, wanted: list[Any]) -> bool:
    return not wanted or name in map(str, wanted)


def _is_marked(notebook: Any, notes: dict[str, str]) -> bool:
    note = json.loads(notes.get(notebook.id, "{}"))
    withheld = (grade for grade in notebook.grades if grade.name in note.get("withheld", []))
    if note.get("is_set_aside") or any(grade.needs_manual_grade for grade in withheld):
        return False
    return any((g.auto_score, g.manual_score) != (None, None) for g in notebook.grades)
