"""Figures for lesson 13: break it."""

import textwrap
from collections.abc import Collection, Mapping, Sequence

from figures import Picture, bars, column, grid, lines, row
from figures.picture import label, titled
from translator.ablations import REMOVABLE

INPUTS = ["<start>", "hum", "dost", "hain"]
SMOOTHING = 20  # steps that one point of a curve is the mean of
NONE_TRAINED = "No model has been trained yet. Run the training cell first."


def naming_the_missing(picture: Picture, shown: Collection[str]) -> Picture:
    """The picture, with a caption that names the models which it lacks, if any."""
    missing = [removed for removed in REMOVABLE if removed not in shown]
    if not missing:
        return picture
    words = f"Only {len(shown)} of {len(REMOVABLE)} models were trained. Missing: "
    words += f"{', '.join(missing)}."
    whole = titled(picture, caption=textwrap.fill(words, 70))
    return Picture(whole.body, whole.width, whole.height, f"{picture.alt} {words}")


def loss_curves(losses: Mapping[str, Sequence[float]]) -> Picture:
    """Each model's training loss, on a logarithmic axis."""
    if not losses:
        return label(NONE_TRAINED)

    def smoothed(values: Sequence[float]) -> tuple[list[float], list[float]]:
        starts = range(0, len(values) - SMOOTHING + 1, SMOOTHING)
        means = [sum(values[start : start + SMOOTHING]) / SMOOTHING for start in starts]
        return [start + SMOOTHING / 2 for start in starts], means

    curves = lines(
        {name: smoothed(values) for name, values in losses.items()},
        title="Training loss, by what was removed",
        x_axis="step",
        y_axis="loss (logarithmic)",
        log_y=True,
        size=(520, 300),
    )
    return naming_the_missing(curves, losses)


def translations(pairs: Mapping[str, str], written: Mapping[str, Sequence[str]]) -> Picture:
    """What each model writes for each English sentence. A wrong translation is marked."""
    if not written:
        return label(NONE_TRAINED)
    longest = max(map(len, pairs.values()))
    cells = [
        [textwrap.shorten(text, longest, placeholder=" ...") or "(only <end>)" for text in texts]
        for texts in written.values()
    ]
    wrong = [
        [text != right for text, right in zip(texts, pairs.values(), strict=True)]
        for texts in written.values()
    ]
    table = grid(
        cells,
        list(written),
        list(pairs),
        title="Translations, by what was removed",
        caption="A red frame marks a wrong one.",
        marked=wrong,
    )
    return naming_the_missing(table, written)


def scoreboard(scores: Mapping[str, tuple[float, float]]) -> Picture:
    """Each model's validation loss and share of exact translations, lowest loss first."""
    if not scores:
        return label(NONE_TRAINED)
    names = sorted(scores, key=lambda name: scores[name][0])
    losses = {name: scores[name][0] for name in names}
    exact = {name: 100 * scores[name][1] for name in names}
    board = row(
        bars(losses, title="Validation loss, lowest first", digits=4, colour="orange", width=180),
        bars(exact, title="Translated exactly (%)", digits=1, limit=100, colour="green", width=180),
        gap=36,
    )
    return naming_the_missing(board, scores)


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

    return row(moves("correct", []), moves("one cell of the mask is open", [(1, 2)]), gap=28)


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
