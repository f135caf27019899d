"""What `generate` and `speculate` share."""

from collections.abc import Callable

from autograder.checks import Case, Mistake, Rule, Trial
from autograder.exercises.fast_inference.models import Call


def of_the_calls(says: str, case: Case, holds: Callable[[list[Call]], bool]) -> Rule:
    """A rule about the calls that the answer makes to its `model`."""

    def test(trial: Trial) -> bool:
        trial()
        return holds(trial.arguments["model"].calls)

    return Rule(says, case, test)


def keeps_no_gradients(case: Case) -> Rule:
    says = "The model runs with gradients on, so torch keeps a graph. Use `torch.no_grad()`."
    return of_the_calls(says, case, lambda calls: not any(call.has_gradients for call in calls))


PROMPT_IN_RESULT = Mistake(
    "prompt-in-result",
    "Your result starts with the prompt. Only the new tokens are wanted.",
    "Leave the prompt out when you return.",
)
CACHE_NEVER_USED = Mistake(
    "cache-never-used",
    "Your tokens are right, but earlier tokens are read again, which the cache should prevent.",
    "Make a `ModelCache` before the loop, and pass it in each call with only the unread tokens.",
)
