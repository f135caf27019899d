"""The tuned training step: `reference.train_step`'s gradients, for less work."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from reference import Transformer
from translator import layers
from translator.layers import Noise
from translator.optimizer import FlatOptimizer
from translator.packing import Batch
from translator.tokenizers import BOS_ID, PAD_ID
from translator.weights import Weights


def packed_logits(weights: Weights, batch: Batch, noise: Noise) -> Tensor:
    """Teacher-forced logits for every slot of a packed batch: (rows * width, vocab)."""
    source, source_positions = batch.source.unbind(1)  # each (rows, source width)
    labels, positions = batch.labels.unbind(1)  # each (rows, width)
    decoder_input = labels.roll(1, dims=1).masked_fill(positions == 0, BOS_ID)
    # Number the sentences of each row. A slot of padding counts as a sentence of its own.
    source_sentence = (source_positions == 0).cumsum(1)
    sentence = (positions == 0).cumsum(1)
    source_mask, self_mask, memory_mask = (
        layers.attention_mask(allowed, weights.heads, weights.positions.dtype)
        for allowed in (
            source_sentence[:, :, None] == source_sentence[:, None, :],
            (sentence[:, :, None] == sentence[:, None, :]).tril(),
            sentence[:, :, None] == source_sentence[:, None, :],
        )
    )
    x = layers.embed(
        weights.source_table, source, F.embedding(source_positions, weights.positions), noise
    )
    memory = layers.encoder(weights, x, source_mask, noise)
    x = layers.embed(
        weights.target_table, decoder_input, F.embedding(positions, weights.positions), noise
    )
    x = layers.decoder(weights, x, memory, self_mask, memory_mask, noise)
    return F.linear(x.flatten(0, 1), *weights.head)


class Trainer:
    """Trains a reference Transformer in place, on the device where it lies."""

    def __init__(self, model: Transformer, dtype: torch.dtype, smoothing: float) -> None:
        self.config = model.config
        self.optimizer = FlatOptimizer(model, dtype)
        self.smoothing = smoothing
        self.totals = self.optimizer.master.new_zeros(2)  # the summed loss, and the real tokens
        self.graphs: dict[tuple, tuple[torch.cuda.CUDAGraph, list[Tensor]]] = {}
        self.pool: Tensor | None = None

    def noise_needed(self, batch: Batch) -> int:
        source, target = batch.source.numel() // 2, batch.labels.numel() // 2
        count = self.config.layers
        return self.config.d_model * (source * (1 + 2 * count) + target * (1 + 3 * count))

    def draw_noise(self, dropout: float, batches: list[Batch], seed: int) -> None:
        """Random numbers are slow, so draw one pool for all these batches to take slices of."""
        self.pool = None
        if dropout:
            working = self.optimizer.working
            generator = torch.Generator(working.device).manual_seed(seed)
            size = 2 * max(map(self.noise_needed, batches))
            draws = torch.rand(size, device=working.device, generator=generator)
            self.pool = draws.ge_(dropout).div_(1 - dropout).to(working.dtype)

    def step(self, batch: Batch, rng: np.random.Generator) -> None:
        """One update. Nothing here waits for a GPU to finish."""
        inputs = [*batch]
        if self.pool is not None:
            needed = self.noise_needed(batch)
            inputs.append(self.pool.narrow(0, int(rng.integers(len(self.pool) - needed)), needed))
        if batch.source.is_cuda:
            with torch.cuda.device(batch.source.device):
                self.replay(inputs)
        else:
            self.update(*inputs)

    def update(self, source: Tensor, labels: Tensor, factors: Tensor | None = None) -> None:
        self.optimizer.update(self.gradients(Batch(source, labels), Noise(factors)))

    def gradients(self, batch: Batch, noise: Noise) -> tuple[Tensor, ...]:
        """Gradients of the smoothed loss, summed over real tokens and divided by all slots."""
        with torch.enable_grad():
            logits = packed_logits(self.optimizer.weights, batch, noise)
        labels = batch.labels[:, 0].reshape(-1, 1).long()  # (slots, 1)
        real = labels != PAD_ID
        # Cross-entropy's gradient is the probabilities less the wanted ones: no need to derive it.
        slope = logits.detach().softmax(-1)  # (slots, vocab)
        right = slope.gather(1, labels).float()
        self.totals += torch.stack([-(right.clamp(min=1e-30).log() * real).sum(), real.sum()])
        slope.scatter_(1, labels, (right - (1 - self.smoothing)).to(slope.dtype))
        slope.sub_(self.smoothing / slope.size(1)).mul_((real / len(real)).to(slope.dtype))
        return torch.autograd.grad(logits, self.optimizer.leaves, slope)

    def replay(self, inputs: list[Tensor]) -> None:
        """A GPU waits on Python's thousand launches a step, so record them once for each shape."""
        shapes = tuple(x.shape for x in inputs)
        if shapes in self.graphs:
            graph, slots = self.graphs[shapes]
            for slot, x in zip(slots, inputs, strict=True):
                slot.copy_(x)
            graph.replay()
            return
        # A shape's first step runs plainly, which warms the libraries up. Recording runs nothing.
        slots = [x.clone() for x in inputs]
        self.update(*slots)
        memory = next((graph.pool() for graph, _ in self.graphs.values()), None)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, pool=memory):
            self.update(*slots)
        self.graphs[shapes] = graph, slots

    def take_loss(self) -> tuple[float, int]:
        """The mean loss, without smoothing, and the count of real tokens, since the last call."""
        loss, tokens = self.totals.tolist()
        self.totals.zero_()
        return loss / max(tokens, 1), round(tokens)
