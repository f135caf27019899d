"""Tests that find a model's faults from the outside, with no training (lesson 13).

Each takes a batch of two or more sentences that hold no padding, and whose words all differ.
"""

import torch
from torch import Tensor, nn

ROUNDING = 1e-4  # logits that move by less than this have not changed


def leaks_future(model: nn.Module, source: Tensor, decoder_input: Tensor) -> bool:
    """Whether a token of the decoder's input can change the logits at an earlier position."""
    model.eval()
    before = model(source, decoder_input)  # (batch, target, vocab)
    for position in range(1, decoder_input.size(1)):
        changed = decoder_input.clone()
        changed[:, position] = decoder_input[:, position].roll(1)  # another sentence's word
        after = model(source, changed)
        if (after - before)[:, :position].abs().max() > ROUNDING:
            return True
    return False


def leaks_padding(model: nn.Module, source: Tensor, decoder_input: Tensor) -> bool:
    """Whether padding after the source changes the logits."""
    model.eval()
    padded = torch.cat([source, torch.full_like(source, model.config.pad_id)], dim=1)  # type: ignore[union-attr, arg-type]
    change = model(padded, decoder_input) - model(source, decoder_input)
    return bool(change.abs().max() > ROUNDING)


def ignores_source(model: nn.Module, source: Tensor, decoder_input: Tensor) -> bool:
    """Whether the logits stay as they are when every word of the source is replaced."""
    model.eval()
    others = source.roll(1, dims=0)  # each row gets another row's source
    change = model(others, decoder_input) - model(source, decoder_input)
    return bool(change.abs().max() <= ROUNDING)


def find_faults(model: nn.Module, source: Tensor, decoder_input: Tensor) -> set[str]:
    """Which of "future", "padding", "source" and "order" are wrong with a model."""
    model.eval()
    faults = set()
    if leaks_future(model, source, decoder_input):
        faults.add("future")
    if leaks_padding(model, source, decoder_input):
        faults.add("padding")
    change = model(source.flip(1), decoder_input) - model(source, decoder_input)
    if ignores_source(model, source, decoder_input):
        faults.add("source")  # it ignores the order too, but that tells nothing more
    elif change.abs().max() <= ROUNDING:
        faults.add("order")
    return faults
