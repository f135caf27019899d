"""Find a written answer wherever the student typed or pasted it, so that a person sees it."""

import base64
import contextlib
import hashlib
import re
from collections.abc import Iterator, Mapping
from itertools import islice, takewhile
from pathlib import PurePath

from bs4 import BeautifulSoup

from autograder.notebooks import Cell, Notebook
from autograder.notebooks.damage import copies
from autograder.notebooks.extraction import UNANSWERED
from autograder.notebooks.format import is_as_built

FEW_WORDS = 15  # an answer this short, such as "see below", may go on elsewhere
A_SENTENCE = 60  # characters
MOST_DOCUMENTS = 10
NOTICES = ("> **Handed out for", "> **Not for marks")  # which `handout` adds
ELSEWHERE = "[Elsewhere in the notebook:]"
PICTURES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
DOCUMENTS = (*PICTURES, ".heic", ".pdf", ".docx", ".odt", ".rtf", ".txt", ".md")
PASTED = re.compile(r"data:image/(png|jpeg|gif|webp);base64,([\w+/=]+)")
SHOWS_A_PICTURE = re.compile(
    r"!\[[^\]\n]*\]\((?:attachment|data):[^\n)]*\)|<img\b[^<>]*data:[^<>]*>"
)
LINKS_A_PICTURE = re.compile(r"!\[[^\]\n]*\]\(|<img\b")
COMMENTS = re.compile(r"(?m)(^#.*\n?)+")
PROSE_IN_CODE = re.compile(r'\s*(#.*\s*)++\Z|\s*("""|\'\'\'|%%markdown)')
NOT_AN_ANSWER = re.compile(
    r"(?i)(readme|license|changelog|requirements|constraints|timestamp|submission_secret)\b"
)


def find_answer(
    cell: Cell, notebook: Notebook, lesson: Notebook, files: Mapping[tuple[str, ...], bytes]
) -> tuple[str, dict[str, bytes]]:
    """The text, and the pictures and documents that go with it, by the names that the text gives.

    It is in its own cell and around the question. Where little is found there, the student's other
    prose is added, and the documents that they handed in.
    """
    if cell.is_task:
        return "", {}
    reader, home = _Reader(lesson), copies(cell, notebook)
    near = _around(cell, notebook, lesson)
    texts = [
        reader.words(own, {UNANSWERED}) if own in home else reader.added_to(own)
        for own in notebook.cells
        if own in home or (own in near and _is_prose(own))
    ]
    if is_short := len(" ".join(texts).split()) < FEW_WORDS and not reader.enclosures:
        rest = [own for own in notebook.cells if own not in home]
        texts += [reader.added_to(own) for own in rest if own in near]
        elsewhere = [reader.added_to(own) for own in rest if own not in near and _is_prose(own)]
        if not any(texts + elsewhere):
            elsewhere = [reader.long_comments(own) for own in rest]
        texts += [ELSEWHERE, *elsewhere] if any(elsewhere) else []
    if is_short or LINKS_A_PICTURE.search("".join(texts)):
        texts += [reader.document(*found) for found in islice(_documents(files), MOST_DOCUMENTS)]
    return "\n\n".join(dict.fromkeys(filter(None, texts))), reader.enclosures


class _Reader:
    """Tells a student's words from the lesson's, and gathers the files that they name."""

    def __init__(self, lesson: Notebook) -> None:
        self.enclosures: dict[str, bytes] = {}
        self.marked = {cell.grade_id for cell in lesson.cells} - {""}
        given = (line for cell in lesson.cells if cell.role != "written" for line in _lines(cell))
        self.known = {UNANSWERED, *map(str.strip, given)} - {""}

    def added_to(self, cell: Cell) -> str:
        """Nothing for an exercise, a test or another question's answer."""
        is_marked = cell.grade_id in self.marked or cell.id in self.marked
        return (
            "" if is_marked or is_as_built(cell.id, cell.source) else self.words(cell, self.known)
        )

    def words(self, cell: Cell, known: set[str]) -> str:
        lines = (line for line in _lines(cell) if not line.startswith(NOTICES))
        text = "\n".join(line for line in lines if line.strip() not in known).strip()
        parts = [SHOWS_A_PICTURE.sub("", text).strip()]
        for kind, data in PASTED.findall(" ".join([text, *cell.pictures]) if text else ""):
            with contextlib.suppress(ValueError):
                parts.append(self._enclose(base64.b64decode(data), f".{kind}"))
        return "\n\n".join(filter(None, parts)) or text

    def long_comments(self, cell: Cell) -> str:
        if cell.kind != "code" or is_as_built(cell.id, cell.source):
            return ""
        own = "\n".join(line.strip() for line in _lines(cell) if line.strip() not in self.known)
        comments = (found[0].strip() for found in COMMENTS.finditer(own))
        return "\n\n".join(comment for comment in comments if len(comment) >= A_SENTENCE)

    def document(self, name: str, data: bytes) -> str:
        if name.endswith("text.html"):  # typed into Moodle's or Canvas's own box
            words = BeautifulSoup(data, "html.parser").get_text(" ", strip=True)
            return f"[Typed beside the notebook:] {words}"
        return f"[Handed in too:] {self._enclose(data, PurePath(name).suffix)}"

    def _enclose(self, data: bytes, suffix: str) -> str:
        name = hashlib.sha256(data).hexdigest()[:12] + suffix
        self.enclosures[name] = data
        return f"[See the file {name}]"


def _around(cell: Cell, notebook: Notebook, lesson: Notebook) -> set[Cell]:
    """The question's own cell, and those of the student's from there to the lesson's next."""
    asked = lesson.cells[: cell.number - 1][-1:]
    ending = [line.strip() for c in asked for line in _lines(c) if line.strip()][-1:]
    anchors = [own for original in (*asked, cell) for own in copies(original, notebook)]
    anchors += [own for own in notebook.cells if ending and ending[0] in own.source]
    later = {_first_line(c) for c in lesson.cells[cell.number :]}

    def is_the_students(own: Cell) -> bool:
        return own.role in ("", "written") and _first_line(own) not in later

    below = (takewhile(is_the_students, notebook.cells[anchor.number :]) for anchor in anchors)
    return set(anchors).union(*below)


def _is_prose(cell: Cell) -> bool:
    """Text, or a code cell that holds comments, a string or plain sentences."""
    source = cell.source
    if cell.kind != "code" or PROSE_IN_CODE.match(source):
        return True
    signs = source.count("=") + source.count("(")
    is_code = re.search(r"(?m)^(def|class|import|from) \w", source) or len(source) < A_SENTENCE
    return not is_code and signs <= len(source.split()) // 10


def _first_line(cell: Cell) -> str:
    return cell.source.strip().partition("\n")[0]


def _documents(files: Mapping[tuple[str, ...], bytes]) -> Iterator[tuple[str, bytes]]:
    for path in sorted(files, key=lambda path: (len(path), path)):
        name = path[-1].lower()
        is_document = name.endswith((*DOCUMENTS, "text.html")) and not NOT_AN_ANSWER.match(name)
        if is_document and files[path].strip():
            yield name, files[path]


def _lines(cell: Cell) -> list[str]:
    return cell.source.split("\n")
