"""Answers to lesson 01: model-written and model-labelled."""

import itertools
import string
import unicodedata
from collections import Counter, defaultdict

import torch
import torch.nn.functional as F
from torch.nn.utils.rnn import pad_sequence

from tests.bank.labels import right, wrong


def _is_mark(character):
    return unicodedata.category(character)[0] == "P"


@right("tokenize")
def tokenize_by_groups(text):
    tokens = []
    for chunk in text.split():
        for is_mark, run in itertools.groupby(chunk, key=_is_mark):
            if is_mark:
                tokens.extend(run)
            else:
                tokens.append("".join(run))
    return tokens


@right("tokenize")
def tokenize_by_translate(text):
    spaced = {ord(c): f" {c} " for c in set(text) if unicodedata.category(c).startswith("P")}
    return text.translate(spaced).split()


@wrong("tokenize", unlisted="the last word is lost unless a space or a mark follows it")
def tokenize_without_last_word(text):
    out, word = [], ""
    for ch in text:
        if ch.isspace() or unicodedata.category(ch).startswith("P"):
            if word:
                out.append(word)
            word = ""
            if not ch.isspace():
                out.append(ch)
        else:
            word += ch
    return out  # wrong


@wrong("tokenize", unlisted="uses the ASCII list, which splits symbols and misses other scripts")
def tokenize_ascii_marks(text):
    marks = string.punctuation  # wrong
    for mark in marks:
        text = text.replace(mark, " " + mark + " ")
    return text.split()


@wrong("tokenize", unlisted="splits only at the space, so tabs and newlines stay in words")
def tokenize_at_spaces(text):
    padded = ""
    for c in text:
        if unicodedata.category(c)[0] == "P":
            padded += " " + c + " "
        else:
            padded += c
    parts = padded.split(" ")  # wrong
    return [part for part in parts if part != ""]


@wrong("tokenize", unlisted="lowers capitals, and splits only marks of the category Po")
def tokenize_like_a_tutorial(text):
    text = text.lower().strip()  # wrong
    chars = []
    for char in text:
        if unicodedata.category(char) == "Po":  # wrong
            chars += [" ", char, " "]
        else:
            chars.append(char)
    return "".join(chars).split()


@right("build_vocab")
def vocab_by_two_sorts(sentences, specials):
    freq = defaultdict(int)
    for sentence in sentences:
        for token in sentence:
            freq[token] += 1
    ordered = sorted(freq)
    ordered.sort(key=freq.get, reverse=True)
    stoi = {}
    for token in itertools.chain(specials, ordered):
        stoi.setdefault(token, len(stoi))
    return stoi


@right("build_vocab")
def vocab_by_tuples(sentences, specials):
    counter = Counter(w for s in sentences for w in s if w not in specials)
    ranked = sorted((-n, w) for w, n in counter.items())
    itos = [*specials, *(w for _, w in ranked)]
    return dict(zip(itos, range(len(itos))))


@wrong("build_vocab", unlisted="reversing the whole sort also reverses the order of ties")
def vocab_all_reversed(sentences, specials):
    counts = Counter()
    for words in sentences:
        counts.update(words)
    pairs = sorted(counts.items(), key=lambda kv: (kv[1], kv[0]), reverse=True)  # wrong
    word2id = {token: i for i, token in enumerate(specials)}
    for word, _ in pairs:
        if word not in word2id:
            word2id[word] = len(word2id)
    return word2id


@wrong("build_vocab", unlisted="appends the words to the caller's list of specials")
def vocab_grows_specials(sentences, specials):
    counts = Counter(itertools.chain.from_iterable(sentences))
    itos = specials  # wrong
    for word in sorted(counts, key=lambda w: (-counts[w], w)):
        if word not in itos:
            itos.append(word)  # wrong
    return {word: index for index, word in enumerate(itos)}


