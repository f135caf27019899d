"""Lesson 09: the stack, the head, and the whole model."""

from autograder.exercises.stack.layers import decoder  # isort: skip
from autograder.exercises.stack.head import output_head  # isort: skip
from autograder.exercises.stack.model import transformer  # isort: skip

__all__ = ["decoder", "output_head", "transformer"]
