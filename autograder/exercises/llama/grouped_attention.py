from math import inf
from typing import Any

from torch import Tensor, nn

import reference
from autograder.checks import (
    BUILT_IN_ATTENTION,
    Case,
    Exercise,
    Mistake,
    Trial,
    blocks,
    floats,
    given,
    rules,
    stopped_with,
)
from autograder.exercises.common import mistakes
from autograder.exercises.llama.common import BIAS_PRESENT, POSITIONS_IGNORED

D_HEAD = 4


def attending(
    title: str,
    heads: int,
    kv_heads: int,
    positions: list[list[int]],
    base: float = 10_000.0,
    **more: Any,
) -> Case:
    """A causal self-attention over tokens at these positions. `more` may replace any input."""
    batch, time, d_model = len(positions), len(positions[0]), heads * D_HEAD
    inputs: dict[str, Any] = {
        "x": floats(batch=batch, time=time, d_model=d_model),
        "positions": given(positions, "batch", "time"),
        "mask": blocks(causal=True, query=time, key=time),
    }
    build = {"d_model": d_model, "heads": heads, "kv_heads": kv_heads, "base": base}
    return Case(title, build=build, sizes={"d_head": D_HEAD}, **inputs | more)


def in_two_calls(attend: nn.Module, x: Tensor, positions: Tensor, mask: Tensor, new: int) -> Any:
    """The result for the last `new` tokens, after a first call has put the others in a cache."""
    cache, past = reference.LayerCache(), max(0, x.size(1) - new)
    if past:
        attend(x[:, :past].clone(), positions[:, :past], mask[:past, :past], cache)
    return attend(x[:, past:].clone(), positions[:, past:], mask[past:], cache)


def on_a_cache(
    attend: nn.Module, x: Tensor, positions: Tensor, mask: Tensor, keys: Tensor, values: Tensor
) -> Any:
    cache = reference.LayerCache()
    cache.extend(keys, values)
    return attend(x, positions, mask, cache)


def cache_is_small(trial: Trial) -> bool:
    cache = reference.LayerCache()
    trial.subject(*trial.arguments.values(), cache)
    kv_heads = trial.case.sizes["kv_heads"]
    return all(held is not None and held.size(1) == kv_heads for held in (cache.keys, cache.values))


def turned_whole(letter: str, heads: str) -> str:
    turned = f"apply_rope(self.{letter}_proj(x)[:, None], positions, self.base)[:, 0]"
    return f"split_heads({turned}, self.{heads})"


UNTURNED = "all at position 0, where RoPE changes nothing"
unturned = attending(f"two groups of three heads, {UNTURNED}", 6, 2, [[0] * 5] * 3)
padded = attending(
    "each sentence has its own positions, and one is padded",
    6,
    3,
    [[3, 4, 5, 6, 7], [0, 1, 0, 9, 9]],
    mask=blocks([5, 3], causal=True, batch=2, heads=1, query=5, key=5),
    base=50.0,
)
OWN_MASKS = [  # each head of each sentence has one blocked key
    [[[-inf if key == (row + head) % 3 else 0.0 for key in range(3)]] for head in range(4)]
    for row in range(2)
]
HELD = floats(batch=1, kv_heads=2, held=3, d_head=D_HEAD)
held = attending(
    "a cache that already holds three rotated keys, and their values",
    6,
    2,
    [[3, 4]],
    mask=blocks(causal=True, query=2, key=5),
    call=on_a_cache,
    keys=HELD,
    values=HELD,
)
REPEAT, TILE = ".repeat_interleave(group, dim=1)", ".repeat(1, group, 1, 1)"
TURN_QUERY, TURN_KEY = (f"apply_rope({x}, positions, self.base)" for x in ("query", "key"))
EXTEND, GROUP = "key, value = cache.extend(key, value)", "group = self.heads // self.kv_heads"
REPEAT_BOTH = f"{GROUP}; key, value = key{REPEAT}, value{REPEAT}"

