"""Tuned greedy decoding and beam search. Both give each sentence's ids, without <end>."""

import math

import torch
from torch import Tensor

from translator.stepper import Prepared, Stepper
from translator.tokenizers import BOS_ID, EOS_ID

LENGTH_PENALTY = 1.0


@torch.inference_mode()
def greedy(prepared: Prepared, source: Tensor, limits: list[int]) -> list[list[int]]:
    """Take the likeliest token at each step. Sentence i gets at most `limits[i]` steps."""
    stepper = Stepper(prepared, source, max(limits))
    outputs: list[list[int]] = [[] for _ in limits]
    sentences = list(range(len(limits)))  # which one each row is
    running = set(sentences)
    tokens = source.new_full((len(limits),), BOS_ID)
    while running:
        if len(running) <= 0.75 * len(sentences):  # enough rows have ended to be worth dropping
            kept = [row for row, sentence in enumerate(sentences) if sentence in running]
            rows = source.new_tensor(kept)
            stepper.keep(rows, rows)
            tokens, sentences = tokens[rows], [sentences[row] for row in kept]
        tokens = stepper.step(tokens).argmax(-1)
        for sentence, token in zip(sentences, tokens.tolist(), strict=True):
            if sentence in running:
                if token != EOS_ID:
                    outputs[sentence].append(token)
                if token == EOS_ID or stepper.time == limits[sentence]:
                    running.remove(sentence)
    return outputs


@torch.inference_mode()
def beam_search(
    prepared: Prepared,
    source: Tensor,
    limits: list[int],
    beams: int,
    penalty: float = LENGTH_PENALTY,
) -> list[list[int]]:
    """Follow the `beams` likeliest beginnings of each sentence, and return the best ending.

    An ending scores its log-probability over length ** penalty. A sentence is done when no
    beginning scores as well, at its present length, as the best ending does.
    """
    stepper = Stepper(prepared, source, max(limits), beams)
    count, device = len(limits), source.device
    outputs: list[list[int]] = [[] for _ in limits]
    sentences, limit = torch.arange(count, device=device), source.new_tensor(limits)
    history = source.new_full((count, beams, 1), BOS_ID)
    scores = torch.full((count, beams), -math.inf, device=device)
    scores[:, 0] = 0  # the beams start alike, so only one counts
    best = torch.full((count,), -math.inf, device=device)
    while len(sentences):
        logits = stepper.step(history[:, :, -1].flatten())
        totals = logits.float().log_softmax(-1).view(*scores.shape, -1).add_(scores[:, :, None])
        vocab, divisor = totals.size(-1), stepper.time**penalty
        endings, ender = totals[:, :, EOS_ID].max(dim=1)  # (sentences,)
        totals[:, :, EOS_ID] = -math.inf
        scores, choices = totals.flatten(1).topk(beams)  # (sentences, beams)

        # An ending counts only if it would have been among the beams.
        better = (endings >= scores[:, -1]) & (endings / divisor > best)
        best = torch.where(better, endings / divisor, best)
        ended = history[better, ender[better], 1:]
        for sentence, ids in zip(sentences[better].tolist(), ended.tolist(), strict=True):
            outputs[sentence] = ids

        each = torch.arange(len(sentences), device=device)[:, None]
        parents = choices // vocab
        history = torch.cat([history[each, parents], (choices % vocab)[:, :, None]], dim=2)
        cut_off = (limit == stepper.time) & best.isneginf()
        for sentence, ids in zip(
            sentences[cut_off].tolist(), history[cut_off, 0, 1:].tolist(), strict=True
        ):
            outputs[sentence] = ids

        going = ((scores[:, 0] / divisor > best) & (limit > stepper.time)).nonzero()[:, 0]
        rows = (each * beams + parents)[going].flatten()
        stepper.keep(rows, going if len(going) < len(sentences) else None)
        sentences, limit, history, scores, best = (
            x[going] for x in (sentences, limit, history, scores, best)
        )
    return outputs
