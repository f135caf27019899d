"""Answers to lesson 01, tokens and shifting: model-written and model-labelled."""

import itertools
import re
import string
import unicodedata
import warnings
from collections import Counter, defaultdict

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from reference import shift_right as move_along
from tests.bank.labels import right, wrong


def is_mark(character):
    return unicodedata.category(character)[0] == "P"


def tally(sentences):
    return Counter(itertools.chain.from_iterable(sentences))


@right("tokenize")
def tokenize_by_scanning(sentence):
    tokens, word = [], ""
    for character in sentence + " ":
        if character.isspace() or is_mark(character):
            if word:
                tokens.append(word)
            word = ""
            if not character.isspace():
                tokens.append(character)
        else:
            word += character
    return tokens


@right("tokenize")
def tokenize_by_groups(text):
    tokens = []
    for chunk in text.split():
        for marks, run in itertools.groupby(chunk, key=is_mark):
            joined = "".join(run)
            tokens += list(joined) if marks else [joined]
    return tokens


@wrong("tokenize", unlisted="the word pattern shreds Hindi and Telugu at their vowel signs")
def tokenize_by_word_pattern(text):
    return re.findall(r"\w+|[^\w\s]", text)  # wrong


@wrong("tokenize", unlisted="knows only ASCII marks, and takes symbols for marks")
def tokenize_ascii_marks(text):
    for mark in string.punctuation:  # wrong
        text = text.replace(mark, f" {mark} ")
    return text.split()


@wrong("tokenize", unlisted="splits at spaces only, not at tabs or new lines")
def tokenize_spaces_only(text):
    for mark in filter(is_mark, set(text)):
        text = text.replace(mark, " " + mark + " ")
    return [token for token in text.split(" ") if token]  # wrong


@right("build_vocab")
def vocab_by_two_sorts(corpus, reserved):
    counts = tally(corpus)
    vocab = {}
    for token in list(reserved) + sorted(sorted(counts), key=counts.get, reverse=True):
        vocab.setdefault(token, len(vocab))
    return vocab


@right("build_vocab")
def vocab_by_buckets(sentences, specials):
    buckets = defaultdict(list)
    for word, count in tally(sentences).items():
        if word not in specials:
            buckets[count].append(word)
    order = list(specials)
    while buckets:
        order.extend(sorted(buckets.pop(max(buckets))))
    return dict(zip(order, itertools.count()))


@wrong("build_vocab", "vocab-order-from-set")
def vocab_from_a_set(sentences, specials):
    seen = set()
    for sentence in sentences:
        seen.update(sentence)
    return dict(zip([*specials, *(seen - set(specials))], itertools.count()))  # wrong


@wrong("build_vocab", "special-ids-collide")
def vocab_with_one_special_id(sentences, specials):
    vocab = dict.fromkeys(specials, 0)  # wrong
    for _, word in sorted((-count, word) for word, count in tally(sentences).items()):
        if word not in vocab:
            vocab[word] = len(vocab)
    return vocab


@wrong("build_vocab", "special-token-in-corpus-renumbered")
def vocab_overwrites_specials(sentences, specials):
    vocab = {special: number for number, special in enumerate(specials)}
    ranked = sorted(tally(sentences).items(), key=lambda pair: (-pair[1], pair[0]))  # wrong
    for number, (word, _) in enumerate(ranked, start=len(specials)):
        vocab[word] = number  # wrong
    return vocab


@wrong("build_vocab", "frequency-ties-unordered")
def vocab_by_most_common(sentences, specials):
    vocab = {special: number for number, special in enumerate(specials)}
    for word, _ in tally(sentences).most_common():  # wrong
        vocab.setdefault(word, len(vocab))
    return vocab


@wrong("build_vocab", unlisted="appends the words to the caller's list of specials")
def vocab_grows_specials(sentences, specials):
    counts, order = tally(sentences), specials  # wrong
    order += [
        w for w in sorted(counts, key=lambda w: (-counts[w], w)) if w not in specials
    ]  # wrong
    return {word: number for number, word in enumerate(order)}


@wrong("build_vocab", unlisted="breaks ties without regard to case")
def vocab_ties_by_alphabet(sentences, specials):
    counts = tally(sentences)
    words = sorted(counts.keys() - set(specials), key=lambda w: (-counts[w], w.lower(), w))  # wrong
    return {word: number for number, word in enumerate(specials + words)}


@right("encode")
def encode_by_exception(tokens, table, unk, eos):
    ids = []
    for token in tokens:
        try:
            ids.append(table[token])
        except KeyError:
            ids.append(unk)
    ids.append(eos)
    return ids


@right("encode")
def encode_by_default_dict(words, vocab, unk_id, eos_id):
    lookup = defaultdict(lambda: unk_id, vocab)
    return [*map(lookup.__getitem__, words), eos_id]


