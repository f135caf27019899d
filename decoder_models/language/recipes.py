"""The model that `decoder-course train --text` makes, for the time and the text at hand."""

from dataclasses import dataclass, replace

import torch

from decoder_models.schedule import Schedule
from reference import LlamaConfig

CHARACTERS_FOR_A_TOKEN = 200  # of text: with fewer, most of the vocabulary would be too rare
SMALLEST_VOCABULARY = 320


@dataclass(frozen=True)
class Recipe(Schedule):
    layers: int = 3
    d_model: int = 96
    heads: int = 3
    d_ff: int = 192
    context: int = 256
    vocab_size: int = 2048
    batch_tokens: int = 1536
    muon_rate: float = 0.01
    adam_rate: float = 0.012
    warmup: float = 0.03
    dropout_per_epoch: float = 0.015
    most_epochs: float = 16

    def config(self, vocab_size: int) -> LlamaConfig:
        sizes = (self.layers, self.d_model, self.heads, self.heads, self.d_ff)
        return LlamaConfig(vocab_size, self.context, *sizes, rope_base=10_000.0)

    @property
    def parameters(self) -> int:
        """Those of the matrices."""
        return self.d_model * (self.vocab_size + self.layers * (4 * self.d_model + 3 * self.d_ff))

    def window_at(self, done: float) -> int:
        """Short windows cost less, and teach as much until the model has learnt to look far."""
        return self.context // (4 if done < 0.35 else 2 if done < 0.7 else 1)


TINY = Recipe(
    layers=2,
    d_model=64,
    heads=2,
    d_ff=128,
    context=128,
    batch_tokens=1024,
    muon_rate=0.012,
    adam_rate=0.025,
)
SMALL = Recipe()
WIDER = Recipe(
    d_model=128,
    heads=4,
    d_ff=256,
    batch_tokens=2048,
    muon_rate=0.008,
    adam_rate=0.008,
    weight_decay=0.25,
    dropout=0.15,
    dropout_per_epoch=0.02,
)
DEEPER = replace(WIDER, layers=4, d_model=192, d_ff=512, vocab_size=4096, batch_tokens=4096)
MEDIUM = replace(
    DEEPER, layers=6, d_model=256, d_ff=704, batch_tokens=16_384, muon_rate=5e-3, adam_rate=5e-3
)
PAPER = replace(
    MEDIUM,
    d_model=512,
    heads=8,
    d_ff=1408,
    context=512,
    vocab_size=8192,
    batch_tokens=32_768,
    muon_rate=3e-3,
    adam_rate=3e-3,
)
SIZES = {"small": SMALL, "medium": MEDIUM, "paper": PAPER}
# From how many seconds on 2 cores each one is chosen.
LADDER = {0: TINY, 90: SMALL, 270: WIDER, 1500: DEEPER, 6000: MEDIUM, 60_000: PAPER}
SPEEDS = {"cuda": 100.0, "mps": 5.0}  # rough guesses, against 2 cores


def choose(size: str | None, seconds: float, characters: int, device: torch.device) -> Recipe:
    """The named size, or else the largest that the time can train and the text can fill."""
    if size:
        recipe = SIZES[size]
    else:
        work = seconds * SPEEDS.get(device.type, min(torch.get_num_threads(), 8) / 2)
        fitting = [x for least, x in LADDER.items() if least <= work and x.parameters <= characters]
        recipe = fitting[-1] if fitting else TINY
    affordable = max(SMALLEST_VOCABULARY, characters // CHARACTERS_FOR_A_TOKEN)
    return replace(recipe, vocab_size=min(recipe.vocab_size, affordable))
