"""The list of exercises, and what each lesson needs."""

from autograder.catalogue import LESSONS, prerequisites

CORE = list(LESSONS)[:12]


def test_a_core_lesson_needs_all_before_it():
    for index, lesson in enumerate(CORE):
        assert prerequisites(lesson) == CORE[:index]


def test_the_further_lessons_need_the_core_and_not_each_other():
    for lesson in ("12_speed", "13_break_it", "14_published_weights"):
        assert prerequisites(lesson) == CORE


def test_an_instructors_own_lesson_needs_every_lower_name():
    assert prerequisites("02b_mine") == ["00_tour", "01_tokens", "02_embedding"]
    assert prerequisites("15_mine") == list(LESSONS)
