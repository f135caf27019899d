"""The exercise `tiled_attention`. Its memory is judged by the tensors that it makes."""

from math import inf
from typing import Any

import torch
from torch import Tensor

import reference
from autograder.checks import (
    BUILT_IN_ATTENTION,
    Case,
    Exercise,
    Mistake,
    Trial,
    blocks,
    given,
    rules,
)
from autograder.exercises.attention.common import NEAR_1000, SCALE_MISSING, drawn
from autograder.exercises.common.mistakes import MASK_DISCARDED
from autograder.exercises.fast_inference.score_watch import ScoreWatch
from autograder.exercises.generation.scripted_models import breaks


def one_row(title: str, scores: list[float], tile: int, blocked: tuple[int, ...] = ()) -> Case:
    """The query is 1, so each key is its own score. The values are 10, 20, 30..."""
    keys = range(len(scores))
    return Case(
        title,
        query=given([[1.0]], "query", "d_k"),
        key=given([[float(score)] for score in scores], "key", "d_k"),
        value=given([[10.0 * (key + 1)] for key in keys], "key", "d_v"),
        mask=given([[-inf if key in blocked else 0.0 for key in keys]], "query", "key"),
        tile=tile,
        tolerance=NEAR_1000,
    )


def holds_one_tile(trial: Trial) -> bool:
    query, key = trial.arguments["query"], trial.arguments["key"]
    with ScoreWatch(query, key) as watch:
        trial()
    whole_matrix = len(query) * len(key)
    return watch.longest_axis <= trial.arguments["tile"] and watch.most_numbers < whole_matrix


def all_at_once(query: Tensor, key: Tensor, value: Tensor, mask: Tensor, tile: int) -> Tensor:
    """A mistake: lesson 04's attention."""
    return reference.attention(query, key, value, mask)[0]


batch = Case(
    "a padded batch, with three heads",
    **drawn(batch=2, heads=3, query=4, key=8, d_k=6, d_v=7),
    mask=blocks([8, 6], batch=2, heads=1, query=1, key=8),
    tile=5,
)
two_queries: dict[str, Any] = {
    "query": given([[1.0], [-1.0]], "query", "d_k"),
    "mask": blocks(query=2, key=3),
}
far_apart = Case(
    "one query has very large scores, and the other very small ones",
    **one_row("", [900, 902, 901], tile=2).arguments | two_queries,
    tolerance=NEAR_1000,
)
window = Case(
    "a sliding window, so the rows have different blocked tiles",
    **drawn(heads=2, query=5, key=7, d_k=3, d_v=4),
    mask=given(reference.sliding_window_mask(5, 3, past=2).tolist(), "query", "key"),
    tile=2,
)
# The tile is longer than every axis but the keys', and far shorter than that.
long = Case(
    "twenty tiles", **drawn(query=5, key=640, d_k=2, d_v=3), mask=blocks(query=1, key=640), tile=32
)
TOO_MANY_SCORES = "The scores of more than `tile` keys are in memory at once."

TOTAL, MIXED = "total * rescale", "mixed * rescale"
SHIFT = "new_largest.masked_fill(new_largest.isneginf(), 0)"
NO_GUARD = {SHIFT: "new_largest"}
SCORES = "attention_scores(query, key[..., keys, :])"
EACH_ALONE = {MIXED: "mixed", "exps @": "scores.softmax(dim=-1) @"}


def with_or_without_guard(*edits: dict[str, str]) -> list[dict[str, str]]:
    """Each mistake in an answer that is safe from blocked tiles, and in one that is not yet."""
    return [each | guard for guard in ({}, NO_GUARD) for each in edits]


def skipping(blocked: str, step: str) -> dict[str, str]:
    return {"scores = ": f"if mask[..., keys].isinf().{blocked}: {step}\n        scores = "}


