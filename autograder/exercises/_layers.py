"""What the exercises of lessons 06 to 09 share: the checks and mistakes of any layer."""

import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.modules.module import register_module_parameter_registration_hook

from autograder.checks import (
    Case,
    Failure,
    Mistake,
    Rule,
    Trial,
    blocks,
    finite_at,
    floats,
    unaffected,
)
from autograder.checks.answer import Answer
from autograder.checks.compare import difference
from autograder.checks.outcome import Refusal

Edits = dict[str, str]

LAST = "self.feed_forward_norm(x, self.feed_forward(x))"
PRE_NORM_ATTENTION = {"self_attention(x, x,": "self_attention(n := self.self_norm.norm(x), n,"}
BARE_SUM = {"self.self_norm(x, update)": "x + self.self_norm.dropout(update)"}
PRE_NORM_FEED_FORWARD = {
    LAST: "x + self.self_norm.dropout(self.feed_forward(self.feed_forward_norm.norm(x)))"
}


@dataclass(frozen=True, eq=False)
class Afterwards:
    """A case that is tried once the others pass, so that it takes no part in their diagnosis."""

    case: Case

    def failure(self, answer: Answer) -> Failure | None:
        return answer.failure(self.case)


def makes_no_layer_in_forward(**sizes: Any) -> Case:
    """For a module whose `forward` takes two tensors: tells a late layer from a missing one."""

    def call(piece: Callable[..., nn.Module], **sizes: Any) -> None:
        module, x = piece(*sizes.values()), torch.ones(1, 1, sizes["d_model"])
        made = []
        hook = register_module_parameter_registration_hook(lambda *new: made.append(new))
        with hook, suppress(RuntimeError):  # the other cases report a crash better
            module(x, x.clone())
        if made:
            raise Refusal("Your `forward` makes new parameters. Make every layer in `__init__`.")

    return Case("a new module, called once", call=call, **sizes)


def at_real_positions(layer: nn.Module, x: Tensor, **others: Tensor) -> Any:
    """A layer's result, blanked at the padding: the keys that the last query may not see."""
    mask = others["mask" if "mask" in others else "self_mask"]
    padded = mask[:, 0, -1] == -math.inf  # (batch, time)
    return finite_at(layer(x, *others.values()), padded)


def with_no_updates(layer: nn.Module, **inputs: Tensor) -> Any:
    """A layer's result when each sublayer gives zeros, so that only the skips are left."""
    for name, parameter in layer.named_parameters():
        if re.search(r"\b(out_proj|contract)\.", name):
            parameter.data.zero_()
    return layer(*inputs.values())


def decoding(
    title: str,
    targets: list[int],
    sources: list[int],
    scale: float = 1,
    *,
    causal: bool = True,
    heads: int = 2,
    rate: float = 0.25,
    layers: int | None = None,
    call: Callable[..., Any] = at_real_positions,
    **more: Any,
) -> Case:
    """For a decoder layer, or a stack of `layers`: targets and sources of these lengths."""
    batch, target, source = len(targets), max(targets), max(sources)
    depth = {} if layers is None else {"layers": layers}
    return Case(
        title,
        build=depth | {"d_model": 8, "heads": heads, "d_ff": 6, "dropout": rate},
        x=floats(scale, batch=batch, target=target, d_model=8),
        memory=floats(batch=batch, source=source, d_model=8),
        self_mask=blocks(targets, causal, batch=batch, heads=1, query=target, target=target),
        memory_mask=blocks(sources, batch=batch, heads=1, query=1, source=source),
        call=call,
        **more,
    )


def reads_no_source_padding(case: Case) -> Rule:
    """For a case whose first source ends in padding."""
    says = "The memory at a padded source position changed the result."
    return unaffected(says, case, {"memory": np.s_[0, -1]}, 0)


def skips_are_never_dropped(case: Case) -> Rule:
    """On a case in train mode whose updates are zero, real dropout must have no effect."""

    def holds(trial: Trial) -> bool:
        in_training = trial()
        trial.subject.eval()
        return not difference(trial(), in_training)

    says = "With an update of zero, dropout still changes the result. It must leave the skip alone."
    return Rule(says, case, holds)


