"""Every answer in the bank gets the verdict of its label, and most get their mistake or line."""

from functools import cache

import pytest

from autograder import evaluate
from tests.bank.labels import answers

BANK = answers()
WRONG = [answer for answer in BANK if not answer.is_right]


@cache
def report_on(answer):
    return evaluate(answer.exercise, answer.piece)


@pytest.mark.parametrize("answer", BANK, ids=str)
def test_the_verdict(answer):
    report = evaluate(answer.exercise, answer.piece, brief=True)
    assert report.passed == answer.is_right, report.message


@pytest.mark.slow
def test_nine_in_ten_listed_mistakes_are_among_the_first_two_ids():
    listed = [answer for answer in WRONG[::2] if answer.mistakes]
    missed = [str(a) for a in listed if not set(a.mistakes) & set(report_on(a).mistakes[:2])]
    assert len(missed) <= len(listed) / 10, missed


@pytest.mark.slow
def test_half_get_a_line_and_most_lines_are_true():
    lined = [answer for answer in WRONG[::2] if report_on(answer).line]
    false = [str(answer) for answer in lined if not answer.is_marked_at(report_on(answer).line)]
    assert len(lined) >= len(WRONG[::2]) / 2
    assert len(false) <= 0.15 * len(lined), false
