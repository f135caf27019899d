"""The models behind `decoder-course translate`, each as a function from lines to lines."""

from abc import ABC, abstractmethod
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
import typer

from decoder_models import checkpoint, hardware
from reference import Transformer
from reference.marian import Marian
from translator import Translator, doubts, load, phrasebook, published
from translator.lines import one_line, split_sentences
from translator.published.files import LANGUAGE_TAG
from translator.tokenizers import Words

if TYPE_CHECKING:
    from course.own_code import OwnCode

MOST_NOTES = 20
REAL_DATA = (
    "For a wider vocabulary, train on real sentences: decoder-course train --tatoeba LANGUAGE "
    "--out FOLDER, then decoder-course translate --model FOLDER."
)


class Notes:
    """Remarks on single lines. They go to standard error, and of most the first few are enough."""

    def __init__(self) -> None:
        self.shown = 0
        self.hidden = 0
        self.left_empty: list[int] = []
        self.advice = ""

    def add(self, number: int, message: str, always: bool = False) -> None:
        if always or self.shown < MOST_NOTES:
            self.shown += not always
            typer.echo(f"Line {number}: {message}", err=True)
        else:
            self.hidden += 1

    def sum_up(self) -> None:
        if self.hidden:
            typer.echo(f"There are remarks on {self.hidden} more lines.", err=True)
        if empty := sorted(self.left_empty):
            summary = f"Lines left empty: {len(empty)} ({_ranges(empty)}). {self.advice}"
            typer.echo(summary.strip(), err=True)


class Engine(ABC):
    """Gives one line for each line: the translation of all of it, or else an empty one."""

    def __init__(self, translator: Any, longest: int, beams: int, notes: Notes) -> None:
        self.translator, self.longest, self.beams, self.notes = translator, longest, beams, notes

    def __call__(self, lines: list[str], first: int) -> list[str]:
        """`first` is the number of the first line."""
        lines = [one_line(line) for line in lines]
        parts = [self._parts(line) for line in lines]
        refusals = [self._refusal(line, own) for line, own in zip(lines, parts, strict=True)]
        parts = [[] if refusal else own for own, refusal in zip(parts, refusals, strict=True)]
        sentences = [part for own in parts for part in own]
        outputs = iter(self.translator.translate_to_ids(sentences, self.beams))
        results = []
        for number, (own, refusal) in enumerate(zip(parts, refusals, strict=True), first):
            written = [next(outputs) for _ in own]
            if any(len(ids) >= self.longest for ids in written):
                refusal = (
                    f"Its translation did not end within {self.longest} tokens. Split it.",
                    True,
                )
            translated = list(zip(own, map(self.decode, written), strict=True))
            results.append(self._line(number, translated, refusal))
        return results

    @abstractmethod
    def length(self, source: str) -> int:
        """In tokens."""

    @abstractmethod
    def decode(self, ids: list[int]) -> str: ...

    @abstractmethod
    def doubt(self, source: str, translation: str) -> str: ...

    def sentences(self, line: str) -> list[str]:
        return split_sentences(line)

    def unknown_words(self, line: str) -> str:
        """A remark, if the line has words that would make any translation nonsense."""
        return ""

    def spell(self, translation: str) -> str:
        return translation

    def _parts(self, line: str) -> list[str]:
        # Half, because a translation may need more tokens than its source.
        return self.sentences(line) if 2 * self.length(line) > self.longest else [line]

    def _refusal(self, line: str, parts: list[str]) -> tuple[str, bool] | None:
        """Why a line is left empty, and whether to say so however many remarks came before."""
        if (length := max(map(self.length, parts), default=0)) > self.longest:
            limit = f"the model reads {self.longest} at most"
            return f"A sentence has {length:,} tokens, and {limit}. Split it.", True
        if remark := self.unknown_words(line):
            self.notes.advice = REAL_DATA
            return remark, False
        return None

    def _line(
        self, number: int, translated: list[tuple[str, str]], refusal: tuple[str, bool] | None
    ) -> str:
        if refusal:
            self.notes.add(number, *refusal)
            self.notes.left_empty.append(number)
            return ""
        doubt = next(filter(None, (self.doubt(part, text) for part, text in translated)), "")
        if len(translated) > 1:
            remark = f"It is long, so its {len(translated)} sentences were translated one by one."
            self.notes.add(number, f"{remark} {doubt}".strip(), always=True)
        elif doubt:
            self.notes.add(number, doubt)
        return self.spell(one_line(" ".join(text for _, text in translated)))


