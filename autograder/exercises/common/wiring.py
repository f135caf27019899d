"""The ways to connect the sublayers of a layer wrongly."""

from collections.abc import Sequence

from autograder.checks import Mistake, stopped_with
from autograder.checks.editing import Edits
from autograder.exercises.common import mistakes

LAST = "self.feed_forward_norm(x, self.feed_forward(x))"
PRE_NORM_ATTENTION = {"self_attention(x, x,": "self_attention(n := self.self_norm.norm(x), n,"}
BARE_SUM = {"self.self_norm(x, update)": "x + self.self_norm.dropout(update)"}
PRE_NORM_FEED_FORWARD = {
    LAST: "x + self.self_norm.dropout(self.feed_forward(self.feed_forward_norm.norm(x)))"
}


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
            "A later residual connection adds an earlier tensor. Each residual connection adds the "
            "input of its own sublayer, which is what the Add & Norm before it gave.",
            "After each Add & Norm, its result is the new `x`, for the sublayer and for its "
            "residual connection.",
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
            sign_is_proof=True,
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
            "training the dropout acts on the residual connection.",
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
        mistakes.DROPOUT_RATE_IGNORED.with_code(
            *({"(d_model, dropout)": f"(d_model, {rate})"} for rate in (0.0, 0.1)),
            {"forward_norm = AddNorm(d_model, dropout)": "forward_norm = AddNorm(d_model, 0.0)"},
        ),
        Mistake(
            "pre-norm-layer",
            "You normalise before each sublayer, and leave the sum as it is. That is pre-norm. The "
            "paper's model, and part one's, normalises after each sum.",
            "Give each sublayer `x` as it stands, and let its `AddNorm` add and then normalise.",
            code=[PRE_NORM_ATTENTION | BARE_SUM | PRE_NORM_FEED_FORWARD | (pre_norm or {})],
        ),
        mistakes.PAIR_NOT_UNPACKED.with_code({"update, _ =": "update ="}),
        mistakes.SUPER_INIT_MISSING,
    ]
