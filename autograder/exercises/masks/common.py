"""Mistakes that every mask can have."""

import math

import torch

from autograder.checks import (
    Failure,
    Mistake,
)

LESSON = "05_masks"
INF = math.inf


def blocks_with(failure: Failure, low: float, high: float) -> bool:
    """Whether the right cells are picked out, but with a finite number from `low` to `high`."""
    blocked, actual = failure.expected.isinf(), failure.actual
    fills = actual[blocked].double()
    return bool((actual[~blocked] == 0).all() and ((low <= fills) & (fills <= high)).all())


def is_zeros_and_ones(failure: Failure) -> bool:
    """Whether ones mark the open cells, or the blocked ones."""
    blocked, actual = failure.expected.isinf(), failure.actual
    marks = actual.dtype != torch.bool and actual.shape == blocked.shape
    return marks and bool((actual == blocked).all() or (actual == ~blocked).all())


def is_boolean(failure: Failure) -> bool:
    return failure.actual.dtype == torch.bool


def overflows_float16(failure: Failure) -> bool:
    return "Half without overflow" in failure.outcome.stopped


BOOLEAN = Mistake(
    "mask-boolean",
    "Your mask holds True and False. This course's masks are added to the scores, where True "
    "would count as 1 and block nothing.",
    "Keep your booleans, and use them to choose where a tensor of zeros gets `-inf`.",
    sign=is_boolean,
)


def finite_fill(fill: str) -> Mistake:
    """The mistake of blocking with a large number, where the reference's source says `fill`."""
    return Mistake(
        "mask-fill-finite",
        "You block the right cells, but with a finite number. A large enough score can outweigh "
        "it, and only `-inf` gives a weight of exactly 0 whatever the scores are.",
        'Python spells it `float("-inf")` or `-math.inf`, and every float dtype can hold it.',
        code=[{fill: "-1e4"}],
        sign=lambda failure: blocks_with(failure, -1e308, -1),
    )


def too_large_for_float16(edits: dict[str, str]) -> Mistake:
    return Mistake(
        "fp16-mask-constant-overflow",
        "You block with a huge finite number, such as -1e9. Float16 stops at 65,504, so that "
        "overflows on a GPU in half precision. `-inf` fits every float dtype.",
        'Block with `float("-inf")`, and use no large constant.',
        code=[edits],
        sign=lambda failure: overflows_float16(failure) or blocks_with(failure, -1e30, -65505),
    )
