from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import torch
from numpy.random import Generator
from torch import Tensor

from autograder.checks import (
    Afterwards,
    Case,
    Drawn,
    Exercise,
    Failure,
    Mistake,
    Refusal,
    stopped_with,
)
from autograder.checks.compare import difference
from reference import GPT, GPTConfig, convert_gpt2
from reference.gpt2_layout import as_published

Weights = dict[str, Tensor]
Convert = Callable[[Weights, int], Any]


class StateDict(Weights):
    """A dict that a report can mention without printing every tensor."""

    def __repr__(self) -> str:
        return f"<a dict of {len(self)} tensors>"


@cache
def state_dict(layers: int, d_model: int, d_ff: int = 5) -> Weights:
    """A tiny GPT's, of which only the names and the shapes are used."""
    with torch.random.fork_rng(devices=[]):
        return GPT(GPTConfig(11, 7, layers, d_model, heads=1, d_ff=d_ff)).state_dict()


@cache
def published_shapes(layers: int, d_model: int, d_ff: int) -> dict[str, torch.Size]:
    published = as_published(state_dict(layers, d_model, d_ff), layers)
    return {name: published[name].shape for name in sorted(published)}


def wanted_for(published: Weights, layers: int) -> Weights:
    return state_dict(layers, *published["h.0.mlp.c_fc.weight"].shape)


def file_of(title: str, call: Callable[..., Any], layers: int, d_model: int, d_ff: int = 5) -> Case:
    def published(rng: Generator) -> StateDict:
        shapes = published_shapes(layers, d_model, d_ff).items()
        values = {name: rng.standard_normal(shape).round(2) for name, shape in shapes}
        return StateDict({n: torch.from_numpy(x.astype("float32")) for n, x in values.items()})

    title = f"{title}, with d_model={d_model} and d_ff={d_ff}"
    return Case(title, call=call, published=Drawn(published), layers=layers)


def converted(convert: Convert, published: Weights, layers: int) -> Weights:
    """The answer's result, if it has a tensor for each of the model's names, and no others."""
    before = {name: x.clone() for name, x in published.items()}
    wanted = wanted_for(published, layers)
    weights = convert(published, layers)
    if difference(before, published):
        raise Refusal("Your answer changed `published`, which the caller still needs.")
    if not isinstance(weights, dict):
        raise Refusal(f"The result should be a dict, not {type(weights).__name__}.")
    faults = []
    if missing := [name for name in wanted if name not in weights]:
        faults.append(f"Your dict lacks {listed(missing)}.")
    if extra := weights.keys() - wanted.keys():
        faults.append(f"The model has no place for {listed(sorted(map(str, extra)))}.")
    if faults:
        raise Refusal(" ".join(faults))
    if odd := [name for name in wanted if not isinstance(weights[name], Tensor)]:
        raise Refusal(f"`{odd[0]}` should be a tensor, not {type(weights[odd[0]]).__name__}.")
    return {name: weights[name] for name in wanted}


def listed(names: Iterable[str], most: int = 3) -> str:
    quoted = [f"`{name}`" for name in names]
    return ", ".join(quoted[:most]) + f" and {len(quoted) - most} more" * (len(quoted) > most)


def fits(convert: Convert, published: Weights, layers: int) -> bool:
    """Whether a strict `load_state_dict` would take the result."""
    wanted = wanted_for(published, layers)
    for name, weight in converted(convert, published, layers).items():
        if weight.shape != wanted[name].shape:
            shapes = f"{tuple(wanted[name].shape)}, not {tuple(weight.shape)}"
            raise Refusal(f"`{name}` should have shape {shapes}.")
    return True


def each_tensor(convert: Convert, published: Weights, layers: int) -> tuple[Tensor, ...]:
    """For a model of one block: `returns` names them, and a report draws the one that differs."""
    return tuple(converted(convert, published, layers).values())


def every_block(convert: Convert, published: Weights, layers: int) -> bool:
    expected = convert_gpt2(published, layers)
    for name, weight in converted(convert, published, layers).items():
        if found := difference(expected[name], weight, name=f"`{name}`"):
            raise Refusal(found.says)
    return True


def lacks_only(pattern: str) -> Callable[[Failure], Any]:
    """A sign: each name that the refusal lists as missing matches, and no name is extra."""
    return stopped_with(rf"^Your dict lacks (`{pattern}`(, )?)+( and \d+ more)?\.$")


TRANSPOSE, SPLIT, STORE = "tensor = tensor.T", "tensor.chunk(len(ours))", '{kind}"] = part'
QKV = '"attention.q_proj", "attention.k_proj", "attention.v_proj"'


def transposed_back(where: str) -> dict[str, str]:
    return {STORE: f"{STORE}.t() if {where} else part"}


def in_order(letters: str) -> dict[str, str]:
    return {QKV: ", ".join(f'"attention.{letter}_proj"' for letter in letters)}


