"""Carrying a passing answer to later lessons by value, so that no old cell runs in their kernel.

`pack` runs in the replay. A pickle can run code, so `unpack` is only for a sandbox, and for the
student's own kernel.
"""

import base64
import functools
import io
import linecache
import marshal
import os
import pickle
import sys
from collections.abc import Mapping
from importlib.machinery import PathFinder
from pathlib import Path
from types import CodeType, ModuleType, SimpleNamespace
from typing import Any

import cloudpickle

from autograder.catalogue import exercises
from autograder.checks.answer import Answer
from autograder.checks.isolation import clean_state
from autograder.linking import Linked, names_used, originals

CACHED = type(functools.cache(print))

_carried: dict[str, bytes] = {}  # the source of each module that `unpack` has made importable


def own_modules() -> dict[str, ModuleType]:
    """The modules that were imported from the student's own files, which are under HOME."""
    home, modules = os.environ["HOME"], dict(sys.modules)
    files = {name: getattr(modules[name], "__dict__", {}).get("__file__") for name in modules}
    return {name: modules[name] for name in modules if str(files[name]).startswith(home)}


def pack(answer: Any, notebook: Mapping[str, Any], others: Mapping[str, Any]) -> dict[str, str]:
    """An answer with all that it uses, except other pieces: those go by name."""
    pieces = {"pieces": notebook.get("pieces", ...), **originals()}
    names = {id(piece): name for name, piece in [*pieces.items(), *others.items()]}

    class Pickler(cloudpickle.Pickler):
        def persistent_id(self, value: Any) -> str | None:
            return names.get(id(value))

        def reducer_override(self, value: Any) -> Any:
            if isinstance(value, CACHED) and value.__module__ in ("__main__", *modules):
                return functools.cache, (value.__wrapped__,)
            if isinstance(value, CodeType):  # cloudpickle would drop the name of its cell
                return marshal.loads, (marshal.dumps(value),)
            return super().reducer_override(value)

    modules, used = own_modules(), names_used(answer)
    for module in modules.values():
        cloudpickle.register_pickle_by_value(module)
    late = {n: module for n, module in modules.items() if f"import {n.partition('.')[0]}" in used}
    sources = {name: Path(str(module.__file__)).read_bytes() for name, module in late.items()}
    lines = {name: entry for name, entry in linecache.cache.items() if name.startswith("<cell")}
    try:
        Pickler(file := io.BytesIO()).dump((answer, late, sources, lines))
    except Exception as error:
        return {
            "problem": f"It uses an object that cannot be copied, such as an open file: {error}"
        }
    return {"pickle": base64.b64encode(file.getvalue()).decode()}


def unpack(packed: Mapping[str, str], pieces: Mapping[str, Any]) -> Any:
    """The answer, built on these pieces."""
    if "problem" in packed:
        raise pickle.PicklingError(packed["problem"])

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, name: str) -> Any:
            return pieces[name]

    answer, late, sources, lines = Unpickler(io.BytesIO(base64.b64decode(packed["pickle"]))).load()
    linecache.cache.update(lines)  # for tracebacks
    # An import inside a function happens when that is called, and so in the new lesson's folder.
    for name in [name for name in late if "." not in name]:
        if (here := _carried.get(name) or _source_here(name)) is None:
            _carried[name] = sources[name]
            sys.modules.update({n: late[n] for n in late if n.partition(".")[0] == name})
        elif here != sources[name]:
            raise ImportError(f"Two files are named {name}. Move its import out of the function")
    return answer


def _source_here(module: str) -> bytes | None:
    spec = PathFinder.find_spec(module)
    return Path(spec.origin).read_bytes() if spec and spec.origin else None


def try_out(name: str, packed: Mapping[str, str]) -> None:
    """Raise if an answer needs something of its notebook that did not come with it."""
    exercise, pieces = exercises()[name], Linked()
    pieces["pieces"] = SimpleNamespace(**pieces.library, grading=False)
    answer = Answer(unpack(packed, pieces), exercise, trusted=True)
    with clean_state():
        if failure := next(filter(None, map(answer.failure, exercise.cases())), None):
            raise ValueError(failure.outcome.stopped or "It gives other values there")
