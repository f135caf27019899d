from math import inf

import torch
from numpy.random import Generator
from torch import Tensor

import reference
from autograder.checks import BUILT_IN_SOFTMAX, Case, Drawn, Exercise, Mistake, floats, given, rules
from autograder.exercises.attention.common import NEAR_1000


def far_apart_rows(rng: Generator) -> Tensor:
    """Rows near 990, 0 and -990, each with one -inf."""
    scores = floats(row=3, column=5).make(rng) + torch.tensor([[990.0], [0.0], [-990.0]])
    return scores.scatter(1, torch.tensor(rng.integers(5, size=(3, 1))), -inf)


ROWS = ("row", "column")
LARGEST = "x.amax(dim, keepdim=True)"
TOTAL = "exps.sum(dim, keepdim=True)"
middle_axis = Case("the middle axis of three", x=floats(batch=2, row=5, column=3), dim=1)
far_apart = Case(
    "rows that are far apart, with some -inf",
    x=Drawn(far_apart_rows, {"row": 3, "column": 5}, differentiable=True),
    dim=-1,
    tolerance=NEAR_1000,
)

exercise = Exercise(
    "04_attention",
    reference.softmax,
    bans=[BUILT_IN_SOFTMAX],
    checks={
        "weights": [
            Case("two rows", x=given([[2.0, 1.0, 0.0], [1.0, 1.0, 3.0]], *ROWS), dim=-1),
            Case("a square", x=given([[0.0, 1.0], [3.0, -1.0]], *ROWS), dim=-1),
            Case("a single axis", x=floats(score=4), dim=0),
            Case("one score a row", x=floats(row=3, column=1), dim=-1),
            Case("down the columns", x=floats(row=3, column=4), dim=0),
            Case("four axes", x=floats(batch=2, heads=3, query=4, key=5), dim=-1),
            middle_axis,
            rules.sums_to_one(
                middle_axis, "Along `dim`, the weights do not sum to one.", dim=1, tolerance=1e-3
            ),
            rules.Rule("A weight is negative.", middle_axis, lambda trial: not (trial() < 0).any()),
            rules.sentences_stay_apart(middle_axis),
            *rules.conventions(middle_axis),
        ],
        "stable": [
            *(
                Case(title, x=given(scores, *ROWS), dim=-1, tolerance=NEAR_1000)
                for title, scores in {
                    "large scores": [[1000.0, 999.0, 998.0]],
                    "very negative scores": [[-1000.0, -999.0, -998.0]],
                    "a score of -inf": [[2.0, -inf, 1.0]],
                    "both extremes in one row": [[1000.0, -1000.0, 999.0]],
                }.items()
            ),
            far_apart,
            rules.PassesGradients(far_apart),
        ],
    },
    hints=(
        "Two steps: make every score positive with exp, then divide by the total along `dim`. "
        "For large scores, ask what happens to the weights if you take 5 off every score.",
        "Take each row's own largest score off the row before exp. When you reduce along `dim`, "
        "keep that axis with size 1, so that the result matches the rows again.",
        "`amax` and `sum` both take `dim` and `keepdim=True`. Subtract the first from `x`, take "
        "`exp`, and divide by the second.",
    ),
    mistakes=[
        Mistake(
            "softmax-overflow",
            "Your softmax takes exp of the scores as they are. In float32, exp(1000) is infinite "
            "and exp(-1000) is 0, so extreme scores give NaN.",
            "Taking one number off a whole row changes no weight. Which number would make the "
            "row's largest exp exactly 1?",
            code=[{f"(x - {LARGEST})": "x"}],
        ),
        Mistake(
            "softmax-global-sum",
            "Your softmax divides by the sum of the whole tensor, so all the weights together sum "
            "to one. Each row should sum to one by itself.",
            "Tell `sum` which axis to add along.",
            code=[
                {TOTAL: "exps.sum()"},
                {TOTAL: "exps.sum()", LARGEST: "x.max()"},
                {TOTAL: "exps.sum()", LARGEST: "0"},
            ],
        ),
        Mistake(
            "softmax-no-keepdim",
            "Your softmax loses the axis that it reduces. Broadcasting then aligns the rows' "
            "results with the columns: an error, or on a square, wrong weights with no error.",
            "A (2, 3) tensor summed along its rows has shape (2,). It needs to be (2, 1): see "
            "`keepdim`, for the largest score as well as for the sum.",
            code=[
                {TOTAL: "exps.sum(dim)"},
                {LARGEST: "x.amax(dim)"},
                {", keepdim=True": ""},
            ],
        ),
        Mistake(
            "softmax-dim-ignored",
            "Your softmax always runs along the same axis, whatever `dim` says.",
            "Pass `dim` on wherever you reduce.",
            code=[
                {TOTAL: "exps.sum(-1, True)", LARGEST: "x.amax(-1, True)"},
                {TOTAL: "exps.sum(1, True)", LARGEST: "x.amax(1, True)"},
                {TOTAL: "exps.sum(-1, True)"},
            ],
        ),
        Mistake(
            "softmax-global-max",
            "Your softmax subtracts the largest score of the whole tensor. In a row far below "
            "that, every exp becomes 0, and 0/0 is NaN.",
            "Each row needs its own largest score: take it along `dim`.",
            code=[{LARGEST: "x.max()"}],
        ),
        Mistake(
            "softmax-shift-not-max",
            "Your softmax shifts each row, but not by its largest score. A score can then stay "
            "far above 0, where exp overflows, and one `-inf` spoils the whole row.",
            "After the shift, no score should be above 0, and one should be exactly 0.",
            code=[{"x.amax": "x.mean"}, {"x.amax": "x.amin"}],
        ),
        Mistake(
            "softmax-scores-clamped",
            "Your softmax clamps the scores. That stops the overflow, but makes 1000 and 998 "
            "equal, and they should get different weights.",
            "Only the differences within a row matter. Shift the row, and they are kept.",
            code=[
                {f"(x - {LARGEST})": "x.clamp(-50, 50)"},
                {f"(x - {LARGEST})": "x.clamp(max=50)"},
            ],
        ),
        Mistake(
            "softmax-exp-missing",
            "You divide the scores themselves by their sum, without exp. A negative score would "
            "get a negative weight, and a row that sums to 0 would get none.",
            "Make every score positive first, with exp.",
            code=[{f"(x - {LARGEST}).exp()": "x"}, {".exp()": ""}],
        ),
        Mistake(
            "softmax-not-normalised",
            "You take exp, but never divide by the total, so the weights do not sum to one.",
            "Divide by the sum along `dim`.",
            code=[{f" / {TOTAL}": ""}, {f" / {TOTAL}": "", LARGEST: "0"}],
        ),
        Mistake(
            "max-returns-a-pair",
            "Given an axis, `max` returns a pair: the largest values, and where they are. You "
            "use the pair as if it were a tensor.",
            "Take its `.values`, or use `amax`, which returns only those.",
            code=[{"x.amax": "x.max"}],
        ),
        Mistake(
            "softmax-in-place",
            "Your softmax overwrites the scores that it was given.",
            "`x -= ...` changes the caller's tensor, while `x = x - ...` makes a new one.",
            code=[{f"(x - {LARGEST})": f"x.sub_({LARGEST})"}],
        ),
    ],
)
