"""Lesson 14: published weights."""

from collections.abc import Callable
from typing import Any

import torch
from numpy.random import Generator
from torch import Tensor, nn

from autograder.checks import Case, Drawn, Exercise, Mistake, between, built
from autograder.checks.outcome import Refusal
from reference import Config, marian
from reference.marian_layout import made_weights

LESSON = "14_published_weights"
HALVES = "table[:, 0::2], table[:, 1::2]"

marian_table = Exercise(
    LESSON,
    marian.marian_table,
    builds_on=["sinusoidal_table"],
    checks={
        "halves": [
            Case("three positions, four wide", length=3, d_model=4),
            Case("one position", length=1, d_model=6),
            Case("one sine and one cosine", length=5, d_model=2),
            Case("the published size", length=512, d_model=512, tolerance=1e-3),
            Case("any size", length=between(5, 30), d_model=between(32, 60, 2)),
        ]
    },
    hints=(
        "Every column that you need is already in lesson 03's table. Only their order differs.",
        "The sines are the even columns, and the cosines the odd ones. Pick out each kind, and put "
        "the two blocks side by side.",
        "The slice `0::2` takes every second column from column 0. `torch.cat` takes a `dim`.",
    ),
    mistakes=[
        Mistake(
            "marian-table-interleaved",
            "This is the paper's table, in which sines and cosines take turns. The published "
            "weights expect all of the sines first.",
            "Gather the even columns into the left half, and the odd ones into the right.",
            code=[{"torch.cat([sines, cosines], dim=1)": "table"}],
        ),
        Mistake(
            "pe-sin-cos-swapped",
            "Your halves are swapped: the cosines are on the left.",
            "Row 0 should start with zeros, because sin(0) = 0, and end with ones.",
            code=[{"[sines, cosines]": "[cosines, sines]"}],
        ),
        Mistake(
            "marian-table-joined-by-rows",
            "You put the cosines under the sines. They belong beside them.",
            "`torch.cat` joins along axis 0 unless you say otherwise.",
            code=[{"dim=1": "dim=0"}],
        ),
        Mistake(
            "marian-table-rows-picked",
            "You pick out every second row, but a row is a position. The sines are columns.",
            "The slice belongs in the index's second place.",
            code=[{HALVES: "table[0::2], table[1::2]", "dim=1": f"dim={axis}"} for axis in (0, 1)],
        ),
    ],
)

ATTENTION = [f"{part}_proj" for part in ("q", "k", "v", "out")]
ENCODER_PARTS = [
    *(f"self_attn.{part}" for part in ATTENTION),
    *("self_attn_layer_norm", "fc1", "fc2", "final_layer_norm"),
]
DECODER_PARTS = [
    *ENCODER_PARTS,
    *(f"encoder_attn.{part}" for part in ATTENTION),
    "encoder_attn_layer_norm",
]


def in_any_layer(stack: str, part: str) -> Case:
    def name(rng: Generator) -> str:
        return f"model.{stack}.layers.{rng.integers(24)}.{part}.{rng.choice(['weight', 'bias'])}"

    return Case(f"the {stack}'s {part}", name=Drawn(name))


def keeps(*parts: str) -> list[dict[str, str]]:
    """Edits that each leave one part of a name as it was published."""
    return [{f'"{part}":': '"":'} for part in parts]


