"""The command line, the lesson build and the student's workspace. A lesson starts with `begin`."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from course.pieces import Pieces

__all__ = ["begin"]


def begin(lesson: str) -> "Pieces":
    """Set a lesson up, and return the pieces built before it: yours where they pass their checks.

    >>> pieces = begin("06_multi_head")
    >>> attention = pieces.attention
    """
    from course.setup_cell import (
        set_up,  # loads torch, which `decoder-course --help` can do without
    )

    return set_up(lesson)