exercise = Exercise(
    "19_llama",
    reference.GroupedAttention,
    returns=("the output", "the weights"),
    bans=[BUILT_IN_ATTENTION],
    builds_on=["apply_rope", "split_heads", "merge_heads"],
    points={"groups": 2},
    checks={
        "groups": [
            attending(f"two groups of two heads, {UNTURNED}", 4, 2, [[0, 0, 0]]),
            attending(f"one key head for all, {UNTURNED}", 3, 1, [[0, 0]]),
            attending(f"a key head for each query head, {UNTURNED}", 2, 2, [[0, 0, 0]]),
            unturned,
            rules.sums_to_one(unturned),
            rules.no_future_leak(unturned),
            rules.sentences_stay_apart(unturned),
        ],
        "rope": [
            attending("three tokens, at positions 0, 1 and 2", 2, 1, [[0, 1, 2]]),
            attending(
                "a batch that shares one row of positions",
                4,
                2,
                [[0, 2, 7]],
                x=floats(batch=5, time=3, d_model=4 * D_HEAD),
            ),
            padded,
            rules.Afterwards(
                attending(
                    "a mask for each head",
                    4,
                    2,
                    [[0, 1, 2]] * 2,
                    mask=given(OWN_MASKS, "batch", "heads", "query", "key"),
                )
            ),
            *rules.conventions(padded),
        ],
        "cache": [
            attending(
                "a call on two tokens, then a call on the third",
                2,
                1,
                [[0, 1, 2]],
                call=in_two_calls,
                new=1,
            ),
            attending(
                "a call on three tokens, then a call on two more",
                6,
                3,
                [[3, 4, 5, 6, 7], [0, 0, 1, 2, 3]],
                call=in_two_calls,
                new=2,
            ),
            rules.Rule("The cache must hold `kv_heads` heads.", padded, cache_is_small),
            rules.Afterwards(held),
        ],
    },
    hints=(
        "Start from your `MultiHeadAttention`. Write down the shape of the keys after each step: "
        "when do they have `kv_heads` heads, and when `heads`?",
        "The order is: project, split, rotate the queries and the keys, extend the cache, repeat "
        "the keys and the values, attend, merge, and project.",
        "`k_proj` and `v_proj` give kv_heads * d_head columns, which you split into `kv_heads`. "
        "After the cache, `repeat_interleave` along the heads axis gives each of them "
        "heads // kv_heads times in a row.",
    ),
    mistakes=[
        Mistake(
            "gqa-heads-tiled",
            "You tile the key or value heads, as 0, 1, 0, 1. Neighbouring query heads share one, "
            "so the order is 0, 0, 1, 1.",
            "`repeat` copies the whole list of heads. `repeat_interleave` copies each in turn.",
            code=[{REPEAT: TILE}, *({f"{x}{REPEAT}": f"{x}{TILE}"} for x in ("key", "value"))],
        ),
        Mistake(
            "gqa-wrong-axis",
            "Your keys or values do not have a head for each query head. They are repeated along "
            "another axis, or not at all.",
            "After `split_heads`, the heads are axis 1 of (batch, heads, time, d_head).",
            code=[
                *({"group, dim=1": f"group, dim={axis}"} for axis in (2, 0, 3)),
                {REPEAT: ""},
                {f"value{REPEAT}": "value"},
            ],
        ),
        Mistake(
            "gqa-rope-missing",
            "Your queries, your keys or both are not rotated. Only when both turn does a score "
            "depend on the distance between the tokens.",
            "Call `apply_rope` on each of the two, and keep what it returns.",
            code=[{TURN_QUERY: "query", TURN_KEY: "key"}, {TURN_KEY: "key"}, {TURN_QUERY: "query"}],
        ),
        Mistake(
            "gqa-values-rotated",
            "You rotate the values too. Positions should change only the scores.",
            "Leave the values as `v_proj` and `split_heads` give them.",
            code=[{TURN_KEY: f"{TURN_KEY}; value = apply_rope(value, positions, self.base)"}],
        ),
        Mistake(
            "rope-base-ignored",
            "Your queries or keys turn with the default base, whichever one the module was given.",
            "Pass `self.base` to both calls of `apply_rope`, and check that it uses its `base`.",
            code=[
                {", self.base)": ")"},
                {TURN_KEY: "apply_rope(key, positions)"},
                {TURN_QUERY: "apply_rope(query, positions)"},
            ],
        ),
        POSITIONS_IGNORED.with_code(
            {", positions, self": ", torch.arange(x.size(1), device=x.device)[None], self"}
        ),
        Mistake(
            "gqa-cache-holds-copies",
            "You repeat the heads before they go into the cache. The results are right, but the "
            "cache is as large as without groups, so nothing is saved.",
            "Extend the cache first, and repeat what it returns.",
            code=[{GROUP: "group = 1", "if cache is": f"{REPEAT_BOTH}\n        if cache is"}],
        ),
        Mistake(
            "gqa-rope-after-cache",
            "You rotate the keys after they come out of the cache, but `positions` holds only "
            "those of the new tokens.",
            "Rotate each key once, before it goes into the cache.",
            code=[{f"key = {TURN_KEY}": "pass", GROUP: f"key = {TURN_KEY}; {GROUP}"}],
        ),
        Mistake(
            "cache-never-used",
            "You attend only to the new tokens, and not to what the cache held before.",
            "`cache.extend` returns all the keys and values so far. Use those.",
            code=[
                {EXTEND: "cache.extend(key, value)"},
                {"cache is not None": "cache is not None and cache.length"},
            ],
        ),
        Mistake(
            "gqa-projection-width",
            "Your `k_proj` or `v_proj` has the wrong size. Each reads d_model numbers, and gives "
            "`kv_heads` heads that are as wide as a query head.",
            "d_head is d_model // heads, for the keys and the values too.",
            code=[{"kv_heads * d_head": "d_model"}, {"kv_heads * d_head": "d_head"}],
            sign=stopped_with(r"^The parameter `[kv]_proj\.weight` has shape"),
            sign_is_proof=True,
        ),
        Mistake(
            "mask-not-passed",
            "The mask has no effect: these are the results without one.",
            "Pass `mask` on to `attention`.",
            code=[{"value, mask)": "value)"}],
        ),
        BIAS_PRESENT,
        Mistake(
            "gqa-rope-before-split",
            "You rotate before you split the heads, as if they were one wide head. Each head has "
            "its own pairs, within its d_head columns.",
            "Call `split_heads` first.",
            code=[
                {TURN_QUERY: turned_whole("q", "heads"), TURN_KEY: turned_whole("k", "kv_heads")}
            ],
        ),
        Mistake(
            "gqa-cache-holds-unrotated-keys",
            "The keys that you put into the cache are not rotated, so an earlier token loses its "
            "position.",
            "Rotate each key once, before it goes into the cache.",
            code=[
                {
                    EXTEND: f"{EXTEND}; "
                    "cache.keys = torch.cat([key[:, :, : -x.size(1)], unturned], 2)",
                    "query = apply": "unturned = key; query = apply",
                }
            ],
        ),
        Mistake(
            "cache-offset-counted-twice",
            "You add the cache's length to `positions`. They already count the earlier tokens.",
            "Use them as they are.",
            code=[{", positions, self": ", positions + (cache.length if cache else 0), self"}],
        ),
        Mistake(
            "gqa-projection-reused",
            "One projection serves for two of the query, the key and the value.",
            "Each has its own: `q_proj`, `k_proj` and `v_proj`.",
            code=[
                {"self.v_proj(x)": "self.k_proj(x)"},
                {"self.k_proj(x)": "self.v_proj(x)"},
                {"= value.repeat_interleave(group, dim=1)": "= key"},
            ],
        ),
        Mistake(
            "gqa-out-proj-missing",
            "Your output does not go through `out_proj`.",
            "Merge the heads, and then project.",
            code=[{"self.out_proj(merge_heads(mixed))": "merge_heads(mixed)"}],
        ),
        Mistake(
            "gqa-wrong-scale",
            "Your scores are not divided by the square root of d_head.",
            "`attention` does that for you.",
            code=[
                {"attention(query,": f"attention(query * {factor},"}
                for factor in (
                    "self.heads**-0.5",
                    "query.size(-1) ** 0.5",
                    "query.size(-1) ** -0.5",
                )
            ],
        ),
        Mistake(
            "gqa-wrong-group-size",
            "You repeat each key head the wrong number of times.",
            "A group has heads // kv_heads query heads.",
            code=[{GROUP: f"group = {size}"} for size in ("self.kv_heads", "self.heads")],
        ),
        Mistake(
            "gqa-cache-arguments-swapped",
            "The keys and the values change places, on their way into the cache or out of it.",
            "`cache.extend` takes and returns `(keys, values)`.",
            code=[
                {EXTEND: "key, value = cache.extend(value, key)"},
                {EXTEND: "value, key = cache.extend(value, key)"},
                {EXTEND: "value, key = cache.extend(key, value)"},
            ],
        ),
        mistakes.ONE_RESULT.with_code({"(mixed)), weights": "(mixed))"}),
    ],
)
