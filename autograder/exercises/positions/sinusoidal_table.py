import torch

import reference
from autograder.checks import Case, Exercise, Failure, Mistake, between, rules
from autograder.exercises.positions.common import FAR_OUT

EXPONENT = "(even_columns / d_model)"
ANGLES = f"positions / 10000 ** {EXPONENT}"
PAIRS = "[angles.sin(), angles.cos()]"
INTERLEAVED = f"torch.stack({PAIRS}, dim=-1).flatten(1)"
any_size = Case("any size", length=between(5, 12), d_model=between(14, 24, step=2))


def cosine_at(exponent: str) -> dict[str, str]:
    """An edit that gives the cosine columns an exponent of their own."""
    return {"angles.cos()": f"(positions / 10000 ** ({exponent} / d_model)).cos()"}


def turns_faster(failure: Failure) -> bool:
    """Whether the angles are multiplied by the wavelength, give or take their large rounding."""
    length, d_model = failure.expected.shape
    angles = torch.arange(length)[:, None] * 10000 ** (torch.arange(0, d_model, 2) / d_model)
    return failure.actual[:, ::2].allclose(angles.sin(), atol=0.1)


DOUBLED = {EXPONENT: "(2 * even_columns / d_model)"}

exercise = Exercise(
    "03_positions",
    reference.sinusoidal_table,
    points={"table": 3},
    checks={
        "table": [
            Case("three positions, four columns", length=3, d_model=4),
            Case("one position", length=1, d_model=6),
            Case("one pair of columns", length=5, d_model=2),
            Case("a square", length=8, d_model=8),
            Case("the paper's width", length=2, d_model=512),
            Case("a long text", length=600, d_model=4, tolerance=FAR_OUT),
            Case("a long text, with more columns", length=600, d_model=16, tolerance=5e-4),
            any_size,
            rules.Rule(
                "Columns 2i and 2i + 1 are not the sine and cosine of one angle: their squares do "
                "not sum to one.",
                any_size,
                lambda trial: ((t := trial() ** 2)[:, ::2] + t[:, 1::2] - 1).abs().max() < 1e-3,
            ),
        ]
    },
    hints=(
        "Start with the angles: one for each position and each pair of columns.",
        "A column of positions, divided by a row of 10000 ** (2i / d_model), broadcasts to all of "
        "the angles. Their sines go in the even columns, and their cosines in the odd ones.",
        "`torch.arange(0, d_model, 2)` is 2i already, so don't double it. `[:, None]` turns the "
        "positions into a column. `table[:, 0::2]` and `table[:, 1::2]` can be assigned to.",
    ),
    mistakes=[
        Mistake(
            "pe-exponent-doubled",
            "Your exponent is twice too large, so the waves slow down too quickly, and the later "
            "columns hardly change with position.",
            "If you step over the columns 0, 2, 4..., that number is 2i already.",
            code=[DOUBLED],
        ),
        Mistake(
            "pe-halves-not-interleaved",
            "You put all of the sines first, and then all of the cosines. Some published models "
            "do, but here they alternate, as in the paper.",
            "Sines go in columns 0, 2, 4... and cosines in columns 1, 3, 5...",
            code=[{INTERLEAVED: f"torch.cat({PAIRS}, dim=-1)"}],
        ),
        Mistake(
            "pe-sin-cos-swapped",
            "Your cosines are in the even columns, and your sines in the odd ones. Row 0 should "
            "read 0, 1, 0, 1.",
            "Columns count from 0, which is even, and holds a sine.",
            code=[{PAIRS: "[angles.cos(), angles.sin()]"}],
        ),
        Mistake(
            "pe-wrong-base",
            "Your base is not 10000, so every pair of columns but the first turns at the "
            "wrong speed.",
            "Count the zeros: ten thousand. Python reads `10e4` as 100000.",
            code=[{"10000": base} for base in ("1000", "100000")],
        ),
        Mistake(
            "pe-positions-from-one",
            "Your first row is for position 1. Positions count from 0.",
            "Row 0 has an angle of 0 in every column.",
            code=[{"positions / ": "(positions + 1) / "}],
        ),
        Mistake(
            "pe-exponent-per-column",
            "You use 2j / d_model for column j. In the formula, i counts pairs of columns, so "
            "columns 2i and 2i + 1 both have the exponent 2i / d_model.",
            "Column j belongs to pair `j // 2`.",
            code=[DOUBLED | cosine_at("2 * (even_columns + 1)")],
        ),
        Mistake(
            "pe-cos-own-frequency",
            "Your cosine columns use (2i + 1) / d_model. A cosine shares its angle with the sine "
            "to its left.",
            "Work out one angle for each pair, and use it twice.",
            code=[cosine_at("(even_columns + 1)")],
        ),
        Mistake(
            "pe-exponent-halved",
            "Your exponent is i / d_model, half of what it should be, so the last columns "
            "turn too fast. (A base of 100 does the same.)",
            "If i counts the pairs 0, 1, 2..., the exponent is 2i / d_model.",
            code=[{EXPONENT: "(even_columns / 2 / d_model)"}],
        ),
        Mistake(
            "pe-multiplied-by-wavelength",
            "You multiply the position by 10000 ** (2i / d_model), so the later columns turn "
            "faster and look like noise. They should turn more slowly.",
            "Divide by it. If you use exp and log, look for a lost minus sign.",
            code=[
                {"positions / ": "positions * "},
                {ANGLES: "positions * (even_columns * (math.log(10000) / d_model)).exp()"},
            ],
            sign=turns_faster,
        ),
        Mistake(
            "pe-base-exponent-swapped",
            "You raise the fraction 2i / d_model to a power. The fraction is the exponent, and "
            "10000 is the base.",
            "The divisor is 1 for the first pair of columns, and grows towards 10000.",
            code=[
                {ANGLES: f"positions * {EXPONENT} ** 1e-4"},
                {ANGLES: f"positions / {EXPONENT} ** 1e-4"},
                {ANGLES: f"positions / {EXPONENT} ** 10000"},
            ],
        ),
        Mistake(
            "pe-exponent-not-a-fraction",
            "Your exponent is not the fraction 2i / d_model: it is rounded down, or the division "
            "happens after the power.",
            "`**` binds tighter than `/`, so the fraction needs brackets. `//` rounds it "
            "down to 0.",
            code=[
                {EXPONENT: "(even_columns // d_model)"},
                {ANGLES: "positions / (10000 ** even_columns / d_model)"},
                {EXPONENT: "even_columns / d_model"},
            ],
        ),
        Mistake(
            "pe-table-float64",
            "Your table is float64, which is NumPy's default. Added to float32 vectors, it would "
            "turn them into float64.",
            "End with `.float()`.",
            code=[{"float32": "float64"}],
        ),
        Mistake(
            "pe-table-extra-axis",
            "Your table has a third axis, of size 1. It needs none: (length, d_model) broadcasts "
            "over a batch by itself.",
            "Leave out the `unsqueeze` at the end.",
            code=[{INTERLEAVED: f"{INTERLEAVED}{index}"} for index in ("[None]", "[:, None]")],
        ),
    ],
)
