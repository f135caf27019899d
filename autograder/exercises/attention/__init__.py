"""Lesson 04: attention."""

# isort: off
from autograder.exercises.attention.weights import softmax
from autograder.exercises.attention.scores import attention_scores
from autograder.exercises.attention.mixing import attention

__all__ = ["attention", "attention_scores", "softmax"]
