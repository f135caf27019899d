"""Lesson 08: cross-attention, and the decoder layer."""

import reference
from autograder.checks import (
    Case,
    Drawn,
    Exercise,
    Mistake,
    Rule,
    built,
    conventions,
    floats,
    given,
    no_future_leak,
    sentences_stay_apart,
    tokens,
)
from autograder.exercises._layers import (
    Afterwards,
    Edits,
    causal_mask_not_passed,
    decoding,
    mask_dtype_ignored,
    masks_swapped,
    reads_no_source_padding,
    skips_are_never_dropped,
    source_mask_missing,
    stopped_with,
    wiring_mistakes,
    with_no_updates,
)

LESSON = "08_cross_attention"


def query_from_encoder(*code: Edits) -> Mistake:
    return Mistake(
        "cross-query-from-encoder",
        "Your queries come from the memory. Attention gives one output for each query, and the "
        "decoder needs one for each target position, so it is the decoder that asks.",
        "The first argument of `MultiHeadAttention` gives the queries, and the second the keys "
        "and values.",
        code=code,
    )


def ignores_memory(*code: Edits) -> Mistake:
    return Mistake(
        "cross-ignores-memory",
        "The memory is never read, so the result is the same whatever the source says. In "
        "cross-attention, the keys and values come from the memory.",
        "Give the cross-attention `memory` as its context, and use what it returns.",
        code=code,
    )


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

cross_attend = Exercise(
    LESSON,
    reference.cross_attend,
    returns=("the output", "the weights"),
    builds_on=["padding_mask"],
    checks={
        "memory": [
            reading("four positions read three words", 4, given([[4, 5, 6]], *AXES), pad_id=0),
            reading("as many positions as words", 3, given([[4, 5, 6]], *AXES), pad_id=0),
            reading("one position, one word and one head", 1, given([[4]], *AXES), 0, heads=1),
            unpadded,
            sentences_stay_apart(unpadded),
        ],
        "padding": [
            reading("two words, then padding", 4, given([[4, 5, 0]], *AXES), pad_id=0),
            reading("padding is 7, and 0 is a word", 3, given([[0, 1, 7], [2, 7, 7]], *AXES), 7),
            reading("padding in the middle", 3, given([[4, 2, 5, 2, 3]], *AXES), pad_id=2),
            padded,
            Rule(
                "The source's padding gets some weight.",
                padded,
                lambda trial: (trial()[1][1, ..., 2:] == 0).all(),
            ),
            *conventions(padded),
        ],
    },
    hints=(
        "`attend` does all of the arithmetic. You choose its three arguments.",
        "Who asks, and who is read? The mask is about the keys, so it is made from the source.",
        "Make a `padding_mask` from `source_ids` and `pad_id`, in the dtype of `x`. Call `attend` "
        "with `x` first and `memory` second, and return both of its results.",
    ),
    mistakes=[
        query_from_encoder(
            *(
                {ATTEND: f"attend(memory, {context}{mask})"}
                for context in ("x", "memory")
                for mask in (", mask", "", ", mask.mT")
            )
        ),
        Mistake(
            "pad-id-from-wrong-vocab",
            "You look for a fixed id, and not for `pad_id`. Padding with another id is read, and a "
            "real word is hidden in its place.",
            "Pass the `pad_id` argument on.",
            code=[{"ids, pad_id, x": f"ids, {fixed}, x"} for fixed in (0, 1, 2, 3)],
        ),
        ignores_memory({ATTEND: "attend(x, x, mask)"}, {ATTEND: "attend(x, x)"}),
        source_mask_missing({ATTEND: "attend(x, memory)"}),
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
        Mistake(
            "attention-returns-one-result",
            "You return the output alone. The weights are wanted too.",
            "Return the pair that `attend` gives.",
            code=[{ATTEND: f"{ATTEND}[0]"}],
        ),
        mask_dtype_ignored({", x.dtype": ""}),
    ],
)

both_padded = decoding("both sentences are padded", [5, 2, 4], [3, 7, 6])
no_updates = decoding("sublayers that give zeros", [5], [3], train=True, call=with_no_updates)
CROSS = "self.cross_attention(x, memory, memory_mask)"
ONE_MODULE = "self.cross_attention = self.self_attention"
CROSS_NORM = "x = self.cross_norm(x, update)"
SELF = "self.self_attention(x, x, self_mask)"

