"""Saving, loading and resuming."""

import json
import os
from dataclasses import replace

import pytest
import safetensors.torch
import torch

import reference
import translator
from decoder_models import checkpoint
from decoder_models.checkpoint import FINISHED, UNFINISHED, CheckpointError
from decoder_models.run import find_resumable
from tests.support.tuned import TINY
from translator.practice import phrasebook_pairs
from translator.run import TranslationRun, identity
from translator.translating import SHIPPED

CPU = torch.device("cpu")
PAIRS = phrasebook_pairs("hindi")[0][::200]
GOOD = (SHIPPED / "hindi" / FINISHED).read_bytes()


def new_run(recipe=TINY, dtype=torch.float32, saved=None):
    return TranslationRun(PAIRS, recipe, CPU, dtype, saved=saved)


def same_weights(first, second):
    return all(map(torch.equal, first.model.parameters(), second.model.parameters()))


@pytest.mark.parametrize(
    ("subwords", "dtype"), [(0, torch.float32), (200, torch.float32), (0, torch.bfloat16)]
)
def test_a_resumed_run_ends_where_an_unbroken_one_does(tmp_path, subwords, dtype):
    recipe = replace(TINY, subwords=subwords)
    whole, first = new_run(recipe, dtype), new_run(recipe, dtype)
    assert whole.train(tmp_path / "whole", steps=16)
    assert not first.train(tmp_path, steps=16, should_stop=lambda: first.step == 9)
    assert first.epoch > 0 and not (tmp_path / FINISHED).exists()
    second = new_run(recipe, dtype, find_resumable(tmp_path, first.identity, overwrite=False))
    assert second.train(tmp_path, steps=16)
    assert same_weights(translator.load(tmp_path), whole.translator)
    assert sorted(path.name for path in tmp_path.iterdir()) == [FINISHED, "whole"]


def test_another_run_is_dropped_only_when_asked(tmp_path):
    new_run().save(tmp_path)
    others = {
        "corpus": identity(PAIRS[1:], TINY, 0),
        "size": identity(PAIRS, replace(TINY, layers=2), 0),
        "seed": identity(PAIRS, TINY, 1),
    }
    for name, other in others.items():
        with pytest.raises(CheckpointError, match=f"another {name}.*--overwrite"):
            find_resumable(tmp_path, other, overwrite=False)
        assert find_resumable(tmp_path, other, overwrite=True) is None


def test_a_failed_write_leaves_the_last_checkpoint(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError("No space left on device")

    run = new_run()
    run.save(tmp_path)
    before = (tmp_path / UNFINISHED).read_bytes()
    run.advance()
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        run.save(tmp_path)
    assert (tmp_path / UNFINISHED).read_bytes() == before


def test_overflowed_weights_are_never_saved(tmp_path):
    run = new_run()
    run.trainer.optimizer.master[0] = torch.nan
    with pytest.raises(FloatingPointError):
        run.save(tmp_path)
    assert list(tmp_path.iterdir()) == []


def newer():
    about = json.dumps({"version": checkpoint.VERSION + 1})
    return safetensors.torch.save({"x": torch.zeros(1)}, {checkpoint.FORMAT: about})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        pytest.param(b"", "damaged", id="empty"),
        pytest.param(GOOD[: len(GOOD) // 2], "damaged", id="cut off"),
        pytest.param(GOOD[:500_000] + b"oops" + GOOD[500_004:], "checksum", id="changed weight"),
        pytest.param(GOOD.replace(b'heads\\": 4', b'heads\\": 2'), "checksum", id="changed size"),
        pytest.param(b"PK\x03\x04 a pickle from torch.save", "not a checkpoint", id="zip"),
        pytest.param(safetensors.torch.save({"x": torch.zeros(1)}), "not made by", id="foreign"),
        pytest.param(newer(), "newer decoder-course", id="newer"),
    ],
)
def test_a_bad_file_is_named(tmp_path, content, message):
    (tmp_path / FINISHED).write_bytes(content)
    with pytest.raises(CheckpointError, match=message) as caught:
        translator.load(tmp_path)
    assert FINISHED in str(caught.value)


def test_a_missing_model_is_named(tmp_path):
    with pytest.raises(CheckpointError, match="holds no model"):
        translator.load(tmp_path)
    with pytest.raises(CheckpointError, match="no folder tamil"):
        translator.load("tamil")


def test_loading_draws_no_random_numbers():
    before = torch.get_rng_state()
    translator.load("hindi")
    assert torch.get_rng_state().equal(before)


class Mine(reference.Transformer):
    calls = 0

    def encode(self, source):
        self.calls += 1
        return super().encode(source)


@pytest.mark.parametrize("tied", [True, False])
def test_a_students_model_runs_its_own_code_and_saves(tmp_path, tied):
    data = translator.PhrasebookData("telugu")
    mine = data.translator(Mine(data.config(layers=1, tie_embeddings=tied)))
    mine.translate(["We are friends"])
    assert mine.model.calls == 1 and mine.model.training
    assert same_weights(translator.load(mine.save(tmp_path)), mine)
    with pytest.raises(CheckpointError, match="already holds"):
        mine.save(tmp_path)
    mine.model.extra = torch.nn.Linear(2, 2)
    with pytest.raises(CheckpointError, match=r"extra\.bias"):
        mine.save(tmp_path, overwrite=True)
