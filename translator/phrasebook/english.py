"""English: subject, verb, object. A question moves a helping verb to the front."""

import re
import unicodedata
from functools import cache

from translator.phrasebook.clauses import NOTHING, PLACES, Action, Clause, Phrase, pronoun

VERBS = {
    "live": ("lives", "living", "lived"),
    "work": ("works", "working", "worked"),
    "go": ("goes", "going", "went"),
    "eat": ("eats", "eating", "ate"),
    "drink": ("drinks", "drinking", "drank"),
    "read": ("reads", "reading", "read"),
    "speak": ("speaks", "speaking", "spoke"),
    "like": ("likes", "liking", "liked"),
    "do": ("does", "doing", "did"),
}
CONTRACTIONS = {
    r"\bwon'?t\b": "will not",
    r"\b(do|does|did|is|are)n'?t\b": r"\1 not",
    r"\bi'?m\b": "i am",
    r"'re\b|(?<=\byou)re\b|(?<=\bthey)re\b": " are",
    r"'ll\b": " will",
    r"\b(he|she|where|what|here|there|mother|father|brother|sister|friend)'s\b": r"\1 is",
}


def render(clause: Clause) -> str:
    helper, verb, simple_verb = _verb_forms(clause)
    subject, rest = spell(clause.subject), after_the_verb(clause.action)
    asked = next((spell(p) for p in clause.action.phrases() if p.asks), "")
    negation = "not" if clause.negative else ""
    if clause.order == "there":
        subject, rest = "there", [subject, *rest]
    if clause.order == "here":
        words = [*rest, helper, subject]
    elif clause.mood == "command":
        words = ["do not" if clause.negative else "", verb, *rest]
    elif clause.order == "not":  # as "Don't you...?" is written out
        words = [helper, negation, subject, verb, *rest]
    elif asked or clause.mood == "question":
        words = [asked, helper, subject, negation, verb, *rest]
    elif simple_verb and not clause.negative:
        words = [subject, simple_verb, *rest]
    else:
        words = [subject, helper, negation, verb, *rest]
    words = [clause.time, *words] if clause.order == "time" else [*words, clause.time]
    text = " ".join(filter(None, words))
    mark = "?" if asked or clause.subject.asks or clause.mood == "question" else ""
    return text[0].upper() + text[1:] + mark


@cache
def spell(phrase: Phrase) -> str:
    words = " ".join(filter(None, [phrase.adjective, phrase.kind, phrase.noun]))
    determiner = "an" if phrase.determiner == "a" and words[0] in "aE" else phrase.determiner
    site = f"in {phrase.site}" if phrase.site in PLACES else phrase.site
    return " ".join(filter(None, [phrase.preposition, determiner, words, site]))


def after_the_verb(action: Action) -> list[str]:
    """The phrases in their order, but for one with a question word, which goes to the front."""
    objects = [action.complement, action.listener]
    if not action.listener.preposition:  # "read me a story"
        objects.reverse()
    parts = [*objects, action.language, action.place]
    words = [spell(part) for part in parts if part is not NOTHING and not part.asks]
    if then := action.then:
        words += [VERBS[then.verb][1] if then.gerund else f"to {then.verb}", *after_the_verb(then)]
    return words


def _verb_forms(clause: Clause) -> tuple[str, str, str]:
    """The helping verb, the verb after it, and the form that needs no helper, if there is one."""
    who, verb = pronoun(clause.subject), clause.action.verb
    singular = who in ("he", "she")
    be = "am" if who == "I" else "is" if singular else "are"
    if verb == "be":
        return be, "", ""
    with_s, with_ing, past = VERBS[verb]
    return {
        "present": ("does", verb, with_s) if singular else ("do", verb, verb),
        "continuous": (be, with_ing, ""),
        "past": ("did", verb, past),
        "future": ("will", verb, ""),
        "going to": (be, f"going to {verb}", ""),
    }[clause.tense]


def normalise(english_text: str) -> str:
    """What a phrasebook model reads: lower case, no punctuation, contractions written out.

    "We're friends!" becomes "we are friends". Word order alone marks a question.
    """
    text = re.sub("[’‘`´ʼ]", "'", english_text)
    text = unicodedata.normalize("NFKC", text).casefold()
    for short, full in CONTRACTIONS.items():
        text = re.sub(short, full, text)
    kept = (" " if unicodedata.category(c)[0] in "PC" and c != "'" else c for c in text)
    return " ".join(filter(None, (word.strip("'") for word in "".join(kept).split())))
