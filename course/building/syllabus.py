"""The README's table of lessons."""

from pathlib import Path

from course import routes
from course.building.source import read_source

START, END = "<!-- syllabus: made by decoder-course build -->", "<!-- end of the syllabus -->"


def readme_with_syllabus(readme: Path, lessons: list[Path]) -> dict[Path, str]:
    """The README's text with a row for each lesson, if there is a README that has the markers."""
    text = readme.read_text(encoding="utf-8") if readme.exists() else ""
    before, start, rest = text.partition(START)
    _, end, after = rest.partition(END)
    if not (start and end):
        return {}
    rows = ["| Lesson | You build | Minutes |", "|---|---|---|"]
    parts = routes.parts([source.stem for source in lessons])
    openings = {names[0]: title for title, names in parts.items()}
    for source in lessons:
        if source.stem in openings:
            rows.append(f"| **{openings[source.stem]}** | | |")
        first = read_source(source).cells[0]
        title = first.source.partition("\n")[0].removeprefix("# ").replace(". ", " ", 1)
        builds, minutes = (first.metadata.get(key, "") for key in ("builds", "minutes"))
        rows.append(
            f"| [{title}](lessons/{source.stem}/{source.stem}.ipynb) | {builds} | {minutes} |"
        )
    return {readme: "\n\n".join([before + START, "\n".join(rows), END + after])}
