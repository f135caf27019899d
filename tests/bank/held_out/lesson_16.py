"""Answers to lesson 16: model-written and model-labelled."""

import codecs
from collections import Counter, defaultdict
from itertools import pairwise

from reference import byte_tokens, merge_pair, split_chunks
from tests.bank.labels import right, wrong


@right("train_bpe")
def train_every_copy(text, count):
    words = [byte_tokens(chunk) for chunk in split_chunks(text)]
    merges = []
    while len(merges) < count:
        stats = {}
        for word in words:
            for i in range(len(word) - 1):
                pair = (word[i], word[i + 1])
                stats[pair] = stats.get(pair, 0) + 1
        if len(stats) == 0:
            break
        best = max(sorted(stats), key=stats.get)
        merges.append(best)
        words = [merge_pair(word, best) for word in words]
    return merges


@right("train_bpe")
def train_with_running_counts(text, count):
    copies = Counter(split_chunks(text))
    spelling = {chunk: byte_tokens(chunk) for chunk in copies}
    totals = Counter()

    def tally(chunk, sign):
        for pair in pairwise(spelling[chunk]):
            totals[pair] += sign * copies[chunk]

    for chunk in copies:
        tally(chunk, 1)
    learnt = []
    for _ in range(count):
        candidates = [(-n, pair) for pair, n in totals.items() if n > 0]
        if not candidates:
            return learnt
        _, winner = min(candidates)
        learnt.append(winner)
        for chunk in copies:
            if winner in pairwise(spelling[chunk]):
                tally(chunk, -1)
                spelling[chunk] = merge_pair(spelling[chunk], winner)
                tally(chunk, 1)
    return learnt


@wrong("train_bpe", unlisted="breaks ties by the joined bytes, not by the tuple")
def train_ties_by_joined(text, count):
    chunks = [byte_tokens(c) for c in split_chunks(text)]
    out = []
    for _ in range(count):
        pairs = Counter(p for chunk in chunks for p in pairwise(chunk))
        if not pairs:
            break
        top = max(pairs.values())
        pair = min((p for p in pairs if pairs[p] == top), key=b"".join)  # wrong
        out.append(pair)
        chunks = [merge_pair(chunk, pair) for chunk in chunks]
    return out


@wrong("train_bpe", unlisted="the counter is never cleared, so old pairs win again")
def train_stale_counter(text, count):
    words = [byte_tokens(c) for c in split_chunks(text)]
    merges = []
    counts = Counter()  # wrong
    for _ in range(count):
        for word in words:
            counts.update(pairwise(word))
        if not counts:
            break
        best = min(counts, key=lambda p: (-counts[p], p))
        del counts[best]
        merges.append(best)
        words = [merge_pair(w, best) for w in words]
    return merges


@wrong("train_bpe", unlisted="a pair that stands twice in one chunk counts once")
def train_once_per_chunk(text, count):
    freqs = Counter(tuple(byte_tokens(c)) for c in split_chunks(text))
    merges = []
    for _ in range(count):
        counts = Counter()
        for word, freq in freqs.items():
            counts.update({pair: freq for pair in pairwise(word)})  # wrong
        if not counts:
            break
        best = sorted(counts.items(), key=lambda item: (-item[1], item[0]))[0][0]
        merges.append(best)
        freqs = {tuple(merge_pair(list(w), best)): f for w, f in freqs.items()}
    return merges


@wrong("train_bpe", unlisted="starts from whole characters, not from single bytes")
def train_from_characters(text, count):
    corpus = [[char.encode("utf-8") for char in chunk] for chunk in split_chunks(text)]  # wrong
    result = []
    while len(result) < count:
        seen = defaultdict(int)
        for tokens in corpus:
            for left, after in zip(tokens, tokens[1:]):
                seen[left, after] += 1
        if not seen:
            break
        most = max(seen.values())
        result.append(min(pair for pair, n in seen.items() if n == most))
        corpus = [merge_pair(tokens, result[-1]) for tokens in corpus]
    return result


@right("bpe_encode")
def encode_by_recursion(text, ranks, vocab):
    def finish(tokens):
        known = sorted((ranks[p], p) for p in set(pairwise(tokens)) if p in ranks)
        return finish(merge_pair(tokens, known[0][1])) if known else tokens

    chunks = split_chunks(text)
    done = {chunk: finish(byte_tokens(chunk)) for chunk in set(chunks)}
    return [vocab[token] for chunk in chunks for token in done[chunk]]


