from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

import reference
from autograder.checks import Case, Exercise, Mistake, blocks, floats, rules, stopped_with
from autograder.exercises.common import mistakes
from autograder.exercises.gpt.common import EPS_IGNORED, spans


def with_a_cache(block: nn.Module, x: Tensor, mask: Tensor, step: int) -> Tensor:
    """The results of several calls that share one cache, joined along time."""
    cache = reference.LayerCache()
    results = [
        block(x[:, new], mask[..., new, : new.stop], cache) for new in spans(x.size(1), step)
    ]
    return torch.cat(results, dim=1)


def reading(
    title: str,
    lengths: list[int],
    *,
    causal: bool = True,
    heads: int = 2,
    eps: float = 1e-5,
    step: int = 0,
    **more: Any,
) -> Case:
    """Texts of these lengths, padded to the longest. With a `step`, they go through a cache."""
    batch, time = len(lengths), max(lengths)
    return Case(
        title,
        build={"d_model": 8, "heads": heads, "d_ff": 6, "eps": eps},
        x=floats(batch=batch, time=time, d_model=8),
        mask=blocks(lengths, causal, batch=batch, heads=1, query=time, key=time),
        call=partial(with_a_cache, step=step) if step else None,
        **more,
    )


padded = reading("a padded batch", [5, 2, 4])
ATTENTION = "attend_with_cache(self.attention, normed, normed, mask, cache, self.heads)"
FEED_FORWARD = "self.feed_forward(self.feed_forward_norm(x))"
LAST = f"return x + {FEED_FORWARD}"
NORMED_FIRST = {"x = x + attend": "x = normed + attend"}
NORMED_LAST = {LAST: "return (n := self.feed_forward_norm(x)) + self.feed_forward(n)"}
RAW_ATTENTION = ATTENTION.replace("normed", "x")
NORMS_THE_OUTPUT = {FEED_FORWARD: "self.feed_forward_norm(self.feed_forward(x))"}
KEEPS_INPUT = {"normed = self": "start = x; normed = self"}

