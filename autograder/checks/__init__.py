"""What an exercise is written with. docs/adding-an-exercise.md walks through one."""

from autograder.checks.case import Case, Trial, finite_at
from autograder.checks.conventions import (
    FollowsDevice,
    FollowsDtype,
    KeepsInputs,
    KeepsNoState,
    PassesGradients,
    conventions,
)
from autograder.checks.exercise import Exercise, Mistake
from autograder.checks.failure import Failure, stopped_with
from autograder.checks.inputs import Drawn, between, blocks, built, floats, given, tokens
from autograder.checks.outcome import Refusal
from autograder.checks.rules import (
    Afterwards,
    Rule,
    no_future_leak,
    sentences_stay_apart,
    sums_to_one,
    unaffected,
)
from autograder.checks.watch import BUILT_IN_ATTENTION, BUILT_IN_NORMS, BUILT_IN_SOFTMAX, Ban

__all__ = [
    "BUILT_IN_ATTENTION",
    "BUILT_IN_NORMS",
    "BUILT_IN_SOFTMAX",
    "Afterwards",
    "Ban",
    "Case",
    "Drawn",
    "Exercise",
    "Failure",
    "FollowsDevice",
    "FollowsDtype",
    "KeepsInputs",
    "KeepsNoState",
    "Mistake",
    "PassesGradients",
    "Refusal",
    "Rule",
    "Trial",
    "between",
    "blocks",
    "built",
    "conventions",
    "finite_at",
    "floats",
    "given",
    "no_future_leak",
    "sentences_stay_apart",
    "stopped_with",
    "sums_to_one",
    "tokens",
    "unaffected",
]
