"""Answers to lesson 11: model-written and model-labelled."""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch.nn.utils.rnn import pad_sequence

from reference import evaluating, pad_batch, softmax
from tests.bank.labels import right, wrong


@right("greedy_decode")
def greedy_into_buffer(model, source, bos_id, eos_id, pad_id, max_length):
    was_training = model.training
    model.eval()
    try:
        with torch.no_grad():
            enc = model.encode(source)
            ys = source.new_full((len(source), max_length + 1), pad_id)
            ys[:, 0] = bos_id
            unfinished = torch.ones_like(source[:, 0])
            t = 0
            while t < max_length and unfinished.max() > 0:
                t += 1
                _, word = model.decode(ys[:, :t], enc, source)[:, -1].max(dim=1)
                ys[:, t] = word * unfinished + pad_id * (1 - unfinished)
                unfinished = unfinished * word.ne(eos_id).long()
            return ys[:, 1 : t + 1]
    finally:
        model.train(was_training)


@right("greedy_decode")
def greedy_with_lists(model, source, bos_id, eos_id, pad_id, max_length):
    rows = [[bos_id] for _ in range(source.shape[0])]
    ended = set()
    with evaluating(model):
        memory = model.encode(source)
        for _ in range(max_length):
            prefix = torch.tensor(rows, device=source.device)
            choices = model.decode(prefix, memory, source)[:, -1, :].argmax(-1).tolist()
            for i, token in enumerate(choices):
                rows[i].append(pad_id if i in ended else token)
                if token == eos_id:
                    ended.add(i)
            if len(ended) == len(rows):
                break
    return torch.tensor([row[1:] for row in rows], dtype=torch.long, device=source.device)


@wrong("greedy_decode", unlisted="forgets which rows ended earlier: only the newest token counts")
def greedy_forgets_finished(model, source, bos_id, eos_id, pad_id, max_length):
    with evaluating(model):
        memory = model.encode(source)
        ys = torch.full((source.size(0), 1), bos_id, device=source.device)
        done = torch.zeros(source.size(0), dtype=torch.bool, device=source.device)
        for _ in range(max_length):
            logits = model.decode(ys, memory, source)
            next_word = logits[:, -1].argmax(dim=-1)
            next_word = next_word.masked_fill(done, pad_id)
            ys = torch.cat([ys, next_word.unsqueeze(1)], dim=1)
            done = next_word == eos_id  # wrong
            if done.all():
                break
    return ys[:, 1:]


@wrong("greedy_decode", unlisted="a bare squeeze removes the batch axis of a batch of one")
def greedy_squeezes_batch(model, source, bos_id, eos_id, pad_id, max_length):
    n, device = source.size(0), source.device
    with evaluating(model):
        encoded = model.encode(source)
        generated = torch.full((n, 1), bos_id, dtype=torch.long, device=device)
        finished = torch.zeros(n, dtype=torch.bool, device=device)
        for _ in range(max_length):
            last = model.decode(generated, encoded, source)[:, -1:, :]
            token = last.argmax(dim=-1).squeeze()  # wrong
            token[finished] = pad_id
            finished |= token == eos_id
            generated = torch.cat((generated, token[:, None]), dim=1)
            if finished.all():
                break
    return generated[:, 1:]


@wrong("greedy_decode", unlisted="counts <start> towards max_length, and leaves it in the result")
def greedy_counts_start(model, source, bos_id, eos_id, pad_id, max_length):
    with evaluating(model):
        encoder_output = model.encode(source)
        decoder_input = torch.full_like(source[:, :1], bos_id)
        alive = torch.ones_like(decoder_input, dtype=torch.bool)
        while decoder_input.size(1) < max_length and alive.any():  # wrong
            out = model.decode(decoder_input, encoder_output, source)
            best = torch.argmax(out[:, -1], dim=-1, keepdim=True)
            best = torch.where(alive, best, pad_id)
            alive = alive & (best != eos_id)
            decoder_input = torch.cat([decoder_input, best], dim=1)
        return decoder_input  # wrong


@wrong("greedy_decode", unlisted="encodes before eval mode begins, with dropout and gradients on")
def greedy_encodes_outside(model, source, bos_id, eos_id, pad_id, max_length):
    batch = source.shape[0]
    memory = model.encode(source)  # wrong
    columns = [source.new_full((batch,), bos_id)]
    over = source.new_zeros(batch).bool()
    with evaluating(model):
        for _ in range(max_length):
            scores = model.decode(torch.stack(columns, dim=1), memory, source)[:, -1]
            columns.append(scores.argmax(1).masked_fill(over, pad_id))
            over = over.logical_or(columns[-1].eq(eos_id))
            if over.all():
                break
    return torch.stack(columns[1:], dim=1)


