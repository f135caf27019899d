"""`decoder_mask`."""

import reference
from autograder.checks import (
    Case,
    Exercise,
    Mistake,
    conventions,
    given,
    tokens,
)
from autograder.exercises.masks.common import BOOLEAN, LESSON, blocks_with, too_large_for_float16
from autograder.exercises.masks.padding import (
    any_batch,
    as_many_as_long,
    blocks_queries,
    blocks_rows_and_columns,
    missing_head_axis,
    one_token,
    padded_with_7,
    padding_inside,
    two_sentences,
    wrong_pad_id,
)

PADDING = "padding_mask(ids, pad_id, dtype)"
unpadded = Case("a batch without padding", ids=tokens(50, 0, batch=3, key=6), pad_id=0)

decoder_mask = Exercise(
    LESSON,
    reference.decoder_mask,
    builds_on=["causal_mask", "padding_mask"],
    checks={
        "future": [
            Case("one sentence", ids=given([[5, 8, 3]], "batch", "key"), pad_id=0),
            one_token,
            unpadded,
        ],
        "padding": [
            two_sentences,
            padded_with_7,
            padding_inside,
            as_many_as_long,
            any_batch,
            *conventions(any_batch, gradients=False),
        ],
    },
    hints=(
        "You have written both halves already. What does `-inf` plus 0 give? And `-inf` twice?",
        "A cell is blocked if either mask blocks it. Broadcasting turns (query, key) and "
        "(batch, 1, 1, key) into the shape that you need.",
        "Add your causal mask for `ids.size(1)` tokens to your padding mask. Pass `dtype` to "
        "both, and the device of `ids` to the causal one.",
    ),
    mistakes=[
        Mistake(
            "masks-combined-with-or",
            "You block a cell only where both masks do, so real future words stay visible. A cell "
            "must be blocked where either does.",
            "With additive masks there is no logic to get wrong: add them.",
            code=[{f"future + {PADDING}": f"torch.maximum(future, {PADDING})"}],
        ),
        blocks_queries([{PADDING: f"{PADDING}.mT"}]),
        blocks_rows_and_columns([{PADDING: f"{PADDING} + {PADDING}.mT"}]),
        missing_head_axis([{PADDING: f"{PADDING}[:, 0]"}]),
        wrong_pad_id([{"(ids, pad_id, dtype)": "(ids, 0, dtype)"}]),
        Mistake(
            "decoder-mask-ignores-padding",
            "You block the future, but padding is still visible.",
            "Add the padding mask too. It also brings the batch axis.",
            code=[{PADDING: f"torch.zeros_like({PADDING})"}, {f" + {PADDING}": ""}],
        ),
        Mistake(
            "causal-mask-not-passed",
            "You block the padding, but the future is still visible.",
            "Add the causal mask too. It also brings the query axis.",
            code=[{"future + ": "torch.zeros_like(future) + "}, {"future + ": ""}],
        ),
        Mistake(
            "masks-multiplied",
            "You multiply the two masks, which gives NaN (0 times `-inf`) and `+inf`.",
            "Multiplying joins masks of zeros and ones. Additive masks are joined by adding.",
            code=[{"future + ": "future * "}],
        ),
        Mistake(
            "cpu-tensor-in-forward",
            "Part of your mask is made on the CPU, while `ids` may be on a GPU.",
            "The causal mask has no input to follow: pass it `device=ids.device`.",
            code=[{"device=ids.device, ": ""}, {PADDING: f"{PADDING}.cpu()", "ids.device": "None"}],
        ),
        Mistake(
            "mask-dtype-ignored",
            "Your mask does not come out in the `dtype` that was asked for.",
            "Pass `dtype` on to both masks.",
            code=[{", dtype=dtype": ""}, {", dtype=dtype": "", "pad_id, dtype)": "pad_id)"}],
        ),
        Mistake(
            "finite-masks-sum-to-inf",
            "You block with the dtype's lowest finite number. Where both masks block, two of "
            "those overflow to `-inf`, so your mask holds two kinds of blocked.",
            "Use `-inf` in both masks: added to itself, it stays `-inf`.",
            code=[{f"future + {PADDING}": f"future.nan_to_num() + {PADDING}.nan_to_num()"}],
        ),
        too_large_for_float16({f"future + {PADDING}": f"(future + {PADDING}).clamp(min=-1e9)"}),
        Mistake(
            "mask-fill-finite",
            "You block the right cells, but with a finite number in place of `-inf`.",
            'Block with `float("-inf")` in both masks.',
            sign=lambda failure: blocks_with(failure, -1e308, -1),
        ),
        BOOLEAN,
    ],
)
