"""English: subject, verb, object. A question moves a helping verb to the front."""

import re
import unicodedata

from translator.phrasebook.clauses import PLACES, PLURAL_SUBJECTS, QUESTION_WORDS, ROLES, Clause

VERBS = {
    "live": ("lives", "living", "lived"),
    "work": ("works", "working", "worked"),
    "go": ("goes", "going", "went"),
    "eat": ("eats", "eating", "ate"),
    "drink": ("drinks", "drinking", "drank"),
    "read": ("reads", "reading", "read"),
    "speak": ("speaks", "speaking", "spoke"),
    "like": ("likes", "liking", "liked"),
}
CONTRACTIONS = {
    r"\bwon'?t\b": "will not",
    r"\b(do|does|did|is|are)n'?t\b": r"\1 not",
    r"\bi'?m\b": "i am",
    r"'re\b|(?<=\byou)re\b|(?<=\bthey)re\b": " are",
    r"'ll\b": " will",
    r"\b(he|she|where|what|mother|father|brother|sister|friend)'s\b": r"\1 is",
}


def render(clause: Clause) -> str:
    helper, verb, simple_verb = _verb_forms(clause)
    subject, rest = clause.subject, [_complement(clause), clause.time]
    if clause.complement in QUESTION_WORDS:
        words, mark = [clause.complement, helper, subject, verb, clause.time], "?"
    elif clause.mood == "question":
        words, mark = [helper, subject, verb, *rest], "?"
    elif clause.mood == "negative":
        words, mark = [subject, helper, "not", verb, *rest], ""
    elif simple_verb:
        words, mark = [subject, simple_verb, *rest], ""
    else:
        words, mark = [subject, helper, verb, *rest], ""
    text = " ".join(filter(None, words))
    return text[0].upper() + text[1:] + mark


def _verb_forms(clause: Clause) -> tuple[str, str, str]:
    """The helping verb, the verb after it, and the form that needs no helper, if there is one."""
    singular = clause.subject not in {"I", "you", *PLURAL_SUBJECTS}
    be = "am" if clause.subject == "I" else "is" if singular else "are"
    if clause.verb == "be":
        return be, "", ""
    with_s, with_ing, past = VERBS[clause.verb]
    return {
        "present": ("does", clause.verb, with_s) if singular else ("do", clause.verb, clause.verb),
        "continuous": (be, with_ing, ""),
        "past": ("did", clause.verb, past),
        "future": ("will", clause.verb, ""),
    }[clause.tense]


def _complement(clause: Clause) -> str:
    if clause.complement in ROLES:
        first = clause.owner or ("" if clause.plural else "a")
        noun = clause.complement + ("s" if clause.plural else "")
        return " ".join(filter(None, [first, "good" if clause.good else "", noun]))
    if clause.complement in [*PLACES, "school"] and clause.verb != "like":
        return ("to " if clause.verb == "go" else "in ") + clause.complement
    return clause.complement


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
