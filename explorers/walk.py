"""A sentence's way through every box of the diagram, with real shapes and values."""

from typing import Any

from torch import Tensor

import reference
from explorers.controls import Button, Control, counted
from explorers.explorer import Explorer, View
from explorers.student import Student
from explorers.tracing import Call, Trace
from explorers.translating import TranslatingExplorer
from figures import Picture, column, diagram, grid, row
from figures.architecture import BOXES, GROUPS
from figures.picture import fitted

# The modules behind the boxes that repeat in each layer.
MODULES = {
    "encoder_attention": "encoder.layers.{}.self_attention",
    "encoder_attention_norm": "encoder.layers.{}.self_norm",
    "encoder_feed_forward": "encoder.layers.{}.feed_forward",
    "encoder_feed_forward_norm": "encoder.layers.{}.feed_forward_norm",
    **{box: f"decoder.layers.{{}}.{box}" for box in GROUPS["decoder"]},
}

# By the ending of a box's name; the first that fits.
NOTES = {
    "source": "Each word becomes its id in the English vocabulary.",
    "shift": "The labels move one place right, behind <start>, so each position must predict the "
    "word that comes next.",
    "embedding": "Each id picks its row of the table, which is multiplied by √d_model.",
    "positions": "Each position's row of the sinusoid table is added, so that order counts.",
    "encoder_attention": "Every source word reads every other: there is no future to hide.",
    "self_attention": "Each position reads itself and earlier ones. The mask gives later ones a "
    "weight of 0.",
    "cross_attention": "Queries come from the decoder; keys and values from the encoder's memory. "
    "One output for each target position.",
    "norm": "The sublayer's update is added to its own input, and each row is normalised.",
    "feed_forward": "Each position on its own is widened, passed through ReLU, and narrowed again.",
    "linear": "One matrix, after the whole stack, gives a logit for every word of the target "
    "vocabulary.",
    "softmax": "Each row becomes probabilities. Its likeliest word (framed) is that position's "
    "prediction of the next word.",
}


def explore_decoder(
    model: Any = None,
    *,
    language: str = "hindi",
    sentence: str | None = None,
    box: str = "shift",
) -> Explorer:
    """Step with Back and Next, or click a box. `box` is any of `figures.diagram`'s."""
    if box not in BOXES:
        raise ValueError(f"box is one of {', '.join(BOXES)}, not {box!r}.")
    return DecoderExplorer(Student(), model, language, sentence, box=box, layer=0, head=0)


