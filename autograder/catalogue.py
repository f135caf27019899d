"""Every exercise, by name, and the lessons that each lesson needs."""

import difflib
import importlib
import pkgutil
from functools import cache

import autograder.exercises
from autograder.checks import Exercise

#: Each lesson, in course order, with the lessons that it builds on directly.
LESSONS = {
    "00_tour": [],
    "01_tokens": ["00_tour"],
    "02_embedding": ["01_tokens"],
    "03_positions": ["02_embedding"],
    "04_attention": ["03_positions"],
    "05_masks": ["04_attention"],
    "06_multi_head": ["05_masks"],
    "07_add_norm": ["06_multi_head"],
    "08_cross_attention": ["07_add_norm"],
    "09_stack": ["08_cross_attention"],
    "10_training": ["09_stack"],
    "11_generation": ["10_training"],
    "12_speed": ["11_generation"],
    "13_break_it": ["11_generation"],
    "14_published_weights": ["11_generation"],
}


def prerequisites(lesson: str) -> list[str]:
    """All the lessons that this one builds on, directly or not, in course order.

    An instructor's own lesson builds on every lesson with a lower name.
    """
    if lesson not in LESSONS:
        known = {*LESSONS, *(exercise.lesson for exercise in exercises().values())}
        return sorted(name for name in known if name < lesson)
    needed = {name for direct in LESSONS[lesson] for name in [direct, *prerequisites(direct)]}
    return [name for name in LESSONS if name in needed]


@cache
def exercises() -> dict[str, Exercise]:
    """The exercises in course order: by lesson, then as their module lists them."""
    modules = [
        importlib.import_module(f"autograder.exercises.{found.name}")
        for found in pkgutil.iter_modules(autograder.exercises.__path__)
    ]
    found = [item for module in modules for item in vars(module).values()]
    listed = [item for item in found if isinstance(item, Exercise)]
    return {item.name: item for item in sorted(listed, key=lambda item: item.lesson)}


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
