"""Every answer in the bank gets the verdict of its label, and most get its mistake too."""

from functools import cache

import pytest

from autograder import evaluate
from tests.bank.labels import answers

BANK = answers()


@cache
def report_on(answer):
    return evaluate(answer.exercise, answer.piece)


@pytest.mark.parametrize("answer", BANK, ids=str)
def test_the_verdict(answer):
    assert report_on(answer).passed == answer.is_right, report_on(answer).message


def test_nine_in_ten_listed_mistakes_are_among_the_first_two_ids():
    listed = [answer for answer in BANK if answer.mistakes]
    missed = [str(a) for a in listed if not set(a.mistakes) & set(report_on(a).mistakes[:2])]
    assert len(missed) <= len(listed) / 10, missed