@wrong("encode", "eos-never-a-label")
def encode_without_an_end(words, vocab, unk_id, eos_id):
    ids = []
    for word in words:
        ids.append(vocab.get(word, unk_id))
    return ids  # wrong


@wrong("encode", unlisted="takes the word with id 0 for unknown")
def encode_with_or(words, vocab, unk_id, eos_id):
    return [*(vocab.get(word) or unk_id for word in words), eos_id]  # wrong


@wrong("encode", unlisted="writes unknown words into the vocabulary")
def encode_with_setdefault(words, vocab, unk_id, eos_id):
    return [*(vocab.setdefault(word, unk_id) for word in words), eos_id]  # wrong


@right("decode")
def decode_by_takewhile(ids, vocab, eos_id):
    spelling = dict(zip(vocab.values(), vocab, strict=True))
    return [spelling[i] for i in itertools.takewhile(lambda i: i != eos_id, ids)]


@right("decode")
def decode_by_search(numbers, table, eos):
    words = []
    for number in numbers:
        if number == eos:
            break
        words.append(next(word for word in table if table[word] == number))
    return words


@wrong("decode", unlisted="skips EOS instead of stopping at it")
def decode_past_the_end(ids, vocab, eos_id):
    spelling = {number: word for word, number in vocab.items()}
    return [spelling[i] for i in ids if i != eos_id]  # wrong


@wrong("decode", unlisted="assumes that the dict stands in the order of its ids")
def decode_by_dict_order(ids, vocab, eos_id):
    words = list(vocab)  # wrong
    return [words[i] for i in ids[: [*ids, eos_id].index(eos_id)]]


@wrong("decode", unlisted="raises when there is no EOS")
def decode_needs_eos(ids, vocab, eos_id):
    words = sorted(vocab, key=vocab.get)
    return [words[ids[place]] for place in range(ids.index(eos_id))]  # wrong


@right("pad_batch")
def pad_in_numpy(rows, pad):
    grid = np.full((len(rows), max(map(len, rows))), pad, dtype=np.int64)
    for number, row in enumerate(rows):
        grid[number, : len(row)] = row
    return torch.from_numpy(grid)


@right("pad_batch")
def pad_by_rnn_utility(sequences, pad_id):
    rows = [torch.LongTensor(ids) for ids in sequences]
    return pad_sequence(rows, batch_first=True, padding_value=pad_id)


@wrong("pad_batch", "pads-with-literal-zero")
def pad_into_zeros(sequences, pad_id):
    batch = torch.zeros(len(sequences), max(map(len, sequences))).long()  # wrong
    for row, ids in zip(batch, sequences, strict=True):
        row[: len(ids)] = torch.LongTensor(ids)
    return batch


@wrong("pad_batch", "eos-after-padding")
def pad_before_the_end(sequences, pad_id):
    width = max(map(len, sequences))
    return torch.LongTensor(
        [s[:-1] + [pad_id] * (width - len(s)) + s[-1:] for s in sequences]
    )  # wrong


@wrong("pad_batch", unlisted="pads the caller's lists")
def pad_in_place(sequences, pad_id):
    width = max(map(len, sequences))
    for ids in sequences:
        while len(ids) < width:
            ids.append(pad_id)  # wrong
    return torch.LongTensor(sequences)


@wrong("pad_batch", unlisted="takes the greatest list for the longest")
def pad_to_the_greatest(sequences, pad_id):
    width = len(max(sequences))  # wrong
    return torch.LongTensor([(ids + [pad_id] * width)[:width] for ids in sequences])


@right("shift_right")
def shift_by_roll(targets, start):
    rolled = torch.roll(targets, shifts=1, dims=1)
    rolled[:, 0] = start
    return rolled


@right("shift_right")
def shift_by_pad(labels, bos_id):
    return F.pad(labels, (1, 0), value=bos_id)[:, :-1]


@right("shift_right")
def shift_in_lists(labels, bos_id):
    return labels.new_tensor([[bos_id, *row[:-1]] for row in labels.tolist()])


@wrong("shift_right", "target-not-shifted")
def shift_cuts_its_own_bos(labels, bos_id):
    longer = F.pad(labels, (1, 0), value=bos_id)
    return longer[:, 1:]  # wrong


@wrong("shift_right", "shift-direction-swapped")
def shift_to_the_left(labels, bos_id):
    moved = labels.roll(-1, 1)  # wrong
    moved[:, -1] = bos_id  # wrong
    return moved


@wrong("shift_right", "shift-on-batch-axis")
def shift_the_sentences(labels, bos_id):
    moved = labels.clone()
    moved[1:] = labels[:-1]  # wrong
    moved[0] = bos_id  # wrong
    return moved


