"""Lesson 14 names the true cause when a model is not where NAME says."""

import pytest

from decoder_models import hub
from translator import published


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    monkeypatch.chdir(tmp_path)


def test_a_tilde_is_the_home_folder(tmp_path):
    (tmp_path / "opus").mkdir()
    with pytest.raises(published.PublishedError, match="not a whole model"):
        published.fetch("~/opus")


@pytest.mark.parametrize("name", ["~/opus", "opus", "./opus", "../x/opus", "~no-such-user/opus"])
def test_a_missing_folder_is_named_in_full_and_never_downloaded(name, tmp_path, monkeypatch):
    monkeypatch.delattr(hub, "_from_hub")
    with pytest.raises(published.PublishedError, match="There is no folder") as raised:
        published.fetch(name, download=True)
    assert str(tmp_path) in str(raised.value)


def test_what_may_be_a_folder_or_a_name_gets_both_causes():
    with pytest.raises(published.NotDownloadedError, match=r"no folder .* not been downloaded"):
        published.fetch("models/opus")


def test_a_file_is_not_taken_for_a_missing_folder(tmp_path):
    (tmp_path / "model.safetensors").touch()
    with pytest.raises(published.PublishedError, match="is a file"):
        published.fetch("model.safetensors")


def test_the_lesson_offers_no_download_for_a_missing_folder(run_cells, capsys):
    run_cells("14_published_weights", {published.ENGLISH_HINDI: "~/opus"})
    said = capsys.readouterr().out
    assert "There is no folder" in said and "DOWNLOAD" not in said
