"""The feedback pages and the class report. Every value is escaped, and nothing is fetched."""

import re
import statistics
import textwrap
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from urllib.parse import quote

import jinja2
from markupsafe import Markup, escape

from autograder.grading.results import GradingError, Mark, Result, file_name
from autograder.grading.summary import Summary, number
from decoder_course.files import write_whole


def feedback_path(student: str, out: Path) -> Path:
    return out / "feedback" / f"{file_name(student)}.html"


def write_feedback(result: Result, out: Path) -> None:
    page = _templates().get_template("feedback.html")
    text = page.render(result=result, exercises=_by_exercise(result))
    write_whole(feedback_path(result.student, out), text)


def write_report(summary: Summary, out: Path) -> None:
    """Write grades.csv and report.html, each even if the other cannot be written."""
    page = _templates().get_template("report.html").render(summary=summary, statistics=statistics)
    problems = []
    for name, text in {"grades.csv": summary.table(), "report.html": page}.items():
        try:
            write_whole(out / name, text)
        except OSError as error:
            problems.append(f"Cannot write {error.filename}: {error.strerror}.")
            if isinstance(error, PermissionError):
                problems.append("If it is open in Excel or another program, close it.")
    if problems:
        raise GradingError(" ".join([*problems, "All else is written: run `grade` again."]))


def feedback_lines(result: Result) -> Iterator[str]:
    """What the feedback page says, for a terminal."""
    if result.cause:
        yield f"Could not be graded. {result.cause}"
        return
    yield f"{result.lesson}: {number(result.score)} of {number(result.max_score)} points"
    for marks in _by_exercise(result).values():
        for before, mark in zip([None, *marks], marks, strict=False):
            sign = "✓" if mark.passed else "✗" if mark.attempted else "○"
            yield f"{sign} {mark.grade_id}: {number(mark.score)} of {number(mark.max_points)}"
            if mark.message and (before is None or before.message != mark.message):
                yield textwrap.indent(mark.message, "    ")
            if mark.remark and (before is None or before.remark != mark.remark):
                yield f"    {mark.remark}"
    for question in result.written:
        state = "for a person to mark" if question.points is None else "not answered"
        yield f"{'✎' if question.text else '○'} {question.grade_id}: {state}"
    yield from (f"Note: {note}" for note in result.notes)
    yield from (f"Flagged for your instructor: {flag}" for flag in result.flags)


def _by_exercise(result: Result) -> dict[str, list[Mark]]:
    found: dict[str, list[Mark]] = {}
    for mark in result.marks:
        found.setdefault(mark.exercise, []).append(mark)
    return found


def _with_code(words: str) -> Markup:
    """Text in which `backticks` mark code."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(words))))


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.filters |= {"number": number, "with_code": _with_code}
    templates.filters["link"] = lambda student: quote(feedback_path(student, Path()).as_posix())
    return templates
