"""A word's nearest words, before and after training."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

import reference
from explorers.controls import Choice, Control, Slider, Text
from explorers.explorer import Explorer, NothingToShow, View
from explorers.fitting import note_of, plural
from explorers.student import Student
from explorers.translating import TranslatingExplorer
from figures import Picture, column, grid
from figures.large import large_row
from figures.plots import stage_bars
from figures.svg import number


def explore_embeddings(
    nearest_tokens: Callable[..., Tensor] | None = None,
    *,
    model: Any = None,
    language: str = "hindi",
    word: str = "friends",
) -> Explorer:
    """Type a word of either language, or click a neighbour to go to it."""
    student = Student(nearest_tokens=nearest_tokens)
    return EmbeddingExplorer(student, model, language, None, word=word, side="source", k=6)


def untrained(vocab_size: int, d_model: int) -> Tensor:
    """A table as training finds it: small random numbers."""
    generator = torch.Generator().manual_seed(0)
    return torch.randn(vocab_size, d_model, generator=generator) * d_model**-0.5


class Neighbours(NamedTuple):
    ids: list[int]
    cosines: Tensor  # NaN for an id that the table lacks
    wrong: list[int]  # the places whose word is not as near as that place's should be


class EmbeddingExplorer(TranslatingExplorer):
    """`side` is the table in which to look first, for a word that both languages have."""

    name = "embeddings"

    def controls(self) -> list[Control]:
        sides = Choice("side", "Table", {"source": "source", "target": "target"})
        neighbours = Slider("k", "Neighbours", range(1, 9))
        choice = [sides] if len(self._places()) > 1 else []
        return [Text("word", "Word"), *self.language_control(), neighbours, *choice]

    def pick(self, name: str, *place: str) -> None:
        word = self._neighbours[name][int(place[0])]
        if word in getattr(self.base, self.settings["side"]).tokens:
            self.settings["word"] = word

    def draw(self) -> View:
        self._neighbours: dict[str, list[str]] = {"before": [], "after": []}
        if not (places := self._places()):
            word, examples = self.settings["word"].strip(), ", ".join(self.base.source.tokens[-5:])
            raise NothingToShow(f"“{word[:30]}” is in neither vocabulary.\nTry one of: {examples}.")
        side, token_id = next(iter(places.items()))
        self.settings["side"] = side
        trained = getattr(self.model, f"{side}_embedding").table.weight.detach()
        tables = {"before": untrained(*trained.shape), "after": trained}
        found = {name: self._nearest(table, token_id) for name, table in tables.items()}
        before, after = (self._panel(n, tables[n][token_id], found[n], side) for n in tables)
        word = self.words([token_id], side)[0]
        place = f"“{word}” is row {token_id} of the {side} table, {tuple(trained.shape)}."
        picture = large_row(before, "-> training", after, gap=20)
        return View(picture, self._note(place, side, **found))

    def _places(self) -> dict[str, int]:
        """The word's id in each vocabulary that has it, the preferred one first."""
        word, places = self.settings["word"].strip(), {}
        for side in sorted(("source", "target"), key=lambda side: side != self.settings["side"]):
            tokens = getattr(self.base, side).tokens
            spellings = (word, word.lower(), f"▁{word}", f"▁{word.lower()}")
            if known := [spelling for spelling in spellings if spelling in tokens]:
                places[side] = tokens.index(known[0])
        return places

    def _nearest(self, table: Tensor, token_id: int) -> Neighbours:
        k = min(self.settings["k"], len(table) - 1)
        ids = self.student.call("nearest_tokens", table, token_id, k)
        every = torch.cosine_similarity(table, table[token_id])  # (vocab_size,)
        cosines = every[ids.clamp(0, len(table) - 1)]
        cosines[(ids < 0) | (ids >= len(table))] = math.nan
        # Compared by cosine, since words that are as near as each other may come in any order.
        best = every[reference.nearest_tokens(table, token_id, k)]
        is_right = torch.isclose(cosines, best, rtol=0, atol=1e-5, equal_nan=True)
        return Neighbours(ids.tolist(), cosines, (~is_right).nonzero().flatten().tolist())

    def _panel(self, name: str, vector: Tensor, found: Neighbours, side: str) -> Picture:
        words = self._neighbours[name] = self.words(found.ids, side)
        labels = list(map(self.glossed, words)) if side == "target" else words
        neighbours = stage_bars(
            found.cosines.tolist(),
            labels,
            row_height=32,
            title="cosine",
            marked=found.wrong,
            limit=1,
            colour="grey" if name == "before" else "blue",
            name=name,
            clickable=len(words),
        )
        title = f"{name.title()} training"
        strip = grid(vector, [""], title=title, compact=True, size=(320, 22), large=True)
        return column(strip, neighbours, gap=10)

    def _note(self, place: str, side: str, before: Neighbours, after: Neighbours) -> str:
        if count := len(before.wrong) + len(after.wrong):
            blame = f"Your nearest_tokens is wrong in {plural(count, 'place')} (in red)."
            rule = "It should give the other rows with the largest cosines, largest first."
            return note_of(self.student, blame, rule, place)
        first, then = (
            f"“{self.words(found.ids, side)[0]}” ({number(found.cosines[0].item())})"
            for found in (before, after)
        )
        nearest = f"In a random table its nearest word is {first}; after training it is {then}."
        return note_of(self.student, place, nearest, "Click a neighbour to go to it.")
