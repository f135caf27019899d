import reference
from autograder.checks import Case, Exercise, Mistake, floats, given, rules, stopped_with
from autograder.exercises.multi_head.common import MERGE_WITHOUT_TRANSPOSE

to_merge = Case("a batch", x=floats(batch=2, heads=3, time=5, d_head=4), sizes={"d_model": 12})

exercise = Exercise(
    "06_multi_head",
    reference.merge_heads,
    points={"merge": 2},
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
            *rules.conventions(to_merge),
        ]
    },
    hints=(
        "Undo the steps of `split_heads`, the last one first.",
        "Heads and d_head must be neighbours, in that order, before they can become one axis.",
        "`transpose` to (batch, time, heads, d_head), and then `reshape` the last two axes into "
        "one. `view` would refuse a transposed tensor.",
    ),
    mistakes=[
        MERGE_WITHOUT_TRANSPOSE.with_code({"x.transpose(1, 2)": "x"}),
        Mistake(
            "view-after-transpose",
            "`view` cannot join the axes of a transposed tensor, because its numbers still lie "
            "in memory in their old order.",
            "Use `reshape`, which copies when it must, or call `contiguous()` before `view`.",
            code=[{"reshape": "view"}],
            sign=stopped_with("view size is not compatible"),
            sign_is_proof=True,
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
