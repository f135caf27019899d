"""Lesson 17: the answers against PyTorch's own, what may be saved, and the text's claims."""

import itertools
import math
import os

import pytest
import torch
from torch.nn import functional as F

import reference
from autograder import evaluate
from course import pretraining_text
from course.pretraining_run import generate_command
from course.pretraining_text import TokenisedText, split_text
from decoder_models import language
from figures.lessons.pretraining import descent

LESSON = "17_pretraining"
BEFORE, TEXT, SAVE = ("pieces = begin", "def ", "TEXT_FILE = "), ("split_text(",), ("run.save(",)


def test_windows_are_every_whole_slice():
    for length, context, stride in itertools.product(range(10), range(1, 5), range(1, 5)):
        slices = [list(range(length))[at : at + context + 1] for at in range(0, length, stride)]
        whole = [ids for ids in slices if len(ids) == context + 1]
        inputs, labels = reference.windows(torch.arange(length), context, stride)
        assert inputs.shape == labels.shape == (len(whole), context)
        assert inputs.tolist() == [ids[:-1] for ids in whole]
        assert labels.tolist() == [ids[1:] for ids in whole]


def test_adamw_follows_pytorchs_and_pytorchs_is_no_answer():
    def built_in(weight, grad, mean, square, step, lr, *settings, **named):
        weight = weight.clone()
        weight.grad = grad
        optimizer = torch.optim.AdamW([weight], lr, *settings, **named)
        state = {"exp_avg": mean.clone(), "exp_avg_sq": square.clone()}
        optimizer.state[weight] = state | {"step": torch.tensor(step - 1.0)}
        optimizer.step()
        return weight, *state.values()

    weight, *grads = torch.randn(6, 7, generator=torch.Generator().manual_seed(0))
    ours = theirs = weight, torch.zeros(7), torch.zeros(7)
    settings = {"lr": 0.1, "betas": (0.8, 0.95), "eps": 0.1, "weight_decay": 0.3}
    for step, grad in enumerate(grads, start=1):
        ours = reference.adamw_step(ours[0], grad, *ours[1:], step, **settings)
        theirs = built_in(theirs[0], grad, *theirs[1:], step, **settings)
        torch.testing.assert_close(ours, theirs)
    report = evaluate("adamw_step", built_in, brief=True)
    assert not any(report.parts.values()) and "torch.optim" in report.message


@pytest.mark.parametrize("rows", [1, 2, 5, 9])
def test_accumulated_gradients_are_the_whole_batchs(rows):
    torch.manual_seed(0)
    model = reference.GPT(reference.GPTConfig(11, 4, 1, 8, 2, 16))
    inputs, labels = torch.randint(11, (2, 5, 4))
    labels[0, 1:] = labels[3] = -100
    loss = F.cross_entropy(model(inputs).mT, labels)
    loss.backward()
    whole = [weight.grad.clone() for weight in model.parameters()]
    assert reference.accumulate(model, inputs, labels, rows) == pytest.approx(loss.item())
    torch.testing.assert_close([weight.grad for weight in model.parameters()], whole)


def test_the_examples_that_are_worked_by_hand():
    one, zero = torch.ones(()), torch.zeros(())
    step = reference.adamw_step(one, 2 * one, zero, zero, 1, 0.1, weight_decay=0.5)
    assert list(map(float, step)) == pytest.approx([0.85, 0.2, 0.004])
    chances = torch.tensor([[2, 15, 15], [15, 1, 16], [8, 8, 16]]) / 32
    labels, tokens = torch.tensor([[0, 1, 2]]), [b"The", b" train", b""]
    assert reference.bits_per_byte(chances.log()[None], labels, tokens) == pytest.approx(1)
    every_byte = [bytes([byte]) for byte in range(256)]
    assert reference.bits_per_byte(torch.zeros(1, 3, 256), labels, every_byte) == pytest.approx(8)
    (a, b), (adam_a, adam_b) = descent(adam=False)[-1], descent(adam=True)[-1]
    assert a < 0.01 and b > 0.9 and abs(adam_a) < 0.05 and abs(adam_a - adam_b) < 0.01


