"""What people typed in formgrader. Each entry is tied to the answer and the maximum that they saw.

The tie is made when an entry is first seen, from the notebook that formgrader shows.
"""

import contextlib
import json
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from autograder.grading.results import Result, answer_digest
from course.term.gradebook.database import Submission

REWRITTEN = "its answer or its verdict has changed since"


@dataclass
class HandMarks:
    """All by their cells' names."""

    points: dict[str, float] = field(default_factory=dict)
    extra: dict[str, float] = field(default_factory=dict)
    comments: dict[str, str] = field(default_factory=dict)
    stale: dict[str, str] = field(default_factory=dict)  # why each of these does not count

    @classmethod
    def shared_by(cls, team: list["HandMarks"]) -> "HandMarks":
        """What was typed for any member of a team, unless another member has something else."""

        def agreed(each: list[dict[str, Any]]) -> dict[str, Any]:
            pairs = {pair for given in each for pair in given.items()}
            names = Counter(name for name, _ in pairs)
            return {name: value for name, value in pairs if names[name] == 1}

        return cls(
            *(
                agreed([getattr(own, kind) for own in team])
                for kind in ("points", "extra", "comments")
            )
        )


def hand_marks(
    submission: Submission,
    result: Result,
    points: Mapping[str, float],
    maxima: Mapping[str, float],
    notebook: Path,
) -> HandMarks:
    """`maxima` are those that formgrader shows. New ties go into the submission's note."""
    now = _subjects(result, result.answers, {q.grade_id: q.text for q in result.written}, None)

    @cache
    def shown() -> dict[str, str]:
        found = _shown(notebook, result) or now
        if "stamp" in submission.note:
            return found
        # In a notebook that nbgrader wrote, the rest of an answer is in the cells around it.
        same = (q.grade_id for q in result.written if found[q.grade_id] == q.in_its_cell)
        return found | {name: now[name] for name in same}

    if result.marks and not result.answers:  # a result of format 1, which that notebook is of
        now = shown()
    found, ties = HandMarks(), {}
    for name, grade in submission.grades.items():
        value = [grade.manual_score, grade.extra_credit or None]
        if value == [None, None] or name not in now:
            continue
        tie = submission.note.get("marks", {}).get(name)
        is_confirmed = name in submission.note.get("stale", []) and not grade.needs_manual_grade
        if not tie or tie["value"] != value or is_confirmed:
            most = maxima[name] if (grade.manual_score or 0) <= maxima[name] else points[name]
            tie = {"value": value, "subject": shown()[name], "most": most}
        ties[name], mark = tie, grade.manual_score if points[name] else None
        if tie["subject"] != now[name] and (mark is not None or grade.extra_credit):
            found.stale[name] = REWRITTEN
        elif mark is not None and (tie["most"] != points[name] or mark > points[name]):
            found.stale[name] = (
                f"that was {mark:g} of {tie['most']:g}, and it is worth {points[name]:g}"
            )
        else:
            found.points |= {} if mark is None else {name: mark}
            found.extra |= {name: grade.extra_credit} if grade.extra_credit else {}

    said = {}
    for name, comment in submission.comments.items():
        if (words := comment.manual_comment) and name in now:
            old = submission.note.get("comments", {}).get(name, [None])
            said[name] = old if old[0] == words else [words, shown()[name]]
            is_current = said[name][1] == now[name]
            found.comments[name] = words if is_current else f"On an earlier answer: {words}"
    submission.note |= {
        "marks": ties,
        "comments": said,
        "stale": sorted(found.stale.keys() & set(submission.note.get("stale", []))),
    }
    return found


def _subjects(
    result: Result, code: Mapping[str, str], texts: Mapping[str, str], failed: Iterable[str] | None
) -> dict[str, str]:
    """What a mark or a comment on each cell is about. An instructor's test may use any answer."""
    failed = {m.grade_id for m in result.marks if not m.passed} if failed is None else set(failed)
    found = {**code, **{name: answer_digest(text) for name, text in texts.items()}}
    for mark in result.marks:
        answer = code.get(mark.exercise, " ".join(code[name] for name in sorted(code)))
        found[mark.grade_id] = f"{answer} {'fails' if mark.grade_id in failed else 'passes'}"
    return found


def _shown(notebook: Path, result: Result) -> dict[str, str] | None:
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        code, texts, failed = dict.fromkeys(result.answers, ""), {}, []
        questions = {question.grade_id for question in result.written}
        for cell in json.loads(notebook.read_bytes())["cells"]:
            about, source = cell["metadata"].get("nbgrader", {}), "".join(cell["source"])
            if (name := about.get("grade_id")) in questions:
                texts[name] = "" if about.get("task") else source
            elif about.get("solution"):
                code[name] = answer_digest(source)
            elif any(output["output_type"] == "error" for output in cell.get("outputs", [])):
                failed.append(name)
        return _subjects(result, code, dict.fromkeys(questions, "") | texts, failed)
    return None
