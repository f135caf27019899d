"""Choosing a student's notebook from their files, and reading it. None of their code runs here."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from autograder.grading import companions
from autograder.grading.intake import MOST_READ, HandIn, is_notebook
from autograder.grading.results import GradingError, Result, Written
from autograder.grading.scheme import Scheme
from autograder.grading.uploads import Upload, in_zip
from autograder.notebooks import (
    Cell,
    Notebook,
    Submission,
    UnreadableNotebook,
    extract,
    parse_notebook,
    recognise,
)
from autograder.notebooks.damage import copies
from autograder.notebooks.extraction import UNANSWERED, AnswerCell

MOST_UNPACKED = 10**9  # bytes, in a zip of one student's
MOST_NOTES = 30


@dataclass
class Paper:
    """A submission that is ready to be marked: its result so far, and the notebook to run."""

    result: Result
    notebook: Notebook = field(default_factory=lambda: Notebook(()))
    answers: dict[str, AnswerCell] = field(default_factory=dict)
    files: dict[tuple[str, ...], bytes] = field(default_factory=dict)  # the others, by path
    folder: tuple[str, ...] = ()  # the notebook's own, among those paths


@dataclass
class _Copy:
    """One of a student's files that is a notebook of this lesson."""

    upload: Upload
    handed_in_as: Upload  # itself, or the zip that holds it
    notebook: Notebook
    submission: Submission


def read_paper(hand_in: HandIn, scheme: Scheme) -> Paper:
    """Of several copies, the one with the most answers attempted is graded, and then the newest."""
    result = Result(
        hand_in.student, scheme.name, scheme.max_score, hand_in.name, hand_in.lms, hand_in.lms_id
    )

    def rank(copy: _Copy) -> tuple[object, ...]:
        answers = copy.submission.answers.values()
        attempted = sum(bool(answer.cell) and not answer.is_stub for answer in answers)
        return attempted, hand_in.order.get(copy.handed_in_as, 0), copy.upload.saved

    best, usable, causes = None, [], {}
    for upload, copy in _read_each(hand_in, scheme):
        if isinstance(copy, UnreadableNotebook):
            causes[upload] = copy
        else:
            usable.append(str(upload))
            best = copy if best is None else max(best, copy, key=rank)
    if best is None:
        result.late, result.cause = bool(hand_in.late), _cause(causes, scheme)
        return Paper(result)

    submission = best.submission
    result.file, result.late = str(best.upload), best.handed_in_as in hand_in.late
    if len(usable) > 1:
        result.notes.append(
            f"There are {len(usable)} notebooks of this lesson: {', '.join(usable)}. "
            f"{result.file} was graded: it has the most answers attempted or, of equals, is newest."
        )
    elif not best.upload.name.endswith(scheme.source.name) and len(best.upload.path) > 1:
        result.notes.append(f"{best.upload.name} was recognised as {scheme.name} by its content.")
    result.notes += at_most(submission.notes)
    result.flags += at_most(submission.flags)
    for upload, cause in causes.items():
        if is_notebook(upload):
            kind = result.notes if isinstance(cause, _OtherNotebook) else result.flags
            kind.append(f"{upload} was handed in too, and was not graded. {cause}")
    result.written = [_written(cell, best, result) for cell in scheme.written]
    folder = best.upload.path[:-1]
    given = {(*folder, *path): data for path, data in scheme.files.items()}
    files = companions.contents(_beside(best, hand_in)) | given
    return Paper(result, best.notebook, submission.answers, files, folder)


def _beside(copy: _Copy, hand_in: HandIn) -> list[Upload]:
    uploads = [u for u in hand_in.as_named_by_the_student() if u.open is not copy.handed_in_as.open]
    if copy.upload is not copy.handed_in_as:  # files that came beside its zip join those in it
        uploads = [replace(u, path=(*copy.upload.path[:-1], u.name)) for u in uploads]
        uploads += _unzipped(copy.handed_in_as)
    return companions.chosen({upload.path: upload for upload in uploads}.values())


class _OtherNotebook(UnreadableNotebook):
    """A sound notebook, but not of this lesson."""


def _read_each(
    hand_in: HandIn, scheme: Scheme
) -> Iterator[tuple[Upload, _Copy | UnreadableNotebook]]:
    for outer in hand_in.likeliest():
        try:
            uploads = _notebooks_in(outer) if outer.name.lower().endswith(".zip") else [outer]
        except UnreadableNotebook as error:
            yield outer, error.with_traceback(None)
            continue
        for upload in uploads:
            try:
                notebook = parse_notebook(upload.read())
                yield upload, _Copy(upload, outer, notebook, _extract(notebook, scheme))
            except UnreadableNotebook as error:
                yield upload, type(error)(str(error))  # without the frames, which hold the file


def _unzipped(upload: Upload) -> list[Upload]:
    try:
        inner = in_zip(io.BytesIO(upload.read()), MOST_UNPACKED)
    except GradingError as error:
        raise UnreadableNotebook(f"The zip archive was refused. {error}") from error
    return [replace(u, path=upload.path + u.path) for u in inner]


def _notebooks_in(archive: Upload) -> list[Upload]:
    if not (notebooks := list(filter(is_notebook, _unzipped(archive)))):
        raise UnreadableNotebook("The zip archive holds no notebook.")
    return notebooks[:MOST_READ]


def _extract(notebook: Notebook, scheme: Scheme) -> Submission:
    try:
        lesson = recognise(notebook, scheme.lessons)
    except UnreadableNotebook as error:
        raise _OtherNotebook(str(error)) from error
    if lesson is not scheme.lesson:
        raise _OtherNotebook(f"The notebook is of another lesson, {lesson.lesson}.")
    return extract(notebook, lesson)


def _cause(causes: dict[Upload, UnreadableNotebook], scheme: Scheme) -> str:
    if not causes:
        return f"No file was handed in for {scheme.name}."
    if len(causes) == 1:
        return str(*causes.values())
    return " ".join(f"{upload.name}: {cause}" for upload, cause in list(causes.items())[:5])


def _written(question: Cell, copy: _Copy, result: Result) -> Written:
    """A blank answer earns 0 by itself. One whose cell is lost may be elsewhere, so it waits."""
    text = copy.submission.written[question.grade_id]
    if text.strip() == question.source.strip() and not question.is_task:
        result.flags.append(
            f"The answer to {question.grade_id} is the model answer, word for word."
        )
    is_blank = not text and (
        bool(copies(question, copy.notebook))
        or any(cell.source.strip() == UNANSWERED for cell in copy.notebook.cells)
    )
    if not text and not is_blank and not question.is_task:
        result.notes.append(f"The cell for the written answer {question.grade_id} is missing.")
    points = 0 if is_blank and not question.is_task else None
    return Written(question.grade_id, "" if question.is_task else text, question.points, points)


def at_most(remarks: Sequence[str]) -> list[str]:
    more = [f"There are {len(remarks) - MOST_NOTES} more."] if len(remarks) > MOST_NOTES else []
    return [*remarks[:MOST_NOTES], *more]
