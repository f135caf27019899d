import reference
from autograder.checks import Case, Exercise, Mistake, floats, given, rules, stopped_with
from autograder.exercises.multi_head.common import SPLIT_WITHOUT_TRANSPOSE

to_split = Case(
    "a batch", x=floats(batch=2, time=5, d_model=12), heads=3, sizes={"heads": 3, "d_head": 4}
)

exercise = Exercise(
    "06_multi_head",
    reference.split_heads,
    points={"split": 2},
    checks={
        "split": [
            Case(
                "three tokens, and two heads",
                x=given(
                    [[[10.0, 11, 12, 13], [20, 21, 22, 23], [30, 31, 32, 33]]],
                    *("batch", "time", "d_model"),
                ),
                heads=2,
            ),
            Case("one head", x=floats(batch=2, time=3, d_model=4), heads=1),
            Case("one token", x=floats(batch=1, time=1, d_model=6), heads=2),
            Case("a head for each column", x=floats(batch=4, time=2, d_model=4), heads=4),
            to_split,
            *rules.conventions(to_split),
        ]
    },
    hints=(
        "Write out one token's d_model numbers, and mark which belong to each head.",
        "A reshape never moves numbers, so it can only cut the last axis into (heads, d_head). "
        "Moving heads in front of time is a second step.",
        "Reshape to (batch, time, heads, d_head), with d_head = d_model // heads. Then "
        "`transpose` the two middle axes.",
    ),
    mistakes=[
        SPLIT_WITHOUT_TRANSPOSE.with_code(
            {"time, heads, d_m": "heads, time, d_m", ".transpose(1, 2)": ""}
        ),
        Mistake(
            "split-heads-axes-order",
            "The columns are cut correctly, but the axes are not in the order (batch, heads, time, "
            "d_head). Attention works on the last two, so those must be time and d_head.",
            "After the reshape, the axes are (batch, time, heads, d_head). Which two "
            "change places?",
            code=[
                {".transpose(1, 2)": order}
                for order in ("", ".transpose(2, 3)", ".transpose(0, 2)", ".permute(2, 0, 1, 3)")
            ],
        ),
        Mistake(
            "heads-interleaved",
            "You deal the columns out like cards, one to each head in turn. Head h should own one "
            "unbroken run of d_head columns.",
            "When one axis is cut into two, the last changes fastest. That should be d_head.",
            code=[
                {"heads, d_model // heads)": "d_model // heads, heads).transpose(2, 3)"},
            ],
        ),
        Mistake(
            "heads-and-width-swapped",
            "You make d_head heads of width `heads`. The two sizes have changed places.",
            "There are `heads` runs of columns, and each is d_model // heads wide.",
            code=[{"heads, d_model // heads)": "d_model // heads, heads)"}],
        ),
        Mistake(
            "head-width-is-float",
            "A size of yours is a float. In Python, `/` gives a float even for 8 / 2.",
            "Divide with `//`.",
            code=[{"//": "/"}],
            sign=stopped_with(r"^TypeError.*(view|reshape|unflatten|split)\(\).*float"),
            sign_is_proof=True,
        ),
    ],
)
