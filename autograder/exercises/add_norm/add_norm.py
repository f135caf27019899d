from typing import Any

import torch
from torch import Tensor

import reference
from autograder.checks import Case, Drawn, Exercise, Mistake, Trial, floats, given, rules
from autograder.checks.editing import Edits
from autograder.exercises.common import mistakes
from autograder.exercises.common.layers import makes_no_layer_in_forward, skips_are_never_dropped

RATE = 0.25
WIDE = 26


def adding(title: str, x: Drawn, update: Drawn, rate: float = RATE, **mode: Any) -> Case:
    return Case(
        title, build={"d_model": x.axes["d_model"], "dropout": rate}, x=x, update=update, **mode
    )


def factors(trial: Trial) -> Tensor:
    """What dropout multiplied each number of an update by, read back from the result.

    Columns 0 and 1 get no update, and hold 0 and 1, so they show what the norm did to the rest.
    """
    trial.subject.norm.weight.data.fill_(1)
    trial.subject.norm.bias.data.fill_(0)
    x, update = torch.zeros(8, 20, WIDE), torch.ones(8, 20, WIDE)
    x[..., 1], update[..., :2] = 1, 0
    result = trial(x=x, update=update)
    zero, one = result[..., :1], result[..., 1:2]
    return (result[..., 2:] - zero) / (one - zero)


def dropped(trial: Trial) -> Tensor:
    return factors(trial).abs() < 1e-3


def drops_its_share(trial: Trial) -> bool:
    return abs(dropped(trial).float().mean().item() - RATE) < 0.035  # 5 standard deviations


def rescales(trial: Trial) -> bool:
    found = factors(trial)
    return bool(((found.abs() < 1e-3) | ((found - 1 / (1 - RATE)).abs() < 1e-3)).all())


def drops_each_number_alone(trial: Trial) -> bool:
    first, second = dropped(trial), dropped(trial)
    neighbours = [second, *(first.roll(1, axis) for axis in range(3))]
    return all((first != other).float().mean() > RATE for other in neighbours)


AXES = ("batch", "time", "d_model")
X, UPDATE = given([[[1.0, 0, 3, 5]]], *AXES), given([[[0.0, 1, 4, 2]]], *AXES)
many = floats(2, 1, batch=2, time=3, d_model=5)
tiny = floats(0.002, batch=1, time=2, d_model=4)
wide = floats(batch=8, time=20, d_model=WIDE)
undropped = adding("a batch, with no dropout", many, many, rate=0.0)
a_batch = adding("a batch", many, many)
training = adding("a batch, in training", many, many, train=True)
large = adding("a large batch, in training", wide, wide, train=True)
no_update = adding(
    "an update of zero, in training", many, floats(0, batch=2, time=3, d_model=5), train=True
)

RESULT = "self.norm(x + self.dropout(update))"
DROPPED = "self.dropout(update)"


def by_hand(how: str, of: str = "update") -> str:
    """Dropout without `nn.Dropout`. `how` uses a uniform random number u, and the rate p."""
    factor = f"(lambda u, p: {how})(torch.rand_like(x), self.dropout.p).to(x.dtype)"
    return f"({of} * {factor} if self.training else {of})"


def result_is(*results: str) -> list[Edits]:
    return [{RESULT: result} for result in results]


