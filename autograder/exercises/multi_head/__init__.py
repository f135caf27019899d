"""Lesson 06: multi-head attention."""

from autograder.exercises.multi_head.reshaping import split_heads, merge_heads  # isort: skip
from autograder.exercises.multi_head.module import multi_head_attention  # isort: skip

__all__ = ["merge_heads", "multi_head_attention", "split_heads"]
