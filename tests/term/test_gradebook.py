"""With --course it is still nbgrader: the same marks, in a gradebook that its own tools can use."""

import copy
import csv
import shutil
import sqlite3
from contextlib import closing
from datetime import datetime

import nbformat
import pytest
from nbgrader.api import Gradebook
from nbgrader.apps.api import NbGraderAPI
from nbgrader.coursedir import CourseDirectory
from typer.testing import CliRunner

from autograder.grading import read_results
from course.cli import app
from course.term.gradebook.database import Changes
from tests.support import classroom
from tests.support.classroom import FILE, HOSTILE, LESSON, WRITTEN, saved, slip, starting_with
from tests.support.notebooks import cell, marks, nbgrader

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error::sqlalchemy.exc.SAWarning")]

SOUND = ("warns", "slips")
HIDDEN = "### BEGIN HIDDEN TESTS\nassert causal_mask(1, past=4321).sum() == 0\n### END HIDDEN TESTS"
OWN_TESTS = {
    "hidden": HIDDEN,
    "captured": "%%capture\nassert False",
    "partial": "found = len(padding_mask.__name__)\nfound / 8",
}


def with_own_tests(notebook, released):
    """Plain nbgrader test cells, as an instructor adds them with its toolbar."""
    for name, source in OWN_TESTS.items():
        added = copy.deepcopy(cell(notebook, "padding_mask-keys"))
        added.id = added.metadata.nbgrader.grade_id = name
        added.source = "" if released and name == "hidden" else source
        notebook.cells.append(added)
    return notebook


def change_source(root, change):
    path = root / "source" / LESSON / FILE
    change(notebook := nbformat.read(path, as_version=4))
    nbformat.write(notebook, path)


def set_points(root, name, points):
    change_source(root, lambda n: cell(n, name).metadata.nbgrader.update(points=points))


def try_to_grade(root):
    arguments = ["grade", LESSON, root / "submitted", "--out", root / "out", "--course", root]
    return CliRunner().invoke(app, [*map(str, arguments), "--workers", "1"], catch_exceptions=False)


def grade(root):
    done = try_to_grade(root)
    assert done.exit_code == 0, done.output
    return {result.student: result for result in read_results(root / "out")}, done.output


def gradebook(root):
    return Gradebook(f"sqlite:///{root / 'gradebook.db'}", "decoder-course")


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("course") / "NLP [2026] (fall) {prefix}+" / "root"
    CliRunner().invoke(app, ["start", str(root), "--instructor", "--no-launch"])
    change_source(root, lambda notebook: with_own_tests(notebook, released=False))
    set_points(root, "causal_mask-past", 1.5)
    set_points(root, WRITTEN, 3)
    with (root / "nbgrader_config.py").open("a", encoding="utf-8") as config:
        config.write('c.LateSubmissionPlugin.penalty_method = "zero"\n')

    warns = starting_with("padding_mask", "import sys; print('careful', file=sys.stderr)")
    slips = {"causal_mask": slip("causal_mask", 2), "masked_softmax": slip("masked_softmax")}
    notebooks = {"warns": classroom.solved(padding_mask=warns), "slips": classroom.solved(**slips)}
    cell(notebooks["slips"], WRITTEN).source = HOSTILE
    for student, notebook in notebooks.items():
        files = {FILE: saved(with_own_tests(notebook, released=True))}
        classroom.write(root / "submitted" / student / LESSON, files)
    shutil.copytree(root, root.with_name("stock"))

    for student in ("pasted-test", "no-metadata", "cut-off"):
        classroom.write(root / "submitted" / student / LESSON, classroom.damaged()[student].files)
    classroom.write(
        root / "submitted/pasted-test" / LESSON,
        {"timestamp.txt": b"2020-01-02 09:00:00.000000 UTC"},
    )
    with gradebook(root) as book:
        book.add_assignment(LESSON, duedate=datetime(2020, 1, 1))
    grade(root)
    return root


