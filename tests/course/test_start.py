"""`start` copies lessons, never touches an answer, and updates only when asked."""

import json
import re
import sys

import nbformat
import pytest
import typer
from typer.testing import CliRunner

from autograder.notebooks import extract, read_notebook
from autograder.notebooks.format import digest
from course import material
from course.cli import app
from course.commands import start as start_command
from course.term.settings import LatePolicy, read_course
from tests.support.notebooks import cell, insert, save, solved, untouched


def start(*arguments):
    return CliRunner().invoke(app, ["start", "--no-launch", *map(str, arguments)])


def files(folder):
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*.*")}


def test_the_default_folder_gets_every_lesson(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert start().exit_code == 0
    written = files(tmp_path / "my-course")
    assert written.pop(material.START_PAGE) and written.pop(material.GLOSSARY)
    assert written == {
        f"{name}/{name}.ipynb": material.lesson_path(name).read_bytes()
        for name in material.lesson_names()
    }


@pytest.mark.parametrize("damage", [lambda data: data, lambda data: data[:99], lambda data: b""])
def test_starting_again_never_touches_a_notebook(tmp_path, damage):
    start(tmp_path)
    path = save(solved("05_masks"), tmp_path)
    path.write_bytes(damage(path.read_bytes()))
    before = files(path.parent)
    assert start(tmp_path, "--update").exit_code == 0
    assert files(path.parent) == before


def test_an_instructors_root(tmp_path):
    assert start(tmp_path, "--instructor").exit_code == 0
    sources = {f"source/{name}/{name}.ipynb" for name in material.lesson_names()}
    assert set(files(tmp_path)) == {"nbgrader_config.py", "course.toml", *sources}
    (tmp_path / "nbgrader_config.py").write_text("# mine", encoding="utf-8")
    (tmp_path / "course.toml").write_text("# mine too", encoding="utf-8")
    save(older(solved("05_masks")), tmp_path / "source")
    before = files(tmp_path)
    assert "another version of: 05_masks" in start(tmp_path, "--instructor").stdout
    assert "Add --instructor" in start(tmp_path).stderr
    assert "never changed" in start(tmp_path, "--instructor", "--update").stderr
    assert files(tmp_path) == before


def test_an_older_root_gets_the_whole_terms_schedule(tmp_path):
    start(tmp_path, "--instructor")
    (tmp_path / "course.toml").unlink()
    start(tmp_path, "--instructor")
    course = read_course(tmp_path)
    numbers = {name: [n[:2] for n in work.lessons] for name, work in course.homeworks.items()}
    assert numbers == {
        "hw1": ["00", "01", "02", "03"],
        "hw2": ["04", "05", "06"],
        "hw3": ["07", "08", "09", "10"],
        "hw4": ["11", "13", "12"],
        "hw5": ["14"],
        "hw6": ["15", "16"],
        "hw7": ["17", "18"],
        "hw8": ["19", "20"],
        "hw9": ["21", "22"],
    }
    assert all(s.max_score for work in course.homeworks.values() for s in course.schemes(work))
    assert (course.roster, course.late, course.homework("hw1").written) == (None, None, None)


def test_every_example_in_course_toml_works(tmp_path):
    start(tmp_path, "--instructor")
    path = tmp_path / "course.toml"
    text = re.sub(r"(?m)^# (?=\w+ = )", "", path.read_text(encoding="utf-8"))
    path.write_text(text, encoding="utf-8")
    course = read_course(tmp_path)
    assert (course.roster.name, str(course.zone)) == ("roster.csv", "Asia/Kolkata")
    assert (len(course.markers), course.late) == (2, LatePolicy(10, 3))
    assert all(h.due and h.weight and h.written == 3 for h in course.homeworks.values())
    assert course.homework("hw1").column == "Homework 1"
    second = course.homework("hw2")
    assert [len(second.skipped(scheme)) for scheme in course.schemes(second)] == [1, 2, 0]


@pytest.mark.parametrize(
    ("before", "after"), [(None, 0o700), (0o755, 0o700), (0o775, 0o700), (0o2775, 0o2770)]
)
def test_an_instructors_root_is_closed_to_others(tmp_path, before, after):
    root = tmp_path / "NLP [2026] (fall)"
    if before:
        root.mkdir()
        root.chmod(before)
    assert ("now closed" in start(root, "--instructor").stdout) == bool(before)
    assert root.stat().st_mode & 0o7777 == after


def test_a_folder_for_all_users_is_not_made_a_root(tmp_path):
    tmp_path.chmod(0o1777)
    assert "for all users" in start(tmp_path, "--instructor").stderr
    assert (tmp_path.stat().st_mode & 0o7777, files(tmp_path)) == (0o1777, {})


def test_a_folder_that_cannot_be_made(tmp_path):
    (tmp_path / "file").touch()
    result = start(tmp_path / "file")
    assert result.exit_code == 1 and "Cannot write" in result.stderr


def older(notebook):
    """As an earlier release made it: with other words in its first cell."""
    notebook.metadata.decoder_course.version = "0123456789"
    notebook.cells[0].update(source="# Old words", id=f"text-{digest('# Old words')}")
    return notebook


def sources(notebook):
    return [cell.source for cell in notebook.cells]


def with_work(notebook):
    insert(notebook, "def helper(): ...", before="causal_mask")
    insert(notebook, "# मेरा नोट", after="causal_mask-past")
    written = next(
        c for c in notebook.cells if c.metadata.get("nbgrader") and c.source[:4] == "YOUR"
    )
    written.source = "Because of exp(0)."
    return notebook


@pytest.mark.parametrize("new_ids", [False, True], ids=["Jupyter", "an editor that replaces ids"])
def test_an_update_is_offered_and_carries_the_work_over(tmp_path, new_ids):
    notebook = older(with_work(solved("05_masks")))
    for number, each in enumerate(notebook.cells):
        each.id = f"cell-{number}" if new_ids else each.id
    path = save(notebook, tmp_path)
    old = path.read_bytes()
    assert "--update" in start(tmp_path).stdout
    assert path.read_bytes() == old

    assert start(tmp_path, "--update").exit_code == 0
    updated = nbformat.read(path, as_version=4)
    nbformat.validate(updated)
    perhaps_edited = ["# Old words"] * new_ids
    assert sources(updated) == perhaps_edited + sources(with_work(solved("05_masks")))
    assert updated.metadata == untouched("05_masks").metadata
    assert (path.parent / "before-update/05_masks-1.ipynb").read_bytes() == old
    assert "another version" not in start(tmp_path).stdout


def test_an_update_keeps_edited_demos_and_answers_to_exercises_that_are_gone(tmp_path):
    notebook = older(untouched("05_masks"))
    demo = next(c for c in notebook.cells if c.id.startswith("demo"))
    demo.source += "\n# my change"
    gone = cell(notebook, "padding_mask")
    gone.update(id="gone", source="def gone(): return 1")
    gone.metadata.nbgrader.grade_id = "gone"
    path = save(notebook, tmp_path)
    start(tmp_path, "--update")
    now, fresh = sources(nbformat.read(path, as_version=4)), sources(untouched("05_masks"))
    assert [source for source in now if source in fresh] == fresh
    assert {source for source in now if source not in fresh} == {demo.source, gone.source}


def lose(notebook, what):
    for number, each in enumerate(notebook.cells):
        each.id = f"cell-{number}" if "ids" in what else each.id
        each.metadata = {} if "metadata" in what else each.metadata
    if "version" in what:
        del notebook.metadata["decoder_course"]


@pytest.mark.parametrize("lost", ["", "ids", "metadata", "ids metadata", "ids metadata version"])
@pytest.mark.parametrize("reworded", [False, True])
def test_an_update_loses_no_edit_output_or_written_answer(tmp_path, lost, reworded):
    notebook = older(solved("05_masks"))
    path = save(notebook, tmp_path)
    edited = [next(c for c in notebook.cells[1:] if c.id[:4] == kind) for kind in ("text", "demo")]
    for each in edited:
        each.source += "\n# my change"
    [written] = read_notebook(path).with_role("written")
    if reworded:
        notebook.cells[written.number - 2].update(source="Why?", id=f"text-{digest('Why?')}")
    pasted = {"a.png": {"image/png": "AAAA"}}
    notebook.cells[written.number - 1] = nbformat.v4.new_markdown_cell("Mine.", attachments=pasted)
    outputs = [nbformat.v4.new_output("stream", text="an hour\nof training\n")]
    notebook.cells.insert(3, nbformat.v4.new_code_cell("train()", outputs=outputs))
    lose(notebook, lost)
    nbformat.write(notebook, path)

    assert "Updated" in start(tmp_path, "--update").stdout
    updated = nbformat.read(path, as_version=4)
    nbformat.validate(updated)
    wanted = [*sources(solved("05_masks")), *(each.source for each in edited), "Mine.", "train()"]
    assert set(sources(updated)) - {"# Old words", "Why?"} == set(wanted) - {written.source}
    assert updated.cells[sources(updated).index("train()")].outputs == outputs
    assert cell(updated, written.id).attachments == pasted
    work = extract(read_notebook(path), read_notebook(material.lesson_path("05_masks")))
    assert work.written == {written.grade_id: "Mine."}
    assert "another version" not in start(tmp_path).stdout


def test_an_update_survives_damaged_metadata_and_outputs(tmp_path):
    path = save(older(insert(solved("05_masks"), "mine()")), tmp_path)
    document = json.loads(path.read_bytes())
    document["cells"][-1].update(outputs=[{"output_type": "?"}], metadata=None)
    for each in document["cells"][:-1]:
        each["metadata"].get("nbgrader", {}).pop("points", None)
    path.write_text(json.dumps(document), encoding="utf-8")
    assert start(tmp_path, "--update").exit_code == 0
    assert sources(nbformat.read(path, 4)) == [*sources(solved("05_masks")), "mine()"]


@pytest.mark.parametrize("reply", [True, False])
def test_at_a_terminal_the_student_is_asked(tmp_path, monkeypatch, reply):
    path = save(older(solved("05_masks")), tmp_path)
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    monkeypatch.setattr(typer, "confirm", lambda *arguments, **options: reply)
    start_command.start(tmp_path, launch=False)
    assert (b"Old words" not in path.read_bytes()) == reply
