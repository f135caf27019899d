"""Answers to lesson 21: model-written and model-labelled."""

import math

import torch
import torch.nn.functional as F

from reference import ModelCache, attention_scores, left_pad
from tests.bank.labels import right, wrong


@right("generate")
def generate_with_flags(model, prompts, max_tokens, stop_ids=()):
    table = model.token_embedding.weight
    ids, positions, mask = left_pad(prompts, 0, device=table.device, dtype=table.dtype)
    cache = ModelCache(model.config.layers)
    outputs = [[] for _ in prompts]
    finished = [False] * len(prompts)
    with torch.no_grad():
        for _ in range(max_tokens):
            chosen = model(ids, positions, mask, cache)[:, -1].argmax(-1)
            for row, token in enumerate(chosen.tolist()):
                if token in stop_ids:
                    finished[row] = True
                if not finished[row]:
                    outputs[row].append(token)
            if all(finished):
                break
            ids = chosen.unsqueeze(1)
            places = [[len(p) + len(o) - 1] for p, o in zip(prompts, outputs)]
            positions = torch.tensor(places, device=table.device)
            mask = F.pad(mask[:, :, -1:], (0, 1))
    return outputs


@right("generate")
def generate_then_trim(model, prompts, max_tokens, stop_ids=()):
    table = model.token_embedding.weight
    if max_tokens == 0:
        return [[] for _ in prompts]
    with torch.inference_mode():
        ids, pos, prefill = left_pad(prompts, 0, table.device, table.dtype)
        batch, width = ids.shape
        keys = table.new_zeros(batch, 1, 1, width + max_tokens)
        keys[..., :width] = prefill[:, :, -1:]
        stops = ids.new_tensor(list(stop_ids))
        kv = ModelCache(model.config.layers)
        text = model(ids, pos, prefill, kv)[:, -1:].argmax(dim=-1)
        while text.size(1) < max_tokens:
            alive = ~torch.isin(text, stops).any(dim=1, keepdim=True)
            if not alive.any():
                break
            pos = pos[:, -1:] + alive
            logits = model(text[:, -1:], pos, keys[..., : width + text.size(1)], kv)
            text = torch.cat([text, logits.argmax(dim=-1)], dim=1)
    return [
        row[: next((i for i, t in enumerate(row) if t in stop_ids), None)] for row in text.tolist()
    ]


@wrong("generate", unlisted="a row goes on after its stop id while another row is running")
def generate_resumes_rows(model, prompts, max_tokens, stop_ids=()):
    table = model.token_embedding.weight
    ids, positions, mask = left_pad(prompts, 0, table.device, table.dtype)
    cache = ModelCache(model.config.layers)
    result, done = [[] for _ in prompts], set()
    for _ in range(max_tokens):
        with torch.no_grad():
            ids = model(ids, positions, mask, cache)[:, -1:].argmax(-1)
        for i, (token,) in enumerate(ids.tolist()):
            if token in stop_ids:
                done.add(i)
            else:  # wrong
                result[i].append(token)  # wrong
        if len(done) == len(prompts):
            break
        positions = positions[:, -1:] + 1
        mask = torch.cat([mask[:, :, -1:], mask.new_zeros(len(prompts), 1, 1, 1)], dim=-1)
    return result


@wrong("generate", unlisted="the first new token's position is one too large")
def generate_skips_a_position(model, prompts, max_tokens, stop_ids=()):
    table = model.token_embedding.weight
    x, pos, mask = left_pad(prompts, 0, table.device, table.dtype)
    lengths = torch.tensor([[len(p)] for p in prompts], device=table.device)
    cache = ModelCache(model.config.layers)
    new = [[] for _ in prompts]
    active = list(range(len(prompts)))
    step = 0
    while active and step < max_tokens:
        with torch.no_grad():
            x = model(x, pos, mask, cache)[:, -1].argmax(dim=-1, keepdim=True)
        active = [i for i in active if x[i].item() not in stop_ids]
        for i in active:
            new[i].append(x[i].item())
        step += 1
        pos = lengths + step  # wrong
        mask = F.pad(mask[:, :, -1:, :], (0, 1), value=0.0)
    return new


