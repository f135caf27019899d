"""Lesson 11: generation."""

# isort: off
from autograder.exercises.generation.greedy import greedy_decode
from autograder.exercises.generation.sampling import filter_logits
from autograder.exercises.generation.beam import beam_search

__all__ = ["beam_search", "filter_logits", "greedy_decode"]
