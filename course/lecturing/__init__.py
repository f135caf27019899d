"""Lectures on a projector: see docs/lectures.md."""

import re
from pathlib import Path

from course import material


def lectures() -> list[Path]:
    """The notebook of every lecture, in order."""
    return sorted(material.ROOT.glob("lectures/*.ipynb"))


def find(name: str) -> Path | None:
    """The lecture that a person means by "4_masks", "masks" or "4"."""
    wanted = re.sub(r"[\s_-]+", "_", name.strip().lower().removesuffix(".ipynb")).lstrip("0")
    for path in lectures():
        if wanted in (path.stem, *path.stem.split("_", 1)):
            return path
    return None
