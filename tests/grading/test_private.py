"""An instructor's private cases and exercises count, and never reach a student."""

import json
import shutil

import nbclient
import nbformat
import pytest
import torch
from nbgrader.api import Gradebook
from typer.testing import CliRunner

import reference
from autograder import catalogue, evaluate
from autograder.private import PrivateError, load_private
from course import begin
from course.cli import app
from tests.support.notebooks import cell, marks, nbgrader
from tests.support.private import (
    LESSON,
    SECRETS,
    course_root,
    expected_marks,
    hand_in,
    student_notebook,
)

IMPORTS = "from autograder.checks import *\nfrom autograder.private import add_cases, shown\n"
OWN = """
class Twice(torch.nn.Module):
    def forward(self, x):
        return 2 * x

exercise = Exercise(
    "05_masks",
    Twice,
    {"values": [shown(Case("in sight", build={}, x=floats(time=3), call=lambda f, x: f(x).T))]},
    hints=("a", "b", "c"),
    mistakes=[Mistake("thrice", "Once too often.", "Count.", code=[{"2 *": "3 *"}])],
)
"""


@pytest.fixture(autouse=True)
def public_catalogue():
    yield
    catalogue.reset()


def load(root, text):
    (root / "private").mkdir(exist_ok=True)
    (root / "private" / "mine.py").write_text(f"import torch\n{IMPORTS}{text}", "utf-8-sig")
    (root / "private" / "._mine.py").write_bytes(b"\x00\x05\x16\x07")
    load_private(root)


def short_only(length, past=0, device=None, dtype=torch.float32):
    print("called with", length)
    mask = torch.full((length, past + length), -torch.inf, device=device, dtype=dtype)
    return mask.triu(past + 1 + (length == 777))


def test_a_private_case_counts_and_is_not_shown(tmp_path):
    before = dict(catalogue.exercises())
    for _ in range(2):
        load(tmp_path, 'add_cases("causal_mask", "future", Case("secret", length=777))')
    assert len(catalogue.find("causal_mask").cases()) == len(before["causal_mask"].cases()) + 1
    assert not any(case.private for case in before["causal_mask"].cases())
    report = evaluate("causal_mask", short_only)
    assert report.parts == {"future": False, "past": True}
    assert "instructor's own" in report.message
    assert "777" not in report.message and "secret" not in report.message

    load_private(tmp_path / "another root")
    assert catalogue.exercises() == before and evaluate("causal_mask", short_only).passed


def test_an_own_exercise_has_its_place_its_mistakes_and_no_quoted_line(tmp_path):
    class Thrice(torch.nn.Module):
        def forward(self, x):
            return x + x + x

    class Nothing(torch.nn.Module):
        def forward(self, x):
            pass

    load(tmp_path, OWN)
    names = list(catalogue.exercises())
    assert names[names.index("Twice") - 1] == reference.masked_softmax.__name__
    report = evaluate("Twice", Thrice)
    assert report.mistakes == ["thrice"] and "in sight" in report.message
    crash = evaluate("Twice", Nothing).message
    assert "AttributeError" in crash and "lambda" not in crash


BROKEN = {
    "add_cases(": "line 4. SyntaxError",
    "\nimport no_such_module": "line 5. ModuleNotFoundError",
    'add_cases("casual_mask", "future", Case("a", length=2))': "Did you mean 'causal_mask'",
    'add_cases("causal_mask", "futur", Case("a", length=2))': "It has: future, past",
    'add_cases("causal_mask", "future", [Case("a", length=2)])': r"write \*cases",
    'add_cases("causal_mask", "future", Case("a", size=2))': "reference fails the case 'a'",
    'add_cases("causal_mask", "past", Rule("No.", Case("a", length=2), lambda t: 0))': "rule. No",
    'cases = [Case("a", length=2)]': "neither calls add_cases",
    OWN.replace('{"2 *"', '{"4 *"'): "not in the reference's source",
    f"{OWN}first = exercise\n{OWN}": "Twice was already declared",
}


@pytest.mark.parametrize("text", BROKEN, ids=BROKEN.values())
def test_a_broken_file_is_named_and_changes_nothing(tmp_path, text):
    before = dict(catalogue.exercises())
    with pytest.raises(PrivateError, match=f"mine.py.*{BROKEN[text]}"):
        load(tmp_path, text)
    assert catalogue.exercises() == before


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = course_root(tmp_path_factory.mktemp("a class") / "root")
    nbgrader(root, "generate_assignment", LESSON)
    return root


