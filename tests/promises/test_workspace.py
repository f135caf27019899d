"""A student answered every lesson of the first release, and has now upgraded."""

import runpy
import shutil

import nbformat
import pytest
from nbclient import NotebookClient

from autograder import evaluate
from autograder.grading import read_results
from course import material
from course.updates import is_outdated
from tests.support.kernel import said
from tests.support.notebooks import ROOT, cell, insert

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def made(release, tmp_path_factory):
    folder = tmp_path_factory.mktemp("student")
    return folder / "my-course", release.make("workspace", folder)


@pytest.fixture
def workspace(made):
    """No command but `start --update` may change it."""
    before = contents(made[0])
    yield made[0]
    assert contents(made[0]) == before


@pytest.fixture
def points(made):
    return made[1]


@pytest.fixture
def exercises(points):
    return {name.partition("-")[0] for tests in points.values() for name in tests}


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def read(workspace, lesson):
    return nbformat.read(workspace / lesson / f"{lesson}.ipynb", as_version=4)


def test_every_answer_still_passes(workspace, points, exercises, run):
    assert (len(points), len(exercises)) == (15, 50)
    done = run("check", workspace)
    assert "✗" not in done.stdout and "\n50 of " in done.stdout, done.stdout


def test_grade_gives_full_marks(workspace, points, run, tmp_path):
    lesson = "11_generation"
    shutil.copytree(workspace / lesson, tmp_path / "submitted/student-01")
    run("grade", lesson, tmp_path / "submitted", "--out", tmp_path / "marks")
    [result] = read_results(tmp_path / "marks")
    earned = {mark.grade_id: mark.points for mark in result.marks}
    assert earned.items() >= points[lesson].items()
    assert result.notes == []
    assert result.flags == result.notes == []
    assert {q.text for q in result.written} == {
        c.source for c in read(workspace, lesson).cells if c.source.startswith("My words")
    }


def test_a_notebook_runs_in_a_kernel_on_the_students_earlier_ones(workspace, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    notebook = insert(read(workspace, "06_multi_head"), "print(*pieces.mine)")
    client = NotebookClient(notebook, timeout=300, shutdown_kernel="immediate")
    client.execute(cwd=workspace / "06_multi_head")
    outputs = [output for each in notebook.cells for output in each.get("outputs", [])]
    assert [output for output in outputs if output.get("name") == "stderr"] == []
    assert not any("not right yet" in said(each) for each in notebook.cells)
    assert [output for output in outputs if output.output_type == "error"] == []
    assert {"softmax", "attention", "causal_mask"} <= set(outputs[-1].text.split())


def test_export_writes_every_answer(workspace, exercises, run, tmp_path):
    done = run("export", workspace, "--out", tmp_path / "my_transformer.py")
    assert done.stderr == ""
    assert "your answers to 50 of" in done.stdout
    exported = runpy.run_path(tmp_path / "my_transformer.py")
    assert exercises <= exported.keys()
    assert evaluate("Transformer", exported["Transformer"]).passed


def test_an_update_keeps_all_of_the_students_work(workspace, points, run, tmp_path):
    updated = shutil.copytree(workspace, tmp_path / "my-course")
    outdated = [n for n, path in material.notebooks_in(updated).items() if is_outdated(path, n)]
    assert outdated
    run("start", updated, "--no-launch", "--update")
    for lesson in points:
        old, path = read(workspace, lesson), updated / lesson / f"{lesson}.ipynb"
        expected = nbformat.read(material.lesson_path(lesson), as_version=4)
        for answer in old.cells:
            if answer.metadata.get("nbgrader", {}).get("solution"):
                cell(expected, answer.id).source = answer.source
        sources = [each.source for each in read(updated, lesson).cells]
        sources.remove(cell(old, "mine").source)
        assert sources == [each.source for each in expected.cells]
        assert not is_outdated(path, lesson)
        kept = [file.read_bytes() for file in path.parent.glob("before-update/*")]
        assert kept == [(workspace / lesson / path.name).read_bytes()] * (lesson in outdated)