@wrong("generate", unlisted="adds the new open column on the left, which shifts the blocked pads")
def generate_pads_mask_left(model, prompts, max_tokens, stop_ids=()):
    table = model.token_embedding.weight
    tokens, positions, mask = left_pad(prompts, pad_id=0, device=table.device, dtype=table.dtype)
    cache = ModelCache(model.config.layers)
    texts = [[] for _ in prompts]
    running = [True for _ in prompts]
    with torch.no_grad():
        for _ in range(max_tokens):
            best = model(tokens, positions, mask, cache)[:, -1, :].argmax(dim=-1)
            for b, token in enumerate(best.tolist()):
                running[b] = running[b] and token not in stop_ids
                if running[b]:
                    texts[b].append(token)
            if not any(running):
                break
            tokens, positions = best[:, None], positions[:, -1:] + 1
            mask = F.pad(mask[:, :, -1:], (1, 0))  # wrong
    return texts


@wrong("generate", unlisted="stops early only if all rows choose a stop id in the same call")
def generate_stops_together(model, prompts, max_tokens, stop_ids=()):
    table = model.token_embedding.weight
    ids, positions, mask = left_pad(prompts, 0, table.device, table.dtype)
    cache = ModelCache(model.config.layers)
    columns = []
    with torch.no_grad():
        while len(columns) < max_tokens:
            ids = model(ids, positions, mask, cache)[:, -1:].argmax(-1)
            columns.append(ids[:, 0].tolist())
            if all(token in stop_ids for token in columns[-1]):  # wrong
                break
            positions = positions[:, -1:] + 1
            mask = F.pad(mask[:, :, -1:], (0, 1))
    rows = [[] for _ in prompts]
    for b, row in enumerate(rows):
        for column in columns:
            if column[b] in stop_ids:
                break
            row.append(column[b])
    return rows


@right("tiled_attention")
def tiled_in_two_passes(query, key, value, mask, tile):
    work = torch.promote_types(query.dtype, torch.float32)
    tiles = list(zip(key.split(tile, -2), value.split(tile, -2), mask.split(tile, -1)))

    def scores(k, blocked):
        return attention_scores(query.to(work), k.to(work)) + blocked.to(work)

    peak = None
    for k, _, blocked in tiles:
        here = scores(k, blocked).amax(-1, keepdim=True)
        peak = here if peak is None else torch.maximum(peak, here)
    top = bottom = 0
    for k, v, blocked in tiles:
        e = (scores(k, blocked) - peak).exp()
        top = top + e @ v.to(work)
        bottom = bottom + e.sum(-1, keepdim=True)
    return (top / bottom).to(query.dtype)


@right("tiled_attention")
def tiled_with_safe_maximum(query, key, value, mask, tile):
    dtype = query.dtype
    if dtype in (torch.float16, torch.bfloat16):
        query, key, value = query.float(), key.float(), value.float()
    m = query.new_full((*query.shape[:-1], 1), -math.inf)
    s = torch.zeros_like(m)
    o = query.new_zeros(*query.shape[:-1], value.shape[-1])
    for start in range(0, key.shape[-2], tile):
        stop = start + tile
        z = query @ key[..., start:stop, :].transpose(-1, -2) / math.sqrt(query.shape[-1])
        z = z + mask[..., start:stop]
        m_new = torch.maximum(m, z.max(dim=-1, keepdim=True).values)
        shift = torch.where(m_new == -math.inf, 0.0, m_new)
        z = torch.exp(z - shift)
        correction = torch.exp(m - shift)
        s = s * correction + z.sum(dim=-1, keepdim=True)
        o = o * correction + z @ value[..., start:stop, :]
        m = m_new
    return (o / s).to(dtype)


