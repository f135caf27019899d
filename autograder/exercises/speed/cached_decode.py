from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

import reference
from autograder.checks import (
    Case,
    Exercise,
    Failure,
    Mistake,
    Refusal,
    Trial,
    built,
    floats,
    rules,
    tokens,
)
from autograder.checks.editing import edited
from autograder.exercises.common.mistakes import CPU_TENSOR
from autograder.exercises.speed.common import count_projected


class TinyTransformer(reference.Transformer):
    """The cases bring their own memory, so no time is spent on building encoder layers."""

    def __init__(self, layers: int, heads: int, pad_id: int) -> None:
        config = reference.Config(7, 11, pad_id, layers, 6, heads, 8, dropout=0.0, max_length=16)
        super().__init__(replace(config, layers=0))
        self.config = config
        self.decoder = reference.Decoder(layers, config.d_model, heads, config.d_ff, config.dropout)


def feed(
    cached_decode: Callable[..., Tensor],
    model: reference.Transformer,
    tokens: Tensor,
    memory: Tensor,
    source: Tensor,
    fed: list[int],
) -> Tensor:
    """Give the tokens to one cache in runs of these lengths, and join the logits."""
    cache, runs = reference.DecoderCache(model.config), []
    for new_tokens in tokens.split(fed, dim=1):
        logits = cached_decode(model, new_tokens, memory, source, cache)
        shape = (*new_tokens.shape, model.config.target_vocab_size)
        if not isinstance(logits, Tensor) or logits.shape != shape:
            got = tuple(logits.shape) if isinstance(logits, Tensor) else type(logits).__name__
            raise Refusal(f"The logits should have shape (batch, new, vocab) = {shape}, not {got}.")
        runs.append(logits)
    return torch.cat(runs, dim=1)


def feeding(title: str, fed: list[int], layers: int = 1, heads: int = 3, pad_id: int = 0) -> Case:
    return Case(
        title,
        call=feed,
        model=built(TinyTransformer, layers, heads, pad_id),
        tokens=tokens(11, pad_id, batch=2, time=sum(fed)),
        memory=floats(batch=2, source=5, d_model=6),
        source=tokens(7, pad_id, [5, 3], batch=2, source=5),
        fed=fed,
    )


def projects_once(names: Callable[[str], bool], axis: str) -> Callable[[Trial], bool]:
    """A rule's test: each of these linear maps sees each position of an input once at most."""

    def holds(trial: Trial) -> bool:
        counts = count_projected(trial.arguments["model"])
        trial()
        positions = trial.arguments[axis].numel()
        return all(count <= positions for name, count in counts.items() if names(name))

    return holds


def reads_memory(name: str) -> bool:
    return name.endswith(("cross_attention.k_proj", "cross_attention.v_proj"))


def recomputes(
    model: Any, new_tokens: Tensor, memory: Tensor, source: Tensor, cache: Any
) -> Tensor:
    """A mistake: keeps only the tokens, and decodes them all again."""
    cache.tokens = torch.cat([getattr(cache, "tokens", new_tokens[:, :0]), new_tokens], dim=1)
    return model.decode(cache.tokens, memory, source)[:, -new_tokens.size(1) :]


def attends_to_an_empty_cache(failure: Failure) -> bool:
    """Keys that are None stop each student's attention with another message."""
    crash = failure.outcome.crash
    return crash is not None and "NoneType" in crash.error and "attention" in crash.function


def wrong(*edits: dict[str, str]) -> list[Any]:
    """As functions, which are not tried in pairs: each run of a decoder takes a while."""
    return [edited(reference.cached_decode, edit) for edit in edits]


one_by_one = feeding("two tokens, one at a time", [1, 1])
in_runs = feeding("two layers; two tokens, then two more; padding is 4", [2, 2], 2, 2, pad_id=4)
MASK, MEMORY = "causal_mask(x.size(1), past, x.device, x.dtype)", "memory if past == 0 else None"
MISCOUNTED = ("2 * past", "past + 1", "past + new_tokens.size(1)", "min(past, 1)")

