"""Rebuild a piece of the reference on top of other pieces, such as the student's."""

import inspect
from collections.abc import Iterable, Mapping
from types import CellType, FunctionType
from typing import Any


def rebind(piece: Any, names: Mapping[str, Any]) -> Any:
    """A copy of a function or class that looks in `names` before its own module.

    The copy shares the original's code objects, so the checker still knows it as the reference.
    """
    if isinstance(piece, FunctionType):
        return _rebind_function(piece, names, piece.__closure__)
    own_class = CellType()  # what `super()` reads in a method
    members = {k: v for k, v in vars(piece).items() if k not in ("__dict__", "__weakref__")}
    for name, member in members.items():
        if isinstance(member, FunctionType):
            cells = zip(member.__code__.co_freevars, member.__closure__ or (), strict=True)
            closure = tuple(own_class if free == "__class__" else cell for free, cell in cells)
            members[name] = _rebind_function(member, names, closure)
    own_class.cell_contents = type(piece)(piece.__name__, piece.__bases__, members)
    return own_class.cell_contents


def functions_of(piece: Any) -> Iterable[FunctionType]:
    """A function itself, or the methods of a class."""
    members = vars(piece).values() if isinstance(piece, type) else [piece]
    inner = (inspect.unwrap(member) for member in members if isinstance(member, FunctionType))
    return [function for function in inner if isinstance(function, FunctionType)]


def _rebind_function(
    function: FunctionType, names: Mapping[str, Any], closure: tuple[CellType, ...] | None
) -> FunctionType:
    scope = {**function.__globals__, **names}
    copy = FunctionType(function.__code__, scope, None, function.__defaults__, closure)
    copy.__kwdefaults__ = function.__kwdefaults__
    copy.__annotations__ = function.__annotations__
    return copy
