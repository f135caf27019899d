from typing import Any

import reference
from autograder.checks import Case, Drawn, Exercise, Mistake, rules
from autograder.exercises.tokens.common import OTHER_VOCAB, VOCAB, WORDS, some

LOOK_UP = "vocab.get(word, unk_id)"
course_ids: dict[str, Any] = {"vocab": VOCAB, "unk_id": 3, "eos_id": 2}
other_ids: dict[str, Any] = {"vocab": OTHER_VOCAB, "unk_id": 4, "eos_id": 5}
ANY_WORDS = Drawn(lambda rng: ["hum", "Chennai", *some(WORDS, rng, 6)])
any_words = Case("any words, in another vocabulary", words=ANY_WORDS, **other_ids)

exercise = Exercise(
    "01_tokens",
    reference.encode,
    checks={
        "ids": [
            Case("three known words", words=["hum", "dost", "hain"], **course_ids),
            Case("an unknown word", words=["hum", "Chennai", "hum"], **course_ids),
            Case("no words", words=[], **course_ids),
            Case(
                "a word has id 0, and the specials are spelt otherwise",
                words=["hum", "dost", "We"],
                **other_ids,
            ),
            any_words,
            rules.KeepsInputs(any_words),
            rules.KeepsNoState(any_words),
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
