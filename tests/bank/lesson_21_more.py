"""Answers to lesson 21: model-written and model-labelled."""

import math
from itertools import takewhile

import torch
import torch.nn.functional as F

from reference import ModelCache, attention_scores, left_pad
from tests.bank.labels import right, wrong


@right("generate")
def generate_growing_mask(model, prompts, max_tokens, stop_ids=()):
    table = model.token_embedding.weight
    ids, positions, mask = left_pad(prompts, 0, table.device, table.dtype)
    cache = ModelCache(model.config.layers)
    columns = []
    running = set(range(len(prompts)))
    with torch.inference_mode():
        while running and len(columns) < max_tokens:
            ids = model(ids, positions, mask, cache)[:, -1:].argmax(-1)
            columns.append(ids.flatten().tolist())
            running = {row for row in running if columns[-1][row] not in stop_ids}
            positions = positions[:, -1:] + 1
            mask = F.pad(mask[:, :, -1:], (0, 1))
    rows = [[column[row] for column in columns] for row in range(len(prompts))]
    return [list(takewhile(lambda token: token not in stop_ids, row)) for row in rows]


@right("generate")
def generate_from_one_big_mask(model, prompts, max_tokens, stop_ids=()):
    table = model.token_embedding.weight
    results = [[] for _ in prompts]
    if max_tokens == 0:
        return results
    room = [list(prompt) + [0] * max_tokens for prompt in prompts]
    text, positions, mask = left_pad(room, pad_id=0, device=table.device, dtype=table.dtype)
    cache = ModelCache(model.config.layers)
    finished = [False] * len(prompts)
    start = 0
    for end in range(text.size(1) - max_tokens, text.size(1)):
        with torch.no_grad():
            logits = model(
                text[:, start:end], positions[:, start:end], mask[:, :, start:end, :end], cache
            )
        for b in range(len(prompts)):
            token = int(logits[b, -1].argmax())
            text[b, end] = token
            if token in stop_ids:
                finished[b] = True
            if not finished[b]:
                results[b].append(token)
        if all(finished):
            break
        start = end
    return results


@wrong("generate", unlisted="a row's end is not remembered, so it goes on after its stop id")
def generate_forgets_the_end(model, prompts, max_tokens, stop_ids=()):
    table = model.token_embedding.weight
    cache = ModelCache(model.config.layers)
    ids, positions, mask = left_pad(prompts, 0, table.device, table.dtype)
    out = [[] for _ in prompts]
    for _ in range(max_tokens):
        with torch.no_grad():
            chosen = model(ids, positions, mask, cache)[:, -1].argmax(dim=-1)
        done = [token in stop_ids for token in chosen.tolist()]  # wrong
        if all(done):
            break
        for row, token, stopped in zip(out, chosen.tolist(), done):
            if not stopped:
                row.append(token)
        ids, positions = chosen[:, None], positions[:, -1:] + 1
        mask = F.pad(mask[:, :, -1:, :], (0, 1), value=0.0)
    return out


@wrong("generate", unlisted="the first new token skips a position: it gets the length plus one")
def generate_skips_a_position(model, prompts, max_tokens, stop_ids=()):
    table = model.token_embedding.weight
    ids, positions, mask = left_pad(prompts, 0, device=table.device, dtype=table.dtype)
    lengths = torch.tensor([[len(p)] for p in prompts], device=table.device)
    cache = ModelCache(model.config.layers)
    outputs, alive = [[] for _ in prompts], [True] * len(prompts)
    with torch.no_grad():
        for step in range(1, max_tokens + 1):
            ids = model(ids, positions, mask, cache)[:, -1].argmax(-1, keepdim=True)
            for i, (token,) in enumerate(ids.tolist()):
                alive[i] = alive[i] and token not in stop_ids
                if alive[i]:
                    outputs[i].append(token)
            if not any(alive):
                break
            positions = lengths + step  # wrong
            mask = torch.cat([mask[:, :, -1:], mask.new_zeros(len(prompts), 1, 1, 1)], dim=-1)
    return outputs


