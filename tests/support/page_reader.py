"""Answers a quiz question from its printed words alone, with none of the code that made it."""

import ast
import collections
import itertools
import math
import re
import textwrap
import unicodedata
from types import SimpleNamespace

import torch

KNOWN = {
    **{"torch": torch, "nn": torch.nn, "F": torch.nn.functional, "Tensor": torch.Tensor},
    **{"math": math, "inf": math.inf, "unicodedata": unicodedata},
    **{
        "collections": collections,
        **{name: getattr(collections, name) for name in collections.__all__},
    },
    **{"itertools": itertools, **vars(itertools)},
}
DTYPES = {"float": "float32", "int": "int64", "bool": "bool"}


def answer_by_running(question):
    """What the text asks for, as plain numbers, lists and strings."""
    text, scope = question.text, _scope(question)
    first = int(re.search(r"just before line (\d+)", text)[1])
    if run := re.search(r"Run lines? (\d+)(?: (?:to|and) (\d+))?", text):
        assert int(run[1]) == first
        lines = textwrap.dedent("\n".join(question.code[first - 1 : int(run[2] or first)]))
        exec(re.sub(r"(?m)^return\b", "result =", lines), scope)
    if named := re.search(r"Let `result` be `(.*?)` in line", text):
        scope["result"] = eval(named[1], scope)
    asked = re.search(r"What is (the shape of )?(?:`(.*?)`|the returned value)", text)
    value = eval(asked[2] or "result", scope)
    return _plain(value.shape if asked[1] else value)


def agrees(question):
    """Whether that is the key, in its nesting too."""
    return _close(answer_by_running(question), _plain(eval(question.answer, {"inf": math.inf})))


def _scope(question):
    scope = {**KNOWN, "self": SimpleNamespace()}
    given = re.sub(
        r"(?m): (\w+) tensor of shape (\(.*?\))",
        lambda found: f" = torch.zeros({found[2]}, dtype=torch.{DTYPES[found[1]]})",
        "\n".join(question.given),
    )
    statements = ast.parse(given.replace("tensor(", "torch.tensor(")).body
    for statement in sorted(statements, key=lambda s: "[f0" in ast.unparse(s)):
        *owners, name = ast.unparse(statement.targets[0]).split(".")
        names = scope
        for owner in owners:
            names = vars(names.setdefault(owner, SimpleNamespace()))
        names[name] = eval(ast.unparse(statement.value), scope)
    for helper in re.split(r"(?m)^(?=def )", "\n".join(question.code))[2:]:
        exec(helper, scope)
    return scope


def _plain(value):
    if isinstance(value, torch.Tensor):
        return value.tolist()
    if isinstance(value, dict):
        return _plain(list(value.items()))
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value


def _close(one, other):
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_close, one, other))
    if isinstance(one, float) and isinstance(other, int | float):
        return math.isclose(one, other, rel_tol=1e-6)
    return one == other
