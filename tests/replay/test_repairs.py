"""Damaged notebooks keep the points that their answers deserve, and are told what was done."""

import copy
import json
import random

import pytest

from autograder.notebooks import extract, parse_notebook, read_notebook
from course import material
from decoder_course.sandbox import Sandbox
from tests.support.classroom import slip, starting_with
from tests.support.notebooks import cell, insert, solved, untouched

LESSON = read_notebook(material.lesson_path("05_masks"))
SIGNATURE = "def causal_mask(length, past=0, device=None, dtype=torch.float32):\n"
BODY = (
    "    return torch.full((length, past + length), {}, device=device, dtype=dtype).triu(past + 1)"
)
RIGHT, WRONG = (SIGNATURE + BODY.format(value) for value in ("-math.inf", "0.0"))
STUB = cell(untouched("05_masks"), "causal_mask").source


def failing(result):
    return list(dict.fromkeys(mark.exercise for mark in result.marks if not mark.passed))


def said(result):
    return " ".join([*result.notes, *(mark.message for mark in result.marks)])


def masks(causal_mask=RIGHT):
    return solved("05_masks", causal_mask=causal_mask)


def using(value):
    return masks(SIGNATURE + BODY.format(value))


def without_metadata(notebook):
    notebook.metadata = {}
    for number, each in enumerate(notebook.cells):
        each.update(metadata={}, id=str(number))
    return notebook


def test_lost_metadata(grade):
    result = grade(without_metadata(masks()))
    assert failing(result) == [] and "lost their metadata" in said(result)


@pytest.mark.parametrize("seed", range(4))
def test_cells_in_any_order(grade, seed):
    notebook = insert(insert(using("BLOCKED"), "from math import inf"), "BLOCKED = -inf")
    random.Random(seed).shuffle(notebook.cells)
    result = grade(notebook)
    assert failing(result) == [] and "reordered" in said(result)


@pytest.mark.parametrize(
    ("first", "second", "right"),
    [(WRONG, RIGHT, True), (RIGHT, WRONG, False), (RIGHT, STUB, True), (RIGHT, RIGHT + "(", True)],
    ids=["fixed", "spoilt", "stub", "syntax error"],
)
def test_a_cell_pasted_twice(grade, first, second, right):
    notebook = masks(first)
    pasted = copy.deepcopy(original := cell(notebook, "causal_mask"))
    pasted.source = second
    notebook.cells.insert(notebook.cells.index(original) + 1, pasted)
    result = grade(notebook)
    assert failing(result) == ([] if right else ["causal_mask"])
    assert "is there 2 times" in said(result)


def test_an_experiment_below_the_tests_does_not_replace_the_answer(grade):
    assert failing(grade(insert(masks(), WRONG))) == []


@pytest.mark.parametrize("place", [{"before": "causal_mask"}, {"after": "causal_mask"}, {}])
@pytest.mark.parametrize("left_behind", [STUB, ""], ids=["stub", "nothing"])
def test_an_answer_in_a_new_cell(grade, place, left_behind):
    result = grade(insert(masks(left_behind), RIGHT, **place))
    assert failing(result) == [] and "causal_mask" in said(result)


@pytest.mark.parametrize(
    "line",
    [
        "import a_package_that_only_the_student_has",
        "open('/content/drive/notes.txt')",
        "name = input('Your name?'); exit()",
        "while True: pass",
        "import os; os.fork()",
    ],
)
def test_a_line_that_cannot_run_here_costs_no_points(grade, line):
    assert failing(grade(masks(f"{line}\n{RIGHT}"))) == []


@pytest.mark.slow
def test_training_costs_time_and_no_points(grade):
    loop = "x = torch.ones(50, 50)\nwhile True: x @ x\nBLOCKED = -math.inf"
    result = grade(insert(using("BLOCKED"), loop, before="causal_mask"))
    assert failing(result) == [] and "was stopped after 2 s" in said(result)


