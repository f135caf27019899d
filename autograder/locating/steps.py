"""A step is a value that a run computed, with the steps that it came from."""

import ast
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from autograder.checks.pretend_gpu import tensors_in
from autograder.locating.sites import Site


@dataclass(eq=False)
class Step:
    """One evaluation of a site, or a variable as a statement leaves it."""

    site: Site
    inputs: list["Step"] = field(default_factory=list)
    conditions: list["Step"] = field(default_factory=list)  # of the `if`s and loops around it
    variable: str = ""
    is_argument: bool = False  # given by the checker
    is_returned: bool = False  # to the checker
    value: Any = None
    is_done: bool = False
    order: int = 0
    on_gpu: bool = False
    has_gradient: bool = False

    @property
    def is_set_up(self) -> bool:
        return self.site.function.endswith("__init__")

    @property
    def is_result(self) -> bool:
        """What a method keeps on `self` is a result too."""
        return self.is_returned or ("." in self.variable and not self.is_set_up)

    @property
    def is_intricate(self) -> bool:
        """Unlike a mask or a count, it would not match another value by luck."""
        return any(t.is_floating_point() and len(t.unique()) > 2 for t in tensors_in(self.value))

    @property
    def is_unpacked(self) -> bool:
        """One of several variables that a statement sets. Another may be wrong when it is right."""
        targets = getattr(self.site.node, "targets", [None])
        return isinstance(targets[0], ast.Tuple) and not isinstance(self.value, int)

    @property
    def only_passes_on(self) -> bool:
        """It names or returns a value, reads a shape, or asks whether an argument was given."""
        match self.site.node:
            case ast.FunctionDef() | ast.Return() | ast.Compare(ops=[ast.Is() | ast.IsNot()]):
                return True
            case ast.Attribute(attr="shape" | "device" | "dtype") | ast.Call(
                ast.Attribute(attr="size"), []
            ):
                return True
            case ast.Assign(targets, value) if not isinstance(targets[0], ast.Subscript):
                return not (self.is_unpacked or isinstance(value, ast.Constant | ast.Name))
        return False


def behind(
    ends: Iterable[Step], follows: Callable[[Step], bool], conditions: bool = False
) -> list[Step]:
    """The steps from which these came, as far back as `follows` is true of each."""
    found: dict[Step, None] = {}
    waiting = list(ends)
    while waiting:
        if (step := waiting.pop()) not in found and follows(step):
            found[step] = None
            waiting += [*step.inputs, *(step.conditions if conditions else [])]
    return list(found)
