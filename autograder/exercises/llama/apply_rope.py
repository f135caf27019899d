import torch

import reference
from autograder.checks import Case, Drawn, Exercise, Mistake, Trial, floats, given, rules
from autograder.checks.compare import difference
from autograder.exercises.common.mistakes import CPU_TENSOR
from autograder.exercises.llama.common import POSITIONS_IGNORED, STAYS_FLOAT32

HALF_TOLERANCE = 4e-2  # a few roundings of bfloat16, and far less than a wrong angle


def at(*rows: list[int]) -> Drawn:
    return given(rows, "batch", "time")


def one_pair(dtype: torch.dtype, positions: list[int]) -> Case:
    """Its speed is exactly 1, so every way to round the angle gives the same wrong result."""
    x = floats(batch=1, heads=4, time=len(positions), d_head=2).then(lambda x: x.to(dtype))
    title = f"one pair of columns, with `x` in {str(dtype).removeprefix('torch.')}"
    return Case(title, x=x, positions=at(positions), tolerance=HALF_TOLERANCE)


def keeps_lengths(trial: Trial) -> bool:
    lengths = trial.arguments["x"].norm(dim=-1)
    return not difference(lengths, trial().norm(dim=-1))


def only_distance_counts(trial: Trial) -> bool:
    x, positions = trial.arguments["x"], trial.arguments["positions"]
    here, later = (trial(x=x.clone(), positions=positions + shift) for shift in (0, 7))
    return not difference(here @ here.mT, later @ later.mT, 1e-3)


def is_as_in_float32(trial: Trial) -> bool:
    halves = [trial(x=trial.arguments["x"].to(dtype)) for dtype in (torch.bfloat16, torch.float16)]
    exact = trial()
    return not any(difference(exact, half.float(), HALF_TOLERANCE) for half in halves)


AXES = ("batch", "heads", "time", "d_head")
a_batch = Case(
    "a batch that shares one row of positions",
    x=floats(batch=2, heads=3, time=5, d_head=8),
    positions=at([0, 1, 2, 3, 4]),
)
own_rows = Case(
    "each sentence has its own positions",
    x=floats(batch=2, heads=3, time=4, d_head=6),
    positions=at([5, 6, 7, 8], [0, 1, 0, 12]),
    base=50.0,
)
far = Case(
    "large positions",
    x=floats(batch=1, heads=2, time=3, d_head=8),
    positions=at([1001, 5003, 9001]),
    tolerance=1e-2,  # float32 keeps only three decimals of such an angle
)
WIDE = "torch.promote_types(x.dtype, torch.float32)"
HALVES, NEIGHBOURS = "x[..., :half], x[..., half:]", "x[..., 0::2], x[..., 1::2]"
INTERLEAVED = {"torch.cat(": "torch.stack(", "], dim=-1)": "], dim=-1).flatten(-2)"}
TURNED = "torch.cat([first * cos - second * sin, first * sin + second * cos], dim=-1)"
BROADCAST = "positions[:, None, :, None]"

