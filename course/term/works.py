"""Every version of every submission, so that a homework can be graded again with no download."""

import hashlib
import io
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

from dateutil import parser

from autograder.grading import companions
from autograder.grading.papers import MOST_READ
from autograder.grading.results import Result, each_result, from_json, to_json
from autograder.grading.uploads import Upload, refuse, unpacked
from autograder.notebooks import UnreadableNotebook
from course.term.intake import RECEIPTS, TIMESTAMP, HandIn
from course.term.kept import Kept
from course.term.lms.filenames import MOODLE, Origin, origins

LEFT_OUT = "The file is too large, or one of too many."


class File(NamedTuple):
    path: tuple[str, ...]
    shown: str
    number: int
    content: str  # its SHA-256
    problem: str  # why it has none
    size: int
    saved: tuple[int, ...]


@dataclass(eq=False)
class Work:
    """What was handed in under one name, at one time."""

    id: str  # a fingerprint of its files
    origin: Origin
    files: list[File] | None  # None for a result of format 1, which came without them
    download: int = 0  # downloads are counted as they come
    dated: list[int] = field(default_factory=list)  # the latest date in its zip
    receipts: dict[str, str] = field(default_factory=dict)  # nbgrader's, by their paths
    submitted: str | None = None  # as Moodle's worksheet said when this work was downloaded

    def timestamp(self, file: str = "") -> datetime | None:
        """When nbgrader's exchange took the file with this path, or else the last of them."""
        stamps = {p.removesuffix(TIMESTAMP): t for p, t in self.receipts.items() if TIMESTAMP in p}
        texts = [text for folder, text in stamps.items() if file.startswith(folder)]
        try:
            moments = list(map(parser.parse, texts or stamps.values()))
        except (ValueError, OverflowError):
            return None
        return max((m if m.tzinfo else m.replace(tzinfo=UTC) for m in moments), default=None)

    def is_older_than(self, other: "Work") -> bool:
        """Whether the downloads show that it is, whichever of them came first."""
        if self.origin.number and other.origin.number:
            return self.origin.number < other.origin.number
        if (own := self.timestamp()) and (others := other.timestamp()):
            return own < others
        return bool(self.dated) and self.dated < other.dated


class Works:
    """`versions` holds, under each `Origin.key`, the newest first."""

    def __init__(self, kept: Kept, out: Path) -> None:
        self.kept, self.versions = kept, defaultdict[str, list[Work]](list)
        self._results: dict[tuple[str, str], Result | None] = {}
        for key, stored in kept.all("work").items():
            self.versions[key] = list(map(_work, stored))
        if not kept.has("run"):
            self._take_over(out)

    def receive(self, hand_ins: Iterable[HandIn], is_zip: bool, replace_newer: bool) -> list[Work]:
        """Keep a download. This gives its works, of which some may be older than what we have."""
        download = 1 + max((w.download for works in self.versions.values() for w in works), default=0)
        received = []
        for hand_in in hand_ins:
            work = self._store(hand_in, download, is_zip)
            versions = self.versions[key := work.origin.key]
            known = next((version for version in versions if version.id == work.id), None)
            if known:
                known.dated = max(known.dated, work.dated)
            others = [version for version in versions if version is not known]
            newer = [other for other in others if (known or work).is_older_than(other)]
            place = 0 if replace_newer or not newer else 1 + others.index(newer[-1])
            if known and versions.index(known) <= place:
                work = known
            else:
                work.download = others[0].download if place else download
                versions[:] = [*others[:place], work, *others[place:]]
            self.save(key)
            received.append(work)
        return received

    def save(self, key: str) -> None:
        stored = [vars(work) | {"origin": asdict(work.origin)} for work in self.versions[key]]
        self.kept.put("work", key, stored)

    def uploads(self, work: Work) -> list[Upload]:
        return [
            Upload(f.path, partial(self._open, f), f.saved, f.size, f.number, f.shown)
            for f in work.files or []
        ]

    def result(self, work: Work, lesson: str) -> Result | None:
        if (key := (work.id, lesson)) not in self._results:
            data = self.kept.data("result", " ".join(key))
            self._results[key] = from_json(data, "kept.db") if data else None
        return self._results[key]

    def keep(self, work: Work, result: Result, enclosures: dict[str, bytes]) -> None:
        self._results[work.id, result.lesson] = result
        self.kept.put_data("result", f"{work.id} {result.lesson}", to_json(result))
        for name, data in enclosures.items():
            self.kept.put_data("file", name, data)

    def _open(self, file: File) -> IO[bytes]:
        data = self.kept.data("file", file.content)
        return refuse(UnreadableNotebook(file.problem)) if data is None else io.BytesIO(data)

    def _store(self, hand_in: HandIn, download: int, is_zip: bool) -> Work:
        receipts = companions.contents(u for u in hand_in.files if u.name in RECEIPTS)
        texts = {"/".join(p): data[:200].decode(errors="replace") for p, data in receipts.items()}
        uploads = [u for u in unpacked(hand_in.files) if u.name not in RECEIPTS]
        notebooks = [upload for upload in uploads if upload.is_notebook]
        wanted = {*notebooks[: 5 * MOST_READ], *companions.chosen(set(uploads) - set(notebooks))}
        files = [self._file(upload, upload in wanted) for upload in uploads]
        files.sort(key=lambda file: file[:3])
        about = [hand_in.origin.late, [file[:5] for file in files], sorted(texts.items())]
        work = Work(_digest(ascii(about).encode()), hand_in.origin, files, download, receipts=texts)
        is_dated = is_zip or hand_in.origin.lms == MOODLE
        work.dated = list(max((u.saved for u in hand_in.files), default=())) if is_dated else []
        return work

    def _file(self, upload: Upload, is_wanted: bool) -> File:
        file = File(upload.path, upload.shown, upload.number, "", LEFT_OUT, 0, upload.saved)
        try:
            data = upload.read() if is_wanted and upload.name else None
        except UnreadableNotebook as error:
            return file._replace(problem=str(error))
        if data is None:
            return file
        if not self.kept.has("file", content := _digest(data)):
            self.kept.put_data("file", content, data)
        return file._replace(content=content, problem="", size=len(data))

    def _take_over(self, out: Path) -> None:
        """The migration from format 1, in which a folder held only its results."""
        for result in each_result(out):
            top = result.file.partition("/")[0]
            told, _ = origins([top]).get(top, (Origin("", result.name), []))
            name = told.name if told.lms or result.name != result.student else ""
            origin = Origin(result.student, name, result.lms, result.lms_id, result.late)
            work = Work(f"of {result.student}", replace(origin, number=told.number), None)
            if not self.versions[origin.key]:
                self.versions[origin.key].append(work)
            self.keep(self.versions[origin.key][0], result, {})
            self.save(origin.key)


def _work(stored: dict[str, Any]) -> Work:
    origin = Origin(**stored["origin"] | {"hints": tuple(stored["origin"]["hints"])})
    files = stored["files"] and [File(tuple(f[0]), *f[1:6], tuple(f[6])) for f in stored["files"]]
    return Work(**stored | {"origin": origin, "files": files})


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
