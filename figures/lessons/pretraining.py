"""Figures for lesson 17: pretraining."""

import math
from statistics import fmean

import torch

from figures import Picture, column, decoder_only, flow, grid, lines, row
from figures.spelling import spelt
from reference import adamw_step, windows

WORDS = ["The", "train", "left", "the", "station", "at", "six", "today"]


def the_whole_model() -> Picture:
    """Training changes every box."""
    return decoder_only.diagram(lit=decoder_only.BOXES)


def a_text_in_windows() -> Picture:
    """Two windows of three tokens, and a last token that no window uses."""
    inputs, labels = (
        [[WORDS[place] for place in window] for window in places.tolist()]
        for places in windows(torch.arange(len(WORDS)), context=3, stride=3)
    )
    return column(
        grid([WORDS], columns=range(len(WORDS)), title="the text", hatched=[(0, 7)]),
        "-> context = 3, stride = 3",
        row(
            grid(inputs, ["starts at 0", "starts at 3"], title="inputs"),
            grid(labels, title="labels", colour="green"),
            gap=30,
        ),
    )


def descent(adam: bool, steps: int = 90, lr: float = 0.03) -> torch.Tensor:
    """The weights a and b at each step, as (steps + 1, 2), for the loss 10 a² + 0.01 b²."""
    path, mean, square = [torch.ones(2)], torch.zeros(2), torch.zeros(2)
    for step in range(1, steps + 1):
        weight, grad = path[-1], torch.tensor([20, 0.02]) * path[-1]
        if adam:
            weight, mean, square = adamw_step(weight, grad, mean, square, step, lr, weight_decay=0)
        path.append(weight if adam else weight - lr * grad)
    return torch.stack(path)


def one_rate_for_all() -> Picture:
    """Two weights whose gradients differ a thousand times, under each optimiser."""
    panels = (
        lines(
            dict(zip("ab", descent(adam).T, strict=True)),
            title=title,
            x_axis="step",
            y_axis="weight",
            size=(260, 170),
        )
        for title, adam in (("gradient descent", False), ("Adam", True))
    )
    return row(*panels, gap=30, caption="loss = 10 a² + 0.01 b², which is lowest at a = b = 0")


def uneven_groups() -> Picture:
    """Made-up losses of a batch whose second group is short."""
    first, second = [[1.0, 2.0, 1.0], [0.5, 0.5, 1.0]], [[4.0, 4.0, None]]
    panels = []
    for title, losses in (("group 1", first), ("group 2", second)):
        counted = [loss for line in losses for loss in line if loss is not None]
        ignored = [[loss is None for loss in line] for line in losses]
        caption = f"sum {sum(counted):g}, count {len(counted)}, mean {fmean(counted):g}"
        panels.append(
            grid(losses, title=title, caption=caption, hatched=ignored, digits=1, limit=4)
        )
    return row(*panels, gap=50, level=False, title="each label's loss, with rows = 2")


def two_tokenisers() -> Picture:
    """Made-up probabilities that give one text the same bits, in two tokens or in four."""
    cuts = {
        "long tokens": {"The": 1 / 16, " train": 1 / 32},
        "short tokens": {"Th": 1 / 8, "e": 1 / 2, " tr": 1 / 8, "ain": 1 / 4},
    }
    panels = []
    for title, chances in cuts.items():
        bits = [-math.log2(chance) for chance in chances.values()]
        sizes = [len(token) for token in chances]
        table = [[f"1/{1 / chance:g}" for chance in chances.values()]]
        table += [[f"{number:g}" for number in numbers] for numbers in (bits, sizes)]
        names = [spelt(token.encode()) for token in chances]
        caption = f"{fmean(bits):g} bits a token\n{sum(bits) / sum(sizes):g} bit per byte"
        rows = ["probability", "bits", "bytes"]
        panels.append(grid(table, rows, names, title=title, caption=caption))
    return row(*panels, gap=50)


def one_step() -> Picture:
    """Where each exercise works in the training loop."""
    return flow(
        ["token ids", "windows", "a random\nbatch", "accumulate", "adamw_step"],
        ["(tokens,)", "(windows, context)", "(batch, context)", "gradients", "new weights"],
        colours=[None, "blue", "grey", "purple", "green"],
        skips=[(4, 2)],
    )
