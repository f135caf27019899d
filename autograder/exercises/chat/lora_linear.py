import re
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

import reference
from autograder.checks import (
    Case,
    Drawn,
    Exercise,
    Mistake,
    Refusal,
    Trial,
    built,
    floats,
    given,
    rules,
    stopped_with,
)
from autograder.checks.compare import difference
from autograder.checks.weights import copy_weights, weights_of
from autograder.exercises.generation.scripted_models import breaks

CHANGED = "`merged()` changed the LoRA layer, or returned its own `base`."
STRAY_BIAS = "The merged layer has a bias, and `base` has none."
BIAS_LOST = "The merged layer does not have the bias of `base`."
NO_GRADIENT = "The values are right, but no gradient reaches `down` or `up`."

# The constructor takes a layer, which must be new for each run. So every case builds in its `call`.


def holding(piece: Any, base: nn.Linear, alpha: float, down: Tensor, up: Tensor) -> Any:
    """The answer's layer around `base`, with these two matrices."""
    wanted = {f"base.{name}": weight.clone() for name, weight in weights_of(base).items()}
    layer = piece(base, len(down), alpha)
    if not isinstance(layer, nn.Module):
        raise Refusal("The answer should be a class that extends `nn.Module`.")
    copy_weights(wanted | {"down.weight": down, "up.weight": up}, layer)
    return layer


def output(piece: Any, x: Tensor, **settings: Any) -> Any:
    return holding(piece, **settings)(x)


def first_output(piece: Any, base: nn.Linear, rank: int, alpha: float, x: Tensor) -> Any:
    layer = piece(base, rank, alpha)
    up = weights_of(layer).get("up.weight") if isinstance(layer, nn.Module) else None
    if up is not None and up.any():
        raise Refusal("In a new layer, `up.weight` is not all zeros.")
    return layer(x)


def outputs_after_merging(piece: Any, x: Tensor, **settings: Any) -> tuple[Any, Any]:
    layer = holding(piece, **settings)
    before = {name: weight.clone() for name, weight in weights_of(layer).items()}
    if not isinstance(merged := layer.merged(), nn.Linear):
        raise Refusal(f"`merged()` should return an `nn.Linear`, not {type(merged).__name__}.")
    after = weights_of(layer)
    if merged is layer.base or difference(before, after, tolerance=0):
        raise Refusal(CHANGED)
    bias, own = layer.base.bias, merged.bias
    if bias is None and own is not None and own.any():
        raise Refusal(STRAY_BIAS)
    if bias is not None and (own is None or not own.to(bias).allclose(bias)):
        raise Refusal(BIAS_LOST)
    return merged(x), layer(x)


def merged_again(piece: Any, x: Tensor, **settings: Any) -> tuple[Any, Any]:
    layer = holding(piece, **settings)
    layer.merged()
    layer.up.weight.data.neg_()
    return layer.merged()(x), layer(x)


def new_layer(trial: Trial) -> Any:
    return trial.piece(*(trial.arguments[name] for name in ("base", "rank", "alpha")))


def base_is_frozen(trial: Trial) -> bool:
    return not any(weight.requires_grad for weight in new_layer(trial).base.parameters())


def both_matrices_learn(trial: Trial) -> bool:
    x = trial.arguments.pop("x")
    layer = holding(trial.piece, **trial.arguments)
    if (result := layer(x)).requires_grad:
        result.square().sum().backward()
    return all(w.grad is not None and w.grad.any() for w in (layer.down.weight, layer.up.weight))


def example_base(_: object) -> nn.Linear:
    base = nn.Linear(3, 2, bias=False)
    base.weight.data = torch.tensor([[1.0, 0, 0], [0, 1, 0]])
    return base


def example(call: Any) -> Case:
    return Case(
        "the lesson's example",
        call=call,
        base=Drawn(example_base),
        alpha=2,
        down=given([[1.0, 1, 0]], "rank", "inputs"),
        up=given([[0.5], [-1]], "outputs", "rank"),
        x=given([1.0, 2, 3], "inputs"),
    )


def drawn(title: str, call: Any, rank: int, alpha: float, outputs: int, bias: bool = True) -> Case:
    return Case(
        title,
        call=call,
        base=built(partial(nn.Linear, bias=bias), 6, outputs),
        alpha=alpha,
        down=floats(0.5, rank=rank, inputs=6),
        up=floats(0.5, outputs=outputs, rank=rank),
        x=floats(batch=2, time=5, inputs=6),
    )


