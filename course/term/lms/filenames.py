"""What Canvas and Moodle put in the names of downloaded files, and want in those of feedback."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

MOODLE, CANVAS, ANONYMOUS = "moodle", "canvas", "canvas-anonymous"

# Moodle's number is a participant's or a team's. Its default group has none.
OF_MOODLE = re.compile(r"(?P<name>.*?)(_(?P<id>\d+))?_assignsubmission_[a-z]+(_(?P<file>.*))?")
UPLOAD = r"((?P<number>[1-9]\d*)_(?P<file>.+)|(?P<typed>(text|link)\.html))"
OF_ANONYMOUS = re.compile(rf"(?P<late>LATE_)?(?P<name>anon)_(?P<id>[A-Za-z0-9]+)_{UPLOAD}")
OF_CANVAS = re.compile(rf"(?P<name>.*?)(?P<late>_LATE|_late)?_(?P<id>[1-9]\d*)_{UPLOAD}")
OF_A_NUMBERED_GROUP = re.compile(rf"(?P<name>\D*_\d\d?)(?P<late>)_(?P<id>[1-9]\d*)_{UPLOAD}")
YEAR, DAY = r"20\d\d", r"[0-3]?\d"
A_DATE = re.compile(
    rf"_({YEAR}_{DAY}_{DAY}|{DAY}_{DAY}_{YEAR}|{YEAR}[01]\d[0-3]\d_\d{{4,6}})(?!\d)"
)
STARTS_WITH_A_LESSON = re.compile(r"(1\d|2[0-2])_[a-z_]+")
RESUBMITTED = re.compile(r"-\d+(?=\.\w+$)")  # Canvas names a second helpers.py helpers-1.py


@dataclass(frozen=True)
class Origin:
    """What a download says of whose some files are."""

    label: str  # the name under which they are listed
    name: str = ""  # a student's or a team's, as the LMS spells it
    lms: str = ""
    lms_id: str = ""
    late: bool = False
    number: int = 0  # of Canvas's upload
    hints: tuple[str, ...] = ()  # parts of the label that may name the student
    is_split: bool = False  # it shares a folder with another, which may be the same student's

    @property
    def key(self) -> str:
        """The same in every download of one homework."""
        return f"{self.lms} {self.lms_id}" if self.lms_id else self.label

    @property
    def feedback_name(self) -> str:
        """Where a page goes in a zip that the LMS imports. Nowhere, where it can take none."""
        if self.lms == MOODLE and self.lms_id:
            return (
                f"{self.name.replace('_', ' ')}_{self.lms_id}_assignsubmission_file/feedback.html"
            )
        name = "anon" if self.lms == ANONYMOUS else re.sub(r"_|^(?=\d*$)", "-", self.name)
        return f"{name}_{self.lms_id}_{self.number}_feedback.html" if self.number else ""


def origins(names: Iterable[str]) -> dict[str, tuple[Origin, list[str]]]:
    """For each name that an LMS gave: its origin and, for a file, what the student called it."""
    found = {name: told for name in names if (told := _moodle(name) or _canvas(name))}
    ids, uploads = defaultdict(set), defaultdict(set)
    for origin, _ in found.values():
        uploads[origin.number].add(origin.name)
        ids[origin.key].add(origin.name)

    def is_a_coincidence(origin: Origin) -> bool:
        """In Canvas, no two people share an id or an upload."""
        shares_an_upload = bool(origin.number) and len(uploads[origin.number]) > 1
        return origin.lms == CANVAS and (len(ids[origin.key]) > 1 or shares_an_upload)

    return {name: told for name, told in found.items() if not is_a_coincidence(told[0])}


def _moodle(top: str) -> tuple[Origin, list[str]] | None:
    if not (found := OF_MOODLE.fullmatch(top)):
        return None
    name, number, file = found["name"], found["id"] or "", found["file"]
    label = "_".join(filter(None, (name, number))) if file else top
    return Origin(label, name, MOODLE, number), [file] if file else []


def _canvas(top: str) -> tuple[Origin, list[str]] | None:
    if not (found := OF_ANONYMOUS.fullmatch(top) or OF_CANVAS.fullmatch(top)):
        return None
    if A_DATE.match(top, found.start("id") - 1):
        return None
    if STARTS_WITH_A_LESSON.match(top, found.start("number")) and found["number"]:
        return None  # as in s_7_10_training.ipynb
    group = OF_A_NUMBERED_GROUP.fullmatch(top)  # as in group_1_108_9010_x.ipynb
    if group and not found["late"] and int(group["number"] or 10**20) > int(group["id"]):
        found = group
    lms = ANONYMOUS if found.re is OF_ANONYMOUS else CANVAS
    name, user, file = found["name"], found["id"], found["file"] or found["typed"]
    origin = Origin(
        f"{name}_{user}", name, lms, user, bool(found["late"]), int(found["number"] or 0)
    )
    return origin, list(dict.fromkeys([file, RESUBMITTED.sub("", file)]))
