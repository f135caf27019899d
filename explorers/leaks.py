"""The leak test: change a later word, and see which earlier outputs move."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from explorers.controls import Choice, Control
from explorers.explorer import Explorer, NothingToShow, View
from explorers.student import Student
from explorers.tracing import ATTENTIONS, mask_of
from explorers.translating import TranslatingExplorer
from figures import grid, row

NOISE = 1e-4  # a smaller move is rounding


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
        if 0 < (position := int(place[1])) < len(self.labels()):
            self.settings["position"] = position

    def draw(self) -> View:
        source, before = self.example()
        length = before.size(1)
        if length < 2:
            raise NothingToShow("The translation is empty. Type another sentence.")
        position = self.settings["position"] or length - 1
        after = before.clone()
        after[0, position] = self.settings["word"] or self._another_word(before)

        # Both sentences go through as one batch. Without a function, the model makes its own mask.
        pair = source.expand(2, -1), torch.cat([before, after])
        theirs = self.student.pieces["causal_mask"]
        mask = {"masked": self.student.call("causal_mask", length)} if theirs else None
        on, off = self.run(*pair, mask), self.run(*pair, {"masked": torch.zeros(length, length)})
        outputs = torch.stack([on["decoder"].output, off["decoder"].output])  # (2, 2, time, d)
        moved = (outputs[:, 1] - outputs[:, 0]).norm(dim=-1)  # (2, time)
        leaks = (moved > NOISE) & (torch.arange(length) < position)

        words = self.words(before[0])
        table = grid(
            [words, self.words(after[0]), *moved.tolist()],
            ["input", "changed input", "moved, mask on", "moved, mask off"],
            range(length),
            title="How far each position's output moves",
            caption=self.translation(),
            column_axis="position",
            marked=[(2 + i, j) for i, j in leaks.nonzero().tolist()],
            outlined=[(1, position)],
            digits=3,
            name="moved",
            clickable=True,
        )
        used = mask_of(on[ATTENTIONS["masked"].format(0)])[0, 0].expand(length, -1)
        shown = grid(used, words, words, title="The mask, when on", name="mask", colour="grey")
        return View(row(table, shown, gap=50), self._verdict(moved, leaks, position))

    def _another_word(self, ids: Tensor) -> int:
        """The commonest word that is not in the sentence."""
        return next(i for i in range(4, len(self.base.target.tokens)) if i not in ids)

    def _verdict(self, moved: Tensor, leaks: Tensor, position: int) -> str:
        on, off = leaks.sum(dim=-1).tolist()
        if moved.isnan().any():
            return "Some outputs are NaN, so nothing can be said about a leak."
        if moved.max() <= NOISE:
            return "Nothing moved. Choose a word that differs from the one that is there."
        without = f"With it off, {off} of {position} move (flagged): they read the future."
        if on:
            return f"Leak: with the mask on, {on} of {position} earlier outputs move. {without}"
        return f"No leak: with the mask on, no output before position {position} moves. {without}"
