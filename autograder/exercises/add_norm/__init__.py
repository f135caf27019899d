"""Lesson 07: the norm, Add & Norm, the feed-forward network, and the encoder layer."""

from autograder.exercises.add_norm.norm import layer_norm  # isort: skip
from autograder.exercises.add_norm.residual import add_norm  # isort: skip
from autograder.exercises.add_norm.network import feed_forward  # isort: skip
from autograder.exercises.add_norm.layer import encoder_layer  # isort: skip

__all__ = ["add_norm", "encoder_layer", "feed_forward", "layer_norm"]
