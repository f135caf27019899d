"""An English to Hindi and English to Telugu phrasebook, made by a small grammar.

It is synthetic and model-written, and no native speaker has checked it. docs/data.md gives its
conventions. A model reads `normalise(sentence.english)` and writes `sentence.roman`.
"""

from collections import defaultdict
from functools import cache
from random import Random
from types import ModuleType
from typing import NamedTuple

from translator.phrasebook import english, hindi, holding_out, patterns, telugu
from translator.phrasebook.clauses import Clause
from translator.phrasebook.english import normalise
from translator.phrasebook.parsing import parse
from translator.phrasebook.words import Word

__all__ = [
    "LANGUAGES",
    "Sentence",
    "covers",
    "gloss",
    "held_out_combinations",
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
_RUNNING_SENTENCES = ["We are friends", "I live in Chennai"]
_SAMPLE_SIZE = 20_000
_MOST_WORDS = 11  # in a sentence of the sample

LANGUAGES = tuple(_GRAMMARS)


class Sentence(NamedTuple):
    english: str  # as it is shown: "Do you live in Delhi?"
    roman: str  # lower case, no punctuation: "kya aap dilli mein rahte hain"
    native: str  # no punctuation: "क्या आप दिल्ली में रहते हैं"


def sentences(language: str) -> list[Sentence]:
    """20,000 of the grammar's millions of sentences: always the same, in a shuffled order.

    Both languages have the same English.
    """
    return list(_build(_grammar(language))[0])


def split(language: str) -> tuple[list[Sentence], list[Sentence]]:
    """The sentences to train on, and those that are held out, chosen by the English alone.

    Each held-out sentence has one of the `held_out_combinations`, and differs from every training
    sentence by more than one word. One with a combination that is nearer than that is in neither.
    """
    built = sentences(language)
    train, held_out = _division()
    return [built[index] for index in train], [built[index] for index in held_out]


def held_out_combinations() -> list[tuple[str, str]]:
    """Pairs of words, such as ("he", "eat"), that no training sentence has together.

    A verb counts in all its forms. So a model has seen "He drinks tea" and "She ate rice", but to
    translate "He ate rice" it must put together what it learned of each word: memory won't do.
    """
    return list(holding_out.COMBINATIONS)


def look_up(english_text: str, language: str) -> Sentence | None:
    """The grammar's own translation, or None if it does not make this sentence."""
    grammar, clause = _grammar(language), parse(normalise(english_text))
    return _sentence(english.render(clause), grammar.render(clause), grammar) if clause else None


def covers(english_text: str) -> bool:
    """Whether the grammar makes this sentence. Known words can still be in an unknown pattern."""
    return parse(normalise(english_text)) is not None


def to_native(roman_text: str, language: str) -> str:
    """Romanised words in the language's own script. Any other word is left as it is."""
    grammar = _grammar(language)
    lexicon = _build(grammar)[1]
    words = [lexicon.get(roman.lower(), Word(roman, roman, "")) for roman in roman_text.split()]
    return _spell(words, grammar)


def gloss(roman_word: str, language: str) -> str:
    """A romanised word's meanings in English, such as "yesterday/tomorrow"; "" if it has none."""
    word = _build(_grammar(language))[1].get(roman_word.lower())
    return word.gloss if word else ""


def known_words() -> list[str]:
    """Every English word, as a model reads it, in alphabetical order."""
    return sorted(_english_words())


def unknown_words(english_text: str) -> list[str]:
    """The words that are in no phrasebook sentence: normalised, in order, each once."""
    words = dict.fromkeys(normalise(english_text).split())
    return [word for word in words if word not in _english_words()]


def language_of(roman_words: list[str]) -> str:
    """The language that has most of these words; "" if neither has."""
    for language, grammar in _GRAMMARS.items():
        if 2 * len(_build(grammar)[1].keys() & roman_words) > len(roman_words):
            return language
    return ""


def _grammar(language: str) -> ModuleType:
    if language.lower() not in _GRAMMARS:
        raise ValueError(f"The phrasebook has {' and '.join(LANGUAGES)}, not {language!r}.")
    return _GRAMMARS[language.lower()]


def _sentence(english_text: str, words: list[Word], grammar: ModuleType) -> Sentence:
    return Sentence(english_text, " ".join([word.roman for word in words]), _spell(words, grammar))


def _spell(words: list[Word], grammar: ModuleType) -> str:
    suffixes = grammar.SUFFIXES
    return "".join([w.native if w.roman in suffixes else f" {w.native}" for w in words]).lstrip()


@cache
def _sample() -> dict[str, Clause]:
    """The clauses by their English. Only `Random.random` is used, which no Python changes."""
    sample = {text: clause for text in _RUNNING_SENTENCES if (clause := parse(normalise(text)))}
    rng = Random(0)
    while len(sample) < _SAMPLE_SIZE:
        clause = patterns.draw(rng)
        text = english.render(clause)
        if text.count(" ") < _MOST_WORDS:
            sample.setdefault(text, clause)
    return sample


@cache
def _division() -> tuple[list[int], list[int]]:
    return holding_out.divide(list(_sample()))


@cache
def _build(grammar: ModuleType) -> tuple[list[Sentence], dict[str, Word]]:
    """The sentences, and each of their words by its romanised spelling."""
    built, seen = [], set()
    for text, clause in _sample().items():
        words = grammar.render(clause)
        seen.update(words)
        built.append(_sentence(text, words, grammar))
    meanings = defaultdict(list)
    for word in sorted(seen):
        meanings[word.roman].append(word.gloss)
    return built, {w.roman: w._replace(gloss="/".join(meanings[w.roman])) for w in seen}


@cache
def _english_words() -> frozenset[str]:
    return frozenset(" ".join(_sample()).lower().replace("?", "").split())
