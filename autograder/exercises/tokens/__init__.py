"""Lesson 01: tokens and shifting."""

# isort: off
from autograder.exercises.tokens.splitting import tokenize
from autograder.exercises.tokens.vocabulary import build_vocab
from autograder.exercises.tokens.ids import encode, decode
from autograder.exercises.tokens.batches import pad_batch, shift_right

__all__ = ["build_vocab", "decode", "encode", "pad_batch", "shift_right", "tokenize"]
