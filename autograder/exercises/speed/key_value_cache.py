from collections.abc import Callable
from typing import Any, ClassVar

from torch import Tensor

import reference
from autograder.checks import Case, Exercise, Mistake, Refusal, floats, given, rules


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

exercise = Exercise(
    "12_speed",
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
            *rules.conventions(three_runs),
        ],
        "select": [
            repeated_rows,
            filling("one row is left", [5], rows=[1]),
            filling("more rows than before", [1], rows=[1, 1, 0, 2, 2]),
            *rules.conventions(repeated_rows),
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
