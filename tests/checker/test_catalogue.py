"""The list of exercises, and what each lesson needs."""

from pathlib import Path

import autograder.exercises
from autograder.catalogue import prerequisites
from autograder.exercises import LESSONS

CORE = list(LESSONS)[:12]


def test_a_core_lesson_needs_all_before_it():
    for index, lesson in enumerate(CORE):
        assert prerequisites(lesson) == CORE[:index]


def test_the_further_lessons_need_the_core_and_not_each_other():
    for lesson in ("12_speed", "13_break_it", "14_published_weights"):
        assert prerequisites(lesson) == CORE


def test_part_two_needs_only_lessons_04_to_07_of_part_one():
    for lesson in (name for name in LESSONS if name >= "15"):
        assert [name for name in prerequisites(lesson) if name < "15"] == CORE[4:8]


def test_an_instructors_own_lesson_needs_every_lower_name():
    assert prerequisites("02b_mine") == ["00_tour", "01_tokens", "02_embedding"]
    assert prerequisites("99_mine") == list(LESSONS)


def test_every_file_that_declares_an_exercise_is_listed():
    files = Path(autograder.exercises.__file__).parent.glob("*/*.py")
    declaring = {f.stem for f in files if "= Exercise(" in f.read_text(encoding="utf-8")}
    assert declaring == {module for lesson in LESSONS.values() for module in lesson.exercises}
