"""Answers to lesson 11's exercises, all model-written and model-labelled."""

import heapq

import torch
import torch.nn.functional as F

from reference import evaluating, pad_batch
from tests.bank.labels import right, wrong


@right("greedy_decode")
def greedy_sentence_by_sentence(model, source, bos_id, eos_id, pad_id, max_length):
    rows = []
    with evaluating(model):
        memory = model.encode(source)
        for i in range(len(source)):
            said = []
            while len(said) < max_length and eos_id not in said:
                prefix = source.new_tensor([[bos_id, *said]])
                logits = model.decode(prefix, memory[i : i + 1], source[i : i + 1])
                said.append(logits[0, -1].argmax().item())
            rows.append(said)
    return pad_batch(rows, pad_id).to(source.device)


@right("greedy_decode")
@torch.no_grad()
def greedy_on_live_rows_only(net, src, bos_id, eos_id, pad_id, max_length):
    mode = net.training
    memory = net.eval().encode(src)
    out = src.new_full((len(src), max_length + 1), pad_id)
    out[:, 0] = bos_id
    live, t = torch.arange(len(src), device=src.device), 0
    while t < max_length and len(live):
        t += 1
        best = net.decode(out[live, :t], memory[live], src[live])[:, -1].max(-1).indices
        out[live, t] = best
        live = live[best != eos_id]
    net.train(mode)
    return out[:, 1 : t + 1]


@wrong("greedy_decode", "pads-with-literal-zero")
def greedy_multiplies_by_alive(model, source, bos_id, eos_id, pad_id, max_length):
    out, alive = source.new_full((len(source), 1), bos_id), source.new_ones(len(source))
    with evaluating(model):
        memory = model.encode(source)
        while out.shape[1] <= max_length and alive.any():
            best = model.decode(out, memory, source)[:, -1].argmax(1) * alive
            alive = alive * (best != eos_id)
            out = torch.column_stack([out, best])
    return out[:, 1:]


@wrong("greedy_decode", "tokens-kept-after-eos")
def greedy_lets_ended_rows_talk(model, source, bos_id, eos_id, pad_id, max_length):
    out = source.new_full((len(source), 1), bos_id)
    with evaluating(model):
        memory = model.encode(source)
        while out.shape[1] <= max_length and not (out[:, 1:] == eos_id).any(1).all():
            out = torch.hstack([out, model.decode(out, memory, source)[:, -1:].argmax(2)])
    return out[:, 1:]


@wrong("greedy_decode", "stops-on-first-eos")
def greedy_stops_with_the_first_row(model, source, bos_id, eos_id, pad_id, max_length):
    columns = [source.new_full((len(source),), bos_id)]
    with evaluating(model):
        memory = model.encode(source)
        for _ in range(max_length):
            columns.append(model.decode(torch.stack(columns, 1), memory, source)[:, -1].argmax(1))
            if eos_id in columns[-1]:
                break
    return torch.stack(columns[1:], 1)


@wrong("greedy_decode", "reads-first-position")
def greedy_reads_position_zero(model, source, bos_id, eos_id, pad_id, max_length):
    rows = []
    with evaluating(model):
        for memory, ids in zip(model.encode(source).split(1), source.split(1), strict=True):
            said = []
            while len(said) < max_length and eos_id not in said:
                logits = model.decode(ids.new_tensor([[bos_id, *said]]), memory, ids)
                said.append(int(logits[0][0].argmax()))
            rows.append(said)
    return pad_batch(rows, pad_id).to(source.device)


@wrong("greedy_decode", "feeds-only-last-token")
def greedy_like_a_recurrent_net(model, source, bos_id, eos_id, pad_id, max_length):
    token, columns = source.new_full((len(source), 1), bos_id), []
    done = torch.zeros_like(token).bool()
    with evaluating(model):
        memory = model.encode(source)
        while len(columns) < max_length and not done.all():
            token = torch.where(done, pad_id, model.decode(token, memory, source).argmax(-1))
            columns.append(token)
            done |= token == eos_id
    return torch.cat(columns, 1)


@wrong("greedy_decode", unlisted="always leaves the model in train mode")
def greedy_ends_in_train_mode(model, source, bos_id, eos_id, pad_id, max_length):
    out = source.new_full((len(source), 1), bos_id)
    done = torch.zeros_like(out).bool()
    model.eval()
    with torch.no_grad():
        memory = model.encode(source)
        while out.shape[1] <= max_length and not done.all():
            best = torch.where(done, pad_id, model.decode(out, memory, source)[:, -1:].argmax(2))
            out, done = torch.hstack([out, best]), done | (best == eos_id)
    model.train()
    return out[:, 1:]


@wrong("greedy_decode", unlisted="runs the encoder again at every step")
def greedy_encodes_every_step(model, source, bos_id, eos_id, pad_id, max_length):
    out = source.new_full((len(source), 1), bos_id)
    done = torch.zeros_like(out).bool()
    with evaluating(model):
        while out.shape[1] <= max_length and not done.all():
            logits = model.decode(out, model.encode(source), source)
            best = torch.where(done, pad_id, logits[:, -1:].argmax(2))
            out, done = torch.hstack([out, best]), done | (best == eos_id)
    return out[:, 1:]


