"""Every lesson gives a paper whose keys are true, whose questions fit, and whose answers differ."""

import dataclasses
import json
import linecache
import os
import re
import subprocess
import sys
from collections import defaultdict
from functools import cache

import pytest
import torch

from autograder import catalogue
from autograder.exercises import LESSONS
from autograder.questions import NoQuestion, ask, asking, choose
from autograder.questions.notation import is_right
from benchmarks import questions as benchmark
from tests.bank.labels import answers
from tests.support.page_reader import agrees


@cache
def paper(lesson):
    return {kind: exercise for exercise, kind in choose([lesson], "week 1")}


def typed(source, name):
    """A piece whose source is in linecache, as a notebook's is."""
    filename, scope = f"<cell {hash(source)}>", {"torch": torch, "__name__": "__main__"}
    linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
    exec(compile(source, filename, "exec"), scope)
    return scope[name]


def assert_fair(question):
    assert 0 < len(question.code) <= 16 and len(question.given) <= 8
    assert all(len(line) <= 90 for line in question.code + question.given)
    assert question.marked and all(1 <= line <= len(question.code) for line in question.marked)
    assert "\n" not in question.answer and question.working
    assert not any(re.search(r'  # |"""', line) for line in question.code)
    if question.kind != "explain":
        assert agrees(question), question
        assert is_right(question.answer, question.answer)
    if question.kind == "mistake":
        without_it = re.fullmatch(r"The answer would then be `(.*)`\.", question.working[-1])[1]
        assert not is_right(without_it, question.answer)


@pytest.mark.parametrize("lesson", LESSONS)
def test_a_lesson_gives_each_kind_and_its_keys_are_true(lesson):
    assert list(paper(lesson)) == ["trace", "mistake", "explain"]
    for kind, exercise in paper(lesson).items():
        assert catalogue.find(exercise).lesson == lesson
        assert_fair(question := ask(exercise, kind, "a student"))
        assert (question.exercise, question.kind, question.is_own) == (exercise, kind, False)


@pytest.mark.parametrize("lesson", LESSONS)
def test_thirty_students_get_thirty_keys(lesson):
    """Two keys differ if the traces do, so only the others are asked the mistake."""
    alike = defaultdict(list)
    for student in map(str, range(30)):
        question = ask(paper(lesson)["trace"], "trace", student)
        assert agrees(question), question
        alike[question.answer].append(student)
    assert len(alike) >= 15
    for students in (group for group in alike.values() if len(group) > 1):
        keys = {ask(paper(lesson)["mistake"], "mistake", student).answer for student in students}
        assert len(keys) == len(students)


def test_another_process_asks_the_same_whatever_was_asked_before():
    asked = [("build_vocab", "trace"), ("AddNorm", "mistake"), ("decode", "explain")]
    program = (
        "import dataclasses, json; from autograder.questions import ask, choose; "
        f"print(json.dumps([dataclasses.asdict(ask(*each, 'x')) for each in {asked}]))"
    )
    environment = {**os.environ, "PYTHONHASHSEED": "7"}
    printed = subprocess.check_output([sys.executable, "-c", program], env=environment)
    for each in asked:
        ask(*each, "y")
    here = [dataclasses.asdict(ask(*each, "x")) for each in asked]
    assert json.loads(printed) == json.loads(json.dumps(here))


def test_asking_leaves_the_random_state_alone():
    before = torch.get_rng_state()
    ask("FeedForward", "trace", "x")
    assert torch.get_rng_state().equal(before)


def test_right_answers_from_the_bank_are_asked_about():
    first = {answer.exercise: answer.piece for answer in reversed(answers()) if answer.is_right}
    own = []
    for lesson in list(LESSONS)[::2]:
        for kind in ("trace", "explain"):
            if piece := first.get(exercise := paper(lesson)[kind]):
                assert_fair(question := ask(exercise, kind, "x", piece))
                own.append(question.is_own)
    assert len(own) >= 20 and sum(own) >= 0.75 * len(own)


OWN = '''
def split_heads(x, n):
    """Gives (batch, heads, time, d_head)."""
    टुकड़े = x.chunk(n, dim=-1)  # each is (batch, time, d_head)
    print("here")
    return torch.stack(टुकड़े, dim=1)  # (batch, heads, time, d_head)
'''


