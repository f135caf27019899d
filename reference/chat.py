"""A chat model's training: the template, and learning from preferences (lesson 22)."""

from collections.abc import Callable

import torch
from torch import Tensor


def chat_example(
    messages: list[dict[str, str]], encode: Callable[[str], list[int]], start_id: int, end_id: int
) -> tuple[Tensor, Tensor]:
    """A conversation's inputs and labels. Only what the assistant must write is a label."""
    ids: list[int] = []
    wanted: list[int] = []
    for message in messages:
        header = [start_id, *encode(message["role"] + "\n")]
        body = [*encode(message["content"]), end_id]  # apart from the header, so no merge crosses
        gap = encode("\n")
        learnt = body if message["role"] == "assistant" else [-100] * len(body)
        ids += header + body + gap
        wanted += [-100] * len(header) + learnt + [-100] * len(gap)
    return torch.tensor(ids[:-1]), torch.tensor(wanted[1:])  # (time,) twice


def dpo_loss(logits: Tensor, reference_logits: Tensor, labels: Tensor, beta: float = 0.1) -> Tensor:
    """Direct preference optimisation. In each pair, reply 0 was chosen and reply 1 rejected."""
    counts = labels != -100  # (batch, 2, time)
    picks = labels.masked_fill(~counts, 0)[..., None]  # (batch, 2, time, 1): -100 is no index

    def log_probability(scores: Tensor) -> Tensor:
        of_tokens = scores.log_softmax(dim=-1).gather(-1, picks)[..., 0]  # (batch, 2, time)
        return (of_tokens * counts).sum(dim=-1)  # (batch, 2)

    gain = log_probability(logits) - log_probability(reference_logits)  # (batch, 2)
    return -torch.nn.functional.logsigmoid(beta * (gain[:, 0] - gain[:, 1])).mean()
