"""Where the course's own notebooks are, in a checkout or in an installed package."""

from pathlib import Path

_BUNDLED = Path(__file__).parent / "bundled"

#: The folder that holds lessons/, solutions/, lectures/ and nbgrader_config.py.
ROOT = _BUNDLED if _BUNDLED.is_dir() else Path(__file__).parent.parent

#: Where `start` puts a student's copy, unless told otherwise.
DEFAULT_FOLDER = Path("my-course")

#: The course.toml that a new course root gets.
COURSE_TOML = Path(__file__).parent / "course.toml"

#: The two pages that lie beside the lessons' folders. Every lesson links to them.
START_PAGE, GLOSSARY = "start-here.md", "glossary.md"


def notebooks_in(folder: Path) -> dict[str, Path]:
    """Each NAME/NAME.ipynb in a folder, by name and in course order."""
    found = sorted(folder.glob("*/*.ipynb"))
    return {path.stem: path for path in found if path.stem == path.parent.name}


def lesson_names() -> list[str]:
    """Every lesson, such as "05_masks", in course order."""
    return list(notebooks_in(ROOT / "lessons"))


def lesson_path(lesson: str) -> Path:
    """The notebook that a student starts from."""
    return ROOT / "lessons" / lesson / f"{lesson}.ipynb"


def glossary_path() -> Path:
    """The build's copy of docs/glossary.md, which is installed with the lessons."""
    return ROOT / "lessons" / GLOSSARY


def title(first_cell: str) -> str:
    """A lesson's title, such as "05. Masks"."""
    return first_cell.partition("\n")[0].removeprefix("# ")


def solution_path(lesson: str) -> Path:
    """The same notebook with its answers."""
    return ROOT / "solutions" / lesson / f"{lesson}.ipynb"
