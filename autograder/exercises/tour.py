"""Lesson 00: the warm-up."""

import re

from autograder.checks import (
    Case,
    Exercise,
    Mistake,
    Rule,
    conventions,
    floats,
    given,
    sentences_stay_apart,
    tokens,
)
from reference import tensor_basics

LESSON = "00_tour"

any_sentences = Case("a larger batch", x=floats(batch=3, time=5, width=4))

last_position = Exercise(
    LESSON,
    tensor_basics.last_position,
    checks={
        "vectors": [
            Case(
                "one sentence of three tokens",
                x=given([[[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]], "batch", "time", "width"),
            ),
            Case("sentences of one token", x=floats(batch=2, time=1, width=3)),
            Case("three axes of one size", x=floats(batch=2, time=2, width=2)),
            any_sentences,
            *conventions(any_sentences),
        ]
    },
    hints=(
        "`x` has three axes. Which of them counts the positions of a sentence?",
        "An index has one item for each axis, with commas between. `:` keeps a whole axis, and a "
        "number picks one place on it, and drops the axis.",
        "Keep all of the first axis with `:`, and take index -1 on the second.",
    ),
    mistakes=[
        Mistake(
            "last-of-batch-axis",
            "You take the last sentence of the batch, with all of its positions. The first index "
            "picks sentences, and the second picks positions.",
            "Put a `:` in the first place, to keep every sentence.",
            code=[{"[:, -1]": "[-1]"}, {"[:, -1]": "[-1:]"}],
        ),
        Mistake(
            "last-of-width-axis",
            "You take the last number of every vector. The last axis is the width; the positions "
            "are on the axis before it.",
            "The axes are (batch, time, width), so the -1 belongs in the second place.",
            code=[{"[:, -1]": "[..., -1]"}],
        ),
        Mistake(
            "first-position-taken",
            "You take each sentence's first vector, not its last.",
            "Index -1 is the last place on an axis, however long it is.",
            code=[{"[:, -1]": "[:, 0]"}],
        ),
        Mistake(
            "position-hard-coded",
            "You take a fixed position, which is the last only in sentences of one length.",
            "Index -1 is the last place on an axis, however long it is.",
            code=[{"[:, -1]": f"[:, {fixed}]"} for fixed in (1, 2, 3)],
        ),
        Mistake(
            "slice-keeps-axis",
            "You have the right vectors, but the time axis is still there, with size 1.",
            "A slice such as `2:3` keeps its axis, and a plain number drops it.",
            code=[{"[:, -1]": "[:, -1:]"}],
        ),
        Mistake(
            "all-but-the-last",
            "You keep every position but the last.",
            "`:-1` is a slice that stops before the last place. You want that place alone.",
            code=[{"[:, -1]": "[:, :-1]"}],
        ),
        Mistake(
            "squeeze-drops-batch",
            "With one sentence in the batch, you lose the batch axis. `squeeze()` drops every "
            "axis of size 1, not only the one that you meant.",
            "Index with a plain number, or tell `squeeze` which axis to drop.",
            code=[{"[:, -1]": "[:, -1:].squeeze()"}],
        ),
    ],
)

square = Case("a square", x=given([[1.0, 3.0], [5.0, 5.0]], "row", "column"))
positive = Case("a batch of matrices", x=floats(0.5, 5, batch=2, row=3, column=4))

row_shares = Exercise(
    LESSON,
    tensor_basics.row_shares,
    checks={
        "rows": [
            square,
            Case("more columns than rows", x=floats(0.5, 5, row=2, column=3)),
            Case("one column", x=floats(0.5, 5, row=3, column=1)),
            Case("one axis", x=floats(0.5, 5, column=4)),
            positive,
            Rule(
                "A row does not sum to one.",
                positive,
                lambda trial: (trial().sum(-1) - 1).abs().max() < 1e-4,
            ),
            *conventions(positive),
        ]
    },
    hints=(
        "Print the shape of your sums. Lined up from the right, which axis of `x` do they meet?",
        "Each row needs its own sum, so for `x` of shape (2, 3) the sums need shape (2, 1).",
        "`sum` takes `dim=-1` for the last axis, and `keepdim=True` leaves that axis there with "
        "size 1. Then divide.",
    ),
    mistakes=[
        Mistake(
            "sum-without-keepdim",
            "Your sums have lost their last axis. Broadcasting lines shapes up from the right, so "
            "each row's sum meets a column. On a square that raises no error, and is still wrong.",
            "Keep the summed axis, with size 1: `keepdim=True` does that.",
            code=[{", keepdim=True": ""}, {"dim=-1, keepdim=True": "dim=1"}],
        ),
        Mistake(
            "sum-down-columns",
            "You sum down the columns, so it is each column that adds up to one.",
            "`dim` names the axis that is summed away. A row runs along the last one.",
            code=[{"dim=-1": "dim=0"}, {"dim=-1": "dim=-2"}],
        ),
        Mistake(
            "sum-of-everything",
            "You divide by the sum of the whole tensor. Each row needs its own.",
            "Give `sum` a `dim`.",
            code=[{"dim=-1, keepdim=True": ""}],
        ),
        Mistake(
            "axis-counted-from-the-left",
            "It is right for a matrix, but `x` may have any number of axes, and axis 1 is not "
            "always the last.",
            "Count from the right: `dim=-1`, and `keepdim=True` in place of an index.",
            code=[
                {"dim=-1": "dim=1"},
                {"dim=-1, keepdim=True)": "dim=1)[:, None]"},
                {", keepdim=True)": ")[:, None]"},
            ],
        ),
        Mistake(
            "mean-for-sum",
            "You divide by each row's mean, not by its sum.",
            "The shares of a row must add up to one.",
            code=[{"x.sum": "x.mean"}],
        ),
        Mistake(
            "input-changed-in-place",
            "You divide `x` in place, so the caller's own tensor changes.",
            "`/=` writes into `x`. Plain `/` makes a new tensor.",
            code=[{"x / sums": "x.div_(sums)"}],
        ),
    ],
)

any_decks = Case("five decks", decks=tokens(1000, batch=5, cards=12), players=3)
ROUNDS, TURN = "cards // players, players", ".transpose(1, 2)"

deal_cards = Exercise(
    LESSON,
    tensor_basics.deal_cards,
    checks={
        "hands": [
            Case("six cards", decks=given([[0, 1, 2, 3, 4, 5]], "batch", "cards"), players=2),
            Case("one player", decks=tokens(1000, batch=2, cards=3), players=1),
            Case("one card each", decks=tokens(1000, batch=2, cards=4), players=4),
            Case("as many rounds as players", decks=tokens(1000, batch=2, cards=9), players=3),
            any_decks,
            sentences_stay_apart(any_decks),
            *conventions(any_decks, dtypes=False, gradients=False),
        ]
    },
    hints=(
        "Write 0 to 5 in rows of two, as `reshape` would. Where are the first player's cards?",
        "Neighbours in the deck belong to one round, not to one player. So `reshape` can give a "
        "row for each round, and then the players are the columns.",
        "Reshape to (batch, rounds, players), and then swap the last two axes with `transpose`.",
    ),
    mistakes=[
        Mistake(
            "reshape-for-transpose",
            "The shape is right, but each player holds a run of neighbouring cards. `reshape` "
            "only cuts the deck into rows: it never changes the order in which it is read.",
            "First reshape so that each row is one round. Then swap two axes.",
            code=[{ROUNDS: "players, cards // players", TURN: ""}],
        ),
        Mistake(
            "transpose-left-out",
            "You have a row for each round. The result needs a row for each player.",
            "One step is left: swap the last two axes. `transpose` returns a new tensor.",
            code=[{TURN: ""}],
        ),
        Mistake(
            "reshape-sizes-swapped",
            "You cut the deck into one run for each player, and then transpose. A run of "
            "neighbouring cards is one round, so it is `players` cards long.",
            "In the reshape, `players` is the last size.",
            code=[{ROUNDS: "players, cards // players"}],
        ),
        Mistake(
            "transpose-moves-batch",
            "You move the batch axis, which should stay first. `.T` does that too: it reverses "
            "all of the axes.",
            "Name the two axes to swap, and leave axis 0 alone.",
            code=[{TURN: ".permute(2, 1, 0)"}, {TURN: ".transpose(0, 1)"}],
        ),
        Mistake(
            "size-by-true-division",
            "One of your sizes is a float. In Python, `/` gives a float even when nothing is left "
            "over, and a shape needs whole numbers.",
            "Divide with `//`.",
            code=[{"//": "/"}],
            sign=lambda failure: re.search(r"(reshape|view)\(\).*float", failure.outcome.stopped),
        ),
    ],
)

stacks = Case(
    "two batch axes",
    first=floats(batch=2, heads=3, rows=4, width=6),
    second=floats(batch=2, heads=3, others=5, width=6),
)
PRODUCT, SWAP = "first @ second.transpose(-2, -1)", "transpose(-2, -1)"

dot_products = Exercise(
    LESSON,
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
