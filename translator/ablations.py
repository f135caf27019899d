"""Small translators that are trained with one thing removed (lesson 13)."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

import reference
from translator.practice import PhrasebookData

REMOVABLE = (
    "nothing",
    "causal mask",
    "shift",
    "padding mask",
    "positions",
    "scaling",
    "cross-attention",
)
SIZES = {"layers": 1, "d_model": 64, "heads": 4, "d_ff": 128}
STEPS, BATCH_SIZE, PEAK_RATE = 640, 32, 8e-3
LONGEST = 12  # tokens in a translation, which is more than any of the short sentences has
MOST_WORDS = 4  # in an English sentence: so small a model needs long to learn the longer ones


class Ablated(nn.Module):
    """A Transformer's own parts, wired up again without one thing.

    `pieces` is `reference`, or what `begin` returns: then the parts are the student's.
    """

    def __init__(self, config: reference.Config, without: str, pieces: Any = reference) -> None:
        super().__init__()
        if without not in REMOVABLE:
            raise ValueError(f"Choose what to remove from {', '.join(REMOVABLE)}, not {without!r}.")
        self.config, self.without, self.pieces = config, without, pieces
        self.parts = pieces.Transformer(config)
        if without == "scaling":
            undo_scaling(self.parts, math.sqrt(config.d_model // config.heads))

    def encode(self, source: Tensor) -> Tensor:
        x = self._placed(self.parts.source_embedding(source))
        return self.parts.encoder(x, self._padding_mask(source))

    def decode(self, decoder_input: Tensor, memory: Tensor, source: Tensor) -> Tensor:
        x = self._placed(self.parts.target_embedding(decoder_input))
        self_mask = self._padding_mask(decoder_input)
        if self.without != "causal mask":
            self_mask = self_mask + self.pieces.causal_mask(x.size(1), 0, x.device)
        if self.without == "cross-attention":
            memory = torch.zeros_like(memory)  # so the sublayer can only add a constant
        return self.parts.head(self.parts.decoder(x, memory, self_mask, self._padding_mask(source)))

    def forward(self, source: Tensor, decoder_input: Tensor) -> Tensor:
        return self.decode(decoder_input, self.encode(source), source)

    def loss(self, source: Tensor, labels: Tensor) -> Tensor:
        """The teacher-forced loss, as this model's training computes it."""
        shifted = self.pieces.shift_right(labels, PhrasebookData.bos_id)
        logits = self(source, labels if self.without == "shift" else shifted)
        return self.pieces.sequence_loss(logits, labels, self.config.pad_id)

    def _placed(self, x: Tensor) -> Tensor:
        return x if self.without == "positions" else self.parts.positions(x)

    def _padding_mask(self, ids: Tensor) -> Tensor:
        mask = self.pieces.padding_mask(ids, self.config.pad_id)
        return torch.zeros_like(mask) if self.without == "padding mask" else mask


class Times(nn.Module):
    """Multiplies a parameter by a constant, wherever it is used."""

    def __init__(self, factor: float) -> None:
        super().__init__()
        self.factor = factor

    def forward(self, parameter: Tensor) -> Tensor:
        return parameter * self.factor


def undo_scaling(model: nn.Module, root: float) -> None:
    """Multiply every query by the square root that attention divides the scores by."""
    for projection in [part for name, part in model.named_modules() if name.endswith("q_proj")]:
        for name in ("weight", "bias"):
            parametrize.register_parametrization(projection, name, Times(root))


@dataclass(repr=False)
class Experiment:
    """One trained model, with its loss at each step."""

    model: Ablated
    data: PhrasebookData
    losses: list[float]

    def translate(self, lines: Iterable[str]) -> list[str]:
        """Greedy translations, with any special tokens that the model writes before <end>.

        No source is padded, so each is what its line gives alone, even without a padding mask.
        """
        data = self.data
        sources = [data.source.encode(line) for line in lines]
        translations = [""] * len(sources)
        for length in set(map(len, sources)) - {0}:
            group = [line for line, ids in enumerate(sources) if len(ids) == length]
            source = torch.tensor([sources[line] for line in group])
            rows = self.model.pieces.greedy_decode(
                self.model, source, data.bos_id, data.eos_id, data.pad_id, LONGEST
            )
            for line, row in zip(group, rows.tolist(), strict=True):
                ids = itertools.takewhile(lambda token: token != data.eos_id, row)
                translations[line] = " ".join(data.target.tokens[token] for token in ids)
        return translations

    def held_out_loss(self) -> float:
        """The loss on the validation set."""
        with reference.evaluating(self.model):
            return self.model.loss(*self.data.batch(self.data.validation)).item()

    def accuracy(self) -> float:
        """The share of those sentences that it translates exactly."""
        pairs = self.data.validation
        guesses = self.translate([english for english, _ in pairs])
        right = [guess == roman for guess, (_, roman) in zip(guesses, pairs, strict=True)]
        return sum(right) / len(right)


@lru_cache(maxsize=1)
def _batches(data: PhrasebookData, seed: int, steps: int) -> list[tuple[Tensor, Tensor]]:
    """Every model of one seed sees these, so they are tokenised only once."""
    return list(itertools.islice(data.shortened(MOST_WORDS).batches(BATCH_SIZE, seed), steps))


def train_without(
    without: str, data: PhrasebookData, pieces: Any = reference, seed: int = 0, steps: int = STEPS
) -> Experiment:
    """Train on the CPU. One seed gives every model the same starting weights and batches."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        model = Ablated(data.config(**SIZES), without, pieces)
    optimizer = torch.optim.Adam(model.parameters(), betas=(0.9, 0.98), fused=True)
    losses = []
    for step, (source, labels) in enumerate(_batches(data, seed, steps)):
        done = (step + 0.5) / steps
        optimizer.param_groups[0]["lr"] = PEAK_RATE * min(done / 0.1, (1 - done) / 0.9)
        optimizer.zero_grad()
        loss = model.loss(source, labels)
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        losses.append(loss.item())
    return Experiment(model.eval(), data.shortened(MOST_WORDS), losses)


def train_all(
    data: PhrasebookData, pieces: Any = reference, seed: int = 0
) -> dict[str, Experiment]:
    """A model for each thing that can be removed. An interrupt keeps those that were finished."""
    runs: dict[str, Experiment] = {}
    try:
        for removed in REMOVABLE:
            runs[removed] = train_without(removed, data, pieces, seed)
            print(f"Trained {len(runs)} of {len(REMOVABLE)}. Removed: {removed}.")
    except KeyboardInterrupt:
        print(f"Stopped after {len(runs)} of {len(REMOVABLE)} models. Run this cell again for all.")
    return runs
