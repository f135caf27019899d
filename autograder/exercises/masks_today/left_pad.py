import torch
from torch import Tensor

import reference
from autograder.checks import Case, Exercise, Failure, Mistake, between, rules
from autograder.exercises.masks import common as masks
from autograder.exercises.masks_today import common

POSITIONS, IS_REAL = "positions.clamp(min=0)", "positions >= 0"
CAUSAL, DIAGONAL = "(columns <= columns[:, None])", " | (columns == columns[:, None])"
BY_ID = "(torch.tensor(rows, device=device) != pad_id)"
any_prompts = Case(
    "three prompts, and any id as padding", prompts=common.texts(4, 7, 1), pad_id=between(0, 9)
)
cases = [
    Case("two prompts, padded with 9", prompts=[[5, 6, 7], [8]], pad_id=9),
    Case("the longest prompt is not the first", prompts=[[7, 3], [4, 5, 6, 2], [8]], pad_id=0),
    Case("a prompt holds the pad id", prompts=[[4, 2, 5, 6], [3, 2, 7]], pad_id=2),
    Case("a prompt begins with the pad id", prompts=[[4, 5, 6, 0], [2, 7]], pad_id=2),
    Case("equal lengths", prompts=[[4, 2], [5, 3]], pad_id=7),
    Case("one prompt of one token", prompts=[[3]], pad_id=1),
    Case("large ids", prompts=[[49151], [300, 11]], pad_id=50256),
    any_prompts,
]


def pads_on_the_right(failure: Failure) -> bool:
    """Whatever the positions and the mask are."""
    ids = reference.pad_batch(*failure.arguments.values())
    return failure.actual[0].equal(ids) and not failure.expected[0].equal(ids)


def real_tokens(failure: Failure) -> Tensor:
    lengths = torch.tensor([len(prompt) for prompt in failure.arguments["prompts"]])
    return torch.arange(lengths.max().item()).flip(0) < lengths[:, None]  # (batch, time)


def only_the_pads_positions_differ(failure: Failure) -> bool:
    real, got, wanted = real_tokens(failure), failure.actual[1], failure.expected[1]
    return got[real].equal(wanted[real]) and bool(got[~real].any())


def only_pads_see_too_much(failure: Failure) -> bool:
    real, got, wanted = real_tokens(failure), failure.actual[2][:, 0], failure.expected[2][:, 0]
    return got[real].equal(wanted[real]) and bool(((got == 0) & (wanted != 0)).any())


