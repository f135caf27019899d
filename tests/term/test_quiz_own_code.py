"""`quiz` on students' own code, which runs in the sandbox."""

# ruff: noqa: E501  (one submission a line)
import json
from dataclasses import asdict

import pytest

from autograder import questions
from autograder.notebooks import parse_notebook, read_notebook
from autograder.notebooks.asking import asking, question_from, shortened
from autograder.notebooks.plan import Request, plan_for
from course import material
from course.term import replaying
from course.term.quiz import own_code
from decoder_course.sandbox import Sandbox
from tests.support import classroom, quiz, term
from tests.support.classroom import FILE, LESSON, solution, starting_with
from tests.support.notebooks import cell, insert, untouched

CHOICE = [("decoder_mask", "trace"), ("causal_mask", "mistake"), ("padding_mask", "explain")]


def signed(name, *lines):
    """A right answer that nobody else has, which first runs these lines."""
    code = starting_with(name, *lines).replace("    ### END SOLUTION", "")
    return code.replace("future", "ahead") if name == "decoder_mask" else code


def only_in_the_quiz(statement):
    """An answer that passes its checks, and runs this statement when a question is asked of it."""
    helper = f"""import os, traceback
def trap():
    if any(frame.name == "ask_about" for frame in traceback.extract_stack()):
        {statement}"""
    notebook = classroom.solved(decoder_mask=signed("decoder_mask", "trap()"))
    return classroom.saved(insert(notebook, helper, after="setup"))


def test_each_student_gets_their_own_code_or_is_told_why_not(root, monkeypatch):
    monkeypatch.setattr(questions, "choose", lambda *_: CHOICE)
    own = signed("decoder_mask")
    needs_every_cell = classroom.solved(
        decoder_mask=own.replace("ids.size(1)", "ids.size(AXES[0])")
    )
    insert(needs_every_cell, "AXES = []", after="setup")
    insert(needs_every_cell, "AXES.append(1)", before="decoder_mask")
    cases = {
        "s1": (term.notebook(decoder_mask=own), ""),
        "s2": (classroom.saved(needs_every_cell), ""),
        "s3": (term.notebook(decoder_mask=own, causal_mask=classroom.slip("causal_mask")), ""),
        "s4": (term.notebook(decoder_mask=classroom.slip("decoder_mask")), own_code.WRONG),
        "s5": (term.notebook(decoder_mask=signed("decoder_mask", "while 1: pass")), own_code.NEVER_ENDS),
        "s6": (term.notebook(decoder_mask=signed("decoder_mask", *["ids = ids + 0"] * 40)), own_code.TOO_LONG),
        "s7": (only_in_the_quiz("while True: pass"), own_code.TOO_LONG),
        "s8": (only_in_the_quiz("os._exit(0)"), own_code.DID_NOT_RUN),
        "s9": (b"{", own_code.UNREADABLE),
        "s10": (term.notebook(decoder_mask=cell(untouched(LESSON), "decoder_mask").source), own_code.NOT_ATTEMPTED),
        "s11": (None, own_code.NO_WORK),
        "s12": (None, ""),
    }  # fmt: skip
    class_ = term.people(*(notebook for notebook, _ in cases.values()))
    root.enrol(class_)
    root.settings('roster = "roster.csv"', "quiz = 6")
    root.write("identities.csv", "work,student\ns1,s1\ns1,s12")  # a team
    work = {f"s{p.number}/{FILE}": p.files[FILE] for p in class_ if p.files}
    root.grade(root.write("hw1.zip", term.zipped(work)), "--seconds", 1)

    with monkeypatch.context() as patch:
        patch.setattr(replaying.Sandbox, "best", lambda *_: Sandbox())
        assert "No paper was made, because there is no sandbox" in quiz.make(root, status=1)
    quiz.make(root, "--spares", 0)
    papers = quiz.papers(root)
    assert {who: paper.items[0].why for who, paper in papers.items()} == {
        who: why for who, (_, why) in cases.items()
    }
    page = (root / quiz.FOLDER / "papers.html").read_text("utf-8")
    for who, (notebook, why) in cases.items():
        trace, mistake, explain = papers[who].items
        assert trace.is_own == ("ahead" in "".join(trace.code)) == (not why), who
        assert explain.is_own == (who == "s12" or notebook not in (None, b"{")), who
        assert not mistake.is_own and why in page
    assert len({paper.answers for paper in papers.values()}) == len(cases)

    root.grade(root.write("late.zip", term.zipped({f"s11/{FILE}": cases["s1"][0]})))
    assert "has changed since: s11. If nobody has sat" in quiz.make(root, "--spares", 0)
    assert quiz.papers(root) == papers
    assert (root / quiz.FOLDER / "papers.html").read_text("utf-8") == page
    assert "Replaced: 1." in quiz.make(root, "--spares", 0, "--remake")
    remade = quiz.papers(root)
    assert remade.pop("s11").items[0].is_own and remade.items() < papers.items()


def test_a_short_plan_has_only_the_cells_that_the_answer_needs():
    answer = starting_with("decoder_mask", "ids = same(ids)")
    notebook = classroom.solved(decoder_mask=answer)
    cells = ["import copy", "%time\ndef same(it): return copy.copy(it)", "ids = 1\nwhile ids: pass"]
    for source in cells:
        insert(notebook, source, before="decoder_mask")
    lesson = read_notebook(material.solution_path(LESSON))
    whole = plan_for(parse_notebook(classroom.saved(notebook)), lesson)
    plan = shortened(asking(whole, [], ["decoder_mask-future"], failed=["causal_mask"]))
    actions = [getattr(step.action, "grade_id", step.action) for step in plan.steps[1:]]
    assert actions == [solution("padding_mask"), *cells[:2], answer, "decoder_mask-future"]


@pytest.mark.parametrize(
    "forged",
    [
        {"code": ["x"] * 17},
        {"code": ["x" * 91]},
        {"code": []},
        {"code": "x"},
        {"given": [["x"]]},
        {"marked": [2]},
        {"marked": ["1"]},
        {"marked": [1] * 99},
        {"text": "x" * 501},
        {"answer": None},
        {"answer": " "},
        {"working": ["x"] * 101},
    ],
)
def test_what_comes_from_the_sandbox_is_checked(forged):
    request = Request("causal_mask", "trace", "")
    sound = questions.Question("causal_mask", "trace", ("x y",), (1,), (), "?", "1", (), True)
    fields = json.loads(json.dumps(asdict(sound)))
    assert question_from(fields | {"code": ["x\u202ey"], "kind": "other"}, request) == sound
    with pytest.raises(ValueError):
        question_from(fields | forged, request)
