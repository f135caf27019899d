"""What to tell a user about a line before a model translates it."""

from typing import NamedTuple

from translator import phrasebook
from translator.tokenizers import Words
from translator.translating import Translator

MOST_NAMED = 8
REAL_DATA = (
    "For a wider vocabulary, train on real sentences: decoder-course train --tatoeba LANGUAGE "
    "--out FOLDER, then decoder-course translate --model FOLDER."
)


class Doubt(NamedTuple):
    message: str
    refused: bool = False  # any translation would be nonsense, so the line is left empty


def screen(translator: Translator, line: str) -> Doubt | None:
    """The reason not to trust this line's translation, if there is one."""
    source, longest = translator.source, translator.model.config.max_length
    unknown = source.unknown(line)
    named = ", ".join(f'"{word[:40]}"' for word in unknown[:MOST_NAMED])
    named += " and more" if len(unknown) > MOST_NAMED else ""
    if unknown and isinstance(source, Words):
        return Doubt(f"the phrasebook does not have {named}.", refused=True)
    length = len(source.encode(line))
    if length > longest:
        return Doubt(f"only the first {longest} of its {length} tokens were translated.")
    if unknown:
        return Doubt(f"the model never saw some characters of {named}.")
    if length and isinstance(source, Words) and not phrasebook.covers(line):
        return Doubt("the phrasebook has these words but no such sentence, so this is a guess.")
    return None
