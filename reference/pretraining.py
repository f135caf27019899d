"""Examples from a text, the optimiser, large batches, and a fair score (lesson 17)."""

import math

import torch
from torch import Tensor, nn


def windows(ids: Tensor, context: int, stride: int) -> tuple[Tensor, Tensor]:
    """A text's inputs and labels: a window of `context` tokens after every `stride` tokens."""
    count = max(0, (len(ids) - 1 - context) // stride + 1)
    starts = stride * torch.arange(count, device=ids.device)  # (windows,)
    places = starts[:, None] + torch.arange(context, device=ids.device)  # (windows, context)
    return ids[places], ids[places + 1]


def adamw_step(
    weight: Tensor,
    grad: Tensor,
    mean: Tensor,
    square: Tensor,
    step: int,
    lr: float,
    betas: tuple[float, float] = (0.9, 0.999),
    eps: float = 1e-8,
    weight_decay: float = 0.01,
) -> tuple[Tensor, Tensor, Tensor]:
    """The new weight, and the new running means of the gradient and of its square.

    Steps count from 1.
    """
    beta1, beta2 = betas
    mean = beta1 * mean + (1 - beta1) * grad
    square = beta2 * square + (1 - beta2) * grad**2
    # Both began at zero, so in the first steps they are too small.
    unbiased_mean = mean / (1 - beta1**step)
    unbiased_square = square / (1 - beta2**step)
    direction = unbiased_mean / (unbiased_square.sqrt() + eps)
    return weight * (1 - lr * weight_decay) - lr * direction, mean, square


def accumulate(model: nn.Module, inputs: Tensor, labels: Tensor, rows: int) -> float:
    """Give the parameters the gradient of the whole batch's mean loss, and return that loss.

    The model sees at most `rows` rows at once. A label of -100 does not count.
    """
    model.zero_grad()
    counted = (labels != -100).sum()
    total = 0.0
    for some_inputs, some_labels in zip(inputs.split(rows), labels.split(rows), strict=True):
        logits = model(some_inputs).flatten(0, 1)  # (rows * time, vocab)
        summed = nn.functional.cross_entropy(logits, some_labels.flatten(), reduction="sum")
        loss = summed / counted
        loss.backward()  # adds to the gradients, and frees this group's activations
        total += loss.item()
    return total


def bits_per_byte(logits: Tensor, labels: Tensor, tokens: list[bytes]) -> float:
    """The loss in bits for each byte of text. A special token has no bytes, and does not count."""
    sizes = torch.tensor([len(token) for token in tokens], device=labels.device)
    label_sizes = sizes[labels]  # (batch, time)
    log_probs = logits.float().log_softmax(dim=-1)  # (batch, time, vocab)
    nats = -log_probs.gather(-1, labels[..., None])[..., 0]  # (batch, time)
    return (nats[label_sizes > 0].sum() / label_sizes.sum()).item() / math.log(2)
