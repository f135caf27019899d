"""Tiny GPTs with the same weights, and the faults that are planted in them."""

from collections import OrderedDict
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import torch
from numpy.random import Generator, default_rng
from torch import Tensor, nn

from autograder.checks import Drawn
from autograder.checks.weights import randomise
from reference import GPT, GPTConfig

TINY = GPTConfig(vocab_size=11, context=7, layers=2, d_model=6, heads=2, d_ff=10)
ONE_NUMBER = np.s_[-1, 1, 2]  # in neither the first sentence, nor the first or last position
CONTAINERS = {dict, OrderedDict, set}

Fault = Callable[[Any, Generator], None]  # changes a GPT


class Changed(nn.Module):
    """A layer whose output goes through one more function."""

    def __init__(self, layer: nn.Module, change: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.layer, self.change = layer, change

    def forward(self, x: Tensor) -> Tensor:
        return self.change(self.layer(x))


class InPlace(nn.Module):
    """A block that writes its output into its input, as `x += ...` does."""

    def __init__(self, block: nn.Module) -> None:
        super().__init__()
        self.block = block

    def forward(self, x: Tensor, *others: Any) -> Tensor:
        return x.copy_(self.block(x, *others))


@cache
def _original() -> nn.Module:
    with torch.random.fork_rng(devices=[]):
        return randomise(GPT(TINY), default_rng(0)).eval()


def _copied(module: Any) -> Any:
    """As `deepcopy`, which would take most of a check's time. The head comes out untied."""
    twin = object.__new__(type(module))
    for name, value in vars(module).items():
        twin.__dict__[name] = value.copy() if type(value) in CONTAINERS else value
    twin._modules.update({name: _copied(layer) for name, layer in module._modules.items()})
    for name, weight in module._parameters.items():
        twin._parameters[name] = None if weight is None else nn.Parameter(weight.detach().clone())
    return twin


def tiny_gpt(*faults: Fault) -> Drawn:
    """The weights are always the same. The generator chooses only where a fault is."""

    def make(rng: Generator) -> GPT:
        model = _copied(_original())
        for plant in faults:
            plant(model, rng)
        return model

    return Drawn(make)


def _some_block(model: Any, rng: Generator) -> Any:
    return model.blocks[int(rng.integers(TINY.layers))]


def scaled_embedding(model: Any, _: Generator) -> None:
    model.token_embedding = Changed(model.token_embedding, lambda x: x * TINY.d_model**0.5)


def exact_gelu(model: Any, rng: Generator) -> None:
    _some_block(model, rng).feed_forward.activation = nn.functional.gelu


def wrong_eps(model: Any, rng: Generator) -> None:
    _some_block(model, rng).feed_forward_norm.eps = 1e-2


def not_transposed(model: Any, rng: Generator) -> None:
    weight = _some_block(model, rng).attention.out_proj.weight
    weight.data = weight.data.T


def last_block_wrong(model: Any, _: Generator) -> None:
    model.blocks[-1].feed_forward.activation = torch.relu


def other_attention_weights(model: Any, _: Generator) -> None:
    attention = model.blocks[0].attention
    attention.register_forward_hook(lambda _, __, pair: (pair[0], pair[1] + 1))


def in_place(model: Any, _: Generator) -> None:
    model.blocks = nn.ModuleList(map(InPlace, model.blocks))


def adds(amount: float, where: Any = ...) -> Fault:
    """`amount` is added to the final norm's output, or to a part of it."""

    def change(x: Tensor) -> Tensor:
        x = x.clone()
        x[where] += amount
        return x

    def plant(model: Any, _: Generator) -> None:
        model.final_norm = Changed(model.final_norm, change)

    return plant


def crashes(model: Any, _: Generator) -> None:
    def crash(_: Tensor) -> Tensor:
        raise RuntimeError("This model has a fault that stops it.")

    model.final_norm = Changed(model.final_norm, crash)
