"""Checks each exercise against the reference, and says what went wrong.

check("causal_mask", causal_mask)              # shows the result; raises if it fails
hint("causal_mask")                            # a nudge, the approach, nearly the answer
report = evaluate("causal_mask", causal_mask)  # the same verdict, as an object
"""

from autograder.evaluation import evaluate
from autograder.interactive import CheckFailed, check, hint
from autograder.report import Report

__all__ = ["CheckFailed", "Report", "check", "evaluate", "hint"]
