"""Which row of a table is its header, and which two columns hold the sentences."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import regex

from translator.corpus import LANGUAGE_CODES, PairsError, shortened
from translator.tables import MOST_COLUMNS, Row, Table, usual_width

# A column's score runs from 0 to 1, where each of its cells is a different sentence.
SINGLE_WORD = 0.6  # what a cell of one word counts for
FEW_ROWS, SINGLE_WORD_IN_FEW = 10, 0.4  # less, where a label has no room to repeat
POSSIBLE = 0.15  # of the best score: a column below this holds labels
LIKELY = 0.5  # of the second best: a column above this could be one of the two

NOT_WORDS = re.compile(
    r"[\W\d_]*"  # a number or a date
    r"|(?=\D*\d)[!-~]*|[!-~]+_[!-~]+"  # an id
    r"|(https?://|www\.)\S+|[^\s@]++@\S+|CC[- ]BY.*"  # an address or a credit
)
SEVERAL_WORDS = regex.compile(
    r"\S\s+\S|\p{Sentence_Terminal}\W?$"
    r"|[\p{Han}\p{Hiragana}\p{Katakana}]{4}|\p{Line_Break=SA}{10}"  # these scripts have no spaces
)

ENGLISH = {"english", "eng", "en"}
TWO_LETTER_CODES = {
    "ar", "as", "bn", "cs", "da", "de", "el", "eo", "es", "fa", "fi", "fr", "gu", "he", "hi", "hu",
    "it", "ja", "kn", "ko", "ml", "mr", "ne", "nl", "pa", "pl", "pt", "ro", "ru", "sv", "sw", "ta",
    "te", "th", "tl", "tr", "uk", "ur", "vi", "zh",
}  # fmt: skip
LANGUAGES = ENGLISH | TWO_LETTER_CODES | {*LANGUAGE_CODES, *LANGUAGE_CODES.values()}
SOURCES = {"source", "src", "input", "front", "original"}
TARGETS = {"target", "tgt", "trg", "output", "back", "translation", "translated"}
TEXTS = {"sentence", "sentences", "text", "word", "words", "phrase"}
HEADINGS = LANGUAGES | SOURCES | TARGETS | TEXTS
# One of these makes a header. Any other, such as "back" or "hi", may be a word to translate.
SURE_HEADINGS = ENGLISH | {*LANGUAGE_CODES, "source", "src", "target", "tgt", "trg"}


def find_header(first_rows: list[Row], asked: Sequence[str] = ()) -> Row:
    """The header's line and cells, or line 0 if there is none. A title may stand above it."""
    names = {name.casefold() for name in asked if not name.isdecimal()}
    full = [row for row in first_rows if sum(map(bool, row[1])) > 1]
    for position, (line, cells) in enumerate(full):
        if names and names <= {cell.casefold() for cell in cells}:
            return line, cells
        # A language code that other rows have too is not a heading.
        elsewhere = {cell for _, row in full if row != cells for cell in row}
        own = [cell for cell in cells if cell not in elsewhere]
        headings = [heading for heading in map(_heading, own) if heading]
        if position == 0:
            is_sure = bool(SURE_HEADINGS & set(headings)) or "id" in map(str.casefold, own)
            is_header = is_sure or len(headings) > 1
        else:
            is_header = len(set(headings)) > 1
        if is_header and not any(cell.count(" ") > 1 and cell.endswith(".") for cell in cells):
            return line, cells
    return 0, []


@dataclass
class Column:
    index: int
    title: str
    cells: list[str]  # a sample

    def __post_init__(self) -> None:
        self.heading = _heading(self.title)
        # A repeated cell counts once, so labels score little: "travel", "en" or "Lesson 4".
        texts = (cell[:200] for cell in self.cells)
        different = {re.sub(r"\d+", "", x) for x in texts if not NOT_WORDS.fullmatch(x)}
        word = SINGLE_WORD_IN_FEW if len(self.cells) < FEW_ROWS else SINGLE_WORD
        worth = sum(1 if SEVERAL_WORDS.search(text) else word for text in different)
        self.score = worth / max(1, len(self.cells))

    def __str__(self) -> str:
        has_title = self.title not in ("", str(self.index + 1))
        return f"column {self.index + 1}" + f' "{shortened(self.title)}"' * has_title

    def of(self, cells: list[str]) -> str:
        return cells[self.index] if self.index < len(cells) else ""


