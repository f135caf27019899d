"""Every file that follows from a homework's facts."""

import io
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from autograder.grading.results import to_json
from course.term import markers, pages
from course.term.changes import Changes
from course.term.facts import Facts, answers_in
from course.term.lms.filenames import MOODLE, Origin
from course.term.lms.filling import Choices, Filling
from course.term.outputs import Outputs, page_name, result_name
from course.term.roster import Student
from course.term.standing import Standing
from course.term.summary import Summary
from course.term.tables import to_csv

NO_DATE = (1980, 1, 1, 0, 0, 0)  # so that the same pages give the same zip


class Publication:
    def __init__(self, facts: Facts, outputs: Outputs, scale: bool, overwrite: bool) -> None:
        self.facts, self.outputs, self.out = facts, outputs, facts.out
        self.answers = answers_in(facts.standings)
        lessons = facts.schemes.values()
        questions = [(s.name, q) for s in lessons for q in s.questions if facts.points[s.name][q]]
        self.homes = markers.homes(self.answers, questions, facts.course.markers)
        self.changes = Changes(facts.students, outputs.kept, facts.works.taken_over)
        self.filling, self.filled = None, ""
        if facts.sheet:
            choices = Choices(scale, overwrite)
            self.filling = Filling(
                facts.sheet, facts.standings, facts.max_score, choices, outputs.kept
            )
            self.filled = f"{'worksheet' if facts.sheet.lms == MOODLE else 'gradebook'}-filled.csv"
        self.summary = Summary(facts, self.homes, self.changes, self.filling)

    def write_markers_sheets(self) -> None:
        facts, outputs = self.facts, self.outputs
        for path, data in facts.marking.updates(self.answers, self.homes).items():
            outputs.write(f"{markers.FOLDER}/{path.name}", data or None)
        if self.answers:
            outputs.write(f"{markers.FOLDER}/questions.html", pages.questions(facts))
        for key, answer in self.answers.items():
            if len(answer.text) > markers.MOST_CHARACTERS:
                outputs.write(f"{markers.FOLDER}/files/{key}.txt", answer.text)
        written = (q for s in facts.standings for p in s.counted for q in p.result.written)
        for name in {
            name for question in written if question.max_points for name in question.enclosures
        }:
            outputs.write(f"{markers.FOLDER}/files/{name}", facts.works.enclosure(name))

    def write(self) -> None:
        outputs, summary = self.outputs, self.summary
        self._write_pages()
        outputs.write_sheet("grades.csv", to_csv(summary.grades()))
        outputs.write_sheet("held.csv", to_csv(summary.held_rows()) if self.facts.held else None)
        moved = ([c.student, c.old, c.new, c.why, c.name] for c in self.changes.latest)
        outputs.write_sheet(
            "changes.csv", to_csv([["student", "old", "new", "why", "name"], *moved])
        )
        if self.filling:
            self.filling.keep()
            outputs.write_sheet(self.filled, self.filling.file())
        self.facts.remarks += outputs.remarks
        outputs.write("report.html", pages.report(summary))
        if not outputs.problems:
            self.changes.keep()

    def _write_pages(self) -> None:
        """Each student's results and feedback page, and the zip of those pages."""
        facts, outputs = self.facts, self.outputs
        with_work = [standing for standing in facts.standings if standing.has_feedback]
        results = {
            result_name(result.student, result.lesson, facts.homework): result
            for standing in facts.students
            for result in standing.results()
        }
        names = {*results, *map(_page_name, with_work)}
        outputs.expect(names)
        outputs.kept.save()
        for name, result in results.items():
            outputs.write(name, to_json(result))
        for standing in with_work:
            outputs.write(_page_name(standing), pages.feedback(standing, facts))
        with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
            for name, page in self._pages_to_upload(with_work):
                archive.writestr(zipfile.ZipInfo(name, NO_DATE), page, zipfile.ZIP_DEFLATED)
        outputs.write("feedback.zip", file.getvalue())
        outputs.keep_only(names)

    def _pages_to_upload(self, standings: list[Standing]) -> Iterator[tuple[str, bytes]]:
        """Every member of a team reads its page, so that has nothing about one of them."""
        readers = defaultdict(list)
        for standing in (s for s in standings if s.claim.is_anonymous or not s.claim.held):
            readers[self._place_in_the_zip(standing)].append(standing)
        left_out = readers.pop("", [])
        for name, team in sorted(readers.items()):
            if len(team) == 1:
                yield name, (self.out / _page_name(team[0])).read_bytes()
                continue
            left_out += [s for s in team if not all(part.work.origin.lms for part in s.parts)]
            if member := next((s for s in team if all(p.work.origin.lms for p in s.parts)), None):
                page = pages.feedback(_as_a_team(member), self.facts, is_for_a_team=True)
                yield name, page.encode("utf-8", "replace")
        if left_out:
            who = ", ".join(str(standing.claim.student) for standing in left_out[:20])
            advice = f"Send theirs from {self.out / 'feedback'} yourself."
            self.facts.remarks.append(f"The LMS can take no feedback file for {who}. {advice}")

    def _place_in_the_zip(self, standing: Standing) -> str:
        claim, sheet = standing.claim, self.facts.sheet
        if origin := next((work.origin for work in claim.works if work.origin.lms), None):
            return origin.feedback_name
        if sheet and sheet.lms == MOODLE and claim.entry and not claim.entry.teams:
            return Origin("", claim.entry.name, MOODLE, claim.entry.id).feedback_name
        return "" if sheet else Path(_page_name(standing)).name


def _page_name(standing: Standing) -> str:
    return page_name(standing.claim.student.id, bool(standing.claim.held))


def _as_a_team(member: Standing) -> Standing:
    claim = replace(member.claim, student=Student(member.parts[0].work.origin.name))
    parts = [replace(part, penalty=0) for part in member.parts]
    most = member.max_score - (member.quiz.worth if member.quiz else 0)
    return Standing(claim, parts, most)
