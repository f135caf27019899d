"""`decoder-course train --text`: its files, its run, and the model that it saves."""

import errno
import os
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st

from decoder_models import language
from decoder_models.checkpoint import FINISHED, UNFINISHED
from decoder_models.language import corpus, recipes
from decoder_models.language.corpus import Corpus, Windows, read_text
from decoder_models.language.recipes import Recipe
from decoder_models.language.run import TextRun, identity
from decoder_models.language.scoring import nats_per_byte
from decoder_models.run import find_resumable
from reference import Llama
from tests.support.language import run

CPU = torch.device("cpu")
TEXT = "\n\n".join(language.stories(150)) + "\nहम दोस्त हैं।\n"
TINY = Recipe(layers=1, d_model=16, heads=2, d_ff=16, context=32, batch_tokens=2048)


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "stories.txt"
    path.write_text(TEXT, encoding="utf-8")
    return path


@pytest.fixture(scope="module")
def trained(text):
    folder = text.parent / "model"
    result = run("train", "--text", text, "--steps", 60, "--size", "small", "--out", folder)
    return folder, result, language.load(folder)


def new_run(recipe=TINY, saved=None):
    data = Corpus.of(TEXT)
    return TextRun(data, recipe, CPU, torch.float32, identity(data, None, 0), saved=saved)


def test_it_learns_and_generate_reads_its_model(trained):
    folder, result, loaded = trained
    assert result.exit_code == 0 and "nats" in result.stdout and "100% step 60" in result.stderr
    assert nats_per_byte(loaded, language.stories(5, seed=1)) < 1.2  # chance is over 3
    assert loaded.model(torch.zeros(2, loaded.context).long()).shape[:2] == (2, loaded.context)
    written = run(
        "generate", "--model", folder, "--temperature", 0, "--max-tokens", 9, "Once"
    ).stdout
    assert written == loaded.generate("Once", 9) + "\n"


@given(st.text())
@example("\ufeff a\r\n\x00 <|endoftext|>  నేను 👩‍👩‍👧\ufdd0 " + "x" * 100)
def test_any_text_comes_back_unchanged(trained, text):
    loaded = trained[2]
    ids = loaded.encode(text)
    assert loaded.decode(ids) == "".join(loaded.text_of(ids)) == text


def test_a_hindi_word_is_not_cut_at_its_vowel_signs():
    assert len(language.Tokenizer.learn(["हम दोस्त हैं"] * 5, 400).encode("हम दोस्त हैं")) == 3


def test_a_finished_model_is_not_replaced(trained, text):
    before = (trained[0] / FINISHED).read_bytes()
    result = run("train", "--text", text, "--steps", 1, "--out", trained[0])
    assert result.exit_code == 1 and "--overwrite" in result.stderr
    assert (trained[0] / FINISHED).read_bytes() == before


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding, line_end):
    (tmp_path / "a.txt").write_bytes(TEXT.replace("\n", line_end).encode(encoding))
    assert read_text(tmp_path / "a.txt") == TEXT


@pytest.mark.parametrize(
    ("content", "message"),
    [
        pytest.param(b"", "is empty", id="empty"),
        pytest.param(b" \n" * 3000, "is empty", id="blank"),
        pytest.param(b"To be, or not to be", "too short", id="short"),
        pytest.param(b"a" * 2500, "one window takes", id="one letter"),
        pytest.param(b"PK\x03\x04" + b"\0\0\x08ab" * 900, "binary", id="zip"),
        pytest.param(np.random.default_rng(0).bytes(5000), "not UTF-8", id="noise"),
        pytest.param(b"fine\n" * 600 + "café".encode("cp1252"), "Line 601", id="cp1252"),
    ],
)
def test_a_bad_file_is_named_and_no_model_is_made(tmp_path, content, message):
    (tmp_path / "a.txt").write_bytes(content)
    result = run("train", "--text", tmp_path / "a.txt", "--steps", 1, "--out", tmp_path / "out")
    assert result.exit_code == 1 and message in result.stderr
    assert not list(tmp_path.glob("out/*.safetensors"))


def test_a_file_past_the_limit_is_refused(text, monkeypatch):
    monkeypatch.setattr(corpus, "MOST_BYTES", 10_000)
    with pytest.raises(ValueError, match="the limit is"):
        read_text(text)


@given(st.text("ab \n", min_size=1, max_size=30), st.integers(70, 400))
def test_the_pieces_are_the_whole_text(word, repeats):
    text = word * repeats
    assert "".join(corpus.cut(text)) == text
    data = Corpus.of(text)
    assert data.validation and data.size + sum(map(len, data.validation)) == len(text)


def test_a_pass_has_every_token_as_a_label():
    batches = Windows(np.arange(1000, dtype=np.uint16), 4, 16, np.random.default_rng(0), CPU)
    rows = torch.cat([batches[index][0] for index in range(len(batches))])
    assert rows[:, 1:].unique().tolist() == list(range(1000)) and len(rows) == 64
    assert (rows.diff() % 1000 == 1).all()


def test_a_resumed_run_ends_where_an_unbroken_one_does(tmp_path):
    whole, first = new_run(), new_run()
    assert whole.train(tmp_path / "whole", steps=20)
    assert not first.train(tmp_path, steps=20, should_stop=lambda: first.step == 13)
    assert first.epoch > 0
    saved = find_resumable(tmp_path, first.identity, overwrite=False)
    assert new_run(replace(TINY, layers=3), saved).train(tmp_path, steps=20)
    models = (language.load(folder).model.parameters() for folder in (tmp_path, tmp_path / "whole"))
    assert all(map(torch.equal, *models))


def test_a_timed_run_ends_after_its_most_passes(tmp_path):
    timed = new_run(replace(TINY, most_epochs=2))
    assert timed.train(tmp_path, seconds=1e6)
    assert timed.is_limited_by_data and timed.step == 2 * timed.batches_a_pass


def test_a_full_disk_is_named_and_leaves_the_last_checkpoint(tmp_path, text, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    new_run().save(tmp_path)
    before = (tmp_path / UNFINISHED).read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    result = run("train", "--text", text, "--steps", 2, "--out", tmp_path)
    assert result.exit_code == 1 and "No space left" in result.stderr
    assert (tmp_path / UNFINISHED).read_bytes() == before


def test_a_translators_unfinished_run_is_not_dropped(tmp_path, text):
    from tests.translator.test_checkpoints import new_run as translation_run

    translation_run().save(tmp_path)
    result = run("train", "--text", text, "--steps", 2, "--out", tmp_path)
    assert result.exit_code == 1 and "another corpus" in result.stderr


def test_the_model_grows_with_the_time_and_the_text(monkeypatch):
    def parameters(seconds, characters):
        return recipes.choose(None, seconds, characters, CPU).parameters

    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    assert parameters(30, 10**8) < parameters(300, 10**8) < parameters(3000, 10**8)
    assert parameters(3000, 10**4) < parameters(3000, 10**6) <= 10**6
    for recipe in recipes.LADDER.values():
        with torch.device("meta"):
            model = Llama(recipe.config(recipe.vocab_size))
        assert sum(x.numel() for x in model.parameters() if x.dim() == 2) == recipe.parameters
        assert recipe.batch_tokens % recipe.context == 0
