"""A translator's forward pass in training, on packed batches."""

from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from decoder_models.optimizer import FlatOptimizer
from decoder_models.trainer import Batch, Noise, Trainer
from reference import Transformer
from translator import layers
from translator.tokenizers import BOS_ID, PAD_ID
from translator.weights import Weights, arrange


def packed_logits(weights: Weights, batch: Batch, noise: Noise) -> Tensor:
    """Teacher-forced logits for every slot of a packed batch: (rows * width, vocab)."""
    source, source_positions = batch[0].unbind(1)  # each (rows, source width)
    labels, positions = batch[1].unbind(1)  # each (rows, width)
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


class TranslationTrainer(Trainer):
    """Gives `reference.train_step`'s gradients."""

    def __init__(self, model: Transformer, dtype: torch.dtype, smoothing: float) -> None:
        optimizer = FlatOptimizer(partial(arrange, model), [model.encoder, model.decoder], dtype)
        super().__init__(optimizer, smoothing, PAD_ID)
        self.config = model.config

    def forward(self, batch: Batch, noise: Noise) -> tuple[Tensor, Tensor]:
        _, labels = batch
        return packed_logits(self.optimizer.weights, batch, noise), labels[:, 0].flatten()

    def noise_needed(self, batch: Batch) -> int:
        source, target = (side.numel() // 2 for side in batch)
        count = self.config.layers
        return self.config.d_model * (source * (1 + 2 * count) + target * (1 + 3 * count))