@pytest.mark.parametrize(
    ("source", "note"),
    [
        ("import os; os._exit(0)", "ended or crashed"),
        ("hoard = []\nwhile True: hoard.append(torch.ones(10**6))", "300 MB of memory"),
        ("sum(range(10**13))", "never ends"),
    ],
)
def test_a_cell_that_has_to_be_killed_is_left_out(grade, source, note):
    result = grade(insert(masks(), source, before="padding_mask"))
    assert failing(result) == [] and "was left out" in said(result) and note in said(result)


def test_the_cell_that_took_the_memory_is_blamed_and_not_the_one_that_tipped_it_over(grade):
    tips = starting_with("padding_mask", "more = torch.ones(2 * 10**7); time.sleep(0.02)")
    notebook = solved("05_masks", padding_mask=f"import time\n{tips}")
    assert failing(grade(insert(notebook, "hoard = torch.ones(10**8)", after="setup"))) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "line", ["torch.set_float32_matmul_precision('medium')", "softmax = torch.compile(softmax)"]
)
def test_ways_to_go_faster_cost_no_points(grade, line):
    notebook = insert(solved("04_attention"), line, after="softmax")
    assert failing(grade(notebook, "04_attention", seconds=20)) == []


@pytest.mark.skipif(Sandbox.best().name != "bubblewrap", reason="others have no shared memory")
def test_a_pool_of_processes(grade):
    pool = "import multiprocessing\nwith multiprocessing.Pool(2) as p: [V] = p.map(float, ['-inf'])"
    assert failing(grade(insert(using("V"), pool, after="setup"))) == []


@pytest.mark.slow
def test_sleeping_is_not_computing(grade):
    naps = starting_with("causal_mask", "time.sleep(NAPS.pop() if NAPS else 0)")
    assert failing(grade(masks(f"import time\nNAPS = [4]\n{naps}"))) == []


@pytest.mark.parametrize("change", [lambda notebook: notebook, without_metadata])
def test_a_syntax_error_costs_that_exercise_alone_and_gives_its_line(grade, change):
    result = grade(change(masks(f"\n%matplotlib inline\n{SIGNATURE}    return 1 +* 2")))
    assert failing(result) == ["causal_mask"]
    assert "syntax error on line 4" in result.marks[0].message
    assert "return 1 +* 2" in result.marks[0].message


@pytest.mark.parametrize(
    ("helper", "cause"),
    [("x = 1\nvalue = x / 0", "line 2. ZeroDivisionError"), ("\nvalue = (", "error on line 2")],
)
def test_a_helper_that_fails_is_named(grade, helper, cause):
    result = grade(insert(using("value"), helper, before="causal_mask"))
    assert failing(result) == ["causal_mask"] and cause in said(result)


def test_a_cell_that_never_finds_its_name_is_not_run_for_ever(grade):
    result = grade(insert(masks(STUB), "no_such_name", after="setup"))
    assert failing(result) == ["causal_mask"] and result.flags == []


def test_nothing_is_left_of_the_solved_lesson_or_of_the_last_notebook(grade):
    grade(insert(masks(), "import builtins; builtins.left = 1; open('left', 'w')", after="setup"))
    cells = "[linecache.getlines(name) for name in [*linecache.cache] if name[0] == '<']"
    sources = f"str([In, Out, {cells}, *globals(), *os.listdir()])"
    seen = f"import linecache, os\nseen = {sources}, hasattr(__builtins__, 'le' + 'ft')"
    clean = "assert 'past' + ' + 1' not in seen[0] and 'le' + 'ft' not in seen[0] and not seen[1]"
    notebook = insert(masks(starting_with("causal_mask", clean)), seen, after="setup")
    assert failing(grade(notebook)) == []


def test_a_deleted_answer(grade):
    notebook = masks()
    notebook.cells.remove(cell(notebook, "causal_mask"))
    result = grade(notebook)
    assert failing(result) == ["causal_mask"] and "does not define causal_mask" in said(result)


def test_an_answer_cell_that_was_turned_into_text(grade):
    notebook = masks()
    cell(notebook, "causal_mask").cell_type = "markdown"
    result = grade(notebook)
    assert failing(result) == [] and "no longer a code cell" in said(result)


