"""Make the README's picture of a chat: `python -m docs.images.make_chat`.

It exports the solved notebooks of the short route, and talks to the real model in a terminal.
"""

import os
import pty
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

from course import material, routes
from course.exporting import export_answers
from decoder_models.language import SMOLLM2
from figures import Picture
from figures.svg import element, rect, safe
from tests.support.notebooks import save, solved

ARGUMENTS = ["chat", "--published", SMOLLM2, "--code", "my_transformer.py", "--temperature", "0"]
TURNS = [
    "What is the capital of India? Answer in one sentence.",
    "Write one sentence about a train.",
]
COLUMNS, LETTER, LINE = 112, 8.45, 21


def talk(folder: str) -> str:
    """All that the terminal showed."""
    ours, theirs = pty.openpty()
    command, shown = [sys.executable, "-m", "course", *ARGUMENTS], b""
    with subprocess.Popen(command, cwd=folder, stdin=theirs, stdout=theirs, stderr=theirs):
        for count, turn in enumerate([*(f"{turn}\n" for turn in TURNS), "\x04"], 1):
            while shown.count(b"You: ") < count:
                shown += os.read(ours, 4096)
            os.write(ours, turn.encode())
    return shown.decode().rpartition("You: ")[0].strip()


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for lesson in routes.short_route(material.lesson_names()):
            save(solved(lesson), Path(folder))
        text = export_answers(Path(folder)).text
        Path(folder, "my_transformer.py").write_text(text, encoding="utf-8")
        shown = f"$ decoder-course {' '.join(ARGUMENTS)}\n{talk(folder)}"
    lines = [part for line in shown.splitlines() for part in textwrap.wrap(line, COLUMNS) or [""]]
    width, height = COLUMNS * LETTER + 32, len(lines) * LINE + 24
    body = rect(0, 0, width, height, rx=8, fill="#1d2129")
    for index, line in enumerate(lines):
        colour = "#8fd6a0" if line.startswith(("$ ", "You: ")) else "#e6e8ec"
        style = {"fill": colour, "font_family": "DejaVu Sans Mono", "font_size": 14}
        body += element("text", safe(line), x=16, y=27 + index * LINE, **style)
    Picture(body, width, height, shown).save(Path(__file__).with_name("chat.png"))


if __name__ == "__main__":
    main()
