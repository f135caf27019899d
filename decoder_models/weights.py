"""Putting weights into a model by name, and strictly: none is missing, and none is left over."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from decoder_models.checkpoint import CheckpointError

Model = TypeVar("Model", bound=nn.Module)


class NoInitialisation(TorchFunctionMode):
    """Skips `nn.init`, which takes seconds to draw numbers that are about to be replaced."""

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if kwargs and getattr(func, "__module__", "") == "torch.nn.init":
            return kwargs["tensor"]
        return func(*args, **(kwargs or {}))


def rebuild(build: Callable[[Any], Model], config: Any, weights: Mapping[str, Tensor]) -> Model:
    """A model with these weights, in eval mode. The random number generator is left alone."""
    with torch.random.fork_rng(devices=[]), NoInitialisation():
        model = build(config)
    every = dict(model.named_parameters(remove_duplicate=False))  # a tied one has two names
    fitting = {
        name for name, x in weights.items() if name in every and every[name].shape == x.shape
    }
    filled = {id(every[name]): name for name in weights if name in fitting}
    odd = (weights.keys() - fitting) | {name for name, x in every.items() if id(x) not in filled}
    if odd:
        names = ", ".join(sorted(odd)[:3])
        raise CheckpointError(f"These weights do not fit {type(model).__name__}: see {names}.")
    with torch.no_grad():
        for name in filled.values():
            every[name].copy_(weights[name])
    return model.eval()


def as_built_by(build: Callable[[Any], Model], config: Any, model: nn.Module) -> Model:
    """A model of another class, such as the reference's, with the weights of a student's own."""
    with torch.device("meta"):
        wanted = build(config)
    names = dict(wanted.named_parameters())
    twins = dict(wanted.named_parameters(remove_duplicate=False)).keys() - names
    every = dict(model.named_parameters(remove_duplicate=False))  # a layer may have two names
    known = {id(weight) for name, weight in every.items() if name in names}
    weights = {name: x for name, x in every.items() if name in names or id(x) not in known}
    if untied := sorted(weights.keys() & twins):
        raise CheckpointError(f"This model's {untied[0]} should be tied to its embedding.")
    return rebuild(build, config, weights)
