"""The practice that ends a lesson."""

from pathlib import Path

import pytest

from autograder import check, practise
from autograder.notebooks.plan import OPENS_A_WIDGET
from autograder.questions import practice
from autograder.questions.practice import Practice
from course.building.source import read_lesson
from tests.bank.lesson_05 import causal_by_loop, causal_forgets_the_fill

ROOT = Path(__file__).parents[2]


@pytest.fixture
def widget():
    check("causal_mask", causal_by_loop)
    return Practice("05_masks", {"causal_mask": causal_by_loop}, seed="x")


def answer(widget, words):
    widget.typed.value = words
    widget.check.click()
    return widget.verdict.value


def test_the_working_shows_only_after_an_answer(widget):
    assert "causal_mask" in widget.page.value and "So the answer" not in widget.page.value
    assert "So the answer" not in answer(widget, " ")
    verdict = answer(widget, widget.question.answer.replace(",", " "))
    assert "That is right" in verdict and "So the answer" in verdict
    first = widget.question
    widget.another.click()
    assert widget.question != first and widget.verdict.value == widget.typed.value == ""
    verdict = answer(widget, "<b>no</b>")
    assert "not the answer" in verdict and "So the answer" in verdict
    assert answer(widget, widget.question.answer) == verdict  # the working has been seen


def test_questions_are_on_passing_answers_and_traces_on_the_students_code(widget):
    questions = []
    for _ in range(6):
        widget.another.click()
        questions.append(widget.question)
    assert {(q.exercise, q.kind, q.is_own) for q in questions} == {
        ("causal_mask", "trace", True),
        ("causal_mask", "mistake", False),
    }


def test_the_reference_is_shown_only_on_request_while_nothing_passes():
    with pytest.raises(AssertionError):
        check("causal_mask", causal_forgets_the_fill)
    widget = Practice("05_masks", {"causal_mask": causal_forgets_the_fill}, seed="x")
    assert widget.question is None and widget.check.disabled
    widget.another.click()
    assert not widget.question.is_own and not widget.check.disabled


def test_it_does_nothing_under_grading(monkeypatch):
    shown = []
    monkeypatch.setattr(practice, "display", shown.append)
    monkeypatch.delenv("NBGRADER_EXECUTION", raising=False)
    practise("05_masks")
    monkeypatch.setenv("NBGRADER_EXECUTION", "autograde")
    practise("05_masks")
    assert len(shown) == 1


def test_an_unknown_lesson_is_named():
    with pytest.raises(ValueError, match=r"no lesson '5_masks'.*05_masks"):
        Practice("5_masks", {})


def test_the_build_puts_it_before_the_links_and_a_replay_skips_it():
    *_, text, call, links = read_lesson(ROOT / "solutions/00_tour/00_tour.py").cells
    assert text.source.startswith("## Practice") and "Start page" in links.source
    assert call.source.endswith('practise("00_tour")') and OPENS_A_WIDGET.fullmatch(call.source)
