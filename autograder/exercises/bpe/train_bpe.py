import string

import reference
from autograder.checks import Case, Drawn, Exercise, Mistake, between, rules
from autograder.exercises.bpe.common import (
    AWKWARD,
    CHARACTERS,
    NO_CHUNKS,
    SPLITS_AT_SPACES,
    text_of,
)


def with_any_letters(text: str) -> Drawn:
    """The text with other letters. Its counts stay as they are, so no tie appears."""
    letters = string.ascii_lowercase
    return Drawn(
        lambda rng: text.translate(str.maketrans(letters, "".join(rng.permutation(list(letters)))))
    )


BEST = "min(pairs, key=lambda pair: (-pairs[pair], pair))"
KEY = "(-pairs[pair], pair)"
CHUNKS = "split_chunks(text)"
MERGE = "merge_pair(tokens, best)"
# Only the part "ties" has pairs with equal counts, so a wrong rule for them costs one part.
any_letters = Case("any letters", text=with_any_letters("abc abc abc ab ab de"), count=3)
any_text = Case("any text, with many ties", text=text_of(AWKWARD, 14), count=between(8, 20))

exercise = Exercise(
    "16_bpe",
    reference.train_bpe,
    checks={
        "counts": [
            Case("one merge", text="papa", count=1),
            Case("a merge of merged tokens", text="papa", count=2),
            Case("a chunk that is repeated", text="no,no,no,at,cat", count=1),
            Case(
                "repeats count in the second round too", text="ab,ab,ab,ab,no,no,no,at,cat", count=2
            ),
            Case("a pair in three chunks, and one in two copies", text="no,no,at,cat,bat", count=1),
            Case("pairs that overlap", text="zzz,ab", count=1),
            Case("more merges than there are pairs", text="zzz", count=5),
            Case("no merges", text="papa", count=0),
            Case("no text", text="", count=3),
            any_letters,
            rules.Rule(
                "Each merge should be a tuple, so that it can be the key of a dict.",
                any_letters,
                lambda trial: all(isinstance(pair, tuple) for pair in trial()),
            ),
            rules.KeepsNoState(any_letters),
        ],
        "chunks": [
            Case("the most common neighbours are in two chunks", text="a.a.a.no", count=1),
            Case("a space belongs to the next word", text="a b b", count=1),
            Case("a character of two bytes", text="éé", count=2),
            Case("capital letters", text="AbAb", count=1),
            Case("line breaks", text="a\n\n\n", count=1),
            Case("any letters and marks", text=with_any_letters("a.a.a.a.bc bc bc"), count=2),
        ],
        "ties": [
            Case("two pairs with equal counts", text="no,at", count=1),
            Case("the same chunks in the other order", text="at,no", count=1),
            Case("a tie between a merged token and a byte", text="cd,abx,ab", count=2),
            Case("a tie that the left tokens decide", text="abx,ac,ab", count=2),
            Case("the lesson's example", text="train rain trains", count=4),
            any_text,
        ],
    },
    hints=(
        "Keep a list of tokens for each chunk. One round counts the pairs in those lists, chooses "
        "one pair, and merges it in every list.",
        "`pairwise(tokens)` gives the neighbours, and a `Counter` counts them. Start each round "
        "with a new one. Python compares tuples by their first item, and then by their second.",
        "Choose with `min` and a key of minus the count, then the pair. Leave the loop first if "
        "there are no pairs. `merge_pair` returns a new list, which must replace the old one.",
    ),
    mistakes=[
        Mistake(
            "bpe-ties-follow-text-order",
            "Among pairs with equal counts, your choice depends on where they stand in the text. "
            "The same sentences in another order would give another tokeniser.",
            "`max` and `most_common` keep the first of equals. Choose by two things at once: the "
            "count, and then the pair itself.",
            code=[
                {BEST: "max(pairs, key=pairs.get)"},
                {BEST: "sorted(pairs, key=pairs.get)[-1]"},
            ],
        ),
        Mistake(
            "bpe-ties-go-to-largest",
            "Among pairs with equal counts, you choose the largest. This lesson's rule is the "
            "smallest.",
            "You want the largest count and the smallest pair. Minus the count turns both into "
            "a search for the smallest.",
            code=[{BEST: "max(pairs, key=lambda pair: (pairs[pair], pair))"}],
        ),
        Mistake(
            "bpe-ties-compare-something-else",
            "You settle a tie by something else, such as the joined bytes. The rule compares the "
            "pairs as tuples of bytes: the left tokens, and then the right ones.",
            'Compare the pairs themselves: `(b"a", b"c") < (b"ab", b"x")` is true.',
            code=[
                {KEY: "(-pairs[pair], pair[0] + pair[1])"},
                {
                    KEY: "(-pairs[pair], [ids[token] for token in pair])",
                    "best = ": "ids = bpe_tables(merges)[1]; best = ",
                },
                {KEY: "(-pairs[pair], pair[0])"},
                {KEY: "(-pairs[pair], pair[::-1])"},
                {KEY: "(-pairs[pair], len(pair[0] + pair[1]), pair)"},
                {KEY: "(-pairs[pair], str(pair))"},
            ],
        ),
        NO_CHUNKS.with_code(
            {CHUNKS: "[text]"},
            {CHUNKS: "[text]", KEY: "-pairs[pair]"},
        ),
        SPLITS_AT_SPACES.with_code(
            {CHUNKS: "text.split()"},
            {CHUNKS: 'text.split(" ")'},
            {CHUNKS: f"chunk.strip() for chunk in {CHUNKS}"},
        ),
        CHARACTERS,
        Mistake(
            "bpe-counts-miss-repeats",
            "You count too few pairs. A pair counts at every place where it stands: again in each "
            "copy of a chunk, and again if it stands twice in one chunk.",
            "A `set` or a dict of chunks holds each only once. If you keep one copy, add its "
            "number of repeats, and not 1.",
            code=[
                {"+= repeats[chunk]": "+= 1"},
                {"+= repeats[chunk]": "= repeats[chunk]"},
                {"in pairwise(tokens)": "in set(pairwise(tokens))"},
                {"+= repeats[chunk]": "+= 1 if merges else repeats[chunk]"},
            ],
        ),
        Mistake(
            "bpe-merge-not-applied",
            "Your chunks never change, so every round counts single bytes again. A merged token "
            "must be able to join another token in a later round.",
            "`merge_pair` does not change its list: it returns a new one. Store that, and count "
            "again in each round.",
            code=[
                {MERGE: "tokens"},
                {MERGE: "tokens", "pairwise(tokens)": "filter(new, pairwise(tokens))"}
                | {"merges = []": "merges = []; new = lambda pair: pair not in merges"},
            ],
        ),
        Mistake(
            "bpe-counts-not-reset",
            "You keep the counts of earlier rounds, so a pair that is already merged wins again.",
            "Make a new `Counter` at the start of each round.",
            code=[
                {
                    "pairs: Counter[tuple[bytes, bytes]] = Counter()": "pass",
                    "merges = []": "merges, pairs = [], Counter()",
                }
            ],
        ),
        Mistake(
            "bpe-no-pair-left",
            "You go on when no pair is left. That happens once every chunk is a single token.",
            "Before you choose a pair, leave the loop if there is none.",
            code=[
                {"if not pairs": "if False"},
                {"if not pairs:": "if not pairs:\n            pairs.most_common(1)[0]"},
            ],
        ),
        Mistake(
            "bpe-stops-at-rare-pairs",
            "You stop when no pair stands twice. Some libraries do, but here a pair that stands "
            "once is merged too.",
            "Stop only after `count` merges, or when there is no pair at all.",
            code=[{"if not pairs": "if max(pairs.values(), default=0) < 2"}],
        ),
        Mistake(
            "bpe-returns-joined-tokens",
            "You return the new tokens. `bpe_encode` needs the two tokens that each one was made "
            "from.",
            "Keep the pair `(left, right)`, and not `left + right`.",
            code=[{"append(best)": "append(best[0] + best[1])"}],
        ),
        Mistake(
            "bpe-overlaps-not-counted",
            "You do not count pairs that overlap. In `zzz`, the pair `z + z` stands twice.",
            "Move one token at a time, and count every two neighbours.",
            code=[
                {"pairwise(tokens)": "zip(tokens[::2], tokens[1::2])"},
                {
                    "in pairwise(tokens)": "in set(pairwise(tokens))",
                    "+= repeats[chunk]": "+= repeats[chunk] * "
                    "(len(tokens) - len(merge_pair(tokens, pair)))",
                },
            ],
        ),
        Mistake(
            "bpe-repeats-counted-twice",
            "You multiply by a chunk's number of copies, and also go through every copy.",
            "Do only one of the two.",
            code=[{"+= repeats[chunk]": "+= repeats[chunk] ** 2"}],
        ),
        Mistake(
            "bpe-rarest-pair",
            "You merge the rarest pair. It should be the most common one.",
            "With `min`, the key needs minus the count.",
            code=[{KEY: "(pairs[pair], pair)"}],
        ),
        Mistake(
            "bpe-wrong-number-of-merges",
            "You do not stop after exactly `count` merges.",
            "`count` is the number of merges, and may be 0. Test it before each round.",
            code=[
                {"range(count)": f"range({rounds})"}
                for rounds in (
                    "count + 1",
                    "count - 1",
                    "max(1, count)",
                    "count - 256",
                    "count or 99",
                )
            ],
        ),
        Mistake(
            "bpe-case-lost",
            "You make the text lower-case. BPE keeps every byte as it is.",
            "Give `split_chunks` the text unchanged.",
            code=[{CHUNKS: "split_chunks(text.lower())"}],
        ),
        Mistake(
            "bpe-merges-not-bytes",
            "Your merges hold numbers or strings. Each should be a pair of `bytes` values.",
            "A loop over `bytes` gives numbers. `byte_tokens` gives tokens.",
            sign=lambda failure: (
                isinstance(failure.actual[0][0], int | str) and type(failure.actual[0]) is tuple
            ),
            sign_is_proof=True,
        ),
    ],
)
