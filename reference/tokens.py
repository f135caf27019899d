"""From text to a batch of ids, and back (lesson 01)."""

import unicodedata
from collections import Counter

import torch
from torch import Tensor


def tokenize(text: str) -> list[str]:
    """Split at white space, and make each punctuation mark a token of its own."""
    spaced = [f" {c} " if unicodedata.category(c).startswith("P") else c for c in text]
    return "".join(spaced).split()


def build_vocab(sentences: list[list[str]], specials: list[str]) -> dict[str, int]:
    """Number the specials in order, then the words: most common first, then by code point."""
    counts = Counter(word for sentence in sentences for word in sentence if word not in specials)
    words = sorted(counts, key=lambda word: (-counts[word], word))
    return {token: index for index, token in enumerate([*specials, *words])}


def encode(words: list[str], vocab: dict[str, int], unk_id: int, eos_id: int) -> list[int]:
    """The words' ids, then EOS."""
    return [vocab.get(word, unk_id) for word in words] + [eos_id]


def decode(ids: list[int], vocab: dict[str, int], eos_id: int) -> list[str]:
    """The words before the first EOS."""
    word_of = {index: word for word, index in vocab.items()}
    end = ids.index(eos_id) if eos_id in ids else len(ids)
    return [word_of[index] for index in ids[:end]]


def pad_batch(sequences: list[list[int]], pad_id: int) -> Tensor:
    """One row for each sequence, padded on the right to the longest."""
    longest = max(len(ids) for ids in sequences)
    rows = [ids + [pad_id] * (longest - len(ids)) for ids in sequences]
    return torch.tensor(rows, dtype=torch.int64)  # (batch, time)


def shift_right(labels: Tensor, bos_id: int) -> Tensor:
    """The decoder's input for these labels, under teacher forcing."""
    start = torch.full_like(labels[:, :1], bos_id)  # (batch, 1)
    return torch.cat([start, labels[:, :-1]], dim=1)  # (batch, time)