def test_marks_equal_stock_nbgraders_cell_by_cell(root):
    stock = root.with_name("stock")
    nbgrader(stock, "generate_assignment", LESSON)
    nbgrader(stock, "autograde", LESSON)
    for student in SOUND:
        assert marks(root, LESSON, student) == marks(stock, LESSON, student)
    lost = {"causal_mask-past": 0, "masked_softmax-blocked_rows": 0, "hidden": 0, "partial": 1.5}
    lost["captured"] = 0
    assert marks(root, LESSON, "slips") == classroom.marks_without(()) | lost
    assert marks(root, LESSON, "warns")["causal_mask-past"] == 1.5


def test_formgrader_export_and_feedback_work_and_a_regrade_keeps_manual_marks(root):
    results, said = grade(root)
    assert "0 to grade, 5 already graded" in said
    assert (results["slips"].awaiting, results["warns"].awaiting) == (3, 0)
    assert (results["pasted-test"].late, results["pasted-test"].score) == (True, 0)
    assert not (root / "release").exists()

    formgrader = NbGraderAPI(CourseDirectory(root=str(root), course_id="decoder-course"))
    listed = formgrader.get_notebook_submissions(LESSON, LESSON)
    assert {row["student"]: row["needs_manual_grade"] for row in listed} == {
        name: name == "slips" for name in results if name != "cut-off"
    }
    with gradebook(root) as book:
        given = book.find_grade(WRITTEN, LESSON, LESSON, "slips")
        given.manual_score, given.needs_manual_grade = 2, False
        book.find_comment(WRITTEN, LESSON, LESSON, "slips").manual_comment = "Say more."
        book.db.commit()
    marked = grade(root)[0]["slips"]
    assert (marked.score, marked.awaiting) == (results["slips"].score + 2, 0)

    set_points(root, "padding_mask-keys", 5)
    results, said = grade(root)
    assert "5 to grade" in said and results["slips"].score == marked.score + 3
    assert results["slips"].comments == {WRITTEN: "Say more."} and not results["slips"].flags

    nbgrader(root, "export")
    with (root / "grades.csv").open(encoding="utf-8") as file:
        exported = {r["student_id"]: (r["score"], r["max_score"]) for r in csv.DictReader(file)}
    assert {name: tuple(map(float, numbers)) for name, numbers in exported.items()} == {
        name: (result.score, result.max_score)
        for name, result in results.items()
        if not result.cause
    }

    nbgrader(root, "generate_feedback", LESSON, "--student", "slips")
    page = (root / "feedback/slips" / LESSON / f"{LESSON}.html").read_text(encoding="utf-8")
    assert "Say more." in page and "document.title" in page
    assert "<script>document" not in page and 'src="//x.invalid' not in page
    for path in root.glob("autograded/*/*/*.ipynb"):
        nbformat.validate(nbformat.read(path, as_version=4))
    for path in [*root.glob("autograded/*/*/*.ipynb"), *root.glob("out/feedback/*")]:
        text = path.read_text(encoding="utf-8")
        assert "past=4321" not in text and "Rubric" not in text


def test_a_source_that_nbgrader_refuses_changes_nothing(root, tmp_path):
    other = shutil.copytree(root, tmp_path / "root")
    change_source(other, lambda notebook: notebook.cells.pop())
    arguments = ["grade", LESSON, other, "--out", other / "out", "--course", other]
    done = CliRunner().invoke(app, list(map(str, arguments)))
    assert done.exit_code == 1 and "Cannot add or remove cells" in done.output
    assert marks(other, LESSON, "slips") == marks(root, LESSON, "slips")


def fill(root):
    sheet = root.with_name("sheet.csv")
    sheet.write_text("Student,ID,SIS Login ID,Masks (71)\nOne,101,warns,\n", encoding="utf-8")
    arguments = ["fill", sheet, root / "out", "--course", root, "--no-scale"]
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_fill_takes_the_gradebooks_totals_and_only_reads_it(root, tmp_path):
    other = shutil.copytree(root, tmp_path / "root")
    with gradebook(other) as book:
        book.find_grade("partial", LESSON, LESSON, "warns").extra_credit = 0.25
        book.db.commit()
    before = (other / "gradebook.db").read_bytes()
    done = fill(other)
    assert done.exit_code == 0, done.output
    score = next(result.score for result in read_results(other / "out") if result.name == "warns")
    filled = (tmp_path / "sheet-filled.csv").read_text(encoding="utf-8")
    assert filled.endswith(f",warns,{score + 0.25:.2f}\n")
    assert (other / "gradebook.db").read_bytes() == before
    change_source(other, lambda notebook: cell(notebook, "partial").update(source="0"))
    assert "Run `grade 05_masks` again first" in fill(other).output


