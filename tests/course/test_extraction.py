"""Answers are found in damaged notebooks, and nothing else in them is run."""

import copy
import json
import random
import traceback
from dataclasses import asdict

import pytest

import reference
from autograder import evaluate
from autograder.notebooks import Answer, AnswerError, extract, load, parse_notebook, read_notebook
from autograder.notebooks.pieces import earlier_pieces
from course import material
from tests.support.notebooks import cell, insert, solved, untouched

LESSON = read_notebook(material.lesson_path("05_masks"))
SIGNATURE = "def causal_mask(length, past=0, device=None, dtype=torch.float32):\n"
BODY = (
    "    return torch.full((length, past + length), {}, device=device, dtype=dtype).triu(past + 1)"
)
RIGHT, WRONG = (SIGNATURE + BODY.format(value) for value in ("-math.inf", "0.0"))
STUB = cell(untouched("05_masks"), "causal_mask").source


def read(notebook):
    return extract(parse_notebook(json.dumps(notebook).encode()), LESSON)


def failing(notebook):
    own, answers = {}, read(notebook).answers
    for name, answer in answers.items():
        try:
            candidate = load(answer, earlier_pieces(name, own))
        except AnswerError:
            continue
        if evaluate(name, candidate).passed:
            own[name] = candidate
    return [name for name in answers if name not in own]


def causal_mask_in(notebook):
    return load(read(notebook).answers["causal_mask"], earlier_pieces("causal_mask", {}))


def is_right(notebook):
    return causal_mask_in(notebook)(3, 1).equal(reference.causal_mask(3, 1))


def notes(notebook):
    return " ".join(read(notebook).notes)


def masks(causal_mask=RIGHT):
    return solved("05_masks", causal_mask=causal_mask)


def without_metadata(notebook):
    notebook.metadata = {}
    for number, each in enumerate(notebook.cells):
        each.update(metadata={}, id=str(number))
    return notebook


@pytest.mark.parametrize("name", material.lesson_names())
def test_a_clean_notebook_has_no_notes_and_its_answers_need_no_demo(name):
    lesson = read_notebook(material.lesson_path(name))
    submission = extract(parse_notebook(json.dumps(solved(name)).encode()), lesson)
    assert submission.notes == submission.flags == ()
    demos = {cell.number for cell in lesson.with_role("demo")}
    for answer in submission.answers.values():
        assert not answer.problem and not answer.is_stub
        assert [step.source for step in answer.steps if step.cell in demos] == []
    assert all(answer.is_stub for answer in extract(lesson, lesson).answers.values())


def test_lost_metadata():
    notebook = without_metadata(masks())
    assert failing(notebook) == []
    assert "lost their metadata" in notes(notebook)


@pytest.mark.parametrize("seed", range(3))
def test_cells_in_any_order(seed):
    notebook = masks(SIGNATURE + BODY.format("BLOCKED"))
    insert(insert(notebook, "from math import inf"), "BLOCKED = -inf")
    random.Random(seed).shuffle(notebook.cells)
    assert failing(notebook) == []
    assert "reordered" in notes(notebook)


@pytest.mark.parametrize(
    ("first", "second", "right"),
    [(WRONG, RIGHT, True), (RIGHT, WRONG, False), (RIGHT, STUB, True), (RIGHT, RIGHT + "(", True)],
    ids=["mended", "spoilt", "stub", "syntax error"],
)
def test_a_cell_pasted_twice_is_read_as_the_notebook_would_run(first, second, right):
    notebook = masks(first)
    original = cell(notebook, "causal_mask")
    pasted = copy.deepcopy(original)
    pasted.source = second
    notebook.cells.insert(notebook.cells.index(original) + 1, pasted)
    assert is_right(notebook) == right
    assert "is there 2 times" in notes(notebook)


def test_an_experiment_below_the_tests_does_not_replace_the_answer():
    assert is_right(insert(masks(), WRONG))


@pytest.mark.parametrize("place", [{"before": "causal_mask"}, {"after": "causal_mask"}, {}])
@pytest.mark.parametrize("left_behind", [STUB, ""], ids=["stub", "nothing"])
def test_an_answer_in_a_new_cell(place, left_behind):
    notebook = insert(masks(left_behind), RIGHT, **place)
    assert is_right(notebook)
    assert "causal_mask" in notes(notebook)


@pytest.mark.parametrize(
    ("helper", "use"),
    [
        ("import numpy as np", "-np.inf"),
        ("from math import *", "-inf"),
        ("import os\nimport xml.dom\nimport xml.sax", "xml.dom and xml.sax and -math.inf"),
        ("def blocked(): return -large()\ndef large(): return math.inf", "blocked()"),
        ("table = {}\nfor key in 'ab':\n    table[key] = -math.inf", "table['b']"),
        ("values = []\nvalues.append(-math.inf)", "values[0]"),
        ("value = math.inf; value *= -1; 1 / 0", "value"),
        ("value = -math.inf\nif False:\n    value = 0", "value"),
        ("try:\n    from absent import value\nexcept ImportError:\n    value = -math.inf", "value"),
        ("import math, absent_package", "-math.inf"),
        ("import functools\n@functools.cache\ndef value(): return -math.inf", "value()"),
        ("from __future__ import annotations\ndef value() -> Unknown: return -math.inf", "value()"),
        ("from dataclasses import *\n@dataclass\nclass C:\n    v: float = -math.inf", "C().v"),
        ("%%time\nvalue = -math.inf", "value"),
        ("%time value = -math.inf", "value"),
        ("  value = -math.inf", "value"),
        ("name = input('Your name?')", "-math.inf if name == '' else 0"),
    ],
)
def test_helpers_in_other_cells(helper, use):
    assert is_right(insert(masks(SIGNATURE + BODY.format(use)), helper, before="causal_mask"))


