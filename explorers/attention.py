"""A trained model's attention, with the arithmetic behind any one cell."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

import reference
from explorers.controls import Choice, Control, counted
from explorers.explorer import Explorer, View
from explorers.student import Student
from explorers.tracing import ATTENTIONS, mask_of
from explorers.translating import TranslatingExplorer
from figures import Picture, column, grid, row
from figures.picture import fitted
from figures.svg import number

IN_A_ROW = 4  # heads, when all are shown


def explore_attention(
    attention: Callable[..., Any] | None = None,
    *,
    model: Any = None,
    language: str = "hindi",
    sentence: str | None = None,
    kind: str = "cross",
    layer: int = 0,
    head: int | str = 0,
) -> Explorer:
    """Point at a cell. `kind` is "encoder", "masked" or "cross", and `head` may be "all"."""
    if isinstance(attention, type) and model is None:  # explore_attention(MultiHeadAttention)
        attention, model = None, attention
    start = {"kind": kind, "layer": layer, "head": head, "script": "roman", "cell": None}
    return AttentionExplorer(Student(attention=attention), model, language, sentence, **start)


class AttentionExplorer(TranslatingExplorer):
    name = "attention"
    follows_pointer = True

    def controls(self) -> list[Control]:
        heads = counted("head", "Head", self.config.heads)
        heads.options = {**heads.options, "all": "all"}
        return [
            *self.sentence_controls(),
            Choice("script", "Script", {"roman": "roman", "native": "native"}),
            Choice("kind", "Attention", {kind: kind for kind in ATTENTIONS}),
            counted("layer", "Layer", self.config.layers),
            heads,
        ]

    def point(self, name: str, *place: str) -> None:
        query, key = map(int, place)
        self.settings["cell"] = (query, key)

    def pick(self, name: str, *place: str) -> None:
        self.point(name, *place)
        if name.startswith("head"):
            self.settings["head"] = int(name.removeprefix("head"))

    def draw(self) -> View:
        kind, head = self.settings["kind"], self.settings["head"]
        source, target = self.example()
        query, key, mask, weights = self._attend(source, target)
        english, translated = self.words(source[0], "source"), self.words(target[0])
        queries = english if kind == "encoder" else translated
        keys = translated if kind == "masked" else english
        i, j = self._cell(weights.mean(dim=0) if head == "all" else weights[head])
        axes = [self._spelt(words) if words is translated else words for words in (queries, keys)]
        pair = (
            f"Query {self._named(queries[i], queries is translated)}, "
            f"key {self._named(keys[j], keys is translated)}"
        )

        def panel(h: int, **about: Any) -> Picture:
            look: dict[str, Any] = {"colour": "green", "digits": 2, "limit": 1, "clickable": True}
            rows = None if head == "all" and h % IN_A_ROW else axes[0]
            return grid(weights[h], rows, axes[1], outlined=[(i, j)], **look, **about)

        if head == "all":
            panels = [panel(h, title=f"Head {h}", name=f"head{h}") for h in range(len(weights))]
            starts = range(0, len(panels), IN_A_ROW)
            rows = [row(*panels[at : at + IN_A_ROW], gap=10) for at in starts]
            each = ", ".join(number(w) for w in weights[:, i, j].tolist())
            note = f"{pair}: the heads give {each}. Click a cell for its arithmetic."
            return View(column(*rows, caption=self.translation()), note)

        q, k = query[head, i], key[head, j]
        scores = reference.attention_scores(query, key)
        steps = torch.stack([x[head, i] for x in (scores, mask, weights)], dim=1)  # (key, 3)
        whole_row = grid(
            steps,
            axes[1],
            ["score", "mask", "weight"],
            title=f"Row “{axes[0][i]}”",
            outlined=[(j, step) for step in range(3)],
            digits=2,
            name="row",
        )
        table = panel(head, title="Weights", row_axis="query", column_axis="key", name="weights")
        height = max(table.height, 370)
        picture = row(
            fitted(table, max(table.width, 450), height),  # the largest of the three
            fitted(_products(q, k), 490, height, most=1),
            fitted(whole_row, 270, height, most=1),
            caption=self.translation(),
        )
        return View(picture, f"{pair}: {_arithmetic(q, k, steps, j)}")

    def _attend(self, source: Tensor, target: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The chosen attention's queries, keys, mask and weights, each with the heads first."""
        name = ATTENTIONS[self.settings["kind"]].format(self.settings["layer"])
        call, module = self.run(source, target)[name], self.model.get_submodule(name)
        x, context = call.inputs[:2]
        query, key, value = (
            reference.split_heads(module.get_submodule(projection)(inputs), self.config.heads)
            for projection, inputs in (("q_proj", x), ("k_proj", context), ("v_proj", context))
        )  # (1, heads, time, d_head)
        weights, mask = call.outputs[1], mask_of(call)
        if self.student.pieces["attention"]:
            _, weights = self.student.call("attention", query, key, value, mask)
        return query[0], key[0], mask.expand_as(weights)[0], weights[0]

    def _cell(self, weights: Tensor) -> tuple[int, int]:
        """The cell that was pointed at; before that, the second row's heaviest."""
        i, j = self.settings["cell"] or (1, None)
        i = min(i, weights.size(0) - 1)
        return i, int(weights[i].argmax()) if j is None else min(j, weights.size(1) - 1)

    def _spelt(self, words: list[str]) -> list[str]:
        return list(map(self.native, words)) if self.settings["script"] == "native" else words

    def _named(self, word: str, translated: bool) -> str:
        meaning = self.gloss(word) if translated else ""
        return f"“{word}” ({self.native(word)}, {meaning})" if meaning else f"“{word}”"


def _products(q: Tensor, k: Tensor) -> Picture:
    """The query, the key and their products, eight columns to a line."""
    table, names = torch.stack([q, k, q * k]), ["query", "key", "product"]
    if len(q) > 16:
        return grid(table, names, title="Query and key", compact=True, size=(440, 150))
    limit = table.nan_to_num().abs().max().item()
    blocks = [
        grid(
            block, names, range(8 * n, 8 * n + block.size(1)), digits=2, limit=limit, name=f"qk{n}"
        )
        for n, block in enumerate(table.split(8, dim=1))
    ]
    return column(*blocks, gap=4)


def _arithmetic(q: Tensor, k: Tensor, steps: Tensor, j: int) -> str:
    score, mask, weight = steps[j].tolist()
    exps = (steps[:, 0] + steps[:, 1]).double().exp()
    expected = (exps[j] / exps.sum()).item()
    agrees = math.isclose(expected, weight, abs_tol=1e-3)
    return (
        f"the products sum to {number(float(q @ k))}; ÷ √{len(q)} gives the score {number(score)}; "
        f"the mask adds {number(mask, 0)}; exp gives {number(exps[j].item())} of the row's "
        f"{number(exps.sum().item())}, a weight of {number(expected)}."
    ) + ("" if agrees else f" Your code gives {number(weight)}.")
