"""Which files of a download belong together. Whose they are is settled later, in `identity`."""

import contextlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from autograder.errors import GradingError
from autograder.grading.uploads import ARCHIVE, Upload, from_file, in_folder, in_zip, unpacked
from autograder.notebooks import Notebook, UnreadableNotebook, parse_notebook, recognise
from course.term.lms.filenames import Origin, origins
from course.term.roster import Roster, words

NOT_A_SUBMISSION = re.compile(
    r"(?i)(?!.*ipynb).*\.(csv|tsv|xlsx?|ods|md|txt|log|toml)|index\.html|(helper|util)s?\.py"
)
TIMESTAMP = "timestamp.txt"  # from nbgrader's exchange, as is the next
RECEIPTS = (TIMESTAMP, "submission_secret.txt")
LESSON = re.compile(r"\d\d_[a-z_]+")
#: Folders that hold many students' work.
A_PILE = re.compile(
    r"(?i)(submi(tted|ssions?)|resubmissions?|late|on.?time|downloads?|hw|homework|assignment"
    r"|week|lab|lesson|section|batch)s?[ _-]*(\d*|(?<=[ _-])[a-z]|submissions|work)"
)
#: What people add to a name for another version of one piece of work.
A_VERSION = re.compile(
    r"(?i)\(\d+\)|(?<![^\W_])(copy|final|draft|old|new|backup|untitled|first|second|latest|fixed"
    r"|mine|my|course|decoder|main|work|answers?|solutions?|lessons?|source|before|update|notebook"
    r"|homework|hw|version|v|of)[ _-]?\d{0,2}(?![^\W_])"
)


@dataclass
class HandIn:
    """The files that came under one name."""

    origin: Origin
    files: list[Upload] = field(default_factory=list)


