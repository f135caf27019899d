"""What people do in notebooks. Each habit gives one answer of lesson 05 a value that it needs."""

# ruff: noqa: E501  (one habit a line)
import random
from dataclasses import dataclass, field

import nbformat
from nbformat.v4 import new_code_cell, new_notebook

from tests.support import classroom
from tests.support.classroom import ALL, FILE, saved
from tests.support.notebooks import cell, insert


@dataclass
class Habit:
    """In each text, `V` stands for a name of the habit's own. The answer needs `use` to be 1."""

    above: tuple = ()  # cells above the answer
    use: str = "V"
    below: tuple = ()  # cells between the answer and its tests
    last: tuple = ()  # cells at the end of the notebook
    files: dict = field(default_factory=dict)
    works: bool = True


ADD_TO_CLASS = "def add_to(cls):\n    return lambda f: setattr(cls, f.__name__, f)\nclass V: pass"
ANOTHER_NOTEBOOK = nbformat.writes(new_notebook(cells=[new_code_cell("V = 1", id="a")]))
HABITS = {
    "a constant": Habit(["V = 1"]),
    "a built-in rebound at the end": Habit(use="sorted([2, 1])[0]", last=["sorted, order = torch.tensor([3., 1.]).sort()"]),
    "a built-in rebound and deleted": Habit(["len = 3", "del len"], "len('a')"),
    "a module beside the notebook": Habit(["from V_helpers import V"], files={"V_helpers.py": "V = 1"}),
    "a package beside the notebook": Habit(["from V_tools.inner import V"], files={"V_tools/__init__.py": "", "V_tools/inner.py": "V = 1"}),
    "an import inside a function": Habit(["def V():\n    import V_late\n    return V_late.ONE"], "V()", files={"V_late.py": "ONE = 1"}),
    "a data file": Habit(["V = int(open('data/V.txt').read())"], files={"data/V.txt": "1"}),
    "writefile": Habit(["%%writefile V_made.py\nV = 1", "from V_made import V"]),
    "a shell command": Habit(["!echo V = 1 > V_echoed.py", "from V_echoed import V"]),
    "run": Habit(["%run V_script.py"], files={"V_script.py": "V = 1"}),
    "global": Habit(["V = 0", "def set_V():\n    global V\n    V = 1", "set_V()"]),
    "a dict that a function fills": Habit(["V = {}", "def fill_V(): V['one'] = 1", "fill_V()"], "V['one']"),
    "a method added later": Habit([ADD_TO_CLASS], "V().one()", ["@add_to(V)\ndef one(self): return 1"]),
    "a later cell that fails": Habit(["V = 1"], below=["V = torch.infinity"]),
    "await": Habit(["async def get_V(): return 1", "V = await get_V()"]),
    "the last output": Habit(["3 - 2", "V = _"]),
    "a demo's name": Habit(use="int(callable(softmax) and len(grid.__name__) > 0)"),
    "exec": Habit(["exec('V = 1')"]),
    "globals": Habit(["globals()['V'] = 1"]),
    "a star import": Habit(["from math import *"], "cos(0)"),
    "an import that may fail": Habit(["try:\n    from absent import V\nexcept ImportError:\n    V = 1"]),
    "time": Habit(["%%time\nV = 0", "%time V += 1"]),
    "capture": Habit(["%%capture\nV = 1\nprint(V)"]),
    "autoreload and matplotlib": Habit(["%load_ext autoreload\n%autoreload 2\n%matplotlib inline\nV = 1"]),
    "a cell that fails half way": Habit(["V = 1\n1 / 0\nV = 0"]),
    "an indented cell": Habit(["  V = 1"]),
    "postponed annotations": Habit(["from __future__ import annotations", "def V() -> Unknown: return 1"], "V()"),
    "a dataclass": Habit(["from dataclasses import dataclass\n@dataclass\nclass V:\n    one: int = 1"], "V().one"),
    "a helper below the answer": Habit(use="V()", below=["def V(): return 1"]),
    "a value changed at the end": Habit(["V = [1]"], "V[0]", last=["V.clear()\nV = None"]),
    "torch's settings": Habit(["torch.set_grad_enabled(False)\ntorch.manual_seed(3)\nV = 1"]),
    "another folder": Habit(["import os\nos.makedirs('V', exist_ok=True)\n%cd V\nV = 1\n%cd .."]),
    "a file named as our packages": Habit(["V = 1"], files=dict.fromkeys(["translator.py", "reference.py", "figures.py", "course.py", "autograder.py", "explorers.py"], "1 / 0")),
    "rounder products": Habit(["torch.set_float32_matmul_precision('medium')\nV = 1"]),
    "a nicer repr": Habit(["torch.Tensor.__repr__ = lambda self: 'a tensor'\nimport autograder, importlib\nimportlib.reload(autograder)\nV = 1"]),
    "another notebook": Habit(["%run 05_V.ipynb"], files={"05_V.ipynb": ANOTHER_NOTEBOOK}),
    "a thread": Habit(["import threading\nV = []\nt = threading.Thread(target=V.append, args=[1])\nt.start()\nt.join()"], "V[0]"),
    "a value rebound before the test": Habit(["V = 1"], below=["V = 0"], works=False),
    "a loop that rebinds": Habit(["V = 1", "for V in range(3): pass"], works=False),
    "a function that rebinds": Habit(["V = 1", "def spoil_V():\n    global V\n    V = 0", "spoil_V()"], works=False),
    "a list emptied before the test": Habit(["V = [1]"], "V[0]", ["V.pop()"], works=False),
    "a deleted name": Habit(["V = 1", "del V"], works=False),
    "a missing module": Habit(["from absent import V"], works=False),
    "a value that is right too late": Habit(["V = 0"], last=["V = 1"], works=False),
    "a syntax error": Habit(["V = 0", "V = 1\nV = ("], works=False),
}  # fmt: skip

