"""The noun phrases that can fill each part of a sentence. The numbers say how often."""

from translator.phrasebook.choices import Choices, after, mix, phrases
from translator.phrasebook.clauses import (
    DRINKS,
    FAMILY,
    FOODS,
    FRUITS,
    NOTHING,
    OBJECT_PRONOUNS,
    PLACES,
    PRONOUNS,
    ROLES,
    TEXTS,
    TONGUES,
    Phrase,
)

_OWNED = {"my": 3.0, "your": 1.5, "his": 1, "her": 1, "our": 1, "their": 1}
_COUNTED = {"a": 10, "the": 6, **_OWNED}
_UNCOUNTED = {"": 24, "the": 6, **_OWNED}
_GOOD = {"": 8, "good": 1}
_OF_PEOPLE = {"": 40, "good": 2, "happy": 0.5, "sad": 0.5, "busy": 0.5}
_OF_ROLES = {"": 12, "good": 5, "happy": 0.7, "sad": 0.3, "busy": 0.7}
_OF_TEXTS = {"": 16, "good": 2, "happy": 0.6, "sad": 1}
_IN_A_TONGUE = {"": 20, **dict.fromkeys(TONGUES, 1)}
_TAUGHT = {**_IN_A_TONGUE, "school": 1}


def _people(one: dict[str, float], many: dict[str, float], adjectives: dict) -> Choices[Phrase]:
    """Friends, teachers, students and doctors, with the determiners for one and for many."""
    kinds = {"friend": {"": 20, "school": 1}, "teacher": _TAUGHT, "student": _TAUGHT}
    singular = [(3, phrases([role], one, adjectives, kinds.get(role))) for role in ROLES]
    plural = [(2, phrases([f"{role}s"], many, adjectives, kinds.get(role))) for role in ROLES]
    return mix(*singular, *plural)


def maybe(share: float, choices: Choices[Phrase]) -> Choices[Phrase]:
    """These choices for this share of the time, and otherwise nothing."""
    return mix((1 - share, NONE), (share, choices))


def adjectives(*words: str) -> Choices[Phrase]:
    return Choices({Phrase(adjective=word): 1 for word in words})


NONE = Choices({NOTHING: 1})
WHAT, WHERE = phrases(["what"]), phrases(["where"])

NAMED_PEOPLE = mix(
    (5, phrases(FAMILY, {**_OWNED, "my": 6, "the": 0.5, "": 0.5})),
    (5, _people({**_OWNED, "the": 6, "a": 1}, {**_OWNED, "the": 6, "": 2}, _OF_PEOPLE)),
    (1.5, phrases(["children"], {**_OWNED, "the": 10, "": 2}, _OF_PEOPLE, {"": 20, "school": 1})),
)
SUBJECTS = mix((3, phrases(PRONOUNS)), (2, NAMED_PEOPLE))
OTHERS = mix((1, phrases(OBJECT_PRONOUNS)), (2, NAMED_PEOPLE))
JOBS = _people({**_OWNED, "a": 14, "the": 1}, {**_OWNED, "": 14, "the": 1}, _OF_ROLES)
RELATIVES = mix(
    (4, phrases(FAMILY, {**_OWNED, "a": 1}, _GOOD)),
    (2, phrases(["children"], {**_OWNED, "": 3}, _OF_ROLES)),
)

FOOD = mix(
    (1, phrases(FOODS, {**_UNCOUNTED, "a": 1}, _GOOD)),
    (1, phrases(FRUITS, {**_COUNTED, "a": 20, "": 3}, _GOOD)),
)
DRINK = mix(
    (10, phrases(DRINKS, {**_UNCOUNTED, "a": 1}, _GOOD)),
    (1.5, phrases(["juice"], _UNCOUNTED, _GOOD, dict.fromkeys(FRUITS, 1))),
)
TEXT = mix(
    (20, phrases(TEXTS, _COUNTED, _OF_TEXTS, _IN_A_TONGUE)),
    (0.5, phrases(["book"], _COUNTED, kinds={"school": 1})),
)
WHAT_TEXT = phrases(TEXTS, {"what": 1})
TONGUE = phrases(TONGUES, adjectives=_GOOD)
WORK = phrases(["work"], {**_OWNED, "the": 2}, _GOOD, {"": 8, "school": 1})
SCHOOL = phrases(["school"], {**_COUNTED, "": 4}, _GOOD)
HOME = phrases(["home"], _OWNED)
TOWN = phrases(PLACES)
SITE = mix((4, TOWN), (2, SCHOOL), (1, HOME))
THING = mix(
    (5, FOOD),
    (5, DRINK),
    (5, TEXT),
    (2, phrases(TONGUES, {**_OWNED, "": 12})),
    (1, mix((4, WORK), (1, phrases(["work"])))),
    (5, SITE),
)

_HERE_OR_THERE = phrases(["here", "there"])
_SCHOOL_IN_A_TOWN = Choices({Phrase("school", "a", site=town): 1 for town in PLACES})
_SCHOOLS = mix((3, phrases(["school"])), (4, SCHOOL), (1, _SCHOOL_IN_A_TOWN))
LOCATION = mix(
    (10, after("in", TOWN)),
    (4, _HERE_OR_THERE),
    (0.4, Choices({Phrase("here", site=town): 1 for town in PLACES})),
    (2, after("in", _SCHOOLS)),
    (1.5, after("at", _SCHOOLS)),
    (2, after("at", phrases(["home"]))),
    (0.6, after("at", phrases(["work"]))),
    (0.4, after("at", HOME)),
    (0.4, after("in", HOME)),
)
DESTINATION = mix(
    (8, after("to", TOWN)),
    (1.5, _HERE_OR_THERE),
    (2, phrases(["home"])),
    (2, after("to", phrases(["school"]))),
    (1, after("to", SCHOOL)),
    (1.5, after("to", phrases(["work"]))),
    (0.7, after("to", HOME)),
    (1.5, after("to", NAMED_PEOPLE)),
)
LOCAL_FARE = Choices(
    {
        Phrase(noun, "the", site=site): 1 if site in PLACES else 4
        for noun in [*DRINKS, *FOODS, "school"]
        for site in ["here", "there", *PLACES]
    }
)
IN_A_TONGUE = after("in", phrases(TONGUES))
IN_A_DRINK = after("in", phrases(DRINKS, {**_OWNED, "the": 8, "": 2}))
IN_A_TEXT = after("in", phrases(TEXTS, _COUNTED))
