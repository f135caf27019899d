"""What the exercises of lesson 05 share."""

import torch

from autograder.checks import Case, Failure, Mistake, given, tokens


def blocks_with(failure: Failure, low: float, high: float) -> bool:
    """Whether the right cells are picked out, but with a finite number from `low` to `high`."""
    blocked, actual = failure.expected.isinf(), failure.actual
    fills = actual[blocked].double()
    in_range = len(fills) and ((low <= fills) & (fills <= high)).all()
    return bool(in_range and (actual[~blocked] == 0).all())


def is_zeros_and_ones(failure: Failure) -> bool:
    """Whether ones mark the open cells, or the blocked ones."""
    blocked, actual = failure.expected.isinf(), failure.actual
    marks = actual.dtype != torch.bool and actual.shape == blocked.shape
    return marks and bool((actual == blocked).all() or (actual == ~blocked).all())


BOOLEAN = Mistake(
    "mask-boolean",
    "Your mask holds True and False. This course's masks are added to the scores, where True "
    "would count as 1 and block nothing.",
    "Keep your booleans, and use them to choose where a tensor of zeros gets `-inf`.",
    sign=lambda failure: failure.actual.dtype == torch.bool,
    sign_is_proof=True,
)


FINITE_FILL = Mistake(
    "mask-fill-finite",
    "You block the right cells, but with a finite number. A large enough score can outweigh it, "
    "and only `-inf` gives a weight of exactly 0 whatever the scores are.",
    'Python spells it `float("-inf")` or `-math.inf`, and every float dtype can hold it.',
    sign=lambda failure: blocks_with(failure, -1e308, -1),
    sign_is_proof=True,
)


TOO_LARGE_FOR_FLOAT16 = Mistake(
    "fp16-mask-constant-overflow",
    "You block with a huge finite number, such as -1e9. Float16 stops at 65,504, so that overflows "
    "on a GPU in half precision. `-inf` fits every float dtype.",
    'Block with `float("-inf")`, and use no large constant.',
    sign=lambda failure: (
        "Half without overflow" in failure.outcome.stopped or blocks_with(failure, -1e30, -65505)
    ),
    sign_is_proof=True,
)


MISSING_HEAD_AXIS = Mistake(
    "mask-missing-head-axis",
    "Your mask has too few axes. Broadcasting aligns shapes from the right, so its batch axis "
    "would meet another axis of the (batch, heads, query, key) scores.",
    "Indexing with `None` adds an axis of size 1. The mask needs four axes, with batch first.",
)


BLOCKS_QUERIES = Mistake(
    "pad-mask-on-query-axis",
    "You block the rows of padding, which are queries. Real words can still look at the padding, "
    "because that takes blocking its columns, the keys.",
    "The sentence's positions belong on the last axis of the mask.",
)


BLOCKS_ROWS_AND_COLUMNS = Mistake(
    "pad-rows-and-columns-nan",
    "You block padding as a query as well as a key. Those rows have nothing left to look at, so "
    "softmax gives NaN, which spreads to every gradient.",
    "Block only the columns. What a padded position computes is never used.",
)


def padded(title: str, ids: list[list[int]], pad_id: int) -> Case:
    return Case(title, ids=given(ids, "batch", "key"), pad_id=pad_id)


two_sentences = padded("two sentences, padded with 0", [[5, 8, 3], [6, 0, 0]], pad_id=0)
padded_with_7 = padded(
    "padding is 7, and 0 is a word", [[0, 1, 2, 7], [3, 0, 7, 7], [4, 5, 1, 0]], pad_id=7
)
padding_inside = padded("padding in the middle", [[4, 2, 0, 2, 6], [3, 2, 2, 1, 5]], pad_id=2)
one_token = padded("one token", [[4]], pad_id=1)
as_many_as_long = padded("as many sentences as tokens", [[4, 1], [5, 6]], pad_id=1)
any_batch = Case("a larger batch", ids=tokens(50, 9, [7, 2, 5, 1], batch=4, key=7), pad_id=9)
ZERO_TIMES_INF = Mistake(
    "mask-zero-times-inf",
    "The cells that should be open hold NaN. That comes from multiplying a matrix of zeros and "
    "ones by `-inf`: 0 times infinity is not a number.",
    "Don't multiply. Put `-inf` in place, with `masked_fill`, `torch.where` or `triu`.",
)
ZEROS_AND_ONES = Mistake(
    "mask-01-added",
    "Your mask holds zeros and ones, as if it were to be multiplied. It is added to the scores, "
    "and adding 0 or 1 blocks nothing.",
    "You have the pattern. Now make its open cells 0 and its blocked cells `-inf`.",
    sign=is_zeros_and_ones,
    sign_is_proof=True,
)
