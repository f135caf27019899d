"""Showing less, never smaller: the first layout that fits a stage, and a note of two lines."""

from collections.abc import Iterable

from explorers.student import Student
from figures import Picture
from figures.picture import STAGE_HEIGHT, STAGE_WIDTH

LONGEST_NOTE = 200  # characters: two lines on a projector


def first_that_fits(layouts: Iterable[Picture]) -> Picture:
    """Give the fullest layout first. From a generator, the later ones are drawn only if needed."""
    for picture in layouts:
        if picture.width <= STAGE_WIDTH and picture.height <= STAGE_HEIGHT:
            break
    return picture


def briefest(wordings: Iterable[str]) -> str:
    """The first wording of a note that fits its two lines, or else the last."""
    choices = list(wordings)
    return next((note for note in choices if len(note) <= LONGEST_NOTE), choices[-1])


def note_of(student: Student, *sentences: str) -> str:
    """The first sentence and as many more as fit, in order of importance. Empty ones are dropped.

    What is said of the reference's result must not pass for praise of the student's code.
    """
    note, *others = filter(None, sentences)
    note = f"With the reference: {note}" if student.replaced else note
    for sentence in others:
        if len(note) + 1 + len(sentence) <= LONGEST_NOTE:
            note += f" {sentence}"
    return note


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
