"""Fast inference: a cached batch, attention in tiles, and speculative decoding (lesson 21)."""

import math
from collections.abc import Collection

import torch
from torch import Tensor

from reference.dot_product import attention_scores
from reference.gpt import GPT
from reference.llama import Llama
from reference.masks_today import left_pad
from reference.model_cache import ModelCache


def generate(
    model: GPT | Llama, prompts: list[list[int]], max_tokens: int, stop_ids: Collection[int] = ()
) -> list[list[int]]:
    """Each prompt's greedy continuation, up to its first stop id, which is left out."""
    table = model.token_embedding.weight  # given
    ids, positions, mask = left_pad(prompts, 0, table.device, table.dtype)
    cache = ModelCache(model.config.layers)
    outputs: list[list[int]] = [[] for _ in prompts]
    ended = [False for _ in prompts]
    for _ in range(max_tokens):
        with torch.no_grad():
            logits = model(ids, positions, mask, cache)[:, -1]  # (batch, vocab)
        chosen = logits.argmax(dim=-1)  # (batch,)
        for row, token in enumerate(chosen.tolist()):
            ended[row] = ended[row] or token in stop_ids
            if not ended[row]:
                outputs[row].append(token)
        if all(ended):
            break
        ids, positions = chosen[:, None], positions[:, -1:] + 1  # (batch, 1)
        # The new token may see what the last one saw, and itself.
        mask = torch.nn.functional.pad(mask[:, :, -1:], (0, 1))  # (batch, 1, 1, key + 1)
    return outputs


def tiled_attention(query: Tensor, key: Tensor, value: Tensor, mask: Tensor, tile: int) -> Tensor:
    """`attention`'s output, with the scores of at most `tile` keys in memory at once."""
    largest = torch.full_like(query[..., :1], -math.inf)  # (..., query, 1): the top score so far
    total = torch.zeros_like(largest)  # (..., query, 1): the sum of exp(score - largest)
    mixed = value.new_zeros(*query.shape[:-1], value.size(-1))  # (..., query, d_v)
    for start in range(0, key.size(-2), tile):
        keys = slice(start, start + tile)
        scores = attention_scores(query, key[..., keys, :]) + mask[..., keys]  # (..., query, tile)
        new_largest = torch.maximum(largest, scores.amax(dim=-1, keepdim=True))
        # While all of a row is blocked its largest is -inf, and -inf minus -inf is NaN.
        shift = new_largest.masked_fill(new_largest.isneginf(), 0)
        rescale, exps = (largest - shift).exp(), (scores - shift).exp()
        total = total * rescale + exps.sum(dim=-1, keepdim=True)
        mixed = mixed * rescale + exps @ value[..., keys, :]
        largest = new_largest
    return mixed / total


def speculate(
    model: GPT | Llama, draft: GPT | Llama, prompt: list[int], max_tokens: int, guesses: int
) -> list[int]:
    """The model's greedy continuation. In each call it checks several of the draft's guesses."""

    def choices(network: GPT | Llama, tokens: list[int], cache: ModelCache) -> list[int]:  # given
        """Read the tokens that the cache has not seen, and give the likeliest after each."""
        new = torch.tensor([tokens[cache.length :]], device=network.token_embedding.weight.device)
        with torch.no_grad():
            return network(new, cache=cache)[0].argmax(dim=-1).tolist()

    cache, draft_cache = ModelCache(model.config.layers), ModelCache(draft.config.layers)
    tokens = list(prompt)
    while (wanted := len(prompt) + max_tokens - len(tokens)) > 0:
        guessed: list[int] = []
        for _ in range(min(guesses, wanted - 1)):
            guessed.append(choices(draft, tokens + guessed, draft_cache)[-1])
        chosen = choices(model, tokens + guessed, cache)[-len(guessed) - 1 :]
        accepted = 0
        while accepted < len(guessed) and guessed[accepted] == chosen[accepted]:
            accepted += 1
        tokens += chosen[: accepted + 1]  # the right guesses, and the model's own next token
        # Neither model has read that last token: in its place there may be a refused guess.
        cache.truncate(len(tokens) - 1)
        draft_cache.truncate(len(tokens) - 1)
    return tokens[len(prompt) :]
