"""Answers to lesson 11, generation: model-written and model-labelled."""

import heapq

import torch
from torch.nn import functional as F

from reference import evaluating, greedy_decode, pad_batch
from tests.bank.labels import right, wrong


def write(model, source, bos_id, eos_id, max_length, next_logits=None, enough=all):
    """Every row's tokens as lists, with whatever follows an early EOS."""
    memory = model.encode(source)
    rows = [[bos_id] for _ in source]
    while len(rows[0]) <= max_length and not enough(eos_id in row[1:] for row in rows):
        prefix = source.new_tensor(rows)
        if next_logits is None:
            logits = model.decode(prefix, memory, source)[:, -1]
        else:
            logits = next_logits(prefix, memory)
        for row, token in zip(rows, logits.argmax(1).tolist(), strict=True):
            row.append(token)
    return [row[1:] for row in rows]


def trimmed(rows, eos_id, pad_id, like):
    rows = [row[: row.index(eos_id) + 1] if eos_id in row else row for row in rows]
    return pad_batch(rows, pad_id).to(like.device)


@right("greedy_decode")
def greedy_trimmed_afterwards(model, source, bos_id, eos_id, pad_id, max_length):
    with evaluating(model):
        return trimmed(write(model, source, bos_id, eos_id, max_length), eos_id, pad_id, source)


@right("greedy_decode")
@torch.no_grad()
def greedy_sentence_by_sentence(net, src, bos_id, eos_id, pad_id, max_length):
    mode = net.training
    net.eval()
    memory, rows = net.encode(src), []
    for b in range(len(src)):
        said = []
        while len(said) < max_length and eos_id not in said:
            logits = net.decode(
                src.new_tensor([[bos_id, *said]]), memory[b : b + 1], src[b : b + 1]
            )
            said.append(logits[0, -1].argmax().item())
        rows.append(said)
    net.train(mode)
    return pad_batch(rows, pad_id).to(src.device)


@right("greedy_decode")
def greedy_with_a_shrinking_batch(model, source, bos_id, eos_id, pad_id, max_length):
    out = source.new_full((len(source), max_length + 1), pad_id)
    out[:, 0] = bos_id
    live, t = torch.arange(len(source), device=source.device), 0
    with evaluating(model):
        memory = model.encode(source)
        while len(live) and t < max_length:
            t += 1
            best = model.decode(out[live, :t], memory[live], source[live])[:, -1].max(-1).indices
            out[live, t] = best
            live = live[best != eos_id]
    return out[:, 1 : t + 1]


@wrong("greedy_decode", "pads-with-literal-zero")
def greedy_pads_with_zero(model, source, bos_id, eos_id, pad_id, max_length):
    with evaluating(model):
        tokens = source.new_tensor(write(model, source, bos_id, eos_id, max_length))
    ends = (tokens == eos_id).long()
    return tokens * (ends.cumsum(1) - ends == 0)  # wrong


@wrong("greedy_decode", "tokens-kept-after-eos")
def greedy_keeps_the_junk(model, source, bos_id, eos_id, pad_id, max_length):
    with evaluating(model):
        return source.new_tensor(write(model, source, bos_id, eos_id, max_length))  # wrong


@wrong("greedy_decode", "stops-on-first-eos")
def greedy_stops_with_the_first(model, source, bos_id, eos_id, pad_id, max_length):
    with evaluating(model):
        return source.new_tensor(
            write(model, source, bos_id, eos_id, max_length, enough=any)
        )  # wrong


@wrong("greedy_decode", "reads-first-position")
def greedy_reads_position_zero(model, source, bos_id, eos_id, pad_id, max_length):
    def next_logits(prefix, memory):
        return model.decode(prefix, memory, source).select(1, 0)  # wrong

    with evaluating(model):
        rows = write(model, source, bos_id, eos_id, max_length, next_logits)
    return trimmed(rows, eos_id, pad_id, source)


