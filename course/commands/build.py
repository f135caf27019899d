"""`decoder-course build`."""

from pathlib import Path
from typing import Annotated

import typer

from course import material
from course.commands import stop
from decoder_course.files import write_whole


def build(
    names: Annotated[
        list[str] | None,
        typer.Argument(help="Lessons or lectures, such as 05_masks. Default: all."),
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing, and fail if a file is stale.")
    ] = False,
) -> None:
    """Make the notebooks, and the README's syllabus, from solutions/ and lectures/."""
    from course.building import BuildError
    from course.building.links import pages_beside_lessons
    from course.building.notebooks import notebooks_from, sources
    from course.building.syllabus import readme_with_syllabus

    known = sources(material.ROOT)
    problems = []
    files: dict[Path, str] = {}
    for name in names or known:
        try:
            if name not in known:
                raise BuildError(f"no such lesson or lecture. There are: {', '.join(known)}")
            files |= notebooks_from(known[name])
        except BuildError as error:
            problems.append(f"{name}:\n  {error}")
    lessons = [path for path in known.values() if path.parent.name != "lectures"]
    files |= readme_with_syllabus(material.ROOT / "README.md", lessons)
    files |= pages_beside_lessons(material.ROOT)
    for path, text in files.items():
        if path.exists() and path.read_text(encoding="utf-8") == text:
            continue
        shown = path.relative_to(material.ROOT).as_posix()
        if check:
            problems.append(f"{shown} is stale: run decoder-course build")
        else:
            write_whole(path, text)
            typer.echo(f"Wrote {shown}")
    if not names:
        problems += [
            f"lessons/{n} has no source" for n in material.lesson_names() if n not in known
        ]
    if problems:
        stop("\n".join(problems))