@wrong("generate", unlisted="finds the pads by their id when decoding, so a real token 0 is hidden")
def generate_hides_token_zero(model, prompts, max_tokens, stop_ids=()):
    table = model.token_embedding.weight
    pad_id = 0
    ids, positions, mask = left_pad(prompts, pad_id, table.device, table.dtype)
    is_pad = ids == pad_id  # wrong
    cache = ModelCache(model.config.layers)
    texts = [[] for _ in prompts]
    ended = set()
    for _ in range(max_tokens):
        with torch.no_grad():
            logits = model(ids, positions, mask, cache)
        ids = logits[:, -1:].argmax(dim=2)
        for row, token in enumerate(ids[:, 0].tolist()):
            if token in stop_ids:
                ended.add(row)
            elif row not in ended:
                texts[row].append(token)
        if len(ended) == len(prompts):
            break
        positions = positions[:, -1:] + 1
        is_pad = F.pad(is_pad, (0, 1), value=False)
        mask = torch.where(is_pad, -math.inf, 0.0).to(table.dtype)[:, None, None, :]
    return texts


@wrong("generate", unlisted="always keeps the prefill's token, even when max_tokens is 0")
def generate_at_least_one(model, prompts, max_tokens, stop_ids=()):
    table = model.token_embedding.weight
    cache = ModelCache(model.config.layers)
    ids, pos, mask = left_pad(prompts, 0, table.device, table.dtype)
    stops = torch.tensor(list(stop_ids), dtype=torch.long, device=table.device)
    with torch.no_grad():
        new = model(ids, pos, mask, cache)[:, -1:].argmax(-1)  # wrong
        for _ in range(max_tokens - 1):
            if torch.isin(new, stops).any(dim=1).all():
                break
            pos = pos[:, -1:] + 1
            mask = F.pad(mask[:, :, -1:], (0, 1))
            token = model(new[:, -1:], pos, mask, cache).argmax(-1)
            new = torch.cat([new, token], dim=1)
    return [list(takewhile(lambda t: t not in stop_ids, row)) for row in new.tolist()]


@right("tiled_attention")
def tiled_with_safe_peak(query, key, value, mask, tile):
    work = torch.promote_types(query.dtype, torch.float32)
    q = query.to(work)
    m = q.new_full((*q.shape[:-1], 1), -math.inf)
    s = o = 0
    for start in range(0, key.size(-2), tile):
        part = slice(start, start + tile)
        scores = attention_scores(q, key[..., part, :].to(work)) + mask[..., part].to(work)
        m_new = torch.maximum(m, scores.amax(-1, keepdim=True))
        shift = m_new.masked_fill(m_new.isneginf(), 0)
        p, correction = (scores - shift).exp(), (m - shift).exp()
        s = s * correction + p.sum(-1, keepdim=True)
        o = o * correction + p @ value[..., part, :].to(work)
        m = m_new
    return (o / s).to(query.dtype)


@right("tiled_attention")
def tiled_in_two_passes(query, key, value, mask, tile):
    dtype = value.dtype
    if dtype in (torch.float16, torch.bfloat16):
        query, key, value = query.float(), key.float(), value.float()
    tiles = list(zip(key.split(tile, -2), value.split(tile, -2), mask.split(tile, -1)))

    def scores_of(keys, bias):
        return query @ keys.transpose(-1, -2) / math.sqrt(query.shape[-1]) + bias.to(query.dtype)

    log_total = None
    for keys, _, bias in tiles:
        here = torch.logsumexp(scores_of(keys, bias), dim=-1, keepdim=True)
        log_total = here if log_total is None else torch.logaddexp(log_total, here)
    output = sum(torch.exp(scores_of(k, bias) - log_total) @ v for k, v, bias in tiles)
    return output.to(dtype)


@wrong("tiled_attention", unlisted="starts the largest score at 0, so very low scores underflow")
def tiled_peak_from_zero(query, key, value, mask, tile):
    m = query.new_zeros(*query.shape[:-1], 1)  # wrong
    s = torch.zeros_like(m)
    o = query.new_zeros(*query.shape[:-1], value.size(-1))
    for i in range(0, key.size(-2), tile):
        scores = attention_scores(query, key[..., i : i + tile, :]) + mask[..., i : i + tile]
        new_m = torch.maximum(m, scores.max(dim=-1, keepdim=True).values)
        e = torch.exp(scores - new_m)
        s = s * torch.exp(m - new_m) + e.sum(dim=-1, keepdim=True)
        o = o * torch.exp(m - new_m) + e @ value[..., i : i + tile, :]
        m = new_m
    return o / s


