"""Telugu: subject, object, verb. The verb's ending carries person, number, gender and negation."""

from functools import cache

from translator.phrasebook import telugu_words as te
from translator.phrasebook.clauses import (
    FAMILY,
    NOTHING,
    OBJECT_PRONOUNS,
    PEOPLE,
    TEXTS,
    Action,
    Clause,
    Phrase,
)
from translator.phrasebook.telugu_words import HE, PLURAL, SHE, SPEAKER, THINGS
from translator.phrasebook.words import Word, inflect, phrase

# Words of their own in the romanised text, but joined to the word before in Telugu script.
SUFFIXES = {word.roman for word in (te.IN, te.THAT_IS_IN, te.TO, te.WITH)}


def render(clause: Clause) -> list[Word]:
    case = "dative" if clause.action.verb == "like" or _is_good_at(clause.action) else "plain"
    who = () if clause.mood == "command" else _noun_phrase(clause.subject, case)
    middle = [*phrase(te.WORDS[clause.time]), *_parts(clause.action, clause.owner)]
    if clause.tense == "present" and clause.action.verb == "like":
        middle += [te.AS_FOR] if clause.action.complement.noun in PEOPLE else []
    introduced = clause.order == "there" or clause.subject.asks
    words = [*middle, *who] if introduced else [*who, *middle]
    words += _being(clause) if clause.action.verb == "be" else _doing(clause)
    return [*words[:-1], _asking(words[-1])] if clause.mood == "question" else words


def _asking(word: Word) -> Word:
    """A yes-or-no question ends in "aa", which takes the place of a final vowel."""
    if word.roman.endswith("m"):
        return Word(word.roman + "aa", word.native[:-1] + "మా", word.gloss + "?")
    native = word.native if word.roman.endswith("a") else word.native[:-1]  # "a" has no sign
    return Word(word.roman[:-1] + "aa", native + "ా", word.gloss + "?")


def _parts(action: Action, owner: str) -> list[Word]:
    """All that comes between the time and the verb, but for what someone is said to be."""
    words: list[Word] = []
    if then := action.then:
        meaning = _meaning(then)
        ending = ("adam డం", "{}-ing") if action.verb == "like" else ("adaaniki డానికి", "to-{}")
        verb = inflect(te.VERBS[meaning].negative_stem, ending[0], ending[1].format(meaning))
        words += [*_parts(then, owner), verb]
    if action.place != NOTHING:
        words += _location(action.place, owner)
    if action.listener != NOTHING:
        marker = te.WITH if action.verb == "speak" else te.FOR
        words += [*_noun_phrase(action.listener, "oblique", owner), marker]
    if _is_good_at(action):
        words += phrase(te.WORDS[action.language.noun])
    elif action.language != NOTHING:
        words += _location(action.language, owner)
    if action.verb == "work":
        words.append(te.WORK)
    elif action.complement != NOTHING and action.verb == "go":
        words += _destination(action.complement, owner)
    elif action.complement != NOTHING and action.verb != "be":
        words += _noun_phrase(action.complement, "plain", owner)
    return words


def _is_good_at(action: Action) -> bool:
    """To be good at a language is for it to "come well" to one."""
    return action.verb == "be" and NOTHING not in (action.complement, action.language)


def _location(place: Phrase, owner: str) -> list[Word]:
    if place.noun == "home":
        return [*_before_the_noun(place, owner), te.AT_HOME]
    if place.noun == "here" and place.site:
        return [*phrase(te.WORDS["here"]), *_location(Phrase(place.site), owner)]
    adverb = place.noun in ("here", "there", "where")
    return [*_noun_phrase(place, "oblique", owner), *([] if adverb else [te.IN])]


def _destination(place: Phrase, owner: str) -> list[Word]:
    if place.noun in te.DESTINATIONS:
        return [*_before_the_noun(place, owner), *phrase(te.DESTINATIONS[place.noun])]
    return [*_noun_phrase(place, "oblique", owner), te.TOWARDS if place.noun in PEOPLE else te.TO]


@cache
def _noun_phrase(part: Phrase, case: str, owner: str = "") -> tuple[Word, ...]:
    noun = OBJECT_PRONOUNS.get(part.noun, part.noun)
    if noun in te.PEOPLE:
        entry = getattr(te.PEOPLE[noun], case) or te.PEOPLE[noun].plain
    else:
        entry = te.OBLIQUE.get(noun, te.WORDS[noun]) if case == "oblique" else te.WORDS[noun]
    return *_before_the_noun(part, owner), *phrase(entry)


