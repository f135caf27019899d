"""Answers to lesson 11: model-written and model-labelled."""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch.nn.utils.rnn import pad_sequence

from reference import evaluating, pad_batch
from tests.bank.labels import right, wrong


@right("greedy_decode")
@torch.no_grad()
def greedy_with_unfinished_flags(model, source, bos_id, eos_id, pad_id, max_length):
    was_training = model.training
    model.eval()
    try:
        encoder_outputs = model.encode(source)
        input_ids = source.new_full((source.shape[0], 1), bos_id)
        unfinished = source.new_ones(source.shape[0])
        while input_ids.shape[1] <= max_length and unfinished.max() > 0:
            next_logits = model.decode(input_ids, encoder_outputs, source)[:, -1, :]
            next_tokens = torch.argmax(next_logits, dim=-1)
            next_tokens = next_tokens * unfinished + pad_id * (1 - unfinished)
            input_ids = torch.cat([input_ids, next_tokens[:, None]], dim=-1)
            unfinished = unfinished * (next_tokens != eos_id).long()
    finally:
        model.train(was_training)
    return input_ids[:, 1:]


@right("greedy_decode")
def greedy_into_a_table(model, source, bos_id, eos_id, pad_id, max_length):
    n = len(source)
    table = torch.full((n, max_length + 1), pad_id, dtype=torch.long, device=source.device)
    table[:, 0] = bos_id
    alive = torch.ones(n, dtype=torch.bool, device=source.device)
    used = 0
    with evaluating(model):
        memory = model.encode(source)
        for t in range(1, max_length + 1):
            _, word = model.decode(table[:, :t], memory, source)[:, -1].max(dim=1)
            table[:, t] = torch.where(alive, word, pad_id)
            alive = alive & (word != eos_id)
            used = t
            if not alive.any():
                break
    return table[:, 1 : used + 1]


@wrong(
    "greedy_decode", unlisted="forgets which rows ended earlier: done holds only this step's ends"
)
def greedy_forgetting_the_ended(model, source, bos_id, eos_id, pad_id, max_length):
    with evaluating(model):
        memory = model.encode(source)
        ys = torch.full((source.size(0), 1), bos_id, device=source.device)
        done = torch.zeros(source.size(0), dtype=torch.bool, device=source.device)
        for _ in range(max_length):
            logits = model.decode(ys, memory, source)
            nxt = logits[:, -1].argmax(-1)
            nxt = nxt.masked_fill(done, pad_id)
            ys = torch.cat([ys, nxt.unsqueeze(1)], dim=1)
            done = nxt == eos_id  # wrong
            if done.all():
                break
    return ys[:, 1:]


@wrong("greedy_decode", unlisted="counts <start> towards max_length, so it stops one token short")
def greedy_one_short(model, source, bos_id, eos_id, pad_id, max_length):
    batch_size = source.shape[0]
    with evaluating(model):
        enc = model.encode(source)
        ys = torch.ones(batch_size, 1).fill_(bos_id).to(source)
        finished = torch.zeros(batch_size, 1, dtype=torch.bool, device=source.device)
        for i in range(max_length - 1):  # wrong
            out = model.decode(ys, enc, source)
            next_word = out[:, -1:].argmax(dim=2)
            next_word[finished] = pad_id
            ys = torch.cat([ys, next_word], dim=1)
            finished |= next_word == eos_id
            if finished.all():
                break
        return ys[:, 1:]


@wrong("greedy_decode", unlisted="a bare squeeze removes the batch axis when there is one sentence")
def greedy_squeezing(model, source, bos_id, eos_id, pad_id, max_length):
    with evaluating(model):
        memory = model.encode(source)
        prefix = torch.full_like(source[:, :1], bos_id)
        ended = torch.zeros_like(source[:, 0], dtype=torch.bool)
        for step in range(max_length):
            last = model.decode(prefix, memory, source)[:, -1:, :].squeeze()  # wrong
            choice = last.argmax(dim=-1)
            ended_now = choice == eos_id
            choice = choice.unsqueeze(1).masked_fill(ended.unsqueeze(1), pad_id)
            prefix = torch.hstack([prefix, choice])
            ended = ended | ended_now
            if bool(ended.all()):
                break
    return prefix[:, 1:]


