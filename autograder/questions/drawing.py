"""New inputs in the form of a case's: other sizes, and small whole numbers."""

import dataclasses
import math
import re
from itertools import pairwise
from random import Random
from string import ascii_lowercase
from typing import Any

import torch
from torch import Tensor, nn

from autograder.checks import Case
from autograder.checks.edges import POSITIONS
from autograder.questions.notation import PLAIN_TEXT

ALONG_TIME = POSITIONS | {"new", "held"}
CAPACITIES = ("max_length", "context")
DIVISORS = {"d_model": "heads", "heads": "kv_heads", "cards": "players"}
SMALL = {"batch": (1, 2), "heads": (2, 2), "past": (1, 6), "length": (2, 5), "window": (2, 5)}
SQUARES = (4, 9, 16, 25, 36, 49, 64, 81, 100, 144)
NO_LABEL = -100


def small_numbers(shape: tuple[int, ...], rng: Random, positive: bool = False) -> Tensor:
    """Whole floats. Those of one row differ, so that no largest is tied."""
    width = shape[-1] if shape else 1
    low = 1 if positive else rng.choice([-2, 0, 1])
    numbers = range(low, low + max(width, rng.choice([5, 7, 9])))
    rows = [rng.sample(numbers, width) for _ in range(math.prod(shape[:-1]))]
    return torch.tensor(rows, dtype=torch.float32).reshape(shape)


