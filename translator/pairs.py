"""Read a user's file of sentence pairs, and split it so that nothing leaks."""

import csv
import io
import json
import random
import re
import unicodedata
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path, PurePosixPath

from translator.corpus import LANGUAGE_CODES, TATOEBA_CREDIT, Corpus, Pair, PairsError

__all__ = ["Corpus", "PairsError", "read_pairs", "split_by_source"]

Row = tuple[int, list[str]]  # a line number, and the cells that start on that line

MAX_BYTES = 200_000_000
SAMPLE_ROWS = 200
SEPARATORS = {"\t": "tab", ";": "semicolon", ",": "comma", "|": "bar"}
QUOTED_CELL = re.compile(r'(?<![^\t\n])"(?:[^"\t]|"")*+"(?![^\t\n])')
NOT_A_SENTENCE = re.compile(r"[\W\d_]*|[\d.,]+[Ee][+-]?\d+|CC-BY .*")

SOURCE_HEADINGS = {"source", "src", "input", "front", "original"}
TARGET_HEADINGS = {"target", "tgt", "trg", "output", "back", "translation"}
ENGLISH_HEADINGS = {"english", "eng", "en"}
HEADINGS = SOURCE_HEADINGS | TARGET_HEADINGS | ENGLISH_HEADINGS | set(LANGUAGE_CODES)


def read_pairs(path: str | Path) -> Corpus:
    """Read TSV, CSV, Tatoeba's four-column export, or an Anki text or zip file."""
    name = Path(path).name
    text = _read_text(Path(path))
    separator = _choose_separator(text, name)
    sample = list(islice(_rows(text, separator, name), SAMPLE_ROWS))
    header_line, header = _find_header(sample)
    body = [cells for line, cells in sample if line > header_line]
    source, target = _choose_columns(header, body, name)
    width = max(len(header), _usual_width(body)[0])

    layout = f"{SEPARATORS[separator]}-separated; "
    layout += f"{_describe(source, header)} to {_describe(target, header)}"
    corpus = Corpus(name, layout, TATOEBA_CREDIT if "tatoeba.org #" in text else "")
    for line, cells in _rows(text, separator, name):
        if line <= header_line or cells == header:
            corpus.skip(line, "a title or header")
        elif any(cells[width:]):
            corpus.skip(line, f"too many columns; a sentence may hold a {SEPARATORS[separator]}")
        else:
            corpus.add(line, _cell(cells, source), _cell(cells, target))
    if not corpus.pairs:
        raise PairsError(corpus.summary())
    return corpus


def split_by_source(
    pairs: Sequence[Pair], fraction: float = 0.05, at_most: int = 500, seed: int = 0
) -> tuple[list[Pair], list[Pair]]:
    """The pairs to train on, and those held out. No source sentence is in both.

    `fraction` of the different sources are held out, each with all of its translations: at least
    one (given two or more), and `at_most`. Letter case, spacing and punctuation do not make two
    sources different.
    """
    if not 0 < fraction < 1:
        raise ValueError(f"fraction must be between 0 and 1, not {fraction}.")
    keys = [_source_key(source) for source, _ in pairs]
    sources = sorted(set(keys))
    count = min(max(1, round(fraction * len(sources))), at_most, max(0, len(sources) - 1))
    chosen = set(random.Random(seed).sample(sources, count))
    train: list[Pair] = []
    held_out: list[Pair] = []
    for pair, key in zip(pairs, keys, strict=True):
        (held_out if key in chosen else train).append(pair)
    return train, held_out


def _source_key(source: str) -> str:
    folded = unicodedata.normalize("NFKC", source).casefold()
    return "".join(c for c in folded if unicodedata.category(c)[0] in "LMN")


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if data.startswith(b"PK\x03\x04") and len(data) <= MAX_BYTES:
            data = _read_from_zip(data, path.name)
        if len(data) > MAX_BYTES:
            raise PairsError(f"{path.name} is over the limit of {MAX_BYTES // 10**6} MB of text.")
        return io.TextIOWrapper(io.BytesIO(data), encoding=json.detect_encoding(data)).read()
    except OSError as error:
        raise PairsError(f"Cannot read {path}: {error.strerror}.") from error
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise PairsError(f"{path.name} is a damaged or locked zip file: {error}") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise PairsError(
            f"{path.name} is not UTF-8 text (line {line}). Save it as UTF-8: "
            'in a spreadsheet, choose "CSV UTF-8".'
        ) from error


def _read_from_zip(data: bytes, name: str) -> bytes:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
            raise PairsError(f'{name} is a spreadsheet or document. Save it as "CSV UTF-8".')
        members = [member for member in archive.namelist() if _may_hold_pairs(member)]
        if len(members) != 1:
            found = ", ".join(members[:5]) or "none"
            raise PairsError(f"{name} must hold one .txt, .tsv or .csv file, but has {found}.")
        with archive.open(members[0]) as file:
            return file.read(MAX_BYTES + 1)


