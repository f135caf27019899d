"""A later lesson builds on the student's passing answers, and no earlier notebook blocks it."""

import inspect
import pickle
import re

import nbformat
import pytest
import torch
from nbclient import NotebookClient

import reference
from autograder import evaluate
from autograder.catalogue import exercises
from autograder.grading.marking import grade_notebook
from autograder.notebooks.settings import Limits
from course import begin, material, saved_answers
from tests.support import habits
from tests.support.classroom import FILE, starting_with, write
from tests.support.notebooks import cell, insert, save, solved, untouched

pytestmark = pytest.mark.slow

MASKS = ("causal_mask", "padding_mask", "decoder_mask", "masked_softmax")
NOISY = """import sys
CALLS = [print("loading"), print("loading", file=sys.stderr)]
def padding_mask(ids, pad_id, dtype=torch.float32):
    CALLS.append(ids)
    mask = torch.zeros_like(ids, dtype=dtype).masked_fill(ids == pad_id, -math.inf)
    return mask[:, None, None, :]"""


@pytest.fixture
def course(tmp_path, monkeypatch):
    """A student's folder. As in JupyterLab, the current folder is one lesson's."""
    (tmp_path / "06_multi_head").mkdir()
    monkeypatch.chdir(tmp_path / "06_multi_head")
    return tmp_path


def test_passing_answers_are_used_and_the_rest_is_built_on_them(course, capfd, monkeypatch):
    wrong = "def decoder_mask(ids, pad_id, dtype=None): return ids"
    path = save(solved("05_masks", padding_mask=NOISY, decoder_mask=wrong), course)
    path.rename(path.with_name("05_masks (1).ipynb"))
    pieces = begin("06_multi_head")
    assert capfd.readouterr() == ("", "")
    assert pieces.mine == ("causal_mask", "padding_mask", "masked_softmax")
    assert "(yours in 05_masks does not pass its check yet): decoder_mask" in repr(pieces)
    assert pieces.attention is reference.attention and pieces.Config is reference.Config

    ids = torch.tensor([[4, 5, 0]])
    assert pieces.decoder_mask(ids, 0).equal(reference.decoder_mask(ids, 0))
    assert pieces.padding_mask.__globals__["CALLS"][-1] is ids

    monkeypatch.setattr(saved_answers, "replayer", None)  # the verdicts are remembered
    assert begin("06_multi_head").mine == pieces.mine
    monkeypatch.setenv("NBGRADER_EXECUTION", "autograde")
    graded = begin("06_multi_head")
    assert (graded.grading, graded.mine) == (True, ())
    assert graded.padding_mask is reference.padding_mask


def test_no_answer_of_this_lesson_or_a_later_one_is_given(course):
    save(solved("05_masks"), course)
    pieces = begin("05_masks")
    for name, exercise in exercises().items():
        assert hasattr(pieces, name) == (exercise.lesson < "05_masks")
    with pytest.raises(ValueError, match="There is no lesson '5_masks'"):
        begin("5_masks")


def test_answers_that_hang_or_crash_cost_only_themselves(course, monkeypatch):
    monkeypatch.setattr(saved_answers, "LIMITS", Limits(seconds=1))
    loop = "    while True:\n        try:\n            while True: pass\n        except: pass"
    answers = {
        "causal_mask": f"def causal_mask(*args, **kwargs):\n{loop}",
        "padding_mask": "def padding_mask(*args, **kwargs):\n    import os; os._exit(0)",
        "masked_softmax": "def masked_softmax(*args, **kwargs):\n    input(); exit()",
    }
    save(solved("05_masks", **answers), course)
    pieces = begin("06_multi_head")
    assert pieces.mine == ("decoder_mask",)
    assert f"{saved_answers.HUNG}): causal_mask" in repr(pieces)
    assert f"{saved_answers.CRASHED}): padding_mask" in repr(pieces)
    assert f"{saved_answers.FAILED}): masked_softmax" in repr(pieces)


def test_an_answer_that_keeps_taking_memory_is_stopped(course, monkeypatch):
    monkeypatch.setattr(saved_answers, "LIMITS", Limits(memory=100))
    hungry = (
        "def masked_softmax(*args):\n    return [b'x' * 10**6 for _ in range(600)], time.sleep(5)"
    )
    save(solved("05_masks", masked_softmax=f"import time\n{hungry}"), course)
    assert f"{saved_answers.CRASHED}): masked_softmax" in repr(begin("06_multi_head"))


def test_a_timeout_is_never_remembered_and_an_endless_cell_is(course, monkeypatch):
    monkeypatch.setattr(saved_answers, "LIMITS", Limits(seconds=2))
    path = save(insert(solved("05_masks"), "while True: pass", after="setup"), course)
    assert begin("06_multi_head").mine == MASKS
    with monkeypatch.context() as patch:
        patch.setattr(saved_answers, "replayer", None)
        assert begin("06_multi_head").mine == MASKS

    # The same notebook is slow or not, by a limit that its process can see.
    low = "resource.getrlimit(resource.RLIMIT_FSIZE)[0] == 10**6"
    slow = starting_with("padding_mask", "import resource", f"while {low}: pass")
    nbformat.write(solved("05_masks", padding_mask=slow), path)
    monkeypatch.setattr(saved_answers, "LIMITS", Limits(seconds=2, scratch=1))
    assert f"{saved_answers.HUNG}): padding_mask" in repr(begin("06_multi_head"))
    monkeypatch.setattr(saved_answers, "LIMITS", Limits(seconds=2))
    assert begin("06_multi_head").mine == MASKS


