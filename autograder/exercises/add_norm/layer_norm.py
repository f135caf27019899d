from collections.abc import Callable
from typing import Any

from torch import Tensor, nn

import reference
from autograder.checks import (
    BUILT_IN_NORMS,
    Case,
    Drawn,
    Exercise,
    Mistake,
    Trial,
    floats,
    given,
    rules,
    stopped_with,
)
from autograder.exercises.common.mistakes import SUPER_INIT_MISSING


def unscaled(piece: Callable[..., nn.Module], x: Tensor, **sizes: Any) -> Any:
    """The result with a scale of one and a shift of zero, so that only the statistics count."""
    norm = piece(*sizes.values())
    for name, parameter in norm.named_parameters():
        if name in ("weight", "bias"):
            parameter.data.fill_(name == "weight")
    return norm(x)


def plain(title: str, x: Drawn, **eps: Any) -> Case:
    return Case(title, call=unscaled, d_model=x.axes["d_model"], **eps, x=x)


def starts_as_asked(trial: Trial) -> bool:
    start = dict(trial.new_module().named_parameters())
    return bool((start["weight"] == 1).all() and (start["bias"] == 0).all())


AXES = ("batch", "time", "d_model")
a_batch = plain("a batch", floats(3, 2, batch=2, time=3, d_model=5))
learned = Case(
    "a batch, with a learned scale and shift",
    build={"d_model": 5},
    x=floats(3, 2, batch=2, time=3, d_model=5),
)
ROOT = "torch.sqrt(variance + self.eps)"
AFFINE = " * self.weight + self.bias"
WEIGHT, BIAS = "nn.Parameter(torch.ones(d_model))", "nn.Parameter(torch.zeros(d_model))"

