"""The loss, the schedule and one update (lesson 10)."""

import torch
from torch import Tensor, nn

from reference.tokens import shift_right


def sequence_loss(logits: Tensor, labels: Tensor, pad_id: int, smoothing: float = 0.0) -> Tensor:
    """Cross-entropy: the negative log-likelihood, as a mean over the batch's real tokens."""
    return nn.functional.cross_entropy(
        logits.flatten(0, 1),  # (batch * time, vocab)
        labels.flatten(),  # (batch * time,)
        ignore_index=pad_id,
        label_smoothing=smoothing,
    )


def learning_rate(step: int, d_model: int, warmup: int) -> float:
    """Rise linearly for `warmup` steps, then fall as 1 / sqrt(step). Steps count from 1."""
    return d_model**-0.5 * min(step**-0.5, step * warmup**-1.5)


def train_step(
    model: nn.Module,
    optimizer: torch.optim.Optimizer,
    source: Tensor,
    labels: Tensor,
    bos_id: int,
    pad_id: int,
    clip: float = 1.0,
) -> float:
    """Make one teacher-forced update, and return the loss from before it."""
    model.train()
    optimizer.zero_grad()
    logits = model(source, shift_right(labels, bos_id))  # (batch, time, vocab)
    loss = sequence_loss(logits, labels, pad_id)
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), clip)
    optimizer.step()
    return loss.item()
