from typing import Any

from torch import Tensor

import reference
from autograder.checks import Case, Drawn, Exercise, Mistake, floats, given, rules
from autograder.exercises.common import mistakes


def probabilities(head: Any, x: Tensor) -> Any:
    return head.probabilities(x)


def scoring(title: str, x: Drawn, **more: Any) -> Case:
    return Case(title, build={"d_model": x.axes["d_model"], "vocab_size": 5}, x=x, **more)


AXES = ("batch", "time", "d_model")
TWO = given([[[1.0, 0, 2], [0, -1, 1]]], *AXES)
ONE, MANY = floats(batch=1, time=1, d_model=4), floats(batch=2, time=3, d_model=4)
LARGE = given([[[300.0, -200, 100], [-300, 200, -100]]], *AXES)
logits = scoring("a batch", MANY)
shares = scoring("`probabilities` of a batch", MANY, call=probabilities)
LOGITS, SOFTMAX = "return self.proj(x)", "softmax(self(x), dim=-1)"

exercise = Exercise(
    "09_stack",
    reference.OutputHead,
    builds_on=["softmax"],
    checks={
        "logits": [
            scoring("two positions", TWO),
            scoring("one position", ONE),
            logits,
            rules.Afterwards(scoring("train mode, which changes nothing here", MANY, train=True)),
            *rules.conventions(logits),
        ],
        "probabilities": [
            scoring("`probabilities` of two positions", TWO, call=probabilities),
            scoring("`probabilities` of one position", ONE, call=probabilities),
            scoring("`probabilities` from logits in the hundreds", LARGE, call=probabilities),
            shares,
            rules.sums_to_one(shares, "A position's probabilities do not sum to one."),
            *rules.conventions(shares),
        ],
    },
    hints=(
        "The head has one layer. What width goes in, and what width comes out?",
        "`forward` stops at the scores. `probabilities` takes the same input as `forward`, and "
        "goes one step further.",
        "`proj` is an `nn.Linear` from d_model to vocab_size. `probabilities` takes the softmax of "
        "the logits over their last axis.",
    ),
    mistakes=[
        Mistake(
            "head-returns-probabilities",
            "Your `forward` goes on past the logits to a softmax, or its logarithm. The loss takes "
            "a softmax of its own, so `forward` stops at the raw scores.",
            "Leave the softmax to `probabilities`.",
            code=[
                {LOGITS: f"{LOGITS}.{how}(-1)"} | inner
                for how in ("softmax", "log_softmax")
                for inner in ({}, {"self(x)": "self.proj(x)"})
            ],
        ),
        Mistake(
            "softmax-global-sum",
            "Your probabilities sum to one over all positions together. Each position has its own "
            "next word, and so its own distribution.",
            "Sum over the last axis only, and keep that axis.",
            code=[
                {SOFTMAX: "softmax((s := self(x)).flatten(), 0).view_as(s)"},
                {SOFTMAX: "(e := self(x).exp()) / e.sum()"},
                {SOFTMAX: "(e := ((s := self(x)) - s.amax(-1, True)).exp()) / e.sum()"},
            ],
        ),
        Mistake(
            "softmax-axis-omitted",
            "Your softmax runs over the batch. That is the axis which PyTorch picks for a tensor "
            "of three axes when it is given none.",
            "Name the axis: the vocabulary is the last one.",
            code=[{"dim=-1": "dim=0"}],
        ),
        Mistake(
            "softmax-axis-hardcoded",
            "Your softmax runs over the positions. Axis 1 of (batch, time, vocab) is time.",
            "Count from the end: the vocabulary is the last axis.",
            code=[{"dim=-1": "dim=1"}],
        ),
        Mistake(
            "head-softmax-of-input",
            "Your `probabilities` takes the softmax of `x` itself. `x` holds the decoder's "
            "vectors, which are not yet scores for words.",
            "Work out the logits first.",
            code=[{"self(x)": "x"}],
        ),
        Mistake(
            "head-log-probabilities",
            "Your `probabilities` gives their logarithms, or the logits themselves.",
            "Use a plain softmax.",
            code=[{SOFTMAX: "self(x).log_softmax(-1)"}, {SOFTMAX: "self(x)"}],
        ),
        mistakes.LAST_POSITION_ONLY.with_code(
            *({"proj(x)": f"proj(x[:, {last}])"} for last in ("-1", "-1:"))
        ),
        Mistake(
            "activation-on-logits",
            "You apply a ReLU to the logits, so all unlikely words get the same score. The head is "
            "one plain linear map.",
            "Use no activation here.",
            code=[{LOGITS: f"{LOGITS}.relu()"}],
        ),
        Mistake(
            "head-sizes-swapped",
            "Your map goes from the vocabulary to d_model, and should go the other way.",
            "`nn.Linear` takes the width that comes in, and then the width that goes out.",
            code=[{"(d_model, vocab_size)": "(vocab_size, d_model)"}],
        ),
        mistakes.BIAS_MISSING.with_code({"vocab_size)\n": "vocab_size, bias=False)\n"}),
        mistakes.SUPER_INIT_MISSING,
    ],
)
