"""Running a program so that it tells each value that it computes, and what it came from."""

import ast
import copy
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import torch
from torch import Tensor, nn

from autograder.checks.pretend_gpu import on_gpu
from autograder.locating.instrumenting import instrumented
from autograder.locating.program import Program
from autograder.locating.sites import Site
from autograder.locating.steps import Step

MOST_STEPS = 6_000
MOST_VALUES = 20_000  # in a tensor whose numbers are kept


class Trace:
    """`trace.piece` behaves as the program does, and fills `trace.steps` as it runs."""

    def __init__(self, program: Program, watches_arguments: bool = False) -> None:
        self._watches_arguments = watches_arguments
        tree, self._sites = instrumented(program.tree)
        self.clear()
        self.piece = program.build(tree, _trace=self)

    def clear(self) -> None:
        self.steps: list[Step] = []
        self.stopped_at: Step | None = None
        self.changed_an_argument: Step | None = None
        self._arguments: list[tuple[Any, Any]] = []  # each as it is now, and as it came
        self._open: list[Step] = []
        self._variables: dict[tuple[str, str], Step] = {}
        self.error: BaseException | None = None
        self._ran: set[ast.stmt] = set()

    @property
    def is_whole(self) -> bool:
        """False once the run has had more steps than are kept."""
        return len(self.steps) < MOST_STEPS

    @property
    def skipped(self) -> set[ast.stmt]:
        """The statements that did not run."""
        statements = {site.statement for site in self._sites}
        return {each for each in statements - self._ran if not isinstance(each, ast.FunctionDef)}

    def variables_at(self, statement: ast.stmt) -> dict[str, Any]:
        """What a statement read and set, the first time that it ran. A new value says so."""
        steps = [*self.steps, *filter(None, [self.stopped_at])]
        here = [step for step in steps if step.site.statement.lineno == statement.lineno]
        found: dict[str, Any] = {}
        for step in here:
            for each in step.inputs:
                if each.variable in step.site.reads:
                    found.setdefault(each.variable, each.value)
        for step in here:
            if step.variable or isinstance(step.site.node, ast.Return):
                name = f"{step.variable}, afterwards" if step.variable else "returned"
                found.setdefault(name, step.value)
        return {name: value for name, value in found.items() if not callable(value)}

    # The instrumented code calls the methods below.

    def begin(self, index: int) -> Step:
        site = self._sites[index]
        known = (self._variables.get(_key(site, name)) for name in site.reads)
        self._open.append(step := Step(site, list(filter(None, known))))
        return step

    def end(self, step: Step, value: Any) -> Any:
        self._close(step)
        self._keep(step, value)
        if self._open:
            self._open[-1].inputs.append(step)
        return value

    @contextmanager
    def statement(self, index: int) -> Iterator[Step]:
        around = self._open[-1] if self._open else None
        step = self.begin(index)
        self._ran.add(step.site.statement)
        if around and isinstance(around.site.node, ast.If | ast.While | ast.For):
            step.conditions = [*around.conditions, *around.inputs[-1:]]
        earlier_error = self.error
        try:
            yield step
        except BaseException as error:
            if error is not self.error and self._open:
                self.error, self.stopped_at = error, self._open[-1]
            raise
        finally:
            self._close(step)
        if self.error is not earlier_error:  # raised inside this statement, and caught there
            self.error = self.stopped_at = None
        if self._watches_arguments and not all(_is_copy(*pair) for pair in self._arguments):
            self.changed_an_argument = self.changed_an_argument or step
        if isinstance(step.site.node, ast.Return):
            self._keep(step, None)
            for returned in step.inputs[-1:]:
                step.value, step.on_gpu = returned.value, returned.on_gpu
                step.has_gradient = returned.has_gradient
            calls = [each for each in self._open if isinstance(each.site.node, ast.expr)]
            step.is_returned = not calls
            for call in calls[-1:]:
                call.inputs.append(step)

    def store(self, name: str, value: Any, is_changed: bool = False) -> None:
        """Note a variable that the running statement has set, or has changed in place."""
        if isinstance(value, ModuleType):  # as in `nn.init.zeros_(bias)`
            return
        statement = self._open[-1]
        key, inputs = _key(statement.site, name), list(statement.inputs)
        before = self._variables.get(key) if is_changed else None
        is_a_call = isinstance(statement.site.node, ast.Expr) and isinstance(value, Tensor)
        if before and is_a_call and _is_copy(value, before.value):
            return  # as after `loss.backward()`
        inputs += [before] if before else []
        self._variables[key] = Step(statement.site, inputs, statement.conditions, name)
        self._keep(self._variables[key], value)

    def enter(self, index: int, **arguments: Any) -> None:
        """Note a function's parameters, each as made from the argument that the caller gave."""
        site = self._sites[index]
        given = self._open[-1].inputs if self._open else []
        for name, value in arguments.items():
            step = Step(site, variable=name, is_argument=not self._open)
            self._variables[_key(site, name)] = step
            self._keep(step, value)
            if step.is_argument and isinstance(value, Tensor | list | dict):
                self._arguments.append((value, step.value))
            step.inputs = [each for each in given if _is_copy(each.value, step.value)][:1]

    def _close(self, step: Step) -> None:
        while step in self._open:
            self._open.pop()

    def _keep(self, step: Step, value: Any) -> None:
        if not self.is_whole:
            return
        with torch._C.DisableTorchFunction():  # the stand-ins for dropout and the GPU must not see
            if isinstance(value, Tensor):
                step.on_gpu, step.has_gradient = on_gpu(value), value.requires_grad
            step.value = _snapshot(value)
        step.is_done, step.order = True, len(self.steps)
        self.steps.append(step)


def _key(site: Site, name: str) -> tuple[str, str]:
    return "" if name.startswith("self.") else site.function, name


def _snapshot(value: Any, depth: int = 3) -> Any:
    if isinstance(value, nn.Parameter):
        return value
    if isinstance(value, Tensor):
        return value.detach().clone() if value.numel() <= MOST_VALUES else value.detach()
    if isinstance(value, list | tuple) and depth and len(value) < 100:
        items = [_snapshot(item, depth - 1) for item in value]
        return tuple(items) if isinstance(value, tuple) else items
    return copy.copy(value) if isinstance(value, dict | set) else value


def _is_copy(one: Any, other: Any) -> bool:
    with torch._C.DisableTorchFunction():
        if isinstance(one, Tensor) and isinstance(other, Tensor):
            return one.dtype == other.dtype and one.equal(other)
    return one is other or (type(one) is type(other) and repr(one) == repr(other))
