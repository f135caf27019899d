"""Lesson 05: masks."""

import math

import torch

import reference
from autograder.checks import (
    Case,
    Exercise,
    Failure,
    FollowsDtype,
    KeepsInputs,
    Mistake,
    PassesGradients,
    Rule,
    between,
    blocks,
    conventions,
    floats,
    given,
    tokens,
)

LESSON = "05_masks"
INF = math.inf


def blocks_with(failure: Failure, low: float, high: float) -> bool:
    """Whether the right cells are picked out, but with a finite number from `low` to `high`."""
    blocked, actual = failure.expected.isinf(), failure.actual
    fills = actual[blocked].double()
    return bool((actual[~blocked] == 0).all() and ((low <= fills) & (fills <= high)).all())


def is_zeros_and_ones(failure: Failure) -> bool:
    """Whether ones mark the open cells, or the blocked ones."""
    blocked, actual = failure.expected.isinf(), failure.actual
    marks = actual.dtype != torch.bool and actual.shape == blocked.shape
    return marks and bool((actual == blocked).all() or (actual == ~blocked).all())


def is_boolean(failure: Failure) -> bool:
    return failure.actual.dtype == torch.bool


def overflows_float16(failure: Failure) -> bool:
    return "Half without overflow" in failure.outcome.stopped


BOOLEAN = Mistake(
    "mask-boolean",
    "Your mask holds True and False. This course's masks are added to the scores, where True "
    "would count as 1 and block nothing.",
    "Keep your booleans, and use them to choose where a tensor of zeros gets `-inf`.",
    sign=is_boolean,
)


def finite_fill(fill: str) -> Mistake:
    """The mistake of blocking with a large number, where the reference's source says `fill`."""
    return Mistake(
        "mask-fill-finite",
        "You block the right cells, but with a finite number. A large enough score can outweigh "
        "it, and only `-inf` gives a weight of exactly 0 whatever the scores are.",
        'Python spells it `float("-inf")` or `-math.inf`, and every float dtype can hold it.',
        code=[{fill: "-1e4"}],
        sign=lambda failure: blocks_with(failure, -1e308, -1),
    )


def too_large_for_float16(edits: dict[str, str]) -> Mistake:
    return Mistake(
        "fp16-mask-constant-overflow",
        "You block with a huge finite number, such as -1e9. Float16 stops at 65,504, so that "
        "overflows on a GPU in half precision. `-inf` fits every float dtype.",
        'Block with `float("-inf")`, and use no large constant.',
        code=[edits],
        sign=lambda failure: overflows_float16(failure) or blocks_with(failure, -1e30, -65505),
    )


square = Case("a longer sentence", length=between(5, 40))
with_past = Case("any length, after any past", length=between(2, 9), past=between(10, 30))

