"""Whether one of the student's values is also one that the reference computes."""

import inspect
import math
from collections import defaultdict
from collections.abc import Hashable, Iterator
from itertools import accumulate, permutations
from operator import mul
from typing import Any

import torch
from torch import Tensor, nn

from autograder.locating.steps import Step

CLOSE = 1e-4


class Values:
    """The values of one run, to be looked up."""

    def __init__(self, steps: list[Step]) -> None:
        self._by_kind: dict[Hashable, list[tuple[float, Step]]] = defaultdict(list)
        for step in steps:
            self._by_kind[_kind(step.value)].append((_weight(step.value), step))

    def equal_to(self, value: Any) -> Iterator[Step]:
        return (step for step in self._like(value) if is_equal(step.value, value))

    def rearranged_to(self, value: Any) -> Iterator[Step]:
        """Those that hold the same numbers, with axes added, swapped or merged."""
        like = self._like(value) if isinstance(value, Tensor) else []
        return (step for step in like if _is_rearranged(step.value, value))

    def _like(self, value: Any) -> list[Step]:
        weight, found = _weight(value), self._by_kind[_kind(value)]
        return [step for other, step in found if math.isclose(weight, other, rel_tol=10 * CLOSE)]


def is_equal(one: Any, other: Any) -> bool:
    if isinstance(one, Tensor) and isinstance(other, Tensor):
        is_alike = one.shape == other.shape and one.is_floating_point() == other.is_floating_point()
        return is_alike and (isinstance(one, nn.Parameter) or _is_close(one, other))
    if isinstance(one, list | tuple) and isinstance(other, list | tuple):
        return len(one) == len(other) and all(map(is_equal, one, other))
    if isinstance(one, bool) or isinstance(other, bool):
        return False  # half of all such pairs agree by luck
    if isinstance(one, int | float) and isinstance(other, int | float):
        return math.isclose(one, other, rel_tol=CLOSE)
    if isinstance(one, nn.Module):
        return _kind(one) == _kind(other)
    return one is other or (
        isinstance(one, str | dict | set | range) and _kind(one) == _kind(other)
    )


def _arrangements(tensor: Tensor) -> Iterator[Tensor]:
    """The tensor without its axes of size 1, in each order of the others."""
    tensor = tensor.squeeze()
    for order in permutations(range(tensor.dim())) if tensor.dim() < 5 else [range(tensor.dim())]:
        yield tensor.permute(tuple(order))


def _kind(value: Any) -> Hashable:
    """What two values that match have in common."""
    if isinstance(value, Tensor):
        return isinstance(value, nn.Parameter), value.numel()
    if isinstance(value, nn.Module):
        return _settings(value)
    if isinstance(value, list | tuple):
        return "sequence", len(value)
    if isinstance(value, dict):
        return frozenset(
            (key, v.shape if isinstance(v, Tensor) else repr(v)) for key, v in value.items()
        )
    if isinstance(value, set):
        return frozenset(value)
    return "number" if isinstance(value, int | float) else repr(value)


def _weight(value: Any) -> float:
    """A number that no rearranging changes. It rules most pairs out at once."""
    is_data = isinstance(value, Tensor) and not isinstance(value, nn.Parameter)
    return value.double().nan_to_num(1, 1, 1).abs().sum().item() if is_data else 0


def _settings(module: nn.Module) -> Hashable:
    """The shapes of its parameters, and the numbers and functions that it was built with."""
    values = [value for layer in module.modules() for value in vars(layer).values()]
    functions = sorted(value.__name__ for value in values if inspect.isroutine(value))
    numbers = sorted(value for value in values if type(value) in (int, float))
    shapes = [parameter.shape for parameter in module.parameters()]
    return (*numbers, *functions, *shapes) if shapes else (*numbers, type(module).__name__)


def _is_close(one: Tensor, other: Tensor) -> bool:
    one, other = one.detach().double(), other.detach().double()
    largest = one.nan_to_num(0, 0, 0).abs().max().item() if one.numel() else 0
    return torch.allclose(one, other, rtol=0, atol=CLOSE * largest)


def _is_rearranged(one: Tensor, other: Tensor) -> bool:
    return any(
        _is_merged(turned.shape, fixed.shape) and _is_close(turned.flatten(), fixed.flatten())
        for moving, fixed in [(one, other), (other, one)]
        for turned in _arrangements(moving)
    )


def _is_merged(fine: torch.Size, coarse: torch.Size) -> bool:
    """Whether joining neighbouring axes of one shape gives the other."""
    return set(accumulate(coarse, mul)) <= {1, *accumulate(fine, mul)}
