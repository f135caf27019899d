"""The start page, the links between lessons, and where `start` lands."""

import os
import re
from types import SimpleNamespace

import nbformat
import pytest
from typer.testing import CliRunner

from autograder.catalogue import exercises
from course import jupyter, material, start_page
from course.cli import app
from course.jupyter.saving import after_saving
from tests.support.notebooks import cell, save, solved, untouched

LINK = re.compile(r"\]\(((?!https?:)[^)#\s]+\.(?:md|ipynb))\)")
TOTAL = len(exercises())


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Run the command, and give what it said, the notebook that it would open, and the port."""

    def run(*arguments):
        launched = []
        monkeypatch.setattr(jupyter, "launch", lambda *given: launched.extend(given[2:]))
        done = CliRunner().invoke(app, ["start", str(tmp_path), *arguments], catch_exceptions=False)
        return done.stdout, launched[0].stem, launched[1]

    return run


def checked(notebook, **verdicts):
    """As it is saved after some of its checks have run."""
    for each in notebook.cells:
        name, _, part = each.id.partition("-")
        if name in verdicts and part:
            data = {"text/plain": f"{name} ({part}): {verdicts[name]}"}
            each.outputs = [nbformat.v4.new_output("display_data", data)]
    return notebook


def page(folder):
    return (folder / material.START_PAGE).read_text(encoding="utf-8").replace("&nbsp;", " ")


def test_every_link_leads_to_a_file(start, tmp_path):
    start()
    lessons = material.lesson_names()
    for folder in (tmp_path, material.ROOT / "lessons"):
        rows = LINK.findall(page(folder))[-len(lessons) :]
        assert rows == [f"{name}/{name}.ipynb" for name in lessons]
        for path in [*folder.glob("*.md"), *folder.glob("*/*.ipynb")]:
            for link in LINK.findall(path.read_text(encoding="utf-8")):
                assert (path.parent / link).is_file(), (path, link)
    for at, name in enumerate(lessons):
        paths = [f"../{other}/{other}.ipynb" for other in lessons]
        wanted = [*paths[:at][-1:], "../start-here.md", "../glossary.md", *paths[at + 1 :][:1]]
        first, *_, last = untouched(name).cells
        assert LINK.findall(first.source)[: len(wanted)] == LINK.findall(last.source) == wanted


def test_the_page_follows_each_save(start, tmp_path):
    start()
    assert f"0 of {TOTAL} exercises pass. **Next:** `last_position`" in page(tmp_path)
    stub = cell(untouched("05_masks"), "masked_softmax").source
    verdicts = {
        "causal_mask": "passed",
        "padding_mask": "not right yet",
        "masked_softmax": "passed",
    }
    path = save(checked(solved("05_masks", masked_softmax=stub), **verdicts), tmp_path)
    after_saving(os_path=str(path), contents_manager=SimpleNamespace(root_dir=tmp_path), model={})
    [row] = [line for line in page(tmp_path).splitlines() if line.startswith("| [05")]
    assert re.findall("[●◐○]", row) == list("●◐◐○") and "1 of 4" in row
    assert f"1 of {TOTAL} exercises pass. **Next:** `padding_mask`" in page(tmp_path)


@pytest.mark.parametrize("name", [material.START_PAGE, material.GLOSSARY])
@pytest.mark.parametrize("edit", [lambda old: old + b"my note", lambda old: b"\xff mine"])
def test_a_page_with_the_students_text_is_never_overwritten(start, tmp_path, name, edit):
    start()
    (tmp_path / name).write_bytes(own := edit((tmp_path / name).read_bytes()))
    save(checked(solved("05_masks"), causal_mask="passed"), tmp_path)
    assert f"{name} holds your own text" in start()[0]
    assert (tmp_path / name).read_bytes() == own


def test_a_missing_or_damaged_notebook_has_a_row(start, tmp_path):
    start()
    (tmp_path / "01_tokens/01_tokens.ipynb").unlink()
    (tmp_path / "05_masks/05_masks.ipynb").write_text("{", encoding="utf-8")
    start_page.refresh(tmp_path)
    assert "cannot be read" in page(tmp_path) and "Run `decoder-course start`" in page(tmp_path)


def test_start_lands_in_the_lesson_that_was_saved_last_even_after_an_update(start, tmp_path):
    assert start()[1:] == start()[1:] == ("00_tour", None)
    for lesson, saved in [("04_attention", 2000), ("05_masks", 1000)]:
        notebook = checked(solved(lesson), softmax="passed")
        notebook.metadata.decoder_course.version = "0123456789"
        os.utime(save(notebook, tmp_path), (saved, saved))
    assert start("--port", "8123")[1:] == ("04_attention", 8123)
    assert start("--update")[1] == start()[1] == "04_attention"
    assert f"1 of {TOTAL} exercises pass" in page(tmp_path)
