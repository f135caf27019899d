"""Every answer in the bank gets the verdict of its label."""

import pytest

from autograder import evaluate
from tests.bank.labels import answers


@pytest.mark.parametrize("answer", answers("tuning") + answers("final"), ids=str)
def test_the_verdict(answer):
    report = evaluate(answer.exercise, answer.piece)
    assert report.passed == answer.is_right, report.message
    if answer.mistakes and answer in answers("tuning"):
        assert set(answer.mistakes) & set(report.mistakes[:2]), report.message
