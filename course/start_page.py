"""The start page and the glossary in a student's folder, and the lesson that they were last in.

Progress is read from the outputs that the check cells were saved with. Nothing is run.
"""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from autograder.notebooks import UnreadableNotebook, extract, parse_notebook, read_notebook
from autograder.notebooks.format import digest
from autograder.notebooks.plan import checked_by
from course import material, routes
from course.handouts.terms import terms_in
from course.workspace import find_notebook
from decoder_course.files import write_whole

PASSED, BEGUN, NOT_BEGUN, SKIPPED = "●", "◐", "○", "–"
SIGNATURE = "<!-- Written by decoder-course, which leaves it alone once you edit it. {} -->\n"
LEGEND = f"""{PASSED} passed its checks, {BEGUN} begun, {NOT_BEGUN} not begun.

This page shows your notebooks as they were last saved. If its tab was already open, choose
**File > Reload Markdown File from Disk**. To run every check again, type `decoder-course check`
in a terminal.
"""


@dataclass
class Lesson:
    """One row of the page."""

    title: str
    path: Path | None
    marks: dict[str, str] = field(default_factory=dict)  # by exercise; empty if it cannot be read
    worked_on: float = 0  # when it was last saved, unless it is still as it was given

    @property
    def is_begun(self) -> bool:
        """Whether any answer has been written."""
        return bool({PASSED, BEGUN} & {*self.marks.values()})


def refresh(folder: Path) -> list[Path]:
    """Write the pages. Return those that were left alone, because they are the student's own."""
    left = []
    pages = {material.START_PAGE: "\n".join(_page(folder))}
    with suppress(FileNotFoundError):  # a course need not have one
        pages[material.GLOSSARY] = material.glossary_path().read_text(encoding="utf-8")
    for name, text in pages.items():
        path, signed = folder / name, SIGNATURE.format(digest(text)) + text
        with suppress(OSError):  # the lessons work without these pages
            old = path.read_text(encoding="utf-8", errors="replace") if path.exists() else None
            if old is not None and not _is_unedited(old):
                left.append(path)
            elif old != signed:
                write_whole(path, signed, replace=old is not None)
    return left


def last_worked_on(folder: Path) -> Path | None:
    """The lesson that the student saved last, if they have saved any."""
    latest = max(_lessons(folder).values(), key=lambda lesson: lesson.worked_on)
    return latest.path if latest.worked_on else None


def _is_unedited(page: str) -> bool:
    first, _, rest = page.partition("\n")
    return f"{first}\n" == SIGNATURE.format(digest(rest))


def _page(folder: Path) -> Iterator[str]:
    lessons = _lessons(folder)
    short = [lessons[name] for name in routes.short_route(list(lessons))]
    yield "# Build a Transformer decoder\n"
    yield f"{_count(lessons.values())} exercises pass. {_next_step(lessons, folder)}\n"
    yield (
        f"Take the lessons in order, or take the **short route** to GPT: {routes.SHORT_ROUTE}. "
        f"Of its exercises, {_count(short)} pass.\n"
    )
    yield f"The [glossary]({material.GLOSSARY}) explains the field's terms.\n"
    for title, names in routes.parts(list(lessons)).items():
        yield f"## {title}\n"
        yield "| Lesson | Passed | Exercises |\n|:--|:--|:--|"
        yield from (_row(lessons[name], folder) for name in names)
        yield ""
    has_skipped = any(SKIPPED in lesson.marks.values() for lesson in lessons.values())
    yield f"{SKIPPED} not for marks, " * has_skipped + LEGEND


def _count(lessons: Iterable[Lesson]) -> str:
    marks = [mark for lesson in lessons for mark in lesson.marks.values() if mark != SKIPPED]
    return f"{marks.count(PASSED)} of {len(marks)}"


def _row(lesson: Lesson, folder: Path) -> str:
    count = _count([lesson]).replace(" ", "&nbsp;") if lesson.marks else ""
    listed = " &ensp; ".join(f"{mark}&nbsp;`{name}`" for name, mark in lesson.marks.items())
    trouble = "Its notebook cannot be read." if lesson.path else "Run `decoder-course start`."
    return f"| {_link(lesson, folder)} | {count} | {listed or trouble} |"


def _next_step(lessons: dict[str, Lesson], folder: Path) -> str:
    """The first open exercise on their route from the lesson that was saved last, or else any."""
    names = list(lessons)
    last = max(names, key=lambda name: lessons[name].worked_on)
    route = routes.route_taken(names, [name for name in names if lessons[name].is_begun])
    route = route if last in route else names
    for name in sorted(names, key=lambda name: (name not in route, name < last)):
        lesson = lessons[name]
        if left := [each for each, mark in lesson.marks.items() if mark in (BEGUN, NOT_BEGUN)]:
            finished = "" if name in route else f"{routes.FINISHED} "
            return f"{finished}**Next:** `{left[0]}`, in {_link(lesson, folder)}."
    return "To keep your answers as one file, type `decoder-course export` in a terminal."


def _link(lesson: Lesson, folder: Path) -> str:
    if lesson.path is None:
        return lesson.title
    return f"[{lesson.title}]({quote(lesson.path.relative_to(folder).as_posix())})"


def _lessons(folder: Path) -> dict[str, Lesson]:
    return {name: _lesson(name, folder) for name in material.lesson_names()}


def _lesson(name: str, folder: Path) -> Lesson:
    given, path = read_notebook(material.lesson_path(name)), find_notebook(name, folder)
    lesson = Lesson(material.title(given.cells[0].source), None)
    if path is None or not path.is_relative_to(folder):
        return lesson
    lesson.path = path
    with suppress(OSError, UnreadableNotebook):
        data = path.read_bytes()
        own, terms, stored = parse_notebook(data), terms_in(data), json.loads(data)["cells"]
        outputs = json.dumps([cell.get("outputs") for cell in stored])
        passed = set(re.findall(r'"(\w+)(?: \((\w+)\))?: passed"', outputs))
        checks = [checked_by(test) for test in given.with_role("test")]
        for exercise, answer in extract(own, given).answers.items():
            parts = [part or "" for checked, part in checks if checked == exercise]
            parts = [part for part in parts if not terms or terms.for_marks(exercise, part)]
            if not parts:
                lesson.marks[exercise] = SKIPPED
            elif answer.is_stub:
                lesson.marks[exercise] = NOT_BEGUN
            else:
                has_passed = all({(exercise, part), (exercise, "")} & passed for part in parts)
                lesson.marks[exercise] = PASSED if has_passed else BEGUN
        has_run = any(cell.get("execution_count") or cell.get("outputs") for cell in stored)
        if has_run or lesson.is_begun:
            lesson.worked_on = path.stat().st_mtime
    return lesson
