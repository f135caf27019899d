"""Cases that are made from an exercise's own: none, one and all of each thing.

They stay within what the declared cases show. An axis is only ever cut, a number stays in its
range, and ids get padding in the middle, or all over a sentence, only if a declared case has that.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from autograder.checks.case import Case
from autograder.checks.exercise import Exercise
from autograder.checks.inputs import Drawn

POSITIONS = {"time", "query", "key", "source", "target", "row", "rows", "others"}
PADDINGS: dict[str, Any] = {  # the cells of a (batch, time) grid that are padding
    "no padding": np.s_[:0],
    "exactly one pad": np.s_[-1, -1],
    "padding after each first token": np.s_[:, 1:],
    "padding in the middle": np.s_[:, 1],
    "a sentence of nothing but padding": np.s_[-1],
}


@cache
def edges(exercise: Exercise, part: str) -> list[Case]:
    """A part's edge cases. Those for which the reference has no answer are left out."""
    if not exercise.edges:
        return []
    cases = exercise.cases(part)
    made = [edge for case in _richest(cases, _has_sizes) for edge in _sizes(case)]
    for case in _richest(cases, padded_inputs):
        made += [repadded(case, padding) for padding in _allowed_paddings(exercise, case)]
    return list(filter(exercise.right.can_answer, made))


def cut(case: Case, sizes: dict[str, int], change: str, first_sentence: int = 0) -> Case:
    """The case with these axes cut to their first items."""

    def shortened(recipe: Drawn) -> Drawn:
        new = {axis: min(size, sizes.get(axis, size)) for axis, size in recipe.axes.items()}
        starts = [first_sentence * (a == "batch" and recipe.axes[a] > 1) for a in new]
        window = tuple(slice(at, at + size) for at, size in zip(starts, new.values(), strict=True))
        return recipe.then(lambda tensor: tensor[window].contiguous(), **new)

    return case.varied(change, {name: shortened(r) for name, r in case.drawn.items() if r.axes})


def axes_by_size(case: Case, wanted: Callable[[str], bool]) -> dict[int, list[str]]:
    """Axes of one size are cut together: a mask's `key` may be another input's `time`."""
    axes = [pair for recipe in case.drawn.values() for pair in recipe.axes.items()]
    vectors = [r for name, r in case.drawn.items() if not _is_mask(case, name)]
    leading = {size for r in vectors for axis, size in r.axes.items() if wanted(axis) and size > 1}
    return {
        size: sorted({axis for axis, n in axes if n == size and axis not in ("batch", "heads")})
        for size in sorted(leading, reverse=True)
    }


def padded_inputs(case: Case) -> dict[str, Tensor]:
    """For each batch of ids, or mask of keys, that holds padding: where, as (batch, time)."""
    found = {}
    for name, value in _drawn(case).items():
        if list(case.drawn[name].axes)[:1] != ["batch"]:
            continue
        if _is_mask(case, name) and value[0].numel() == value.size(-1):
            found[name] = value.flatten(1).isneginf()
        elif value.dim() == 2 and value.dtype == torch.int64 and _pad_id(case) is not None:
            found[name] = value == _pad_id(case)
    return {name: padded for name, padded in found.items() if padded.any()}


def repadded(case: Case, padding: str) -> Case:
    """The case with one of `PADDINGS` in place of its own."""

    def repad(value: Tensor) -> Tensor:
        if value.is_floating_point():
            grid, pad = torch.zeros_like(value).flatten(1), -math.inf
        else:
            pad = _pad_id(case)
            grid = value.masked_fill(value == pad, value[value != pad][0])
        if grid.size(1) > 1:
            grid[PADDINGS[padding]] = pad
        return grid.view_as(value)

    return case.varied(
        padding, {name: case.drawn[name].then(repad) for name in padded_inputs(case)}
    )


def _sizes(case: Case) -> Iterator[Case]:
    groups = axes_by_size(case, POSITIONS.__contains__).values()
    positions, batch = (
        [axis for axes in groups for axis in axes],
        ["batch"] * ("batch" in case.sizes),
    )
    for axes, change in [(batch, "a batch of one"), (positions, "one position")]:
        yield from [cut(case, dict.fromkeys(axes, 1), change)] if axes else []
    if len(counts := positions + batch) > 1:
        yield from [cut(case, dict.fromkeys(counts, 1), "one of everything")] if batch else []
        least = min(case.sizes[axis] for axis in counts)
        equal = case.sizes["heads"] if 1 < case.sizes.get("heads", 0) < least else least
        yield cut(case, dict.fromkeys(counts, equal), "equal sizes")
    if numbers := {name: r.extremes for name, r in case.drawn.items() if r.extremes}:
        for end, change in enumerate(["the least numbers", "the greatest numbers"]):
            yield case.varied(change, {name: pair[end] for name, pair in numbers.items()})


def _allowed_paddings(exercise: Exercise, case: Case) -> list[str]:
    none, one, most, middle, whole = PADDINGS
    declared = [padded_inputs(other) for other in exercise.cases()]

    def is_shown(test: Callable[[Tensor], Tensor], names: Sequence[str]) -> bool:
        return all(any(n in found and test(found[n]).any() for found in declared) for n in names)

    names = list(padded_inputs(case))
    ids = [name for name in names if not _is_mask(case, name)]  # a mask may block any key
    has_middle = is_shown(lambda padded: padded[:, :-1] & ~padded[:, 1:], ids)
    has_whole = is_shown(lambda padded: padded.all(dim=1), names)
    return [none, one, most, *[middle] * has_middle, *[whole] * has_whole]


def _richest(cases: list[Case], suits: Callable[[Case], Any]) -> list[Case]:
    """The public case with the most to vary, and the private one. Of equals, the last."""

    def richness(case: Case) -> int:
        recipes = case.drawn.values()
        return sum(bool(r.extremes) + sum(size > 1 for size in r.axes.values()) for r in recipes)

    return list(
        {case.private: case for case in sorted(filter(suits, cases), key=richness)}.values()
    )


def _has_sizes(case: Case) -> bool:
    return any(recipe.axes or recipe.extremes for recipe in case.drawn.values())


def _is_mask(case: Case, name: str) -> bool:
    value = _drawn(case).get(name)
    if value is None or not value.is_floating_point():
        return False
    return bool((value.isneginf() | (value == 0)).all())


def _pad_id(case: Case) -> Any:
    configs = (getattr(value, "pad_id", None) for value in (case.build or {}).values())
    return next((id for id in (case.arguments.get("pad_id"), *configs) if type(id) is int), None)


@lru_cache(maxsize=8)
def _drawn(case: Case) -> dict[str, Tensor]:
    rng = np.random.default_rng(0)
    return {name: recipe.make(rng) for name, recipe in case.drawn.items() if recipe.axes}
