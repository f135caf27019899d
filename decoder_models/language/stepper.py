"""A language model, one token at a time, on its own code and the reference's KV cache."""

from typing import Any, Protocol

import torch
from torch import Tensor

from decoder_models.decoding import Stepper
from reference import ModelCache

READ_AT_ONCE = 128  # tokens of a prompt: each gets a row of logits, and of scores in every head


class TextStepper(Stepper, Protocol):
    def read(self, ids: Tensor) -> None:
        """Prefill: put these tokens, (rows, time), into the cache."""

    def truncate(self, length: int) -> None:
        """Forget all but the first `length` tokens."""


class PlainStepper:
    """Any model that is called as `reference.GPT` is, such as a student's own."""

    def __init__(self, model: Any) -> None:
        self.model, self.cache = model, ModelCache(model.config.layers)

    @torch.inference_mode()
    def read(self, ids: Tensor) -> None:
        for piece in ids.split(READ_AT_ONCE, dim=1):
            self.model(piece, cache=self.cache)

    @torch.inference_mode()
    def step(self, tokens: Tensor) -> Tensor:
        return self.model(tokens[:, None], cache=self.cache)[:, -1]

    def keep(self, rows: Tensor) -> None:
        for layer in self.cache.layers:
            if layer.keys is not None and layer.values is not None:
                layer.keys, layer.values = layer.keys[rows], layer.values[rows]

    def truncate(self, length: int) -> None:
        self.cache.truncate(length)
