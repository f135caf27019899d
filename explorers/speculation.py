"""Speculative decoding, round by round: guesses, choices, roll-backs and the calls saved."""

from collections.abc import Callable
from functools import lru_cache
from itertools import zip_longest
from typing import Any

import reference
from decoder_models import language
from decoder_models.language import LanguageModel
from explorers.controls import Button, Choice, Control, Slider, Text
from explorers.explorer import Explorer, NothingToShow, View
from explorers.fitting import note_of, plural
from explorers.rounds import Round, Run, record
from explorers.student import Student, whose
from figures import Picture
from figures.picture import STAGE_HEIGHT, STAGE_TEXT, STAGE_WIDTH, shortened
from figures.spelling import spelt_id
from figures.style import INK, MUTED, RED, hue
from figures.svg import box, element, hooks, text

LEFT, ROW = 176, 34  # the width of the labels, and the height of a row of boxes
WIDTH = STAGE_WIDTH - LEFT - 2
MOST_GUESSES, MOST_ROUNDS = 6, 17  # that there is room for


def explore_speculation(
    speculate: Callable[..., list[int]] | None = None,
    *,
    prompt: str = "Once there was a",
    guesses: int = 3,
    max_tokens: int = 16,
    model: LanguageModel | None = None,
    draft: LanguageModel | None = None,
) -> Explorer:
    """Step through the rounds. Unless others are given, stories-gpt drafts for stories-llama."""
    model, draft = model or language.load("stories-llama"), draft or language.load("stories-gpt")
    if not (isinstance(model, LanguageModel) and isinstance(draft, LanguageModel)):
        raise ValueError("model and draft must each be a LanguageModel, as language.load gives.")
    if model.tokenizer.tokens != draft.tokenizer.tokens:
        raise ValueError("The model and the draft must share a tokeniser. Give both of them.")
    settings = {"prompt": prompt, "guesses": guesses, "max_tokens": max_tokens, "drafter": "draft"}
    return SpeculationExplorer(Student(speculate=speculate), model, draft, round=0, **settings)


class SpeculationExplorer(Explorer):
    name = "speculation"

    def __init__(
        self, student: Student, model: LanguageModel, draft: LanguageModel, **settings: Any
    ) -> None:
        self.llm, self.networks = model, {"draft": draft.model, "itself": model.model}
        self.context, self.rounds = min(model.context, draft.context), 0
        # A step to another round runs no model.
        self._record, self._plain = lru_cache(8)(self._new_record), lru_cache(8)(self._new_plain)
        super().__init__(student, **settings)

    def controls(self) -> list[Control]:
        return [
            Text("prompt", "Prompt"),
            Choice("drafter", "Draft", {"draft": "another model", "itself": "the model itself"}),
            Slider("guesses", "Guesses", range(1, MOST_GUESSES + 1)),
            Slider("max_tokens", "Tokens", [4, 8, 12, 16]),
            Button("back", "◀ Back", self.settings["round"] > 0),
            Button("next", "Next ▶", self.settings["round"] < self.rounds - 1),
        ]

    def changed(self, name: str) -> None:
        self.settings["round"] = 0

    def pick(self, name: str, *place: str) -> None:
        now = self.settings["round"]
        self.settings["round"] = int(place[1]) if place else now + (1 if name == "next" else -1)

    def draw(self) -> View:
        self.rounds = 0
        prompt = self._prompt()
        run, plain = self._run(prompt), self._plain(prompt, self.settings["max_tokens"])
        self.rounds = len(run.rounds)
        index = self.settings["round"] = max(0, min(self.settings["round"], self.rounds - 1))
        saved = len(run.tokens) - self.rounds
        summary = (
            f"{plural(len(run.tokens), 'token')} from {plural(self.rounds, 'call')} of the model: "
            f"{abs(saved)} {'fewer' if saved >= 0 else 'more'} than plain decoding. "
            f"The draft ran {plural(run.draft_calls, 'time')}."
        )
        body = text(STAGE_WIDTH / 2, 12, summary, STAGE_TEXT, bold=True)
        differs, story = self._difference(run.tokens, plain), ["The model was never called."]
        if run.rounds:
            body += _overview(run.rounds, index) + self._round(run.rounds[index])
            story = self._story(run.rounds[index], index)
        body += _line(362, "speculate", "text:0", self._text(run.tokens), RED if differs else INK)
        body += _line(392, "plain decoding", "text:1", self._text(plain))
        same = "" if differs else "The text equals plain decoding's."
        note = note_of(self.student, differs, *story, same)
        return View(Picture(body, STAGE_WIDTH, STAGE_HEIGHT, f"{summary} {note}"), note)

    def _prompt(self) -> tuple[int, ...]:
        try:
            ids = self.llm.encode(self.settings["prompt"])
        except ValueError as error:
            raise NothingToShow(str(error)) from error
        room = self.context - self.settings["max_tokens"] - self.settings["guesses"]
        if not ids:
            raise NothingToShow("Type a prompt.")
        if len(ids) > room:
            raise NothingToShow(f"That prompt has {len(ids)} tokens. Shorten it to {room}.")
        return tuple(ids)

    def _run(self, prompt: tuple[int, ...]) -> Run:
        settings = [self.settings[name] for name in ("drafter", "max_tokens", "guesses")]
        speculate = self.student.pieces["speculate"] or reference.speculate
        try:
            run = self._record(speculate, prompt, *settings)
        except (Exception, SystemExit) as error:
            self.student.fell_back("speculate", error)
            return self._record(reference.speculate, prompt, *settings)
        self.student.shown["speculate"] = whose(speculate, "speculate")
        return run

    def _new_record(
        self, speculate: Callable[..., Any], prompt: tuple[int, ...], drafter: str, *counts: int
    ) -> Run:
        return record(speculate, self.llm.model, self.networks[drafter], list(prompt), *counts)

    def _new_plain(self, prompt: tuple[int, ...], max_tokens: int) -> list[int]:
        return reference.generate(self.llm.model, [list(prompt)], max_tokens)[0]

    def _text(self, ids: list[int]) -> str:
        return self.llm.decode(ids).replace("\n", "\\n").strip()

    def _word(self, token: int) -> str:
        return shortened(spelt_id(self.llm.tokenizer, token), WIDTH / (MOST_GUESSES + 1) - 14)

    def _round(self, now: Round) -> str:
        accepted, count = now.accepted, len(now.guessed)
        verdicts = [*["accepted"] * accepted, "refused", *["dropped"] * count][:count]
        colours = {"accepted": "green", "refused": "red", "dropped": "grey", "bonus": "blue"}
        guessed = [(self._word(t), colours[v]) for t, v in zip(now.guessed, verdicts, strict=True)]
        chosen = [
            (self._word(token), "green" if i < accepted else "blue" if i == accepted else "grey")
            for i, token in enumerate(now.chosen)
        ]
        verdicts += ["bonus"] * (0 < accepted == count)
        read = f"“{shortened(self._text(now.text_read), WIDTH - 260)}”, then "
        body = _line(104, "the model reads", "read:0", read + _guesses(now))
        body += _boxes(142, "the draft guesses", "guessed", guessed)
        body += _boxes(182, "the model chooses", "chosen", chosen)
        body += _boxes(216, "", "verdicts", [(verdict, "") for verdict in verdicts])
        for row, (name, lengths) in enumerate([("model", now.cache), ("draft", now.draft_cache)]):
            words = "not used in this round"
            if lengths:
                words = "{} at the start → {} after reading → {} after the roll-back".format(
                    *lengths
                )
            ink = RED if now.keeps_a_refused_guess(lengths) else INK
            body += _line(274 + 30 * row, f"{name}'s cache", f"caches:{row}", words, ink)
        return body

    def _story(self, now: Round, index: int) -> list[str]:
        caches = [("model", now.cache), ("draft", now.draft_cache)]
        faults = [
            f"The {name}'s cache keeps a refused guess."
            for name, lengths in caches
            if now.keeps_a_refused_guess(lengths)
        ]
        agrees = f"accepts {now.accepted} of {_guesses(now)}"
        own = self._word(now.chosen[now.accepted])
        return [
            *faults,
            f"In round {index + 1} the model {agrees if now.guessed else 'checks no guess'}, "
            f"and its own token is “{own}”.",
        ]

    def _difference(self, tokens: list[int], plain: list[int]) -> str:
        for number, pair in enumerate(zip_longest(tokens, plain), 1):
            if pair[0] != pair[1]:
                got, wanted = ("nothing" if t is None else f"“{self._word(t)}”" for t in pair)
                return f"Token {number} differs from plain decoding: {got}, not {wanted}."
        return ""


