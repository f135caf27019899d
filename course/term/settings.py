"""course.toml: the homeworks of a term, and the rules that they share."""

import difflib
import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time, tzinfo
from functools import cached_property
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from dateutil.tz import tzlocal

from autograder.errors import GradingError
from autograder.grading.scheme import Scheme
from course import material

FORMAT = 1
FILE, MARKS = "course.toml", "marks"
END_OF_DAY = time(23, 59, 59)
NAME = re.compile(r"\w[\w .-]{0,39}(?<![ .])")  # of a homework or a marker; files are named so
NUMBER = (int, float)
KINDS = {
    str: "text in quotes",
    list: "a list in [brackets]",
    dict: "a table",
    NUMBER: "a number, 0 or more",
    date: "a date and time with no quotes, such as 2026-10-12T23:59:00",
}


@dataclass(frozen=True)
class LatePolicy:
    """Each day begun costs a share of the points earned. After `max_days`, work earns nothing."""

    percent_per_day: float
    max_days: float | None = None

    def share_lost(self, days: int) -> float:
        is_too_late = self.max_days is not None and days > self.max_days
        return 1 if is_too_late else min(1, days * self.percent_per_day / 100)


@dataclass(frozen=True)
class Homework:
    """Some lessons that are handed in together, or one lesson that is graded by itself."""

    name: str
    lessons: tuple[str, ...]
    skip: tuple[str, ...] = ()
    due: datetime | None = None
    written: float | None = None
    quiz: float = 0
    weight: float | None = None
    column: str | None = None  # in Canvas's gradebook
    is_a_lesson: bool = False
    part_of: str = ""  # for a lesson, the homework whose points and dates it has

    def points(self, scheme: Scheme) -> dict[str, float]:
        """What each test and written question of one of its lessons is worth."""
        points = dict(scheme.points)
        if self.written is not None:
            points |= dict.fromkeys(scheme.questions, self.written)
        return points | dict.fromkeys(self.skipped(scheme), 0)

    def skipped(self, scheme: Scheme) -> list[str]:
        tests = [test.grade_id for test in scheme.tests if test.exercise in self.skip]
        return [name for name in scheme.points if name in self.skip or name in tests]


@dataclass(frozen=True)
class Course:
    """A course root, or else the installed course."""

    root: Path | None = None
    roster: Path | None = None
    zone: tzinfo = field(default_factory=tzlocal)
    markers: tuple[str, ...] = ("marker",)
    late: LatePolicy | None = None
    homeworks: dict[str, Homework] = field(default_factory=dict)

    @cached_property
    def sources(self) -> dict[str, Path]:
        """Each lesson's notebook with its answers."""
        folder = self.root / "source" if self.root else material.ROOT / "solutions"
        if not (sources := material.notebooks_in(folder)):
            raise GradingError(
                f"{self.root} has no lessons in source/. Make it with start --instructor."
            )
        return sources

    def homework(self, typed: str) -> Homework:
        """The homework of that name, or else the lesson as a homework of its own."""
        for name, homework in self.homeworks.items():
            if name.casefold() == typed.casefold():
                return homework
        lesson = self.lesson(typed, "homework or lesson" if self.homeworks else "lesson")
        holder = next((h for h in self.homeworks.values() if lesson in h.lessons), Homework("", ()))
        alone = replace(holder, name=lesson, lessons=(lesson,), quiz=0, column=None)
        return replace(alone, is_a_lesson=True, part_of=holder.name)

    def lesson(self, typed: str, kind: str = "lesson") -> str:
        """A lesson may be named by its number, as 5 or 05, or by its topic."""
        plain, names = Path(typed).name.lower().removesuffix(".ipynb"), list(self.sources)
        found = [name for name in names if name.lower() == plain] or [
            name for name in names if plain and plain.zfill(2) in name.lower().split("_", 1)
        ]
        if len(found) != 1:
            advice = _advice(plain, [*self.homeworks, *names])
            where = "" if self.root else " To grade a homework, go to its course root."
            raise GradingError(f"There is no {kind} {typed!r}. {advice}{where}")
        return found[0]

    def schemes(self, homework: Homework) -> list[Scheme]:
        sources = self.sources
        schemes = [Scheme(sources[lesson], self.root) for lesson in homework.lessons]
        known = [n for s in schemes for n in (*(test.exercise for test in s.tests), *s.points)]
        for name in [] if homework.is_a_lesson else homework.skip:
            if name not in known:
                problem = f"{homework.name} skips {name!r}, which is in none of its lessons."
                raise GradingError(f"{FILE}: {problem} {_advice(name, known)}")
        return schemes

    def moment(self, when: date) -> datetime:
        """A day stands for its end, and a time with no zone is in the course's."""
        exact = when if isinstance(when, datetime) else datetime.combine(when, END_OF_DAY)
        return exact.astimezone(self.zone) if exact.tzinfo else exact.replace(tzinfo=self.zone)


