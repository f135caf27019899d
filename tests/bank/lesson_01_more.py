"""Answers to lesson 01: model-written and model-labelled."""

import itertools
import string
import unicodedata
from collections import Counter, defaultdict

import torch
import torch.nn.functional as F
from torch.nn.utils.rnn import pad_sequence

from tests.bank.labels import right, wrong


def character_kind(character):
    if character.isspace():
        return "space"
    return "mark" if unicodedata.category(character)[0] == "P" else "word"


@right("tokenize")
def tokenize_grouped(text):
    tokens = []
    for kind, run in itertools.groupby(text, key=character_kind):
        if kind == "word":
            tokens.append("".join(run))
        elif kind == "mark":
            tokens.extend(run)
    return tokens


@right("tokenize")
def tokenize_replaced(text):
    for mark in {c for c in text if unicodedata.category(c).startswith("P")}:
        text = text.replace(mark, f" {mark} ")
    return text.split()


@wrong("tokenize", unlisted="the last word is lost when the text ends in the middle of one")
def tokenize_scanned(text):
    tokens = []
    current = ""
    for ch in text:
        is_punct = unicodedata.category(ch).startswith("P")
        if ch.isspace() or is_punct:
            if current:
                tokens.append(current)
                current = ""
            if is_punct:
                tokens.append(ch)
        else:
            current += ch
    return tokens  # wrong


def is_punctuation(char):
    if char in string.punctuation:  # wrong
        return True
    return unicodedata.category(char).startswith("P")


@wrong("tokenize", unlisted="treats ASCII symbols such as + and $ as punctuation, as BERT does")
def tokenize_like_bert(text):
    output = []
    for chunk in text.split():
        start_new_word = True
        for char in chunk:
            if is_punctuation(char):
                output.append([char])
                start_new_word = True
            else:
                if start_new_word:
                    output.append([])
                start_new_word = False
                output[-1].append(char)
    return ["".join(chars) for chars in output]


@wrong("tokenize", unlisted="splits only at plain spaces, not at tabs or new lines")
def tokenize_spaced(text):
    spaced = "".join(f" {c} " if unicodedata.category(c)[0] == "P" else c for c in text)
    parts = spaced.split(" ")  # wrong
    return [part for part in parts if part]


@wrong(
    "tokenize",
    unlisted="two bugs: lowers the text, and knows only category Po, so not dashes or brackets",
)
def tokenize_cleaned(text):
    cleaned = text.strip().lower()  # wrong
    chars = []
    for c in cleaned:
        if unicodedata.category(c) == "Po":  # wrong
            chars += [" ", c, " "]
        else:
            chars.append(c)
    return "".join(chars).split()


@right("build_vocab")
def build_vocab_sorted_twice(sentences, specials):
    freq = Counter(itertools.chain.from_iterable(sentences))
    words = sorted(freq)
    words.sort(key=freq.get, reverse=True)
    stoi = {}
    for token in [*specials, *words]:
        stoi.setdefault(token, len(stoi))
    return stoi


@right("build_vocab")
def build_vocab_buckets(sentences, specials):
    counts = {}
    for sentence in sentences:
        for word in sentence:
            if word not in specials:
                counts[word] = counts.get(word, 0) + 1
    by_count = defaultdict(list)
    for word, n in counts.items():
        by_count[n].append(word)
    itos = list(specials)
    for n in sorted(by_count, reverse=True):
        itos.extend(sorted(by_count[n]))
    return dict(zip(itos, range(len(itos))))


@wrong("build_vocab", unlisted="equal counts stay in the order of first appearance")
def build_vocab_most_common(sentences, specials):
    counter = Counter()
    for tokens in sentences:
        counter.update(tokens)
    word2idx = {token: i for i, token in enumerate(specials)}
    for word, _ in counter.most_common():  # wrong
        if word not in word2idx:
            word2idx[word] = len(word2idx)
    return word2idx


