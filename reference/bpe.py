"""Byte-level byte-pair encoding (BPE): any text as tokens, and back (lesson 16)."""

import codecs
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise

import regex


def split_chunks(text: str) -> list[str]:
    """Cut a text as GPT-2 does: into words, numbers and punctuation, each with a leading space."""
    endings = r"'s|'t|'re|'ve|'m|'ll|'d"
    letters, digits, others = r" ?\p{L}+", r" ?\p{N}+", r" ?[^\s\p{L}\p{N}]+"
    spaces = r"\s+(?!\S)|\s+"  # a run of them leaves its last one to the word that follows
    return regex.findall("|".join([endings, letters, digits, others, spaces]), text)


def byte_tokens(chunk: str) -> list[bytes]:
    """One token for each byte of the chunk's UTF-8."""
    return [bytes([byte]) for byte in chunk.encode("utf-8")]


def merge_pair(tokens: list[bytes], pair: tuple[bytes, bytes]) -> list[bytes]:
    """Join each place where the pair stands side by side, from left to right."""
    merged: list[bytes] = []
    for token in tokens:
        if merged and (merged[-1], token) == pair:
            merged[-1] += token
        else:
            merged.append(token)
    return merged


def bpe_tables(
    merges: list[tuple[bytes, bytes]],
) -> tuple[dict[tuple[bytes, bytes], int], dict[bytes, int]]:
    """Each merge's rank, and each token's id: the 256 bytes, and then what the merges make."""
    ranks = {pair: rank for rank, pair in enumerate(merges)}
    tokens = [bytes([byte]) for byte in range(256)] + [left + right for left, right in merges]
    return ranks, {token: index for index, token in enumerate(dict.fromkeys(tokens))}


def train_bpe(text: str, count: int) -> list[tuple[bytes, bytes]]:
    """Learn up to `count` merges. Each joins the most common pair, the smallest if tied."""
    repeats = Counter(split_chunks(text))  # so that each different chunk is merged only once
    spellings = {chunk: byte_tokens(chunk) for chunk in repeats}
    merges = []
    for _ in range(count):
        pairs: Counter[tuple[bytes, bytes]] = Counter()
        for chunk, tokens in spellings.items():
            for pair in pairwise(tokens):
                pairs[pair] += repeats[chunk]
        if not pairs:
            break
        best = min(pairs, key=lambda pair: (-pairs[pair], pair))
        merges.append(best)
        spellings = {chunk: merge_pair(tokens, best) for chunk, tokens in spellings.items()}
    return merges


def bpe_encode(
    text: str, ranks: dict[tuple[bytes, bytes], int], vocab: dict[bytes, int]
) -> list[int]:
    """A text's token ids. In each chunk, the merge that was learnt first is made first."""
    ids = []
    for chunk in split_chunks(text):
        tokens = byte_tokens(chunk)
        while known := [pair for pair in pairwise(tokens) if pair in ranks]:
            tokens = merge_pair(tokens, min(known, key=lambda pair: ranks[pair]))
        ids += [vocab[token] for token in tokens]
    return ids


def stream_decode(ids: Iterable[int], tokens: list[bytes]) -> Iterator[str]:
    """Yield the text as the ids arrive. A character that is not yet whole waits for its bytes."""
    decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
    for token_id in ids:
        if text := decoder.decode(tokens[token_id]):
            yield text
    if rest := decoder.decode(b"", final=True):
        yield rest
