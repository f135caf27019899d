"""The files in a folder or a zip, without the litter. A zip is read where it is, never unpacked."""

import os
import re
import zipfile
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import IO

from autograder.grading.results import GradingError
from autograder.notebooks import UnreadableNotebook
from autograder.notebooks.reading import MAX_BYTES

MOST_FILES = 100_000
MOST_UNPACKED = 4 * 10**9  # bytes; 300 notebooks with all of their plots are about a tenth

LITTER = re.compile(
    r"(?i)\..*|__MACOSX|__pycache__|node_modules|site-packages|\$RECYCLE\.BIN"
    r"|Thumbs\.db|desktop\.ini|Icon\r|~\$.*|.*~|.*:Zone\.Identifier"
)
CLIMBS_OUT = re.compile(r"^/|^[A-Za-z]:|(^|/)\.\.(/|$)")


@dataclass(frozen=True)
class Upload:
    """A file. An empty last name in `path` stands for a folder, which may hold nothing."""

    path: tuple[str, ...]
    open: Callable[[], IO[bytes]]
    saved: tuple[int, ...] = ()  # when: year, month, day, hour, minute, second
    size: int = 0

    @property
    def name(self) -> str:
        return self.path[-1]

    def __str__(self) -> str:
        return "/".join(self.path)

    def read(self) -> bytes:
        """The content, or as much of it as shows that it is too large."""
        try:
            with self.open() as file:
                return file.read(MAX_BYTES + 1)
        except (OSError, EOFError, RuntimeError, ValueError, zipfile.error, zlib.error) as error:
            reason = getattr(error, "strerror", None) or re.sub("<ZipInfo.*>", "", str(error))
            raise UnreadableNotebook(f"The file cannot be read: {reason}.") from error


def in_folder(folder: Path, skip: Path | None = None) -> Iterator[Upload]:
    """Every file under a folder, except under `skip`. Links are followed at its top only."""
    waiting: deque[tuple[Path, tuple[str, ...]]] = deque((p, (p.name,)) for p in folder.iterdir())
    for _ in range(MOST_FILES):
        if not waiting:
            return
        path, names = waiting.popleft()  # the nearest first
        if LITTER.fullmatch(path.name) or (skip and path.is_dir() and path.resolve() == skip):
            continue
        names = tuple(name.encode("utf-8", "backslashreplace").decode() for name in names)
        if path.is_symlink() and len(names) > 1:  # it may lead to the solution, or to a classmate
            yield Upload(names, partial(_refuse, "it is a link to another file"))
        elif path.is_dir():
            yield Upload((*names, ""), partial(_refuse, "it is a folder"))
            if os.access(path, os.R_OK | os.X_OK):
                waiting += [(inner, (*names, inner.name)) for inner in path.iterdir()]
            else:
                yield Upload((*names, "*"), partial(_refuse, "its folder may not be opened"))
        else:
            yield from_file(path, names)
    raise GradingError(f"{folder} holds more than {MOST_FILES:,} files. Is it the right folder?")


def from_file(path: Path, names: tuple[str, ...] = ()) -> Upload:
    if not path.is_file():
        return Upload(names or (path.name,), partial(_refuse, "there is no such ordinary file"))
    saved = datetime.fromtimestamp(max(0, path.stat().st_mtime)).timetuple()[:6]
    return Upload(names or (path.name,), lambda: path.open("rb"), saved, path.stat().st_size)


def in_zip(file: IO[bytes], most_bytes: int = MOST_UNPACKED) -> list[Upload]:
    """The files in a zip. It may be refused for its list of contents, before any is read."""
    try:
        archive = zipfile.ZipFile(file)
    except (zipfile.error, ValueError, NotImplementedError) as error:
        raise GradingError("It is not a zip archive, or it is cut off or damaged.") from error
    members = archive.infolist()
    if len(members) > MOST_FILES:
        raise GradingError(f"It holds more than {MOST_FILES:,} files.")
    if sum(member.file_size for member in members) > most_bytes:
        raise GradingError(f"It unpacks to more than {most_bytes / 10**9:g} GB.")
    uploads = []
    for member in members:
        name = member.filename.replace("\\", "/")  # as some Windows programs write it
        if CLIMBS_OUT.search(name):
            raise GradingError(f"It holds a path that leads out of it: {name[:100]!r}.")
        *folders, last = name.split("/")
        names = (*(folder for folder in folders if folder not in ("", ".")), last)
        if names != ("",) and not any(map(LITTER.fullmatch, names)):
            opener = partial(archive.open, member)
            uploads.append(Upload(names, opener, member.date_time, member.file_size))
    return uploads


def _refuse(reason: str) -> IO[bytes]:
    raise OSError(reason)