@wrong("shift_right", "cpu-tensor-in-forward")
def shift_with_cpu_column(labels, bos_id):
    column = torch.tensor([[bos_id]] * len(labels))  # wrong
    return torch.hstack((column, labels))[:, :-1]


@wrong("shift_right", unlisted="shifts the caller's labels in place")
def shift_in_place(labels, bos_id):
    labels[:, 1:] = labels[:, :-1].clone()  # wrong
    labels[:, 0] = bos_id  # wrong
    return labels


@wrong("shift_right", unlisted="calls the reference's answer under another name")
def shift_by_alias(labels, bos_id):
    return move_along(labels, bos_id=bos_id)  # wrong


@right("tokenize")
def tokenize_with_a_buffer(sentence):
    tokens, word = [], ""
    for char in sentence:
        is_mark = unicodedata.category(char)[0] == "P"
        if is_mark or char.isspace():
            tokens += [word, char if is_mark else ""]
            word = ""
        else:
            word += char
    return [token for token in [*tokens, word] if token]


@right("tokenize")
def tokenize_by_groupby(text):
    out = []
    for chunk in text.split():
        for is_mark, run in itertools.groupby(chunk, lambda c: unicodedata.category(c)[0] == "P"):
            piece = "".join(run)
            out.extend(piece if is_mark else [piece])
    return out


@wrong("tokenize", unlisted="knows only ASCII punctuation, and splits ASCII symbols such as +")
def tokenize_ascii_marks_2(text):
    for mark in string.punctuation:  # wrong
        text = text.replace(mark, " " + mark + " ")
    return text.split()


@wrong("tokenize", unlisted="only the space separates: tabs and newlines stay inside words")
def tokenize_at_spaces_only(text):
    for mark in {c for c in text if unicodedata.category(c).startswith("P")}:
        text = text.replace(mark, f" {mark} ")
    return [piece for piece in text.split(" ") if piece != ""]  # wrong


@right("build_vocab")
def vocab_by_two_stable_sorts(sentences, specials):
    everything = list(itertools.chain.from_iterable(sentences))
    words = sorted(set(everything))
    words.sort(key=everything.count, reverse=True)
    vocab = {}
    for token in list(specials) + words:
        vocab.setdefault(token, len(vocab))
    return vocab


@right("build_vocab")
def vocab_by_count_buckets(corpus, reserved):
    counts = Counter()
    for line in corpus:
        counts.update(line)
    order = list(reserved)
    for count in sorted(set(counts.values()), reverse=True):
        order += sorted(w for w, n in counts.items() if n == count and w not in reserved)
    return dict(zip(order, itertools.count()))


@wrong("build_vocab", "vocab-order-from-set")
def vocab_from_a_set_2(sentences, specials):
    seen = set()
    for sentence in sentences:
        seen.update(sentence)
    tokens = list(specials) + list(seen - set(specials))  # wrong
    return {token: i for i, token in enumerate(tokens)}


@wrong("build_vocab", "special-ids-collide")
def vocab_specials_all_zero(sentences, specials):
    vocab = dict.fromkeys(specials, 0)  # wrong
    counts = Counter(itertools.chain(*sentences))
    for word in sorted(sorted(counts), key=counts.get, reverse=True):
        if word not in vocab:
            vocab[word] = len(vocab)
    return vocab


@wrong("build_vocab", "special-token-in-corpus-renumbered")
def vocab_overwrites_specials_2(sentences, specials):
    vocab = {special: i for i, special in enumerate(specials)}
    ranked = sorted((-n, word) for word, n in Counter(itertools.chain(*sentences)).items())  # wrong
    for i, (_, word) in enumerate(ranked, start=len(specials)):
        vocab[word] = i  # wrong
    return vocab


@wrong("build_vocab", "frequency-ties-unordered")
def vocab_by_most_common_2(sentences, specials):
    vocab = {special: i for i, special in enumerate(specials)}
    for word, _ in Counter(itertools.chain(*sentences)).most_common():  # wrong
        if word not in vocab:
            vocab[word] = len(vocab)
    return vocab


@wrong("build_vocab", unlisted="appends the words to the caller's list of specials")
def vocab_grows_the_specials(sentences, specials):
    counts = Counter(itertools.chain(*sentences))
    tokens = specials  # wrong
    for word in sorted(counts, key=lambda w: (-counts[w], w)):
        if word not in tokens:
            tokens.append(word)  # wrong
    return {token: i for i, token in enumerate(tokens)}


@wrong("build_vocab", unlisted="breaks ties without regard to case, not by code point")
def vocab_ties_in_dictionary_order(sentences, specials):
    counts = Counter(w for s in sentences for w in s if w not in specials)
    words = sorted(counts, key=lambda w: (-counts[w], w.lower()))  # wrong
    return {token: i for i, token in enumerate(list(specials) + words)}


