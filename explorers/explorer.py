"""What every explorer shares: controls above a picture, a note below it, and one look."""

from copy import deepcopy
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self
from uuid import uuid4

import anywidget
import torch
import traitlets
from IPython.display import display

from explorers.controls import Button, Control
from explorers.demonstration import Demonstration, Move, Step
from explorers.still import HOW_TO_WAKE, still_html
from explorers.student import Student
from figures import Picture, column, label, style
from figures.picture import fitted

HERE = Path(__file__).parent
STILL_WIDTH = 900  # pixels: JupyterLab clips an SVG that is wider than the notebook
DARK = ':is([data-jp-theme-light="false"], .vscode-dark, html[theme="dark"]) .explorer'


class View(NamedTuple):
    picture: Picture
    note: str


class NothingToShow(Exception):
    """What was typed cannot be drawn. The message says what to do instead."""


def _script() -> str:
    """One module, since a widget cannot import files: browser/*.js, then explorer.js."""
    files = [*sorted(HERE.glob("browser/*.js")), HERE / "explorer.js"]
    return "\n".join(file.read_text(encoding="utf-8") for file in files)


def _stylesheet() -> str:
    """The layout, with the palette's colours, and their replacements under a dark theme."""
    names = ["PAPER", "PANEL", "RULE", "MUTED", "INK", "BLUE", "RED"]
    light = {name.lower(): getattr(style, name) for name in names}
    day = "".join(f"--{name}:{colour};" for name, colour in light.items())
    night = "".join(f"--{name}:{style.IN_THE_DARK[colour]};" for name, colour in light.items())
    swaps = "".join(
        f'{DARK} [{paint}="{colour}"]{{{paint}:{dark}}}'
        for colour, dark in style.IN_THE_DARK.items()
        for paint in ("fill", "stroke")
    )
    layout = (HERE / "explorer.css").read_text(encoding="utf-8")
    return (
        f"{layout}.explorer{{{day}font-family:{style.FONT}}}"
        f"{DARK}{{{night}color-scheme:dark}}{swaps}"
    )


class Explorer(anywidget.AnyWidget):
    """A subclass lists its `controls` and `draw`s its `settings`; the browser only shows them.

    `set(...)` and `reset()` do what a person's hands do. `picture` and `note` are what is shown.
    """

    _esm = _script()
    _css = _stylesheet()
    _screen = traitlets.Dict().tag(sync=True)

    name: ClassVar[str]
    follows_pointer: ClassVar[bool] = False

    def __init__(self, student: Student, **settings: Any) -> None:
        self.student, self.settings = student, settings
        self._drawn, self._still_id = 0, uuid4().hex
        self.demonstration = Demonstration(self)
        for control in self.controls():
            if control.name in settings:
                control.checked(settings[control.name])
        self._first = deepcopy(settings)
        super().__init__(_screen=self._next_screen())
        self.on_msg(self._on_event)

    def controls(self) -> list[Control]:
        raise NotImplementedError

    def draw(self) -> View:
        raise NotImplementedError

    def pick(self, name: str, *place: str) -> None:
        """A button was pressed, or a part of the picture was clicked."""
        self.point(name, *place)

    def point(self, name: str, *place: str) -> None:
        """The pointer or the keyboard came to a part of the picture."""

    def changed(self, name: str) -> None:
        """A control changed: bring the settings that depend on it back in range."""

    def set(self, **changes: Any) -> None:
        """Move controls, by name and in order."""
        try:
            self.move(changes)
        finally:
            self._screen = self._next_screen()

    def reset(self) -> None:
        """Go back to how the explorer first appeared."""
        self.settings = deepcopy(self._first)
        self.demonstration.rewind()
        self._screen = self._next_screen()

    def demonstrate(self, *steps: Step) -> Self:
        """Script what each press of a lecture's clicker does. With no steps, it just moves on.

        explore_masks(kind="zeros").demonstrate({"kind": "-inf"}, "mask:1:2")
        """
        self.demonstration = Demonstration(self, steps)
        self.demonstration.rehearse()
        self._screen = self._next_screen()
        return self

    def step(self, forward: bool = True) -> None:
        """Do what one press of a lecture's clicker does."""
        try:
            if forward:
                self.demonstration.forward()
            else:
                self.demonstration.back()
        finally:
            self._screen = self._next_screen()

    def move(self, move: Move) -> None:
        """Set controls, or press a button or a part of the picture, without showing the result."""
        if isinstance(move, str):
            self._next_screen()  # `pick` acts on what the last drawing found
            buttons = [c.name for c in self.controls() if isinstance(c, Button)]
            if move not in buttons and f'data-pick="{move.split(":")[0]}' not in self.picture.svg:
                raise ValueError(f"There is no button or part of the picture called {move!r}.")
            return self.pick(*move.split(":"))
        for name, value in move.items():
            known = {control.name: control for control in self.controls()}
            if name not in known:
                raise ValueError(f"There is no control {name!r}: there are {', '.join(known)}.")
            self.settings[name] = known[name].checked(value)
            self.changed(name)

    def save(self, path: str | Path) -> Path:
        """Write the picture as it stands, as .svg or .png."""
        return self.picture.save(path)

    def _view(self) -> View:
        return self.draw()

    def _next_screen(self) -> dict[str, Any]:
        self.student.begin()
        try:
            with torch.no_grad():
                self.picture, self.note = self._view()
        except NothingToShow as reason:
            self.picture, self.note = label(str(reason), 20), ""
        self.problems = self.student.problems
        self.showing = f"Showing {', '.join(self.student.shown.values()) or 'nothing yet'}."
        self._drawn += 1
        controls = self.controls()
        return {
            "name": self.name,
            "drawn": self._drawn,
            "controls": [
                {"name": c.name, "label": c.label, **c.describe(self.settings.get(c.name))}
                for c in controls
            ],
            "svg": self.picture.svg,
            "note": self.note,
            "problems": self.problems,
            "showing": self.showing,
            "follows_pointer": self.follows_pointer,
            "demonstration": self.demonstration.describe(controls),
            "still": self._still_id,
            "how_to_wake": HOW_TO_WAKE,
        }

    def _on_event(self, _widget: object, event: dict[str, Any], _buffers: object) -> None:
        if event["kind"] == "reset":
            return self.reset()
        try:
            if event["kind"] == "step":
                return self.step(event["forward"])
            if event["kind"] == "set":
                return self.set(**{event["name"]: event["value"]})
            action = self.pick if event["kind"] == "pick" else self.point
            action(*event["name"].split(":"))
        except (ValueError, IndexError, NothingToShow):
            pass  # a quick hand reached a control or a cell that the last change took away
        self._screen = self._next_screen()

    def _ipython_display_(self) -> None:
        """Two outputs: the widget, and a still picture that shows whenever the widget does not."""
        widget, metadata = super()._repr_mimebundle_() or ({}, {})
        display(widget, metadata=metadata, raw=True)
        lines = [*self.problems, self.note, self.showing]
        still = {"text/html": still_html(self._still_id, self.picture, lines)}
        display(still, metadata={"explorer_still": True}, raw=True)

    def _repr_mimebundle_(self, **kwargs: Any) -> Any:
        """The widget, and its picture for wherever widgets cannot run."""
        bundle = super()._repr_mimebundle_(**kwargs)
        data, metadata = bundle or ({}, {})
        still = column(self.picture, caption=self.showing)
        still = fitted(still, min(still.width, STILL_WIDTH), still.height, most=1)
        return {**data, "image/svg+xml": still.svg}, metadata

    def __repr__(self) -> str:
        return f"<{self.name} explorer. {self.showing}>"
