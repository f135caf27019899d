"""The mask explorer's picture: as many of its steps, with their numbers, as a stage holds."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import torch
from torch import Tensor

from explorers.fitting import first_that_fits
from figures import Picture, column, grid, label
from figures.large import large_row
from figures.picture import STAGE_TEXT
from figures.svg import number

Cell = tuple[int, int]

HEAT_MAP = (210, 210)


@dataclass
class MaskPanels:
    tables: dict[str, Tensor]  # scores, mask, sum and weights, each (query, key)
    flagged: dict[str, Tensor]
    words: list[str]
    multiplies: bool
    chosen: Cell | None
    flipped: list[Cell]

    def picture(self) -> Picture:
        arithmetic = label(self._arithmetic(), STAGE_TEXT)
        return first_that_fits(
            column(large_row(*parts, gap=4), arithmetic, gap=8) for parts in self._layouts()
        )

    def _layouts(self) -> Iterator[list[Picture | str]]:
        """A longer sentence loses the sum, then the scores, and then its numbers."""
        length, sign, panel = len(self.words), "×" if self.multiplies else "+", cache(self._panel)
        if length <= 8:
            ending: list[Picture | str] = [panel("weights"), "->", self._output_panel()]
            if length <= 6:
                start: list[Picture | str] = [panel("scores", True), sign, panel("mask")]
                if length <= 4:
                    yield [*start, "=", panel("sum"), "-> softmax", *ending]
                yield [*start, "-> softmax", *ending]
            yield [panel("mask", True), f"-> {sign} scores,\nsoftmax", *ending]
        scores, mask, total, weights = (panel(n, n == "scores", True) for n in self.tables)
        yield [scores, sign, mask, "=", total, "-> softmax", weights]

    def _panel(self, name: str, is_first: bool = False, compact: bool = False) -> Picture:
        length = len(self.words)
        words = self.words if length <= 8 and not compact else None
        looks: dict[str, dict[str, Any]] = {
            "mask": {"colour": "yellow"},
            "weights": {"colour": "green", "digits": 2, "limit": min(1, 8 / length)},
        }
        picture = grid(
            self.tables[name],
            words if is_first else [""] * length if compact else None,
            words,
            title="product" if name == "sum" and self.multiplies else name,
            row_axis="query" if is_first else "",
            column_axis="key",
            marked=self.flagged.get(name, []),
            outlined=[*self.flipped * (name == "mask"), *filter(None, [self.chosen])],
            compact=compact,
            size=HEAT_MAP,
            large=True,
            name=name,
            clickable=True,
            **looks.get(name, {"digits": 1, "limit": 3}),
        )
        # The last slanted label may reach over the sign that follows.
        return replace(picture, width=picture.width - 10) if words else picture

    def _output(self) -> Tensor:
        values = 10.0 * torch.arange(1, len(self.words) + 1)[:, None]  # (key, 1)
        return self.tables["weights"] @ values  # (query, 1)

    def _output_panel(self) -> Picture:
        look: dict[str, Any] = {"digits": 1, "colour": "purple", "large": True}
        return grid(self._output(), title="output", name="output", **look)

    def _arithmetic(self) -> str:
        """The chosen cell's numbers, which the panels may be too small to hold."""
        if self.chosen is None:
            return "A row’s output is its weights @ the values 10, 20, 30, …"
        score, mask, total, weight = (table[self.chosen].item() for table in self.tables.values())
        query, key = (self.words[index] for index in self.chosen)
        return (
            f"Query “{query}”, key “{key}”: {number(score, 1)} {'×' if self.multiplies else '+'} "
            f"{number(mask, 0)} = {number(total, 1)}, weight {number(weight, 3)}. "
            f"The row’s output: {number(self._output()[self.chosen[0]].item(), 1)}."
        )