@wrong("greedy_decode", "feeds-only-last-token")
def greedy_forgets_the_prefix(model, source, bos_id, eos_id, pad_id, max_length):
    def next_logits(prefix, memory):
        return model.decode(prefix[:, [-1]], memory, source).squeeze(1)  # wrong

    with evaluating(model):
        rows = write(model, source, bos_id, eos_id, max_length, next_logits)
    return trimmed(rows, eos_id, pad_id, source)


@wrong("greedy_decode", unlisted="always leaves the model in train mode")
@torch.no_grad()
def greedy_ends_in_train_mode(model, source, bos_id, eos_id, pad_id, max_length):
    rows = write(model.eval(), source, bos_id, eos_id, max_length)
    model.train()  # wrong
    return trimmed(rows, eos_id, pad_id, source)


@wrong("greedy_decode", unlisted="encodes the source again at every step")
def greedy_encodes_every_step(model, source, bos_id, eos_id, pad_id, max_length):
    def next_logits(prefix, memory):
        return model.decode(prefix, model.encode(source), source)[:, -1]  # wrong

    with evaluating(model):
        rows = write(model, source, bos_id, eos_id, max_length, next_logits)
    return trimmed(rows, eos_id, pad_id, source)


@wrong("greedy_decode", unlisted="calls the reference's answer")
def greedy_borrowed(*args, **kwargs):
    return greedy_decode(*args, **kwargs).clone()  # wrong


def by_rank(logits, top_k, top_p, crossing=True):
    ranked, order = logits.sort(dim=1, descending=True)
    if top_k is not None:
        ranked = F.pad(ranked[:, :top_k], (0, max(0, logits.size(1) - top_k)), value=-torch.inf)
    if top_p is not None and top_p < 1:
        totals = ranked.softmax(1).cumsum(1)
        drop = F.pad(totals[:, :-1], (1, 0)) >= top_p if crossing else totals > top_p
        ranked = ranked.masked_fill(drop, -torch.inf)
    return torch.empty_like(logits).scatter(1, order, ranked)


@right("filter_logits")
def filter_by_sorting(scores, temperature=1.0, top_k=None, top_p=None):
    return by_rank(scores * (1 / temperature), top_k, top_p)


@right("filter_logits")
def filter_row_by_row(logits, temperature=1.0, top_k=None, top_p=None):
    scaled = logits / temperature
    mask = torch.full_like(scaled, -torch.inf)
    for b, row in enumerate(scaled.detach()):
        best, total = row.argsort(descending=True)[:top_k], 0.0
        for token, share in zip(best.tolist(), row[best].float().softmax(0).tolist(), strict=True):
            mask[b, token] = 0
            total += share
            if top_p is not None and top_p < 1 and total >= top_p:
                break
    return scaled + mask


@right("filter_logits")
def filter_to_log_probabilities(logits, temperature=1.0, top_k=None, top_p=None):
    return by_rank(logits.div(temperature), top_k, top_p).log_softmax(-1)


@wrong("filter_logits", "top-p-drops-crossing-token")
def filter_stays_under_p(logits, temperature=1.0, top_k=None, top_p=None):
    return by_rank(logits / temperature, top_k, top_p, crossing=False)  # wrong


@wrong("filter_logits", "top-k-off-by-one")
def filter_keeps_rank_k(logits, temperature=1.0, top_k=None, top_p=None):
    scaled = logits / temperature
    if top_k is not None:
        ranks = scaled.argsort(descending=True).argsort()
        scaled = torch.where(ranks <= top_k, scaled, -torch.inf)  # wrong
    return by_rank(scaled, None, top_p)


@wrong("filter_logits", "temperature-twice")
def filter_cools_twice(logits, temperature=1.0, top_k=None, top_p=None):
    kept = by_rank(logits / temperature, top_k, None)
    return by_rank(kept / temperature, None, top_p)  # wrong


@wrong("filter_logits", "temperature-multiplied")
def filter_heats_backwards(logits, temperature=1.0, top_k=None, top_p=None):
    return by_rank(logits.mul(temperature), top_k, top_p)  # wrong


