import reference
from autograder.checks import Case, Exercise, Mistake, floats, given, rules, stopped_with
from autograder.exercises.llama.common import BIAS_PRESENT

SIZES = {"d_model": 4, "d_ff": 7}
X = floats(2, batch=2, time=3, d_model=4)
a_batch = Case("a batch", build=SIZES, x=X)
SILU, GATE, UP = "nn.functional.silu", "self.gate_proj(x)", "self.up_proj(x)"
PRODUCT = f"gate * {UP}"
RESULT = f"self.down_proj({PRODUCT})"

exercise = Exercise(
    "19_llama",
    reference.SwiGLU,
    checks={
        "gate": [
            Case(
                "one token",
                build={"d_model": 3, "d_ff": 5},
                x=given([[[1.0, -2, 3]]], "batch", "time", "d_model"),
            ),
            Case("two tokens", build=SIZES, x=floats(2, batch=1, time=2, d_model=4)),
        ],
        "batches": [
            Case(
                "d_ff is less than d_model",
                build={"d_model": 5, "d_ff": 3},
                x=floats(2, batch=2, time=4, d_model=5),
            ),
            a_batch,
            rules.no_future_leak(a_batch),
            rules.sentences_stay_apart(a_batch),
            rules.Afterwards(
                Case("train mode, which changes nothing here", build=SIZES, train=True, x=X)
            ),
            *rules.conventions(a_batch),
        ],
    },
    hints=(
        "Follow the picture. Two layers read `x`, and only one of their results meets SiLU.",
        "`gate_proj` and `up_proj` both go from d_model to d_ff, and `down_proj` comes back. None "
        "has a bias.",
        "Apply `nn.functional.silu` to the result of `gate_proj`. Multiply that by the result of "
        "`up_proj` with `*`, and give the product to `down_proj`.",
    ),
    mistakes=[
        Mistake(
            "swiglu-silu-of-product",
            "You multiply the two branches first, and apply SiLU to the product. SiLU belongs to "
            "the gate alone.",
            "Check your brackets: the product comes after SiLU.",
            code=[{f"{SILU}({GATE})": GATE, PRODUCT: f"{SILU}({PRODUCT})"}],
        ),
        Mistake(
            "swiglu-branches-swapped",
            "You apply SiLU to `up_proj`, and not to `gate_proj`. Such a model would train, but "
            "published weights would land in the wrong branches.",
            "The branch that goes through SiLU is the gate.",
            code=[{f"({GATE})": f"({UP})", PRODUCT: f"gate * {GATE}"}],
        ),
        Mistake(
            "swiglu-sigmoid-for-silu",
            "Your gate is a plain sigmoid, as in the older GLU. SiLU also multiplies by its input.",
            "silu(z) is z times sigmoid(z).",
            code=[{SILU: "torch.sigmoid"}],
        ),
        Mistake(
            "swiglu-other-activation",
            "Your gate goes through another non-linearity, such as ReLU. SwiGLU uses SiLU.",
            "Use `nn.functional.silu`.",
            code=[
                *({SILU: other} for other in ("torch.relu", "nn.functional.gelu", "gelu")),
                *({SILU: other} for other in ("torch.tanh", "nn.functional.softplus")),
            ],
        ),
        Mistake(
            "swiglu-activation-missing",
            "You multiply the two projections as they are, with no SiLU.",
            "Apply SiLU to the gate, and use what it returns.",
            code=[{SILU: ""}],
        ),
        Mistake(
            "swiglu-activation-twice",
            "You apply SiLU to more than the gate.",
            "The results of `up_proj` and of `down_proj` go through no non-linearity.",
            code=[{UP: f"{SILU}({UP})"}, {RESULT: f"{SILU}({RESULT})"}],
        ),
        Mistake(
            "swiglu-sum-for-product",
            "You add the two branches. A gate multiplies: that is how it can turn a number off.",
            "Multiply them number by number, with `*`.",
            code=[{"gate * ": "gate + "}],
        ),
        Mistake(
            "swiglu-branch-unused",
            "One of `gate_proj` and `up_proj` has no effect on your result.",
            "Each of the two reads `x` once, and their results meet in the product.",
            code=[{PRODUCT: "gate"}, {UP: GATE}, {GATE: UP}],
        ),
        Mistake(
            "residual-added-twice",
            "You add the input to the result. The block does that, so it would be added twice.",
            "Return the update alone.",
            code=[{"return ": "return x + "}],
        ),
        Mistake(
            "ffn-wrong-sizes",
            "Your layers have the wrong sizes. Two go from d_model to d_ff, and one comes back.",
            "`nn.Linear` takes the width that comes in, and then the width that goes out.",
            code=[
                {"(d_ff, d_model,": "(d_model, d_ff,"},
                {"up_proj = nn.Linear(d_model": "up_proj = nn.Linear(d_ff"},
            ],
            sign=stopped_with(r"^The parameter `\w+_proj\.weight` has shape"),
            sign_is_proof=True,
        ),
        BIAS_PRESENT,
        Mistake(
            "swiglu-layer-shared",
            "`gate_proj` and `up_proj` are one layer with two names.",
            "Call `nn.Linear` once for each.",
            code=[{"up_proj = nn.Linear(d_model, d_ff, bias=False)": "up_proj = self.gate_proj"}],
            sign=stopped_with("^One tensor serves as .*gate_proj.*up_proj"),
            sign_is_proof=True,
        ),
        Mistake(
            "swiglu-silu-misplaced",
            "Your SiLU does not act on the result of `gate_proj`, but before it or after the "
            "whole network.",
            "The order is: `gate_proj`, SiLU, the product, `down_proj`.",
            code=[
                {f"{SILU}({GATE})": f"self.gate_proj({SILU}(x))"},
                {f"{SILU}({GATE})": GATE, RESULT: f"{SILU}({RESULT})"},
            ],
        ),
        Mistake(
            "swiglu-silu-written-wrongly",
            "Your gate is close to SiLU, but is not z times sigmoid(z), where z is the result of "
            "`gate_proj`.",
            "`nn.functional.silu` does the whole of that.",
            code=[
                {f"{SILU}({GATE})": f"(z := {GATE}) * {factor}"}
                for factor in (f"{SILU}(z)", "(-z).sigmoid()", "z.softmax(-1)")
            ],
        ),
    ],
)