causal_mask = Exercise(
    LESSON,
    reference.causal_mask,
    checks={
        "future": [
            Case("three tokens", length=3),
            Case("one token", length=1),
            Case("the paper's 512 tokens", length=512),
            square,
            *conventions(square, gradients=False),
        ],
        "past": [
            Case("two new tokens after three earlier ones", length=2, past=3),
            Case("one new token after four earlier ones", length=1, past=4),
            Case("four new tokens after one earlier one", length=4, past=1),
            with_past,
            *conventions(with_past, gradients=False),
        ],
    },
    hints=(
        "Draw the 3 x 3 case on paper. In row i, which columns are the future?",
        "Query i stands at position past + i, so key j is blocked when j > past + i. Compare a "
        "row of key positions with a column of query positions, or cut a triangle with `triu`.",
        "Fill a (length, past + length) tensor with `-inf`, passing on `device` and `dtype`. "
        "`triu(k)` keeps the cells with column - row >= k and sets the rest to 0. Which k is it?",
    ),
    mistakes=[
        Mistake(
            "causal-blocks-diagonal",
            "Your mask blocks the diagonal too, so the first word has nothing to look at, and "
            "its row becomes NaN.",
            "A token may look at itself: the shift already put its label one place further on. "
            "Start the blocked triangle one column later.",
            code=[{"past + 1": "past"}],
        ),
        Mistake(
            "causal-leaks-one-step",
            "Your mask lets each word see the next one, which is the very word that it must "
            "predict. The model would learn to copy it.",
            "The first blocked cell of a row is the one just right of the diagonal.",
            code=[{"past + 1": "past + 2"}],
        ),
        Mistake(
            "causal-transposed",
            "Your mask blocks the past and leaves the future open. Rows are queries and columns "
            "are keys, so the future is above the diagonal.",
            "Row 0 is the first word, and should see only column 0. Look at which triangle you "
            "keep, or which way your comparison points.",
            code=[{"triu(past + 1)": "tril(past - 1)"}, {"triu(past + 1)": "tril(-past - 1)"}],
        ),
        Mistake(
            "mask-polarity-inverted",
            "Your mask is inside out: it blocks the word itself and its past, and opens only "
            "the future.",
            "`masked_fill` fills where its condition is True. Is yours True on the cells to "
            "block, or on the cells to keep?",
            code=[{"triu(past + 1)": "tril(past)"}],
        ),
        Mistake(
            "mask-result-discarded",
            "Your mask holds only zeros. Adding 0 leaves a score as it was, so every word still "
            "sees the future. Blocked cells need `-inf`.",
            "Put `-inf` above the diagonal. If you meant to already: `masked_fill` and `triu` "
            "return a new tensor, so keep what they return.",
            code=[{"-math.inf": "0.0"}],
        ),
        Mistake(
            "mask-zero-times-inf",
            "The cells that should be open hold NaN. That comes of multiplying a matrix of zeros "
            "and ones by `-inf`: 0 times infinity is not a number.",
            "Don't multiply. Put `-inf` in place, with `masked_fill`, `torch.where` or `triu`.",
            code=[{"blocked.triu(past + 1)": "blocked * torch.ones_like(blocked).triu(past + 1)"}],
        ),
        Mistake(
            "mask-01-added",
            "Your mask holds zeros and ones, as if it were to be multiplied. It is added to the "
            "scores, and adding 0 or 1 blocks nothing.",
            "You have the pattern. Now make its open cells 0 and its blocked cells `-inf`.",
            code=[{"-math.inf": "1.0", "triu(past + 1)": "tril(past)"}, {"-math.inf": "1.0"}],
            sign=is_zeros_and_ones,
        ),
        Mistake(
            "cache-causal-top-left",
            "Your triangle starts in the top left corner, as if there were no past. The new "
            "tokens come after the `past` earlier ones, and may see all of them.",
            "Query i stands at position past + i. Move the diagonal `past` columns to the right.",
            code=[{"past + 1": "1"}],
        ),
        Mistake(
            "cache-mask-sized-by-new-tokens",
            "Your mask has columns only for the new tokens. The `past` earlier tokens are keys "
            "too, and each needs a column.",
            "There are `length` queries, but `past + length` keys.",
            code=[{"past + length": "length", "past + 1": "1"}, {"past + length": "length"}],
        ),
        Mistake(
            "causal-rows-for-past",
            "Your mask has rows for the earlier tokens too. They are keys, but no longer queries.",
            "Keep only the last `length` rows.",
            code=[{"(length, past": "(past + length, past", "past + 1": "1"}],
        ),
        Mistake(
            "mask-positive-infinity",
            "You block with `+inf`, which would give the future all of the weight, and then NaN.",
            "exp(-inf) is 0, and exp(+inf) is infinite. Check the sign.",
            code=[{"-math.inf": "math.inf"}],
        ),
        Mistake(
            "cpu-tensor-in-forward",
            "Your mask is made on the CPU whatever `device` says, so it could not be added to "
            "scores on a GPU.",
            "Pass `device=device` to every call that makes a new tensor.",
            code=[
                {"device=device, ": ""},
                {"blocked.triu(past + 1)": "blocked.triu(past + 1) + torch.zeros(1, dtype=dtype)"},
            ],
        ),
        Mistake(
            "mask-dtype-ignored",
            "Your mask is float32 whatever `dtype` says. Added to half-precision scores, it "
            "would turn them into float32.",
            "Pass `dtype=dtype` where you make the mask.",
            code=[{", dtype=dtype": ""}],
        ),
        Mistake(
            "mask-fill-tiny",
            "You block with a number that is nearly 0, such as -1e-9, so blocked cells keep "
            "their weight.",
            'Block with `float("-inf")`.',
            code=[{"-math.inf": "-1e-9"}],
            sign=lambda failure: blocks_with(failure, -1e-3, -1e-45),
        ),
        too_large_for_float16({"-math.inf": "-1e9"}),
        finite_fill("-math.inf"),
        BOOLEAN,
    ],
)


