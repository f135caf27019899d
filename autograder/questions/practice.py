"""`practise`: the quiz's questions in a notebook, with new numbers each time."""

import os
import secrets
from random import Random
from typing import Any

from IPython import get_ipython
from IPython.display import display
from ipywidgets import HTML, Button, HBox, Layout, VBox
from ipywidgets import Text as TextBox

from autograder import catalogue
from autograder.checks import Exercise
from autograder.interactive import reports_on
from autograder.questions.asking import ask, can_ask
from autograder.questions.notation import is_right
from autograder.questions.question import Question
from autograder.report import FAILED, NEUTRAL, PASSED, Block, Code, Text, panel

NONE_PASSED = (
    "None of your answers in this lesson has passed its checks yet. A question would show you "
    "the course's answer to an exercise, so try the exercises first."
)
HOW_TO_TYPE = "Work it out on paper. Spaces and brackets do not count in the answer."


def practise(lesson: str) -> None:
    """Show a question on this lesson, and check the answer that you type. It earns no points."""
    if os.environ.get("NBGRADER_EXECUTION") is None:
        shell = get_ipython()
        display(Practice(lesson, shell.user_ns if shell else {}).widget)


class Practice:
    """One question at a time. `namespace` holds the student's answers, by their names."""

    def __init__(self, lesson: str, namespace: dict[str, Any], seed: str | None = None) -> None:
        self._exercises = [e for e in catalogue.exercises().values() if e.lesson == lesson]
        if not self._exercises:
            lessons = sorted({exercise.lesson for exercise in catalogue.exercises().values()})
            raise ValueError(f"There is no lesson {lesson!r}. There are: {', '.join(lessons)}")
        self._namespace, self._rng = namespace, Random(seed or secrets.token_hex())
        self.question: Question | None = None
        self.page, self.verdict = HTML(), HTML()
        self.typed = TextBox(description="Answer", layout=Layout(width="32em"))
        self.check = Button(description="Check", button_style="primary")
        self.another = Button(description="Ask me a question", layout=Layout(width="auto"))
        self.typed.on_msg(self._on_key)
        self.check.on_click(lambda _: self._judge())
        self.another.on_click(lambda _: self._ask())
        controls = HBox([self.typed, self.check, self.another], layout=Layout(flex_flow="row wrap"))
        self.widget = VBox([self.page, controls, self.verdict])
        if self._passing():
            self._ask()
        else:
            self.page.value = panel("Practice", [Text(NONE_PASSED)], NEUTRAL)
            self._let_answer(False)

    def _passing(self) -> dict[Exercise, Any]:
        """The answers that passed every part when they were last checked."""
        found = {}
        for exercise in self._exercises:
            piece = self._namespace.get(exercise.name)
            reports = reports_on(exercise.name, piece)
            passed = {part for report in reports for part, ok in report.parts.items() if ok}
            if passed >= set(exercise.parts):
                found[exercise] = piece
        return found

    def _ask(self) -> None:
        """Exercises that are done come first, since a question may show the reference."""
        passing = self._passing()
        choices = [(e, kind) for e in self._exercises for kind in ("trace", "mistake")]
        self._rng.shuffle(choices)
        choices.sort(key=lambda choice: choice[0] not in passing)
        self.verdict.value = self.typed.value = ""
        for exercise, kind in choices:
            if can_ask(exercise, kind):
                self.question = ask(
                    exercise.name, kind, str(self._rng.random()), passing.get(exercise)
                )
                self.page.value = _page(self.question)
                self.another.description = "Another question"
                self._let_answer(True)
                return
        self.page.value = panel("Practice", [Text("This lesson has no questions.")], NEUTRAL)
        self._let_answer(False)

    def _on_key(self, _: Any, message: dict[str, Any], buffers: Any) -> None:
        if message.get("event") == "submit":  # the Enter key
            self._judge()

    def _judge(self) -> None:
        if self.question is None or self.typed.disabled:
            return
        if not self.typed.value.strip():
            self.verdict.value = panel("Type an answer first.", [], NEUTRAL)
            return
        working: list[Block] = [Text(step) for step in self.question.working]
        if is_right(self.typed.value, self.question.answer):
            self.verdict.value = panel("✓ That is right.", working, PASSED)
        else:
            self.verdict.value = panel("✗ That is not the answer.", working, FAILED)
        self._let_answer(False)

    def _let_answer(self, is_open: bool) -> None:
        self.typed.disabled = self.check.disabled = not is_open


def _page(question: Question) -> str:
    whose = "your code" if question.is_own else "the course's code"
    blocks: list[Block] = [
        Code("\n".join(question.numbered_code())),
        Text("Given:"),
        Code("\n".join(question.given)),
        Text(question.text),
        Text(HOW_TO_TYPE),
    ]
    return panel(f"`{question.exercise}`: {whose}", blocks, NEUTRAL)