@pytest.mark.parametrize("seed", range(2))
def test_answers_come_with_all_that_they_use(course, seed):
    names = [name for name, habit in habits.HABITS.items() if habit.works]
    chosen = names[seed::2]
    files = habits.with_habits({name: chosen[number::4] for number, name in enumerate(MASKS)})
    write(course / "05_masks", files)
    pieces = begin("06_multi_head")
    assert pieces.mine == MASKS
    assert all(evaluate(name, getattr(pieces, name)).passed for name in MASKS)
    found = {
        p.relative_to(course / "05_masks").as_posix() for p in course.rglob("*") if p.is_file()
    }
    assert found == files.keys() and (course / "05_masks" / FILE).read_bytes() == files[FILE]


def test_a_cached_helper_and_a_changed_helper_file(course):
    cached = """import functools, helpers
@functools.cache
def one(n): return one(n - 1) if n else helpers.ONE"""
    answer = starting_with("padding_mask", "assert one(2) == 1")
    save(solved("05_masks", padding_mask=f"{cached}\n{answer}"), course)
    write(course, {"05_masks/helpers.py": b"ONE = 1"})
    pieces = begin("06_multi_head")
    assert pieces.mine == MASKS and evaluate("padding_mask", pieces.padding_mask).passed
    write(course, {"05_masks/helpers.py": b"ONE = 2"})
    assert "padding_mask" in begin("06_multi_head").from_reference


def test_an_answer_that_works_only_in_its_notebook_is_not_listed_as_yours(course, monkeypatch):
    patch = "torch.Tensor.itself = lambda self: self"
    late = ["import extra", "assert extra.X == {}"]
    answers = {
        "padding_mask": f"{patch}\n{starting_with('padding_mask', 'ids.itself()')}",
        "masked_softmax": starting_with("masked_softmax", *late).replace("{}", "5"),
    }
    save(solved("05_masks", **answers), course)
    write(course, {"05_masks/extra.py": b"X = 5", "06_multi_head/extra.py": b"X = 6"})
    monkeypatch.syspath_prepend(course / "06_multi_head")  # as in a kernel
    pieces = begin("06_multi_head")
    assert pieces.mine == ("causal_mask", "decoder_mask")
    assert "no attribute 'itself'" in repr(pieces) and "Two files are named extra" in repr(pieces)


def test_own_pieces_have_their_source_and_can_be_saved_and_may_use_the_folder_above(course):
    above = "import sys; sys.path.append('..')\nfrom mine.tools import ONE\nopen('empty/a', 'w')"
    notebook = solved("02_embedding")
    answer = cell(notebook, "nearest_tokens")
    answer.source = answer.source.replace("### BEGIN SOLUTION", "assert ONE == 2")
    save(insert(notebook, above + "\nONE += 1", after="setup"), course)
    write(course, {"mine/tools.py": b"ONE = 1"})
    (course / "02_embedding/empty").mkdir()
    pieces = begin("06_multi_head")
    assert pieces.mine == ("TokenEmbedding", "nearest_tokens")
    assert "assert ONE == 2" in inspect.getsource(pieces.nearest_tokens)
    assert type(pickle.loads(pickle.dumps(pieces.TokenEmbedding(3, 4)))) is pieces.TokenEmbedding


def test_the_notebooks_own_check_stands_on_the_same_earlier_lessons_as_the_grader(course):
    wider = cell(solved("04_attention"), "attention").source.replace("= None", "= None, extra=0", 1)
    save(solved("04_attention", attention=wider), course)
    notebook = solved("06_multi_head")
    answer = cell(notebook, "MultiHeadAttention")
    answer.source, count = re.subn(r"(= attention\(.*mask)\)", r"\1, extra=1)", answer.source)
    assert count == 1
    last = notebook.cells.index(cell(notebook, "MultiHeadAttention-heads"))
    del notebook.cells[last + 1 :]
    path = save(insert(notebook, "attention(*torch.ones(3, 2, 2), extra=1)"), course)

    options = {"allow_errors": True, "shutdown_kernel": "immediate"}
    *_, test, demo = NotebookClient(notebook, **options).execute().cells
    assert "The reference stood in for `attention`" in test.outputs[0].data["text/plain"]
    assert demo.outputs[0].output_type == "execute_result"  # outside a check, it is the student's
    marks = grade_notebook(path, material.solution_path("06_multi_head")).marks
    assert "The reference stood in for `attention`" in marks[2].message


def test_a_notebook_that_is_missing_untouched_or_broken(course, monkeypatch):
    monkeypatch.setattr(saved_answers, "replayer", None)  # there is nothing to run
    assert "no notebook found" in repr(begin("06_multi_head"))
    assert repr(begin("06_multi_head")).count("checks always use the reference") == 1
    path = save(untouched("05_masks"), course)
    assert f"(not attempted yet): {', '.join(MASKS)}" in repr(begin("06_multi_head"))
    path.write_bytes(b"")
    pieces = begin("06_multi_head")
    assert "The file is empty" in repr(pieces)
    assert pieces.causal_mask is reference.causal_mask


def test_a_demo_that_reaches_a_stub_shows_one_line(course):
    sources = [
        'from course import begin\npieces = begin("05_masks")',
        "def stub(): raise NotImplementedError()\nstub()",
        'raise NotImplementedError("an operator that torch lacks")',
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    NotebookClient(notebook, allow_errors=True, shutdown_kernel="immediate").execute()
    [ready], [stub], [other] = (cell.outputs for cell in notebook.cells)
    assert ready.data["text/markdown"].startswith("**Ready.**")
    assert stub.data["text/plain"] == "This cell needs `stub`, which is not attempted yet."
    assert len(other.traceback) > 1


def test_importing_the_package_is_light(cli):
    imported = cli("--help", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "course.material" in imported and " torch" not in imported
