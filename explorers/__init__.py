"""Widgets that run the student's code, mistakes and all. docs/explorers.md describes each."""

from explorers.attention import explore_attention
from explorers.embeddings import explore_embeddings
from explorers.explorer import Explorer
from explorers.generation import explore_generation
from explorers.leaks import explore_leaks
from explorers.loss_mask import explore_loss_mask
from explorers.masks import explore_masks
from explorers.padded_batch import explore_padded_batch
from explorers.positions import explore_positions
from explorers.teacher_forcing import explore_teacher_forcing
from explorers.walk import explore_decoder

__all__ = [
    "Explorer",
    "explore_attention",
    "explore_decoder",
    "explore_embeddings",
    "explore_generation",
    "explore_leaks",
    "explore_loss_mask",
    "explore_masks",
    "explore_padded_batch",
    "explore_positions",
    "explore_teacher_forcing",
]
