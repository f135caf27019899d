"""A padded batch: how one row of mask for each sentence serves every head and every query."""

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

BATCH = ["We are friends", "I live in Chennai", "She is not a doctor"]


def explore_padded_batch(
    padding_mask: Callable[..., Tensor] | None = None,
    decoder_mask: Callable[..., Tensor] | None = None,
    *,
    model: Any = None,
    language: str = "hindi",
    kind: str = "cross",
) -> Explorer:
    """Pick a sentence and a head. `kind` is "encoder", "masked" or "cross"."""
    student = Student(padding_mask=padding_mask, decoder_mask=decoder_mask)
    start = {"row": 0, "kind": kind, "head": 0, "masking": "on"}
    return PaddedBatchExplorer(student, model, language, None, **start)


class PaddedBatchExplorer(TranslatingExplorer):
    name = "padded-batch"

    def controls(self) -> list[Control]:
        return [
            counted("row", "Sentence", len(BATCH)),
            Choice("kind", "Attention", {kind: kind for kind in ATTENTIONS}),
            counted("head", "Head", self.config.heads),
            Choice("masking", "Padding mask", {"on": "on", "off": "off"}),
        ]

    def pick(self, name: str, *place: str) -> None:
        self.settings["row"] = int(place[0])

    def draw(self) -> View:
        chosen, kind, head = (self.settings[name] for name in ("row", "kind", "head"))
        pad_id = self.base.pad_id
        source = reference.pad_batch([self.source_ids(text) for text in BATCH], pad_id)
        inputs = [[self.base.bos_id, *self.labels(text)[:-1]] for text in BATCH]
        target = reference.pad_batch(inputs, pad_id)
        keys, key_side = (target, "target") if kind == "masked" else (source, "source")
        queries, query_side = (source, "source") if kind == "encoder" else (target, "target")

        call = self.run(source, target, self._masks(keys))[ATTENTIONS[kind].format(0)]
        weights, mask = call.outputs[1], mask_of(call)  # (batch, heads, query, key) and less
        spread = mask.expand_as(weights)
        padding = keys == pad_id
        wasted = padding[chosen] & (weights[chosen, head] > 0)

        key_words = [self.words(ids, key_side) for ids in keys]
        query_words = self.words(queries[chosen], query_side)
        picked = [(chosen, j) for j in range(keys.size(1))]
        each: dict[str, Any] = {"rows": range(len(BATCH)), "outlined": picked, "clickable": True}
        # The decoder's mask has a row for each query. Its last hides only the padding.
        last_rows = spread[:, 0, -1]
        about = "its last query" if mask.size(2) > 1 else "one row for each sentence"
        batch = column(
            grid(key_words, title=f"keys {_shape(keys)}", hatched=padding, name="ids", **each),
            grid(last_rows, title=f"mask {_shape(mask)}: {about}", name="mask", **each),
        )
        place = f"sentence {chosen}, head {head}"

        def panel(x: Tensor, rows: list[str] | None, title: str, **look: Any) -> Picture:
            table, title = x[chosen, head], f"{title} {_shape(x)}"
            return grid(table, rows, key_words[chosen], title=title, caption=place, **look)

        shares: dict[str, Any] = {"colour": "green", "digits": 2, "limit": 1, "marked": wasted}
        picture = row(
            batch,
            "-> broadcast",
            panel(spread, query_words, "mask as", name="spread", colour="grey"),
            "-> softmax",
            panel(weights, None, "weights", name="weights", **shares),
        )
        share = (weights[chosen, head] * padding[chosen]).sum(dim=-1).mean().item()
        return View(picture, self._note(mask, weights, share, bool(padding[chosen].any())))

    def _masks(self, keys: Tensor) -> dict[str, Tensor]:
        """What to give the chosen attention in place of the model's own mask, if anything."""
        kind = self.settings["kind"]
        if self.settings["masking"] == "off":
            nothing = torch.zeros(len(keys), 1, 1, keys.size(1))
            future = reference.causal_mask(keys.size(1)) if kind == "masked" else 0
            return {kind: nothing + future}
        name = "decoder_mask" if kind == "masked" else "padding_mask"
        if self.student.pieces[name] is None:
            return {}
        return {kind: self.student.call(name, keys, self.base.pad_id)}

    def _note(self, mask: Tensor, weights: Tensor, share: float, padded: bool) -> str:
        axes = zip(("sentences", "heads", "queries"), mask.shape, weights.shape, strict=False)
        copies = " and ".join(f"all {full} {name}" for name, size, full in axes if size < full)
        spreading = f"An axis of size 1 broadcasts: the same mask serves {copies}. " * bool(copies)
        if not padded:
            return f"{spreading}This sentence is the longest, so it has no padding."
        if share > 0:
            return f"{spreading}Leak: {share:.0%} of this head's weight falls on padding (flagged)."
        return f"{spreading}No weight falls on a padded key. Padded queries are ignored later."


def _shape(x: Tensor) -> str:
    return str(tuple(x.shape))
