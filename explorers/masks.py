"""Scores + mask -> softmax -> output, with every cell of the mask under the hand."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor

import reference
from explorers.controls import Choice, Control, Slider
from explorers.explorer import Explorer, View
from explorers.student import Student
from figures import Picture, grid, row
from figures.svg import number

WORDS = ["<start>", "hum", "dost", "hain", "aur", "saath", "rahte", "hain"]
LENGTHS = [2, 3, 4, 5, 6, 7, 8, 16, 32, 64, 128, 256, 512]
PRESETS = {"causal": "causal", "padding": "padding", "both": "both"}
KINDS = {"none": "none", "zeros": "zeros", "large": "−1e9", "-inf": "−inf"}
LARGE = -1e9
BLOCKING = -1e4  # a student's mask may block with less than -inf
PAD_ID = 0


def explore_masks(
    causal_mask: Callable[..., Tensor] | None = None,
    padding_mask: Callable[..., Tensor] | None = None,
    masked_softmax: Callable[..., Tensor] | None = None,
    *,
    length: int = 4,
    padding: int = 0,
    preset: str = "both",
    kind: str = "-inf",
) -> Explorer:
    """Block and open cells, and watch the weights.

    `preset` is "causal", "padding" or "both"; `kind` is "none", "zeros", "large" or "-inf".
    """
    pieces = Student(
        causal_mask=causal_mask, padding_mask=padding_mask, masked_softmax=masked_softmax
    )
    softmax = "plain" if masked_softmax is None else "masked"
    start = {"length": length, "padding": padding, "preset": preset, "kind": kind}
    return MaskExplorer(pieces, **start, softmax=softmax, flipped=set(), cell=None)


@cache
def example_scores() -> Tensor:
    """Made-up scores from -1 to 3, in tenths. A shorter sentence gets the top left corner."""
    i, j = torch.arange(LENGTHS[-1])[:, None], torch.arange(LENGTHS[-1])
    return ((7 * i * i + 17 * j + 11 * i * j + 5 * j * j + 30) % 41 - 10) / 10


class MaskExplorer(Explorer):
    name = "masks"

    def controls(self) -> list[Control]:
        return [
            Slider("length", "Length", LENGTHS),
            Slider("padding", "Padding", range(self.settings["length"])),
            Choice("preset", "Mask", PRESETS),
            Choice("kind", "Block with", KINDS),
            Choice("softmax", "Softmax", {"plain": "plain", "masked": "masked"}),
        ]

    def changed(self, name: str) -> None:
        now = self.settings
        if name in ("length", "padding", "preset"):
            now.update(flipped=set(), cell=None, padding=min(now["padding"], now["length"] - 1))

    def point(self, name: str, *place: str) -> None:
        query, key = map(int, place)
        if max(query, key) < self.settings["length"]:
            self.settings["cell"] = (query, key)

    def pick(self, name: str, *place: str) -> None:
        self.point(name, *place)
        if self.settings["cell"]:
            self.settings["flipped"] ^= {self.settings["cell"]}

    def draw(self) -> View:
        length, padding, kind = (self.settings[name] for name in ("length", "padding", "kind"))
        ids = torch.tensor([[1] * (length - padding) + [PAD_ID] * padding])
        scores, mask = example_scores()[:length, :length], self._mask(ids)
        blocked = mask <= BLOCKING
        if kind == "zeros":  # the tempting mistake: multiply the unwanted scores away
            mask = (~blocked).float()
        elif kind != "-inf":
            mask = blocked * (LARGE if kind == "large" else 0.0)
        total = scores * mask if kind == "zeros" else scores + mask
        if self.settings["softmax"] == "masked" and kind != "zeros":
            weights = self.student.call("masked_softmax", scores, mask)
        else:
            weights = reference.softmax(total, dim=-1)
        future = reference.causal_mask(length).isinf() & (weights > 0)
        padded = (ids == PAD_ID) & (weights > 0)
        tables = {"scores": scores, "mask": mask, "sum": total, "weights": weights}
        note = self._verdict(mask, weights, future, padded) + self._about_cell(tables)
        return View(self._picture(tables, future | padded), note)

    def _mask(self, ids: Tensor) -> Tensor:
        """The preset, from the student's functions, with the clicked cells turned over."""
        length, preset = ids.size(1), self.settings["preset"]
        mask = torch.zeros(length, length)
        if preset != "padding":
            mask += self.student.call("causal_mask", length)
        if preset != "causal":
            mask += self.student.call("padding_mask", ids, PAD_ID)[0, 0]
        for cell in self.settings["flipped"]:
            mask[cell] = -math.inf if mask[cell] == 0 else 0
        return mask

    def _words(self) -> list[str]:
        length, padding = self.settings["length"], self.settings["padding"]
        words = WORDS if length <= len(WORDS) else [str(index) for index in range(length)]
        return words[: length - padding] + ["<pad>"] * padding

    def _picture(self, tables: dict[str, Tensor], leaks: Tensor) -> Picture:
        length, zeros = self.settings["length"], self.settings["kind"] == "zeros"
        small = length <= len(WORDS)
        words = self._words() if small else None
        cell = self.settings["cell"]

        def panel(name: str, title: str, rows: Any = None, **options: Any) -> Picture:
            return grid(
                tables[name],
                rows,
                words,
                title=title,
                name=name,
                column_axis="key",
                clickable=True,
                compact=not small,
                size=(200, 200),
                outlined=[cell] if cell else [],
                **options,
            )

        values = 10.0 * torch.arange(1, length + 1)[:, None]  # (key, 1)
        output = tables["weights"] @ values  # (query, 1)
        return row(
            panel("scores", "scores", words, row_axis="query", digits=1, limit=3),
            "×" if zeros else "+",
            panel("mask", "mask", colour="grey"),
            "=",
            panel("sum", "product" if zeros else "sum", digits=1, limit=3),
            "-> softmax",
            panel(
                "weights",
                "weights",
                digits=2,
                colour="green",
                limit=1 if small else 8 / length,
                marked=leaks if small else [],
            ),
            "-> @ values\n10, 20, …",
            grid(
                output,
                title="output",
                name="output",
                digits=1,
                colour="purple",
                compact=not small,
                size=(28, 200),
            ),
            gap=8,
        )

    def _verdict(self, mask: Tensor, weights: Tensor, future: Tensor, padded: Tensor) -> str:
        kind = self.settings["kind"]
        if empty := (mask <= BLOCKING).all(dim=-1).nonzero().flatten().tolist():
            start = f"Row “{self._words()[empty[0]]}” is wholly blocked. "
            if mask[empty[0]].isfinite().any():
                return (
                    start + "A finite number cannot block it: its weights still sum to 1, and leak."
                )
            if self.settings["softmax"] == "masked":
                return (
                    start + "masked_softmax should give such a row zeros, where softmax gives NaN."
                )
            return start + "Every exp is 0, so softmax divides 0 by 0: NaN. Try the masked softmax."
        if weights.isnan().any():
            return "Some weights are NaN, and so is every output that uses them."
        counts = {"the future": int(future.sum()), "padding": int(padded.sum())}
        seen = [f"{what} in {n:,} cell{'s' * (n > 1)}" for what, n in counts.items() if n]
        if not seen:
            return "No leak: no weight falls on the future or on padding. Click a cell to flip it."
        flagged = " (flagged)" if len(weights) <= len(WORDS) else ""
        why = " A score of 0 still gets weight, since exp(0) = 1." if kind == "zeros" else ""
        return f"Leak: weight falls on {', and on '.join(seen)}{flagged}.{why}"

    def _about_cell(self, tables: dict[str, Tensor]) -> str:
        if not (cell := self.settings["cell"]):
            return ""
        score, mask, total, weight = (table[cell].item() for table in tables.values())
        query, key = (self._words()[index] for index in cell)
        sign = "×" if self.settings["kind"] == "zeros" else "+"
        return (
            f" Query “{query}”, key “{key}”: {number(score, 1)} {sign} {number(mask, 0)}"
            f" = {number(total, 1)}, weight {number(weight, 3)}."
        )
