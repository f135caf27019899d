"""Mistakes that come up in several lessons. Each exercise adds its own code for them."""

from autograder.checks import Failure, Mistake, stopped_with


def is_a_multiple(failure: Failure) -> bool:
    """Whether the result is the right one, times one positive number."""
    expected, actual = failure.expected, failure.actual
    factor = actual.norm() / expected.norm()
    same = actual.shape == expected.shape and actual.allclose(factor * expected, atol=1e-4)
    return same and factor > 0 and abs(factor - 1) > 1e-3


SQRT_OF_INT = Mistake(
    "torch-sqrt-of-int",
    "`torch.sqrt` takes only tensors, and a size is a plain Python number.",
    "Use `math.sqrt`, or `** 0.5`.",
    code=[{"math.sqrt": "torch.sqrt"}],
)


SUPER_INIT_MISSING = Mistake(
    "super-init-missing",
    "Your `__init__` stores a layer before `nn.Module` has set itself up to keep track of layers.",
    "Make `super().__init__()` the first line of `__init__`.",
    code=[{"super().__init__()": "pass"}],
    sign=stopped_with(r"before Module\.__init__"),
    sign_is_proof=True,
)


LAYER_BUILT_IN_FORWARD = Mistake(
    "layer-built-in-forward",
    "You make a layer inside `forward`. Each call then gets new weights, which no optimiser or "
    "checkpoint ever sees.",
    "Make each layer once, in `__init__`, and store it on `self`. `forward` only calls it.",
    sign=stopped_with("makes new parameters"),
    sign_is_proof=True,
)


BIAS_MISSING = Mistake(
    "linear-bias-missing",
    "A linear layer of yours has no bias. In this course every one has.",
    "Leave `nn.Linear` its default, `bias=True`.",
    sign=stopped_with(r"^Your module lacks the parameters? (`[\w.]+\.bias`(, )?)+\. \D*name\.$"),
    sign_is_proof=True,
)


DROPOUT_RATE_IGNORED = Mistake(
    "dropout-rate-ignored",
    "In train mode, some dropout does not run at the rate that was asked for: it is missing, or "
    "has a rate of its own.",
    "Follow the dropout rate from the constructor's argument to each piece that takes one.",
)


MASK_DTYPE_IGNORED = Mistake(
    "mask-dtype-ignored",
    "It fails in half precision, as it does when a mask stays float32: adding that mask turns the "
    "scores into float32, and they no longer match the values.",
    "The mask functions of lesson 05 take a `dtype`. Give them that of the vectors.",
)


SOURCE_MASK_MISSING = Mistake(
    "cross-source-mask-missing",
    "Your cross-attention puts weight on the source's padding. The encoder's own mask does not "
    "remove those rows from the memory, so a translation would change with its padding.",
    "Cross-attention needs a mask of its own, which blocks the source's padded keys.",
)


CAUSAL_MASK_NOT_PASSED = Mistake(
    "causal-mask-not-passed",
    "The decoder's self-attention runs without its causal mask, so each position can read the word "
    "that it must predict.",
    "Follow the mask that blocks the future: it must reach every self-attention of the decoder.",
)


MASKS_SWAPPED = Mistake(
    "masks-swapped",
    "A mask reaches the wrong attention. Self-attention's keys are target positions, and "
    "cross-attention's are source positions, so each has a mask of its own.",
    "`self_mask` is for self-attention, and comes first. `memory_mask` is for cross-attention.",
)


PAIR_NOT_UNPACKED = Mistake(
    "attention-result-not-unpacked",
    "A tuple is used as a tensor. Attention returns a pair, the output and the weights, and only "
    "the output goes on to the next step.",
    "Unpack the pair: `output, weights = ...`.",
    sign=stopped_with("'tuple'|concatenate tuple|not tuple"),
)


SOFTMAX_OVER_QUERIES = Mistake(
    "softmax-over-queries",
    "Your softmax runs down the columns. Each query divides its weight among the keys, which is "
    "along a row.",
    "The keys are the last axis of the scores: `dim=-1`.",
)
MASK_DISCARDED = Mistake(
    "mask-result-discarded",
    "The mask has no effect: these are the weights of the unmasked scores.",
    "Check that softmax gets the sum. `scores + mask` and `masked_fill` make a new tensor, which "
    "is lost unless you keep it.",
)
MASK_AFTER_SOFTMAX = Mistake(
    "mask-after-softmax",
    "You apply the mask after softmax. The blocked keys have taken part of the weight by then, so "
    "the rows no longer sum to one.",
    "Add the mask to the scores first. Softmax then divides all of the weight among the open keys.",
)
BLOCKED_WITH_ZERO = Mistake(
    "mask-fill-tiny",
    "You set blocked scores to about 0. exp(0) is 1, so those keys keep real weight.",
    "A blocked score must become `-inf`, which adding the mask does.",
)
FLOAT16_OVERFLOW = Mistake(
    "fp16-mask-constant-overflow",
    "You block with a huge finite number, such as -1e9. Float16 stops at 65,504, so that overflows "
    "in half precision.",
    "No large constant is needed: add the mask as it is.",
    sign=stopped_with("Half without overflow"),
    sign_is_proof=True,
)
ONE_RESULT = Mistake(
    "attention-returns-one-result",
    "You return the output alone. The weights are wanted too.",
    "Return both, as the pair `(output, weights)`.",
)
LAST_POSITION_ONLY = Mistake(
    "head-last-position-only",
    "You score only the last position. In training, every position predicts its next word.",
    "Apply `proj` to the whole of `x`.",
)
CAUSAL_MASK_IN_ENCODER = Mistake(
    "causal-mask-in-encoder",
    "Your encoder blocks the future. It has the whole source from the start, and a word needs the "
    "words after it as much as those before.",
    "Use the mask that you are given, and build none.",
)
SCALED_TWICE = Mistake(
    "embedding-scale-twice",
    "You multiply the embeddings by sqrt(d_model). `TokenEmbedding` has done that already.",
    "Add the rows to `x` as it arrives.",
)
DROPOUT_IN_EVAL = Mistake(
    "dropout-in-eval",
    "Your dropout runs in eval mode too, so one sentence would get a different translation each "
    "time.",
    "An `nn.Dropout` made in `__init__` follows the module's mode. `F.dropout` must be told, with "
    "`training=self.training`.",
)
CPU_TENSOR = Mistake(
    "cpu-tensor-in-forward",
    "You make a tensor on the CPU, while the inputs may be on a GPU.",
    "Pass an input's `device` wherever you make a new tensor.",
)
WRONG_PAD_ID = Mistake(
    "pad-id-from-wrong-vocab",
    "You look for a fixed id, and not for `pad_id`. Padding with another id stays visible, and a "
    "real word is hidden in its place.",
    "Compare the ids with the `pad_id` argument.",
)