@wrong(
    "tiled_attention", unlisted="skips a tile only if all queries block it, so single rows get NaN"
)
def tiled_skips_dead_tiles(query, key, value, mask, tile):
    m = torch.full_like(query[..., :1], float("-inf"))
    s = o = 0.0
    for k, v, part in zip(key.split(tile, -2), value.split(tile, -2), mask.split(tile, -1)):
        if torch.isinf(part).all():  # wrong
            continue
        scores = attention_scores(query, k) + part
        new_m = torch.maximum(m, scores.amax(-1, keepdim=True))
        p, fix = (scores - new_m).exp(), (m - new_m).exp()  # wrong
        s = s * fix + p.sum(-1, keepdim=True)
        o = o * fix + p @ v
        m = new_m
    return o / s


@wrong("tiled_attention", unlisted="stores 0 as a blocked row's maximum, so very low scores vanish")
def tiled_keeps_zero_maximum(query, key, value, mask, tile):
    m = query.new_full(query.shape[:-1] + (1,), -math.inf)
    total, out = 0, 0
    for i in range(0, key.size(-2), tile):
        scores = attention_scores(query, key[..., i : i + tile, :]) + mask[..., i : i + tile]
        biggest = torch.max(m, scores.amax(dim=-1, keepdim=True))
        biggest = biggest.masked_fill(biggest.isinf(), 0.0)
        scale = torch.exp(m - biggest)
        e = torch.exp(scores - biggest)
        total = scale * total + e.sum(dim=-1, keepdim=True)
        out = scale * out + e @ value[..., i : i + tile, :]
        m = biggest  # wrong
    return out / total


