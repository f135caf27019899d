"""What holds of every exercise in the catalogue."""

import csv

import pytest
import torch

from autograder import evaluate, investigation
from autograder.catalogue import exercises
from autograder.checks.editing import edited
from autograder.checks.isolation import clean_state
from autograder.wrong_answers import with_own_mistakes

EXERCISES = exercises()
every_exercise = pytest.mark.parametrize("exercise", EXERCISES.values(), ids=EXERCISES)


@every_exercise
def test_a_retyped_reference_passes(exercise):
    report = evaluate(exercise.name, edited(exercise.reference, {}))
    assert report.passed, report.message
    assert report.mistakes == []


@every_exercise
def test_the_reference_itself_is_refused(exercise):
    for candidate in (exercise.reference, lambda *a, **k: exercise.reference(*a, **k)):
        report = evaluate(exercise.name, candidate)
        assert not any(report.parts.values())
        assert "reference" in report.message


@every_exercise
def test_a_stub_is_not_attempted(exercise):
    def stub(*arguments, **options):
        raise NotImplementedError()

    report = evaluate(exercise.name, stub)
    assert not any(report.parts.values())
    assert "not attempted yet" in report.message


def blank(value):
    if isinstance(value, tuple):
        return tuple(map(blank, value))
    return torch.zeros_like(value) if torch.is_tensor(value) else type(value)()


def trivial_answers(exercise):
    """Nothing, the input handed back, and zeros of the right shape."""
    right = edited(exercise.reference, {})
    if not isinstance(right, type):
        yield lambda *a, **k: None
        yield lambda *a, **k: True
        yield lambda first, *a, **k: first
        yield lambda *a, **k: blank(right(*a, **k))
    elif hasattr(right, "forward"):
        yield type("Same", (right,), {"forward": lambda self, first, *a, **k: first})
        yield type("Zeros", (right,), {"forward": lambda *a, **k: blank(right.forward(*a, **k))})


@every_exercise
def test_a_trivial_answer_earns_no_part(exercise):
    for candidate in [*trivial_answers(exercise), object]:
        assert not any(evaluate(exercise.name, candidate, brief=True).parts.values())


@every_exercise
@pytest.mark.slow
def test_each_known_mistake_fails_and_is_named_first_or_second(exercise, monkeypatch):
    monkeypatch.setattr(investigation, "find_line", lambda *_: None)  # which has tests of its own
    for wrong in with_own_mistakes(exercise):
        report = evaluate(exercise.name, wrong.answer.piece)
        mistake = wrong.mistakes[0].id
        assert not report.passed, mistake
        assert mistake in report.mistakes[:2], f"{mistake}\n{report.mistakes}\n{report.message}"
        assert "<div" in report._repr_html_()


@every_exercise
def test_it_has_three_hints_and_known_mistakes(exercise):
    assert len(set(exercise.hints)) == 3
    assert any(mistake.code for mistake in exercise.mistakes)
    assert all(m.says and m.hint and (m.code or m.sign) for m in exercise.mistakes)
    assert len({mistake.id for mistake in exercise.mistakes}) == len(exercise.mistakes)


@every_exercise
def test_every_part_has_inputs_that_change_from_check_to_check(exercise):
    for part in exercise.parts:
        assert any(case.drawn for case in exercise.cases(part)), part


@every_exercise
def test_the_reference_can_run_every_case_on_new_inputs(exercise):
    with clean_state():
        for case in exercise.cases():
            assert [exercise.right.outcome(case, seed).stopped for seed in (1, 2)] == ["", ""]


@every_exercise
def test_it_knows_each_mistake_that_the_design_lists(exercise, shared):
    with (shared / "design" / "mistakes.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    listed = {row["id"] for row in rows if exercise.name in row["exercises"].split()}
    assert listed <= {mistake.id for mistake in exercise.mistakes}
