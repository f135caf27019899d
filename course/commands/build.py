"""`decoder-course build`."""

from typing import Annotated

import typer

from course import material
from course.commands import stop


def build(
    names: Annotated[
        list[str] | None,
        typer.Argument(help="Lessons or lectures, such as 05_masks. Default: all."),
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing, and fail if a notebook is stale.")
    ] = False,
) -> None:
    """Make the notebooks from their sources in solutions/ and lectures/."""
    from course.building import BuildError
    from course.building.notebooks import notebooks_from, sources

    known = sources(material.ROOT)
    problems = []
    for name in names or known:
        try:
            if name not in known:
                raise BuildError(f"no such lesson or lecture. There are: {', '.join(known)}")
            notebooks = notebooks_from(known[name])
        except BuildError as error:
            problems.append(f"{name}:\n  {error}")
            continue
        for path, text in notebooks.items():
            if path.exists() and path.read_text(encoding="utf-8") == text:
                continue
            shown = path.relative_to(material.ROOT).as_posix()
            if check:
                problems.append(f"{shown} is stale: run decoder-course build {name}")
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text, encoding="utf-8", newline="\n")
                typer.echo(f"Wrote {shown}")
    if not names:
        problems += [
            f"lessons/{n} has no source" for n in material.lesson_names() if n not in known
        ]
    if problems:
        stop("\n".join(problems))