exercise = Exercise(
    "20_masks_today",
    reference.left_pad,
    returns=common.RETURNS,
    points={"mask": 2},
    checks={
        "positions": common.only((0, 1), cases),
        "mask": common.only((2,), cases),
        "together": [
            any_prompts,
            *rules.conventions(any_prompts, gradients=False),
            common.in_bfloat16("a long prompt", prompts=[[5] * 260, [6] * 3], pad_id=0),
        ],
    },
    hints=(
        "One number for each row decides everything: how many pads it needs. Draw the positions "
        "and the mask of a row with two pads and two real tokens.",
        "A column's number minus the row's count of pads is the position of a real token, and is "
        "negative on a pad. That finds the padding without looking at any id.",
        "A cell is open if its key is real and not in the future, or if it is on the diagonal. "
        "Broadcast (batch, 1, key) against (query, key), and add the axis for the heads last.",
    ),
    mistakes=[
        Mistake(
            "padding-counts-as-positions",
            "Your positions count the padding, so a short prompt does not start at position 0. "
            "GPT's prediction would depend on the other prompts in the batch.",
            "In each row, the first real token has position 0.",
            code=[{POSITIONS: "columns.expand_as(positions)"}, {POSITIONS: "columns[None]"}],
        ),
        Mistake(
            "pad-position-not-zero",
            "Your real tokens have the right positions, but the pads do not have position 0.",
            "GPT looks up every position in a table, a pad's too, and a negative one is an error. "
            "Give each pad 0.",
            code=[
                {POSITIONS: "positions"},
                {POSITIONS: "positions.clamp(min=-1)"},
                {POSITIONS: "positions.masked_fill(~is_real, 1)"},
                {POSITIONS: "positions.masked_fill(~is_real, pad_id)"},
            ],
            sign=only_the_pads_positions_differ,
            sign_is_proof=True,
        ),
        Mistake(
            "positions-from-one",
            "Your positions start at 1. A model gives position 0 to a text's first token.",
            "If you count with `cumsum`, the first token has already counted itself.",
            code=[{POSITIONS: "is_real.cumsum(dim=1)"}],
        ),
        Mistake(
            "left-pad-rows-nan",
            "A pad's row is wholly blocked, so softmax gives NaN there. In the next layer, the NaN "
            "reaches the prompt's real tokens.",
            "Open the diagonal, so that a pad sees itself. No real token reads it.",
            code=[{DIAGONAL: ""}],
        ),
        Mistake(
            "padding-found-by-id",
            "You find the padding by comparing ids with `pad_id`. A prompt may hold that id as a "
            "real token, which you then treat as padding.",
            "Only the lengths of the prompts say where the padding is.",
            code=[
                {IS_REAL: real, **positions}
                for real in (BY_ID, f"{BY_ID}.cumsum(dim=1) > 0")
                for positions in (
                    {},
                    {POSITIONS: "(is_real.cumsum(dim=1) - 1).clamp(min=0)"},
                    {POSITIONS: "(is_real.cumsum(dim=1) - 1) * is_real"},
                )
            ],
        ),
        Mistake(
            "pads-on-the-right",
            "You put the padding after the prompt. The last column of a short prompt is then a "
            "pad, and its logits predict what follows the pad.",
            "The pads come first, so that every prompt ends in the last column.",
            code=[{"[pad_id] * count + prompt": "prompt + [pad_id] * count"}],
            sign=pads_on_the_right,
            sign_is_proof=True,
        ),
        Mistake(
            "pads-with-literal-zero",
            "You pad with 0, whatever `pad_id` is.",
            "Fill with `pad_id`. `torch.zeros` and `pad_sequence` fill with 0 unless told "
            "otherwise.",
            code=[{"[pad_id]": "[0]"}],
        ),
        Mistake(
            "left-pad-visible",
            "Your mask is the plain causal mask. Padding on the left is in every real token's "
            "past, so the causal mask does not hide it.",
            "Also block the columns of the padding.",
            code=[{"is_real[:, None, :]": "torch.ones_like(is_real)[:, None, :]"}],
        ),
        masks.BLOCKS_QUERIES.with_code(
            *({"is_real[:, None, :]": "is_real[:, :, None]", **m} for m in ({}, {DIAGONAL: ""}))
        ),
        Mistake(
            "causal-mask-not-passed",
            "You block the padding, but a token can see the later tokens of its prompt.",
            "A mask that is given to the model replaces its causal mask, so yours must block the "
            "future too.",
            code=[{CAUSAL: "(columns[:, None] >= 0)"}, {CAUSAL: "is_real[:, :, None]"}],
        ),
        Mistake(
            "pad-sees-more-than-itself",
            "Your real tokens see the right keys, but a pad sees other tokens too. That changes no "
            "real token's output, but this exercise asks for one rule: a pad sees only itself.",
            "In a pad's row, open only the cell on the diagonal.",
            code=[
                {DIAGONAL: " | ~is_real[:, :, None]"},
                {DIAGONAL: f" | (~is_real[:, :, None] & {CAUSAL})"},
            ],
            sign=only_pads_see_too_much,
            sign_is_proof=True,
        ),
        masks.MISSING_HEAD_AXIS.with_code({"mask[:, None]": "mask"}),
        Mistake(
            "pads-in-place",
            "You add the padding to the caller's own lists, so it would count as part of the "
            "prompts in the next batch.",
            "`insert` and `+=` change a list in place. `+` makes a new one.",
            code=[
                {
                    "[pad_id] * count + prompt": "prompt.__setitem__(slice(0), [pad_id] * count) "
                    "or prompt"
                }
            ],
        ),
        common.CPU_TENSOR.with_code(
            {", device=device": ""},
            {"mask[:, None]": "mask[:, None] + torch.zeros(1, dtype=dtype)"},
        ),
        common.DTYPE_IGNORED,
        common.FINITE_FILL,
        common.BOOLEAN,
        Mistake(
            "left-pad-rows-share-a-mask",
            "A row's mask blocks the padding of other rows too. That happens when all rows change "
            "one tensor.",
            "Make a new mask for each row, or `clone` it. `expand` and `=` make no copy.",
            code=[
                {"is_real[:, None, :]": f"is_real.{rows}[:, None, :]"}
                for rows in ("all(0).expand_as(is_real)", "cummin(0).values")
            ],
        ),
        Mistake(
            "left-pad-mask-for-the-right-side",
            "Your mask blocks the last columns of a short row, but its padding is in the first.",
            "A row's first `time - len(prompt)` columns are pads.",
            code=[{"is_real[:, None, :]": "is_real.flip(1)[:, None, :]"}],
        ),
        Mistake(
            "left-pad-mask-off-by-one",
            "Your mask takes one token too many, or one too few, for padding.",
            "The token at position 0 is real, and the one before it is a pad.",
            code=[{IS_REAL: "positions > 0"}, {IS_REAL: "positions >= -1"}],
        ),
        Mistake(
            "left-pad-order-changed",
            "Your rows are not in the order of `prompts`, or a prompt's tokens are not in theirs.",
            "Row i holds prompt i, as it is.",
            code=[
                *(
                    {
                        "time = max": f"prompts = sorted(prompts, key=len, reverse={down}); "
                        "time = max"
                    }
                    for down in (True, False)
                ),
                {"count + prompt": "count + prompt[::-1]"},
            ],
        ),
        common.NOT_INT64,
        common.ROUNDED_POSITIONS,
    ],
)
