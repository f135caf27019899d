"""`decoder-course fill`."""

from pathlib import Path
from typing import Annotated

import typer

from course.commands import stop
from decoder_course.files import write_whole


def fill(
    sheet: Annotated[
        Path, typer.Argument(help="Your Canvas gradebook or Moodle grading worksheet, as CSV.")
    ],
    results: Annotated[Path, typer.Argument(metavar="DIR", help="The --out folder of `grade`.")],
    out: Annotated[
        Path | None, typer.Option(help="The new file. Default: SHEET's name, with -filled.")
    ] = None,
    column: Annotated[
        str | None, typer.Option(help="The column for the marks, or a part of its heading.")
    ] = None,
    course: Annotated[
        Path | None,
        typer.Option(metavar="ROOT", help="Take totals from its gradebook, with manual marks."),
    ] = None,
    scale: Annotated[
        bool | None, typer.Option(help="Where the points possible differ: scale marks, or don't.")
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace marks that SHEET already holds.")
    ] = False,
    only_final: Annotated[
        bool, typer.Option("--only-final", help="Skip those whose written answers await a person.")
    ] = False,
) -> None:
    """Write marks into a copy of your LMS's file, ready to upload."""
    from autograder.grading.results import GradingError, read_results
    from autograder.lms.filling import Choices, Filling, read_sheet

    out = out or sheet.parent / f"{sheet.stem}-filled{sheet.suffix}"
    try:
        graded = read_results(results)
        if course:
            from autograder.lms.totals import add_gradebook_marks

            add_gradebook_marks(graded, course)
        table = read_sheet(sheet, graded[0].lesson, column)
        filling = Filling(table, graded, Choices(scale, overwrite, only_final))
        write_whole(out, filling.file(), replace=False)
    except FileExistsError:
        stop(f"{out} exists. Delete it, or name another file with --out.")
    except OSError as error:
        stop(f"Cannot use {error.filename or sheet}: {error.strerror}.")
    except UnicodeError:
        stop(f'{sheet} is damaged, or is not text. Save it as "CSV UTF-8".')
    except GradingError as error:
        stop(str(error))
    typer.echo("\n".join([f"Wrote {out}.", *filling.summary()]))
