"""The phrasebook as padded batches, for training a Transformer of your own."""

import copy
import random
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from torch import Tensor

from decoder_models.checkpoint import CheckpointError
from reference import Config, Transformer, pad_batch
from translator import phrasebook
from translator.examples import Pairs, learn_tokenizers
from translator.recipes import PHRASEBOOK
from translator.tokenizers import BOS_ID, EOS_ID, PAD_ID
from translator.translating import Translator, load

VALIDATION_ONE_IN = 20


def phrasebook_pairs(language: str) -> tuple[list[tuple[str, str]], list[tuple[str, str]]]:
    """(English, romanised) pairs: the training set, and the test set."""
    train, held_out = phrasebook.split(language)
    return [(s.english, s.roman) for s in train], [(s.english, s.roman) for s in held_out]


@cache
def _prepared(language: str) -> tuple[Any, ...]:
    train, held_out = phrasebook_pairs(language)
    return train, held_out, *learn_tokenizers(train, PHRASEBOOK)


class PhrasebookData:
    """One language's pairs and tokenisers, with the ids that the shipped model uses.

    data = PhrasebookData("hindi")
    model = Transformer(data.config())
    for step, (source, labels) in zip(range(1, 1001), data.batches(64)):
        train_step(model, optimizer, source, labels, data.bos_id, data.pad_id)
    data.accuracy(model)
    data.translator(model).save("my-translator")

    A model learns from `train`. `validation` has other sentences of the same kind. `held_out` is
    the test set, whose sentences join words that neither of the others has together.
    """

    pad_id, bos_id, eos_id = PAD_ID, BOS_ID, EOS_ID

    def __init__(self, language: str) -> None:
        self.train, self.held_out, self.source, self.target = map(copy.copy, _prepared(language))
        chosen = slice(VALIDATION_ONE_IN - 1, None, VALIDATION_ONE_IN)
        self.validation = self.train[chosen]
        del self.train[chosen]

    def config(self, **changes: Any) -> Config:
        """Sizes that learn the phrasebook in a minute or two. Keywords change any of them."""
        config = PHRASEBOOK.config(self.source, self.target)
        return replace(config, **{"dropout": 0.0, **changes})

    def batch(self, pairs: Pairs) -> tuple[Tensor, Tensor]:
        """Padded (source, labels). Each row of labels ends in <end>; a source has none."""
        sources = [self.source.encode(english) for english, _ in pairs]
        labels = [[*self.target.encode(roman), EOS_ID] for _, roman in pairs]
        return pad_batch(sources, PAD_ID), pad_batch(labels, PAD_ID)

    def batches(self, size: int = 64, seed: int = 0) -> Iterator[tuple[Tensor, Tensor]]:
        """Training batches without end, shuffled anew for each pass."""
        shuffler = random.Random(seed)
        while True:
            pairs = shuffler.sample(self.train, len(self.train))
            for start in range(0, len(pairs), size):
                yield self.batch(pairs[start : start + size])

    def shortened(self, most_words: int) -> "PhrasebookData":
        """The same tokenisers, with only the pairs whose English has at most this many words."""
        short = copy.copy(self)
        short.train, short.validation, short.held_out = (
            [pair for pair in pairs if len(pair[0].split()) <= most_words]
            for pairs in (self.train, self.validation, self.held_out)
        )
        return short

    def translator(self, model: Transformer) -> Translator:
        return Translator(model, self.source, self.target)

    def accuracy(self, model: Transformer, pairs: Pairs | None = None) -> float:
        """The share of these pairs, or of the test set, that greedy decoding gets exactly right."""
        pairs = self.held_out if pairs is None else pairs
        guesses = self.translator(model).translate(english for english, _ in pairs)
        right = [guess == roman for guess, (_, roman) in zip(guesses, pairs, strict=True)]
        return sum(right) / len(right)


def load_or_shipped(name_or_folder: str | Path, language: str) -> Translator:
    """That translator. If it cannot be read, say why, and give the course's own."""
    try:
        return load(name_or_folder)
    except (CheckpointError, OSError) as error:
        cause = str(error).partition(" `decoder-course")[0]  # lesson 10 is the way to make one
        print(f"{cause} The course's own {language.title()} translator is used instead.")
        return load(language)