@wrong("filter_logits", "sampler-assumes-one-row")
def filter_follows_the_first_row(logits, temperature=1.0, top_k=None, top_p=None):
    scaled = logits / temperature
    dropped = by_rank(scaled, top_k, top_p)[0].isinf()  # wrong
    scaled[:, dropped] = -torch.inf  # wrong
    return scaled


@wrong("filter_logits", unlisted="applies top-p before top-k")
def filter_p_first(logits, temperature=1.0, top_k=None, top_p=None):
    return by_rank(by_rank(logits / temperature, None, top_p), top_k, None)  # wrong


@wrong("filter_logits", unlisted="applies the temperature after top-p")
def filter_temperature_last(logits, temperature=1.0, top_k=None, top_p=None):
    return by_rank(logits, top_k, top_p) / temperature  # wrong


def log_softmax(logits):
    return logits.log_softmax(-1)


def beams(model, source, bos_id, eos_id, max_length, width, gain=log_softmax, starts=1):
    """For each sentence, its (total, tokens) pairs: those that ended, then those still live."""
    with evaluating(model):
        memory = model.encode(source)
        for one_memory, one_source in zip(memory.split(1), source.split(1), strict=True):
            ended, live = [], [(0.0, [])] * starts
            for _ in range(max_length):
                options = []
                for total, said in live:
                    logits = model.decode(
                        source.new_tensor([[bos_id, *said]]), one_memory, one_source
                    )
                    gains = gain(logits[0, -1]).tolist()
                    options += [(total + g, [*said, token]) for token, g in enumerate(gains)]
                kept = heapq.nlargest(width - len(ended), options)
                ended += [pair for pair in kept if pair[1][-1] == eos_id]
                live = [pair for pair in kept if pair[1][-1] != eos_id]
            yield ended + live


def winners(all_beams, alpha, pad_id, like, extra_length=0):
    best = [
        max((total / (len(said) + extra_length) ** alpha, said) for total, said in beam)
        for beam in all_beams
    ]
    scores, rows = zip(*best, strict=True)
    return pad_batch(list(rows), pad_id).to(like.device), torch.tensor(scores, device=like.device)


@right("beam_search")
def beam_by_heap(model, source, bos_id, eos_id, pad_id, max_length, width=4, alpha=0.6):
    return winners(beams(model, source, bos_id, eos_id, max_length, width), alpha, pad_id, source)


