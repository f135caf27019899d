"""Widgets that run the student's code, mistakes and all. docs/explorers.md describes each."""

from explorers.attention import explore_attention
from explorers.bpe import explore_bpe
from explorers.embeddings import explore_embeddings
from explorers.explorer import Explorer
from explorers.generation import explore_generation
from explorers.leaks import explore_leaks
from explorers.loss_mask import explore_loss_mask
from explorers.masks import explore_masks
from explorers.masks_today import explore_masks_today
from explorers.next_token import explore_next_token
from explorers.padded_batch import explore_padded_batch
from explorers.positions import explore_positions
from explorers.rope import explore_rope
from explorers.speculation import explore_speculation
from explorers.teacher_forcing import explore_teacher_forcing
from explorers.walk import explore_decoder

__all__ = [
    "Explorer",
    "explore_attention",
    "explore_bpe",
    "explore_decoder",
    "explore_embeddings",
    "explore_generation",
    "explore_leaks",
    "explore_loss_mask",
    "explore_masks",
    "explore_masks_today",
    "explore_next_token",
    "explore_padded_batch",
    "explore_positions",
    "explore_rope",
    "explore_speculation",
    "explore_teacher_forcing",
]
