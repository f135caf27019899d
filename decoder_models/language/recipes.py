"""The model that `decoder-course train --text` makes, for the time and the text at hand."""

from dataclasses import dataclass

import torch

from decoder_models.schedule import Schedule
from reference import LlamaConfig


@dataclass(frozen=True)
class Recipe(Schedule):
    layers: int = 2
    d_model: int = 96
    heads: int = 2
    d_ff: int = 256
    context: int = 128
    vocab_size: int = 1024
    batch_tokens: int = 1024

    def config(self, vocab_size: int) -> LlamaConfig:
        sizes = (self.layers, self.d_model, self.heads, self.heads, self.d_ff)
        return LlamaConfig(vocab_size, self.context, *sizes, rope_base=10_000.0)


def choose(size: str | None, seconds: float, text_bytes: int, device: torch.device) -> Recipe:
    return Recipe()
