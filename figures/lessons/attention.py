"""Figures for lesson 04: attention."""

from functools import partial

import torch

from figures import Picture, alignment, bars, grid, row, scatter
from figures.grids import query_by_key
from reference import attention, attention_scores, softmax

WORDS = ["walk", "by", "river", "bank"]
QUERY = torch.tensor([[1.0, 1, 0, 0], [0, 0, 2, 2], [0, 2, 1, 0], [2, 0, 2, 0]])
KEY = torch.tensor([[1.0, 0, 0, 1], [0, 1, 0, 0], [2, 0, 1, 0], [0, 1, 1, 0]])
VALUE = torch.tensor([[0.0, 1], [0, 0], [0, 4], [2, 2]])
SENSES = ["money", "water"]


def _bank_row(width: int) -> list[tuple[int, int]]:
    return [(3, index) for index in range(width)]


def two_apples() -> Picture:
    """The mean with its neighbour moves a word towards the sense that is meant."""
    points = {
        "apple": (2, 2),
        "pie": (4, 0),
        "iphone": (0, 4),
        "by pie": (3, 1),
        "by iphone": (1, 3),
    }
    return scatter(
        points,
        links=[(0, 3), (0, 4)],
        colours=["orange", "blue", "blue", "green", "green"],
        x_axis="food",
        y_axis="technology",
        size=(560, 220),
        caption="Green: the mean of apple and the word that it stands by.",
    )


def query_key_value() -> Picture:
    """Three vectors for each word."""
    vectors = partial(grid, rows=WORDS, limit=4)
    return row(
        vectors(QUERY, title="Q: queries", caption="what I look for", outlined=_bank_row(4)),
        vectors(KEY, title="K: keys", caption="what I can be found by", colour="purple"),
        grid(VALUE, WORDS, SENSES, title="V: values", caption="what I give", colour="orange"),
        gap=36,
    )


def bank_looks_around() -> Picture:
    """One query's weights."""
    weights = attention(QUERY, KEY, VALUE)[1][3].tolist()
    return alignment(
        WORDS,
        WORDS,
        [(3, index, weight) for index, weight in enumerate(weights)],
        top_label="query",
        bottom_label="key",
        glosses=[f"{weight:.2f}" for weight in weights],
        colours=("blue", "purple"),
    )


def every_row_at_once() -> Picture:
    """Scores, weights and output for the whole sentence."""
    output, weights = attention(QUERY, KEY, VALUE)
    scores = attention_scores(QUERY, KEY)
    table = partial(query_by_key, rows=WORDS, columns=WORDS, outlined=_bank_row(4))
    return row(
        table(scores, title="scores", digits=1),
        "-> softmax",
        table(weights, title="weights", colour="green", limit=1),
        "-> mix\nvalues",
        grid(output, None, SENSES, title="output", outlined=_bank_row(2), colour="orange"),
        gap=8,
    )


def saturation() -> Picture:
    """Scores of a typical size for a width of 64, before and after scaling."""
    dots = torch.tensor([12.0, 4, 0, -8])

    def weights(scores: torch.Tensor, title: str) -> Picture:
        labels = [f"score {score:g}" for score in scores.tolist()]
        return bars(softmax(scores, dim=-1), labels, title=title, digits=4, limit=1, colour="green")

    return row(
        weights(dots, "weights, unscaled"),
        weights(dots / 8, "weights, after dividing by 8"),
        gap=40,
    )
