"""A student's progress across the course, and what to do next."""

import textwrap
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from autograder.catalogue import exercises
from autograder.grading import Result
from autograder.notebooks import UnreadableNotebook
from course import material, routes
from course.handouts.notices import in_words
from course.handouts.terms import Terms, terms_of
from course.saved_answers import NO_NOTEBOOK, NOT_ATTEMPTED, PASSED, Saved, saved_answers
from course.workspace import find_notebook

SKIPPED = "not for marks"
MARKS = {PASSED: "●", NOT_ATTEMPTED: "○", NO_NOTEBOOK: "○", SKIPPED: "–"}
WRONG = "✗"


def progress(folder: Path) -> Iterator[str]:
    """The lines of the report. Every notebook is replayed again."""
    lessons = material.lesson_names()
    saved = saved_answers(lessons, folder)
    states = {lesson: _states(saved[lesson], find_notebook(lesson, folder)) for lesson in lessons}
    verdicts = {n: state for own in states.values() for n, state in own.items() if state != SKIPPED}
    width = max(map(len, lessons))
    titles = {own[0]: title for title, own in routes.parts(lessons).items()}
    for lesson in lessons:
        if lesson in titles:
            yield from [titles[lesson]] if lesson == lessons[0] else ["", titles[lesson]]
        own = states[lesson]
        marks = " ".join(MARKS.get(verdict, WRONG) for verdict in own.values())
        counted = [verdict for verdict in own.values() if verdict != SKIPPED]
        yield f"{lesson:<{width}}  {counted.count(PASSED)} of {len(counted)}  {marks}"
        if skipped := [name for name in own if own[name] == SKIPPED]:
            yield f"    Not for marks: {', '.join(skipped)}."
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
    short = routes.short_route(lessons)
    on_short = [state for name, state in verdicts.items() if exercises()[name].lesson in short]
    yield f"The short route is {routes.SHORT_ROUTE}: {on_short.count(PASSED)} of {len(on_short)}."
    yield "As in every check, the reference stood in for the pieces of earlier lessons."
    if not left:
        yield "That is the whole course. To keep your answers as one file: decoder-course export"
        return
    unbegun = {NOT_ATTEMPTED, NO_NOTEBOOK, SKIPPED}
    route = routes.route_taken(lessons, [n for n in lessons if {*states[n].values()} - unbegun])
    ahead = [name for name in left if exercises()[name].lesson in route]
    if not ahead:
        yield routes.FINISHED
    first = (ahead or left)[0]
    yield _next_step(first, verdicts[first], folder)


def _states(saved: Saved, notebook: Path | None) -> dict[str, str]:
    """The state of each answer. In a handed-out notebook, only the parts for marks count."""
    states = dict(saved.states)
    with suppress(UnreadableNotebook):
        if terms := notebook and terms_of(notebook):
            for name in states:
                parts = [part for part in exercises()[name].parts if terms.for_marks(name, part)]
                if all(f"{name}-{part}" in saved.passed for part in parts):
                    states[name] = PASSED if parts else SKIPPED
    return states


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


def feedback_lines(result: Result, terms: Terms | None = None) -> Iterator[str]:
    """What the grader's feedback page would say of one notebook."""
    if result.cause:
        yield f"Could not be graded. {result.cause}"
        return
    homework, skipped = (f" in {terms.homework}", terms.skipped) if terms else ("", [])
    yield f"{result.lesson}: {result.score:g} of {result.max_score:g} points{homework}"
    for marks in result.by_exercise.values():
        before = None
        for mark in marks:
            if mark.grade_id in skipped:
                outcome = "passes" if mark.passed else "does not pass" if mark.attempted else ""
                yield f"– {mark.grade_id}: {SKIPPED}{outcome and f' (it {outcome})'}"
                continue
            sign = "✓" if mark.passed else "✗" if mark.attempted else "○"
            yield f"{sign} {mark.grade_id}: {mark.score:g} of {mark.max_points:g}"
            if mark.message and (before is None or before.message != mark.message):
                yield textwrap.indent(mark.message, "    ")
            if mark.remark and (before is None or before.remark != mark.remark):
                yield f"    {mark.remark}"
            before = mark
    for question in result.written:
        state = "for a person to mark" if question.points is None else "not answered"
        worth = f", worth {in_words(question.max_points)}" if terms else ""
        if question.grade_id in skipped:
            yield f"– {question.grade_id}: {SKIPPED}"
        else:
            yield f"{'✎' if question.text else '○'} {question.grade_id}: {state}{worth}"
    yield from (f"Note: {note}" for note in result.notes)
    yield from (f"Flagged for your instructor: {flag}" for flag in result.flags)
