"""An exercise: its checks, its known mistakes and its hints, in one place."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from autograder.checks.answer import Answer, Standard
from autograder.checks.case import Case
from autograder.checks.failure import Failure
from autograder.checks.watch import Ban


class Check(Hashable, Protocol):
    """A rule that an answer must keep, beyond agreeing with the reference on the cases."""

    def failure(self, answer: Answer) -> Failure | None: ...


@dataclass(frozen=True, eq=False)
class Mistake:
    """A mistake that people make. An answer has it if it behaves as one of the wrong codes does.

    code: each item is a wrong function or class, or `{old: new}` edits to the reference's source.
    sign: for a family with no fixed code, such as any wrong constant: true of each failed case.
    sign_is_proof: `says` only puts the sign into words. Otherwise a sign leads to a question.
    """

    id: str
    says: str
    hint: str
    code: Sequence[Mapping[str, str] | Callable[..., Any]] = ()
    sign: Callable[[Failure], Any] | None = None
    sign_is_proof: bool = False

    def with_code(self, *code: Mapping[str, str] | Callable[..., Any], **changes: Any) -> "Mistake":
        """This mistake as one exercise has it: with that code, and perhaps another `hint`."""
        return replace(self, code=code, **changes)


@dataclass(frozen=True, eq=False)
class Exercise(Standard):
    """One answer cell. It is named after its reference function or class.

    checks:    for each part (a test cell), its cases, smallest first, and its rules.
    hints:     a nudge, the approach, and nearly the answer.
    returns:   names for the items of a tuple result, such as `("the output", "the weights")`.
    builds_on: exercises that the reference calls, whose mistakes are recognised here too.
    helpers:   functions of the reference that are part of this answer, and so banned like it.
    points:    what a part is worth, where that is not 1.
    edges:     False where the text allows no smaller or otherwise padded input than the cases'.
    has_dropout: False where none belongs. It then gets a stand-in only in train mode, to save time.
    """

    lesson: str
    reference: Any
    checks: Mapping[str, Sequence[Case | Check]]
    hints: tuple[str, str, str]
    mistakes: Sequence[Mistake] = ()
    bans: Sequence[Ban] = ()
    returns: tuple[str, ...] = ()
    builds_on: Sequence[str] = ()
    helpers: Sequence[Any] = ()
    points: Mapping[str, float] = field(default_factory=dict)
    edges: bool = True
    has_dropout: bool = True

    @property
    def name(self) -> str:
        return self.reference.__name__

    @property
    def parts(self) -> tuple[str, ...]:
        return tuple(self.checks)

    def cases(self, *parts: str) -> list[Case]:
        """The cases of some parts, or of all."""
        found = [item for part in parts or self.parts for item in self.checks[part]]
        return list(dict.fromkeys(item for item in found if isinstance(item, Case)))

    def rules(self, *parts: str) -> list[Check]:
        """The rules of some parts, or of all."""
        found = [item for part in parts or self.parts for item in self.checks[part]]
        return [item for item in found if not isinstance(item, Case)]
