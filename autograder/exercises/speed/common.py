"""What the exercises of lesson 12 share."""

from collections import Counter

from torch import nn


def count_projected(module: nn.Module) -> Counter[str]:
    """From now on, how many positions go through each linear map of the module."""
    counts: Counter[str] = Counter()
    for name, linear in module.named_modules():
        if isinstance(linear, nn.Linear):
            linear.register_forward_hook(
                lambda _, __, output, name=name: counts.update({name: output[..., 0].numel()})
            )
    return counts