def choose_columns(
    table: Table, header: list[str], sample: list[list[str]], asked: Sequence[str], name: str
) -> tuple[Column, Column]:
    """The source and the target: those asked for, or else the two that leave no doubt."""
    sample = [cells for cells in sample if sum(map(bool, cells)) > 1]
    width = min(max(len(header), usual_width(sample)[0]), MOST_COLUMNS)
    titles, *rows = (cells[:width] + [""] * (width - len(cells)) for cells in [header, *sample])
    columns = [Column(i, titles[i], [cells[i] for cells in rows]) for i in range(width)]
    if asked:
        return _asked_for(columns, asked, name)

    scored = [c for c in columns if c.score and c.index not in table.about_the_row]
    best, second, *_ = sorted([0, 0, *(column.score for column in scored)], reverse=True)
    possible = [column for column in scored if column.score >= POSSIBLE * best]
    likely = [column for column in possible if column.score >= LIKELY * second]
    if len(possible) < 2:
        problem = f"{name} does not seem to have two columns of sentences."
        if any("???" in cell for cells in rows for cell in cells):
            problem += " Some letters were saved as question marks: save it again as UTF-8."
        raise _doubt(problem, columns, likely)
    if named := _named(likely):
        return _in_order(named)
    passed_over = [c for c in columns if c not in likely and c.heading not in ("", "source")]
    if len(likely) == 2 and not passed_over:
        return _in_order(likely)
    raise _doubt(f"It is not clear which two columns of {name} hold the pairs.", columns, likely)


def _heading(title: str) -> str:
    """The language or the role that a title such as "English_sentence" names, or ""."""
    if title.endswith((".", "!", "?")):  # a sentence, such as "Back!"
        return ""
    words = re.findall(r"[^\W_]+", re.sub(r"(sentence|text)[ _]?\d$", r"\1", title.casefold()))
    if not set(words) <= HEADINGS or len(set(words) & LANGUAGES) > 1:
        return ""
    kinds = (LANGUAGES, SOURCES, TARGETS, TEXTS)
    return next((word for kind in kinds for word in words if word in kind), "")


def _named(columns: list[Column]) -> list[Column]:
    """The two of these columns that the header names, if it names just two."""
    named = [column for column in columns if column.heading]
    if not any(column.heading in TARGETS for column in named):
        named = [c for c in named if c.heading != "source"]  # it may say where a row came from
    return named if len(named) == 2 else []


def _in_order(columns: list[Column]) -> tuple[Column, Column]:
    def place(column: Column) -> tuple[bool, bool, bool]:
        heading = column.heading
        return heading in TARGETS, heading not in SOURCES, heading not in ENGLISH

    source, target = sorted(columns, key=place)
    return source, target


def _asked_for(columns: list[Column], asked: Sequence[str], name: str) -> tuple[Column, Column]:
    chosen = []
    for word in asked:
        found = [c for c in columns if str(c.index + 1) == word]
        found = found or [c for c in columns if word and c.title.casefold() == word.casefold()]
        if len(found) != 1:
            how_many = "more than one" if found else "no"
            raise _doubt(f'{name} has {how_many} column "{word}".', columns, [])
        chosen += found
    if len(chosen) != 2 or chosen[0] is chosen[1]:
        raise _doubt("--columns takes two different columns, with a comma between.", columns, [])
    return chosen[0], chosen[1]


def _doubt(problem: str, columns: list[Column], likely: list[Column]) -> PairsError:
    """The problem, a cell of each column, and how to choose."""
    shown = [f"  {c}: {shortened(next(filter(None, c.cells), ''))}" for c in columns[:12]]
    example = ",".join(str(c.index + 1) for c in likely[:2]) if len(likely) > 1 else "1,2"
    advice = f"Name the source and its translation, by number or heading: --columns {example}"
    return PairsError("\n".join([problem, *shown, advice]))
