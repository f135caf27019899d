"""From a user's file to text: UTF-8, or the UTF-16 that PowerShell and Notepad write."""

import codecs
import json
from collections.abc import Iterator
from itertools import chain
from typing import Any

ADVICE = "Save it as plain text, in UTF-8."
NULS_A_LINE = 1  # some programs end each line or text with one


def decoded(data: bytes, name: str) -> str:
    """The text, or a ValueError that says why the data is none."""
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(f"Line {line:,} of {name} is not UTF-8 text. {ADVICE}") from error
    if text.count("\0") > NULS_A_LINE * (text.count("\n") + 1):
        raise ValueError(f"{name} is a binary file, not text. {ADVICE}")
    return text.replace("\0", "")


def lines_of(stream: Any, name: str) -> Iterator[str]:
    """A binary stream's lines without their line feeds, each as soon as it arrives."""
    first, begun = stream.read1(), ""
    arrivals = chain([first], iter(stream.read1, b""))
    try:
        for text in codecs.iterdecode(arrivals, json.detect_encoding(first)):
            *lines, begun = (begun + text).split("\n")
            yield from lines
    except UnicodeDecodeError as error:
        raise ValueError(f"Some of {name} is not UTF-8 text. {ADVICE}") from error
    if begun:
        yield begun
