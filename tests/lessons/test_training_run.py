"""Lesson 10 in every state: only the student's own finished translator is saved."""

import itertools
import os
import shlex
import subprocess

import nbformat
import pytest
import torch
from nbclient import NotebookClient

import reference
import translator
from course import training_run
from course.pieces import Pieces
from course.training_run import TrainingRun
from tests.support.notebooks import untouched
from translator.exposure_bias import later_words_lost, missing

LESSON = "10_training"
SHORT = {"islice(data.batches(BATCH_SIZE, SEED), STEPS)": "islice(data.batches(8, SEED), STEPS)"}
BEFORE = ("pieces = begin", "PhrasebookData(", "def ", "STEPS, WARMUP")
TRAINING, AFTER = ("with TrainingRun",), ("run.test", "run.translate", "run.plot", "run.save")


@pytest.fixture(autouse=True)
def few_sentences(monkeypatch):
    monkeypatch.setattr(training_run, "SCORED", 12)


@pytest.fixture(scope="module")
def data():
    return translator.PhrasebookData("hindi")


@pytest.fixture
def lesson(run_cells):
    return run_cells(LESSON, only=BEFORE) | {"STEPS": 4}


def finished(data, **changes):
    """A run of one step that ends with the shipped model."""
    pieces = Pieces()
    pieces.fill({}, {}, grading=False)
    vars(pieces).update(changes)
    with TrainingRun(data, 1, pieces) as run:
        run.watch(translator.load("hindi").model)
        run.record(0.1)
    return run


@pytest.mark.parametrize("done", [0, 1, 3])
def test_after_an_interrupt_the_lesson_goes_on_and_saves_nothing(
    lesson, run_cells, done, capsys, tmp_path
):
    calls = itertools.count()

    def interrupted(*arguments):
        if next(calls) == done:
            raise KeyboardInterrupt
        return reference.train_step(*arguments)

    run_cells(LESSON, SHORT, TRAINING + AFTER, lesson | {"train_step": interrupted})
    said = capsys.readouterr().out
    assert said.count(f"You stopped the training at step {done} of 4.") == 1
    assert said.count("This model is unfinished" if done else "There is no trained model") == 3
    assert "Nothing was saved" in said and not list(tmp_path.glob("my-translator*"))


def test_training_again_starts_from_new_weights(lesson, run_cells):
    first, second = (run_cells(LESSON, SHORT, TRAINING, lesson)["model"] for _ in range(2))
    assert first is not second and all(map(torch.equal, first.parameters(), second.parameters()))


def test_a_run_with_no_warm_up_ends_and_a_poor_model_is_not_saved(
    lesson, run_cells, capsys, tmp_path
):
    run = run_cells(LESSON, SHORT, TRAINING + AFTER, lesson | {"WARMUP": 0})["run"]
    assert run.done == 4 and "and needs 80%" in capsys.readouterr().out
    assert not list(tmp_path.glob("my-translator*"))


def test_an_attention_that_keeps_its_weights_breaks_no_demo(run_cells, monkeypatch, capsys):
    class Keeping(reference.MultiHeadAttention):
        def forward(self, x, context, mask=None):
            output, self.attn = super().forward(x, context, mask)
            return output, self.attn

    def link(linked, *_):
        linked["MultiHeadAttention"] = Keeping
        return {"MultiHeadAttention": ""}

    monkeypatch.setattr("course.setup_cell._link_own_answers", link)
    names = run_cells(
        LESSON,
        SHORT | {"max(WARMUP, 1)": "9", "TrainingRun(data, STEPS": "TrainingRun(data, STEPS := 2"},
    )
    assert names["model"].encoder.layers[0].self_attention.attn is not None
    assert "The loss went from" in capsys.readouterr().out and names["run"].done == 2


def test_what_the_reference_trained_is_not_saved(data, tmp_path, capsys):
    finished(data, standing_in=("train_step",)).save(str(tmp_path / "mine"))
    assert "The reference stood in for your train_step" in capsys.readouterr().out
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_an_untouched_lesson_trains_on_the_reference_and_saves_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    notebook = untouched(LESSON)
    for cell in notebook.cells:
        if "settings" in cell.metadata.get("tags", []):
            cell.source += (
                "\nSTEPS = 2\nimport course.training_run as t\nt.SCORED, t.GOOD_ENOUGH = 12, 0"
            )
    NotebookClient(notebook, timeout=300, shutdown_kernel="immediate").execute()
    said = "Nothing was saved. The reference stood in for your sequence_loss, learning_rate"
    assert said in nbformat.writes(notebook) and not list(tmp_path.glob("my-translator*"))


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="it splits the command as a POSIX shell does")
def test_the_printed_command_works_from_another_folder(data, tmp_path, monkeypatch, capsys):
    (tmp_path / "my lessons").mkdir()
    monkeypatch.chdir(tmp_path / "my lessons")
    monkeypatch.setenv("PATH", os.defpath)  # the environment is not activated
    run = finished(data)
    run.save("my-translator")
    run.save("my-translator")
    assert [path.name for path in (tmp_path / "my lessons").iterdir()] == ["my-translator"]
    command = next(line for line in capsys.readouterr().out.splitlines() if "--model" in line)
    result = subprocess.run(shlex.split(command), cwd=tmp_path, capture_output=True, text=True)
    assert "hum dost hain" in result.stdout, result.stderr


def test_a_translation_is_shown_with_its_doubt(data, capsys):
    finished(data).translate(["We are astronauts"])
    assert '"astronauts".' in capsys.readouterr().out


def test_a_word_that_has_only_moved_is_not_lost():
    assert missing([5, 6, 7], [9, 5, 6, 7]) == missing([5, 6, 7], [7, 6, 5]) == 0
    assert missing([5, 6, 6], [6, 8]) == 2


@pytest.mark.parametrize("position", training_run.POSITIONS)
def test_one_wrong_word_costs_a_trained_model_later_words(data, position):
    """The shipped model nearly always recovers. test_training.py tries the lesson's own."""
    test = translator.load("hindi").model, data, data.validation[:500], position
    assert later_words_lost(*test, wrong=False) < 0.002 < later_words_lost(*test, wrong=True)
