"""The README's table of lessons."""

from pathlib import Path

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
    for source in lessons:
        first = read_source(source).cells[0]
        title = first.source.partition("\n")[0].removeprefix("# ").replace(". ", " ", 1)
        builds, minutes = (first.metadata.get(key, "") for key in ("builds", "minutes"))
        rows.append(
            f"| [{title}](lessons/{source.stem}/{source.stem}.ipynb) | {builds} | {minutes} |"
        )
    return {readme: "\n\n".join([before + START, "\n".join(rows), END + after])}