exercise = Exercise(
    "21_fast_inference",
    reference.tiled_attention,
    bans=[BUILT_IN_ATTENTION],
    points={"values": 2},
    checks={
        "values": [
            one_row("one tile holds every key", [1, 2, 4], tile=4),
            one_row("the largest score is in the second tile", [1, 2, 4, 3], tile=2),
            one_row("the last tile is shorter", [3, 1, 2], tile=2),
            one_row("very large scores, then very small ones", [900, 901, -900, -901], tile=2),
            one_row("only very small scores", [-901, -900, -899], tile=1),
            one_row("the best key is blocked", [1, 9, 2, 3], tile=2, blocked=(1,)),
            batch,
            rules.Afterwards(one_row("a very large score is blocked", [900, -900, -901], 2, (0,))),
            rules.Afterwards(far_apart),
            *rules.conventions(batch, gradients=False),
        ],
        "blocked_tiles": [
            one_row("the last tile is blocked", [1, 2, 4, 3], tile=2, blocked=(2, 3)),
            one_row("the first tile is blocked", [1, 2, 4, 3], tile=2, blocked=(0, 1)),
            one_row("a blocked tile, then very small scores", [-900, -900, -901], 1, blocked=(0,)),
            window,
            rules.FollowsDtype(window, torch.float16),
        ],
        "memory": [batch, rules.Rule(TOO_MANY_SCORES, long, holds_one_tile)],
    },
    hints=(
        "Follow the table in the text. Each query carries three things from tile to tile. What "
        "must they be before the first tile, so that it needs no special case?",
        "The largest score starts at `-inf`, and both sums at 0. For each tile, slice the keys, "
        "the values and the mask. Find the new largest score, and correct both old sums before "
        "you add to them. Divide once, after the loop.",
        "`torch.maximum` joins the old largest score and the tile's `amax`. Subtract the result "
        "from the old largest and from the scores, and take `exp` of both. Where it is still "
        "`-inf`, subtract 0 in its place, but remember `-inf` for the next tile.",
    ),
    mistakes=[
        Mistake(
            "online-sum-not-rescaled",
            "When the largest score grows, an old sum is not rescaled, so the early tiles count "
            "for the wrong amount.",
            "Both sums were made with the old largest score. Multiply both by exp(old - new).",
            code=[
                {**edits, **guard}
                for guard in ({}, NO_GUARD)
                for edits in ({TOTAL: "total"}, {MIXED: "mixed"}, {" * rescale": ""})
            ],
        ),
        Mistake(
            "online-rescale-reversed",
            "You multiply the old sums by exp(new - old), which makes them grow.",
            "A larger score makes the earlier keys matter less. The factor is at most 1.",
            code=[
                {"(largest - shift).exp()": "(shift - largest).exp()"},
                {"(largest - shift).exp()": "(shift - largest).exp().nan_to_num(0, 0)"},
            ],
        ),
        Mistake(
            "blocked-tile-nan",
            "A blocked tile gives NaN. While all of a query's keys so far are blocked, its largest "
            "score is `-inf`, and `-inf` minus `-inf` is NaN.",
            "For those queries, subtract 0 in place of the largest score.",
            code=[NO_GUARD, NO_GUARD | skipping("all()", "continue")],
        ),
        Mistake(
            "online-largest-forgotten",
            "You subtract each tile's own largest score, and not the largest so far. After a far "
            "larger score, the rescaling overflows.",
            "The new largest score is the greater of the old one and the tile's.",
            code=[
                {"torch.maximum(largest, scores": "(scores"},
                {"torch.maximum(largest, scores": "(scores", **NO_GUARD},
            ],
        ),
        Mistake(
            "online-largest-from-zero",
            "Your largest score is 0 before any open key is seen. If all scores are far below 0, "
            "every exp is then 0, and you divide 0 by 0.",
            "Keep it at `-inf` until a query meets an open key.",
            code=[{"-math.inf)": "0)"}, {"largest = new_largest\n": "largest = shift\n"}],
        ),
        Mistake(
            "softmax-for-each-tile",
            "Each tile gets a softmax of its own, so a tile of poor keys counts as much as a tile "
            "of good ones.",
            "Keep the sums undivided, and divide once, after the last tile.",
            code=[
                {**EACH_ALONE, "mixed / total": result}
                for result in ("mixed", "mixed / math.ceil(key.size(-2) / tile)")
            ],
        ),
        Mistake(
            "online-sum-not-divided",
            "You never divide by the sum of the exps, so the weights do not sum to one.",
            "After the last tile, divide the weighted sum of the values by it.",
            code=[{"mixed / total": "mixed"}],
        ),
        Mistake(
            "last-tile-dropped",
            "You leave out the last keys when they do not fill a tile.",
            "Let `range` step by `tile` up to the number of keys. A slice may reach past the end.",
            code=[
                {"key.size(-2), tile": "key.size(-2) // tile * tile, tile"},
                *with_or_without_guard(
                    {"key.size(-2), tile": "max(1, key.size(-2) // tile) * tile, tile"}
                ),
                {"key.size(-2), tile": "key.size(-2) // tile * tile, tile", **NO_GUARD},
            ],
        ),
        Mistake(
            "softmax-overflow",
            "You subtract no largest score, so exp overflows: exp(900) is infinite in float32.",
            "Keep each query's largest score so far, and subtract it before `exp`.",
            code=[{"(largest - shift).exp(), (scores - shift).exp()": "1, scores.exp()"}],
        ),
        Mistake(
            "whole-score-matrix",
            "Your output is right, but you hold more than one tile's scores, so the memory that "
            "tiles should save is still used.",
            "Slice the keys before you multiply, and keep no tile's scores for later.",
            code=[all_at_once, {SCORES: "attention_scores(query, key)[..., keys]"}],
            sign=breaks(TOO_MANY_SCORES),
            sign_is_proof=True,
        ),
        SCALE_MISSING.with_code({SCORES: "query @ key[..., keys, :].mT"}),
        MASK_DISCARDED.with_code(
            {" + mask[..., keys]": ""}, hint="Add the tile's columns of the mask to its scores."
        ),
        Mistake(
            "open-keys-skipped",
            "At a tile with blocked keys, you skip keys that are open: in that tile, or after it.",
            "Treat every tile alike, and guard each query's own largest score.",
            code=[
                skipping("any()", "continue"),
                skipping("all()", "break"),
                skipping("all(-1).any()", "continue"),
            ],
        ),
        Mistake(
            "online-largest-shared",
            "Several queries share one largest score. For a query whose own scores are far "
            "smaller, every exp is then 0.",
            "Take the largest along the keys only: `dim=-1`.",
            code=[{"scores.amax(dim=-1, keepdim=True)": "scores.max()"}],
        ),
        Mistake(
            "online-largest-of-blocked-key",
            "A blocked key's score counts as the largest. If it is far larger than the open ones, "
            "every exp is then 0.",
            "Add the mask before you look for the largest score.",
            code=[{"scores.amax(": f"{SCORES}.amax("}],
        ),
        Mistake(
            "online-new-terms-rescaled",
            "You rescale the new tile's terms too. They are already made with the new largest "
            "score.",
            "Rescale the old sums first, and then add.",
            code=[
                *with_or_without_guard(
                    {
                        TOTAL: "(total",
                        "keepdim=True)\n": "keepdim=True)) * rescale\n",
                        MIXED: "(mixed",
                        "value[..., keys, :]": "value[..., keys, :]) * rescale",
                    }
                )
            ],
        ),
        Mistake(
            "online-largest-not-kept",
            "You never store the new largest score, so each tile starts from the first value "
            "again.",
            "It is the old largest score of the next tile.",
            code=[*with_or_without_guard({"largest = new_largest\n": "pass\n"})],
        ),
        Mistake(
            "tiles-counted-along-queries",
            "Your loop runs over the number of queries, or the width. The tiles cut the keys.",
            "The number of keys is `key.size(-2)`.",
            code=[
                *with_or_without_guard(
                    {"0, key.size(-2)": "0, query.size(-2)"}, {"0, key.size(-2)": "0, key.size(-1)"}
                )
            ],
        ),
        Mistake(
            "tile-scaled-wrongly",
            "Your scores are not divided exactly once by the square root of d_k.",
            "`attention_scores` does that already.",
            code=[
                *with_or_without_guard(
                    {SCORES: f"{SCORES} / query.size(-1) ** 0.5"},
                    {SCORES: "query @ key[..., keys, :].mT / value.size(-1) ** 0.5"},
                )
            ],
        ),
    ],
)
