"""What `Block` and `GPT` share: reading a text in several calls, and one mistake."""

from autograder.checks import Mistake

EPS_IGNORED = Mistake(
    "eps-not-passed",
    "A layer norm of yours keeps its default `eps`, and not the one that was asked for.",
    "Follow `eps` from the constructor's argument to every norm.",
)


def spans(time: int, step: int) -> list[slice]:
    """The positions that each call reads, `step` at a time."""
    return [slice(start, min(start + step, time)) for start in range(0, time, step)]
