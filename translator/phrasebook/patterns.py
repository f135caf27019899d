"""Everything that the phrasebook can say: each verb, with what may stand around it."""

from random import Random
from typing import Any, NamedTuple

from translator.phrasebook import noun_phrases as nouns
from translator.phrasebook.choices import Choices, after, mix, phrases
from translator.phrasebook.clauses import (
    FAMILY,
    GROUPS,
    NOTHING,
    PEOPLE,
    PRONOUNS,
    TONGUES,
    Action,
    Clause,
    Phrase,
    pronoun,
)
from translator.phrasebook.noun_phrases import NONE, WHAT, WHERE, adjectives, maybe


class Frame(NamedTuple):
    """The choices for each part of an `Action`."""

    verb: str
    complement: Choices[Phrase] = NONE
    listener: Choices[Phrase] = NONE
    language: Choices[Phrase] = NONE
    place: Choices[Phrase] = NONE
    then: "Choices[Frame] | None" = None
    gerund: bool = False


YOU = Phrase("you")
PRESENT = Choices({"present": 1})
TENSES = Choices({"present": 6, "continuous": 5, "past": 5, "future": 4, "going to": 1})
MOODS = Choices(
    {
        ("statement", False): 48,
        ("statement", True): 20,
        ("question", False): 24,
        ("question", True): 3,
        ("command", False): 3,
        ("command", True): 1.5,
    }
)
TIMES = {
    "present": ["every day", "now", "today", "tomorrow"],
    "continuous": ["every day", "now", "today", "tomorrow"],
    "past": ["every day", "yesterday", "today"],
    "future": ["every day", "now", "today", "tomorrow"],
    "going to": ["every day", "now", "today", "tomorrow"],
}
ANY_TIME = Choices({"": 16, "every day": 2, "now": 2, "today": 1, "tomorrow": 2, "yesterday": 5})
SELDOM = Choices({"": 20, "every day": 1, "now": 2, "today": 1, "tomorrow": 0.5})
HABIT = Choices({"": 20, "every day": 2, "now": 1})
NO_TIME = Choices({"": 1})
ORDERS = Choices({"": 8, "time": 2, "not": 8})


class Pattern(NamedTuple):
    frame: Frame
    subject: Choices[Phrase] = nouns.SUBJECTS
    tense: Choices[str] = TENSES
    time: Choices[str] = ANY_TIME
    order: Choices[str] = ORDERS


def _or(choices: Choices[Phrase], question_word: Choices[Phrase]) -> Choices[Phrase]:
    return mix((8, choices), (1, question_word))


def _be(subject: Choices[Phrase], **parts: Any) -> Pattern:
    return Pattern(Frame("be", **parts), subject, PRESENT, SELDOM)


_PLACE = _or(nouns.LOCATION, WHERE)
_ASIDE = maybe(0.14, mix((3, nouns.LOCATION), (1, WHERE)))
_TO_SOMEONE = after("to", nouns.OTHERS)
_ACTIONS = {
    Frame("live", place=_PLACE): 8,
    Frame("work", place=maybe(0.85, _PLACE)): 7,
    Frame("go", maybe(0.95, _or(nouns.DESTINATION, WHERE))): 10,
    Frame("go", after("to", phrases(["school", "work"])), place=_PLACE): 0.7,
    Frame("eat", maybe(0.9, _or(nouns.FOOD, WHAT)), place=_ASIDE): 8,
    Frame("drink", maybe(0.95, _or(nouns.DRINK, WHAT)), place=_ASIDE): 8,
    Frame(
        "read",
        maybe(0.9, mix((16, nouns.TEXT), (1.5, nouns.TONGUE), (2, WHAT), (1, nouns.WHAT_TEXT))),
        language=maybe(0.08, nouns.IN_A_TONGUE),
        place=mix((20, _ASIDE), (1, nouns.IN_A_TEXT)),
    ): 8,
    Frame("read", maybe(0.85, nouns.TEXT), _TO_SOMEONE, place=maybe(0.08, nouns.LOCATION)): 2,
    Frame("read", nouns.TEXT, nouns.OTHERS): 0.6,
    Frame("speak", maybe(0.95, _or(nouns.TONGUE, WHAT)), maybe(0.15, _TO_SOMEONE), place=_ASIDE): 5,
    Frame("speak", NONE, _TO_SOMEONE, maybe(0.3, nouns.IN_A_TONGUE), _ASIDE): 3,
    Frame("speak", language=nouns.IN_A_TONGUE, place=_ASIDE): 0.8,
    Frame("do", mix((1, WHAT), (1, nouns.WORK)), place=maybe(0.2, nouns.LOCATION)): 2,
}
_SECOND = Choices(_ACTIONS)
_GERUND = Choices({frame._replace(gerund=True): weight for frame, weight in _ACTIONS.items()})
_PURPOSE = Choices(
    {
        Frame("work"): 2,
        Frame("eat", maybe(0.6, nouns.FOOD)): 1,
        Frame("drink", nouns.DRINK): 1,
        Frame("read", maybe(0.5, nouns.TEXT)): 1,
        Frame("speak", listener=_TO_SOMEONE): 0.5,
    }
)
_SOMEWHERE = maybe(0.15, nouns.LOCATION)
_STATES = adjectives("happy", "sad", "busy", "ready", "good")
_DAY = phrases(["day"], {"a": 1}, dict.fromkeys(["good", "happy", "sad", "busy"], 1))
_NOT_NOW = Choices({"past": 3, "future": 2})
_ONCE = Choices({"": 12, "yesterday": 1, "today": 0.5})
_THIRD_PERSON = mix((3, nouns.NAMED_PEOPLE), (1, phrases(["him", "her", "them"])))
_AT_A_TONGUE = mix((2, after("at", phrases(TONGUES))), (1, nouns.IN_A_TONGUE))
_PREPARED = mix((2, nouns.FOOD), (2, nouns.DRINK), (1, nouns.TEXT), (1, nouns.WORK))
_EITHER_FORM = mix((1, _SECOND), (2, _GERUND))
_THERE_IS = Choices({"there": 1})
_ANYTHING = mix((3, nouns.THING), (1, nouns.NAMED_PEOPLE))
_INSIDE = mix((1, nouns.IN_A_DRINK), (1, nouns.IN_A_TEXT))
_MIXED = mix((1, phrases(["water", "milk", "fish"])), (0.3, phrases(["fish"], {"a": 1, "the": 1})))

