"""The files that a notebook runs among: a student's helper modules and data."""

import contextlib
import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from pathlib import Path

from autograder.grading.uploads import Upload, in_folder
from autograder.notebooks import Notebook, UnreadableNotebook

MOST_FILES, MOST_BYTES = 500, 50 * 10**6
LOOKS_ABOVE = re.compile(r"""["' ]\.\.[/\\"'\s]|\.parent|pardir|dirname""")


def chosen(uploads: Iterable[Upload]) -> list[Upload]:
    """As many as the limits allow: Python files first, and then the smallest."""
    found: list[Upload] = []
    size = 0
    for upload in sorted(uploads, key=lambda u: (not u.name.endswith(".py"), u.size, u.path)):
        if len(found) < MOST_FILES and size + upload.size <= MOST_BYTES:
            found.append(upload)
            size += upload.size
    return found


def contents(uploads: Iterable[Upload]) -> dict[tuple[str, ...], bytes]:
    found = {}
    for upload in uploads:
        with contextlib.suppress(UnreadableNotebook):  # such as a link, which is not followed
            found[upload.path] = upload.read() if upload.name else b""
    return found


def around(path: Path, notebook: Notebook) -> list[Upload]:
    """What lies in a notebook's folder on this computer, by paths that start with that folder.

    The folder above, and other notebooks, come only if its code seems to want them: they change
    often, and each change means another replay.
    """
    folder, code = path.resolve().parent, notebook.code
    inside = islice(in_folder(folder), 4 * MOST_FILES)
    uploads = [replace(upload, path=(folder.name, *upload.path)) for upload in inside]
    if LOOKS_ABOVE.search(code):
        uploads += islice(in_folder(folder.parent, skip=folder), 4 * MOST_FILES)
    return chosen(u for u in uploads if not u.name.endswith(".ipynb") or u.name in code)
