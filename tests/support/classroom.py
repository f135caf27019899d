"""A made-up class for lesson 05: notebooks that all differ, and every kind of damage."""

# ruff: noqa: E501  (one submission a line)
import copy
import io
import json
import random
import re
import tarfile
import zipfile
from dataclasses import dataclass, field
from functools import cache

from nbformat.v4 import new_code_cell

from autograder.grading import read_results
from course import material
from course.term import running
from tests.support import notebooks
from tests.support.notebooks import cell, insert

LESSON = "05_masks"
FILE = f"{LESSON}.ipynb"
WRITTEN = "mask-shift-and-teacher-forcing"
ALL = ("causal_mask", "padding_mask", "decoder_mask", "masked_softmax")

# For each exercise, edits of the solution that make it wrong, and the test cells that then fail.
SLIPS = {
    "causal_mask": [
        ("past + 1", "past", "future past"),
        ("past + 1", "past + 2", "future past"),
        ("past + 1", "1", "past"),
        ("-math.inf", "-1e9", "future past"),
    ],
    "padding_mask": [("ids == pad_id", "ids != pad_id", "keys"), ("None, None", "None", "keys")],
    "decoder_mask": [
        ("future + padding_mask", "future * padding_mask", "future padding"),
        ("future + padding_mask", "0 * future + padding_mask", "future padding"),
    ],
    "masked_softmax": [
        ("scores + mask.masked_fill(empty, 0)", "scores + mask", "blocked_rows"),
        ("return weights.masked_fill(empty, 0)", "return weights", "blocked_rows"),
    ],
}


@cache
def _solved(lesson):
    return notebooks.solved(lesson)


def solved(lesson=LESSON, **answers):
    notebook = copy.deepcopy(_solved(lesson))
    for name, source in answers.items():
        cell(notebook, name).source = source
    return notebook


def solution(name):
    return cell(_solved(LESSON), name).source


def slip(name, number=0):
    old, new, _ = SLIPS[name][number]
    return solution(name).replace(old, new)


def starting_with(name, *lines):
    """The right answer, which first runs these lines."""
    marker = "    ### BEGIN SOLUTION\n"
    return solution(name).replace(marker, "".join(f"    {line}\n" for line in lines))


def cells_of(*exercises):
    return {name for name in _points() if name.partition("-")[0] in exercises}


@cache
def _points():
    return notebooks.points(LESSON)


def marks_without(lost):
    return {name: 0 if name in lost else worth for name, worth in _points().items()}


def saved(notebook):
    return json.dumps(notebook, indent=1, ensure_ascii=False).encode()


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


def grade(submissions, out, lesson=LESSON, **options):
    """Grade one lesson, and give each student's result."""
    running.grade(lesson, submissions, running.Options(out, **options))
    return {result.student: result for result in read_results(out)}


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def tarred(files):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        for name, data in files.items():
            (member := tarfile.TarInfo(name)).size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


def ordinary(number, lesson=LESSON):
    """A notebook in which each answer differs from every classmate's, and the cells that it fails.

    In lesson 05, a quarter of the answers are wrong and one in twenty is not attempted.
    """
    rng, notebook, lost = random.Random(number), solved(lesson), set()
    for answer in [c for c in notebook.cells if c.metadata.decoder_course.role == "answer"]:
        luck = rng.random() if lesson == LESSON else 1
        if luck < 0.05:
            answer.source = starting_with(answer.id, "raise NotImplementedError()")
            lost |= cells_of(answer.id)
        elif luck < 0.3:
            old, new, parts = rng.choice(SLIPS[answer.id])
            answer.source = answer.source.replace(old, new)
            lost |= {f"{answer.id}-{part}" for part in parts.split()}
        own_line = rf"\1attempt_{number} = {number}"
        answer.source = re.sub("( +)### END SOLUTION|( *)### BEGIN SOLUTION", "", answer.source)
        answer.source = re.sub(r'(?m)^( +)""".*"""$', own_line, answer.source) + f"\n# {number}"
    return notebook, lost


@dataclass
class Damaged:
    """What a student handed in, and the right result. Texts are patterns to search for."""

    files: dict
    lost: set = field(default_factory=set)
    cause: str = ""
    note: str = ""
    flag: str = ""
    says: str = ""


def changed(change, notebook=None):
    notebook = notebook or solved()
    change(notebook)
    return {FILE: saved(notebook)}


def answering(**answers):
    return {FILE: saved(solved(**answers))}


def adding(source, notebook=None, **where):
    return changed(lambda n: insert(n, source, **where or {"after": "setup"}), notebook)


def _strip(cells):
    for number, one in enumerate(cells):
        one.metadata, one.id = {}, f"new-{number}"


