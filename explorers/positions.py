"""The sinusoid table, one column's wave, and similarity against distance."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from explorers.controls import Control, Slider
from explorers.explorer import Explorer, View
from explorers.fitting import note_of, plural
from explorers.student import Student
from figures import Picture, column, grid, row
from figures.large import unit_plot
from figures.picture import titled
from figures.svg import number

TABLE = (512, 240)  # in units
MOST_COLUMNS = 256  # that the table's width can tell apart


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
        position, index = map(int, place)
        index = {"even": 2 * index, "odd": 2 * index + 1}.get(name, index)
        self.settings.update(position=position, column=index)
        self.changed(name)

    def draw(self) -> View:
        length, d_model = self.settings["length"], self.settings["d_model"]
        position, index = self.settings["position"], self.settings["column"]
        table = self.student.call("sinusoidal_table", length, d_model)
        value = table[position, index].item()
        similarity = torch.cosine_similarity(table, table[position])  # (length,)
        wave = unit_plot(table[:, index].tolist(), 0, position, f"Column {index}, against position")
        title = f"Cosine with row {position}, against distance from it"
        plots = column(wave, unit_plot(similarity.tolist(), -position, position, title))
        picture = row(self._table(table), plots, gap=20, level=False)
        return View(picture, self._note(value, similarity))

    def _table(self, table: Tensor) -> Picture:
        length, d_model = table.shape
        position, index = self.settings["position"], self.settings["column"]
        wrong = self.student.differs.get("sinusoidal_table", torch.zeros(1, 1, dtype=torch.bool))
        title = f"The table, {tuple(table.shape)}"
        look: dict[str, Any] = {"digits": 2, "limit": 1, "large": True, "clickable": True}
        if d_model <= MOST_COLUMNS:
            has_numbers = max(length, d_model) <= 8 and not (table.abs() >= 10).any()
            return grid(
                table,
                range(length),
                range(d_model),
                title=title,
                row_axis="position",
                column_axis="column",
                outlined=[(position, index)],
                marked=wrong if has_numbers else [],  # paint would hide the student's pattern
                compact=not has_numbers,
                size=TABLE,
                name="table",
                **look,
            )
        # Neighbouring columns must share a pixel, and the mean of a sine and a cosine is neither.
        even, odd = (
            grid(
                table[:, first::2],
                [""] * length if first else range(length),
                range(first, d_model, 2),
                row_axis="" if first else "position",
                column_axis=f"{name} columns",
                outlined=[(position, index // 2)] if index % 2 == first else [],
                compact=True,
                size=(TABLE[0] / 2 - 6, TABLE[1] - 30),
                name=name,
                **look,
            )
            for first, name in enumerate(("even", "odd"))
        )
        return titled(row(even, odd, gap=2), title, large=True)

    def _note(self, value: float, similarity: Tensor) -> str:
        position, index, d_model = (self.settings[n] for n in ("position", "column", "d_model"))
        wave, even = (math.cos if index % 2 else math.sin), index - index % 2
        slowness = 10000 ** (even / d_model)
        neighbour = position - 1 if position else 1
        held = f"Row {position}, column {index} holds {number(value, 3)}."
        rule = (
            f"The rule gives {wave.__name__}({position} / 10000^({even}/{d_model})) = "
            f"{number(wave(position / slowness), 3)}"
        )
        if (wrong := self.student.differs.get("sinusoidal_table")) is not None:
            first = "row {}, column {}".format(
                *divmod(int(wrong.flatten().byte().argmax()), d_model)
            )
            blame = f"Your table is wrong in {plural(int(wrong.sum()), 'cell')}, first at {first}."
            return note_of(self.student, blame, held, f"{rule}.")
        return note_of(
            self.student,
            held,
            f"{rule}, a wave that repeats every {2 * math.pi * slowness:,.1f} positions.",
            f"Rows {position} and {neighbour} have the cosine "
            f"{number(similarity[neighbour].item(), 3)}.",
        )
