"""Second chances for the tests that failed.

They come after every cell has had its turn, and the best verdict counts. So they can only add.
"""

import re
from typing import Any

from autograder.linking import names_used
from autograder.notebooks.execution import Execution
from autograder.notebooks.plan import Test
from autograder.notebooks.verdicts import KILLED, TOO_SLOW


def repair(run: Execution) -> None:
    if any(map(run.came_too_early, run.failed)):
        _rerun_failed_cells(run)
    at_the_end = dict(run.names)
    for test in sorted(run.failed, key=lambda test: len(run.earlier(test))):
        if run.came_too_early(test):
            _try_at_the_end(run, test, at_the_end)
        else:
            _try_on_the_reference(run, test)


def _rerun_failed_cells(run: Execution) -> None:
    """For cells that stand above what they need, or that need what this machine lacks."""
    for index, step in enumerate(run.plan.steps):
        if step.author == "setup" and run.plan.set_up_was_edited:
            run.run_cell(index, again=True)
    waiting = sorted(run.errors)
    for _ in range(len(waiting)):
        before = _names(run)
        for index in waiting:
            run.run_cell(index, again=True)
        waiting = [index for index in waiting if isinstance(run.errors.get(index), NameError)]
        if _names(run) == before:
            break


def _names(run: Execution) -> set[str]:
    return {name for name in run.names if not re.fullmatch(r"_+i*\d*", name)}  # not IPython's own


def _try_at_the_end(run: Execution, test: Test, names: dict[str, Any]) -> None:
    """For an answer below its test. Where a stub has hidden it, go back to the cell before."""
    index = run.failed[test].index
    for cell in [None, *reversed(run.defined_in[test.exercise][:-1])]:
        _go_back(run, test, names, run.accepted, cell)
        run.record(index, test, verdict := run.judge(index, test, again=True))
        if verdict.error != "NotImplementedError":
            return


def _try_on_the_reference(run: Execution, test: Test) -> None:
    """Put the reference in place of earlier answers, so that one mistake is charged once."""
    failed, earlier = run.failed[test], run.earlier(test)
    attempts: list[tuple[dict[str, Any], int | None]] = []
    used = names_used(failed.names.get(test.exercise))
    if wrong := {n for n in earlier if failed.names.get(n) is not run.accepted.get(n, ...)}:
        attempts.append((run.accepted, None))
        # Its cell may have kept a wrong answer, as a base class or a default value.
        for cell in [cell for cell in run.defined_in[test.exercise] if cell < failed.index][-1:]:
            if any(name in str(run.plan.steps[cell].action) for name in wrong - used):
                attempts.append((run.accepted, cell))
    if used & run.accepted.keys() & {*earlier}:
        attempts.append(({}, None))  # an answer may pass its own check, and still be the cause
    for own, rerun in attempts:
        _go_back(run, test, failed.names, own, rerun)
        is_told = own is run.accepted and rerun is None and wrong & used  # even if it fails
        verdict = run.judge(failed.index, test, again=True, brief=not is_told)
        if verdict.passed or is_told:
            run.record(failed.index, test, verdict, failed.statements)
        if verdict.passed or verdict.error in (TOO_SLOW, KILLED):
            return


def _go_back(
    run: Execution, test: Test, names: dict[str, Any], own: dict[str, Any], cell: int | None
) -> None:
    run.names.clear()
    run.names.update(names)
    run.stand_in(run.earlier(test), own)
    if cell is not None:
        run.run_cell(cell, again=True)
        run.stand_in(run.earlier(test), own)
