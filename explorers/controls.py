"""An explorer's controls. Each knows its allowed values, and describes itself to the browser."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

LONGEST_TEXT = 200


@dataclass
class Choice:
    """One of a few values, each with the words that a person sees. Many make a menu."""

    name: str
    label: str
    options: Mapping[Any, str]
    menu: bool = False

    def checked(self, value: Any) -> Any:
        if value not in self.options:
            allowed = ", ".join(map(repr, self.options))
            raise ValueError(f"{self.name} is one of {allowed}, not {value!r}.")
        return value

    def describe(self, value: Any) -> dict[str, Any]:
        kind = "menu" if self.menu else "choice"
        return {"kind": kind, "options": list(self.options.items()), "value": value}


@dataclass
class Slider:
    """One of some numbers in order. A number between two stops is allowed in code."""

    name: str
    label: str
    stops: Sequence[float]
    zero: str = "0"  # what to call zero

    def checked(self, value: Any) -> Any:
        low, high = self.stops[0], self.stops[-1]
        if not isinstance(value, int | type(high)) or not low <= value <= high:
            raise ValueError(f"{self.name} is a number from {low} to {high}, not {value!r}.")
        return value

    def describe(self, value: Any) -> dict[str, Any]:
        stops = sorted({*self.stops, value})
        return {"kind": "slider", "stops": stops, "value": value, "zero": self.zero}


@dataclass
class Text:
    name: str
    label: str

    def checked(self, value: Any) -> str:
        if not isinstance(value, str) or len(value) > LONGEST_TEXT:
            raise ValueError(f"{self.name} is text of at most {LONGEST_TEXT} characters.")
        return value

    def describe(self, value: Any) -> dict[str, Any]:
        return {"kind": "text", "value": value, "longest": LONGEST_TEXT}


@dataclass
class Button:
    """Pressing it calls the explorer's `pick` with this name."""

    name: str
    label: str
    enabled: bool = True

    def checked(self, value: Any) -> None:
        raise ValueError(f"{self.name} is a button, and holds no value.")

    def describe(self, value: Any) -> dict[str, Any]:
        return {"kind": "button", "enabled": self.enabled}


Control = Choice | Slider | Text | Button


def counted(name: str, label: str, count: int) -> Choice:
    """A choice of index from 0, as in the code."""
    return Choice(name, label, {index: str(index) for index in range(count)}, menu=count > 4)
