import torch
from torch import nn

import reference
from autograder.checks import Case, Exercise, Mistake, floats, given, rules
from autograder.exercises.common.mistakes import BIAS_MISSING, SUPER_INIT_MISSING

SIZES = {"d_model": 4, "d_ff": 7}
X = floats(2, batch=2, time=3, d_model=4)
a_batch = Case("a batch", build=SIZES, x=X)
HIDDEN, RESULT = "self.activation(self.expand(x))", "self.contract(hidden)"

exercise = Exercise(
    "07_add_norm",
    reference.FeedForward,
    checks={
        "network": [
            Case(
                "two tokens",
                build={"d_model": 3, "d_ff": 5},
                x=given([[[1.0, -2, 3], [-1, 2, -3]]], "batch", "time", "d_model"),
            ),
            Case("one token", build=SIZES, x=floats(batch=1, time=1, d_model=4)),
            a_batch,
            rules.no_future_leak(a_batch),
            rules.sentences_stay_apart(a_batch),
            rules.Afterwards(
                Case("train mode, which changes nothing here", build=SIZES, train=True, x=X)
            ),
            *rules.conventions(a_batch),
        ],
        "activation": [
            Case("tanh as the activation", build=SIZES | {"activation": torch.tanh}, x=X),
            Case("a module as the activation", build=SIZES | {"activation": nn.SiLU()}, x=X),
        ],
    },
    hints=(
        "`nn.Linear` works on the last axis, so it treats each position alone without your help.",
        "`expand` goes from d_model to d_ff, and `contract` comes back. The activation stands "
        "between them, and nowhere else.",
        "Store `activation` on `self` without calling it. `forward` calls `expand`, then the "
        "activation, then `contract`.",
    ),
    mistakes=[
        Mistake(
            "ffn-activation-missing",
            "There is no activation between your two layers. Two linear layers in a row are only "
            "one linear layer.",
            "Apply the activation to the result of `expand`, and pass on what it returns.",
            code=[{HIDDEN: "self.expand(x)"}],
        ),
        Mistake(
            "ffn-activation-after-second",
            "You apply the activation after the second layer. With ReLU, the update could then "
            "never be negative. It belongs between the two layers, and only there.",
            "The result of `contract` is returned as it is.",
            code=[
                {HIDDEN: "self.expand(x)", RESULT: f"self.activation({RESULT})"},
                {RESULT: f"self.activation({RESULT})"},
                {HIDDEN: "self.expand(x)", RESULT: f"{RESULT}.relu()"},
            ],
        ),
        Mistake(
            "ffn-activation-ignored",
            "You use a fixed activation, whichever one is asked for.",
            "Keep the `activation` argument on `self`, and call that.",
            code=[
                {"= activation": f"= nn.functional.{name}"}
                for name in ("relu", "gelu", "leaky_relu")
            ],
        ),
        Mistake(
            "ffn-activation-called-early",
            "You call `activation` with nothing to work on. It is a function already, and not a "
            "class to make one from.",
            "Store it without brackets, and call it in `forward`.",
            code=[{"= activation": "= activation()"}],
        ),
        Mistake(
            "ffn-activation-before-first",
            "You apply the activation to the input. It belongs between the two layers.",
            "Expand first.",
            code=[{HIDDEN: "self.expand(self.activation(x))"}],
        ),
        Mistake(
            "residual-added-twice",
            "You add the input to the result. `AddNorm` will do that, so it would be added twice.",
            "Return the update alone.",
            code=[{RESULT: f"x + {RESULT}"}],
        ),
        Mistake(
            "ffn-wrong-sizes",
            "Your layers have the wrong sizes. The network widens to d_ff, and narrows to d_model.",
            "`nn.Linear` takes the width that comes in, and then the width that goes out.",
            code=[
                {"(d_model, d_ff)": "(d_ff,  d_model)", "(d_ff, d_model)": "(d_model, d_ff)"},
                {"(d_ff, d_model)": "(d_model, d_ff)"},
                {"(d_model, d_ff)": "(d_model, 4 * d_model)", "(d_ff,": "(4 * d_model,"},
            ],
        ),
        Mistake(
            "ffn-dropout-inside",
            "Your network has a dropout of its own. In this model, `AddNorm` drops its result, and "
            "nothing is dropped inside.",
            "Take the dropout out.",
            code=[{"(hidden)": "(nn.functional.dropout(hidden, 0.1, self.training))"}],
        ),
        BIAS_MISSING.with_code(
            {"d_ff)": "d_ff, bias=False)", "d_model)\n": "d_model, bias=False)\n"}
        ),
        SUPER_INIT_MISSING,
    ],
)
