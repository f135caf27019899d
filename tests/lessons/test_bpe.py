"""Lesson 16: the answers against their peers, and what the text says."""

import codecs
from itertools import pairwise

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from autograder import evaluate
from autograder.checks.editing import edited
from decoder_models import language
from explorers.bpe import SENTENCES
from figures.lessons.bpe import CORPUS, RIVALS
from reference import bpe_encode, bpe_tables, split_chunks, stream_decode, train_bpe

SCRAPS = ["The", " train", "rain", "aaa", "'s", "'S", "'ll", "'", "’t", "n't", "?!", "...", "_"]
SCRAPS += [" ", "   ", "\n", "\n\n\n", "\r\n", "\t", "\xa0", "\u2028", "\u3000", "\u200d", "\ufeff"]
SCRAPS += ["🚂", "👩‍👩‍👧", "🇮🇳", "ट्रेन", " चली", "రైలు", "列车", "é", "e\u0301", "\ufffd"]
SCRAPS += ["7", " 2025", "3.14", "१२", "½", "\0", "\x1b[0m", "\x1c", "\x1f", "\x7f", "\x85", "\f"]
AWKWARD = st.lists(st.sampled_from(SCRAPS) | st.characters(max_codepoint=0x24F), max_size=16).map(
    "".join
)


def spelling(text, ranks, vocab):
    tokens = {index: token for token, index in vocab.items()}
    return [tokens[index] for index in bpe_encode(text, ranks, vocab)]


def merges_by_borders(text, count):
    """BPE with no lists of tokens: each chunk keeps the offsets at which it is still cut."""
    chunks = [(c.encode(), list(range(len(c.encode()) + 1))) for c in split_chunks(text)]
    merges = []

    def pair_at(data, cuts, at):
        return data[cuts[at - 1] : cuts[at]], data[cuts[at] : cuts[at + 1]]

    while len(merges) < count:
        pairs = [pair_at(d, cuts, at) for d, cuts in chunks for at in range(1, len(cuts) - 1)]
        if not pairs:
            break
        merges.append(max(sorted(set(pairs)), key=pairs.count))
        for data, cuts in chunks:
            at = 1
            while at < len(cuts) - 1:
                if pair_at(data, cuts, at) == merges[-1]:
                    del cuts[at]
                at += 1
    return merges


@given(AWKWARD, st.integers(0, 30))
def test_training_equals_brute_force(text, count):
    assert train_bpe(text, count) == merges_by_borders(text, count)


def test_the_order_of_the_stories_changes_no_merge():
    stories = language.stories(4)
    assert train_bpe("\n".join(stories), 80) == train_bpe("\n".join(stories[::-1]), 80)


@given(AWKWARD, AWKWARD, st.integers(0, 60))
@example("aaaaaaa aaa", "aaaaa aaaaaa", 9)
def test_from_merges_equals_bpe_encode_and_any_text_comes_back(corpus, other, count):
    merges, text = train_bpe(corpus, count), corpus + other
    tokenizer, ids = language.Tokenizer.from_merges(merges), bpe_encode(text, *bpe_tables(merges))
    assert tokenizer.encode(text) == ids
    assert (tokenizer.ranks, tokenizer.vocab) == bpe_tables(merges)
    assert "".join(stream_decode(ids, tokenizer.tokens)) == text


@given(st.lists(st.binary(max_size=3) | st.sampled_from([b"\xf0\x9f", b"\x9a", b"\xed", b"\xa0"])))
def test_a_stream_equals_decoding_at_once(tokens):
    streamed = "".join(stream_decode(range(len(tokens)), tokens))
    assert streamed == b"".join(tokens).decode(errors="replace")


def one_id_behind(ids, tokens):
    data = (tokens[index] for index, _ in pairwise(x for part in (ids, [0]) for x in part))
    return codecs.iterdecode(data, "utf-8", "replace")


