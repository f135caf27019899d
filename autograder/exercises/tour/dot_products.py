from autograder.checks import Case, Exercise, Mistake, floats, given, rules
from reference import tensor_basics


def drawn(title: str, rows: int, others: int, width: int, **leading: int) -> Case:
    first = floats(**leading, rows=rows, width=width)
    return Case(title, first=first, second=floats(**leading, others=others, width=width))


stacks = drawn("two batch axes", batch=2, heads=3, rows=4, others=5, width=6)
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
            drawn("one row each", rows=1, others=1, width=3),
            drawn("two against three", rows=2, others=3, width=4),
        ],
        "batches": [
            drawn("a batch of two", batch=2, rows=3, others=4, width=5),
            drawn("every axis of one size", batch=2, rows=2, others=2, width=2),
            stacks,
            rules.sentences_stay_apart(stacks),
            *rules.conventions(stacks),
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