def cases(call: Any) -> list[Case]:
    return [
        example(call),
        drawn("a square layer with no bias, at rank 3", call, 3, 2, outputs=6, bias=False),
        drawn("a layer with a bias, at rank 4", call, 4, 10.0, outputs=7),
    ]


forward, merging = cases(output), cases(outputs_after_merging)
new = Case(
    "a new layer",
    call=first_output,
    base=built(nn.Linear, 6, 7),
    rank=4,
    alpha=8,
    x=floats(time=3, inputs=6),
)

SCALE, ZEROS = "self.scale = alpha / rank", "nn.init.zeros_(self.up.weight)"
FORWARD, MERGE = "self.scale * self.up(self.down(x))", "self.scale * update"
COPY = "copy.deepcopy(self.base)"

exercise = Exercise(
    "22_chat",
    reference.LoRALinear,
    has_dropout=False,
    checks={
        "forward": [
            *forward,
            rules.Rule(
                NO_GRADIENT,
                forward[-1],
                both_matrices_learn,
            ),
            rules.KeepsInputs(forward[-1]),
            rules.PassesGradients(forward[-1]),
            rules.FollowsDtype(forward[-1], torch.float64),
            rules.FollowsDtype(forward[-1], torch.bfloat16),
        ],
        "start": [
            new,
            rules.Rule("A parameter of `base` still requires a gradient.", new, base_is_frozen),
            rules.Rule(
                "`self.base` is not the layer that was given, but a copy.",
                new,
                lambda trial: new_layer(trial).base is trial.arguments["base"],
            ),
            rules.Rule(
                "In a new layer, `down.weight` is not random: its rows are all the same.",
                new,
                lambda trial: len(new_layer(trial).down.weight.detach().unique(dim=0)) > 1,
            ),
        ],
        "merged": [
            *merging,
            rules.FollowsDtype(merging[-1], torch.float64),
            rules.Afterwards(
                drawn("`merged()` again, after `up` has changed", merged_again, 2, 3, outputs=4)
            ),
        ],
    },
    returns=("the merged layer's output", "the LoRA layer's own output after `merged()`"),
    hints=(
        "There are two paths from the input to the output: `base`, and `down` followed by `up`. "
        "Only the second is scaled.",
        "`nn.Linear` stores its weight as (outputs, inputs). So which order of `up.weight` and "
        "`down.weight` gives a product in the shape of `base.weight`?",
        "Freeze with `requires_grad_(False)`, and zero `up.weight` with `nn.init.zeros_`. In "
        "`merged`, deep-copy `base`. Under `torch.no_grad()`, add alpha / rank times the product "
        "`up.weight @ down.weight` to the copy's weight.",
    ),
    mistakes=[
        Mistake(
            "lora-alpha-not-divided",
            "You scale the update by `alpha`, and do not divide by the rank.",
            "The scale is alpha / rank.",
            code=[
                {SCALE: "self.scale = alpha"},
                {FORWARD: f"len(self.down.weight) * {FORWARD}"},
            ],
        ),
        Mistake(
            "lora-merge-scale-differs",
            "`merged` does not scale the update by alpha / rank, as `forward` does. The merged "
            "model is then not the one that you trained.",
            "Work the scale out once, in `__init__`, and use it in both methods.",
            code=[
                {MERGE: f"len(self.down.weight) * {MERGE}"},
                {MERGE: "update"},
                {MERGE: f"self.scale * {MERGE}"},
            ],
        ),
        Mistake(
            "lora-scale-wrong",
            "The update is not multiplied by alpha / rank.",
            "Divide `alpha` by `rank` with `/`, and multiply only the update by that.",
            code=[
                *({SCALE: f"self.scale = {s}"} for s in ("1", "rank / alpha", "alpha // rank")),
                {FORWARD: "self.up(self.down(x))"},
                {"self.base(x)": "self.scale * self.base(x)"},
                *(
                    {SCALE: f"self.scale = {s}"}
                    for s in ("alpha / rank**0.5", "alpha * rank", "(alpha / rank) ** 2")
                ),
                {
                    f"self.base(x) + {FORWARD}": "self.scale * "
                    "(self.base(x) + self.up(self.down(x)))"
                },
            ],
        ),
        Mistake(
            "lora-up-not-zero",
            "`up` does not start at zero. If `down` does not either, the new layer damages the "
            "model before any training.",
            "Fill `up.weight` with zeros, and leave `down` as `nn.Linear` makes it.",
            code=[{ZEROS: "pass"}, {ZEROS: "nn.init.zeros_(self.down.weight)"}],
        ),
        Mistake(
            "lora-both-zero",
            "`down` starts with one value everywhere, such as zero. Two zero matrices give each "
            "other a gradient of zero, and equal rows always stay equal.",
            "Only `up` starts at zero. Leave `down` as `nn.Linear` makes it.",
            code=[{ZEROS: f"{ZEROS}; nn.init.zeros_(self.down.weight)"}],
        ),
        Mistake(
            "lora-base-not-frozen",
            "Not all of `base` is frozen, so an optimiser could change the published weights.",
            "Call `requires_grad_(False)` on the layer, which covers its bias too. Setting "
            "`base.requires_grad = False` on a module does nothing.",
            code=[
                {"base.requires_grad_(False)": "base"},
                {"base.requires_grad_(False)": "base; base.weight.requires_grad_(False)"},
            ],
            sign=breaks("still requires a gradient"),
            sign_is_proof=True,
        ),
        Mistake(
            "lora-base-cuts-gradient",
            "No gradient goes back through `base` to the input, as under `no_grad` or `detach`. "
            "The LoRA layers before this one need that gradient.",
            "A frozen layer's weights get no gradient, but its input does. Just call `base`.",
            code=[{"self.base(x)": "self.base(x).detach()"}],
        ),
        Mistake(
            "lora-has-biases",
            "`down` or `up` has a bias. The update is a product of two matrices, and nothing else.",
            "Make both with `bias=False`.",
            code=[
                {"bias=False, ": ""},
                {"rank, bias=False": "rank"},
                {"out_features, bias=False": "out_features"},
            ],
        ),
        Mistake(
            "lora-merge-changes-base",
            "`merged` works on the LoRA layer's own weights, and not on a copy. That layer must "
            "stay as it was.",
            "Add the update to a copy. `copy.copy` is not enough: it shares the weight.",
            code=[{COPY: "self.base"}],
            sign=stopped_with(re.escape(CHANGED)),
            sign_is_proof=True,
        ),
        Mistake(
            "lora-merge-drops-bias",
            "The merged layer has lost the bias of `base`.",
            "Start from a deep copy of `base`, or copy its bias where it has one.",
            code=[{COPY: f"{COPY}; layer.bias = None"}],
            sign=stopped_with(BIAS_LOST),
            sign_is_proof=True,
        ),
        Mistake(
            "lora-merge-transposed",
            "The update in `merged` is transposed. That runs only on a square layer.",
            "`base.weight` is (outputs, inputs), and `up.weight @ down.weight` is too.",
            code=[{MERGE: f"{MERGE}.T"}],
        ),
        Mistake(
            "lora-dtype-ignored",
            "`down` and `up` are always float32, whatever the dtype of `base`.",
            "Pass `**like` to both layers.",
            code=[{", **like": ""}],
        ),
        Mistake(
            "lora-merge-stray-bias",
            "Your merged layer has a random bias when `base` has none. `nn.Linear` makes one "
            "unless it is told not to.",
            "Start from a deep copy of `base`, or pass `bias=`.",
            code=[
                {
                    COPY: f"{COPY}; layer.bias = self.base.bias if self.base.bias is not None else "
                    "nn.Parameter(torch.ones_like(layer.weight[:, 0]))"
                }
            ],
            sign=stopped_with(STRAY_BIAS),
            sign_is_proof=True,
        ),
        Mistake(
            "lora-merge-loses-a-part",
            "Your merged weight is the update alone, or the weight of `base` alone. It should be "
            "their sum.",
            "Add the scaled product to the copy's weight, and keep the result.",
            code=[{f"weight += {MERGE}": f"weight.copy_({MERGE})"}, {MERGE: "0"}],
        ),
        Mistake(
            "lora-update-frozen",
            "`down` or `up` cannot learn: it is frozen, or its gradient is cut.",
            "Freeze `base` alone, and use no `.data` or `detach` in `forward`.",
            code=[{ZEROS: f"{ZEROS}; self.requires_grad_(False)"}],
            sign=breaks(NO_GRADIENT),
            sign_is_proof=True,
        ),
        Mistake(
            "lora-non-linearity",
            "You put a non-linearity between `down` and `up`. The update must be linear, or it "
            "could not be merged.",
            "Give the result of `down` straight to `up`.",
            code=[
                {"self.down(x)": f"nn.functional.{name}(self.down(x))"} for name in ("relu", "gelu")
            ],
        ),
        Mistake(
            "lora-update-reads-output",
            "`down` reads the output of `base`. Both paths start from `x`.",
            "Give `x` to each.",
            code=[{"self.down(x)": "self.down(self.base(x))"}],
        ),
    ],
)
