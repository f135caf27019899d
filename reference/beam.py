"""Beam search: follow several translations at once, and keep the best (lesson 11)."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from reference.generation import evaluating
from reference.model import Transformer
from reference.tokens import pad_batch


class Hypothesis(NamedTuple):
    """A translation, whole or begun: its tokens without BOS, and their summed log-probability."""

    tokens: list[int]
    log_prob: float

    def score(self, alpha: float) -> float:
        """The log-probability after the length penalty. An EOS counts towards the length."""
        return self.log_prob / len(self.tokens) ** alpha


def beam_steps(
    model: Transformer, source: Tensor, bos_id: int, eos_id: int, max_length: int, width: int
) -> Iterator[list[Hypothesis]]:
    """The beam of one sentence, (1, source), after each step: `width` hypotheses, or fewer.

    Those that ended earlier come first. They keep their places, and the likeliest extensions of
    the others fill the rest, in order. It stops when all have ended, or after `max_length` steps.
    """
    with evaluating(model):
        memory = model.encode(source)  # (1, source, d_model)
    ended: list[Hypothesis] = []
    live = [Hypothesis([], 0.0)]
    for _ in range(max_length):
        prefixes = torch.tensor([[bos_id, *h.tokens] for h in live], device=source.device)
        with evaluating(model):
            rows = len(live)
            logits = model.decode(prefixes, memory.repeat(rows, 1, 1), source.repeat(rows, 1))
        places = width - len(ended)
        log_probs = logits[:, -1].log_softmax(dim=-1)  # (live, vocab)
        best = log_probs.topk(min(places, log_probs.size(-1)))  # no others could win a place
        extensions = [
            Hypothesis([*h.tokens, token], h.log_prob + value)
            for row, h in enumerate(live)
            for token, value in zip(
                best.indices[row].tolist(), best.values[row].tolist(), strict=True
            )
        ]
        kept = sorted(extensions, key=lambda h: -h.log_prob)[:places]
        yield ended + kept
        ended = ended + [h for h in kept if h.tokens[-1] == eos_id]
        live = [h for h in kept if h.tokens[-1] != eos_id]
        if not live:
            break


def beam_search(
    model: Transformer,
    source: Tensor,
    bos_id: int,
    eos_id: int,
    pad_id: int,
    max_length: int,
    width: int = 4,
    alpha: float = 0.6,
) -> tuple[Tensor, Tensor]:
    """Each row's best hypothesis by log-probability / length ** alpha, and that score."""
    winners = []
    for sentence in source.split(1):  # (1, source)
        *_, beam = beam_steps(model, sentence, bos_id, eos_id, max_length, width)
        # A hypothesis that `max_length` cuts short competes with those that ended.
        winners.append(max(beam, key=lambda h: h.score(alpha)))
    tokens = pad_batch([h.tokens for h in winners], pad_id)  # (batch, longest)
    scores = torch.tensor([h.score(alpha) for h in winners])  # (batch,)
    return tokens.to(source.device), scores.to(source.device)
