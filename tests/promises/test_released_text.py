"""The lessons were rewritten after the release. Its text is never taken for a student's own."""

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell

from autograder.notebooks import extract, parse_notebook, read_notebook
from autograder.notebooks.plan import plan_for
from autograder.notebooks.released import RECORD, fingerprints
from course import material
from course.updates import reworded_questions, update
from tests.support.kernel import errors, kernel_in, ran_to_its_end, said
from tests.support.notebooks import cell, insert, save, untouched

LESSONS = material.lesson_names()[:15]
LOSSES = ["", "ids", "ids metadata"]


@pytest.fixture
def released(release):
    def read(lesson, lost=""):
        notebook = nbformat.read(release.files / f"lessons/{lesson}/{lesson}.ipynb", as_version=4)
        for number, each in enumerate(notebook.cells):
            each.id = f"cell-{number}" if "ids" in lost else each.id
            each.metadata = {} if "metadata" in lost else each.metadata
        return notebook

    return read


def parsed(notebook):
    return parse_notebook(nbformat.writes(notebook).encode())


def updated(notebook, folder):
    path = save(notebook, folder)
    update(path, path.stem)
    return [each.source for each in nbformat.read(path, as_version=4).cells]


def test_the_record_has_every_released_cell(released):
    lines = {line for lesson in LESSONS for line in fingerprints(parsed(released(lesson)))}
    assert lines <= set(RECORD.read_text(encoding="utf-8").splitlines())


@pytest.mark.parametrize("lost", LOSSES)
@pytest.mark.parametrize("lesson", LESSONS)
def test_an_untouched_notebook_holds_nothing_of_the_students(released, tmp_path, lesson, lost):
    old, new = parsed(released(lesson, lost)), read_notebook(material.solution_path(lesson))
    work, plan = extract(old, new), plan_for(old, new)
    assert all(answer.is_stub for answer in work.answers.values())
    assert not any(work.written.values()) and not work.flags
    assert not work.notes or "metadata" in lost
    own = [s for s in plan.steps if s.author == "student" and isinstance(s.action, str)]
    assert len(own) == len(work.answers) and not plan.set_up_was_edited
    assert updated(released(lesson, lost), tmp_path) == [c.source for c in untouched(lesson).cells]


@pytest.mark.parametrize("lesson", LESSONS)
def test_notes_everywhere_come_through_in_order_without_the_old_text(released, tmp_path, lesson):
    notebook, cells, notes = released(lesson), [], []
    for number, each in enumerate(notebook.cells):
        if each.metadata.decoder_course.role == "text":
            notes.append(f"Typed into cell {number}.")
            each.source += f"\n\n{notes[-1]}"
        notes.append(f"added_below = {number}")
        cells += [each, new_code_cell(notes[-1])]
    notebook.cells = cells
    sources = updated(notebook, tmp_path)
    assert [s for s in sources if s in notes] == notes
    assert [s for s in sources if s not in notes] == [c.source for c in untouched(lesson).cells]
    for each in parsed(notebook).with_role("answer"):  # a helper still runs before its answer
        answer = sources.index(cell(untouched(lesson), each.id).source)
        assert sources.index(cells[each.number - 2].source) < answer


@pytest.mark.parametrize("lesson", LESSONS)
def test_words_below_a_question_stay_below_its_new_wording(released, tmp_path, lesson):
    notebook = released(lesson)
    written = parsed(notebook).with_role("written")[0]
    notebook.cells.insert(written.number - 1, new_markdown_cell("I think so."))
    sources = updated(notebook, tmp_path)
    assert sources[sources.index("I think so.") + 1] == "YOUR ANSWER HERE"


def test_an_update_names_an_answer_whose_question_has_changed(released, tmp_path):
    notebook = released("05_masks")
    [written] = parsed(notebook).with_role("written")
    cell(notebook, written.id).source = "My answer."
    notebook.cells[written.number - 2].source = "What is the capital of France?"
    path = save(notebook, tmp_path)
    assert reworded_questions(update(path, "05_masks"), path) == [written.id]
    assert reworded_questions(path, path) == []


def test_an_update_keeps_the_old_imports_that_the_students_code_needs(released, tmp_path):
    mine = "twin = copy.deepcopy(phrasebook)"
    sources = updated(insert(released("10_training"), mine), tmp_path)
    above = "\n".join(sources[: sources.index(mine)])
    assert "import copy" in above and "phrasebook" in above.partition("from translator import")[2]


@pytest.mark.slow
def test_a_released_notebook_runs_to_its_end_untouched(released, tmp_path):
    with kernel_in(tmp_path) as run_all:
        notebook = run_all(released("05_masks"))
    assert ran_to_its_end(notebook) and errors(notebook) == []
    assert any("The reference stands in here" in said(each) for each in notebook.cells)