def stopped_with(pattern: str) -> Callable[[Failure], Any]:
    """A sign: the error, or the checker's refusal, matches a regular expression."""
    return lambda failure: re.search(pattern, failure.outcome.stopped)


SUPER_INIT_MISSING = Mistake(
    "super-init-missing",
    "Your `__init__` stores a layer before `nn.Module` has set itself up to keep track of layers.",
    "Make `super().__init__()` the first line of `__init__`.",
    code=[{"super().__init__()": "pass"}],
    sign=stopped_with(r"before Module\.__init__"),
)


def layer_built_in_forward(*code: Edits) -> Mistake:
    return Mistake(
        "layer-built-in-forward",
        "You make a layer inside `forward`. Each call then gets new weights, which no optimiser "
        "or checkpoint ever sees.",
        "Make each layer once, in `__init__`, and store it on `self`. `forward` only calls it.",
        code=code,
        sign=stopped_with("makes new parameters"),
    )


def bias_missing(*code: Edits) -> Mistake:
    return Mistake(
        "linear-bias-missing",
        "A linear map of yours has no bias. In this course every one has.",
        "Leave `nn.Linear` its default, `bias=True`.",
        code=code,
        sign=stopped_with(
            r"^Your module lacks the parameters? (`[\w.]+\.bias`(, )?)+\. \D*name\.$"
        ),
    )


def dropout_rate_ignored(*code: Edits) -> Mistake:
    return Mistake(
        "dropout-rate-ignored",
        "In train mode, some dropout does not run at the rate that was asked for: it is missing, "
        "or has a rate of its own.",
        "Follow the dropout rate from the constructor's argument to each piece that takes one.",
        code=code,
    )


def mask_dtype_ignored(*code: Edits) -> Mistake:
    return Mistake(
        "mask-dtype-ignored",
        "It fails in half precision, as it does when a mask stays float32: adding that mask turns "
        "the scores into float32, and they no longer match the values.",
        "The mask functions of lesson 05 take a `dtype`. Give them that of the vectors.",
        code=code,
    )


def source_mask_missing(*code: Edits) -> Mistake:
    return Mistake(
        "cross-source-mask-missing",
        "Your cross-attention puts weight on the source's padding. The encoder's own mask does not "
        "remove those rows from the memory, so a translation would change with its padding.",
        "Cross-attention needs a mask of its own, which blocks the source's padded keys.",
        code=code,
    )


def causal_mask_not_passed(*code: Edits) -> Mistake:
    return Mistake(
        "causal-mask-not-passed",
        "The decoder's self-attention runs without its causal mask, so each position can read "
        "the word that it must predict.",
        "Follow the mask that blocks the future: it must reach every self-attention "
        "of the decoder.",
        code=code,
    )


def masks_swapped(*code: Edits) -> Mistake:
    return Mistake(
        "masks-swapped",
        "A mask reaches the wrong attention. Self-attention's keys are target positions, and "
        "cross-attention's are source positions, so each has a mask of its own.",
        "`self_mask` is for self-attention, and comes first. `memory_mask` is for cross-attention.",
        code=code,
    )


def pair_not_unpacked(*code: Edits) -> Mistake:
    return Mistake(
        "attention-result-not-unpacked",
        "A tuple is used as a tensor. Attention returns a pair, the output and the weights, and "
        "only the output goes on to the next step.",
        "Unpack the pair: `output, weights = ...`.",
        code=code,
        sign=stopped_with("'tuple'|concatenate tuple|not tuple"),
    )


