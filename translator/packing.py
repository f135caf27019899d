"""Training batches of one fixed shape, with several sentences side by side in each row.

Padding a batch to its longest sentence wastes work, and gives every batch a shape of its own. Here
rows are filled with whole sentences, each counting its positions from 0, and masks keep them apart.
"""

import math
from array import array
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from translator.tokenizers import PAD_ID

NARROWEST = 32  # attention's cost grows with a row's width, and the gaps' share falls with it
FILL = 0.97  # how full the rows are planned to be


class Sentences(NamedTuple):
    """The ids of many sentences, end to end."""

    ids: np.ndarray
    lengths: np.ndarray

    @classmethod
    def of(cls, sentences: Iterable[list[int]]) -> "Sentences":
        ids, lengths = array("i"), array("q")
        for sentence in sentences:
            ids.extend(sentence)
            lengths.append(len(sentence))
        return cls(np.array(ids), np.array(lengths))

    def select(self, wanted: np.ndarray) -> "Sentences":
        """The sentences where `wanted` is true."""
        return Sentences(self.ids[wanted.repeat(self.lengths)], self.lengths[wanted])


class Batch(NamedTuple):
    """Each side is (rows, 2, width): the ids, and each one's position in its sentence."""

    source: Tensor
    labels: Tensor


def pack(
    source: Sentences,
    labels: Sentences,
    tokens: int,
    rng: np.random.Generator,
    device: torch.device,
) -> list[Batch]:
    """Every pair once, in shuffled batches with room for about `tokens` labels each."""
    lengths = np.stack([source.lengths, labels.lengths], axis=1)  # (pairs, 2)
    mean = lengths.mean(axis=0)
    width = max(NARROWEST, 8 * round(mean[1] * 2.5 / 8))
    widths = np.array([4 * math.ceil(width * mean[0] / mean[1] / 4 - 0.25) or 4, width])
    # A pair that is too long for these rows goes into rows 2, 4 or 8 times as wide.
    doublings = np.ceil(np.log2((lengths / widths).max(axis=1))).clip(min=0).astype(int)
    batches = []
    for doubling in np.unique(doublings):
        members = rng.permutation(np.flatnonzero(doublings == doubling))
        shape = widths << doubling
        rows, offsets = place(lengths[members], shape)
        rows = rng.permutation(rows.max() + 1)[rows]
        height = min(max(1, round(tokens / shape[1])), len(members))
        count = math.ceil((rows.max() + 1) / height) * height
        sides = [
            lay_out(side, members, rows, offsets[:, i], (count, shape[i])).to(device).split(height)
            for i, side in enumerate((source, labels))
        ]
        batches += [Batch(*pair) for pair in zip(*sides, strict=True)]
    return [batches[index] for index in rng.permutation(len(batches))]


def place(lengths: np.ndarray, widths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's row and its two offsets. Pairs are dealt like cards: longest to emptiest."""
    rows, offsets = np.zeros(len(lengths), dtype=np.int64), np.zeros_like(lengths)
    waiting = np.argsort(-(lengths / widths).max(axis=1), kind="stable")
    opened = 0
    while len(waiting):
        count = min(len(waiting), math.ceil((lengths[waiting].sum(axis=0) / widths).max() / FILL))
        used = np.zeros((count, 2), dtype=np.int64)
        refused = []
        for start in range(0, len(waiting), count):
            pairs = waiting[start : start + count]
            emptiest = np.argsort((used / widths).max(axis=1), kind="stable")[: len(pairs)]
            fits = (used[emptiest] + lengths[pairs] <= widths).all(axis=1)
            taken, into = pairs[fits], emptiest[fits]
            rows[taken], offsets[taken] = opened + into, used[into]
            used[into] += lengths[taken]
            refused.append(pairs[~fits])
        waiting = np.concatenate(refused)
        opened += count
    return rows, offsets


def lay_out(
    side: Sentences,
    members: np.ndarray,
    rows: np.ndarray,
    offsets: np.ndarray,
    shape: tuple[int, int],
) -> Tensor:
    """Write the member sentences into their rows: (rows, 2, width)."""
    lengths = side.lengths[members]
    starts = (side.lengths.cumsum() - side.lengths)[members]
    positions = np.arange(lengths.sum()) - (lengths.cumsum() - lengths).repeat(lengths)
    row, column = rows.repeat(lengths), offsets.repeat(lengths) + positions
    grid = np.zeros((shape[0], 2, shape[1]), dtype=np.int32)
    grid[:, 0] = PAD_ID
    grid[row, 0, column] = side.ids[starts.repeat(lengths) + positions]
    grid[row, 1, column] = positions
    return torch.from_numpy(grid)
