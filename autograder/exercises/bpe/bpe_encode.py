import reference
from autograder.checks import Case, Drawn, Exercise, Mistake, rules
from autograder.exercises.bpe.common import (
    AWKWARD,
    CHARACTERS,
    NO_CHUNKS,
    SPLITS_AT_SPACES,
    WORDS,
    text_of,
)

Ranks = dict[tuple[bytes, bytes], int]


class Vocab(dict[bytes, int]):
    """A dict that leaves the 256 bytes out when a failed case is shown."""

    def __repr__(self) -> str:
        merged = [f"{token!r}: {index}" for token, index in self.items() if len(token) > 1]
        return f"{{{', '.join(['the 256 bytes', *merged])}}}"


def encoding(title: str, text: str, *merges: str) -> Case:
    """A case with these merges, each written as "left+right"."""
    halves = (merge.encode().partition(b"+") for merge in merges)
    ranks, vocab = reference.bpe_tables([(left, right) for left, _, right in halves])
    return Case(title, text=text, ranks=ranks, vocab=Vocab(vocab))


def longest_match(text: str, ranks: Ranks, vocab: dict[bytes, int]) -> list[int]:
    ids = []
    for chunk in reference.split_chunks(text):
        rest = chunk.encode()
        while rest:
            end = max(end for end in range(1, len(rest) + 1) if rest[:end] in vocab)
            ids.append(vocab[rest[:end]])
            rest = rest[end:]
    return ids


def cut_by(pattern: str) -> dict[str, str]:
    return {CHUNKS: f"regex.findall({pattern!r}, text)"}


CHUNKS = "split_chunks(text)"
FIRST = "min(known, key=lambda pair: ranks[pair])"
IDS = "[vocab[token] for token in tokens]"
RANKS, VOCAB = reference.bpe_tables(reference.train_bpe("".join(AWKWARD), 26))
any_ids = Drawn(lambda rng: Vocab(zip(VOCAB, rng.permutation(len(VOCAB)).tolist(), strict=True)))
any_words = Case("any words", text=text_of(WORDS, 6), ranks=RANKS, vocab=Vocab(VOCAB))
any_text = Case("any text", text=text_of(AWKWARD, 12), ranks=RANKS, vocab=Vocab(VOCAB))
other_ids = Case("ids in another order", text=text_of(WORDS, 4), ranks=RANKS, vocab=any_ids)
either_way = encoding("two merges want the same byte", "abc", "b+c", "a+b")
ranks_out_of_order = either_way.varied(
    "`ranks` is not listed in order of rank", {"ranks": {(b"a", b"b"): 1, (b"b", b"c"): 0}}
)
ids_out_of_order = either_way.varied(
    "the later merge has the lower id",
    {"vocab": Vocab(either_way.arguments["vocab"] | {b"ab": 256, b"bc": 257})},
)


