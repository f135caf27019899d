from autograder.checks import Case, Exercise, Mistake, between
from reference import marian

HALVES = "table[:, 0::2], table[:, 1::2]"

exercise = Exercise(
    "14_published_weights",
    marian.marian_table,
    builds_on=["sinusoidal_table"],
    checks={
        "halves": [
            Case("three positions, four wide", length=3, d_model=4),
            Case("one position", length=1, d_model=6),
            Case("one sine and one cosine", length=5, d_model=2),
            Case("the published size", length=512, d_model=512, tolerance=1e-3),
            Case("any size", length=between(5, 30), d_model=between(32, 60, 2)),
        ]
    },
    hints=(
        "Every column that you need is already in lesson 03's table. Only their order differs.",
        "The sines are the even columns, and the cosines the odd ones. Pick out each kind, and put "
        "the two blocks side by side.",
        "The slice `0::2` takes every second column from column 0. `torch.cat` takes a `dim`.",
    ),
    mistakes=[
        Mistake(
            "marian-table-interleaved",
            "This is the paper's table, in which sines and cosines take turns. The published "
            "weights expect all of the sines first.",
            "Gather the even columns into the left half, and the odd ones into the right.",
            code=[{"torch.cat([sines, cosines], dim=1)": "table"}],
        ),
        Mistake(
            "pe-sin-cos-swapped",
            "Your halves are swapped: the cosines are on the left.",
            "Row 0 should start with zeros, because sin(0) = 0, and end with ones.",
            code=[{"[sines, cosines]": "[cosines, sines]"}],
        ),
        Mistake(
            "marian-table-joined-by-rows",
            "You put the cosines under the sines. They belong beside them.",
            "`torch.cat` joins along axis 0 unless you say otherwise.",
            code=[{"dim=1": "dim=0"}],
        ),
        Mistake(
            "marian-table-rows-picked",
            "You pick out every second row, but a row is a position. The sines are columns.",
            "The slice belongs in the index's second place.",
            code=[{HALVES: "table[0::2], table[1::2]", "dim=1": f"dim={axis}"} for axis in (0, 1)],
        ),
    ],
)
