"""A notebook as screens. Each heading starts one, and a cell's tag says what part it plays."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import nbformat
from nbformat import NotebookNode

#: What a tagged cell is called in JupyterLab, where the build folds answers and notes away.
LABELS = {"question": "Question for the room", "answer": "Answer", "notes": "Lecturer's notes"}

HEADING = re.compile(r"(#{1,2}) +(.+)")
FIGURE = re.compile(r"(?m)^(<img .*>|!\[.*\))$")
DRESS = re.compile(
    rf"\A\*\*{LABELS['question']}\.\*\* |\A<details><summary>.*</summary>|</details>\Z"
)


class UnreadableLecture(Exception):
    """A file is not a notebook."""


@dataclass
class Block:
    role: str  # "text", "question" or "answer"
    form: str  # "words", "figure" or "output"
    markdown: str = ""
    cell: int | None = None  # the code cell whose output goes here


@dataclass
class Screen:
    heading: str
    is_title: bool = False
    beside: bool = False  # the figure stands beside the words, and not among them
    blocks: list[Block] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    minutes: float = 0


@dataclass
class Deck:
    name: str
    screens: list[Screen]

    @property
    def title(self) -> str:
        return next((screen.heading for screen in self.screens if screen.heading), self.name)

    @property
    def minutes(self) -> float:
        return sum(screen.minutes for screen in self.screens)


def role_of(cell: NotebookNode) -> str:
    return next((tag for tag in cell.metadata.get("tags", []) if tag in LABELS), "text")


def dressed(cell: NotebookNode) -> str:
    """A text cell's source as JupyterLab should show it. `read_deck` undoes this."""
    role = role_of(cell)
    if role == "text":
        return cell.source
    if role == "question":
        return f"**{LABELS[role]}.** {cell.source}"
    return f"<details><summary>{LABELS[role]}</summary>\n\n{cell.source}\n\n</details>"


def read_deck(path: Path) -> Deck:
    try:
        cells = nbformat.read(path, as_version=4).cells
    except (OSError, ValueError, AttributeError, nbformat.ValidationError) as error:
        raise UnreadableLecture(f"Cannot read {path} as a notebook: {error}") from error
    screens: list[Screen] = []
    for index, cell in enumerate(cells):
        role, source, is_text = role_of(cell), cell.source.strip(), cell.cell_type == "markdown"
        if is_text and (heading := HEADING.match(source)):
            beside = "beside" in cell.metadata.get("tags", [])
            screens.append(Screen(heading[2], heading[1] == "#", beside))
            source = source[heading.end() :]
        elif not screens:
            screens.append(Screen(""))
        if is_text and role != "text":
            source = DRESS.sub("", source)

        if cell.cell_type == "code":
            screens[-1].blocks.append(Block(role, "output", cell=index))
        elif role == "notes":
            screens[-1].notes.append(source)
            screens[-1].minutes += cell.metadata.get("minutes", 0)
        elif is_text:
            parts = filter(None, map(str.strip, FIGURE.split(source)))
            screens[-1].blocks += [
                Block(role, "figure" if FIGURE.fullmatch(part) else "words", part) for part in parts
            ]
    return Deck(path.stem, screens or [Screen("")])
