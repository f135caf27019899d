"""`decoder-course check`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from course.commands import stop


def check(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[NOTEBOOK]...", help="Notebooks, or your course's folder."),
    ] = None,
) -> None:
    """Show your progress and what to do next or, given notebooks, what the grader would say."""
    paths = paths or []
    is_folder = [not path.is_file() and path.suffix.lower() != ".ipynb" for path in paths]
    if all(is_folder) and len(paths) <= 1:
        _show_progress(paths[0] if paths else None)
    elif any(is_folder):
        stop("Name either notebooks, or one folder.", 2)
    elif [path for path in paths if not _show_feedback(path)]:
        raise typer.Exit(1)


def _show_progress(given: Path | None) -> None:
    from autograder.errors import GradingError
    from course.progress import progress
    from course.workspace import find_course

    try:
        typer.echo("\n".join(progress(find_course(given))))
    except (FileNotFoundError, GradingError) as error:
        stop(str(error))


def _show_feedback(path: Path) -> bool:
    """Say what the grader would, and whether the notebook could be graded at all."""
    from autograder.errors import GradingError
    from autograder.grading.companions import around
    from autograder.grading.marking import grade_notebook
    from autograder.notebooks import UnreadableNotebook, read_notebook, recognise
    from course import material
    from course.handouts.checking import grade_by_terms
    from course.handouts.notices import has_notices, in_words
    from course.handouts.terms import terms_of
    from course.progress import feedback_lines
    from decoder_course.sandbox import NONE

    typer.secho(str(path), bold=True)
    try:
        notebook = read_notebook(path)
        if terms := terms_of(path):
            result = grade_by_terms(path, notebook, terms)
        else:
            lessons = map(read_notebook, map(material.lesson_path, material.lesson_names()))
            source = material.solution_path(recognise(notebook, lessons).lesson)
            result = grade_notebook(path, source)
    except (UnreadableNotebook, GradingError) as error:
        typer.echo(f"Could not be graded. {error}\n")
        return False
    typer.echo("\n".join(feedback_lines(result, terms)))
    checked = {mark.grade_id for mark in result.marks}
    others = [c.grade_id for c in notebook.with_role("test") if c.grade_id not in checked]
    if terms:
        checked |= {*terms.skipped, *(question.grade_id for question in result.written)}
        others = [f"{n} ({in_words(p)})" for n, p in terms.points.items() if n not in checked]
    elif has_notices(notebook):
        typer.echo(
            "This notebook has lost its homework's points, so these are the course's own. "
            "To get them back: decoder-course start --handout FILE"
        )
    if others:
        typer.echo(f"Only your instructor can check: {', '.join(dict.fromkeys(others))}.")
    named = re.findall(r"(?:import|from|run) +(\w+)", notebook.code)
    modules = (file.name for file in around(path, notebook) if file.name.endswith(".py"))
    given = terms.files if terms else {}  # the grader has these
    if used := [
        name for name in modules if name.removesuffix(".py") in named and name not in given
    ]:
        typer.echo(f"Hand in these files too, beside the notebook: {', '.join(used)}.")
    if result.isolation == NONE:
        typer.echo("There is no sandbox on this computer, so check only notebooks that you trust.")
    typer.echo()
    return not result.cause
