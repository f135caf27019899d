"""A case is an input on which an answer must agree with the reference."""

import copy
import inspect
from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from numpy.random import default_rng
from torch import Tensor, nn

from autograder.checks.compare import TOLERANCE
from autograder.checks.inputs import Drawn
from autograder.checks.outcome import Refusal
from autograder.checks.weights import copy_weights, randomise, weights_of

# A result of a few numbers may have no large one, against which its rounding is measured.
VARIED_TOLERANCE = 10


class Case:
    """`Case("three tokens", length=3)`: a title, then the arguments by the reference's names.

    build:     for a module, its constructor's arguments. It gets the reference's weights.
    call:      `call(piece, **arguments)` gives what is compared, where a plain call would not.
    train:     run a module in train mode, with a stand-in for dropout that is not random.
    sizes:     names for sizes that are no input's axis, such as `{"d_head": 4}`.
    tolerance: the error allowed, as a share of the largest expected value.
    private:   a failure shows nothing of this case.
    passing:   arguments whose names are taken by these options, such as `{"tolerance": 0.1}`.
    """

    def __init__(
        self,
        title: str,
        /,
        *,
        build: dict[str, Any] | None = None,
        call: Callable[..., Any] | None = None,
        train: bool = False,
        sizes: dict[str, int] | None = None,
        tolerance: float = TOLERANCE,
        private: bool = False,
        passing: dict[str, Any] | None = None,
        **arguments: Any,
    ) -> None:
        arguments |= passing or {}
        self.title, self.build, self.call, self.train = title, build, call, train
        self.tolerance, self.private, self.arguments = tolerance, private, arguments
        self.origin, self._other_sizes = self, sizes  # the declared case that it was made from
        self._kept: dict[int, dict[str, Any]] = {}
        self.drawn = {name: item for name, item in arguments.items() if isinstance(item, Drawn)}
        self.sizes = {name: size for name, size in (build or {}).items() if type(size) is int}
        for recipe in self.drawn.values():
            self.sizes |= {axis: size for axis, size in recipe.axes.items() if size > 1}
        self.sizes |= sizes or {}

    def varied(self, change: str, arguments: dict[str, Any]) -> "Case":
        """This case with some other arguments. `change` says how they differ."""
        case = Case(
            f"{change}, made from “{self.origin.title}”",
            build=self.build,
            call=self.call,
            train=self.train,
            sizes=self._other_sizes,
            tolerance=VARIED_TOLERANCE * self.origin.tolerance,
            private=self.private,
            passing=self.arguments | arguments,
        )
        case.origin = self.origin
        return case

    def draw(self, seed: int) -> dict[str, Any]:
        """A new copy of the arguments. The same seed gives the same values."""
        if seed in self._kept:
            return {
                n: v.clone() if isinstance(v, Tensor) else v for n, v in self._kept[seed].items()
            }
        rng = default_rng(seed)
        arguments = {
            name: item.make(rng) if isinstance(item, Drawn) else copy.deepcopy(item)
            for name, item in self.arguments.items()
        }
        if seed == 0 and all(
            isinstance(v, Tensor | int | float | None) for v in arguments.values()
        ):
            self._kept[seed] = arguments  # most runs use this seed, and copying beats drawing
            return self.draw(seed)
        return arguments


class Trial:
    """A piece made ready for one case. `trial()` runs it; `trial(x=other)` changes an input."""

    def __init__(self, piece: Any, reference: Any, case: Case, seed: int) -> None:
        self.piece, self.reference, self.case = piece, reference, case
        self.arguments = case.draw(seed)
        self.subject = piece  # what is called: the function, or the module that was built
        if case.build is not None:
            self.subject = self.new_module()
            copy_weights(_weights(reference, case.origin), self.subject)
            self.subject.train(case.train)

    def new_module(self) -> nn.Module:
        """The module as its constructor leaves it."""
        module = _call(self.piece, _signature(self.reference), self.case.build or {})
        if not isinstance(module, nn.Module):
            raise Refusal("The answer should be a class that extends `nn.Module`.")
        return module

    def __call__(self, **changes: Any) -> Any:
        arguments = self.arguments | changes
        if self.case.call:
            return self.case.call(self.subject, **arguments)
        return _call(self.subject, self._call_signature, arguments)

    def move(self, **where: Any) -> None:
        """Move the module and the inputs to a `dtype=` or a `device=`. Ids stay int64."""
        for item in (self.subject, *self.arguments.values()):
            if isinstance(item, nn.Module):
                item.to(**where)
        for name, item in self.arguments.items():
            if isinstance(item, Tensor) and (item.is_floating_point() or "device" in where):
                self.arguments[name] = item.to(**where)
        if not self.case.call:
            taken = self._call_signature.parameters
            self.arguments |= {name: value for name, value in where.items() if name in taken}

    def left_out(self) -> dict[str, None]:
        """None for each tensor that a caller need not give, such as a mask."""
        taken = {} if self.case.call else self._call_signature.parameters
        return {n: None for n in self.case.drawn if n in taken and taken[n].default is None}

    @property
    def _call_signature(self) -> inspect.Signature:
        if self.case.build is None:
            return _signature(self.reference)
        return _signature(self.reference.forward, skip=1)


def finite_at(result: Any, padded: Tensor) -> Any:
    """Blank a (batch, time, width) result's finite values where (batch, time) is `padded`."""
    if not isinstance(result, Tensor) or result.shape[:-1] != padded.shape:
        return result
    return torch.where(padded[..., None] & result.isfinite(), 0, result)


def _call(function: Any, signature: inspect.Signature, arguments: dict[str, Any]) -> Any:
    """Pass arguments by position where that is possible, so an answer may rename them."""
    bound = signature.bind(**arguments)
    return function(*bound.args, **bound.kwargs)


@cache
def _signature(function: Any, skip: int = 0) -> inspect.Signature:
    signature = inspect.signature(function)
    return signature.replace(parameters=list(signature.parameters.values())[skip:])


@cache
def _weights(reference: Any, case: Case) -> dict[str, Tensor]:
    return weights_of(randomise(reference(**(case.build or {})), default_rng(1)))
