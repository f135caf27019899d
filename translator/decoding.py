"""Tuned greedy decoding and beam search. Both give each sentence's ids, without <end>."""

import math

import torch
from torch import Tensor

from translator.stepper import Prepared, Stepper
from translator.tokenizers import BOS_ID, EOS_ID

ALPHA = 1.0  # the length penalty


def likeliest(logits: Tensor) -> Tensor:
    if logits.is_cpu and logits.dtype == torch.float32:  # NumPy's is vectorised: 20 times faster
        return torch.from_numpy(logits.numpy().argmax(-1))
    return logits.argmax(-1)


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
        tokens = likeliest(stepper.step(tokens))
        for sentence, token in zip(sentences, tokens.tolist(), strict=True):
            if sentence in running:
                if token != EOS_ID:
                    outputs[sentence].append(token)
                if token == EOS_ID or stepper.time == limits[sentence]:
                    running.remove(sentence)
    return outputs


@torch.inference_mode()
def beam_search(
    prepared: Prepared, source: Tensor, limits: list[int], beams: int, alpha: float = ALPHA
) -> list[list[int]]:
    """`reference.beam_search`, for all sentences at once.

    A hypothesis that ends gives up its place in the beam, and scores its log-probability over
    length ** alpha. A sentence is done when no live hypothesis could still beat the best one.
    """
    stepper = Stepper(prepared, source, max(limits), beams)
    count, device = len(limits), source.device
    outputs: list[list[int]] = [[] for _ in limits]
    sentences, limit = torch.arange(count, device=device), source.new_tensor(limits)
    ranks, places = torch.arange(beams, device=device), source.new_full((count,), beams)
    history = source.new_full((count, beams, 1), BOS_ID)
    scores = torch.where(ranks == 0, 0.0, -math.inf).repeat(count, 1)  # one hypothesis at first
    best = torch.full((count,), -math.inf, device=device)
    while True:
        log_probs = stepper.step(history[:, :, -1].flatten()).float().log_softmax(-1)
        vocab = log_probs.size(-1)
        totals = log_probs.view(-1, beams, vocab).add_(scores[:, :, None])
        scores, choices = totals.flatten(1).topk(beams)  # (sentences, beams)
        scores.masked_fill_(ranks >= places[:, None], -math.inf)
        each = torch.arange(len(sentences), device=device)[:, None]
        parents, tokens = choices // vocab, choices % vocab
        history = torch.cat([history[each, parents], tokens[:, :, None]], dim=2)

        ended = ((tokens == EOS_ID) | (limit[:, None] == stepper.time)) & scores.isfinite()
        ending, ender = (scores.masked_fill(~ended, -math.inf) / stepper.time**alpha).max(dim=1)
        better = ending > best
        winners = history[better, ender[better], 1:].tolist()
        for sentence, ids in zip(sentences[better].tolist(), winners, strict=True):
            outputs[sentence] = ids[:-1] if ids[-1] == EOS_ID else ids
        best, places = best.maximum(ending), places - ended.sum(dim=1)
        scores.masked_fill_(ended, -math.inf)

        going = (scores.amax(dim=1) / limit**alpha > best).nonzero()[:, 0]
        if len(going) == 0:
            return outputs
        rows = (each * beams + parents)[going].flatten()
        stepper.keep(rows, going if len(going) < len(sentences) else None)
        sentences, limit, places, history, scores, best = (
            x[going] for x in (sentences, limit, places, history, scores, best)
        )
