from typing import Any

import torch

import reference
from autograder.checks import (
    Case,
    Drawn,
    Exercise,
    Mistake,
    Trial,
    between,
    floats,
    given,
    rules,
    stopped_with,
)
from autograder.exercises.common.mistakes import DROPOUT_IN_EVAL, SCALED_TWICE
from autograder.exercises.positions.common import FAR_OUT

RATE = 0.3


def placing(title: str, x: Drawn, max_length: int, rate: float = 0.0, **more: Any) -> Case:
    build = {"d_model": x.axes["d_model"], "max_length": max_length, "dropout": rate}
    return Case(title, build=build, x=x, **more)


def drops_at_random(trial: Trial) -> bool:
    """Whether about the right fraction is zeroed, cell by cell, and again on each call."""
    dropped, again = trial() == 0, trial() == 0
    by_cell = all((dropped.any(axis) & ~dropped.all(axis)).any() for axis in range(3))
    return by_cell and not dropped.equal(again) and abs(dropped.float().mean() - RATE) < 0.07


def scales_what_it_keeps(trial: Trial) -> bool:
    """Whether every value is 0, or the sum scaled up."""
    x, result = trial.arguments["x"], trial()
    kept = (x + reference.sinusoidal_table(*x.shape[1:])) / (1 - RATE)
    return bool(((result == 0) | result.isclose(kept, atol=1e-3)).all())


ROWS = "self.table[start:end]"
SUM = f"x + {ROWS}"
BUFFER = 'self.register_buffer("table", sinusoidal_table(max_length, d_model), persistent=False)'
PLAIN_TABLE = {BUFFER: "self.table = sinusoidal_table(max_length, d_model)"}
IN_DTYPE_OF_X = (
    "torch.stack([(angles := torch.arange(start, end).to(x)[:, None] "
    "/ 10000 ** (torch.arange(0, x.size(2), 2).to(x) / x.size(2))).sin(), angles.cos()], "
    "-1).flatten(1)"
)
three_tokens = given([[[0.0] * 4, [10.0] * 4, [20.0] * 4]], "batch", "time", "d_model")
single, square = floats(batch=2, time=1, d_model=4), floats(batch=3, time=3, d_model=8)
any_batch = placing("a batch", floats(batch=2, time=5, d_model=6), max_length=9)
long_text = placing(
    "300 positions", floats(0.1, batch=1, time=300, d_model=4), 301, tolerance=FAR_OUT
)
any_start = placing("any start", floats(batch=2, time=3, d_model=6), 14, start=between(4, 11))
training = placing("train mode", floats(mean=9, batch=8, time=10, d_model=16), 12, RATE, train=True)

