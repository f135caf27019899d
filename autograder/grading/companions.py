"""The files that a notebook runs among: a student's helper modules and data."""

import contextlib
import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from pathlib import Path

from autograder.grading.uploads import Upload, from_file, in_folder
from autograder.notebooks import UnreadableNotebook

MOST_FILES, MOST_BYTES = 500, 50 * 10**6
LESSON = re.compile(r"(?i).*\d\d_[a-z_]+.*\.ipynb")


def chosen(uploads: Iterable[Upload]) -> list[Upload]:
    """As many as the limits allow: Python files first, and then the smallest."""
    files = (upload for upload in uploads if upload.name and not LESSON.fullmatch(upload.name))
    found: list[Upload] = []
    size = 0
    for upload in sorted(files, key=lambda u: (not u.name.endswith(".py"), u.size, u.path)):
        if len(found) < MOST_FILES and size + upload.size <= MOST_BYTES:
            found.append(upload)
            size += upload.size
    return found


def contents(uploads: Iterable[Upload]) -> dict[tuple[str, ...], bytes]:
    found = {}
    for upload in uploads:
        with contextlib.suppress(UnreadableNotebook):  # such as a link, which is not followed
            found[upload.path] = upload.read()
    return found


def around(notebook: Path) -> list[Upload]:
    """What lies in a notebook's folder on this computer. Each path starts with that folder.

    Where it is a lesson's folder, Python files in the course's folder above it come too.
    """
    folder = notebook.resolve().parent
    inside = islice(in_folder(folder), 4 * MOST_FILES)
    above = folder.parent.glob("*.py") if folder.name in notebook.name else []
    uploads = [replace(upload, path=(folder.name, *upload.path)) for upload in inside]
    return chosen([*(u for u in uploads if u.name != notebook.name), *map(from_file, above)])