@right("filter_logits")
def filter_row_by_row(logits, temperature=1.0, top_k=None, top_p=None):
    scaled = logits * (1 / temperature)
    keep = torch.zeros_like(scaled, dtype=torch.bool)
    for b, row in enumerate(scaled):
        order = row.argsort(descending=True)[:top_k]
        total = 0.0
        for token, chance in zip(
            order.tolist(), row[order].double().softmax(0).tolist(), strict=True
        ):
            keep[b, token] = True
            total += chance
            if top_p is not None and top_p < 1 and total >= top_p:
                break
    return torch.where(keep, scaled, -torch.inf)


@right("filter_logits")
def filter_in_sorted_order(scores, temperature=1.0, top_k=None, top_p=None):
    ranked, order = torch.sort(scores / temperature, dim=1, descending=True)
    rank = torch.arange(scores.shape[1], device=scores.device)
    if top_k is not None:
        ranked = ranked.masked_fill(rank >= top_k, -torch.inf)
    if top_p is not None:
        short = (ranked.softmax(1).cumsum(1) < top_p).sum(1, keepdim=True)
        ranked = ranked.masked_fill(rank > short, -torch.inf)
    return torch.empty_like(ranked).scatter(1, order, ranked)


@wrong("filter_logits", "top-p-drops-crossing-token")
def filter_stays_under_p(logits, temperature=1.0, top_k=None, top_p=None):
    ranked, order = (logits / temperature).sort(descending=True)
    ranked = ranked.clone()
    if top_k is not None:
        ranked[:, top_k:] = -torch.inf
    if top_p is not None:
        ranked[ranked.softmax(1).cumsum(1) > top_p] = -torch.inf
    return ranked.gather(1, order.argsort())


@wrong("filter_logits", "top-k-off-by-one")
def filter_keeps_rank_k_too(logits, temperature=1.0, top_k=None, top_p=None):
    ranked, order = (logits / temperature).sort(descending=True)
    if top_k is not None:
        rank = torch.arange(logits.shape[1], device=logits.device)
        ranked = torch.where(rank <= top_k, ranked, -torch.inf)
    if top_p is not None:
        p = ranked.softmax(1)
        ranked = torch.where(p.cumsum(1) - p < top_p, ranked, -torch.inf)
    return ranked.gather(1, order.argsort())


@wrong("filter_logits", "temperature-twice")
def filter_divides_again_at_the_end(logits, temperature=1.0, top_k=None, top_p=None):
    ranked, order = (logits / temperature).sort(descending=True)
    ranked = ranked[:, :top_k]
    if top_p is not None:
        p = ranked.softmax(1)
        ranked = ranked.masked_fill(p.cumsum(1) - p >= top_p, -torch.inf)
    kept = torch.full_like(logits, -torch.inf).scatter(1, order[:, :top_k], ranked)
    return kept / temperature


@wrong("filter_logits", "temperature-multiplied")
def filter_heats_by_multiplying(logits, temperature=1.0, top_k=None, top_p=None):
    values, ids = torch.topk(temperature * logits, top_k or logits.shape[1])
    if top_p is not None:
        before = F.pad(values.softmax(1).cumsum(1), (1, -1))
        values = values.masked_fill(before >= top_p, -torch.inf)
    return torch.full_like(logits, -torch.inf).scatter(1, ids, values)


@wrong("filter_logits", "sampler-assumes-one-row")
def filter_uses_the_first_rows_order(logits, temperature=1.0, top_k=None, top_p=None):
    out = logits / temperature
    order = out[0].argsort(descending=True)
    if top_k is not None:
        out[:, order[top_k:]] = -torch.inf
    if top_p is not None:
        p = out[0, order].softmax(0)
        out[:, order[p.cumsum(0) - p >= top_p]] = -torch.inf
    return out


@wrong("filter_logits", unlisted="top-p is not renormalised over what top-k left")
def filter_with_two_separate_cuts(logits, temperature=1.0, top_k=None, top_p=None):
    ranked, order = (logits / temperature).sort(descending=True)
    p = ranked.softmax(1)
    drop = torch.zeros_like(p).bool() if top_p is None else p.cumsum(1) - p >= top_p
    if top_k is not None:
        drop[:, top_k:] = True
    return ranked.masked_fill(drop, -torch.inf).gather(1, order.argsort())


def extensions(model, memory, ids, bos_id, live):
    options = []
    for total, said in live:
        logs = model.decode(ids.new_tensor([[bos_id, *said]]), memory, ids)[0, -1].log_softmax(0)
        options += [(total + value, [*said, token]) for token, value in enumerate(logs.tolist())]
    return sorted(options, reverse=True)


