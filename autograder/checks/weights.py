"""Giving two modules the same weights, by name and never by seed."""

from collections import defaultdict
from collections.abc import Iterable

import torch
from numpy.random import Generator
from torch import Tensor, nn

from autograder.checks.outcome import Refusal


def weights_of(module: nn.Module) -> dict[str, Tensor]:
    """Parameters under every name that they have: a shared one appears more than once."""
    return dict(module.named_parameters(remove_duplicate=False))


def randomise(module: nn.Module, rng: Generator) -> nn.Module:
    """Move every parameter off its starting value, where ones and zeros would hide a mistake."""
    for name, weight in module.named_parameters():
        noise = torch.from_numpy(rng.standard_normal(weight.shape))
        if weight.dim() > 1:
            weight.data.copy_(noise / weight.size(-1) ** 0.5)
        else:
            weight.data.copy_(0.3 * noise + name.endswith("weight"))
    return module


def copy_weights(wanted: dict[str, Tensor], module: nn.Module) -> None:
    """Load `wanted` into `module`, or refuse with the way in which its parameters differ."""
    every = weights_of(module)
    found = {name: weight for name, weight in every.items() if name in wanted}
    missing = [name for name in wanted if name not in found]
    known = set(map(id, found.values()))  # a second name for one of these is only an alias
    extra = sorted(name for name, weight in every.items() if id(weight) not in known)
    faults = []
    if missing:
        faults.append(f"Your module lacks {_listed(missing)}. Parameters are matched by name.")
    if extra:
        faults.append(f"Your module has {_listed(extra)}, which the exercise does not have.")
    if faults:
        raise Refusal(" ".join(faults), extra or missing)
    for name, weight in wanted.items():
        if found[name].shape != weight.shape:
            shapes = f"{tuple(found[name].shape)}, and should have {tuple(weight.shape)}"
            raise Refusal(f"The parameter `{name}` has shape {shapes}.", [name])
    if tied := _shared(found) - _shared(wanted):
        raise Refusal(f"One tensor serves as {_listed(min(tied))}. Each needs its own.", min(tied))
    if untied := _shared(wanted) - _shared(found):
        raise Refusal(f"One tensor should serve as {_listed(min(untied))}.")
    for name, weight in wanted.items():
        found[name].data.copy_(weight.data)


def _shared(weights: dict[str, Tensor]) -> set[tuple[str, ...]]:
    names = defaultdict(list)
    for name, weight in weights.items():
        names[weight.data_ptr()].append(name)
    return {tuple(sorted(group)) for group in names.values() if len(group) > 1}


def _listed(names: Iterable[str], most: int = 4) -> str:
    quoted = [f"`{name}`" for name in names]
    more = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return f"the parameter{'s' * (len(quoted) > 1)} {', '.join(quoted[:most])}{more}"
