"""A language model's candidates for the next token, beside one head's attention weights."""

from bisect import bisect_left
from dataclasses import replace
from functools import cache

import torch
from torch import Tensor

from decoder_models import language
from decoder_models.language import LanguageModel
from explorers.controls import Button, Control, Slider, Text, counted
from explorers.explorer import Explorer, NothingToShow, View
from explorers.fitting import note_of, plural
from explorers.language_runs import Result, Runner
from explorers.student import Student
from figures import Picture, column, row
from figures.flows import wrapped
from figures.picture import LINE, STAGE_HEIGHT, STAGE_WIDTH, shortened, slot
from figures.plots import stage_bars
from figures.spelling import spelt_id
from figures.tables import divide_height, label_width, table

TEMPERATURES = [0.1, 0.25, 0.5, 0.7, 1.0, 1.5, 2.0, 5.0]
CANDIDATES = 7
MOST_TOKENS = 128
MOST_KEYS = 24  # in the picture
WIDEST_TOKEN, GAP = 130, 12

shipped = cache(language.load)


def explore_next_token(
    model: LanguageModel | None = None,
    *,
    prompt: str = "The train left",
    temperature: float = 1.0,
    layer: int = 0,
    head: int = 0,
    seed: int | None = None,
) -> Explorer:
    """Continue a prompt token by token, and look into any head of a GPT or a Llama.

    `model` is stories-gpt unless given. Two explorers with the same `seed` sample alike.
    """
    if not isinstance(model, LanguageModel | None):
        raise ValueError(
            "model is a LanguageModel, such as language.LanguageModel(gpt, tokenizer)."
        )
    settings = {"prompt": prompt, "temperature": temperature, "layer": layer, "head": head}
    return NextTokenExplorer(model, seed, **settings, added=[])


