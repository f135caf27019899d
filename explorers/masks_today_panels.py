"""The picture of `explore_masks_today`: positions, a mask, a head's weights, and the losses."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor

from explorers.fitting import first_that_fits
from explorers.mask_panels import Cell
from figures import Picture, grid
from figures.large import large_row
from figures.picture import shortened

MOST_WITH_NUMBERS = 10  # tokens
WIDEST_WORD = 72
HEAT_MAP = 240


@dataclass
class Panels:
    tables: dict[str, Tensor]  # positions (time, 1); mask and weights (query, key)
    flagged: dict[str, Tensor]
    words: list[str]
    outlined: list[Cell]
    losses: dict[str, list[float]]  # for each row of that table, a number for each text
    moved: list[bool]  # for each text, whether its logits are not the right ones

    def picture(self) -> Picture:
        """A longer text loses the numbers of its weights, and then all of them."""
        numbered = [("positions", "mask", "weights"), ("positions", "mask"), ()]
        layouts = numbered if len(self.words) <= MOST_WITH_NUMBERS else numbered[-1:]
        return first_that_fits(
            large_row(*(self._panel(n, n in names) for n in self.tables), self._losses(), gap=10)
            for names in layouts
        )

    def _panel(self, name: str, has_numbers: bool) -> Picture:
        words = [shortened(word, WIDEST_WORD) for word in self.words]
        square = {"outlined": self.outlined, "clickable": True, "size": (HEAT_MAP, HEAT_MAP)}
        square["columns"] = words if has_numbers else None
        looks: dict[str, dict[str, Any]] = {
            "positions": {"rows": words, "columns": [""], "size": (40, HEAT_MAP)},
            "mask": {"colour": "yellow", **square},
            "weights": {"colour": "green", "digits": 2, "limit": 1, **square},
        }
        return grid(
            self.tables[name],
            title=name,
            marked=self.flagged[name],
            compact=not has_numbers,
            large=True,
            name=name,
            **looks[name],
        )

    def _losses(self) -> Picture:
        return grid(
            list(self.losses.values()),
            list(self.losses),
            [f"text {index + 1}" for index in range(len(self.moved))],
            marked=[(len(self.losses) - 1, text) for text, moved in enumerate(self.moved) if moved],
            digits=3,
            limit=1e9,  # no colour: losses and logits have different scales
            widths=[72] * len(self.moved),
            large=True,
            name="losses",
        )