# It calls no other answer, so that each habit decides the marks of one exercise alone.
DECODER_MASK = """def decoder_mask(ids, pad_id, dtype=torch.float32):
    ### BEGIN SOLUTION
    time = torch.arange(ids.size(1), device=ids.device)
    blocked = (time[:, None] < time) | (ids == pad_id)[:, None, None, :]
    return torch.zeros_like(blocked, dtype=dtype).masked_fill(blocked, -math.inf)"""


def with_habits(habits):
    """The files of a student who has these habits, given as a list for each exercise."""
    notebook, files = classroom.solved(decoder_mask=DECODER_MASK), {}
    for exercise, names in habits.items():
        for number, name in enumerate(names):
            habit, own = HABITS[name], f"{exercise}_{number}"
            for source in habit.above:
                insert(notebook, source.replace("V", own), before=exercise)
            for source in reversed(habit.below):
                insert(notebook, source.replace("V", own), after=exercise)
            for source in habit.last:
                insert(notebook, source.replace("V", own))
            answer, marker = cell(notebook, exercise), "    ### BEGIN SOLUTION\n"
            needs = f"    assert {habit.use.replace('V', own)} == 1\n"
            answer.source = answer.source.replace(marker, marker + needs)
            files |= {k.replace("V", own): v.replace("V", own).encode() for k, v in habit.files.items()}  # fmt: skip
    return files | {FILE: saved(notebook)}


def table():
    """Every habit once, one for each exercise of a notebook."""
    names = list(HABITS)
    rows = (names[start : start + len(ALL)] for start in range(0, len(names), len(ALL)))
    return [{exercise: [name] for exercise, name in zip(ALL, row, strict=False)} for row in rows]


def mix(seed, names=tuple(HABITS)):
    rng = random.Random(seed)
    return {exercise: rng.sample(names, 4) for exercise in ALL}
