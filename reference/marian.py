"""The course's layers, arranged to take the weights of a published OPUS-MT model (lesson 14)."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from reference.embedding import TokenEmbedding
from reference.masks import causal_mask, padding_mask
from reference.model import Config, Decoder, Encoder
from reference.positions import sinusoidal_table
from reference.sublayers import FeedForward


def marian_table(length: int, d_model: int) -> Tensor:
    """The paper's sinusoids in Marian's order: all the sines, and then all the cosines."""
    table = sinusoidal_table(length, d_model)
    sines, cosines = table[:, 0::2], table[:, 1::2]  # (length, d_model / 2) each
    return torch.cat([sines, cosines], dim=1)  # (length, d_model)


def rename_weight(name: str) -> str:
    """The course's name for a published weight."""
    ours = {
        "shared": "embedding.table",
        "final_logits_bias": "output_bias",
        "self_attn": "self_attention",
        "self_attn_layer_norm": "self_norm.norm",
        "encoder_attn": "cross_attention",
        "encoder_attn_layer_norm": "cross_norm.norm",
        "fc1": "feed_forward.expand",
        "fc2": "feed_forward.contract",
        "final_layer_norm": "feed_forward_norm.norm",
    }
    parts = name.removeprefix("model.").split(".")
    return ".".join(ours.get(part, part) for part in parts)


def load_weights(model: nn.Module, published: dict[str, Tensor]) -> nn.Module:
    """The model, given these weights. A missing, unknown or misshapen one is an error."""
    spare = {"embed_tokens", "lm_head", "embed_positions"}  # copies, and tables that we compute
    weights = {
        rename_weight(name): weight
        for name, weight in published.items()
        if spare.isdisjoint(name.split("."))
    }
    model.load_state_dict(weights, strict=True)
    return model


class Marian(nn.Module):
    """The course's two stacks, between Marian's own embedding, positions and head."""

    positions: Tensor

    def __init__(
        self,
        config: Config,
        positions: Tensor,
        activation: Callable[[Tensor], Tensor] = nn.functional.silu,
    ) -> None:
        super().__init__()
        self.config = config
        sizes = (config.layers, config.d_model, config.heads, config.d_ff, config.dropout)
        # One table serves both languages, and the head too.
        self.embedding = TokenEmbedding(config.target_vocab_size, config.d_model)
        self.register_buffer("positions", positions)  # (max_length, d_model)
        self.encoder = Encoder(*sizes)
        self.decoder = Decoder(*sizes)
        for layer in [*self.encoder.layers, *self.decoder.layers]:
            layer.feed_forward = FeedForward(config.d_model, config.d_ff, activation)
        self.output_bias = nn.Parameter(torch.zeros(1, config.target_vocab_size))
        # A piece may keep a constant in a buffer. No published file has it, so don't ask for it.
        for module in self.modules():
            for name, buffer in list(module.named_buffers(recurse=False)):
                module.register_buffer(name, buffer, persistent=False)

    def encode(self, source: Tensor) -> Tensor:
        x = self.embedding(source) + self.positions[: source.size(1)]  # (batch, source, d_model)
        return self.encoder(x, padding_mask(source, self.config.pad_id, x.dtype))

    def decode(self, decoder_input: Tensor, memory: Tensor, source: Tensor) -> Tensor:
        length = decoder_input.size(1)
        x = self.embedding(decoder_input) + self.positions[:length]  # (batch, target, d_model)
        # Decoding starts from the padding id, so a padding mask would block the start itself.
        self_mask = causal_mask(length, 0, x.device, x.dtype)
        x = self.decoder(x, memory, self_mask, padding_mask(source, self.config.pad_id, x.dtype))
        logits = x @ self.embedding.table.weight.T + self.output_bias  # (batch, target, vocab)
        logits[..., self.config.pad_id] = -math.inf  # padding is never the next word
        return logits

    def forward(self, source: Tensor, decoder_input: Tensor) -> Tensor:
        return self.decode(decoder_input, self.encode(source), source)
