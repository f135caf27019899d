"""The term in docs/instructors.md is that of course.toml, and can be cut down as both say."""

import re

import pytest
from typer.testing import CliRunner

from course import material
from course.cli import app
from course.lecturing import find, lectures
from course.routes import short_route
from course.term.settings import read_course
from course.term.totals import write_totals

LESSONS = material.lesson_names()


@pytest.fixture
def root(tmp_path):
    CliRunner().invoke(app, ["start", str(tmp_path), "--instructor", "--no-launch"])
    return tmp_path


def weeks():
    """The rows of the whole term's table: week, lectures, lessons, time and what is due."""
    page = (material.ROOT / "docs/instructors.md").read_text("utf-8")
    section = page.split("### A whole term")[1].split("###")[0]
    return [line.split("|")[1:-1] for line in re.findall(r"(?m)^\| \d.*", section)]


def numbers(words):
    return re.findall(r"\b\d\d\b", words)


def minutes_of(number):
    [source] = material.ROOT.glob(f"solutions/{number}_*/{number}_*.py")
    return int(re.search(r"minutes=(\d+)", source.read_text("utf-8"))[1])


def cut_down(root, deleted, old="", new=""):
    path = root / "course.toml"
    text = re.sub(rf"\[homework\.hw[{deleted}]\]\n(.+\n)*", "", path.read_text("utf-8"))
    path.write_text(text.replace(old, new), "utf-8")
    return read_course(root)


def set_in(course):
    return [lesson for homework in course.homeworks.values() for lesson in homework.lessons]


def test_the_term_has_every_lesson_and_lecture_once():
    assert [n for week in weeks() for n in numbers(week[2])] == [name[:2] for name in LESSONS]
    given = [find(name) for week in weeks() for name in re.findall(r"`(\w+)`", week[1])]
    assert sorted(given) == lectures()


def test_a_weeks_time_is_that_of_its_lessons():
    for week, _, lessons, time, _ in weeks():
        hours, minutes = divmod(sum(map(minutes_of, numbers(lessons))), 60)
        assert time.strip() == f"{hours} h {minutes:02}".removesuffix(" 00"), week


def test_each_homework_is_due_once_its_lessons_are_taught(root):
    course, due = read_course(root), []
    assert sorted(set_in(course)) == LESSONS
    for _, _, lessons, _, words in weeks():
        for name in re.findall(r"`(\w+)`", words):
            held = sorted(lesson[:2] for lesson in course.homework(name).lessons)
            assert {held[0], held[-1]} == set(numbers(words)) and held[-1] in numbers(lessons)
            due.append(name)
    assert due == list(course.homeworks)


def test_it_cuts_down_to_four_weeks_and_totals_waits_for_no_more(root):
    assert "hw9 is not graded yet." in write_totals(read_course(root)).unfinished
    course = cut_down(root, "5-9", '"12_speed"]', '"14_published_weights"]')
    assert course.homework("hw4").lessons[-1] == "14_published_weights"
    assert write_totals(course).unfinished == [f"hw{n} is not graded yet." for n in range(1, 5)]


def test_it_cuts_down_to_the_short_route(root):
    course = cut_down(root, "145", ', "08_cross_attention", "09_stack", "10_training"')
    assert set_in(course) == short_route(LESSONS)
