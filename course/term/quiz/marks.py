"""Each student's points in the quiz. They are derived from the key on every reading."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from autograder.errors import GradingError
from course.term.markers import MOST_FAULTS
from course.term.quiz.key import EXCUSED, Entry, key_sheets
from course.term.quiz.papers import FOLDER, Paper, read_papers
from course.term.roster import Roster, login_key

#: What a spreadsheet leaves of a long number, or of letters that its encoding lacks.
SPOILT = re.compile(r"\d([.,]\d+)?[Ee]\+\d+|.*\?.*")


@dataclass
class QuizMark:
    """What is typed for one paper. With no paper, nothing is."""

    worth: float  # by course.toml. The paper's own points are scaled to it.
    paper: Paper | None = None
    typed: dict[int, float] = field(default_factory=dict)  # by the question's place
    comments: dict[int, str] = field(default_factory=dict)
    absence: str = ""  # ABSENT or EXCUSED
    where: str = ""
    flag: str = ""

    @property
    def is_excused(self) -> bool:
        return self.absence == EXCUSED

    @property
    def points(self) -> float:
        return self._scaled(sum(self.typed.values()))

    @property
    def awaiting(self) -> float:
        """A blank is not a 0."""
        if self.absence or not self.paper:
            return 0 if self.absence else self.worth
        items = enumerate(self.paper.items)
        return self._scaled(sum(item.max_points for n, item in items if n not in self.typed))

    def _scaled(self, points: float) -> float:
        return round(points * self.worth / self.paper.max_points, 6) if self.paper else 0


class Quiz:
    """The papers in a folder of marks, and what the markers have typed. Nothing is written."""

    def __init__(self, out: Path, worth: float, roster: Roster, is_complete: bool) -> None:
        """A `roster` that is only those who handed work in is not complete."""
        self.folder, self.worth = out / FOLDER, worth
        self.roster, self.is_complete = roster, is_complete
        self.papers = read_papers(self.folder)
        self.marks: dict[str, QuizMark] = {}  # by the student's id
        self.in_use: set[str] = set()  # the codes of the papers for which anything is typed
        self.remarks: list[str] = []
        faults, entries = [], defaultdict(list)
        for sheet in key_sheets(self.folder):
            for row in sheet.rows:
                try:
                    if entry := sheet.entry(row, self.papers):
                        entries[entry.paper.code].append(entry)
                except GradingError as error:
                    faults.append(str(error))
        for own in entries.values():
            try:
                self._take(own)
            except GradingError as error:
                faults.append(str(error))
        if faults:
            raise GradingError("\n".join([*faults[:MOST_FAULTS], "No mark was changed."]))

    def mark(self, student: str) -> QuizMark:
        return self.marks.get(student) or QuizMark(self.worth)

    def owner(self, paper: Paper) -> str | None:
        """The student that it was made for, by the id that they have now."""
        found = [] if paper.is_spare else self.roster.find(paper.student)
        return found[0].id if len(found) == 1 else None

    def _take(self, entries: list[Entry]) -> None:
        """All the rows of one paper, from every copy of the key."""
        paper, mark = entries[0].paper, self._mark(entries)
        renamed = [entry for entry in entries if _is_renamed(entry)]
        if renamed or mark.where or mark.comments:
            self.in_use.add(paper.code)
        if not mark.where:
            return
        owner = self.owner(paper)
        if not self.is_complete and (
            new := [e for e in renamed if not self.roster.find(e.student)]
        ):
            self.remarks.append(f"{new[0].where}: Nothing was handed in as {new[0].student}.")
            return
        if student := self._named(renamed) or owner:
            if owner and student != owner:
                mark.flag = f"The quiz's points are from the paper of {owner}, {paper.code}."
            self._give(student, mark)
        elif paper.is_spare:
            problem = f"{paper.student} has points. Type its student's id in place of that name."
            raise GradingError(f"{mark.where}: {problem}")
        else:
            self.remarks.append(
                f"{mark.where}: {paper.student} is not among the students, so their points count "
                "for nobody. If they have another id now, type it there."
            )

    def _mark(self, entries: list[Entry]) -> QuizMark:
        mark = QuizMark(self.worth, entries[0].paper)
        first: dict[int, Entry] = {}
        for entry in entries:
            if entry.comment not in (before := mark.comments.get(entry.place, "")):
                mark.comments[entry.place] = f"{before}\n\n{entry.comment}".strip()
            if entry.points is None:
                continue
            first.setdefault(entry.place, entry)
            for other in first.values():
                is_a_word = isinstance(entry.points, str) or isinstance(other.points, str)
                if other.points != entry.points and (is_a_word or other.place == entry.place):
                    problem = f"disagree on paper {entry.paper.code}. Change or clear one."
                    raise GradingError(f"{other.where} and {entry.where} {problem}")
            mark.where = mark.where or entry.where
            if isinstance(entry.points, str):
                mark.absence = entry.points
            else:
                mark.typed[entry.place] = entry.points
        return mark

    def _named(self, renamed: list[Entry]) -> str | None:
        """The student whom a marker has given the paper to."""
        named: dict[str, Entry] = {}
        for entry in renamed:
            if len(found := self.roster.find(entry.student)) != 1:
                count = "More than one student" if found else "No student"
                problem = f"{count} has the id, email address or name {entry.student!r}."
                raise GradingError(f"{entry.where}: {problem}")
            named.setdefault(found[0].id, entry)
        if len(named) > 1:
            places = " and ".join(entry.where for entry in named.values())
            raise GradingError(
                f"{places} give paper {renamed[0].paper.code} to different students."
            )
        return next(iter(named), None)

    def _give(self, student: str, mark: QuizMark) -> None:
        """One who was absent may sit another paper later. That one then counts."""
        other = self.marks.setdefault(student, mark)
        if other is mark or (other.typed and not mark.typed):
            return
        if other.typed or (not mark.typed and other.absence != mark.absence):
            problem = f"mark two papers of {student}. Clear the points of one."
            raise GradingError(f"{other.where} and {mark.where} {problem}")
        self.marks[student] = mark


def _is_renamed(entry: Entry) -> bool:
    typed, printed = entry.student, entry.paper.student
    is_spoilt = not entry.paper.is_spare and SPOILT.fullmatch(typed)
    return bool(typed) and login_key(typed) != login_key(printed) and not is_spoilt
