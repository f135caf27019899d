"""Read a user's file of sentence pairs, and split it so that nothing leaks."""

import random
import unicodedata
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from translator.columns import choose_columns, find_header
from translator.corpus import TATOEBA_CREDIT, Corpus, Pair, PairsError
from translator.tables import SAMPLE_ROWS, read_table, usual_width
from translator.unpacking import read_text

__all__ = ["Corpus", "PairsError", "read_pairs", "split_by_source"]

HEADER_WITHIN = 10  # rows


def read_pairs(path: str | Path, columns: Sequence[str | int] = ()) -> Corpus:
    """Read TSV, CSV, JSON Lines, or Tatoeba's or Anki's export. It may be compressed.

    `columns` names the source and the target, by heading or by number from 1. Without it, they are
    the two that hold sentences. Where that is in doubt, a PairsError asks for them.
    """
    name, asked = Path(path).name, [str(column).strip() for column in columns]
    text = read_text(Path(path))
    table = read_table(text, name)
    header_line, header = 0, table.header
    if header is None:
        header_line, header = find_header(list(islice(table.rows(), HEADER_WITHIN)), asked)
    # From all over the file: a sorted one begins with one topic, or with its shortest sentences.
    body = (cells for line, cells in table.rows() if line > header_line)
    sample = list(islice(body, 0, None, table.length // SAMPLE_ROWS + 1))
    source, target = choose_columns(table, header, sample, asked, name)
    width = max(len(header), usual_width(sample)[0])

    layout = f"{table.form}; {source} to {target}"
    corpus = Corpus(name, layout, TATOEBA_CREDIT if "tatoeba.org #" in text else "")
    for line, cells in table.rows():
        if not cells:
            corpus.skip(line, "not a JSON record")
        elif line <= header_line or cells == header:
            corpus.skip(line, "a title or header")
        elif table.separator and any(cells[width:]):
            corpus.skip(line, f"too many columns; a sentence may hold a {table.separator}")
        else:
            corpus.add(line, source.of(cells), target.of(cells))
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
