"""The exercise `dot_products`."""

from autograder.checks import (
    Case,
    Exercise,
    Mistake,
    conventions,
    floats,
    given,
    sentences_stay_apart,
)
from reference import tensor_basics

stacks = Case(
    "two batch axes",
    first=floats(batch=2, heads=3, rows=4, width=6),
    second=floats(batch=2, heads=3, others=5, width=6),
)
PRODUCT, SWAP = "first @ second.transpose(-2, -1)", "transpose(-2, -1)"

exercise = Exercise(
    "00_tour",
    tensor_basics.dot_products,
    checks={
        "matrices": [
            Case(
                "two rows against two",
                first=given([[1.0, 0.0], [1.0, 2.0]], "rows", "width"),
                second=given([[3.0, 1.0], [0.0, 2.0]], "others", "width"),
            ),
            Case("one row each", first=floats(rows=1, width=3), second=floats(others=1, width=3)),
            Case(
                "two against three", first=floats(rows=2, width=4), second=floats(others=3, width=4)
            ),
        ],
        "batches": [
            Case(
                "a batch of two",
                first=floats(batch=2, rows=3, width=5),
                second=floats(batch=2, others=4, width=5),
            ),
            Case(
                "every axis of one size",
                first=floats(batch=2, rows=2, width=2),
                second=floats(batch=2, others=2, width=2),
            ),
            stacks,
            sentences_stay_apart(stacks),
            *conventions(stacks),
        ],
    },
    hints=(
        "`a @ b` takes the dot product of each row of `a` with each column of `b`.",
        "The rows of `second` must become columns, and its batch axes must stay where they are.",
        "Swap the last two axes of `second`, counting them from the right, and use `@`.",
    ),
    mistakes=[
        Mistake(
            "product-without-transpose",
            "You multiply by `second` as it is. `@` pairs rows with columns, and the vectors of "
            "`second` are its rows.",
            "Swap the last two axes of `second` first.",
            code=[{f".{SWAP}": ""}],
        ),
        Mistake(
            "elementwise-for-product",
            "You multiply cell by cell, so row i meets only row i. Every row of `first` must meet "
            "every row of `second`.",
            "`*` works cell by cell. The matrix product is `@`.",
            code=[
                {PRODUCT: "first * second"},
                {PRODUCT: "(first * second).sum(-1)"},
                {" @ ": " * "},
            ],
        ),
        Mistake(
            "product-transposed",
            "Your result has a row for each row of `second`. It is the transpose of the right one.",
            "The left side of `@` gives the result its rows.",
            code=[{PRODUCT: "second @ first.mT"}],
        ),
        Mistake(
            "wrong-side-transposed",
            "You transpose `first`, so you pair columns with columns.",
            "The two widths must meet in the middle: (rows, width) @ (width, others).",
            code=[{PRODUCT: "first.mT @ second"}],
        ),
        Mistake(
            "transpose-moves-batch",
            "It is right for one matrix, but with a batch you move the batch axis too. `.T` "
            "reverses all of the axes, and `transpose(0, 1)` swaps the first two.",
            "Swap only the last two axes: they are -2 and -1, however many come before.",
            code=[{SWAP: "T"}, {SWAP: "transpose(0, 1)"}],
        ),
        Mistake(
            "axis-counted-from-the-left",
            "It is right with exactly one batch axis, but there may be none, or several.",
            "Count the axes from the right, as -2 and -1, and multiply with `@`.",
            code=[{SWAP: "transpose(1, 2)"}, {PRODUCT: "torch.bmm(first, second.mT)"}],
        ),
    ],
)
