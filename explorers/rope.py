"""RoPE: a query's and a key's pairs of columns as arrows, and their score against distance."""

from collections.abc import Callable

import torch
from torch import Tensor

from explorers.controls import Choice, Control, Slider
from explorers.explorer import Explorer, View
from explorers.fitting import note_of
from explorers.student import Student
from figures import Picture, column, row
from figures.dials import Hand, dial
from figures.large import unit_plot
from figures.picture import lines_of_text, slot, titled
from figures.style import BLUE, INK, MUTED, ORANGE, RED
from figures.svg import number

PAIRS, LENGTH = 4, 32
# Before it turns, every pair of a vector is the same arrow of length 1. So only the speeds differ.
QUERY, KEY = (0.96, 0.28), (0.6, 0.8)
SHIFTS = [0, 1, 2, 3, 4, 5, 10, 20, 50, 100, 200, 500, 1000]
BASES = {base: f"{base:,}" for base in (100, 10_000, 100_000)}
ROUNDING = 0.005  # a smaller change does not show in two decimals
DIALS_WIDTH = 630


def explore_rope(
    apply_rope: Callable[..., Tensor] | None = None,
    *,
    query: int = 3,
    key: int = 1,
    shift: int = 0,
    base: int = 10_000,
) -> Explorer:
    """Place a query and a key, and then move both by `shift`: their score should not change."""
    student = Student(apply_rope=apply_rope)
    return RopeExplorer(student, query=query, key=key, shift=shift, base=base)


class RopeExplorer(Explorer):
    name = "rope"

    def controls(self) -> list[Control]:
        return [
            Slider("query", "Query at", range(LENGTH)),
            Slider("key", "Key at", range(LENGTH)),
            Slider("shift", "Move both by", SHIFTS),
            Choice("base", "Base", BASES),
        ]

    def draw(self) -> View:
        query, key, shift = (self.settings[name] for name in ("query", "key", "shift"))
        queries, keys = self._turned()  # each (before and after the move, position, 2, pair)
        products = (queries * keys[:, key, None]).sum(dim=2)  # (2, position, pair)
        before, after = products.sum(dim=-1)  # each (position,)
        change = (after - before).masked_fill((after - before).abs() < ROUNDING, 0)
        dials = self._dials(queries[:, query], keys[:, key], products[1, query])
        plots = column(
            unit_plot(after.tolist(), -key, query, "The score, against distance"),
            unit_plot(change.tolist(), -key, query, f"Its change when both move by {shift:,}"),
        )
        left = column(self._legend(), dials, self._verdict(before, after, change), gap=24)
        picture = row(slot(left, DIALS_WIDTH), plots, gap=16, level=False)
        return View(picture, self._note(before, after, change))

    def _turned(self) -> Tensor:
        """The query and the key at every position, and at every moved one, from a single call."""
        vectors = torch.tensor([QUERY, KEY]).repeat_interleave(PAIRS, dim=1)  # (2, d_head)
        x = vectors[None, :, None].repeat(1, 1, 2 * LENGTH, 1)  # (1, 2, time, d_head)
        start = torch.arange(LENGTH)
        positions = torch.cat([start, start + self.settings["shift"]])[None]  # (1, time)
        turned = self.student.call("apply_rope", x, positions, float(self.settings["base"]))
        return turned.reshape(2, 2, LENGTH, 2, PAIRS)

    def _legend(self) -> Picture:
        query, key, shift = (self.settings[name] for name in ("query", "key", "shift"))
        lines = [
            ([f"Blue: the query, at position {query + shift:,}"], BLUE),
            ([f"Orange: the key, at position {key + shift:,}"], ORANGE),
            ([f"Faint: before the move, at {query} and {key}" if shift else " "], MUTED),
        ]
        return lines_of_text(lines, DIALS_WIDTH)

    def _dials(self, query: Tensor, key: Tensor, products: Tensor) -> Picture:
        """`query` and `key` are (before and after the move, 2, pair)."""
        dials = []
        for pair, product in enumerate(products.tolist()):
            (old_query, new_query), (old_key, new_key) = (
                x[..., pair].tolist() for x in (query, key)
            )
            hands = [Hand("query", new_query, "blue"), Hand("key", new_key, "orange")]
            if self.settings["shift"]:
                hands.append(Hand("query before", old_query, "blue", faint=True))
                hands.append(Hand("key before", old_key, "orange", faint=True))
            drawn = dial(hands, 68, name=f"pair{pair}")
            title, caption = f"{pair} and {pair + PAIRS}", f"adds {number(product)}"
            dials.append(slot(titled(drawn, title, caption, large=True), 150))
        return titled(row(*dials, gap=8), "Pairs of columns, from fast to slow", large=True)

    def _verdict(self, before: Tensor, after: Tensor, change: Tensor) -> Picture:
        query, key = self.settings["query"], self.settings["key"]
        lines = [([f"Distance {number(query - key, 0)}: score {number(after[query].item())}"], INK)]
        if self.settings["shift"]:
            was = f"Before the move: {number(before[query].item())}"
            lines.append(([was], RED if change[query] else MUTED))
        return lines_of_text(lines, DIALS_WIDTH)

    def _note(self, before: Tensor, after: Tensor, change: Tensor) -> str:
        query, key, shift = (self.settings[name] for name in ("query", "key", "shift"))
        blame = ""
        if (wrong := self.student.differs.get("apply_rope")) is not None:
            index = int(wrong.any(dim=-1).any(dim=1)[0].nonzero()[0])
            position = index if index < LENGTH else index - LENGTH + shift
            blame = f"Your apply_rope is wrong, first at position {position:,}."
        if not (before.isfinite() & after.isfinite()).all():
            said = "Some scores are not finite."
        elif change.any():
            at = query if change[query] else int(change.abs().argmax())
            said = (
                f"Moving both by {shift:,} changed the score at distance {number(at - key, 0)} "
                f"from {number(before[at].item())} to {number(after[at].item())}. "
                "Only the distance should count."
            )
        elif shift:
            said = f"Both moved by {shift:,}, and no score changed: only the distance counts."
        else:
            said = (
                f"The four pairs' dot products add up to the score, {number(after[query].item())}. "
                "Now move both positions together."
            )
        return note_of(self.student, blame, said)
