"""From logits to a sentence, one token at a time (lesson 11)."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from reference.dot_product import softmax
from reference.model import Transformer


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Switch dropout and gradients off, and put the model's mode back afterwards."""
    was_training = model.training
    model.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        model.train(was_training)


def greedy_decode(
    model: Transformer, source: Tensor, bos_id: int, eos_id: int, pad_id: int, max_length: int
) -> Tensor:
    """Append each row's likeliest next token, until every row has ended."""
    with evaluating(model):
        memory = model.encode(source)  # (batch, source, d_model)
        tokens = torch.full_like(source[:, :1], bos_id)  # (batch, 1)
        ended = torch.zeros_like(source[:, 0], dtype=torch.bool)  # (batch,)
        for _ in range(max_length):
            logits = model.decode(tokens, memory, source)[:, -1]  # (batch, vocab)
            chosen = logits.argmax(dim=-1).masked_fill(ended, pad_id)  # (batch,)
            tokens = torch.cat([tokens, chosen[:, None]], dim=1)
            ended = ended | (chosen == eos_id)
            if ended.all():
                break
    return tokens[:, 1:]  # (batch, longest)


def filter_logits(
    logits: Tensor, temperature: float = 1.0, top_k: int | None = None, top_p: float | None = None
) -> Tensor:
    """Apply the temperature, then top-k, then top-p. A dropped token's logit is -inf."""
    if temperature == 0:  # greedy decoding: only the likeliest token is left
        temperature, top_k = 1.0, 1
    logits = logits / temperature  # (batch, vocab)
    if top_k is not None and top_k <= logits.size(-1):  # a larger k keeps every token
        smallest_kept = logits.topk(top_k).values[:, -1:]  # (batch, 1)
        logits = logits.masked_fill(logits < smallest_kept, -math.inf)
    if top_p is not None:
        ranked, order = softmax(logits, dim=-1).sort(descending=True)
        mass_before = ranked.cumsum(dim=-1) - ranked
        dropped = (mass_before >= top_p).gather(-1, order.argsort())  # back in vocabulary order
        logits = logits.masked_fill(dropped, -math.inf)
    return logits
