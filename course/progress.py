"""A student's progress across the course, and what to do next."""

import textwrap
from collections.abc import Iterator
from pathlib import Path

from autograder.catalogue import exercises
from autograder.grading import Result
from course import material
from course.saved_answers import NO_NOTEBOOK, NOT_ATTEMPTED, PASSED, saved_answers
from course.workspace import find_notebook

MARKS = {PASSED: "●", NOT_ATTEMPTED: "○", NO_NOTEBOOK: "○"}
WRONG = "✗"


def progress(folder: Path) -> Iterator[str]:
    """The lines of the report. Every notebook is replayed again."""
    lessons = material.lesson_names()
    saved = saved_answers(lessons, folder)
    verdicts = {name: state for lesson in lessons for name, state in saved[lesson].states.items()}
    width = max(map(len, lessons))
    for lesson in lessons:
        own = saved[lesson].states
        marks = " ".join(MARKS.get(verdict, WRONG) for verdict in own.values())
        yield f"{lesson:<{width}}  {list(own.values()).count(PASSED)} of {len(own)}  {marks}"
        problems = (
            _problem(name, verdict) for name, verdict in own.items() if verdict not in MARKS
        )
        yield from (f"    {problem}" for problem in dict.fromkeys(problems))
        for name, others in saved[lesson].stood_in.items():
            if others and own[name] == PASSED:
                yield f"    {name} passes with the reference in place of {', '.join(others)}."

    left = [name for name, verdict in verdicts.items() if verdict != PASSED]
    yield ""
    yield f"{len(verdicts) - len(left)} of {len(verdicts)} exercises pass, as last saved."
    yield "As in every check, the reference stood in for the pieces of earlier lessons."
    yield (
        _next_step(left[0], verdicts[left[0]], folder)
        if left
        else ("That is the whole course. To keep your answers as one file: decoder-course export")
    )


def _problem(name: str, verdict: str) -> str:
    return verdict if verdict[0].isupper() else f"{name} {verdict}."


def _next_step(name: str, verdict: str, folder: Path) -> str:
    lesson = exercises()[name].lesson
    path = find_notebook(lesson, folder)
    if path is None:
        return f'Next: get {lesson} with decoder-course start "{folder}"'
    shown = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
    if verdict == NOT_ATTEMPTED:
        return f"Next: write {name} in {shown}."
    return f'Next: fix {name}. To see what is wrong: decoder-course check "{shown}"'


def feedback_lines(result: Result) -> Iterator[str]:
    """What the grader's feedback page would say of one notebook."""
    if result.cause:
        yield f"Could not be graded. {result.cause}"
        return
    yield f"{result.lesson}: {result.score:g} of {result.max_score:g} points"
    for marks in result.by_exercise.values():
        for before, mark in zip([None, *marks], marks, strict=False):
            sign = "✓" if mark.passed else "✗" if mark.attempted else "○"
            yield f"{sign} {mark.grade_id}: {mark.score:g} of {mark.max_points:g}"
            if mark.message and (before is None or before.message != mark.message):
                yield textwrap.indent(mark.message, "    ")
            if mark.remark and (before is None or before.remark != mark.remark):
                yield f"    {mark.remark}"
    for question in result.written:
        state = "for a person to mark" if question.points is None else "not answered"
        yield f"{'✎' if question.text else '○'} {question.grade_id}: {state}"
    yield from (f"Note: {note}" for note in result.notes)
    yield from (f"Flagged for your instructor: {flag}" for flag in result.flags)
