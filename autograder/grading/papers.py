"""Choosing a student's notebook from their files, and reading it. None of their code runs here."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from autograder.grading import companions
from autograder.grading.results import Result, Written, answer_digest
from autograder.grading.scheme import Scheme
from autograder.grading.uploads import ARCHIVE, Upload
from autograder.grading.written import find_answer
from autograder.notebooks import (
    Notebook,
    Submission,
    UnreadableNotebook,
    extract,
    parse_notebook,
    recognise,
)
from autograder.notebooks.damage import copies
from autograder.notebooks.extraction import AnswerCell

MOST_READ = 200  # of one student's files; a whole clone, with their own folder in it, has about 80
MOST_NOTES = 30
UNTOUCHED = "The notebook is as it was handed out: it has no work in it. Was it saved?"


@dataclass
class Paper:
    """A submission that is ready to be marked: its result so far, and the notebook to run."""

    result: Result
    notebook: Notebook = field(default_factory=lambda: Notebook(()))
    answers: dict[str, AnswerCell] = field(default_factory=dict)
    files: dict[tuple[str, ...], bytes] = field(default_factory=dict)  # the others, by path
    folder: tuple[str, ...] = ()  # the notebook's own, among those paths
    enclosures: dict[str, bytes] = field(default_factory=dict)  # see `Written.enclosures`


@dataclass
class _Copy:
    """One of a student's files that is a notebook of this lesson."""

    upload: Upload
    notebook: Notebook
    submission: Submission

    @property
    def attempted(self) -> int:
        return sum(bool(a.cell) and not a.is_stub for a in self.submission.answers.values())


class _OtherNotebook(UnreadableNotebook):
    """A sound notebook, but not of this lesson."""


def read_paper(
    student: str, uploads: Sequence[Upload], scheme: Scheme, other_lessons: Sequence[Notebook]
) -> Paper:
    """Of several copies, the one with the most answers attempted is graded, and then the newest."""
    result = Result(student, scheme.name, scheme.max_score)

    def rank(copy: _Copy) -> tuple[object, ...]:
        is_own = not _is_the_solution(copy, scheme)
        return is_own, copy.attempted, copy.upload.number, copy.upload.saved

    best, usable, causes = None, [], {}
    files = {str(upload): upload for upload in uploads if upload.name}.values()
    likeliest = sorted(files, key=lambda u: (not u.is_notebook, scheme.name not in u.name, u.path))
    for upload in likeliest[:MOST_READ]:
        try:
            copy = _read(upload, scheme, other_lessons)
        except UnreadableNotebook as error:
            causes[upload] = type(error)(str(error))  # without the frames, which hold the file
        else:
            usable.append(str(upload))
            best = copy if best is None else max(best, copy, key=rank)
    if unread := sum(upload.is_notebook for upload in likeliest[MOST_READ:]):
        result.flags.append(f"Only {MOST_READ} notebooks were read, and {unread} were not.")
    if best is None:
        result.cause = _cause(causes, scheme)
        result.is_absent = not unread and not any(_may_be_it(*c, scheme) for c in causes.items())
        return Paper(result)

    result.file = str(best.upload)
    if len(usable) > 1:
        result.notes.append(
            f"There are {len(usable)} notebooks of this lesson: {', '.join(usable)}. "
            f"{result.file} was graded: it has the most answers attempted or, of equals, is newest."
        )
    elif not best.upload.name.endswith(scheme.source.name) and len(best.upload.path) > 1:
        result.notes.append(f"{best.upload.name} was recognised as {scheme.name} by its content.")
    result.notes += at_most(best.submission.notes)
    result.flags += at_most(best.submission.flags)
    for upload, cause in causes.items():
        if upload.is_notebook and not isinstance(cause, _OtherNotebook):
            result.flags.append(f"{upload} was handed in too, and was not graded. {cause}")
    return _paper(result, best, uploads, scheme)


def shown_answers(notebook: Notebook, lesson: Notebook) -> dict[str, int]:
    """The number of the cell that holds each exercise's answer, or 0."""
    found = extract(notebook, lesson).answers
    return {
        cell.grade_id: found[cell.grade_id].cell
        or max((own.number for own in copies(cell, notebook)), default=0)
        for cell in lesson.with_role("answer")
    }


