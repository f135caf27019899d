"""Lesson 17's text: the stories or a student's own file, as a training and a validation set."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from torch import Tensor

from decoder_models.language import Tokenizer, stories
from decoder_models.language.corpus import read_text

STORIES = 2000
MOST_CHARACTERS = 1_000_000  # more would take a student's `bpe_encode` too long
LEAST_VALIDATION, MOST_VALIDATION = 500, 10_000  # characters
PROMPT_TOKENS = 4


def split_text(path: str | Path | None) -> tuple[str, str]:
    """The training text and the validation text of a file, or of the stories if there is none.

    The validation text comes from the middle, since a book often ends in a licence or an index.
    """
    text = "\n".join(stories(STORIES)) if path is None else read_text(Path(path).expanduser())
    if len(text) > MOST_CHARACTERS:
        print(f"The lesson uses the first {MOST_CHARACTERS:,} of {len(text):,} characters.")
        text = text[:MOST_CHARACTERS]
    size = min(max(len(text) // 10, LEAST_VALIDATION), MOST_VALIDATION)
    start = (len(text) - size) // 2
    return text[:start] + text[start + size :], text[start : start + size]


@dataclass(repr=False)
class TokenisedText:
    """Both sets as token ids, each long enough for a window of `context` tokens."""

    merges: list[tuple[bytes, bytes]]
    training: Tensor
    validation: Tensor
    context: int

    def __post_init__(self) -> None:
        for name, ids in (("training", self.training), ("validation", self.validation)):
            if len(ids) <= self.context:
                raise ValueError(
                    f"This text is too short: its {name} set has {len(ids):,} tokens, and one "
                    f"window needs {self.context + 1:,}. Choose a longer text."
                )

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return Tokenizer.from_merges(self.merges)

    @property
    def prompt(self) -> str:
        """How the training text begins, without any cut character at the end."""
        return self.tokenizer.decode(self.training[:PROMPT_TOKENS].tolist()).rstrip("\ufffd")

    def __repr__(self) -> str:
        return (
            f"{len(self.training):,} tokens for training and {len(self.validation):,} for "
            f"validation, from a vocabulary of {len(self.tokenizer):,}."
        )
