"""How the next token is chosen from its logits."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from decoder_models.decoding import Choose, likeliest
from reference import filter_logits


@dataclass(frozen=True)
class Sampling:
    """A temperature of 0 is greedy. With no seed, each text is another."""

    temperature: float = 0.0
    top_k: int | None = None
    top_p: float | None = None
    seed: int | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.temperature < math.inf:
            raise ValueError(f"The temperature must be 0 or more, not {self.temperature}.")
        if self.top_k is not None and self.top_k < 1:
            raise ValueError(f"Top-k must be 1 or more, not {self.top_k}.")
        if self.top_p is not None and not 0 < self.top_p <= 1:
            raise ValueError(f"Top-p must be more than 0 and at most 1, not {self.top_p}.")

    def chooser(self) -> Choose:
        generator = torch.Generator()
        generator.seed() if self.seed is None else generator.manual_seed(self.seed)

        def choose(logits: Tensor) -> Tensor:
            best = likeliest(logits)  # a NaN counts as the largest
            top = logits.gather(-1, best[:, None])  # (rows, 1)
            if not top.isfinite().all():
                raise FloatingPointError("The model's logits hold NaN or infinity.")
            if self.temperature == 0:
                return best
            # Less the largest, so that no temperature makes them overflow. On the CPU, so that a
            # seed means the same on every device.
            scores, ids = (logits - top).cpu().double(), None
            if self.top_k is not None and self.top_k < scores.size(-1):
                scores, ids = scores.topk(self.top_k)  # (rows, top_k)
            chances = filter_logits(scores, self.temperature, top_p=self.top_p).softmax(-1)
            picks = torch.multinomial(chances, 1, generator=generator)  # (rows, 1)
            return (picks if ids is None else ids.gather(-1, picks))[:, 0].to(logits.device)

        return choose
