"""The two steps that nbgrader_config.py adds to stock nbgrader, for a course with private files.

nbgrader runs them with the course root as the working directory.
"""

import re
from pathlib import Path
from typing import Any

from nbformat import NotebookNode
from nbgrader.preprocessors import NbGraderPreprocessor
from nbgrader.utils import is_grade

from decoder_course.nbgrader_repairs import repair_nbgrader

repair_nbgrader()  # here, because every course root's nbgrader_config.py imports this module

Resources = dict[str, Any]

REPORT = re.compile(r"\w+( \(.+\))?: (passed|not right yet|not attempted yet)$", re.MULTILINE)


def kernel_arguments(root: Path) -> list[str]:
    """Load the private files as a kernel starts, so that no edit to a notebook skips them.

    The kernel looks for them itself: formgrader may have read the settings before there were any.
    """
    code = f"import autograder.private; autograder.private.load_private({str(root)!a})"
    code = code.replace("{", r"\x7b")  # Jupyter would fill in a `{prefix}` in the root's name
    return [f"--IPKernelApp.exec_lines={code}"]


class RefuseBrokenPrivateFiles(NbGraderPreprocessor):
    """Stop a submission from being marked without the private cases. A kernel would only warn."""

    def preprocess(self, nb: NotebookNode, resources: Resources) -> tuple[NotebookNode, Resources]:
        if _has_private_files(Path.cwd()):
            from autograder.private import load_private

            load_private(Path.cwd())
        return nb, resources


class KeepOnlyReports(NbGraderPreprocessor):
    """Keep a notebook's own output out of its feedback: an answer may have shown its input."""

    def preprocess(self, nb: NotebookNode, resources: Resources) -> tuple[NotebookNode, Resources]:
        if _has_private_files(Path.cwd()):
            for cell in nb.cells:
                if cell.cell_type == "code":
                    reports = filter(_is_report, cell.outputs) if is_grade(cell) else []
                    errors = [_last_line(o) for o in cell.outputs if o.output_type == "error"]
                    cell.outputs = [*reports, *errors]
        return nb, resources


def _has_private_files(root: Path) -> bool:
    return any(root.glob("private/*.py"))  # without importing the checker, and so torch


def _is_report(output: NotebookNode) -> bool:
    return bool(REPORT.match(output.get("data", {}).get("text/plain", "")))


def _last_line(error: NotebookNode) -> NotebookNode:
    """An error without its frames, which could quote a private file."""
    return NotebookNode({**error, "traceback": error.traceback[-1:]})