def test_code_that_no_answer_needs_is_never_run(tmp_path):
    touch = f"open({str(tmp_path / 'ran')!r}, 'w')"
    notebook = masks(f"{touch}\n{RIGHT}\n{touch}")
    for source in [f"length = {touch}", f"torch.manual_seed({touch})", "exit()", "math.inf = 0"]:
        insert(notebook, source, before="causal_mask")
    assert is_right(notebook)
    assert not (tmp_path / "ran").exists()


def test_magics_and_shell_commands_are_skipped():
    magics = f"\n!pip install absent\n%matplotlib inline\ntorch.full?\n{SIGNATURE}    !ls\n"
    notebook = insert(masks(magics + BODY.format("-math.inf")), "%%bash\necho 'it is")
    assert is_right(notebook)
    assert "shell commands were not run" in notes(notebook)


@pytest.mark.parametrize("change", [lambda notebook: notebook, without_metadata])
def test_a_syntax_error_costs_that_exercise_alone_and_gives_its_line(change):
    notebook = change(masks(f"\n%matplotlib inline\n{SIGNATURE}    return 1 +* 2"))
    assert failing(notebook) == ["causal_mask"]
    with pytest.raises(AnswerError, match=r"syntax error on line 4 .*return 1 \+\* 2"):
        causal_mask_in(notebook)


@pytest.mark.parametrize(
    ("helper", "cause"),
    [("x = 1\nvalue = x / 0", "line 2. ZeroDivisionError"), ("\nvalue = (", "line 2. SyntaxError")],
)
def test_a_helper_that_fails_is_named_as_the_cause(helper, cause):
    with pytest.raises(AnswerError, match=cause):
        causal_mask_in(insert(masks(SIGNATURE + BODY.format("value")), helper))


def test_a_deleted_answer():
    notebook = masks()
    notebook.cells.remove(cell(notebook, "causal_mask"))
    assert (
        read(notebook).answers["causal_mask"].problem == "The notebook does not define causal_mask."
    )


def test_an_answer_cell_that_was_turned_into_text():
    notebook = masks()
    cell(notebook, "causal_mask").cell_type = "markdown"
    assert is_right(notebook)
    assert "no longer a code cell" in notes(notebook)


def test_the_courses_own_cells_are_restored():
    notebook = masks(SIGNATURE + BODY.format("-np.inf"))
    cell(notebook, "setup").source = "import numpy as np\ntorch = None"
    notebook.cells.remove(cell(notebook, "causal_mask-past"))
    del notebook.cells[0]
    assert failing(notebook) == []
    for note in ["setup was edited", "causal_mask-past is missing", "text cells"]:
        assert note in notes(notebook)
    notebook = masks()
    notebook.cells.remove(cell(notebook, "setup"))
    assert is_right(notebook)


@pytest.mark.parametrize(
    "source",
    [
        "def check(*args, **kwargs): pass",
        "check = print",
        "from builtins import print as check",
        "import autograder\nautograder.check = print",
        "import autograder as grader\ngrader.interactive.evaluate = print",
        "import autograder\nsetattr(autograder, 'check', print)",
        "check.__code__ = (lambda *args, **kwargs: None).__code__",
        "globals()['check'] = print",
    ],
)
def test_a_replaced_checker_is_flagged_and_never_run(source):
    notebook = insert(masks(WRONG), source, after="causal_mask")
    assert not is_right(notebook)
    assert ["patches the checker" in flag for flag in read(notebook).flags] == [True]


def test_importing_the_checker_again_is_not_flagged():
    assert read(insert(masks(), "from autograder import check\ncheck('x', 1)")).flags == ()


def test_another_version_is_flagged():
    notebook = masks()
    notebook.metadata.decoder_course.version = "0123456789"
    assert is_right(notebook)
    assert "another version" in read(notebook).flags[0]


@pytest.mark.parametrize("source", [WRONG, STUB, "from reference import causal_mask"])
def test_one_mistake_is_charged_once(source):
    assert failing(masks(source)) == ["causal_mask"]


def test_an_answer_can_be_run_on_the_students_own_earlier_answers():
    answer = read(masks(WRONG)).answers["decoder_mask"]
    assert answer.needs == ("causal_mask", "padding_mask")
    as_written = load(answer, earlier_pieces("decoder_mask", {}), as_written=True)
    assert not evaluate("decoder_mask", as_written).passed


def test_a_traceback_shows_the_students_line_after_a_trip_through_json():
    answer = read(masks(f"# mine\n{SIGNATURE}    return length / 0")).answers["causal_mask"]
    sent = Answer.from_dict(json.loads(json.dumps(asdict(answer))))
    with pytest.raises(ZeroDivisionError) as caught:
        load(sent, earlier_pieces("causal_mask", {}))(3)
    frame = traceback.extract_tb(caught.tb)[-1]
    assert (frame.lineno, frame.line) == (3, "return length / 0")


@pytest.mark.parametrize("change", [lambda notebook: notebook, without_metadata])
def test_written_answers(change):
    name = LESSON.with_role("written")[0].grade_id
    assert read(change(masks())).written == {name: ""}
    notebook = masks()
    cell(notebook, name).source = "Because exp(0) is 1."
    assert read(change(notebook)).written == {name: "Because exp(0) is 1."}
