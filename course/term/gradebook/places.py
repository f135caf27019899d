"""A course root as nbgrader's settings describe it, and the few steps that need nbgrader itself."""

import json
import logging
import sys
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from jupyter_core.paths import jupyter_config_path
from sqlalchemy import make_url

from autograder.errors import GradingError
from autograder.grading.results import file_name
from autograder.grading.scheme import Scheme
from autograder.notebooks.format import digest
from course.term.kept import Kept

SETTINGS = ("jupyter_config.py", "nbgrader_config.py")
STUDENT, LESSON = "<student>", "<lesson>"
#: An id is also a folder's name, and nbgrader finds folders by patterns.
UNUSABLE = {*'\\/:*?"<>|[]', *map(chr, range(32))}


@dataclass
class Places:
    root: Path
    kept: Kept

    @property
    def database(self) -> str:
        return self._addresses["database"]

    def notebook(self, student: str, lesson: str) -> Path:
        """The one that formgrader shows."""
        folder = self._addresses["autograded"].replace(LESSON, lesson).replace(STUDENT, student)
        return Path(folder, f"{lesson}.ipynb")

    def late_penalty(self, student: str, score: float, seconds: float) -> float:
        """By nbgrader's own late policy."""
        penalty = self._late_policy.late_submission_penalty(student, score, seconds)
        return max(0, min(score, penalty or 0))

    def register(self, scheme: Scheme) -> dict[str, Any]:
        """Give the gradebook the source's cells, and return the students' version of it.

        This is `nbgrader generate_assignment`, except that release/ stays as it is.
        """
        from nbgrader.converters import GenerateAssignment
        from nbgrader.converters.base import NbGraderException

        causes = []

        def note_the_cause(record: logging.LogRecord) -> bool:
            causes.append(sys.exception())  # nbgrader logs it, and raises a vaguer error
            return False

        log = logging.Logger(__name__, logging.ERROR)
        log.addFilter(note_the_cause)
        with tempfile.TemporaryDirectory() as release:
            folders = self._folders()
            folders.assignment_id, folders.release_directory = scheme.name, release
            try:
                GenerateAssignment(folders, config=self._config, log=log).start()
            except NbGraderException as error:
                cause = next(filter(None, causes), error)
                if isinstance(cause, GradingError | OSError):
                    raise cause from None
                raise GradingError(f"nbgrader refuses {scheme.source}. {cause}") from error
            folder = Path(folders.format_path(release, ".", scheme.name))
            return json.loads((folder / scheme.source.name).read_bytes())

    @cached_property
    def _files(self) -> list[Path]:
        """nbgrader's settings, the weakest first: the system's, the user's and the root's."""
        folders = [*map(Path, reversed(jupyter_config_path())), self.root]
        return [f / name for name in SETTINGS for f in folders if (f / name).is_file()]

    @cached_property
    def _addresses(self) -> dict[str, str]:
        """They are remembered for as long as the settings stay the same."""
        key = digest(ascii([self.root, *((path, path.read_bytes()) for path in self._files)]))
        if not (found := self.kept.get("nbgrader", key)):
            folders = self._folders()
            autograded = folders.format_path(folders.autograded_directory, STUDENT, LESSON)
            found = {"database": folders.db_url, "autograded": autograded}
            if not make_url(folders.db_url).password:
                self.kept.put("nbgrader", key, found)
        return found

    @cached_property
    def _config(self) -> Any:
        from traitlets.config.loader import Config, PyFileConfigLoader

        from decoder_course.nbgrader_repairs import repair_nbgrader

        repair_nbgrader()
        config = Config()
        for path in self._files:
            try:
                config.merge(PyFileConfigLoader(str(path)).load_config())
            except Exception as error:
                raise GradingError(f"Cannot use {path}: {error!r}") from error
        return config

    @cached_property
    def _late_policy(self) -> Any:
        from nbgrader.preprocessors import AssignLatePenalties

        (log := logging.Logger(__name__)).addHandler(logging.NullHandler())
        (step := AssignLatePenalties(config=self._config, log=log)).init_plugin()
        return step.plugin_inst

    def _folders(self) -> Any:
        from nbgrader.coursedir import CourseDirectory

        return CourseDirectory(root=str(self.root), config=self._config)


def usable_id(student: str) -> str:
    is_usable = len(student) <= 80 and UNUSABLE.isdisjoint(student)
    return student if is_usable and student.strip(". ") else file_name(student)