@wrong(
    "greedy_decode", unlisted="leaves the model in eval mode, and pads over each row's own <end>"
)
def greedy_losing_the_end(model, source, bos_id, eos_id, pad_id, max_length):
    model.eval()  # wrong
    device = source.device
    generated = torch.tensor([[bos_id]] * len(source), device=device)
    stopped = torch.tensor([False] * len(source), device=device)
    with torch.no_grad():
        memory = model.encode(source)
        for _ in range(max_length):
            token = model.decode(generated, memory, source)[:, -1].argmax(dim=-1)
            stopped = stopped | (token == eos_id)  # wrong
            token = token.masked_fill(stopped, pad_id)  # wrong
            generated = torch.cat((generated, token.view(-1, 1)), dim=1)
            if stopped.all():
                break
    return generated[:, 1:]


@right("filter_logits")
def top_k_top_p_filtering(logits, temperature=1.0, top_k=None, top_p=None):
    scores = logits / temperature
    if top_k is not None:
        values, indices = torch.topk(scores, top_k)
        scores = torch.full_like(scores, -math.inf).scatter(1, indices, values)
    if top_p is not None and top_p < 1.0:
        sorted_logits, sorted_indices = torch.sort(scores, descending=True)
        cumulative_probs = torch.cumsum(F.softmax(sorted_logits, dim=-1), dim=-1)
        to_remove = cumulative_probs >= top_p
        to_remove[..., 1:] = to_remove[..., :-1].clone()
        to_remove[..., 0] = False
        scores = scores.masked_fill(to_remove.scatter(1, sorted_indices, to_remove), -math.inf)
    return scores


def filter_one_row(row, top_k, top_p):
    ranked = row.argsort(descending=True)
    if top_k is not None:
        ranked = ranked[:top_k]
    if top_p is not None and top_p < 1:
        total, count = 0.0, 0
        for p in row[ranked].softmax(dim=0).tolist():
            total += p
            count += 1
            if total >= top_p:
                break
        ranked = ranked[:count]
    kept = torch.full_like(row, float("-inf"))
    kept[ranked] = row[ranked]
    return kept


@right("filter_logits")
def filter_row_by_row(logits, temperature=1.0, top_k=None, top_p=None):
    return torch.stack([filter_one_row(row / temperature, top_k, top_p) for row in logits])


@wrong("filter_logits", unlisted="drops the token that crosses p, unless it is the first")
def filter_dropping_the_crosser(logits, temperature=1.0, top_k=None, top_p=None):
    logits = logits / temperature
    if top_k is not None:
        v, _ = torch.topk(logits, min(top_k, logits.size(-1)))
        logits[logits < v[:, [-1]]] = -float("Inf")
    if top_p is not None:
        ordered, order = logits.sort(dim=-1, descending=True)
        running = ordered.softmax(dim=-1).cumsum(dim=-1)
        drop = running > top_p  # wrong
        drop[:, 0] = False
        logits = logits.masked_fill(drop.scatter(-1, order, drop), -float("Inf"))
    return logits


@wrong("filter_logits", unlisted="top-p removes every row's dropped tokens from all the rows")
def filter_across_rows(logits, temperature=1.0, top_k=None, top_p=None):
    out = logits.clone() / temperature
    if top_k is not None:
        indices_to_remove = out < torch.topk(out, top_k)[0][..., -1, None]
        out[indices_to_remove] = float("-inf")
    if top_p is not None:
        sorted_logits, sorted_indices = torch.sort(out, descending=True)
        probs = F.softmax(sorted_logits, dim=-1)
        sorted_to_remove = probs.cumsum(dim=-1) - probs >= top_p
        indices_to_remove = sorted_indices[sorted_to_remove]  # wrong
        out[:, indices_to_remove] = float("-inf")  # wrong
    return out


@wrong("filter_logits", unlisted="top-p uses probabilities from before top-k")
def filter_with_stale_probabilities(logits, temperature=1.0, top_k=None, top_p=None):
    scaled = logits / temperature
    ranked, index = torch.sort(scaled, dim=-1, descending=True)
    probs = torch.softmax(ranked, dim=-1)  # wrong
    if top_k is not None:
        rank = torch.arange(ranked.size(-1), device=ranked.device)
        ranked = ranked.masked_fill(rank >= top_k, -math.inf)
    if top_p is not None:
        before = torch.cumsum(probs, dim=-1) - probs  # wrong
        ranked = ranked.masked_fill(before >= top_p, -math.inf)
    return ranked.gather(-1, index.argsort(dim=-1))


@wrong("filter_logits", unlisted="undoes the sort with the sorting order, and not its inverse")
def filter_unsorted_wrongly(logits, temperature=1.0, top_k=None, top_p=None):
    x = logits / temperature
    if top_k is not None:
        kth = x.topk(top_k, dim=-1).values.min(dim=-1, keepdim=True).values
        x = torch.where(x >= kth, x, -math.inf)
    if top_p is None:
        return x
    s, idx = x.sort(dim=-1, descending=True)
    p = s.softmax(-1)
    keep_sorted = p.cumsum(-1) - p < top_p
    keep = keep_sorted.gather(-1, idx)  # wrong
    return torch.where(keep, x, -math.inf)


