"""Where a course root keeps an instructor's own cases and exercises."""

from pathlib import Path

FOLDER = "private"


def private_files(root: Path) -> list[Path]:
    """The private files of a course root, in the order in which they are loaded."""
    return sorted(path for path in Path(root, FOLDER).glob("*.py") if path.name[0] != ".")