def laid_out(winners, pad_id, device):
    scores, rows = zip(*winners, strict=True)
    return pad_batch(list(rows), pad_id).to(device), torch.tensor(scores, device=device)


@right("beam_search")
def beam_in_lists(model, source, bos_id, eos_id, pad_id, max_length, width=4, alpha=0.6):
    def search(ids):
        memory, live, ended = model.encode(ids), [(0.0, [])], []
        while live and len(live[0][1]) < max_length:
            kept, live = extensions(model, memory, ids, bos_id, live)[: width - len(ended)], []
            for total, said in kept:
                (ended if said[-1] == eos_id else live).append((total, said))
        return max((total / len(said) ** alpha, said) for total, said in ended + live)

    with evaluating(model):
        return laid_out([search(row[None]) for row in source], pad_id, source.device)


@right("beam_search")
def beam_in_tensors(model, source, bos_id, eos_id, pad_id, max_length, width=4, alpha=0.6):
    winners = []
    with evaluating(model):
        memories = model.encode(source)
        for i in range(len(source)):
            rows, sums, pool = source.new_full((1, 1), bos_id), memories.new_zeros(1), []
            for _ in range(max_length):
                same = [i] * len(rows)
                logs = model.decode(rows, memories[same], source[same])[:, -1].log_softmax(1)
                sums, flat = (sums[:, None] + logs).flatten().topk(width - len(pool))
                rows = torch.column_stack([rows[flat // logs.shape[1]], flat % logs.shape[1]])
                over = rows[:, -1] == eos_id
                pool += zip(sums[over].tolist(), rows[over, 1:].tolist(), strict=True)
                rows, sums = rows[~over], sums[~over]
                if len(rows) == 0:
                    break
            pool += zip(sums.tolist(), rows[:, 1:].tolist(), strict=True)
            winners.append(max((total / len(ids) ** alpha, ids) for total, ids in pool))
    return laid_out(winners, pad_id, source.device)


@wrong("beam_search", "beam-sums-raw-logits")
def beam_adds_logits(model, source, bos_id, eos_id, pad_id, max_length, width=4, alpha=0.6):
    winners = []
    with evaluating(model):
        for ids in source.split(1):
            memory, live, ended = model.encode(ids), [(0.0, [])], []
            for _ in range(max_length):
                options = []
                for total, said in live:
                    logits = model.decode(ids.new_tensor([[bos_id, *said]]), memory, ids)[0, -1]
                    options += [(total + v, [*said, t]) for t, v in enumerate(logits.tolist())]
                kept = heapq.nlargest(width - len(ended), options)
                ended += [h for h in kept if h[1][-1] == eos_id]
                live = [h for h in kept if h[1][-1] != eos_id]
            winners.append(max((total / len(said) ** alpha, said) for total, said in ended + live))
    return laid_out(winners, pad_id, source.device)


@wrong("beam_search", "beam-length-off-by-one")
def beam_counts_bos(model, source, bos_id, eos_id, pad_id, max_length, width=4, alpha=0.6):
    winners = []
    with evaluating(model):
        for ids in source.split(1):
            memory, live, ended = model.encode(ids), [(0.0, [])], []
            for _ in range(max_length):
                kept = extensions(model, memory, ids, bos_id, live)[: width - len(ended)]
                ended += [h for h in kept if h[1][-1] == eos_id]
                live = [h for h in kept if h[1][-1] != eos_id]
            winners.append(
                max((s / len([bos_id, *said]) ** alpha, said) for s, said in ended + live)
            )
    return laid_out(winners, pad_id, source.device)


@wrong("beam_search", unlisted="hypotheses still live at the limit lose to any ended one")
def beam_prefers_any_ended(model, source, bos_id, eos_id, pad_id, max_length, width=4, alpha=0.6):
    winners = []
    with evaluating(model):
        for ids in source.split(1):
            memory, live, ended = model.encode(ids), [(0.0, [])], []
            for _ in range(max_length):
                kept = extensions(model, memory, ids, bos_id, live)[: width - len(ended)]
                ended += [h for h in kept if h[1][-1] == eos_id]
                live = [h for h in kept if h[1][-1] != eos_id]
            winners.append(max((s / len(said) ** alpha, said) for s, said in ended or live))
    return laid_out(winners, pad_id, source.device)


@wrong("beam_search", unlisted="the beam does not narrow as hypotheses end")
def beam_keeps_its_width(model, source, bos_id, eos_id, pad_id, max_length, width=4, alpha=0.6):
    winners = []
    with evaluating(model):
        for ids in source.split(1):
            memory, live, ended = model.encode(ids), [(0.0, [])], []
            for _ in range(max_length):
                kept = extensions(model, memory, ids, bos_id, live)[:width]
                ended += [h for h in kept if h[1][-1] == eos_id]
                live = [h for h in kept if h[1][-1] != eos_id]
            winners.append(max((s / len(said) ** alpha, said) for s, said in ended + live))
    return laid_out(winners, pad_id, source.device)
