"""Corpora, tokenisers, the training run, checkpoints and the tuned path.

>>> import translator
>>> translator.load("hindi").translate(["We are friends"])
['hum dost hain']
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from translator.doubts import doubt
    from translator.practice import PhrasebookData
    from translator.translating import Translator, load

__all__ = ["PhrasebookData", "Translator", "doubt", "load"]

_HOMES = {
    "PhrasebookData": "practice",
    "Translator": "translating",
    "doubt": "doubts",
    "load": "translating",
}


def __getattr__(name: str) -> Any:
    """Import torch only when a model is asked for."""
    if name not in _HOMES:
        raise AttributeError(f"module 'translator' has no attribute {name!r}")
    return getattr(importlib.import_module(f"translator.{_HOMES[name]}"), name)
