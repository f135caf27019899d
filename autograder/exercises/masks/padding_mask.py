import reference
from autograder.checks import Case, Exercise, Mistake, between, rules, tokens
from autograder.exercises.common.mistakes import CPU_TENSOR, WRONG_PAD_ID
from autograder.exercises.masks import common

scattered = Case("any id as padding", ids=tokens(4, batch=5, key=12), pad_id=between(0, 3))

exercise = Exercise(
    "05_masks",
    reference.padding_mask,
    points={"keys": 2},
    checks={
        "keys": [
            common.two_sentences,
            common.padded_with_7,
            common.padding_inside,
            common.padded("padding on the left", [[3, 3, 5, 4]], pad_id=3),
            common.padded("a negative padding id", [[3, 0, -1]], pad_id=-1),
            common.one_token,
            common.as_many_as_long,
            common.any_batch,
            scattered,
            *rules.conventions(common.any_batch, gradients=False),
        ]
    },
    hints=(
        "Which cells of `ids` are padding? One comparison answers that for the whole batch.",
        "Make a (batch, key) tensor of zeros with `-inf` at the padding. Then give it two axes of "
        "size 1, so that it broadcasts over heads and queries.",
        "`torch.zeros_like` takes a `dtype`, and keeps the device. `masked_fill` puts `-inf` where "
        "a condition holds, and each `None` in an index adds an axis.",
    ),
    mistakes=[
        common.BLOCKS_QUERIES.with_code({"[:, None, None, :]": "[:, None, :, None]"}),
        WRONG_PAD_ID.with_code(*({"== pad_id": f"== {fixed}"} for fixed in (0, 1, 2, 3))),
        common.MISSING_HEAD_AXIS.with_code(
            *({"[:, None, None, :]": index} for index in ("[:, None, :]", ""))
        ),
        common.BLOCKS_ROWS_AND_COLUMNS.with_code(
            {"[:, None, None, :]": "[:, None, None, :] + mask[:, None, :, None]"}
        ),
        Mistake(
            "mask-polarity-inverted",
            "Your mask is the opposite of the right one: it blocks the real words and opens the "
            "padding.",
            "`masked_fill` fills where its condition is True, so that should be True on padding.",
            code=[{"== pad_id": "!= pad_id"}],
        ),
        common.ZERO_TIMES_INF.with_code(
            {".masked_fill(ids == pad_id, -math.inf)": " + (ids == pad_id) * -math.inf"}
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
        CPU_TENSOR.with_code(
            {"zeros_like(ids": "zeros(ids.shape"},
            {"return mask": "return mask.cpu()"},
            hint="Pass `device=ids.device`, or use `torch.zeros_like`.",
        ),
        common.ZEROS_AND_ONES.with_code({"-math.inf": "1.0"}),
        common.TOO_LARGE_FOR_FLOAT16.with_code({"-math.inf": "-1e9"}),
        common.FINITE_FILL.with_code({"-math.inf": "-1e4"}),
        common.BOOLEAN,
    ],
)
