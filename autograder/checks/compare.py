"""Finding the first way in which a result differs from the expected one."""

import math
import numbers
import reprlib
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

# Errors are measured against a tensor's largest value. docs/checker.md has the measurements.
TOLERANCE = 1e-4

brief = reprlib.Repr()
brief.maxlist = brief.maxtuple = brief.maxdict = 16
brief.maxstring = brief.maxother = 120


@dataclass
class Difference:
    """A sentence about a difference; for tensors of one shape, also the cells that differ."""

    says: str
    expected: Any
    actual: Any
    cells: Tensor | None = None
    item: int = 0  # which one differs, of a tuple of results

    @property
    def values(self) -> tuple[Any, Any]:
        return self.expected, self.actual


def difference(
    expected: Any,
    actual: Any,
    tolerance: float = TOLERANCE,
    name: str = "the result",
    parts: tuple[str, ...] = (),
) -> Difference | None:
    """Compare kind, then shape, then dtype, then values. Nothing is broadcast.

    A tuple is a group of results, named by `parts`. Lists and dicts are compared exactly.
    """
    if not _same_kind(expected, actual):
        advice = " Is a `return` missing?" if actual is None else ""
        says = f"{_opening(name)} should be {_kind(expected)}, not {_kind(actual)}.{advice}"
        return Difference(says, expected, actual)
    if isinstance(expected, tuple):
        names = parts or [f"item {index} of {name}" for index in range(len(expected))]
        for item, (one, other, label) in enumerate(zip(expected, actual, names, strict=True)):
            if found := difference(one, other, tolerance, label):
                return replace(found, item=item)
        return None
    if isinstance(expected, Tensor):
        return _tensor_difference(expected, actual, tolerance, name)
    if _equal(expected, actual, tolerance):
        return None
    return Difference(f"{_opening(name)} is not the expected one.", expected, actual)


def _tensor_difference(
    expected: Tensor, actual: Tensor, tolerance: float, name: str
) -> Difference | None:
    for quality, want, got in [
        ("have shape", tuple(expected.shape), tuple(actual.shape)),
        ("have dtype", expected.dtype, actual.dtype),
        ("be on the device", expected.device, actual.device),
        ("have layout", expected.layout, actual.layout),
    ]:
        if want != got:
            says = f"{_opening(name)} should {quality} {want}, not {got}."
            return Difference(says, expected, actual)
    if actual.equal(expected):
        return None
    if expected.is_floating_point():
        largest = expected.nan_to_num(0, 0, 0).abs().max().item()
        cells = ~actual.isclose(expected, rtol=0, atol=tolerance * largest, equal_nan=True)
    else:
        cells = actual != expected
    if not cells.any():
        return None
    says = f"Values that differ in {name}: {int(cells.sum())} of {cells.numel()}."
    if actual.isnan().any():
        says += " There is NaN, which comes from 0/0, inf/inf, inf - inf or 0 * inf."
    return Difference(says, expected, actual, cells)


def _equal(expected: Any, actual: Any, tolerance: float) -> bool:
    if not _same_kind(expected, actual):
        return False
    if isinstance(expected, Tensor):
        return _tensor_difference(expected, actual, tolerance, "it") is None
    if isinstance(expected, dict):
        return expected.keys() == actual.keys() and all(
            _equal(value, actual[key], tolerance) for key, value in expected.items()
        )
    if isinstance(expected, list | tuple):
        return len(expected) == len(actual) and all(
            _equal(e, a, tolerance) for e, a in zip(expected, actual, strict=True)
        )
    if isinstance(expected, float):
        both_nan = math.isnan(expected) and math.isnan(actual)
        return both_nan or math.isclose(expected, actual, rel_tol=tolerance)
    return bool(expected == actual)


def _same_kind(expected: Any, actual: Any) -> bool:
    if isinstance(expected, tuple):
        return isinstance(actual, tuple | list) and len(actual) == len(expected)
    if isinstance(expected, float):
        return isinstance(actual, numbers.Real)
    if type(expected) is int:
        return isinstance(actual, numbers.Integral)
    return isinstance(actual, Tensor if isinstance(expected, Tensor) else type(expected))


def _kind(value: Any) -> str:
    if value is None:
        return "None"
    if isinstance(value, tuple):
        return f"a tuple of {len(value)}"
    return "a tensor" if torch.is_tensor(value) else f"of type {type(value).__name__}"


def _opening(name: str) -> str:
    return name[0].upper() + name[1:]
