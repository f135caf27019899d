"""A text's bytes, its chunks and its merges in order of rank, and what other languages cost."""

from collections.abc import Callable
from functools import cache, lru_cache
from itertools import accumulate, zip_longest
from typing import Any

import reference
from decoder_models import language
from explorers.bpe_steps import Encode, Pair, Step, Tables, checked_merges
from explorers.controls import Button, Choice, Control, Slider, Text
from explorers.explorer import Explorer, NothingToShow, View
from explorers.fitting import note_of, plural
from explorers.student import Student, quietly, whose
from figures import Picture, column, label, row
from figures.byte_strips import Strip, strips
from figures.picture import STAGE_TEXT, STAGE_WIDTH, placed, shortened, slot, titled
from figures.plots import stage_bars
from figures.spelling import spelt
from figures.tables import word_table

#: One sentence in three languages. The translations are model-written.
SENTENCES = {"English": "The train left", "Hindi": "ट्रेन चली गई", "Telugu": "రైలు బయలుదేరింది"}
STORIES, MERGES = 20, 200  # few enough for a `train_bpe` that is right but slow
COLUMNS, BANDS, LISTED = 27, 2, 4
MOST_BYTES = COLUMNS * BANDS
STRIPS_HEIGHT, LIST_WIDTH, ROW = 244, 600, 26


def explore_bpe(
    bpe_encode: Encode | None = None,
    train_bpe: Callable[..., Any] | None = None,
    *,
    text: str = SENTENCES["English"],
    model: language.Tokenizer | language.LanguageModel | None = None,
) -> Explorer:
    """Type a text, and step through its merges. `model` brings merges of its own, as GPT-2's."""
    tokenizer = getattr(model, "tokenizer", model)
    if not isinstance(tokenizer, language.Tokenizer | None):
        raise ValueError(f"model is a Tokenizer or a LanguageModel, not {type(model).__name__}.")
    student = Student(bpe_encode=bpe_encode, train_bpe=train_bpe)
    merges = "learnt" if tokenizer is None else "model"
    return BPEExplorer(student, tokenizer, text=text, merges=merges, step=0)


class BPEExplorer(Explorer):
    """Step 0 shows the bytes. Each later step is one run of `bpe_encode` with more merges."""

    name = "bpe"

    def __init__(
        self, student: Student, tokenizer: language.Tokenizer | None, **settings: Any
    ) -> None:
        self._given = None if tokenizer is None else Tables(list(tokenizer.ranks), tokenizer.vocab)
        self._attempt = lru_cache(maxsize=16)(_attempt)  # a step back or forward runs nothing
        super().__init__(student, **settings)

    def controls(self) -> list[Control]:
        step, last = self.settings["step"], self._last_step()
        sources = {"learnt": "From stories", "model": "The model's"}
        return [
            Text("text", "Text"),
            *(Button(name, name) for name in SENTENCES),
            *([Choice("merges", "Merges", sources)] if self._given else []),
            Button("back", "◀ Back", step > 0),
            Button("next", "Next ▶", step < last),
            Slider("step", "Step", range(last + 1)),
        ]

    def changed(self, name: str) -> None:
        if name != "step":
            self.settings["step"] = self._last_step()

    def pick(self, name: str, *place: str) -> None:
        if name in SENTENCES:
            self.settings["text"] = SENTENCES[name]
            self.changed("text")
        else:
            self.settings["step"] = max(0, self.settings["step"] + (1 if name == "next" else -1))

    def draw(self) -> View:
        tables, steps, costs = self._run()
        at = self.settings["step"] = min(self.settings["step"], len(steps) - 1)
        below = row(slot(_merge_list(tables, steps, at), LIST_WIDTH), _costs(costs), level=False)
        above = placed(self._strips(tables, steps[at]), STAGE_WIDTH, STRIPS_HEIGHT)
        return View(column(above, below, gap=6), self._note(tables, steps, costs))

    def _last_step(self) -> int:
        try:
            return len(self._run()[1]) - 1
        except NothingToShow:
            return 0

    def _run(self) -> tuple[Tables, list[Step], dict[str, Step]]:
        text = self.settings["text"]
        if not text or any("\ud800" <= character <= "\udfff" for character in text):
            raise NothingToShow("Type some text, in any language.")
        if (size := len(text.encode())) > MOST_BYTES:
            raise NothingToShow(f"That is {size} bytes, and there is room for {MOST_BYTES}.")
        is_given = self.settings["merges"] == "model"
        tables = self._given if is_given and self._given else self._use("train_bpe", _learnt)
        for byte in reference.byte_tokens(text + "".join(SENTENCES.values())):
            if byte not in tables.vocab:
                raise NothingToShow(f"This tokeniser has no token for the byte {spelt(byte)}.")
        steps, costs = self._use("bpe_encode", _encoded, tables, text)
        return tables, steps, costs

    def _use(self, name: str, work: Callable[..., Any], *arguments: Any) -> Any:
        """`work(piece, *arguments)`, wholly on the student's piece, or wholly on the reference."""
        piece, ours = self.student.pieces[name], getattr(reference, name)
        self.student.shown[name] = whose(piece or ours, name)
        result = self._attempt(work, piece or ours, *arguments)
        if isinstance(result, BaseException):
            self.student.fell_back(name, result)
            return self._attempt(work, ours, *arguments)
        return result

    def _strips(self, tables: Tables, step: Step) -> Picture:
        text, tokens = self.settings["text"], tables.spell(step.ids)
        made = b"".join(tables.merges[step.known - 1]) if step.known else b""
        new = [index for index, token in enumerate(tokens) if token == made]
        right = set(_places(tables.spell(step.expected)))
        wrong = [index for index, place in enumerate(_places(tokens)) if place not in right]
        rows = [
            Strip("chunks", [chunk.encode() for chunk in reference.split_chunks(text)], "green"),
            Strip("bytes", reference.byte_tokens(text), "grey"),
            Strip("tokens", tokens, "blue", strong=new, marked=wrong),
            Strip("ids", tokens, words=step.ids),
        ]
        return strips(rows, COLUMNS, BANDS)

    def _note(self, tables: Tables, steps: list[Step], costs: dict[str, Step]) -> str:
        at, size = self.settings["step"], plural(len(self.settings["text"].encode()), "byte")
        step = steps[at]
        tables_used = f"The merges up to rank {step.known - 1:,}" if step.known else "No merges"
        said = f"{tables_used}: {plural(len(step.ids), 'token')} for {size}."
        is_last = at == len(steps) - 1
        return note_of(
            self.student,
            _encoding_fault(tables, steps, at, costs),
            _training_fault(tables) if tables is not self._given else "",
            said,
            "No later merge changes them." if is_last else "",
        )