exercise = Exercise(
    "12_speed",
    reference.cached_decode,
    points={"same_logits": 2},
    checks={
        "same_logits": [
            one_by_one,
            in_runs,
            rules.KeepsInputs(one_by_one),
            rules.FollowsDtype(one_by_one, torch.bfloat16),
            rules.FollowsDevice(one_by_one),
        ],
        "less_work": [
            one_by_one,
            rules.Rule(
                "Earlier target positions go through the decoder's linear maps again.",
                one_by_one,
                projects_once(lambda name: not reads_memory(name), "tokens"),
            ),
            rules.Rule(
                "The memory goes through the key and value projections more than once.",
                one_by_one,
                projects_once(reads_memory, "source"),
            ),
        ],
    },
    hints=(
        "Write out `Transformer.decode`, with `DecoderLayer.forward` inside it. What did each "
        "line know from seeing the whole prefix, that it must now be told?",
        "Read `cache.length` once, before any layer adds to it. It gives the first new position, "
        "the causal mask's `past`, and whether the memory is still new.",
        "Embed, and add positions with `start=`. Make both masks. For layer i, call your "
        "`cached_attention` with `cache.self_attention[i]` and x as the new context, then with "
        "`cache.cross_attention[i]` and the memory or None. Each is followed by its Add & Norm, "
        "and then come the feed-forward block and, after the last layer, the head.",
    ),
    mistakes=[
        Mistake(
            "cache-position-not-offset",
            "Every call starts again at position 0, so the first step is right and no other is.",
            "The new tokens stand after those in the cache. `model.positions` takes a `start`.",
            code=wrong({", start=past": ""}),
        ),
        Mistake(
            "cache-offset-miscounted",
            "The new tokens get the wrong positions.",
            "The first of them stands at `cache.length`, as it was before this call added to it.",
            code=wrong(*({"start=past": f"start={start}"} for start in MISCOUNTED)),
        ),
        Mistake(
            "cache-mask-sized-by-new-tokens",
            "Your causal mask has columns only for the new tokens. For one token, broadcasting "
            "hides that; for more, the shapes don't fit.",
            "The cached positions are keys too: tell `causal_mask` about the `past`.",
            code=wrong({"(1), past, x": "(1), 0, x"}),
        ),
        Mistake(
            "cache-causal-top-left",
            "Your causal mask starts in the top left corner, so a new token sees only the oldest "
            "keys.",
            "New token i stands at position past + i, and sees everything up to there.",
            code=wrong({MASK: "causal_mask(past + x.size(1), 0, x.device, x.dtype)[: x.size(1)]"}),
        ),
        Mistake(
            "causal-mask-not-passed",
            "You use no causal mask. One new token needs none, but of several, the first would "
            "see the others.",
            "Give self-attention `causal_mask` for the new tokens, with their `past`.",
            code=wrong({MASK: "None"}),
        ),
        Mistake(
            "cache-shared-by-layers",
            "Your layers share one cache, so each reads keys that another made.",
            "Layer i has caches of its own, at index i of both lists.",
            code=wrong({"[index]": "[0]"}, {"cross_attention[index]": "cross_attention[0]"}),
        ),
        Mistake(
            "cache-length-read-late",
            "A cross-attention never gets the memory, so its cache stays empty. `cache.length` is "
            "no longer 0 once the first self-attention has run.",
            "Read `cache.length` once, before the loop.",
            code=wrong(
                {"x, new_memory,": "x, memory if index == past == 0 else None,"},
                {"x, new_memory,": "x, memory if cache.length == 0 else None,"},
            ),
            sign=attends_to_an_empty_cache,
        ),
        Mistake(
            "cache-memory-appended-again",
            "You add the memory to the cross-attention cache at every step, so it outgrows its "
            "mask.",
            "The memory is new only while the cache is empty. After that, pass None.",
            code=wrong({MEMORY: "memory"}),
        ),
        Mistake(
            "memory-mask-not-passed",
            "Cross-attention reads the source's padding.",
            "Give it the padding mask of `source`, for `cache.config.pad_id`.",
            code=wrong(
                {"new_memory, memory_mask": "new_memory, None"}, {"cache.config.pad_id": "0"}
            ),
        ),
        Mistake(
            "cache-forgets-past",
            "The new tokens cannot see the earlier ones: nothing is kept from call to call.",
            "Self-attention must use the layer's cache from the `cache` that you are given.",
            code=[
                lambda model, new_tokens, memory, source, _: model.decode(
                    new_tokens, memory, source
                )
            ],
        ),
        Mistake(
            "cache-never-used",
            "Your logits are right, but you compute the whole prefix again, so nothing is saved.",
            "Send only the new tokens through the layers. The cache stands in for the rest.",
            code=[recomputes],
        ),
        Mistake(
            "cache-memory-projected-again",
            "Your logits are right, but you make the memory's keys and values anew at every step.",
            "They never change. Keep them in `cache.cross_attention`.",
            code=wrong({MEMORY: "memory", "cache.cross_attention[index]": "KeyValueCache()"}),
        ),
        CPU_TENSOR.with_code(
            *wrong({"past, x.device,": "past, None,"}),
            hint="The causal mask needs to be told the device.",
        ),
        Mistake(
            "mask-dtype-ignored",
            "A float32 tensor, most likely a mask, gets into a model that runs in half precision.",
            "Make both masks in the dtype of the embedded tokens.",
            code=wrong({", x.dtype": ""}),
        ),
    ],
)
