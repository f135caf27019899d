import sys
from pathlib import Path
from typing import Any

import torch

import reference
from autograder.checks import Case, Exercise, Mistake, Trial, between, floats, given, rules


def runs_no_built_in_optimiser(trial: Trial) -> bool:
    """A `Ban` cannot see one, since an optimiser calls the same tensor methods as an answer."""
    files, earlier = set(), sys.getprofile()
    sys.setprofile(lambda frame, *_: files.add(frame.f_code.co_filename))
    try:
        trial()
    finally:
        sys.setprofile(earlier)
    return Path(torch.optim.__file__).parent not in {Path(file).parent for file in files}


def first_step(title: str, grad: list[float], **settings: Any) -> Case:
    zeros = given([0.0, 0.0], "width")
    tensors: dict[str, Any] = {"weight": given([1.0, -2.0], "width"), "grad": given(grad, "width")}
    return Case(title, **tensors, mean=zeros, square=zeros, step=1, lr=0.1, **settings)


def later_step(title: str, **settings: Any) -> Case:
    sizes = {"height": 2, "width": 3}
    tensors: dict[str, Any] = {name: floats(**sizes) for name in ("weight", "grad", "mean")}
    square = floats(**sizes).then(lambda x: x.abs() + 0.1)
    return Case(title, **tensors, square=square, step=between(2, 9), lr=0.5, **settings)


no_decay = later_step("a later step, with other betas", betas=(0.8, 0.6), weight_decay=0.0)
large_eps = later_step("a large eps", betas=(0.9, 0.95), eps=0.5, weight_decay=0.0)
decayed = later_step("a later step, with weight decay", betas=(0.7, 0.9), weight_decay=0.4)
BUILT_IN = "This exercise is to write AdamW yourself, so `torch.optim` is not allowed."
NEW_WEIGHT, DECAYED = "weight * (1 - lr * weight_decay) - lr * direction", "(1 - lr * weight_decay)"
ROOT, UNPACK = "(unbiased_square.sqrt() + eps)", "beta1, beta2 = betas"
FIRST, SECOND = " / (1 - beta1**step)", " / (1 - beta2**step)"

