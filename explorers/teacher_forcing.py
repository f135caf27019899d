"""The shift, and what one wrong word does under teacher forcing and in free running."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

import reference
from explorers.controls import Button, Choice, Control
from explorers.explorer import Explorer, NothingToShow, View
from explorers.fitting import note_of, plural
from explorers.student import Student
from explorers.translating import TranslatingExplorer
from figures import Picture, column, grid, row
from figures.picture import STAGE_TEXT, shortened, slot
from figures.plots import stage_bars
from figures.svg import text_width

COMMON_WORDS = 24
WIDEST_WORD, TABLE_ROOM = 160, 540


def explore_teacher_forcing(
    shift_right: Callable[..., Tensor] | None = None,
    *,
    model: Any = None,
    language: str = "hindi",
    sentence: str | None = None,
) -> Explorer:
    """Step through input and label, and plant a wrong word."""
    start = {"step": 0, "mistake": None, "word": None}
    student = Student(shift_right=shift_right)
    return TeacherForcingExplorer(student, model, language, sentence, **start)


class Run(NamedTuple):
    inputs: list[int]
    guesses: list[int]  # up to the chosen step, or to an earlier <end>
    logits: Tensor  # (vocab,), for the last guess


class TeacherForcingExplorer(TranslatingExplorer):
    """`step` and `mistake` are indices from 0. On the screen, steps count from 1."""

    name = "teacher-forcing"
    _first_shown = 0

    def controls(self) -> list[Control]:
        step, last = self.settings["step"], self._last_step()
        places = {None: "nowhere"} | {index: f"at step {index + 1}" for index in range(last)}
        return [
            *self.sentence_controls(),
            Button("back", "◀ Back", step > 0),
            Button("next", "Next ▶", step < last),
            Choice("mistake", "Plant a wrong word", places, menu=True),
            self.word_menu("word", "Word"),
        ]

    def _last_step(self) -> int:
        try:
            return len(self.labels()) - 1
        except NothingToShow:
            return 0

    def changed(self, name: str) -> None:
        now = self.settings
        if name in ("sentence", "language"):
            now.update(step=0, mistake=None, word=None)
        elif name == "word" and now["mistake"] is None:
            now["mistake"] = 0 if self._last_step() else None
        if now["mistake"] is not None:  # go far enough to see what it does
            now["step"] = max(now["step"], now["mistake"] + 1)

    def pick(self, name: str, *place: str) -> None:
        step = self.settings["step"] + (1 if name == "next" else -1)
        step = self._first_shown + int(place[1]) if place else step
        self.settings["step"] = min(max(step, 0), self._last_step())

    def draw(self) -> View:
        source, labels = torch.tensor([self.source_ids()]), torch.tensor([self.labels()])
        step, mistake = self.settings["step"], self.settings["mistake"]
        forced = self.student.call("shift_right", labels, self.base.bos_id)
        known = forced.clamp(0, self.config.target_vocab_size - 1)
        forced_logits = self.run(source, known)["logits"].output[0]  # (time, vocab)
        forced_guesses, planted = forced_logits.argmax(dim=-1).tolist(), None
        if mistake is not None:
            planted = forced_guesses[mistake] = self.settings["word"] or self.running.remembered(
                ("misleading", mistake, *self.source_ids()),
                lambda: self._misleading_word(source, labels, mistake),
            )
        free, free_logits = self._free_run(source, planted)
        runs = {
            "forced": Run(forced[0].tolist(), forced_guesses[: step + 1], forced_logits[step]),
            "free": Run(free[:-1], free[1:], free_logits),
        }
        columns = zip(*(line for run in runs.values() for line in self._rows(run)), strict=True)
        widths = [max(text_width(word, STAGE_TEXT) + 12 for word in [*c, "12"]) for c in columns]
        steps = self._steps_that_fit(widths)
        self._first_shown = steps.start
        panels = (self._panel(name, run, steps, widths) for name, run in runs.items())
        return View(column(*panels, self.caption(), gap=6), self._note(**runs))

    def _free_run(self, source: Tensor, planted: int | None) -> tuple[list[int], Tensor]:
        """<start> and the words written up to this step, and the logits for the last of them."""
        memory, ids = self.model.encode(source), [self.base.bos_id]
        while True:
            logits = self.running.remembered(
                ("free", tuple(ids), *self.source_ids()),
                lambda: self.model.decode(torch.tensor([ids]), memory, source)[0, -1],
            )
            is_planted = len(ids) - 1 == self.settings["mistake"]
            ids.append(planted if planted is not None and is_planted else int(logits.argmax()))
            if ids[-1] == self.base.eos_id or len(ids) - 1 > self.settings["step"]:
                return ids, logits

    def _misleading_word(self, source: Tensor, labels: Tensor, mistake: int) -> int:
        """Of some common words, the one that does the later labels most harm when it is fed."""
        common = range(4, min(COMMON_WORDS, self.config.target_vocab_size))
        words = torch.tensor([word for word in common if word != labels[0, mistake]])
        inputs = reference.shift_right(labels, self.base.bos_id).repeat(len(words), 1)
        inputs[:, mistake + 1] = words
        logits = self.model(source.expand(len(words), -1), inputs)  # (words, time, vocab)
        chances = logits.softmax(dim=-1)[:, range(labels.size(1)), labels[0]]  # (words, time)
        return int(words[chances.sum(dim=-1).argmin()])

    def _rows(self, run: Run) -> list[list[str]]:
        """The words of the input, the prediction and the label, with "" where there is none yet."""
        labels = self.labels()
        return [
            [shortened(word, WIDEST_WORD) for word in self.words(ids)]
            + [""] * (len(labels) - len(ids))
            for ids in (run.inputs, run.guesses, labels)
        ]

    def _steps_that_fit(self, widths: list[float]) -> range:
        """Every step, or of a long sentence those that are nearest to the chosen one."""
        start, end, step = 0, len(widths), self.settings["step"]
        while sum(widths[start:end]) > TABLE_ROOM:
            start, end = (start + 1, end) if step - start > end - step else (start, end - 1)
        return range(start, end)

    def _panel(self, name: str, run: Run, steps: range, widths: list[float]) -> Picture:
        labels, last = self.labels(), len(run.guesses) - 1  # free running may have ended early
        flagged = [(1, j) for j, guess in enumerate(run.guesses) if guess != labels[j]]
        if name == "forced":
            flagged += [(0, j) for j in self._wrong_inputs()]

        def shown(cells: list[tuple[int, int]]) -> list[tuple[int, int]]:
            return [(i, j - steps.start) for i, j in cells if j in steps]

        table = grid(
            [line[steps.start : steps.stop] for line in self._rows(run)],
            ["input", "prediction", "label"],
            [j + 1 for j in steps],
            title={
                "forced": "Teacher forcing: the input is the label, shifted",
                "free": "Free running: the input is its own last prediction",
            }[name],
            column_axis=f"step, of {len(labels)}" if name == "forced" else "",
            colour="blue" if name == "forced" else "purple",
            marked=shown(flagged),
            outlined=shown([(0, last), (2, last)]),
            widths=widths[steps.start : steps.stop],
            large=True,
            name=name,
            clickable=True,
        )
        top = reference.softmax(run.logits, dim=-1).topk(3)
        likeliest = stage_bars(
            top.values.tolist(),
            self.words(top.indices),
            row_height=30,
            title=f"Likeliest at step {last + 1}",
            limit=1,
            colour="green",
            name=name,
        )
        return row(slot(table, TABLE_ROOM + 110), likeliest, gap=4)

    def _wrong_inputs(self) -> list[int]:
        cells = self.student.differs.get("shift_right")
        return [] if cells is None else cells[0].nonzero().flatten().tolist()

    def _note(self, forced: Run, free: Run) -> str:
        step, mistake, labels = self.settings["step"], self.settings["mistake"], self.labels()
        if wrong := self._wrong_inputs():
            return (
                f"Your shift_right is wrong at {plural(len(wrong), 'step')} (flagged). The input "
                "should be <start>, then every label but the last."
            )
        if mistake is None or step <= mistake:
            read = " ".join(self.words(forced.inputs[: step + 1]))
            read = read if len(read) <= 70 else f"… {read[-70:].partition(' ')[2]}"
            aim = self.glossed(self.words(labels)[step])
            said = f"At step {step + 1} the decoder reads “{read}”, and should say {aim}."
            return note_of(self.student, said, "This prediction is planted." * (step == mistake))
        later = range(mistake + 1, step + 1)
        right = [sum(r.guesses[j : j + 1] == [labels[j]] for j in later) for r in (forced, free)]
        planted, true = self.words([forced.guesses[mistake], labels[mistake]])
        running = f"Free running feeds “{planted}” back, and gets {right[1]}."
        if len(free.guesses) <= mistake + 1:
            running = f"Free running ended at step {len(free.guesses)}, with <end>."
        return note_of(
            self.student,
            f"Teacher forcing feeds “{true}” whatever was predicted, and gets {right[0]} of "
            f"{plural(len(later), 'later word')} right.",
            running,
        )
