"""From a file's text to rows of cells: separated columns, Anki's export, or JSON."""

import html
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from translator.corpus import PairsError

Row = tuple[int, list[str]]  # a line number, and the cells that start on that line

SAMPLE_ROWS = 200
MOST_COLUMNS = 100  # that are looked at
SEPARATORS = {"\t": "tab", ";": "semicolon", ",": "comma", "|": "bar", "|||": "|||"}
ANKI_SEPARATORS = {
    "tab": "\t",
    "semicolon": ";",
    "comma": ",",
    "pipe": "|",
    "colon": ":",
    "space": " ",
}

QUOTED = r'"((?:[^"]++|"")*+)"'
QUOTED_BETWEEN_TABS = re.compile(r'(?<![^\t\n])"(?:[^"\t]|"")*+"(?![^\t\n])')
JSON_START = re.compile(r'\s*+(\{\s*+"|\[\s*+["{\[])')
# A line at the top that says how to read the rest: one of Anki's, or Excel's "sep=;".
SETTING = re.compile(
    r"(?:#(separator|html|columns|tags|deck|notetype|if matches|\w+ column):|(sep)=)(.*)\n"
)
SIGN_OF_HTML = re.compile(r"<br ?/?>|</(?:div|span|[biup])>|&nbsp;|\[sound:")
HTML_BREAK = re.compile(r"</?(?:br|div|p|li|tr|td|hr|img)\b[^<>]*+>|\[sound:[^\[\]]*+\]", re.I)
HTML_UNSEEN = re.compile(r"<(style|script|rt)\b[^<>]*+>[^<]*+</\1>|</?[a-z!][^<>]*+>", re.I)


@dataclass
class Table:
    form: str  # as the user is told it: "comma-separated"
    rows: Callable[[], Iterator[Row]]  # all but blank ones; one with no cells could not be read
    length: int  # about how many rows there are
    separator: str = ""  # the name of one that a sentence may hold by mistake
    header: list[str] | None = None  # None, if one of the rows may be the header
    about_the_row: set[int] = field(default_factory=set)  # columns such as an Anki deck's name


def read_table(text: str, name: str) -> Table:
    settings, start = {}, 0
    while setting := SETTING.match(text, start):
        settings[setting[1] or setting[2]], start = setting[3], setting.end()
    first_line, text = text.count("\n", 0, start) + 1, text[start:]
    lines = [line[:10_000] for _, line in islice(_filled_lines(text), SAMPLE_ROWS)]
    if not lines:
        raise PairsError(f"{name} is empty.")
    if JSON_START.match(text) or 2 * sum(bool(JSON_START.match(x)) for x in lines) > len(lines):
        return _json_table(text, name)

    given = settings.pop("sep", "")[:1] or settings.get("separator", "")
    separator = ANKI_SEPARATORS.get(given.strip("\t ;,").lower(), given[:1])
    separator = separator or _choose_separator(lines, name)
    # A spreadsheet quotes whole cells. In Tatoeba's files a quotation mark is just a character.
    bare_quotes = separator == "\t" and not settings and '"' in QUOTED_BETWEEN_TABS.sub("", text)
    quoting = separator != "|||" and not bare_quotes
    is_html = settings.get("html", "").strip().lower().startswith("true")
    if "html" not in settings:
        is_html = 4 * sum(bool(SIGN_OF_HTML.search(line)) for line in lines) >= len(lines)

    def rows() -> Iterator[Row]:
        for line, cells in _split(text, separator, quoting, first_line):
            cells = [_unquoted_if_sure(cell) for cell in cells] if bare_quotes else cells
            cells = [(_without_html(cell) if is_html else cell).strip() for cell in cells]
            if any(cells):
                yield line, cells

    called = SEPARATORS.get(separator, repr(separator))
    form = f"{called}-separated" + ", HTML removed" * is_html
    if not settings:
        return Table(form, rows, text.count("\n"), called)
    header = settings["columns"].split(separator) if "columns" in settings else []
    numbers = (re.match(r" *(\d{1,4})", v) for k, v in settings.items() if k.endswith(" column"))
    about_the_row = {int(number[1]) - 1 for number in numbers if number}
    return Table(f"Anki, {form}", rows, text.count("\n"), "", header, about_the_row)


