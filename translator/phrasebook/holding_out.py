"""Which sentences a model is tested on: those that join two words it never saw together."""

from collections.abc import Iterator, Sequence

from translator.phrasebook.english import VERBS

COMBINATIONS = [
    ("he", "eat"),
    ("they", "speak"),
    ("brother", "drink"),
    ("sister", "read"),
    ("father", "go"),
    ("mother", "work"),
    ("live", "Mumbai"),
    ("go", "Hyderabad"),
    ("like", "coffee"),
    ("good", "book"),
    ("good", "doctor"),
    ("our", "teacher"),
]
_FORMS = [[{word.lower(), *VERBS.get(word, ())} for word in pair] for pair in COMBINATIONS]


def divide(english: Sequence[str]) -> tuple[list[int], list[int]]:
    """The indices of the sentences to train on, and of those to test on.

    A sentence with a held-out combination is in neither if it is one word from a training sentence.
    """
    sentences = [tuple(text.lower().rstrip("?").split()) for text in english]
    held = [_has_a_combination(words) for words in sentences]
    train = [index for index in range(len(sentences)) if not held[index]]
    seen = {sentences[index] for index in train}
    gapped = {pattern for words in seen for pattern in _with_a_gap(words)}
    # One word changed, or one dropped. With one added, the combination would still be there.
    return train, [
        index
        for index, words in enumerate(sentences)
        if held[index]
        and gapped.isdisjoint(_with_a_gap(words))
        and seen.isdisjoint(_shortened(words))
    ]


def _has_a_combination(words: tuple[str, ...]) -> bool:
    present = set(words)
    return any(not (a.isdisjoint(present) or b.isdisjoint(present)) for a, b in _FORMS)


def _with_a_gap(words: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    return ((*words[:i], "", *words[i + 1 :]) for i in range(len(words)))


def _shortened(words: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    return (words[:i] + words[i + 1 :] for i in range(len(words)))
