"""`grade` and `check NOTEBOOK` as they are typed: stopping, going on, and late work."""

import csv
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import psutil
import pytest
from typer.testing import CliRunner

from course.cli import app
from tests.support import classroom
from tests.support.classroom import FILE, LESSON, damaged, marks_without, saved, write
from tests.support.notebooks import ROOT, insert

pytestmark = pytest.mark.slow


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def scores(out):
    with (out / "grades.csv").open(encoding="utf-8-sig", newline="") as file:
        return {row["student"]: row["score"] for row in csv.DictReader(file)}


def stamps(out):
    return {path.stem: path.stat().st_mtime_ns for path in out.glob("results/[!.]*.json")}


def test_a_second_run_finishes_after_a_kill_and_a_third_grades_only_what_is_new(tmp_path):
    folder, out = tmp_path / "in", tmp_path / "out"
    expected = {}
    for number in range(12):
        notebook, lost = classroom.ordinary(number)
        write(folder, {f"student-{number:02}/{FILE}": saved(notebook)})
        expected[f"student-{number:02}"] = str(sum(marks_without(lost).values()))
    write(folder / "student-03", damaged()["endless"].files)
    command = ["grade", LESSON, folder, "--out", out, "--workers", 1]

    first = subprocess.Popen([sys.executable, "-m", "course", *map(str, command)], cwd=ROOT)
    while len(stamps(out)) < 3 and first.poll() is None:
        time.sleep(0.05)
    time.sleep(0.5)  # the endless loop is running by now
    family = psutil.Process(first.pid).children(recursive=True)
    first.kill()
    first.wait()
    _, alive = psutil.wait_procs(family, timeout=10)
    assert family and not [p for p in alive if p.status() != psutil.STATUS_ZOMBIE]

    before = stamps(out)
    write(folder / "student-03", damaged()["syntax"].files)
    (sheet := tmp_path / "sheet.csv").write_bytes(b"Student,ID,Masks (7)\nA,1,")
    assert "did not finish" in run("fill", sheet, out).output
    assert "9 to grade, 3 already graded" in run(*command).output
    assert scores(out) == expected | {"student-03": "8"}
    assert stamps(out).keys() > before.keys()

    before = stamps(out)
    late = {"student-03/x.ipynb": b"", "student-99/x.ipynb": saved(classroom.solved())}
    write(tmp_path, {"late.zip": classroom.zipped(late)})
    said = run("grade", "5", tmp_path / "late.zip", "--out", out).output
    assert "2 to grade" in said
    assert "An earlier submission, student-03/05_masks.ipynb, scored 8" in said
    assert scores(out) == expected | {"student-03": "", "student-99": "10"}
    assert {name for name, _ in stamps(out).items() - before.items()} == {
        "student-03",
        "student-99",
    }

    assert "holds results of 05_masks" in run("grade", "04", folder, "--out", out).output
    with closing(sqlite3.connect(out / "kept.db")) as kept:
        kept.execute("PRAGMA user_version = 99")
    assert "later release" in run(*command).output


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ("05_mask in --out out", "Did you mean 05_masks?"),
        ("05_masks nowhere --out out", "no folder or zip nowhere"),
        ("05_masks empty --out out", "no submissions"),
        ("05_masks in/a.pdf --out out", "not a zip"),
        ("05_masks in --out in", "another --out"),
        ("05_masks in --out in/a.pdf", "Cannot use"),
        ("05_masks in --out out --course empty", "no lessons in source/"),
    ],
)
def test_a_mistyped_command_says_why_and_writes_nothing(tmp_path, monkeypatch, arguments, says):
    monkeypatch.chdir(write(tmp_path, {"in/a.pdf": b"%PDF", "empty/.DS_Store": b""}))
    done = run("grade", *arguments.split())
    assert done.exit_code == 1 and says in done.output
    assert not (tmp_path / "out").exists()


def test_check_tells_a_student_what_the_grader_would(tmp_path):
    write(tmp_path, {"mine.ipynb": damaged()["no-metadata"].files[FILE], "cut.ipynb": b'{"cells'})
    done = run("check", tmp_path / "cut.ipynb", tmp_path / "mine.ipynb")
    assert done.exit_code == 1 and "cut off" in done.output
    for words in ["05_masks: 8 of 10", "✗ padding_mask-keys: 0 of 2", "lost their metadata"]:
        assert words in done.output


def test_a_lesson_whose_every_demo_kills_python_is_graded(tmp_path):
    notebook = insert(classroom.solved("10_training"), "import os\nos._exit(1)", after="setup")
    for cell in notebook.cells:
        if cell.metadata.get("decoder_course", {}).get("role") == "demo":
            cell.source += "\nos._exit(1)"
    done = run("check", write(tmp_path, {"a.ipynb": saved(notebook)}) / "a.ipynb")
    assert done.exit_code == 0 and "✓" in done.output and "✗" not in done.output


def test_check_runs_a_notebook_among_its_files_and_changes_none(tmp_path):
    answer = "from helpers import ONE\n" + classroom.solution("padding_mask")
    spoils = f"open('helpers.py', 'w').close(); open({str(tmp_path / 'helpers.py')!r}, 'w')"
    notebook = insert(classroom.solved(padding_mask=answer), spoils, after="padding_mask")
    write(tmp_path, {FILE: saved(notebook), "helpers.py": b"ONE = 1"})
    said = run("check", tmp_path / FILE).output
    assert "10 of 10" in said and "beside the notebook: helpers.py" in said
    assert (tmp_path / "helpers.py").read_bytes() == b"ONE = 1"
