from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

import reference
from autograder.checks import (
    BUILT_IN_NORMS,
    Case,
    Drawn,
    Exercise,
    Failure,
    Mistake,
    floats,
    given,
    rules,
    stopped_with,
)
from autograder.exercises.llama.common import STAYS_FLOAT32


def as_it_starts(piece: Callable[..., nn.Module], x: Tensor, **sizes: Any) -> Any:
    """The result of a new norm, whose weight should change nothing."""
    return piece(*sizes.values())(x)


def new_norm(title: str, x: Drawn, **eps: Any) -> Case:
    return Case(title, call=as_it_starts, d_model=x.axes["d_model"], **eps, x=x)


def in_float16(title: str, x: Drawn) -> Case:
    return Case(
        f"{title}, with `x` and the module in float16",
        build={"d_model": x.axes["d_model"]},
        call=lambda norm, x: norm.half()(x),
        tolerance=1e-2,
        x=x.then(Tensor.half),
    )


def large_tokens_vanish(failure: Failure) -> bool:
    """Whether a token with a large number came out as zeros, which is x / inf."""
    x = failure.arguments["x"]
    is_large, is_zero = x.abs().amax(-1) > 255, (failure.actual == 0).all(-1)
    return x.dtype == torch.float16 and bool((is_large & is_zero).any())


AXES = ("batch", "time", "d_model")
learned = Case(
    "a batch, with a learned scale",
    build={"d_model": 5},
    x=floats(3, 2, batch=2, time=3, d_model=5),
)
WIDEN = "x.to(torch.promote_types(x.dtype, torch.float32))"
ROOT = "torch.sqrt(mean_square + self.eps)"
ONES = "nn.Parameter(torch.ones(d_model))"

