"""What came of running an answer, and how a check says that it was wrong."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from autograder.checks.compare import Difference
from autograder.checks.crash import Crash

if TYPE_CHECKING:
    from autograder.checks.case import Case


class Refusal(Exception):
    """Raised by a check to fail an answer in its own words, with no traceback."""


@dataclass
class Outcome:
    """One run: a value, a crash or a refusal."""

    value: Any = None
    crash: Crash | None = None
    refusal: str = ""
    printed: str = ""
    drew_random_numbers: bool = False

    @property
    def stopped(self) -> str:
        """Why there is no value, or "" when there is one."""
        return self.refusal or (self.crash.error if self.crash else "")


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
    def arguments(self) -> dict[str, Any]:
        """The inputs, as they were before the answer ran."""
        return self.case.draw(self.seed)