exercise = Exercise(
    "16_bpe",
    reference.bpe_encode,
    checks={
        "ranks": [
            encoding("one merge", "abc", "a+b"),
            encoding("a merge of a merged token", "abc", "a+b", "ab+c"),
            either_way,
            encoding("the same merges in the other order", "abc", "a+b", "b+c"),
            encoding("the lesson's example", "train", "a+i", "t+r", "tr+a", "ai+n"),
            encoding("a token that the merges do not reach", "abc", "b+c", "a+b", "ab+c"),
            encoding("a token that is built from the right", "abc", "b+c", "a+b", "a+bc"),
            encoding("pairs that overlap", "aaaaa", "a+a"),
            encoding("a new pair goes before one that was waiting", "abcd", "a+b", "ab+c", "c+d"),
            encoding("no merges", "abc"),
            any_words,
            other_ids,
            rules.Afterwards(ranks_out_of_order),
            rules.Afterwards(ids_out_of_order),
            rules.KeepsInputs(any_words),
            rules.KeepsNoState(other_ids),
        ],
        "chunks": [
            encoding("a merge that would cross two chunks", "a b", "a+ ", " +b"),
            encoding("punctuation", "a.b?!", "a+.", ".+b", "?+!"),
            encoding("an apostrophe", "it's", "t+'", "'+s"),
            encoding("line breaks", "a\nb\r\n"),
            encoding("runs of spaces", " a   b ", " + ", " +b"),
            encoding("characters of several bytes", "é🚂"),
            encoding("a capital letter, and a repeated chunk", "Ab,Ab", "A+b"),
            encoding("no text", "", "a+b"),
            any_text,
        ],
    },
    hints=(
        "Work on one chunk at a time, and start from its bytes. Nothing is counted here: the "
        "ranks decide.",
        "List the chunk's neighbouring pairs that are in `ranks`. If there are none, the chunk is "
        "finished. Otherwise merge one of them, and look again.",
        "In a `while` loop, take the `min` of those pairs, with their rank as the key, and call "
        "`merge_pair`. After the loop, look each token up in `vocab`.",
    ),
    mistakes=[
        Mistake(
            "bpe-longest-match",
            "You take the longest token of `vocab` that fits. That spells the text, but not with "
            "the tokens that the model was trained on.",
            "Start from bytes, and let `ranks` choose each merge. `vocab` is only for the last "
            "step.",
            code=[longest_match],
        ),
        Mistake(
            "bpe-leftmost-first",
            "You merge the first known pair from the left. The pair with the lowest rank goes "
            "first, wherever it stands.",
            "Find all the known pairs of the chunk, and then choose by rank.",
            code=[{FIRST: "known[0]"}],
        ),
        Mistake(
            "bpe-lowest-rank-not-first",
            "You choose the pair with the highest rank, or by its bytes. The lowest rank goes "
            "first, because that merge was learnt first.",
            "Use `min`, with the pair's rank as the key.",
            code=[{"min(known": "max(known"}, {FIRST: "min(known)"}],
        ),
        Mistake(
            "bpe-stops-too-soon",
            "You stop while a chunk still has a pair to merge. A merge makes new pairs, and those "
            "may be in `ranks` too.",
            "After each merge, list the pairs again. Stop only when none of them is in `ranks`.",
            code=[
                {"while known": "if known"},
                {
                    "while known := [": "for best in sorted([",
                    "in ranks]:": "in ranks], key=ranks.get):",
                    FIRST: "best",
                },
            ],
        ),
        Mistake(
            "bpe-rank-zero-skipped",
            "You never make the merge of rank 0. Python treats 0 as false.",
            "Ask `pair in ranks`, and not whether its rank is true.",
            code=[{"if pair in ranks": "if ranks.get(pair)"}],
        ),
        Mistake(
            "bpe-ids-assumed",
            "You work ids out from a byte's value or a merge's rank. GPT-2 numbers its bytes in "
            "another order.",
            "Look every token up in `vocab`, single bytes too.",
            code=[
                {"vocab[token]": "(vocab[token] if len(token) > 1 else token[0])"},
                {"ids = []": "ids, vocab = [], bpe_tables(list(ranks))[1]"},
            ],
        ),
        Mistake(
            "bpe-not-a-list-of-ids",
            "You return tokens, or a list for each chunk. The model needs one flat list of ids.",
            "Look each token up in `vocab`, and `extend` one list with the ids.",
            code=[{IDS: "tokens"}, {IDS: f"[{IDS}]"}],
        ),
        NO_CHUNKS.with_code({CHUNKS: "[text]"}),
        Mistake(
            "bpe-punctuation-split-wrongly",
            "Your chunks differ from GPT-2's at punctuation. A run of marks such as ?! is one "
            "chunk, apart from the word before it, and so is the ending 's.",
            "Use `split_chunks`. The merges were learnt on its chunks, and fit no others.",
            code=[
                cut_by(r" ?\S+|\s+(?!\S)|\s+"),
                cut_by(r" ?\S+|\s+"),
                cut_by(r" ?\S+|\s"),
                cut_by(r" ?\w+| ?[^\w\s]|\s+"),
                cut_by(r" ?\w+| ?[^\w\s]|\s"),
                cut_by(r" ?\w+| ?[^\w\s]+|\s+"),
            ],
        ),
        Mistake(
            "bpe-newlines-dropped",
            "You lose the line breaks. They are bytes like any other, and without them the text "
            "cannot be decoded as it was.",
            "Give the whole text to `split_chunks`, unchanged, and keep every chunk.",
            code=[
                {CHUNKS: "[c for line in text.splitlines() for c in split_chunks(line)]"},
                {CHUNKS: '[c for line in text.split("\\n") for c in split_chunks(line)]'},
                {CHUNKS: 'split_chunks(text.replace("\\n", " "))'},
            ],
        ),
        SPLITS_AT_SPACES.with_code(
            {CHUNKS: "text.split()"},
            {CHUNKS: 'text.split(" ")'},
            {CHUNKS: "split_chunks(text.strip())"},
            {CHUNKS: f"filter(str.strip, {CHUNKS})"},
            {CHUNKS: f"map(str.strip, {CHUNKS})"},
            {CHUNKS: '[" " * bool(i) + word for i, word in enumerate(text.split())]'},
            says="You lose some of the white space. Spaces and line breaks are bytes like any "
            "other, and without them the text cannot be decoded as it was.",
        ),
        CHARACTERS,
        Mistake(
            "bpe-merges-in-rounds",
            "You make all the merges that you found before you look for new pairs. A new pair may "
            "have a lower rank than one that is still waiting.",
            "Make one merge, and then list the pairs again.",
            code=[
                {
                    f"tokens = merge_pair(tokens, {FIRST})": "for pair in sorted(known, "
                    "key=ranks.get): tokens = merge_pair(tokens, pair)"
                }
            ],
        ),
        Mistake(
            "bpe-merges-by-vocab",
            "You let `vocab` decide what is joined. Two tokens are merged only if that very pair "
            "is in `ranks`, even when their bytes together are a token.",
            "Use `vocab` only for the last step.",
            code=[
                {
                    "byte_tokens(chunk)": "[chunk.encode()] if chunk.encode() in vocab "
                    "else byte_tokens(chunk)"
                },
                {
                    "pair in ranks": "pair[0] + pair[1] in vocab",
                    "ranks[pair]": "vocab[pair[0] + pair[1]]",
                },
                {"ranks[pair]": "vocab[pair[0] + pair[1]]"},
            ],
        ),
        Mistake(
            "bpe-dict-order-for-rank",
            "You go through `ranks` in the order of the dict. A merge's rank is its value, "
            "wherever it is listed.",
            "Choose by `ranks[pair]`.",
            code=[{"ranks[pair]": "list(ranks).index(pair)"}],
        ),
        Mistake(
            "bpe-merges-from-the-right",
            "Where a pair overlaps itself, as in `aaa`, you merge from the right.",
            "`merge_pair` goes from left to right.",
            code=[
                {
                    f"merge_pair(tokens, {FIRST})": f"merge_pair(tokens[::-1], {FIRST})[::-1] "
                    f"if len(set({FIRST})) == 1 else merge_pair(tokens, {FIRST})"
                }
            ],
        ),
        Mistake(
            "bpe-chunks-lost",
            "Your result holds only some of the chunks.",
            "Add every chunk's ids to one list, repeats too, and return after the loop.",
            code=[
                {"ids += ": "ids = "},
                {CHUNKS: f"{CHUNKS}[:1]"},
                {CHUNKS: f"dict.fromkeys({CHUNKS})"},
            ],
        ),
    ],
)