class Drawing:
    """A case's `build` and `arguments`, drawn again by a rule for each kind of input.

    A small drawing can be written out in full. A large one has sizes that are easy to tell apart.
    With `squares`, a whole number has an exact root.
    """

    def __init__(self, case: Case, rng: Random, is_small: bool, squares: bool = False) -> None:
        self._case, self._rng, self._is_small, self._squares = case, rng, is_small, squares
        self._old = old = case.draw(rng.randrange(1, 2**32))
        everything = old | (case.build or {})
        self._old_sizes = case.sizes | {n: v for n, v in old.items() if type(v) is int}
        for config in filter(dataclasses.is_dataclass, everything.values()):
            self._old_sizes |= {n: v for n, v in vars(config).items() if type(v) is int}
        self._has_a_model = any(isinstance(value, nn.Module) for value in everything.values())
        self._has_a_table = any(isinstance(value, dict) for value in old.values())
        self._has_a_mask = any("mask" in name and old[name] is not None for name in old)
        self._sizes: dict[str | int, int] = {}
        self._special: dict[str, int] = {}
        self.build = {name: self._new(name, value) for name, value in (case.build or {}).items()}
        self.arguments = {name: self._new(name, value) for name, value in old.items()}

    def _new(self, name: str, value: Any) -> Any:
        if isinstance(value, Tensor):
            return self._tensor(name, value)
        if type(value) is int:
            return self._whole_number(name, value)
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            if self._has_a_model:
                return value
            return dataclasses.replace(
                value, **{n: self._new(n, v) for n, v in vars(value).items()}
            )
        if isinstance(value, str):
            return self._text(value)
        if not isinstance(value, list) or not value or name in ("specials", "names"):
            return value
        if self._case.call and all(type(item) is int for item in value):
            return self._counts(value)
        return value if isinstance(value[0], bytes) else self._list(value)

    def _counts(self, old: list[int]) -> list[int]:
        """Such as how many positions each call is fed: they share out an axis."""
        for axis, size in self._case.sizes.items():
            if axis in ALONG_TIME and size == sum(old):
                total = self._size(axis, size)
                cuts = sorted(self._rng.sample(range(1, total), min(len(old), total) - 1))
                return [end - start for start, end in pairwise([0, *cuts, total])]
        return old

    def _whole_number(self, name: str, old: int) -> int:
        if name.endswith("_id"):
            return self._special_id(name, old)
        if name == "dim" or self._has_a_table:
            return old
        if self._squares and not self._case.build:
            return self._rng.choice(SQUARES)
        if name in ("k", "top_k", "step", "count", "layers", "rows", "tile"):
            return self._rng.randint(1, 3) if self._is_small or name != "tile" else 3
        return self._size(name, old)

    def _special_id(self, name: str, old: int) -> int:
        if self._has_a_model or self._has_a_table:
            return old
        if name not in self._special:
            free = [n for n in range(self._vocabulary()) if n not in self._special.values()]
            self._special[name] = self._rng.choice(free)
        return self._special[name]

    def _vocabulary(self) -> int:
        sizes = [self._size(n, size) for n, size in self._old_sizes.items() if "vocab" in n]
        return min(sizes, default=10)

    def _size(self, name: str, old: int) -> int:
        """A mask has its own names for the axes of positions, so those are known by size."""
        key = old if name in ALONG_TIME and self._has_a_mask else name
        if key not in self._sizes:
            self._sizes[key] = self._new_size(name, old)
        return self._sizes[key]

    def _new_size(self, name: str, old: int) -> int:
        rng, is_small = self._rng, self._is_small
        if self._has_a_model and re.match("d_|.*heads|vocab", name):
            return old
        if name in CAPACITIES and "max_length" not in self._old and "context" not in self._old:
            return 6 if is_small else 60
        if (divisor := DIVISORS.get(name, "")) in self._old_sizes:
            factor = rng.randint(2, 3) if is_small or name == "heads" else rng.randint(2, 9)
            is_rotated = "kv_heads" in self._old_sizes and name == "d_model"
            return self._size(divisor, self._old_sizes[divisor]) * factor * (1 + is_rotated)
        if name in ("d_model", "d_head") and "heads" not in (self._case.build or {}):
            return 2 * rng.randint(1, 2 if is_small else 12)  # sines and cosines come in pairs
        if is_small:
            return rng.randint(*((4, 6) if "vocab" in name else SMALL.get(name, (2, 4))))
        largest = 6 if name.endswith("heads") else 9 if self._has_a_model else 16
        free = [size for size in range(2, largest + 1) if size not in self._sizes.values()]
        return rng.choice(free or [largest])

    def _tensor(self, name: str, old: Tensor) -> Tensor:
        axes = self._case.drawn[name].axes if name in self._case.drawn else {}
        if tuple(axes.values()) != old.shape:
            return old
        is_mask = old.is_floating_point() and ("mask" in name or bool(old.isinf().any()))

        def size(axis: str, was: int) -> int:
            is_shared = self._case.sizes.get(axis, 1) > 1 or (is_mask and axis != "batch")
            return 1 if was == 1 and is_shared else self._size(axis, was)

        shape = tuple(size(axis, was) for axis, was in axes.items())
        if len(shape) == 1 and len(old) > 9:  # a whole text
            shape = (self._rng.randint(*((7, 11) if self._is_small else (20, 60))),)
        if old.dtype == torch.bool:
            return torch.rand(shape) < 0.5
        if not old.is_floating_point():
            return self._ids(name, old, shape)
        if is_mask:
            rows = [self._rng.randint(1, shape[-1]) for _ in range(math.prod(shape[:-1]))]
            blocked = torch.arange(shape[-1]) >= torch.tensor(rows)[:, None]
            return torch.zeros(shape).masked_fill(blocked.reshape(shape), -math.inf)
        if not self._is_small:
            return torch.rand(shape) + 1
        return small_numbers(shape, self._rng, positive=bool((old > 0).all()))

    def _ids(self, name: str, old: Tensor, shape: tuple[int, ...]) -> Tensor:
        """Where the case has padding, or labels that do not count, so have some of the rows."""
        rng, pad_id = self._rng, None
        if (old == NO_LABEL).any():
            pad_id = NO_LABEL
        elif "pad_id" in self._old_sizes:
            pad_id = self._special_id("pad_id", self._old_sizes["pad_id"])
        bound = self._vocabulary()
        if self._has_a_model:
            bound = max(int(old.max()) + 1, 3)
        elif name in ("rows", "positions"):
            bound = self._size("batch", 2) if name == "rows" else 6
        elif isinstance(table := self._old.get("tokens"), list):
            bound = min(bound, len(table))
        real: list[Any] = [index for index in range(bound) if index != pad_id]
        rows = []
        for _ in range(math.prod(shape[:-1])):
            length = shape[-1] if pad_id is None else rng.randint(1, shape[-1])
            rows.append(rng.choices(real, k=length) + [pad_id] * (shape[-1] - length))
        return torch.tensor(rows).reshape(shape)

    def _text(self, old: str) -> str:
        """A name keeps its form, with other numbers. Other text is made of its own parts."""
        rng = self._rng
        if re.fullmatch(r"\w+(\.\w+)+", old):
            return re.sub(r"\.\d+\.", lambda _: f".{rng.randrange(24)}.", old)
        parts = [part for part in re.findall(r"\w+|\S", old) if PLAIN_TEXT.fullmatch(part)]
        if len(parts) == 1:
            letters = parts[0] if self._has_a_table else rng.sample(ascii_lowercase, 3)
            return "".join(rng.choices(letters, k=rng.randint(4, 7)))
        chosen = rng.choices(parts or ["a"], k=rng.randint(3, 5))
        return "".join(" " * part[0].isalnum() + part for part in chosen).strip()

    def _list(self, old: list) -> list:
        rng = self._rng
        if all(isinstance(item, list) for item in old):
            pool = self._pool([each for item in old for each in item])
            lengths = rng.sample(range(1, 5 if self._is_small else 7), rng.randint(2, 3))
            return [rng.choices(pool, k=length) for length in lengths]
        return rng.choices(self._pool(old), k=rng.randint(3, 5))

    def _pool(self, old: list) -> list:
        if all(type(item) is int for item in old) and not (self._has_a_table or self._has_a_model):
            return list(range(1, 10))
        return [item for item in old if not isinstance(item, str) or PLAIN_TEXT.fullmatch(item)]
