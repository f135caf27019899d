"""The markers' sheets, in `DIR/marking`: a row for each different answer, with no name.

A row's key is a fingerprint of the answer and of what it is marked out of. So a mark follows its
answer through late work and changes of owner, and never passes to a rewritten one.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from autograder.errors import GradingError
from autograder.grading.results import answer_digest
from autograder.grading.scheme import Question
from autograder.notebooks.format import digest
from course.term import tables
from course.term.tables import Row, Table
from decoder_course.harmless import as_cell

FOLDER = "marking"
KEY = re.compile(
    r"k[0-9a-f]{10}"
)  # the k is this format's version, and keeps it from being a number
ITEM = re.compile(r"(\d+)\.\s*\S")
POINTS = re.compile(r"(?i)points\W*(?:of\W*)?([\d.]+)?")
MOST_CHARACTERS = 30_000  # Excel's cells hold 32,767
MOST_FAULTS = 20


@dataclass(frozen=True)
class Answer:
    lesson: str
    question: Question
    worth: float
    text: str

    @cached_property
    def key(self) -> str:
        """Ticks mean the same share of any maximum. Points mean something only out of theirs."""
        out_of = f"{len(self.question.rubric)} items" if self.question.rubric else f"{self.worth:g}"
        about = (self.lesson, self.question.grade_id, answer_digest(self.text), out_of)
        return "k" + digest(" ".join(about))

    @property
    def headings(self) -> list[str]:
        items = [f"{number}. {item}" for number, item in enumerate(self.question.rubric, 1)]
        return ["key", "answer", *(items or [f"points (of {self.worth:g})"]), "comment"]

    @property
    def cell(self) -> str:
        more = f"\n\n[It goes on in the file {self.key}.txt]" * (len(self.text) > MOST_CHARACTERS)
        return as_cell(self.text[:MOST_CHARACTERS] + more)


@dataclass
class Judgement:
    """What a marker typed. `values` has a 0 or 1 for each item, or else the points."""

    values: list[float | None]
    comment: str = ""
    where: str = field(default="", compare=False)
    rival: str = field(default="", compare=False)  # another row that marks the answer otherwise

    @property
    def is_complete(self) -> bool:
        return None not in self.values

    @property
    def is_blank(self) -> bool:
        return not self.comment and all(value is None for value in self.values)

    def points(self, answer: Answer) -> float | None:
        if not self.is_complete or self.rival:
            return None
        total, items = sum(value or 0 for value in self.values), len(answer.question.rubric)
        return round(answer.worth * total / items, 6) if items else total

    def missed(self, answer: Answer) -> list[str]:
        ticks = zip(answer.question.rubric, self.values, strict=False)
        return [item for item, value in ticks if value == 0]


class MarkersSheet:
    """One file, as it was last saved."""

    def __init__(self, path: Path) -> None:
        self.path = path
        candidates = tables.readings(tables.read_bytes(path), f"{FOLDER}/{path.name}")
        headers = ((t, r) for t in candidates for r in t.rows[:30] if r.find("key") is not None)
        if not (found := next(headers, None)):
            raise GradingError(f"{path} has no column named key. If it is no sheet, move it away.")
        self.table: Table = found[0]
        self.header: Row = found[1]
        cells = list(enumerate(self.header.cells()))
        items = sorted((int(m[1]), column) for column, h in cells if (m := ITEM.match(h)))
        points = [(column, m[1]) for column, h in cells if (m := POINTS.match(h))][:1]
        self.columns = [column for _, column in items] or [column for column, _ in points]
        self.most = None if items or not points else float(points[0][1] or "inf")
        self.key, self.answer, self.comment = map(self.header.find, ("key", "answer", "comment"))
        if self.comment is None:
            self.comment = self.header.find("comments")
        if not self.columns or [n for n, _ in items] != list(range(1, len(items) + 1)):
            raise self.table.fault(self.header, "A column for marks is lost, or is there twice.")
        self.rows = self.table.below(self.header)

    def judgement(self, row: Row) -> Judgement:
        values = [self._value(row, column) for column in self.columns]
        where = f"{self.table.name}, row {row.number}"
        return Judgement(values, row.text(self.comment).removeprefix("'"), where)

    def is_a_blank_copy(self, earlier: Mapping[str, Judgement]) -> bool:
        """Whether it has lost all of several marks, as when an old copy is put in its place."""
        is_blank = not any(row[c] for row in self.rows for c in (*self.columns, self.comment))
        return is_blank and sum(self.key_of(row) in earlier for row in self.rows) > 1

    def key_of(self, row: Row) -> str:
        return row[self.key].lower().lstrip("'")

    def fits(self, answer: Answer) -> bool:
        if answer.question.rubric:
            return self.most is None and len(self.columns) == len(answer.question.rubric)
        return self.most == float(f"{answer.worth:g}")

    def _value(self, row: Row, column: int) -> float | None:
        if not (text := row[column]):
            return None
        value = tables.yes_or_no(text) if self.most is None else tables.number(text)
        if value is None or not 0 <= value <= (self.most or 1):
            wanted = "0 or 1" if self.most is None else f"a number from 0 to {self.most:g}"
            raise self.table.fault(
                row, f"{self.header[column][:40]!r} needs {wanted}, not {text!r}."
            )
        return float(value)


class Marking:
    """Every sheet in the folder, also copies that markers have sent back under other names."""

    def __init__(self, out: Path, earlier: Mapping[str, Judgement]) -> None:
        """`earlier` is the gradebook's copy, which counts for an answer that no sheet has."""
        self.folder = out / FOLDER
        self.sheets = list(map(MarkersSheet, tables.tables_named(self.folder, ".*")))
        self.typed: dict[str, Judgement] = {}
        faults = []
        for sheet in self.sheets:
            if sheet.is_a_blank_copy(earlier):
                sheet.rows = []  # so they are written again, with their marks
            for row in sheet.rows:
                try:
                    self._take(sheet, row)
                except GradingError as error:
                    faults.append(str(error))
        if faults:
            raise GradingError("\n".join([*faults[:MOST_FAULTS], "No mark was changed."]))
        self.judgements = {**earlier, **self.typed}

    def check(self, answers: Mapping[str, Answer]) -> None:
        """Refuse a sheet that has lost a column, or in which only some columns were sorted."""
        keys = defaultdict(set)
        for key, answer in answers.items():
            keys[answer_digest(answer.text)].add(key)
        for sheet in self.sheets:
            for row in sheet.rows:
                key, beside = sheet.key_of(row), keys.get(answer_digest(row.text(sheet.answer)))
                if key in answers and not sheet.fits(answers[key]):
                    raise sheet.table.fault(sheet.header, "A column for marks is lost or added.")
                if key in answers and beside and key not in beside:
                    problem = "The answer is not that of its key. Undo the sorting of the columns."
                    raise sheet.table.fault(row, problem)

    def updates(self, answers: Mapping[str, Answer], homes: Mapping[str, str]) -> dict[Path, bytes]:
        """The files that need other rows, with no bytes for one that is left empty.

        Filled rows stay where they are. An empty row is in the file that `homes` names, or nowhere.
        """
        filled = {key for key, judgement in self.typed.items() if not judgement.is_blank}
        sheets = {sheet.path: sheet for sheet in self.sheets}
        wanted: dict[Path, list[Answer]] = defaultdict(list)
        for key in sorted(answers.keys() - filled):
            paths = (self.folder / f"{homes[key]}{f'-{n}' * (n > 1)}.csv" for n in range(1, 999))
            home = next(p for p in paths if p not in sheets or sheets[p].fits(answers[key]))
            wanted[home].append(answers[key])
        found = {}
        for path in {
            *wanted,
            *(p for p in sheets if re.fullmatch(r".+\.[\w-]+\.[\w-]+\.csv", p.name)),
        }:
            if rows := list(self._rows(sheets.get(path), wanted[path], answers)):
                separator = sheets[path].table.separator if path in sheets else ","
                found[path] = tables.verbatim(rows, separator) if rows[1:] else b""
        return found

    def _rows(
        self, sheet: MarkersSheet | None, wanted: list[Answer], answers: Mapping[str, Answer]
    ) -> Iterator[list[str]]:
        """The header and the rows of a file, or nothing if it can stay as it is."""
        if not sheet:
            yield wanted[0].headings
            yield from map(self._new_cells, wanted)
            return
        keys, own = {a.key for a in wanted}, set(map(sheet.key_of, sheet.rows))
        used = {sheet.key, sheet.answer}
        kept = [
            row
            for row in sheet.rows
            if sheet.key_of(row) in keys
            or any(c for n, c in enumerate(row.cells()) if n not in used)
        ]
        new = [answer for answer in wanted if answer.key not in own]
        if not new and len(kept) == len(sheet.rows):
            return
        width = range(len(sheet.header.raw))
        headings = [sheet.header.text(column) for column in width]
        headings += ["comment"] * (sheet.comment is None)
        yield headings
        for row in kept:
            cells = [row.text(column) for column in width]
            if (answer := answers.get(sheet.key_of(row))) and sheet.answer is not None:
                cells[sheet.answer] = answer.cell  # a spreadsheet may have lost its script
            yield [cell if tables.number(cell) is not None else as_cell(cell) for cell in cells]
        places = [
            sheet.key,
            sheet.answer,
            *sheet.columns,
            len(width) if sheet.comment is None else sheet.comment,
        ]
        for answer in new:
            by_place = dict(zip(places, self._new_cells(answer), strict=True))
            yield [by_place.get(column, "") for column in range(len(headings))]

    def _new_cells(self, answer: Answer) -> list[str]:
        known = self.judgements.get(answer.key, Judgement([None] * (len(answer.headings) - 3)))
        return [answer.key, answer.cell, *map(tables.shown, known.values), as_cell(known.comment)]

    def _take(self, sheet: MarkersSheet, row: Row) -> None:
        if not KEY.fullmatch(key := sheet.key_of(row)):
            is_a_total = re.match(r"(?i)(sub|grand )?total|sum|mean|average", key)
            if not is_a_total and any(row[column] for column in (sheet.answer, *sheet.columns)):
                raise sheet.table.fault(row, f"{row[sheet.key]!r} is no key. Put its key back.")
            return
        new = sheet.judgement(row)
        old = self.typed.setdefault(key, new)
        if new.is_complete and old.is_complete:
            old.rival = old.rival or (new.where if new.values != old.values else "")
            old.comment = "\n\n".join(filter(None, dict.fromkeys([old.comment, new.comment])))
        elif new.is_complete or old.is_blank:
            self.typed[key] = new


def homes(
    answers: Mapping[str, Answer], questions: list[tuple[str, str]], markers: tuple[str, ...]
) -> dict[str, str]:
    """The name of each answer's sheet. The questions are laid end to end, and cut in equal parts.

    So a question has as few markers as may be, and an answer's marker depends on it alone.
    """
    found = {}
    for key, answer in answers.items():
        question = (answer.lesson, answer.question.grade_id)
        place = (questions.index(question) + int(key[1:], 16) / 16**10) / len(questions)
        found[key] = ".".join([markers[int(place * len(markers))], *question])
    return found
