"""Writing into a folder of marks, where a person's own files and edits are never lost."""

import hashlib
import itertools
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from autograder.errors import GradingError
from autograder.grading.results import Result, each_result, file_name, to_json
from course.term.identity import Claim
from course.term.kept import Kept, kept_in
from course.term.settings import Homework
from course.term.works import Work
from decoder_course.files import write_whole

OURS = (
    "grades.csv",
    "changes.csv",
    "held.csv",
    "report.html",
    "feedback.zip",
    "feedback/*.html",
    "marking/*",
)
REMEMBERED = 3  # versions of a sheet: one may have been recorded, and then not written


def refuse_anothers_folder(out: Path) -> None:
    """A folder that `grade` has not used may have files of the same names as its own."""
    with kept_in(out, create=False) as kept:
        if kept.has("run"):
            return
    try:
        taken = [] if any(each_result(out)) else [p for name in OURS for p in out.glob(name)]
    except GradingError:
        if not (out / "report.html").exists():
            taken = [out / "results"]
        else:
            raise
    if taken:
        raise GradingError(
            f"{taken[0]} is not from `grade`, and would be lost. Name another --out."
        )


def result_name(student: str, lesson: str, homework: Homework) -> str:
    return f"results/{'' if homework.is_a_lesson else f'{lesson}/'}{file_name(student)}.json"


def page_name(student: str, is_held: bool = False) -> str:
    return f"feedback/{'held+' * is_held}{file_name(student)}.html"


class Outputs:
    """A file that cannot be written is noted in `problems`, and holds up no other."""

    def __init__(self, out: Path, kept: Kept) -> None:
        self.out, self.kept = out, kept
        self.problems: list[str] = []
        self.remarks: list[str] = []
        self.earlier: set[str] = set(kept.get("output", "pages") or [])
        if not kept.has("run"):  # those of format 1
            for path in (out / "results").glob("[!.]*.json"):
                self.earlier |= {f"results/{path.name}", f"feedback/{path.stem}.html"}
            kept.put("output", "pages", sorted(self.earlier))

    def write(self, name: str, content: str | bytes | None) -> None:
        """Write a file if it differs, or with None remove it."""
        path = self.out / name
        data = content.encode("utf-8", "replace") if isinstance(content, str) else content
        try:
            if data is None:
                path.unlink(missing_ok=True)
            elif not path.is_file() or path.read_bytes() != data:
                write_whole(path, data)
        except OSError as error:
            self._fail(error)

    def write_sheet(self, name: str, data: bytes | None) -> None:
        """The same, for a file that people type in. One that is not as we left it is set aside."""
        path, ours = self.out / name, self.kept.get("output", name) or []
        try:
            if path.is_file() and _digest(old := path.read_bytes()) not in ours and old != data:
                names = (path.with_stem(f"{path.stem}-edited-{n}") for n in itertools.count(1))
                path.rename(aside := next(name for name in names if not name.exists()))
                self.remarks.append(f"{name} may have been edited, so it is kept as {aside.name}.")
        except OSError as error:
            return self._fail(error)
        self.remember(name, data)
        return self.write(name, data)

    def is_ours(self, name: str) -> bool:
        return _digest((self.out / name).read_bytes()) in (self.kept.get("output", name) or [])

    def remember(self, name: str, data: bytes | None) -> None:
        ours = self.kept.get("output", name) or []
        if data is not None and ours[-1:] != [_digest(data)]:
            self.kept.put("output", name, [*ours, _digest(data)][-REMEMBERED:])
            self.kept.save()

    def expect(self, names: Iterable[str]) -> None:
        """Record pages before they are written, so that any which a later run lacks can go."""
        self.earlier |= set(names)
        self.kept.put("output", "pages", sorted(self.earlier))

    def keep_only(self, names: set[str]) -> None:
        for name in self.earlier - names:
            self.write(name, None)
        self.kept.put("output", "pages", sorted(names))

    def expect_results(self, claims: list[Claim], homework: Homework) -> dict[Work, list[str]]:
        """The students whose newest work each one is."""
        owners = defaultdict(list)
        for claim in (claim for claim in claims if claim.works):
            owners[claim.works[0]].append(claim.student.id)
        students = (student for names in owners.values() for student in names)
        self.expect(
            result_name(s, lesson, homework) for s in students for lesson in homework.lessons
        )
        return owners

    def show_early(self, result: Result, students: list[str], homework: Homework) -> None:
        """A new result is there to read at once. People's marks join it at the end of the run."""
        for student in students:
            if not (self.out / (name := result_name(student, result.lesson, homework))).exists():
                self.write(name, to_json(replace(result, student=student, name="")))

    def _fail(self, error: OSError) -> None:
        advice = " If it is open in Excel or another program, close it."
        words = f"Cannot write {error.filename}: {error.strerror}."
        self.problems.append(words + advice * isinstance(error, PermissionError))


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