def _may_hold_pairs(member: str) -> bool:
    path = PurePosixPath(member.lower())
    is_about_the_data = path.name.startswith((".", "_", "readme", "license"))
    return path.suffix in (".txt", ".tsv", ".csv") and not is_about_the_data


def _rows(text: str, separator: str, name: str) -> Iterator[Row]:
    """The rows that are not blank."""
    # A spreadsheet quotes whole cells. In Tatoeba's files a quotation mark is just a character.
    bare_quotes = separator == "\t" and '"' in QUOTED_CELL.sub("", text)
    reader = csv.reader(
        (match[0] for match in re.finditer(r".*\n|.+", text)),
        delimiter=separator,
        quoting=csv.QUOTE_NONE if bare_quotes else csv.QUOTE_MINIMAL,
        skipinitialspace=True,
        strict=True,
    )
    line = 1
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise PairsError(
            f"{name}, line {line}: {error}. Check its quotation marks, or separate with tabs."
        ) from error


def _choose_separator(text: str, name: str) -> str:
    """Tab, if most lines have one; or else whatever gives the most rows of one width."""
    filled = (match[0] for match in re.finditer(r".+", text) if match[0].strip())
    lines = list(islice(filled, SAMPLE_ROWS))
    if not lines:
        raise PairsError(f"{name} is empty.")
    if 2 * sum("\t" in line for line in lines) >= len(lines):
        return "\t"
    regular = {}
    for separator in SEPARATORS:
        rows = [
            next(csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True))
            for line in lines
        ]
        regular[separator] = _usual_width(rows)[1]
    best = max(regular, key=regular.__getitem__)
    if 3 * regular[best] < len(lines):
        raise PairsError(
            f"{name} does not have two columns. Each line needs a sentence, "
            "then a tab, comma or semicolon, then its translation."
        )
    return best


def _usual_width(rows: list[list[str]]) -> tuple[int, int]:
    """The commonest number of columns (two or more), and how many rows have it."""
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    return widths.most_common(1)[0] if widths else (2, 0)


def _heading(cell: str) -> str:
    """The language or the role that a cell such as "English_sentence" names."""
    words = re.findall(r"[^\W_]+", cell.casefold())
    return " ".join(w for w in words if w not in ("sentence", "sentences", "text", "words"))


def _find_header(sample: list[Row]) -> Row:
    """The header's line and cells, or line 0 if there is none. A title may stand above it."""
    full = [row for row in sample[:10] if sum(map(bool, row[1])) > 1]
    for position, (line, cells) in enumerate(full):
        # A language code on every row, or a sentence such as "Back!", is not a heading.
        candidates = set(cells) - {
            c for _, below in full[position + 1 : position + 2] for c in below
        }
        named = sum(_heading(c) in HEADINGS and not c.endswith((".", "!", "?")) for c in candidates)
        if named >= (1 if position == 0 else 2):
            return line, cells
    return 0, []


def _choose_columns(header: list[str], body: list[list[str]], name: str) -> tuple[int, int]:
    """The columns that the header names, or else the first two that hold sentences."""
    body = [cells for cells in body if sum(map(bool, cells)) > 1]
    columns = [i for i in range(_usual_width(body)[0]) if _holds_sentences(body, i)]
    if len(columns) < 2:
        raise PairsError(
            f"{name} does not have two columns of sentences. "
            "If its letters show as question marks, save it again as UTF-8."
        )

    def first_named(*choices: set[str]) -> int:
        named = (i for names in choices for i in columns if _heading(_cell(header, i)) in names)
        return columns.pop(columns.index(next(named, columns[0])))

    if any(_heading(cell) in TARGET_HEADINGS for cell in header):
        target = first_named(TARGET_HEADINGS)
        return first_named(SOURCE_HEADINGS, ENGLISH_HEADINGS, HEADINGS), target
    return first_named(SOURCE_HEADINGS, ENGLISH_HEADINGS, HEADINGS), first_named(HEADINGS)


def _holds_sentences(body: list[list[str]], column: int) -> bool:
    """Not ids, dates, credits, or a language code that is the same on every row."""
    cells = [_cell(row, column) for row in body]
    if len(set(cells)) == 1 and cells[0] in LANGUAGE_CODES.values():
        return False
    filled = [cell for cell in cells if cell]
    return 2 * sum(not NOT_A_SENTENCE.fullmatch(cell) for cell in filled) > len(filled)


def _cell(cells: list[str], column: int) -> str:
    return cells[column] if column < len(cells) else ""


def _describe(column: int, header: list[str]) -> str:
    heading = _cell(header, column)
    return f"column {column + 1}" + (f' "{heading}"' if heading else "")
