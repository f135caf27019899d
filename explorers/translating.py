"""What the explorers of a trained translator share: the model, the sentence and its words."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

import reference
from explorers.controls import Choice, Control, Text
from explorers.explorer import Explorer, NothingToShow, View
from explorers.models import LANGUAGES, Model, parts_of, shipped, students_model
from explorers.student import Student, quietly
from explorers.tracing import Trace
from figures import Picture
from figures.picture import STAGE_WIDTH, lines_of_text
from figures.style import INK, RED
from figures.svg import safe
from translator import Translator, phrasebook

SENTENCES = {"hindi": "We are friends", "telugu": "I live in Chennai"}
MOST_TOKENS = 12  # on either side, so that a picture still fits a screen
MOST_IN_MENU = 400


class TranslatingExplorer(Explorer):
    """While `draw` runs, `self.model` is the student's; if that fails, it is the reference.

    `labels` and `example` are the right answer: what the reference code writes with the trained
    weights. `written`, `translation` and `run` come from `self.model`, right or wrong.
    """

    running: Model

    def __init__(
        self, student: Student, given: Any, language: str, sentence: str | None, **settings: Any
    ) -> None:
        language = language.lower()
        if language not in SENTENCES:
            raise ValueError(f"language is {' or '.join(map(repr, SENTENCES))}, not {language!r}.")
        self._own = given if isinstance(given, Translator) else None
        self._given = given.model if self._own else [given] if isinstance(given, type) else given
        is_classes = isinstance(self._given, list | tuple) and all(
            isinstance(each, type) for each in self._given
        )
        if not (given is None or is_classes or isinstance(self._given, nn.Module)):
            raise TypeError(f"model is a class, a list of them or a model, not {given!r}.")
        known = self._own.language if self._own else language
        self._glossed, language = bool(known), known or language
        self.student = student
        self._models: dict[tuple[Any, ...], Model] = {}
        self._references: dict[str, Model] = {}
        self._menus: dict[str, dict[int, str]] = {}
        self.running = self._students_model(language)
        sentence = SENTENCES[language] if sentence is None else sentence
        super().__init__(student, language=language, sentence=sentence, **settings)

    @property
    def model(self) -> Any:
        return self.running.module

    @property
    def config(self) -> reference.Config:
        """The sizes of the model that is shown."""
        return self.model.config

    @property
    def base(self) -> Translator:
        """The vocabularies, and the weights that a student's class is given."""
        return self._own or shipped(self.settings["language"])

    def sentence_controls(self) -> list[Control]:
        return [Text("sentence", "English"), *self.language_control()]

    def language_control(self) -> list[Control]:
        languages = Choice("language", "Into", {name: name.title() for name in LANGUAGES})
        return [] if isinstance(self._given, nn.Module) else [languages]

    def word_menu(self, name: str, label: str) -> Choice:
        """The target's commonest words with their meanings, by id. None stands for no choice."""
        if (language := self.settings["language"]) not in self._menus:
            entries = {
                index: self.glossed(word)
                for index, word in enumerate(self.base.target.tokens[:MOST_IN_MENU])
                if index >= self.base.eos_id
            }
            self._menus[language] = dict(sorted(entries.items(), key=lambda entry: entry[1]))
        return Choice(name, label, {None: "choose…", **self._menus[language]}, menu=True)

    def source_ids(self, sentence: str | None = None) -> list[int]:
        ids = self.base.source.encode(self.settings["sentence"] if sentence is None else sentence)
        if not 0 < len(ids) <= MOST_TOKENS:
            raise NothingToShow(f"Type an English sentence of 1 to {MOST_TOKENS} tokens.")
        return ids

    def labels(self, sentence: str | None = None) -> list[int]:
        """The reference code's translation with the trained weights, then <end> if that fits."""
        model = self._reference(self.settings["language"])
        return model.write(self.source_ids(sentence), MOST_TOKENS)

    def example(self) -> tuple[Tensor, Tensor]:
        """The source and the decoder's input, each a batch of one."""
        labels = torch.tensor([self.labels()])
        return torch.tensor([self.source_ids()]), reference.shift_right(labels, self.base.bos_id)

    def written(self) -> list[int]:
        """What the model on show writes, greedily. It ends with <end>, unless it was cut short."""
        return self.running.write(self.source_ids(), MOST_TOKENS)

    def own_example(self) -> tuple[Tensor, Tensor]:
        """The source, and the decoder's input at the last step of `written`."""
        fed = [self.base.bos_id, *self.written()[:-1]]
        return torch.tensor([self.source_ids()]), torch.tensor([fed])

    def run(
        self, source: Tensor, decoder_input: Tensor, masks: Mapping[str, Tensor] | None = None
    ) -> Trace:
        """Trace the model on show, and report where it parts from the reference."""
        calls, _, problem = self.running.run(source, decoder_input, masks)
        self._problem: str = self._problem or problem
        return calls

    def expected(self, source: Tensor, decoder_input: Tensor) -> Trace:
        """The reference code's trace, on the same weights and input."""
        return self.running.run(source, decoder_input).expected

    def words(self, ids: Tensor | list[int], side: str = "target") -> list[str]:
        tokens = getattr(self.base, side).tokens
        return [tokens[i] if 0 <= i < len(tokens) else f"id {i}?" for i in map(int, ids)]

    def gloss(self, word: str) -> str:
        return phrasebook.gloss(word, self.settings["language"]) if self._glossed else ""

    def glossed(self, word: str) -> str:
        return f"{word} ({meaning})" if (meaning := self.gloss(word)) else word

    def native(self, roman: str) -> str:
        return phrasebook.to_native(roman, self.settings["language"]) if self._glossed else roman

    def spelt(self, ids: list[int]) -> str:
        """Some ids as text, romanised and in their own script."""
        roman = self.base.target.decode(ids)
        native = self.native(roman)
        return f"{roman} ({native})" if native != roman else roman or "(no words)"

    def translation(self) -> str:
        """The sentence, and the translation that the model on show writes."""
        return f"{self.settings['sentence'].strip()} → {self.spelt(self.written())}"

    def doubt(self, ids: list[int] | None = None) -> str:
        """Why `written`, or another translation, may be wrong; "" if there is no reason."""
        ids = self.written() if ids is None else ids
        if self.base.eos_id not in ids:
            return f"The translation is cut short: only {MOST_TOKENS} tokens fit here."
        pair = self.settings["sentence"], self.base.target.decode(ids)
        return self.running.remembered(("doubt", *pair), lambda: self.base.doubt(*pair))

    def caption(self, width: float = STAGE_WIDTH) -> Picture:
        """The translation with its doubt below it, in at most two lines of a stage."""
        sentence, ids = self.settings["sentence"].strip(), self.written()
        roman = self.base.target.decode(ids)
        wordings = [self.translation(), f"{sentence} → {roman}", f"→ {roman}"]
        return lines_of_text([(wordings, INK), ([self.doubt()], RED)], width)

    def note_doubt(self) -> str:
        """The doubt that this drawing must show. An explorer with no sentence box has none."""
        has_sentence = any(control.name == "sentence" for control in self.controls())
        return self.doubt() if has_sentence else ""

    def _view(self) -> View:
        language = self.settings["language"]
        theirs = self._students_model(language)
        with quietly(), torch.random.fork_rng(devices=[]):
            try:
                return self._view_of(theirs)
            except NothingToShow:
                raise
            except (Exception, SystemExit) as error:
                if not theirs.owners:
                    raise
                self.student.begin()
                return self._view_of(theirs.given_up(error))

    def _view_of(self, model: Model) -> View:
        self.running, self._problem = model, ""
        for name, count in (("layer", self.config.layers), ("head", self.config.heads)):
            if isinstance(self.settings.get(name), int):  # another model may have had more
                self.settings[name] = min(self.settings[name], count - 1)
        model.report_failures(self.student)
        picture, note = self.draw()
        doubt = self.note_doubt()
        if self._problem:
            self.student.report(self._problem)
        model.introduce(self.student)
        is_shown = doubt in note or safe(doubt) in picture.body
        return View(picture, note if is_shown else f"{doubt} {note}")

    def _reference(self, language: str) -> Model:
        if language not in self._references:
            self._references[language] = students_model(self._own or shipped(language))
        return self._references[language]

    def _students_model(self, language: str) -> Model:
        """The model of the student's pieces, as they were last defined."""
        given, attention = self._given, self.student.pieces.get("attention")
        if not (given or attention):
            return self._reference(language)
        if isinstance(given, list | tuple):
            given = tuple(map(self.student.latest, given))
        pieces = given if isinstance(given, tuple) else (type(given),)
        key = (language, given, attention, *map(parts_of, [*pieces, attention]))
        if key not in self._models:
            self._models[key] = students_model(self._own or shipped(language), given, attention)
        return self._models[key]
