"""What a sentence says, before it is put into any language."""

from typing import NamedTuple

PRONOUNS = ["I", "you", "he", "she", "we", "they"]
OBJECT_PRONOUNS = dict(zip(["me", "you", "him", "her", "us", "them"], PRONOUNS, strict=True))
OWNERS = dict(zip(PRONOUNS, ["my", "your", "his", "her", "our", "their"], strict=True))

FAMILY = ["mother", "father", "brother", "sister"]
ROLES = ["friend", "teacher", "student", "doctor"]
GROUPS = ["friends", "teachers", "students", "doctors", "children"]
PEOPLE = {*PRONOUNS, *OBJECT_PRONOUNS, *FAMILY, *ROLES, *GROUPS}

PLACES = ["Chennai", "Delhi", "Mumbai", "Hyderabad", "Pune", "India"]
DRINKS = ["water", "tea", "coffee", "milk", "juice"]
FOODS = ["rice", "bread", "fish"]
FRUITS = ["apple", "mango", "banana"]
TEXTS = ["book", "letter", "story", "newspaper", "poem"]
TONGUES = ["Hindi", "Telugu", "English", "Tamil"]


class Phrase(NamedTuple):
    """Such as "to my good Hindi teacher". In "She is happy" there is an adjective alone."""

    noun: str = ""
    determiner: str = ""
    adjective: str = ""
    kind: str = ""  # a noun before the noun: "mango juice"
    preposition: str = ""
    site: str = ""  # "a school in Pune", "the tea here"

    @property
    def asks(self) -> bool:
        return self.noun in ("what", "where") or self.determiner == "what"


NOTHING = Phrase()


class Action(NamedTuple):
    """A verb, with all that follows it but the time."""

    verb: str
    complement: Phrase = NOTHING  # an object, a destination, a role or a state
    listener: Phrase = NOTHING
    language: Phrase = NOTHING
    place: Phrase = NOTHING
    then: "Action | None" = None  # the second verb of "like to read" or "ready to go"
    gerund: bool = False  # "like reading"

    def phrases(self) -> list[Phrase]:
        """Those that are there, the second verb's too."""
        parts = self.complement, self.listener, self.language, self.place
        own = [part for part in parts if part is not NOTHING]
        return own + self.then.phrases() if self.then else own


class Clause(NamedTuple):
    subject: Phrase
    action: Action
    tense: str = "present"  # or continuous, past, future, going to
    mood: str = "statement"  # or question, command. A "what" or "where" clause is a statement.
    negative: bool = False
    time: str = ""
    order: str = ""  # English may put first: the "time", "not", "there" (is) or "here" (is)

    @property
    def meant_tense(self) -> str:
        """English has three ways to the future: "will go", "is going to go", "goes tomorrow"."""
        planned = self.time in ("today", "tomorrow") and self.action.verb != "be"
        if self.tense == "going to" or (self.tense == "present" and planned):
            return "future"
        return self.tense

    @property
    def owner(self) -> str:
        """The word for the subject's own things: "her" in "My sister reads her book"."""
        return OWNERS[pronoun(self.subject)] if self.subject.noun in PEOPLE else ""


def pronoun(subject: Phrase) -> str:
    """The pronoun that a subject agrees like. One of unknown gender is taken for "he"."""
    if subject.noun in PRONOUNS:
        return subject.noun
    if subject.noun in GROUPS:
        return "they"
    return "she" if subject.noun in ("mother", "sister") else "he"