class NextTokenExplorer(Explorer):
    name = "next-token"

    # What the last drawing found, for the buttons to act on. Empty if no token can be added.
    _probabilities = torch.zeros(0)
    _candidates: tuple[int, ...] = ()

    def __init__(self, model: LanguageModel | None, seed: int | None, **settings: object) -> None:
        self.language_model = model or shipped("stories-gpt")
        self.runner = Runner(self.language_model)
        size = sum(weight.numel() for weight in self.language_model.model.parameters())
        self.weights = f"{size:,} parameters" if model else "the shipped stories-gpt weights"
        self.most_tokens = min(MOST_TOKENS, self.language_model.context)
        self.dice = torch.Generator()  # not a setting, so Reset does not repeat the draws
        self.dice.manual_seed(self.dice.seed() if seed is None else seed)
        super().__init__(Student(), **settings)

    def controls(self) -> list[Control]:
        config, going = self.language_model.model.config, bool(self._candidates)
        return [
            Text("prompt", "Prompt"),
            Button("back", "◀ Back", bool(self.settings["added"])),
            Button("next", "Next ▶", going),
            Button("sample", "Sample", going),
            Slider("temperature", "Temperature", TEMPERATURES),
            counted("layer", "Layer", config.layers),
            counted("head", "Head", config.heads),
        ]

    def changed(self, name: str) -> None:
        if name == "prompt":
            self.settings["added"] = []

    def pick(self, name: str, *place: str) -> None:
        added = self.settings["added"]
        if name == "back":
            del added[-1:]
        elif not self._candidates:
            return
        elif name == "sample":
            added.append(int(torch.multinomial(self._probabilities, 1, generator=self.dice)))
        else:
            added.append(self._candidates[int(place[0]) if place else 0])

    def draw(self) -> View:
        self._candidates = ()
        ids = self._ids()
        result = self.runner.run(ids, self.student)
        self.student.shown["weights"] = f"with {self.weights}"
        words = [self._word(index) for index in ids]
        strip = _strip(words)
        room = STAGE_HEIGHT - strip.height - GAP
        bars, about_bars = self._next_token(result, room, is_full=len(ids) == self.most_tokens)
        width = STAGE_WIDTH - bars.width - GAP - 1  # 1 for rounding
        head, about_head = self._head(result, words, width, room)
        # The table grows inside its slot, so the candidates stay under the pointer.
        panels = row(bars, slot(head, width), gap=GAP, level=False)
        note = note_of(self.student, about_bars, about_head, "Click a candidate to add it.")
        return View(column(strip, replace(panels, height=max(room, panels.height)), gap=GAP), note)

    def _ids(self) -> list[int]:
        prompt = self.settings["prompt"]
        try:
            ids = self.language_model.tokenizer.encode(prompt, as_prompt=True)
        except ValueError as error:
            raise NothingToShow(str(error)) from error
        if not (prompt and ids):
            raise NothingToShow("Type a prompt, such as “The train left”.")
        if len(ids) > self.most_tokens:
            limit = f"this explorer reads at most {self.most_tokens}"
            raise NothingToShow(f"That prompt has {len(ids)} tokens, and {limit}. Shorten it.")
        return ids + self.settings["added"]

    def _word(self, index: int) -> str:
        return shortened(spelt_id(self.language_model.tokenizer, index), 2 * WIDEST_TOKEN)

    def _next_token(self, result: Result, room: float, is_full: bool) -> tuple[Picture, str]:
        temperature = self.settings["temperature"]
        logits = torch.stack([result.shown.logits, result.expected.logits]).double()
        probabilities, expected = (logits / temperature).softmax(dim=-1)
        ids = logits[0].topk(min(CANDIDATES, logits.size(-1) - 1)).indices
        is_other = torch.ones_like(probabilities, dtype=torch.bool).index_fill(0, ids, False)

        def with_others(values: Tensor) -> Tensor:
            return torch.cat([values[ids], values[is_other].sum()[None]])

        amounts = with_others(probabilities)
        wrong = self.runner.differing(amounts, with_others(expected))
        labels = [*map(self._word, ids.tolist()), f"the other {int(is_other.sum()):,}"]
        note = f"The likeliest next token is “{labels[0]}”, with probability {amounts[0]:.3f}."
        if amounts.isnan().any():
            note = "The probabilities are NaN, so no token can be added."
            self.student.report("The model's logits hold NaN or infinity.")
        elif is_full:
            note += f" {self.most_tokens} tokens is the limit here."
        else:
            self._probabilities, self._candidates = probabilities, tuple(ids.tolist())
        if wrong.any():
            self.student.report("The probabilities in red are not what the reference gives.")
        picture = stage_bars(
            amounts.tolist(),
            labels,
            row_height=min(40, (room - LINE) / len(labels)),
            title="Next token",
            name="next",
            clickable=len(self._candidates),
            marked=wrong.nonzero()[:, 0].tolist(),
            digits=3,
            limit=1,
        )
        return picture, note

    def _head(
        self, result: Result, words: list[str], width: float, room: float
    ) -> tuple[Picture, str]:
        layer, head = self.settings["layer"], self.settings["head"]
        weights = result.shown.weights[layer, head]  # (last queries, key)
        window = weights[:, -MOST_KEYS:]
        wrong = self.runner.differing(window, result.expected.weights[layer, head, :, -MOST_KEYS:])
        if wrong.any():
            self.student.report("The flagged weights are not what the reference gives.")
        keys = [shortened(word, WIDEST_TOKEN) for word in words[-MOST_KEYS:]]
        queries = keys[-len(window) :]
        is_future = torch.ones_like(window, dtype=torch.bool).triu(len(keys) - len(queries) + 1)
        title = f"Layer {layer}, head {head}"
        if len(queries) < len(words):
            title += f": the last {len(queries)} queries"
            title += f" and {len(keys)} keys" * (len(keys) < len(words))
        row_height, labels_height = divide_height(room - LINE, len(queries), keys)
        picture = table(
            window,
            queries,
            keys,
            row_height=row_height,
            width=width - label_width(queries),
            head=labels_height,
            title=title,
            colour="green",
            limit=1,
            marked=wrong,
            blocked=is_future & (window == 0),
            name="weights",
        )
        if weights[-1].isnan().any():
            return picture, "In this head, the last token's weights are NaN."
        weight, key = weights[-1].max(dim=0)
        most = f"{weight:.2f}, to “{words[key]}” at position {int(key)}"
        return picture, f"In this head, the last token gives its largest weight, {most}."


def _strip(words: list[str]) -> Picture:
    """The last tokens that fit on one line, and how many stand before them."""

    def from_token(start: int) -> Picture:
        earlier = [f"… {plural(start, 'token')}"] * bool(start)
        return wrapped([*earlier, *words[start:]], STAGE_WIDTH, name="tokens")

    def fits(start: int) -> bool:
        return from_token(start).height < 2 * LINE

    return from_token(0 if fits(0) else bisect_left(range(len(words)), True, key=fits))
