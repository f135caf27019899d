"""Running a piece on a case: the student's, the reference, or a known wrong one."""

import inspect
import io
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext, redirect_stderr, redirect_stdout
from functools import cached_property, partial
from typing import Any, Generic, Self, TypeVar, get_args
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from autograder.checks import isolation
from autograder.checks.case import Case, Trial
from autograder.checks.compare import Difference, difference
from autograder.checks.crash import Crash, came_from_a_raise
from autograder.checks.failure import Failure
from autograder.checks.outcome import Outcome, Refusal
from autograder.checks.pretend_gpu import tensors_in
from autograder.checks.watch import Ban, NotAllowed, watching

MOST_PRINTED = 600  # characters
FIXED_SEEDS = range(4)  # two for the verdict, and two more to prove a mistake


class Standard:
    """What an answer is held to: the part of an `Exercise` that it takes to run one."""

    reference: Any
    bans: Sequence[Ban]
    returns: tuple[str, ...]
    helpers: Sequence[Any]
    has_dropout: bool

    @cached_property
    def right(self) -> "Answer[Self]":
        """The reference, as the answer that others are compared with."""
        return Answer(self.reference, self, trusted=True)

    @cached_property
    def may_return_none(self) -> bool:
        return type(None) in get_args(inspect.signature(self.reference).return_annotation)


AnyExercise = TypeVar("AnyExercise", bound=Standard)


class Answer(Generic[AnyExercise]):
    """A function or class, offered for an exercise. Only a `trusted` one may break the bans."""

    def __init__(self, piece: Any, exercise: AnyExercise, trusted: bool = False) -> None:
        self.piece, self.exercise, self.trusted = piece, exercise, trusted
        self._outcomes: WeakKeyDictionary[Case, dict[object, Outcome]] = WeakKeyDictionary()
        self._watched: set[Case] = set()

    def observe(
        self, case: Case, action: Callable[[Trial], Any], seed: int = 0, steady: bool = True
    ) -> Outcome:
        """Make a trial of the case, and keep what `action` returns, raises or prints.

        `steady` replaces dropout with a stand-in that is not random.
        """
        exercise, outcome, printed = self.exercise, Outcome(), _Printed()
        # Looking for calls to the reference is slow, so it is done on each case's first run,
        # and in a constructor only on the very first.
        is_watched = not self.trusted and case.origin not in self._watched
        pieces = (exercise.reference, *exercise.helpers) if is_watched else ()
        bans = () if self.trusted else exercise.bans
        steady = steady and (case.train or exercise.has_dropout)
        watch, start = watching(self.piece, pieces, bans, steady), time.process_time()
        make_trial = partial(Trial, self.piece, exercise.reference, case, seed)
        isolation.reset()
        try:
            with redirect_stdout(printed), redirect_stderr(printed):
                trial = make_trial() if self._watched else None
                with watch as calls:
                    trial = trial or make_trial()
                    self._watched.add(case.origin)
                    before = torch.get_rng_state()
                    with calls if bans or steady else nullcontext():
                        outcome.value = action(trial)
                outcome.drew_random_numbers = not before.equal(torch.get_rng_state())
        except Refusal as refusal:
            outcome.refusal, outcome.attributes = str(refusal), refusal.attributes
        except (NotAllowed, isolation.TooSlow):
            raise
        except BaseException as error:
            if isinstance(error, KeyboardInterrupt) and not came_from_a_raise(error):
                raise  # the student stopped the check
            outcome.crash = Crash.of(error)
        isolation.reset()
        outcome.value, outcome.printed = _detached(outcome.value), printed.getvalue()
        outcome.seconds = time.process_time() - start
        return outcome

    def outcome(
        self, case: Case, seed: int = 0, action: Callable[[Trial], Any] = Trial.__call__
    ) -> Outcome:
        """As `observe`, but remembered for the seeds that every check uses."""
        if seed not in FIXED_SEEDS:
            return self.observe(case, action, seed)
        known = self._outcomes.setdefault(case, {})
        if (seed, action) not in known:
            known[seed, action] = self.observe(case, action, seed)
        return known[seed, action]

    def can_answer(self, case: Case, seed: int = 0) -> bool:
        """Whether it gives a result with no NaN. Of the reference: whether a made case is fair."""
        outcome = self.outcome(case, seed)
        return not outcome.stopped and not any(t.isnan().any() for t in tensors_in(outcome.value))

    def failure(self, case: Case, seed: int = 0) -> Failure | None:
        """How this answer differs from the reference on a case, if it does."""
        right = self.exercise.right.outcome(case, seed)
        if right.stopped:
            raise RuntimeError(f"The reference fails the case {case.title!r}: {right.stopped}")
        outcome = self.outcome(case, seed)
        if outcome.stopped:
            return Failure(outcome.refusal, case, outcome, right.value, seed=seed)
        if case.train and outcome.drew_random_numbers:
            return None  # dropout written by hand has no stand-in, so only rules can judge it
        found = difference(right.value, outcome.value, case.tolerance, parts=self.exercise.returns)
        if found and self.exercise.may_return_none and type(None) in map(type, found.values):
            found = Difference("The result is not the expected one.", *found.values)
        return Failure("", case, outcome, right.value, found, seed) if found else None


class _Printed(io.StringIO):
    """Keeps the start of what is printed, so that a flood costs no memory."""

    def write(self, text: str) -> int:
        super().write(text[: max(0, MOST_PRINTED - self.tell())])
        return len(text)


def _detached(value: Any) -> Any:
    """A copy that holds no graph, and that the answer's next call cannot change."""
    if isinstance(value, Tensor):
        return (value if type(value) is Tensor else value.as_subclass(Tensor)).detach().clone()
    if isinstance(value, tuple):
        return tuple(map(_detached, value))
    return list(map(_detached, value)) if isinstance(value, list) else value
