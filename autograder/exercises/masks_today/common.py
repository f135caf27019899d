"""What the exercises of lesson 20 share. Two of them return ids, positions and a mask."""

from dataclasses import replace
from typing import Any

import torch

from autograder.checks import Afterwards, Case, Drawn, Failure, Mistake
from autograder.exercises.common import mistakes
from autograder.exercises.masks import common as masks

RETURNS = ("the ids", "the positions", "the mask")
SKIPPED = "a tensor that another part checks"


def texts(*lengths: int) -> Drawn:
    """Lists of ids from 0 to 9, each up to two longer than its length here."""
    return Drawn(lambda rng: [rng.integers(10, size=n + rng.integers(3)).tolist() for n in lengths])


def only(items: tuple[int, ...], cases: list[Case]) -> list[Case]:
    """The cases with only some items of the result compared, so that each part has its own."""

    def call(piece: Any, **arguments: Any) -> Any:
        result = piece(*arguments.values())
        if not isinstance(result, tuple | list) or len(result) != len(RETURNS):
            return result
        return tuple(item if index in items else SKIPPED for index, item in enumerate(result))

    return [Case(case.title, call=call, **case.arguments) for case in cases]


def in_bfloat16(title: str, **arguments: Any) -> Afterwards:
    """For a case with positions above 256, which bfloat16 rounds."""
    return Afterwards(Case(f"{title}, in bfloat16", **arguments, dtype=torch.bfloat16))


def in_the_mask(mistake: Mistake) -> Mistake:
    """A mistake of lesson 05, with its sign looked for in the result's mask."""

    def sign(failure: Failure) -> Any:
        outcome = replace(failure.outcome, value=failure.actual[2])
        mask_alone = replace(failure, expected=failure.expected[2], outcome=outcome)
        return mistake.sign and mistake.sign(mask_alone)

    return replace(mistake, sign=sign)


FINITE_FILL = in_the_mask(masks.FINITE_FILL).with_code({"-math.inf": "-1e4"})
BOOLEAN = in_the_mask(masks.BOOLEAN)
CPU_TENSOR = replace(
    mistakes.CPU_TENSOR,
    says="You make a tensor on the CPU whatever `device` says, so a GPU could not use it.",
    hint="Pass `device=device` to every call that makes a new tensor.",
)
DTYPE_IGNORED = Mistake(
    "mask-dtype-ignored",
    "Your mask is float32 whatever `dtype` says. Added to half-precision scores, it would turn "
    "them into float32.",
    "Pass `dtype=dtype` where you make the mask.",
    code=[{"dtype=dtype": "dtype=torch.float32"}],
)
ROUNDED_POSITIONS = Mistake(
    "mask-positions-rounded",
    "Your mask is right for a short text, but not for a long one in bfloat16, which cannot tell "
    "256 from 257.",
    "Count positions in whole numbers. Only the finished mask needs `dtype`.",
    sign=lambda failure: failure.arguments.get("dtype") == torch.bfloat16 and failure.difference,
    sign_is_proof=True,
)
NOT_INT64 = Mistake(
    "ids-not-int64",
    "Your ids or your positions are not int64, so a table cannot look them up.",
    "`dtype` is for the mask alone. `torch.zeros` makes floats unless it is told otherwise.",
    sign=lambda failure: (
        len(failure.actual) == 3
        and any(x.dim() == 2 and x.dtype != torch.int64 for x in failure.actual[:2])
    ),
    sign_is_proof=True,
)
INVERTED = Mistake(
    "mask-polarity-inverted",
    "Your mask is the opposite of the right one: it blocks the cells that should be open, and "
    "opens the rest.",
    "`masked_fill` fills where its condition is True. Is yours True on the cells to block?",
)
