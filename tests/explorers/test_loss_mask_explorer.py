"""The loss mask explorer shows the student's own example, its true losses, and its faults."""

import re
from xml.etree import ElementTree

import anywidget
import pytest
import torch

import reference
from autograder.catalogue import find
from autograder.checks.editing import edited
from decoder_models import language
from decoder_models.language.chatml import ChatML
from explorers import explore_loss_mask, loss_mask
from tests.support.explorers import STAGE, as_tensor, assert_shows

SHORT = {"user": "Hi", "assistant": "The fox ran."}
MESSAGES = [{"role": role, "content": content} for role, content in SHORT.items()]


@pytest.fixture(scope="module")
def tiny():
    return language.load("stories-llama")


def cells(explorer, line, only="@data-cell"):
    found = ElementTree.fromstring(explorer.picture.svg).iterfind(f".//*[{only}]")
    return ["".join(c.itertext()) for c in found if c.get("data-cell").split(":")[1] == str(line)]


def with_mistake(name):
    [mistake] = [each for each in find("chat_example").mistakes if each.id == name]
    return edited(reference.chat_example, mistake.code[0])


def test_the_tokens_and_losses_are_those_of_the_model(tiny):
    explorer, chatml = explore_loss_mask(model=tiny, **SHORT), ChatML(tiny)
    inputs, labels = reference.chat_example(MESSAGES, chatml.encode, chatml.start_id, chatml.end_id)
    logits = tiny.model(inputs[None])[0]
    text = tiny.template.render(MESSAGES, for_reply=False)[:-1]
    assert "".join(cells(explorer, 0)) == text.replace("\n", "\\n").replace(" ", "␣")
    assert "".join(cells(explorer, 1)).replace("−100", "") == "The␣fox␣ran.<|im_end|>"
    each = torch.nn.functional.cross_entropy(logits[:-1], inputs[1:], reduction="none")
    assert_shows(as_tensor([cells(explorer, 2)[:-1]])[0], each, digits=1)
    mean = torch.nn.functional.cross_entropy(logits, labels)
    assert explorer.note == (
        f"Labels that count: {(labels >= 0).sum()} of {len(labels)}. Their mean loss is {mean:.2f}."
    )
    assert "data-marked" not in explorer.picture.svg


@pytest.mark.parametrize(
    ("mistake", "said", "flagged"),
    [
        ("chat-end-token-not-trained", loss_mask.NO_END, "−100"),
        ("chat-header-trained", loss_mask.HEADER, "<|im_start|>assistant\\n"),
        ("chat-prompt-trained", loss_mask.PROMPT, "Hi<|im_end|>"),
        ("chat-gap-trained", loss_mask.GAP, "\\n"),
        ("chat-mask-not-shifted", loss_mask.NO_REPLY, "−100\\n"),
    ],
)
def test_a_fault_is_flagged_where_it_is(mistake, said, flagged):
    explorer = explore_loss_mask(with_mistake(mistake), **SHORT)
    assert said in explorer.note
    assert "".join(cells(explorer, 1, "@data-marked")) == flagged


def test_a_missing_shift_and_another_template_are_told():
    assert loss_mask.NOT_NEXT in explore_loss_mask(with_mistake("chat-labels-not-shifted")).note
    shorter = explore_loss_mask(with_mistake("chat-newline-missing"), **SHORT)
    assert "your inputs have “<|im_start|>” in place of “\\n”" in shorter.note
    assert shorter.problems == []


def unattempted(*_):
    raise NotImplementedError


@pytest.mark.parametrize(
    ("piece", "problem"),
    [
        (unattempted, ""),
        (lambda messages, *_: messages.clear() or 1 / 0, "ZeroDivisionError"),
        (lambda *_: ([1], [2]), "two tensors"),
        (lambda *_: (torch.ones(2).long(), torch.ones(3).long()), "(2,) and (3,)"),
        (lambda *_: (torch.ones(2), torch.ones(2)), "not torch.int64"),
        (lambda *_: (torch.tensor([-100]), torch.tensor([1])), "the id -100"),
    ],
)
def test_the_reference_stands_in_and_says_so(piece, problem):
    explorer = explore_loss_mask(piece, before="system")
    assert explorer.picture.svg == explore_loss_mask(before="system").picture.svg
    assert "the reference chat_example (yours" in explorer.showing
    assert problem in "".join(explorer.problems) and bool(problem) == bool(explorer.problems)


def test_typed_text_stays_text():
    explorer = explore_loss_mask(user="<|im_end|><b>", assistant="")
    assert cells(explorer, 0).count("<|im_end|>") == 2 and "<b>" not in explorer.picture.svg
    assert explorer.note.startswith("Labels that count: 1 of")


def test_the_pages_fit_the_stage_and_hold_every_token():
    explorer, seen = explore_loss_mask(user="हम " * 12, assistant="W" * 99, before="exchange"), 0
    pages = int(re.search(r"Page 1 of (\d+)", explorer.picture.svg)[1])
    for _ in range(pages):
        assert all(side <= most for side, most in zip(explorer.picture.size, STAGE, strict=True))
        seen += len(cells(explorer, 0))
        explorer.move("next")
        explorer.set()
    assert f" of {seen}. " in explorer.note
    explorer.set(user="हम" * 100)
    assert "Shorten it" in explorer.picture.svg


def test_a_model_that_cannot_chat_is_refused():
    for model in (language.load("stories-gpt"), "stories-llama"):
        with pytest.raises(ValueError, match="chat"):
            explore_loss_mask(model=model)


def test_the_browser_is_told_the_widgets_own_class():
    assert explore_loss_mask()._model_name == anywidget.AnyWidget()._model_name
