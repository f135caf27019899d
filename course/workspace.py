"""The student's folder: where their notebooks are."""

from pathlib import Path

from course import material


def find_course(folder: Path | None) -> Path:
    """The folder that a command means: the one given, or my-course, or the current one."""
    for candidate in [folder] if folder else [material.DEFAULT_FOLDER, Path()]:
        found = (find_notebook(name, candidate.resolve()) for name in material.lesson_names())
        if candidate.is_dir() and any(found):
            return candidate.resolve()
    where = f"in {folder}" if folder else f"here or in {material.DEFAULT_FOLDER}"
    raise FileNotFoundError(
        f"There are no lessons {where}. Name your course's folder, or run decoder-course start."
    )


def find_notebook(lesson: str, folder: Path) -> Path | None:
    """The student's notebook for a lesson, from their course's folder or from a lesson's in it."""
    homes = [folder / lesson, folder, folder.parent / lesson, folder.parent]
    for home in homes:
        if (home / f"{lesson}.ipynb").is_file():
            return home / f"{lesson}.ipynb"
    # Renamed, as by a browser to "05_masks (1).ipynb": the one saved last.
    renamed = [p for home in homes for p in home.glob(f"*{lesson}*.ipynb") if p.name[0] != "."]
    return max(filter(Path.is_file, renamed), key=lambda path: path.stat().st_mtime, default=None)
