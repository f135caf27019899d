"""Whether a translation can be shown as it is. Each doubt is one short sentence, or ""."""

import re
import unicodedata

from translator import phrasebook

MOST_NAMED, LONGEST_NAMED = 3, 20  # words in a doubt, and letters of each
SENTENCE_BREAK = re.compile(r"\w[^\w.?!;।]*[.?!;।]\W*\w")
INNER_MARK = re.compile(r"\w\s*[^\w\s]\W*\w")
# Marks that change no meaning: those of "don't" and of "Tomorrow, I will go".
HARMLESS = re.compile(r"(?<=\w)['’‘`´](?=\w)|^\W*(every day|now|today|tomorrow|yesterday),", re.I)
QUESTION_MARKS = "?？؟፧՞"
ASKED = re.compile(rf"[{QUESTION_MARKS}][^\w{QUESTION_MARKS}]*+$")
SUBJECT_FIRST = re.compile(
    r"\W*(i|you|he|she|it|we|they|there|this|that|the|an?|my|your|his|her|our|their)\b", re.I
)


def doubt(english: str, translation: str, language: str) -> str:
    """Why not to trust a phrasebook model's translation, which may be in either script.

    It is "" only if the grammar makes this English sentence, and translates it in this very way.
    """
    right = phrasebook.look_up(english, language)
    typed = unicodedata.normalize("NFKC", HARMLESS.sub("", english))
    if unknown := phrasebook.unknown_words(english):
        return f"The phrasebook does not have {named(unknown)}."
    if not phrasebook.normalise(english):
        return "There is no sentence to translate." if translation.strip() else ""
    if SENTENCE_BREAK.search(typed):
        return "The model reads this as one sentence: give it one at a time."
    if right is None:
        return "The model never saw this pattern of words, so this is a guess."
    if "?" in typed and not right.english.endswith("?"):
        return 'The model sees no "?", so it reads a statement. Ask as in "Are you a doctor?"'
    if INNER_MARK.search(typed):  # "Children, drink milk" is not "Children drink milk"
        return "The model sees no punctuation, so it may have misread this."
    if " ".join(translation.split()) not in (right.roman, right.native):
        return f'This differs from the phrasebook\'s "{right.roman}".'
    return ""


def lost_question(source: str, translation: str, writes_marks: bool) -> str:
    """For a model that has no grammar to be checked against: a question became a statement.

    Of one that never writes a question mark, only "You are a doctor?" and its like are doubted.
    """
    is_marked = has_question_mark(translation) or translation.endswith(";")  # as in Greek
    if ASKED.search(source) and not is_marked and (writes_marks or SUBJECT_FIRST.match(source)):
        return 'This is a question, but its translation has no "?", and may be a statement.'
    return ""


def has_question_mark(text: str) -> bool:
    return any(mark in text for mark in QUESTION_MARKS)


def named(words: list[str]) -> str:
    """The first few words, in quotation marks."""
    first = ", ".join(f'"{word[:LONGEST_NAMED]}"' for word in words[:MOST_NAMED])
    return first + (" and more" if len(words) > MOST_NAMED else "")
