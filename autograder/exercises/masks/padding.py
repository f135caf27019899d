"""`padding_mask`, and the padded batches that `decoder_mask` shares."""

import reference
from autograder.checks import (
    Case,
    Exercise,
    Mistake,
    between,
    conventions,
    given,
    tokens,
)
from autograder.exercises.masks.common import (
    BOOLEAN,
    LESSON,
    finite_fill,
    is_zeros_and_ones,
    too_large_for_float16,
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
