"""Lesson 05: masks."""

# isort: off
from autograder.exercises.masks.causal import causal_mask
from autograder.exercises.masks.padding import padding_mask
from autograder.exercises.masks.decoder import decoder_mask
from autograder.exercises.masks.weights import masked_softmax

__all__ = ["causal_mask", "decoder_mask", "masked_softmax", "padding_mask"]