@pytest.fixture
def database(root, tmp_path, monkeypatch):
    """The gradebook of a copy of the root. Nobody waits for its lock."""
    connect = sqlite3.dbapi2.connect
    monkeypatch.setattr(sqlite3.dbapi2, "connect", lambda *a, **k: connect(*a, **k, timeout=0))
    return shutil.copytree(root, tmp_path / "root") / "gradebook.db"


DAMAGE = {
    "emptied": lambda data: b"",
    "cut in its last page": lambda data: data[:-100],
    "cut between pages": lambda data: data[:8192],
    "no database": lambda data: b"x" * 4096,
}


@pytest.mark.parametrize("command", [try_to_grade, fill])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_gradebook_is_named_and_nothing_changes(database, command, damage):
    database.write_bytes(data := DAMAGE[damage](database.read_bytes()))
    before = list(read_results(database.parent / "out"))
    done = command(database.parent)
    assert done.exit_code == 1 and done.output.startswith(f"Cannot use {database}: ")
    assert "backup" in done.output and database.read_bytes() == data
    assert list(read_results(database.parent / "out")) == before


@pytest.mark.parametrize("command", [try_to_grade, fill])
def test_a_locked_gradebook_is_named(database, command, caplog):
    with closing(sqlite3.connect(database)) as other:
        other.execute("BEGIN EXCLUSIVE")
        done = command(database.parent)
    assert done.exit_code == 1 and not caplog.records
    assert done.output.startswith(f"Cannot use {database}: database is locked. Close")


def test_a_read_only_gradebook_stops_grade_but_not_fill(database):
    with database.open("r+b") as file:  # SQLite's own mark for it, which binds root too
        file.seek(18)
        file.write(b"\x03")
    assert fill(database.parent).exit_code == 0
    set_points(database.parent, WRITTEN, 4)
    done = try_to_grade(database.parent)
    assert done.exit_code == 1 and f"{database}: attempt to write a readonly" in done.output


def test_a_lock_in_mid_run_is_named_and_the_next_run_finishes(database, monkeypatch):
    root, write = database.parent, Changes.write
    before = marks(root, LESSON, "warns")
    shutil.rmtree(root / "submitted/slips")
    with gradebook(root) as book:
        book.remove_submission(LESSON, "warns")

    def lock_and_write(self):
        if any(self.added.values()) and not other.in_transaction:
            other.execute("BEGIN IMMEDIATE")
        write(self)

    with closing(sqlite3.connect(database)) as other, monkeypatch.context() as patch:
        patch.setattr(Changes, "write", lock_and_write)
        done = try_to_grade(root)
    assert done.exit_code == 1 and f"Cannot use {database}: database is locked" in done.output
    grade(root)
    assert marks(root, LESSON, "warns") == before


def test_any_root_works_from_an_environment_that_is_not_activated(tmp_path, cli):
    other = tmp_path / "[a]* what? 100%41 #1"
    CliRunner().invoke(app, ["start", str(other), "--instructor", "--no-launch"])
    classroom.write(other / "submitted/ana" / LESSON, {FILE: saved(classroom.solved())})
    arguments = [LESSON, other / "submitted", "--out", other / "out", "--course", other]
    done = cli("grade", *arguments, env={"PATH": "/usr/bin:/bin"})
    assert done.returncode == 0, done.stderr
    nbgrader(other, "generate_feedback", LESSON, env={"PATH": "/usr/bin:/bin"})
    assert (other / "feedback/ana" / LESSON / f"{LESSON}.html").exists()
    assert list(tmp_path.iterdir()) == [other]
    nbgrader(other, "export")
    assert ",ana," in (other / "grades.csv").read_text(encoding="utf-8")


def test_fill_makes_no_gradebook_where_there_is_none(root, tmp_path):
    other = shutil.copytree(root, tmp_path / "root", ignore=shutil.ignore_patterns("gradebook.db"))
    done = fill(other)
    assert done.exit_code == 1 and "There is no gradebook" in done.output
    assert not (other / "gradebook.db").exists()
