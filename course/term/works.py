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
    team: list[str] = field(default_factory=list)  # the roster's members when it first came

    def receipts_for(self, file: str) -> dict[str, str]:
        """Those in the folders that this file is in, by their names."""
        split = {path: path.rpartition("/") for path in self.receipts}
        return {
            name: self.receipts[p] for p, (top, _, name) in split.items() if file.startswith(top)
        }

    def timestamp(self, file: str | None = None) -> datetime | None:
        """When nbgrader's exchange took the file with this path, or else the last of them."""
        receipts = self.receipts if file is None else self.receipts_for(file)
        try:
            moments = [parser.parse(t) for path, t in receipts.items() if path.endswith(TIMESTAMP)]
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
        self.kept, self.out = kept, out
        self.versions = defaultdict[str, list[Work]](list)
        self.taken_over: list[Result] = []  # of format 1, by this run
        self._results: dict[tuple[str, str], Result | None] = {}
        for key, stored in kept.all("work").items():
            self.versions[key] = list(map(_work, stored))
        if not kept.has("run"):
            self._take_over(out)

    def receive(self, hand_ins: Iterable[HandIn], is_zip: bool, replace_newer: bool) -> list[Work]:
        """Keep a download. This gives its works, of which some may be older than what we have."""
        earlier = (work.download for works in self.versions.values() for work in works)
        download = 1 + max(earlier, default=0)
        works = (self._store(hand_in, download, is_zip) for hand_in in hand_ins)
        return [self._file_among_its_versions(work, replace_newer) for work in works]

    def _file_among_its_versions(self, work: Work, replace_newer: bool) -> Work:
        versions = self.versions[work.origin.key]
        known = next((version for version in versions if version.id == work.id), None)
        if known:
            known.dated = max(known.dated, work.dated)
            known.submitted = None if replace_newer else known.submitted
        others = [version for version in versions if version is not known]
        newer = [other for other in others if (known or work).is_older_than(other)]
        place = 0 if replace_newer or not newer else 1 + others.index(newer[-1])
        if known and versions.index(known) <= place:
            work = known
        else:
            work.download = others[0].download if place else work.download
            versions[:] = [*others[:place], work, *others[place:]]
        self.save(work.origin.key)
        return work

    def save(self, key: str) -> None:
        stored = [vars(work) | {"origin": asdict(work.origin)} for work in self.versions[key]]
        self.kept.put("work", key, stored)

    def uploads(self, work: Work) -> list[Upload]:
        return [
            Upload(f.path, partial(self._open, f), f.saved, f.size, f.number, f.shown)
            for f in work.files or []
        ]

    def enclosure(self, name: str) -> bytes:
        return self.kept.data("file", name) or b""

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
        origin = hand_in.origin
        receipts = companions.contents(u for u in hand_in.files if u.name in RECEIPTS)
        texts = {"/".join(p): data[:200].decode(errors="replace") for p, data in receipts.items()}
        texts = {} if origin.lms else texts  # there, the student wrote them
        uploads = [u for u in unpacked(hand_in.files) if u.name not in RECEIPTS]
        notebooks = [upload for upload in uploads if upload.is_notebook]
        wanted = {*notebooks[: 5 * MOST_READ], *companions.chosen(set(uploads) - set(notebooks))}
        files = sorted(self._file(upload, upload in wanted) for upload in uploads)
        # Moodle's two layouts differ by a folder, and are the same work.
        paths = [f.path[origin.lms == MOODLE and origin.label == f.path[0] :] for f in files]
        contents = [(path, f.number, f.content) for path, f in zip(paths, files, strict=True)]
        about = [origin.key, origin.late, sorted(contents), sorted(texts.items())]
        work = Work(_digest(ascii(about).encode()), origin, files, download, receipts=texts)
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
        self.taken_over = list(each_result(out))
        for result in self.taken_over:
            top = result.file.partition("/")[0]
            told, _ = origins([top]).get(top, (Origin(""), []))
            name = result.name if result.name != result.student else told.name
            origin = Origin(
                result.student, name, result.lms, result.lms_id, result.late, told.number
            )
            work = Work(f"of {result.student}", origin, None)
            self.versions[origin.key].append(work)
            self._results[work.id, result.lesson] = result

    def keep_what_was_taken_over(self) -> None:
        for key, versions in self.versions.items() if self.taken_over else []:
            self.save(key)
            for work in (work for work in versions if work.files is None):
                if result := self.result(work, self.taken_over[0].lesson):
                    self.keep(work, result, {})


def _work(stored: dict[str, Any]) -> Work:
    """JSON has lists where there were tuples."""
    work, origin = Work(**stored), Origin(**stored["origin"])
    work.origin = replace(origin, hints=tuple(origin.hints))
    if work.files:
        files = map(File._make, work.files)
        work.files = [f._replace(path=tuple(f.path), saved=tuple(f.saved)) for f in files]
    return work


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
