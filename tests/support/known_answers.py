"""An exercise's right and known wrong answers, and an explorer's picture read back from its SVG."""

import re
from xml.etree import ElementTree

import pytest
import torch

import reference
from autograder import catalogue
from autograder.wrong_answers import with_inherited_mistakes, with_own_mistakes
from tests.support.explorers import as_tensor


def known_answers(*names):
    """(name, function) for each: first the right one, then every wrong one."""
    answers = []
    for name in names:
        exercise = catalogue.find(name)
        answers.append(pytest.param(name, as_students(exercise.reference), id=f"{name}-right"))
        for wrong in with_own_mistakes(exercise) + with_inherited_mistakes(exercise):
            piece = as_students(wrong.answer.piece)
            answers.append(pytest.param(name, piece, id=f"{name}-{wrong.mistakes[0].id}"))
    return answers


def as_students(function):
    """The function, from a module that is not the reference's."""
    return lambda *arguments: function(*arguments)


def run_apart(name, piece, *arguments):
    """What an explorer must draw for this call, and "right", "wrong" or "failed"."""
    expected = getattr(reference, name)(*arguments)
    try:
        given = piece(*(a.clone() if isinstance(a, torch.Tensor) else a for a in arguments))
        given = given.to(expected.dtype)
    except Exception:
        return expected, "failed"
    if given.shape != expected.shape:
        return expected, "failed"
    is_right = torch.allclose(given, expected, rtol=0, atol=1e-3, equal_nan=True)
    return given, "right" if is_right else "wrong"


def assert_owns_up(explorer, name, outcome):
    """The footer names what ran, and no other code gets the note of a right answer."""
    assert (f"your {name}" in explorer.showing) == (outcome in ("right", "wrong"))
    assert (name in explorer.showing) == (outcome is not None)
    if outcome == "failed":
        assert name in explorer.problems[0]
        assert "With the reference: " in explorer.note


def flagged(picture, name):
    cells = re.findall(rf'data-cell="{name}:(\d+):(\d+)" data-marked', picture.body)
    return [[int(i), int(j)] for i, j in cells]


def bars_of(picture, name):
    """The labels, and the values."""
    bars = ElementTree.fromstring(picture.svg).iterfind(".//*[@data-bar]")
    texts = [list(bar.itertext()) for bar in bars if bar.get("data-bar").startswith(f"{name}:")]
    return [words for words, _ in texts], as_tensor([[value for _, value in texts]])[0]


def count_in(note, pattern):
    """The number that stands for # in a sentence of the note, or 0 if there is no such sentence."""
    found = re.search(re.escape(pattern).replace(r"\#", r"([\d,]+)"), note)
    return int(found[1].replace(",", "")) if found else 0
