"""Making wrong code out of right code, by small edits to its source."""

import inspect
import math
import textwrap
from collections.abc import Mapping
from functools import cache
from typing import Any

import torch

import reference

Edits = dict[str, str]


def edited(piece: Any, edits: Mapping[str, str], **names: Any) -> Any:
    """A function or class, compiled again with each `old` in its source replaced by `new`.

    It finds `names` in place of the functions that have those names.
    """
    scope = {**vars(reference), "math": math, "torch": torch, "nn": torch.nn}
    scope |= vars(inspect.getmodule(piece)) | _retyped_helpers(piece) | names
    exec(compile(apply_edits(source_of(piece), edits), "<edited>", "exec"), scope)
    return scope[piece.__name__]


@cache
def _retyped_helpers(piece: Any) -> dict[str, Any]:
    """Copies of the functions beside it that it calls, so that none counts as the reference."""
    beside = inspect.getmembers(inspect.getmodule(piece), inspect.isfunction)
    called = piece.__code__.co_names if inspect.isfunction(piece) else ()
    return {
        name: edited(helper, {})
        for name, helper in beside
        if name in called and helper.__module__ == piece.__module__ and helper is not piece
    }


def apply_edits(source: str, edits: Mapping[str, str]) -> str:
    for old, new in edits.items():
        if old not in source:
            raise ValueError(f"A mistake edits {old!r}, which is not in the reference's source.")
        source = source.replace(old, new)
    return source


@cache
def source_of(piece: Any) -> str:
    return textwrap.dedent(inspect.getsource(piece))
