"""Putting a student's classes round trained weights."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import torch
from torch import nn

from explorers.student import Fault
from explorers.tracing import Trace, compare_shapes, trace
from reference import Config, Transformer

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
    return next((c.__name__ for c in cls.__mro__ if c.__name__ in ARGUMENTS), "Transformer")


def assemble(classes: Sequence[type], trained: Transformer) -> Any:
    """A copy of `trained` in which these classes take the place of the reference's."""
    holder = nn.ModuleDict({"model": deepcopy(trained)})
    with torch.random.fork_rng(devices=[]):  # the student's own random numbers stay as they were
        for cls in sorted(classes, key=lambda cls: list(ARGUMENTS).index(role(cls))):
            for name, module in list(holder.named_modules()):
                if type(module).__name__ == role(cls) and type(module) is not cls:
                    holder.set_submodule(name, _build(cls, name, trained.config))
    _load_by_name(holder["model"], trained)
    return holder["model"].eval()


def try_out(theirs: nn.Module, ours: Transformer) -> None:
    """Run both once, and raise at the first box of theirs that cannot be drawn."""
    source, decoder_input = torch.tensor([[3, 3, 3]] * 2), torch.tensor([[1, 3, 3, 3, 3]] * 2)
    expected = trace(ours, source, decoder_input)
    calls: Trace = {}
    try:
        trace(theirs, source, decoder_input, into=calls)
    finally:  # a wrong shape is the cause of whatever is raised after it
        compare_shapes(calls, expected)
    if skipped := [name for name in expected if name not in calls]:
        raise Fault(f"never calls {skipped[0]}(...).")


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
    if extra := [name for name in theirs if name not in ours]:
        raise Fault(f"has a parameter {extra[0]}, which the trained model lacks.")
