"""A word of Hindi or Telugu, carried through the grammar in both of its spellings."""

from functools import cache
from typing import NamedTuple


class Word(NamedTuple):
    roman: str
    native: str
    gloss: str


@cache
def phrase(entry: str) -> tuple[Word, ...]:
    """The words of an entry such as "meri maa | मेरी माँ | my mother"."""
    columns = [column.split() for column in entry.split("|")]
    return tuple(Word(*spellings) for spellings in zip(*columns, strict=True))


@cache
def inflect(stem: str, ending: str, gloss: str) -> Word:
    """Join a stem and an ending, each written in both scripts: "bol बोल" and "ta ता"."""
    roman, native = (a + b for a, b in zip(stem.split(), ending.split(), strict=True))
    return Word(roman, native, gloss)
