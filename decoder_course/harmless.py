"""A student's words, made fit for nbgrader's pages and for spreadsheets, which would obey them."""

import re
from typing import TYPE_CHECKING

from bs4 import BeautifulSoup

if TYPE_CHECKING:
    from nbformat import NotebookNode  # slow to import

#: The start of a tag, a link, a picture, a bare address or a formula's link.
LIVE = re.compile(r"<(?=[A-Za-z/!?]|[^\s<]+@)|\](?=[(:])|:(?=//)|\\(?=href)")
FIGURE = re.compile(r'(<img alt="[^"<>]*" src="data:image/[\w+;,/=]+">)')
#: A tag of the course's reports and figures. None can run, fetch or cover anything.
INERT = re.compile(
    r"""</?(b|br|code|div|i|img|p|pre|progress|span|table|td|th|tr)(
        [ ](alt|aria-label|lang|max|value)="[^"<>]*" | [ ]src="data:image/[\w+;,/=]+"
        | [ ]class="tex2jax_ignore[ ]mathjax_ignore"
        | [ ]style="((?!position)[\w :;.%-] | (?<=rgb)a?\([\d,.]+\))*"
    )*/?>""",
    re.VERBOSE | re.IGNORECASE,
)


def as_text(markdown: str) -> str:
    """A zero-width space breaks HTML, links and images, and leaves them looking as typed."""
    return LIVE.sub("\\g<0>\u200b", markdown)


def as_cell(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{text}" if text.lstrip()[:1] in ("=", "+", "-", "@") else text


def disarm(cells: list["NotebookNode"], lesson: list["NotebookNode"]) -> None:
    """Turn into text, in place, all that did not come from the lesson's own cells."""
    originals = {(cell.cell_type, cell.source): cell for cell in lesson}
    figures = {figure for cell in lesson for figure in FIGURE.findall(cell.source)}
    for cell in cells:
        original = originals.get((cell.cell_type, cell.source))
        if cell.cell_type == "code":
            for output in cell.outputs:
                if "data" in output:
                    output.data, output.metadata = _shown(output.data, bool(original)), {}
        elif original:
            cell.attachments = original.get("attachments", {})
        else:
            parts = FIGURE.split(cell.source)
            cell.source = "".join(part if part in figures else as_text(part) for part in parts)


def _shown(data: dict[str, str], by_the_lesson: bool) -> dict[str, str]:
    """What is left of an output. The lesson's cells call the student's code, so trust none."""
    kinds = ["text/plain", "image/png", "image/jpeg"]
    if by_the_lesson:
        kinds.append("image/svg+xml")  # nbconvert puts it in an <img>, where nothing runs
    shown = {kind: data[kind] for kind in kinds if kind in data}
    if by_the_lesson and "text/html" in data and "<" not in INERT.sub("", data["text/html"]):
        shown["text/html"] = str(BeautifulSoup(data["text/html"], "html.parser"))  # tags closed
    if by_the_lesson and "text/markdown" in data:
        shown["text/markdown"] = as_text(data["text/markdown"])
    rest = [str(data[kind]) for kind in data if kind not in shown]
    if rest and shown.get("text/plain", "<IPython").startswith("<IPython"):  # says nothing
        shown["text/plain"] = rest[0]
    return shown