def flat_beam(model, sentence, bos_id, eos_id, max_length, width, keep_ended=True):
    memory = model.encode(sentence)
    tokens, totals = sentence.new_full((1, 1), bos_id), torch.zeros(1, device=sentence.device)
    ended = []
    for _ in range(max_length):
        n = len(tokens)
        logits = model.decode(tokens, memory.expand(n, -1, -1), sentence.expand(n, -1))[:, -1]
        options = totals[:, None] + logits.log_softmax(-1)
        totals, places = options.flatten().topk(min(width - len(ended), options.numel()))
        tokens = torch.column_stack([tokens[places // logits.size(1)], places % logits.size(1)])
        over = tokens[:, -1] == eos_id
        if keep_ended or over.all():
            ended += zip(totals[over].tolist(), tokens[over, 1:].tolist(), strict=True)
        tokens, totals = tokens[~over], totals[~over]
        if not len(tokens):
            break
    return [*ended, *zip(totals.tolist(), tokens[:, 1:].tolist(), strict=True)]


@right("beam_search")
def beam_by_flat_topk(model, source, bos_id, eos_id, pad_id, max_length, width=4, alpha=0.6):
    with evaluating(model):
        found = [flat_beam(model, s[None], bos_id, eos_id, max_length, width) for s in source]
    return winners(found, alpha, pad_id, source)


@wrong("beam_search", "beam-drops-finished")
def beam_loses_the_ended(model, source, bos_id, eos_id, pad_id, max_length, width=4, alpha=0.6):
    with evaluating(model):
        found = [
            flat_beam(model, s[None], bos_id, eos_id, max_length, width, keep_ended=False)  # wrong
            for s in source
        ]
    return winners(found, alpha, pad_id, source)


@wrong("beam_search", "beam-extends-finished")
def beam_runs_past_eos(model, source, bos_id, eos_id, pad_id, max_length, width=4, alpha=0.6):
    found = beams(model, source, bos_id, None, max_length, width)  # wrong
    tokens, scores = winners(found, alpha, pad_id, source)
    return trimmed(tokens.tolist(), eos_id, pad_id, source), scores


@wrong("beam_search", "beam-sums-raw-logits")
def beam_of_raw_logits(model, source, bos_id, eos_id, pad_id, max_length, width=4, alpha=0.6):
    found = beams(
        model, source, bos_id, eos_id, max_length, width, gain=lambda logits: logits
    )  # wrong
    return winners(found, alpha, pad_id, source)


@wrong("beam_search", "beam-sums-probabilities")
def beam_of_probabilities(model, source, bos_id, eos_id, pad_id, max_length, width=4, alpha=0.6):
    found = beams(
        model, source, bos_id, eos_id, max_length, width, gain=lambda x: x.softmax(0)
    )  # wrong
    return winners(found, alpha, pad_id, source)


@wrong("beam_search", "beam-identical-starts")
def beam_of_copies(model, source, bos_id, eos_id, pad_id, max_length, width=4, alpha=0.6):
    found = beams(model, source, bos_id, eos_id, max_length, width, starts=width)  # wrong
    return winners(found, alpha, pad_id, source)


@wrong("beam_search", "beam-length-off-by-one")
def beam_counts_bos(model, source, bos_id, eos_id, pad_id, max_length, width=4, alpha=0.6):
    found = beams(model, source, bos_id, eos_id, max_length, width)
    return winners(found, alpha, pad_id, source, extra_length=1)  # wrong


@wrong("beam_search", "beam-crashes-without-eos")
def beam_needs_an_eos(model, source, bos_id, eos_id, pad_id, max_length, width=4, alpha=0.6):
    found = beams(model, source, bos_id, eos_id, max_length, width)
    tokens, scores = winners(found, alpha, pad_id, source)
    ends = [(row == eos_id).nonzero()[0].item() for row in tokens]  # wrong
    return tokens[:, : max(ends) + 1], scores


@wrong("beam_search", unlisted="picks the winner before applying the length penalty")
def beam_penalised_too_late(model, source, bos_id, eos_id, pad_id, max_length, width=4, alpha=0.6):
    found = beams(model, source, bos_id, eos_id, max_length, width)
    return winners(([max(beam)] for beam in found), alpha, pad_id, source)  # wrong


@wrong("beam_search", "beam-stops-at-first-eos")
def beam_stops_with_its_leader(
    model, source, bos_id, eos_id, pad_id, max_length, width=4, alpha=0.6
):
    found = []
    with evaluating(model):
        memory = model.encode(source)
        for b in range(len(source)):
            ended, live = [], [(0.0, [])]
            for _ in range(max_length):
                options = []
                for total, said in live:
                    prefix = source.new_tensor([[bos_id, *said]])
                    gains = log_softmax(model.decode(prefix, memory[[b]], source[[b]])[0, -1])
                    options += [(total + g, [*said, t]) for t, g in enumerate(gains.tolist())]
                kept = sorted(options, reverse=True)[: width - len(ended)]
                ended += [pair for pair in kept if pair[1][-1] == eos_id]
                live = [pair for pair in kept if pair[1][-1] != eos_id]
                if max(ended + live) in ended:  # wrong
                    break
            found.append(ended + live)
    return winners(found, alpha, pad_id, source)


@right("greedy_decode")
def greedy_sentence_by_sentence_2(model, source, bos_id, eos_id, pad_id, max_length):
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
            best = model.decode(out, memory, source)[:, -1].argmax(1) * alive  # wrong
            alive = alive * (best != eos_id)
            out = torch.column_stack([out, best])
    return out[:, 1:]


@wrong("greedy_decode", "tokens-kept-after-eos")
def greedy_lets_ended_rows_talk(model, source, bos_id, eos_id, pad_id, max_length):
    out = source.new_full((len(source), 1), bos_id)
    with evaluating(model):
        memory = model.encode(source)
        while out.shape[1] <= max_length and not (out[:, 1:] == eos_id).any(1).all():
            out = torch.hstack([out, model.decode(out, memory, source)[:, -1:].argmax(2)])  # wrong
    return out[:, 1:]  # wrong


@wrong("greedy_decode", "stops-on-first-eos")
def greedy_stops_with_the_first_row(model, source, bos_id, eos_id, pad_id, max_length):
    columns = [source.new_full((len(source),), bos_id)]
    with evaluating(model):
        memory = model.encode(source)
        for _ in range(max_length):
            columns.append(model.decode(torch.stack(columns, 1), memory, source)[:, -1].argmax(1))
            if eos_id in columns[-1]:  # wrong
                break
    return torch.stack(columns[1:], 1)


@wrong("greedy_decode", "reads-first-position")
def greedy_reads_position_zero_2(model, source, bos_id, eos_id, pad_id, max_length):
    rows = []
    with evaluating(model):
        for memory, ids in zip(model.encode(source).split(1), source.split(1), strict=True):
            said = []
            while len(said) < max_length and eos_id not in said:
                logits = model.decode(ids.new_tensor([[bos_id, *said]]), memory, ids)
                said.append(int(logits[0][0].argmax()))  # wrong
            rows.append(said)
    return pad_batch(rows, pad_id).to(source.device)


@wrong("greedy_decode", "feeds-only-last-token")
def greedy_like_a_recurrent_net(model, source, bos_id, eos_id, pad_id, max_length):
    token, columns = source.new_full((len(source), 1), bos_id), []
    done = torch.zeros_like(token).bool()
    with evaluating(model):
        memory = model.encode(source)
        while len(columns) < max_length and not done.all():
            token = torch.where(
                done, pad_id, model.decode(token, memory, source).argmax(-1)
            )  # wrong
            columns.append(token)
            done |= token == eos_id
    return torch.cat(columns, 1)


@wrong("greedy_decode", unlisted="always leaves the model in train mode")
def greedy_ends_in_train_mode_2(model, source, bos_id, eos_id, pad_id, max_length):
    out = source.new_full((len(source), 1), bos_id)
    done = torch.zeros_like(out).bool()
    model.eval()
    with torch.no_grad():
        memory = model.encode(source)
        while out.shape[1] <= max_length and not done.all():
            best = torch.where(done, pad_id, model.decode(out, memory, source)[:, -1:].argmax(2))
            out, done = torch.hstack([out, best]), done | (best == eos_id)
    model.train()  # wrong
    return out[:, 1:]


@wrong("greedy_decode", unlisted="runs the encoder again at every step")
def greedy_encodes_every_step_2(model, source, bos_id, eos_id, pad_id, max_length):
    out = source.new_full((len(source), 1), bos_id)
    done = torch.zeros_like(out).bool()
    with evaluating(model):
        while out.shape[1] <= max_length and not done.all():
            logits = model.decode(out, model.encode(source), source)  # wrong
            best = torch.where(done, pad_id, logits[:, -1:].argmax(2))
            out, done = torch.hstack([out, best]), done | (best == eos_id)
    return out[:, 1:]


@right("filter_logits")
def filter_row_by_row_2(logits, temperature=1.0, top_k=None, top_p=None):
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
def filter_stays_under_p_2(logits, temperature=1.0, top_k=None, top_p=None):
    ranked, order = (logits / temperature).sort(descending=True)
    ranked = ranked.clone()
    if top_k is not None:
        ranked[:, top_k:] = -torch.inf
    if top_p is not None:
        ranked[ranked.softmax(1).cumsum(1) > top_p] = -torch.inf  # wrong
    return ranked.gather(1, order.argsort())


@wrong("filter_logits", "top-k-off-by-one")
def filter_keeps_rank_k_too(logits, temperature=1.0, top_k=None, top_p=None):
    ranked, order = (logits / temperature).sort(descending=True)
    if top_k is not None:
        rank = torch.arange(logits.shape[1], device=logits.device)
        ranked = torch.where(rank <= top_k, ranked, -torch.inf)  # wrong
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
    return kept / temperature  # wrong


@wrong("filter_logits", "temperature-multiplied")
def filter_heats_by_multiplying(logits, temperature=1.0, top_k=None, top_p=None):
    values, ids = torch.topk(temperature * logits, top_k or logits.shape[1])  # wrong
    if top_p is not None:
        before = F.pad(values.softmax(1).cumsum(1), (1, -1))
        values = values.masked_fill(before >= top_p, -torch.inf)
    return torch.full_like(logits, -torch.inf).scatter(1, ids, values)


@wrong("filter_logits", "sampler-assumes-one-row")
def filter_uses_the_first_rows_order(logits, temperature=1.0, top_k=None, top_p=None):
    out = logits / temperature
    order = out[0].argsort(descending=True)  # wrong
    if top_k is not None:
        out[:, order[top_k:]] = -torch.inf
    if top_p is not None:
        p = out[0, order].softmax(0)
        out[:, order[p.cumsum(0) - p >= top_p]] = -torch.inf
    return out


@wrong("filter_logits", unlisted="top-p is not renormalised over what top-k left")
def filter_with_two_separate_cuts(logits, temperature=1.0, top_k=None, top_p=None):
    ranked, order = (logits / temperature).sort(descending=True)
    p = ranked.softmax(1)  # wrong
    drop = torch.zeros_like(p).bool() if top_p is None else p.cumsum(1) - p >= top_p  # wrong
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
                    logits = model.decode(ids.new_tensor([[bos_id, *said]]), memory, ids)[
                        0, -1
                    ]  # wrong
                    options += [
                        (total + v, [*said, t]) for t, v in enumerate(logits.tolist())
                    ]  # wrong
                kept = heapq.nlargest(width - len(ended), options)
                ended += [h for h in kept if h[1][-1] == eos_id]
                live = [h for h in kept if h[1][-1] != eos_id]
            winners.append(max((total / len(said) ** alpha, said) for total, said in ended + live))
    return laid_out(winners, pad_id, source.device)


@wrong("beam_search", "beam-length-off-by-one")
def beam_counts_bos_2(model, source, bos_id, eos_id, pad_id, max_length, width=4, alpha=0.6):
    winners = []
    with evaluating(model):
        for ids in source.split(1):
            memory, live, ended = model.encode(ids), [(0.0, [])], []
            for _ in range(max_length):
                kept = extensions(model, memory, ids, bos_id, live)[: width - len(ended)]
                ended += [h for h in kept if h[1][-1] == eos_id]
                live = [h for h in kept if h[1][-1] != eos_id]
            winners.append(
                max((s / len([bos_id, *said]) ** alpha, said) for s, said in ended + live)  # wrong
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
            winners.append(
                max((s / len(said) ** alpha, said) for s, said in ended or live)
            )  # wrong
    return laid_out(winners, pad_id, source.device)


@wrong("beam_search", unlisted="the beam does not narrow as hypotheses end")
def beam_keeps_its_width(model, source, bos_id, eos_id, pad_id, max_length, width=4, alpha=0.6):
    winners = []
    with evaluating(model):
        for ids in source.split(1):
            memory, live, ended = model.encode(ids), [(0.0, [])], []
            for _ in range(max_length):
                kept = extensions(model, memory, ids, bos_id, live)[:width]  # wrong
                ended += [h for h in kept if h[1][-1] == eos_id]
                live = [h for h in kept if h[1][-1] != eos_id]
            winners.append(max((s / len(said) ** alpha, said) for s, said in ended + live))
    return laid_out(winners, pad_id, source.device)
