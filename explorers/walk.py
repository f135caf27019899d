"""A sentence's way through every box of the diagram, with real shapes and values."""

from typing import Any

import torch
from torch import Tensor

from explorers.controls import Button, Control, counted
from explorers.explorer import Explorer, View
from explorers.stages import Shown, Weights, shapes, stages, tokens
from explorers.student import Fault, Student
from explorers.tracing import Call, Trace, differing, mask_of
from explorers.translating import TranslatingExplorer
from figures import Picture, column, row
from figures.architecture import BOXES, GROUPS, stage_diagram
from figures.picture import STAGE_HEIGHT, STAGE_WIDTH, lines_of_text, placed
from figures.style import INK, MUTED

# The modules behind the boxes that repeat in each layer.
MODULES = {
    "encoder_attention": "encoder.layers.{}.self_attention",
    "encoder_attention_norm": "encoder.layers.{}.self_norm",
    "encoder_feed_forward": "encoder.layers.{}.feed_forward",
    "encoder_feed_forward_norm": "encoder.layers.{}.feed_forward_norm",
    **{box: f"decoder.layers.{{}}.{box}" for box in GROUPS["decoder"]},
}

# What the reference does, by the ending of a box's name; the first that fits.
NOTES = {
    "source": "Each word becomes its id in the English vocabulary.",
    "shift": "The target moves one place later, behind <start>, so each position must predict "
    "the word that comes next.",
    "embedding": "Each id picks its row of the table, which is multiplied by √d_model.",
    "positions": "Each position's row of the sinusoid table is added, so that order counts.",
    "encoder_attention": "Every source word reads every other: there is no future to hide.",
    "self_attention": "Each position reads itself and earlier ones. The causal mask gives later "
    "ones a weight of 0.",
    "cross_attention": "Queries come from the decoder; keys and values from the encoder's memory. "
    "There is one output for each target position.",
    "norm": "The residual connection adds the sublayer's update to its input, and each row is "
    "normalised.",
    "feed_forward": "Each position on its own is widened, passed through ReLU, and narrowed again.",
    "linear": "One matrix, after the whole stack, gives a logit for every token of the target "
    "vocabulary.",
    "softmax": "Each row of logits becomes probabilities. Its likeliest token is that position's "
    "prediction of the next one.",
}
GAP = 14


