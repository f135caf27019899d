"""The links from a lesson to its neighbours, and the two pages that lie beside the lessons."""

from pathlib import Path

from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell

from course import material, routes

FIRST_HEADING = "# # "  # as a title stands in a lesson's source


def add_links(notebook: NotebookNode, source: Path) -> None:
    """Put a line of links below the title, and another at the end."""
    lessons = lesson_sources(source.parents[1])
    before = [f"Previous: {_link(path, '../')}" for path in lessons if path.stem < source.stem]
    after = [f"Next: {_link(path, '../')}" for path in lessons if path.stem > source.stem]
    pages = [f"[Start page](../{material.START_PAGE})", f"[Glossary](../{material.GLOSSARY})"]
    links = " · ".join([*before[-1:], *pages, *after[:1]])
    title, _, rest = notebook.cells[0].source.partition("\n")
    if notebook.cells[0].cell_type == "markdown":
        notebook.cells[0].source = f"{title}\n\n{links}\n\n{rest.strip()}".strip()
    notebook.cells.append(new_markdown_cell(f"---\n\n{links}"))


def pages_beside_lessons(root: Path) -> dict[Path, str]:
    """What those links open in lessons/. A student's own start page also shows their progress."""
    sources = {path.stem: path for path in lesson_sources(root / "solutions")}
    page = f"# The lessons\n\nThe short route is {routes.SHORT_ROUTE}.\n"
    for title, lessons in routes.parts(list(sources)).items():
        page += f"\n## {title}\n\n" + "".join(f"- {_link(sources[x], '')}\n" for x in lessons)
    pages = {root / "lessons" / material.START_PAGE: page}
    if (glossary := root / "docs" / material.GLOSSARY).exists():
        text = glossary.read_text(encoding="utf-8")
        pages[root / "lessons" / material.GLOSSARY] = text.replace("](../lessons/", "](")
    return pages


def lesson_sources(solutions: Path) -> list[Path]:
    """Each NAME/NAME.py, in course order."""
    return sorted(path for path in solutions.glob("*/*.py") if path.stem == path.parent.name)


def _link(source: Path, up: str) -> str:
    text = source.read_text(encoding="utf-8").partition(f"\n{FIRST_HEADING}")[2]
    return f"[{material.title(text) or source.stem}]({up}{source.stem}/{source.stem}.ipynb)"
