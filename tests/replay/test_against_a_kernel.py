"""Our verdict is that of a real kernel's Restart and Run All. Repairs may only add points."""

import random
import re

import nbclient
import nbformat
import pytest

from autograder.grading import read_results
from tests.support import classroom, habits
from tests.support.classroom import FILE, cells_of, saved
from tests.support.habits import HABITS, with_habits
from tests.support.kernel import said

pytestmark = pytest.mark.slow


def shuffled(seed):
    notebook, _ = classroom.ordinary(seed)
    random.Random(seed).shuffle(notebook.cells)
    return {FILE: saved(notebook)}


TABLE = {f"table-{number}": row for number, row in enumerate(habits.table())}
AS_THEY_RUN = TABLE | {f"mix-{seed}": habits.mix(seed) for seed in range(4)}
REPAIRED = {
    "shuffled": shuffled(1),
    "builds-on-a-wrong-one": classroom.damaged()["builds-on-a-wrong-one"].files,
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("habits")
    students = {name: with_habits(row) for name, row in AS_THEY_RUN.items()} | REPAIRED
    for student, files in students.items():
        classroom.write(folder / "in" / student, files)
    classroom.grade(folder / "in", folder / "out")
    return folder


def passed_by_us(folder, student):
    [result] = [result for result in read_results(folder / "out") if result.student == student]
    assert result.flags == []
    return {mark.grade_id for mark in result.marks if mark.passed}


def passed_in_a_kernel(folder, student):
    """As under nbgrader, a cell that fails does not stop the cells below it."""
    notebook = nbformat.read(folder / "in" / student / FILE, as_version=4)
    notebook.cells = [cell for cell in notebook.cells if not cell.source.startswith("explore_")]
    options = {"allow_errors": True, "shutdown_kernel": "immediate"}
    nbclient.execute(notebook, cwd=folder / "in" / student, **options)
    tests = [cell for cell in notebook.cells if cell.id in cells_of(*classroom.ALL)]
    return {cell.id for cell in tests if re.search(r"(?m)^\w+ \(\w+\): passed$", said(cell))}


@pytest.mark.parametrize("student", AS_THEY_RUN)
def test_our_verdict_is_the_kernels(folder, student):
    expected = passed_in_a_kernel(folder, student)
    assert passed_by_us(folder, student) == expected
    for exercise, [name] in TABLE.get(student, {}).items():
        assert (cells_of(exercise) <= expected) == HABITS[name].works, name


@pytest.mark.parametrize("student", REPAIRED)
def test_repairs_only_add_points(folder, student):
    assert passed_by_us(folder, student) > passed_in_a_kernel(folder, student)
