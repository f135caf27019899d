"""The shift, and what one wrong word does under teacher forcing and in free running."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

import reference
from explorers.controls import Button, Choice, Control
from explorers.explorer import Explorer, NothingToShow, View
from explorers.student import Student
from explorers.translating import TranslatingExplorer
from figures import Picture, bars, column, grid, row
from figures.picture import slot

COMMON_WORDS = 24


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


class TeacherForcingExplorer(TranslatingExplorer):
    name = "teacher-forcing"

    def controls(self) -> list[Control]:
        step, last = self.settings["step"], self._last_step()
        places = {None: "nowhere"} | {index: f"at step {index}" for index in range(last)}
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
        step = int(place[1]) if place else self.settings["step"] + (1 if name == "next" else -1)
        self.settings["step"] = min(max(step, 0), self._last_step())

    def draw(self) -> View:
        source, labels = torch.tensor([self.source_ids()]), torch.tensor([self.labels()])
        step, mistake = self.settings["step"], self.settings["mistake"]
        forced = self.student.call("shift_right", labels, self.base.bos_id)
        known = forced.clamp(0, self.config.target_vocab_size - 1)
        forced_logits = self.run(source, known)["logits"].output[0]  # (time, vocab)
        forced_guesses = forced_logits.argmax(dim=-1)
        if mistake is not None:
            word = self.settings["word"] or self._misleading_word(source, labels, mistake)
            forced_guesses[mistake] = word

        memory, free, free_logits = self.model.encode(source), [self.base.bos_id], []
        for index in range(step + 1):
            free_logits.append(self.model.decode(torch.tensor([free]), memory, source)[0, -1])
            guess = forced_guesses[index] if index == mistake else free_logits[-1].argmax()
            free.append(int(guess))
            if guess == self.base.eos_id:
                break

        runs = {
            "forced": (forced[0].tolist(), forced_guesses.tolist(), forced_logits),
            "free": (free[:-1], free[1:], torch.stack(free_logits)),
        }
        picture = column(*(self._panel(name, *run) for name, run in runs.items()), gap=10)
        return View(picture, self._note(runs["forced"][0], runs["forced"][1], free))

    def _misleading_word(self, source: Tensor, labels: Tensor, mistake: int) -> int:
        """Of some common words, the one that does the later labels most harm when it is fed."""
        common = range(4, min(COMMON_WORDS, self.config.target_vocab_size))
        words = torch.tensor([word for word in common if word != labels[0, mistake]])
        inputs = reference.shift_right(labels, self.base.bos_id).repeat(len(words), 1)
        inputs[:, mistake + 1] = words
        logits = self.model(source.expand(len(words), -1), inputs)  # (words, time, vocab)
        chances = logits.softmax(dim=-1)[:, range(labels.size(1)), labels[0]]  # (words, time)
        return int(words[chances.sum(dim=-1).argmin()])

    def _panel(self, name: str, inputs: list[int], guesses: list[int], logits: Tensor) -> Picture:
        step, labels = self.settings["step"], self.labels()
        guesses = guesses[: step + 1]
        step = len(guesses) - 1  # free running may have ended early
        rows = [self.words(ids) for ids in (inputs, guesses, labels)]
        table = grid(
            [[*words, *[None] * (len(labels) - len(words))] for words in rows],
            ["input", "prediction", "label"],
            title={
                "forced": "Teacher forcing: the input is the label, shifted",
                "free": "Free running: the input is its own last prediction",
            }[name],
            colour="blue" if name == "forced" else "purple",
            marked=[(1, j) for j in range(step + 1) if guesses[j] != labels[j]],
            outlined=[(0, step), (2, step)],
            name=name,
            clickable=True,
        )
        top = reference.softmax(logits[step], dim=-1).topk(3)
        likeliest = bars(
            top.values,
            self.words(top.indices),
            title=f"Likeliest at step {step}",
            limit=1,
            width=140,
            colour="green",
            name=name,
        )
        return row(table, slot(likeliest, 330), gap=20)

    def _note(self, inputs: list[int], forced: list[int], free: list[int]) -> str:
        step, mistake, labels = self.settings["step"], self.settings["mistake"], self.labels()
        start = f"{self.translation()}. "
        if inputs != [self.base.bos_id, *labels[:-1]]:
            return f"{start}The input should be <start>, then every label but the last. It is not."
        if mistake is None or step <= mistake:
            seen, label = " ".join(self.words(inputs[: step + 1])), self.words(labels)[step]
            aim = f"should say {self.glossed(label)}"
            return f"{start}At step {step} the decoder reads “{seen}”, and {aim}."
        later = range(mistake + 1, step + 1)
        right = [sum(run[j : j + 1] == [labels[j]] for j in later) for run in (forced, free[1:])]
        planted, true = self.words([forced[mistake], labels[mistake]])
        return (
            f"{start}Teacher forcing feeds “{true}” whatever was predicted, and gets {right[0]} of "
            f"{len(later)} later words right. Free running feeds “{planted}” back, and gets "
            f"{right[1]}."
        )
