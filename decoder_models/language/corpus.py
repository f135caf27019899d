"""A text to pretrain on: reading it, tokenising it, and cutting it into batches of windows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from decoder_course.text import decoded
from decoder_models.language.tokenizer import Tokenizer

MOST_BYTES = 500 * 10**6
LEAST_CHARACTERS = 2000
PIECE = 2048  # characters, about: the tokeniser's time grows faster than a piece's length
PIECES_AT_ONCE = 500
PIECES_TO_LEARN_FROM = 1500
HELD_OUT_ONE_IN, MOST_HELD_OUT = 100, 30  # pieces


def read_text(path: str | Path) -> str:
    """A file's text, with Unix line ends, or a ValueError that says what is wrong with it."""
    path = Path(path)
    if not path.is_file():
        raise ValueError(f"{path} is a folder." if path.is_dir() else f"There is no file {path}.")
    if (size := path.stat().st_size) > MOST_BYTES:
        raise ValueError(
            f"{path} has {size / 1e6:,.0f} MB, and the limit is {MOST_BYTES / 1e6:.0f} MB. "
            "Train on a part of it."
        )
    text = decoded(path.read_bytes(), str(path)).replace("\r\n", "\n").replace("\r", "\n")
    if not text or text.isspace():
        raise ValueError(f"{path} is empty.")
    if len(text) < LEAST_CHARACTERS:
        raise ValueError(
            f"{path} has only {len(text):,} characters, which is too short to cut into windows. "
            f"It takes at least {LEAST_CHARACTERS:,}, and readable text takes some 200,000."
        )
    return text


def cut(text: str) -> Iterator[str]:
    """The text in pieces. Each ends before a space, where there is one, so no word is split."""
    start, size = 0, min(PIECE, len(text) // 16)
    while start < len(text):
        end = start + size
        if end < len(text) and (space := text.rfind(" ", start + size // 2, end)) > 0:
            end = space
        yield text[start:end]
        start = end


def spread(count: int, wanted: int) -> list[int]:
    """At most `wanted` indices below `count`, evenly spaced."""
    wanted = min(count, wanted)
    return [(2 * index + 1) * count // (2 * wanted) for index in range(wanted)]


@dataclass
class Corpus:
    """A text's pieces. A few, from all over it, are held out for validation."""

    training: list[str]
    validation: list[str]

    @classmethod
    def of(cls, text: str) -> "Corpus":
        pieces = list(cut(text))
        held = set(spread(len(pieces), min(MOST_HELD_OUT, 1 + len(pieces) // HELD_OUT_ONE_IN)))
        training = [piece for index, piece in enumerate(pieces) if index not in held]
        return cls(training, [pieces[index] for index in sorted(held)])

    @property
    def size(self) -> int:
        """The training text's characters."""
        return sum(map(len, self.training))

    def learn_tokenizer(self, size: int) -> Tokenizer:
        chosen = spread(len(self.training), PIECES_TO_LEARN_FROM)
        return Tokenizer.learn([self.training[index] for index in chosen], size)

    def ids(self, tokenizer: Tokenizer) -> np.ndarray:
        """The training text's ids, in two bytes each."""
        groups = range(0, len(self.training), PIECES_AT_ONCE)
        batches = (self.training[start : start + PIECES_AT_ONCE] for start in groups)
        encode = tokenizer.engine.encode_batch_fast
        return np.concatenate([np.array(x.ids, np.uint16) for b in batches for x in encode(b)])


class Windows(Sequence[tuple[Tensor]]):
    """One pass over the ids, in shuffled batches of (rows, context + 1). Each is cut when needed.

    The text is read as a ring from a random place, so the windows' edges move from pass to pass.
    """

    def __init__(
        self,
        ids: np.ndarray,
        rows: int,
        context: int,
        rng: np.random.Generator,
        device: torch.device,
    ) -> None:
        self.ids, self.device, self.places = ids, device, np.arange(context + 1)
        batches = -(-len(ids) // (rows * context))
        starts = rng.integers(len(ids)) + context * rng.permutation(batches * rows)
        self.starts = starts.reshape(batches, rows, 1)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, index: Any) -> Any:
        rows = self.ids.take(self.starts[index] + self.places, mode="wrap")
        return (torch.from_numpy(rows.astype(np.int64)).to(self.device, non_blocking=True),)