def at_most(remarks: Sequence[str]) -> list[str]:
    more = [f"There are {len(remarks) - MOST_NOTES} more."] if len(remarks) > MOST_NOTES else []
    return [*remarks[:MOST_NOTES], *more]


def _read(upload: Upload, scheme: Scheme, other_lessons: Sequence[Notebook]) -> _Copy:
    notebook = parse_notebook(upload.read())
    try:
        lesson = recognise(notebook, [scheme.lesson, *other_lessons])
    except UnreadableNotebook as error:
        raise _OtherNotebook(str(error)) from error
    if lesson is not scheme.lesson:
        raise _OtherNotebook(f"The notebook is of another lesson, {lesson.lesson}.")
    return _Copy(upload, notebook, extract(notebook, lesson))


def _paper(result: Result, copy: _Copy, uploads: Sequence[Upload], scheme: Scheme) -> Paper:
    notebook, folder = copy.notebook, copy.upload.path[:-1]
    others = _beside(copy.upload, uploads)
    given = {(*folder, *path): data for path, data in scheme.files.items()}
    paper = Paper(result, notebook, copy.submission.answers, folder=folder)
    paper.files = companions.contents(others) | given
    for name, number in shown_answers(notebook, scheme.lesson).items():
        result.answers[name] = answer_digest(notebook.cells[number - 1].source if number else "")
    documents = {path: data for path, data in paper.files.items() if path not in given}
    for cell in scheme.written:
        text, enclosures = find_answer(cell, notebook, scheme.lesson, documents)
        paper.enclosures |= enclosures
        own = copy.submission.written[cell.grade_id]
        points = None if text or cell.is_task else 0
        question = Written(cell.grade_id, text, cell.points, points, list(enclosures))
        result.written.append(replace(question, in_its_cell=answer_digest(own)))
        if own == cell.source.strip() and not cell.is_task:
            result.flags.append(
                f"The answer to {cell.grade_id} is the model answer, word for word."
            )
    are_stubs = all(answer.is_stub for answer in copy.submission.answers.values())
    if are_stubs and all(question.points == 0 for question in result.written):
        result.flags.append(UNTOUCHED)
    return paper


def _is_the_solution(copy: _Copy, scheme: Scheme) -> bool:
    """The course's own, as in a zip of the whole clone."""
    texts = copy.submission.written
    has_the_words = any(texts[cell.grade_id] == cell.source.strip() for cell in scheme.written)
    folders = {"solutions", "source"}.intersection(copy.upload.path)
    return bool(folders) and (has_the_words or copy.notebook.code == scheme.lesson.code)


def _beside(notebook: Upload, uploads: Sequence[Upload]) -> list[Upload]:
    """A student's other files. Those that came beside the notebook's archive join those in it."""
    depth = next((n for n, name in enumerate(notebook.path, 1) if ARCHIVE.search(name)), 0)
    found = {}
    for upload in sorted(
        uploads, key=lambda u: (u.path[:depth] == notebook.path[:depth], u.number)
    ):
        if upload.path[:depth] != notebook.path[:depth]:
            upload = replace(upload, path=(*notebook.path[:-1], upload.name))
        if upload.path != notebook.path:
            found[upload.path] = upload
    return companions.chosen(found.values())


def _may_be_it(upload: Upload, cause: UnreadableNotebook, scheme: Scheme) -> bool:
    """Whether a file that could not be graded may have been meant as this lesson's notebook."""
    if isinstance(cause, _OtherNotebook):
        return False
    is_named = scheme.name.casefold() in upload.name.casefold()
    return is_named or upload.is_notebook or bool(ARCHIVE.search(upload.name))


def _cause(causes: dict[Upload, UnreadableNotebook], scheme: Scheme) -> str:
    if not causes:
        return f"No file was handed in for {scheme.name}."
    if len(causes) == 1:
        return str(*causes.values())
    ordered = sorted(causes.items(), key=lambda item: not _may_be_it(item[0], item[1], scheme))
    return " ".join(f"{upload.name}: {cause}" for upload, cause in ordered[:5])
