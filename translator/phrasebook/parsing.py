"""From English back to a clause, by running the grammar forwards.

Every clause is built that uses only the phrases of the text. The one that is spelled like the
text is its meaning, so the parser cannot accept a sentence that the grammar would not make.
"""

from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import product

from translator.phrasebook import english
from translator.phrasebook.choices import Choices
from translator.phrasebook.clauses import Action, Clause, Phrase
from translator.phrasebook.patterns import MOODS, PATTERNS, Frame, Pattern, is_sensible

MOST_WORDS = 20
GRAMMAR_WORDS = {"am", "is", "are", "do", "does", "did", "will", "not", "going", "to", "there"}


@lru_cache(maxsize=1024)
def parse(text: str) -> Clause | None:
    """The clause that this normalised English spells, if there is one."""
    words = text.split()
    if len(words) > MOST_WORDS:
        return None
    # "" is a part that is left out, and "you" is the unspoken subject of a command.
    spans = {"", "you"} | {" ".join(words[i:j]) for j in range(len(words) + 1) for i in range(j)}
    for pattern in PATTERNS.shares:
        for clause in _clauses(pattern, spans, set(words)):
            if english.render(clause).lower().rstrip("?") == text and is_sensible(clause):
                return clause
    return None


def _clauses(pattern: Pattern, spans: set[str], words: set[str]) -> Iterator[Clause]:
    """The pattern's clauses whose phrases are among the spans, and leave no word unexplained."""
    times = [time for time in pattern.time.shares if time in spans]
    subjects = _found(pattern.subject, spans)
    for action, subject, time in product(_actions(pattern.frame, spans), subjects, times):
        said = [*map(english.spell, [subject, *action.phrases()]), time]
        said += [*_forms(action.verb), *(_forms(action.then.verb) if action.then else ())]
        if words <= GRAMMAR_WORDS.union(" ".join(said).lower().split()):
            choices = product(pattern.tense.shares, MOODS.shares, pattern.order.shares)
            for tense, (mood, negative), order in choices:
                if negative == ("not" in words):
                    yield Clause(subject, action, tense, mood, negative, time, order)


def _actions(frame: Frame, spans: set[str]) -> Iterator[Action]:
    if frame.verb != "be" and spans.isdisjoint(_forms(frame.verb)):
        return
    seconds: list[Action | None] = [None]
    if frame.then:
        seconds = [action for second in frame.then.shares for action in _actions(second, spans)]
    complements, listeners, languages, places = (_found(part, spans) for part in frame[1:5])
    for parts in product(complements, listeners, languages, places, seconds):
        yield Action(frame.verb, *parts, frame.gerund)


def _forms(verb: str) -> tuple[str, ...]:
    return verb, *english.VERBS.get(verb, ())


def _found(choices: Choices[Phrase], spans: set[str]) -> list[Phrase]:
    spelled = _by_spelling(choices)
    return [spelled[span] for span in sorted(spans) if span in spelled]


@cache
def _by_spelling(choices: Choices[Phrase]) -> dict[str, Phrase]:
    return {english.spell(phrase).lower(): phrase for phrase in choices.shares}
