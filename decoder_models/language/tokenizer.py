"""A language model's tokeniser. The `tokenizers` library does the work of lesson 16, faster."""

import json
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import count

import tokenizers
from tokenizers import decoders, models, pre_tokenizers, trainers

from reference import bpe_tables

# GPT-2's pattern, changed in three ways. A vowel sign belongs to its word, or Hindi would be cut at
# nearly every letter. A line's end joins the punctuation before it. No chunk is very long.
CHUNKS = r" ?[\p{L}\p{M}\x{200c}\x{200d}]{1,32}| ?\p{N}{1,3}| ?[^\s\p{L}\p{M}\p{N}]{1,32}\n{0,2}|\s{1,32}(?!\S)|\s"  # noqa: E501

# The files write each byte as one visible character: its own where that is visible, else a spare.
_VISIBLE = {*range(33, 127), *range(161, 173), *range(174, 256)}
_SPARE = count(256)
LETTER_OF = [chr(byte if byte in _VISIBLE else next(_SPARE)) for byte in range(256)]
BYTE_OF = {letter: byte for byte, letter in enumerate(LETTER_OF)}


class Tokenizer:
    """`tokens`, `vocab` and `ranks` are the tables that lesson 16's functions take."""

    def __init__(self, engine: tokenizers.Tokenizer) -> None:
        self.engine = engine
        engine.no_truncation()  # a published file may ask for either
        engine.no_padding()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Tokenizer":
        return cls(tokenizers.Tokenizer.from_buffer(data))

    @classmethod
    def from_merges(cls, merges: list[tuple[bytes, bytes]]) -> "Tokenizer":
        """One that gives the ids of `bpe_encode(text, *bpe_tables(merges))`."""
        vocab = {_spelt(token): index for token, index in bpe_tables(merges)[1].items()}
        pairs = [(_spelt(left), _spelt(right)) for left, right in merges]
        return cls(byte_level(models.BPE(vocab, pairs)))

    @classmethod
    def learn(cls, texts: Iterable[str], size: int, specials: Sequence[str] = ()) -> "Tokenizer":
        """Byte-level BPE with at most `size` tokens."""
        engine = byte_level(models.BPE())
        engine.pre_tokenizer = pre_tokenizers.Sequence(
            [
                pre_tokenizers.Split(tokenizers.Regex(CHUNKS), "isolated"),
                pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
            ]
        )
        trainer = trainers.BpeTrainer(
            vocab_size=size,
            min_frequency=2,
            special_tokens=list(specials),
            initial_alphabet=LETTER_OF,
            show_progress=False,
        )
        engine.train_from_iterator(texts, trainer)
        return cls(engine)

    def to_bytes(self) -> bytes:
        return self.engine.to_str().encode()

    def __len__(self) -> int:
        return self.engine.get_vocab_size()

    def encode(self, text: str, as_prompt: bool = False) -> list[int]:
        """The text's ids. `as_prompt` adds the token that this model begins with, if it has one."""
        return self.engine.encode(whole(text), add_special_tokens=as_prompt).ids

    def decode(self, ids: Iterable[int]) -> str:
        return self.engine.decode([int(index) for index in ids], skip_special_tokens=False)

    @cached_property
    def specials(self) -> dict[str, int]:
        """The ids of the tokens that are no text, such as "<|endoftext|>"."""
        added = self.engine.get_added_tokens_decoder()
        return {token.content: index for index, token in added.items() if token.special}

    @cached_property
    def tokens(self) -> list[bytes]:
        """The bytes of each id. A special token has none."""
        names = self.engine.get_vocab()
        added = self.engine.get_added_tokens_decoder()
        tokens = [b""] * (max(names.values()) + 1)
        for name, index in names.items():
            if index not in added:
                tokens[index] = self._bytes_of(name)
            elif not added[index].special:
                tokens[index] = name.encode()
        return tokens

    @cached_property
    def vocab(self) -> dict[bytes, int]:
        return {token: index for index, token in enumerate(self.tokens) if token}

    @cached_property
    def ranks(self) -> dict[tuple[bytes, bytes], int]:
        merges = json.loads(self.engine.to_str())["model"]["merges"]
        return {
            (self._bytes_of(left), self._bytes_of(right)): rank
            for rank, (left, right) in enumerate(merges)
        }

    @cached_property
    def _is_byte_level(self) -> bool:
        return "ByteLevel" in repr(self.engine.decoder)

    def _bytes_of(self, name: str) -> bytes:
        if self._is_byte_level:
            return bytes(map(BYTE_OF.__getitem__, name))
        if byte := re.fullmatch("<0x([0-9A-F]{2})>", name):  # SentencePiece's spelling
            return bytes.fromhex(byte[1])
        return name.replace("▁", " ").encode()


def byte_level(model: models.BPE) -> tokenizers.Tokenizer:
    """GPT-2's way to cut a text into chunks and bytes, around a vocabulary."""
    engine = tokenizers.Tokenizer(model)
    engine.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    engine.decoder = decoders.ByteLevel()
    return engine


def whole(text: str) -> str:
    """The text, unless it holds what Python makes of bytes that are not UTF-8."""
    if re.search("[\ud800-\udfff]", text):
        raise ValueError("That text holds bytes that are not UTF-8.")
    return text


def _spelt(token: bytes) -> str:
    return "".join(LETTER_OF[byte] for byte in token)
