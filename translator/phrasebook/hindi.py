"""Hindi: subject, object, verb. The verb agrees in person, number and gender.

In the past tense of a verb that takes an object, the subject is marked with "ne", and the verb
agrees with the object instead.
"""

from functools import cache

from translator.phrasebook import hindi_words as hi
from translator.phrasebook.clauses import (
    NOTHING,
    OBJECT_PRONOUNS,
    PEOPLE,
    ROLES,
    TEXTS,
    Action,
    Clause,
    Phrase,
)
from translator.phrasebook.hindi_words import FEMININE, FEMININE_PLURAL, MASCULINE, PLURAL
from translator.phrasebook.words import Word, inflect, phrase

SUFFIXES: set[str] = set()


def render(clause: Clause) -> list[Word]:
    action, tense = clause.action, clause.meant_tense
    before, verb, thing = _compound(action)
    takes_ne = tense == "past" and hi.VERBS[verb].takes_ne
    # "To me tea is pleasing": what is liked is the subject.
    marker = "ko" if action.verb == "like" else "ne" if takes_ne else ""
    agreeing = thing if marker else clause.subject.noun
    if verb == "be" and action.complement.noun in ("mother", "father") and agreeing != "I":
        agreeing = action.complement.noun  # with respect

    who = () if clause.mood == "command" else _noun_phrase(clause.subject, marker)
    middle = [*phrase(hi.WORDS[clause.time]), *_parts(action, clause)]
    introduced = clause.order == "there" or clause.subject.asks
    negation = hi.DO_NOT if clause.mood == "command" else hi.NOT
    if clause.mood == "command":
        roman, native = hi.VERBS[verb].command.split()
        ending = [Word(roman, native, f"please-{verb}")]
    else:
        ending = _verb("be" if (verb, tense) == ("come", "present") else verb, tense, agreeing)
    return [
        *([hi.ASKING] if clause.mood == "question" else []),
        *([*middle, *who] if introduced else [*who, *middle]),
        *before,
        *([negation] if clause.negative else []),
        *ending,
    ]


def _compound(action: Action) -> tuple[list[Word], str, str]:
    """The word that completes the verb ("do work"), the verb, and the noun that it acts on."""
    thing, heard = action.complement.noun, action.listener != NOTHING
    match action.verb:
        case "work":
            return [hi.WORK], "do", "work"
        case "like":
            return [hi.PLEASING], "come", thing
        case "speak" if heard and not thing:
            return [hi.TALK], "do", "talk"
        case "read" if heard:
            return [hi.BY_READING], "tell", thing
    return [], action.verb, thing


def _parts(action: Action, clause: Clause) -> list[Word]:
    """All that comes between the time and the verb."""
    words: list[Word] = []
    if action.then:
        before, verb, _ = _compound(action.then)
        words += [*_parts(action.then, clause), *before]
        if action.verb == "like":
            words.append(inflect(hi.VERBS[verb].stem, "na ना", f"to-{verb}"))
        else:
            words.append(inflect(hi.VERBS[verb].stem, "ne ने", f"to-{verb}"))
            words += phrase(hi.POSTPOSITIONS["ke liye"])
    where = {"here": "", "there": "", "where": "", "home": "par", "work": "par"}
    for part, marker in [
        (action.place, where.get(action.place.noun, "mein")),
        (action.listener, "se" if action.verb == "speak" else "ko"),
        (action.language, "mein"),
    ]:
        if part != NOTHING:
            words += _noun_phrase(part, marker, clause.owner)
    return words + _complement(action, clause)


def _complement(action: Action, clause: Clause) -> list[Word]:
    complement, subject = action.complement, clause.subject.noun
    if complement == NOTHING:
        return []
    if action.verb == "go":
        noun = complement.noun
        marker = "ke paas" if noun in PEOPLE else "par" if noun == "work" else ""
        return [*_noun_phrase(complement, marker, clause.owner, oblique=True)]
    if action.verb != "be":
        return [*_noun_phrase(complement, "", clause.owner)]
    if not complement.noun:
        return _adjective(complement.adjective, subject, _agreement(subject))
    follows = complement.noun in ROLES or (subject, complement.noun) == ("you", "brother")
    return [*_noun_phrase(complement, said_of=subject if follows else "")]


@cache
def _noun_phrase(
    part: Phrase, marker: str = "", owner: str = "", oblique: bool = False, said_of: str = ""
) -> tuple[Word, ...]:
    """`owner` is the subject's possessive. A role takes the gender of the one it is `said_of`."""
    noun = OBJECT_PRONOUNS.get(part.noun, part.noun)
    if noun in hi.PRONOUNS:
        return tuple(phrase(getattr(hi.PRONOUNS[noun], marker or "plain")))
    entry, agreement = hi.WORDS[noun], _agreement(said_of or noun)
    if agreement in (FEMININE, FEMININE_PLURAL):
        entry = hi.FEMININE_ROLES.get(noun, entry)
    if marker or oblique:
        entry = hi.OBLIQUE.get(noun, entry)
        agreement = PLURAL if agreement == MASCULINE else agreement
    words: list[Word] = []
    if part.determiner == "what":
        words += [hi.WHICH, *_adjective("(which)", noun, agreement)]
    elif part.determiner in hi.ADJECTIVES:
        words += _adjective("own" if part.determiner == owner else part.determiner, noun, agreement)
    if noun == "here" and part.site:
        return *phrase(entry), *_noun_phrase(Phrase(part.site), "mein")
    if kind := part.kind or part.site:
        words += [*phrase(hi.OBLIQUE.get(kind, hi.WORDS[kind])), *_adjective("of", noun, agreement)]
    words += _adjective(part.adjective, noun, agreement)
    return *words, *phrase(entry), *phrase(hi.POSTPOSITIONS[marker])


def _adjective(adjective: str, noun: str, agreement: int) -> list[Word]:
    if adjective in hi.ADJECTIVES:
        return [inflect(hi.ADJECTIVES[adjective], hi.AGREEING[agreement], adjective)]
    if noun in TEXTS and adjective in hi.OF_TEXTS:
        return [*phrase(hi.OF_TEXTS[adjective])]
    return [*phrase(hi.WORDS[adjective])]


def _agreement(noun: str) -> int:
    return hi.AGREEMENTS.get(OBJECT_PRONOUNS.get(noun, noun), MASCULINE)


def _verb(meaning: str, tense: str, agreeing: str) -> list[Word]:
    agreement, first_person = _agreement(agreeing), agreeing in ("I", "me")
    be = hi.AM if first_person else hi.IS if agreement in (MASCULINE, FEMININE) else hi.ARE
    if meaning == "be":
        return [be]
    verb = hi.VERBS[meaning]
    if tense == "present":
        return [inflect(verb.stem, hi.HABITUAL[agreement], meaning), be]
    if tense == "continuous":
        roman, native = verb.stem.split()
        return [Word(roman, native, meaning), inflect("rah रह", hi.AGREEING[agreement], "-ing"), be]
    if tense == "future":
        endings = hi.FUTURE_AFTER_VOWEL if verb.future_stem.split()[0][-1] in "ai" else hi.FUTURE
        ending = endings[-1 if first_person else agreement]
        return [inflect(verb.future_stem, ending, f"will-{meaning}")]
    romans, natives, gloss = verb.past.split("|")
    return [Word(romans.split()[agreement], natives.split()[agreement], gloss)]