class CourseEngine(Engine):
    """`language` is that of a shipped model, whose translations have two spellings, or else ""."""

    def __init__(
        self, translator: Translator, language: str, script: str, beams: int, notes: Notes
    ) -> None:
        super().__init__(translator, translator.model.config.max_length, beams, notes)
        self.language, self.script = language, script
        self.has_grammar = bool(translator.language)
        self.writes_marks = doubts.has_question_mark("".join(translator.target.tokens))

    def length(self, source: str) -> int:
        return len(self.translator.source.encode(source))

    def doubt(self, source: str, translation: str) -> str:
        doubt = self.translator.doubt(source, translation)
        if doubt or self.has_grammar:
            return doubt
        return doubts.lost_question(source, translation, self.writes_marks)

    def unknown_words(self, line: str) -> str:
        source = self.translator.source
        is_refused = isinstance(source, Words) and source.unknown(line)
        return self.translator.doubt(line, "") if is_refused else ""

    def decode(self, ids: list[int]) -> str:
        return self.translator.target.decode(ids)

    def spell(self, translation: str) -> str:
        if not self.language or not translation or self.script == "roman":
            return translation
        native = phrasebook.to_native(translation, self.language)
        return native if self.script == "native" else f"{translation}\t{native}"


class PublishedEngine(Engine):
    def length(self, source: str) -> int:
        return len(self.translator.files.vocabulary.encode(source))

    def decode(self, ids: list[int]) -> str:
        return self.translator.files.vocabulary.decode(ids)

    def doubt(self, source: str, translation: str) -> str:
        return doubts.lost_question(source, translation, writes_marks=True)

    def sentences(self, line: str) -> list[str]:
        """Each gets the line's tag, which tells a model of many languages which one to write."""
        tag = match[0] if (match := LANGUAGE_TAG.match(line)) else ""
        return [f"{tag} {x}".lstrip() for x in split_sentences(line.removeprefix(tag))]


def course_engine(
    to: str | None,
    folder: Path | None,
    script: str,
    beams: int,
    device: str,
    notes: Notes,
    code: "OwnCode | None",
) -> Engine:
    """A shipped phrasebook model, or one that `train` or lesson 10 saved."""
    language = (to or "").strip().lower()
    if folder is None and language not in phrasebook.LANGUAGES:
        raise ValueError(f"--to takes {' or '.join(phrasebook.LANGUAGES)}, not {to!r}. {REAL_DATA}")
    chosen = hardware.choose_device(device)
    translator = load(folder or language, code.Transformer if code else Transformer)
    _prepare(translator, chosen, code)
    if folder and checkpoint.find(folder).name == checkpoint.UNFINISHED:
        typer.echo("This run is unfinished. Repeat its train command to finish it.", err=True)
    return CourseEngine(translator, "" if folder else language, script, beams, notes)


def published_engine(
    name: str, beams: int, device: str, notes: Notes, code: "OwnCode | None"
) -> Engine:
    """An OPUS-MT model on the course's layers, as in lesson 14."""
    chosen = hardware.choose_device(device)
    build = code.built_on(Marian) if code else Marian
    try:
        translator = published.load(name, build=build)
    except published.NotDownloadedError:
        typer.echo(f"Downloading {name} from huggingface.co, once.", err=True)
        translator = published.load(name, download=True, build=build)
    _prepare(translator, chosen, code)
    return PublishedEngine(translator, translator.files.config.max_length, beams, notes)


def _prepare(translator: Any, device: torch.device, code: "OwnCode | None") -> None:
    translator.model.to(device)
    typer.echo(f"Device: {hardware.describe(device, torch.float32)}", err=True)
    if code:
        lines = code.describe(lambda: translator.translate(["We are friends"]))
        typer.echo("\n".join(lines), err=True)


def _ranges(numbers: list[int]) -> str:
    """Rising numbers, as in "1, 4-9"."""
    runs = ([n for _, n in run] for _, run in groupby(enumerate(numbers), lambda x: x[1] - x[0]))
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