@wrong("build_vocab", unlisted="appends the words to the caller's list of specials")
def build_vocab_appended(sentences, specials):
    counts = Counter(w for s in sentences for w in s)
    tokens = specials  # wrong
    for word in sorted(counts, key=lambda w: (-counts[w], w)):
        if word not in tokens:
            tokens.append(word)
    return {token: i for i, token in enumerate(tokens)}


@wrong("build_vocab", unlisted="skipping a word spelt like a special leaves a gap in the ids")
def build_vocab_enumerated(sentences, specials):
    counts = Counter(sum(sentences, []))
    ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    vocab = {s: i for i, s in enumerate(specials)}
    for index, (word, _) in enumerate(ranked, start=len(specials)):  # wrong
        if word in vocab:
            continue
        vocab[word] = index  # wrong
    return vocab


@wrong("build_vocab", unlisted="reverse=True also reverses the order of equally common words")
def build_vocab_pairs(sentences, specials):
    counts = Counter(word for words in sentences for word in words)
    pairs = [(n, word) for word, n in counts.items() if word not in specials]
    pairs.sort(reverse=True)  # wrong
    ordered = list(specials) + [word for _, word in pairs]
    return {word: i for i, word in enumerate(ordered)}


@right("encode")
def encode_try(words, vocab, unk_id, eos_id):
    ids = []
    for word in words:
        try:
            ids.append(vocab[word])
        except KeyError:
            ids.append(unk_id)
    ids.append(eos_id)
    return ids


@right("encode")
def encode_mapped(words, vocab, unk_id, eos_id):
    return [*map(lambda w: vocab[w] if w in vocab else unk_id, words), eos_id]


@wrong("encode", unlisted="`or` turns the word whose id is 0 into the unknown id")
def encode_or(words, vocab, unk_id, eos_id):
    ids = [vocab.get(word) or unk_id for word in words]  # wrong
    return ids + [eos_id]


@wrong("encode", unlisted="returns the None that append gives")
def encode_chained(words, vocab, unk_id, eos_id):
    ids = [vocab.get(w, unk_id) for w in words]
    ids = ids.append(eos_id)  # wrong
    return ids


@wrong("encode", unlisted="setdefault adds the unknown words to the caller's vocabulary")
def encode_setdefault(words, vocab, unk_id, eos_id):
    result = []
    for token in words:
        index = vocab.setdefault(token, unk_id)  # wrong
        result.append(index)
    result.append(eos_id)
    return result


@wrong("encode", unlisted="lowers each word before looking it up")
def encode_folded(words, vocab, unk_id, eos_id):
    numericalized = []
    for word in words:
        key = word.lower()  # wrong
        numericalized.append(vocab[key] if key in vocab else unk_id)
    return numericalized + [eos_id]


@right("decode")
def decode_takewhile(ids, vocab, eos_id):
    itos = dict(zip(vocab.values(), vocab.keys()))
    return [itos[i] for i in itertools.takewhile(lambda i: i != eos_id, ids)]


@right("decode")
def decode_searched(ids, vocab, eos_id):
    words = []
    position = 0
    while position < len(ids) and ids[position] != eos_id:
        for token, number in vocab.items():
            if number == ids[position]:
                words.append(token)
                break
        position += 1
    return words


@wrong("decode", unlisted="assumes that the vocabulary's entries are in the order of their ids")
def decode_listed(ids, vocab, eos_id):
    tokens = list(vocab.keys())  # wrong
    if eos_id in ids:
        ids = ids[: ids.index(eos_id)]
    return [tokens[i] for i in ids]


@wrong("decode", unlisted="with no EOS the end is -1, which drops the last token")
def decode_cut(ids, vocab, eos_id):
    id2word = {v: k for k, v in vocab.items()}
    end = ids.index(eos_id) if eos_id in ids else -1  # wrong
    kept = ids[:end]
    return [id2word[i] for i in kept]


@wrong("decode", unlisted="skips EOS instead of stopping at it")
def decode_skipping(ids, vocab, eos_id):
    inverse = {index: word for word, index in vocab.items()}
    words = []
    for index in ids:
        if index == eos_id:
            continue  # wrong
        words.append(inverse[index])
    return words


