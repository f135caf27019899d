"""Carrying a passing answer to later lessons by value, so that no old cell runs in their kernel.

`pack` runs in the replay. `unpack` is for the student's own kernel alone: a pickle can run code.
"""

import base64
import functools
import importlib.util
import io
import linecache
import os
import pickle
import sys
from collections.abc import Mapping
from types import ModuleType
from typing import Any

import cloudpickle

from autograder.linking import names_used, originals

CACHED = type(functools.cache(print))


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
            return super().reducer_override(value)

    modules, used = own_modules(), names_used(answer)
    for module in modules.values():
        cloudpickle.register_pickle_by_value(module)
    late = {n: module for n, module in modules.items() if f"import {n.partition('.')[0]}" in used}
    lines = {name: entry for name, entry in linecache.cache.items() if name.startswith("<cell")}
    try:
        Pickler(file := io.BytesIO()).dump((answer, late, lines))
    except Exception as error:
        return {"problem": f"it uses something that cannot be saved: {error}"}
    return {"pickle": base64.b64encode(file.getvalue()).decode()}


def unpack(packed: Mapping[str, str], pieces: Mapping[str, Any]) -> Any:
    """The answer, built on these pieces."""
    if "problem" in packed:
        raise pickle.PicklingError(packed["problem"])

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, name: str) -> Any:
            return pieces[name]

    answer, late, lines = Unpickler(io.BytesIO(base64.b64decode(packed["pickle"]))).load()
    linecache.cache.update(lines)  # for tracebacks
    # An import inside the answer happens when it is called, and from this lesson's folder.
    tops = {name.partition(".")[0] for name in late} - sys.modules.keys()
    absent = {name for name in tops if not importlib.util.find_spec(name)}
    sys.modules.update({n: module for n, module in late.items() if n.partition(".")[0] in absent})
    return answer
