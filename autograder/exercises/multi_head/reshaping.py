"""The exercises `split_heads` and `merge_heads`."""

import reference
from autograder.checks import (
    Case,
    Exercise,
    Mistake,
    conventions,
    floats,
    given,
)
from autograder.exercises._layers import (
    Edits,
    stopped_with,
)

LESSON = "06_multi_head"


def split_without_transpose(*code: Edits) -> Mistake:
    return Mistake(
        "split-heads-no-transpose",
        "You reshape straight to (batch, heads, time, d_head). A reshape keeps the numbers in "
        "their order, so a head gets pieces of a few tokens, and not one piece of every token.",
        "Take two steps. Cut only the last axis in two, and then swap two axes.",
        code=code,
    )


def merge_without_transpose(*code: Edits) -> Mistake:
    return Mistake(
        "merge-heads-no-transpose",
        "You reshape straight from (batch, heads, time, d_head) to (batch, time, d_model). The "
        "shape is right, but a row then holds pieces of different tokens.",
        "A reshape can only join axes that are neighbours. Bring heads next to d_head first.",
        code=code,
    )


to_split = Case(
    "a batch", x=floats(batch=2, time=5, d_model=12), heads=3, sizes={"heads": 3, "d_head": 4}
)

split_heads = Exercise(
    LESSON,
    reference.split_heads,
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
            *conventions(to_split),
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
        split_without_transpose({"time, heads, d_m": "heads, time, d_m", ".transpose(1, 2)": ""}),
        Mistake(
            "split-heads-axes-order",
            "The columns are cut rightly, but the axes are not in the order (batch, heads, time, "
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
        ),
    ],
)

to_merge = Case("a batch", x=floats(batch=2, heads=3, time=5, d_head=4), sizes={"d_model": 12})

merge_heads = Exercise(
    LESSON,
    reference.merge_heads,
    checks={
        "merge": [
            Case(
                "three tokens, and two heads",
                x=given(
                    [[[[10.0, 11], [20, 21], [30, 31]], [[12, 13], [22, 23], [32, 33]]]],
                    *("batch", "heads", "time", "d_head"),
                ),
            ),
            Case("one head", x=floats(batch=2, heads=1, time=3, d_head=4)),
            Case("one token", x=floats(batch=1, heads=2, time=1, d_head=3)),
            Case("one column for each head", x=floats(batch=4, heads=4, time=2, d_head=1)),
            to_merge,
            *conventions(to_merge),
        ]
    },
    hints=(
        "Undo the steps of `split_heads`, the last one first.",
        "Heads and d_head must be neighbours, in that order, before they can become one axis.",
        "`transpose` to (batch, time, heads, d_head), and then `reshape` the last two axes into "
        "one. `view` would refuse a transposed tensor.",
    ),
    mistakes=[
        merge_without_transpose({"x.transpose(1, 2)": "x"}),
        Mistake(
            "view-after-transpose",
            "`view` cannot join the axes of a transposed tensor, because its numbers still lie "
            "in memory in their old order.",
            "Use `reshape`, which copies when it must, or call `contiguous()` before `view`.",
            code=[{"reshape": "view"}],
            sign=stopped_with("view size is not compatible"),
        ),
        Mistake(
            "heads-interleaved",
            "You shuffle the heads' columns together, one from each in turn. Each head's d_head "
            "columns should stay side by side.",
            "Just before the last step, the axes should be (batch, time, heads, d_head).",
            code=[{"transpose(1, 2)": "permute(0, 2, 3, 1)"}],
        ),
        Mistake(
            "merge-heads-axes-order",
            "You move the wrong axes before you reshape, so a row holds pieces of "
            "different tokens.",
            "Only heads and time change places.",
            code=[{"(1, 2)": axes} for axes in ("(2, 3)", "(1, 3)", "(0, 1)", "(0, 2)")],
        ),
        Mistake(
            "heads-averaged",
            "You add or average the heads. They should stand side by side, so that "
            "nothing is lost.",
            "The result is heads * d_head wide.",
            code=[{"reshape(batch, time, heads * d_head)": how} for how in ("mean(2)", "sum(2)")],
        ),
    ],
)
