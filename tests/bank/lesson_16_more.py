"""Answers to lesson 16: model-written and model-labelled."""

import codecs
from collections import Counter, defaultdict
from itertools import pairwise

from reference import byte_tokens, merge_pair, split_chunks
from tests.bank.labels import right, wrong


@right("train_bpe")
def train_with_updated_counts(text, count):
    frequency = Counter(split_chunks(text))
    spelling = {chunk: byte_tokens(chunk) for chunk in frequency}
    stats = Counter()

    def tally(chunk, sign):
        for pair in pairwise(spelling[chunk]):
            stats[pair] += sign * frequency[chunk]

    for chunk in frequency:
        tally(chunk, 1)
    merges = []
    while len(merges) < count and (alive := +stats):
        top = max(alive.values())
        merges.append(min(pair for pair, n in alive.items() if n == top))
        for chunk, parts in spelling.items():
            if merges[-1] in pairwise(parts):
                tally(chunk, -1)
                spelling[chunk] = merge_pair(parts, merges[-1])
                tally(chunk, 1)
    return merges


@right("train_bpe")
def train_with_plain_loops(text, count):
    words = []
    for chunk in split_chunks(text):
        words.append(byte_tokens(chunk))
    result = []
    for _ in range(count):
        seen = {}
        for word in words:
            for i in range(len(word) - 1):
                key = (word[i], word[i + 1])
                seen[key] = seen.get(key, 0) + 1
        best = None
        for key in sorted(seen):
            if best is None or seen[key] > seen[best]:
                best = key
        if best is None:
            return result
        result.append(best)
        for i in range(len(words)):
            words[i] = merge_pair(words[i], best)
    return result


@wrong("train_bpe", unlisted="breaks ties by the joined bytes, not by the tuple")
def train_ties_by_joined_bytes(text, count):
    chunks = [byte_tokens(c) for c in split_chunks(text)]
    merges = []
    for _ in range(count):
        pairs = Counter(p for c in chunks for p in pairwise(c))
        if not pairs:
            break
        best = min(pairs, key=lambda p: (-pairs[p], p[0] + p[1]))  # wrong
        merges.append(best)
        chunks = [merge_pair(c, best) for c in chunks]
    return merges


@wrong("train_bpe", unlisted="a pair that stands twice in one chunk is counted once")
def train_pairs_in_a_dict(text, count):
    words = [(byte_tokens(w), n) for w, n in Counter(split_chunks(text)).items()]
    merges = []
    while len(merges) < count:
        totals = Counter()
        for word, n in words:
            totals.update({pair: n for pair in pairwise(word)})  # wrong
        if len(totals) == 0:
            break
        winner = sorted(totals.items(), key=lambda item: (-item[1], item[0]))[0][0]
        words = [(merge_pair(word, winner), n) for word, n in words]
        merges.append(winner)
    return merges


@wrong("train_bpe", unlisted="rebuilding the Counter from its keys loses each chunk's copies")
def train_loses_frequencies(text, count):
    corpus = Counter(tuple(byte_tokens(chunk)) for chunk in split_chunks(text))
    merges = []
    for _ in range(count):
        stats = defaultdict(int)
        for word, freq in corpus.items():
            for pair in zip(word, word[1:]):
                stats[pair] += freq
        if not stats:
            break
        best = min(stats, key=lambda pair: (-stats[pair], pair))
        merges.append(best)
        corpus = Counter(tuple(merge_pair(list(word), best)) for word in corpus)  # wrong
    return merges


@wrong("train_bpe", unlisted="max over (count, pair) gives a tie to the largest pair")
def train_largest_wins(text, count):
    pieces = list(map(byte_tokens, split_chunks(text)))
    learnt = []
    for _ in range(count):
        counts = Counter()
        for piece in pieces:
            counts.update(pairwise(piece))
        if not counts:
            return learnt
        _, pair = max((n, pair) for pair, n in counts.items())  # wrong
        learnt.append(pair)
        pieces = [merge_pair(piece, pair) for piece in pieces]
    return learnt


@right("bpe_encode")
def encode_one_place_at_a_time(text, ranks, vocab):
    out = []
    for chunk in split_chunks(text):
        parts = byte_tokens(chunk)
        while True:
            best_i = best_rank = None
            for i in range(len(parts) - 1):
                rank = ranks.get((parts[i], parts[i + 1]))
                if rank is not None and (best_rank is None or rank < best_rank):
                    best_i, best_rank = i, rank
            if best_i is None:
                break
            parts[best_i : best_i + 2] = [parts[best_i] + parts[best_i + 1]]
        for part in parts:
            out.append(vocab[part])
    return out


