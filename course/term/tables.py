"""A CSV file in which some cells can be changed, while every other byte stays as it was."""

import json
import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from autograder.grading.results import GradingError

MAX_BYTES = 20_000_000  # 5,000 students with 200 columns each take about 6 MB
SEPARATORS = ",;\t|"
WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # .xlsx and .ods, and .xls


@dataclass(eq=False)
class Row:
    """One record. The csv module forgets how cells were quoted, so `raw` keeps them as written."""

    line: int
    raw: list[str]
    ending: str

    def __getitem__(self, column: int | None) -> str:
        """A cell's text, without quotes or outer spaces. Past the row's end, it is empty."""
        text = self.raw[column].strip() if column is not None and column < len(self.raw) else ""
        if len(text) > 1 and text[0] == text[-1] == '"':
            text = text[1:-1].replace('""', '"')
        return " ".join(text.split())

    def cells(self) -> list[str]:
        return [self[column] for column in range(len(self.raw))]

    def find(self, *names: str) -> int | None:
        """The column of the first of these headings that the row has, however it is cased."""
        plain = [re.sub(r"[\s_-]", "", cell).casefold() for cell in self.cells()]
        wanted = (name.replace(" ", "").casefold() for name in names)
        return next((plain.index(name) for name in wanted if name in plain), None)


@dataclass
class Table:
    """A file's rows, under one guess at its separator."""

    rows: list[Row]
    separator: str
    encoding: str

    def with_cells(self, column: int, texts: Mapping[Row, str]) -> bytes:
        """The file, with new text in one column of some rows."""
        lines = []
        for row in self.rows:
            raw = row.raw.copy()
            if row in texts:
                raw += [""] * (column + 1 - len(raw))
                quoted = self.separator in texts[row] or raw[column].startswith('"')
                raw[column] = f'"{texts[row]}"' if quoted else texts[row]
            lines.append(self.separator.join(raw) + row.ending)
        return "".join(lines).encode(self.encoding, "surrogateescape")


def readings(path: Path) -> Iterator[Table]:
    """The file as a table, once for each separator that it could have."""
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise GradingError(f"{path.name} is over the limit of {MAX_BYTES // 10**6} MB.")
    if data.startswith(WORKBOOKS):
        raise GradingError(f'{path.name} is a workbook or a zip. Save the sheet as "CSV UTF-8".')
    encoding = json.detect_encoding(data)
    text = data.decode(encoding, "surrogateescape")  # bytes of an older code page pass through
    for separator in SEPARATORS:
        if separator in text:
            yield Table(list(_rows(text, separator)), separator, encoding)


def number(text: str) -> float | None:
    """A cell's number, with either decimal sign. Neither LMS groups the digits of a mark."""
    plain = unicodedata.normalize("NFKC", text).replace(",", ".")
    return float(plain) if re.fullmatch(r"-?\d+(\.\d+)?([Ee][+-]?\d\d?)?", plain) else None


def _rows(text: str, separator: str) -> Iterator[Row]:
    cell = re.compile(rf'((?: *+"(?:[^"]|"")*+")?[^{separator}\r\n]*+)([{separator}]|\r\n?|\n|\Z)')
    line, raw = 1, []
    for match in cell.finditer(text):
        raw.append(match[1])
        if match[2] != separator:
            yield Row(line, raw, match[2])
            line, raw = line + 1 + "".join(raw).count("\n"), []