PATTERNS = Choices(
    {
        **{Pattern(frame): weight for frame, weight in _ACTIONS.items()},
        Pattern(Frame("go", nouns.DESTINATION, then=_PURPOSE)): 1.2,
        Pattern(Frame("like", _or(nouns.THING, WHAT)), tense=PRESENT, time=HABIT): 5,
        Pattern(Frame("like", nouns.LOCAL_FARE), tense=PRESENT, time=NO_TIME): 0.4,
        Pattern(Frame("like", nouns.OTHERS), tense=PRESENT, time=NO_TIME): 2.5,
        Pattern(Frame("like", _MIXED, place=nouns.IN_A_DRINK), tense=PRESENT, time=NO_TIME): 0.2,
        Pattern(Frame("like", _or(nouns.THING, WHAT)), tense=_NOT_NOW, time=_ONCE): 3,
        Pattern(Frame("like", _THIRD_PERSON), tense=_NOT_NOW, time=NO_TIME): 1,
        Pattern(Frame("like", then=_EITHER_FORM), tense=_NOT_NOW, time=NO_TIME): 0.5,
        Pattern(Frame("like", then=_SECOND), tense=PRESENT, time=HABIT): 3,
        Pattern(Frame("like", then=_GERUND), tense=PRESENT, time=HABIT): 2,
        _be(nouns.SUBJECTS, complement=nouns.JOBS, place=_SOMEWHERE): 16,
        _be(phrases(["I", "you", "he", "she", "they"]), complement=nouns.RELATIVES): 5,
        _be(nouns.SUBJECTS, complement=_STATES, place=_SOMEWHERE): 5,
        _be(nouns.SUBJECTS, complement=adjectives("good"), language=_AT_A_TONGUE): 0.6,
        _be(nouns.SUBJECTS, complement=adjectives("ready"), then=_SECOND): 1.5,
        _be(nouns.SUBJECTS, place=mix((8, _PLACE), (1, WHERE), (1, phrases(["home"])))): 4,
        _be(nouns.THING, complement=adjectives("good"), place=_SOMEWHERE): 2.5,
        _be(_PREPARED, complement=adjectives("ready")): 1,
        _be(nouns.LOCAL_FARE, complement=adjectives("good")): 0.4,
        _be(nouns.SUBJECTS, place=phrases(["here", "there"]), then=_PURPOSE): 0.4,
        _be(nouns.TEXT, complement=adjectives("happy", "sad")): 0.5,
        _be(nouns.SITE, complement=adjectives("busy")): 0.3,
        _be(nouns.THING, place=mix((2, nouns.LOCATION), (1, WHERE))): 3,
        _be(nouns.TEXT, language=nouns.IN_A_TONGUE): 0.5,
        _be(nouns.TEXT, place=nouns.IN_A_TEXT): 0.2,
        _be(_MIXED, place=nouns.IN_A_DRINK): 0.2,
        _be(nouns.TOWN, complement=nouns.HOME): 0.4,
        _be(mix((1, nouns.WORK), (1, nouns.TEXT)), complement=WHAT): 0.15,
        Pattern(Frame("be", _DAY), phrases(["today", "tomorrow"]), PRESENT, NO_TIME): 0.4,
        _be(_ANYTHING, place=maybe(0.85, nouns.LOCATION))._replace(order=_THERE_IS): 2,
        _be(_MIXED, place=nouns.IN_A_DRINK)._replace(order=_THERE_IS): 0.3,
        _be(nouns.TEXT, place=nouns.IN_A_TEXT)._replace(order=_THERE_IS): 0.3,
        _be(WHAT, place=mix((1, nouns.LOCATION), (2, _INSIDE))): 0.3,
        Pattern(
            Frame("be", place=phrases(["here"])), _ANYTHING, PRESENT, NO_TIME, Choices({"here": 1})
        ): 0.5,
    }
)