@dataclass
class Hypothesis:
    tokens: list
    logp: float


@right("beam_search")
def beam_with_hypothesis_objects(
    model, source, bos_id, eos_id, pad_id, max_length, width=4, alpha=0.6
):
    def score(hyp):
        return hyp.logp / len(hyp.tokens) ** alpha

    winners = []
    with evaluating(model):
        for src in source.split(1):
            memory = model.encode(src)
            live, ended = [Hypothesis([], 0.0)], []
            for _ in range(max_length):
                candidates = []
                for hyp in live:
                    prefix = torch.tensor([[bos_id] + hyp.tokens], device=source.device)
                    log_probs = model.decode(prefix, memory, src)[0, -1].log_softmax(-1)
                    for token, logp in enumerate(log_probs.tolist()):
                        candidates.append(Hypothesis(hyp.tokens + [token], hyp.logp + logp))
                candidates.sort(key=lambda hyp: -hyp.logp)
                kept = candidates[: width - len(ended)]
                ended += [hyp for hyp in kept if hyp.tokens[-1] == eos_id]
                live = [hyp for hyp in kept if hyp.tokens[-1] != eos_id]
                if not live:
                    break
            winners.append(max(ended + live, key=score))
    tokens = pad_batch([hyp.tokens for hyp in winners], pad_id).to(source.device)
    return tokens, torch.tensor([score(hyp) for hyp in winners], device=source.device)


def search_one_sentence(model, src, memory, bos_id, eos_id, max_length, k, alpha):
    seqs = src.new_full((1, 1), bos_id)
    top_scores = torch.zeros(1, device=src.device)
    complete, complete_scores = [], []
    for step in range(1, max_length + 1):
        n = seqs.size(0)
        logits = model.decode(seqs, memory.repeat(n, 1, 1), src.repeat(n, 1))[:, -1]
        scores = top_scores.unsqueeze(1) + F.log_softmax(logits, dim=1)
        vocab_size = scores.size(1)
        top_scores, top_words = scores.view(-1).topk(k)
        previous = torch.div(top_words, vocab_size, rounding_mode="floor")
        next_words = top_words % vocab_size
        seqs = torch.cat([seqs[previous], next_words.unsqueeze(1)], dim=1)
        over = (next_words == eos_id) | (step == max_length)
        complete.extend(seqs[over, 1:])
        complete_scores.extend(top_scores[over] / step**alpha)
        seqs, top_scores = seqs[~over], top_scores[~over]
        k = seqs.size(0)
        if k == 0:
            break
    best = int(torch.stack(complete_scores).argmax())
    return complete[best], complete_scores[best]


@right("beam_search")
def beam_with_tensors(model, source, bos_id, eos_id, pad_id, max_length, width=4, alpha=0.6):
    with evaluating(model):
        memory = model.encode(source)
        found = [
            search_one_sentence(
                model,
                source[i : i + 1],
                memory[i : i + 1],
                bos_id,
                eos_id,
                max_length,
                width,
                alpha,
            )
            for i in range(source.size(0))
        ]
    rows, scores = zip(*found)
    return pad_sequence(list(rows), batch_first=True, padding_value=pad_id), torch.stack(scores)


@wrong("beam_search", unlisted="the length in the penalty counts BOS")
def beam_counting_bos(model, source, bos_id, eos_id, pad_id, max_length, width=4, alpha=0.6):
    outputs, output_scores = [], []
    with evaluating(model):
        for b in range(source.shape[0]):
            src = source[b].unsqueeze(0)
            memory = model.encode(src)
            beams, finished = [([bos_id], 0.0)], []
            for _ in range(max_length):
                expanded = []
                for seq, total in beams:
                    logits = model.decode(src.new_tensor([seq]), memory, src)
                    top = F.log_softmax(logits[0, -1], dim=-1).topk(width)
                    for value, index in zip(top.values.tolist(), top.indices.tolist()):
                        expanded.append((seq + [index], total + value))
                expanded.sort(key=lambda c: c[1], reverse=True)
                beams = []
                for seq, total in expanded[: width - len(finished)]:
                    (finished if seq[-1] == eos_id else beams).append((seq, total))
                if not beams:
                    break
            scored = [(total / len(seq) ** alpha, seq) for seq, total in finished + beams]  # wrong
            best_score, best_seq = max(scored)
            outputs.append(best_seq[1:])
            output_scores.append(best_score)
    device = source.device
    return pad_batch(outputs, pad_id).to(device), torch.tensor(output_scores, device=device)