@right("filter_logits")
def filter_with_shifted_mask(logits, temperature=1.0, top_k=None, top_p=None):
    scores = logits / temperature
    if top_k is not None:
        indices_to_remove = scores < torch.topk(scores, top_k)[0][..., -1, None]
        scores = scores.masked_fill(indices_to_remove, -float("inf"))
    if top_p is not None and top_p < 1.0:
        sorted_logits, sorted_indices = torch.sort(scores, descending=True)
        cumulative_probs = sorted_logits.softmax(dim=-1).cumsum(dim=-1)
        sorted_to_remove = cumulative_probs >= top_p
        sorted_to_remove[..., 1:] = sorted_to_remove[..., :-1].clone()
        sorted_to_remove[..., 0] = False
        indices_to_remove = sorted_to_remove.scatter(1, sorted_indices, sorted_to_remove)
        scores = scores.masked_fill(indices_to_remove, -float("inf"))
    return scores


def survivors(row, top_k, top_p):
    ranked = sorted(range(len(row)), key=lambda i: row[i], reverse=True)[:top_k]
    if top_p is None or top_p >= 1:
        return ranked
    exps = [math.exp(row[i] - row[ranked[0]]) for i in ranked]
    whole, total, kept = sum(exps), 0.0, []
    for token, e in zip(ranked, exps, strict=True):
        kept.append(token)
        total += e / whole
        if total >= top_p:
            break
    return kept


@right("filter_logits")
def filter_row_by_row(logits, temperature=1.0, top_k=None, top_p=None):
    scaled = logits / temperature
    keep = torch.zeros_like(scaled, dtype=torch.bool)
    for b, row in enumerate(scaled.tolist()):
        for token in survivors(row, top_k, top_p):
            keep[b, token] = True
    return torch.where(keep, scaled, torch.full_like(scaled, -math.inf))


@wrong("filter_logits", unlisted="top-p drops the token that crosses p, unless it is the first")
def filter_drops_crossing_token(logits, temperature=1.0, top_k=None, top_p=None):
    out = logits / temperature
    if top_k is not None:
        v, _ = torch.topk(out, min(top_k, out.size(-1)))
        out = out.masked_fill(out < v[:, [-1]], -math.inf)
    if top_p is not None:
        ordered, order = out.sort(dim=-1, descending=True)
        running = torch.cumsum(softmax(ordered, dim=-1), dim=-1)
        drop = running > top_p  # wrong
        drop[:, 0] = False
        out = out.masked_fill(drop.gather(-1, order.argsort(dim=-1)), -math.inf)
    return out


@wrong("filter_logits", unlisted="undoes the sort with gather, which applies the order once more")
def filter_unsorts_with_gather(logits, temperature=1.0, top_k=None, top_p=None):
    logits = logits / temperature
    if top_k is not None:
        values, index = logits.topk(top_k, dim=-1)
        logits = torch.full_like(logits, float("-inf")).scatter(-1, index, values)
    if top_p is not None:
        sorted_logits, sorted_idx = torch.sort(logits, dim=-1, descending=True)
        probs = F.softmax(sorted_logits, dim=-1)
        before = probs.cumsum(dim=-1) - probs
        sorted_logits = sorted_logits.masked_fill(before >= top_p, float("-inf"))
        logits = sorted_logits.gather(-1, sorted_idx)  # wrong
    return logits


@wrong("filter_logits", unlisted="at temperature 1 nothing is copied, so the input is overwritten")
def filter_writes_into_input(logits, temperature=1.0, top_k=None, top_p=None):
    if temperature != 1.0:  # wrong
        logits = logits / temperature
    if top_k is not None:
        kth = torch.topk(logits, top_k).values[:, -1:]
        logits[logits < kth] = -float("inf")  # wrong
    if top_p is not None:
        probs, order = logits.softmax(-1).sort(-1, descending=True)
        remove = probs.cumsum(-1) - probs >= top_p
        logits[remove.scatter(1, order, remove)] = -float("inf")  # wrong
    return logits


