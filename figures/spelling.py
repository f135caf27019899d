"""How every picture writes a language model's token, so that nothing in it is invisible."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Protocol

SIGNS = {" ": "␣", "\n": "\\n", "\r": "\\r", "\t": "\\t"}


class Vocabulary(Protocol):
    @property
    def tokens(self) -> list[bytes]: ...

    def decode(self, ids: Iterable[int]) -> str: ...


def spelt(token: bytes) -> str:
    """Spaces and line ends as their SIGNS, and in hexadecimal what else cannot be printed."""
    parts = []
    for character in token.decode(errors="surrogateescape"):
        if character in SIGNS or character.isprintable():
            parts.append(SIGNS.get(character, character))
        else:
            parts.append(f" {character.encode(errors='surrogateescape').hex(' ').upper()} ")
    words = re.sub(" +", " ", "".join(parts)).strip()
    return f"◌{words}" if words and unicodedata.category(words[0])[0] == "M" else words


def spelt_id(tokenizer: Vocabulary, index: int) -> str:
    """The token of that id. A special token shows its name, and an unused id its number."""
    if index < len(tokenizer.tokens) and tokenizer.tokens[index]:
        return spelt(tokenizer.tokens[index])
    return tokenizer.decode([index]) or f"<{index}>"
