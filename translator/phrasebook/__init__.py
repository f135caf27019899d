"""An English to Hindi and English to Telugu phrasebook, made by a small grammar.

It is synthetic and model-written, and no native speaker has checked it. docs/data.md gives its
conventions. A model reads `normalise(sentence.english)` and writes `sentence.roman`.
"""

import zlib
from collections import defaultdict
from functools import cache
from types import ModuleType
from typing import NamedTuple

from translator.phrasebook import english, hindi, telugu
from translator.phrasebook.clauses import all_clauses
from translator.phrasebook.english import normalise
from translator.phrasebook.words import Word

__all__ = [
    "LANGUAGES",
    "Sentence",
    "covers",
    "gloss",
    "known_words",
    "language_of",
    "look_up",
    "normalise",
    "sentences",
    "split",
    "to_native",
    "unknown_words",
]

_GRAMMARS = {"hindi": hindi, "telugu": telugu}
_RUNNING_SENTENCES = {"We are friends", "I live in Chennai"}
_HOLD_OUT_ONE_IN = 10

LANGUAGES = tuple(_GRAMMARS)


class Sentence(NamedTuple):
    english: str  # as it is shown: "Do you live in Delhi?"
    roman: str  # lower case, no punctuation: "kya aap dilli mein rahte hain"
    native: str  # no punctuation: "क्या आप दिल्ली में रहते हैं"


def sentences(language: str) -> list[Sentence]:
    """Every sentence, always in the same order. Both languages have the same English."""
    return list(_build(language)[0])


def split(language: str) -> tuple[list[Sentence], list[Sentence]]:
    """The sentences to train on, and the tenth that is held out, chosen by the English alone."""
    train: list[Sentence] = []
    held_out: list[Sentence] = []
    for sentence in sentences(language):
        drawn = zlib.crc32(sentence.english.encode()) % _HOLD_OUT_ONE_IN == 0
        held = drawn and sentence.english not in _RUNNING_SENTENCES
        (held_out if held else train).append(sentence)
    return train, held_out


def to_native(roman_text: str, language: str) -> str:
    """Romanised words in the language's own script. Any other word is left as it is."""
    lexicon = _build(language)[1]
    words = [lexicon.get(roman.lower(), Word(roman, roman, "")) for roman in roman_text.split()]
    return _spell(words, _grammar(language))


def gloss(roman_word: str, language: str) -> str:
    """A romanised word's meanings in English, such as "yesterday/tomorrow"; "" if it has none."""
    word = _build(language)[1].get(roman_word.lower())
    return word.gloss if word else ""


def unknown_words(english_text: str) -> list[str]:
    """The words that are in no phrasebook sentence: normalised, in order, each once."""
    words = dict.fromkeys(normalise(english_text).split())
    return [word for word in words if word not in _english_words()]


def covers(english_text: str) -> bool:
    """Whether the grammar makes this sentence. Known words can still be in an unknown pattern."""
    return normalise(english_text) in _english_sentences()


def look_up(english_text: str, language: str) -> Sentence | None:
    """The grammar's own translation, or None if it does not make this sentence."""
    wanted = normalise(english_text)
    return next((s for s in sentences(language) if s.english.lower().rstrip("?") == wanted), None)


def known_words() -> list[str]:
    """Every English word, as a model reads it, in alphabetical order."""
    return sorted(_english_words())


def language_of(roman_words: list[str]) -> str:
    """The language that has most of these words; "" if neither has."""
    for language in LANGUAGES:
        if 2 * len(_build(language)[1].keys() & roman_words) > len(roman_words):
            return language
    return ""


def _grammar(language: str) -> ModuleType:
    if language.lower() not in _GRAMMARS:
        raise ValueError(f"The phrasebook has {' and '.join(LANGUAGES)}, not {language!r}.")
    return _GRAMMARS[language.lower()]


def _spell(words: list[Word], grammar: ModuleType) -> str:
    spaced = (
        word.native if word.roman in grammar.SUFFIXES else f" {word.native}" for word in words
    )
    return "".join(spaced).lstrip()


@cache
def _build(language: str) -> tuple[list[Sentence], dict[str, Word]]:
    """The sentences, and each of their words by its romanised spelling."""
    grammar = _grammar(language)
    built, seen = [], set()
    for clause in all_clauses():
        words = grammar.render(clause)
        seen.update(words)
        roman = " ".join(word.roman for word in words)
        built.append(Sentence(english.render(clause), roman, _spell(words, grammar)))
    meanings = defaultdict(list)
    for word in sorted(seen):
        meanings[word.roman].append(word.gloss)
    return built, {w.roman: w._replace(gloss="/".join(meanings[w.roman])) for w in seen}


@cache
def _english_sentences() -> frozenset[str]:
    return frozenset(english.render(clause).lower().rstrip("?") for clause in all_clauses())


@cache
def _english_words() -> frozenset[str]:
    return frozenset(word for sentence in _english_sentences() for word in sentence.split())
