"""Where the course's own notebooks are, in a checkout or in an installed package."""

from pathlib import Path

_BUNDLED = Path(__file__).parent / "bundled"

#: The folder that holds lessons/, solutions/, lectures/ and nbgrader_config.py.
ROOT = _BUNDLED if _BUNDLED.is_dir() else Path(__file__).parent.parent

#: Where `start` puts a student's copy, unless told otherwise.
DEFAULT_FOLDER = Path("my-course")

#: The course.toml that a new course root gets.
COURSE_TOML = Path(__file__).parent / "course.toml"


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


def solution_path(lesson: str) -> Path:
    """The same notebook with its answers."""
    return ROOT / "solutions" / lesson / f"{lesson}.ipynb"
