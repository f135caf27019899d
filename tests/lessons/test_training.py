"""Lesson 10 really trains a translator, and what it draws on the way is true."""

import sys

import nbformat
import pytest
import torch
from nbclient import NotebookClient

import translator
from benchmarks import lesson_training
from course import material
from course.training_run import POSITIONS, SCORED
from explorers.training import LiveRun, unused_folder
from reference import Transformer
from translator.exposure_bias import later_words_lost


@pytest.fixture(scope="module")
def data():
    return translator.PhrasebookData("hindi")


@pytest.mark.slow
def test_the_whole_lesson_leaves_a_translator_that_works(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    notebook = nbformat.read(material.solution_path("10_training"), as_version=4)
    NotebookClient(notebook, timeout=600, shutdown_kernel="immediate").execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert [output for output in outputs if output.get("name") == "stderr"] == []
    saved = translator.load(tmp_path / "my-translator")
    assert saved.translate(["We are friends"]) == ["hum dost hain"]
    assert data.accuracy(saved.model, data.validation) >= 0.95
    for position in POSITIONS:  # what the lesson says of exposure bias
        test = saved.model, data, data.validation[:SCORED], position
        right, wrong = (later_words_lost(*test, wrong) for wrong in (False, True))
        assert right < 0.02 < wrong


def test_no_validation_sentence_is_trained_on(data):
    assert round(len(data.train), -3) == 18_000  # as the lesson says
    assert len(data.validation) > 500 and set(data.validation).isdisjoint(data.train)
    assert ("We are friends", "hum dost hain") in data.train


@pytest.mark.slow
def test_the_benchmark_runs_the_lessons_cells(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["lesson_training", "--seeds", "1", "--steps", "5"])
    lesson_training.main()
    *_, row = capsys.readouterr().out.splitlines()
    assert row.startswith("| 0 | 5 |") and row.endswith("| 0.0% |")


def test_a_live_run_keeps_a_few_rows_and_shows_text_as_text(data):
    torch.manual_seed(0)
    model = Transformer(data.config(layers=1, d_model=8, d_ff=8, max_length=4))
    live = LiveRun(120, data.translator(model), [("<b>We</b>", "hum")])
    for loss in [*[1.0] * 118, 0.0, float("nan")]:  # neither fits on a log scale
        live.record(loss)
    assert list(live.samples) == [0, 20, 40, 60, 80, 100, 120]
    assert "step 120 of 120" in live.html() and "&lt;b&gt;We" in live.html()


def test_a_saved_translator_never_takes_an_earlier_ones_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for _ in range(3):
        unused_folder("mine").mkdir()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["mine", "mine-2", "mine-3"]
