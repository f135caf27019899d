from collections.abc import Callable
from typing import Any

from torch import Tensor, nn

import reference
from autograder.checks import Case, Drawn, Exercise, Mistake, Trial, blocks, built, floats, rules
from autograder.exercises.speed.common import count_projected


def attend_after(
    cached_attention: Callable[..., Tensor],
    attend: nn.Module,
    x: Tensor,
    new_context: Tensor | None,
    mask: Tensor | None,
    heads: int,
    held_keys: Tensor | None = None,
    held_values: Tensor | None = None,
) -> tuple[Any, ...]:
    """One call, on a cache that holds these keys and values, and what it holds afterwards."""
    cache = reference.KeyValueCache()
    cache.keys, cache.values = held_keys, held_values
    return cached_attention(attend, x, new_context, mask, cache, heads), cache.keys, cache.values


def attending(
    title: str, query: int, new: int, held: int, mask: Drawn | None = None, heads: int = 2
) -> Case:
    axes = {"batch": 3, "heads": heads, "held": held, "d_head": 12 // heads}
    more: dict[str, Any] = {"held_keys": floats(**axes), "held_values": floats(**axes)}
    return Case(
        title,
        call=attend_after,
        attend=built(reference.MultiHeadAttention, 12, heads),
        x=floats(batch=3, query=query, d_model=12),
        new_context=floats(batch=3, new=new, d_model=12) if new else None,
        mask=mask,
        heads=heads,
        **(more if held else {}),
    )


def projects_only_what_is_new(trial: Trial) -> bool:
    counts = count_projected(trial.arguments["attend"])
    trial()
    return max(counts.values(), default=0) <= trial.arguments["x"][..., 0].numel()


padded_memory = blocks([5, 2, 4], batch=3, heads=1, query=1, key=5)
four_more = attending("four new tokens after five", 4, 4, 5, blocks(causal=True, query=4, key=9))
read_again = attending("a later step: no new context", 1, 0, 5, padded_memory)
BOTH = "cache.keys, cache.values"
HELD = f"{BOTH}, mask"
AGAIN = (
    "split_heads(attend.k_proj(merge_heads(cache.keys)), heads), "
    "split_heads(attend.v_proj(merge_heads(cache.values)), heads)"
)
APPEND = "cache.append(keys, values)"
COPY = "old, cache = cache, KeyValueCache(); vars(cache).update(vars(old))"

exercise = Exercise(
    "12_speed",
    reference.cached_attention,
    returns=("the output", "`cache.keys`", "`cache.values`"),
    points={"growing": 2},
    checks={
        "growing": [
            attending("one new token after five, with no mask", 1, 1, 5),
            attending("the first token, with one head", 1, 1, 0, heads=1),
            attending("as many heads as sentences", 1, 1, 2, heads=3),
            four_more,
            rules.Rule(
                "It projects more than the new positions.", four_more, projects_only_what_is_new
            ),
            *rules.conventions(four_more),
        ],
        "memory": [
            attending("the first step: the whole memory is new", 1, 5, 0, padded_memory),
            read_again,
        ],
    },
    hints=(
        "Set it beside your `MultiHeadAttention.forward`. Only the keys and values differ.",
        "First bring the cache up to date, unless `new_context` is None. Then attend, with all "
        "the keys and values that the cache holds.",
        "Project `new_context` with `attend.k_proj` and `attend.v_proj`, split the heads, and "
        "append. Project and split `x` for the queries. Call `attention` with the cache's "
        "tensors and the mask, merge the heads, and finish with `attend.out_proj`.",
    ),
    mistakes=[
        Mistake(
            "cache-never-used",
            "You attend only to the new context, and not to what the cache held before.",
            "After appending, take the keys and the values from the cache.",
            code=[
                {HELD: "keys, values, mask"},
                {HELD: f"*(({HELD}) if new_context is None else (keys, values, mask))"},
            ],
        ),
        Mistake(
            "cache-not-updated",
            "The new keys and values never reach the cache, so the next step would lack them.",
            "Call `cache.append`.",
            code=[
                {APPEND: f"{COPY}; {APPEND}"},
                {APPEND: "cache.keys is None and cache.append(keys, values)"},
            ],
        ),
        Mistake(
            "cache-transformed-again",
            "You project the cache's keys and values again. They were projected before they were "
            "stored, which is the work that the cache saves.",
            "Only `new_context` goes through `k_proj` and `v_proj`.",
            code=[
                {APPEND: f"if cache.keys is not None: {BOTH} = {AGAIN}\n        {APPEND}"},
                {HELD: f"{AGAIN}, mask"},
            ],
        ),
        Mistake(
            "cache-appended-twice",
            "The new positions go into the cache twice.",
            "Append once for each call.",
            code=[{APPEND: f"{APPEND}; {APPEND}"}],
        ),
        Mistake(
            "cache-keys-from-x",
            "Your keys and values come from `x`. In cross-attention, the context is the memory.",
            "Only the queries come from `x`.",
            code=[{"_proj(new_context)": "_proj(x)"}],
        ),
        Mistake(
            "cache-causal-top-left",
            "You use a causal mask that starts in the top left corner, as `is_causal=True` does, "
            "so a new token sees only the oldest keys.",
            "Use the `mask` that you are given.",
            code=[
                {"values, mask)": "values, causal_mask(cache.keys.size(2))[: x.size(1)])"},
            ],
        ),
        Mistake(
            "mask-not-passed",
            "Your result is what it would be with no mask. Even one query needs it, for padding.",
            "Pass it on to `attention`.",
            code=[{"values, mask)": "values)"}],
        ),
        Mistake(
            "out-projection-missing",
            "Your result has not been through the output projection.",
            "After merging the heads, apply `attend.out_proj`.",
            code=[{"attend.out_proj(merge_heads(mixed))": "merge_heads(mixed)"}],
        ),
        Mistake(
            "cache-needs-new-context",
            "It fails when `new_context` is None, as it is at every later step of cross-attention.",
            "Then there is nothing to project or append. Just attend to the cache.",
            code=[{"new_context is not None": "True"}],
        ),
        Mistake(
            "returns-weights-too",
            "You return the attention weights as well. This function returns the output alone.",
            "Unpack what `attention` gives, and leave the weights.",
            code=[
                {
                    "mixed, _": "mixed, weights",
                    "merge_heads(mixed))": "merge_heads(mixed)), weights",
                }
            ],
        ),
    ],
)
