"""The leak test: change a later word, and see which earlier outputs move."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from explorers.controls import Choice, Control
from explorers.explorer import Explorer, NothingToShow, View
from explorers.fitting import first_that_fits, note_of, plural
from explorers.mask_findings import is_blocked, too_much_blocked, wrong_masks
from explorers.student import Student
from explorers.tracing import ATTENTIONS, mask_of
from explorers.translating import TranslatingExplorer
from figures import Picture, column, grid, row
from figures.picture import shortened

NOISE = 5e-4  # a smaller move is rounding, and is drawn as 0.000
ROWS = ["input", "changed input", "moved, mask on", "moved, mask off"]
WRAPPED_WORD = 114  # the most width that a word gets when six must share a row


def explore_leaks(
    causal_mask: Callable[..., Tensor] | None = None,
    *,
    model: Any = None,
    language: str = "hindi",
    sentence: str | None = None,
) -> Explorer:
    """Change one word of the decoder's input, with the mask on and with it off."""
    student = Student(causal_mask=causal_mask)
    return LeakExplorer(student, model, language, sentence, position=None, word=None)


class LeakExplorer(TranslatingExplorer):
    name = "leaks"

    def controls(self) -> list[Control]:
        try:
            words = self.words(self.labels()[:-1])
        except NothingToShow:
            words = []
        places = {None: "the last word"} | {i: f"{i}: {w}" for i, w in enumerate(words, 1)}
        position = Choice("position", "Change", places, menu=True)
        return [*self.sentence_controls(), position, self.word_menu("word", "to")]

    def changed(self, name: str) -> None:
        if name in ("sentence", "language"):
            self.settings.update(position=None, word=None)

    def pick(self, name: str, *place: str) -> None:
        first = int(name.removeprefix("moved") or 0)  # a wrapped table goes on as "moved6"
        if 0 < (position := first + int(place[1])) < len(self.labels()):
            self.settings["position"] = position

    def draw(self) -> View:
        source, before = self.example()
        length = before.size(1)
        if length < 2:
            raise NothingToShow("The translation is empty. Type another sentence.")
        position = min(self.settings["position"] or length, length - 1)
        after = before.clone()
        after[0, position] = self.settings["word"] or self._another_word(before)

        # Both sentences go through as one batch. Without a function, the model makes its own mask.
        pair = source.expand(2, -1), torch.cat([before, after])
        theirs = self.student.pieces["causal_mask"]
        masks = {"causal_mask": self.student.call("causal_mask", length)} if theirs else {}
        on = self.run(*pair, {"masked": masks["causal_mask"]} if masks else None)
        off = self.run(*pair, {"masked": torch.zeros(length, length)})
        outputs = torch.stack([on["decoder"].output, off["decoder"].output])  # (2, 2, time, d)
        moved = (outputs[:, 1] - outputs[:, 0]).norm(dim=-1)  # (2, time)
        leaks = (moved > NOISE) & (torch.arange(length) < position)

        used = mask_of(on[ATTENTIONS["masked"].format(0)])[0, 0].expand(length, -1)  # (query, key)
        future = torch.ones(length, length, dtype=torch.bool).triu(1)
        left_open, overblocked = future & ~is_blocked(used), ~future & is_blocked(used)
        faults = [wrong_masks(self.student, masks), too_much_blocked(overblocked)]
        if count := int(left_open.sum()):
            faults.append(f"The mask leaves the future open in {plural(count, 'cell')}.")

        words = [self.words(ids[0]) for ids in (before, after)]
        wrong = left_open | overblocked | self.student.differs.get("causal_mask", False)
        layouts = self._layouts(words, moved, leaks, position, used, wrong)
        picture = first_that_fits(column(layout, self.caption(), gap=8) for layout in layouts)
        on_says, off_says = self._verdict(moved, leaks, position, is_sound=not any(faults))
        if torch.equal(before, after):
            on_says, off_says = "Nothing changed. Choose a word that is not there already.", ""
        return View(picture, note_of(self.student, faults[0], on_says, *faults[1:], off_says))

    def _layouts(
        self,
        words: list[list[str]],
        moved: Tensor,
        leaks: Tensor,
        position: int,
        mask: Tensor,
        wrong: Tensor,
    ) -> Iterator[Picture]:
        """A longer sentence loses the mask's numbers, and then its table wraps."""
        length = len(mask)

        def table(start: int, end: int, **about: Any) -> Picture:
            cells = [line[start:end] for line in (*words, *moved.tolist())]
            return grid(
                cells,
                ROWS,
                range(start, end),
                title="" if start else "How far each position’s output moves",
                marked=[(2 + i, j) for i, j in leaks[:, start:end].nonzero().tolist()],
                outlined=[(1, position - start)] if start <= position < end else [],
                digits=3,
                limit=moved.nan_to_num().max().item(),
                large=True,
                name=f"moved{start or ''}",
                clickable=True,
                **about,
            )

        look: dict[str, Any] = {"title": "The mask, when on", "marked": wrong, "colour": "yellow"}
        whole = table(0, length, column_axis="position")
        if length <= 7:
            yield row(
                whole, grid(mask, words[0], words[0], large=True, name="mask", **look), gap=24
            )
        small = grid(mask, compact=True, size=(144, 144), large=True, name="mask", **look)
        yield row(whole, small, gap=24)
        words = [[shortened(word, WRAPPED_WORD) for word in line] for line in words]
        half = (length + 1) // 2
        yield row(column(table(0, half), table(half, length), gap=4), small, gap=12)

    def _another_word(self, ids: Tensor) -> int:
        """The commonest word that is not in the sentence."""
        return next(i for i in range(4, len(self.base.target.tokens)) if i not in ids)

    def _verdict(
        self, moved: Tensor, leaks: Tensor, position: int, *, is_sound: bool
    ) -> tuple[str, str]:
        """What the test finds with the mask on, and with it off."""
        if moved.isnan().any():
            return "Some outputs are NaN, so the test cannot find a leak.", ""
        on, off = leaks.sum(dim=-1).tolist()
        without = f"With it off, {off} of {position} move" + (
            " (flagged): they read the future." if off else "."
        )
        if on:
            return f"Leak: with the mask on, {on} of {position} earlier outputs move.", without
        if not is_sound:  # the test cannot see every fault, so passing it proves little
            return "No earlier output moves with the mask on.", without
        return f"No leak: with the mask on, no output before position {position} moves.", without
