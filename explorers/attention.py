"""A trained model's attention, with the arithmetic behind any one cell."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

import reference
from explorers.controls import Choice, Control, counted
from explorers.explorer import Explorer, View
from explorers.fitting import briefest
from explorers.student import Student
from explorers.tracing import ATTENTIONS, differing, mask_of
from explorers.translating import TranslatingExplorer
from figures import Picture, column, row
from figures.picture import LINE, STAGE_HEIGHT, STAGE_WIDTH, lines_of_text, shortened, slot
from figures.style import INK, MUTED
from figures.svg import number
from figures.tables import HIGHEST_ROW, divide_height, label_width, table

IN_A_ROW = 4  # heads, when all are shown
TERMS = 7  # of a dot product, before the others are added up
GAP = 12
THREE_COLUMNS = 222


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
    student = Student(attention=attention)
    return AttentionExplorer(student, model, language, sentence, first_head=0, **start)


class Attended(NamedTuple):
    """One attention in one run. Each tensor has the heads first."""

    query: Tensor
    key: Tensor
    mask: Tensor
    weights: Tensor
    wrong: Tensor  # the weights that are not the reference's


class AttentionExplorer(TranslatingExplorer):
    name = "attention"
    follows_pointer = True

    def controls(self) -> list[Control]:
        count = self.config.heads
        heads = counted("head", "Head", count)
        heads.options = {**heads.options, "all": "all"}
        groups = {h: f"{h} to {min(h + IN_A_ROW, count) - 1}" for h in range(0, count, IN_A_ROW)}
        is_paged = self.settings["head"] == "all" and len(groups) > 1
        return [
            *self.sentence_controls(),
            Choice("script", "Script", {"roman": "roman", "native": "native"}),
            Choice("kind", "Attention", {kind: kind for kind in ATTENTIONS}),
            counted("layer", "Layer", self.config.layers),
            heads,
            *([Choice("first_head", "Heads", groups, menu=True)] if is_paged else []),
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
        source, target = self.own_example()
        found = self._attend(source, target)
        english, translated = self.words(source[0], "source"), self.words(target[0])
        queries = english if kind == "encoder" else translated
        keys = translated if kind == "masked" else english
        i, j = self._cell(found.weights.mean(dim=0) if head == "all" else found.weights[head])
        axes = [self._spelt(words) if words is translated else words for words in (queries, keys)]
        caption = self.caption()
        height = STAGE_HEIGHT - caption.height - 4 - LINE  # less the titles
        draw = self._all_heads if head == "all" else self._one_head
        picture, fact = draw(found, (i, j), axes[0], axes[1], height)
        pairs = [
            f"Query {self._named(queries[i], queries is translated)}, "
            f"key {self._named(keys[j], keys is translated)}",
            f"Query “{queries[i]}”, key “{keys[j]}”",
            "The framed cell",
        ]
        note = briefest(f"{pair}: {fact}" for pair in pairs)
        return View(column(picture, caption, gap=4), note)

    def _all_heads(
        self, found: Attended, cell: tuple[int, int], rows: list[str], keys: list[str], room: float
    ) -> tuple[Picture, str]:
        first = self.settings["first_head"]
        heads = range(first, min(first + IN_A_ROW, len(found.weights)))
        if not heads:  # another model had more
            heads = range(min(IN_A_ROW, len(found.weights)))
        width = (STAGE_WIDTH - label_width(rows) + 8) / len(heads) - 8
        row_height, head = _heights(room, rows, keys)
        size = {"row_height": row_height, "head": head, "width": width}
        panels = [
            _weights(found, h, cell, rows * (h == heads[0]), keys, f"Head {h}", f"head{h}", size)
            for h in heads
        ]
        each = ", ".join(number(float(found.weights[h][cell])) for h in heads)
        flagged = " Flagged weights are not the reference's." * bool(found.wrong[heads].any())
        return row(*panels, gap=8), f"the heads give {each}.{flagged} Click a cell for more."

    def _one_head(
        self, found: Attended, cell: tuple[int, int], rows: list[str], keys: list[str], room: float
    ) -> tuple[Picture, str]:
        (i, j), h = cell, self.settings["head"]
        q, k = found.query[h, i], found.key[h, j]
        scores = reference.attention_scores(found.query[h], found.key[h])[i]  # (key,)
        steps = torch.stack([scores, found.mask[h, i], found.weights[h, i]], dim=1)  # (key, 3)
        wrong = found.wrong[h, i, :, None] & torch.tensor([False, False, True])
        whole_row = table(
            steps,
            keys,
            ["score", "mask", "weight"],
            row_height=divide_height(room, len(keys))[0],
            width=THREE_COLUMNS,
            title=f"Row “{shortened(rows[i], 150)}”",
            outlined=[(j, step) for step in range(3)],
            marked=wrong,
            name="row",
        )
        # In slots, so that the weights keep still under the pointer.
        whole_row = slot(whole_row, label_width(keys) + THREE_COLUMNS)
        products = slot(_products(q, k, room), label_width(["0"]) + THREE_COLUMNS)
        width = STAGE_WIDTH - whole_row.width - products.width - 2 * GAP - label_width(rows)
        row_height, head = _heights(room, rows, keys)
        size = {"row_height": row_height, "head": head, "width": width}
        weights = _weights(found, h, cell, rows, keys, "Weights: query × key", "weights", size)
        picture = row(weights, products, whole_row, gap=GAP, level=False)
        return picture, _arithmetic(q, k, steps, j, bool(found.wrong[h].any()))

    def _attend(self, source: Tensor, target: Tensor) -> Attended:
        name = ATTENTIONS[self.settings["kind"]].format(self.settings["layer"])
        call, module = self.run(source, target)[name], self.model.get_submodule(name)
        x, context = call.inputs[:2]
        query, key = (
            reference.split_heads(module.get_submodule(projection)(inputs), self.config.heads)
            for projection, inputs in (("q_proj", x), ("k_proj", context))
        )  # (1, heads, time, d_head)
        weights = call.outputs[1]
        wrong = differing(weights, self.expected(source, target)[name].outputs[1])
        return Attended(query[0], key[0], mask_of(call).expand_as(weights)[0], weights[0], wrong[0])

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


def _heights(room: float, rows: list[str], keys: list[str]) -> tuple[float, float]:
    """Of a row of weights and of their column labels. Hindi and Telugu script need taller rows."""
    return divide_height(room, len(rows), keys, tall=not "".join(rows).isascii())


def _weights(
    found: Attended,
    head: int,
    cell: tuple[int, int],
    rows: list[str],
    keys: list[str],
    title: str,
    name: str,
    size: dict[str, Any],
) -> Picture:
    return table(
        found.weights[head],
        rows,
        keys,
        title=title,
        colour="green",
        limit=1,
        outlined=[cell],
        marked=found.wrong[head],
        blocked=found.mask[head].isneginf(),
        name=name,
        clickable=True,
        **size,
    )


def _products(q: Tensor, k: Tensor, room: float) -> Picture:
    """The first terms of the dot product, and the sum of all the others."""
    terms = torch.stack([q, k, q * k], dim=1)[:TERMS]  # (term, 3)
    picture = table(
        terms,
        [str(index) for index in range(len(terms))],
        ["query", "key", "q × k"],
        row_height=min(HIGHEST_ROW, (room - 3 * LINE) / TERMS),
        width=THREE_COLUMNS,
        title="Dot product",
        name="qk",
    )
    rest = f"{len(q) - TERMS} more: {number(float(q[TERMS:] @ k[TERMS:]))}" * (len(q) > TERMS)
    sums = lines_of_text([([rest], MUTED), ([f"sum: {number(float(q @ k))}"], INK)])
    return column(picture, sums, gap=0)


def _arithmetic(q: Tensor, k: Tensor, steps: Tensor, j: int, flagged: bool) -> str:
    """From the query and key to the weight, and the model's own weight if that is another."""
    score, mask, weight = steps[j].tolist()
    scores = (steps[:, 0] + steps[:, 1]).double()
    expected = float(scores.softmax(dim=0)[j])
    start = f"{number(float(q @ k))} ÷ √{len(q)} is the score {number(score)}; the mask adds "
    start += number(mask, 0 if mask.is_integer() else 2)
    if differing(torch.tensor(weight), torch.tensor(expected)):
        digits = 3 if number(weight) == number(expected) else 2
        gives = (
            f"should give {number(expected, digits)}, but the model gives {number(weight, digits)}"
        )
        return f"{start}; softmax {gives}."
    if flagged:
        return f"{start}; softmax gives {number(weight)}. Flagged weights are not the reference's."
    exps = scores.exp()
    share = f"exp gives {number(float(exps[j]))} of the row's {number(float(exps.sum()))}"
    return f"{start}; {share}, a weight of {number(weight)}."
