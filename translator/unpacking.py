"""From a file of sentence pairs, which may be compressed, to its text."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Any

from decoder_course.text import decoded
from translator.corpus import PairsError
from translator.lines import with_line_feeds

MAX_BYTES = 200_000_000
SUFFIXES = (".txt", ".tsv", ".csv", ".jsonl")
SAVE_AS_CSV = 'In a spreadsheet, choose "CSV UTF-8".'

# Each kind of file is known by its first bytes, whatever its name is.
COMPRESSED: dict[bytes, Callable[[io.BytesIO], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
NOT_READ = {
    rb"\xd0\xcf\x11\xe0": f"a spreadsheet or document. {SAVE_AS_CSV}",
    rb"PAR1\x15": "a Parquet file. Save its table as CSV or JSON Lines.",
    rb"(?s).{257}ustar[ \0]": "a tar archive. Unpack it, and give the file that has the pairs.",
    rb"(\xef\xbb\xbf)?<(\?xml|tmx)": "XML, such as TMX. Save its pairs as CSV or JSON Lines.",
}


def read_text(path: Path) -> str:
    """The text, with "\\n" as its only line end."""
    try:
        with path.open("rb") as file:
            data = _within_the_limit(file, path.name)
    except OSError as error:
        raise PairsError(f"Cannot read {path}: {error.strerror}.") from error
    try:
        data = _unpacked(data, path.name)
    except (
        OSError,
        EOFError,
        RuntimeError,
        zipfile.BadZipFile,
        zlib.error,
        lzma.LZMAError,
    ) as error:
        raise PairsError(f"{path.name} is a damaged or locked archive: {error}") from error
    for start, what in NOT_READ.items():
        if re.match(start, data):
            raise PairsError(f"{path.name} is {what}")
    try:
        return with_line_feeds(decoded(data, path.name))
    except ValueError as error:
        raise PairsError(f"{error} {SAVE_AS_CSV}") from error


def _within_the_limit(file: Any, name: str) -> bytes:
    data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise PairsError(f"{name} is over the limit of {MAX_BYTES // 10**6} MB of text.")
    return data


def _unpacked(data: bytes, name: str) -> bytes:
    if data.startswith(b"PK\x03\x04"):
        return _from_zip(data, name)
    for start, opened in COMPRESSED.items():
        if re.match(start, data):
            with opened(io.BytesIO(data)) as file:
                return _within_the_limit(file, name)
    return data


def _from_zip(data: bytes, name: str) -> bytes:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        names = archive.namelist()
        if {"[Content_Types].xml", "mimetype"} & set(names):
            raise PairsError(f"{name} is a spreadsheet or document. {SAVE_AS_CSV}")
        if "collection.anki2" in names:
            raise PairsError(f'{name} is an Anki package. Export "Notes in Plain Text".')
        members = [member for member in names if _may_hold_pairs(member)]
        if len(members) != 1:
            found = ", ".join(members[:5]) or "none"
            raise PairsError(
                f"{name} must hold one file of {', '.join(SUFFIXES)}, but has {found}."
            )
        with archive.open(members[0]) as file:
            return _within_the_limit(file, name)


def _may_hold_pairs(member: str) -> bool:
    path = PurePosixPath(member.lower())
    is_about_the_data = path.name.startswith((".", "_", "readme", "license"))
    return path.suffix in SUFFIXES and not is_about_the_data
