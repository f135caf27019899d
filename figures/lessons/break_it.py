"""Figures for lesson 13: break it."""

import textwrap
from collections.abc import Mapping, Sequence

from figures import Picture, bars, column, grid, lines, row

INPUTS = ["<start>", "hum", "dost", "hain"]
SMOOTHING = 20  # steps that one point of a curve is the mean of


def loss_curves(losses: Mapping[str, Sequence[float]]) -> Picture:
    """Each model's training loss, on a logarithmic axis."""

    def smoothed(values: Sequence[float]) -> tuple[list[float], list[float]]:
        starts = range(0, len(values) - SMOOTHING + 1, SMOOTHING)
        means = [sum(values[start : start + SMOOTHING]) / SMOOTHING for start in starts]
        return [start + SMOOTHING / 2 for start in starts], means

    return lines(
        {name: smoothed(values) for name, values in losses.items()},
        title="Training loss, by what was removed",
        x_axis="step",
        y_axis="loss (logarithmic)",
        log_y=True,
        size=(520, 300),
    )


def translations(pairs: Mapping[str, str], written: Mapping[str, Sequence[str]]) -> Picture:
    """What each model writes for each English sentence. A wrong translation is marked."""
    longest = max(map(len, pairs.values()))
    cells = [
        [textwrap.shorten(text, longest, placeholder=" ...") or "(only <end>)" for text in texts]
        for texts in written.values()
    ]
    wrong = [
        [text != right for text, right in zip(texts, pairs.values(), strict=True)]
        for texts in written.values()
    ]
    return grid(
        cells,
        list(written),
        list(pairs),
        title="Translations, by what was removed",
        caption="A red frame marks a wrong one.",
        marked=wrong,
    )


def scoreboard(scores: Mapping[str, tuple[float, float]]) -> Picture:
    """Each model's held-out loss and share of exact translations, from the lowest loss down."""
    names = sorted(scores, key=lambda name: scores[name][0])
    losses = {name: scores[name][0] for name in names}
    exact = {name: 100 * scores[name][1] for name in names}
    return row(
        bars(losses, title="Held-out loss, lowest first", digits=4, colour="orange", width=180),
        bars(exact, title="Translated exactly (%)", digits=1, limit=100, colour="green", width=180),
        gap=36,
    )


def what_may_move() -> Picture:
    """Which logits move when one input token is changed, laid out like a mask."""

    def moves(title: str, leaks: list[tuple[int, int]]) -> Picture:
        cells = [
            ["moves" if changed <= at or (at, changed) in leaks else "" for changed in range(4)]
            for at in range(4)
        ]
        return grid(
            cells,
            INPUTS,
            INPUTS,
            title=title,
            marked=leaks,
            row_axis="logits at",
            column_axis="changed token",
        )

    return row(moves("sound", []), moves("one cell of the mask is open", [(1, 2)]), gap=28)


def two_runs() -> Picture:
    """A change that must not matter, and one that must."""
    source = grid([["We", "are", "friends"]], colour="green")
    padded = grid([["We", "are", "friends", "<pad>"]], colour="green", hatched=[(0, 3)])
    other = grid([["She", "went", "home"]], colour="orange")
    return column(
        row(source, "against", padded, title="The logits must stay the same"),
        row(source, "against", other, title="The logits must change"),
        gap=24,
    )