exercise = Exercise(
    "17_pretraining",
    reference.adamw_step,
    returns=("the new weight", "the new `mean`", "the new `square`"),
    points={"adam": 2},
    checks={
        "adam": [
            first_step("the first step, with no decay", [2.0, -0.5], weight_decay=0.0),
            later_step("a later step", weight_decay=0.0),
            no_decay,
            rules.Rule(BUILT_IN, no_decay, runs_no_built_in_optimiser),
            rules.KeepsInputs(no_decay),
            rules.KeepsNoState(no_decay),
            rules.FollowsDtype(no_decay, torch.float64),
            rules.FollowsDtype(no_decay, torch.bfloat16),
            rules.FollowsDevice(no_decay),
        ],
        "eps": [
            first_step("a gradient as small as eps", [0.01, 0.0], eps=0.01, weight_decay=0.0),
            first_step("gradients below and above eps", [0.002, 0.03], eps=0.01, weight_decay=0.0),
            large_eps,
            rules.Rule(BUILT_IN, large_eps, runs_no_built_in_optimiser),
        ],
        "decay": [
            first_step("the first step, with weight decay", [2.0, -0.5], weight_decay=0.5),
            later_step("the default settings"),
            decayed,
            rules.Rule(BUILT_IN, decayed, runs_no_built_in_optimiser),
            rules.KeepsInputs(decayed),
        ],
    },
    hints=(
        "Follow the lesson's table, one row at a time. Which of its values must the next step get?",
        "Update both running means. Correct copies of them, and divide the first by the root of "
        "the second plus `eps`. Shrink the old weight, and subtract `lr` times that direction.",
        "The mean becomes `beta1 * mean + (1 - beta1) * grad`, and its correction divides by "
        "`1 - beta1**step`. The square is alike, with `beta2` and `grad**2`. Return both as they "
        "were before the correction.",
    ),
    mistakes=[
        Mistake(
            "adam-eps-before-correction",
            "You add `eps` before the bias correction of the square. In the first steps, that "
            "makes `eps` act many times larger than it is.",
            "Correct the square, take its root, and only then add `eps`.",
            code=[{ROOT: "((square.sqrt() + eps) / (1 - beta2**step) ** 0.5)"}],
        ),
        Mistake(
            "adam-eps-inside-root",
            "You add `eps` under the square root, as layer norm does. Adam adds it to the root.",
            "Take the root first.",
            code=[{ROOT: "(unbiased_square + eps).sqrt()"}],
        ),
        Mistake(
            "adam-eps-ignored",
            "The `eps` argument has no effect. It keeps a gradient of 0 from giving 0 / 0.",
            "Add `eps` to the root, before you divide by it.",
            code=[{" + eps": ""}, {" + eps": " + 1e-8"}],
        ),
        Mistake(
            "decay-after-update",
            "You decay the weight after the update, so the update shrinks too.",
            "Shrink the old weight, and then subtract the update.",
            code=[{NEW_WEIGHT: f"(weight - lr * direction) * {DECAYED}"}],
        ),
        Mistake(
            "decay-added-to-gradient",
            "You add the decay to the gradient, so it goes through the running means and is "
            "divided by the gradient's size. That is Adam with an L2 penalty, and not AdamW.",
            "Leave `grad` as it is, and shrink the weight itself.",
            code=[{UNPACK: f"{UNPACK}; grad = grad + weight_decay * weight", DECAYED: "1"}],
        ),
        Mistake(
            "decay-has-wrong-size",
            "The weight does not lose the share `lr * weight_decay` of itself. One of those two "
            "factors is missing, or the whole decay is.",
            "With `lr=0.1` and `weight_decay=0.5`, a weight keeps 95% of its old value.",
            code=[{DECAYED: "(1 - weight_decay)"}, {DECAYED: "1"}, {DECAYED: "(1 - lr)"}],
        ),
        Mistake(
            "adam-correction-missing",
            "A running mean is used without its bias correction. Both begin at 0, so both are too "
            "small in the first steps.",
            "Divide each by `1 - beta**step`, with its own beta.",
            code=[{FIRST: "", SECOND: ""}, {FIRST: ""}, {SECOND: ""}],
        ),
        Mistake(
            "adam-correction-wrong-step",
            "Your bias correction does not use `step` as its power.",
            "`step` already counts from 1. Divide by `1 - beta**step`.",
            code=[
                {"**step": "**(step + 1)"},
                {"**step": ""},
                {"**step": "*step"},
                {"**step": "**(step - 1)"},
                {"**step": "**max(1, step - 1)"},
                {"beta2**step": "beta2"},
                {"beta1**step": "beta1"},
            ],
        ),
        Mistake(
            "adam-returns-corrected-means",
            "You return a mean after its bias correction, so the next step would correct it again.",
            "Give the corrected values names of their own, and return the uncorrected ones.",
            code=[
                {"direction, mean, square": "direction, unbiased_mean, unbiased_square"},
                {"direction, mean, square": "direction, unbiased_mean, square"},
                {"direction, mean, square": "direction, mean, unbiased_square"},
            ],
        ),
        Mistake(
            "adam-shares-swapped",
            "A running mean keeps `1 - beta` of its old value. It should keep `beta` of it.",
            "With a beta of 0.9, the new gradient makes only a tenth of the mean.",
            code=[
                {
                    "beta1 * mean + (1 - beta1) *": "(1 - beta1) * mean + beta1 *",
                    "beta2 * square + (1 - beta2) *": "(1 - beta2) * square + beta2 *",
                },
                {"beta2 * square + (1 - beta2) *": "(1 - beta2) * square + beta2 *"},
            ],
        ),
        Mistake(
            "adam-root-missing",
            "You divide by the mean square itself, so a larger gradient gives a smaller step.",
            "Divide by its square root, which has the size of the gradient.",
            code=[{".sqrt()": ""}],
        ),
        Mistake(
            "adam-goes-uphill",
            "You move each weight along its gradient, which makes the loss grow.",
            "Subtract the update.",
            code=[{"- lr * direction": "+ lr * direction"}],
        ),
        Mistake(
            "adam-wrong-beta",
            "A running mean, or its correction, does not use its own beta from `betas`.",
            "The first is for `mean`, and the second for `square`.",
            code=[
                {UNPACK: "beta2, beta1 = betas"},
                {UNPACK: "beta1, beta2 = 0.9, 0.999"},
                {UNPACK: "beta1 = beta2 = betas[0]"},
                {"beta2**step": "beta1**step"},
                {"beta1**step": "beta2**step"},
                {"(1 - beta2) *": "(1 - beta1) *"},
            ],
        ),
        Mistake(
            "adam-correction-misplaced",
            "Your bias correction has the wrong form. Each mean is divided by `1 - beta**step`, "
            "and the root comes after that.",
            "Check the brackets, against the lesson's formula.",
            code=[
                {FIRST: " / (1 - beta1) ** step", SECOND: " / (1 - beta2) ** step"},
                {FIRST: " * (1 - beta1**step)", SECOND: " * (1 - beta2**step)"},
                {ROOT: "(square.sqrt() / (1 - beta2**step) + eps)"},
            ],
        ),
        Mistake(
            "adam-square-of-wrong-thing",
            "Your `square` is not a running mean of the gradient's square.",
            "Square `grad` itself, cell by cell.",
            code=[
                {"grad**2": wrong}
                for wrong in ("grad", "grad.abs()", "mean**2", "grad * 2", "(grad - mean) ** 2")
            ],
        ),
        Mistake(
            "adam-new-share-missing",
            "You add the whole gradient, or its whole square, to a running mean. It should add "
            "only the share `1 - beta`.",
            "The two shares sum to one.",
            code=[
                {"(1 - beta1) * ": "", "(1 - beta2) * ": ""},
                {"(1 - beta1) * ": ""},
                {"(1 - beta2) * ": ""},
            ],
        ),
        Mistake(
            "adam-moves-along-gradient",
            "Your direction starts from `grad`. It should start from the corrected `mean`.",
            "Divide the corrected mean by the root.",
            code=[{"= unbiased_mean /": "= grad /"}],
        ),
        Mistake(
            "adam-returns-old-means",
            "You return `mean` and `square` as they came, so the next step would know nothing of "
            "this one.",
            "Return the new ones.",
            code=[
                {
                    UNPACK: f"{UNPACK}; old = mean, square",
                    "direction, mean, square": "direction, *old",
                }
            ],
        ),
        Mistake(
            "adam-eps-as-a-floor",
            "You use `eps` as a least value for the root. It is added to the root.",
            "Add it, whatever the root's size.",
            code=[{ROOT: "unbiased_square.sqrt().clamp(min=eps)"}],
        ),
        Mistake(
            "decay-does-not-shrink",
            "Your decay does not move each weight towards 0 by the share `lr * weight_decay` of "
            "itself.",
            "Multiply the old weight by 1 minus that share.",
            code=[
                {DECAYED: "(1 + lr * weight_decay)"},
                {f"* {DECAYED}": "- lr * weight_decay"},
                {DECAYED: "(1 - lr * lr * weight_decay)"},
                {NEW_WEIGHT: f"weight - lr * (unbiased_mean + weight_decay * weight) / {ROOT}"},
            ],
        ),
    ],
)
