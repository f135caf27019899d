"""What `generate` and `speculate` share."""

from collections.abc import Callable

from autograder.checks import Case, Mistake, Rule, Trial
from autograder.exercises.fast_inference.models import Call
from autograder.exercises.generation.scripted_models import breaks

GRADIENTS_ON = "The model runs with gradients on, so torch keeps a graph."


def of_the_calls(says: str, case: Case, holds: Callable[[list[Call]], bool]) -> Rule:
    """A rule about the calls that the answer makes to its `model`."""

    def test(trial: Trial) -> bool:
        trial()
        return holds(trial.arguments["model"].calls)

    return Rule(says, case, test)


def keeps_no_gradients(case: Case) -> Rule:
    return of_the_calls(
        GRADIENTS_ON, case, lambda calls: not any(call.has_gradients for call in calls)
    )


GRADIENTS_KEPT = Mistake(
    "generates-with-gradients",
    "A call of the model is outside `torch.no_grad()`. Its graph costs memory, and nothing here "
    "learns.",
    "Put every call inside `with torch.no_grad():`, the first one too.",
    code=[{"no_grad": "enable_grad"}],
    sign=breaks(GRADIENTS_ON),
    sign_is_proof=True,
)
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
