"""Whose files are whose: in folders, nbgrader's submitted/, and Canvas's and Moodle's downloads."""

import contextlib
import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from autograder.catalogue import exercises
from autograder.grading import companions
from autograder.grading.results import GradingError
from autograder.grading.uploads import Upload, from_file, in_folder, in_zip
from autograder.notebooks import UnreadableNotebook

MOST_READ = 50  # of one student's files, notebooks first

MOODLE = re.compile(r"(?P<name>.*?)_(?P<id>\d+)_assignsubmission_[a-z]+(_.*)?")
CANVAS_ANONYMOUS = re.compile(r"(?P<late>LATE_)?anon_(?P<id>[A-Za-z0-9]+)_(?P<rest>\d+_.+)")
CANVAS = re.compile(
    r"(?P<name>.*?)(?P<late>_LATE|_late)?_(?P<id>[1-9]\d*)_(?P<rest>[1-9]\d*_.+|(text|link)\.html)"
)
LMS_PREFIX = re.compile(r"^((LATE_)?anon_[^_]+_\d+|.*?_\d+_(assignsubmission_[a-z]+|\d+))_")
RESUBMITTED = re.compile(r"-\d+(?=\.\w+$)")  # Canvas names a second helpers.py helpers-1.py
NOT_A_SUBMISSION = re.compile(r"(?i)(?!.*ipynb).*\.(csv|tsv|xlsx?|ods|md|txt|log)|index\.html")
FROM_NBGRADER = ("timestamp.txt", "submission_secret.txt")
LESSON = re.compile(r"\d\d_[a-z_]+")


@dataclass
class HandIn:
    """All that one student handed in."""

    student: str
    name: str = ""
    lms: str = ""
    lms_id: str = ""
    files: list[Upload] = field(default_factory=list)
    late: set[Upload] = field(default_factory=set)
    order: dict[Upload, int] = field(default_factory=dict)  # Canvas numbers uploads as they come
    receipts: dict[str, Upload] = field(default_factory=dict)  # from nbgrader's exchange

    def add(self, upload: Upload) -> None:
        if upload.name in FROM_NBGRADER:
            self.receipts[upload.name] = upload
        elif upload.name:
            self.files.append(upload)

    def likeliest(self) -> list[Upload]:
        return sorted(self.files, key=lambda f: (not is_notebook(f), f.path))[:MOST_READ]

    def as_named_by_the_student(self) -> list[Upload]:
        """Without what an LMS adds to a file's name. Of two with one name, the newer comes last."""
        found = []
        for upload in sorted(self.files, key=lambda upload: self.order.get(upload, 0)):
            name = (
                LMS_PREFIX.sub("", upload.name) if self.lms and not upload.path[1:] else upload.name
            )
            names = [name, RESUBMITTED.sub("", name)] if self.lms.startswith("canvas") else [name]
            found += [replace(upload, path=(*upload.path[:-1], n)) for n in dict.fromkeys(names)]
        return found

    def fingerprint(self) -> str:
        fingerprint = hashlib.sha256()
        for upload in [
            *self.likeliest(),
            *companions.chosen(self.files),
            *sorted(self.receipts.values(), key=str),
        ]:
            fingerprint.update(repr(upload.path).encode())
            with contextlib.suppress(UnreadableNotebook):
                fingerprint.update(upload.read())
        return fingerprint.hexdigest()


def is_notebook(upload: Upload) -> bool:
    return ".ipynb" in upload.name.lower()


@contextlib.contextmanager
def take_in(submissions: Path, lesson: str, out: Path) -> Iterator[tuple[list[HandIn], list[str]]]:
    """Each student's files, readable inside the `with`, and the names of stray ones."""
    with contextlib.ExitStack() as stack:
        if submissions.is_dir():
            is_root = all((submissions / name).is_dir() for name in ("source", "submitted"))
            folder = submissions / "submitted" if is_root else submissions
            uploads = list(in_folder(folder, skip=out.resolve()))
        elif not submissions.is_file():
            raise GradingError(f"There is no folder or zip {submissions}.")
        elif submissions.suffix.lower() == ".ipynb":
            uploads = [from_file(submissions)]
        else:
            try:
                uploads = in_zip(stack.enter_context(submissions.open("rb")))
            except GradingError as error:
                raise GradingError(f"{submissions} was refused. {error}") from error
        hand_ins, ignored = _by_student(_unwrapped(uploads, lesson, submissions), lesson)
        if not any(hand_in.files for hand_in in hand_ins):
            raise GradingError(f"There are no submissions of {lesson} in {submissions}.")
        yield hand_ins, ignored


