"""Sentence pairs as ids, ready to be packed."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from translator.packing import Sentences
from translator.recipes import Recipe
from translator.tokenizers import EOS_ID, Subwords, Tokenizer, Words

Pairs = Sequence[tuple[str, str]]

UNMARKED_ONE_IN = 8  # people often type a question without its mark, so some are learned that way


def learn_tokenizers(pairs: Pairs, recipe: Recipe) -> tuple[Tokenizer, Tokenizer]:
    """A tokeniser for each language. The source's ignores letter case and a final full stop."""
    sources, targets = [source for source, _ in pairs], [target for _, target in pairs]
    if not recipe.subwords:
        return Words.learn(sources, fold=True), Words.learn(targets, fold=False)
    return (
        Subwords.learn(sources, fold=True, size=recipe.subwords),
        Subwords.learn(targets, fold=False, size=recipe.subwords),
    )


def fingerprint(pairs: Pairs) -> int:
    """A number that tells one corpus from another."""
    crc = 0
    for source, target in pairs:
        crc = zlib.crc32(f"{source}\t{target}\n".encode(), crc)
    return crc


@dataclass
class Examples:
    source: Sentences
    labels: Sentences  # each ends in <end>
    left_out: int  # pairs with an empty source, or a side that is longer than the model reads

    @classmethod
    def of(cls, pairs: Pairs, source: Tokenizer, target: Tokenizer, max_length: int) -> "Examples":
        texts = (
            text if index % UNMARKED_ONE_IN else text.rstrip("?! ") or text
            for index, (text, _) in enumerate(pairs)
        )
        sources = Sentences.of(map(source.encode, texts))
        labels = Sentences.of([*target.encode(text), EOS_ID] for _, text in pairs)
        fits = (sources.lengths > 0) & (np.maximum(sources.lengths, labels.lengths) <= max_length)
        if not fits.any():
            raise ValueError(
                f"No pair has a source and a translation of 1 to {max_length} tokens. "
                "Give one sentence a row, not a paragraph."
            )
        return cls(sources.select(fits), labels.select(fits), int((~fits).sum()))