def _before_the_noun(part: Phrase, owner: str = "") -> list[Word]:
    """`owner` is the subject's possessive."""
    determiner = {"a": "", "the": "", "what": "which"}.get(part.determiner, part.determiner)
    if determiner == "my" and part.noun in (*FAMILY, "children", "home", "school"):
        determiner = "our"  # a family and its places are "ours", not "mine"
    elif determiner == owner and owner in ("his", "her"):
        determiner = "own"
    words = [*phrase(te.WORDS[determiner])]
    if part.site in te.OF_A_SITE:
        words += phrase(te.OF_A_SITE[part.site])
    elif part.site:
        words += [*phrase(te.WORDS[part.site]), te.THAT_IS_IN]
    if part.adjective in ("", "good"):
        words += phrase(te.WORDS[part.adjective])
    elif part.noun in TEXTS:
        words.append(te.OF_TEXTS[part.adjective][1])
    else:
        words += [*phrase(te.WORDS[part.adjective]), te.WHO_IS]
    return [*words, *phrase(te.KINDS.get(part.kind, te.WORDS[part.kind]))]


def _agreement(noun: str) -> int:
    noun = OBJECT_PRONOUNS.get(noun, noun)
    if noun in te.PEOPLE:
        return te.PEOPLE[noun].agreement
    return THINGS if noun in te.PLURAL_THINGS else SHE


def _being(clause: Clause) -> list[Word]:
    """What the subject is said to be. A state or a place needs a verb, and a noun needs none."""
    subject, complement = clause.subject.noun, clause.action.complement
    agreement, state = _agreement(subject), complement.adjective
    denial = [te.NOT] if clause.negative else []
    if complement.noun:
        return [*_before_the_noun(complement), *_role(complement.noun, subject), *denial]
    if _is_good_at(clause.action):
        return [te.WELL, te.DOES_NOT_COME if clause.negative else te.COMES]
    if state == "good" and subject in PEOPLE:
        stem, endings = te.GOOD_ONE
        return [inflect(stem, endings[agreement], f"good-one({te.PERSONS[agreement]})"), *denial]
    be = (te.BE_NOT if clause.negative else te.BE)[agreement]
    if state == "good":
        return [te.WELL, be]
    if subject in TEXTS and state in te.OF_TEXTS:
        return [te.OF_TEXTS[state][0], be]
    return [*phrase(te.WORDS[state]), be]


def _role(noun: str, subject: str) -> list[Word]:
    agreement, role = _agreement(subject), noun.removesuffix("s")
    if noun == "what":
        return [te.WHAT_IS]
    if role not in te.NOUNS:
        if agreement == SPEAKER:
            return [*phrase(te.RELATIVE_SPEAKING[noun])]
        return [*_noun_phrase(Phrase(noun), "plain")]
    stem, endings = te.NOUNS[role]
    if agreement == PLURAL and noun == role:  # one person, spoken of with respect
        agreement = PLURAL if endings is te.HUMAN and subject == "you" else HE
    if agreement == SHE and endings[SHE] == endings[HE]:
        agreement = HE
    return [inflect(stem, endings[agreement], te.NOUN_GLOSSES[agreement].format(role))]


def _meaning(action: Action) -> str:
    return {"work": "do", "like": "please"}.get(action.verb, action.verb)


def _doing(clause: Clause) -> list[Word]:
    action, tense = clause.action, clause.meant_tense
    if (action.verb, tense) == ("like", "present"):
        return [te.LIKING, te.BE_NOT[SHE]] if clause.negative else [te.LIKING]
    meaning = _meaning(action)
    verb = te.VERBS[meaning]
    # "To me tea pleased": what was liked is the subject.
    agreement = _agreement((action.complement if action.verb == "like" else clause.subject).noun)
    person = f"({te.PERSONS[agreement]})"
    match "command" if clause.mood == "command" else tense, clause.negative:
        case "command", False:
            return [inflect(verb.negative_stem, "andi ండి", f"please-{meaning}")]
        case "command", True:
            return [inflect(verb.negative_stem, "akandi కండి", f"please-do-not-{meaning}")]
        case "continuous", False:
            return [inflect(verb.present_stem, te.CONTINUOUS[agreement], f"{meaning}-ing{person}")]
        case "continuous", True:
            return [inflect(verb.negative_stem, "adam డం", f"{meaning}-ing"), te.BE_NOT[SHE]]
        case "past", False if agreement == SHE:
            roman, native = verb.she_did.split()
            return [Word(roman, native, verb.past_gloss + person)]
        case "past", False:
            return [inflect(verb.past_stem, te.PERSONAL[agreement], verb.past_gloss + person)]
        case "past", True:
            return [inflect(verb.negative_stem, "aledhu లేదు", f"did-not-{meaning}")]
        case _, True:  # one form serves for habits and for the future
            return [inflect(verb.negative_stem, te.NEGATIVE[agreement], f"not-{meaning}{person}")]
        case _:
            return [inflect(verb.present_stem, te.PERSONAL[agreement], meaning + person)]
