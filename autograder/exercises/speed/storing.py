"""The key-value cache, and one attention that uses it."""

from collections import Counter
from collections.abc import Callable
from typing import Any, ClassVar

from torch import Tensor, nn

import reference
from autograder.checks import (
    Case,
    Drawn,
    Exercise,
    Mistake,
    Rule,
    Trial,
    blocks,
    built,
    conventions,
    floats,
    given,
)
from autograder.checks.outcome import Refusal

LESSON = "12_speed"


def new_cache(cache_class: Callable[[], Any]) -> Any:
    cache = cache_class()
    if cache.keys is not None or cache.values is not None:
        raise Refusal("A new cache should be empty: its `keys` and `values` are None.")
    return cache


def fill(
    cache_class: Callable[[], Any],
    keys: Tensor,
    values: Tensor,
    appended: list[int],
    rows: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Append the positions in runs of these lengths. Select `rows`, if any, at the end."""
    cache = new_cache(cache_class)
    if rows is not None:
        cache.select(rows)  # of nothing, which leaves nothing
    for run in zip(keys.split(appended, dim=2), values.split(appended, dim=2), strict=True):
        cache.append(*run)
    if rows is not None:
        cache.select(rows)
    new_cache(cache_class)
    return cache.keys, cache.values


def filling(title: str, appended: list[int], rows: list[int] | None = None) -> Case:
    axes = {"batch": 3, "heads": 2, "time": sum(appended), "d_head": 4}
    more: dict[str, Any] = {"rows": given(rows, "rows")} if rows else {}
    return Case(
        title, call=fill, keys=floats(**axes), values=floats(**axes), appended=appended, **more
    )


class OneStoreForAll(reference.KeyValueCache):
    """A mistake: what one instance is given, every later one starts with."""

    store: ClassVar[list[Tensor]] = []

    def __init__(self) -> None:
        self.keys = self.values = self.store[0] if self.store else None

    def append(self, keys: Tensor, values: Tensor) -> None:
        self.store[:] = [keys]

    def select(self, rows: Tensor) -> None:
        pass


three_runs = filling("three positions, then one, then two", [3, 1, 2])
repeated_rows = filling("two hypotheses have the same parent", [5], rows=[2, 0, 0])
SELECTED = "self.keys[rows], self.values[rows]"

KeyValueCache = Exercise(
    LESSON,
    reference.KeyValueCache,
    returns=("`cache.keys`", "`cache.values`"),
    checks={
        "append": [
            Case(
                "one position, and then another",
                call=fill,
                keys=given([[[[1.0, 2, 3], [4, 5, 6]]]], "batch", "heads", "time", "d_head"),
                values=given([[[[7.0, 8, 9], [0, 1, 2]]]], "batch", "heads", "time", "d_head"),
                appended=[1, 1],
            ),
            filling("the first positions", [5]),
            three_runs,
            *conventions(three_runs),
        ],
        "select": [
            repeated_rows,
            filling("one row is left", [5], rows=[1]),
            filling("more rows than before", [1], rows=[1, 1, 0, 2, 2]),
            *conventions(repeated_rows),
        ],
    },
    hints=(
        "A cache is empty or it is not, and both methods must cope with either.",
        "Of (batch, heads, time, d_head), `append` makes one axis longer, and `select` picks "
        "along another. Whatever happens to the keys happens to the values.",
        "If the cache holds something, `torch.cat` the old and the new along time; if not, keep "
        "the new. Indexing a tensor with a tensor of row numbers picks those rows, in that order.",
    ),
    mistakes=[
        Mistake(
            "cache-overwritten",
            "`append` replaces what the cache held, so only the newest positions are left.",
            "Join the new positions to the old ones, and store the result.",
            code=[{"[self.keys, keys]": "[keys]", "[self.values, values]": "[values]"}],
        ),
        Mistake(
            "cache-append-discarded",
            "After the first call, `append` changes nothing.",
            "`torch.cat` returns a new tensor. Store it in the cache.",
            code=[{"[self.keys, keys]": "[self.keys]", "[self.values, values]": "[self.values]"}],
        ),
        Mistake(
            "cache-wrong-axis",
            "You join along another axis than time.",
            "The heads are split already: the axes are (batch, heads, time, d_head).",
            code=[{"dim=2": f"dim={axis}"} for axis in (0, 1, 3)],
        ),
        Mistake(
            "cache-new-before-old",
            "You put the new positions first, where the mask expects the oldest.",
            "The new ones go after the ones that are held.",
            code=[
                {
                    "self.keys, keys]": "keys, self.keys]",
                    "self.values, values]": "values, self.values]",
                }
            ],
        ),
        Mistake(
            "cache-keys-for-values",
            "Keys end up among your values.",
            "Check each name on the line that extends the values.",
            code=[
                {"self.values, values]": both}
                for both in ("self.values, keys]", "self.keys, values]")
            ],
        ),
        Mistake(
            "beam-cache-not-reordered",
            "`select` leaves the keys, the values or both in their old order. A hypothesis would "
            "go on from another one's past.",
            "Index both with `rows`, and store both results.",
            code=[
                {SELECTED: "self.keys, self.values"},
                {SELECTED: "self.keys[rows], self.values"},
                {SELECTED: "self.keys, self.values[rows]"},
            ],
        ),
        Mistake(
            "cache-select-when-empty",
            "`select` fails on a cache that is still empty.",
            "With nothing held, there is nothing to do.",
            code=[{'step."""': f'step."""; {SELECTED}'}],
        ),
        Mistake(
            "cache-not-reset",
            "A new cache does not start empty. If it holds what another was given, one "
            "sentence's past leaks into the next sentence.",
            "Set `self.keys` and `self.values` to None in `__init__`. Store nothing on the class.",
            code=[OneStoreForAll],
        ),
    ],
)


def count_projected(module: nn.Module) -> Counter[str]:
    """From now on, how many positions go through each linear map of the module."""
    counts: Counter[str] = Counter()
    for name, linear in module.named_modules():
        if isinstance(linear, nn.Linear):
            linear.register_forward_hook(
                lambda _, __, output, name=name: counts.update({name: output[..., 0].numel()})
            )
    return counts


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

cached_attention = Exercise(
    LESSON,
    reference.cached_attention,
    returns=("the output", "`cache.keys`", "`cache.values`"),
    checks={
        "growing": [
            attending("one new token after five, with no mask", 1, 1, 5),
            attending("the first token, with one head", 1, 1, 0, heads=1),
            attending("as many heads as sentences", 1, 1, 2, heads=3),
            four_more,
            Rule("It projects more than the new positions.", four_more, projects_only_what_is_new),
            *conventions(four_more),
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
