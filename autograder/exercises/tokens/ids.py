"""The exercises `encode` and `decode`."""

from typing import Any

import reference
from autograder.checks import (
    Case,
    Drawn,
    Exercise,
    KeepsInputs,
    KeepsNoState,
    Mistake,
    between,
)
from autograder.exercises.tokens.vocabulary import LESSON, SPECIALS, WORDS, some

VOCAB = {token: index for index, token in enumerate([*SPECIALS, "hum", "dost", "hain"])}
# Other spellings, other ids, and a dict that is not in the order of its ids.
OTHER_VOCAB = {"EOS": 5, "tum": 3, "hum": 0, "UNK": 4, "We": 1, "PAD": 6, "ho": 2}
LOOK_UP = "vocab.get(word, unk_id)"
course_ids: dict[str, Any] = {"vocab": VOCAB, "unk_id": 3, "eos_id": 2}
any_words = Case(
    "any words, in another vocabulary",
    words=Drawn(lambda rng: ["hum", "Chennai", *some(WORDS, rng, 6)]),
    vocab=OTHER_VOCAB,
    unk_id=4,
    eos_id=5,
)

encode = Exercise(
    LESSON,
    reference.encode,
    checks={
        "ids": [
            Case("three known words", words=["hum", "dost", "hain"], **course_ids),
            Case("an unknown word", words=["hum", "Chennai", "hum"], **course_ids),
            Case("no words", words=[], **course_ids),
            Case(
                "a word has id 0, and the specials are spelt otherwise",
                words=["hum", "dost", "We"],
                vocab=OTHER_VOCAB,
                unk_id=4,
                eos_id=5,
            ),
            any_words,
            KeepsInputs(any_words),
            KeepsNoState(any_words),
        ]
    },
    hints=(
        "One id for each word, and one more at the end. What if a word is not in `vocab`?",
        "A dict's `get` takes a second argument, which it returns for a missing key.",
        "Build a list of `vocab.get(...)` with `unk_id` as the default, and add a list that holds "
        "`eos_id`.",
    ),
    mistakes=[
        Mistake(
            "eos-never-a-label",
            "Your ids do not end with `eos_id`. A model that is never shown the end of a sentence "
            "never learns to stop.",
            "Put `eos_id` after the last word, once.",
            code=[{" + [eos_id]": ""}],
        ),
        Mistake(
            "unknown-word-not-handled",
            "A word that is not in the vocabulary should become `unk_id`. Yours raises an error, "
            "becomes None, or is left out.",
            "`get` takes a default for keys that are missing.",
            code=[
                {LOOK_UP: "vocab[word]"},
                {LOOK_UP: "vocab.get(word)"},
                {"in words": "in words if word in vocab"},
            ],
        ),
        Mistake(
            "special-id-assumed",
            "You assume a special token's id or spelling. Another vocabulary has others, which is "
            "why the ids are arguments.",
            "Use `unk_id` and `eos_id` as they are given.",
            code=[
                {LOOK_UP: "vocab.get(word, 3)"},
                {LOOK_UP: "vocab.get(word, 0)"},
                {"[eos_id]": "[2]"},
                {LOOK_UP: "vocab.get(word, 3)", "[eos_id]": "[2]"},
                {LOOK_UP: 'vocab.get(word, vocab["<unk>"])'},
                {"[eos_id]": '[vocab["<end>"]]'},
            ],
        ),
        Mistake(
            "id-zero-taken-for-missing",
            "The word with id 0 becomes `unk_id`. Python counts 0 as false, so `or` and `if` take "
            "it for a missing word.",
            "Ask whether the word is in the vocabulary, not whether its id is true.",
            code=[{LOOK_UP: "vocab.get(word) or unk_id"}],
        ),
        Mistake(
            "encode-adds-start",
            "You put a special token before the words. `encode` adds only the end: the start is "
            "put there later, by `shift_right`.",
            "The first id is the first word's.",
            code=[{"return ": "return [1] + "}, {"return ": 'return [vocab["<start>"]] + '}],
        ),
    ],
)

END = "ids.index(eos_id) if eos_id in ids else len(ids)"
INVERTED = "{index: word for word, index in vocab.items()}"
any_ids = Case(
    "any ids, and any of them as the end",
    ids=Drawn(lambda rng: rng.integers(7, size=9).tolist()),
    vocab=OTHER_VOCAB,
    eos_id=between(0, 6),
)

decode = Exercise(
    LESSON,
    reference.decode,
    checks={
        "words": [
            *(
                Case(title, ids=ids, vocab=VOCAB, eos_id=2)
                for title, ids in {
                    "three words, the end, and padding": [4, 5, 6, 2, 0],
                    "words after the end, and a second end": [4, 2, 5, 2, 6],
                    "no end": [4, 5],
                    "the end comes first": [2, 4],
                    "other specials before the end": [1, 4, 3, 0, 6, 2],
                    "no ids": [],
                }.items()
            ),
            Case(
                "a vocabulary that is not in the order of its ids",
                ids=[3, 0, 2, 5, 6],
                vocab=OTHER_VOCAB,
                eos_id=5,
            ),
            any_ids,
            KeepsInputs(any_ids),
            KeepsNoState(any_ids),
        ]
    },
    hints=(
        "`vocab` goes from words to ids, and you need the opposite.",
        "Turn the dict round once. Then go through the ids, and stop at the first `eos_id`.",
        "Build `{index: word ...}` from `vocab.items()`. In a loop over the ids, `break` at "
        "`eos_id`, and otherwise append the word.",
    ),
    mistakes=[
        Mistake(
            "decode-reads-past-eos",
            "You keep words that come after the first `eos_id`. The sentence is over there, and "
            "what follows means nothing.",
            "Stop at the first end: `break`, where `continue` would only skip it.",
            code=[
                {END: "len(ids)"},
                {"ids[:end]": "ids if index != eos_id"},
                {"ids[:end]": "ids if index != eos_id", INVERTED: "list(vocab)"},
                {"ids.index(eos_id)": "-1 - ids[::-1].index(eos_id)"},
            ],
        ),
        Mistake(
            "decode-keeps-eos",
            "You include the end token itself. Only the words before it are wanted.",
            "Test for the end before you add the word.",
            code=[{"[:end]": "[:end + 1]"}],
        ),
        Mistake(
            "decode-assumes-eos",
            "You assume that there is an `eos_id`. A translation that was cut short has none, and "
            "then all of its words are wanted.",
            "`list.index` raises an error if the item is missing, so ask first.",
            code=[{END: "ids.index(eos_id)"}, {END: "-1"}, {"len(ids)": "-1"}, {"len(ids)": "0"}],
        ),
        Mistake(
            "decode-trusts-dict-order",
            "You take a word's place in the dict for its id. The id is the dict's value, and the "
            "entries may stand in any order.",
            "Turn `vocab.items()` into a dict from ids to words.",
            code=[{INVERTED: "list(vocab)"}],
        ),
        Mistake(
            "special-id-assumed",
            "You assume the end token's id or spelling. Another vocabulary has others.",
            "Compare with the `eos_id` argument.",
            code=[
                {END: END.replace("eos_id", "2")},
                {END: END.replace("eos_id", 'vocab.get("<end>")')},
            ],
        ),
        Mistake(
            "decode-joins-words",
            "You join the words into one string. They should stay a list, as `encode` takes them.",
            "Return the list itself.",
            code=[{"return [": 'return " ".join([', "[:end]]": "[:end]])"}],
        ),
    ],
)