exercise = Exercise(
    "19_llama",
    reference.RMSNorm,
    bans=[BUILT_IN_NORMS],
    points={"normalise": 2},
    checks={
        "normalise": [
            new_norm("two tokens", given([[[1.0, 1, 7, 7], [0, 0, -4, 0]]], *AXES)),
            new_norm("a token of zeros", given([[[0.0, 0, 0]]], *AXES)),
            new_norm("small numbers, where eps counts", floats(0.003, batch=1, time=2, d_model=4)),
            new_norm("another eps", floats(batch=3, time=3, d_model=3), eps=0.5),
            learned,
            rules.no_future_leak(learned),
            rules.sentences_stay_apart(learned),
            *rules.conventions(learned, dtypes=False),
            rules.FollowsDtype(learned, torch.float64),
        ],
        "half_precision": [
            in_float16("two tokens", given([[[1.0, 1, 7, 7], [100, 100, 700, 700]]], *AXES)),
            in_float16("numbers in the thousands", floats(4000, batch=2, time=3, d_model=6)),
            rules.Afterwards(
                in_float16("the largest numbers", given([[[65000.0, -65000, 65000, 65000]]], *AXES))
            ),
            rules.FollowsDtype(learned, torch.bfloat16),
        ],
    },
    hints=(
        "Read the name from right to left: square, mean, root. Which step can overflow?",
        "Each token has one mean, over the last axis. Keep that axis, so that it broadcasts. "
        "Convert to float32 before you square, and convert back only after you divide.",
        "Start from `x.float()`. Divide it by the square root of its mean square plus eps, go back "
        "with `.to(x.dtype)`, and multiply by `weight`, an `nn.Parameter` of d_model ones.",
    ),
    mistakes=[
        Mistake(
            "rms-float16-overflow",
            "Your squares, or their mean, overflow in float16, which ends at 65,504. The token is "
            "then divided by infinity, and becomes all zeros.",
            "Convert `x` to float32 before you square it. Convert back only after the division.",
            code=[{WIDEN: "x"}, {"keepdim=True)": "keepdim=True).to(x.dtype)"}],
            sign=large_tokens_vanish,
        ),
        Mistake(
            "norm-eps-outside-root",
            "You add eps after taking the square root. It belongs inside, with the mean square. "
            "That shows when the numbers are small.",
            "Add eps first, and only then take the square root.",
            code=[{ROOT: "(mean_square.sqrt() + self.eps)"}],
        ),
        STAYS_FLOAT32.with_code({").to(x.dtype) *": ") *"}),
        Mistake(
            "rms-mean-subtracted",
            "You subtract the mean, as layer norm does, or use the variance, which subtracts it "
            "for you. RMSNorm only rescales the vector.",
            "Take the mean of the squares of `x` itself, and use neither `var` nor `std`.",
            code=[
                {"mean_square =": "wide = wide - wide.mean(-1, True); mean_square ="},
                {"wide.square().mean(": "wide.var(correction=0, "},
                {"wide.square().mean(": "wide.var("},
            ],
        ),
        Mistake(
            "rms-sum-for-mean",
            "You divide by the vector's length, which adds the squares up. RMSNorm takes their "
            "mean, so your results are too small.",
            "Divide the sum of the squares by d_model, before the square root.",
            code=[{".mean(": ".sum("}],
        ),
        Mistake(
            "rms-wrong-power",
            "You divide by the wrong power of the mean square, so the size of the result still "
            "depends on the size of the input.",
            "Take the square root once. `rsqrt` is 1 / sqrt, so you multiply by that one.",
            code=[{ROOT: "(mean_square + self.eps)"}, {"torch.sqrt": "torch.rsqrt"}],
        ),
        Mistake(
            "rms-square-of-mean",
            "You take the mean first and then square it, so positive and negative numbers cancel.",
            "Square each number, and then take the mean.",
            code=[{"square().mean(dim=-1, keepdim=True)": "mean(-1, True).square()"}],
        ),
        Mistake(
            "rms-wrong-axis",
            "Your mean runs over several tokens, so they change each other. Each token is "
            "normalised by itself.",
            "The numbers of one token are the last axis: `dim=-1`.",
            code=[{"dim=-1": f"dim={axes}"} for axes in (1, 0, (1, 2), (0, 1, 2))],
        ),
        Mistake(
            "norm-no-keepdim",
            "Your mean has lost its last axis, so it is aligned with the wrong axes of `x`.",
            "Pass `keepdim=True`, for the shape (batch, time, 1).",
            code=[{", keepdim=True": ""}],
        ),
        Mistake(
            "norm-eps-ignored",
            "Your eps is missing, or is not the one that was asked for.",
            "Keep the `eps` argument in `__init__`, and add it to the mean square.",
            code=[{"self.eps = eps": f"self.eps = {eps}"} for eps in (1e-5, 0, 1e-6, 1e-8)],
        ),
        Mistake(
            "rms-weight-wrong",
            "Your learned scale is missing, is not multiplied in, or does not start as "
            "d_model ones.",
            "`weight` is an `nn.Parameter` of d_model ones. Multiply by it, last of all.",
            code=[
                {" * self.weight": ""},
                {ONES: "torch.ones(d_model)"},
                {"torch.ones": "torch.zeros"},
                {"* self.weight": "+ self.weight"},
                {"* self.weight": "* (1 + self.weight)"},
                {"* self.weight": "/ self.weight"},
                {"ones(d_model)": "ones(1)"},
            ],
        ),
        Mistake(
            "rms-has-bias",
            "Your norm has a `bias`, as layer norm does. RMSNorm learns only a scale.",
            "Keep `weight`, and take the other parameter out.",
            code=[{ONES: f"{ONES}; self.bias = nn.Parameter(torch.zeros(d_model))"}],
            sign=stopped_with("^Your module has the parameter `bias`"),
            sign_is_proof=True,
        ),
        Mistake(
            "rms-weight-before-norm",
            "You multiply by `weight` before you normalise, so the norm undoes part of it.",
            "Multiply by it last.",
            code=[{" * self.weight": "", "wide = x.to": "wide = (x * self.weight).to"}],
        ),
        Mistake(
            "norm-eps-misplaced",
            "Your eps is not added to the mean square. That shows when the numbers are small.",
            "Take the mean of the squares, add eps, and take the root.",
            code=[
                {"mean_square + self.eps": wrong}
                for wrong in (
                    "mean_square.clamp(min=self.eps)",
                    "mean_square + self.eps**2",
                    "mean_square + self.eps / x.size(-1)",
                    "(wide + self.eps).square().mean(-1, True)",
                )
            ],
        ),
        Mistake(
            "rms-mean-of-sizes",
            "You divide by the mean of the numbers' sizes. The root comes after the mean, and not "
            "before it.",
            "The order is: square, mean, root.",
            code=[
                {"square().mean(dim=-1, keepdim=True)": "abs().mean(-1, True).square()"},
                {ROOT: "(wide.square() + self.eps).sqrt().mean(-1, True)"},
            ],
        ),
        Mistake(
            "result-always-float16",
            "Your result is float16 whatever the dtype of `x`.",
            "Convert back with `.to(x.dtype)`.",
            code=[{".to(x.dtype) * self.weight": ".mul(self.weight).half()"}],
        ),
        Mistake(
            "norm-cuts-gradient",
            "No gradient passes through your root mean square, so the gradient of `x` is wrong.",
            "Use no `detach` and no `no_grad`.",
            code=[{"sqrt(mean_square": "sqrt(mean_square.detach()"}],
        ),
    ],
)
