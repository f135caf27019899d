"""What the course mends in nbgrader, where no setting of nbgrader's reaches."""

import copy
import glob
import os
from functools import cache, partialmethod
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import nbformat
from nbconvert import HTMLExporter
from nbgrader import api, dbutil, utils
from nbgrader.apps import api as formgrader
from nbgrader.converters import base
from nbgrader.coursedir import CourseDirectory
from nbgrader.exchange.default import release_feedback
from sqlalchemy import URL, make_url

from decoder_course.harmless import disarm


@cache
def repair_nbgrader() -> None:
    """Put the functions below in place of nbgrader's own, in this process."""
    repairs = [
        (api, "get_alembic_version", _schema_version),
        (CourseDirectory, "_db_url_default", _database_address),
        (HTMLExporter, "from_notebook_node", partialmethod(_page, HTMLExporter.from_notebook_node)),
    ]
    for module in (base, formgrader, release_feedback, utils):
        repairs.append((module, "glob", SimpleNamespace(glob=_matches)))
    for owner, name, repair in repairs:
        setattr(owner, name, repair)


def _schema_version() -> str | None:
    """nbgrader would run `alembic`, which is on PATH only in an activated environment."""
    from alembic.script import ScriptDirectory  # only a new gradebook needs it

    return ScriptDirectory(dbutil.ALEMBIC_DIR).get_current_head()


def _database_address(folders: CourseDirectory) -> str:
    """nbgrader would leave a `?` or a `%41` in the root's name to be read as part of a URL."""
    path = str(Path(folders.root, "gradebook.db"))
    plain = f"sqlite:///{path}"
    return plain if make_url(plain).database == path else str(URL.create("sqlite", database=path))


def _matches(pattern: str) -> list[str]:
    """nbgrader would take a folder named `NLP [2026]` for a pattern. What exists is no pattern."""
    folder = pattern
    while os.sep in folder and not os.path.lexists(folder):
        folder = folder.rpartition(os.sep)[0]
    return glob.glob(glob.escape(folder) + pattern.removeprefix(folder))  # noqa: PTH207


def _page(exporter: Any, convert: Any, nb: Any, resources: Any = None, **options: Any) -> Any:
    """A feedback page or formgrader's, with the student's HTML as text. Others stay as they are."""
    if resources and ("nbgrader" in resources or "submission_id" in resources):
        nb, about = copy.deepcopy(nb), resources["metadata"]
        folder = Path(about["path"]).absolute()  # ROOT/autograded/STUDENT/LESSON
        folders = CourseDirectory(root=str(folder.parents[2]), config=exporter.config)
        steps = (folders.release_directory, folders.source_directory)
        homes = (folders.format_path(step, ".", folder.name) for step in steps)
        files = filter(Path.exists, (Path(home, f"{about['name']}.ipynb") for home in homes))
        disarm(nb.cells, [cell for file in files for cell in nbformat.read(file, 4).cells])
    return convert(exporter, nb, resources, **options)
