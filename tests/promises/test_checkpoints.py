"""Models that the first release saved translate as they did, and its stopped run goes on."""

import shutil

import pytest
import safetensors.torch
import torch

import translator

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def made(release, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    return folder, release.make("checkpoints", folder)


@pytest.fixture
def facts(made, tmp_path, monkeypatch):
    """The release's `train` command and its translations. Its files are in the current folder."""
    monkeypatch.chdir(shutil.copytree(made[0], tmp_path / "models"))
    return made[1]


def translations(run, model):
    return run("translate", "--input", "english.txt", "--device", "cpu", "--model", model).stdout


def stored_weights(file):
    tensors = safetensors.torch.load_file(file)
    return {n.removeprefix("model."): t for n, t in tensors.items() if n.startswith("model.")}


def weights(model, names):
    loaded = translator.load(model).model.state_dict()
    return {name: loaded[name] for name in names}


@pytest.mark.parametrize("model", ["finished", "unfinished", "whole-words"])
def test_a_model_translates_as_it_did(run, facts, model):
    said = facts["said"][model]
    assert len(set(said.splitlines())) > 5  # it has learnt enough for a wrong weight to show
    assert translations(run, model) == said


def test_every_weight_is_read(facts):
    stored = stored_weights("finished/model.safetensors")
    assert stored
    torch.testing.assert_close(weights("finished", stored), stored, rtol=0, atol=0)


def test_a_stopped_run_ends_where_the_release_would_have_ended_it(run, facts):
    assert "Resuming at step 20," in run(*facts["train"], "--out", "unfinished").stderr
    assert translations(run, "unfinished") == facts["said"]["finished"]
    # Only the optimiser's stored state leads to these same weights.
    stored = stored_weights("finished/model.safetensors")
    torch.testing.assert_close(weights("unfinished", stored), stored, rtol=0, atol=1e-3)
