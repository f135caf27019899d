"""Put a homework's marks into the gradebook. Nothing that a person typed there is ever written.

A marker's sheet fills the automatic score of a written answer, which formgrader's own overrides.
"""

import contextlib
import json
import uuid
from datetime import UTC
from pathlib import Path
from typing import Any

import sqlalchemy as sql

from autograder.grading.scheme import Scheme
from autograder.notebooks import parse_notebook
from autograder.notebooks.format import digest
from course.term.facts import Facts
from course.term.gradebook import database as tables
from course.term.gradebook.autograded import autograded_notebook
from course.term.gradebook.database import Assignment, Changes, Database, Record, Submission
from course.term.gradebook.places import Places, usable_id
from course.term.standing import Part, Standing
from decoder_course.files import write_whole

NO_RESPONSE = "No response."


class Filing:
    def __init__(self, facts: Facts, book: Database, places: Places) -> None:
        self.facts, self.book, self.places = facts, book, places
        self.releases: dict[str, dict[str, Any]] = {}
        self._filed: set[int] = set()

    def write(self) -> None:
        self._keep_ties()
        parts = [(s, part) for s in self.facts.students for part in s.counted]
        changed = {p.result.lesson for s, p in parts if self._needs_a_notebook(p, s)}
        for lesson, scheme in self.facts.schemes.items():
            known = self.book.notes.get(self.book.assignments[lesson].notebook_id)
            if lesson in changed or known != scheme.fingerprint:
                self._register(scheme)
        changes = Changes(self.book)
        for key, judged in self.facts.marking.typed.items():
            if not judged.is_blank and not judged.rival:
                changes.note(key, {"values": judged.values, "comment": judged.comment})
        for lesson, points in self.facts.points.items():
            assignment = self.book.assignments[lesson]
            for cell in (cell for cell in assignment.cells if cell.type in tables.MAXIMA):
                record = Record(id=cell.id, max_score=assignment.maxima[cell.name])
                changes.set(tables.MAXIMA[cell.type], record, max_score=points[cell.name])
            changes.note(assignment.notebook_id, self.facts.schemes[lesson].fingerprint)
        if not (homework := self.facts.homework).is_a_lesson:  # for `totals`
            out, root = self.facts.out.resolve(), self.places.root
            place = out.relative_to(root) if out.is_relative_to(root) else out
            key = f"folders {homework.name}"
            changes.note(key, sorted({*self.book.notes.get(key, []), place.as_posix()}))
        for standing in self.facts.students:
            self._file(standing, changes)
        self._withhold_the_rest(changes)
        changes.write()

    def _keep_ties(self) -> None:
        """This comes first: what formgrader shows is about to change."""
        changes = Changes(self.book)
        for standing in self.facts.students:
            for own in filter(None, (part.submission for part in standing.counted)):
                if own.paper:
                    changes.note(own.paper.id, own.note)
        changes.write()

    def _register(self, scheme: Scheme) -> None:
        """This sets each maximum to the source's, and may give the cells new ids."""
        with tables.refusing_damage(self.book.file), tables.naming_the_database():
            release = self.releases[scheme.name] = self.places.register(scheme)
        self.book.read_cells(scheme.name)
        for cell in release["cells"]:
            if (about := cell["metadata"].get("nbgrader", {})).get("grade_id") in scheme.points:
                about["points"] = self.facts.points[scheme.name][about["grade_id"]]

    def _stamp(self, part: Part) -> str:
        """It changes with anything that the notebook in autograded/ shows."""
        result = part.result
        return digest(ascii([part.work.id, result.graded_by, self.facts.points[result.lesson]]))

    def _needs_a_notebook(self, part: Part, standing: Standing) -> bool:
        """A stale mark may have been given on a notebook that something else had put there."""
        note = part.submission.note if part.submission else {}
        path = self.places.notebook(usable_id(standing.claim.filed_as), part.result.lesson)
        is_newly_stale = not part.hand.stale.keys() <= set(note.get("asked", []))
        is_there = note.get("stamp") == self._stamp(part) and path.exists()
        return bool(part.work.files) and (is_newly_stale or not is_there)

    def _file(self, standing: Standing, changes: Changes) -> None:
        student, name = standing.claim.student, usable_id(standing.claim.filed_as)
        if standing.counted or self.facts.course.roster:
            if name not in self.book.students:
                self.book.students[name] = changes.add(tables.STUDENTS, id=name)
            if not (known := self.book.students[name]).last_name and self.facts.roster:
                details = {
                    "last_name": student.name or None,
                    "email": known.email or student.email or None,
                }
                changes.set(tables.STUDENTS, known, **details)
        for part in standing.counted:
            assignment = self.book.assignments[part.result.lesson]
            needs_a_notebook = self._needs_a_notebook(part, standing)
            own = self._submission(part, name, assignment, changes)
            if needs_a_notebook and part.result.lesson in self.releases:
                self._write_notebook(part, self.places.notebook(name, part.result.lesson))
            self._filed.add(id(own))
            self._enter(part, own, standing, changes)

    def _submission(
        self, part: Part, student: str, assignment: Assignment, changes: Changes
    ) -> Submission:
        own, lesson = part.submission, part.result.lesson
        if own and id(own) not in self._filed and (before := own.record.student_id) != student:
            changes.set(tables.SUBMISSIONS, own.record, student_id=student)
            self._vacate(before, student, lesson, changes)
        if not own or id(own) in self._filed:  # as for a team's second member
            new = {"id": _new_id(), "assignment_id": assignment.id, "student_id": student}
            own = Submission(changes.add(tables.SUBMISSIONS, **new))
        if not own.paper:
            new = {"assignment_id": own.record.id, "notebook_id": assignment.notebook_id}
            own.paper = changes.add(tables.PAPERS, id=_new_id(), **new)
            for cell in assignment.cells:
                new = {"notebook_id": own.paper.id, "cell_id": cell.id}
                if cell.type != "SolutionCell":
                    own.grades[cell.name] = changes.add(tables.GRADES, id=_new_id(), **new)
                if cell.type != "GradeCell":
                    own.comments[cell.name] = changes.add(tables.COMMENTS, id=_new_id(), **new)
        return own

    def _vacate(self, before: str, student: str, lesson: str, changes: Changes) -> None:
        """The notebook moves with its marks, and an id that only this work had is forgotten."""
        old, new = (self.places.notebook(name, lesson) for name in (before, student))
        if old.exists():
            write_whole(new, old.read_bytes())
            old.unlink()
            for folder in old.parents[:2]:
                with contextlib.suppress(OSError):
                    folder.rmdir()
        students, submissions = tables.STUDENTS.c, tables.SUBMISSIONS.c
        is_unused = students.id.not_in(sql.select(submissions.student_id))
        is_bare = [students[name].is_(None) for name in ("first_name", "last_name", "email")]
        removal = tables.STUDENTS.delete().where(students.id == before, is_unused, *is_bare)
        changes.removed.append(removal)

    def _enter(self, part: Part, own: Submission, standing: Standing, changes: Changes) -> None:
        result, paper, allowance = part.result, own.paper or Record(), standing.allowance
        asked = {*part.hand.stale, *part.for_other_work}
        for name, grade in own.grades.items():
            score = part.automatic.get(name)
            if grade.manual_score is None:  # it may have been typed for a teammate
                score = part.hand.points.get(name, score)
            is_unmarked = score is None and grade.manual_score is None
            is_open = is_unmarked or name in asked or name in part.disputed
            changes.set(tables.GRADES, grade, auto_score=score, needs_manual_grade=is_open)
        for name, comment in own.comments.items():
            changes.set(tables.COMMENTS, comment, auto_comment=self._comment(part, name) or None)
        if when := part.work.timestamp(result.file):
            in_utc = when.astimezone(UTC).replace(tzinfo=None)
            changes.set(tables.SUBMISSIONS, own.record, timestamp=in_utc)

        stamp, penalty = self._stamp(part), part.penalty or None
        flagged = bool(paper.flagged or (result.flags and own.note.get("stamp") != stamp))
        changes.set(tables.PAPERS, paper, flagged=flagged, late_submission_penalty=penalty)
        own.note |= {
            "ties": own.note.get("ties", []),
            "work": part.work.origin.key,
            "stamp": stamp,
            "asked": sorted(asked),
            "withheld": sorted({*asked, *part.disputed}),
            "is_set_aside": allowance.excused or allowance.score is not None,
        }
        changes.note(paper.id, own.note)

    def _comment(self, part: Part, name: str) -> str:
        """What the marker said of an answer, or else that there is none."""
        answer, result = part.answers.get(name), part.result
        if answer and (judged := self.facts.marking.judgements.get(answer.key)):
            missed = [f"Missed: {item}" for item in judged.missed(answer)]
            return "\n\n".join(filter(None, [judged.comment, *missed]))
        tried = [mark.attempted for mark in result.marks if mark.exercise == name]
        tried += [bool(q.text) or q.points != 0 for q in result.written if q.grade_id == name]
        return NO_RESPONSE if tried and not any(tried) else ""

    def _write_notebook(self, part: Part, path: Path) -> None:
        works, result = self.facts.works, part.result
        scheme = self.facts.schemes[result.lesson]
        upload = next(upload for upload in works.uploads(part.work) if str(upload) == result.file)
        files = {name: works.enclosure(name) for q in result.written for name in q.enclosures}
        notebook = parse_notebook(upload.read())
        document = autograded_notebook(
            self.releases[scheme.name], result, notebook, scheme.lesson, files
        )
        write_whole(path, json.dumps(document, ensure_ascii=False))
        for name, text in part.work.receipts_for(result.file).items():
            write_whole(path.with_name(name), text)

    def _withhold_the_rest(self, changes: Changes) -> None:
        """Marks for work that has been replaced by a bad file, or is held now, are nobody's."""
        known = {
            id(p.submission) for s in self.facts.students for p in s.parts if not p.result.is_absent
        }
        for assignment in self.book.assignments.values():
            for own in assignment.submissions.values():
                is_ours = id(own) in known or own.note.get("work") in self.facts.works.versions
                if own.paper and is_ours and id(own) not in self._filed:
                    for grade in own.grades.values():
                        changes.set(tables.GRADES, grade, needs_manual_grade=True)
                    changes.note(
                        own.paper.id, own.note | {"withheld": sorted(own.grades), "asked": []}
                    )


def _new_id() -> str:
    return uuid.uuid4().hex
