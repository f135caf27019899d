import reference
from autograder.checks import Case, Exercise, Mistake, rules, tokens
from autograder.exercises.common.mistakes import CPU_TENSOR, WRONG_PAD_ID
from autograder.exercises.masks import common

PADDING = "padding_mask(ids, pad_id, dtype)"
unpadded = Case("a batch without padding", ids=tokens(50, 0, batch=3, key=6), pad_id=0)

exercise = Exercise(
    "05_masks",
    reference.decoder_mask,
    builds_on=["causal_mask", "padding_mask"],
    checks={
        "future": [
            common.padded("one sentence", [[5, 8, 3]], pad_id=0),
            common.one_token,
            unpadded,
        ],
        "padding": [
            common.two_sentences,
            common.padded_with_7,
            common.padding_inside,
            common.as_many_as_long,
            common.any_batch,
            *rules.conventions(common.any_batch, gradients=False),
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
        common.BLOCKS_QUERIES.with_code({PADDING: f"{PADDING}.mT"}),
        common.BLOCKS_ROWS_AND_COLUMNS.with_code({PADDING: f"{PADDING} + {PADDING}.mT"}),
        common.MISSING_HEAD_AXIS.with_code({PADDING: f"{PADDING}[:, 0]"}),
        WRONG_PAD_ID.with_code({"(ids, pad_id, dtype)": "(ids, 0, dtype)"}),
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
        CPU_TENSOR.with_code(
            {"device=ids.device, ": ""},
            {PADDING: f"{PADDING}.cpu()", "ids.device": "None"},
            hint="The causal mask has no input to follow: pass it `device=ids.device`.",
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
        common.TOO_LARGE_FOR_FLOAT16.with_code(
            {f"future + {PADDING}": f"(future + {PADDING}).clamp(min=-1e9)"}
        ),
        common.FINITE_FILL,
        common.BOOLEAN,
    ],
)