def find_root(*places: Path | None) -> Path | None:
    """The course root that the first of these paths lies in, or else the next."""
    for place in filter(None, places):
        for folder in (place.resolve(), *place.resolve().parents):
            marks = (folder / FILE, folder / "nbgrader_config.py")
            if (folder / "source").is_dir() and any(map(Path.is_file, marks)):
                return folder
    return None


def course_at(root: Path | None) -> Course:
    """The course that a command for a whole term means: at `root`, or around the working folder."""
    if not (root := root or find_root(Path())) or not (root / FILE).is_file():
        where = f"in {root}" if root else "here or above"
        raise GradingError(
            f"There is no {FILE} {where}. Go to your course root, or name it with --course. "
            "`decoder-course start ROOT --instructor` writes one."
        )
    return read_course(root)


def read_course(root: Path | None) -> Course:
    course = Course(root and root.resolve())
    if not course.root or not (path := course.root / FILE).exists():
        return course
    try:
        top = _Table(tomllib.loads(path.read_text(encoding="utf-8-sig")), "")
        return _course(top, course, course.root)
    except (GradingError, ValueError, OverflowError) as error:
        raise GradingError(f"Cannot use {path}. {error}") from error


def _course(top: "_Table", course: Course, root: Path) -> Course:
    if (version := top.take("format", NUMBER)) != FORMAT:
        later = "It needs a later release of decoder-course."
        raise GradingError(later if version else f"It must start with format = {FORMAT}.")
    if roster := top.take("roster", str):
        course = replace(course, roster=(root / roster).resolve())
    if zone := top.take("timezone", str):
        try:
            course = replace(course, zone=ZoneInfo(zone))
        except (KeyError, ValueError, OSError) as error:
            raise GradingError(f'{zone!r} is no time zone, such as "Asia/Kolkata".') from error
    if markers := top.take("markers", list):
        course = replace(course, markers=tuple(_names(markers, "marker")))
    if (late := top.take("late", dict)) is not None:
        rules = _Table(late, "late.")
        percent, days = rules.take("percent_per_day", NUMBER), rules.take("max_days", NUMBER)
        rules.finish()
        course = replace(course, late=LatePolicy(percent or 0, days))
    tables, homeworks = _Table(top.take("homework", dict) or {}, "homework."), {}
    for name in _names(list(tables.left), "homework"):
        homeworks[name] = _homework(
            name, _Table(tables.take(name, dict), f"homework.{name}."), course
        )
    top.finish()
    lessons = [lesson for homework in homeworks.values() for lesson in homework.lessons]
    if twice := [lesson for lesson in lessons if lessons.count(lesson) > 1]:
        raise GradingError(f"{twice[0]} is set twice. A lesson belongs to one homework.")
    return replace(course, homeworks=homeworks)


def _homework(name: str, table: "_Table", course: Course) -> Homework:
    due = table.take("due", date)
    homework = Homework(
        name,
        lessons=tuple(course.lesson(str(typed)) for typed in table.take("lessons", list) or []),
        skip=tuple(map(str, table.take("skip", list) or [])),
        due=due and course.moment(due),
        written=table.take("written", NUMBER),
        quiz=table.take("quiz", NUMBER) or 0,
        weight=table.take("weight", NUMBER),
        column=table.take("column", str),
    )
    table.finish()
    if not homework.lessons:
        raise GradingError(f'{name} needs its lessons, such as lessons = ["04", "05"].')
    return homework


class _Table:
    """A table of the file. A key that nobody takes is a slip, which could change marks."""

    def __init__(self, values: dict[str, Any], prefix: str) -> None:
        self.left, self.prefix = dict(values), prefix
        self.known: list[str] = []

    def take(self, key: str, kind: Any) -> Any:
        self.known.append(key)
        value = self.left.pop(key, None)
        is_sound = isinstance(value, kind) and not isinstance(value, bool)
        if value is not None and not (is_sound and (kind is not NUMBER or 0 <= value < 10**6)):
            raise GradingError(f"{self.prefix}{key} must be {KINDS[kind]}, not {value!r}.")
        return value

    def finish(self) -> None:
        for key in self.left:
            raise GradingError(f"{self.prefix}{key} means nothing. {_advice(key, self.known)}")


def _names(names: list[Any], kind: str) -> list[str]:
    folded = [str(name).casefold() for name in names]
    for name in map(str, names):
        if not NAME.fullmatch(name) or folded.count(name.casefold()) > 1:
            raise GradingError(f"Each {kind} needs a plain name of its own, and {name!r} is none.")
    return list(map(str, names))


def _advice(typed: str, known: Iterable[str]) -> str:
    names = list(dict.fromkeys(known))
    nearest = difflib.get_close_matches(typed, names, n=1)
    return f"Did you mean {nearest[0]}?" if nearest else f"There are: {', '.join(names)}."