@dataclass
class Layout:
    """What is known that helps to tell one student's folder from a pile of several."""

    lessons: dict[str, Notebook]  # those of the homework
    other_lessons: set[str]
    roster: Roster | None = None

    def hand_ins(self, uploads: list[Upload], download: Path) -> tuple[list[HandIn], list[str]]:
        """Each student's or team's files, and the names of stray ones."""
        uploads = sorted(uploads, key=lambda upload: upload.path)
        uploads = self._unwrapped(self._under_its_own_name(uploads, download))
        named = origins({upload.path[0] for upload in uploads if _may_be_an_lmss(upload)})
        found: dict[str, HandIn] = {}
        plain, strays = [], []
        for upload in uploads:
            if upload.path[0] in named:
                origin, names = named[upload.path[0]]
                own = found.setdefault(origin.key, HandIn(origin))
                own.origin = max(own.origin, origin, key=lambda origin: origin.number)
                own.files += _as_named_by_the_student(upload, origin, names)
            elif _is_stray(upload):
                strays.append(upload.name)
            else:
                plain.append(upload)
        for hand_in in self._by_path(plain):
            found.setdefault(hand_in.origin.key, replace(hand_in, files=[])).files += hand_in.files
        return list(found.values()), strays

    def _under_its_own_name(self, uploads: list[Upload], download: Path) -> list[Upload]:
        """One student's own zip or folder, such as came by email, is known by its name."""
        is_a_notebook, name = download.suffix.lower() == ".ipynb", download.resolve().name
        name = name.removesuffix(".zip")
        names = {self._who("/".join(upload.path), name) for upload in uploads if _is_work(upload)}
        if not self.roster or not names or any(origins({u.path[0] for u in uploads})):
            return uploads
        if is_a_notebook and not self._who(name, ""):
            raise GradingError(f"{download} does not say whose it is. Name it by the student's id.")
        tops = {self._label(u.path[0]) if len(u.path) == 1 else u.path[0] for u in uploads}
        if is_a_notebook or any(map(self._is_a_student, tops - {name})) or name in tops:
            return uploads
        if self._is_a_student(name) or names == {""}:
            return [replace(upload, path=(name, *upload.path)) for upload in uploads]
        return uploads

    def _unwrapped(self, uploads: list[Upload]) -> list[Upload]:
        """The same files, without the folders around an LMS's download or around a whole class."""
        inside = origins({u.path[1] for u in uploads if len(u.path) > 1 and u.path[1]})
        around = {u.path[0] for u in uploads if len(u.path) > 1 and u.path[1] in inside}
        around -= origins(around).keys()
        around |= {u.path[0] for u in uploads if u.path[1:] and A_PILE.fullmatch(u.path[0])}
        around = {top for top in around if not self._is_a_student(top)}
        tops = Counter(upload.path[0] for upload in uploads if not _is_stray(upload))
        if len(tops) == 1 and not around and self._holds_a_class(uploads):
            around = set(tops)
        if len(tops) > 1:  # two piles may each have a folder for one student: those stay apart
            around &= {u.path[0] for u in uploads if len(u.path) > 1 and u.path[1] in inside}
        inner = [replace(u, path=u.path[1:]) if u.path[0] in around else u for u in uploads]
        return self._unwrapped([u for u in inner if u.path not in [(), ("",)]]) if around else inner

    def _holds_a_class(self, uploads: list[Upload]) -> bool:
        """Whether the only folder has several people's work in it."""
        top = next(upload.path[0] for upload in uploads if not _is_stray(upload))
        if self._is_a_student(top) or top in origins({top}):
            return False
        holders = {u.path[1] for u in uploads if len(u.path) > 1 and _is_work(u)}
        return len({self._who(name, top) for name in holders} - {""}) > 1

    def _by_path(self, uploads: list[Upload]) -> Iterator[HandIn]:
        """A loose file is one student's, and so is a folder, unless several may share it."""
        folders = defaultdict(list)
        for upload in uploads:
            if len(upload.path) == 1:
                yield HandIn(Origin(self._label(upload.name)), [upload])
            else:
                folders[upload.path[0]].append(upload)
        is_mixed = any(len(upload.path) == 1 and _is_work(upload) for upload in uploads)
        # A folder with a receipt in it is an assignment too, though the course may not know it.
        others = {u.path[1] for u in uploads if u.name in RECEIPTS and len(u.path) == 3}
        others = (others | self.other_lessons) - self.lessons.keys()
        for top, files in folders.items():
            files = [u for u in files if u.name and self._is_wanted(u, others)]
            if self._is_a_student(top) or not (parts := self._parts(top, files, is_mixed)):
                yield HandIn(Origin(top), files)
                continue
            shared = [u for u in files if not _is_work(u) and len(u.path) == 2]
            is_a_pile = bool(A_PILE.fullmatch(top)) or top in self.lessons
            for who, own in parts.items():
                name = who.rpartition("/")[2]
                hints = (name,) if is_a_pile else (name, top)
                label = name if top in self.lessons else f"{top}/{who}"
                yield HandIn(Origin(label, hints=hints, is_split=not is_a_pile), own + shared)

    def _parts(self, top: str, files: list[Upload], is_mixed: bool) -> dict[str, list[Upload]]:
        """A folder's files by the names in their paths, if those may be of several people."""
        names = {u: self._who("/".join(u.path[1:]), top) for u in files if _is_work(u)}
        named = {upload: who for upload, who in names.items() if who or is_mixed}
        inner = {u.path[1] if len(u.path) > 2 else self._label(u.name) for u in names}
        has_students = any(map(self._is_a_student, inner))
        is_a_pile = (A_PILE.fullmatch(top) or top in self.lessons) and any(names.values())
        if not (has_students or is_a_pile or self._has_rivals(named)):
            return {}
        common = _common_folders([upload.path[1:-1] for upload in names])
        depth = 1 if has_students or (is_a_pile and len(inner) == 1) else 1 + len(common)
        parts = defaultdict(list)
        for upload in files:
            *folders, name = upload.path[1 : depth + 1]
            if len(upload.path) > depth + 1:
                parts["/".join([*folders, name])].append(upload)
            elif upload in names:
                parts["/".join([*folders, self._label(name)])].append(upload)
        return parts

    def _has_rivals(self, names: dict[Upload, str]) -> bool:
        """Whether two of these files are of one lesson, and under different names."""
        if len(set(names.values())) < 2:
            return False
        pairs = {(who, self._lesson(upload)) for upload, who in names.items()}
        counts = Counter(lesson for _, lesson in pairs if lesson)
        return max(counts.values(), default=0) > 1

    def _who(self, path: str, folder: str) -> str:
        """What a path says beyond the lesson, the version and the folder's own name."""
        rest = re.sub(r"(?i)\.ipynb[^/]*$|\.zip$", "", path)
        for lesson in (*self.lessons, *self.other_lessons):
            number, _, topic = lesson.partition("_")
            spelt = rf"(0?{re.escape(number.lstrip('0'))}[ _-]*)?{topic.replace('_', '[ _-]?')}"
            rest = re.sub(rf"(?i){spelt if topic else re.escape(lesson)}([ _-]\d\b)?", " ", rest)
        rest = LESSON.sub(" ", A_VERSION.sub(" ", rest))
        return " ".join(word for word in words(rest) if word not in words(folder))

    def _label(self, file: str) -> str:
        """A loose file's name. For a homework, ana_04_attention and ana_05_masks are one."""
        stem = re.sub(r"(?i)(?<=.)(\.ipynb.*|\.tar\.\w+|\.\w+)$", "", file)
        lessons = "|".join(map(re.escape, self.lessons))
        without = re.sub(rf"(?i)[ _.-]*({lessons})[ _.-]*", " ", stem).strip()
        parts = "|".join(re.escape(part) for name in self.lessons for part in name.split("_", 1))
        shorter = re.sub(rf"(?i)^({parts})[ _.-]+|[ _.-]+({parts})$", "", stem)
        if not self._is_a_student(stem) and self._is_a_student(shorter):
            return shorter
        return without if without and (len(self.lessons) > 1 or self.roster) else stem

    def _lesson(self, upload: Upload) -> str:
        """The first of these lessons that a notebook is of, or that an archive holds."""
        for inner in (file for file in unpacked([upload]) if file.is_notebook):
            with contextlib.suppress(UnreadableNotebook):
                found = recognise(parse_notebook(inner.read()), self.lessons.values())
                return next(name for name, lesson in self.lessons.items() if lesson is found)
        return ""

    def _is_a_student(self, name: str) -> bool:
        return bool(self.roster and (self.roster.find(name) or self.roster.teams(name)))

    def _is_wanted(self, upload: Upload, others: set[str]) -> bool:
        """In nbgrader's submitted/, each of a student's assignments has a folder."""
        folder = upload.path[1] if len(upload.path) > 2 else ""
        return folder not in others or any(lesson in upload.name for lesson in self.lessons)


