"""`decoder-course fill`."""

from pathlib import Path
from typing import Annotated

import typer

from course.commands import refusals, stop, tell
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
        typer.Option(metavar="ROOT", help="The course root.", show_default="that of the results"),
    ] = None,
    scale: Annotated[
        bool | None, typer.Option(help="Where the points possible differ: scale marks, or don't.")
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace marks that were entered in the LMS.")
    ] = False,
    only_final: Annotated[
        bool,
        typer.Option(
            "--only-final/--partial",
            help="Skip those whose written answers or quiz await a person.",
        ),
    ] = True,
) -> None:
    """Write current marks into a copy of your LMS's file, ready to upload."""
    from course.term.lms.filling import Choices, Filling, refuse_a_sheet_that_fits_nobody
    from course.term.outputs import Outputs
    from course.term.reading import marks_in

    out = out or sheet.parent / f"{sheet.stem}-filled{sheet.suffix}"
    with refusals(), marks_in(results, course, sheet, column) as facts:
        assert facts.sheet
        kept, choices = facts.works.kept, Choices(scale, overwrite, only_final)
        refuse_a_sheet_that_fits_nobody(facts.sheet, facts.standings)
        filling = Filling(facts.sheet, facts.standings, facts.max_score, choices, kept)
        outputs, name = Outputs(results, kept), str(out.resolve())
        if out.is_file() and (out.samefile(sheet) or not outputs.is_ours(name)):
            stop(f"{out} exists. Delete it, or name another file with --out.")
        write_whole(out, data := filling.file())
        filling.keep()
        outputs.remember(name, data)
        kept.save()
    tell([f"Wrote {out}.", *filling.summary()])
