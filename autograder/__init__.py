"""Checks each exercise against the reference, and says what went wrong.

check("causal_mask", causal_mask)              # shows the result; raises if it fails
hint("causal_mask")                            # a nudge, the approach, nearly the answer
report = evaluate("causal_mask", causal_mask)  # the same verdict, as an object
practise("05_masks")                           # a question to answer with a pencil
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from autograder.evaluation import evaluate
    from autograder.interactive import CheckFailed, check, hint
    from autograder.questions.practice import practise
    from autograder.report import Report

__all__ = ["CheckFailed", "Report", "check", "evaluate", "hint", "practise"]


def __getattr__(name: str) -> Any:
    """These names load torch, which reading a notebook or a result can do without."""
    if name not in __all__:
        raise AttributeError(f"module 'autograder' has no attribute {name!r}")
    if name == "practise":  # it loads Jupyter too
        from autograder.questions.practice import practise

        return practise
    from autograder.evaluation import evaluate
    from autograder.interactive import CheckFailed, check, hint
    from autograder.report import Report

    globals().update(zip(__all__, (CheckFailed, Report, check, evaluate, hint), strict=False))
    return globals()[name]
