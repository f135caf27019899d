import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from torch import Tensor, nn

from autograder.checks import Afterwards, Case, Exercise, Mistake, Refusal, stopped_with, tokens
from autograder.exercises.gpt2 import faults
from autograder.exercises.gpt2.faults import ONE_NUMBER, TINY, Fault, adds, tiny_gpt
from reference import first_difference


def in_each_block(*parts: str) -> list[str]:
    return [f"blocks.{index}.{part}" for index in range(TINY.layers) for part in parts]


OUTER = ["token_embedding", "blocks.0", "blocks.1", "head"]
LAST = ["blocks.1", "final_norm"]
FEED_FORWARD = in_each_block("feed_forward_norm", "feed_forward")
NAN = adds(math.nan, ONE_NUMBER)


def pair(
    title: str,
    names: list[str],
    *in_other: Fault,
    in_model: Sequence[Fault] = (),
    call: Callable[..., Any] | None = None,
    **options: float,
) -> Case:
    return Case(
        title,
        call=call,
        model=tiny_gpt(*in_model),
        other=tiny_gpt(*in_other),
        ids=tokens(TINY.vocab_size, batch=3, time=5),
        names=names,
        passing=options,
    )


def hooks_on(*models: nn.Module) -> list[int]:
    return [key for model in models for layer in model.modules() for key in layer._forward_hooks]


def leaves_hooks_as_they_were(
    find: Callable[..., Any], model: nn.Module, other: nn.Module, ids: Tensor, names: list[str]
) -> Any:
    for network in (model, other):
        network.get_submodule(names[0]).register_forward_hook(lambda *_: None)
    before = hooks_on(model, other)
    found = find(model, other, ids, names)
    if set(before) - set(hooks_on(model, other)):
        raise Refusal("Your answer removed a hook that was there before. Remove only your own.")
    if hooks_on(model, other) != before:
        raise Refusal("Your hooks are still on a model after your function has returned.")
    return found


def leaves_no_hook_after_an_error(
    find: Callable[..., Any], model: nn.Module, other: nn.Module, ids: Tensor, names: list[str]
) -> bool:
    with suppress(RuntimeError):
        find(model, other, ids, names)
    if hooks_on(model, other):
        raise Refusal("A model raised an error, and your hooks stayed in place.")
    return True


LOOP, DISTANCE = "for name in ours:", "(ours[name] - theirs[name]).abs()"
DIFFERS = "not (distance <= tolerance).all()"