exercise = Exercise(
    "07_add_norm",
    reference.LayerNorm,
    bans=[BUILT_IN_NORMS],
    points={"normalise": 2},
    checks={
        "normalise": [
            plain("two tokens", given([[[1.0, 1, 7, 7], [0, 4, 0, 4]]], *AXES)),
            plain("a token whose numbers are all the same", given([[[2.0, 2, 2, 2]]], *AXES)),
            plain("small numbers, where eps counts", floats(0.003, batch=1, time=2, d_model=4)),
            plain("another eps", floats(batch=3, time=3, d_model=3), eps=0.5),
            a_batch,
            rules.no_future_leak(a_batch),
            rules.sentences_stay_apart(a_batch),
            rules.Rule(
                "A token's vector does not come out with mean 0.",
                a_batch,
                lambda trial: trial().mean(-1).abs().max() < 1e-4,
            ),
        ],
        "scale_and_shift": [
            Case("one token", build={"d_model": 4}, x=given([[[1.0, 1, 7, 7]]], *AXES)),
            learned,
            rules.Rule(
                "`weight` must start as ones, and `bias` as zeros.", learned, starts_as_asked
            ),
            *rules.conventions(learned),
        ],
    },
    hints=(
        "Work the example by hand. Which numbers go into one mean, and how many means are there?",
        "Take the mean and the variance over the last axis, and keep that axis so that they "
        "broadcast. The scale and the shift are `nn.Parameter`s with d_model numbers each.",
        "`x.var` divides by n - 1 unless you pass `correction=0`. Subtract the mean, divide by the "
        "square root of variance + eps, multiply by `weight`, and add `bias`.",
    ),
    mistakes=[
        Mistake(
            "norm-unbiased-variance",
            "Your variance divides by d_model - 1, which is the default of `var` and `std`. Layer "
            "norm divides by d_model, so your results are a little too small.",
            "Pass `correction=0`, or take the mean of the squared differences yourself.",
            code=[{"correction=0": "correction=1"}],
        ),
        Mistake(
            "norm-eps-outside-root",
            "You add eps after taking the square root. It belongs inside, with the variance. That "
            "shows when the numbers are small.",
            "Start from the variance, and not from `std`. Add eps, and only then take the square "
            "root.",
            code=[{ROOT: "(variance.sqrt() + self.eps)"}],
        ),
        Mistake(
            "norm-variance-wrong-power",
            "You divide by the wrong power of the variance, so the size of the result still "
            "depends on the size of the input.",
            "The standard deviation is the square root of the variance. Take it only once.",
            code=[
                {ROOT: wrong}
                for wrong in (
                    "(variance + self.eps)",
                    "(variance + self.eps) ** 2",
                    "(variance**2 + self.eps)",
                    "(variance**2 + self.eps).sqrt()",
                    "(variance.sqrt() + self.eps).sqrt()",
                    "(variance + self.eps).rsqrt()",
                )
            ],
        ),
        Mistake(
            "norm-over-sequence",
            "Your mean and variance run along the sentence, so tokens change each other, and the "
            "future leaks. Each token is normalised by itself.",
            "The features of one token are the last axis: `dim=-1`.",
            code=[{"dim=-1": "dim=1"}],
        ),
        Mistake(
            "norm-over-time-and-features",
            "One mean and one variance serve many tokens, so the future and the padding leak into "
            "each. Every token has its own.",
            "Reduce over the last axis only.",
            code=[{"dim=-1": "dim=(1, 2)"}, {"dim=-1": "dim=(0, 1, 2)"}],
        ),
        Mistake(
            "norm-affine-missing",
            "The learned `weight` or `bias` is missing, is not an `nn.Parameter`, or is never "
            "applied.",
            "Make both `nn.Parameter`s in `__init__`. Multiply by one and add the "
            "other, last of all.",
            code=[
                {AFFINE: ""},
                {" + self.bias": ""},
                {" * self.weight": ""},
                {"nn.Parameter": ""},
                {WEIGHT: "torch.ones(d_model)"},
                {BIAS: "0"},
            ],
        ),
        Mistake(
            "norm-eps-missing",
            "You don't use eps, so a token whose numbers are all the same divides 0 by 0.",
            "Keep `eps` in `__init__`, and add it to the variance.",
            code=[{" + self.eps": ""}],
        ),
        Mistake(
            "norm-eps-ignored",
            "Your eps is not the one that was asked for.",
            "Use the `eps` argument, and leave its default at 1e-5.",
            code=[
                *({"self.eps = eps": f"self.eps = {eps}"} for eps in (1e-5, 1e-6, 1e-8, 1e-12)),
                *({"1e-5": str(eps)} for eps in (1e-6, 1e-8, 1e-12)),
            ],
        ),
        Mistake(
            "norm-over-batch",
            "Your mean and variance run across the batch, as in batch norm, so sentences change "
            "each other. Each token is normalised by itself.",
            "The features of one token are the last axis: `dim=-1`.",
            code=[{"dim=-1": "dim=0"}, {"dim=-1": "dim=(0, 1)"}],
        ),
        Mistake(
            "norm-no-keepdim",
            "Your mean or variance has lost its last axis, so it is aligned with the wrong axes of "
            "`x`.",
            "Pass `keepdim=True`, for the shape (batch, time, 1).",
            code=[
                {", keepdim=True": ""},
                {", keepdim=True, c": ", c"},
                {", keepdim=True)": ")"},
                {
                    ", keepdim=True)": ")",
                    ROOT: "((x - mean).square().mean(-1, True) + self.eps).sqrt()",
                },
            ],
        ),
        Mistake(
            "norm-mean-not-subtracted",
            "You divide by the standard deviation, but the mean is not subtracted first.",
            "Subtract the mean, in brackets, before you divide.",
            code=[
                {"(x - mean)": "x"},
                {"(x - mean)": "x - mean"},
                {"(x - mean)": "x", ROOT: "(x.square().mean(-1, True) + self.eps).sqrt()"},
            ],
        ),
        Mistake(
            "norm-scalar-affine",
            "One scale and one shift serve all features. Each feature learns its own.",
            "`weight` and `bias` each hold d_model numbers.",
            code=[{"s(d_model)": "s(1)"}, {"s(d_model)": "s(())"}],
        ),
        Mistake(
            "norm-affine-order",
            "Your scale and shift are applied in the wrong way. The normalised vector is "
            "multiplied by `weight`, and `bias` is added after that.",
            "Check the brackets, and which parameter is the factor.",
            code=[
                {AFFINE: " * self.weight + self.bias * self.weight"},
                {AFFINE: " * self.bias + self.weight"},
            ],
        ),
        Mistake(
            "norm-wrong-start",
            "Your `weight` or `bias` starts at the wrong value. A new norm should only normalise.",
            "Start from the scale and the shift that change nothing.",
            code=[{WEIGHT: BIAS}, {"torch.ones": "torch.randn"}],
        ),
        Mistake(
            "norm-parameters-misnamed",
            "Your scale and shift have other names. Checkpoints find them as `weight` and `bias`.",
            "Rename the two attributes.",
            code=[{"self.weight": "self.gamma", "self.bias": "self.beta"}],
            sign=stopped_with(r"lacks the parameters `weight`, `bias`.* has the parameters `\w+`"),
        ),
        SUPER_INIT_MISSING,
    ],
)