def _attempt(work: Callable[..., Any], *arguments: Any) -> Any:
    """What `work` gives, or the error that it raises."""
    try:
        with quietly():
            return work(*arguments)
    except (Exception, SystemExit) as error:
        return error


@cache
def _right_merges() -> list[Pair]:
    return reference.train_bpe("\n".join(language.stories(STORIES)), MERGES)


def _learnt(train_bpe: Callable[..., Any]) -> Tables:
    if train_bpe is reference.train_bpe:
        merges = _right_merges()
    else:
        merges = checked_merges(train_bpe("\n".join(language.stories(STORIES)), MERGES))
    return Tables(merges, reference.bpe_tables(merges)[1])


def _encoded(encode: Encode, tables: Tables, text: str) -> tuple[list[Step], dict[str, Step]]:
    everything = len(tables.merges)
    costs = {name: tables.step(encode, words, everything) for name, words in SENTENCES.items()}
    return tables.steps(encode, text), costs


def _places(tokens: list[bytes]) -> list[tuple[int, bytes]]:
    """Each token, with the number of bytes up to its end."""
    return list(zip(accumulate(map(len, tokens)), tokens, strict=True))


def _merge_list(tables: Tables, steps: list[Step], at: int) -> Picture:
    """The latest steps. Later ones stay hidden, so that they can be predicted."""
    shown = range(max(1, at - LISTED + 1), at + 1)
    if not shown:
        return label("No merge has been made.", STAGE_TEXT)
    lines = []
    for step in (steps[index] for index in shown):
        pair = (shortened(spelt(token), 120) for token in tables.merges[step.known - 1])
        lines.append([f"{step.known - 1:,}", " + ".join(pair), str(len(step.ids))])
    return word_table(
        lines,
        [f"step {index}" for index in shown],
        ["rank", "merge", "tokens"],
        row_height=ROW,
        widest=280,
        outlined=[(len(lines) - 1, 1)],
        name="merges",
    )


def _costs(costs: dict[str, Step]) -> Picture:
    names = [f"{name}, {len(words.encode())} bytes" for name, words in SENTENCES.items()]
    wrong = [index for index, step in enumerate(costs.values()) if step.ids != step.expected]
    counts = [len(step.ids) for step in costs.values()]
    bars = stage_bars(
        counts, names, row_height=ROW, title="Tokens", name="costs", marked=wrong, digits=0
    )
    return titled(bars, caption=f"“{SENTENCES['English']}”, with all the merges", large=True)


def _encoding_fault(tables: Tables, steps: list[Step], at: int, costs: dict[str, Step]) -> str:
    step = steps[at]
    for place, ids in enumerate(zip_longest(step.ids, step.expected), 1):
        if ids[0] != ids[1]:
            yours, right = (
                "nothing" if i is None else f"“{shortened(spelt(tables.tokens[i]), 160)}”"
                for i in ids
            )
            return f"Your bpe_encode is wrong: token {place} is {yours}, and should be {right}."
    places = [f"at step {index}" for index, each in enumerate(steps) if each.ids != each.expected]
    places += [f"on the {name} sentence" for name, c in costs.items() if c.ids != c.expected]
    return f"Your bpe_encode is wrong {places[0]}." if places else ""


def _training_fault(tables: Tables) -> str:
    both = enumerate(zip_longest(tables.merges, _right_merges()))
    rank = next((rank for rank, (yours, right) in both if yours != right), None)
    return "" if rank is None else f"Your train_bpe's merges are wrong, first at rank {rank}."
