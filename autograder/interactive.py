"""`check` and `hint`: the two calls that a student makes."""

import sys
from collections import Counter
from typing import Any

from autograder import catalogue
from autograder.checks import Mistake
from autograder.evaluation import evaluate
from autograder.report import NEUTRAL, Report, Text, panel

LEVELS = ("a nudge", "the approach", "nearly the answer")

_hints_given: Counter[str] = Counter()
_last_diagnosis: dict[str, Mistake] = {}
_mistakes_hinted: set[tuple[str, str]] = set()
_last_checked: dict[str, tuple[Any, dict[str | None, Report]]] = {}  # an answer, and its reports


class CheckFailed(AssertionError):
    """Raised by `check`, which is how nbgrader knows that a test cell earned nothing."""

    def __init__(self, report: Report) -> None:
        super().__init__(report.message)
        self.report = report

    def _render_traceback_(self) -> list[str]:
        """IPython shows this line in place of a traceback. The report is already above it."""
        return [self.report.headline]


def check(name: str, candidate: Any, part: str | None = None) -> None:
    """Show whether `candidate` is a right answer to an exercise, and raise if it is not."""
    report = evaluate(name, candidate, part)
    earlier = {each.part: each for each in reports_on(name, candidate)} if part else {}
    _last_checked[name] = candidate, earlier | {part: report}
    if report.diagnoses:
        _last_diagnosis[name] = report.diagnoses[0]
    elif not report.passed or part in (None, catalogue.find(name).parts[0]):
        _last_diagnosis.pop(name, None)
    if report.passed or _in_notebook():  # elsewhere, the exception carries the message
        _show(report.message, report._repr_html_() if _in_notebook() else "")
    if not report.passed:
        raise CheckFailed(report)


def hint(name: str) -> None:
    """Show one hint: on a new mistake that the last check named, or else the next of three."""
    exercise = catalogue.find(name)
    mistake = _last_diagnosis.pop(name, None)
    if mistake and (name, mistake.id) not in _mistakes_hinted:
        _mistakes_hinted.add((name, mistake.id))
        title, words = f"{name}: a hint on the mistake that the check named", mistake.hint
    else:
        level = min(_hints_given[name], len(LEVELS) - 1)
        _hints_given[name] += 1
        title = f"{name}: hint {level + 1} of {len(LEVELS)}, {LEVELS[level]}"
        words = exercise.hints[level]
    _show(f"{title}\n{words}", panel(title, [Text(words)], NEUTRAL))


def reports_on(name: str, candidate: Any) -> list[Report]:
    """What `check` last found of each part, if this very object is the answer that it last saw."""
    checked, reports = _last_checked.get(name, (None, {}))
    return list(reports.values()) if checked is candidate else []


def _in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and ipython.get_ipython() is not None


def _show(text: str, html: str) -> None:
    if _in_notebook():
        from IPython.display import display

        display({"text/plain": text, "text/html": html}, raw=True)
    else:
        print(text)
