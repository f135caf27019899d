"""The models that a student's tests are tried on, and the cases that hold them."""

import math
from collections.abc import Callable, Collection
from enum import Enum, auto
from typing import Any

import numpy as np
import torch
from numpy.random import Generator, default_rng
from torch import Tensor, nn

from autograder.checks import Case, Drawn, Failure
from reference import Config, causal_mask

SOURCE_VOCAB, TARGET_VOCAB, WIDTH, MAX_LENGTH = 29, 23, 16, 512
FAINT = -4.0  # a mask that is too weak: the blocked keys keep a fiftieth of their weight
ROUNDING = 2e-6  # real rounding depends on the shapes and the processor; this stands in for it

_ROWS = [SOURCE_VOCAB, TARGET_VOCAB, MAX_LENGTH, TARGET_VOCAB]
_WEIGHTS = torch.from_numpy(default_rng(0).standard_normal((sum(_ROWS), WIDTH), dtype="float32"))


class Trait(Enum):
    """A fault, or a harmless oddity that a test might take for one."""

    NO_CAUSAL_MASK = auto()
    SEES_NEXT_TOKEN = auto()
    WEAK_CAUSAL_MASK = auto()
    FIRST_SEES_SECOND = auto()
    SECOND_SEES_THIRD = auto()
    ONLY_LAST_LEAKS = auto()
    MEAN_OVER_TIME = auto()
    ENCODER_SEES_PADDING = auto()
    CROSS_SEES_PADDING = auto()
    WEAK_PADDING_MASK = auto()
    MASKS_ID_ZERO = auto()
    NO_CROSS_ATTENTION = auto()
    CROSS_READS_TARGET = auto()
    NO_SOURCE_EMBEDDING = auto()
    READS_FAINTLY = auto()
    READS_FIRST_WORD = auto()
    READS_SECOND_WORD = auto()
    NO_POSITIONS = auto()


class Specimen(nn.Module):
    """An encoder-decoder with a Transformer's interface and very few operations.

    Its attention is nearly even, so that a fault shows whichever words a test tries.
    """

    def __init__(self, traits: Collection[Trait], pad_id: int) -> None:
        super().__init__()
        self.config = Config(SOURCE_VOCAB, TARGET_VOCAB, pad_id, 1, WIDTH, 1, WIDTH)
        self.weight = nn.Parameter(_WEIGHTS.clone(), requires_grad=False)
        self._source_table, self._target_table, self._positions, self._head = self.weight.split(
            _ROWS
        )
        self._traits = frozenset(traits)

    def encode(self, source: Tensor) -> Tensor:
        source = self._read(source)
        x = nn.functional.embedding(source, self._source_table)
        if Trait.NO_SOURCE_EMBEDDING in self._traits:
            x = torch.zeros_like(x)
        if Trait.NO_POSITIONS not in self._traits:
            x = x + self._positions[: source.size(1)]
        return (x + _attend(x, x, self._padding(source, Trait.ENCODER_SEES_PADDING))).tanh()

    def decode(self, decoder_input: Tensor, memory: Tensor, source: Tensor) -> Tensor:
        batch, length = decoder_input.shape
        x = nn.functional.embedding(decoder_input, self._target_table) + self._positions[:length]
        future = self._future(length)
        x = (x + _attend(x, x, future)).tanh()
        if Trait.MEAN_OVER_TIME in self._traits:
            x = x - x.mean(dim=1, keepdim=True)
        if Trait.CROSS_READS_TARGET in self._traits:
            x = x + _attend(x, x, future)
        elif Trait.NO_CROSS_ATTENTION not in self._traits:
            update = _attend(x, memory, self._padding(self._read(source), Trait.CROSS_SEES_PADDING))
            x = x.add(update, alpha=0.005 if Trait.READS_FAINTLY in self._traits else 1)
        if self.training:  # dropout, written out so that the checker's stand-in leaves it random
            x = x * (torch.rand_like(x) > 0.2)
        rounding = ROUNDING * math.cos(source.size(1) + 2 * length + 3 * batch)
        return nn.functional.linear(x, self._head) / 2 + rounding

    def forward(self, source: Tensor, decoder_input: Tensor) -> Tensor:
        return self.decode(decoder_input, self.encode(source), source)

    def _read(self, source: Tensor) -> Tensor:
        if Trait.READS_FIRST_WORD in self._traits:
            return source[:, :1]
        return source[:, 1:2] if Trait.READS_SECOND_WORD in self._traits else source

    def _padding(self, source: Tensor, forgotten: Trait) -> Tensor | None:
        if forgotten in self._traits:
            return None
        pad_id = 0 if Trait.MASKS_ID_ZERO in self._traits else self.config.pad_id
        fill = FAINT if Trait.WEAK_PADDING_MASK in self._traits else -math.inf
        return torch.where(source[:, None] == pad_id, fill, 0.0)  # (batch, 1, key)

    def _future(self, length: int) -> Tensor | None:
        if Trait.NO_CAUSAL_MASK in self._traits:
            return None
        mask = causal_mask(length)
        if Trait.SEES_NEXT_TOKEN in self._traits:
            mask = mask.triu(2)
        if Trait.WEAK_CAUSAL_MASK in self._traits:
            mask = mask.clamp(min=FAINT)
        if Trait.FIRST_SEES_SECOND in self._traits:
            mask[0, 1:2] = 0
        if Trait.SECOND_SEES_THIRD in self._traits:
            mask[1:2, 2:3] = 0
        if Trait.ONLY_LAST_LEAKS in self._traits:
            mask[0, -1] = 0
        return mask


def _attend(x: Tensor, context: Tensor, mask: Tensor | None) -> Tensor:
    return nn.functional.scaled_dot_product_attention(x, context, context, mask, scale=0.02)


def sentences(vocab_size: int, pad_id: int, **axes: int) -> Drawn:
    """A batch without padding, in which no word comes twice."""
    words = [index for index in range(vocab_size) if index != pad_id]
    return Drawn(lambda rng: torch.tensor(rng.choice(words, tuple(axes.values()), False)), axes)


def specimen(
    title: str,
    *traits: Trait | Callable[[Generator], list[Trait]],
    pad_id: int = 7,
    training: bool = False,
    batch: int = 2,
    target: int = 4,
) -> Case:
    """A case that hands a test one model. A function among the traits draws some at random."""

    def make(rng: Generator) -> Specimen:
        drawn = [item(rng) if callable(item) else [item] for item in traits]
        return Specimen([trait for group in drawn for trait in group], pad_id).train(training)

    return Case(
        title,
        call=_verdict,
        model=Drawn(make),
        source=sentences(SOURCE_VOCAB, pad_id, batch=batch, source=6),
        decoder_input=sentences(TARGET_VOCAB, pad_id, batch=batch, target=target),
    )


def _verdict(
    test: Callable[..., Any], model: Specimen, source: Tensor, decoder_input: Tensor
) -> Any:
    """What a test says. Torch's and NumPy's booleans count as Python's, and a list as a set."""
    said = test(model, source, decoder_input)
    if isinstance(said, np.bool_ | Tensor) and said.dtype in (bool, torch.bool) and not said.ndim:
        return bool(said)
    if isinstance(said, list | tuple | frozenset) and all(isinstance(name, str) for name in said):
        return set(said)
    return said


def wrong_only_on(*cases: Case) -> Callable[[Failure], bool]:
    """A mistake's sign: the test ran, and misjudged nothing but these."""
    return lambda failure: failure.case in cases and type(failure.actual) is type(failure.expected)
