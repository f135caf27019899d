"""Finding the line of an answer that goes wrong. docs/checker.md explains the method."""

from autograder.locating.line import Line, find_line, right_trace

__all__ = ["Line", "find_line", "right_trace"]