def usual_width(rows: Iterable[list[str]]) -> tuple[int, int]:
    """The commonest number of columns (two or more), and how many rows have it."""
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    return widths.most_common(1)[0] if widths else (2, 0)


def _filled_lines(text: str) -> Iterator[tuple[int, str]]:
    lines = enumerate((match[0] for match in re.finditer(r".*\n|.+", text)), start=1)
    return ((number, line) for number, line in lines if not line.isspace())


def _choose_separator(lines: list[str], name: str) -> str:
    """A tab or |||, if most lines have one; or else whatever gives the most rows of one width."""
    for separator in ("\t", "|||"):
        if 2 * sum(separator in line for line in lines) >= len(lines):
            return separator
    regular = {
        separator: usual_width(cells for x in lines for _, cells in _split(x, separator))[1]
        for separator in "\t;,|"
    }
    best = max(regular, key=regular.__getitem__)
    if 3 * regular[best] < len(lines):
        raise PairsError(
            f"{name} does not have two columns. Each line needs a sentence, "
            "then a tab, comma or semicolon, then its translation."
        )
    return best


def _split(text: str, separator: str, quoting: bool = True, line: int = 1) -> Iterator[Row]:
    """Rows as CSV has them, where a cell counts as quoted only if the marks enclose all of it.

    The csv module would refuse the cell `"Go" he said.`, or else drop its quotation marks.
    """
    mark = re.escape(separator)
    spaces = "" if separator == " " else " *+"
    cell = re.compile(rf"(?:{spaces}{QUOTED}{spaces}|([^{mark}\n]*+))(?:({mark})|\n|\Z)")
    start = 0
    while start < len(text):
        end = text.find("\n", start) + 1 or len(text)
        if quoting and text.find('"', start, end) >= 0:
            cells, end = [], start
            while match := cell.match(text, end):
                cells.append(match[2] if match[1] is None else match[1].replace('""', '"'))
                end = match.end()
                if not match[3]:
                    break
        else:
            cells = text[start:end].split(separator)
        yield line, cells
        line, start = line + text.count("\n", start, end), end


def _unquoted_if_sure(cell: str) -> str:
    """A program that quotes cells doubles both marks of a quotation."""
    quoted = re.fullmatch(QUOTED, cell.strip()) if cell.count('""') > 1 else None
    return quoted[1].replace('""', '"') if quoted else cell


def _without_html(cell: str) -> str:
    """The words that a card shows."""
    return html.unescape(HTML_UNSEEN.sub("", HTML_BREAK.sub(" ", cell)))


def _json_table(text: str, name: str) -> Table:
    """JSON Lines, or one list of records, which are then numbered in place of the lines."""
    whole = _parsed(text)
    is_list = isinstance(whole, list) and all(isinstance(x, dict | list) for x in whole)

    def records() -> Iterator[tuple[int, dict[str, str]]]:
        lines = ((number, _parsed(line.rstrip(", \n"))) for number, line in _filled_lines(text))
        for number, record in enumerate(whole, start=1) if is_list else lines:
            yield number, _fields(record)

    def rows() -> Iterator[Row]:
        for number, fields in records():
            yield number, [fields.get(key, "") for key in header] if fields else []

    first = [fields for _, fields in islice(records(), SAMPLE_ROWS)]
    if 2 * sum(map(bool, first)) < len(first):
        raise PairsError(
            f"{name} is damaged JSON, or is not a list of records. "
            'Give one on each line, such as {"en": "Hello", "hi": "Namaste"}.'
        )
    header = list(dict.fromkeys(key for fields in first for key in fields))[:MOST_COLUMNS]
    if is_list:
        return Table("JSON", rows, len(whole), header=header)
    return Table("JSON Lines", rows, text.count("\n"), header=header)


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _fields(record: Any, depth: int = 2) -> dict[str, str]:
    """A record's texts by name. That of {"translation": {"en": ...}} is "translation.en"."""
    if isinstance(record, list):
        record = {str(number): value for number, value in enumerate(record, start=1)}
    fields = {}
    for key, value in record.items() if isinstance(record, dict) else ():
        if isinstance(value, str | int | float):
            # JSON can spell half of a character, which UTF-8 cannot hold.
            fields[key] = str(value).encode(errors="replace").decode().strip()
        elif depth:
            fields |= {f"{key}.{inner}": x for inner, x in _fields(value, depth - 1).items()}
    return fields
