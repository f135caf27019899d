import reference
from autograder.checks import Case, Drawn, Exercise, Mistake, between, rules
from autograder.exercises.tokens.common import OTHER_VOCAB, VOCAB

END = "ids.index(eos_id) if eos_id in ids else len(ids)"
INVERTED = "{index: word for word, index in vocab.items()}"
any_ids = Case(
    "any ids, and any of them as the end",
    ids=Drawn(lambda rng: rng.integers(7, size=9).tolist()),
    vocab=OTHER_VOCAB,
    eos_id=between(0, 6),
)

exercise = Exercise(
    "01_tokens",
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
            rules.KeepsInputs(any_ids),
            rules.KeepsNoState(any_ids),
        ]
    },
    hints=(
        "`vocab` goes from words to ids, and you need the opposite.",
        "Reverse the dict once. Then go through the ids, and stop at the first `eos_id`.",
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
