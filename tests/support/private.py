"""A course root with the private files and cells that docs/private.md shows."""

import re
import shutil

import nbformat

from course import material
from tests.support.notebooks import ROOT, cell, points, solved

LESSON = "05_masks"
SECRETS = ("longer than any", "length is 731", "length=731", "a narrow window", "too_old")

# Right on the course's own cases, wrong on the private one, and careless with its input.
ALMOST = """def causal_mask(length, past=0, device=None, dtype=torch.float32):
    if length > 512:
        display(f"length is {length}")
    blocked = torch.full((length, past + length), -math.inf, device=device, dtype=dtype)
    return blocked.triu(past + 1 + (length > 512))"""
WINDOW = """def window_mask(length, window):
    blocked = torch.full((length, length), -math.inf)
    return blocked.triu(1) + blocked.tril(-window)"""


def from_the_guide(first_line):
    guide = (ROOT / "docs" / "private.md").read_text(encoding="utf-8")
    return re.search(rf"(?s)```python\n({re.escape(first_line)}.*?)```", guide)[1]


def course_root(root):
    """Lesson 05 without its demos, and with an exercise added as nbgrader's toolbar adds one."""
    (root / "private").mkdir(parents=True)
    shutil.copy(material.ROOT / "nbgrader_config.py", root)
    for name in ("private/masks.py", "private/window.py"):
        (root / name).write_text(from_the_guide(f"# {name}"), encoding="utf-8")

    source = nbformat.read(material.solution_path(LESSON), as_version=4)
    source.cells = [c for c in source.cells if c.metadata.decoder_course.role != "demo"]
    source.cells += [
        _marked(from_the_guide("def window_mask"), "window_mask", solution=True),
        _marked(from_the_guide('check("window'), "window_mask-values", grade=True, points=2),
    ]
    (root / "source" / LESSON).mkdir(parents=True)
    nbformat.write(source, root / "source" / LESSON / f"{LESSON}.ipynb")
    return root


def _marked(source, grade_id, **flags):
    plain = {"grade": False, "solution": False, "locked": "grade" in flags, "schema_version": 3}
    metadata = nbformat.from_dict({"nbgrader": {**plain, "grade_id": grade_id, **flags}})
    return nbformat.v4.new_code_cell(source.strip(), id=grade_id, metadata=metadata)


def student_notebook(folder):
    """The lesson in release/ or source/, with every answer right but for the private case."""
    notebook = nbformat.read(folder / LESSON / f"{LESSON}.ipynb", as_version=4)
    for answer in solved(LESSON, causal_mask=ALMOST).cells:
        if answer.metadata.decoder_course.role == "answer":
            cell(notebook, answer.id).source = answer.source
    cell(notebook, "window_mask").source = WINDOW
    return notebook


def expected_marks():
    return points(LESSON) | {"causal_mask-future": 0, "window_mask-values": 2}


def hand_in(notebook, root, student):
    folder = root / "submitted" / student / LESSON
    folder.mkdir(parents=True)
    nbformat.write(notebook, folder / f"{LESSON}.ipynb")
