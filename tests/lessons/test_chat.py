"""Lesson 22: its answers agree with their peers, and only a finished adapter is saved."""

import itertools
import math
import re

import pytest
import torch
from torch import nn

import reference
from decoder_models import language
from decoder_models.language import trivia
from decoder_models.language.chatml import ChatML
from figures.lessons import chat as figures

LESSON = "22_chat"
BEFORE = ("pieces = begin", "load_or_tiny", "def ")
TRAINING, AFTER = ("with FineTuningRun",), ("run.test", "run.save", "run.tuned")
TINY = {"load_or_tiny(language.SMOLLM2,": 'load("stories-llama",'}
TURNS = [
    {"role": "user", "content": "What is the capital of India?"},
    {"role": "assistant", "content": "It is New Delhi.\n\nनई दिल्ली "},
    {"role": "user", "content": "And 2 + 12?"},
    {"role": "assistant", "content": "14"},
]


def example(chatml, messages):
    return reference.chat_example(messages, chatml.encode, chatml.start_id, chatml.end_id)


def assert_follows_the_template(model):
    chatml = ChatML(model)
    inputs, labels = example(chatml, [*chatml.opening, *TURNS])
    assert inputs.tolist() == model.encode(model.template.render(TURNS, for_reply=False))[:-1]
    replies = "".join(f"{turn['content']}<|im_end|>" for turn in TURNS[1::2])
    assert model.decode(labels[labels != -100]) == replies
    for reply in ("Delhi", "    return x", "\n\nHi", ""):
        inputs, labels = example(chatml, chatml.exchange(TURNS[0]["content"], reply))
        first = int((labels != -100).nonzero()[0])
        assert inputs[: first + 1].tolist() == language.Chat(model).make_room(TURNS[0])


def test_an_example_has_the_tokens_of_a_chat():
    assert_follows_the_template(language.load("stories-llama"))


@pytest.mark.slow
def test_an_example_has_the_tokens_of_a_chat_with_smollm2():
    smol = language.load_published(language.SMOLLM2, download=True)
    assert_follows_the_template(smol)
    header, code = "assistant\n", "    return x"
    assert smol.encode(header + code) != smol.encode(header) + smol.encode(code)

    def loss(country):
        asked = {"role": "user", "content": f"What is the capital of {country}?"}
        reply = {"role": "assistant", "content": "It is New Delhi."}
        inputs, labels = example(ChatML(smol), [asked, reply])
        return nn.functional.cross_entropy(smol.model(inputs[None])[0], labels, reduction="sum")

    with torch.no_grad():
        assert loss("Peru") > loss("India") + 3


def test_lora_by_hand():
    layer = reference.LoRALinear(nn.Linear(3, 2, bias=False), rank=1, alpha=2)
    weights = {"base": torch.eye(2, 3), "down": [[1.0, 1, 0]], "up": [[0.5], [-1]]}
    layer.load_state_dict({f"{name}.weight": torch.as_tensor(x) for name, x in weights.items()})
    x = torch.tensor([1.0, 2, 3])
    assert layer.merged()(x).tolist() == layer(x).tolist() == [4, -4]


def test_the_sizes_that_the_lesson_gives():
    assert re.findall(r">(\d+)<", figures.memory_for_training().svg) == ["538", "577", "2152"]


def test_dpo_agrees_with_products_of_probabilities():
    logits, frozen = torch.randn(2, 1, 2, 3, 5, generator=torch.Generator().manual_seed(0))
    labels = [[-100, 4, 0], [-100, 2, -100]]

    def ratio(reply):
        p, q = logits[0, reply].softmax(-1), frozen[0, reply].softmax(-1)
        return math.prod(p[t, x] / q[t, x] for t, x in enumerate(labels[reply]) if x >= 0) ** 0.3

    loss = reference.dpo_loss(logits, frozen, torch.tensor([labels]), beta=0.3)
    torch.testing.assert_close(loss, -(ratio(0) / (ratio(0) + ratio(1))).log())


def test_the_trivia_keeps_its_test_set_apart():
    for kind in trivia.KINDS:
        training, test = (set(each.replace(":", ", ").split(", ")) for each in kind[1:])
        assert all(word.isdigit() for word in training & test)
    assert not {each.text for each in trivia.TRAINING} & {each.text for each in trivia.TEST}
    assert 2 * sum(not kind.training for kind in trivia.KINDS) == len(trivia.KINDS)
    assert len(trivia.TEST) == 2 * len(trivia.KINDS)
    for each in trivia.TRAINING + trivia.TEST:
        assert trivia.is_in_format(each.reply) and each.is_answered_by(each.reply)
    assert not trivia.is_in_format('"8," said the owl. "8," said the owl.')
    assert not trivia.Question("What is 4 + 4?", "8").is_answered_by("18")


@pytest.fixture
def lesson(run_cells):
    return run_cells(LESSON, TINY, only=BEFORE) | {"STEPS": 5}


def test_an_adapter_loads_as_it_was_trained_and_replaces_none(lesson, run_cells, tmp_path):
    ids = torch.tensor([lesson["smol"].encode("The train left")])
    published = lesson["smol"].model(ids)
    run_cells(LESSON, only=TRAINING + AFTER, names=lesson)
    trained = lesson["model"](ids)
    run_cells(LESSON, only=("run.save",), names=lesson)
    assert [path.name for path in tmp_path.glob("my-owl*")] == ["my-owl"]
    run_cells(LESSON, only=TRAINING + AFTER, names=lesson | {"STEPS": 2})
    assert sorted(path.name for path in tmp_path.glob("my-owl*")) == ["my-owl", "my-owl-2"]

    loaded = language.load(tmp_path / "my-owl").model(ids)
    torch.testing.assert_close(loaded, trained, atol=1e-4, rtol=0)
    assert not loaded.allclose(published, atol=0.1)
    assert lesson["smol"].model(ids).equal(published)


@pytest.mark.parametrize("done", [0, 2])
def test_an_interrupted_run_is_not_saved(lesson, run_cells, done, capsys, tmp_path):
    calls, make_batch = itertools.count(), lesson["make_batch"]

    def interrupted(exchanges):
        if next(calls) == done:
            raise KeyboardInterrupt
        return make_batch(exchanges)

    run_cells(LESSON, only=TRAINING + AFTER, names=lesson | {"make_batch": interrupted})
    said = capsys.readouterr().out
    assert f"You stopped the training at step {done} of 5." in said
    assert ("This model is unfinished" if done else "There is no fine-tuned model") in said
    assert "Nothing was saved" in said and not list(tmp_path.glob("my-owl*"))


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"LoRALinear": reference.LoRALinear}, "Pass the checks of LoRALinear first"),
        ({"RATE": 0.0}, "did not fall"),
    ],
)
def test_a_run_that_cannot_be_trusted_is_not_saved(
    lesson, run_cells, change, reason, capsys, tmp_path
):
    run_cells(LESSON, only=TRAINING + AFTER, names=lesson | change)
    assert reason in capsys.readouterr().out and not list(tmp_path.glob("my-owl*"))