@right("bpe_encode")
def encode_by_recursion(text, ranks, vocab):
    def finish(parts):
        known = [pair for pair in pairwise(parts) if pair in ranks]
        return finish(merge_pair(parts, min(known, key=ranks.get))) if known else parts

    chunks = split_chunks(text)
    done = {chunk: finish(byte_tokens(chunk)) for chunk in set(chunks)}
    return [vocab[token] for chunk in chunks for token in done[chunk]]


@wrong("bpe_encode", unlisted="rank 0 is falsy, so the first merge is never made")
def encode_skips_rank_zero(text, ranks, vocab):
    ids = []
    for chunk in split_chunks(text):
        tokens = byte_tokens(chunk)
        while True:
            options = [p for p in pairwise(tokens) if ranks.get(p)]  # wrong
            if not options:
                break
            tokens = merge_pair(tokens, min(options, key=ranks.get))
        ids += [vocab[t] for t in tokens]
    return ids


_encoded_chunks = {}


@wrong("bpe_encode", unlisted="remembers chunks between calls, although the tables may change")
def encode_with_global_memo(text, ranks, vocab):
    ids = []
    for chunk in split_chunks(text):
        if chunk not in _encoded_chunks:  # wrong
            word = byte_tokens(chunk)
            while found := set(pairwise(word)) & ranks.keys():
                word = merge_pair(word, min(found, key=ranks.__getitem__))
            _encoded_chunks[chunk] = [vocab[token] for token in word]  # wrong
        ids.extend(_encoded_chunks[chunk])
    return ids


@wrong(
    "bpe_encode", unlisted="takes a chunk that is in vocab as one token, without merging by rank"
)
def encode_with_whole_word_shortcut(text, ranks, vocab):
    result = []
    for chunk in split_chunks(text):
        if chunk.encode() in vocab:  # wrong
            result.append(vocab[chunk.encode()])  # wrong
            continue
        symbols = byte_tokens(chunk)
        while len(symbols) > 1:
            pair = min(pairwise(symbols), key=lambda p: ranks.get(p, float("inf")))
            if pair not in ranks:
                break
            symbols = merge_pair(symbols, pair)
        result.extend(vocab[s] for s in symbols)
    return result


@wrong("bpe_encode", unlisted="makes every merge that it found before it looks for new pairs")
def encode_in_rounds(text, ranks, vocab):
    ids = []
    for chunk in split_chunks(text):
        tokens = byte_tokens(chunk)
        while todo := [pair for pair in pairwise(tokens) if pair in ranks]:
            for pair in sorted(todo, key=ranks.get):  # wrong
                tokens = merge_pair(tokens, pair)
        ids.extend(map(vocab.get, tokens))
    return ids


@right("stream_decode")
def stream_by_codec(ids, tokens):
    yield from codecs.iterdecode((tokens[i] for i in ids), "utf-8", errors="replace")


@right("stream_decode")
def stream_by_decoding_again(ids, tokens):
    data = bytearray()
    shown = 0
    for token_id in ids:
        data.extend(tokens[token_id])
        text = data.decode("utf-8", errors="replace")
        if not text.endswith("\ufffd"):
            yield text[shown:]
            shown = len(text)
    yield data.decode("utf-8", errors="replace")[shown:]


@wrong("stream_decode", unlisted="never flushes, so an unfinished last character is lost")
def stream_without_flush(ids, tokens):
    decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
    for i in ids:  # wrong
        yield decoder.decode(tokens[i])


@wrong("stream_decode", unlisted="after a bad byte, holds the text back until four bytes wait")
def stream_gives_up_at_four(ids, tokens):
    waiting = b""
    for i in ids:
        waiting += tokens[i]
        try:
            text = waiting.decode("utf-8")
        except UnicodeDecodeError:
            if len(waiting) < 4:  # wrong
                continue
            text = waiting.decode("utf-8", errors="replace")  # wrong
        waiting = b""
        yield text
    if waiting:
        yield waiting.decode("utf-8", errors="replace")


@wrong(
    "stream_decode", unlisted="waits while a replacement is anywhere in the buffer, not at its end"
)
def stream_stuck_on_bad_byte(ids, tokens):
    buffer = []
    for index in ids:
        buffer.append(tokens[index])
        piece = b"".join(buffer).decode(errors="replace")
        if "\ufffd" not in piece:  # wrong
            buffer.clear()
            yield piece
    yield b"".join(buffer).decode(errors="replace")


@wrong("stream_decode", unlisted="flushes at a special token, which breaks a character around it")
def stream_flushes_at_special(ids, tokens):
    utf8 = codecs.getincrementaldecoder("utf-8")("replace")
    for token_id in ids:
        data = tokens[token_id]
        text = utf8.decode(data, final=not data)  # wrong
        if text:
            yield text
    yield utf8.decode(b"", final=True)