class DecoderExplorer(TranslatingExplorer):
    name = "decoder"

    def controls(self) -> list[Control]:
        box = self.settings["box"]
        return [
            Button("back", "◀ Back", box != "source"),
            Button("next", "Next ▶", box != "softmax"),
            *self.sentence_controls(),
            counted("layer", "Layer", self.config.layers),
            counted("head", "Head", self.config.heads),
        ]

    def pick(self, name: str, *place: str) -> None:
        now, route = self.settings, self._route()
        if name == "box":
            now["box"] = place[0]
            return
        here = route.index((now["box"], now["layer"] if now["box"] in MODULES else 0))
        there = min(max(here + (1 if name == "next" else -1), 0), len(route) - 1)
        now["box"], now["layer"] = route[there]

    def _route(self) -> list[tuple[str, int]]:
        """Every (box, layer), in the order that the data meets them."""
        layers, route = range(self.config.layers), []
        for box in BOXES:
            for stack in (GROUPS["encoder"], GROUPS["decoder"]):
                if box == stack[0]:
                    route += [(inner, layer) for layer in layers for inner in stack]
            if box not in MODULES:
                route.append((box, 0))
        return route

    def draw(self) -> View:
        box, layer = self.settings["box"], self.settings["layer"]
        source, target = self.example()
        side = "source" if box.startswith(("source", "encoder")) else "target"
        words = self.words((source if side == "source" else target)[0], side)
        stages, before, after = self._stages(self.run(source, target), words)
        if after.dim() == 3:  # the whole output, of which the grids show a corner
            whole = grid(after[0], words, compact=True, size=(620, 19 * len(words)))
            stages = column(stages, whole, gap=8)
        title = BOXES[box].words + (f", layer {layer}" if box in MODULES else "")
        shapes = f"{tuple(before.shape)} → {tuple(after.shape)}"
        values = fitted(column(stages, title=f"{title}: {shapes}"), 760, 496, most=1.7)
        picture = row(diagram(box, layers=self.config.layers, clickable=True), values)
        note = next(words for ending, words in NOTES.items() if box.endswith(ending))
        return View(picture, f"{self.translation()}. {note}")

    def _stages(self, calls: Trace, words: list[str]) -> tuple[Picture, Tensor, Tensor]:
        """What happens inside the box, then the tensors that enter and leave it."""
        box = self.settings["box"]
        if box in ("source", "shift"):
            return self._tokens(calls["logits"], words)
        if box in ("linear", "softmax"):
            return self._head(calls["head"], words)
        name = MODULES.get(box, box).format(self.settings["layer"])
        call = calls[name]
        x, output = call.inputs[0], call.output
        if box.endswith("embedding"):
            ids = grid(x[0, :, None], words, ["id"], colour="grey")
            parts: list[Picture | str] = [ids, "-> look up,\nscale"]
        elif box.endswith("positions"):
            parts = [_corner(x, "embedding", words), "+", _corner(output - x, "position"), "="]
        elif box.endswith("norm"):
            parts = [_corner(x, "input", words), "+", _corner(call.inputs[1], "update"), "-> norm"]
        elif box.endswith("feed_forward"):
            hidden = self.model.get_submodule(f"{name}.expand")(x).relu()
            parts = [_corner(x, "input", words), "->", _corner(hidden, "after ReLU"), "->"]
        else:
            source, head = calls["logits"].inputs[0][0], self.settings["head"]
            keys = self.words(source, "source") if box == "cross_attention" else words
            look: dict[str, Any] = {"colour": "green", "digits": 2, "limit": 1, "name": "weights"}
            weights = grid(call.outputs[1][0, head], words, keys, title=f"head {head}", **look)
            parts = [weights, "-> mix values,\nmerge heads"]
        columns = 3 if len(parts) > 2 else 8 if box.endswith("embedding") else 6
        return row(*parts, _corner(output, "output", None, columns), gap=8), x, output

    def _tokens(self, call: Call, words: list[str]) -> tuple[Picture, Tensor, Tensor]:
        source, target = call.inputs
        if self.settings["box"] == "source":
            table = [words, source[0].tolist()]
            return grid(table, ["word", "id"], name="output", limit=1e6), source, source
        labels = self.words(self.labels())
        table = [[self.gloss(word) for word in labels], labels, words, target[0].tolist()]
        rows = ["meaning", "label", "decoder input", "its id"]
        moved = [(2, 0)]
        return grid(table, rows, outlined=moved, name="output", limit=1e6), target, target

    def _head(self, call: Call, words: list[str]) -> tuple[Picture, Tensor, Tensor]:
        x, logits = call.inputs[0], call.output
        best = logits[0].argmax(dim=-1).tolist()
        ids = list(dict.fromkeys(best))
        names, framed = self.words(ids), [(i, ids.index(token)) for i, token in enumerate(best)]
        caption = f"{len(ids)} of {logits.size(-1)} columns"
        about: dict[str, Any] = {"columns": names, "caption": caption, "digits": 2}
        if self.settings["box"] == "linear":
            scores = grid(logits[0][:, ids], title="logits", name="output", **about)
            return row(_corner(x, "input", words), "-> @ Wᵀ + b", scores), x, logits
        shares = reference.softmax(logits, dim=-1)
        scores = grid(logits[0][:, ids], words, title="logits", **about)
        about |= {"name": "output", "colour": "green", "outlined": framed}
        chances = grid(shares[0][:, ids], title="probabilities", **about)
        return row(scores, "-> softmax", chances), logits, shares


def _corner(x: Tensor, name: str, words: list[str] | None = None, columns: int = 3) -> Picture:
    """The first columns of a (1, time, width) tensor."""
    shown = x[0, :, :columns]
    caption = f"{shown.size(1)} of {x.size(-1)} columns"
    return grid(shown, words, title=name, caption=caption, digits=2, name=name)