exercise = Exercise(
    "18_gpt2",
    first_difference,
    points={"faults": 2},
    edges=False,
    has_dropout=False,
    checks={
        "faults": [
            pair("`other` scales its embedding", OUTER, faults.scaled_embedding),
            pair("the two models are the same", OUTER),
            pair("one norm of `other` has a wrong eps", FEED_FORWARD, faults.wrong_eps),
            pair(
                "one attention of `other` has a wrong `out_proj`, and attention returns a tuple",
                in_each_block("attention"),
                faults.not_transposed,
            ),
            pair(
                "the last feed-forward network differs, and `names` is in no special order",
                ["head", "blocks.1", "blocks.1.feed_forward", "blocks.0", "final_norm"],
                faults.last_block_wrong,
            ),
            pair(
                "the last blocks differ, and each block changes its input in place",
                ["blocks.0", "blocks.1"],
                faults.last_block_wrong,
                faults.in_place,
                in_model=[faults.in_place],
            ),
            pair("one block of `other` has the exact GELU", FEED_FORWARD, faults.exact_gelu),
            Afterwards(
                pair(
                    "only the second item of a tuple differs",
                    in_each_block("attention"),
                    faults.other_attention_weights,
                )
            ),
        ],
        "tolerance": [
            pair("every number of `final_norm` differs by 0.00005", LAST, adds(5e-5)),
            pair("one number of `other` is larger by 0.0003", LAST, adds(3e-4, ONE_NUMBER)),
            pair("one number of `other` is smaller by 0.0003", LAST, adds(-3e-4, ONE_NUMBER)),
            pair(
                "every number of `final_norm` differs by 0.003, and `tolerance` is 0.01",
                LAST,
                adds(3e-3),
                tolerance=1e-2,
            ),
            pair(
                "numbers near 1,000 differ by 0.003", LAST, adds(1000.003), in_model=[adds(1000.0)]
            ),
            pair("one number of `other` is NaN", LAST, NAN),
            pair("one number of `model` is NaN", LAST, in_model=[NAN]),
            pair("the same number is NaN in both models", LAST, NAN, in_model=[NAN]),
            Afterwards(
                pair(
                    "`final_norm` differs by 0.00005, and `tolerance` is 0",
                    LAST,
                    adds(5e-5),
                    tolerance=0.0,
                )
            ),
        ],
        "hooks": [
            pair(
                "each model has a hook already",
                OUTER,
                faults.wrong_eps,
                call=leaves_hooks_as_they_were,
            ),
            pair(
                "`other` raises an error",
                OUTER,
                faults.crashes,
                call=leaves_no_hook_after_an_error,
            ),
            pair(
                "`model` raises an error",
                OUTER,
                in_model=[faults.crashes],
                call=leaves_no_hook_after_an_error,
            ),
        ],
    },
    hints=(
        "There are two jobs: record one model's outputs, and compare two records. Write the first "
        "as a function of its own, and call it twice.",
        "Let each hook put a copy of its layer's output into a dict. A dict keeps the order in "
        "which it was filled, which is the order in which the layers finished.",
        "Run the model inside `try`, and remove the hooks in `finally`. Any comparison with NaN is "
        "false, so ask whether all distances are within the tolerance, not whether one is over it.",
    ),
    mistakes=[
        Mistake(
            "difference-in-listed-order",
            "You go through the layers in the order in which they are listed. A fault spreads in "
            "the order in which they finish.",
            "The hooks are called in the right order. Keep that order, and compare in it.",
            code=[
                {LOOP: "for name in names:"},
                {LOOP: "for name in sorted(names):"},
                {LOOP: "for name in [name for name, _ in model.named_modules() if name in names]:"},
            ],
        ),
        Mistake(
            "difference-last-not-first",
            "You return the last layer that differs. Everything after a fault differs, so only the "
            "first one tells where it is.",
            "Return as soon as you find a difference.",
            code=[{LOOP: "for name in reversed(ours):"}],
        ),
        Mistake(
            "difference-misses-nan",
            "Your answer takes a NaN for agreement. `NaN > tolerance` is false, like every other "
            "comparison with NaN.",
            "Ask whether every distance is within the tolerance, and report the layer if not.",
            code=[
                {DIFFERS: "distance.max() > tolerance"},
                {
                    DIFFERS: f"{DIFFERS} and not ours[name].isnan().equal(theirs[name].isnan()) "
                    "or distance.max() > tolerance"
                },
                *(
                    {DIFFERS: f"distance.max() > tolerance or {one}[name].isnan().any()"}
                    for one in ("ours", "theirs")
                ),
            ],
        ),
        Mistake(
            "difference-has-a-sign",
            "You notice a difference in one direction only.",
            "Take the absolute value of the difference before you compare it.",
            code=[
                {DISTANCE: "ours[name] - theirs[name]"},
                {DISTANCE: "theirs[name] - ours[name]"},
                {DISTANCE: "(ours[name] - theirs[name]).max().abs()"},
                {DISTANCE: "(theirs[name] - ours[name]).max().abs()"},
            ],
        ),
        Mistake(
            "difference-misses-one-number",
            "Your answer misses a difference in a single number. That happens with a mean, or when "
            "only a part of the output is compared.",
            "Every number must be within the tolerance, so it is the largest distance that counts.",
            code=[
                {DISTANCE: f"{DISTANCE}.mean()"},
                {DISTANCE: f"{DISTANCE}[0]"},
                {DISTANCE: f"{DISTANCE}[:, -1]"},
                {DISTANCE: "(ours[name].mean() - theirs[name].mean()).abs()"},
                {DIFFERS: "not (distance <= tolerance).any()"},
            ],
        ),
        Mistake(
            "difference-ignores-tolerance",
            "Your answer reports a layer whose numbers are all within `tolerance`.",
            "Compare each number's distance with the argument `tolerance`. Two right programs "
            "round differently, so they are rarely equal.",
            code=[
                {DIFFERS: "not ours[name].equal(theirs[name])"},
                {"<= tolerance": "<= 1e-4"},
                {DIFFERS: "not torch.allclose(ours[name], theirs[name])"},
                {DISTANCE: f"{DISTANCE}.norm()"},
            ],
        ),
        Mistake(
            "difference-relative-tolerance",
            "Your tolerance grows with the size of the numbers. `torch.allclose` and "
            "`torch.isclose` do that, unless you give them `rtol=0`.",
            "Use only the absolute tolerance.",
            code=[{DIFFERS: "not torch.allclose(ours[name], theirs[name], atol=tolerance)"}],
        ),
        Mistake(
            "difference-tuple-output",
            "Your answer treats a layer's output as a tensor, but attention returns a tuple.",
            "If the output is a tuple, keep its first item.",
            code=[{"output[0] if isinstance(output, tuple) else output": "output"}],
            sign=stopped_with("'tuple'|not tuple"),
        ),
        Mistake(
            "difference-keeps-no-copy",
            "You keep a layer's output itself, and a later layer changes that tensor in place. So "
            "you blame a layer that was right.",
            "Keep a `clone()`. `detach()` makes no copy.",
            code=[{"tensor.clone()": "tensor"}],
        ),
        Mistake(
            "hooks-share-a-name",
            "You always name the last layer of `names`. Usually all the hooks share one loop "
            "variable, which they read only after the loop has ended.",
            "Give each hook its own name: make it in a function that takes the name, or use "
            "`functools.partial`.",
            code=[{"outputs[name_of[layer]]": "outputs[names[-1]]"}],
        ),
        Mistake(
            "hooks-not-removed",
            "Your hooks stay on the model. They would run, and keep tensors, at every later call.",
            "`register_forward_hook` returns a handle. Keep each, and call its `remove()`.",
            code=[{"hook.remove()": "pass"}],
        ),
        Mistake(
            "hooks-stay-after-error",
            "When a model raises an error, hooks of yours stay in place. A model that you are "
            "debugging often does raise one.",
            "Run the model inside `try`, and remove all the hooks in `finally`.",
            code=[{"finally:": "except ():\n            pass\n        else:"}],
            sign=stopped_with("^A model raised an error"),
            sign_is_proof=True,
        ),
        Mistake(
            "difference-at-the-tolerance",
            "You report numbers that are exactly `tolerance` apart. They differ only if they are "
            "more than that apart.",
            "With a tolerance of 0, equal numbers must still agree.",
            code=[{"<= tolerance": "< tolerance"}],
        ),
        Mistake(
            "difference-wrong-item",
            "Of a tuple, you compare more than the first item, or another one.",
            "Keep `output[0]` alone.",
            code=[
                {"output[0] if": "output[-1] if"},
                {"output[0] if": "torch.cat([item.flatten() for item in output]) if"},
            ],
        ),
        Mistake(
            "difference-never-found",
            "You compare a model with itself. The two records may be one dict, or come from "
            "one model.",
            "Give each model a record of its own.",
            code=[
                {"outputs_of(other)": "outputs_of(model)"},
                {"outputs_of(model)": "outputs_of(other)"},
            ],
        ),
        Mistake(
            "difference-returns-too-soon",
            "You return after the first layer, even when it agrees.",
            "Return `None` only after the loop.",
            code=[{LOOP: "for name in list(ours)[:1]:"}],
        ),
        Mistake(
            "difference-of-inputs",
            "You compare what goes into each layer. So you blame the layer after the faulty one.",
            "Keep the hook's third argument, which is the output.",
            code=[{"output[0] if isinstance(output, tuple) else output": "inputs[0]"}],
        ),
        Mistake(
            "hooks-of-others-removed",
            "You remove hooks that are not yours.",
            "Keep your own handles, and call `remove()` on those alone.",
            code=[{"hook.remove()": "hook.hooks_dict_ref().clear()"}],
            sign=stopped_with("removed a hook that was there"),
            sign_is_proof=True,
        ),
    ],
)
