"""Figures for lesson 10: training."""

import math

from figures import Picture, bars, column, flow, grid, lines, row
from reference import learning_rate

STEPS = ["step 0", "step 1", "step 2", "step 3"]  # as the teacher forcing explorer counts them


def two_ways_to_feed() -> Picture:
    """One made-up mistake, under free running and under teacher forcing."""
    rows = ["reads", "guesses", "label"]
    labels = ["hum", "dost", "hain", "<end>"]
    free = [["<start>", "main", "dost", "hoon"], ["main", "dost", "hoon", "<end>"], labels]
    forced = [["<start>", *labels[:-1]], ["main", *labels[1:]], labels]
    return row(
        grid(
            free,
            rows,
            STEPS,
            title="fed its own guesses",
            caption="four passes, and one mistake causes another",
            marked=[(1, 0), (0, 1), (1, 2), (0, 3)],
            colour="orange",
        ),
        grid(
            forced,
            rows,
            STEPS,
            title="fed the true tokens",
            caption="one pass, and the mistake goes no further",
            marked=[(1, 0)],
        ),
        gap=40,
    )


def the_price_of_doubt() -> Picture:
    """The loss of one token, against the probability that the model gave it."""
    chances = [n / 200 for n in range(2, 201)]
    return lines(
        {"loss": [-math.log(p) for p in chances]},
        chances,
        x_axis="probability given to the label",
        y_axis="loss",
        points={f"{-math.log(p):.2f}": (p, -math.log(p)) for p in (0.1, 0.5, 0.9)},
    )


def real_tokens_only() -> Picture:
    """A padded batch, with a loss for each of its real tokens."""
    padding = [(1, 2), (1, 3)]
    labels = [["hum", "dost", "hain", "<end>"], ["haan", "<end>", "<pad>", "<pad>"]]
    losses = [[0.4, 1.2, 0.2, 0.2], [3.0, 1.0, None, None]]
    return row(
        grid(labels, title="labels", hatched=padding),
        grid(losses, title="each token's loss", hatched=padding, digits=1, colour="orange"),
        "-> mean",
        "6.0 / 6 = 1.0",
        gap=22,
    )


def a_smoothed_label() -> Picture:
    """What the model is asked for, without smoothing and with it."""
    words, smoothing = ["hum", "dost", "hain", "<end>"], 0.1
    hard = [float(word == "dost") for word in words]
    soft = [(1 - smoothing) * share + smoothing / len(words) for share in hard]
    return row(
        bars(hard, words, title="no smoothing", limit=1, digits=3, width=180),
        bars(soft, words, title="smoothing = 0.1", limit=1, digits=3, width=180),
        gap=40,
    )


def the_schedule() -> Picture:
    """The paper's learning rate."""
    steps = [1, *range(200, 40_001, 200)]
    return lines(
        {"rate": [1000 * learning_rate(step, 512, 4000) for step in steps]},
        steps,
        title="d_model = 512, warmup = 4000",
        x_axis="step",
        y_axis="learning rate × 1000",
        points={"end of warm-up": (4000, 1000 * learning_rate(4000, 512, 4000))},
        size=(560, 220),
    )


def one_step() -> Picture:
    """From a batch to new weights."""
    return column(
        flow(
            ["labels", "shift", "model, with\nthe source", "loss, against\nthe labels"],
            ["(batch, time)", "(batch, time)", "(batch, time, vocab)", "one number"],
            colours=[None, "grey", "blue", "orange"],
            title="forward",
        ),
        flow(
            ["loss", "a gradient for\neach weight", "clip", "the optimiser\nmoves each weight"],
            colours=[None, "purple", "purple", "green"],
            title="backward",
        ),
        gap=22,
    )
