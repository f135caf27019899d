"""Figures for lesson 16: byte-level BPE."""

from collections import Counter
from itertools import pairwise

from figures import Picture, bars, decoder_only, grid, row
from figures.byte_strips import Strip, strips
from figures.picture import titled
from figures.spelling import spelt
from reference import byte_tokens, merge_pair, split_chunks, stream_decode, train_bpe

CORPUS = "train rain trains"
RIVALS = [(b"a", b"i"), (b"t", b"r"), (b"tr", b"a"), (b"ai", b"n")]


def the_model() -> Picture:
    """GPT, with the tokens lit."""
    return decoder_only.diagram(lit=["tokens"])


def _merging(chunks: list[str], merges: list[tuple[bytes, bytes]]) -> list[Strip]:
    """The bytes, and the tokens after each merge that changes them."""
    spellings = [byte_tokens(chunk) for chunk in chunks]
    rows = [Strip("bytes", byte_tokens("".join(chunks)), "grey")]
    for rank, pair in enumerate(merges):
        spellings = [merge_pair(tokens, pair) for tokens in spellings]
        flat = [token for tokens in spellings for token in tokens]
        new = [index for index, token in enumerate(flat) if token == b"".join(pair)]
        name = f"rank {rank}: {' + '.join(map(spelt, pair))}"
        rows += [Strip(name, flat, "blue", strong=new)] if new else []
    return rows


def characters_and_bytes() -> Picture:
    """UTF-8 gives a character from one to four bytes."""
    text = "a é ट 🚂"
    data = byte_tokens(text)
    characters = [character.encode() for character in text]
    names = [*"a␣é␣ट␣", "train emoji"]
    return strips(
        [
            Strip("characters", characters, "green", words=names),
            Strip("bytes", data, "grey", words=[byte.hex().upper() for byte in data]),
        ]
    )


def chunks_of_a_sentence() -> Picture:
    """Words keep the space before them."""
    text = "The train's at 10?!"
    chunks = [chunk.encode() for chunk in split_chunks(text)]
    return strips([Strip("chunks", chunks, "green"), Strip("bytes", byte_tokens(text), "grey")])


def the_first_count() -> Picture:
    """Three pairs are equally common."""
    pairs = Counter(p for chunk in split_chunks(CORPUS) for p in pairwise(byte_tokens(chunk)))
    order = sorted(pairs, key=lambda pair: (-pairs[pair], pair))
    counts = {" + ".join(map(spelt, pair)): pairs[pair] for pair in order}
    return bars(counts, marked=[0], digits=0, title=f'Pairs in "{CORPUS}"')


def four_merges() -> Picture:
    """Each merge shortens the text."""
    chunks = split_chunks(CORPUS)
    top = Strip("chunks", [chunk.encode() for chunk in chunks], "green")
    return strips([top, *_merging(chunks, train_bpe(CORPUS, 4))])


def rank_or_longest() -> Picture:
    """Two ways to spell one word with one vocabulary."""
    longest = [
        Strip("bytes", byte_tokens("train"), "grey"),
        Strip("tokens", [b"tra", b"i", b"n"], "blue", marked=range(3)),
    ]
    by_rank = titled(strips(_merging(["train"], RIVALS)), "by rank: BPE")
    return row(by_rank, titled(strips(longest), "longest match: not BPE"), gap=50, level=False)


def a_cut_character() -> Picture:
    """The two bytes of é arrive in two tokens."""
    tokens = [b"caf", b"\xc3", b"\xa9", b"!"]
    alone = [token.decode(errors="replace") for token in tokens]
    words, letter, mark = stream_decode(range(len(tokens)), tokens)
    table = [[spelt(token) for token in tokens], alone, [words, "(waits)", letter, mark]]
    names = ["token", "each decoded alone", "decoded as a stream"]
    return grid(table, names, marked=[(1, 1), (1, 2)], title="café!")