@wrong("tiled_attention", unlisted="floor division drops the last, shorter tile")
def tiled_drops_remainder(query, key, value, mask, tile):
    m = torch.full_like(query[..., :1], torch.finfo(query.dtype).min)
    s = torch.zeros_like(m)
    o = 0
    n_tiles = max(1, key.shape[-2] // tile)  # wrong
    for t in range(n_tiles):
        cols = slice(t * tile, (t + 1) * tile)
        x = attention_scores(query, key[..., cols, :]) + mask[..., cols]
        previous, m = m, torch.maximum(m, x.amax(-1, keepdim=True))
        alpha, w = torch.exp(previous - m), torch.exp(x - m)
        s = alpha * s + w.sum(-1, keepdim=True)
        o = alpha * o + w @ value[..., cols, :]
    return o / s


@wrong(
    "tiled_attention", unlisted="updates the maximum before the correction, which is then always 1"
)
def tiled_correction_of_one(query, key, value, mask, tile):
    lowest = torch.finfo(query.dtype).min
    running_max = query.new_full((*query.shape[:-1], 1), lowest)
    denominator = numerator = 0
    for lo in range(0, value.size(-2), tile):
        hi = min(lo + tile, value.size(-2))
        logits = attention_scores(query, key[..., lo:hi, :]) + mask[..., lo:hi]
        new_max = torch.maximum(running_max, logits.max(-1, keepdim=True)[0])
        running_max = new_max  # wrong
        rescale = (running_max - new_max).exp()  # wrong
        weights = (logits - new_max).exp()
        denominator = denominator * rescale + weights.sum(-1, keepdim=True)
        numerator = numerator * rescale + torch.matmul(weights, value[..., lo:hi, :])
    return numerator / denominator


def _choices(network, tokens, cache):
    new = torch.tensor([tokens[cache.length :]], device=network.token_embedding.weight.device)
    with torch.no_grad():
        return network(new, cache=cache)[0].argmax(dim=-1).tolist()


@right("speculate")
def speculate_and_cut(model, draft, prompt, max_tokens, guesses):
    big, small = ModelCache(model.config.layers), ModelCache(draft.config.layers)
    written = []
    while len(written) < max_tokens:
        proposal = []
        for _ in range(guesses):
            proposal.append(_choices(draft, prompt + written + proposal, small)[-1])
        verdicts = _choices(model, prompt + written + proposal, big)[-(guesses + 1) :]
        for own, guess in zip(verdicts, proposal + [None]):
            written.append(own)
            if own != guess:
                break
        for cache in (big, small):
            cache.truncate(len(prompt) + len(written) - 1)
    return written[:max_tokens]


@right("speculate")
def speculate_by_absolute_index(model, draft, prompt, max_tokens, guesses):
    model_cache = ModelCache(model.config.layers)
    draft_cache = ModelCache(draft.config.layers)
    text = list(prompt)
    goal = len(prompt) + max_tokens
    while len(text) < goal:
        i = len(text)
        limit = min(i + guesses, goal - 1)
        while len(text) < limit:
            text += _choices(draft, text, draft_cache)[-1:]
        first = model_cache.length + 1
        wanted = dict(enumerate(_choices(model, text, model_cache), start=first))
        while i < len(text) and text[i] == wanted[i]:
            i += 1
        text[i:] = [wanted[i]]
        model_cache.truncate(i)
        draft_cache.truncate(i)
    return text[len(prompt) :]


@wrong("speculate", unlisted="counts every matching guess, even those after a refused one")
def speculate_counts_matches(model, draft, prompt, max_tokens, guesses):
    caches = ModelCache(model.config.layers), ModelCache(draft.config.layers)
    tokens = prompt.copy()
    while len(tokens) - len(prompt) < max_tokens:
        guessed = []
        for _ in range(guesses):
            guessed.append(_choices(draft, tokens + guessed, caches[1])[-1])
        own = _choices(model, tokens + guessed, caches[0])[-guesses - 1 :]
        accepted = sum(g == o for g, o in zip(guessed, own))  # wrong
        tokens += guessed[:accepted] + [own[accepted]]
        for cache in caches:
            cache.truncate(len(tokens) - 1)
    return tokens[len(prompt) :][:max_tokens]


@wrong("speculate", unlisted="rolls back to a length that leaves out the prompt, so rereads tokens")
def speculate_truncates_to_output(model, draft, prompt, max_tokens, guesses):
    target_cache, draft_cache = ModelCache(model.config.layers), ModelCache(draft.config.layers)
    out = []
    while len(out) < max_tokens:
        k = min(guesses, max_tokens - len(out) - 1)
        ahead = []
        while len(ahead) < k:
            ahead.append(_choices(draft, prompt + out + ahead, draft_cache)[-1])
        picks = _choices(model, prompt + out + ahead, target_cache)[-(k + 1) :]
        n = 0
        while n < k and ahead[n] == picks[n]:
            n += 1
        out.extend(picks[: n + 1])
        target_cache.truncate(len(out) - 1)  # wrong
        draft_cache.truncate(len(out) - 1)  # wrong
    return out


@wrong("speculate", unlisted="[-max_tokens:] takes the end of a text that has overshot")
def speculate_slices_from_end(model, draft, prompt, max_tokens, guesses):
    mc, dc = ModelCache(model.config.layers), ModelCache(draft.config.layers)
    seq = prompt[:]
    while len(seq) < len(prompt) + max_tokens:
        trial = seq[:]
        for _ in range(guesses):
            trial.append(_choices(draft, trial, dc)[-1])
        checked = _choices(model, trial, mc)[-(guesses + 1) :]
        good = next((j for j in range(guesses) if trial[len(seq) + j] != checked[j]), guesses)
        seq = seq + checked[: good + 1]
        mc.truncate(len(seq) - 1)
        dc.truncate(len(seq) - 1)
    return seq[-max_tokens:]  # wrong


@wrong("speculate", unlisted="builds the draft's cache with the model's number of layers")
def speculate_same_size_caches(model, draft, prompt, max_tokens, guesses):
    model_cache = ModelCache(model.config.layers)
    draft_cache = ModelCache(model.config.layers)  # wrong
    text = [*prompt]
    end = len(prompt) + max_tokens
    while len(text) < end:
        proposed = []
        for _ in range(guesses):
            proposed += _choices(draft, text + proposed, draft_cache)[-1:]
        answers = _choices(model, text + proposed, model_cache)[-len(proposed) - 1 :]
        while proposed and proposed[0] == answers[0]:
            text.append(proposed.pop(0))
            answers.pop(0)
        model_cache.truncate(len(text))
        draft_cache.truncate(len(text))
        text.append(answers[0])
    return text[len(prompt) : end]
