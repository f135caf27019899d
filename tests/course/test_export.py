"""A student's answers across the course: their progress, and the file that they keep."""

import json
import os
import re
import runpy

import pytest
import torch
from typer.testing import CliRunner

import reference
from autograder import evaluate
from autograder.catalogue import exercises
from autograder.notebooks import extract, parse_notebook, read_notebook
from course import begin, material
from course.cli import app
from course.exporting import module_text
from course.workspace import saved_answers
from tests.support.notebooks import ROOT, cell, insert, save, solved, untouched

LESSONS = material.lesson_names()

# What Windows lacks. Its default encoding cannot be had here, so ASCII stands in: it fails sooner.
NO_FORK = """
import os, signal
lacking = {os: "fork forkpty killpg setsid", signal: "SIGALRM SIGKILL alarm setitimer"}
for module, names in lacking.items():
    for name in names.split():
        vars(module).pop(name, None)
"""
NOT_UTF8 = {
    "LC_ALL": "C",
    "PYTHONCOERCECLOCALE": "0",
    "PYTHONUTF8": "0",
    "PYTHONIOENCODING": "cp1252",
}


def imported(text, tmp_path):
    (tmp_path / "mine.py").write_text(text, encoding="utf-8")
    return runpy.run_path(str(tmp_path / "mine.py"))


@pytest.mark.slow
def test_the_whole_course_is_the_students_own_and_their_file_passes_every_check(
    tmp_path, monkeypatch
):
    for lesson in LESSONS:
        save(solved(lesson), tmp_path)
    monkeypatch.chdir(tmp_path)
    assert begin(LESSONS[-1]).from_reference == ()

    answers = saved_answers(LESSONS, tmp_path)
    assert list(answers) == list(exercises())
    text = module_text(answers, list(answers))
    assert not re.search(r"(?m)^(from|import) (autograder|course|reference|translator)", text)
    module = imported(text, tmp_path)
    assert [name for name in answers if not evaluate(name, module[name]).passed] == []


def test_helpers_that_share_a_name_stay_apart(tmp_path):
    first = solved("04_attention", softmax="def softmax(x, dim): return helper(x, scale=scale)")
    insert(first, "from math import sqrt\nscale = sqrt(4)\ndef helper(x, scale): return x * scale")
    second = solved(
        "05_masks", causal_mask="def causal_mask(x): return helper(x, 1), pieces.softmax(x, 0)"
    )
    insert(second, "from torch import sqrt\nscale = 5  # mine")
    insert(second, "def helper(x, y):\n    return (lambda scale: scale)(y) * sqrt(x) + offset()")
    insert(second, "def offset(): return scale")
    answers = {}
    for notebook in (first, second):
        lesson = read_notebook(material.lesson_path(notebook.metadata.decoder_course.lesson))
        answers |= extract(parse_notebook(json.dumps(notebook).encode()), lesson).answers
    text = module_text(answers, ["softmax", "causal_mask"])
    assert imported(text, tmp_path)["causal_mask"](torch.tensor(9.0)) == (3 + 5, 9 * 2)
    assert "scale_2 = 5  # mine" in text


@pytest.mark.slow
def test_progress_and_export_without_fork_or_utf8(tmp_path, cli):
    (tmp_path / "windows").mkdir()
    (tmp_path / "windows/sitecustomize.py").write_text(NO_FORK, encoding="utf-8")
    env = NOT_UTF8 | {"PYTHONPATH": os.pathsep.join([str(tmp_path / "windows"), str(ROOT)])}

    def run(*arguments):
        return cli(*arguments, env=env | {"XDG_CACHE_HOME": str(tmp_path / "cache")}, cwd=tmp_path)

    assert run("start", "--no-launch").returncode == 0
    notebook = solved("05_masks", causal_mask="def causal_mask(*args, **kwargs): return 0")
    cell(notebook, "padding_mask").source = cell(notebook, "padding_mask").source.replace(
        "### BEGIN SOLUTION", "# हम दोस्त हैं"
    )
    save(notebook, tmp_path / "my-course")

    report = run("check").stdout
    assert re.search(r"05_masks +3 of 4  ✗ ● ● ●\n    causal_mask does not pass", report)
    assert f"Next: write {next(iter(exercises()))} in my-course" in report

    assert "3 of" in run("export").stdout
    text = (tmp_path / "my_transformer.py").read_text(encoding="utf-8")
    assert "# हम दोस्त हैं" in text and "From the course's reference: causal_mask" in text
    assert not re.search(r"(?m)^(from|import) (autograder|course|reference)", text)
    ids = torch.tensor([[4, 5, 0]])
    assert imported(text, tmp_path)["decoder_mask"](ids, 0).equal(reference.decoder_mask(ids, 0))
    assert "--force" in run("export").stderr


@pytest.mark.parametrize("command", ["check", "export"])
def test_a_folder_with_no_course(tmp_path, command):
    result = CliRunner().invoke(app, [command, str(tmp_path)])
    assert result.exit_code == 1 and "There are no lessons" in result.stderr


def test_with_no_passing_answer_nothing_is_exported(tmp_path):
    save(untouched("05_masks"), tmp_path)
    result = CliRunner().invoke(app, ["export", str(tmp_path), "--out", str(tmp_path / "mine.py")])
    assert "nothing to export" in result.stderr and not (tmp_path / "mine.py").exists()
