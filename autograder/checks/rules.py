"""Rules that hold of any right answer. A broken one tells more than a wrong number does."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from autograder.checks.answer import Answer
from autograder.checks.case import Case, Trial
from autograder.checks.compare import difference
from autograder.checks.conventions import (  # noqa: F401 (an exercise finds every rule here)
    FollowsDevice,
    FollowsDtype,
    KeepsInputs,
    KeepsNoState,
    PassesGradients,
    conventions,
)
from autograder.checks.failure import Failure


@dataclass(frozen=True, eq=False)
class Rule:
    """`holds(trial)` must be true, or the student reads `says`. Dropout is the real, random one."""

    says: str
    case: Case
    holds: Callable[[Trial], Any]

    def failure(self, answer: Answer) -> Failure | None:
        outcome = answer.observe(self.case, lambda trial: bool(self.holds(trial)), steady=False)
        if outcome.stopped:
            return Failure(outcome.refusal, self.case, outcome)
        return None if outcome.value else Failure(self.says, self.case, outcome)


@dataclass(frozen=True, eq=False)
class Afterwards:
    """A case that is tried once the others pass, so that it takes no part in their diagnosis."""

    case: Case

    def failure(self, answer: Answer) -> Failure | None:
        return answer.failure(self.case)


def unaffected(says: str, case: Case, change: Mapping[str, Any], watch: Any) -> Rule:
    """New values at `change[name]` in those inputs must leave the result at `watch` as it was."""

    def holds(trial: Trial) -> bool:
        def watched(seed: int) -> Any:
            inputs, others = case.draw(0), case.draw(seed)
            for name, index in change.items():
                inputs[name][index] = others[name][index]
            result = trial(**inputs)
            return (result[0] if isinstance(result, tuple | list) else result)[watch].detach()

        before = watched(seed=0)
        is_random = difference(before, watched(seed=0))  # which says nothing about this rule
        return bool(is_random) or not difference(before, watched(seed=1))

    return Rule(says, case, holds)


def no_future_leak(case: Case, name: str = "x") -> Rule:
    """Changing the last position of the input `name` must not change an earlier output."""
    says = "A future token changed an earlier output."
    return unaffected(says, case, {name: np.s_[:, -1]}, np.s_[:, :-1])


def sentences_stay_apart(case: Case) -> Rule:
    """Changing the batch's last sentence must not change the result for its first."""
    names = [name for name, recipe in case.drawn.items() if list(recipe.axes)[:1] == ["batch"]]
    says = "One sentence of a batch affected another."
    return unaffected(says, case, dict.fromkeys(names, -1), 0)


def sums_to_one(
    case: Case,
    says: str = "The weights of a row do not sum to one.",
    dim: int = -1,
    tolerance: float = 1e-4,
) -> Rule:
    """The result, or the weights in an `(output, weights)` pair, must sum to one along `dim`."""

    def holds(trial: Trial) -> bool:
        result = trial()
        weights = result[1] if isinstance(result, tuple | list) else result
        return (weights.sum(dim) - 1).abs().max() < tolerance

    return Rule(says, case, holds)
