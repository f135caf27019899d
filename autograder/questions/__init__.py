"""Questions for a pencil, made from an exercise's cases, its known mistakes and a student's code.

for exercise, kind in choose(["05_masks"], seed="week 3"):
    question = ask(exercise, kind, seed="week 3, student 17", answer=their_piece)
"""

from typing import TYPE_CHECKING, Any

from autograder.questions.question import NoQuestion, Question

if TYPE_CHECKING:
    from autograder.questions.asking import ask, choose

__all__ = ["NoQuestion", "Question", "ask", "choose"]


def __getattr__(name: str) -> Any:
    """These names load torch, which printing a question can do without."""
    if name not in __all__:
        raise AttributeError(f"module 'autograder.questions' has no attribute {name!r}")
    from autograder.questions import asking

    return getattr(asking, name)
