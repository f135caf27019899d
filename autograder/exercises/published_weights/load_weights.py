from collections.abc import Callable
from typing import Any

import torch
from numpy.random import Generator
from torch import Tensor, nn

from autograder.checks import Case, Drawn, Exercise, Mistake, Refusal, built
from reference import Config, marian
from reference.marian_layout import made_weights

TINY = Config(11, 11, pad_id=10, layers=1, d_model=4, heads=2, d_ff=6, max_length=8)
LAST_BIAS = "model.decoder.layers.0.fc2.bias"
Weights = dict[str, Tensor]


class StateDict(Weights):
    """A dict that a report can mention without printing every tensor."""

    def __repr__(self) -> str:
        return f"<a dict of {len(self)} tensors>"


def loaded(load: Callable[..., Any], model: nn.Module, published: Weights) -> Tensor:
    """What the model computes once it has the weights."""
    names = list(published)
    returned = load(model, published)
    if list(published) != names:
        raise Refusal("Your answer changed the dict `published`, which the caller still needs.")
    wanted = {marian.rename_weight(name): weight for name, weight in published.items()}
    for name, weight in model.named_parameters():
        if not weight.equal(wanted[name]):
            raise Refusal(f"Afterwards, the model's `{name}` does not hold its published values.")
    if returned is not model:
        raise Refusal("The weights are in place. Now return the model itself.")
    return model(torch.tensor([[3, 1, 0]]), torch.tensor([[10, 4]]))[0, :, :-1]


def refused(load: Callable[..., Any], model: nn.Module, published: Weights) -> bool:
    """Whether it raises an error for these weights, when it does load whole ones."""
    loaded(load, model, made_weights(TINY, spare=False))
    try:
        load(model, published)
    except Exception:
        return True
    raise Refusal("These weights do not fit the model, but your answer raised no error.")


def loading(
    title: str,
    call: Callable[..., Any],
    change: Callable[[Weights], Weights] = dict,
    spare: bool = True,
) -> Case:
    def weights(rng: Generator) -> StateDict:
        return StateDict(change(made_weights(TINY, int(rng.integers(2**31)), spare)))

    return Case(
        title,
        call=call,
        model=built(marian.Marian, TINY, torch.zeros(TINY.max_length, TINY.d_model)),
        published=Drawn(weights),
    )


LOAD = "model.load_state_dict(weights, strict=True)"

exercise = Exercise(
    "14_published_weights",
    marian.load_weights,
    checks={
        "copies": [
            loading("a file with nothing extra", loaded, spare=False),
            loading("a file with extra copies and position tables", loaded),
        ],
        "strict": [
            loading(
                "one bias is missing",
                refused,
                lambda weights: {name: x for name, x in weights.items() if name != LAST_BIAS},
            ),
            loading(
                "there is a weight that the model has no place for",
                refused,
                lambda weights: weights | {"model.decoder.layer_norm.bias": torch.zeros(4)},
            ),
            loading(
                "one bias has shape (1,), not (4,)",
                refused,
                lambda weights: weights | {LAST_BIAS: torch.zeros(1)},
            ),
        ],
    },
    hints=(
        "A module can load a dict of weights by itself, once the names are its own.",
        "Build a new dict: leave out the three extra kinds, and rename the rest. Then let "
        "`load_state_dict` do the copying, and raise the errors.",
        'A name is extra if one of the parts of `name.split(".")` is `embed_tokens`, `lm_head` or '
        "`embed_positions`. `load_state_dict` is strict unless you tell it not to be.",
    ),
    mistakes=[
        Mistake(
            "load-not-strict",
            "Your answer loads what fits, and says nothing about the rest. A weight that is "
            "missing then keeps its random values, and the model quietly writes nonsense.",
            "Leave out the three extra kinds by name, and let everything else be an error.",
            code=[{"strict=True": "strict=False"}],
        ),
        Mistake(
            "load-drops-unknown",
            "Your answer skips every weight that the model has no place for. But an unknown weight "
            "means that the published model has a part which yours lacks.",
            "Skip only the three extra kinds, by name. Pass the rest on, so that they raise.",
            code=[
                {'spare.isdisjoint(name.split("."))': "rename_weight(name) in model.state_dict()"}
            ],
        ),
        Mistake(
            "load-ignores-shapes",
            "Your answer accepts a weight of the wrong shape. `copy_` broadcasts, and assigning "
            "to `.data` takes any shape at all.",
            "Compare the shapes first, or let `load_state_dict` do it.",
            code=[
                {
                    LOAD: "model.load_state_dict({name: weight.expand_as(model.state_dict()[name]) "
                    "for name, weight in weights.items()})"
                }
            ],
        ),
        Mistake(
            "load-keeps-spare",
            "Your answer passes on an extra entry, for which the model has no place.",
            "Leave out each name that has a part `embed_tokens`, `lm_head` or `embed_positions`.",
            code=[
                {'spare.isdisjoint(name.split("."))': "True"},
                {'"lm_head", ': ""},
                {', "embed_positions"': ""},
                {'"embed_tokens", ': ""},
            ],
            sign=lambda failure: (
                "Unexpected key" in (said := failure.outcome.stopped) and "Missing key" not in said
            ),
        ),
        Mistake(
            "load-copies-nothing",
            "The model's weights are as they were. A new dict, or an assignment into the dict "
            "that `state_dict()` returns, does not reach the model.",
            "Hand your renamed dict to `model.load_state_dict`.",
            code=[{LOAD: "model.state_dict().update(weights)"}],
        ),
        Mistake(
            "load-returns-no-model",
            "You load the weights, but return something other than the model.",
            "`load_state_dict` returns a report of the keys. Return `model` on a line of its own.",
            code=[{"return model": "return None"}],
        ),
    ],
)
