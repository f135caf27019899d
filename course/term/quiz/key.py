"""key.csv: a row for each question of each paper, in which a marker types the points.

A row is known by its paper's code and its question's number, so rows may be sorted or copied.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from autograder.errors import GradingError
from course.term import tables
from course.term.markers import MOST_CHARACTERS
from course.term.quiz.papers import FOLDER, FORMAT, Paper
from course.term.tables import Row, Table
from decoder_course.harmless import as_cell

KEY, REPLACED = "key.csv", "key-replaced.csv"
NEEDED = ("student", "question", "points", "paper")
HEADINGS = "student question answer points max comment paper name exercise working".split()  # noqa: SIM905
ABSENT, EXCUSED = "absent", "excused"
WORDS = {ABSENT: ABSENT, "abs": ABSENT, EXCUSED: EXCUSED, "ex": EXCUSED}
NO_ROW = re.compile(r"(?i)#|(sub|grand )?total|sum\b|mean\b|average")


@dataclass
class Entry:
    """One row, as a marker left it."""

    paper: Paper
    place: int  # of the question, from 0
    student: str
    points: float | str | None  # a number, ABSENT or EXCUSED
    comment: str
    where: str


class KeySheet:
    """One file, as it was last saved."""

    def __init__(self, path: Path) -> None:
        candidates = tables.readings(tables.read_bytes(path), f"{FOLDER}/{path.name}")
        rows = ((table, row) for table in candidates for row in table.rows[:30])
        if not (found := next(((t, r) for t, r in rows if None not in map(r.find, NEEDED)), None)):
            raise GradingError(
                f"{path} needs the columns {', '.join(NEEDED)}. If it is no key, move it away."
            )
        self.table: Table = found[0]
        self.header: Row = found[1]
        self.columns = {name: self.header.find(name, f"{name}s") for name in HEADINGS}
        headings = list(map(tables.heading, self.header.cells()))
        if twice := [name for name in NEEDED if headings.count(name) > 1]:
            raise self.table.fault(self.header, f"There are two columns named {twice[0]}.")
        self.rows = self.table.below(self.header)

    def cell(self, row: Row, name: str) -> str:
        return re.sub(r'^="(.*)"$', r"\1", row[self.columns[name]]).lstrip("'")

    def question(self, row: Row) -> tuple[str, float | None]:
        """The paper's code, and the question's number."""
        return self.cell(row, "paper").upper(), tables.number(self.cell(row, "question"))

    def entry(self, row: Row, papers: Mapping[str, Paper]) -> Entry | None:
        """None for a row that is of no paper and gives no points."""
        (code, number), typed = self.question(row), self.cell(row, "points")
        if code not in papers:
            if not typed or (not code and NO_ROW.match(next(filter(None, row.cells())))):
                return None
            raise self.table.fault(row, _why_unknown(code))
        items = papers[code].items
        if number is None or number not in range(1, len(items) + 1):
            wanted = f"1 to {len(items)}, not {self.cell(row, 'question')!r}"
            raise self.table.fault(row, f"question must be {wanted}.")
        most = items[place := int(number) - 1].max_points
        points = WORDS.get(typed.casefold()) or tables.number(typed)
        if typed and (points is None or (isinstance(points, float) and not 0 <= points <= most)):
            wanted = f"a number from 0 to {most:g}, {ABSENT} or {EXCUSED}"
            raise self.table.fault(row, f"points must be {wanted}, not {typed!r}.")
        comment = row.text(self.columns["comment"]).removeprefix("'")
        where = f"{self.table.name}, row {row.number}"
        return Entry(papers[code], place, self.cell(row, "student"), points, comment, where)


def key_sheets(folder: Path) -> list[KeySheet]:
    """Every CSV file in the folder, so that each marker may have a copy."""
    return list(map(KeySheet, tables.tables_named(folder, ".*")))


def updated(path: Path, papers: Sequence[Paper], gone: Collection[str] = ()) -> bytes | None:
    """The file with rows for these papers, or None if it can stay as it is.

    Only rows of the papers that are `gone` are taken out, and only if nobody has typed in them.
    """
    wanted = {(p.code, number): cells for p in papers for number, cells in enumerate(_rows(p), 1)}
    if not path.exists():
        rows = ([cells[name] for name in HEADINGS] for cells in wanted.values())
        return tables.verbatim([HEADINGS, *rows]) if wanted else None
    sheet = KeySheet(path)
    ours = {sheet.columns[name] for name in HEADINGS if name not in ("points", "comment")}
    dropped = {
        row
        for row in sheet.rows
        if sheet.question(row)[0] in gone
        and not any(cell for column, cell in enumerate(row.cells()) if column not in ours)
    }
    there = set(map(sheet.question, sheet.rows))
    new = [cells for question, cells in wanted.items() if question not in there]
    if not new and not dropped:
        return None
    kept = [_cells(row) for row in sheet.table.rows if row not in dropped and any(row.cells())]
    names = {column: name for name, column in sheet.columns.items()}
    width = range(len(sheet.header.raw))
    added = [[cells.get(names.get(column, ""), "") for column in width] for cells in new]
    return tables.verbatim(kept + added, sheet.table.separator)


def as_text(answer: str) -> str:
    """A spreadsheet would take 1/2 for a date, and (2,3) for a debt. An apostrophe prevents it."""
    is_safe = answer.startswith("[") or (answer[:1].isalpha() and len(answer.split()) > 4)
    return answer if is_safe or not answer else f"'{answer}"


def _rows(paper: Paper) -> Iterator[dict[str, str]]:
    for number, item in enumerate(paper.items, 1):
        yield {
            "student": as_cell(paper.student),
            "question": str(number),
            "answer": as_text(item.answer),
            "points": "",
            "max": tables.shown(item.max_points),
            "comment": "",
            "paper": paper.code,
            "name": as_cell(paper.name),
            "exercise": item.exercise,
            "working": as_text(" ".join(item.working)[:MOST_CHARACTERS]),
        }


def _cells(row: Row) -> list[str]:
    texts = map(row.text, range(len(row.raw)))
    return [text if tables.number(text) is not None else as_cell(text) for text in texts]


def _why_unknown(code: str) -> str:
    if (version := re.match(r"Q(\d{1,3})-", code)) and int(version[1]) > FORMAT:
        return "It needs a later release of decoder-course."
    return (
        f"No paper of this homework has the code {code!r}. Put back the code that is printed on "
        f"the paper or, if {FOLDER}/kept.db is lost, restore that."
    )
