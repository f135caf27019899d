"""Every exercise, by name, and the lessons that each lesson needs."""

import difflib
import importlib
from functools import cache

from autograder.checks import Exercise
from autograder.exercises import LESSONS


def prerequisites(lesson: str) -> list[str]:
    """All the lessons that this one builds on, directly or not, in course order.

    An instructor's own lesson builds on every lesson with a lower name.
    """
    if lesson not in LESSONS:
        known = {*LESSONS, *(exercise.lesson for exercise in exercises().values())}
        return sorted(name for name in known if name < lesson)
    needs = LESSONS[lesson].needs
    needed = {*needs, *(name for direct in needs for name in prerequisites(direct))}
    return [name for name in LESSONS if name in needed and name not in LESSONS[lesson].skips]


@cache
def exercises() -> dict[str, Exercise]:
    """The exercises in course order. Those of "05_masks" are in exercises/masks/."""
    listed = [
        importlib.import_module(f"autograder.exercises.{name.partition('_')[2]}.{module}").exercise
        for name, lesson in LESSONS.items()
        for module in lesson.exercises
    ]
    return {exercise.name: exercise for exercise in listed}


def add(exercise: Exercise) -> None:
    """Add an exercise of one's own, or replace the course's exercise of that name."""
    listed = exercises()
    listed[exercise.name] = exercise
    for name in sorted(listed, key=lambda name: listed[name].lesson):
        listed[name] = listed.pop(name)  # a new one moves to the end of its own lesson


def reset() -> None:
    """Forget all that was added."""
    exercises.cache_clear()


def find(name: str) -> Exercise:
    """The exercise of this name, or a ValueError that suggests the nearest."""
    if not isinstance(name, str):
        raise TypeError('Give the name first, in quotes: check("causal_mask", causal_mask)')
    if name not in exercises():
        nearest = difflib.get_close_matches(name, exercises(), n=1)
        advice = f" Did you mean {nearest[0]!r}?" if nearest else ""
        advice += " If it is your instructor's own, it is checked after you hand in."
        raise ValueError(f"There is no exercise named {name!r}.{advice}")
    return exercises()[name]