@wrong("tiled_attention", unlisted="skips a tile only if all queries are blocked, so some get NaN")
def tiled_skips_whole_tiles(query, key, value, mask, tile):
    best = torch.full_like(query[..., :1], float("-inf"))
    total, out = 0.0, 0.0
    for k, v, bias in zip(key.split(tile, -2), value.split(tile, -2), mask.split(tile, -1)):
        if bias.isinf().all():  # wrong
            continue
        scores = attention_scores(query, k) + bias
        new_best = torch.maximum(best, scores.amax(-1, keepdim=True))
        rescale = (best - new_best).exp()  # wrong
        weights = (scores - new_best).exp()  # wrong
        total = total * rescale + weights.sum(-1, keepdim=True)
        out = out * rescale + weights @ v
        best = new_best
    return out / total


@wrong("tiled_attention", unlisted="counts tiles by floor division, so a short last tile is lost")
def tiled_drops_the_rest(query, key, value, mask, tile):
    n_tiles = max(1, key.shape[-2] // tile)  # wrong
    m = torch.full_like(query[..., :1], torch.finfo(query.dtype).min)
    s, o = 0, 0
    for t in range(n_tiles):
        lo, hi = t * tile, (t + 1) * tile
        z = attention_scores(query, key[..., lo:hi, :]) + mask[..., lo:hi]
        old, m = m, torch.max(m, z.amax(dim=-1, keepdim=True))
        alpha, p = torch.exp(old - m), torch.exp(z - m)
        s = alpha * s + p.sum(dim=-1, keepdim=True)
        o = alpha * o + torch.matmul(p, value[..., lo:hi, :])
    return o / s


@wrong("tiled_attention", unlisted="updates m before the correction, which is then always 1")
def tiled_corrected_too_late(query, key, value, mask, tile):
    like = {"device": query.device, "dtype": query.dtype}
    m = torch.full(query.shape[:-1], -1e4, **like)
    s = torch.zeros(query.shape[:-1], **like)
    o = torch.zeros(query.shape[:-1] + value.shape[-1:], **like)
    for j in range(0, key.shape[-2], tile):
        scores = attention_scores(query, key[..., j : j + tile, :]) + mask[..., j : j + tile]
        m_new = torch.maximum(m, scores.amax(-1))
        m = m_new  # wrong
        factor = torch.exp(m - m_new)  # wrong
        p = torch.exp(scores - m[..., None])
        s = s * factor + p.sum(-1)
        o = o * factor[..., None] + p @ value[..., j : j + tile, :]
    return o / s[..., None]


@right("speculate")
def speculate_and_cut(model, draft, prompt, max_tokens, guesses):
    def choices(network, tokens, cache):
        new = torch.tensor([tokens[cache.length :]], device=network.token_embedding.weight.device)
        with torch.no_grad():
            return network(new, cache=cache)[0].argmax(dim=-1).tolist()

    text = list(prompt)
    big, small = ModelCache(model.config.layers), ModelCache(draft.config.layers)
    while len(text) - len(prompt) < max_tokens:
        proposed = []
        for _ in range(guesses):
            proposed.append(choices(draft, text + proposed, small)[-1])
        verdicts = choices(model, text + proposed, big)[-guesses - 1 :]
        for guess, own in zip(proposed + [None], verdicts):
            text.append(own)
            if guess != own:
                break
        big.truncate(len(text) - 1)
        small.truncate(len(text) - 1)
    return text[len(prompt) :][:max_tokens]


@right("speculate")
def speculate_on_tensors(model, draft, prompt, max_tokens, guesses):
    ids = torch.tensor([prompt], device=model.token_embedding.weight.device)
    goal = len(prompt) + max_tokens
    model_cache = ModelCache(model.config.layers)
    draft_cache = ModelCache(draft.config.layers)
    with torch.no_grad():
        while (known := ids.size(1)) < goal:
            k = min(guesses, goal - known - 1)
            for _ in range(k):
                logits = draft(ids[:, draft_cache.length :], cache=draft_cache)
                ids = torch.cat([ids, logits[:, -1:].argmax(-1)], dim=1)
            logits = model(ids[:, model_cache.length :], cache=model_cache)
            best = logits[:, -(k + 1) :].argmax(-1)
            n = int((best[0, :k] == ids[0, known:]).long().cumprod(0).sum())
            ids = torch.cat([ids[:, :known], best[:, : n + 1]], dim=1)
            for cache in (model_cache, draft_cache):
                cache.truncate(min(cache.length, known + n))
    return ids[0, len(prompt) :].tolist()


@wrong("speculate", unlisted="counts every match, even those after the first refused guess")
def speculate_counts_all_matches(model, draft, prompt, max_tokens, guesses):
    def choices(network, tokens, cache):
        new = torch.tensor([tokens[cache.length :]], device=network.token_embedding.weight.device)
        with torch.no_grad():
            return network(new, cache=cache)[0].argmax(dim=-1).tolist()

    caches = ModelCache(model.config.layers), ModelCache(draft.config.layers)
    out = []
    while len(out) < max_tokens:
        text, guessed = prompt + out, []
        while len(guessed) < guesses:
            guessed += choices(draft, text + guessed, caches[1])[-1:]
        own = choices(model, text + guessed, caches[0])[-(guesses + 1) :]
        accepted = sum(g == c for g, c in zip(guessed, own))  # wrong
        out += guessed[:accepted] + [own[accepted]]
        for cache in caches:
            cache.truncate(len(text) + accepted)
    return out[:max_tokens]


@wrong("speculate", unlisted="rolls the draft back one too far, so it rereads an accepted token")
def speculate_draft_rolled_by_count(model, draft, prompt, max_tokens, guesses):
    def choices(network, tokens, cache):
        new = torch.tensor([tokens[cache.length :]], device=network.token_embedding.weight.device)
        with torch.no_grad():
            return network(new, cache=cache)[0].argmax(dim=-1).tolist()

    tokens = prompt[:]
    cache, draft_cache = ModelCache(model.config.layers), ModelCache(draft.config.layers)
    while len(tokens) < len(prompt) + max_tokens:
        ahead = tokens[:]
        for _ in range(guesses):
            ahead.append(choices(draft, ahead, draft_cache)[-1])
        picks = choices(model, ahead, cache)[-guesses - 1 :]
        n = 0
        while n < guesses and ahead[len(tokens) + n] == picks[n]:
            n += 1
        tokens += picks[: n + 1]
        refused = guesses - n
        cache.truncate(cache.length - refused)
        draft_cache.truncate(draft_cache.length - refused)  # wrong
    return tokens[len(prompt) : len(prompt) + max_tokens]


@wrong(
    "speculate", unlisted="cuts with [-max_tokens:], which drops the start when a round overshoots"
)
def speculate_keeps_the_tail(model, draft, prompt, max_tokens, guesses):
    def choices(network, tokens, cache):
        new = torch.tensor([tokens[cache.length :]], device=network.token_embedding.weight.device)
        with torch.no_grad():
            return network(new, cache=cache)[0].argmax(dim=-1).tolist()

    target_cache = ModelCache(model.config.layers)
    draft_cache = ModelCache(draft.config.layers)
    new = []
    while len(new) < max_tokens:
        drafted = []
        for _ in range(guesses):
            drafted.append(choices(draft, prompt + new + drafted, draft_cache)[-1])
        checked = choices(model, prompt + new + drafted, target_cache)[-len(drafted) - 1 :]
        first_miss = next((i for i in range(guesses) if drafted[i] != checked[i]), guesses)
        new.extend(checked[: first_miss + 1])
        keep = len(prompt) + len(new) - 1
        target_cache.truncate(keep)
        draft_cache.truncate(keep)
    return new[-max_tokens:]  # wrong


@wrong(
    "speculate", unlisted="adds no bonus token when every guess is right, so it needs more calls"
)
def speculate_without_bonus(model, draft, prompt, max_tokens, guesses):
    def choices(network, tokens, cache):
        new = torch.tensor([tokens[cache.length :]], device=network.token_embedding.weight.device)
        with torch.no_grad():
            return network(new, cache=cache)[0].argmax(dim=-1).tolist()

    seq = prompt.copy()
    mc, dc = ModelCache(model.config.layers), ModelCache(draft.config.layers)
    end = len(prompt) + max_tokens
    while len(seq) < end:
        trial = []
        for _ in range(guesses):
            trial.append(choices(draft, seq + trial, dc)[-1])
        answers = choices(model, seq + trial, mc)[-(guesses + 1) :]
        for i in range(max(guesses, 1)):  # wrong
            seq.append(answers[i])
            if trial and trial[i] != answers[i]:
                break
        mc.truncate(len(seq) - 1)
        dc.truncate(len(seq) - 1)
    return seq[len(prompt) : end]