exercise = Exercise(
    "15_gpt",
    reference.Block,
    points={"sublayers": 2},
    has_dropout=False,
    checks={
        "sublayers": [
            reading("three tokens", [3]),
            reading("one token, and one head", [1], heads=1),
            reading("a mask that blocks nothing", [3], causal=False),
            reading("a large `eps`", [3], eps=0.5),
            # The two forms of GELU differ by less than the usual tolerance.
            reading("a close look at the non-linearity", [7, 7, 7], tolerance=1e-5),
            reading("train mode, which changes nothing here", [3, 2], train=True),
            padded,
            rules.no_future_leak(padded),
            rules.sentences_stay_apart(padded),
            *rules.conventions(padded),
        ],
        "cache": [
            reading("two calls of one token each, with one cache", [2], step=1),
            reading("three tokens and then two, with one cache", [5], heads=4, step=3),
            reading("a padded batch, two tokens at a time", [5, 2, 4], step=2),
        ],
    },
    hints=(
        "Follow the grey panel of the lesson's first diagram, from the bottom. Where does each "
        "residual connection begin: before the norm, or after it?",
        "The pattern comes twice: norm a copy of `x`, give that copy to the sublayer, and add the "
        "sublayer's result to the `x` that was not normed.",
        "Keep the result of `attention_norm` under a new name, and give it to `attend_with_cache` "
        "as both `x` and `context`. The sum is the new `x`, which the second half starts from.",
    ),
    mistakes=[
        Mistake(
            "prenorm-residual-from-normed",
            "A residual connection of yours adds the normed `x`. That puts the norm back on the "
            "residual path, which should hold nothing but additions.",
            "Don't overwrite `x` with its norm. Only the sublayer reads the normed copy.",
            code=[NORMED_FIRST | NORMED_LAST, NORMED_FIRST, NORMED_LAST],
        ),
        Mistake(
            "prenorm-query-only",
            "Only one of the attention's two inputs is normed. In self-attention, the queries, "
            "keys and values all come from the same vectors.",
            "Pass the normed copy twice: as `x`, and as `context`.",
            code=[{"normed, normed": "normed, x"}, {"normed, normed": "x, normed"}],
        ),
        Mistake(
            "post-norm-block",
            "You normalise after a sum. That is lesson 07's post-norm, and GPT is pre-norm.",
            "Each norm stands before its sublayer, and the sums are left as they are.",
            code=[
                {
                    ATTENTION: RAW_ATTENTION,
                    LAST: "x = self.attention_norm(x); "
                    "return self.feed_forward_norm(x + self.feed_forward(x))",
                },
                {LAST: "return self.feed_forward_norm(x + self.feed_forward(x))"},
            ],
        ),
        Mistake(
            "residual-missing",
            "A sublayer's output replaces its input, where it should be added to it.",
            "There is no `AddNorm` here, so you write both sums yourself.",
            code=[{"x + ": ""}, {"x = x + ": "x = "}, {"return x + ": "return "}],
        ),
        Mistake(
            "skip-from-layer-input",
            "The second half of your block uses the block's input, where it should use the sum "
            "that the first half made.",
            "After attention, the sum is the new `x`: for the second norm, and for the second "
            "residual connection.",
            code=[
                KEEPS_INPUT | {"return x + ": "return start + "},
                KEEPS_INPUT | {"forward_norm(x)": "forward_norm(start)"},
                {"self.feed_forward_norm(x)": "normed"},
                KEEPS_INPUT
                | {LAST: "return start + self.feed_forward(self.feed_forward_norm(start))"},
            ],
        ),
        Mistake(
            "norm-shared-by-sublayers",
            "The feed-forward network does not get a norm of its own. Each norm has its own scale "
            "and shift to learn.",
            "Make two `LayerNorm`s, and call each exactly once.",
            code=[
                {"self.feed_forward_norm(x)": "self.attention_norm(x)"},
                {"self.feed_forward_norm(x)": "x"},
                {"forward_norm = LayerNorm(d_model, eps)": "forward_norm = self.attention_norm"},
            ],
        ),
        Mistake(
            "block-wrong-activation",
            "Your feed-forward network does not use the given `gelu`. ReLU, and PyTorch's default "
            "GELU, both give other numbers than GPT-2's.",
            "`FeedForward` takes its non-linearity as a third argument.",
            code=[{", gelu)": ")"}, {", gelu)": ", nn.functional.gelu)"}],
        ),
        EPS_IGNORED.with_code(
            {"(d_model, eps)": "(d_model)"},
            {"forward_norm = LayerNorm(d_model, eps)": "forward_norm = LayerNorm(d_model)"},
            {"attention_norm = LayerNorm(d_model, eps)": "attention_norm = LayerNorm(d_model)"},
        ),
        Mistake(
            "mask-not-passed",
            "Your attention does not use the mask that the block is given.",
            "Pass `mask` on as it is, and make none of your own.",
            code=[
                {"normed, mask": "normed, None"},
                {"normed, mask": "normed, causal_mask(x.size(1), 0, x.device, x.dtype)"},
            ],
        ),
        Mistake(
            "cache-not-passed",
            "Your attention never gets the cache, so a later call has no keys for the earlier "
            "tokens.",
            "Call the attention through `attend_with_cache`, and pass `cache` on.",
            code=[{"mask, cache,": "mask, None,"}],
        ),
        Mistake(
            "attention-result-not-unpacked",
            "A pair is used as a tensor, or a tensor as a pair. `MultiHeadAttention` returns the "
            "output and the weights, and `attend_with_cache` returns only the output.",
            "Call `attend_with_cache`, and use its result whole.",
            code=[
                {ATTENTION: "self.attention(normed, normed, mask)"},
                {f"x = x + {ATTENTION}": f"update, _ = {ATTENTION}; x = x + update"},
                {ATTENTION: f"{ATTENTION}[0]"},
            ],
            sign=stopped_with("'tuple'|values to unpack"),
        ),
        mistakes.SUPER_INIT_MISSING,
        Mistake(
            "norm-after-sublayer",
            "You normalise a sublayer's output. In GPT the norm acts on its input.",
            "The order is: norm, sublayer, add.",
            code=[
                {ATTENTION: f"self.attention_norm({RAW_ATTENTION})"} | NORMS_THE_OUTPUT,
                NORMS_THE_OUTPUT,
            ],
        ),
        Mistake(
            "attention-norm-unused",
            "Your attention does not read the result of `attention_norm`.",
            "Call `attention_norm` first, and give its result to the attention.",
            code=[
                {"normed, normed": "x, x"},
                {"self.attention_norm(x)": "self.feed_forward_norm(x)"},
                {
                    "= self.attention_norm(x)": "= self.feed_forward_norm(x)",
                    "d(self.feed_forward_norm": "d(self.attention_norm",
                },
            ],
        ),
        Mistake(
            "block-activation-outside",
            "You apply `gelu` outside the feed-forward network. It belongs between that network's "
            "two layers.",
            "Give `gelu` to `FeedForward`, and do not call it yourself.",
            code=[
                {FEED_FORWARD: f"gelu({FEED_FORWARD})"},
                {FEED_FORWARD: f"gelu({FEED_FORWARD})", ", gelu)": ")"},
            ],
        ),
        Mistake(
            "mask-dropped-with-cache",
            "With a cache, your attention runs without the mask. A call may bring several new "
            "tokens, and they must not see their future.",
            "Pass `mask` on in every call.",
            code=[
                {"normed, mask": "normed, None if cache else mask"},
                {"normed, mask": "normed, None if cache and cache.length else mask"},
            ],
        ),
        Mistake(
            "residual-in-place",
            "You add to `x` in place, which changes the caller's tensor.",
            "Write `x = x + ...`, and not `x += ...`.",
            code=[{"x = x + attend": "x += attend"}],
        ),
    ],
)
