"""Recipes for a case's inputs. Each run draws its own copy, so no answer can spoil the next."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from numpy.random import Generator
from torch import Tensor, nn

from autograder.checks.weights import randomise


@dataclass(frozen=True)
class Drawn:
    """An input that is made from a random generator, with the names and sizes of its axes."""

    make: Callable[[Generator], Any]
    axes: dict[str, int] = field(default_factory=dict)
    differentiable: bool = False
    extremes: tuple[int, ...] = ()  # of a number: the least and the greatest that may be drawn

    def then(self, change: Callable[[Any], Any], **sizes: int) -> "Drawn":
        """This input after a change, which gives some of its axes new sizes."""
        return Drawn(lambda rng: change(self.make(rng)), self.axes | sizes, self.differentiable)


def floats(scale: float = 1.0, mean: float = 0.0, **axes: int) -> Drawn:
    """Normal float32 numbers, as in `floats(batch=2, time=3)`, short enough to print in full."""

    def make(rng: Generator) -> Tensor:
        values = rng.standard_normal(tuple(axes.values())).round(2) * scale + mean
        return torch.tensor(values, dtype=torch.float32)

    return Drawn(make, axes, differentiable=True)


def given(values: Any, *axes: str) -> Drawn:
    """A tensor that is written out, as in `given([[5, 8, 2]], "batch", "time")`."""
    tensor = torch.tensor(values, device="cpu")
    tensor = tensor.float() if tensor.is_floating_point() else tensor
    sizes = dict(zip(axes, tensor.shape, strict=True))
    return Drawn(lambda _: tensor.clone(), sizes, tensor.is_floating_point())


def tokens(
    vocab_size: int, pad_id: int | None = None, lengths: Sequence[int] = (), **axes: int
) -> Drawn:
    """Ids below `vocab_size`. Row i holds `lengths[i]` real tokens, and then padding."""
    real = [index for index in range(vocab_size) if index != pad_id]

    def make(rng: Generator) -> Tensor:
        ids = rng.choice(real, tuple(axes.values()))
        for row, length in enumerate(lengths):
            ids[row, length:] = pad_id
        return torch.tensor(ids, dtype=torch.int64)

    return Drawn(make, axes)


def blocks(lengths: Sequence[int] = (), causal: bool = False, **axes: int) -> Drawn:
    """An additive mask that blocks sentence i's keys from `lengths[i]` on, the future, or both."""

    def make(_: Generator) -> Tensor:
        mask = torch.zeros(tuple(axes.values()), dtype=torch.float32)
        if causal:
            mask += torch.full_like(mask, -math.inf).triu(1 + mask.size(-1) - mask.size(-2))
        for row, length in enumerate(lengths):
            mask[row, ..., length:] = -math.inf
        return mask

    return Drawn(make, axes)


def between(low: int, high: int, step: int = 1) -> Drawn:
    """A whole number from `low` to `high`."""
    numbers = range(low, high + 1, step)
    return Drawn(lambda rng: int(rng.choice(numbers)), extremes=(numbers[0], numbers[-1]))


def built(module: Callable[..., nn.Module], *arguments: Any) -> Drawn:
    """A module that an answer is handed, in eval mode and with random weights."""
    return Drawn(lambda rng: randomise(module(*arguments), rng).eval())
