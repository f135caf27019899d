"""Answers to lesson 16, byte-level BPE: model-written and model-labelled."""

import codecs
import math
import re
from collections import Counter
from itertools import pairwise

from reference import byte_tokens, merge_pair, split_chunks
from tests.bank.labels import right, wrong


def count_pairs(chunks):
    return Counter(pair for tokens in chunks for pair in pairwise(tokens))


def merged_by_rank(tokens, ranks):
    for pair in sorted(ranks, key=ranks.get):
        tokens = merge_pair(tokens, pair)
    return tokens


@right("train_bpe")
def train_on_every_copy(text, count):
    chunks, merges = [byte_tokens(chunk) for chunk in split_chunks(text)], []
    while len(merges) < count and (counts := count_pairs(chunks)):
        merges.append(max(sorted(counts), key=counts.get))
        chunks = [merge_pair(tokens, merges[-1]) for tokens in chunks]
    return merges


@right("train_bpe")
def train_on_one_list_with_gaps(corpus, size):
    tokens = [token for chunk in split_chunks(corpus) for token in [*byte_tokens(chunk), None]]
    merges = []
    for _ in range(size):
        pairs = [pair for pair in pairwise(tokens) if None not in pair]
        if pairs:
            most = max(map(pairs.count, pairs))
            merges.append(min(pair for pair in pairs if pairs.count(pair) == most))
            tokens = merge_pair(tokens, merges[-1])
    return merges


@wrong("train_bpe", "bpe-ties-follow-text-order")
def train_with_most_common(text, count):
    chunks, merges = [byte_tokens(chunk) for chunk in split_chunks(text)], []
    while len(merges) < count and (counts := count_pairs(chunks)):
        best = counts.most_common(1)[0][0]  # wrong
        merges.append(best)
        chunks = [merge_pair(tokens, best) for tokens in chunks]
    return merges


@wrong("train_bpe", "bpe-merges-cross-chunks")
def train_on_a_flat_list(text, count):
    tokens = [token for chunk in split_chunks(text) for token in byte_tokens(chunk)]  # wrong
    merges = []
    while len(merges) < count and len(tokens) > 1:
        counts = count_pairs([tokens])
        merges.append(max(sorted(counts), key=counts.get))
        tokens = merge_pair(tokens, merges[-1])
    return merges


@wrong("train_bpe", "bpe-counts-miss-repeats")
def train_on_a_set(text, count):
    chunks = [byte_tokens(chunk) for chunk in set(split_chunks(text))]  # wrong
    merges = []
    while len(merges) < count and (counts := count_pairs(chunks)):
        merges.append(max(sorted(counts), key=counts.get))
        chunks = [merge_pair(tokens, merges[-1]) for tokens in chunks]
    return merges


@wrong("train_bpe", "bpe-merge-not-applied")
def train_and_drop_the_merged_lists(text, count):
    chunks, merges = [byte_tokens(chunk) for chunk in split_chunks(text)], []
    while len(merges) < count and (counts := count_pairs(chunks)):
        merges.append(max(sorted(counts), key=counts.get))
        for tokens in chunks:
            tokens = merge_pair(tokens, merges[-1])  # wrong
    return merges


@right("bpe_encode")
def encode_by_every_merge_in_turn(text, ranks, vocab):
    chunks = [merged_by_rank(byte_tokens(chunk), ranks) for chunk in split_chunks(text)]
    return [vocab[token] for tokens in chunks for token in tokens]


@right("bpe_encode")
def encode_one_place_at_a_time(text, ranks, vocab):
    ids = []
    for tokens in map(byte_tokens, split_chunks(text)):
        while len(tokens) > 1:
            rank, at = min((ranks.get(p, math.inf), at) for at, p in enumerate(pairwise(tokens)))
            if rank == math.inf:
                break
            tokens[at : at + 2] = [tokens[at] + tokens[at + 1]]
        ids.extend(map(vocab.get, tokens))
    return ids


@wrong("bpe_encode", "bpe-longest-match")
def encode_by_longest_token(text, ranks, vocab):
    longest_first = sorted(vocab, key=len, reverse=True)  # wrong
    pattern = re.compile(b"|".join(map(re.escape, longest_first)))
    return [vocab[t] for chunk in split_chunks(text) for t in pattern.findall(chunk.encode())]


@wrong("bpe_encode", "bpe-newlines-dropped")
def encode_line_by_line(text, ranks, vocab):
    ids = []
    for line in text.split("\n"):  # wrong
        for chunk in split_chunks(line):
            ids += [vocab[token] for token in merged_by_rank(byte_tokens(chunk), ranks)]
    return ids


@wrong("bpe_encode", "bpe-punctuation-split-wrongly")
def encode_with_a_simpler_pattern(text, ranks, vocab):
    chunks = re.findall(r" ?\S+|\s", text)  # wrong
    return [vocab[t] for chunk in chunks for t in merged_by_rank(byte_tokens(chunk), ranks)]


@wrong("bpe_encode", "bpe-leftmost-first")
def encode_from_the_left(text, ranks, vocab):
    ids = []
    for tokens in map(byte_tokens, split_chunks(text)):
        while pair := next((p for p in pairwise(tokens) if p in ranks), None):  # wrong
            tokens = merge_pair(tokens, pair)
        ids += [vocab[token] for token in tokens]
    return ids


@right("stream_decode")
def stream_until_no_mark_is_last(ids, tokens):
    waiting = b""
    for index in ids:
        waiting += tokens[index]
        text = waiting.decode("utf-8", "replace")
        if not text.endswith("\ufffd"):
            waiting = b""
            yield text
    yield waiting.decode("utf-8", "replace")


@right("stream_decode")
def stream_by_reading_the_error(ids, tokens):
    waiting = b""
    for index in ids:
        waiting += tokens[index]
        while waiting:
            try:
                yield from waiting.decode()
                waiting = b""
            except UnicodeDecodeError as error:
                if error.reason == "unexpected end of data":
                    break
                yield waiting[: error.end].decode(errors="replace")
                waiting = waiting[error.end :]
    if waiting:
        yield waiting.decode(errors="replace")


@right("stream_decode")
def stream_by_decoding_everything_again(ids, tokens):
    data, done = bytearray(), 0
    for index in ids:
        data += tokens[index]
        text = data.decode(errors="replace").rstrip("\ufffd")
        yield text[done:]
        done = len(text)
    yield data.decode(errors="replace")[done:]


@right("stream_decode")
def stream_with_iterdecode(ids, tokens):
    return codecs.iterdecode(map(tokens.__getitem__, ids), "utf-8", "replace")


@wrong("stream_decode", "stream-decodes-each-token-alone")
def stream_token_by_token(ids, tokens):
    for index in ids:
        yield str(tokens[index], "utf-8", "replace")  # wrong


@wrong("stream_decode", "stream-fails-on-cut-character")
def stream_strictly(ids, tokens):
    return (tokens[index].decode("utf-8") for index in ids)  # wrong


@wrong("stream_decode", "stream-waits-after-bad-byte")
def stream_when_all_is_valid(ids, tokens):
    waiting = b""
    for index in ids:
        waiting += tokens[index]
        try:
            text = waiting.decode()
        except UnicodeDecodeError:
            continue  # wrong
        waiting = b""
        yield text
    yield waiting.decode(errors="replace")


@wrong("stream_decode", "stream-reads-all-ids-first")
def stream_into_a_list(ids, tokens):
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    parts = [decoder.decode(tokens[index]) for index in ids]  # wrong
    return [*parts, decoder.decode(b"", True)]
