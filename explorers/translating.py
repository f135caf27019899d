"""What the explorers of a trained translator share: the model, the sentence and its words."""

from collections.abc import Mapping
from copy import deepcopy
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

import reference
import translator
from explorers.assembly import assemble, role, try_out
from explorers.controls import Choice, Control, Text
from explorers.explorer import Explorer, NothingToShow, View
from explorers.student import Fault, Student, quietly, whose
from explorers.tracing import Trace, trace, where_nan
from translator import Translator, phrasebook
from translator.checkpoint import as_reference

SENTENCES = {"hindi": "We are friends", "telugu": "I live in Chennai"}
MOST_TOKENS = 12  # on either side, so that a picture still fits a screen
MOST_IN_MENU = 400

shipped = cache(translator.load)


class TranslatingExplorer(Explorer):
    """While `draw` runs, `self.model` is the student's; if that fails, it is the reference."""

    model: Any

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
        self._name = " and ".join(map(role, self._given)) if is_classes else "Transformer"
        owners = (whose(cls, role(cls)) for cls in self._given) if is_classes else ()
        self._shown = " and ".join(owners) or "your Transformer"
        self.model = self._given
        self._models: dict[str, Any] = {}
        self._translations: dict[tuple[str, str], list[int]] = {}
        sentence = SENTENCES[language] if sentence is None else sentence
        super().__init__(student, language=language, sentence=sentence, **settings)

    @property
    def base(self) -> Translator:
        """The vocabularies, and the weights that a student's class is given."""
        return self._own or shipped(self.settings["language"])

    def sentence_controls(self) -> list[Control]:
        return [Text("sentence", "English"), *self.language_control()]

    def language_control(self) -> list[Control]:
        languages = Choice("language", "Into", {name: name.title() for name in SENTENCES})
        return [] if isinstance(self._given, nn.Module) else [languages]

    def word_menu(self, name: str, label: str) -> Choice:
        """The target's commonest words with their meanings, by id. None stands for no choice."""
        entries = {
            index: self.glossed(word)
            for index, word in enumerate(self.base.target.tokens[:MOST_IN_MENU])
            if index >= self.base.eos_id
        }
        ordered = dict(sorted(entries.items(), key=lambda entry: entry[1]))
        return Choice(name, label, {None: "choose…", **ordered}, menu=True)

    def source_ids(self, sentence: str | None = None) -> list[int]:
        ids = self.base.source.encode(self.settings["sentence"] if sentence is None else sentence)
        if not 0 < len(ids) <= MOST_TOKENS:
            raise NothingToShow(f"Type an English sentence of 1 to {MOST_TOKENS} tokens.")
        return ids

    def labels(self, sentence: str | None = None) -> list[int]:
        """The trained model's translation, then <end>."""
        key = (self.settings["language"], sentence or self.settings["sentence"])
        if key not in self._translations:
            self.source_ids(sentence)
            ids = self.base.target.encode(self.base.translate([key[1]])[0])
            self._translations[key] = [*ids[: MOST_TOKENS - 1], self.base.eos_id]
        return self._translations[key]

    def example(self) -> tuple[Tensor, Tensor]:
        """The source and the decoder's input, each a batch of one."""
        labels = torch.tensor([self.labels()])
        return torch.tensor([self.source_ids()]), reference.shift_right(labels, self.base.bos_id)

    def run(
        self, source: Tensor, decoder_input: Tensor, masks: Mapping[str, Tensor] | None = None
    ) -> Trace:
        calls = trace(self.model, source, decoder_input, masks)
        if fault := where_nan(calls):
            self.student.report(f"The model {fault}")
        return calls

    def words(self, ids: Tensor | list[int], side: str = "target") -> list[str]:
        tokens = getattr(self.base, side).tokens
        return [tokens[i] if 0 <= i < len(tokens) else f"id {i}?" for i in map(int, ids)]

    def gloss(self, word: str) -> str:
        return "" if self._own else phrasebook.gloss(word, self.settings["language"])

    def glossed(self, word: str) -> str:
        return f"{word} ({meaning})" if (meaning := self.gloss(word)) else word

    def native(self, roman: str) -> str:
        return roman if self._own else phrasebook.to_native(roman, self.settings["language"])

    def translation(self) -> str:
        """The sentence and its translation, romanised and in its own script."""
        roman = self.base.target.decode(self.labels())
        script = "" if self.native(roman) == roman else f" ({self.native(roman)})"
        return f"{self.settings['sentence'].strip()} → {roman}{script}"

    def _view(self) -> View:
        view = None
        if self._given:
            try:
                with quietly():
                    self.model = self._students_model()
                    view = self.draw()
                self.student.shown["model"] = self._shown
            except NothingToShow:
                raise
            except (Exception, SystemExit) as error:
                self.student.fell_back(self._name, error)
        else:
            self.student.shown["model"] = "the reference Transformer"
        if view is None:
            self.model = as_reference(self._own.model) if self._own else self.base.model
            for name, count in (("layer", self.config.layers), ("head", self.config.heads)):
                if isinstance(self.settings.get(name), int):  # theirs may have had more
                    self.settings[name] = min(self.settings[name], count - 1)
            view = self.draw()
        if unknown := self.base.source.unknown(self.settings["sentence"]):
            warning = f"The model never saw “{'”, “'.join(unknown)[:60]}”, and reads <unk>. "
            return View(view.picture, warning + view.note)
        return view

    def _students_model(self) -> Any:
        language, ours = self.settings["language"], self.base.model
        if language not in self._models:
            if isinstance(self._given, nn.Module):
                theirs: Any = deepcopy(self._given).to("cpu", torch.float32).eval()
                sizes = [
                    (m.config.source_vocab_size, m.config.target_vocab_size) for m in (theirs, ours)
                ]
                if sizes[0] != sizes[1]:
                    raise Fault(f"has vocabularies of {sizes[0]}, but {language} has {sizes[1]}.")
                ours = as_reference(theirs)
            else:
                theirs = assemble(self._given, ours)
            try_out(theirs, ours)
            theirs.config = ours.config
            self._models[language] = theirs
        return self._models[language]

    @property
    def config(self) -> reference.Config:
        """The sizes of the model that is shown."""
        return getattr(self.model, "config", self.base.model.config)
