"""Figures for lesson 03: positional encoding."""

import torch

from figures import Picture, column, grid, lines, row
from figures.picture import titled
from figures.style import PANEL, RULE, hue
from figures.svg import Point, arrow, element, text
from reference import sinusoidal_table

VECTORS = {
    "dog": [2.0, 0.0, -1.0, 1.0],
    "bites": [0.0, 1.0, 2.0, -1.0],
    "man": [-1.0, 2.0, 0.0, 1.0],
}


def order_is_lost() -> Picture:
    """The same rows in another order have the same sum."""

    def summed(sentence: str) -> Picture:
        words = sentence.split()
        rows = torch.tensor([VECTORS[word] for word in words])
        return column(
            grid(rows, words, title=sentence, limit=3), "-> add up", grid(rows.sum(0), limit=3)
        )

    return row(summed("dog bites man"), summed("man bites dog"), gap=70)


def two_hands() -> Picture:
    """Each pair of columns is the tip of a clock's hand."""
    table = sinusoidal_table(501, 4)

    def hand(pair: int, positions: list[int], title: str) -> Picture:
        radius, centre = 90, 125

        def tip(at: int, length: float) -> Point:
            sine, cosine = table[at, 2 * pair : 2 * pair + 2].tolist()
            return centre + length * sine, centre - length * cosine

        body = element("circle", cx=centre, cy=centre, r=radius, fill=PANEL, stroke=RULE)
        for at in positions:
            body += arrow([(centre, centre), tip(at, radius)], hue("blue"), 2.6)
            body += text(*tip(at, radius + 20), at)
        dial = Picture(body, 2 * centre, 2 * centre, f"A dial: {title}.")
        caption = f"across: the sine, column {2 * pair}\nup: the cosine, column {2 * pair + 1}"
        return titled(dial, title, caption)

    return row(
        hand(0, [0, 1, 2, 3, 4, 5], "the fast hand, at positions 0 to 5"),
        hand(1, [0, 100, 200, 300, 400, 500], "the slow hand, at positions 0 to 500"),
        gap=40,
    )


def a_small_table() -> Picture:
    """Four positions, four columns."""
    return grid(
        sinusoidal_table(4, 4),
        range(4),
        ["sin(p)", "cos(p)", "sin(p/100)", "cos(p/100)"],
        row_axis="position p",
        outlined=[(2, j) for j in range(4)],
        title="d_model = 4",
    )


def a_large_table() -> Picture:
    """The waves slow down from left to right."""
    table = sinusoidal_table(100, 512)
    waves = {f"column {index}": table[:, index] for index in (64, 160, 256)}
    return column(
        grid(
            table, row_axis="position", column_axis="column", size=(640, 200), title="d_model = 512"
        ),
        lines(waves, x_axis="position", size=(520, 130), title="three of its columns"),
    )


def added_not_joined() -> Picture:
    """The position's row is added to the word's."""
    words, table = torch.tensor(list(VECTORS.values())), sinusoidal_table(3, 4)
    return row(
        grid(words, list(VECTORS), title="what", limit=3),
        "+",
        grid(table, range(3), title="where", limit=3),
        "=",
        grid(words + table, title="both, in the same width", limit=3),
    )
