"""Whose marks have moved since the last run, and why."""

from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

from autograder.grading.results import Result
from course.term.kept import Kept
from course.term.standing import Standing
from course.term.tables import shown

MOST_REMEMBERED = 2_000
#: The parts of a mark, as a change in each is told.
NUMBERS = {
    "tests": "the tests' points went",
    "written": "the written marks went",
    "quiz": "the quiz's points went",
    "by hand": "formgrader's changes went",
    "penalty": "the late penalty went",
    "adjust": "the adjustment went",
    "set": "the score in exceptions.csv went",
    "max": "the maximum went",
}


@dataclass
class Change:
    student: str
    name: str
    old: float | None
    new: float | None
    why: str
    when: str
    was_final: bool

    @property
    def is_a_fall(self) -> bool:
        return self.old is not None and (self.new or 0) < self.old


class Changes:
    """`latest` are this run's, and `earlier` those before it, the newest first."""

    def __init__(self, standings: list[Standing], kept: Kept, of_format_1: list[Result]) -> None:
        self.kept = kept
        self.now = {standing.claim.student.id: _parts(standing) for standing in standings}
        before = kept.get("marks") or {r.student: {"score": r.score} for r in of_format_1}
        when = datetime.now().isoformat(" ", "minutes")
        names = {standing.claim.student.id: standing.claim.student.name for standing in standings}
        self.latest = []
        for student in sorted({*before, *self.now}) if before else []:
            old, new = before.get(student, {}), self.now.get(student, {})
            has_another_status = "status" in old and old["status"] != new.get("status")
            if old.get("score") != new.get("score") or (has_another_status and new):
                change = Change(
                    student=student,
                    name=names.get(student, ""),
                    old=old.get("score"),
                    new=new.get("score"),
                    why=_why(old, new),
                    when=when,
                    was_final=old.get("final", False),
                )
                self.latest.append(change)
        self.earlier = [Change(**change) for change in kept.get("marks", "changes") or []]

    def keep(self) -> None:
        self.kept.put("marks", "", self.now)
        history = (self.latest + self.earlier)[:MOST_REMEMBERED]
        self.kept.put("marks", "changes", list(map(asdict, history)))


def _parts(standing: Standing) -> dict[str, Any]:
    results = [part.result for part in standing.counted]
    marks = [mark for result in results for mark in result.marks]
    numbers = {
        "tests": sum(mark.points for mark in marks),
        "written": sum(q.points or 0 for result in results for q in result.written),
        "by hand": sum(m.score - m.points for m in marks) + sum(r.adjustment for r in results),
        "quiz": standing.quiz_points,
        "penalty": standing.penalty,
        "adjust": standing.allowance.adjust,
        "set": standing.allowance.score,
        "max": standing.max_score,
    }
    works = sorted({part.work.id for part in standing.parts})
    about: dict[str, Any] = {"score": standing.score, "status": standing.status, "works": works}
    about["names"] = sorted({part.work.origin.label for part in standing.parts})
    about["final"] = standing.is_final
    return about | {name: shown(value) or "none" for name, value in numbers.items()}


def _why(old: dict[str, Any], new: dict[str, Any]) -> str:
    if not new:
        return "No longer among the students."
    if old and "status" not in old:
        return "Graded by a new release."
    reasons = []
    if old.get("names") and new["names"] and not set(old["names"]) & set(new["names"]):
        reasons.append(f"it now comes from {' and '.join(new['names'])}")
    elif new["works"] and old.get("works") != new["works"]:
        reasons.append("new work was handed in")
    if old and old["status"] != new["status"]:
        reasons.append(f"it was {old['status']}, and is now {new['status']}")
    elif old:
        old = dict.fromkeys(NUMBERS, "none") | old
        moved = (name for name in NUMBERS if old[name] != new[name])
        reasons += [f"{NUMBERS[name]} from {old[name]} to {new[name]}" for name in moved]
    words = "; ".join(reasons) or "newly among the students"
    return f"{words[0].upper()}{words[1:]}."
