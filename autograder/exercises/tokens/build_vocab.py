from collections import Counter
from collections.abc import Sequence

import reference
from autograder.checks import Case, Drawn, Exercise, Failure, Mistake, rules
from autograder.exercises.tokens.common import SPECIALS, WORDS, some


def counting(title: str, *sentences: str, specials: Sequence[str] = ()) -> Case:
    return Case(title, sentences=[text.split() for text in sentences], specials=list(specials))


def only_ties_differ(failure: Failure) -> bool:
    """Whether every id went to a token that is as common as the one that should have it."""
    counts = Counter(word for sentence in failure.arguments["sentences"] for word in sentence)
    owners = {index: token for token, index in failure.actual.items()}
    specials = failure.arguments["specials"]
    return failure.actual.keys() == failure.expected.keys() and all(
        owners[index] == token if token in specials else counts[owners[index]] == counts[token]
        for token, index in failure.expected.items()
    )


def shares_an_id(failure: Failure) -> bool:
    ids = list(failure.actual.values())
    return any(ids.count(failure.actual[token]) > 1 for token in failure.arguments["specials"])


ORDER = "sorted(counts, key=lambda word: (-counts[word], word))"
KEY = "(-counts[word], word)"
TOKENS = "[*specials, *words]"
NUMBERED = f"{{token: index for index, token in enumerate({TOKENS})}}"
NUMBERED_AS_MET = f"vocab = {{}}\n    for t in {TOKENS}: vocab[t] = len(vocab)\n    return vocab"
NOT_SPECIAL = " if word not in specials"
many_words = Case(
    "many words, with many equal counts",
    sentences=Drawn(lambda rng: [some(WORDS, rng, count) for count in (7, 3, 9, 5)]),
    specials=[],
)
any_specials = Case(
    "other specials, in any order",
    sentences=[["a", "a", "PAD", "b"], ["a", "b", "c"]],
    specials=Drawn(lambda rng: rng.permutation(["PAD", "BOS", "EOS", "UNK", "SEP"]).tolist()),
)

exercise = Exercise(
    "01_tokens",
    reference.build_vocab,
    checks={
        "order": [
            counting("two sentences", "tum ho", "hum tum dost"),
            counting("a word repeated in one sentence", "no no no go", "go"),
            counting("capitals have lower code points", "we are We Zoo"),
            many_words,
            rules.KeepsInputs(many_words),
            rules.KeepsNoState(many_words),
        ],
        "specials": [
            counting("the course's four specials", "dost dost hum", specials=SPECIALS),
            counting(
                "a word is spelt like a special",
                "<unk> a a <unk> <unk> b",
                specials=["<unk>", "<end>"],
            ),
            counting("no sentences", specials=["<pad>"]),
            any_specials,
            rules.Rule(
                "The ids are not 0, 1, 2 and so on, each used once.",
                any_specials,
                lambda trial: sorted(ids := trial().values()) == list(range(len(ids))),
            ),
            rules.KeepsInputs(any_specials),
        ],
    },
    hints=(
        "Three steps: count the words, put them in order, and number them after the specials.",
        "`collections.Counter` counts. Python sorts tuples by their first item and then by the "
        "second, and it compares strings by code point.",
        "Count the words that are not in `specials`. Sort them by a key of minus the count, then "
        "the word. `enumerate` the specials followed by those words.",
    ),
    mistakes=[
        Mistake(
            "frequency-ties-unordered",
            "Your words are sorted with the most common first, but equally common words are not in "
            "order of code point. With no fixed rule for equal counts, the same text can give "
            "different ids.",
            "`most_common` leaves equal counts in the order in which it met them. Sort by two "
            "things at once: the count, largest first, and then the word as it is spelt.",
            code=[{KEY: "-counts[word]"}, {f"{KEY})": "(counts[word], word), reverse=True)"}],
            sign=only_ties_differ,
            sign_is_proof=True,
        ),
        Mistake(
            "special-token-in-corpus-renumbered",
            "A word that is spelt like a special is numbered a second time, which moves the "
            "special or leaves a gap in the ids.",
            "Leave such words out before you number the rest.",
            code=[
                {NOT_SPECIAL: ""},
                {
                    NOT_SPECIAL: "",
                    NUMBERED: f"{NUMBERED} | {{s: i for i, s in enumerate(specials)}}",
                },
                {
                    NOT_SPECIAL: "",
                    f"return {NUMBERED}": NUMBERED_AS_MET,
                },
            ],
        ),
        Mistake(
            "vocab-order-from-set",
            "Your words are numbered in the order of a Python set. That order changes each time "
            "Python starts, so a saved model would get different ids, and write nonsense.",
            "Sort the words, the most common first, and then by code point.",
            code=[
                {ORDER: "set(list(counts))"},
                {ORDER: "set(counts)"},
                {ORDER: "set(list(counts)) - set(specials)"},
                {ORDER: "[w for w in {w for s in sentences for w in s} if w not in specials]"},
            ],
        ),
        Mistake(
            "vocab-ignores-counts",
            "Your words are in order of spelling, or of first appearance. The most common word "
            "should come first.",
            "Count the words, and sort by the count first.",
            code=[{KEY: "word"}, {ORDER: "list(counts)"}],
        ),
        Mistake(
            "vocab-rarest-first",
            "Your rarest words come first. The most common should.",
            "`sorted` puts small keys first, so sort by minus the count.",
            code=[{"-counts": "counts"}, {KEY: "counts[word]"}],
        ),
        Mistake(
            "vocab-counts-sentences",
            "You count a word once for each sentence that holds it. Every appearance should count.",
            "Count the words of each sentence as they are, without making a set of them.",
            code=[{"in sentence if": "in set(sentence) if"}],
        ),
        Mistake(
            "special-ids-collide",
            "A special token shares its id with another token, so the model could not separate the "
            "two.",
            "Number everything in one run: the words begin where the specials end.",
            code=[
                {"token: index": "token: index * (token not in specials)"},
                {f"enumerate({TOKENS})": "[*enumerate(specials), *enumerate(words)]"},
            ],
            sign=shares_an_id,
            sign_is_proof=True,
        ),
        Mistake(
            "specials-not-first",
            "The specials do not get the first ids in the order in which they are given.",
            "Start from the `specials` argument as it is, and put the words after it.",
            code=[
                {TOKENS: tokens}
                for tokens in (
                    "[*words, *specials]",
                    "words",
                    "[*sorted(specials), *words]",
                    f"[*{SPECIALS}, *words]",
                )
            ],
        ),
        Mistake(
            "vocab-ids-start-late",
            "Your ids leave a gap: they start at 1, or the words start at a fixed number. Ids run "
            "0, 1, 2 and so on, however many specials there are.",
            "The first word's id is the number of specials.",
            code=[
                {TOKENS: f"{TOKENS}, 1"},
                {f"enumerate({TOKENS})": "[*enumerate(specials), *enumerate(words, 4)]"},
            ],
        ),
        Mistake(
            "vocab-inverted",
            "Your dict goes from ids to tokens. It should go from tokens to ids.",
            "`enumerate` gives the number first, and the token is the key.",
            code=[{"token: index": "index: token"}],
        ),
        Mistake(
            "vocab-extends-specials",
            "You change one of the caller's lists. If the words are added to `specials`, they "
            "count as specials the next time that it is used.",
            "`+=` and `extend` change a list in place. `+` makes a new one.",
            code=[{"    return": "    specials += words\n    return", TOKENS: "specials"}],
        ),
    ],
)