@right("bpe_encode")
def encode_with_indices(text, ranks, vocab):
    ids = []
    for chunk in split_chunks(text):
        raw = chunk.encode("utf-8")
        parts = [raw[i : i + 1] for i in range(len(raw))]
        while True:
            best = None
            for i in range(len(parts) - 1):
                pair = (parts[i], parts[i + 1])
                if pair in ranks and (best is None or ranks[pair] < ranks[best]):
                    best = pair
            if best is None:
                break
            i = 0
            while i < len(parts) - 1:
                if (parts[i], parts[i + 1]) == best:
                    parts[i : i + 2] = [parts[i] + parts[i + 1]]
                i += 1
        for part in parts:
            ids.append(vocab[part])
    return ids


@wrong("bpe_encode", unlisted="rank 0 is falsy, so the first merge is never made")
def encode_skips_rank_zero(text, ranks, vocab):
    ids = []
    for chunk in split_chunks(text):
        tokens = byte_tokens(chunk)
        while True:
            options = [pair for pair in pairwise(tokens) if ranks.get(pair)]  # wrong
            if not options:
                break
            tokens = merge_pair(tokens, min(options, key=ranks.get))
        ids += [vocab[t] for t in tokens]
    return ids


@wrong("bpe_encode", unlisted="a chunk that is in the vocabulary skips the merges")
def encode_whole_word_shortcut(text, ranks, vocab):
    out = []
    for chunk in split_chunks(text):
        if chunk.encode() in vocab:  # wrong
            out.append(vocab[chunk.encode()])  # wrong
            continue
        tokens = byte_tokens(chunk)
        while len(tokens) > 1:
            pair = min(pairwise(tokens), key=lambda p: ranks.get(p, float("inf")))
            if pair not in ranks:
                break
            tokens = merge_pair(tokens, pair)
        out.extend(vocab[token] for token in tokens)
    return out


@wrong("bpe_encode", unlisted="makes all of a pass's merges before it looks for new pairs")
def encode_in_passes(text, ranks, vocab):
    result = []
    for chunk in split_chunks(text):
        word = byte_tokens(chunk)
        while present := [p for p in pairwise(word) if p in ranks]:
            for pair in sorted(present, key=ranks.get):  # wrong
                word = merge_pair(word, pair)
        result.extend(map(vocab.get, word))
    return result


@wrong("bpe_encode", unlisted="stops at two tokens, so a chunk's last merge is missed")
def encode_stops_at_two(text, ranks, vocab):
    encoded = []
    for piece in split_chunks(text):
        symbols = byte_tokens(piece)
        while len(symbols) > 2:  # wrong
            ranked = {ranks[p]: p for p in zip(symbols, symbols[1:]) if p in ranks}
            if not ranked:
                break
            symbols = merge_pair(symbols, ranked[min(ranked)])
        encoded = encoded + [vocab[s] for s in symbols]
    return encoded


@right("stream_decode")
def stream_by_iterdecode(ids, tokens):
    yield from codecs.iterdecode((tokens[i] for i in ids), "utf-8", errors="replace")


@right("stream_decode")
def stream_by_redecoding(ids, tokens):
    data = bytearray()
    shown = 0
    for token_id in ids:
        data.extend(tokens[token_id])
        safe = data.decode("utf-8", "replace").rstrip("\ufffd")
        if len(safe) > shown:
            yield safe[shown:]
            shown = len(safe)
    yield data.decode("utf-8", "replace")[shown:]


@wrong(
    "stream_decode", unlisted="waits for strict decoding, so one bad byte holds back all later text"
)
def stream_try_strict(ids, tokens):
    buffer = b""
    for i in ids:
        buffer += tokens[i]
        try:
            text = buffer.decode("utf-8")  # wrong
        except UnicodeDecodeError:
            continue  # wrong
        buffer = b""
        yield text
    if buffer:
        yield buffer.decode("utf-8", errors="replace")


@wrong(
    "stream_decode", unlisted="the last call lacks final=True, so an unfinished character is lost"
)
def stream_flush_not_final(ids, tokens):
    decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
    for index in ids:
        yield decoder.decode(tokens[index])
    yield decoder.decode(b"")  # wrong


@wrong(
    "stream_decode", unlisted="gives up at four waiting bytes, and cuts a character that has begun"
)
def stream_gives_up_at_four(ids, tokens):
    waiting = b""
    for each in ids:
        waiting += tokens[each]
        text = waiting.decode(errors="replace")
        if not text.endswith("\ufffd") or len(waiting) >= 4:  # wrong
            yield text
            waiting = b""
    yield waiting.decode(errors="replace")


@wrong("stream_decode", unlisted="holds text while a replacement character is anywhere in it")
def stream_any_replacement(ids, tokens):
    held = []
    for token_id in ids:
        held.append(tokens[token_id])
        piece = b"".join(held).decode("utf-8", errors="replace")
        if "\ufffd" not in piece:  # wrong
            held.clear()
            yield piece
    if held:
        yield b"".join(held).decode("utf-8", errors="replace")
