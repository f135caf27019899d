"""Answers to lesson 21, fast inference: model-written and model-labelled."""

import math

import torch

from reference import ModelCache, attention_scores, left_pad
from tests.bank.labels import right, wrong


@right("generate")
@torch.inference_mode()
def generate_with_a_last_unused_call(model, prompts, max_tokens, stop_ids=()):
    table = model.token_embedding.weight
    ids, positions, mask = left_pad(prompts, 1, table.device, table.dtype)
    cache = ModelCache(model.config.layers)
    logits = model(ids, positions, mask, cache)
    lengths = torch.tensor([[len(p)] for p in prompts], device=table.device)
    pads = ids.size(1) - lengths
    rows, done = [[] for _ in prompts], set()
    for step in range(max_tokens):
        best = logits[:, -1].argmax(-1, keepdim=True)
        for i in range(len(prompts)):
            if best[i].item() in stop_ids:
                done.add(i)
            elif i not in done:
                rows[i].append(best[i].item())
        columns = torch.arange(cache.length + 1, device=table.device)
        mask = torch.where(columns < pads, -math.inf, 0).to(table.dtype)[:, None, None]
        logits = model(best, lengths + step, mask, cache)
        if len(done) == len(prompts):
            break
    return rows


@right("generate")
@torch.no_grad()
def generate_drops_the_ended_rows(model, prompts, max_tokens, stop_ids=()):
    table = model.token_embedding.weight
    ids, positions, mask = left_pad(prompts, 0, table.device, table.dtype)
    cache = ModelCache(model.config.layers)
    out, running = [[] for _ in prompts], list(range(len(prompts)))
    while running and len(out[running[0]]) < max_tokens:
        best = model.forward(ids, positions=positions, mask=mask, cache=cache)[:, -1].argmax(-1)
        keep = [i for i, token in enumerate(best.tolist()) if token not in stop_ids]
        running = [running[i] for i in keep]
        for row, i in zip(running, keep):
            out[row].append(int(best[i]))
        for layer in cache.layers:
            layer.keys, layer.values = layer.keys[keep], layer.values[keep]
        ids, positions = best[keep, None], positions[keep, -1:] + 1
        mask = torch.cat([mask[keep, :, -1:], mask.new_zeros(len(keep), 1, 1, 1)], -1)
    return out


def before_the_stop(columns, count, stop_ids):
    rows = [[column[i] for column in columns] + [None] for i in range(count)]
    return [r[: min(r.index(s) for s in [None, *stop_ids] if s in r)] for r in rows]


@wrong("generate", "padding-seen-after-prefill")
@torch.no_grad()
def generate_masks_only_the_prefill(model, prompts, max_tokens, stop_ids=()):
    ids, positions, mask = left_pad(prompts, 0)
    cache, columns = ModelCache(model.config.layers), []
    for _ in range(max_tokens):
        ids = model(ids, positions, mask, cache)[:, -1:].argmax(-1)
        columns.append(ids[:, 0].tolist())
        positions = positions[:, -1:] + 1
        mask = None  # wrong
    return before_the_stop(columns, len(prompts), stop_ids)


@wrong("generate", "cache-offset-counted-twice")
@torch.no_grad()
def generate_adds_the_cache_length(model, prompts, max_tokens, stop_ids=()):
    ids, positions, mask = left_pad(prompts, 0)
    cache, columns = ModelCache(model.config.layers), []
    lengths = positions[:, -1:] + 1
    for step in range(max_tokens):
        ids = model(ids, positions, mask, cache)[:, -1:].argmax(-1)
        columns.append(ids[:, 0].tolist())
        positions = cache.length + lengths + step  # wrong
        mask = torch.cat([mask[:, :, -1:], torch.zeros(len(prompts), 1, 1, 1)], -1)
    return before_the_stop(columns, len(prompts), stop_ids)


@wrong("generate", "cache-never-used")
@torch.no_grad()
def generate_reads_everything_again(model, prompts, max_tokens, stop_ids=()):
    table = model.token_embedding.weight
    texts, columns = [list(p) for p in prompts], []
    for _ in range(max_tokens):
        logits = model(*left_pad(texts, 0, table.device, table.dtype))  # wrong
        columns.append(logits[:, -1].argmax(-1).tolist())
        texts = [text + [token] for text, token in zip(texts, columns[-1])]
    return before_the_stop(columns, len(prompts), stop_ids)