@wrong("decode", unlisted="two bugs: leaves out other specials, and joins the words into a string")
def decode_to_text(ids, vocab, eos_id):
    lookup = {i: t for t, i in vocab.items()}
    out = []
    for i in ids:
        if i == eos_id:
            break
        if lookup[i] not in ("<pad>", "<start>", "<unk>"):  # wrong
            out.append(lookup[i])
    return " ".join(out)  # wrong


@right("pad_batch")
def pad_batch_library(sequences, pad_id):
    rows = [torch.tensor(seq, dtype=torch.long) for seq in sequences]
    return pad_sequence(rows, batch_first=True, padding_value=pad_id)


@right("pad_batch")
def pad_batch_cells(sequences, pad_id):
    longest = max(map(len, sequences))
    batch = torch.empty(len(sequences), longest, dtype=torch.int64).fill_(pad_id)
    for r, sequence in enumerate(sequences):
        for c, token in enumerate(sequence):
            batch[r, c] = token
    return batch


@wrong("pad_batch", unlisted="+= pads the caller's own lists")
def pad_batch_extended(sequences, pad_id):
    max_len = max(len(s) for s in sequences)
    padded = []
    for seq in sequences:
        seq += [pad_id] * (max_len - len(seq))  # wrong
        padded.append(seq)
    return torch.LongTensor(padded)


@wrong("pad_batch", unlisted="max compares the lists by their ids, not by their lengths")
def pad_batch_max(sequences, pad_id):
    width = len(max(sequences))  # wrong
    rows = [ids + [pad_id] * (width - len(ids)) for ids in sequences]
    return torch.tensor(rows, dtype=torch.int64)


@wrong("pad_batch", unlisted="the result is float32")
def pad_batch_ones(sequences, pad_id):
    lengths = [len(s) for s in sequences]
    out = torch.ones(len(sequences), max(lengths)) * pad_id  # wrong
    for i, (s, n) in enumerate(zip(sequences, lengths)):
        out[i, :n] = torch.tensor(s)
    return out


@wrong("pad_batch", unlisted="two bugs: sorts the rows by length, and pads with 0, not pad_id")
def pad_batch_collated(sequences, pad_id):
    ordered = sorted(sequences, key=len, reverse=True)  # wrong
    tensors = [torch.LongTensor(s) for s in ordered]
    return pad_sequence(tensors, batch_first=True)  # wrong


@right("shift_right")
def shift_right_padded(labels, bos_id):
    return F.pad(labels, (1, 0), value=bos_id)[:, :-1]


@right("shift_right")
def shift_right_like_bart(labels, bos_id):
    shifted_input_ids = labels.new_zeros(labels.shape)
    shifted_input_ids[:, 1:] = labels[:, :-1].clone()
    shifted_input_ids[:, 0] = bos_id
    return shifted_input_ids


@wrong("shift_right", unlisted="the column of start ids is made on the CPU")
def shift_right_joined(labels, bos_id):
    batch_size = labels.size(0)
    bos = torch.full((batch_size, 1), bos_id, dtype=labels.dtype)  # wrong
    body = labels[:, :-1]
    return torch.cat((bos, body), dim=1)


@wrong("shift_right", unlisted="rolls to the left")
def shift_right_rolled(labels, bos_id):
    inputs = torch.roll(labels, shifts=-1, dims=1)  # wrong
    inputs[:, 0] = bos_id
    return inputs


@wrong("shift_right", unlisted="detach makes no copy, so the caller's labels are overwritten")
def shift_right_detached(labels, bos_id):
    decoder_input = labels.detach()  # wrong
    for t in range(labels.shape[1] - 1, 0, -1):
        decoder_input[:, t] = labels[:, t - 1]
    decoder_input[:, 0] = bos_id
    return decoder_input


@wrong("shift_right", unlisted="keeps the last label, so the result is one column too long")
def shift_right_prefixed(labels, bos_id):
    start = torch.full_like(labels[:, :1], bos_id)
    return torch.hstack([start, labels])  # wrong