exercise = Exercise(
    "19_llama",
    reference.apply_rope,
    points={"rotation": 2},
    checks={
        "rotation": [
            Case(
                "one vector, at positions 0 and 1",
                x=given([[[[1.0, 2, 3, 4], [1, 2, 3, 4]]]], *AXES),
                positions=at([0, 1]),
            ),
            Case(
                "one pair of columns",
                x=floats(batch=1, heads=1, time=3, d_head=2),
                positions=at([0, 1, 2]),
            ),
            a_batch,
            rules.Rule("A vector changed its length, as no rotation does.", a_batch, keeps_lengths),
            rules.Rule(
                "Moving all tokens by the same distance changed their dot products.",
                a_batch,
                only_distance_counts,
            ),
            *rules.conventions(a_batch, dtypes=False),
            rules.FollowsDtype(a_batch, torch.float64),
        ],
        "positions_and_base": [
            Case(
                "one new token, at position 7",
                x=floats(batch=1, heads=1, time=1, d_head=4),
                positions=at([7]),
            ),
            Case(
                "another base",
                x=floats(batch=1, heads=1, time=2, d_head=4),
                positions=at([0, 1]),
                base=4.0,
            ),
            Case(
                "as many sentences as heads",
                x=floats(batch=2, heads=2, time=3, d_head=4),
                positions=at([0, 1, 2], [4, 5, 9]),
            ),
            own_rows,
            rules.Afterwards(far),
            rules.KeepsNoState(own_rows),
        ],
        "half_precision": [
            one_pair(torch.bfloat16, [1, 257, 1001]),
            one_pair(torch.float16, [1, 2049, 5003]),
            rules.Rule(
                "At large positions, its result in half precision is far from its own result in "
                "float32.",
                far,
                is_as_in_float32,
            ),
        ],
    },
    hints=(
        "Write down the shape of the angles first. There is one for each sentence, position and "
        "pair, and all heads share it.",
        "Make the d_head / 2 speeds in float32, and multiply them by `positions`, so that the "
        "angles have shape (batch, 1, time, d_head / 2). The first half of `x` holds every pair's "
        "a, and the second half every b.",
        "`positions[:, None, :, None]` broadcasts against the speeds. Take cos and sin, and only "
        "then convert them to `x.dtype`. Work out the two new halves, and join them with "
        "`torch.cat`.",
    ),
    mistakes=[
        Mistake(
            "rope-half-precision-angles",
            "Your positions, speeds or angles are rounded to half precision. bfloat16 cannot tell "
            "256 from 257, so tokens far into a text turn by the wrong angle.",
            "Keep everything in float32 until you have the cosines and sines. Those lie between "
            "-1 and 1, so they are safe to convert.",
            code=[
                {WIDE: "x.dtype"},
                {"* speeds": "* speeds.to(x.dtype).to(wide)"},
                {BROADCAST: f"{BROADCAST}.to(x.dtype).to(wide)"},
                {
                    "angles.cos()": "angles.to(x.dtype).cos()",
                    "angles.sin()": "angles.to(x.dtype).sin()",
                },
            ],
        ),
        Mistake(
            "rope-pairs-for-halves",
            "You rotate neighbouring columns together: 0 with 1, and 2 with 3. That is RoPE's "
            "other convention. These weights need column i to turn with column i + d_head / 2.",
            "Cut the last axis into a first half and a second half, not into even and odd columns.",
            code=[{HALVES: NEIGHBOURS} | INTERLEAVED, {HALVES: NEIGHBOURS}],
        ),
        Mistake(
            "rope-base-ignored",
            "Your base is a fixed number, whichever one is asked for. Each model has its own.",
            "Work the speeds out from the `base` argument.",
            code=[{"= base **": f"= {base} **"} for base in (10_000, 100_000)],
        ),
        STAYS_FLOAT32.with_code({"().to(x.dtype)": "()"}),
        POSITIONS_IGNORED.with_code(
            {BROADCAST: "torch.arange(x.size(2), device=x.device)[:, None]"}
        ),
        Mistake(
            "rope-positions-misaligned",
            "The rows of `positions` do not reach their own sentences. Each sentence has its own "
            "row, which all of its heads share.",
            "Give `positions` an axis of size 1 for the heads, after the batch axis.",
            code=[{BROADCAST: "positions[..., None]"}, {BROADCAST: "positions[0, :, None]"}],
        ),
        Mistake(
            "rope-wrong-speeds",
            "Your first pair turns at the right speed, and the others do not: the power of the "
            "base is wrong.",
            "Pair i has the speed base ** (-2i / d_head), for i from 0 to d_head / 2 - 1.",
            code=[
                {"/ half)": "/ (2 * half))"},
                {"/ half)": "* 2 / half)"},
                {"(-torch.arange": "(torch.arange"},
                {"/ half)": "// half)"},
                {"/ half)": ")"},
                {"/ half)": "/ max(1, half - 1))"},
            ],
        ),
        Mistake(
            "rope-turns-backwards",
            "You rotate in the opposite direction. A model could be trained that way, but these "
            "weights were not.",
            "Check which sine has the minus sign: (1, 0) must become (cos, sin).",
            code=[{"angles.sin()": "(-angles).sin()"}],
        ),
        Mistake(
            "rope-not-a-rotation",
            "A sign is wrong, so your pairs change their length, and a score depends on more than "
            "the distance.",
            "Of the four products, only b sin is subtracted.",
            code=[
                {"cos - second": "cos + second"},
                {"first * sin + second": "-first * sin + second"},
                {"sin + second": "sin - second"},
            ],
        ),
        Mistake(
            "rope-first-half-overwritten",
            "You work out the second half from the first half after it has been rotated.",
            "Both new halves come from the old ones. Give the new ones names of their own.",
            code=[{"[first * cos - second * sin,": "[(first := first * cos - second * sin),"}],
        ),
        Mistake(
            "rope-result-interleaved",
            "Your numbers are right, but they are in the wrong columns: the two halves alternate.",
            "Put each number back where it came from: the first half, and then the second.",
            code=[INTERLEAVED],
        ),
        CPU_TENSOR.with_code({", device=x.device": ""}),
        Mistake(
            "rope-positions-assumed-in-order",
            "You read only where the positions start or end, and count from there. They need not "
            "be in order, or without gaps.",
            "Use every number of `positions`.",
            code=[
                {
                    BROADCAST: f"({start} + torch.arange(x.size(2), device=x.device))"
                    "[:, None, :, None]"
                }
                for start in (
                    "positions[:, :1]",
                    "positions[:1, :1]",
                    "positions[:, -1:] + 1 - x.size(2)",
                )
            ],
        ),
        Mistake(
            "rope-counts-from-one",
            "You count the pairs or the positions from 1. Both start at 0.",
            "Position 0 is not turned at all, and pair 0 has the speed 1.",
            code=[{"arange(half,": "arange(1, half + 1,"}, {BROADCAST: f"(1 + {BROADCAST})"}],
        ),
        Mistake(
            "rope-sine-for-cosine",
            "Your sines and cosines have changed places, or the two new halves have. At position "
            "0 the vector should stay as it is.",
            "(a, b) becomes (a cos - b sin, a sin + b cos).",
            code=[
                {"cos, sin =": "sin, cos ="},
                {"], dim=-1)": "][::-1], dim=-1)"},
                {"first * sin + second * cos": "first * cos + second * sin"},
                {"first, second =": "second, first ="},
            ],
        ),
        Mistake(
            "rope-two-conventions-mixed",
            "The two columns of a pair turn by different angles. Your angles are laid out for one "
            "of RoPE's conventions, and your columns for the other.",
            "Column i and column i + d_head / 2 share angle i.",
            code=[
                {
                    TURNED: "x * cos.repeat_interleave(2, -1) "
                    "+ torch.cat([-second, first], -1) * sin.repeat_interleave(2, -1)"
                }
            ],
        ),
    ],
)
