"""Lesson 12: speed and the GPU."""

# isort: off
from autograder.exercises.speed.storing import KeyValueCache, cached_attention
from autograder.exercises.speed.decoding import cached_decode
from autograder.exercises.speed.mending import RecencyAttention

__all__ = ["KeyValueCache", "RecencyAttention", "cached_attention", "cached_decode"]