def draw(rng: Random) -> Clause:
    """A clause at random. A choice that does not suit the others gives way to the plainest one."""
    while True:
        pattern = PATTERNS.draw(rng)
        subject, action = pattern.subject.draw(rng), _draw_action(pattern.frame, rng)
        tense, time = pattern.tense.draw(rng), pattern.time.draw(rng)
        order, (mood, negative) = pattern.order.draw(rng), MOODS.draw(rng)
        if order == "here" or _asks(subject, action):
            mood, negative = "statement", False
        elif _is_said_to_you(mood, negative) and YOU in pattern.subject:
            subject, tense = YOU, "present" if mood == "command" else tense
        time = time if time in TIMES[tense] else ""
        order = order if _suits(order, mood, negative, time) else ""
        clause = Clause(subject, action, tense, mood, negative, time, order)
        if is_sensible(clause):
            return clause


def _draw_action(frame: Frame, rng: Random) -> Action:
    parts = [NOTHING if choices is NONE else choices.draw(rng) for choices in frame[1:5]]
    then = _draw_action(frame.then.draw(rng), rng) if frame.then else None
    return Action(frame.verb, parts[0], parts[1], parts[2], parts[3], then, frame.gerund)


def is_sensible(clause: Clause) -> bool:
    """Whether parts that a pattern allows one by one can also stand together."""
    subject, action, tense, mood, negative, time, order = clause
    if _is_said_to_you(mood, negative) and subject != YOU:
        return False
    if mood == "command" and (tense != "present" or action.verb in ("be", "like")):
        return False
    if (action.verb, tense, mood, negative) == ("like", "future", "question", True):
        return False
    asked = _asks(subject, action)
    if asked > 1 or (asked and (mood != "statement" or negative or order)):
        return False
    return (
        (not time or time in TIMES[tense])
        and _suits(order, mood, negative, time)
        and not _reads_as_another(clause)
        and not _is_reflexive(clause)
        and (action.verb != "be" or action.complement.noun not in PEOPLE or _role_fits(clause))
    )


def _is_said_to_you(mood: str, negative: bool) -> bool:
    """Commands, and questions such as "Don't you...?"."""
    return mood == "command" or (mood == "question" and negative)


def _asks(subject: Phrase, action: Action) -> int:
    """How many question words there are."""
    return subject.asks + len([part for part in action.phrases() if part.asks])


def _suits(order: str, mood: str, negative: bool, time: str) -> bool:
    match order:
        case "time":
            return bool(time) and mood == "statement"
        case "not":
            return mood == "question" and negative
        case "here":
            return mood == "statement" and not negative
    return True


def _reads_as_another(clause: Clause) -> bool:
    """Some English could be two clauses. The phrasebook has only one of them."""
    action = clause.action
    if action.verb == "read" and clause.mood == "statement" and not clause.negative:
        # "I read a book" is the past only with "yesterday" or "today".
        if pronoun(clause.subject) in ("he", "she") or _asks(clause.subject, action):
            return False
        return clause.tense == ("present" if clause.time in ("yesterday", "today") else "past")
    # "I am going to work" is a journey, and "I am going to work in Pune" is a plan.
    if (action.verb, clause.tense, action.complement.noun) == ("go", "continuous", "work"):
        return action.place != NOTHING
    return (action.verb, clause.tense, action.place) == ("work", "going to", NOTHING)


def _is_reflexive(clause: Clause) -> bool:
    """Whether it would need "myself", as "I like me" does."""
    same = {"I": ("me", "us"), "we": ("me", "us"), "you": ("you",)}.get(clause.subject.noun, ())
    return bool(same) and any(part.noun in same for part in clause.action.phrases())


def _role_fits(clause: Clause) -> bool:
    """No "She is my brother", "We are a doctor" or "I am my friend"."""
    who, role = pronoun(clause.subject), clause.action.complement
    own = {"I": ("my", "our"), "we": ("my", "our"), "you": ("your",)}.get(who, ())
    if role.determiner in own:
        return False
    if role.noun in FAMILY and who in ("he", "she"):
        return pronoun(role) == who
    if clause.subject.noun not in PRONOUNS and role.noun == clause.subject.noun:
        return bool(role.adjective or role.kind)
    return who == "you" or (role.noun in GROUPS) == (who in ("we", "they"))
