import reference
from autograder.checks import Case, Exercise, Mistake, between

RATE = "min(step**-0.5, step * warmup**-1.5)"

exercise = Exercise(
    "10_training",
    reference.learning_rate,
    checks={
        "warmup": [
            Case("half-way through the warm-up", step=2, d_model=16, warmup=4),
            Case("the first step", step=1, d_model=16, warmup=4),
            Case("the paper's first step", step=1, d_model=512, warmup=4000),
            Case("rising", step=between(2, 50), d_model=between(8, 600), warmup=between(60, 900)),
        ],
        "decay": [
            Case("after the warm-up", step=25, d_model=16, warmup=4),
            Case("the peak", step=9, d_model=64, warmup=9),
            Case("no warm-up to speak of", step=3, d_model=4, warmup=1),
            Case("the paper's last step", step=100_000, d_model=512, warmup=4000),
            Case("falling", step=between(60, 900), d_model=between(8, 600), warmup=between(2, 50)),
        ],
    },
    hints=(
        "There are two curves: a line that rises, and a curve that falls. Which one holds when?",
        "They cross at `step == warmup`, and on each side the lower one is the one you want.",
        "Take the `min` of the two terms, and scale it by d_model to the power -0.5. In Python, "
        "a power is `**`, and `x**-0.5` is 1 / sqrt(x).",
    ),
    mistakes=[
        Mistake(
            "schedule-step-zero",
            "Your steps are off by one. Here they count from 1, so the formula takes `step` as it "
            "comes. (At step 0 it would divide by zero.)",
            "Add nothing to `step`, and take nothing from it.",
            code=[{RATE: RATE.replace("step", f"(step {sign} 1)")} for sign in "-+"],
        ),
        Mistake(
            "schedule-times-base-lr",
            "Your rate has the right shape, but is multiplied by a small base rate. The paper's "
            "formula gives the rate itself, and needs no other factor.",
            "Return the formula's value as it is.",
            code=[{"return ": f"return {base} * "} for base in (1e-3, 1e-4, 3e-4, 5e-4, 1e-2)],
        ),
        Mistake(
            "schedule-max-for-min",
            "You take the larger of the two terms, so the rate starts high, dips, and then grows "
            "without end.",
            "The lower curve is the one that holds, before the peak and after it.",
            code=[{"min(": "max("}],
        ),
        Mistake(
            "schedule-width-factor",
            "The factor for `d_model` is missing or has the wrong power.",
            "A wider model takes smaller steps: divide by the square root of `d_model`.",
            code=[{"d_model**-0.5": f"d_model**{power}"} for power in (0, 0.5, -1)],
        ),
        Mistake(
            "schedule-warmup-power",
            "`warmup` has the wrong power, so the line misses the curve at `step == warmup`.",
            "At that step, both terms must come to 1 / sqrt(warmup).",
            code=[{"warmup**-1.5": f"warmup**{power}"} for power in (-0.5, -1)],
        ),
        Mistake(
            "schedule-no-warmup",
            "Your rate is highest at step 1: the warm-up never takes effect.",
            "Until `warmup`, the term that grows with `step` should be the smaller. Check its "
            "exponent's sign.",
            code=[{RATE: "step**-0.5"}],
        ),
        Mistake(
            "schedule-no-decay",
            "Your rate does not fall after the warm-up.",
            "After the peak, it falls as 1 / sqrt(step). Check that exponent's sign.",
            code=[{"step**-0.5": term} for term in ("math.inf", "warmup**-0.5", "step**0.5")],
        ),
    ],
)
