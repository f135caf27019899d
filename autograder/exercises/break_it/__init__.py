"""Lesson 13: tests that are graded against sound and broken models."""

# isort: off
from autograder.exercises.break_it.one_fault import leaks_future, leaks_padding, ignores_source
from autograder.exercises.break_it.mystery import find_faults

__all__ = ["find_faults", "ignores_source", "leaks_future", "leaks_padding"]
