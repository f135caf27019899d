import reference
from autograder.checks import Case, Exercise, Mistake, between, rules
from autograder.exercises.masks import common

square = Case("a longer sentence", length=between(5, 40))
with_past = Case("any length, after any past", length=between(2, 9), past=between(10, 30))

exercise = Exercise(
    "05_masks",
    reference.causal_mask,
    points={"future": 2},
    checks={
        "future": [
            Case("three tokens", length=3),
            Case("one token", length=1),
            Case("a long sentence", length=130),
            square,
            *rules.conventions(square, gradients=False),
        ],
        "past": [
            Case("two new tokens after three earlier ones", length=2, past=3),
            Case("one new token after four earlier ones", length=1, past=4),
            Case("four new tokens after one earlier one", length=4, past=1),
            Case("the last of the paper's 512 tokens", length=2, past=510),
            with_past,
            *rules.conventions(with_past, gradients=False),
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
            "A token may look at itself: the shift already put its label one position later. Start "
            "the blocked triangle one column later.",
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
            "causal-only-diagonal-open",
            "Your mask lets each word see only itself. It should see the words before it too.",
            "Only the cells right of the diagonal are the future. Leave those left of it open.",
            code=[{"blocked.triu(past + 1)": "blocked.triu(past + 1) + blocked.tril(past - 1)"}],
        ),
        Mistake(
            "mask-polarity-inverted",
            "Your mask is the opposite of the right one: it blocks the word itself and its past, "
            "and opens only the future.",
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
        common.ZERO_TIMES_INF.with_code(
            {"blocked.triu(past + 1)": "blocked * torch.ones_like(blocked).triu(past + 1)"}
        ),
        common.ZEROS_AND_ONES.with_code(
            {"-math.inf": "1.0", "triu(past + 1)": "tril(past)"}, {"-math.inf": "1.0"}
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
            sign=lambda failure: common.blocks_with(failure, -1e-3, -1e-45),
            sign_is_proof=True,
        ),
        common.TOO_LARGE_FOR_FLOAT16.with_code({"-math.inf": "-1e9"}),
        common.FINITE_FILL.with_code({"-math.inf": "-1e4"}),
        common.BOOLEAN,
    ],
)