def wrong_pad_id(edits: list[dict[str, str]]) -> Mistake:
    return Mistake(
        "pad-id-from-wrong-vocab",
        "You look for a fixed id, and not for `pad_id`. Padding with another id stays visible, "
        "and a real word is hidden in its place.",
        "Compare the ids with the `pad_id` argument.",
        code=edits,
    )


def missing_head_axis(edits: list[dict[str, str]]) -> Mistake:
    return Mistake(
        "mask-missing-head-axis",
        "Your mask has too few axes. Broadcasting lines shapes up from the right, so its batch "
        "axis would meet another axis of the (batch, heads, query, key) scores.",
        "Indexing with `None` adds an axis of size 1. The mask needs four axes, with batch first.",
        code=edits,
    )


def blocks_queries(edits: list[dict[str, str]]) -> Mistake:
    return Mistake(
        "pad-mask-on-query-axis",
        "You block the rows of padding, which are queries. Real words can still look at the "
        "padding, because that takes blocking its columns, the keys.",
        "The sentence's positions belong on the last axis of the mask.",
        code=edits,
    )


def blocks_rows_and_columns(edits: list[dict[str, str]]) -> Mistake:
    return Mistake(
        "pad-rows-and-columns-nan",
        "You block padding as a query as well as a key. Those rows have nothing left to look at, "
        "so softmax gives NaN, which spreads to every gradient.",
        "Block only the columns. What a padded position computes is never used.",
        code=edits,
    )


two_sentences = Case(
    "two sentences, padded with 0", ids=given([[5, 8, 3], [6, 0, 0]], "batch", "key"), pad_id=0
)
padded_with_7 = Case(
    "padding is 7, and 0 is a word",
    ids=given([[0, 1, 2, 7], [3, 0, 7, 7], [4, 5, 1, 0]], "batch", "key"),
    pad_id=7,
)
padding_inside = Case(
    "padding in the middle", ids=given([[4, 2, 0, 2, 6], [3, 2, 2, 1, 5]], "batch", "key"), pad_id=2
)
one_token = Case("one token", ids=given([[4]], "batch", "key"), pad_id=1)
as_many_as_long = Case(
    "as many sentences as tokens", ids=given([[4, 1], [5, 6]], "batch", "key"), pad_id=1
)
any_batch = Case("a larger batch", ids=tokens(50, 9, [7, 2, 5, 1], batch=4, key=7), pad_id=9)
scattered = Case("any id as padding", ids=tokens(4, batch=5, key=12), pad_id=between(0, 3))