@wrong("build_vocab", unlisted="a word spelt like a special is skipped but still uses up an id")
def vocab_with_gaps(sentences, specials):
    vocab = {s: i for i, s in enumerate(specials)}
    tally = Counter(sum(sentences, []))
    next_id = len(specials)
    for word, _ in sorted(tally.items(), key=lambda item: (-item[1], item[0])):
        if word not in vocab:
            vocab[word] = next_id
        next_id += 1  # wrong
    return vocab


@wrong("build_vocab", unlisted="assumes four specials, and leaves ties in order of first sight")
def vocab_from_four(sentences, specials):
    counter = Counter(word for sentence in sentences for word in sentence)
    words = [w for w, _ in counter.most_common() if w not in specials]  # wrong
    vocab = {token: idx for idx, token in enumerate(specials)}
    for idx, word in enumerate(words):
        vocab[word] = idx + 4  # wrong
    return vocab


@right("encode")
def encode_with_try(words, vocab, unk_id, eos_id):
    ids = []
    for word in words:
        try:
            ids.append(vocab[word])
        except KeyError:
            ids.append(unk_id)
    ids.append(eos_id)
    return ids


@right("encode")
def encode_by_unpacking(words, vocab, unk_id, eos_id):
    return [*(vocab[w] if w in vocab else unk_id for w in words), eos_id]


@wrong("encode", unlisted="a known word whose id is 0 is treated as unknown")
def encode_with_or(words, vocab, unk_id, eos_id):
    numbers = [vocab.get(token) or unk_id for token in words]  # wrong
    return numbers + [eos_id]


@wrong("encode", unlisted="returns the result of append, which is None")
def encode_returns_append(words, vocab, unk_id, eos_id):
    ids = [vocab.get(w, unk_id) for w in words]
    return ids.append(eos_id)  # wrong


@wrong("encode", unlisted="setdefault writes unknown words into the caller's vocabulary")
def encode_with_setdefault(words, vocab, unk_id, eos_id):
    encoded = []
    for w in words:
        encoded.append(vocab.setdefault(w, unk_id))  # wrong
    encoded.append(eos_id)
    return encoded


@wrong("encode", unlisted="adds the end token after every word, and fixes the unknown id at 3")
def encode_ends_in_loop(words, vocab, unk_id, eos_id):
    result = []
    for word in words:
        if word in vocab:
            result.append(vocab[word])
        else:
            result.append(3)  # wrong
        result.append(eos_id)  # wrong
    return result


@right("decode")
def decode_by_takewhile(ids, vocab, eos_id):
    itos = dict(zip(vocab.values(), vocab.keys()))
    return [itos[i] for i in itertools.takewhile(lambda i: i != eos_id, ids)]


@right("decode")
def decode_by_search(ids, vocab, eos_id):
    words = []
    position = 0
    while position < len(ids) and ids[position] != eos_id:
        for token, number in vocab.items():
            if number == ids[position]:
                words.append(token)
                break
        position += 1
    return words


@wrong("decode", unlisted="with no end token, the stop of -1 cuts off the last word")
def decode_like_find(ids, vocab, eos_id):
    lookup = {i: w for w, i in vocab.items()}
    stop = ids.index(eos_id) if eos_id in ids else -1  # wrong
    kept = ids[:stop]
    return [lookup[i] for i in kept]


@wrong("decode", unlisted="assumes that the vocabulary's entries are in the order of their ids")
def decode_by_key_order(ids, vocab, eos_id):
    idx2word = list(vocab.keys())  # wrong
    sentence = []
    for idx in ids:
        if idx == eos_id:
            break
        sentence.append(idx2word[idx])
    return sentence


@wrong("decode", unlisted="skips the end token and goes on, instead of stopping")
def decode_with_continue(ids, vocab, eos_id):
    inverse = {v: k for k, v in vocab.items()}
    tokens = []
    for token_id in ids:
        if token_id == eos_id:
            continue  # wrong
        tokens.append(inverse[token_id])
    return tokens


