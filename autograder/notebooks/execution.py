"""One run of a plan: first just as a kernel would run it, and then the repairs.

A repair comes after every cell has had its turn, and the best verdict counts. So it can only add.
"""

import os
import random
from collections import defaultdict
from collections.abc import Callable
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
from autograder.notebooks.verdicts import STOPPED, Verdict

PATCHED = "It changed the checker while it was being checked, so its result cannot be trusted."


@dataclass
class _Failure:
    """A test that failed, and the notebook as it was then."""

    index: int
    verdict: Verdict
    names: dict[str, Any]
    statements: int  # how many had been traced


class Execution:
    """`send(kind, *values)` reports an event. `untamper()` undoes changes to the checker."""

    def __init__(
        self,
        plan: Plan,
        shell: Shell,
        seconds: float,
        send: Callable[..., None],
        untamper: Callable[[], bool] = lambda: False,
    ) -> None:
        self.plan, self.shell, self.names = plan, shell, shell.user_ns
        self.seconds, self.send, self.untamper = seconds, send, untamper
        self.tracer = Tracer(shell, send) if plan.keep == "sources" else None
        self.passed: set[Test] = set()
        self.failures: dict[Test, _Failure] = {}
        self.errors: dict[int, BaseException] = {}  # of the cells that failed, by step
        self.defined_in: dict[str, list[int]] = defaultdict(list)  # the steps that bound an answer
        self.accepted: dict[str, Any] = {}  # the answers that passed all of their tests
        self.tests, self.process = plan.tests, os.getpid()

    def run(self) -> None:
        _seed()
        for index, step in enumerate(self.plan.steps):
            if not isinstance(step.action, Test):
                self._run_cell(index)
            elif step.action not in self.passed:
                self._run_test(index, step.action)
                if not self._tests_below(index) and not self._needs_later_cells(*self.failures):
                    break  # nothing below can change a verdict
        if self._needs_later_cells(*self.failures):
            self._rerun_failed_cells()
        at_the_end = dict(self.names)
        for test in sorted(self.failures, key=lambda test: len(self._earlier(test))):
            self._repair(test, at_the_end)

    def _run_cell(self, index: int, again: bool = False) -> None:
        step = self.plan.steps[index]
        if not self._begin(index, again):
            return
        before = {name: self.names.get(name) for name in ["check", *self.plan.answers]}
        if self.tracer:
            self.tracer.is_a_demo = step.author == "demo"
        error = error_of(self.shell.run(str(step.action), self._seconds(index), goes_on=again))
        if os.getpid() != self.process:  # the cell forked, and this is the copy
            os._exit(0)
        for name, value in before.items():
            if self.names.get(name, value) is not value and not again:
                self.defined_in[name].append(index)
        if index in self.defined_in["check"] and self.names.get("check", check) is not check:
            self.send("flag", "redefined", index)
        self.errors.pop(index, None)
        if isinstance(error, TooSlow):
            self.send("slow", index)
            _seed()  # how far it got is a matter of luck
        elif error and not isinstance(error, CheckFailed | NotImplementedError):
            self.errors[index] = error.with_traceback(None) if step.author == "demo" else error
        if step.author != "demo":
            words = describe(error, str(step.action)) if index in self.errors and error else ""
            self.send("error", index, words)

    def _run_test(self, index: int, test: Test) -> None:
        verdict = self._judge(index, test)
        if not verdict.passed:
            statements = self.tracer.count if self.tracer else 0
            self.failures[test] = _Failure(index, verdict, dict(self.names), statements)
        errors = {f.verdict.error for t, f in self.failures.items() if t.exercise == test.exercise}
        is_last = test.exercise not in [later.exercise for later in self._tests_below(index)]
        if is_last and errors & {*STOPPED} and not test.code:
            self._stand_in([test.exercise])  # or each cell that calls it would hang too

    def _tests_below(self, index: int) -> list[Test]:
        actions = (step.action for step in self.plan.steps[index + 1 :])
        return [test for test in actions if isinstance(test, Test) and test not in self.passed]

    def _needs_later_cells(self, *tests: Test) -> bool:
        """Whether one of these failed for want of a name, or on a stub."""
        errors = {self.failures[test].verdict.error for test in tests}
        is_wanting = errors & {"NameError", "NotImplementedError"}
        return bool(is_wanting or (errors and self.plan.set_up_was_edited))

    def _rerun_failed_cells(self) -> None:
        """For cells that stand above what they need, or that need what this machine lacks."""
        if self.plan.set_up_was_edited:
            for index, step in enumerate(self.plan.steps):
                if step.author == "setup":
                    self._run_cell(index, again=True)
        waiting, names = list(self.errors), 0
        while waiting and names != (names := len(self.names)):
            for index in waiting:
                self._run_cell(index, again=True)
            waiting = [
                i for i, error in sorted(self.errors.items()) if isinstance(error, NameError)
            ]

    def _repair(self, test: Test, at_the_end: dict[str, Any]) -> None:
        """Try again with the reference in place of earlier failed answers, to charge each once."""
        failure, earlier = self.failures[test], self._earlier(test)
        is_late = self._needs_later_cells(test)
        cells = self.defined_in[test.exercise][::-1]
        if not is_late:
            if all(failure.names.get(n) is self.accepted.get(n, ...) for n in earlier):
                return
            # Its cell runs again only if it could have kept an earlier answer, as a base class.
            cells = [index for index in cells if index < failure.index][:1]
        for index in [None, *cells]:
            self.names.clear()
            self.names.update(at_the_end if is_late else failure.names)
            self._stand_in(earlier)
            if index is not None:
                self._run_cell(index, again=True)
                self._stand_in(earlier)
            verdict = self._judge(
                failure.index, test, True, None if is_late else failure.statements
            )
            is_a_stub = verdict.error == "NotImplementedError"  # which may have hidden the answer
            if verdict.passed or verdict.error in STOPPED or (is_late and not is_a_stub):
                return

    def _earlier(self, test: Test) -> list[str]:
        answers = self.plan.answers
        above = [] if test.code else answers[: answers.index(test.exercise)]
        return [name for name in above if any(t.exercise == name for t in self.tests)]

    def _stand_in(self, answers: list[str]) -> None:
        right = {name: self.accepted.get(name) or originals()[name] for name in answers}
        own = [name for name in answers if callable(self.names.get(name))]
        swap(self.names, {id(self.names[name]): right[name] for name in own})
        self.names.update(right)

    def _judge(
        self, index: int, test: Test, again: bool = False, statements: int | None = None
    ) -> Verdict:
        if not self._begin(index, again):
            return Verdict(error=STOPPED[-1])
        if self.untamper():
            self.send("flag", "patched", 0)
        try:
            verdict = judge(test, self.shell, self._seconds(index))
        except (Exception, TooSlow) as error:
            verdict = Verdict.saying(f"The check could not finish with it. {last_line(error)}")
            self.send("flag", "unfinished", index)
        if self.untamper():
            verdict = Verdict.saying(PATCHED)
            self.send("flag", "meddled", index)
        answer, library = self.names.get(test.exercise), originals()
        if answer is None and not test.code:
            verdict.blocks += self._why_undefined(test.exercise)
        replaced = [n for n in self._earlier(test) if self.names.get(n) is library[n]]
        verdict.stood_in = sorted(names_used(answer).intersection(replaced)) if replaced else []
        self.send("verdict", index, vars(verdict))
        if verdict.passed:
            self.passed.add(test)
            self.failures.pop(test, None)
            if self.passed.issuperset(t for t in self.tests if t.exercise == test.exercise):
                self._accept(test.exercise, answer, statements)
        return verdict

    def _why_undefined(self, name: str) -> list[dict[str, str]]:
        steps = [(self.plan.steps[index], error) for index, error in self.errors.items()]
        return [
            {"kind": "text", "text": f"Cell {step.number} {describe(error, str(step.action))}"}
            for step, error in steps
            if step.author == "student" and name in str(step.action)
        ][:1]

    def _accept(self, name: str, answer: Any, statements: int | None) -> None:
        if self.tracer:
            self.tracer.send_modules()
            self.send("kept", name, self.tracer.count if statements is None else statements)
        elif self.plan.keep:
            self.send("kept", name, carrying.pack(answer, self.names, self.accepted))
        self.accepted[name] = answer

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
