"""A made-up term: a course root, the files that Moodle and Canvas give, and markers at work."""

import csv
import io
import zipfile
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path

import nbformat
from nbgrader.api import Gradebook
from typer.testing import CliRunner

from course.cli import app
from tests.support import classroom
from tests.support.classroom import FILE, LESSON, WRITTEN
from tests.support.notebooks import cell

DUE = datetime(2020, 10, 12, 23, 59)
WORKSHEET = (
    "Identifier,Full name,Email address,Status,Grade,Maximum Grade,Grade can be changed,"
    "Last modified (submission),Last modified (grade),Feedback comments"
)


def run(*arguments, status=0):
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.output


def to_csv(rows, encoding="utf-8-sig", **dialect):
    csv.writer(file := io.StringIO(), **dialect).writerows(rows)
    return file.getvalue().encode(encoding)


def rows_of(path, key="student"):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return {row[key]: row for row in csv.DictReader(file)}


def zipped(files, when=datetime(2020, 10, 20)):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name, when.timetuple()[:6]), data)
    return buffer.getvalue()


def notebook(essay="", **answers):
    """Lesson 05, solved. It has 10 points, of which a wrong padding_mask loses 2."""
    made = classroom.solved(**answers)
    cell(made, WRITTEN).source = essay or cell(made, WRITTEN).source
    return classroom.saved(made)


def wrong(essay=""):
    return notebook(essay, padding_mask=classroom.slip("padding_mask"))


@dataclass
class Person:
    """A student, as an LMS knows them in one assignment."""

    number: int
    name: str
    files: dict = field(default_factory=dict)
    when: datetime = DUE - timedelta(hours=1)
    extension: datetime | None = None
    team: str = ""
    status: str = "Submitted for grading"
    grade: str = ""
    may_change: str = "Yes"

    @property
    def email(self):
        return f"s{self.number}@example.org"


def people(*notebooks):
    """One for each notebook, or for each None."""
    return [
        Person(number, f"Student {number:02}", {FILE: data} if data else {})
        for number, data in enumerate(notebooks, 1)
    ]


def moodles_time(when):
    return f"{when:%A}, {when.day} {when:%B %Y}, {when.hour % 12 or 12}:{when:%M %p}"


def worksheet(class_, first=100, most="100.00", due=DUE):
    """Participants are numbered from `first`, as Moodle does anew for each assignment."""
    has_teams = any(person.team for person in class_)
    teams = {person.team: person for person in reversed(class_) if person.files}
    rows = [WORKSHEET.split(",")]
    for person in class_:
        own = teams.get(person.team, person) if person.team else person
        status = [own.status if own.files else "No submission"]
        status += ["1 day late"] * bool(own.files and own.when > (person.extension or due))
        if person.extension:
            status.append(f"Extension granted until: {moodles_time(person.extension)}")
        who = [f"Participant {first + person.number}", person.name, person.email]
        when = moodles_time(own.when) if own.files else "-"
        rows.append(
            [*who, " - ".join(status), person.grade, most, person.may_change, when, "-", ""]
        )
    for row, team in zip(rows, ["Group", *(person.team for person in class_)], strict=True):
        row[4:4] = [team] * has_teams
    return to_csv(rows)


def moodle_files(class_, first=100, flat=False):
    teams = sorted({person.team for person in class_})
    files = {}
    for person in class_:
        start = f"{person.name.replace(chr(39), '')}_{first + person.number}"
        if person.team:
            is_default = person.team == "Default group"
            start = person.team if is_default else f"{person.team}_{teams.index(person.team) + 1}"
        for name, data in person.files.items():
            files[f"{start}_assignsubmission_file{'_' if flat else '/'}{name}"] = data
    return files


def canvas_gradebook(class_, most="10.00"):
    header = "Student,ID,SIS User ID,SIS Login ID,Section,Quiz 1 (70),Homework 1 (71),Final Score"
    rows = [header.split(","), ["    Points Possible", "", "", "", "", "5.00", most, "(read only)"]]
    for person in class_:
        sortable = ", ".join(reversed(person.name.split(" ", 1)))
        rows.append(
            [sortable, 100 + person.number, "", person.email, "A", "4.00", person.grade, ""]
        )
    return to_csv([*rows, ["Student, Test", 999, "", "f" * 40, "A", "", "", ""]], "utf-8")


class Root:
    """A course root, in which commands are given."""

    def __init__(self, path, lessons=(LESSON,)):
        self.path = path
        run("start", path, "--instructor", "--no-launch")
        self.settings(lessons=lessons)

    def __truediv__(self, name):
        return self.path / name

    def settings(self, top="", own="", lessons=(LESSON,)):
        homework = f"[homework.hw1]\nlessons = {list(lessons)}\ndue = {DUE.isoformat()}\n{own}"
        self.write("course.toml", f'format = 1\ntimezone = "Asia/Kolkata"\n{top}\n{homework}')

    def write(self, name, content):
        classroom.write(
            self.path, {name: content.encode() if isinstance(content, str) else content}
        )
        return self.path / name

    def enrol(self, class_):
        rows = [(f"s{person.number}", person.name, person.email) for person in class_]
        self.write("roster.csv", to_csv([("id", "name", "email"), *rows]))

    def grade(self, *arguments, homework="hw1", status=0):
        return run("grade", homework, *arguments, "--course", self.path, status=status)

    def from_moodle(self, class_, *options, when=datetime(2020, 10, 20), status=0):
        download = self.write("hw1.zip", zipped(moodle_files(class_), when))
        sheet = self.write("worksheet.csv", worksheet(class_))
        return self.grade(download, "--sheet", sheet, *options, status=status)

    def column(self, name, file="grades.csv", key="student"):
        return {who: row[name] for who, row in rows_of(self / f"marks/hw1/{file}", key).items()}

    def filled(self):
        return list(self.column("Grade", "worksheet-filled.csv", "Identifier").values())

    def page(self, student):
        return (self / f"marks/hw1/feedback/{student}.html").read_text("utf-8")

    def change_source(self, change, lesson=LESSON):
        path = self / f"source/{lesson}/{lesson}.ipynb"
        change(source := nbformat.read(path, as_version=4))
        nbformat.write(source, path)

    def gradebook(self):
        return Gradebook(f"sqlite:///{self / 'gradebook.db'}", "decoder-course")

    def in_formgrader(self, student, name, points, comment=None, lesson=LESSON):
        """As its page does it, which allows no more than the maximum that it shows."""
        with self.gradebook() as book:
            grade = book.find_grade(name, lesson, lesson, student)
            grade.manual_score = points and min(points, grade.max_score)
            grade.needs_manual_grade = points is None and grade.auto_score is None
            if comment:
                answer = name if name == WRITTEN else name.partition("-")[0]
                book.find_comment(answer, lesson, lesson, student).manual_comment = comment
            book.db.commit()


def mark(out, judge, **dialect):
    """Fill the markers' sheets. `judge` gives an answer's ticks and a comment, or None."""
    for path in sorted(out.glob("marking/*.csv")):
        text = path.read_text("utf-8-sig")
        header, *rows = csv.reader(io.StringIO(text), delimiter=text[3])
        for row in rows:
            if judged := judge(row[1]):
                row[2:] = [*judged[0][: len(header) - 3], judged[1]]
        path.write_bytes(to_csv([header, *rows], **dialect))
