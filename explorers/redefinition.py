"""Finding what a student's function or class is now, after its cell has been run again."""

import inspect
import sys
from collections.abc import Callable
from typing import Any

from torch import nn


def follow(piece: Any) -> Callable[[], Any]:
    """A function that gives whatever the piece's name stands for when it is called.

    A piece that its name does not stand for now, such as a lambda, stays as it is.
    """
    name = getattr(piece, "__name__", "")
    scopes = (_home(piece), vars(sys.modules["__main__"]))
    scope = next((scope for scope in scopes if scope.get(name) is piece), {})

    def latest() -> Any:
        found = scope.get(name)
        same_kind = callable(found) and isinstance(found, type) == isinstance(piece, type)
        return found if same_kind else piece

    return latest


def redefined_in(model: nn.Module) -> list[str]:
    """The names of a model's classes that have been defined again since it was built."""
    names = []
    for cls in dict.fromkeys(map(type, model.modules())):
        home = _home(cls)
        now = home.get(cls.__qualname__)
        if isinstance(now, type) and now is not cls and _home(now) is home:
            names.append(cls.__name__)
    return names


def _home(piece: Any) -> dict[str, Any]:
    """The globals in which a function, or a class's methods, were defined."""
    for member in vars(piece).values() if isinstance(piece, type) else [piece]:
        if inspect.isfunction(member) and inspect.isfunction(inner := inspect.unwrap(member)):
            return inner.__globals__
    return getattr(sys.modules.get(getattr(piece, "__module__", "")), "__dict__", {})
