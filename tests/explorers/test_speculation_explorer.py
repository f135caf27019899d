"""What the speculation explorer shows is what the student's `speculate` did."""

from dataclasses import replace

import pytest
import torch

import reference
from autograder.checks.editing import edited
from autograder.exercises.fast_inference.models import SummingModel, continuation
from decoder_models import language
from explorers import explore_speculation
from explorers.rounds import record
from tests.bank import lesson_21
from tests.support.explorers import drawn
from tests.support.legibility import assert_legible
from tests.support.named_code import press


def changed(edits):
    speculate = edited(reference.speculate, edits)
    speculate.__module__ = "__main__"
    return speculate


@pytest.fixture(scope="module")
def poor_draft():
    """It always guesses token 0, which begins no story."""
    draft = language.load("stories-gpt")
    with torch.no_grad():
        draft.model.token_embedding.weight.zero_()
    return draft


def test_the_rounds_of_a_draft_that_is_wrong_once():
    run = record(reference.speculate, SummingModel(), SummingModel("draft", [3]), [2, 7], 6, 3)
    text = continuation([2, 7], 6)
    first, second = run.rounds
    assert (run.tokens, run.draft_calls) == (text, 6)
    assert (first.text_read, first.accepted, first.chosen[:2]) == ([2, 7], 1, text[:2])
    assert (first.cache, first.draft_cache) == ((0, 5, 3), (0, 4, 3))
    assert (second.text_read, second.guessed, second.chosen) == (text[1:2], text[2:5], text[2:])
    assert (second.cache, second.draft_cache) == ((3, 7, 7), (3, 6, 6))


@pytest.mark.parametrize(
    ("speculate", "accepted"),
    [
        (lesson_21.speculate_after_a_prefill, [0, 0, 3]),
        (lesson_21.speculate_rolls_back_first, [1, 3]),
    ],
)
def test_other_right_answers_are_read_truly_and_not_flagged(speculate, accepted):
    run = record(speculate, SummingModel(), SummingModel("draft", [3]), [2, 7], 6, 3)
    assert [each.accepted for each in run.rounds] == accepted
    assert not any(r.keeps_a_refused_guess(c) for r in run.rounds for c in (r.cache, r.draft_cache))


def test_the_model_as_its_own_draft():
    explorer = explore_speculation(changed({}))
    explorer.set(drafter="itself")
    picture = explorer.picture
    assert explorer.showing == "Showing your speculate."
    assert "16 tokens from 4 calls of the model: 12 fewer" in picture.svg
    assert drawn(picture, "rounds") == [["3/3"] * 4]
    assert drawn(picture, "verdicts") == [["accepted"] * 3 + ["bonus"]]
    assert drawn(picture, "guessed")[0] == drawn(picture, "chosen")[0][:3]
    assert drawn(picture, "text")[0] == drawn(picture, "text")[1]
    assert "data-marked" not in picture.svg
    press(explorer, "rounds:0:2")
    press(explorer, "next")
    assert "In round 4" in explorer.note and "equals plain" in explorer.note


def test_refused_guesses_are_rolled_back(poor_draft):
    explorer = explore_speculation(draft=poor_draft, max_tokens=4)
    n = len(poor_draft.encode("Once there was a"))
    assert drawn(explorer.picture, "verdicts") == [["refused", "dropped", "dropped"]]
    assert drawn(explorer.picture, "caches")[0] == [
        f"0 at the start → {n + 3} after reading → {n} after the roll-back"
    ]


def test_a_wrong_text_and_a_wrong_cache_are_flagged(poor_draft):
    trusting = changed({"chosen[: accepted + 1]": "guessed + chosen[-1:]"})
    explorer = explore_speculation(trusting, draft=poor_draft, max_tokens=8)
    assert explorer.note.startswith("Token 1 differs from plain decoding")
    assert "The model's cache keeps a refused guess." in explorer.note
    assert 'data-cell="text:0:0" data-marked="true"' in explorer.picture.svg
    assert_legible(explorer.picture, explorer.note)


def endless(model, draft, prompt, max_tokens, guesses):
    while True:
        model(torch.tensor([prompt]))


def unattempted(*_):
    raise NotImplementedError


@pytest.mark.parametrize(
    ("speculate", "problem"),
    [
        (unattempted, ""),
        (lambda *_: 1 / 0, "raised ZeroDivisionError"),
        (lambda *_: None, "gave None"),
        (lambda *_: [10**6], "other than token ids"),
        (endless, "never ends"),
    ],
)
def test_the_reference_stands_in(speculate, problem):
    explorer = explore_speculation(speculate, max_tokens=4)
    assert ("yours failed" if problem else "not attempted yet") in explorer.showing
    assert [problem in said for said in explorer.problems] == [True] * bool(problem)
    assert explorer.note.startswith("With the reference")
    assert explorer.picture.body == explore_speculation(max_tokens=4).picture.body


def test_an_answer_that_calls_no_model():
    explorer = explore_speculation(lambda *_: [], max_tokens=4)
    assert "nothing, not" in explorer.note and "never called" in explorer.note


def test_any_prompt_stays_text_and_fits(poor_draft):
    explorer = explore_speculation(draft=poor_draft, guesses=6, prompt="<b>&" + "W" * 150)
    assert "<b>" not in explorer.picture.svg
    assert len(drawn(explorer.picture, "rounds")[0]) > 10
    assert_legible(explorer.picture, explorer.note)
    for prompt, said in [("", "Type a prompt"), ("हम" * 100, "Shorten it"), ("\ud800", "UTF-8")]:
        explorer.set(prompt=prompt)
        assert said in explorer.picture.svg


def test_a_draft_with_another_tokeniser_is_refused(poor_draft):
    other = replace(poor_draft, tokenizer=language.Tokenizer.from_merges([]))
    with pytest.raises(ValueError, match="share a tokeniser"):
        explore_speculation(draft=other)
    with pytest.raises(ValueError, match="LanguageModel"):
        explore_speculation(model=poor_draft.model)