@wrong("filter_logits", unlisted="top-p uses the probabilities from before top-k")
def filter_nucleus_ignores_top_k(logits, temperature=1.0, top_k=None, top_p=None):
    z = logits / temperature
    ranked, order = z.sort(dim=1, descending=True)
    drop = torch.zeros_like(ranked, dtype=torch.bool)
    if top_k is not None:
        drop[:, top_k:] = True
    if top_p is not None:
        p = ranked.softmax(dim=1)  # wrong
        drop = drop | (p.cumsum(dim=1) - p >= top_p)
    return z.masked_fill(torch.zeros_like(drop).scatter(1, order, drop), -math.inf)


@dataclass
class Hypothesis:
    tokens: list
    log_prob: float

    def score(self, alpha):
        return self.log_prob / len(self.tokens) ** alpha


@right("beam_search")
def beam_with_hypothesis_class(
    model, source, bos_id, eos_id, pad_id, max_length, width=4, alpha=0.6
):
    winners = []
    with evaluating(model):
        for sentence in source.split(1):
            memory = model.encode(sentence)
            live, ended = [Hypothesis([], 0.0)], []
            for _ in range(max_length):
                candidates = []
                for hyp in live:
                    prefix = torch.tensor([[bos_id, *hyp.tokens]], device=source.device)
                    log_probs = model.decode(prefix, memory, sentence)[0, -1].log_softmax(-1)
                    for token, log_prob in enumerate(log_probs.tolist()):
                        candidates.append(Hypothesis([*hyp.tokens, token], hyp.log_prob + log_prob))
                candidates.sort(key=lambda h: h.log_prob, reverse=True)
                kept = candidates[: width - len(ended)]
                ended += [h for h in kept if h.tokens[-1] == eos_id]
                live = [h for h in kept if h.tokens[-1] != eos_id]
                if not live:
                    break
            winners.append(max(ended + live, key=lambda h: h.score(alpha)))
    tokens = pad_batch([h.tokens for h in winners], pad_id).to(source.device)
    return tokens, torch.tensor([h.score(alpha) for h in winners], device=source.device)