def _guesses(now: Round) -> str:
    return "1 guess" if len(now.guessed) == 1 else f"{len(now.guessed)} guesses"


def _overview(rounds: list[Round], index: int) -> str:
    """A button for each round, or for the page of rounds that holds this one."""
    body, first, step = _label(56, "accepted"), index - index % MOST_ROUNDS, WIDTH / MOST_ROUNDS
    for number, each in enumerate(rounds[first : first + MOST_ROUNDS], first):
        x, words = LEFT + step * (number - first), f"{each.accepted}/{len(each.guessed)}"
        is_faulty = any(map(each.keeps_a_refused_guess, (each.cache, each.draft_cache)))
        colour = hue("red" if is_faulty else "green" if each.accepted else "grey")
        cell = box(x, 56 - ROW / 2, step - 5, ROW, colour, strong=number == index)
        cell += text(x + (step - 5) / 2, 56, words, STAGE_TEXT)
        key = f"rounds:0:{number}"
        about = hooks(key, f"Round {number + 1}: {words} accepted", pressed=number == index)
        body += element(
            "g", cell, data_cell=key, data_marked="true" if is_faulty else None, **about
        )
    return body


def _label(y: float, words: str) -> str:
    return text(LEFT - 10, y, words, STAGE_TEXT, anchor="end", fill=MUTED) if words else ""


def _line(y: float, label: str, key: str, words: str, ink: str = INK) -> str:
    cell = text(LEFT, y, shortened(words, WIDTH), STAGE_TEXT, anchor="start", fill=ink)
    flag = "true" if ink == RED else None
    return _label(y, label) + element("g", cell, data_cell=f"{key}:0", data_marked=flag)


def _boxes(y: float, label: str, name: str, cells: list[tuple[str, str]]) -> str:
    """A row of (words, colour). Words with no colour get no box."""
    body, step = _label(y, label), WIDTH / (MOST_GUESSES + 1)
    for index, (words, colour) in enumerate(cells[: MOST_GUESSES + 1]):
        x = LEFT + step * index
        cell = box(x, y - ROW / 2, step - 6, ROW, hue(colour)) if colour else ""
        cell += text(x + (step - 6) / 2, y, words, STAGE_TEXT)
        body += element("g", cell, data_cell=f"{name}:0:{index}")
    return body
