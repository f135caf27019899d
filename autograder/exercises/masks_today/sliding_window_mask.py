import reference
from autograder.checks import Case, Exercise, Mistake, between, rules
from autograder.exercises.masks import common as masks
from autograder.exercises.masks_today import common

FUTURE, TOO_OLD = "(distance < 0)", "(distance >= window)"
square = Case("any length, and any window", length=between(9, 30), window=between(1, 8))
with_past = Case(
    "any window, after any past", length=between(2, 6), window=between(1, 9), past=between(10, 20)
)

exercise = Exercise(
    "20_masks_today",
    reference.sliding_window_mask,
    points={"window": 2},
    checks={
        "window": [
            Case("four tokens, and a window of two", length=4, window=2),
            Case("a window of one", length=3, window=1),
            Case("a window as long as the text", length=4, window=4),
            Case("a window longer than the text", length=3, window=7),
            Case("one token", length=1, window=2),
            Case("a long text", length=300, window=64),
            square,
            *rules.conventions(square, gradients=False),
        ],
        "past": [
            Case("two new tokens after four earlier ones", length=2, window=3, past=4),
            Case("one new token after five earlier ones", length=1, window=2, past=5),
            Case("a past that is shorter than the window", length=4, window=3, past=1),
            Case("a window longer than the past and the text", length=2, window=9, past=3),
            Case("far into a long text", length=2, window=5, past=600),
            with_past,
            *rules.conventions(with_past, gradients=False),
            common.in_bfloat16("far into a long text", length=2, window=5, past=3000),
        ],
    },
    hints=(
        "Draw four tokens with a window of two. In each open cell, how far is the key behind the "
        "query?",
        "Query i stands at position past + i, and key j at position j. Whether a cell is open "
        "depends only on the difference of the two, and there is a limit on each side.",
        "A column of query positions minus a row of key positions gives every distance. A cell is "
        "open from distance 0 to distance `window - 1`. Put `-inf` in the others.",
    ),
    mistakes=[
        Mistake(
            "window-one-too-wide",
            "Your window is one token too wide: a query sees `window` earlier tokens, and itself "
            "too. The query itself counts as one of the `window` tokens.",
            "With `window=1`, only the diagonal is open. Which is the largest distance allowed?",
            code=[{TOO_OLD: "(distance > window)"}],
        ),
        Mistake(
            "window-one-too-narrow",
            "Your window is one token too narrow. With `window=1`, a token cannot even see itself.",
            "A full row has `window` open cells: the distances 0 to `window - 1`.",
            code=[{TOO_OLD: "(distance >= window - 1)"}],
        ),
        Mistake(
            "window-ignores-past",
            "One edge of your window, or both, stands where it would with no past. The new tokens "
            "come after the `past` earlier ones, so the whole window moves to the right.",
            "Query i stands at position past + i. Measure both edges from there.",
            code=[
                {"keys[past:, None]": "keys[:length, None]"},
                {TOO_OLD: "(distance - past >= window)"},
                {FUTURE: "(distance < past)"},
            ],
        ),
        Mistake(
            "window-wrong-shape-with-past",
            "With a past, your mask is still square. It needs a row for each new token only, and "
            "a column for every token so far.",
            "There are `length` queries, but `past + length` keys.",
            code=[{"keys[past:, None]": "keys[:, None]", **m} for m in ({}, {"past + ": ""})],
        ),
        Mistake(
            "window-sees-future",
            "Your mask blocks the keys that are too old, but a token can see later tokens. It "
            "would read the token that it must predict.",
            "A window has two edges. The right one is the causal mask's.",
            code=[{f"{FUTURE} | ": ""}, {FUTURE: "(distance <= -window)"}],
        ),
        Mistake(
            "window-ignored",
            "Your mask is the plain causal mask: a token sees all earlier tokens, however old.",
            "Also block the keys that are `window` or more positions behind the query.",
            code=[{f" | {TOO_OLD}": ""}],
        ),
        Mistake(
            "causal-blocks-diagonal",
            "Your mask blocks the diagonal, so the first token has nothing to look at, and its "
            "row becomes NaN.",
            "The window ends at the query itself. A distance of 0 is open.",
            code=[
                {FUTURE: "(distance <= 0)"},
                {FUTURE: "(distance <= 0)", TOO_OLD: "(distance > window)"},
            ],
        ),
        Mistake(
            "causal-transposed",
            "Your window looks forwards: a token sees itself and later tokens, and no earlier one.",
            "Rows are queries and columns are keys. Check which one you subtract from which.",
            code=[{"keys[past:, None] - keys": "keys - keys[past:, None]"}],
        ),
        Mistake(
            "mask-result-discarded",
            "Your mask holds only zeros, so it blocks nothing.",
            "No key is both in the future and too old: block a cell where either is true. And "
            "`masked_fill` returns a new tensor, so keep what it returns.",
            code=[{" | (": " & ("}],
        ),
        common.INVERTED.with_code({"masked_fill(blocked": "masked_fill(~blocked"}),
        common.CPU_TENSOR.with_code(
            {", device=device": ""},
            {"-math.inf)": "-math.inf) + torch.zeros(1, dtype=dtype)"},
        ),
        common.DTYPE_IGNORED,
        masks.FINITE_FILL.with_code({"-math.inf": "-1e4"}),
        masks.BOOLEAN,
        Mistake(
            "window-start-below-zero",
            "Your first rows are wrong, where the window reaches back before the text. A slice "
            "that starts below 0 counts from the end.",
            "Let the window start at 0 at the earliest.",
            code=[
                {
                    TOO_OLD: "(keys < (start + (start < 0) * len(keys)))",
                    "blocked =": "start = keys[past:, None] - window + 1; blocked =",
                }
            ],
        ),
        Mistake(
            "window-only-among-new-tokens",
            "You treat all the `past` keys alike. The window covers the latest of them, and not "
            "the older ones.",
            "One rule holds for every key: compare its distance with `window`.",
            code=[
                {TOO_OLD: f"({TOO_OLD} & (keys >= past))"},
                {TOO_OLD: f"({TOO_OLD} | (keys < past))"},
            ],
        ),
        Mistake(
            "window-same-for-all-rows",
            "Your window does not slide: several queries share one far edge.",
            "Each query's window ends at that query, and starts `window - 1` tokens before it.",
            code=[
                {TOO_OLD: f"(keys < {edge})"}
                for edge in (
                    "len(keys) - window",
                    "past + 1 - window",
                    "keys[past:, None] // window * window",
                )
            ],
        ),
        Mistake(
            "window-limited-to-new-tokens",
            "You compare `window` with `length`. With a past, it reaches further back "
            "than the new tokens.",
            "`window` needs no limit.",
            code=[
                {TOO_OLD: "(distance >= min(window, length))"},
                {TOO_OLD: f"({TOO_OLD} & (window < length))"},
            ],
        ),
        masks.ZERO_TIMES_INF.with_code(
            {".masked_fill(blocked, -math.inf)": " + blocked * -math.inf"}
        ),
        common.ROUNDED_POSITIONS.with_code(
            {"length, device=device)": "length, device=device).to(dtype)"}
        ),
    ],
)
