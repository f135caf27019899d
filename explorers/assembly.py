"""Putting a student's classes round trained weights."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn

import reference
from explorers.student import Fault
from explorers.tracing import Trace, compare_shapes, trace
from reference import Config, MultiHeadAttention, Transformer

LAYER = ("d_model", "heads", "d_ff", "dropout")
# Each class's arguments, as fields of Config. A class stands before those that it contains.
ARGUMENTS = {
    "Transformer": ("config",),
    "Decoder": ("layers", *LAYER),
    "DecoderLayer": LAYER,
    "EncoderLayer": LAYER,
    "MultiHeadAttention": ("d_model", "heads"),
    "FeedForward": ("d_model", "d_ff"),
    "AddNorm": ("d_model", "dropout"),
    "LayerNorm": ("d_model",),
    "PositionalEncoding": ("d_model", "max_length", "dropout"),
    "TokenEmbedding": ("vocab_size", "d_model"),
    "OutputHead": ("d_model", "vocab_size"),
}


def role(cls: type) -> str:
    """Which box a class is, by its name or a parent's. Any other is taken for a whole model."""
    return _box(cls) or "Transformer"


def depth(cls: type) -> int:
    """A class has a greater depth than any class that contains it."""
    return list(ARGUMENTS).index(role(cls))


def assemble(classes: Sequence[type], trained: Transformer, unusable: Sequence[type] = ()) -> Any:
    """A copy of `trained` in which these classes take the place of the reference's.

    Where one of them builds an `unusable` class, it gets the reference's class for that box.
    """
    holder = nn.ModuleDict({"model": deepcopy(trained)})
    stand_ins = {cls: getattr(reference, role(cls)) for cls in unusable}
    with torch.random.fork_rng(devices=[]), _standing_in(classes, stand_ins):
        for cls in sorted([*classes, *stand_ins.values()], key=depth):
            for name, module in list(holder.named_modules()):
                if _box(type(module)) == role(cls) and type(module) is not cls:
                    holder.set_submodule(name, _build(cls, name, trained.config))
    _load_by_name(holder["model"], trained)
    return holder["model"].eval()


def attend_with(attention: Callable[..., Any], model: nn.Module) -> int:
    """Make the reference's MultiHeadAttentions in `model` call `attention`. Say how many do."""
    found = [
        (name, module)
        for name, module in model.named_modules()
        if _box(type(module)) == "MultiHeadAttention"
        and type(module).__module__ == MultiHeadAttention.__module__
    ]
    for name, module in found:
        model.set_submodule(name, _Attending(module, attention))
    return len(found)


class _Attending(nn.Module):
    """The reference's MultiHeadAttention, round another `attention` function."""

    def __init__(self, original: Any, attention: Callable[..., Any]) -> None:
        super().__init__()
        self.q_proj, self.k_proj, self.v_proj = original.q_proj, original.k_proj, original.v_proj
        self.out_proj, self.heads, self.attention = original.out_proj, original.heads, attention

    def forward(
        self, x: Tensor, context: Tensor, mask: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        query, key, value = (
            reference.split_heads(projected, self.heads)  # (batch, heads, time, d_head)
            for projected in (self.q_proj(x), self.k_proj(context), self.v_proj(context))
        )
        shapes = [tuple(query.shape), (*query.shape[:-1], key.size(-2))]
        results = self.attention(query, key, value, None if mask is None else mask.clone())
        if not isinstance(results, tuple | list) or len(results) != 2:
            raise Fault(f"gave {_kind(results)}, not 2 tensors.")
        for result, shape in zip(results, shapes, strict=True):
            if not isinstance(result, Tensor):
                raise Fault(f"gave {_kind(result)}, not a tensor.")
            if result.shape != shape:
                raise Fault(f"gave the shape {tuple(result.shape)}, not {shape}.")
        mixed, weights = (result.to(x) for result in results)
        return self.out_proj(reference.merge_heads(mixed)), weights


def try_out(theirs: nn.Module, ours: Transformer) -> None:
    """Run both once, and raise at the first box of theirs that cannot be drawn."""
    source, decoder_input = torch.tensor([[3, 3, 3]] * 2), torch.tensor([[1, 3, 3, 3, 3]] * 2)
    expected = trace(ours, source, decoder_input)
    calls: Trace = {}
    try:
        trace(theirs, source, decoder_input, into=calls)
    finally:  # a wrong shape is the cause of whatever is raised after it
        compare_shapes(calls, expected)
    # A model that leaves out positions still runs, and what it then does is worth seeing.
    if skipped := [name for name in expected if name not in calls and "positions" not in name]:
        raise Fault(f"never calls {skipped[0]}(...).")


def _box(cls: type) -> str | None:
    return next((c.__name__ for c in cls.__mro__ if c.__name__ in ARGUMENTS), None)


def _kind(value: object) -> str:
    return "None" if value is None else type(value).__name__


@contextmanager
def _standing_in(classes: Sequence[type], stand_ins: Mapping[type, type]) -> Iterator[None]:
    """For a while, these classes' constructors find the stand-ins under the others' names."""
    scopes = [getattr(vars(cls).get("__init__"), "__globals__", {}) for cls in classes]
    swaps = [
        (scope, name, value)
        for scope in scopes
        for name, value in scope.items()
        if isinstance(value, type) and value in stand_ins
    ]
    try:
        for scope, name, value in swaps:
            scope[name] = stand_ins[value]
        yield
    finally:
        for scope, name, value in swaps:
            scope[name] = value


def _build(cls: type, name: str, config: Config) -> nn.Module:
    vocab_size = config.source_vocab_size if "source" in name else config.target_vocab_size
    known = {**vars(config), "config": config, "vocab_size": vocab_size}
    return cls(*(known[argument] for argument in ARGUMENTS[role(cls)]))


def _load_by_name(model: nn.Module, trained: nn.Module) -> None:
    theirs, ours = (dict(m.named_parameters(remove_duplicate=False)) for m in (model, trained))
    for name, weight in ours.items():
        if name not in theirs:
            raise Fault(f"has no parameter {name}, so the trained weights do not fit.")
        if theirs[name].shape != weight.shape:
            raise Fault(f"has {name} of {tuple(theirs[name].shape)}, not {tuple(weight.shape)}.")
        theirs[name].data.copy_(weight)
    loaded = {id(theirs[name]) for name in ours}  # a second name for one of these is an alias
    if extra := [name for name, weight in theirs.items() if id(weight) not in loaded]:
        raise Fault(f"has a parameter {extra[0]}, which the trained model lacks.")
    for name, weight in ours.items():
        if not torch.allclose(theirs[name], weight, rtol=0, atol=0, equal_nan=True):
            twin = next(n for n in theirs if n != name and theirs[n] is theirs[name])
            raise Fault(f"has one parameter for both {name} and {twin}.")
