"""An instructor graded a homework with the first release, marked by hand, and has now upgraded."""

import shutil
from dataclasses import asdict

import pytest
from nbgrader.api import Gradebook

from autograder.grading import read_results
from tests.support import term
from tests.support.notebooks import marks, nbgrader
from tests.support.term import rows_of

pytestmark = pytest.mark.slow

LESSON = "05_masks"


@pytest.fixture(scope="module")
def made(release, tmp_path_factory):
    folder = tmp_path_factory.mktemp("instructor")
    return folder / "class", release.make("course_root", folder)


@pytest.fixture
def root(made, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(made[0], tmp_path / "class"))
    return tmp_path / "class"


@pytest.fixture
def stored(made):
    """The results as the release read them."""
    return made[1]


def fields(result):
    return asdict(result) | {key: getattr(result, key) for key in ("status", "score", "awaiting")}


def without_additions(new, old):
    """`new`, less the fields that `old` never had."""
    if isinstance(old, dict):
        return {key: without_additions(new[key], old[key]) for key in old if key in new}
    if isinstance(old, list) and len(new) == len(old):
        return list(map(without_additions, new, old))
    return new


def by_hand(root):
    """All that a person has entered in the gradebook."""
    entered = {}
    with Gradebook(f"sqlite:///{root / 'gradebook.db'}", "decoder-course") as book:
        for notebook in book.notebook_submissions(LESSON, LESSON):
            for grade in notebook.grades:
                entered[notebook.student.id, grade.name, "mark"] = grade.manual_score
                entered[notebook.student.id, grade.name, "extra"] = grade.extra_credit
            for comment in notebook.comments:
                entered[notebook.student.id, comment.name, "comment"] = comment.manual_comment
    return {key: value for key, value in entered.items() if value is not None}


def earned(results):
    return [
        [result[key] for key in ("student", "status", "score", "awaiting", "comments")]
        + [(q["grade_id"], q["text"], q["points"], q["max_points"]) for q in result["written"]]
        + [(m["grade_id"], m["points"], m["manual_points"], m["mistakes"]) for m in result["marks"]]
        for result in results
    ]


def test_results_are_read_whole(root, stored):
    right, wrong, cut_off = stored
    assert right["adjustment"] and right["comments"] and cut_off["cause"]
    assert wrong["notes"] and wrong["flags"] and any(mark["mistakes"] for mark in wrong["marks"])
    assert without_additions(list(map(fields, read_results(root / "marks"))), stored) == stored


@pytest.mark.parametrize("options", [[], ["--course", "."]], ids=["results", "gradebook"])
def test_fill_writes_the_same_marks(root, run, options):
    run("fill", "canvas.csv", "marks", "--out", "today.csv", *options)
    today, then = (rows_of(root / name, "ID") for name in ("today.csv", "canvas-filled.csv"))
    assert then.pop("103")["Masks (71)"] == ""  # which Canvas would take as an erasure
    assert [row["Masks (71)"] for row in today.values()] == [r["Masks (71)"] for r in then.values()]


def test_with_no_root_fill_has_the_marks_and_grade_does_not_drop_them(root, tmp_path, monkeypatch):
    for name in ("marks", "submitted"):
        shutil.move(root / name, tmp_path)
    monkeypatch.chdir(tmp_path)
    assert "Add --course" in term.run("grade", LESSON, "submitted", "--out", "marks", status=1)
    term.run("fill", root / "canvas.csv", "marks", "--out", "today.csv")
    today, then = (rows_of(p, "ID") for p in ("today.csv", root / "canvas-filled.csv"))
    assert [today[user] for user in ("101", "102")] == [then[user] for user in ("101", "102")]


def test_the_marks_follow_the_students_into_a_homework_with_a_roster(root, stored):
    entered = by_hand(root)
    (root / "roster.csv").write_bytes(b"id,name\nA1,Student 01\nA2,Student 02\nA3,Student 03")
    settings = 'format = 1\nroster = "roster.csv"\n[homework.hw1]\nlessons = [5]'
    (root / "course.toml").write_text(settings, encoding="utf-8")
    term.run("grade", "hw1", "submitted")
    assert by_hand(root) == {(f"A{who[-1]}", *rest): v for (who, *rest), v in entered.items()}
    rows = rows_of(root / "marks/hw1/grades.csv").values()
    assert [float(row["score"]) if row["score"] else None for row in rows] == [
        result["score"] for result in stored
    ]
    assert [row["final"] for row in rows] == ["yes", "yes", ""]


def test_results_whose_files_are_gone_keep_their_marks(root, stored):
    shutil.rmtree(root / "submitted/student-01")
    term.run("grade", LESSON, "submitted", "--out", "marks")
    assert earned(map(fields, read_results(root / "marks"))) == earned(stored)


def test_grading_again_keeps_every_mark_and_comment(root, stored, run):
    entered, table = by_hand(root), rows_of(root / "marks/grades.csv")
    assert len(entered) == 6
    done = run("grade", LESSON, "submitted", "--course", ".", "--out", "marks")
    assert "3 to grade" in done.stdout
    assert by_hand(root) == entered
    assert without_additions(rows_of(root / "marks/grades.csv"), table) == table
    results = list(map(fields, read_results(root / "marks")))
    assert earned(results) == earned(stored)
    assert [bool(result["flags"]) for result in results] == [False, True, False]
    for student in ("student-01", "student-02"):
        assert f"शाबाश, {student}" in (root / f"marks/feedback/{student}.html").read_text("utf-8")


def test_stock_nbgrader_still_marks_with_the_old_settings_and_private_files(root):
    entered, before = by_hand(root), marks(root, LESSON, "student-01")
    shutil.copytree(root / "submitted/student-01", root / "submitted/student-04")
    nbgrader(root, "autograde", LESSON, "--student", "student-04")
    assert marks(root, LESSON, "student-04") == before and before["window_mask-values"] == 2
    assert by_hand(root) == entered
