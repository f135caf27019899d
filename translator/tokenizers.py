"""From text to ids and back: whole words for the phrasebook, subwords for real corpora."""

import io
import json
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Self

import sentencepiece

from reference import build_vocab
from translator import phrasebook

SPECIALS = ["<pad>", "<start>", "<end>", "<unk>"]
PAD_ID, BOS_ID, EOS_ID, UNK_ID = range(4)

MOST_SENTENCES = 60_000  # subwords are learned from at most this many, spread over the corpus
STRAIGHT_QUOTES = str.maketrans("‘’“”", "''\"\"")


def tidy(text: str, fold: bool) -> str:
    """One spelling for each text. `fold` also drops letter case and the final full stop."""
    if fold:
        text = unicodedata.normalize("NFKC", text).lower().translate(STRAIGHT_QUOTES)
        return " ".join(text.split()).rstrip(". ")
    return " ".join(unicodedata.normalize("NFC", text).split())


def words_only(ids: Iterable[int]) -> list[int]:
    """The ids before the first <end>, without <pad> and <start>."""
    kept = []
    for index in map(int, ids):
        if index == EOS_ID:
            break
        if index > EOS_ID:
            kept.append(index)
    return kept


class Words:
    """A token for each word: `tokens[i]` spells id i. `fold` is for the phrasebook's English."""

    def __init__(self, tokens: list[str], fold: bool) -> None:
        self.tokens = tokens
        self.fold = fold
        self._ids = {token: index for index, token in enumerate(tokens) if index >= UNK_ID}

    @staticmethod
    def split(text: str, fold: bool) -> list[str]:
        return (phrasebook.normalise(text) if fold else text).split()

    @classmethod
    def learn(cls, texts: Sequence[str], fold: bool) -> Self:
        vocab = build_vocab([cls.split(text, fold) for text in texts], SPECIALS)
        return cls(list(vocab), fold)

    @classmethod
    def from_bytes(cls, data: bytes, fold: bool) -> Self:
        return cls(json.loads(data), fold)

    def to_bytes(self) -> bytes:
        return json.dumps(self.tokens).encode()

    def encode(self, text: str) -> list[int]:
        """The text's ids, with neither <start> nor <end>."""
        return [self._ids.get(word, UNK_ID) for word in self.split(text, self.fold)]

    def decode(self, ids: Iterable[int]) -> str:
        """The text up to the first <end>."""
        return " ".join(self.tokens[index] for index in words_only(ids))

    def unknown(self, text: str) -> list[str]:
        """The text's words that have no token, each once."""
        words = self.split(text, self.fold)
        return list(dict.fromkeys(word for word in words if word not in self._ids))


class Subwords:
    """A token for each common piece of a word. "▁" marks a word's first piece."""

    def __init__(self, data: bytes, fold: bool) -> None:
        self._pieces = sentencepiece.SentencePieceProcessor(model_proto=data)
        self.tokens: list[str] = self._pieces.id_to_piece(list(range(len(self._pieces))))
        self.fold = fold

    @classmethod
    def learn(cls, texts: Sequence[str], fold: bool, size: int) -> Self:
        """Learn about `size` pieces: fewer from a tiny corpus, more for a large alphabet."""
        sample = [tidy(text, fold) for text in texts[:: len(texts) // MOST_SENTENCES + 1]]
        alphabet = len(set("".join(sample)))
        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(sample),
            model_writer=model,
            model_type="bpe",
            vocab_size=max(size, alphabet + size // 2),
            hard_vocab_limit=False,
            character_coverage=1.0,
            normalization_rule_name="identity",
            max_sentence_length=1 << 20,
            pad_id=PAD_ID,
            bos_id=BOS_ID,
            eos_id=EOS_ID,
            unk_id=UNK_ID,
            bos_piece=SPECIALS[BOS_ID],
            eos_piece=SPECIALS[EOS_ID],
            num_threads=1,
            minloglevel=2,
        )
        return cls(model.getvalue(), fold)

    @classmethod
    def from_bytes(cls, data: bytes, fold: bool) -> Self:
        return cls(data, fold)

    def to_bytes(self) -> bytes:
        return self._pieces.serialized_model_proto()

    def encode(self, text: str) -> list[int]:
        """The text's ids, with neither <start> nor <end>."""
        return self._pieces.encode(tidy(text, self.fold))

    def decode(self, ids: Iterable[int]) -> str:
        """The text up to the first <end>."""
        return self._pieces.decode(words_only(ids))

    def unknown(self, text: str) -> list[str]:
        """The text's words that hold a character which has no token, each once."""
        if UNK_ID not in self.encode(text):
            return []
        words = tidy(text, self.fold).split()
        return list(dict.fromkeys(word for word in words if UNK_ID in self.encode(word)))


Tokenizer = Words | Subwords
