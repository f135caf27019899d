from collections.abc import Callable
from typing import Any

import reference
from autograder.checks import Case, Exercise, Mistake, blocks, floats, rules
from autograder.exercises.common import layers
from autograder.exercises.common.mistakes import CAUSAL_MASK_IN_ENCODER
from autograder.exercises.common.wiring import BARE_SUM, PRE_NORM_FEED_FORWARD, wiring_mistakes


def encoding(
    title: str,
    lengths: list[int],
    heads: int = 2,
    rate: float = 0.25,
    scale: float = 1,
    call: Callable[..., Any] = layers.at_real_positions,
    **more: Any,
) -> Case:
    """A batch of sentences of these lengths, padded to the longest."""
    batch, time = len(lengths), max(lengths)
    return Case(
        title,
        build={"d_model": 8, "heads": heads, "d_ff": 6, "dropout": rate},
        x=floats(scale, batch=batch, time=time, d_model=8),
        mask=blocks(lengths, batch=batch, heads=1, query=1, key=time),
        call=call,
        **more,
    )


padded = encoding("a padded batch", [5, 2, 4])
no_updates = encoding("sublayers that give zeros", [5], train=True, call=layers.with_no_updates)
CAUSAL = "causal_mask(x.size(1), 0, x.device, x.dtype)"

exercise = Exercise(
    "07_add_norm",
    reference.EncoderLayer,
    builds_on=["AddNorm", "FeedForward"],
    points={"sublayers": 2},
    checks={
        "sublayers": [
            encoding("three tokens", [3]),
            encoding("one token, and one head", [1], heads=1),
            encoding("as many sentences as heads", [3, 2]),
            padded,
            rules.sentences_stay_apart(padded),
            rules.Afterwards(
                encoding(
                    "small numbers, where eps counts", [3], scale=0.002, call=layers.with_no_updates
                )
            ),
            *rules.conventions(padded),
        ],
        "dropout": [
            encoding("three tokens, in training", [3], rate=0.5, train=True),
            encoding("training with a rate of 0", [3], rate=0.0, train=True),
            encoding("a batch, in training", [5, 5, 5], heads=4, train=True),
            no_updates,
            layers.skips_are_never_dropped(no_updates),
        ],
    },
    hints=(
        "Follow the encoder in the lesson's diagram. You have a class for each of its four boxes.",
        "The pattern comes twice: a sublayer makes an update from `x`, and that sublayer's "
        "`AddNorm` turns `x` and the update into the new `x`.",
        "Self-attention takes `x` as both input and context, and the mask. It returns a pair, of "
        "which you need the first. The feed-forward network reads the result of `self_norm`.",
    ),
    mistakes=[
        Mistake(
            "mask-not-passed",
            "The mask has no effect, so real words read the padding.",
            "Pass `mask` on to the self-attention.",
            code=[{"x, x, mask": "x, x"}],
        ),
        *wiring_mistakes(),
        CAUSAL_MASK_IN_ENCODER.with_code(
            {"x, x, mask": f"x, x, mask + {CAUSAL}"}, {"x, x, mask": f"x, x, {CAUSAL}"}
        ),
        Mistake(
            "prenorm-query-only",
            "You normalise the input of the queries, but not that of the keys and values. In "
            "self-attention all three come from the same `x`, and this model's norm comes after "
            "the sum.",
            "Give the attention `x` twice, as it stands.",
            code=[
                {"(x, x, mask)": "(self.self_norm.norm(x), x, mask)"} | rest
                for rest in ({}, BARE_SUM, BARE_SUM | PRE_NORM_FEED_FORWARD)
            ],
        ),
    ],
)
