"""Figures for lesson 01: tokens and shifting."""

import unicodedata
from collections import Counter

from torch import Tensor

from figures import Picture, alignment, column, grid, label, row
from reference import build_vocab, encode, pad_batch, shift_right, tokenize

SPECIALS = ["<pad>", "<start>", "<end>", "<unk>"]
SENTENCES = [tokenize(s) for s in ("hum dost hain", "hum dost nahin hain", "hum khush hain")]
VOCAB = build_vocab(SENTENCES, SPECIALS)
TOKENS = list(VOCAB)
LABELS = pad_batch([encode(words, VOCAB, unk_id=3, eos_id=2) for words in SENTENCES], pad_id=0)


def _spelt(ids: Tensor) -> list[list[str]]:
    return [[TOKENS[index] for index in sentence] for sentence in ids.tolist()]


def from_text_to_ids() -> Picture:
    """One sentence as text, as tokens and as ids."""
    return row(
        label('"hum dost hain"', bold=True),
        "-> tokenize",
        grid(SENTENCES[0], title="tokens", caption="we, friends, are"),
        "-> encode",
        grid(
            [str(int(i)) for i in LABELS[0, :4]], title="ids", caption="2 is <end>", colour="green"
        ),
    )


def inside_a_word() -> Picture:
    """Hindi's vowel signs are neither letters nor punctuation."""
    text = "दोस्त।"
    categories = [unicodedata.category(character) for character in text]
    return grid(
        [
            [f"◌{c}" if kind[0] == "M" else c for c, kind in zip(text, categories, strict=True)],
            categories,
        ],
        rows=["character", "category"],
        columns=["d", "o", "s", "join", "t", "stop"],
        marked=[(1, 5)],
        title=f"{text} is dost and a full stop",
        caption="Only the last category starts with P.",
    )


def a_vocabulary() -> Picture:
    """Specials first, then words, the most common first."""
    counts = Counter(word for sentence in SENTENCES for word in sentence)
    return grid(
        [TOKENS, [counts.get(token) for token in TOKENS], [str(i) for i in VOCAB.values()]],
        rows=["token", "count", "id"],
        caption="Equal counts go in order of spelling: hain before hum, khush before nahin.",
    )


def a_padded_batch() -> Picture:
    """Short sentences are filled up after their end."""
    padding = LABELS == 0
    return row(
        grid(_spelt(LABELS), hatched=padding, title="three sentences"),
        "->",
        grid(
            [[str(index) for index in ids] for ids in LABELS.tolist()],
            hatched=padding,
            title="shape (3, 5)",
            row_axis="batch",
            column_axis="time",
            colour="green",
        ),
    )


def writing_word_by_word() -> Picture:
    """Each word that the decoder writes joins its next input."""
    words = ["<start>", *_spelt(LABELS)[0][:4]]
    reads = [[*words[:step], *[None] * (4 - step)] for step in range(1, 5)]
    return row(
        grid(reads, rows=[f"step {step}" for step in range(1, 5)], title="the decoder reads"),
        "->",
        grid([[word] for word in words[1:]], title="and writes", colour="green"),
    )


def the_shift() -> Picture:
    """Each label is the next position's input."""
    labels = LABELS[:1, :4]
    return alignment(
        _spelt(labels)[0],
        _spelt(shift_right(labels, bos_id=1))[0],
        [(0, 1), (1, 2), (2, 3)],
        top_label="labels",
        bottom_label="input",
        caption="Each column is one task: given the input up to here, predict the label.",
    )


def three_ways_to_cut() -> Picture:
    """Words, subwords and characters."""
    cuts = {
        "words: short, but a rare word is lost": ["<unk>"],
        "characters: nothing is lost, but long": list("friendship"),
        "subwords: in between": ["friend", "ship"],
    }
    return column(
        *(grid(tokens, caption=name) for name, tokens in cuts.items()), title="friendship"
    )
