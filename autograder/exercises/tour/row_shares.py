from autograder.checks import Case, Exercise, Mistake, floats, given, rules
from reference import tensor_basics

square = Case("a square", x=given([[1.0, 3.0], [5.0, 5.0]], "row", "column"))
positive = Case("a batch of matrices", x=floats(0.5, 5, batch=2, row=3, column=4))

exercise = Exercise(
    "00_tour",
    tensor_basics.row_shares,
    checks={
        "rows": [
            square,
            Case("more columns than rows", x=floats(0.5, 5, row=2, column=3)),
            Case("one column", x=floats(0.5, 5, row=3, column=1)),
            Case("one axis", x=floats(0.5, 5, column=4)),
            positive,
            rules.sums_to_one(positive, "A row does not sum to one."),
            *rules.conventions(positive),
        ]
    },
    hints=(
        "Print the shape of your sums. Aligned from the right, which axis of `x` do they meet?",
        "Each row needs its own sum, so for `x` of shape (2, 3) the sums need shape (2, 1).",
        "`sum` takes `dim=-1` for the last axis, and `keepdim=True` leaves that axis there with "
        "size 1. Then divide.",
    ),
    mistakes=[
        Mistake(
            "sum-without-keepdim",
            "Your sums have lost their last axis. Broadcasting aligns shapes from the right, so "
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
