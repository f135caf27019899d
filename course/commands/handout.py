"""`decoder-course handout`."""

from pathlib import Path
from typing import Annotated

import typer

from course.commands import stop


def handout(
    homework: Annotated[str, typer.Argument(help="A homework in course.toml, such as hw2.")],
    course: Annotated[
        Path | None,
        typer.Option(metavar="ROOT", help="Your course root, if you are not in it."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The zip, if not handouts/HOMEWORK.zip in the root."),
    ] = None,
) -> None:
    """Make one zip of a homework's notebooks, with its points and without the answers."""
    from autograder.errors import GradingError
    from course.handouts.notices import in_words
    from course.term.handout import make_handout, write_handout
    from course.term.settings import course_at

    try:
        term = course_at(course)
        root, chosen = term.root or Path(), term.homework(homework)
        schemes = term.schemes(chosen)
        made, left_out = make_handout(root, chosen, schemes)
        out = out or root / "handouts" / f"{chosen.name}.zip"
        write_handout(made, out, root)
    except GradingError as error:
        stop(str(error))
    except OSError as error:
        stop(f"Cannot use {error.filename}: {error.strerror}.")

    points = {scheme.name: sum(chosen.points(scheme).values()) for scheme in schemes}
    quiz = f", and {chosen.quiz:g} more for the quiz" if chosen.quiz else ""
    typer.echo(f"Wrote {out}. {chosen.name} is worth {in_words(sum(points.values()))}{quiz}.")
    for lesson, files in made.lessons.items():
        beside = ", ".join(name for name in files if name != f"{lesson}.ipynb")
        typer.echo(f"  {lesson}: {in_words(points[lesson])}{beside and f', with {beside}'}")
    for path, reason in left_out.items():
        typer.echo(f"Left out {path.relative_to(root)}: {reason}.")
    typed = f'"{out.name}"' if " " in out.name else out.name
    typer.echo(f"Students type: decoder-course start --handout {typed}")
