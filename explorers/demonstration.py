"""What a lecture's clicker does to an explorer: a script's steps, or else its Next button."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any, Protocol

from explorers.controls import Button, Control

#: Controls to set, or what to press: a button such as "next", or a cell such as "mask:1:2".
Move = Mapping[str, Any] | str
#: What one press of the clicker does.
Step = Move | list[Move]


class Demonstrated(Protocol):
    settings: dict[str, Any]

    def controls(self) -> list[Control]: ...

    def move(self, move: Move) -> None: ...


class Demonstration:
    """Keeps the settings from before each step, so that going back is exact."""

    def __init__(self, explorer: Demonstrated, script: Sequence[Step] | None = None) -> None:
        self.explorer, self.script = explorer, script
        self._before: list[dict[str, Any]] = []
        self._scripted = [deepcopy(explorer.settings)]  # the settings after 0, 1, 2... steps

    def rehearse(self) -> None:
        """Run the script once. A mistake in it then shows at the start, and not mid-lecture."""
        try:
            for step in self.script or []:
                for move in step if isinstance(step, list) else [step]:
                    self.explorer.move(move)
                self._scripted.append(deepcopy(self.explorer.settings))
        finally:
            self.explorer.settings = deepcopy(self._scripted[0])

    def forward(self) -> None:
        """A script's step looks as it did in rehearsal, whatever a hand has changed since."""
        if not self._can_go_on(self.explorer.controls()):
            return
        self._before.append(deepcopy(self.explorer.settings))
        if self.script is None:
            self.explorer.move("next")
        else:
            self.explorer.settings = deepcopy(self._scripted[len(self._before)])

    def back(self) -> None:
        if self._before:
            self.explorer.settings = self._before.pop()

    def rewind(self) -> None:
        self._before.clear()

    def describe(self, controls: list[Control]) -> dict[str, Any]:
        steps = None if self.script is None else len(self.script)
        return {"done": len(self._before), "steps": steps, "more": self._can_go_on(controls)}

    def _can_go_on(self, controls: list[Control]) -> bool:
        if self.script is not None:
            return len(self._before) < len(self.script)
        return any(isinstance(c, Button) and c.name == "next" and c.enabled for c in controls)