def _unwrapped(uploads: list[Upload], lesson: str, submissions: Path) -> list[Upload]:
    """The same files without the folder around them all, unless that is the only student's."""
    tops = {upload.path[0] for upload in uploads if not _is_stray(upload)}
    if len(tops) != 1 or MOODLE.fullmatch(top := tops.pop()):
        return uploads
    inner = [replace(u, path=u.path[1:]) for u in uploads if u.path[1:] not in [(), ("",)]]
    holders = {u.path[:2] for u in inner if is_notebook(u) and not _is_lesson(u.path[0], lesson)}
    folders = {path[0] for path in holders if len(path) > 1}
    is_wrapper = (
        top.lower() in ("submitted", "submissions")
        or any(_identify(upload, lesson).lms for upload in inner)
        or len(folders) > 1
        or (submissions.is_file() and len(holders) > 1)
    )
    return _unwrapped(inner, lesson, submissions) if inner and is_wrapper else uploads


def _by_student(uploads: list[Upload], lesson: str) -> tuple[list[HandIn], list[str]]:
    found: dict[tuple[str, str], HandIn] = {}
    ignored = []
    other_lessons = {exercise.lesson for exercise in exercises().values()} - {lesson}
    # A folder with a receipt in it is an assignment too, though the course may not know it.
    receipts = (u.path for u in uploads if u.name in FROM_NBGRADER and len(u.path) == 3)
    other_lessons |= {path[1] for path in receipts} - {lesson}
    for upload in sorted(uploads, key=lambda upload: upload.path):
        one = _identify(upload, lesson)
        if not one.lms and _is_stray(upload):
            ignored.append(upload.name)
            continue
        hand_in = found.setdefault((one.lms, one.lms_id or one.student), one)
        hand_in.late |= one.late
        hand_in.order |= one.order
        # In nbgrader's submitted/, each of a student's assignments has a folder.
        folder = upload.path[1] if len(upload.path) > 2 else ""
        if folder not in other_lessons or lesson in upload.name:
            hand_in.add(upload)
    names = [hand_in.student for hand_in in found.values()]
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise GradingError(f"Two submissions would both be named {twice!r}. Rename one.")
    return list(found.values()), ignored


def _identify(upload: Upload, lesson: str) -> HandIn:
    """The student that a path names."""
    top, is_file = upload.path[0], len(upload.path) == 1
    if found := MOODLE.fullmatch(top):
        student = f"{found['name']}_{found['id']}" if is_file else top
        return HandIn(student, found["name"], "moodle", found["id"])
    if not is_file:
        return HandIn(top)
    found = CANVAS_ANONYMOUS.fullmatch(top) or CANVAS.fullmatch(top)
    if not found or found["rest"].lower().startswith(lesson.lower()):  # as in s_7_10_training
        return HandIn(re.sub(r"(?i)(?<=.)(\.ipynb.*|\.\w+)$", "", top))
    name = found.groupdict().get("name", "anon")
    lms = "canvas" if found.re is CANVAS else "canvas-anonymous"
    number = found["rest"].partition("_")[0]
    order = {upload: int(number)} if number.isdigit() else {}
    late = {upload} if found["late"] else set()
    return HandIn(f"{name}_{found['id']}", "", lms, found["id"], late=late, order=order)


def _is_stray(upload: Upload) -> bool:
    return len(upload.path) == 1 and bool(NOT_A_SUBMISSION.fullmatch(upload.name))


def _is_lesson(name: str, lesson: str) -> bool:
    return bool(LESSON.match(name)) or name.lower().startswith(lesson.lower())