@wrong("decode", unlisted="the reverse dict is not reversed, so the lookup raises KeyError")
def decode_not_inverted(ids, vocab, eos_id):
    id_to_word = {index: word for index, word in vocab.items()}  # wrong
    if eos_id in ids:
        ids = ids[: ids.index(eos_id)]
    return [id_to_word[i] for i in ids]


@right("pad_batch")
def pad_with_pad_sequence(sequences, pad_id):
    rows = [torch.tensor(s, dtype=torch.long) for s in sequences]
    return pad_sequence(rows, batch_first=True, padding_value=pad_id)


@right("pad_batch")
def pad_with_while(sequences, pad_id):
    longest = max(map(len, sequences))
    rows = []
    for seq in sequences:
        row = list(seq)
        while len(row) < longest:
            row.append(pad_id)
        rows.append(row)
    return torch.LongTensor(rows)


@wrong("pad_batch", unlisted="+= pads the caller's own lists")
def pad_in_place(sequences, pad_id):
    max_len = max(len(s) for s in sequences)
    batch = []
    for s in sequences:
        s += [pad_id] * (max_len - len(s))  # wrong
        batch.append(s)
    return torch.tensor(batch, dtype=torch.int64)


@wrong("pad_batch", unlisted="max compares the lists by their ids, not by their lengths")
def pad_to_largest_list(sequences, pad_id):
    width = len(max(sequences))  # wrong
    rows = [seq + [pad_id] * (width - len(seq)) for seq in sequences]
    return torch.tensor(rows, dtype=torch.long)


@wrong("pad_batch", unlisted="the result is float32, not int64")
def pad_from_ones(sequences, pad_id):
    lengths = [len(seq) for seq in sequences]
    padded = torch.ones(len(sequences), max(lengths)) * pad_id  # wrong
    for i, (seq, n) in enumerate(zip(sequences, lengths)):
        padded[i, :n] = torch.tensor(seq)
    return padded  # wrong


@wrong("pad_batch", unlisted="sorts the rows by length, as code for recurrent networks does")
def pad_sorted_by_length(sequences, pad_id):
    data = sorted(sequences, key=len, reverse=True)  # wrong
    longest = max(len(item) for item in data)
    out = torch.full((len(data), longest), pad_id, dtype=torch.long)
    for row, item in enumerate(data):
        out[row, : len(item)] = torch.tensor(item, dtype=torch.long)
    return out


@right("shift_right")
def shift_by_padding(labels, bos_id):
    return F.pad(labels, (1, 0), value=bos_id)[:, :-1]


@right("shift_right")
def shift_by_roll(labels, bos_id):
    decoder_input_ids = torch.roll(labels, shifts=1, dims=1)
    decoder_input_ids[:, 0].fill_(bos_id)
    return decoder_input_ids


@wrong("shift_right", unlisted="the column of start tokens is always made on the CPU")
def shift_with_cpu_column(labels, bos_id):
    bos = torch.tensor([[bos_id]] * labels.size(0))  # wrong
    body = labels[:, :-1]
    return torch.cat((bos, body), dim=1)


@wrong("shift_right", unlisted="drops the first label instead of the last, so nothing is shifted")
def shift_drops_first(labels, bos_id):
    start = labels.new_full((len(labels), 1), bos_id)
    rest = labels[:, 1:]  # wrong
    return torch.hstack([start, rest])


@wrong("shift_right", unlisted="reads from the row that it is writing, so every cell is the start")
def shift_smears(labels, bos_id):
    shifted = labels.clone()
    shifted[:, 0] = bos_id
    for t in range(1, labels.shape[1]):
        shifted[:, t] = shifted[:, t - 1]  # wrong
    return shifted


@wrong("shift_right", unlisted="ignores bos_id, so every row starts with 0")
def shift_starts_with_zero(labels, bos_id):
    shifted_input_ids = labels.new_zeros(labels.shape)  # wrong
    shifted_input_ids[:, 1:] = labels[:, :-1].clone()
    return shifted_input_ids  # wrong
