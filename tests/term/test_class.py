"""A class of 100, with every kind of damage, graded in one run."""

import csv
import hashlib
import re

import pytest

from autograder.grading import read_results
from course.term.outputs import page_name
from tests.support import classroom
from tests.support.classroom import ALL, FILE, HOSTILE, damaged, marks_without

pytestmark = pytest.mark.slow

FORMULA = "=SUM(1,2) <i>é"
ORDINARY = [FORMULA, *(f"student-{number:02}" for number in range(1, 100 - len(damaged())))]


def contents(folder):
    files = filter(lambda path: path.is_file(), folder.rglob("*"))
    return {path: hashlib.md5(path.read_bytes()).digest() for path in files}


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("class")
    for student, kind in damaged().items():
        classroom.write(folder / "in" / student, kind.files)
    for number, student in enumerate(ORDINARY):
        notebook, _ = classroom.ordinary(number)
        classroom.write(folder / "in" / student, {FILE: classroom.saved(notebook)})
    before = contents(folder / "in")
    classroom.grade(folder / "in", folder / "out", seconds=6, memory=200)
    assert contents(folder / "in") == before
    assert sorted(path.name for path in folder.iterdir()) == ["in", "out"]
    return folder / "out"


@pytest.fixture(scope="module")
def results(out):
    return {result.student: result for result in read_results(out)}


def points(result):
    return {mark.grade_id: mark.points for mark in result.marks}


@pytest.mark.parametrize("student", damaged())
def test_each_kind_of_submission(results, out, student):
    kind, result = damaged()[student], results[student]
    if kind.cause:
        assert result.score is None and result.status == "could not grade"
        assert re.search(kind.cause, result.cause)
    else:
        assert points(result) == marks_without(kind.lost), [m.message for m in result.marks]
        assert result.score == sum(marks_without(kind.lost).values())
    assert re.search(kind.note, " ".join(result.notes))
    assert re.search(kind.flag, " ".join(result.flags))
    assert bool(result.flags) == bool(kind.flag)
    assert re.search(kind.says, "\n".join(m.message for m in result.marks if m.message))
    page = (out / page_name(student)).read_text(encoding="utf-8")
    assert re.search(kind.note, page) and re.search(kind.cause, page) and len(page) < 20_000


def test_undamaged_notebooks_get_their_marks_and_no_remark(results):
    assert len(results) == 100
    for number, student in enumerate(ORDINARY):
        assert points(results[student]) == marks_without(classroom.ordinary(number)[1]), student
        assert results[student].notes == results[student].flags == []


def test_the_table(out):
    with (out / "grades.csv").open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    table = {student: rest[:8] for student, *rest in rows}
    assert header[:9] == ["student", "status", "score", "max_score", "awaiting", *ALL]
    assert len(table) == 100 and f"'{FORMULA}" in table
    assert table["syntax"] == ["graded", "8", "10", "0", "3", "0", "2", "3"]
    assert table["untouched"] == ["graded", "0", "10", "0", "0", "0", "0", "0"]
    assert table["pdf"] == ["could not grade", "", "10", "", "", "", "", ""]


def test_no_page_holds_a_solution(out):
    lines = [line.strip() for name in ALL for line in classroom.solution(name).splitlines()]
    secrets = [line for line in lines if line.startswith(("return", "mask =", "empty ="))]
    for student in ["untouched", "builds-on-a-wrong-one", "is-the-reference", "no-metadata"]:
        page = (out / page_name(student)).read_text(encoding="utf-8")
        assert not [text for text in [*secrets, "Rubric"] if text in page]


@pytest.mark.browser
def test_the_pages_in_a_browser(out, results, page):
    page.goto((out / "report.html").as_uri())
    made = [r for r in results.values() if r.marks and "diagonal" in r.marks[0].diagnosis]
    row = page.locator("#reteach .card details", has_text="diagonal").first
    assert made and row.locator("strong").inner_text() == str(len(made))
    assert set(row.locator("a").all_text_contents()) == {result.student for result in made}
    needy = page.locator("#people .card a").all_text_contents()
    assert set(needy) == {name for name, kind in damaged().items() if kind.cause or kind.flag}
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    for bar in page.locator(".stack:visible").all():
        assert bar.evaluate("bar => bar.lastElementChild.getBoundingClientRect().right") <= 390

    page.locator("table").get_by_role("link", name=FORMULA).click()
    assert page.title().endswith(FORMULA)
    page.goto((out / page_name("hostile")).as_uri())
    assert page.locator(".answer").inner_text() == HOSTILE.replace("`", "")
    assert HOSTILE in page.locator("pre").last.inner_text()
    assert page.locator("script, img, .card b").count() == 0