exercise = Exercise(
    "07_add_norm",
    reference.AddNorm,
    builds_on=["LayerNorm"],
    checks={
        "sum": [
            adding("one token", X, UPDATE, rate=0.0),
            adding("small numbers, where eps counts", tiny, tiny, rate=0.0),
            undropped,
            makes_no_layer_in_forward(d_model=4, dropout=0.0),
            rules.no_future_leak(undropped),
            *rules.conventions(undropped),
        ],
        "dropout": [
            adding("one token, in training", X, UPDATE, rate=0.5, train=True),
            adding("training with a rate of 0", many, many, rate=0.0, train=True),
            a_batch,
            training,
            no_update,
            skips_are_never_dropped(no_update),
            large,
            rules.Rule(
                f"A rate of {RATE} should drop that fraction of the update.", large, drops_its_share
            ),
            rules.Rule("What dropout keeps should be divided by 1 - rate.", large, rescales),
            rules.Rule(
                "Dropout should make a new random choice for each number, on each call.",
                large,
                drops_each_number_alone,
            ),
            rules.KeepsInputs(training),
        ],
    },
    hints=(
        "Which of the two inputs may dropout touch? And which step must come last, if the result "
        "is always normalised?",
        "Make the norm and an `nn.Dropout` in `__init__`. A module that is stored on `self` "
        "follows `train()` and `eval()` without your help.",
        "Dropout goes around `update` alone, `x` is added to that with `+`, and the norm goes "
        "around the sum.",
    ),
    mistakes=[
        Mistake(
            "dropout-after-add",
            "Your dropout acts on the sum, or on the result, so it damages the residual connection "
            "too. Only the update is dropped.",
            "Apply dropout before you add.",
            code=result_is(
                "self.norm(self.dropout(x + update))",
                "self.dropout(self.norm(x + update))",
                f"self.dropout({RESULT})",
                f"self.norm({by_hand('(u > p) / (1 - p)', of='(x + update)')})",
            ),
        ),
        Mistake(
            "norm-on-branch-only",
            "You normalise the update, and add `x` afterwards, so the result is not normalised. "
            "The norm goes around the whole sum.",
            "Add first. Normalise last.",
            code=result_is(f"x + self.norm({DROPPED})", "x + self.dropout(self.norm(update))"),
        ),
        Mistake(
            "residual-from-normalised-input",
            "You normalise `x` before the sum, so the residual connection no longer carries `x` "
            "itself.",
            "`x` goes into the sum untouched. The norm is applied once, to the sum.",
            code=result_is(
                f"self.norm(x) + {DROPPED}",
                f"self.norm(self.norm(x) + {DROPPED})",
                "self.norm(x) + self.dropout(self.norm(update))",
            ),
        ),
        Mistake(
            "residual-missing",
            "One of the two inputs never reaches the result. It is their sum that is normalised.",
            "Add `x` to the update before the norm.",
            code=result_is(f"self.norm({DROPPED})", "self.norm(x)"),
        ),
        Mistake(
            "norm-never-applied",
            "You return the sum without normalising it.",
            "Pass the sum through `self.norm`, and return what that gives.",
            code=result_is(f"x + {DROPPED}"),
        ),
        Mistake(
            "residual-in-place",
            "You write into one of the caller's tensors, as `x += ...` does. The sublayer needs "
            "that tensor again for its gradients.",
            "`x = x + ...` makes a new tensor. Use no `+=`, and no `inplace=True`.",
            code=[
                {"x + self.dropout(update)": "x.add_(self.dropout(update))"},
                {"x + self.dropout(update)": "self.dropout(update).add_(x)"},
                {"Dropout(dropout)": "Dropout(dropout, inplace=True)"},
            ],
        ),
        Mistake(
            "dropout-on-skip",
            "Your dropout acts on `x`, and not on the update. The residual connection must stay "
            "whole.",
            "The second argument is the one to drop.",
            code=result_is("self.norm(self.dropout(x) + update)"),
        ),
        mistakes.DROPOUT_IN_EVAL.with_code(
            {DROPPED: "nn.functional.dropout(update, self.dropout.p)"},
            sign=lambda failure: failure.outcome.drew_random_numbers and not failure.case.train,
        ),
        mistakes.DROPOUT_RATE_IGNORED.with_code(
            {DROPPED: "update"}, *({"Dropout(dropout)": f"Dropout({p})"} for p in (0.1, 0.5))
        ),
        Mistake(
            "dropout-rate-inverted",
            "Your dropout keeps the fraction that it should drop.",
            "`dropout` is the chance that a number becomes 0.",
            code=[{"Dropout(dropout)": "Dropout(1 - dropout)"}],
        ),
        Mistake(
            "dropout-not-rescaled",
            "Your dropout does not scale what it keeps by 1 / (1 - rate), so updates have another "
            "average size in training than afterwards.",
            "Divide the numbers that are kept by 1 - rate, or let `nn.Dropout` do it.",
            code=[{DROPPED: by_hand("u > p")}],
        ),
        Mistake(
            "norm-eps-ignored",
            "Your norm's eps is not 1e-5.",
            "Give the norm d_model alone, and leave eps at its default.",
            code=[
                {"LayerNorm(d_model)": f"LayerNorm(d_model, {eps})"}
                for eps in ("1e-6", "1e-12", "dropout")
            ],
        ),
        mistakes.LAYER_BUILT_IN_FORWARD.with_code(
            {"self.norm = LayerNorm(d_model)": "pass", "self.norm(": "LayerNorm(x.size(-1))("}
        ),
        mistakes.SUPER_INIT_MISSING,
    ],
)
