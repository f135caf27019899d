"""Import this first, and a student's own `translator.py` cannot hide the course's `translator`.

A kernel looks in the notebook's folder before it looks among the installed packages.
"""

import sys
from importlib.machinery import ModuleSpec, PathFinder

from decoder_course import HOME, PACKAGES


class CourseFinder:
    """Finds the course's packages where they are installed, and leaves all other names alone."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [str(HOME)]) if name in PACKAGES else None


sys.meta_path.insert(0, CourseFinder)