@contextlib.contextmanager
def uploads_in(submissions: Path, out: Path) -> Iterator[list[Upload]]:
    """The files of a folder or a zip, readable inside the `with`."""
    if submissions.is_dir():
        is_root = all((submissions / name).is_dir() for name in ("source", "submitted"))
        yield list(in_folder(submissions / "submitted" if is_root else submissions, out.resolve()))
    elif not submissions.is_file():
        raise GradingError(f"There is no folder or zip {submissions}.")
    elif submissions.suffix.lower() == ".ipynb":
        yield [from_file(submissions)]
    elif (kind := ARCHIVE.search(submissions.name)) and (kind["tar"] or kind["other"]):
        raise GradingError(f"{submissions} is a {kind[1]} archive. Unpack it, and name the folder.")
    else:
        with submissions.open("rb") as file:
            try:
                uploads = in_zip(file)
            except GradingError as error:
                raise GradingError(f"{submissions} was refused. {error}") from error
            yield uploads


def _as_named_by_the_student(upload: Upload, origin: Origin, names: Sequence[str]) -> list[Upload]:
    if not names:
        return [upload] if upload.name else []
    return [replace(upload, path=(n,), shown=str(upload), number=origin.number) for n in names]


def _common_folders(paths: list[tuple[str, ...]]) -> tuple[str, ...]:
    first, last = min(paths), max(paths)
    same = next((n for n, (a, b) in enumerate(zip(first, last, strict=False)) if a != b), None)
    return first[:same]


def _may_be_an_lmss(upload: Upload) -> bool:
    return len(upload.path) == 1 or "_assignsubmission_" in upload.path[0]


def _is_work(upload: Upload) -> bool:
    return upload.is_notebook or bool(ARCHIVE.search(upload.name))


def _is_stray(upload: Upload) -> bool:
    return len(upload.path) == 1 and bool(NOT_A_SUBMISSION.fullmatch(upload.name))
