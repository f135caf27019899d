"""A word's nearest words, before and after training."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from explorers.controls import Control, Slider, Text
from explorers.explorer import Explorer, NothingToShow, View
from explorers.student import Student
from explorers.translating import TranslatingExplorer
from figures import Picture, bars, column, grid, row
from figures.picture import slot


def explore_embeddings(
    nearest_tokens: Callable[..., Tensor] | None = None,
    *,
    model: Any = None,
    language: str = "hindi",
    word: str = "friends",
) -> Explorer:
    """Type a word of either language, or click a neighbour to go to it."""
    student = Student(nearest_tokens=nearest_tokens)
    return EmbeddingExplorer(student, model, language, None, word=word, k=6)


def untrained(vocab_size: int, d_model: int) -> Tensor:
    """A table as training finds it: small random numbers."""
    generator = torch.Generator().manual_seed(0)
    return torch.randn(vocab_size, d_model, generator=generator) * d_model**-0.5


class EmbeddingExplorer(TranslatingExplorer):
    name = "embeddings"

    def controls(self) -> list[Control]:
        neighbours = Slider("k", "Neighbours", range(1, 9))
        return [Text("word", "Word"), *self.language_control(), neighbours]

    def pick(self, name: str, *place: str) -> None:
        self.settings["word"] = self._neighbours[name][int(place[0])]

    def draw(self) -> View:
        side, token_id = self._find(self.settings["word"].strip())
        trained = getattr(self.model, f"{side}_embedding").table.weight.detach()
        self._neighbours: dict[str, list[str]] = {}
        before = self._panel("before", untrained(*trained.shape), side, token_id)
        after = self._panel("after", trained, side, token_id)
        return View(
            row(before, "-> training", after, gap=20),
            f"“{self.words([token_id], side)[0]}” is row {token_id} of the {side} table, "
            f"{tuple(trained.shape)}. At first its neighbours are chance. Training pulls together "
            "words that the model uses alike. Click a neighbour to go to it.",
        )

    def _find(self, word: str) -> tuple[str, int]:
        for side in ("source", "target"):
            tokens = getattr(self.base, side).tokens
            for spelling in (word, word.lower(), f"▁{word}", f"▁{word.lower()}"):
                if spelling in tokens:
                    return side, tokens.index(spelling)
        examples = ", ".join(self.base.source.tokens[-5:])
        raise NothingToShow(f"“{word[:30]}” is in neither vocabulary.\nTry one of: {examples}.")

    def _panel(self, name: str, table: Tensor, side: str, token_id: int) -> Picture:
        nearest = self.student.call("nearest_tokens", table, token_id, self.settings["k"])
        words = self._neighbours[name] = self.words(nearest, side)
        cosines = torch.cosine_similarity(table[nearest.clamp(0, len(table) - 1)], table[token_id])
        labels = list(map(self.glossed, words)) if side == "target" else words
        colour = "grey" if name == "before" else "blue"
        neighbours = bars(
            cosines, labels, caption="cosine", limit=1, colour=colour, name=name, clickable=True
        )
        vector = grid(table[token_id], self.words([token_id], side), compact=True, size=(320, 26))
        return slot(column(vector, neighbours, title=f"{name.title()} training"), 480)
