"""Running a plan's cells in order, just as a kernel would, and judging each test in its turn."""

import os
import random
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from autograder import CheckFailed, check
from autograder.checks.isolation import TooSlow
from autograder.linking import names_used, originals, swap
from autograder.notebooks import carrying
from autograder.notebooks.judging import judge
from autograder.notebooks.plan import BRIEF, Plan, Test
from autograder.notebooks.shell import Shell, describe, error_of, last_line
from autograder.notebooks.tracing import Tracer
from autograder.notebooks.verdicts import KILLED, TOO_SLOW, Verdict

PATCHED = "It changed the checker while it was being checked, so its result cannot be trusted."


@dataclass
class Failed:
    """A test that failed, and the notebook as it was then."""

    index: int
    error: str
    names: dict[str, Any]
    statements: int  # how many had been traced


class Execution:
    """`send(kind, *values)` reports an event. `untamper` is `Snapshot.restore`."""

    def __init__(
        self,
        plan: Plan,
        shell: Shell,
        seconds: float,
        send: Callable[..., None],
        untamper: Callable[[bool], bool] = lambda strictly: False,
    ) -> None:
        self.plan, self.tests, self.shell, self.names = plan, plan.tests, shell, shell.user_ns
        self.seconds, self.send, self.untamper = seconds, send, untamper
        self.tracer = Tracer(shell, send) if plan.keep == "sources" else None
        self.passed: set[Test] = set()
        self.failed: dict[Test, Failed] = {}
        self.errors: dict[int, BaseException] = {}  # of the cells that failed, by step
        self.defined_in: dict[str, list[int]] = defaultdict(list)  # the steps that bound an answer
        self.accepted: dict[str, Any] = {}  # the answers that passed all of their tests
        self.process = os.getpid()

    def run(self) -> None:
        _seed()
        for index, step in enumerate(self.plan.steps):
            if self.plan.stand_ins:
                self.stand_in(self.plan.stand_ins, {})
            if not isinstance(step.action, Test):
                self.run_cell(index)
            elif step.action not in self.passed:
                self._run_test(index, step.action)
                if not self._tests_below(index) and not any(map(self.came_too_early, self.failed)):
                    break  # nothing below can change a verdict

    def run_cell(self, index: int, again: bool = False) -> None:
        """When it is run `again`, a statement that fails does not stop the cell's others."""
        if not self._begin(index, again):
            return
        step = self.plan.steps[index]
        before = {name: self.names.get(name, check) for name in ["check", *self.plan.answers]}
        if self.tracer:
            self.tracer.is_a_demo = step.author == "demo"
        error = error_of(self.shell.run(str(step.action), self._seconds(index), goes_on=again))
        if os.getpid() != self.process:  # the cell forked, and this is the copy
            os._exit(0)
        for name in [name for name, old in before.items() if self.names.get(name, old) is not old]:
            if name == "check" and self.names[name] is not check:
                self.send("flag", index, "redefined")
            self.defined_in[name] += [] if again else [index]
        self.errors.pop(index, None)
        if isinstance(error, TooSlow):
            self.send("slow", index)
            _seed()  # how far it got is a matter of luck
        elif error and not isinstance(error, CheckFailed | NotImplementedError):
            self.errors[index] = error
        if step.author != "demo" and (again or index in self.errors):
            self.send("error", index, self._describe_error(index))

    def judge(self, index: int, test: Test, again: bool = False, brief: bool = False) -> Verdict:
        """The verdict on what the notebook's names hold now. It counts once it is `record`ed."""
        if not self._begin(index, again):
            return Verdict(error=KILLED)
        if self.untamper(False):
            self.send("flag", index, "patched")
        try:
            verdict = judge(test, self.shell, self._seconds(index), brief or bool(self.plan.keep))
        except (Exception, TooSlow) as error:
            verdict = Verdict.saying(f"The check could not finish with it. {last_line(error)}")
            self.send("flag", index, "unfinished")
        if self.untamper(True):
            verdict = Verdict.saying(PATCHED)
            self.send("flag", index, "meddled")
        if not test.code and test.exercise not in self.names:
            verdict.blocks += self._why_undefined(test.exercise)
        library = originals()
        if replaced := {n for n in self.earlier(test) if self.names.get(n) is library[n]}:
            verdict.stood_in = sorted(replaced & names_used(self.names.get(test.exercise)))
        return verdict

    def record(self, index: int, test: Test, verdict: Verdict, statements: int = 0) -> None:
        """`statements` of the traced ones made the answer, if not all that have run so far."""
        self.send("verdict", index, vars(verdict))
        if not verdict.passed:
            return
        self.passed.add(test)
        self.failed.pop(test, None)
        name = test.exercise
        if not test.code and self.passed.issuperset(t for t in self.tests if t.exercise == name):
            if self.tracer:
                self.tracer.send_modules()
                self.send("kept", name, statements or self.tracer.count)
            elif self.plan.requests:
                self._ask(index, name)
            elif self.plan.keep:
                self.send("kept", name, carrying.pack(self.names[name], self.names, self.accepted))
            self.accepted[name] = self.names.get(name)

    def came_too_early(self, test: Test) -> bool:
        """Whether it failed for want of a name, or on a stub, or perhaps for a broken set-up."""
        is_wanting = self.failed[test].error in ("NameError", "NotImplementedError")
        return is_wanting or self.plan.set_up_was_edited

    def earlier(self, test: Test) -> list[str]:
        """The lesson's answers that come before this test's own, and that the checker knows."""
        answers = self.plan.answers
        above = [] if test.code else answers[: answers.index(test.exercise)]
        return [name for name in above if any(test.exercise == name for test in self.tests)]

    def stand_in(self, answers: list[str], own: Mapping[str, Any]) -> None:
        """Put the reference in place of these answers, except where `own` has one."""
        right = {name: own.get(name) or originals()[name] for name in answers}
        there = [name for name in answers if callable(self.names.get(name))]
        swap(self.names, {id(self.names[name]): right[name] for name in there})
        self.names.update(right)

    def _run_test(self, index: int, test: Test) -> None:
        verdict = self.judge(index, test)
        if not verdict.passed:
            statements = self.tracer.count if self.tracer else 0
            self.failed[test] = Failed(index, verdict.error, dict(self.names), statements)
        self.record(index, test, verdict)
        errors = {self.failed[t].error for t in self.failed if t.exercise == test.exercise}
        is_last = test.exercise not in [later.exercise for later in self._tests_below(index)]
        if is_last and errors & {TOO_SLOW, KILLED} and not test.code:
            self.stand_in([test.exercise], {})  # or each cell that calls it would hang too

    def _ask(self, index: int, name: str) -> None:
        """Each question has a turn of its own, and so a cell's time. A failure ends the asking."""
        from autograder.notebooks.asking import ask_about  # which only a quiz needs

        for number, request in enumerate(self.plan.requests):
            if request.exercise == name and self._begin(index, again=True):
                fields = ask_about(request, self.names[name], self.seconds)
                if self.untamper(True) or not fields:
                    return
                self.send("question", number, fields)

    def _tests_below(self, index: int) -> list[Test]:
        actions = (step.action for step in self.plan.steps[index + 1 :])
        return [test for test in actions if isinstance(test, Test) and test not in self.passed]

    def _why_undefined(self, name: str) -> list[dict[str, str]]:
        for index in reversed(self.errors):
            if (step := self.plan.steps[index]).author == "student" and name in str(step.action):
                return Verdict.saying(f"Cell {step.number} {self._describe_error(index)}").blocks
        return []

    def _describe_error(self, index: int) -> str:
        error = self.errors.get(index)
        return describe(error, str(self.plan.steps[index].action)) if error else ""

    def _begin(self, index: int, again: bool) -> bool:
        """Say whose turn it is, so that the right step is blamed if this process ends."""
        if (index, again) in self.plan.struck:
            return False
        self.send("turn", index, again)
        return True

    def _seconds(self, index: int) -> float:
        return BRIEF if index in self.plan.brief else self.seconds


def _seed() -> None:
    random.seed(0)
    np.random.seed(0)
    torch.default_generator.manual_seed(0)
