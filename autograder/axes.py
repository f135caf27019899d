"""Saying where in a tensor something is, by the names of its axes."""

import re
from contextlib import suppress

from torch import Tensor

from autograder.checks import Case, Exercise
from autograder.checks.editing import source_of


def named_shape(shape: tuple[int, ...], sizes: dict[str, int]) -> str:
    """`(2, 3)` as `(batch=2, query=3)`. A case's sizes differ, so a size tells its axis."""

    def axis(size: int) -> str:
        names = [name for name, known in sizes.items() if known == size > 1]
        return f"{names[0]}={size}" if len(names) == shape.count(size) == 1 else str(size)

    return f"({', '.join(map(axis, shape))})"


def result_axes(exercise: Exercise, case: Case, item: int, result: Tensor) -> list[str]:
    """A name for each axis of a result: "" for one of size 1, and "?" where none is known.

    They come from the shape comment on the reference's `return`, or else from the case's sizes.
    """
    commented = ["?"] * result.dim()
    with suppress(OSError, IndexError):
        comment = re.findall(r"return .*# (?:.*->)?(.*)", source_of(exercise.reference))[-1]
        names = re.findall(r"\(([^)]*)\)", comment)[item].split(", ")
        if not case.call and (names[0] == "..." or len(names) == result.dim()):
            commented = [*commented, *(n if n.isidentifier() else "?" for n in names)][
                -result.dim() :
            ]

    def name(size: int, in_comment: str) -> str:
        told = [axis for axis, known in case.sizes.items() if known == size]
        is_told = len(told) == result.shape.count(size) == 1
        return in_comment if in_comment != "?" else "" if size == 1 else told[0] if is_told else "?"

    return [name(*pair) for pair in zip(result.shape, commented, strict=False)]


def cell_in_words(index: list[int], axes: list[str]) -> str:
    """`[0, 1, 2]` as "query 1, key 2"."""
    if "?" in axes:
        return str(index)
    names = ("column" if axis.startswith("d_") else axis for axis in axes)  # `d_v` is a width
    return ", ".join(f"{name} {at}" for name, at in zip(names, index, strict=True) if name)
