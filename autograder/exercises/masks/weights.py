"""`masked_softmax`."""

import torch

import reference
from autograder.checks import (
    Case,
    Exercise,
    FollowsDtype,
    KeepsInputs,
    Mistake,
    PassesGradients,
    Rule,
    blocks,
    conventions,
    floats,
    given,
)
from autograder.exercises.masks.common import INF, LESSON, overflows_float16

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

masked_softmax = Exercise(
    LESSON,
    reference.masked_softmax,
    checks={
        "weights": [
            Case(
                "two queries and three keys",
                scores=given([[2.0, 1.0, 3.0], [0.0, 1.0, 2.0]], "query", "key"),
                mask=given([[0, 0, -INF], [0, 0, 0]], "query", "key"),
            ),
            Case("one key", scores=floats(query=1, key=1), mask=blocks(query=1, key=1)),
            Case(
                "very large and very small scores",
                scores=given([[900.0, 901.0, 0.0], [-999.0, -1000.0, 990.0]], "query", "key"),
                mask=given([[0, 0, -INF], [0, 0, -INF]], "query", "key"),
            ),
            Case(
                "a causal mask",
                scores=floats(heads=2, query=4, key=4),
                mask=blocks(causal=True, query=4, key=4),
            ),
            some_blocked,
            Rule(
                "The weights of a row do not sum to one.",
                some_blocked,
                lambda trial: (trial().sum(-1) - 1).abs().max() < 1e-4,
            ),
            Rule(
                "A blocked key gets some weight.",
                some_blocked,
                lambda trial: (trial()[1, ..., 2:] == 0).all(),
            ),
            *conventions(some_blocked),
        ],
        "blocked_rows": [
            Case(
                "the second row is wholly blocked",
                scores=given([[2.0, 1.0, 3.0], [0.0, 1.0, 2.0]], "query", "key"),
                mask=given([[0, 0, -INF], [-INF, -INF, -INF]], "query", "key"),
            ),
            row_blocked,
            KeepsInputs(row_blocked),
            PassesGradients(row_blocked),
            FollowsDtype(row_blocked, torch.float16),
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
        Mistake(
            "mask-after-softmax",
            "You apply the mask after softmax. The blocked keys have taken their share by then, "
            "so the rows no longer sum to one.",
            "Add the mask to the scores first. Softmax then shares everything among the open keys.",
            code=[
                {WEIGHTS: "softmax(scores, dim=-1).masked_fill(mask.isinf(), 0)"},
                {WEIGHTS: "softmax(scores, dim=-1) + mask"},
                {WEIGHTS: "softmax(scores, dim=-1) + mask", EMPTY_ROWS: "weights"},
            ],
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
        Mistake(
            "softmax-over-queries",
            "Your softmax runs down the columns. Each query shares its weight over the keys, "
            "which is along a row.",
            "The keys are the last axis: `dim=-1`.",
            code=[{"0), dim=-1)": "0), dim=-2)"}],
        ),
        Mistake(
            "mask-result-discarded",
            "The mask has no effect: these are the weights of the unmasked scores.",
            "Check that softmax gets the sum. `scores + mask` and `masked_fill` make a new tensor.",
            code=[
                {" + mask.masked_fill(empty, 0)": ""},
                {" + mask.masked_fill(empty, 0)": "", EMPTY_ROWS: "weights"},
            ],
        ),
        Mistake(
            "mask-fill-tiny",
            "You set blocked scores to about 0. exp(0) is 1, so those keys keep real weight.",
            "A blocked score must become `-inf`, which adding the mask does.",
            code=[{WEIGHTS: "softmax(scores.masked_fill(mask.isinf(), 0), dim=-1)"}],
        ),
        Mistake(
            "softmax-overflow",
            "Large scores overflow: exp(900) is infinite in float32.",
            "Use your `softmax` from lesson 04, which subtracts each row's largest score first.",
            code=[
                {WEIGHTS: "(e := (scores + mask).exp()) / e.sum(-1, True).masked_fill(empty, 1)"}
            ],
        ),
        Mistake(
            "fp16-mask-constant-overflow",
            "You use a huge finite number, such as -1e9. Float16 stops at 65,504, so that "
            "overflows in half precision.",
            "No large constant is needed: leave `-inf` as it is, and open only the empty rows.",
            code=[{WEIGHTS: "softmax(scores.masked_fill(mask.isinf(), -1e9), dim=-1)"}],
            sign=overflows_float16,
        ),
    ],
)
