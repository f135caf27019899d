"""Watching how many attention scores an answer holds at once, however it computes them."""

import weakref
from collections.abc import Callable
from typing import Any

from torch import Tensor
from torch.overrides import TorchFunctionMode

from autograder.checks.pretend_gpu import tensors_in

_SOURCES = "_computed_from"


class ScoreWatch(TorchFunctionMode):
    """Follows each tensor that is computed from both the queries and the keys."""

    def __init__(self, query: Tensor, key: Tensor) -> None:
        super().__init__()
        setattr(query, _SOURCES, {"query"})
        setattr(key, _SOURCES, {"key"})
        self._alive: weakref.WeakValueDictionary[int, Tensor] = weakref.WeakValueDictionary()
        self.longest_axis = self.most_numbers = 0

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        inputs = tensors_in([args, list((kwargs or {}).values())])
        sources = {source for tensor in inputs for source in getattr(tensor, _SOURCES, ())}
        is_assignment = getattr(func, "__name__", "") == "__setitem__"
        for tensor in tensors_in(args[0] if is_assignment else result):
            setattr(tensor, _SOURCES, sources)
            if len(sources) == 2:
                self._alive[id(tensor)] = tensor
                held = sum(each.numel() for each in self._alive.values())
                self.longest_axis = max([self.longest_axis, *tensor.shape])
                self.most_numbers = max(self.most_numbers, held)
        return result