@right("beam_search")
def beam_with_flat_topk(model, source, bos_id, eos_id, pad_id, max_length, width=4, alpha=0.6):
    best_seqs, best_scores = [], []
    with evaluating(model):
        memories = model.encode(source)
        for src, memory in zip(source, memories, strict=True):
            seqs = src.new_full((1, 1), bos_id)
            totals = memory.new_zeros(1)
            complete, complete_scores = [], []
            k = width
            for step in range(1, max_length + 1):
                n = seqs.size(0)
                logits = model.decode(seqs, memory.expand(n, -1, -1), src.expand(n, -1))[:, -1]
                vocab = logits.size(-1)
                totals, flat = (totals[:, None] + F.log_softmax(logits, dim=1)).flatten().topk(k)
                words = flat % vocab
                seqs = torch.cat([seqs[flat // vocab], words[:, None]], dim=1)
                stops = (words == eos_id) | (step == max_length)
                complete.extend(seqs[stops][:, 1:])
                complete_scores.extend(totals[stops] / step**alpha)
                seqs, totals = seqs[~stops], totals[~stops]
                k = len(seqs)
                if k == 0:
                    break
            i = int(torch.stack(complete_scores).argmax())
            best_seqs.append(complete[i])
            best_scores.append(complete_scores[i])
    return pad_sequence(best_seqs, batch_first=True, padding_value=pad_id), torch.stack(best_scores)


@wrong("beam_search", unlisted="the length in the penalty counts <start>")
def beam_length_counts_start(model, source, bos_id, eos_id, pad_id, max_length, width=4, alpha=0.6):
    results, scores = [], []
    with evaluating(model):
        for b in range(source.size(0)):
            src = source[b : b + 1]
            memory = model.encode(src)
            beams, finished = [(0.0, [bos_id])], []
            for _ in range(max_length):
                expanded = []
                for total, seq in beams:
                    logits = model.decode(src.new_tensor([seq]), memory, src)
                    values, ids = F.log_softmax(logits[0, -1], dim=-1).topk(width)
                    for value, token in zip(values.tolist(), ids.tolist(), strict=True):
                        expanded.append((total + value, [*seq, token]))
                beams = []
                for total, seq in sorted(expanded, reverse=True)[: width - len(finished)]:
                    (finished if seq[-1] == eos_id else beams).append((total, seq))
                if not beams:
                    break
            ranked = [(total / len(seq) ** alpha, seq) for total, seq in finished + beams]  # wrong
            score, seq = max(ranked)
            results.append(seq[1:])
            scores.append(score)
    return pad_batch(results, pad_id).to(source.device), torch.tensor(scores, device=source.device)


def search_one_at_full_width(model, src, bos_id, eos_id, max_length, width):
    memory = model.encode(src)
    live, done = [([], 0.0)], []
    for _ in range(max_length):
        pool = []
        for words, logp in live:
            ys = torch.tensor([[bos_id, *words]], device=src.device)
            row = torch.log_softmax(model.decode(ys, memory, src)[0, -1], dim=0).tolist()
            pool += [([*words, v], logp + row[v]) for v in range(len(row))]
        pool.sort(key=lambda pair: -pair[1])
        top = pool[:width]  # wrong
        done += [pair for pair in top if pair[0][-1] == eos_id]
        live = [pair for pair in top if pair[0][-1] != eos_id]
        if len(live) == 0:
            break
    return done + live


@wrong("beam_search", unlisted="the beam stays at full width after a hypothesis has ended")
def beam_never_narrows(model, source, bos_id, eos_id, pad_id, max_length, width=4, alpha=0.6):
    outputs, scores = [], []
    with evaluating(model):
        for row in source:
            found = search_one_at_full_width(model, row[None], bos_id, eos_id, max_length, width)
            words, logp = max(found, key=lambda pair: pair[1] / len(pair[0]) ** alpha)
            outputs.append(words)
            scores.append(logp / len(words) ** alpha)
    return pad_batch(outputs, pad_id).to(source.device), torch.tensor(scores).to(source.device)


@wrong("beam_search", unlisted="starts with width equal hypotheses, which all choose the same")
def beam_starts_with_copies(model, source, bos_id, eos_id, pad_id, max_length, width=4, alpha=0.6):
    device = source.device
    sentences, finals = [], []
    with evaluating(model):
        for i in range(len(source)):
            src = source[i].unsqueeze(0)
            enc = model.encode(src)
            seqs = torch.full((width, 1), bos_id, device=device)  # wrong
            top_scores = torch.zeros(len(seqs), device=device)  # wrong
            pool = []
            for _ in range(max_length):
                s = len(seqs)
                out = model.decode(seqs, enc.repeat(s, 1, 1), src.repeat(s, 1))
                scores = top_scores.unsqueeze(1) + out[:, -1].log_softmax(dim=-1)
                top_scores, top_words = scores.reshape(-1).topk(width - len(pool))
                parents = torch.div(top_words, scores.size(1), rounding_mode="floor")
                next_words = top_words % scores.size(1)
                seqs = torch.cat([seqs[parents], next_words.unsqueeze(1)], dim=1)
                end = next_words == eos_id
                pool += zip(seqs[end][:, 1:].tolist(), top_scores[end].tolist(), strict=True)
                seqs, top_scores = seqs[~end], top_scores[~end]
                if len(seqs) == 0:
                    break
            pool += zip(seqs[:, 1:].tolist(), top_scores.tolist(), strict=True)
            score, ids = max((total / len(ids) ** alpha, ids) for ids, total in pool)
            sentences.append(ids)
            finals.append(score)
    return pad_batch(sentences, pad_id).to(device), torch.tensor(finals, device=device)


@wrong("beam_search", unlisted="adds raw logits, and lets live hypotheses win only if none ended")
def beam_logits_and_ended_only(
    model, source, bos_id, eos_id, pad_id, max_length, width=4, alpha=0.6
):
    def normalised(hyp):
        return hyp["sum"] / len(hyp["ids"]) ** alpha

    best = []
    with evaluating(model):
        memory = model.encode(source)
        for n in range(source.shape[0]):
            active, completed, steps = [{"ids": [], "sum": 0.0}], [], 0
            while active and steps < max_length:
                steps += 1
                options = []
                for hyp in active:
                    tgt = torch.tensor([[bos_id] + hyp["ids"]], device=source.device)
                    out = model.decode(tgt, memory[n : n + 1], source[n : n + 1])
                    log_probs = out[0, -1]  # wrong
                    for token, value in enumerate(log_probs.tolist()):
                        options.append({"ids": hyp["ids"] + [token], "sum": hyp["sum"] + value})
                options = sorted(options, key=lambda h: -h["sum"])[: width - len(completed)]
                completed.extend(h for h in options if h["ids"][-1] == eos_id)
                active = [h for h in options if h["ids"][-1] != eos_id]
            finalists = completed if completed else active  # wrong
            best.append(max(finalists, key=normalised))
    tokens = pad_batch([h["ids"] for h in best], pad_id).to(source.device)
    return tokens, torch.tensor([normalised(h) for h in best], device=source.device)