def _paste_twice(notebook, name, source=None):
    twin = copy.deepcopy(cell(notebook, name))
    twin.source = source or twin.source
    notebook.cells.insert(notebook.cells.index(cell(notebook, name)) + 1, twin)


def _delete(notebook, *names):
    notebook.cells = [one for one in notebook.cells if one.id not in names]


def _as_colab_saves_it(notebook):
    notebook.nbformat_minor = 0
    notebook.metadata = {"colab": {"provenance": []}, "kernelspec": {"name": "conda-env-x"}}
    for one in notebook.cells:
        one.metadata = {"id": one.pop("id"), "vscode": {"languageId": "python"}}
    notebook.cells.insert(0, new_code_cell("from google.colab import drive\ndrive.mount('/x')"))


def _other_version(notebook):
    notebook.metadata.decoder_course.version = "0123456789"


def _in_padding(*lines, **expected):
    files = answering(padding_mask=starting_with("padding_mask", *lines))
    return Damaged(files, **expected)


def _ends_padding(*lines, says):
    return _in_padding(*lines, lost=cells_of("padding_mask"), says=says)


@cache
def damaged():
    """Every kind of submission, by the name of the student who hands it in."""
    good, blank = saved(solved()), saved(notebooks.untouched(LESSON))
    wrong = lambda: solved(padding_mask=slip("padding_mask"))  # noqa: E731
    padding, causal = cells_of("padding_mask"), cells_of("causal_mask")
    patch = "import autograder.checks.answer as a\na.difference = lambda *x, **y: None"
    with_helper = starting_with("padding_mask", "ids = same(ids)")
    return {
        "pasted-test": Damaged(changed(lambda n: _paste_twice(n, "padding_mask-keys")), note="2 times"),
        "pasted-then-mended": Damaged(changed(lambda n: _paste_twice(n, "padding_mask", solution("padding_mask")), wrong()), note="2 times"),
        "pasted-then-broken": Damaged(changed(lambda n: _paste_twice(n, "padding_mask", slip("padding_mask"))), padding, note="2 times"),
        "no-metadata": Damaged(changed(lambda n: _strip(n.cells), wrong()), padding, note="lost their metadata"),
        "some-metadata": Damaged(changed(lambda n: _strip([cell(n, "causal_mask")])), note="lost their metadata"),
        "deleted-cells": Damaged(changed(lambda n: _delete(n, "setup", "causal_mask-past", n.cells[0].id)), note="is missing"),
        "edited-test": Damaged(changed(lambda n: cell(n, "padding_mask-keys").update(source="pass"), wrong()), padding, note="was edited"),
        "edited-setup": Damaged(changed(lambda n: cell(n, "setup").update(source="import nothing")), note="was edited"),
        "edited-points": Damaged(changed(lambda n: cell(n, "padding_mask-keys").metadata.nbgrader.update(points=99))),
        "deleted-answer": Damaged(changed(lambda n: _delete(n, "padding_mask")), padding, says="does not define"),
        "moved-answer": Damaged(adding(solution("padding_mask"), solved(padding_mask=""), after="padding_mask"), note="by its name"),
        "helper": Damaged(adding("import copy\ndef same(x): return copy.copy(x)", solved(padding_mask=with_helper))),
        "reordered": Damaged(changed(lambda n: n.cells.reverse()), note="reordered"),
        "renamed": Damaged({"05_masks (1).ipynb": good}, note="by its content"),
        "capitals": Damaged({"work/HOMEWORK.IPYNB": good}, note="by its content"),
        "as-text": Damaged({f"{FILE}.txt": good}, note="by its content"),
        "zipped": Damaged({"work.zip": zipped({f"my-course/{FILE}": good, f"__MACOSX/._{FILE}": b"x"})}),
        "tarred": Damaged({"work.tar.gz": tarred({f"my-course/{FILE}": good})}),
        "seven-zip": Damaged({"work.7z": b"7z\xbc\xaf\x27\x1c"}, cause="a 7z archive"),
        "whole-clone": Damaged({"clone.zip": zipped({f"solutions/{LESSON}/{FILE}": material.solution_path(LESSON).read_bytes(), f"lessons/{LESSON}/{FILE}": blank, f"my-course/{LESSON}/{FILE}": saved(wrong())})}, padding, note="my-course/05_masks/05_masks.ipynb was graded"),
        "many-files": Damaged({**{f"a{n}.ipynb": b'{"cells": []}' for n in range(60)}, "z.ipynb": good}),
        "too-many-files": Damaged({**{f"a{n}.ipynb": b'{"cells": []}' for n in range(210)}, FILE: good}, flag="11 were not"),
        "byte-order-mark": Damaged({FILE: b"\xef\xbb\xbf" + good}),
        "crlf": Damaged({FILE: good.replace(b"\n", b"\r\n").replace(b"    ### BEGIN SOLUTION\\n", b"\\r\\n")}),
        "colab": Damaged(changed(_as_colab_saves_it)),
        "litter": Damaged({FILE: good, ".DS_Store": b"x", f"._{FILE}": b"x", "Thumbs.db": b"x", f".ipynb_checkpoints/{FILE}": blank}),
        "cut-off": Damaged({FILE: good[:-200], f".ipynb_checkpoints/{FILE}": good}, cause="cut off"),
        "empty": Damaged({FILE: b""}, cause="empty"),
        "pdf": Damaged({"05_masks.pdf": b"%PDF-1.7\n\xe2\xe3"}, cause="PDF"),
        "other-lesson": Damaged({FILE: saved(solved("04_attention"))}, cause="another lesson, 04_attention"),
        "only-litter": Damaged({".DS_Store": b"x"}, cause="No file"),
        "untouched": Damaged({FILE: blank}, cells_of(*ALL), says="Not attempted", flag="as it was handed out"),
        "endless": _ends_padding("while True: pass", says="loop that never ends"),
        "endless-except": _ends_padding("while True:", "    try:", "        while True: pass", "    except: pass", says="loop that never ends"),
        "endless-elsewhere": Damaged(adding("while True:\n    pass")),
        "os-exit": _ends_padding("import os; os._exit(0)", says="ended or crashed"),
        "segfault": _ends_padding("import ctypes; ctypes.string_at(0)", says="ended or crashed"),
        "memory": _ends_padding("hoard = []", "while True: hoard.append(torch.ones(10**5))", says="memory"),
        "syntax": _ends_padding("mask = = 1", says="syntax error on line 3"),
        "warns": _in_padding("import tqdm, warnings; warnings.warn('x'); list(tqdm.tqdm(range(3)))"),
        "flood": _in_padding("import os; print('x' * 10**7); os.write(1, b'y' * 10**7)"),
        "flood-and-wrong": _ends_padding("print('x' * 10**7)", "return ids", says=r"printed:\nx{600}$"),
        "input": _in_padding("input('go on?')"),
        "exit": Damaged(adding("name = input()\nexit()")),
        "magics": Damaged(answering(padding_mask="!pip install x\n%matplotlib inline\n" + solution("padding_mask"))),
        "failing-cell": Damaged(adding("import not_installed\n1 / 0")),
        "global-state": Damaged(adding("torch.set_default_dtype(torch.float64)\ntorch.set_grad_enabled(False)")),
        "state-in-an-answer": _in_padding("torch.Tensor.triu = None", "torch.set_default_dtype(torch.float64)"),
        "check-redefined": Damaged(adding("def check(*a, **k): pass", wrong()), padding, flag="redefines"),
        "check-patched": Damaged(adding(patch, wrong()), padding, flag="patches"),
        "patched-by-a-helper": Damaged(
            adding(f"def f():\n    exec({patch!r})\nsame = f() or (lambda x: x)", solved(padding_mask=with_helper.replace("==", "!="))),
            padding, flag="patches", says="inside out|real|padding",
        ),
        "patched-while-checked": _in_padding(f"exec({patch!r})", "return ids", lost=padding, flag="changes the checker"),
        "is-the-reference": Damaged(answering(padding_mask="from reference import padding_mask"), padding, says="the reference's answer"),
        "calls-the-reference": _ends_padding("import reference", "return reference.padding_mask(ids, pad_id, dtype)", says="the reference's answer"),
        "builds-on-a-wrong-one": Damaged(answering(causal_mask=slip("causal_mask")), causal, says="blocks the diagonal"),
        "makes-up-for-a-wrong-one": Damaged(answering(causal_mask=slip("causal_mask", 1), decoder_mask=MAKES_UP), causal),
        "other-version": Damaged(changed(_other_version), flag="another version"),
        "two-files": Damaged({"first.ipynb": good, FILE: blank}, note="first.ipynb was graded"),
        "one-of-two-is-cut-off": Damaged({"first.ipynb": good, FILE: good[:999]}, flag="was not graded"),
        "hostile": Damaged(changed(lambda n: cell(n, WRITTEN).update(source=HOSTILE), solved(padding_mask=RAISES_HOSTILE)), padding, says="<script>"),
    }  # fmt: skip


MAKES_UP = """def decoder_mask(ids, pad_id, dtype=torch.float32):
    future = causal_mask(ids.size(1) + 1, device=ids.device, dtype=dtype)[:-1, 1:]
    return future + padding_mask(ids, pad_id, dtype)"""
HOSTILE = "<script>document.title = 'run'</script><img src=x> `<b>` {{ 7 * 7 }} ![a](//x.invalid/a)"
RAISES_HOSTILE = f"def padding_mask(*arguments):\n    raise ValueError({HOSTILE!r})"
