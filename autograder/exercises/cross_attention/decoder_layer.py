import reference
from autograder.checks import Exercise, Mistake, rules, stopped_with
from autograder.exercises.common import layers, mistakes
from autograder.exercises.common.layers import decoding
from autograder.exercises.common.wiring import wiring_mistakes
from autograder.exercises.cross_attention.common import IGNORES_MEMORY, QUERY_FROM_ENCODER

both_padded = decoding("both sentences are padded", [5, 2, 4], [3, 7, 6])
no_updates = decoding(
    "sublayers that give zeros", [5], [3], train=True, call=layers.with_no_updates
)
CROSS = "self.cross_attention(x, memory, memory_mask)"
ONE_MODULE = "self.cross_attention = self.self_attention"
CROSS_NORM = "x = self.cross_norm(x, update)"
SELF = "self.self_attention(x, x, self_mask)"

exercise = Exercise(
    "08_cross_attention",
    reference.DecoderLayer,
    points={"sublayers": 3, "masks": 2},
    checks={
        "sublayers": [
            decoding("four positions, three source words, nothing blocked", [4], [3], causal=False),
            decoding("as many positions as source words", [3], [3], causal=False),
            decoding("one position, one source word and one head", [1], [1], heads=1),
            decoding("a batch", [5, 5, 5], [7, 7, 7], causal=False),
            rules.Afterwards(
                decoding(
                    "small numbers, where eps counts", [3], [4], 0.002, call=layers.with_no_updates
                )
            ),
        ],
        "masks": [
            decoding("four positions, with the future blocked", [4], [3]),
            decoding("as many sentences as heads, with equal lengths", [3, 2], [2, 3]),
            both_padded,
            rules.no_future_leak(both_padded),
            layers.reads_no_source_padding(both_padded),
            rules.sentences_stay_apart(both_padded),
            *rules.conventions(both_padded),
        ],
        "dropout": [
            decoding("four positions, in training", [4], [3], causal=False, rate=0.5, train=True),
            decoding("training with a rate of 0", [4], [3], causal=False, rate=0.0, train=True),
            decoding("a batch, in training", [5] * 3, [7] * 3, causal=False, heads=4, train=True),
            no_updates,
            layers.skips_are_never_dropped(no_updates),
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
        mistakes.CAUSAL_MASK_NOT_PASSED.with_code({"x, x, self_mask": "x, x"}),
        mistakes.SOURCE_MASK_MISSING.with_code({"memory, memory_mask)": "memory)"}),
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
            sign_is_proof=True,
        ),
        QUERY_FROM_ENCODER.with_code(
            *(
                {CROSS: f"self.cross_attention(memory, {rest})"}
                for rest in ("x, memory_mask", "memory, memory_mask", "x, self_mask", "x")
            )
        ),
        IGNORES_MEMORY.with_code(
            *(
                {CROSS: f"self.cross_attention(x, x{mask})"}
                for mask in (", memory_mask", ", self_mask", "")
            ),
            {CROSS_NORM: "pass"},
        ),
        mistakes.MASKS_SWAPPED.with_code(
            {"self_mask: Tensor, memory_mask": "memory_mask: Tensor, self_mask"},
            {"memory, memory_mask)": "memory, self_mask)"},
            {"x, x, self_mask": "x, x, memory_mask"},
        ),
        Mistake(
            "cross-query-skips-self-attention",
            "Your cross-attention's queries are not the result of the first Add & Norm. That "
            "result is what knows which words have been written so far.",
            "Each sublayer reads what the Add & Norm before it gave.",
            code=[
                {SELF: f"{SELF}; start = x", "cross_attention(x,": "cross_attention(start,"},
                {"cross_attention(x,": "cross_attention(update,"},
            ],
        ),
        Mistake(
            "cross-skip-from-wrong-tensor",
            "The residual connection around your cross-attention does not carry that sublayer's "
            "own input, which is the result of the first Add & Norm.",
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
