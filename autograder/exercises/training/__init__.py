"""Lesson 10: training."""

from autograder.exercises.training.loss import sequence_loss
from autograder.exercises.training.schedule import learning_rate
from autograder.exercises.training.step import train_step

__all__ = ["learning_rate", "sequence_loss", "train_step"]