@wrong("generate", unlisted="serves the prompts one after another")
@torch.no_grad()
def generate_one_prompt_at_a_time(model, prompts, max_tokens, stop_ids=()):
    results = []
    for new in prompts:  # wrong
        cache, row = ModelCache(model.config.layers), []
        while len(row) < max_tokens:
            ids = torch.tensor([new], device=model.token_embedding.weight.device)
            new = [int(model(ids, cache=cache)[0, -1].argmax())]
            if new[0] in stop_ids:
                break
            row += new
        results.append(row)
    return results


@right("tiled_attention")
def tiled_from_the_smallest_float(query, key, value, mask, tile):
    m = query.new_full(query.shape[:-1], torch.finfo(query.dtype).min)
    total = out = 0
    for k, v, part in zip(key.split(tile, -2), value.split(tile, -2), mask.split(tile, -1)):
        s = torch.einsum("...qd,...kd->...qk", query, k) * query.size(-1) ** -0.5 + part
        old, m = m, torch.max(m, s.max(-1).values)
        p = torch.exp(s - m.unsqueeze(-1))
        total = total * torch.exp(old - m) + p.sum(-1)
        out = out * torch.exp(old - m).unsqueeze(-1) + p @ v
    return out / total.unsqueeze(-1)


@right("tiled_attention")
def tiled_in_two_passes(query, key, value, mask, tile):
    def scores(i):
        return attention_scores(query, key[..., i : i + tile, :]) + mask[..., i : i + tile]

    starts = range(0, key.shape[-2], tile)
    log_total = torch.stack([scores(i).logsumexp(-1, True) for i in starts]).logsumexp(0)
    return sum((scores(i) - log_total).exp() @ value[..., i : i + tile, :] for i in starts)


@wrong("tiled_attention", "blocked-tile-nan")
def tiled_as_in_the_paper(query, key, value, mask, tile):
    m, total, out = query.new_full((*query.shape[:-1], 1), -math.inf), 0, 0
    for k, v, part in zip(key.split(tile, -2), value.split(tile, -2), mask.split(tile, -1)):
        s = attention_scores(query, k) + part
        old, m = m, torch.maximum(m, s.amax(-1, True))
        p, fix = (s - m).exp(), (old - m).exp()  # wrong
        total, out = fix * total + p.sum(-1, True), fix * out + p @ v
    return out / total


@wrong("tiled_attention", "online-sum-not-rescaled")
def tiled_rescales_only_the_total(query, key, value, mask, tile):
    m, total, out = query.new_full((*query.shape[:-1], 1), -math.inf), 0, 0
    for k, v, part in zip(key.split(tile, -2), value.split(tile, -2), mask.split(tile, -1)):
        s = attention_scores(query, k) + part
        old, m = m, torch.maximum(m, s.amax(-1, True))
        p, fix = (s - m).exp().nan_to_num(), (old - m).exp().nan_to_num()
        total = fix * total + p.sum(-1, True)
        out = out + p @ v  # wrong
    return out / total


@wrong("tiled_attention", "whole-score-matrix")
def tiled_keeps_every_tile(query, key, value, mask, tile):
    pairs = zip(key.split(tile, -2), mask.split(tile, -1))
    tiles = [attention_scores(query, k) + part for k, part in pairs]  # wrong
    m = torch.stack([s.amax(-1, True) for s in tiles]).amax(0)
    out = sum((s - m).exp() @ v for s, v in zip(tiles, value.split(tile, -2)))
    return out / sum((s - m).exp().sum(-1, True) for s in tiles)


@wrong("tiled_attention", "whole-score-matrix")
def tiled_over_the_queries(query, key, value, mask, tile):
    mask, rows = mask.expand(*query.shape[:-1], key.size(-2)), []
    for q, part in zip(query.split(1, -2), mask.split(1, -2)):
        rows.append((attention_scores(q, key) + part).softmax(-1) @ value)  # wrong
    return torch.cat(rows, -2)


