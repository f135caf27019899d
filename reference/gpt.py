"""GPT: a decoder with no encoder, in GPT-2's design (lesson 15)."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from reference.masks import causal_mask
from reference.model_cache import LayerCache, ModelCache, attend_with_cache
from reference.multi_head import MultiHeadAttention
from reference.sublayers import FeedForward, LayerNorm


@dataclass(frozen=True)
class GPTConfig:
    """A GPT's sizes. The defaults are those of the smallest GPT-2."""

    vocab_size: int = 50257
    context: int = 1024  # the most tokens that the model reads at once
    layers: int = 12
    d_model: int = 768
    heads: int = 12
    d_ff: int = 3072
    eps: float = 1e-5


def gelu(x: Tensor) -> Tensor:
    """GPT-2's non-linearity: a smooth ReLU, in the form that uses tanh."""
    return nn.functional.gelu(x, approximate="tanh")


class Block(nn.Module):
    """Self-attention, then feed-forward. Each reads a normed copy of `x`, and adds to `x`."""

    def __init__(self, d_model: int, heads: int, d_ff: int, eps: float = 1e-5) -> None:
        super().__init__()
        self.heads = heads  # given
        self.attention_norm = LayerNorm(d_model, eps)
        self.attention = MultiHeadAttention(d_model, heads)
        self.feed_forward_norm = LayerNorm(d_model, eps)
        self.feed_forward = FeedForward(d_model, d_ff, gelu)

    def forward(self, x: Tensor, mask: Tensor, cache: LayerCache | None = None) -> Tensor:
        normed = self.attention_norm(x)
        x = x + attend_with_cache(self.attention, normed, normed, mask, cache, self.heads)
        return x + self.feed_forward(self.feed_forward_norm(x))


class GPT(nn.Module):
    """From token ids to the logits of each position's next token."""

    def __init__(self, config: GPTConfig) -> None:
        super().__init__()
        self.config = config  # given
        self.token_embedding = nn.Embedding(config.vocab_size, config.d_model)  # given
        self.position_embedding = nn.Embedding(config.context, config.d_model)  # given
        # Small rows give small logits, so an untrained model finds every token about as likely.
        for embedding in (self.token_embedding, self.position_embedding):  # given
            nn.init.normal_(embedding.weight, std=0.02)
        sizes = (config.d_model, config.heads, config.d_ff, config.eps)
        self.blocks = nn.ModuleList(Block(*sizes) for _ in range(config.layers))
        self.final_norm = LayerNorm(config.d_model, config.eps)
        self.head = nn.Linear(config.d_model, config.vocab_size, bias=False)
        self.head.weight = self.token_embedding.weight  # tied: one parameter with two names

    def forward(
        self,
        ids: Tensor,
        positions: Tensor | None = None,
        mask: Tensor | None = None,
        cache: ModelCache | None = None,
    ) -> Tensor:
        past, time = 0 if cache is None else cache.length, ids.size(1)
        if positions is None:
            positions = torch.arange(past, past + time, device=ids.device)[None]  # (1, time)
        x = self.token_embedding(ids) + self.position_embedding(positions)  # (batch, time, d_model)
        if mask is None:
            mask = causal_mask(time, past, x.device, x.dtype)  # (time, past + time)
        for index, block in enumerate(self.blocks):
            x = block(x, mask, None if cache is None else cache.layers[index])
        return self.head(self.final_norm(x))  # (batch, time, vocab)


def model_cost(config: GPTConfig, tokens: int, bytes_per_number: int = 4) -> tuple[int, int, int]:
    """A GPT's parameters, its FLOPs for the last of `tokens` tokens, and their cache's bytes."""
    d_model, d_ff = config.d_model, config.d_ff
    matrices = 4 * d_model * d_model + 2 * d_model * d_ff  # of one block: attention, feed-forward
    biases = 5 * d_model + d_ff
    norm = 2 * d_model
    tables = (config.vocab_size + config.context) * d_model
    parameters = tables + config.layers * (matrices + biases + 2 * norm) + norm

    mixing = 2 * tokens * d_model  # the scores, and the weighted mean of the values
    flops = 2 * (config.layers * (matrices + mixing) + config.vocab_size * d_model)
    cache_bytes = 2 * config.layers * tokens * d_model * bytes_per_number
    return parameters, flops, cache_bytes