@wrong("beam_search", unlisted="starts with width copies of <start>, so all the beams are the same")
def beam_of_copies(model, source, bos_id, eos_id, pad_id, max_length, width=4, alpha=0.6):
    device = source.device
    all_tokens, all_scores = [], []
    with evaluating(model):
        for row in source:
            row = row[None]
            enc = model.encode(row)
            hyps = torch.full((width, 1), bos_id, device=device)  # wrong
            sums = torch.zeros(len(hyps), device=device)
            done = []
            for t in range(max_length):
                n = len(hyps)
                logp = model.decode(hyps, enc.expand(n, -1, -1), row.expand(n, -1))
                logp = logp[:, -1].log_softmax(dim=-1)
                V = logp.shape[-1]
                sums, flat = (sums[:, None] + logp).flatten().topk(width - len(done))
                hyps = torch.cat([hyps[flat // V], (flat % V)[:, None]], dim=1)
                is_eos = hyps[:, -1] == eos_id
                done += zip(sums[is_eos].tolist(), hyps[is_eos, 1:].tolist())
                hyps, sums = hyps[~is_eos], sums[~is_eos]
                if len(hyps) == 0:
                    break
            done += zip(sums.tolist(), hyps[:, 1:].tolist())
            score, ids = max((s / len(ids) ** alpha, ids) for s, ids in done)
            all_tokens.append(ids)
            all_scores.append(score)
    return pad_batch(all_tokens, pad_id).to(device), torch.tensor(all_scores, device=device)


def best_of_the_ended(model, src, bos_id, eos_id, max_length, width, alpha):
    memory = model.encode(src)
    active, completed = [(0.0, [])], []
    steps = 0
    while active and steps < max_length:
        steps += 1
        pool = []
        for logp, words in active:
            ys = torch.tensor([[bos_id, *words]], device=src.device)
            dist = torch.log_softmax(model.decode(ys, memory, src)[0, -1], dim=0).tolist()
            pool.extend((logp + extra, words + [w]) for w, extra in enumerate(dist))
        pool = sorted(pool, reverse=True)[: width - len(completed)]
        active = [h for h in pool if h[1][-1] != eos_id]
        completed.extend(h for h in pool if h[1][-1] == eos_id)
    finalists = completed if completed else active  # wrong
    return max((logp / len(words) ** alpha, words) for logp, words in finalists)


@wrong("beam_search", unlisted="hypotheses that are live at the limit count only if none has ended")
def beam_preferring_the_ended(
    model, source, bos_id, eos_id, pad_id, max_length, width=4, alpha=0.6
):
    with evaluating(model):
        results = [
            best_of_the_ended(model, src[None], bos_id, eos_id, max_length, width, alpha)
            for src in source
        ]
    tokens = pad_batch([words for _, words in results], pad_id)
    scores = torch.tensor([score for score, _ in results])
    return tokens.to(source.device), scores.to(source.device)


@wrong("beam_search", unlisted="the beam never narrows, and the results are made on the CPU")
def beam_at_full_width(model, source, bos_id, eos_id, pad_id, max_length, width=4, alpha=0.6):
    translations, final_scores = [], []
    with evaluating(model):
        memories = model.encode(source)
        for sentence, memory in zip(source.unsqueeze(1), memories.unsqueeze(1)):
            live = [{"ids": [], "sum": 0.0}]
            ended = []
            for step in range(max_length):
                options = []
                for beam in live:
                    ids = torch.tensor([[bos_id] + beam["ids"]], device=source.device)
                    step_logp = model.decode(ids, memory, sentence)[0, -1].log_softmax(-1).tolist()
                    for v in range(len(step_logp)):
                        options.append(
                            {"ids": beam["ids"] + [v], "sum": beam["sum"] + step_logp[v]}
                        )
                options = sorted(options, key=lambda o: o["sum"], reverse=True)[:width]  # wrong
                live = []
                for option in options:
                    if option["ids"][-1] == eos_id:
                        ended.append(option)
                    else:
                        live.append(option)
                if len(live) == 0:
                    break
            for beam in ended + live:
                beam["score"] = beam["sum"] / len(beam["ids"]) ** alpha
            winner = max(ended + live, key=lambda beam: beam["score"])
            translations.append(winner["ids"])
            final_scores.append(winner["score"])
    return pad_batch(translations, pad_id), torch.tensor(final_scores)  # wrong
