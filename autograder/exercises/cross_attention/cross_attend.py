import reference
from autograder.checks import Case, Drawn, Exercise, Mistake, built, floats, given, rules, tokens
from autograder.exercises.common import mistakes
from autograder.exercises.cross_attention.common import IGNORES_MEMORY, QUERY_FROM_ENCODER


def reading(title: str, target: int, ids: Drawn, pad_id: int, heads: int = 2) -> Case:
    batch, source = ids.axes.values()
    return Case(
        title,
        attend=built(reference.MultiHeadAttention, 8, heads),
        x=floats(batch=batch, target=target, d_model=8),
        memory=floats(batch=batch, source=source, d_model=8),
        source_ids=ids,
        pad_id=pad_id,
        sizes={"heads": heads},
    )


AXES = ("batch", "source")
unpadded = reading("a batch", 5, given([[4, 5, 6, 7, 8, 9]] * 3, *AXES), pad_id=0)
padded = reading("a padded batch", 5, tokens(20, 9, [7, 2, 4], batch=3, source=7), pad_id=9)
ATTEND = "attend(x, memory, mask)"
MASK = "padding_mask(source_ids, pad_id, x.dtype)"

exercise = Exercise(
    "08_cross_attention",
    reference.cross_attend,
    returns=("the output", "the weights"),
    builds_on=["padding_mask"],
    points={"memory": 2, "padding": 2},
    checks={
        "memory": [
            reading("four positions read three words", 4, given([[4, 5, 6]], *AXES), pad_id=0),
            reading("as many positions as words", 3, given([[4, 5, 6]], *AXES), pad_id=0),
            reading("one position, one word and one head", 1, given([[4]], *AXES), 0, heads=1),
            unpadded,
            rules.sentences_stay_apart(unpadded),
        ],
        "padding": [
            reading("two words, then padding", 4, given([[4, 5, 0]], *AXES), pad_id=0),
            reading("padding is 7, and 0 is a word", 3, given([[0, 1, 7], [2, 7, 7]], *AXES), 7),
            reading("padding in the middle", 3, given([[4, 2, 5, 2, 3]], *AXES), pad_id=2),
            padded,
            rules.Rule(
                "The source's padding gets some weight.",
                padded,
                lambda trial: (trial()[1][1, ..., 2:] == 0).all(),
            ),
            *rules.conventions(padded),
        ],
    },
    hints=(
        "`attend` does all of the arithmetic. You choose its three arguments.",
        "Who asks, and who is read? The mask is about the keys, so it is made from the source.",
        "Make a `padding_mask` from `source_ids` and `pad_id`, in the dtype of `x`. Call `attend` "
        "with `x` first and `memory` second, and return both of its results.",
    ),
    mistakes=[
        QUERY_FROM_ENCODER.with_code(
            *(
                {ATTEND: f"attend(memory, {context}{mask})"}
                for context in ("x", "memory")
                for mask in (", mask", "", ", mask.mT")
            )
        ),
        mistakes.WRONG_PAD_ID.with_code(
            *({"ids, pad_id, x": f"ids, {fixed}, x"} for fixed in (0, 1, 2, 3)),
            hint="Pass the `pad_id` argument on.",
        ),
        IGNORES_MEMORY.with_code({ATTEND: "attend(x, x, mask)"}, {ATTEND: "attend(x, x)"}),
        mistakes.SOURCE_MASK_MISSING.with_code({ATTEND: "attend(x, memory)"}),
        Mistake(
            "causal-mask-in-cross-attention",
            "You block later source words, as if they were the future. The whole source is known "
            "from the start, and word order differs between languages.",
            "Block only the padding.",
            code=[
                {MASK: f"{start}torch.full((x.size(1), memory.size(1)), -math.inf).triu(1).to(x)"}
                for start in (f"{MASK} + ", "")
            ]
            + [{"padding_mask": "decoder_mask"}],
        ),
        Mistake(
            "mask-boolean",
            "Your mask holds True and False, or ones and zeros. It is added to the scores, where "
            "adding 1 blocks nothing.",
            "Use `padding_mask`, which gives 0 and `-inf`.",
            code=[{MASK: f"(source_ids {test} pad_id)[:, None, None]"} for test in ("==", "!=")],
        ),
        mistakes.ONE_RESULT.with_code({ATTEND: f"{ATTEND}[0]"}),
        mistakes.MASK_DTYPE_IGNORED.with_code({", x.dtype": ""}),
    ],
)