def test_own_code_is_shown_without_what_would_give_the_answer_away(capsys):
    piece = typed(OWN, "split_heads")
    question = ask("split_heads", "trace", "x", piece)
    assert_fair(question)
    assert question.is_own and question.code[1] == "    टुकड़े = x.chunk(n, dim=-1)"
    assert "d_head" not in "".join(question.code)
    assert question == ask("split_heads", "trace", "x", piece)
    assert capsys.readouterr().out == ""
    assert ask("split_heads", "mistake", "x", piece) == ask("split_heads", "mistake", "x")


HEAD = "def split_heads(x, heads):\n"
UNUSABLE = {
    "too long": HEAD + "    x = x + 0\n" * 30 + "    return torch.stack(x.chunk(heads, -1), 1)\n",
    "too wide": HEAD + f"    return torch.stack(x.chunk(heads, -1), len('{'a' * 99}') - 98)\n",
    "crashes": HEAD + "    return x.reshape(7, 7, 7, 7, 7)\n",
    "exits": HEAD + "    raise SystemExit\n",
    "loops": HEAD + "    while True:\n        x = x + 0\n",
    "never ends inside one line": HEAD + "    return sum(0 for _ in iter(int, 1))\n",
    "a lambda": "split_heads = lambda x, heads: torch.stack(x.chunk(heads, -1), 1)\n",
    "no function": "split_heads = 3\n",
}


@pytest.mark.parametrize("source", UNUSABLE.values(), ids=UNUSABLE)
def test_the_reference_stands_in_for_code_that_cannot_be_used(source, monkeypatch):
    monkeypatch.setattr(asking, "TIME_LIMIT", 0.4)
    question = ask("split_heads", "trace", "x", typed(source, "split_heads"))
    assert question == ask("split_heads", "trace", "x") and not question.is_own


def test_a_paper_spreads_over_its_lessons_and_skips_what_it_is_told_to():
    lessons = ["00_tour", "01_tokens", "06_multi_head"]
    chosen = choose(lessons, "x", skip={"MultiHeadAttention", "split_heads"})
    assert sorted(catalogue.find(name).lesson for name, _ in chosen) == lessons
    assert "merge_heads" in dict(chosen)
    assert choose(["no such lesson"], "x") == []


def test_what_cannot_be_asked_says_so():
    with pytest.raises(NoQuestion, match="load_weights gives no question"):
        ask("load_weights", "trace", "x")
    with pytest.raises(ValueError, match="no kind of question 'essay'"):
        ask("softmax", "essay", "x")


@pytest.mark.parametrize(
    ("answer", "key", "verdict"),
    [
        ("2 x 3 × 4", "(2, 3, 4)", True),
        ("torch.Size([2,3,4])", "(2, 3, 4)", True),
        ("(2, 4, 3)", "(2, 3, 4)", False),
        ("(2, 3)", "(2, 3, 1)", False),
        ("tensor([[0., -inf], [0., 0.]])", "[[0, -inf], [0, 0]]", True),
        ("0 −∞; 0 0", "[[0, -inf], [0, 0]]", True),
        ("0 inf 0 0", "[[0, -inf], [0, 0]]", False),
        ("0.333, 2 / 3", "[1/3, 2/3]", True),
        ("0.3, 0.7", "[1/3, 2/3]", False),
        ("200", "201", False),
        ("T, false, 1", "[True, False, True]", True),
        ('hum "dost" ","', "['hum', 'dost', ',']", True),
        ("b: 1, a: 0", "{'a': 0, 'b': 1}", True),
        ("a: 1, b: 0", "{'a': 0, 'b': 1}", False),
        ("(b'a', b't')", "(b' a', b't')", False),
        ("encoder.layers.3.bias", "'encoder.layers.3.bias'", True),
        ("1/0", "5", False),
        ("", "5", False),
    ],
)
def test_a_typed_answer_is_judged_by_what_it_says(answer, key, verdict):
    assert is_right(answer, key) is verdict


def test_the_benchmark_keeps_the_key_apart_and_lists_differences(tmp_path, capsys):
    benchmark.main(["--out", str(tmp_path), "--count", "3"])
    assert (tmp_path / "questions.txt").read_text("utf-8").count("Suppose that") == 3
    first, _, third = (tmp_path / "key.txt").read_text("utf-8").splitlines()
    (tmp_path / "mine.txt").write_text(f"{first}\n2: no idea\n{third}\n", "utf-8")
    benchmark.main(["--out", str(tmp_path), "--score", str(tmp_path / "mine.txt")])
    assert capsys.readouterr().out.endswith("the reader no idea\n2 of 3 agree with the key.\n")