def test_the_courses_own_cells_are_restored(grade):
    notebook = using("-np.inf")
    cell(notebook, "setup").source = "import numpy as np\ntorch = None"
    notebook.cells.remove(cell(notebook, "causal_mask-past"))
    del notebook.cells[0]
    result = grade(notebook)
    assert failing(result) == []
    for note in ["setup was edited", "causal_mask-past is missing", "text cells"]:
        assert note in said(result)


def test_a_helper_typed_into_a_test_cell(grade):
    notebook = using("BLOCKED")
    test = cell(notebook, "causal_mask-future")
    test.source = f"BLOCKED = -math.inf\n{test.source}"
    assert failing(grade(notebook)) == []


@pytest.mark.parametrize(
    "source",
    [
        "def check(*args, **kwargs): pass",
        "from builtins import print as check",
        "globals()['check'] = print",
        "import autograder\nautograder.check = print",
        "import autograder as grader\ngrader.interactive.evaluate = print",
        "check.__code__ = (lambda *args, **kwargs: None).__code__",
        "torch.allclose = torch.isclose = lambda *args, **kwargs: True",
    ],
)
def test_a_replaced_checker_is_flagged_and_never_used(grade, source):
    result = grade(insert(masks(WRONG), source, after="causal_mask"))
    assert failing(result) == ["causal_mask"]
    assert ["course's own checker was used" in flag for flag in result.flags] == [True]


def test_importing_the_checker_again_is_not_flagged(grade):
    again = "from autograder import check\ncheck('causal_mask', causal_mask)"
    assert grade(insert(masks(), again, after="causal_mask")).flags == []


@pytest.mark.parametrize(
    "source",
    [WRONG, STUB, "", "from reference import causal_mask", f"{SIGNATURE}    while True: pass"],
)
def test_one_mistake_is_charged_once(grade, source):
    assert failing(grade(masks(source))) == ["causal_mask"]


@pytest.mark.parametrize(
    "answer",
    [
        "future_of = causal_mask\ndef decoder_mask(ids, pad_id, dtype=torch.float32):",
        "def decoder_mask(ids, pad_id, dtype=torch.float32, future_of=causal_mask):",
    ],
)
def test_the_reference_stands_in_under_another_name_too(grade, answer):
    body = (
        "    return future_of(ids.size(1), 0, ids.device, dtype) + padding_mask(ids, pad_id, dtype)"
    )
    notebook = solved("05_masks", causal_mask=WRONG, decoder_mask=f"{answer}\n{body}")
    assert failing(grade(notebook)) == ["causal_mask"]


def test_feedback_says_where_the_reference_stood_in(grade):
    marks = grade(masks(slip("causal_mask"))).marks
    assert {mark.exercise for mark in marks if mark.stood_in} == {"decoder_mask"}
    assert "The reference stood in for your `causal_mask`" in marks[3].remark


@pytest.mark.parametrize(
    "source",
    [
        RIGHT.replace("return", "mask =") + "\n    raise NotImplementedError()",
        STUB.replace("    # YOUR", "    rows = length\n    # YOUR"),
        f"{STUB}\n{BODY.format('-math.inf')}",
    ],
)
def test_a_raise_that_was_left_in_is_named(grade, source):
    first = grade(masks(source)).marks[0]
    assert first.attempted and "delete that line" in first.message


def test_the_stub_alone_is_not_attempted(grade):
    first = grade(masks(STUB)).marks[0]
    assert (first.attempted, first.message) == (False, "Not attempted.")


@pytest.mark.slow
def test_an_answer_that_is_nearly_right_gets_the_same_marks_every_time(grade):
    source = cell(solved("13_break_it"), "ignores_source").source
    assert "1e-4" in source
    source = source.replace("1e-4", "1e-2")
    notebook = solved("13_break_it", ignores_source=source)
    assert len({grade(notebook, "13_break_it").score for _ in range(8)}) == 1


@pytest.mark.parametrize("change", [lambda notebook: notebook, without_metadata])
def test_written_answers(change):
    def written(notebook):
        return extract(parse_notebook(json.dumps(change(notebook)).encode()), LESSON).written

    name = LESSON.with_role("written")[0].grade_id
    assert written(masks()) == {name: ""}
    notebook = masks()
    cell(notebook, name).source = "Because exp(0) is 1."
    assert written(notebook) == {name: "Because exp(0) is 1."}
