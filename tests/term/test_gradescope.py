"""The Gradescope zip, run in Gradescope's folder layout."""

import json
import os
import shutil
import site
import subprocess
import sys
import zipfile
from pathlib import Path

import nbformat
import pytest
from typer.testing import CliRunner

from autograder import catalogue
from autograder.grading import Mark, Result
from course.cli import app
from course.term.lms.gradescope.report import results_json
from tests.support.notebooks import cell
from tests.support.private import LESSON, SECRETS, course_root, expected_marks, student_notebook

needs_bash = pytest.mark.skipif(sys.platform == "win32", reason="Gradescope's scripts are bash")


def gradescope(*arguments):
    try:
        return CliRunner().invoke(app, ["gradescope", *map(str, arguments)], catch_exceptions=False)
    finally:
        catalogue.reset()


def run(root, *command):
    """The new environment borrows this one's dependencies, so pip has nothing to download."""
    env = {
        "GRADESCOPE_ROOT": str(root),
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "PYTHONPATH": os.pathsep.join(site.getsitepackages()),
        "PIP_NO_INDEX": "1",
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    }
    done = subprocess.run(command, cwd=root, env=env, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    """Gradescope's /autograder after setup.sh. The instructor's own folder is gone by then."""
    folder = tmp_path_factory.mktemp("gradescope")
    course, root, bundle = course_root(folder / "class"), folder / "autograder", folder / "a.zip"
    options = ["--course", course, "--out", bundle, "--visibility", "after_due_date"]
    made = gradescope(LESSON, *options)
    assert made.exit_code == 0, made.output
    shutil.rmtree(course)

    with zipfile.ZipFile(bundle) as archive:
        archive.extractall(root / "source")
        mode = archive.getinfo("run_autograder").external_attr >> 16
    Path(shutil.copy(root / "source" / "run_autograder", root)).chmod(mode)
    (root / "results").mkdir()
    run(root, "bash", "source/setup.sh")
    return root


def submit(root, name, text):
    shutil.rmtree(root / "submission", ignore_errors=True)
    (root / "submission").mkdir()
    (root / "submission" / name).write_text(text, encoding="utf-8")
    run(root, "./run_autograder")
    return json.loads((root / "results" / "results.json").read_bytes())


@needs_bash
@pytest.mark.slow
def test_a_submission_is_marked_with_the_private_files_and_the_carried_package(image):
    notebook = student_notebook(image / "source/course/source")
    results = submit(image, "my lesson (1).ipynb", nbformat.writes(notebook))
    tests = {test["name"]: test for test in results["tests"]}
    assert {name: test["score"] for name, test in tests.items()} == expected_marks()
    assert results["score"] == sum(expected_marks().values())
    assert [name for name in tests if tests[name]["status"] == "failed"] == ["causal_mask-future"]
    assert {test["visibility"] for test in tests.values()} == {"after_due_date"}
    assert [word for word in SECRETS if word in json.dumps(results)] == []

    code = "from importlib.util import find_spec; print(find_spec('autograder').origin)"
    assert run(image, "venv/bin/python", "-c", code).startswith(str(image / "source/package"))


@needs_bash
@pytest.mark.slow
def test_a_damaged_file_is_told_at_once(image):
    results = submit(image, f"{LESSON}.ipynb", '{"cells": [')
    assert "COULD NOT GRADE" in results["output"] and "cut off" in results["output"]
    assert (results["visibility"], results["tests"]) == ("visible", [])


def test_students_text_stays_text_and_flags_stay_with_staff():
    wrong = Mark("a-b", "a", 0, 2, "<script>", blocks=[{"kind": "text", "text": "<script>"}])
    results = results_json(Result("s", LESSON, 2, marks=[wrong], flags=["Patched."]), "visible")
    assert results["output_format"] == results["tests"][0]["output_format"] == "text"
    assert results["extra_data"]["flags"] == ["Patched."] and "Patched" not in results["output"]


def test_no_zip_is_made_of_a_course_that_would_not_work(tmp_path):
    course, out = course_root(tmp_path / "class"), tmp_path / "a.zip"

    def refusal(lesson=LESSON):
        done = gradescope(lesson, "--course", course, "--out", out)
        assert done.exit_code == 1 and not out.exists()
        return done.output

    assert f"There are: {LESSON}" in refusal("masks")
    source = course / "source" / LESSON / f"{LESSON}.ipynb"
    notebook = nbformat.read(source, as_version=4)
    cell(notebook, "window_mask").source = "def window_mask(length, window): return 0"
    nbformat.write(notebook, source)
    assert "do not earn full marks" in refusal()
    (course / "private" / "window.py").write_text("def", encoding="utf-8")
    assert "window.py, line 1" in refusal()
    assert "exists" in gradescope(LESSON, "--out", source).output