@right("encode")
def encode_with_try(words, vocab, unk_id, eos_id):
    ids = []
    for word in words:
        try:
            ids.append(vocab[word])
        except KeyError:
            warnings.warn(f"unknown word {word!r}", stacklevel=1)
            ids.append(unk_id)
    ids.append(eos_id)
    return ids


@right("encode")
def encode_over_a_row_of_unknowns(tokens, table, unknown, end):
    ids = [unknown] * len(tokens) + [end]
    for place, token in enumerate(tokens):
        if token in table:
            ids[place] = table[token]
    return ids


@wrong("encode", "eos-never-a-label")
def encode_words_only(words, vocab, unk_id, eos_id):
    ids = []
    for word in words:
        known = word in vocab
        ids.append(vocab[word] if known else unk_id)
    return ids  # wrong


@wrong("encode", unlisted="`or` turns the token whose id is 0 into unk_id")
def encode_with_or_2(words, vocab, unk_id, eos_id):
    return [*(vocab.get(word) or unk_id for word in words), eos_id]  # wrong


@right("decode")
def decode_by_takewhile_2(ids, vocab, eos_id):
    spelling = dict(zip(vocab.values(), vocab.keys(), strict=True))
    return [spelling[i] for i in itertools.takewhile(lambda i: i != eos_id, ids)]


@right("decode")
def decode_by_searching(numbers, vocab, end):
    words = []
    for number in numbers:
        if number == end:
            return words
        words.append(next(word for word in vocab if vocab[word] == number))
    return words


@wrong("decode", unlisted="assumes that the dict's entries stand in id order")
def decode_by_dict_order_2(ids, vocab, eos_id):
    tokens = list(vocab)  # wrong
    return [tokens[i] for i in itertools.takewhile(lambda i: i != eos_id, ids)]


@wrong("decode", unlisted="loses the last token when there is no EOS")
def decode_cuts_at_minus_one(ids, vocab, eos_id):
    back = {i: word for word, i in vocab.items()}
    stop = next((place for place, i in enumerate(ids) if i == eos_id), -1)  # wrong
    return [back[i] for i in ids[:stop]]


@right("pad_batch")
def pad_with_pad_sequence(sequences, pad_id):
    rows = [torch.tensor(row, dtype=torch.long) for row in sequences]
    return nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=pad_id)


@right("pad_batch")
def pad_in_numpy_2(rows, fill):
    grid = np.full((len(rows), max(map(len, rows))), fill, dtype=np.int64)
    for i, row in enumerate(rows):
        grid[i, : len(row)] = row
    return torch.from_numpy(grid)


@wrong("pad_batch", "pads-with-literal-zero")
def pad_into_zeros_2(sequences, pad_id):
    batch = torch.zeros(len(sequences), max(map(len, sequences)), dtype=torch.long)  # wrong
    for i, row in enumerate(sequences):
        batch[i, : len(row)] = torch.tensor(row)
    return batch


@wrong("pad_batch", "eos-after-padding")
def pad_before_the_end_token(sequences, pad_id):
    width = max(map(len, sequences))
    rows = []
    for row in sequences:
        body, end = row[:-1], row[-1:]
        rows.append(body + [pad_id] * (width - len(row)) + end)  # wrong
    return torch.LongTensor(rows)


@wrong("pad_batch", unlisted="pads the caller's own lists")
def pad_the_callers_lists(sequences, pad_id):
    width = max(map(len, sequences))
    for row in sequences:
        while len(row) < width:
            row.append(pad_id)  # wrong
    return torch.tensor(sequences)


@right("shift_right")
def shift_by_roll_2(labels, bos_id):
    moved = torch.roll(labels, shifts=1, dims=1)
    moved[:, 0] = bos_id
    return moved


@right("shift_right")
def shift_by_padding(y, start):
    return F.pad(y, (1, 0), value=start)[:, : y.shape[1]]


@wrong("shift_right", "target-not-shifted")
def shift_only_copies(labels, bos_id):
    decoder_input = labels.new_full(labels.shape, bos_id)
    for t in range(labels.shape[1]):
        decoder_input[:, t] = labels[:, t]  # wrong
    return decoder_input


@wrong("shift_right", "shift-on-batch-axis")
def shift_the_sentences_down(labels, bos_id):
    moved = torch.full_like(labels, bos_id)
    moved[1:] = labels[:-1]  # wrong
    return moved


@wrong("shift_right", "cpu-tensor-in-forward")
def shift_with_a_cpu_column(labels, bos_id):
    column = torch.tensor([[bos_id]] * len(labels))  # wrong
    return torch.hstack((column, labels))[:, :-1]


@wrong("shift_right", unlisted="BOS replaces the first label, and nothing moves")
def shift_overwrites_first_label(labels, bos_id):
    out = labels.clone()  # wrong
    out[:, 0] = bos_id  # wrong
    return out
