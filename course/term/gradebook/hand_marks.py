"""What people typed in formgrader. Each entry is tied to its work, answer and maximum.

The tie is made when an entry is first seen, from the notebook that formgrader shows. From then on
the entry counts for whoever owns that work, such as each member of a team.
"""

import contextlib
import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path

from autograder.grading.results import Result, answer_digest
from course.term.gradebook.database import Submission

MARK, COMMENT = "mark", "comment"


@dataclass
class Tie:
    kind: str
    cell: str
    value: list  # the points and the extra credit, or the words
    work: str  # an `Origin.key`
    subject: str  # see `subjects`
    most: float = 0


@dataclass
class HandMarks:
    """All by their cells' names."""

    points: dict[str, float] = field(default_factory=dict)
    extra: dict[str, float] = field(default_factory=dict)
    comments: dict[str, str] = field(default_factory=dict)
    stale: dict[str, str] = field(default_factory=dict)  # why each of these does not count


def subjects(result: Result) -> dict[str, str]:
    """What a mark or a comment on each cell is about: an answer and, for a test, its verdict."""
    failed = [mark.grade_id for mark in result.marks if not mark.passed]
    return _subjects(result, result.answers, {q.grade_id: q.text for q in result.written}, failed)


def ties_in(submission: Submission) -> list[Tie]:
    """Those that are recorded, and whose entries are still as they were."""
    typed = _typed(submission)
    ties = (Tie(**stored) for stored in submission.note.get("ties", []))
    return [tie for tie in ties if typed.get((tie.kind, tie.cell)) == tie.value]


def tie_new_entries(
    submission: Submission,
    result: Result,
    work: str,
    maxima: Mapping[str, float],
    notebook: Path,
) -> dict[str, str]:
    """Record them in the submission's note, and give the result's subjects.

    `maxima` and `notebook` are those that formgrader shows.
    """
    now, note = subjects(result), submission.note

    @cache
    def shown() -> dict[str, str]:
        found = _shown(notebook, result) or now
        if "stamp" in note:
            return found
        # In a notebook that nbgrader wrote, the rest of an answer is in the cells around it.
        same = (q.grade_id for q in result.written if found[q.grade_id] == q.in_its_cell)
        return found | {name: now[name] for name in same}

    if result.marks and not result.answers:  # a result of format 1, which that notebook is of
        now = shown()
    points = {test.grade_id: test.max_points for test in result.marks}
    points |= {question.grade_id: question.max_points for question in result.written}
    asked = [name for name in note.get("asked", []) if submission.grades[name].needs_manual_grade]
    resolved = {(MARK, name) for name in note.get("asked", []) if name not in asked}
    ties = {(t.kind, t.cell): t for t in ties_in(submission) if (t.kind, t.cell) not in resolved}
    for (kind, name), value in _typed(submission).items():
        if (kind, name) not in ties and name in now:
            tie = ties[kind, name] = Tie(kind, name, value, note.get("work", work), shown()[name])
            if kind == MARK:  # formgrader allows no more than it shows
                tie.most = maxima[name] if (value[0] or 0) <= maxima[name] else points[name]
    note |= {"ties": [asdict(ties[key]) for key in sorted(ties)], "asked": asked}
    return now


def hand_marks(
    ties: Iterable[Tie], now: Mapping[str, str], points: Mapping[str, float]
) -> HandMarks:
    """From the ties to a student's works, and the `subjects` of the one that counts."""
    found, values = HandMarks(), defaultdict(set)
    for tie in sorted((t for t in ties if t.cell in now), key=lambda t: t.subject == now[t.cell]):
        name, is_current = tie.cell, tie.subject == now[tie.cell]
        if tie.kind == COMMENT:
            found.comments[name] = "On an earlier answer: " * (not is_current) + tie.value[0]
            continue
        mark, extra = tie.value[0] if points[name] else None, tie.value[1]
        if mark is None and extra is None:
            continue
        if not is_current:
            found.stale[name] = "its answer or its verdict has changed since"
        elif mark is not None and (tie.most != points[name] or mark > points[name]):
            found.stale[name] = (
                f"that was {mark:g} of {tie.most:g}, and it is worth {points[name]:g}"
            )
        else:
            values[name].add((mark, extra))
    for name, ((mark, extra), *others) in values.items():
        if others:
            found.stale[name] = "the members of the team have different ones"
        else:
            found.points |= {} if mark is None else {name: mark}
            found.extra |= {name: extra} if extra else {}
    return found


def _typed(submission: Submission) -> dict[tuple[str, str], list]:
    grades, comments = submission.grades.items(), submission.comments.items()
    found: dict[tuple[str, str], list] = {
        **{
            (MARK, name): [grade.manual_score, grade.extra_credit or None] for name, grade in grades
        },
        **{(COMMENT, name): [comment.manual_comment or None] for name, comment in comments},
    }
    return {key: value for key, value in found.items() if set(value) != {None}}


def _subjects(
    result: Result, code: Mapping[str, str], texts: Mapping[str, str], failed: list[str]
) -> dict[str, str]:
    """An instructor's own test may use any answer."""
    found = {**code, **{name: answer_digest(text) for name, text in texts.items()}}
    for mark in result.marks:
        answer = code.get(mark.exercise, " ".join(code[name] for name in sorted(code)))
        found[mark.grade_id] = f"{answer} {'fails' if mark.grade_id in failed else 'passes'}"
    return found


def _shown(notebook: Path, result: Result) -> dict[str, str] | None:
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        code, failed = dict.fromkeys(result.answers, ""), []
        texts = dict.fromkeys((question.grade_id for question in result.written), "")
        for cell in json.loads(notebook.read_bytes())["cells"]:
            about, source = cell["metadata"].get("nbgrader", {}), "".join(cell["source"])
            if (name := about.get("grade_id")) in texts:
                texts[name] = "" if about.get("task") else source
            elif about.get("solution"):
                code[name] = answer_digest(source)
            elif any(output["output_type"] == "error" for output in cell.get("outputs", [])):
                failed.append(name)
        return _subjects(result, code, texts, failed)
    return None
