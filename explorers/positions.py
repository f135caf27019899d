"""The sinusoid table, one column's wave, and similarity against distance."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from explorers.controls import Control, Slider
from explorers.explorer import Explorer, View
from explorers.student import Student
from figures import column, grid, lines, row
from figures.picture import slot
from figures.svg import number


def explore_positions(
    sinusoidal_table: Callable[..., Tensor] | None = None, *, length: int = 64, d_model: int = 64
) -> Explorer:
    """Click a cell of the table, for its position's row and its column's wave."""
    if d_model % 2:
        raise ValueError(f"d_model must be even, since sines and cosines pair up, not {d_model}.")
    start = {"position": length // 4, "column": d_model // 16 * 2}
    student = Student(sinusoidal_table=sinusoidal_table)
    return PositionExplorer(student, length=length, d_model=d_model, **start)


class PositionExplorer(Explorer):
    name = "positions"

    def controls(self) -> list[Control]:
        return [
            Slider("length", "Length", [4, 8, 16, 32, 64, 128, 256, 512]),
            Slider("d_model", "d_model", [4, 8, 16, 32, 64, 128, 256, 512]),
            Slider("position", "Position", range(self.settings["length"])),
            Slider("column", "Column", range(self.settings["d_model"])),
        ]

    def changed(self, name: str) -> None:
        now = self.settings
        now["d_model"] -= now["d_model"] % 2
        now["position"] = min(now["position"], now["length"] - 1)
        now["column"] = min(now["column"], now["d_model"] - 1)

    def point(self, name: str, *place: str) -> None:
        self.settings["position"], self.settings["column"] = map(int, place)
        self.changed(name)

    def draw(self) -> View:
        length, d_model = self.settings["length"], self.settings["d_model"]
        position, index = self.settings["position"], self.settings["column"]
        table = self.student.call("sinusoidal_table", length, d_model)
        value = table[position, index].item()
        similarity = torch.cosine_similarity(table, table[position])  # (length,)
        picture = grid(
            table,
            range(length),
            range(d_model),
            title=f"The table, {tuple(table.shape)}",
            row_axis="position",
            column_axis="column",
            outlined=[(position, index)],
            compact=max(length, d_model) > 8,
            size=(460, 280),
            digits=2,
            limit=1,
            name="table",
            clickable=True,
        )
        wave = lines(
            {"value": table[:, index]},
            title=f"Column {index}, against position",
            points={"": (position, value)} if math.isfinite(value) else None,
            size=(440, 110),
        )
        nearness = lines(
            {"cosine": similarity},
            torch.arange(length) - position,
            title=f"Cosine with row {position}, against distance from it",
            size=(440, 110),
        )
        plots = slot(column(wave, nearness), 520)
        return View(row(picture, plots, gap=30), self._note(value, similarity))

    def _note(self, value: float, similarity: Tensor) -> str:
        position, index, d_model = (self.settings[n] for n in ("position", "column", "d_model"))
        wave, even = (math.cos if index % 2 else math.sin), index - index % 2
        slowness = 10000 ** (even / d_model)
        neighbour = position - 1 if position else 1
        return (
            f"Row {position}, column {index} holds {number(value, 3)}. The rule gives "
            f"{wave.__name__}({position} / 10000^({even}/{d_model})) = "
            f"{number(wave(position / slowness), 3)}, a wave that repeats every "
            f"{2 * math.pi * slowness:,.1f} positions. Rows {position} and {neighbour} have the "
            f"cosine {number(similarity[neighbour].item(), 3)}."
        )