exercise = Exercise(
    "03_positions",
    reference.PositionalEncoding,
    builds_on=["sinusoidal_table"],
    points={"adds": 2},
    checks={
        "adds": [
            placing("three tokens", three_tokens, max_length=5),
            placing("one token", floats(batch=1, time=1, d_model=2), max_length=3),
            placing("as many sentences as tokens, and the table is full", square, max_length=3),
            any_batch,
            rules.sentences_stay_apart(any_batch),
            *rules.conventions(any_batch),
            rules.FollowsDtype(long_text, torch.bfloat16),
        ],
        "start": [
            placing("three tokens, from position 2", three_tokens, max_length=7, start=2),
            placing("one token, at the last position", single, 600, start=599, tolerance=FAR_OUT),
            any_start,
            rules.KeepsNoState(any_start),
        ],
        "dropout": [
            placing("three tokens in train mode", three_tokens, max_length=5, rate=0.5, train=True),
            placing("eval mode", floats(batch=2, time=5, d_model=6), max_length=9, rate=0.5),
            training,
            rules.Rule(
                "In train mode, each value should be zeroed with probability `dropout`.",
                training,
                drops_at_random,
            ),
            rules.Rule(
                "In train mode, each value should be 0, or the sum divided by 1 - `dropout`.",
                training,
                scales_what_it_keeps,
            ),
            rules.KeepsInputs(training),
        ],
    },
    hints=(
        "The table never changes, so make it once, in `__init__`. Which of its rows does a "
        "call need?",
        "Keep the table as a buffer, and keep an `nn.Dropout`. `forward` needs as many rows as `x` "
        "has positions, beginning at `start`. They broadcast over the batch.",
        '`self.register_buffer("table", ...)` makes `self.table`. Slice it from `start` to '
        "`start + x.size(1)`, add that to `x`, and pass the sum through the dropout.",
    ),
    mistakes=[
        Mistake(
            "cache-position-not-offset",
            "You ignore `start`, so the first token of every call gets position 0.",
            "The first row that you add is row `start`.",
            code=[{ROWS: "self.table[: x.size(1)]"}],
        ),
        Mistake(
            "embedding-dropout-missing",
            "Nothing is dropped in train mode. The paper applies dropout to the sum of embedding "
            "and position.",
            "Making an `nn.Dropout` is not enough: call it on the sum, and return what it gives.",
            code=[{"nn.Dropout(dropout)": "nn.Identity()"}],
        ),
        SCALED_TWICE.with_code({"(x + ": "(x * x.size(2) ** 0.5 + "}),
        Mistake(
            "pe-indexed-by-batch",
            "You pick rows of the table by sentence, and not by position. `x` is (batch, time, "
            "d_model), so time is axis 1.",
            "Code written for time-first tensors uses `x.size(0)`. Here that is the batch.",
            code=[
                {"x.size(1)": "x.size(0)", "[start:end]": "[start:end, None]"},
                {"x.size(1)": "x.size(0)"},
                {"x.size(1)": "x.size(0)", "[start:end]": "[: len(x), None]"},
            ],
        ),
        Mistake(
            "scale-after-adding-position",
            "You multiply the sum by sqrt(d_model). That scale belongs to the embedding alone, "
            "and `TokenEmbedding` has applied it already.",
            "Nothing is scaled here.",
            code=[{SUM: f"({SUM}) * x.size(2) ** 0.5"}],
        ),
        Mistake(
            "pe-concatenated-to-embedding",
            "You join the position's vector onto the token's, which doubles the width. "
            "It is added.",
            "The result has the shape of `x`.",
            code=[{SUM: f"torch.cat([x, {ROWS}.expand_as(x)], dim=-1)"}],
        ),
        Mistake(
            "pe-not-added",
            "Your result is not the sum: it holds only the tokens, only the positions, or "
            "their product.",
            "Add the table's rows to `x`, and keep the result.",
            code=[
                {SUM: result}
                for result in ("x", ROWS, f"{ROWS}[None]", f"{ROWS}.expand_as(x)", f"x * {ROWS}")
            ],
        ),
        Mistake(
            "pe-wrong-slice",
            "You take the wrong number of rows from the table. Each of the tokens in `x` needs a "
            "row of its own, from `start` onward.",
            "A slice's end is a position, not a count: it lies `x.size(1)` past `start`.",
            code=[
                {"[start:end]": rows}
                for rows in ("[start : x.size(1)]", "[start:]", "[start]", "[:end]", "")
            ],
        ),
        Mistake(
            "dropout-before-position",
            "You apply dropout to one of the two vectors before adding them. It belongs "
            "on the sum.",
            "Add first.",
            code=[
                {f"self.dropout({SUM})": f"self.dropout(x) + {ROWS}"},
                {f"self.dropout({SUM})": f"x + self.dropout({ROWS})"},
            ],
        ),
        DROPOUT_IN_EVAL.with_code({"self.dropout(x": "nn.Dropout(self.dropout.p)(x"}),
        Mistake(
            "dropout-rate-ignored",
            "Your dropout does not use the rate that it is given.",
            "Pass `dropout` to `nn.Dropout`. It is the fraction to drop, not the fraction to keep.",
            code=[
                {"nn.Dropout(dropout)": f"nn.Dropout({rate})"}
                for rate in ("0.1", "", "1 - dropout")
            ],
        ),
        Mistake(
            "pe-table-trainable",
            "Your module has a parameter. The table is fixed by its formula, and an optimiser "
            "should never get it.",
            "Keep it with `register_buffer`, in place of `nn.Parameter`.",
            code=[{BUFFER: "self.table = nn.Parameter(sinusoidal_table(max_length, d_model))"}],
            sign=stopped_with("which the exercise does not have"),
            sign_is_proof=True,
        ),
        Mistake(
            "table-not-a-buffer",
            "Your table stays in float32, or on the CPU, when the module is moved. `.to()` moves "
            "only parameters and buffers.",
            "Keep it with `register_buffer`, or move its rows to both the device and the "
            "dtype of `x`.",
            code=[PLAIN_TABLE, PLAIN_TABLE | {ROWS: f"{ROWS}.to(x.dtype)"}],
        ),
        Mistake(
            "positions-in-low-precision",
            "You work out the angles in the dtype of `x`. Bfloat16 cannot tell 256 from 257, so "
            "later positions get the wrong rows.",
            "Make the table in float32, and convert only its sines and cosines.",
            code=[{ROWS: IN_DTYPE_OF_X}],
        ),
        Mistake(
            "pe-added-in-place",
            "You add the positions into the caller's own tensor.",
            "`x += ...` works in place, while `x + ...` makes a new tensor.",
            code=[{SUM: f"x.add_({ROWS})"}],
        ),
    ],
)
