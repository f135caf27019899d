"""Lesson 03: positional encoding."""

# isort: off
from autograder.exercises.positions.table import sinusoidal_table
from autograder.exercises.positions.encoding import PositionalEncoding

__all__ = ["PositionalEncoding", "sinusoidal_table"]
