"""Everything that the phrasebook can say, before it is put into any language."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

PRONOUNS = ["I", "you", "he", "she", "we", "they"]
PEOPLE = ["my mother", "my father", "my brother", "my sister", "my friend", "the children"]
PLURAL_SUBJECTS = {"we", "they", "the children"}

ROLES = ["friend", "teacher", "student", "doctor"]
OWNERS = ["my", "your", "his", "her", "our", "their"]
OWN = {"I": {"my", "our"}, "we": {"my", "our"}, "you": {"your"}}  # no "I am my friend"

PLACES = ["Chennai", "Delhi", "Mumbai", "Hyderabad", "Pune", "India"]
LOCATIONS = [*PLACES, "here", "there"]
DRINKS = ["water", "tea", "coffee", "milk", "juice"]
TONGUES = ["Hindi", "Telugu", "English", "Tamil"]
STATES = ["happy", "sad", "busy", "ready"]

# What may follow each verb; "" is nothing at all.
ACTIONS = {
    "live": LOCATIONS,
    "work": ["", *LOCATIONS],
    "go": [*PLACES, "there", "home", "school"],
    "eat": ["", "rice", "bread", "fish", "an apple", "a mango", "a banana"],
    "drink": ["", *DRINKS],
    "read": ["", "a book", "a letter", "a story", "a newspaper", "a poem"],
    "speak": TONGUES,
}
PRESENT_ONLY = {
    "be": [*LOCATIONS, *STATES],
    "like": [*PLACES, *DRINKS, *TONGUES, "rice", "bread", "fish"],
}
VERBS_OF_PLACE = {"be", "live", "work", "go"}

# Each tense, and the time that may be added to it.
TENSES = {"present": "every day", "continuous": "now", "past": "yesterday", "future": "tomorrow"}
MOODS = ["statement", "negative", "question"]
QUESTION_WORDS = {"where", "what"}


@dataclass(frozen=True)
class Clause:
    subject: str
    verb: str
    complement: str  # an object, a place, a state, a role, a question word or ""
    mood: str = "statement"  # a clause with a question word is built like a statement
    tense: str = "present"
    time: str = ""
    # These three describe a role: "my good friends".
    owner: str = ""
    good: bool = False
    plural: bool = False


def all_clauses() -> Iterator[Clause]:
    for subject in PRONOUNS + PEOPLE:
        yield from _roles(subject)
        for verb, complements in PRESENT_ONLY.items():
            yield from _with_verb(subject, verb, complements, "present", [""])
        for (verb, complements), (tense, time) in product(ACTIONS.items(), TENSES.items()):
            # Times multiply the pronouns' sentences, whose verb forms would otherwise be rare.
            times = ["", time] if subject in PRONOUNS and verb != "live" else [""]
            clauses = _with_verb(subject, verb, complements, tense, times)
            yield from (clause for clause in clauses if not _looks_like_the_present(clause))


def _looks_like_the_present(clause: Clause) -> bool:
    """In writing, "I read a book" could be either tense. Here it is always the present."""
    return (
        (clause.verb, clause.tense, clause.mood, clause.time) == ("read", "past", "statement", "")
        and clause.subject in {"I", "you", *PLURAL_SUBJECTS}
        and clause.complement not in QUESTION_WORDS
    )


def _with_verb(
    subject: str, verb: str, complements: list[str], tense: str, times: list[str]
) -> Iterator[Clause]:
    for time in times:
        for complement, mood in product(complements, MOODS):
            yield Clause(subject, verb, complement, mood, tense, time)
        question_word = "where" if verb in VERBS_OF_PLACE else "what"
        yield Clause(subject, verb, question_word, tense=tense, time=time)


def _roles(subject: str) -> Iterator[Clause]:
    roles, owners = ROLES, [owner for owner in OWNERS if owner not in OWN.get(subject, ())]
    if subject in PEOPLE:
        roles, owners = [role for role in ROLES if role not in subject], []
    numbers = [False, True] if subject == "you" else [subject in PLURAL_SUBJECTS]
    choices = product(roles, MOODS, ["", *owners], [False, True], numbers)
    for role, mood, owner, good, plural in choices:
        yield Clause(subject, "be", role, mood, owner=owner, good=good, plural=plural)
