import reference
from autograder.checks import Case, Exercise, Mistake, rules
from autograder.exercises.attention import common
from autograder.exercises.common.mistakes import SQRT_OF_INT, is_a_multiple

TRANSPOSED = "key.transpose(-2, -1)"
with_heads = Case("two leading axes", **common.drawn(batch=2, heads=3, query=4, key=5, d_k=6))

exercise = Exercise(
    "04_attention",
    reference.attention_scores,
    points={"scaled": 2},
    checks={
        "scaled": [
            Case("two queries and three keys", query=common.QUERY, key=common.KEY),
            Case("every size is 3", **common.drawn(query=3, key=3, d_k=3)),
            Case("one query and one key", **common.drawn(query=1, key=1, d_k=9)),
            Case("vectors of width 1", **common.drawn(query=2, key=3, d_k=1)),
            Case("a batch", **common.drawn(batch=2, query=3, key=4, d_k=5)),
            Case("leading axes of size 1", **common.drawn(batch=1, heads=1, query=3, key=2, d_k=7)),
            Case(
                "three leading axes",
                **common.drawn(beams=2, batch=3, heads=4, query=1, key=5, d_k=64),
            ),
            with_heads,
            rules.sentences_stay_apart(with_heads),
            *rules.conventions(with_heads),
        ]
    },
    hints=(
        "Cell (i, j) is the dot product of query i with key j, scaled. Which matrix product "
        "gives all of those at once?",
        "(..., query, d_k) @ (..., d_k, key) has the shape that you want, so swap the keys' last "
        "two axes. Count axes from the end, so that any number of leading axes works.",
        "`transpose(-2, -1)` swaps the last two axes, and `size(-1)` is the width. Multiply "
        "with `@`, and divide by the width's `math.sqrt`.",
    ),
    mistakes=[
        common.SCALE_MISSING,
        common.SCALE_TWICE,
        Mistake(
            "transpose-axes-hardcoded",
            "Your scores work only for one number of axes. With other leading axes, the wrong "
            "two get swapped, or the product fails.",
            "`.T` reverses every axis, and `transpose(1, 2)` counts from the front. Count from "
            "the end, and multiply with `@`, which takes any leading axes.",
            code=[
                {TRANSPOSED: f"key.{swap}"}
                for swap in ("T", "t()", "transpose(0, 1)", "transpose(1, 2)", "transpose(2, 3)")
            ]
            + [{f"query @ {TRANSPOSED}": "torch.bmm(query, key.mT)"}],
        ),
        Mistake(
            "scores-transposed",
            "Your scores have a row for each key and a column for each query. It should be the "
            "opposite.",
            "The left side of a matrix product gives the rows.",
            code=[{f"query @ {TRANSPOSED}": "key @ query.mT"}],
        ),
        Mistake(
            "scale-multiplied",
            "You multiply the scores by the square root of the key width, as the embedding does. "
            "Scores are divided by it, to keep them small.",
            "Divide by the square root.",
            code=[{f"/ {common.ROOT}": f"* {common.ROOT}"}],
        ),
        Mistake(
            "scale-by-wrong-axis",
            "You scale the scores by the size of the wrong axis. d_k is the width of one key, "
            "not the number of words or sentences.",
            "The width is the size of the last axis, however many come before it.",
            code=[
                {"key.size(-1)": size}
                for size in ("key.size(-2)", "query.size(-2)", "len(key)", "key.size(1)")
            ],
        ),
        Mistake(
            "key-not-transposed",
            "You multiply queries by keys without swapping the keys' last two axes, so a query "
            "meets a column of the keys, and not a key.",
            "In `a @ b`, each row of `a` meets each column of `b`. Make the keys the columns.",
            code=[{TRANSPOSED: "key"}],
        ),
        Mistake(
            "key-reshaped-not-transposed",
            "You reshape the keys where they need transposing. The shape comes out right, but "
            "the numbers of different keys are mixed up.",
            "`reshape` and `view` keep the numbers in their order. `transpose` swaps two axes.",
            code=[{TRANSPOSED: "key.reshape(key.mT.shape)"}],
        ),
        Mistake(
            "scores-elementwise",
            "You multiply cell by cell, which pairs each query with one key only. Every query "
            "needs a dot product with every key.",
            "`*` multiplies cell by cell, and `@` is the matrix product.",
            code=[{"query @ ": "query * "}, {f"query @ {TRANSPOSED}": "(query * key).sum(-1)"}],
        ),
        Mistake(
            "scores-already-softmaxed",
            "You take the softmax of the scores already. That step belongs to `attention`, "
            "which must add the mask first.",
            "Return the scaled dot products as they are.",
            code=[{"return query": "return (query", common.ROOT: f"{common.ROOT}).softmax(-1)"}],
        ),
        SQRT_OF_INT,
        Mistake(
            "scale-wrong-constant",
            "Your dot products are right, but they are scaled by the wrong number. It should be "
            "the square root of the width of the keys that you are given.",
            "Read d_k from the last axis of `key`, and divide by its square root.",
            sign=is_a_multiple,
            sign_is_proof=True,
        ),
    ],
)
