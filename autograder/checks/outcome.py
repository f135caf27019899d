"""The result of running an answer once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from autograder.checks.crash import Crash


class Refusal(Exception):
    """Raised by a check to fail an answer in its own words, with no traceback."""

    def __init__(self, says: str, attributes: Sequence[str] = ()) -> None:
        super().__init__(says)
        self.attributes = attributes  # those of a module that are at fault, such as "proj.bias"


@dataclass
class Outcome:
    """One run: a value, a crash or a refusal."""

    value: Any = None
    crash: Crash | None = None
    refusal: str = ""
    attributes: Sequence[str] = ()  # what the refusal is about
    printed: str = ""
    drew_random_numbers: bool = False
    seconds: float = 0  # of CPU time

    @property
    def stopped(self) -> str:
        """Why there is no value, or "" when there is one."""
        return self.refusal or (self.crash.error if self.crash else "")
