"""In a student's kernel, the reference stands in for what cannot run, and for nothing else."""

import nbformat
import pytest
from nbformat.v4 import new_code_cell

from autograder.notebooks.format import KEY
from course.live.cells import Cells
from tests.support.kernel import errors, kernel_in, ran_to_its_end, said
from tests.support.notebooks import cell, save, solved, untouched

pytestmark = pytest.mark.slow

LESSON = "05_masks"
STUB = cell(untouched(LESSON), "causal_mask").source
RIGHT = cell(solved(LESSON), "causal_mask").source
HEAD = "def causal_mask(length, past=0, device=None, dtype=torch.float32):\n    "
ZEROS = HEAD + "return torch.zeros(length, past + length)"
CRASHES = HEAD + "return torch.zeros(length).oops"
CHECK = 'check("causal_mask", causal_mask, part="future")'
MASK = "[[0.0, -inf], [0.0, 0.0]]"


class Demo(str):
    """The source of one of the lesson's own demos. Any other cell is the student's."""


SHOW = Demo("mask = causal_mask(2)\nprint(mask.tolist())")
LATER = Demo("print(f'its shape is {tuple(mask.shape)}')")
EXPLORE = Demo("from explorers import explore_masks\nexplore_masks(causal_mask)")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Run the set-up cell, and then some sources. Gives a notebook of those."""
    folder = tmp_path_factory.mktemp("course")

    def run(*sources, unrun=(), grading=False):
        notebook = untouched(LESSON)
        roles = [{KEY: {"role": "demo"}} if isinstance(s, Demo) else {} for s in (*sources, *unrun)]
        cells = [new_code_cell(str(s)) for s in (*sources, *unrun)]
        for each, metadata in zip(cells, roles, strict=True):
            each.metadata.update(metadata)
        notebook.cells = [cell(notebook, "setup"), *cells]
        save(notebook, folder)
        del notebook.cells[1 + len(sources) :]
        run_all(notebook, grading)
        return nbformat.v4.new_notebook(cells=cells[: len(sources)])

    with kernel_in(folder, {"XDG_CACHE_HOME": str(folder / "cache")}) as run_all:
        yield run


@pytest.mark.parametrize(
    ("answer", "reason", "verdict"),
    [
        (STUB, "not attempted yet", "not attempted yet"),
        (CRASHES, "its check stopped with an error", "not right yet"),
        (HEAD + "return (", "its cell has an error", "Fix that cell"),
        ("pass", "its cell has not been run", "Run its exercise's cell"),
    ],
)
def test_a_demo_gets_the_reference_and_a_later_check_does_not(run, answer, reason, verdict):
    notebook = run(answer, CHECK, SHOW, LATER, CHECK, Demo(f"print('first')\n{CHECK}"))
    _, first, demo, later, *checks = map(said, notebook.cells)
    note = f"The reference stands in here for your `causal_mask` ({reason})."
    assert demo.splitlines() == [note, MASK]
    assert later.splitlines() == [note, "its shape is (2, 2)"]
    assert all(verdict in each for each in (first, *checks))
    assert len(errors(notebook)) == ("its cell has an error" in reason)


@pytest.mark.parametrize(("answer", "mask"), [(ZEROS, "[[0.0, 0.0], [0.0, 0.0]]"), (RIGHT, MASK)])
def test_an_answer_that_runs_stays_the_students(run, answer, mask):
    assert said(run(STUB, CHECK, SHOW, answer, CHECK, SHOW).cells[-1]) == mask


def test_a_value_made_with_the_reference_is_not_passed_off_as_the_students(run):
    *_, stale, _, fresh = map(said, run(STUB, SHOW, RIGHT, LATER, SHOW, LATER).cells)
    assert "made with the reference's `causal_mask`" in stale
    assert "reference" not in fresh


def test_a_number_that_is_made_again_is_the_students(run):
    counts, tells = Demo("rows = len(causal_mask(2))"), Demo("print(rows)")
    assert said(run(STUB, counts, RIGHT, counts, tells).cells[-1]) == "2"


def test_only_the_unwritten_helper_of_an_answer_is_replaced(run):
    own = "def decoder_mask(ids, pad_id, dtype=None):\n    return causal_mask(2) + 7"
    checked = 'check("decoder_mask", decoder_mask, part="future")'
    demo = Demo("print(decoder_mask(None, 0).tolist())")
    note, values = said(run(STUB, own, checked, demo).cells[-1]).splitlines()
    assert "`causal_mask`" in note and "decoder_mask" not in note
    assert values == "[[7.0, -inf], [7.0, 7.0]]"


def test_an_explorer_gets_the_students_own_stub(run):
    shown = said(run(STUB, EXPLORE).cells[-1])
    assert "not attempted yet" in shown and "stands in here" not in shown


def test_the_students_own_cell_gets_their_own_answer(run):
    notebook = run(STUB, "assert causal_mask(3).ndim == 2", CRASHES, CHECK, "causal_mask(5)", "1")
    assert said(notebook.cells[1]) == "This cell needs `causal_mask`, which is not attempted yet."
    [(_, error)] = errors(notebook)
    assert error.ename == "AttributeError" and "Traceback" in "".join(error.traceback)
    assert ran_to_its_end(notebook)


def test_a_demo_that_crashes_shows_the_students_line(run):
    *_, crash, whole, later = map(said, run(CRASHES, SHOW, "%tb", LATER).cells)
    assert crash.splitlines()[:3] == [
        "This cell stopped in `causal_mask`, on line 2:",
        "    return torch.zeros(length).oops",
        "AttributeError: 'Tensor' object has no attribute 'oops'",
    ]
    assert "Traceback" in whole and "Traceback" not in crash
    assert later.startswith("This cell needs `mask` from a cell above") and "\n" not in later


def test_a_cell_run_before_those_above_it_says_what_to_run(run):
    assert "Run All Above" in said(run(LATER, unrun=[SHOW]).cells[0])


def test_a_check_says_when_the_last_edit_did_not_compile(run):
    checked = said(run(RIGHT, HEAD + "return (", CHECK).cells[-1])
    assert "the version that ran before" in checked and "passed" in checked


def test_an_interrupt_stops_run_all_with_one_line(run):
    notebook = run(STUB, Demo("causal_mask(2)\nraise KeyboardInterrupt"), LATER)
    assert said(notebook.cells[1]).splitlines()[-1].startswith("You stopped this cell.")
    assert not errors(notebook) and not notebook.cells[2].execution_count


@pytest.mark.parametrize("answer", [STUB, ZEROS])
def test_under_nbgrader_a_failed_check_is_an_error_and_nothing_stands_in(run, answer):
    [(_, error)] = errors(run(answer, CHECK, grading=True))
    assert error.ename == "CheckFailed"
    assert "stands in" not in said(run(answer, SHOW, grading=True).cells[-1])


def test_a_demo_is_known_by_its_id_whatever_it_holds():
    assert Cells([]).is_a_demo("print('changed')", "demo-0123456789")
    assert not Cells([]).is_a_demo("print('mine')", "4f0c1a52-7e0b-4c55-9d0e-2b1f6a3c8d77")
