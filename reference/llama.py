"""Llama: GPT with RMSNorm, rotary positions, SwiGLU and grouped-query attention (lesson 19)."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from reference.dot_product import attention
from reference.masks import causal_mask
from reference.model_cache import LayerCache, ModelCache
from reference.multi_head import merge_heads, split_heads


@dataclass(frozen=True)
class LlamaConfig:
    """A Llama's sizes. The defaults are those of SmolLM2-135M."""

    vocab_size: int = 49152
    context: int = 8192  # the most tokens that the model reads at once
    layers: int = 30
    d_model: int = 576
    heads: int = 9
    kv_heads: int = 3
    d_ff: int = 1536
    eps: float = 1e-5
    rope_base: float = 100_000.0
    tie_embeddings: bool = True


class RMSNorm(nn.Module):
    """Divide each position's vector by its root mean square, then apply a learned scale."""

    def __init__(self, d_model: int, eps: float = 1e-5) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(d_model))
        self.eps = eps

    def forward(self, x: Tensor) -> Tensor:
        wide = x.to(torch.promote_types(x.dtype, torch.float32))  # in float16, 256² overflows
        mean_square = wide.square().mean(dim=-1, keepdim=True)  # (batch, time, 1)
        return (wide / torch.sqrt(mean_square + self.eps)).to(x.dtype) * self.weight


def apply_rope(x: Tensor, positions: Tensor, base: float = 10_000.0) -> Tensor:
    """Rotate column i with column i + d_head / 2, by an angle that grows with the position.

    `x` is (batch, heads, time, d_head), and `positions` is (batch, time) or (1, time).
    """
    half = x.size(-1) // 2
    wide = torch.promote_types(x.dtype, torch.float32)  # bfloat16 cannot tell 256 from 257
    speeds = base ** (-torch.arange(half, device=x.device, dtype=wide) / half)  # (half,)
    angles = positions[:, None, :, None] * speeds  # (batch, 1, time, half)
    cos, sin = angles.cos().to(x.dtype), angles.sin().to(x.dtype)
    first, second = x[..., :half], x[..., half:]
    return torch.cat([first * cos - second * sin, first * sin + second * cos], dim=-1)


class SwiGLU(nn.Module):
    """A feed-forward network in which one branch is a gate on the other."""

    def __init__(self, d_model: int, d_ff: int) -> None:
        super().__init__()
        self.gate_proj = nn.Linear(d_model, d_ff, bias=False)
        self.up_proj = nn.Linear(d_model, d_ff, bias=False)
        self.down_proj = nn.Linear(d_ff, d_model, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        gate = nn.functional.silu(self.gate_proj(x))  # (batch, time, d_ff)
        return self.down_proj(gate * self.up_proj(x))  # (batch, time, d_model)


class GroupedAttention(nn.Module):
    """Self-attention with RoPE, in which neighbouring query heads share their keys and values."""

    def __init__(self, d_model: int, heads: int, kv_heads: int, base: float = 10_000.0) -> None:
        super().__init__()
        if d_model % (2 * heads):  # given
            raise ValueError(f"{heads} heads cannot each take an even number of {d_model} columns")
        if heads % kv_heads:  # given
            raise ValueError(f"{heads} query heads cannot form {kv_heads} equal groups")
        self.heads, self.kv_heads, self.base = heads, kv_heads, base  # given
        d_head = d_model // heads
        self.q_proj = nn.Linear(d_model, d_model, bias=False)
        self.k_proj = nn.Linear(d_model, kv_heads * d_head, bias=False)
        self.v_proj = nn.Linear(d_model, kv_heads * d_head, bias=False)
        self.out_proj = nn.Linear(d_model, d_model, bias=False)

    def forward(
        self, x: Tensor, positions: Tensor, mask: Tensor, cache: LayerCache | None = None
    ) -> tuple[Tensor, Tensor]:
        query = split_heads(self.q_proj(x), self.heads)  # (batch, heads, time, d_head)
        key = split_heads(self.k_proj(x), self.kv_heads)  # (batch, kv_heads, time, d_head)
        value = split_heads(self.v_proj(x), self.kv_heads)  # (batch, kv_heads, time, d_head)
        query = apply_rope(query, positions, self.base)
        key = apply_rope(key, positions, self.base)
        if cache is not None:
            key, value = cache.extend(key, value)  # (batch, kv_heads, past + time, d_head)
        group = self.heads // self.kv_heads
        key = key.repeat_interleave(group, dim=1)  # (batch, heads, past + time, d_head)
        value = value.repeat_interleave(group, dim=1)
        mixed, weights = attention(query, key, value, mask)
        return self.out_proj(merge_heads(mixed)), weights  # (batch, time, d_model)


class LlamaBlock(nn.Module):
    """GPT's pre-norm block, with new norms, a new attention and a new feed-forward network."""

    def __init__(self, config: LlamaConfig) -> None:
        super().__init__()
        d_model = config.d_model
        self.attention_norm = RMSNorm(d_model, config.eps)
        self.attention = GroupedAttention(d_model, config.heads, config.kv_heads, config.rope_base)
        self.feed_forward_norm = RMSNorm(d_model, config.eps)
        self.feed_forward = SwiGLU(d_model, config.d_ff)

    def forward(
        self, x: Tensor, positions: Tensor, mask: Tensor, cache: LayerCache | None = None
    ) -> Tensor:
        update, _ = self.attention(self.attention_norm(x), positions, mask, cache)
        x = x + update
        return x + self.feed_forward(self.feed_forward_norm(x))


class Llama(nn.Module):
    """It is called as GPT is. It has no table of positions: they go to every attention."""

    def __init__(self, config: LlamaConfig) -> None:
        super().__init__()
        self.config = config
        self.token_embedding = nn.Embedding(config.vocab_size, config.d_model)
        nn.init.normal_(self.token_embedding.weight, std=0.02)
        self.blocks = nn.ModuleList(LlamaBlock(config) for _ in range(config.layers))
        self.final_norm = RMSNorm(config.d_model, config.eps)
        self.head = nn.Linear(config.d_model, config.vocab_size, bias=False)
        if config.tie_embeddings:
            self.head.weight = self.token_embedding.weight

    def forward(
        self,
        ids: Tensor,
        positions: Tensor | None = None,
        mask: Tensor | None = None,
        cache: ModelCache | None = None,
    ) -> Tensor:
        past, time = 0 if cache is None else cache.length, ids.size(1)
        x = self.token_embedding(ids)  # (batch, time, d_model)
        if positions is None:
            positions = torch.arange(past, past + time, device=ids.device)[None]  # (1, time)
        if mask is None:
            mask = causal_mask(time, past, x.device, x.dtype)  # (time, past + time)
        for index, block in enumerate(self.blocks):
            x = block(x, positions, mask, None if cache is None else cache.layers[index])
        return self.head(self.final_norm(x))  # (batch, time, vocab)