decoder_layer = Exercise(
    LESSON,
    reference.DecoderLayer,
    checks={
        "sublayers": [
            decoding("four positions, three source words, nothing blocked", [4], [3], causal=False),
            decoding("as many positions as source words", [3], [3], causal=False),
            decoding("one position, one source word and one head", [1], [1], heads=1),
            decoding("a batch", [5, 5, 5], [7, 7, 7], causal=False),
            Afterwards(
                decoding("small numbers, where eps counts", [3], [4], 0.002, call=with_no_updates)
            ),
        ],
        "masks": [
            decoding("four positions, with the future blocked", [4], [3]),
            decoding("as many sentences as heads, with equal lengths", [3, 2], [2, 3]),
            both_padded,
            no_future_leak(both_padded),
            reads_no_source_padding(both_padded),
            sentences_stay_apart(both_padded),
            *conventions(both_padded),
        ],
        "dropout": [
            decoding("four positions, in training", [4], [3], causal=False, rate=0.5, train=True),
            decoding("training with a rate of 0", [4], [3], causal=False, rate=0.0, train=True),
            decoding("a batch, in training", [5] * 3, [7] * 3, causal=False, heads=4, train=True),
            no_updates,
            skips_are_never_dropped(no_updates),
        ],
    },
    hints=(
        "Start from your `EncoderLayer`. What does the diagram put between its two sublayers?",
        "There are three sublayers, each with its own `AddNorm`. The two attentions are separate "
        "modules, and each has its own mask.",
        "Self-attention gets `x`, `x` and `self_mask`. Cross-attention gets the result of "
        "`self_norm`, then `memory` and `memory_mask`. The feed-forward network reads the result "
        "of `cross_norm`.",
    ),
    mistakes=[
        causal_mask_not_passed({"x, x, self_mask": "x, x"}),
        source_mask_missing({"memory, memory_mask)": "memory)"}),
        Mistake(
            "self-attention-reused-for-cross",
            "One attention module does both jobs. Reading the target and reading the source are "
            "different skills, and each needs weights of its own.",
            "Make two `MultiHeadAttention`s, and call each once.",
            code=[
                {"self.cross_attention(": "self.self_attention("},
                {"self.self_attention(x, x": "self.cross_attention(x, x"},
                {"self.cross_norm =": f"{ONE_MODULE}; self.cross_norm ="},
            ],
            sign=stopped_with(r"^One tensor serves as .*cross_attention\..*self_attention\."),
        ),
        query_from_encoder(
            *(
                {CROSS: f"self.cross_attention(memory, {rest})"}
                for rest in ("x, memory_mask", "memory, memory_mask", "x, self_mask", "x")
            )
        ),
        ignores_memory(
            *(
                {CROSS: f"self.cross_attention(x, x{mask})"}
                for mask in (", memory_mask", ", self_mask", "")
            ),
            {CROSS_NORM: "pass"},
        ),
        masks_swapped(
            {"self_mask: Tensor, memory_mask": "memory_mask: Tensor, self_mask"},
            {"memory, memory_mask)": "memory, self_mask)"},
            {"x, x, self_mask": "x, x, memory_mask"},
        ),
        Mistake(
            "cross-query-skips-self-attention",
            "Your cross-attention's queries are not the result of the first Add & "
            "Norm. That result "
            "is what knows which words have been written so far.",
            "Each sublayer reads what the Add & Norm before it gave.",
            code=[
                {SELF: f"{SELF}; start = x", "cross_attention(x,": "cross_attention(start,"},
                {"cross_attention(x,": "cross_attention(update,"},
            ],
        ),
        Mistake(
            "cross-skip-from-wrong-tensor",
            "The skip round your cross-attention does not carry that sublayer's own input, which "
            "is the result of the first Add & Norm.",
            "What gives the queries is also what `cross_norm` adds the update to.",
            code=[
                {SELF: f"{SELF}; start = x", "cross_norm(x,": "cross_norm(start,"},
                {"cross_norm(x,": "cross_norm(memory,"},
            ],
        ),
        Mistake(
            "cross-before-self",
            "Your cross-attention runs first. A position reads the words written so far, and only "
            "then asks the source what comes next.",
            "The order is self-attention, cross-attention, feed-forward.",
            code=[
                {
                    SELF: f"{CROSS[:-1]},)",
                    CROSS: SELF,
                    "self.self_norm(x, update)": "self.cross_norm(x,  update)",
                    CROSS_NORM: "x = self.self_norm(x, update)",
                }
            ],
        ),
        *wiring_mistakes(
            pre_norm={
                "cross_attention(x,": "cross_attention(self.cross_norm.norm(x),",
                CROSS_NORM: "x = x + self.cross_norm.dropout(update)",
            },
            shared_norm=[
                {"self.cross_norm(": "self.self_norm("},
                {
                    "self.cross_norm(": "self.self_norm(",
                    "self.feed_forward_norm(": "self.self_norm(",
                },
                {"self.feed_forward_norm(": "self.cross_norm("},
            ],
        ),
    ],
)