@pytest.mark.parametrize(
    ("name", "answer", "lost"),
    [
        ("train_bpe", edited(train_bpe, {"(-pairs[pair], pair)": "-pairs[pair]"}), "ties"),
        ("stream_decode", edited(stream_decode, {"final=True": "final=False"}), "broken"),
        ("stream_decode", one_id_behind, "lazy"),
    ],
)
def test_one_mistake_costs_one_part(name, answer, lost):
    parts = evaluate(name, answer, brief=True).parts
    assert [part for part, passed in parts.items() if not passed] == [lost]


def test_the_examples_by_hand():
    merges = train_bpe(CORPUS, 4)
    assert merges == [(b"a", b"i"), (b"ai", b"n"), (b"r", b"ain"), (b"t", b"rain")]
    assert (len(CORPUS), len(bpe_encode(CORPUS, *bpe_tables(merges)))) == (17, 6)
    assert train_bpe("papa", 5) == [(b"p", b"a"), (b"pa", b"pa")]
    assert bpe_encode("train", *bpe_tables(RIVALS)) == [257, 259]
    assert split_chunks("The train's at 10?!") == ["The", " train", "'s", " at", " 10", "?!"]
    assert [len(text.encode()) for text in SENTENCES.values()] == [14, 32, 46]
    assert len(split_chunks(SENTENCES["Hindi"])) == 8


def test_the_tokeniser_is_read_from_a_folder_that_has_no_weights(tmp_path):
    with pytest.raises(language.PublishedError, match=r"no tokenizer\.json"):
        language.fetch_tokenizer(tmp_path)
    saved = language.Tokenizer.from_merges(RIVALS)
    (tmp_path / "tokenizer.json").write_bytes(saved.to_bytes())
    assert language.fetch_tokenizer(tmp_path).encode("train") == [257, 259]


def test_with_no_network_the_lesson_says_so_and_goes_on(run_cells, monkeypatch, capsys):
    def no_network(name, download):
        raise language.PublishedError("There is no network.")

    monkeypatch.setattr(language, "fetch_tokenizer", no_network)
    names = run_cells("16_bpe", {"display(": "("})
    printed = capsys.readouterr().out
    assert "goes on with your merges" in printed and "300 merges, and 556 tokens" in printed
    assert "['The', '<unk>', '<unk>']" in printed and "['The', '<unk>', 'slept']" in printed
    assert "['The', 'fox', 'slept']" in printed and "DIFFERENT" not in printed
    assert names["sentences"] == SENTENCES

    points = pairwise(zip(names["counts"], names["lengths"], strict=True))
    savings = [(before - after) / (more - fewer) for (fewer, before), (more, after) in points]
    assert savings == sorted(savings, reverse=True)


@pytest.fixture(scope="module")
def gpt2():
    return language.fetch_tokenizer(language.GPT2, download=True)


@pytest.fixture(scope="module")
def theirs():
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(language.GPT2)


@pytest.mark.slow
@settings(max_examples=300)
@given(text=AWKWARD)
@example(text="I'm sure they'll say it's 10:45,  isn't it?\r\n\r\n   DON'T\n\n\n go \t ")
@example(text="".join(map(chr, range(256))))
@example(text=" ".join(SCRAPS))
def test_gpt2s_tables_give_the_ids_of_transformers(gpt2, theirs, text):
    ids = theirs.encode(text)
    assert bpe_encode(text, gpt2.ranks, gpt2.vocab) == ids
    assert gpt2.encode(text) == ids
    assert "".join(stream_decode(ids, gpt2.tokens)) == text


@pytest.mark.slow
def test_what_the_lesson_says_of_gpt2(gpt2, theirs):
    tables = gpt2.ranks, gpt2.vocab
    assert (len(gpt2), len(gpt2.ranks), gpt2.tokens[50256]) == (50_257, 50_000, b"")
    assert [len(bpe_encode(text, *tables)) for text in SENTENCES.values()] == [3, 20, 46]
    assert spelling("trains", *tables) == [b"tr", b"ains"]
    assert spelling("train train ", *tables) == [b"train", b" train", b" "]
    assert gpt2.vocab[b"a"] != ord("a")
    assert theirs.tokenize(" train") == ["Ġtrain"]
    assert theirs.encode("<|endoftext|>") == [50256]
    assert 50256 not in bpe_encode("<|endoftext|>", *tables)
