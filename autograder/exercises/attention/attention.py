from math import inf
from typing import Any

import reference
from autograder.checks import BUILT_IN_ATTENTION, Case, Exercise, Mistake, blocks, given, rules
from autograder.exercises.attention import common
from autograder.exercises.common import mistakes

VALUE = given([[10.0], [20.0], [40.0]], "key", "d_v")
SCORES = "attention_scores(query, key)"
WEIGHTS = "softmax(scores, dim=-1)"
MASKED = "scores + mask"
RESULT = "weights @ value, weights"
by_hand: dict[str, Any] = {"query": common.QUERY, "key": common.KEY, "value": VALUE}
unmasked = Case("two leading axes", **common.drawn(batch=2, heads=3, query=4, key=5, d_k=6, d_v=7))
masked = Case(
    "one mask for every head and query",
    **common.drawn(batch=2, heads=3, query=4, key=5, d_k=6, d_v=7),
    mask=blocks([5, 2], batch=2, heads=1, query=1, key=5),
)


def after_softmax(weights: str) -> dict[str, str]:
    """Edits that leave the scores unmasked, and use `weights` where there is a mask."""
    return {MASKED: "scores", WEIGHTS: f"{WEIGHTS} if mask is None else {weights}"}


exercise = Exercise(
    "04_attention",
    reference.attention,
    returns=("the output", "the weights"),
    bans=[BUILT_IN_ATTENTION],
    builds_on=["attention_scores", "softmax"],
    points={"unmasked": 2},
    checks={
        "unmasked": [
            Case("two queries and three keys", **by_hand),
            Case("every size is 3", **common.drawn(query=3, key=3, d_k=3, d_v=3)),
            Case("one query and one key", **common.drawn(batch=1, query=1, key=1, d_k=2, d_v=3)),
            Case(
                "very large and very small scores",
                query=given([[30.0], [-30.0]], "query", "d_k"),
                key=given([[30.0], [31.0], [32.0]], "key", "d_k"),
                value=VALUE,
                tolerance=common.NEAR_1000,
            ),
            Case("a batch", **common.drawn(batch=2, query=3, key=4, d_k=5, d_v=6)),
            unmasked,
            rules.sums_to_one(unmasked, tolerance=1e-3),
            rules.Rule(
                "The output is not the mean of the values, by the weights that you return.",
                unmasked,
                lambda trial: (got := trial())[0].allclose(
                    got[1] @ trial.arguments["value"], atol=1e-4
                ),
            ),
            rules.sentences_stay_apart(unmasked),
            *rules.conventions(unmasked),
        ],
        "masked": [
            Case(
                "the first query may not see the last key",
                **by_hand,
                mask=given([[0, 0, -inf], [0, 0, 0]], "query", "key"),
            ),
            Case(
                "the blocked key has by far the best score",
                query=given([[8.0]], "query", "d_k"),
                key=given([[8.0], [-8.0], [-7.75]], "key", "d_k"),
                value=VALUE,
                mask=given([[-inf, 0, 0]], "query", "key"),
            ),
            Case(
                "one mask for the whole batch",
                **common.drawn(batch=2, query=4, key=4, d_k=3, d_v=3),
                mask=blocks(causal=True, query=4, key=4),
            ),
            masked,
            rules.Rule(
                "A blocked key gets some weight.",
                masked,
                lambda trial: not trial()[1][1, ..., 2:].any(),
            ),
            *rules.conventions(masked),
        ],
    },
    hints=(
        "You have the scores and the softmax already. Which score does softmax turn into a weight "
        "of exactly 0, and how can the mask give a blocked key that score?",
        "Scores; plus the mask, if there is one; softmax over the keys; then each query's "
        "weights times the values. Return the output first, and the weights second.",
        "Test the mask with `is not None`, and add it to the result of `attention_scores`. The "
        "keys are axis -1 of the scores. (..., query, key) @ (..., key, d_v) is the output.",
    ),
    mistakes=[
        common.SCALE_MISSING.with_code({SCORES: "query @ key.mT"}),
        mistakes.SOFTMAX_OVER_QUERIES.with_code({"dim=-1": "dim=-2"}),
        mistakes.MASK_DISCARDED.with_code({MASKED: "scores"}),
        Mistake(
            "attention-results-swapped",
            "You return the weights first and the output second. The order is (output, weights).",
            "Swap the two in your `return`.",
            code=[{RESULT: "weights, weights @ value"}],
        ),
        common.SCALE_TWICE.with_code({SCORES: f"{SCORES} / key.size(-1) ** 0.5"}),
        Mistake(
            "scale-after-softmax",
            "You divide by the square root of d_k after softmax, so a row of weights no longer "
            "sums to one. It is the scores that need scaling.",
            "Scale first. The weights that softmax gives are final.",
            code=[
                {WEIGHTS: "softmax(scores * (root := key.size(-1) ** 0.5), -1) / root"},
                {WEIGHTS: f"{WEIGHTS} / key.size(-1) ** 0.5"},
            ],
        ),
        Mistake(
            "scale-by-value-width",
            "You scale by the width of the values. The scores are made of queries and keys, so "
            "it is their width that counts.",
            "Take d_k from the last axis of `key`.",
            code=[{SCORES: "query @ key.mT / value.size(-1) ** 0.5"}],
        ),
        Mistake(
            "softmax-axis-hardcoded",
            "Your softmax runs along an axis counted from the front. Which axis that is depends "
            "on how many leading axes there are, so it is not always the keys.",
            "Count from the end: the keys are always the last axis of the scores.",
            code=[{"dim=-1": f"dim={axis}"} for axis in (2, 1, 0, 3)],
        ),
        Mistake(
            "softmax-axis-omitted",
            "You give softmax no axis, so PyTorch guesses one. With leading axes it picks the "
            "batch or the heads, and not the keys.",
            "Say `dim=-1`.",
            code=[{WEIGHTS: "nn.functional.softmax(scores)"}],
        ),
        Mistake(
            "attention-softmax-missing",
            "You mix the values by the raw scores, which can be negative and do not sum to one.",
            "Turn the scores into weights with softmax, and use those in both results.",
            code=[{WEIGHTS: "scores"}, {"weights @": "scores @"}],
        ),
        Mistake(
            "weights-applied-to-queries",
            "Your output is a mean of the queries. It should be a mean of the values.",
            "Queries and keys only decide the weights. What goes into the output is `value`.",
            code=[{"@ value": "@ query"}],
        ),
        Mistake(
            "weights-applied-to-keys",
            "Your output is a mean of the keys. It should be a mean of the values.",
            "Queries and keys only decide the weights. What goes into the output is `value`.",
            code=[{"@ value": "@ key"}],
        ),
        mistakes.ONE_RESULT.with_code({RESULT: "weights @ value"}),
        Mistake(
            "attention-returns-scores",
            "Your output is right, but your second result is the scores, from before softmax.",
            "Return the weights that you multiplied the values by.",
            code=[{RESULT: "weights @ value, scores"}],
        ),
        mistakes.MASK_AFTER_SOFTMAX.with_code(
            after_softmax(f"{WEIGHTS}.masked_fill(mask.isinf(), 0)"),
            after_softmax(f"{WEIGHTS} + mask"),
            after_softmax(f"{WEIGHTS} * mask"),
        ),
        mistakes.BLOCKED_WITH_ZERO.with_code({MASKED: "scores.masked_fill(mask.isinf(), 0)"}),
        Mistake(
            "mask-polarity-inverted",
            "You block the keys where the mask is 0, and those are the open ones. In this course "
            "0 means that a query may look, and `-inf` that it may not.",
            "The mask needs no comparison: it is made to be added to the scores.",
            code=[
                {MASKED: f"scores.masked_fill(mask == 0, {fill})"} for fill in ("-math.inf", "-1e9")
            ],
        ),
        Mistake(
            "mask-not-added",
            "You multiply by the mask, subtract it, or use it as booleans. It holds 0 and `-inf`, "
            "and is made to be added to the scores.",
            "A score plus 0 is unchanged, and a score plus `-inf` gets no weight.",
            code=[
                {MASKED: used}
                for used in (
                    "scores * mask",
                    "scores - mask",
                    "scores + mask * -1e9",
                    "scores.masked_fill(mask, -math.inf)",
                )
            ],
        ),
        Mistake(
            "mask-tested-for-truth",
            "`if mask:` asks whether a whole tensor is true, which PyTorch refuses to answer.",
            "Ask whether there is a mask at all: `is not None`.",
            code=[{"mask is not None": "mask"}],
        ),
        Mistake(
            "mask-none-not-handled",
            "You add the mask even when there is none.",
            "`mask` may be `None`. Add it only when it is not.",
            code=[{"mask is not None": "True"}],
        ),
        mistakes.FLOAT16_OVERFLOW.with_code({MASKED: "scores.masked_fill(mask.isinf(), -1e9)"}),
    ],
)