padding_mask = Exercise(
    LESSON,
    reference.padding_mask,
    checks={
        "keys": [
            two_sentences,
            padded_with_7,
            padding_inside,
            Case("padding on the left", ids=given([[3, 3, 5, 4]], "batch", "key"), pad_id=3),
            Case("a negative padding id", ids=given([[3, 0, -1]], "batch", "key"), pad_id=-1),
            one_token,
            as_many_as_long,
            any_batch,
            scattered,
            *conventions(any_batch, gradients=False),
        ]
    },
    hints=(
        "Which cells of `ids` are padding? One comparison answers that for the whole batch.",
        "Make a (batch, key) tensor of zeros with `-inf` at the padding. Then give it two axes of "
        "size 1, so that it spreads over heads and queries.",
        "`torch.zeros_like` takes a `dtype`, and keeps the device. `masked_fill` puts `-inf` where "
        "a condition holds, and each `None` in an index adds an axis.",
    ),
    mistakes=[
        blocks_queries([{"[:, None, None, :]": "[:, None, :, None]"}]),
        wrong_pad_id([{"== pad_id": f"== {fixed}"} for fixed in (0, 1, 2, 3)]),
        missing_head_axis([{"[:, None, None, :]": index} for index in ("[:, None, :]", "")]),
        blocks_rows_and_columns(
            [{"[:, None, None, :]": "[:, None, None, :] + mask[:, None, :, None]"}]
        ),
        Mistake(
            "mask-polarity-inverted",
            "Your mask is inside out: it blocks the real words and opens the padding.",
            "`masked_fill` fills where its condition is True, so that should be True on padding.",
            code=[{"== pad_id": "!= pad_id"}],
        ),
        Mistake(
            "mask-zero-times-inf",
            "The real words' cells hold NaN. That comes of multiplying zeros and ones by `-inf`: "
            "0 times infinity is not a number.",
            "Don't multiply. Put `-inf` in place, with `masked_fill` or `torch.where`.",
            code=[{".masked_fill(ids == pad_id, -math.inf)": " + (ids == pad_id) * -math.inf"}],
        ),
        Mistake(
            "mask-result-discarded",
            "Your mask holds only zeros, so it blocks nothing.",
            "`masked_fill` returns a new tensor. Keep what it returns.",
            code=[{"-math.inf": "0.0"}],
        ),
        Mistake(
            "pad-assumed-on-the-right",
            "You assume that padding comes only at the end of a sentence. It may stand anywhere.",
            "Don't count lengths. Ask of each position whether it holds `pad_id`.",
            code=[
                {"ids == pad_id": "(ids == pad_id).cumsum(1) > 0"},
                {"ids == pad_id": "(ids == pad_id).sort(dim=1).values"},
            ],
        ),
        Mistake(
            "mask-dtype-ignored",
            "Your mask is float32 whatever `dtype` says.",
            "Pass `dtype=dtype` where you make the mask.",
            code=[{"dtype=dtype": "dtype=torch.float32"}],
        ),
        Mistake(
            "cpu-tensor-in-forward",
            "You make a tensor on the CPU, while `ids` may be on a GPU.",
            "Pass `device=ids.device`, or use `torch.zeros_like`.",
            code=[{"zeros_like(ids": "zeros(ids.shape"}, {"return mask": "return mask.cpu()"}],
        ),
        Mistake(
            "mask-01-added",
            "Your mask holds zeros and ones. It is added to the scores, and that blocks nothing.",
            "You have the pattern. Now make its open cells 0 and its blocked cells `-inf`.",
            code=[{"-math.inf": "1.0"}],
            sign=is_zeros_and_ones,
        ),
        too_large_for_float16({"-math.inf": "-1e9"}),
        finite_fill("-math.inf"),
        BOOLEAN,
    ],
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

some_blocked = Case(
    "a padded batch, with three heads",
    scores=floats(batch=2, heads=3, query=4, key=5),
    mask=blocks([5, 2], batch=2, heads=1, query=1, key=5),
)
row_blocked = Case(
    "one sentence is all padding",
    scores=floats(batch=3, heads=2, query=4, key=5),
    mask=blocks([4, 0, 2], causal=True, batch=3, heads=1, query=4, key=5),
)
EMPTY_ROWS = "weights.masked_fill(empty, 0)"
WEIGHTS = "softmax(scores + mask.masked_fill(empty, 0), dim=-1)"

masked_softmax = Exercise(
    LESSON,
    reference.masked_softmax,
    checks={
        "weights": [
            Case(
                "two queries and three keys",
                scores=given([[2.0, 1.0, 3.0], [0.0, 1.0, 2.0]], "query", "key"),
                mask=given([[0, 0, -INF], [0, 0, 0]], "query", "key"),
            ),
            Case("one key", scores=floats(query=1, key=1), mask=blocks(query=1, key=1)),
            Case(
                "very large and very small scores",
                scores=given([[900.0, 901.0, 0.0], [-900.0, -901.0, 990.0]], "query", "key"),
                mask=given([[0, 0, -INF], [0, 0, -INF]], "query", "key"),
            ),
            Case(
                "a causal mask",
                scores=floats(heads=2, query=4, key=4),
                mask=blocks(causal=True, query=4, key=4),
            ),
            some_blocked,
            Rule(
                "The weights of a row do not sum to one.",
                some_blocked,
                lambda trial: (trial().sum(-1) - 1).abs().max() < 1e-4,
            ),
            Rule(
                "A blocked key gets some weight.",
                some_blocked,
                lambda trial: (trial()[1, ..., 2:] == 0).all(),
            ),
            *conventions(some_blocked),
        ],
        "blocked_rows": [
            Case(
                "the second row is wholly blocked",
                scores=given([[2.0, 1.0, 3.0], [0.0, 1.0, 2.0]], "query", "key"),
                mask=given([[0, 0, -INF], [-INF, -INF, -INF]], "query", "key"),
            ),
            row_blocked,
            KeepsInputs(row_blocked),
            PassesGradients(row_blocked),
            FollowsDtype(row_blocked, torch.float16),
        ],
    },
    hints=(
        "Start with softmax(scores + mask). Then ask what a row of nothing but `-inf` gives.",
        "Hiding a NaN afterwards is too late: it comes back in the gradients. Find the wholly "
        "blocked rows in the mask, and keep softmax from ever seeing them blocked.",
        "`mask.isneginf().all(dim=-1, keepdim=True)` finds those rows. Set the mask to 0 there, "
        "take the softmax of the sum, and set the weights to 0 there.",
    ),
    mistakes=[
        Mistake(
            "mask-after-softmax",
            "You apply the mask after softmax. The blocked keys have taken their share by then, "
            "so the rows no longer sum to one.",
            "Add the mask to the scores first. Softmax then shares everything among the open keys.",
            code=[
                {WEIGHTS: "softmax(scores, dim=-1).masked_fill(mask.isinf(), 0)"},
                {WEIGHTS: "softmax(scores, dim=-1) + mask"},
                {WEIGHTS: "softmax(scores, dim=-1) + mask", EMPTY_ROWS: "weights"},
            ],
        ),
        Mistake(
            "blocked-row-nan",
            "A wholly blocked row gives NaN: softmax divides 0 by 0 there. It should give zeros.",
            "Find those rows in the mask, open them before softmax, and zero them after it.",
            code=[{"mask.masked_fill(empty, 0)": "mask", EMPTY_ROWS: "weights"}],
        ),
        Mistake(
            "blocked-row-gets-weight",
            "A wholly blocked row still gets weights that sum to one, so it reads the very keys "
            "that are blocked. It should give zeros.",
            "After softmax, set those rows to 0.",
            code=[
                {EMPTY_ROWS: "weights"},
                {EMPTY_ROWS: "weights.masked_fill(empty, 1 / scores.size(-1))"},
            ],
        ),
        Mistake(
            "blocked-row-nan-gradient",
            "You replace the NaN after softmax has made it. The values look right, but the "
            "gradients go back through the NaN, and one step would ruin every weight.",
            "Keep the NaN from being made: open the wholly blocked rows before softmax.",
            code=[{"mask.masked_fill(empty, 0)": "mask"}],
        ),
        Mistake(
            "softmax-over-queries",
            "Your softmax runs down the columns. Each query shares its weight over the keys, "
            "which is along a row.",
            "The keys are the last axis: `dim=-1`.",
            code=[{"0), dim=-1)": "0), dim=-2)"}],
        ),
        Mistake(
            "mask-result-discarded",
            "The mask has no effect: these are the weights of the unmasked scores.",
            "Check that softmax gets the sum. `scores + mask` and `masked_fill` make a new tensor.",
            code=[
                {" + mask.masked_fill(empty, 0)": ""},
                {" + mask.masked_fill(empty, 0)": "", EMPTY_ROWS: "weights"},
            ],
        ),
        Mistake(
            "mask-fill-tiny",
            "You set blocked scores to about 0. exp(0) is 1, so those keys keep real weight.",
            "A blocked score must become `-inf`, which adding the mask does.",
            code=[{WEIGHTS: "softmax(scores.masked_fill(mask.isinf(), 0), dim=-1)"}],
        ),
        Mistake(
            "softmax-overflow",
            "Large scores overflow: exp(900) is infinite in float32.",
            "Use your `softmax` from lesson 04, which subtracts each row's largest score first.",
            code=[
                {WEIGHTS: "(e := (scores + mask).exp()) / e.sum(-1, True).masked_fill(empty, 1)"}
            ],
        ),
        Mistake(
            "fp16-mask-constant-overflow",
            "You use a huge finite number, such as -1e9. Float16 stops at 65,504, so that "
            "overflows in half precision.",
            "No large constant is needed: leave `-inf` as it is, and open only the empty rows.",
            code=[{WEIGHTS: "softmax(scores.masked_fill(mask.isinf(), -1e9), dim=-1)"}],
            sign=overflows_float16,
        ),
    ],
)
