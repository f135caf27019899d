"""What the exercises of lesson 01 share."""

from numpy.random import Generator

SPECIALS = ["<pad>", "<start>", "<end>", "<unk>"]
WORDS = ["hum", "dost", "hain", "tum", "ho", "main", "We", "are", "Zoo", "?", "हम", "नहीं"]
VOCAB = {token: index for index, token in enumerate([*SPECIALS, "hum", "dost", "hain"])}
# Other spellings, other ids, and a dict that is not in the order of its ids.
OTHER_VOCAB = {"EOS": 5, "tum": 3, "hum": 0, "UNK": 4, "We": 1, "PAD": 6, "ho": 2}


def some(words: list[str], rng: Generator, count: int) -> list[str]:
    return [words[index] for index in rng.integers(len(words), size=count)]