rename_weight = Exercise(
    LESSON,
    marian.rename_weight,
    checks={
        "encoder": [
            Case("a query", name="model.encoder.layers.0.self_attn.q_proj.weight"),
            Case("the embedding", name="model.shared.weight"),
            *(in_any_layer("encoder", part) for part in ENCODER_PARTS),
        ],
        "decoder": [
            Case("the head's bias", name="final_logits_bias"),
            Case("a name with nothing to change", name="lm_head.weight"),
            *(in_any_layer("decoder", part) for part in DECODER_PARTS),
        ],
    },
    hints=(
        "A name is a path, with dots between its parts. Most parts stay as they are.",
        "Put the lesson's table in a dict. Split the name at its dots, look each part up, and join "
        "the parts again. Whole parts are safer than `replace`: one name begins another.",
        '`name.removeprefix("model.").split(".")` gives the parts, and `table.get(part, part)` '
        "leaves one alone if the table lacks it.",
    ),
    mistakes=[
        Mistake(
            "rename-inside-a-part",
            "You replace `self_attn` or `encoder_attn` inside the longer name of a norm, and then "
            "that norm's own entry no longer matches.",
            "Split the name at its dots and replace whole parts, or take the longer names first.",
            code=[
                {
                    '"self_norm.norm"': f'"{own}"',
                    '"cross_norm.norm"': f'"{cross}"',
                }
                for own, cross in [
                    ("self_attention_layer_norm", "cross_attention_layer_norm"),
                    ("self_attention_layer_norm", "cross_norm.norm"),
                    ("self_norm.norm", "cross_attention_layer_norm"),
                ]
            ],
        ),
        Mistake(
            "rename-keeps-prefix",
            "The published names start with `model.`, and yours still do.",
            "`removeprefix` takes it off, and leaves a name without it alone.",
            code=[{'.removeprefix("model.")': ""}],
        ),
        Mistake(
            "rename-prefix-cut-blindly",
            "You cut the start off every name, but not every name has a `model.` to lose.",
            "`removeprefix` takes off that exact text, and only if it is there.",
            code=[
                {'.removeprefix("model.")': "[6:]"},
                {'.removeprefix("model.").split(".")': '.split(".")[1:]'},
            ],
        ),
        Mistake(
            "rename-prefix-stripped",
            "You lose letters after the prefix. `strip` and `lstrip` take off any run of the "
            "characters that they are given, and not one exact text.",
            "Use `removeprefix`.",
            code=[{"removeprefix": "lstrip"}, {"removeprefix": "strip"}],
        ),
        Mistake(
            "rename-norm-not-nested",
            "Your name stops at the `AddNorm`. The weight and the bias belong to the `LayerNorm` "
            "inside it.",
            "Each norm's new name ends in `.norm`.",
            code=[{'.norm"': '"'}],
        ),
        Mistake(
            "rename-expand-and-contract-swapped",
            "You swap the feed-forward network's two maps.",
            "`fc1` runs first, and widens the vector.",
            code=[{'"fc1"': '"FC"', '"fc2"': '"fc1"', '"FC"': '"fc2"'}],
        ),
        Mistake(
            "rename-entry-missing",
            "One part of the name comes back as it was published, though the course calls it "
            "something else.",
            "Compare your entries with the lesson's table, letter by letter.",
            code=keeps("shared", "final_logits_bias", "encoder_attn", "final_layer_norm", "fc2"),
        ),
    ],
)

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

load_weights = Exercise(
    LESSON,
    marian.load_weights,
    checks={
        "copies": [
            loading("a file with nothing spare", loaded, spare=False),
            loading("a file with spare copies and position tables", loaded),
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
        "Build a new dict: leave out the three spare kinds, and rename the rest. Then let "
        "`load_state_dict` do the copying, and the complaining.",
        'A name is spare if one of the parts of `name.split(".")` is `embed_tokens`, `lm_head` or '
        "`embed_positions`. `load_state_dict` is strict unless you tell it not to be.",
    ),
    mistakes=[
        Mistake(
            "load-not-strict",
            "Your answer loads what fits, and says nothing about the rest. A weight that is "
            "missing then keeps its random values, and the model quietly writes nonsense.",
            "Leave out the three spare kinds by name, and let everything else be an error.",
            code=[{"strict=True": "strict=False"}],
        ),
        Mistake(
            "load-drops-unknown",
            "Your answer skips every weight that the model has no place for. But an unknown weight "
            "means that the published model has a part which yours lacks.",
            "Skip only the three spare kinds, by name. Pass the rest on, so that they raise.",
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
            "Your answer passes on a spare entry, for which the model has no place.",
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