def table_transposed(*names: str) -> dict[str, str]:
    tables = {"token_embedding": "wte", "position_embedding": "wpe", "head": "wte"}
    lines = [f'"{name}.weight": published["{tables[name]}.weight"]' for name in names]
    return {line: f"{line}.T" for line in lines}


exercise = Exercise(
    "18_gpt2",
    convert_gpt2,
    points={"values": 2},
    edges=False,
    returns=tuple(f"`{name}`" for name in state_dict(1, 4)),
    has_dropout=False,
    checks={
        "shapes": [
            file_of("one block", fits, layers=1, d_model=6),
            file_of("three blocks", fits, layers=3, d_model=4),
        ],
        "values": [
            file_of("one block", each_tensor, layers=1, d_model=3),
            file_of("twelve blocks", every_block, layers=12, d_model=2),
            file_of("one block", each_tensor, layers=1, d_model=6),
            Afterwards(file_of("square matrices", each_tensor, layers=1, d_model=3, d_ff=3)),
            Afterwards(
                file_of("two layers of one shape", each_tensor, layers=1, d_model=2, d_ff=6)
            ),
        ],
    },
    hints=(
        "Print each name and shape of `files.weights` beside those of `gpt.state_dict()`. Which "
        "tensors need only a new name, which a transpose, and which a split too?",
        "Write the five entries outside the blocks by hand. Then loop over the blocks, over the "
        "rows of the lesson's table, and over `weight` and `bias`.",
        "Inside a block, every tensor with two axes needs `.T`. After that, `chunk(3)` cuts "
        "`c_attn`'s weight and its bias alike, into the query's, the key's and the value's.",
    ),
    mistakes=[
        Mistake(
            "gpt2-square-not-transposed",
            "A square matrix is not transposed. Its shape fits either way, so "
            "`load_state_dict` cannot warn you.",
            "Every matrix inside a block is stored as (inputs, outputs). Decide by what the tensor "
            "is, and not by whether its shape fits.",
            code=[
                transposed_back('theirs == "attn.c_proj"'),
                transposed_back('theirs == "attn.c_attn"'),
                transposed_back('theirs.startswith("attn.")'),
                transposed_back('"q_proj" in name'),
                transposed_back('"k_proj" in name'),
                transposed_back('"v_proj" in name'),
                {"tensor.dim() == 2": "tensor.dim() == 2 and tensor.size(0) != tensor.size(1)"},
            ],
        ),
        Mistake(
            "gpt2-conv1d-not-transposed",
            "A matrix is still in GPT-2's layout, (inputs, outputs). `nn.Linear` holds "
            "(outputs, inputs).",
            "Transpose all four matrices of each block: both of `attn`, and both of `mlp`.",
            code=[
                transposed_back("True"),
                transposed_back('theirs.startswith("mlp.")'),
                transposed_back('theirs != "attn.c_attn"'),
                transposed_back('theirs == "mlp.c_fc"'),
                transposed_back('theirs == "mlp.c_proj"'),
                {TRANSPOSE: "pass"},
            ],
        ),
        Mistake(
            "gpt2-reshape-for-transpose",
            "Your matrices have the right shape, but their numbers are still in the old order. "
            "`reshape` and `view` do that: neither is a transpose.",
            "A column of the published matrix must become a row of yours.",
            code=[
                {TRANSPOSE: "tensor = tensor.reshape(tensor.shape[::-1])"},
                {STORE: f"{STORE}.t().reshape(part.shape)"},
            ],
        ),
        Mistake(
            "gpt2-qkv-order",
            "The three parts of `c_attn` go to the wrong projections.",
            "The first third is the query's, the second the key's, and the last the value's.",
            code=[in_order(letters) for letters in ("kqv", "qvk", "kvq", "vkq", "vqk")],
        ),
        Mistake(
            "gpt2-qkv-interleaved",
            "You give each projection every third output of `c_attn`. In GPT-2 each has one "
            "unbroken third.",
            "Cut the outputs into three runs of `d_model` neighbours.",
            code=[
                {SPLIT: "[tensor[start :: len(ours)] for start in range(len(ours))]"},
                {SPLIT: "tensor.unflatten(0, (-1, len(ours))).unbind(1)"},
            ],
        ),
        Mistake(
            "gpt2-qkv-wrong-axis",
            "You cut `c_attn`'s weight along its inputs. Each projection reads all of the inputs, "
            "and has a third of the outputs.",
            "Cut the axis of size 3 * d_model. It is the last before the transpose, and the first "
            "after it.",
            code=[{SPLIT: "tensor.tensor_split(len(ours), dim=-1)"}],
        ),
        Mistake(
            "gpt2-qkv-bias-not-split",
            "The query, the key and the value do not each get their own third of `c_attn`'s bias.",
            "The bias has a number for each output, so it is cut as the outputs are.",
            code=[
                {SPLIT: f'{SPLIT} if kind == "weight" else [tensor] * len(ours)'},
                {SPLIT: f'{SPLIT} if kind == "weight" else {SPLIT}[:1] * len(ours)'},
            ],
        ),
        Mistake(
            "gpt2-table-transposed",
            "You transpose `wte` or `wpe`. These tables have a row for each token or position, as "
            "yours do, and the head's (outputs, inputs) is that same shape.",
            "Transpose only the matrices inside the blocks.",
            code=[
                table_transposed("token_embedding", "position_embedding", "head"),
                table_transposed("token_embedding", "position_embedding"),
                table_transposed("position_embedding"),
                table_transposed("head"),
            ],
        ),
        Mistake(
            "gpt2-head-missing",
            "Your dict has no `head.weight`. The file holds the tied table once, but a state dict "
            "lists it under both of its names.",
            "The head's weight is the token embedding's table.",
            code=[{'"head.weight": published["wte.weight"],': ""}],
        ),
        Mistake(
            "gpt2-norms-swapped",
            "A norm of a block has the other norm's weights.",
            "`ln_1` stands before the attention, and `ln_2` before the feed-forward network.",
            code=[
                {'"ln_1": [': '"ln_2" : [', '"ln_2": [': '"ln_1": ['},
                {"{index}.{theirs}.": "{index}.{theirs.replace('ln_2', 'ln_1')}."},
            ],
        ),
        Mistake(
            "gpt2-block-count",
            "Your answer does not convert exactly the blocks from 0 to `layers - 1`.",
            "The count is the argument `layers`, and the first block is `h.0`.",
            code=[
                {"range(layers)": "range(12)"},
                {"range(layers)": "range(1)"},
                {"range(layers)": "range(layers - 1)"},
                {"range(layers)": "range(1, layers)"},
            ],
            sign=stopped_with(r"KeyError: 'h\.[1-9]"),
        ),
        Mistake(
            "input-changed-in-place",
            "Your answer changes the dict that it was given, or a tensor in it. A second call "
            "would then give other weights.",
            "Fill a new dict. `pop` removes an entry, and `t_` transposes in place.",
            code=[{TRANSPOSE: "tensor.t_()"}],
            sign=stopped_with("changed `published`"),
            sign_is_proof=True,
        ),
        Mistake(
            "gpt2-two-digit-blocks",
            "Your answer is right for a few blocks, but loses those from 10 on. Their numbers "
            "have two digits.",
            "Split a name at its dots, or build the names from `range(layers)`.",
            code=[{"blocks.{index}.": "blocks.{str(index)[0]}."}],
            sign=stopped_with(r"^Your dict lacks `blocks\.1[01]\."),
            sign_is_proof=True,
        ),
        Mistake(
            "gpt2-blocks-mixed-up",
            "A block of yours gets the weights of another block.",
            "Block i reads the names that begin with `h.`, then i, and then a dot.",
            code=[
                {"h.{index}.": f"h.{{{other}}}."}
                for other in ("0", "layers - 1", "sorted(range(layers), key=str)[index]")
            ],
        ),
        Mistake(
            "gpt2-qkv-part-repeated",
            "Two of the query, the key and the value get the same third of `c_attn`.",
            "Each third is used exactly once.",
            code=[
                {SPLIT: f"[{SPLIT}[i] for i in {parts}[: len(ours)]]"}
                for parts in ((0, 1, 1), (0, 0, 2), (0, 2, 2), (0, 0, 0))
            ],
        ),
        Mistake(
            "gpt2-biases-missing",
            "Your dict lacks biases. Every norm and every linear layer of a block has one.",
            "Convert `bias` beside each `weight`.",
            code=[{'("weight", "bias")': '("weight",)'}],
            sign=lacks_only(r"[\w.]+\.bias"),
            sign_is_proof=True,
        ),
        Mistake(
            "gpt2-final-norm-missing",
            "Your dict lacks the final norm.",
            "It is `ln_f`, which stands outside the blocks.",
            sign=lacks_only(r"final_norm\.\w+"),
            sign_is_proof=True,
        ),
        Mistake(
            "gpt2-head-has-bias",
            "Your dict has a `head.bias`. The head has none.",
            "It has only the tied weight.",
            sign=stopped_with(r"^The model has no place for `head\.bias`\.$"),
            sign_is_proof=True,
        ),
        Mistake(
            "gpt2-published-names-left",
            "Your dict still has a part of GPT-2's own names in it.",
            "Print a name that the model has no place for, and compare it with the lesson's table.",
            sign=stopped_with(r"no place for `[\w.]*\b(h|wte|wpe|ln_\w|attn|mlp|c_\w+)\."),
            sign_is_proof=True,
        ),
    ],
)
