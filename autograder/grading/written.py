"""Find a written answer wherever the student typed or pasted it, so that a person sees it."""

import base64
import contextlib
import hashlib
import re
from collections.abc import Iterator, Mapping
from pathlib import PurePath

from bs4 import BeautifulSoup

from autograder.notebooks import Cell, Notebook
from autograder.notebooks.damage import copies
from autograder.notebooks.extraction import UNANSWERED
from autograder.notebooks.format import is_as_built

FEW_WORDS = 15  # an answer this short, such as "see below", may go on elsewhere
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
PROSE_IN_CODE = re.compile(r'(?s)\s*(#[^\n]*\s*)+|\s*("""|\'\'\').*|%%markdown.*')
NOT_AN_ANSWER = re.compile(
    r"(?i)(readme|license|changelog|requirements|constraints|timestamp|submission_secret)\b"
)


def find_answer(
    cell: Cell, notebook: Notebook, lesson: Notebook, files: Mapping[tuple[str, ...], bytes]
) -> tuple[str, dict[str, bytes]]:
    """The text, and the pictures and documents that go with it, by the names that the text gives.

    It is in its own cell and around the question. Where little is found there, the student's other
    prose is added, and then the documents that they handed in.
    """
    if cell.is_task:
        return "", {}
    enclosures: dict[str, bytes] = {}
    course_lines = {line.strip() for c in lesson.cells if c.role != "written" for line in _lines(c)}

    def enclose(data: bytes, suffix: str) -> str:
        name = hashlib.sha256(data).hexdigest()[:12] + suffix
        enclosures[name] = data
        return f"[See the file {name}]"

    def own_words(one: Cell, is_the_answer: bool = False) -> str:
        if not is_the_answer and (is_as_built(one.id, one.source) or _is_spoken_for(one, lesson)):
            return ""
        known = {UNANSWERED} if is_the_answer else {UNANSWERED, *course_lines} - {""}
        lines = (line for line in _lines(one) if not line.startswith(NOTICES))
        text = "\n".join(line for line in lines if line.strip() not in known).strip()
        found = PASTED.findall(text) + PASTED.findall(" ".join(one.pictures if text else ()))
        parts = [SHOWS_A_PICTURE.sub("", text).strip()]
        for kind, data in found:
            with contextlib.suppress(ValueError):
                parts.append(enclose(base64.b64decode(data), f".{kind}"))
        return "\n\n".join(filter(None, parts)) or text

    home, near = copies(cell, notebook), _around(cell, notebook, lesson)
    texts = [own_words(c, c in home) for c in notebook.cells if c in home or c in near]
    if is_short := len(" ".join(texts).split()) < FEW_WORDS and not enclosures:
        rest = (c for c in notebook.cells if c not in home and c not in near and _is_prose(c))
        if elsewhere := list(filter(None, map(own_words, rest))):
            texts += [ELSEWHERE, *elsewhere]
    text = "\n\n".join(dict.fromkeys(filter(None, texts)))
    if is_short or LINKS_A_PICTURE.search(text):
        for name, data in list(_documents(files))[:MOST_DOCUMENTS]:
            if name.endswith("text.html"):  # typed into Moodle's or Canvas's own box
                words = BeautifulSoup(data, "html.parser").get_text(" ", strip=True)
                text += f"\n\n[Typed beside the notebook:] {words}"
            else:
                text += f"\n\n[Handed in too:] {enclose(data, PurePath(name).suffix)}"
    return text.strip(), enclosures


def _around(cell: Cell, notebook: Notebook, lesson: Notebook) -> list[Cell]:
    """The question's own cell, and those of the student's from there to the lesson's next."""
    asked = lesson.cells[: cell.number - 1][-1:]
    starts = [line.strip() for c in asked for line in _lines(c) if line.strip()][-1:]
    anchors = [own for original in (*asked, cell) for own in copies(original, notebook)]
    anchors += [c for c in notebook.cells if starts and starts[0] in c.source]
    later = {c.source.strip().partition("\n")[0] for c in lesson.cells[cell.number :]}
    found = []
    for anchor in anchors:
        found.append(anchor)
        for below in notebook.cells[anchor.number :]:
            if (
                below.role not in ("", "written")
                or below.source.strip().partition("\n")[0] in later
            ):
                break
            found += [below] if _is_prose(below) else []
    return found


def _is_spoken_for(cell: Cell, lesson: Notebook) -> bool:
    """Whether it is an exercise, a test or another question's answer."""
    return any(c.grade_id in (cell.grade_id, cell.id) for c in lesson.cells if c.grade_id)


def _is_prose(cell: Cell) -> bool:
    """Text, or a code cell that holds comments, a string or plain sentences."""
    if cell.kind != "code" or PROSE_IN_CODE.fullmatch(cell.source):
        return True
    if re.search(r"(?m)^(def|class) \w+[(:]", cell.source):
        return False
    return bool(re.search(r"(?:[^\s=(]+ ){7}", cell.source)) and (
        cell.source.count("=") + cell.source.count("(") < len(cell.source.split()) / 10
    )


def _documents(files: Mapping[tuple[str, ...], bytes]) -> Iterator[tuple[str, bytes]]:
    for path in sorted(files, key=lambda path: (len(path), path)):
        name = path[-1].lower()
        is_document = name.endswith((*DOCUMENTS, "text.html")) and not NOT_AN_ANSWER.match(name)
        if is_document and files[path].strip():
            yield name, files[path]


def _lines(cell: Cell) -> list[str]:
    return cell.source.split("\n")
