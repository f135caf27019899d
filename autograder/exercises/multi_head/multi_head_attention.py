from math import inf
from typing import Any

from torch import Tensor, nn

import reference
from autograder.checks import (
    BUILT_IN_ATTENTION,
    Case,
    Drawn,
    Exercise,
    Mistake,
    blocks,
    floats,
    given,
    rules,
    stopped_with,
)
from autograder.checks.editing import Edits
from autograder.exercises.common import mistakes
from autograder.exercises.common.layers import makes_no_layer_in_forward
from autograder.exercises.multi_head.common import MERGE_WITHOUT_TRANSPOSE, SPLIT_WITHOUT_TRANSPOSE


def on_itself(attend: nn.Module, x: Tensor, **mask: Tensor) -> Any:
    return attend(x, x, *mask.values())


def sized(d_model: int, heads: int) -> dict[str, Any]:
    return {"build": {"d_model": d_model, "heads": heads}, "sizes": {"d_head": d_model // heads}}


def self_attending(title: str, heads: int, mask: Drawn | None = None, **axes: int) -> Case:
    masks: dict[str, Any] = {"mask": mask} if mask else {}
    return Case(title, **sized(axes["d_model"], heads), call=on_itself, x=floats(**axes), **masks)


def reading(title: str, **mask: Any) -> Case:
    x, context = floats(batch=2, query=5, d_model=12), floats(batch=2, key=7, d_model=12)
    return Case(title, **sized(12, heads=3), x=x, context=context, **mask)


another_sentence = reading("five queries, and a context of seven")
padded = reading("a padded context", mask=blocks([7, 3], batch=2, heads=1, query=1, key=7))
FUTURE = blocks(causal=True, query=5, key=5)
PADDING = blocks([3, 2], batch=2, heads=1, query=1, key=3)
BOTH = blocks([5, 2, 4], causal=True, batch=3, heads=1, query=5, key=5)
BY_HEAD = given([[[[0, -inf, 0]] * 3, [[-inf, 0, 0]] * 3]], "batch", "heads", "query", "key")
causal = self_attending("a causal mask with two axes", 3, FUTURE, batch=2, time=5, d_model=6)
mask_for_each_head = self_attending(
    "a mask that differs from head to head", 2, BY_HEAD, batch=1, time=3, d_model=8
)

ATTEND = "attention(query, key, value, mask)"
SPLIT = "split_heads({}, self.heads)"
PROJECTED = ("self.q_proj(x)", "self.k_proj(context)", "self.v_proj(context)")


def each_projection(wrong: str) -> Edits:
    return {right: wrong.format(right) for right in PROJECTED}


def made_late(*names: str) -> Edits:
    made = {f"self.{name}_proj = nn.Linear(d_model, d_model)": "pass" for name in names}
    return made | {f"self.{name}_proj(": "nn.Linear(x.size(2), x.size(2))(" for name in names}


def one_head_wide(width_in: str) -> Edits:
    narrow = f"nn.Linear({width_in}, d_model // heads)"
    return {f"{r}_proj = nn.Linear(d_model, d_model)": f"{r}_proj = {narrow}" for r in "qkv"}


def softmax_along(axis: int) -> Edits:
    scores = "attention_scores(query, key) + (0 if mask is None else mask)"
    return {ATTEND: f"(w := softmax({scores}, {axis})) @ value, w"}


def masked_with(mask: str) -> Edits:
    return {"value, mask)": f"value, None if mask is None else {mask})"}


exercise = Exercise(
    "06_multi_head",
    reference.MultiHeadAttention,
    returns=("the output", "the weights"),
    bans=[BUILT_IN_ATTENTION],
    builds_on=["split_heads", "merge_heads", "attention"],
    points={"heads": 3},
    checks={
        "heads": [
            self_attending("three tokens look at each other", 2, batch=1, time=3, d_model=4),
            self_attending("one head", 1, batch=2, time=3, d_model=4),
            self_attending("one token", 2, batch=1, time=1, d_model=6),
            Case(
                "a context as long as x",
                **sized(8, heads=2),
                x=floats(batch=1, query=3, d_model=8),
                context=floats(batch=1, key=3, d_model=8),
            ),
            another_sentence,
            makes_no_layer_in_forward(d_model=4, heads=2),
            rules.sums_to_one(another_sentence),
            rules.sentences_stay_apart(another_sentence),
            rules.Afterwards(reading("train mode, which changes nothing here", train=True)),
        ],
        "mask": [
            self_attending(
                "as many sentences as heads, and one is padded",
                2,
                PADDING,
                batch=2,
                time=3,
                d_model=8,
            ),
            self_attending(
                "the future and the padding are blocked", 2, BOTH, batch=3, time=5, d_model=8
            ),
            padded,
            rules.Afterwards(causal),
            rules.Afterwards(mask_for_each_head),
            rules.no_future_leak(causal),
            *rules.conventions(padded),
        ],
    },
    hints=(
        "Every step is something that you have written already, or an `nn.Linear`. Write down "
        "the shape after each.",
        "Project first, and split afterwards: queries from `x`, keys and values from `context`. "
        "`attention` treats heads as one more leading axis. Then merge, and project once more.",
        "All four projections are `nn.Linear(d_model, d_model)`, and `__init__` must keep `heads`. "
        "Pass the three split tensors and the mask to `attention`. Its output goes through "
        "`merge_heads` and `out_proj`, and its weights are returned as they are.",
    ),
    mistakes=[
        Mistake(
            "scale-by-d-model",
            "Your scores are divided by the square root of d_model. A head's dot product has only "
            "d_head terms, so the weights come out too flat.",
            "Divide by the square root of one head's width. `attention` does, if it gets the split "
            "tensors.",
            code=[{"attention(query,": "attention(query / math.sqrt(self.heads),"}],
        ),
        SPLIT_WITHOUT_TRANSPOSE.with_code(
            *(
                {
                    SPLIT.format(p): f"(p := {p}).reshape(len(p), self.heads, p.size(1), -1)"
                    for p in PROJECTED
                }
                | merge
                for merge in ({}, {"merge_heads(mixed)": "mixed.reshape(x.shape)"})
            )
        ),
        MERGE_WITHOUT_TRANSPOSE.with_code({"merge_heads(mixed)": "mixed.reshape(x.shape)"}),
        Mistake(
            "out-proj-skipped",
            "You return the merged heads as they are. Without `out_proj`, nothing mixes what the "
            "heads have found.",
            "The merged result goes through the fourth projection.",
            code=[{"self.out_proj(merge_heads(mixed))": "merge_heads(mixed)"}],
        ),
        Mistake(
            "cross-ignores-memory",
            "Your keys or values come from `x`. That is right only while `x` and `context` are "
            "the same, and the decoder could never read the English sentence.",
            "Only the queries come from `x`.",
            code=[
                {"_proj(context)": "_proj(x)"},
                {"v_proj(context)": "v_proj(x)"},
                {"k_proj(context)": "k_proj(x)"},
            ],
        ),
        Mistake(
            "mask-not-passed",
            "The mask has no effect: these are the results without one.",
            "Pass `mask` on to `attention`.",
            code=[{"value, mask)": "value)"}],
        ),
        Mistake(
            "weights-averaged-over-heads",
            "You return one set of weights for all heads. Each head has its own.",
            "Return the weights as `attention` gives them: (batch, heads, query, key).",
            code=[{")), weights": f")), weights{how}"} for how in (".mean(1)", ".mean(1, True)")],
        ),
        Mistake(
            "activation-on-projections",
            "You apply a ReLU to a projection. The projections are plain linear layers: queries, "
            "keys and values need their negative numbers too.",
            "Use no activation in this module.",
            code=[each_projection("{}.relu()"), {")), weights": ")).relu(), weights"}],
        ),
        Mistake(
            "projection-reused",
            "A projection does another's job. Queries, keys and values each have their own, even "
            "when all three start from the same vectors.",
            "Check that `q_proj`, `k_proj` and `v_proj` are three layers, each used "
            "for its own role.",
            code=[
                {"k_proj(": "q_proj(", "v_proj(": "q_proj("},
                {"k_proj(": "q_proj("},
                {"v_proj(": "k_proj("},
                {"query, key, value, mask": "query, value, key, mask"},
            ],
            sign=stopped_with("^One tensor serves as"),
        ),
        Mistake(
            "cross-query-from-encoder",
            "Your queries come from `context`. There is one output for each query, so they must "
            "come from `x`.",
            "`x` asks, and `context` supplies the keys and the values.",
            code=[
                {"self, x: Tensor, context: Tensor": "self, context: Tensor, x: Tensor"},
                {"q_proj(x)": "q_proj(context)"},
            ],
        ),
        Mistake(
            "softmax-axis-hardcoded",
            "Your softmax runs along the wrong axis. With a heads axis, the scores are (batch, "
            "heads, query, key), and axes 1 and 2 are not the keys.",
            "Count from the end: the keys are always the last axis.",
            code=[softmax_along(2), softmax_along(1)],
        ),
        Mistake(
            "split-before-projection",
            "Your projections are only as wide as one head. A head is not a slice of the input: "
            "each projects the whole vector, and it is the result that is split.",
            "One `nn.Linear(d_model, d_model)` holds the projections of all heads. Split after it.",
            code=[one_head_wide("d_model // heads"), one_head_wide("d_model")],
        ),
        Mistake(
            "mask-tiled-in-wrong-order",
            "Some heads get the mask of another sentence. That happens when heads are folded into "
            "the batch axis in one order, and the mask is repeated in the other.",
            "Nothing needs folding or repeating: keep four axes, and the mask broadcasts.",
            code=[
                masked_with(f"mask.expand(len(x), -1, -1, -1)[:, 0].{tiled}")
                for tiled in (
                    "repeat(self.heads, 1, 1).unflatten(0, (-1, self.heads))",
                    "repeat_interleave(self.heads, 0).unflatten(0, (self.heads, "
                    "-1)).transpose(0, 1)",
                )
            ],
        ),
        Mistake(
            "mask-axis-added",
            "You give the mask one more axis. It arrives ready to broadcast to (batch, heads, "
            "query, key).",
            "Pass the mask on as it is.",
            code=[masked_with("mask.unsqueeze(1)")],
        ),
        Mistake(
            "heads-never-split",
            "You attend once, over the whole width. That is one head, whatever `heads` says.",
            "Split the queries, keys and values before `attention`, and merge its output.",
            code=[
                {"self.heads)": "1)"},
                {"self.heads)": "1)", ")), weights": ")), weights[:, 0]"},
            ],
        ),
        Mistake(
            "projection-skipped",
            "You split the input without projecting it, so the heads are only slices of it.",
            "Queries, keys and values each go through their own projection before they are split.",
            code=[
                {"self.q_proj(": "(", "self.k_proj(": "(", "self.v_proj(": "("},
                {"self.v_proj(": "("},
            ],
        ),
        mistakes.ONE_RESULT.with_code({")), weights": "))"}),
        mistakes.PAIR_NOT_UNPACKED.with_code({"mixed, weights =": "mixed = weights ="}),
        mistakes.LAYER_BUILT_IN_FORWARD.with_code(
            made_late(*"qkv", "out"), made_late(*"qkv"), made_late("out")
        ),
        mistakes.BIAS_MISSING.with_code({"(d_model, d_model)": "(d_model, d_model, bias=False)"}),
        mistakes.SUPER_INIT_MISSING,
    ],
)
