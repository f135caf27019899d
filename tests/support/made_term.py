"""A term that is told as plain facts, with the marks that they give worked out independently.

The calculation here uses none of the product's code. It knows only which test cells each edit of
an answer fails, and the rules in docs/term.md.
"""

import math
import random
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from fractions import Fraction
from functools import cache

from tests.support import classroom, notebooks, term

LESSONS = {
    "hw1": ["01_tokens"],
    "hw2": ["04_attention", "05_masks"],
    "hw3": ["02_embedding", "03_positions"],
    "hw4": ["07_add_norm"],
}
WEIGHTS = {"hw1": 10, "hw2": 40, "hw3": 30, "hw4": 20}
MARKERS = ["marker-a", "marker-b", "marker-c"]


@cache
def worth(lesson):
    return notebooks.points(lesson)


def exercises(lesson):
    return list(dict.fromkeys(name.partition("-")[0] for name in worth(lesson)))


@cache
def rubric_size(lesson):
    source = notebooks.material.solution_path(lesson).with_suffix(".py").read_text("utf-8")
    return source.partition("**Rubric.**")[2].partition("# %%")[0].count("\n# - ")


@dataclass(frozen=True)
class Notebook:
    """`broken` names an exercise that is left undefined. The essay says what it deserves."""

    lesson: str
    broken: str = ""
    essay: str = ""

    def saved(self):
        made = classroom.solved(
            self.lesson, **{self.broken: f"{self.broken} = None"} if self.broken else {}
        )
        for cell in made.cells:
            if cell.metadata.decoder_course.role == "written" and self.essay:
                cell.source = self.essay
        return classroom.saved(made)


def some_notebook(rng, lesson):
    ticks = "".join(rng.choice("011") for _ in range(rubric_size(lesson)))
    essay = f"Answer {rng.randrange(10**6)} deserves {ticks}" if rng.random() < 0.9 else ""
    return Notebook(lesson, rng.choice(["", "", *exercises(lesson)]), essay)


def judge(answer):
    return list(answer.rpartition(" ")[2]), "Read."


@dataclass
class Homework:
    name: str
    lessons: list
    due: datetime
    written: int = 3
    skip: list = field(default_factory=list)
    notebooks: dict = field(default_factory=dict)  # by student number, and then by lesson
    times: dict = field(default_factory=dict)
    in_moodle: dict = field(default_factory=dict)  # extensions
    extended: dict = field(default_factory=dict)  # those in exceptions.csv
    adjust: dict = field(default_factory=dict)
    excused: set = field(default_factory=set)
    downloads: int = 0

    def hand_in(self, rng, student, days_late=0):
        self.notebooks[student] = {lesson: some_notebook(rng, lesson) for lesson in self.lessons}
        self.times[student] = self.due + timedelta(days=days_late, minutes=-rng.randrange(1, 900))

    def counts(self, name):
        return name not in self.skip and name.partition("-")[0] not in self.skip

    @property
    def max_score(self):
        tests = [p for lesson in self.lessons for n, p in worth(lesson).items() if self.counts(n)]
        return sum(tests) + self.written * len(self.lessons)

    def score(self, student):
        """With every essay marked. None for work that is missing or excused."""
        if student in self.excused or student not in self.notebooks:
            return None
        earned = Fraction(0)
        for lesson, own in self.notebooks[student].items():
            for name, points in worth(lesson).items():
                earned += (
                    points if self.counts(name) and name.partition("-")[0] != own.broken else 0
                )
            earned += Fraction(
                own.essay.rpartition(" ")[2].count("1") * self.written, rubric_size(lesson)
            )
        granted = [dates[student] for dates in (self.in_moodle, self.extended) if student in dates]
        days = max(
            0, math.ceil((self.times[student] - max(granted, default=self.due)) / timedelta(days=1))
        )
        share = Fraction(10 - days, 10) if days <= 3 else 0
        return max(0, earned * share + Fraction(self.adjust.get(student, 0)))


class Term:
    def __init__(self, size, lessons=LESSONS):
        self.students = range(1, size + 1)
        self.homeworks = {
            name: Homework(name, own, term.DUE + timedelta(weeks=number))
            for number, (name, own) in enumerate(lessons.items())
        }

    def name(self, student):
        return "Student Twin" if student <= 2 else f"Élève {student}"

    def total(self, student):
        counted = [h for h in self.homeworks.values() if student not in h.excused]
        if all(homework.score(student) is None for homework in counted):
            return None
        points = sum(
            WEIGHTS[h.name] * (h.score(student) or 0) / Fraction(h.max_score) for h in counted
        )
        return float(100 * points / sum(WEIGHTS[homework.name] for homework in counted))

    def write_settings(self, root):
        roster = [(*self.name(n).split(), f"s{n}@example.org", "") for n in self.students]
        root.write(
            "participants.csv",
            term.to_csv([("First name", "Last name", "Email address", "Groups"), *roster]),
        )
        lines = ["format = 1", 'roster = "participants.csv"', 'timezone = "Asia/Kolkata"']
        lines += [f"markers = {MARKERS}", "late = { percent_per_day = 10, max_days = 3 }"]
        rows = [["student", "homework", "due", "adjust", "excused", "reason"]]
        for h in self.homeworks.values():
            lines += [f"[homework.{h.name}]", f"lessons = {h.lessons}", f"skip = {h.skip}"]
            lines += [
                f"due = {h.due.isoformat()}",
                f"written = {h.written}",
                f"weight = {WEIGHTS[h.name]}",
            ]
            rows += [
                [f"s{n}@example.org", h.name, due, "", "", "ill"] for n, due in h.extended.items()
            ]
            rows += [
                [f"s{n}@example.org", h.name, "", by, "", "regrade"] for n, by in h.adjust.items()
            ]
            rows += [[f"s{n}@example.org", h.name, "", "", "yes", ""] for n in h.excused]
        root.write("course.toml", "\n".join(lines))
        root.write("exceptions.csv", term.to_csv(rows))

    def download(self, root, name):
        """Moodle's zip and worksheet, as the arguments of `grade`."""
        homework, class_ = self.homeworks[name], []
        homework.downloads += 1
        for student in self.students:
            files = {
                f"{k}.ipynb": _saved(v) for k, v in homework.notebooks.get(student, {}).items()
            }
            when, extension = homework.times.get(student), homework.in_moodle.get(student)
            class_.append(term.Person(student, self.name(student), files, when, extension))
        first, when = (
            10_000 * int(name[2:]),
            homework.due + timedelta(days=9, hours=homework.downloads),
        )
        sheet = term.worksheet(class_, first, due=homework.due)
        archive = term.zipped(term.moodle_files(class_, first), when)
        return root.write(f"{name}.zip", archive), "--sheet", root.write(f"{name}.csv", sheet)


_saved = cache(Notebook.saved)


def a_usual_class(made, name, seed=0):
    """Most are on time. Some are late, with an extension or not, and some hand in nothing."""
    rng, homework = random.Random(f"{name} {seed}"), made.homeworks[name]
    for student in made.students:
        if (luck := rng.random()) < 0.95:
            homework.hand_in(rng, student, rng.randint(1, 5) if luck < 0.2 else 0)
        if luck < 0.08:
            dates = homework.in_moodle if luck < 0.04 else homework.extended
            dates[student] = homework.due + timedelta(days=2)
        if luck > 0.98:
            homework.excused.add(student)
    return rng