def wiring_mistakes(
    pre_norm: Edits | None = None, shared_norm: Sequence[Edits] = ()
) -> list[Mistake]:
    """The ways to miswire sublayers that the encoder's and the decoder's layers have in common.

    `pre_norm` and `shared_norm` extend those two mistakes to a further sublayer.
    """

    def at_each_norm(wrong: str) -> list[Edits]:
        """`wrong` in place of the feed-forward's `(x, update)`, and of every sublayer's."""
        at_last = {"(x, self.feed_forward(x))": wrong.replace("update", "self.feed_forward(x)")}
        return [{"_norm(x, update)": f"_norm{wrong}"} | at_last, at_last]

    keeps_input = {"update, _ = self.self_attention": "start = x; update, _ = self.self_attention"}
    own_dropout = "nn.functional.dropout({}, self.self_norm.dropout.p, self.training)"
    return [
        Mistake(
            "skip-from-layer-input",
            "A later skip adds an earlier tensor. Each skip adds the input of its own "
            "sublayer, which is what the Add & Norm before it gave.",
            "After each Add & Norm, its result is the new `x`, for the sublayer and for its skip.",
            code=[
                keeps_input | {"_norm(x,": "_norm(start,"},
                keeps_input | {"forward_norm(x,": "forward_norm(start,"},
                {"forward_norm(x,": "forward_norm(update,"},
            ],
        ),
        Mistake(
            "residual-added-twice",
            "The input is added twice. `AddNorm` makes the sum itself.",
            "Give `AddNorm` the sublayer's input and its bare output, and add nothing yourself.",
            code=[
                *at_each_norm("(x, x + update)"),
                {"x = self.": "x = x + self.", "return ": "return x + "},
            ],
        ),
        Mistake(
            "norm-shared-by-sublayers",
            "One Add & Norm serves more than one sublayer. Each has its own scale "
            "and shift to learn.",
            "Make a separate `AddNorm` for each sublayer, and call each exactly once.",
            code=[
                {"self.feed_forward_norm(x": "self.self_norm(x"},
                {"forward_norm = AddNorm(d_model, dropout)": "forward_norm = self.self_norm"},
                *shared_norm,
            ],
            sign=stopped_with(r"^One tensor serves as .*_norm\."),
        ),
        Mistake(
            "feed-forward-gets-wrong-input",
            "Your feed-forward network does not read the result of the Add & Norm just before it.",
            "The sublayers run one after another. Each reads what the last Add & Norm gave.",
            code=[
                keeps_input | {"self.feed_forward(x)": "self.feed_forward(start)"},
                {"self.feed_forward(x)": "self.feed_forward(update)"},
            ],
        ),
        Mistake(
            "residual-missing",
            "A sublayer's output replaces its input, where it should be added to it.",
            "Each sublayer is followed by its `AddNorm`, which takes both the input "
            "and the update.",
            code=[
                *at_each_norm(".norm(update)"),
                *at_each_norm("(update, update)"),
                {LAST: "self.feed_forward(x)"},
            ],
        ),
        Mistake(
            "feed-forward-skipped",
            "Your layer ends after attention. The feed-forward network and its Add & "
            "Norm come last.",
            "Check which value you return.",
            code=[{LAST: "x"}],
        ),
        Mistake(
            "add-norm-arguments-swapped",
            "You give `AddNorm` the update first and the input second. The sum is the same, but in "
            "training the dropout falls on the skip.",
            "`AddNorm` takes `(x, update)`, and drops parts of the second.",
            code=[*at_each_norm("(update, x)"), {"_norm(x, update)": "_norm(update, x)"}],
        ),
        Mistake(
            "dropout-twice",
            "Your layer has a dropout of its own, besides the one in each `AddNorm`.",
            "`AddNorm` does all of a layer's dropout. Pass it the rate, and add no other.",
            code=[
                *at_each_norm(f"(x, {own_dropout.format('update')})"),
                {"_norm(x, update)": f"_norm(x, {own_dropout.format('update')})"},
                {LAST: own_dropout.format(LAST)},
            ],
        ),
        dropout_rate_ignored(
            *({"(d_model, dropout)": f"(d_model, {rate})"} for rate in (0.0, 0.1)),
            {"forward_norm = AddNorm(d_model, dropout)": "forward_norm = AddNorm(d_model, 0.0)"},
        ),
        Mistake(
            "pre-norm-layer",
            "You normalise before each sublayer, and leave the sum as it is. That is pre-norm. The "
            "paper's model, and this course's, normalises after each sum.",
            "Give each sublayer `x` as it stands, and let its `AddNorm` add and then normalise.",
            code=[PRE_NORM_ATTENTION | BARE_SUM | PRE_NORM_FEED_FORWARD | (pre_norm or {})],
        ),
        pair_not_unpacked({"update, _ =": "update ="}),
        SUPER_INIT_MISSING,
    ]
