"""How a check says that an answer was wrong."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from autograder.checks.case import Case
from autograder.checks.compare import Difference
from autograder.checks.outcome import Outcome


@dataclass
class Failure:
    """A check that an answer did not meet."""

    says: str
    case: Case
    outcome: Outcome = field(default_factory=Outcome)
    expected: Any = None
    difference: Difference | None = None
    seed: int = 0

    @property
    def actual(self) -> Any:
        """What the answer returned; None if it stopped."""
        return self.outcome.value

    @property
    def manner(self) -> str:
        """How it failed, without the details: the kind of error, or of difference."""
        said = self.difference.says if self.difference else self.outcome.stopped
        return re.split(r"[:(]", said)[0]

    @property
    def arguments(self) -> dict[str, Any]:
        """The inputs, as they were before the answer ran."""
        return self.case.draw(self.seed)


def stopped_with(pattern: str) -> Callable[[Failure], Any]:
    """A mistake's sign: the error, or the checker's refusal, matches a regular expression."""
    return lambda failure: re.search(pattern, failure.outcome.stopped)