def assert_no_secret(folder):
    texts = [path.read_text(encoding="utf-8") for path in folder.rglob("*") if path.is_file()]
    assert texts and [word for word in SECRETS if any(word in text for text in texts)] == []


@pytest.mark.slow
def test_stock_nbgrader(root):
    hand_in(student_notebook(root / "release"), root, "student-01")
    nbgrader(root, "autograde", LESSON, "--student", "student-01")
    assert marks(root, LESSON, "student-01") == expected_marks()

    nbgrader(root, "generate_feedback", LESSON, "--student", "student-01")
    autograded = root / "autograded/student-01" / LESSON / f"{LESSON}.ipynb"
    assert "length is 731" in autograded.read_text(encoding="utf-8")  # the answer showed it
    page = root / "feedback/student-01" / LESSON / f"{LESSON}.html"
    assert "own cases, which is not shown" in page.read_text(encoding="utf-8")
    assert_no_secret(root / "release")
    assert_no_secret(root / "feedback")


@pytest.mark.slow
def test_stock_nbgrader_marks_nobody_while_a_file_is_broken(root, tmp_path):
    root = shutil.copytree(root, tmp_path / "root")
    hand_in(student_notebook(root / "release"), root, "student-02")
    (root / "private" / "broken.py").write_text("add_cases(", encoding="utf-8")
    with pytest.raises(AssertionError, match=r"Cannot use .*broken\.py, line 1"):
        nbgrader(root, "autograde", LESSON, "--student", "student-02")
    assert not (root / "autograded/student-02" / LESSON).exists()


@pytest.mark.slow
def test_what_a_student_sees_of_an_instructors_exercise(root, tmp_path):
    notebook = student_notebook(root / "release")
    for source in ('hint("window_mask")', 'check("window_msk", window_mask)'):
        notebook.cells.append(nbformat.v4.new_code_cell(source))
    nbformat.write(notebook, tmp_path / f"{LESSON}.ipynb")
    nbclient.execute(notebook, cwd=tmp_path, allow_errors=True, shutdown_kernel="immediate")

    [said] = cell(notebook, "window_mask-values").outputs
    assert "window_mask: checked after you hand in" in said.data["text/plain"]
    assert "passed" in json.dumps(cell(notebook, "causal_mask-future").outputs)
    assert "no hints here" in json.dumps(notebook.cells[-2].outputs)
    assert "no exercise named 'window_msk'" in notebook.cells[-1].outputs[0].evalue


def test_the_set_up_cell_loads_private_files_in_source_alone(root, monkeypatch):
    for step in ("release", "source"):
        monkeypatch.chdir(root / step / LESSON)
        monkeypatch.setenv("NBGRADER_EXECUTION", "validate")
        begin(LESSON)
        assert ("window_mask" in catalogue.exercises()) == (step == "source")


@pytest.mark.slow
def test_grade_then_marks_by_hand_then_fill(root, tmp_path):
    root = shutil.copytree(root, tmp_path / "root", ignore=shutil.ignore_patterns("student-*"))
    hand_in(student_notebook(root / "release"), root, "student-03")
    out, sheet = tmp_path / "marks", tmp_path / "canvas.csv"
    decoder_course("grade", LESSON, root / "submitted", "--course", root, "--out", out)
    assert marks(root, LESSON, "student-03") == expected_marks()
    assert_no_secret(out / "feedback")
    assert_no_secret(root / "autograded")

    with Gradebook(f"sqlite:///{root / 'gradebook.db'}", "decoder-course") as gradebook:
        grade = gradebook.find_grade("causal_mask-future", LESSON, LESSON, "student-03")
        grade.manual_score, grade.extra_credit = 1, 0.5
        gradebook.db.commit()
        possible = gradebook.find_assignment(LESSON).max_score
    start = f"Student,ID,SIS Login ID,Masks (7)\nPoints Possible,,,{possible}\nA,1,student-03,"
    sheet.write_text(start, encoding="utf-8")
    decoder_course("fill", sheet, out, "--course", root)
    filled = (tmp_path / "canvas-filled.csv").read_text(encoding="utf-8")
    assert filled == f"{start}{sum(expected_marks().values()) + 1.5:.2f}\n"


def decoder_course(*arguments):
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
