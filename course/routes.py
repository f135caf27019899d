"""The course's two parts, and the short route through them."""

from collections.abc import Collection
from itertools import groupby, pairwise

from autograder.catalogue import prerequisites

PART_TWO_BEGINS = "15_gpt"
SHORT_ROUTE = "lessons 04 to 07, and then 15 on"
FINISHED = "You have finished the short route."


def parts(lessons: list[str]) -> dict[str, list[str]]:
    """The lessons under the title of their part."""
    titles = {False: "Part one: a translator", True: "Part two: language models"}
    grouped = groupby(lessons, key=lambda lesson: lesson >= PART_TWO_BEGINS)
    return {titles[is_second]: list(group) for is_second, group in grouped}


def short_route(lessons: list[str]) -> list[str]:
    """Part two, and the lessons that it needs."""
    needed = prerequisites(PART_TWO_BEGINS)
    return [lesson for lesson in lessons if lesson in needed or lesson >= PART_TWO_BEGINS]


def route_taken(lessons: list[str], begun: Collection[str]) -> list[str]:
    """The short route for a student who seems to be on it, or else all the lessons.

    They are on it if their furthest lesson is, and they joined it without the lesson just before.
    """
    route, furthest = short_route(lessons), max(begun, default="")
    has_jumped = any(
        before not in route and before not in begun and lesson in route and lesson <= furthest
        for before, lesson in pairwise(lessons)
    )
    return route if furthest in route and has_jumped else lessons