def explore_decoder(
    model: Any = None,
    *,
    language: str = "hindi",
    sentence: str | None = None,
    box: str = "source",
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
        there = min(max(self._here() + (1 if name == "next" else -1), 0), len(route) - 1)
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

    def _here(self) -> int:
        box = self.settings["box"]
        return self._route().index((box, self.settings["layer"] if box in MODULES else 0))

    def draw(self) -> View:
        box, layer = self.settings["box"], self.settings["layer"]
        diagram = stage_diagram(box, self.config.layers)
        width = STAGE_WIDTH - diagram.width - GAP
        caption = self.caption(width)
        room = (width, STAGE_HEIGHT - caption.height - 58)  # less two lines of heading
        values, sizes, note = self._inside(room)
        title = f"Step {self._here() + 1} of {len(self._route())}: {BOXES[box].words}"
        title += f", layer {layer}" if box in MODULES else ""
        heading = lines_of_text([([title], INK), ([sizes], MUTED)], width)
        right = column(heading, placed(values, *room), caption, gap=4)
        return View(row(diagram, placed(right, width, STAGE_HEIGHT), gap=GAP), note)

    def _inside(self, room: tuple[float, float]) -> tuple[Picture, str, str]:
        """What happens in the box, the shapes that enter and leave it, and the note."""
        box, example = self.settings["box"], self.own_example()
        calls, expected = self.run(*example), self.expected(*example)
        english, translated = self.words(example[0][0], "source"), self.words(example[1][0])
        words = english if box.startswith(("source", "encoder")) else translated
        note = next(text for ending, text in NOTES.items() if box.endswith(ending))
        if box in ("source", "shift"):
            return *self._tokens(*example, words, room), note
        name = "head" if box in GROUPS["head"] else MODULES.get(box, box)
        name = name.format(self.settings["layer"])
        if name not in calls:
            nothing = lines_of_text([(["The model never runs this box."], INK)])
            return nothing, "", f"This box is left out. In the reference: {note}"
        call, ours = calls[name], expected[name]
        if box == "softmax":
            call, ours = (
                self._softmax(calls, self.model),
                self._softmax(expected, self.running.twin),
            )
        parts, sizes = self._parts(name, call, ours, words, english)
        wrong = sum(
            int(differing(*pair).sum()) for pair in zip(call.outputs, ours.outputs, strict=True)
        )
        if wrong:
            differ = f"{wrong:,} values differ from the reference's (flagged if shown)."
            note = f"{differ} There: {note}"
        return stages(parts, words, room), sizes, note

    def _parts(
        self, name: str, call: Call, ours: Call, words: list[str], english: list[str]
    ) -> tuple[list[Shown | Weights | str], str]:
        """The box's tensors from left to right, with what joins them; and their shapes."""
        box, x = self.settings["box"], call.inputs[0]
        entering, output = (
            Shown("input", x, ours.inputs[0]),
            Shown("output", call.output, ours.output),
        )
        sizes = shapes(x, "→", call.output)
        if box in GROUPS["head"]:
            return self._head(call, ours), sizes
        if box.endswith("embedding"):
            return [Shown("id", x), "->", output], sizes
        if box.endswith("positions"):
            added = Shown("position", call.output - x, ours.output - ours.inputs[0])
            return [entering, "+", added, "=", output], sizes
        if box.endswith("norm"):
            update = Shown("update", call.inputs[1], ours.inputs[1])
            return [entering, "+", update, "-> norm", output], sizes
        if box.endswith("feed_forward"):
            hidden = _hidden(self.model.get_submodule(name), x)
            if hidden is None:
                return [entering, "->", output], sizes
            wide = Shown(
                "hidden", hidden, _hidden(self.running.twin.get_submodule(name), ours.inputs[0])
            )
            return [entering, "->", wide, "->", output], shapes(x, "→", hidden, "→", call.output)
        head, weights = self.settings["head"], call.outputs[1]
        keys = english if box == "cross_attention" else words
        blocked = mask_of(call).expand_as(weights)[0, head].isneginf()
        looked = Weights(f"head {head}", weights[0, head], ours.outputs[1][0, head], keys, blocked)
        leaving = ("→ weights", weights, "→", call.output)
        if box != "cross_attention":
            return [looked, "->", output], shapes(x, *leaving)
        memory = Shown("memory", call.inputs[1], ours.inputs[1], english)
        sizes = shapes("memory", call.inputs[1], "and input", x, *leaving)
        return [memory, entering, "->", looked, "->", output], sizes

    def _tokens(
        self, source: Tensor, target: Tensor, words: list[str], room: tuple[float, float]
    ) -> tuple[Picture, str]:
        if self.settings["box"] == "source":
            table = {"word": words, "id": list(map(str, source[0].tolist()))}
            return tokens(table, room), shapes(f"{len(words)} tokens →", source)
        written = self.words(self.written())
        table = {
            "meaning": [self.gloss(word) for word in written],
            "target": written,
            "decoder input": words,
            "its id": list(map(str, target[0].tolist())),
        }
        return tokens(table, room, outlined=(2, 0)), shapes(target, "→", target)

    def _softmax(self, calls: Trace, model: Any) -> Call:
        """The Softmax box, which `forward` leaves to whoever wants probabilities."""
        logits = calls["head"].output
        shares = model.head.probabilities(calls["head"].inputs[0].clone())
        if not isinstance(shares, Tensor) or shares.shape != logits.shape:
            raise Fault(
                f"has a head whose probabilities are not of the shape {tuple(logits.shape)}."
            )
        return Call([logits], [shares])

    def _head(self, call: Call, ours: Call) -> list[Shown | Weights | str]:
        """Of each row, only the tokens with the largest logits."""
        is_linear = self.settings["box"] == "linear"
        logits = call.output if is_linear else call.inputs[0]
        ids = logits.topk(3).indices  # (1, time, 3)

        def largest(title: str, name: str, theirs: Tensor, expected: Tensor) -> Shown:
            values, wanted = (torch.gather(each, -1, ids) for each in (theirs, expected))
            return Shown(title, values, wanted, ranked=True, name=name)

        best = Shown("likeliest", self.words(ids[0, :, 0]))
        if is_linear:
            entering = Shown("input", call.inputs[0], ours.inputs[0])
            return [entering, "->", largest("logits", "output", logits, ours.output), best]
        shares = largest("probability", "output", call.output, ours.output)
        return [largest("logits", "logits", logits, ours.inputs[0]), "->", shares, best]


def _hidden(feed_forward: Any, x: Tensor) -> Tensor | None:
    """What a feed-forward network gives to its second layer."""
    seen: list[Tensor] = []
    with feed_forward.contract.register_forward_pre_hook(lambda _, args: seen.extend(args)):
        feed_forward(x.clone())
    return seen[0].reshape(*x.shape[:-1], -1) if seen else None
