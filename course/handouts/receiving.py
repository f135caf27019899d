"""Bring a handout into a student's folder, and lose nothing that is there."""

import itertools
import os
from collections.abc import Iterator
from pathlib import Path

import nbformat

from autograder.notebooks import UnreadableNotebook, parse_notebook, read_notebook
from course.handouts import HandoutError
from course.handouts.archive import AGAIN, Handout, checksum, read_handout
from course.handouts.notices import in_words
from course.handouts.terms import Terms, terms_in, terms_of
from course.updates import update
from decoder_course.files import write_whole


class Delivery:
    """A handout that was read whole, and the notebooks that it will be merged into."""

    def __init__(self, path: Path, folder: Path) -> None:
        """Raise HandoutError, before anything is changed, unless all of it can be merged."""
        self.folder, self.handout = folder, read_handout(path)
        self.terms = {lesson: _terms(self.handout, lesson) for lesson in self.handout.lessons}
        self.earlier = {lesson: _earlier_terms(self.place(lesson)) for lesson in self.terms}

    @property
    def first_notebook(self) -> Path:
        return self.place(next(iter(self.terms)))

    def place(self, lesson: str) -> Path:
        return self.folder / lesson / f"{lesson}.ipynb"

    def merge(self) -> Iterator[str]:
        """Do it, and say what is done."""
        for lesson, terms in self.terms.items():
            path, earlier = self.place(lesson), self.earlier[lesson]
            files = dict(self.handout.lessons[lesson])
            notebook = files.pop(path.name)
            given_before = earlier.files if earlier else {}
            for name, data in files.items():
                yield from _put(path.parent / name, data, given_before.get(name))
            what = f"{terms.homework}, {in_words(sum(terms.points.values()))}"
            if not path.exists():
                write_whole(path, notebook, replace=False)
                yield f"Wrote {path} ({what})."
            elif earlier and earlier.edition == terms.edition:
                yield f"{path} has this handout already ({what})."
            else:
                yield f"Updated {path} ({what}). The old file is {update(path, lesson, notebook)}."


def _terms(handout: Handout, lesson: str) -> Terms:
    data = handout.lessons[lesson][f"{lesson}.ipynb"]
    try:
        parse_notebook(data)
        terms = terms_in(data)
        nbformat.reads(data.decode(), as_version=4)
    except (UnreadableNotebook, ValueError, nbformat.ValidationError) as error:
        raise HandoutError(f"Its notebook {lesson} cannot be read. {error}") from error
    if not terms:
        raise HandoutError(f"Its notebook {lesson} does not say what it is worth. {AGAIN}")
    return terms


def _earlier_terms(path: Path) -> Terms | None:
    try:
        if path.exists():
            read_notebook(path)
        return terms_of(path)
    except UnreadableNotebook as error:
        advice = "For a fresh copy, move it out of the way and start again."
        raise HandoutError(f"Your {path} cannot be read. {error} {advice}") from error


def _put(path: Path, data: bytes, as_handed_out: str | None) -> Iterator[str]:
    """A file takes the place of an earlier handout's, but goes beside one of the student's."""
    if path.is_file() and not path.is_symlink() and checksum(path.read_bytes()) == as_handed_out:
        if checksum(data) != as_handed_out:
            write_whole(path, data)
            yield f"Updated {path}."
        return
    beside = (path.with_stem(f"{path.stem}_handout_{n}") for n in itertools.count(1))
    for place in itertools.chain([path], beside):
        if place.is_file() and place.read_bytes() == data:
            return
        if not os.path.lexists(place):
            write_whole(place, data, replace=False)
            kept = f"Your own {path} was kept. The handout's is {place.name}, beside it."
            yield f"Wrote {path}." if place == path else kept
            return
