from math import inf

import torch

import reference
from autograder.checks import Case, Exercise, Mistake, blocks, floats, given, rules
from autograder.exercises.common import mistakes

some_blocked = Case(
    "a padded batch, with three heads",
    scores=floats(batch=2, heads=3, query=4, key=5),
    mask=blocks([5, 2], batch=2, heads=1, query=1, key=5),
)
row_blocked = Case(
    "one sentence is all padding",
    scores=floats(batch=3, heads=2, query=4, key=5),
    mask=blocks([4, 0, 2], causal=True, batch=3, heads=1, query=4, key=5),
)
EMPTY_ROWS = "weights.masked_fill(empty, 0)"
WEIGHTS = "softmax(scores + mask.masked_fill(empty, 0), dim=-1)"

exercise = Exercise(
    "05_masks",
    reference.masked_softmax,
    points={"blocked_rows": 2},
    checks={
        "weights": [
            Case(
                "two queries and three keys",
                scores=given([[2.0, 1.0, 3.0], [0.0, 1.0, 2.0]], "query", "key"),
                mask=given([[0, 0, -inf], [0, 0, 0]], "query", "key"),
            ),
            Case("one key", scores=floats(query=1, key=1), mask=blocks(query=1, key=1)),
            Case(
                "very large and very small scores",
                scores=given([[900.0, 901.0, 0.0], [-999.0, -1000.0, 990.0]], "query", "key"),
                mask=given([[0, 0, -inf], [0, 0, -inf]], "query", "key"),
            ),
            Case(
                "a causal mask",
                scores=floats(heads=2, query=4, key=4),
                mask=blocks(causal=True, query=4, key=4),
            ),
            some_blocked,
            rules.sums_to_one(some_blocked),
            rules.Rule(
                "A blocked key gets some weight.",
                some_blocked,
                lambda trial: (trial()[1, ..., 2:] == 0).all(),
            ),
            *rules.conventions(some_blocked),
        ],
        "blocked_rows": [
            Case(
                "the second row is wholly blocked",
                scores=given([[2.0, 1.0, 3.0], [0.0, 1.0, 2.0]], "query", "key"),
                mask=given([[0, 0, -inf], [-inf, -inf, -inf]], "query", "key"),
            ),
            row_blocked,
            rules.KeepsInputs(row_blocked),
            rules.PassesGradients(row_blocked),
            rules.FollowsDtype(row_blocked, torch.float16),
        ],
    },
    hints=(
        "Start with softmax(scores + mask). Then ask what a row of nothing but `-inf` gives.",
        "Hiding a NaN afterwards is too late: it comes back in the gradients. Find the wholly "
        "blocked rows in the mask, and keep softmax from ever seeing them blocked.",
        "`mask.isneginf().all(dim=-1, keepdim=True)` finds those rows. Set the mask to 0 there, "
        "take the softmax of the sum, and set the weights to 0 there.",
    ),
    mistakes=[
        mistakes.MASK_AFTER_SOFTMAX.with_code(
            {WEIGHTS: "softmax(scores, dim=-1).masked_fill(mask.isinf(), 0)"},
            {WEIGHTS: "softmax(scores, dim=-1) + mask"},
            {WEIGHTS: "softmax(scores, dim=-1) + mask", EMPTY_ROWS: "weights"},
        ),
        Mistake(
            "blocked-row-nan",
            "A wholly blocked row gives NaN: softmax divides 0 by 0 there. It should give zeros.",
            "Find those rows in the mask, open them before softmax, and zero them after it.",
            code=[{"mask.masked_fill(empty, 0)": "mask", EMPTY_ROWS: "weights"}],
        ),
        Mistake(
            "blocked-row-gets-weight",
            "A wholly blocked row still gets weights that sum to one, so it reads the very keys "
            "that are blocked. It should give zeros.",
            "After softmax, set those rows to 0.",
            code=[
                {EMPTY_ROWS: "weights"},
                {EMPTY_ROWS: "weights.masked_fill(empty, 1 / scores.size(-1))"},
            ],
        ),
        Mistake(
            "blocked-row-nan-gradient",
            "You replace the NaN after softmax has made it. The values look right, but the "
            "gradients go back through the NaN, and one step would ruin every weight.",
            "Keep the NaN from being made: open the wholly blocked rows before softmax.",
            code=[{"mask.masked_fill(empty, 0)": "mask"}],
        ),
        mistakes.SOFTMAX_OVER_QUERIES.with_code({"0), dim=-1)": "0), dim=-2)"}),
        mistakes.MASK_DISCARDED.with_code(
            {" + mask.masked_fill(empty, 0)": ""},
            {" + mask.masked_fill(empty, 0)": "", EMPTY_ROWS: "weights"},
        ),
        mistakes.BLOCKED_WITH_ZERO.with_code(
            {WEIGHTS: "softmax(scores.masked_fill(mask.isinf(), 0), dim=-1)"}
        ),
        Mistake(
            "softmax-overflow",
            "Large scores overflow: exp(900) is infinite in float32.",
            "Use your `softmax` from lesson 04, which subtracts each row's largest score first.",
            code=[
                {WEIGHTS: "(e := (scores + mask).exp()) / e.sum(-1, True).masked_fill(empty, 1)"}
            ],
        ),
        mistakes.FLOAT16_OVERFLOW.with_code(
            {WEIGHTS: "softmax(scores.masked_fill(mask.isinf(), -1e9), dim=-1)"},
            hint="No large constant is needed: leave `-inf` as it is, and open only the empty "
            "rows.",
        ),
    ],
)
