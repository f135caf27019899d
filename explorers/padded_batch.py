"""A padded batch: how one row of mask for each sentence serves every head and every query."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

import reference
from explorers.controls import Choice, Control, counted
from explorers.explorer import Explorer, View
from explorers.fitting import first_that_fits, note_of
from explorers.mask_findings import Findings, is_blocked, wrong_masks
from explorers.student import Student
from explorers.tracing import ATTENTIONS, mask_of
from explorers.translating import TranslatingExplorer
from figures import Picture, column, grid
from figures.large import large_row
from figures.picture import shortened

BATCH = ["We are friends", "I live in Chennai", "She is not a doctor"]
WIDEST_WORD = 130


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

        parts = self._masks(keys)
        given = {kind: sum(parts.values(), torch.zeros(len(keys), 1, 1, keys.size(1)))}
        is_models_own = self.settings["masking"] == "on" and not parts
        call = self.run(source, target, None if is_models_own else given)[
            ATTENTIONS[kind].format(0)
        ]
        weights, mask = call.outputs[1], mask_of(call)  # (batch, heads, query, key) and less
        spread = mask.expand_as(weights)

        padding = keys == pad_id  # (batch, key)
        future = torch.ones_like(weights[0, 0], dtype=torch.bool).triu(1) & (kind == "masked")
        blocked = is_blocked(spread[chosen, head])
        found = Findings(weights[chosen, head], blocked, future, padding[chosen])
        hidden = padding[:, None, None, :] & (self.settings["masking"] == "on")
        wrong = is_blocked(spread) != future | hidden  # (batch, heads, query, key)
        for name in parts.keys() & self.student.differs.keys():
            wrong = wrong | self.student.differs[name]

        key_words = [self._short_words(ids, key_side) for ids in keys]
        query_words = self._short_words(queries[chosen], query_side)
        batch = self._batch(key_words, padding, mask, spread, wrong)
        flags = {"spread": wrong[chosen, head], "weights": found.leaks}
        tables = {"spread": spread, "weights": weights}
        layouts = self._layouts(batch, tables, flags, query_words, key_words[chosen])
        blame = wrong_masks(self.student, parts) or "The model’s mask is wrong." * bool(wrong.any())
        return View(first_that_fits(layouts), self._note(blame, found, mask, weights))

    def _masks(self, keys: Tensor) -> dict[str, Tensor]:
        """By function, the masks that the chosen attention gets in place of the model's own."""
        is_masked = self.settings["kind"] == "masked"
        name = "decoder_mask" if is_masked else "padding_mask"
        if self.settings["masking"] == "off":  # no id is padding, and only the future is left
            return {name: self.student.call(name, keys, -1)} if is_masked else {}
        if self.student.pieces[name] is None:
            return {}
        return {name: self.student.call(name, keys, self.base.pad_id)}

    def _short_words(self, ids: Tensor, side: str) -> list[str]:
        return [shortened(word, WIDEST_WORD) for word in self.words(ids, side)]

    def _batch(
        self, words: list[list[str]], padding: Tensor, mask: Tensor, spread: Tensor, wrong: Tensor
    ) -> Picture:
        """Every sentence's keys, and its row of the mask."""
        picked = [(self.settings["row"], j) for j in range(padding.size(1))]
        each: dict[str, Any] = {"rows": range(len(words)), "outlined": picked}
        each |= {"large": True, "clickable": True}
        # The decoder's mask has a row for each query. Its last hides only the padding.
        about = "its last query’s row" if mask.size(2) > 1 else "one row for each sentence"
        return column(
            grid(words, title=f"keys {_shape(padding)}", hatched=padding, name="ids", **each),
            grid(
                spread[:, 0, -1],
                title=f"mask {_shape(mask)}",
                caption=about,
                marked=wrong[:, 0, -1],
                colour="yellow",
                name="mask",
                **each,
            ),
        )

    def _layouts(
        self,
        batch: Picture,
        tables: dict[str, Tensor],
        flags: dict[str, Tensor],
        queries: list[str],
        keys: list[str],
    ) -> Iterator[Picture]:
        """Longer sentences lose the broadcast mask's numbers, then the batch, then all numbers."""
        chosen, head = self.settings["row"], self.settings["head"]
        looks: dict[str, dict[str, Any]] = {
            "spread": {"title": f"broadcast {_shape(tables['spread'])}", "colour": "yellow"},
            "weights": {"title": f"weights {_shape(tables['weights'])}", "colour": "green"},
        }
        looks["weights"] |= {"digits": 2, "limit": 1}

        def panel(name: str, **options: Any) -> Picture:
            options |= {"caption": f"sentence {chosen}, head {head}", "marked": flags[name]}
            table = tables[name][chosen, head]  # (query, key)
            return grid(table, large=True, name=name, **looks[name], **options)

        spread, weights = (
            panel("spread", rows=queries, columns=keys),
            panel("weights", columns=keys),
        )
        yield large_row(batch, "->", spread, "-> softmax", weights)
        yield large_row(batch, "->", spread, "->", weights, gap=4)
        small = panel("spread", compact=True, size=(150, 150))
        yield large_row(
            batch, "->", small, "->", panel("weights", rows=queries, columns=keys), gap=4
        )
        yield large_row(spread, "-> softmax", weights)
        spread, weights = (panel(name, compact=True, size=(360, 240)) for name in tables)
        yield large_row(spread, "-> softmax", weights)

    def _note(self, blame: str, found: Findings, mask: Tensor, weights: Tensor) -> str:
        faults = found.sentences()
        if (share := (found.weights * found.padding).sum(dim=-1).mean().item()) >= 0.005:
            faults.append(f"Padding gets {share:.0%} of this head’s weight.")
        if blame and not faults:
            return note_of(self.student, blame, "These weights do not show it, but the mask does.")
        if faults:
            return note_of(self.student, blame, *faults)
        axes = zip(("sentences", "heads", "queries"), mask.shape, weights.shape, strict=False)
        copies = " and ".join(f"all {full} {name}" for name, size, full in axes if size < full)
        spreading = f"An axis of size 1 broadcasts: the same mask serves {copies}." * bool(copies)
        if not found.padding.any():
            return note_of(self.student, spreading, "This sentence has no padding.")
        sound = f"No weight falls on a padded key{' or on the future' * bool(found.future.any())}."
        return note_of(self.student, spreading, sound, "Padded queries are ignored later.")


def _shape(x: Tensor) -> str:
    return str(tuple(x.shape))