def test_the_validation_text_is_kept_apart_and_a_long_file_is_cut(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(pretraining_text, "MOST_CHARACTERS", 6000)
    text = "".join(chr(0x4E00 + number) for number in range(7000))  # no character comes twice
    (path := tmp_path / "book.txt").write_text(text, encoding="utf-8")
    training, validation = split_text(path)
    assert "".join(sorted(training + validation)) == text[:6000] and len(validation) == 600
    assert "the first 6,000 of 7,000 characters" in capsys.readouterr().out


def test_a_set_with_no_whole_window_is_refused():
    with pytest.raises(ValueError, match="its validation set has 64 tokens"):
        TokenisedText([], torch.arange(65), torch.arange(64), context=64)


@pytest.fixture
def lesson(run_cells, tmp_path):
    """The lesson's names, once it has read a small file of the student's own."""
    text = "<b>Once " + "\n".join(language.stories(10))
    (tmp_path / "mine.txt").write_text(text, encoding="utf-8")
    names = run_cells(LESSON, only=BEFORE)
    names.update(TEXT_FILE="mine.txt", CONTEXT=8)
    return run_cells(LESSON, {", 400)": ", 20)"}, TEXT, names)


def trained(lesson, steps=5, quiet=True):
    model = lesson["new_model"](16)
    return lesson["pretrain"](model, lesson["data"].training, steps, quiet)


@pytest.mark.parametrize(
    ("text", "said"), [(None, "no file"), ("", "empty"), ("The train left.", "too short")]
)
def test_a_bad_file_is_named_and_the_old_text_is_dropped(lesson, run_cells, tmp_path, text, said):
    if text is not None:
        (tmp_path / "bad.txt").write_text(text, encoding="utf-8")
    lesson["TEXT_FILE"] = "bad.txt"
    with pytest.raises(ValueError, match=said) as error:
        run_cells(LESSON, only=TEXT, names=lesson)
    assert "bad.txt" in str(error.value) and "data" not in lesson


def test_each_run_is_saved_once_and_replaces_nothing(lesson, run_cells, tmp_path):
    runs = [trained(lesson, steps) for steps in (5, 6)]
    for run in (runs[0], runs[0], runs[1]):
        run_cells(LESSON, only=SAVE, names=lesson | {"run": run})
    folders = sorted(tmp_path.glob("my-gpt*"))
    assert [folder.name for folder in folders] == ["my-gpt", "my-gpt-2"]
    for folder, run in zip(folders, runs, strict=True):
        loaded, ids = language.load(folder), run.data.validation
        assert loaded.encode(lesson["validation_text"]) == ids.tolist()
        torch.testing.assert_close(loaded.model(ids[None, :8]), run.model.cpu()(ids[None, :8]))


@pytest.mark.parametrize("said", ["stood in for your windows", "step 0 of 5", "no better"])
def test_a_borrowed_unfinished_or_failed_run_is_not_saved(lesson, tmp_path, capsys, said):
    lesson["pieces"].standing_in = ("windows",) * ("stood in" in said)
    lesson["LEARNING_RATE"] *= said != "no better"
    run = trained(lesson)
    if said == "step 0 of 5":
        run = type(run)(run.model, run.data, 5, lesson["pieces"], lambda: (1, 1), quiet=True)
    run.save("my-gpt")
    assert said in capsys.readouterr().out and not list(tmp_path.glob("my-gpt*"))


def test_a_run_that_diverges_stops_and_says_so(lesson):
    lesson["LEARNING_RATE"] = math.inf
    with pytest.raises(FloatingPointError, match="step 1 is NaN"):
        trained(lesson)


def test_a_students_text_stays_text(lesson):
    run = trained(lesson, steps=1, quiet=False)
    assert list(run.samples) == run.scored_at == [0, 1] and "<b>&lt;b&gt;" in run.html()


@pytest.mark.skipif(os.name == "nt", reason="it quotes as a POSIX shell does")
def test_the_printed_prompt_is_one_line_and_no_option(tmp_path):
    assert generate_command(tmp_path, "- $HOME\nis").endswith(" '$HOME is'")


@pytest.mark.slow
def test_the_curves_do_what_the_lesson_says(run_cells, tmp_path):
    names = run_cells(LESSON)
    small, real = names["small_text_run"], names["run"]
    assert small.training[-1] < 0.3 and small.validation[-1] > 1.5
    assert min(small.validation) < small.validation[-1] < small.validation[0]
    assert real.validation[-1] < 0.5 and abs(real.validation[-1] - real.training[-1]) < 0.1
    for (compute, score), (more, better) in itertools.pairwise(names["points"].values()):
        assert more > 3 * compute and better < score - 0.1
    assert language.load(tmp_path / "my-gpt").context == names["CONTEXT"]
