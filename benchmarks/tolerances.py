"""How far the bank's right answers lie from the reference: what the tolerances must allow.

An error is the largest difference, as a share of the expected tensor's largest value.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import torch

from autograder.catalogue import exercises
from autograder.checks import FollowsDtype
from autograder.checks.answer import Answer
from autograder.checks.compare import TOLERANCE
from autograder.checks.conventions import HALF_TOLERANCE
from autograder.checks.isolation import clean_state
from autograder.checks.pretend_gpu import tensors_in
from benchmarks.common import print_header, print_row
from tests.bank.labels import answers

SEEDS = range(5)


def errors(expected: Any, actual: Any) -> Iterator[float]:
    for want, got in zip(tensors_in(expected), tensors_in(actual), strict=True):
        if want.is_floating_point() and want.numel():
            want, got = (tensor.double().nan_to_num(0, 0, 0) for tensor in (want, got))
            yield float((want - got).abs().max() / want.abs().max().clamp(min=1e-30))


def measure(answer: Answer) -> Iterator[tuple[torch.dtype, float]]:
    """Errors on the cases that use the default tolerance, and on the rules for half precision."""
    exercise = answer.exercise
    for case in exercise.cases():
        for seed in SEEDS if case.tolerance == TOLERANCE else ():
            expected, actual = exercise.right.outcome(case, seed), answer.outcome(case, seed)
            if not (case.train and actual.drew_random_numbers):
                yield from ((torch.float32, e) for e in errors(expected.value, actual.value))
    for rule in exercise.rules():
        if isinstance(rule, FollowsDtype) and rule.dtype in HALF_TOLERANCE:
            results = (one.observe(rule.case, rule.run).value for one in (exercise.right, answer))
            yield from ((rule.dtype, error) for error in errors(*results))


def main() -> None:
    found = defaultdict(list)
    with clean_state():
        for labelled in answers():
            if labelled.is_right:
                answer = Answer(labelled.piece, exercises()[labelled.exercise])
                for dtype, error in measure(answer):
                    found[dtype].append((error, str(labelled)))
    print_header("Precision", "Tensors", "Largest error", "In", "Tolerance")
    for dtype, measured in found.items():
        error, where = max(measured)
        tolerance = HALF_TOLERANCE.get(dtype, TOLERANCE)
        print_row([dtype, f"{len(measured):,}", f"{error:.1e}", where, f"{tolerance:.1e}"])


if __name__ == "__main__":
    main()