def read(network, ids, cache):
    with torch.no_grad():
        ids = torch.tensor([ids], device=network.token_embedding.weight.device)
        return network(ids, cache=cache).argmax(-1)[0].tolist()


def agreeing(guessed, chosen):
    return next((i for i, g in enumerate(guessed) if g != chosen[i]), len(guessed))


@right("speculate")
def speculate_after_a_prefill(model, draft, prompt, max_tokens, guesses):
    big, small = ModelCache(model.config.layers), ModelCache(draft.config.layers)
    out = read(model, prompt, big)[-1:]
    read(draft, prompt, small)
    while len(out) < max_tokens:
        block = out[-1:]
        for _ in range(guesses):
            block += read(draft, block[-1:], small)
        chosen = read(model, block, big)
        read(draft, block[-1:], small)
        n = agreeing(block[1:], chosen)
        out += block[1 : n + 1] + [chosen[n]]
        for cache in (big, small):
            cache.truncate(cache.length - (guesses - n))
    return out[:max_tokens]


@right("speculate")
def speculate_rolls_back_first(model, draft, prompt, max_tokens, guesses):
    big, small = ModelCache(model.config.layers), ModelCache(draft.config.layers)
    text, end = prompt[:], len(prompt) + max_tokens
    while len(text) < end:
        start = len(text)
        big.truncate(start - 1)
        small.truncate(start - 1)
        for _ in range(guesses):
            text.append(read(draft, text[small.length :], small)[-1])
        chosen = read(model, text[big.length :], big)[-(guesses + 1) :]
        n = agreeing(text[start:], chosen)
        text[start + n :] = [chosen[n]]
    return text[len(prompt) : end]


@wrong("speculate", "own-token-counted-as-cached")
def speculate_truncates_to_the_text(model, draft, prompt, max_tokens, guesses):
    big, small = ModelCache(model.config.layers), ModelCache(draft.config.layers)
    text, end = prompt[:], len(prompt) + max_tokens
    while len(text) < end:
        guessed = []
        for _ in range(guesses):
            guessed.append(read(draft, (text + guessed)[small.length :], small)[-1])
        chosen = read(model, (text + guessed)[big.length :], big)[-(guesses + 1) :]
        text += chosen[: agreeing(guessed, chosen) + 1]
        big.truncate(len(text))  # wrong
        small.truncate(len(text))  # wrong
    return text[len(prompt) : end]


@wrong("speculate", "cache-not-rolled-back")
def speculate_rolls_back_only_the_draft(model, draft, prompt, max_tokens, guesses):
    big, small = ModelCache(model.config.layers), ModelCache(draft.config.layers)
    text, end = prompt[:], len(prompt) + max_tokens
    while len(text) < end:
        guessed = []
        for _ in range(guesses):
            guessed.append(read(draft, (text + guessed)[small.length :], small)[-1])
        chosen = read(model, (text + guessed)[big.length :], big)[-(guesses + 1) :]
        text += chosen[: agreeing(guessed, chosen) + 1]
        small.truncate(len(text) - 1)  # wrong
    return text[len(prompt) : end]


@wrong("speculate", "bonus-token-skips-a-guess")
def speculate_feeds_the_newest_token(model, draft, prompt, max_tokens, guesses):
    big, small = ModelCache(model.config.layers), ModelCache(draft.config.layers)
    text, new, end = prompt[:], prompt[:], len(prompt) + max_tokens
    while len(text) < end:
        guessed = []
        for _ in range(guesses):
            guessed.append(read(draft, guessed[-1:] or new, small)[-1])  # wrong
        chosen = read(model, new + guessed, big)[-(guesses + 1) :]
        text += chosen[: agreeing(guessed, chosen) + 1]
        new = text[-1:]  # wrong
        big.truncate(len(text) - 1)
        small.truncate(len(text) - 1)
    return text[len(prompt) : end]


@wrong("speculate", "draft-ignored")
def speculate_decodes_plainly(model, draft, prompt, max_tokens, guesses):
    cache, text = ModelCache(model.config.layers), prompt[:]
    for _ in range(max_tokens):
        text.append(read(model, text[cache.length :], cache)[-1])  # wrong
    return text[len(prompt) :]
