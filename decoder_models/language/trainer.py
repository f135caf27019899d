"""A Llama's forward pass in training, with fused matrices and few passes over memory."""

from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from decoder_models.optimizer import SHORT_NEWTON_SCHULZ, FlatOptimizer, Fuse
from decoder_models.trainer import Batch, Noise, Trainer
from reference import Llama, LlamaConfig


class BlockWeights(NamedTuple):
    attention_norm: Tensor
    query_key_value: Tensor
    out: Tensor
    feed_forward_norm: Tensor
    gate: Tensor
    up: Tensor
    down: Tensor


class Weights(NamedTuple):
    table: Tensor
    blocks: list[BlockWeights]
    final_norm: Tensor
    head: Tensor


def arrange(model: Llama, fuse: Fuse) -> Weights:
    def fused(*modules: Any) -> Tensor:
        return fuse([module.weight for module in modules])

    def block_weights(block: Any) -> BlockWeights:
        attend, network = block.attention, block.feed_forward
        return BlockWeights(
            fused(block.attention_norm),
            fused(attend.q_proj, attend.k_proj, attend.v_proj),
            fused(attend.out_proj),
            fused(block.feed_forward_norm),
            *map(fused, (network.gate_proj, network.up_proj, network.down_proj)),
        )

    blocks = [block_weights(block) for block in model.blocks]
    return Weights(fused(model.token_embedding), blocks, fused(model.final_norm), fused(model.head))


class Normalise(torch.autograd.Function):
    """RMSNorm without its scale. Its gradient, written out, takes half of autograd's work."""

    @staticmethod
    def forward(context: Any, x: Tensor, eps: float) -> Tensor:
        norm = torch.linalg.vector_norm(x, dim=-1, keepdim=True)  # (slots, 1)
        factor = (norm.square_() / x.size(-1) + eps).rsqrt_()
        normed = x * factor
        context.save_for_backward(normed, factor)
        return normed

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        (normed, factor), (gradient,) = context.saved_tensors, gradients
        along = (gradient * normed).mean(dim=-1, keepdim=True)  # (slots, 1)
        return torch.addcmul(gradient, normed, along, value=-1).mul_(factor), None


class Rotation:
    """RoPE as one product of complex numbers, for queries, keys and values together.

    That needs each pair of columns side by side. Reordering the rows of the query's and the key's
    matrices alike changes no score.
    """

    def __init__(self, config: LlamaConfig, device: torch.device) -> None:
        heads, half = config.heads, config.d_model // config.heads // 2
        speeds = config.rope_base ** (-torch.arange(half) / half)
        rotates = torch.tensor([1.0, 1.0, 0.0])[:, None, None]  # queries and keys, not values
        angles = torch.arange(config.context)[:, None, None, None] * rotates * speeds
        turns = torch.polar(torch.ones_like(angles), angles)  # (time, 3, 1, half)
        self.turns = turns.expand(-1, -1, heads, -1).contiguous().to(device)
        rows = torch.arange(3 * config.d_model).view(3, heads, 2, half)
        self.order = torch.cat([rows[:2].mT.flatten(), rows[2].flatten()]).to(device)

    def __call__(self, projected: Tensor, time: int) -> tuple[Tensor, ...]:
        """From (slots, 3 * d_model) to three of (rows, heads, time, d_head)."""
        turns = self.turns[:time]
        pairs = torch.view_as_complex(projected.float().view(-1, *turns.shape, 2))
        turned = torch.view_as_real(pairs * turns).flatten(-2).to(projected.dtype)
        return tuple(part.transpose(1, 2) for part in turned.unbind(2))


class TextTrainer(Trainer):
    """For a Llama in which every head has keys of its own. A batch is one (rows, time + 1)."""

    def __init__(self, model: Llama, dtype: torch.dtype) -> None:
        arranged = partial(arrange, model)
        super().__init__(FlatOptimizer(arranged, [model.blocks], dtype, SHORT_NEWTON_SCHULZ))
        self.config = model.config
        self.rotate = Rotation(model.config, self.optimizer.master.device)

    def forward(self, batch: Batch, noise: Noise) -> tuple[Tensor, Tensor]:
        weights, eps, (windows,) = self.optimizer.weights, self.config.eps, batch
        ids, labels = windows[:, :-1], windows[:, 1:]
        x = noise.drop(F.embedding(ids.flatten(), weights.table))  # (slots, d_model)
        # A norm's scale goes into the matrix that follows it, which is smaller than `x`.
        for block in weights.blocks:
            matrix = (block.query_key_value * block.attention_norm).index_select(
                0, self.rotate.order
            )
            query, key, value = self.rotate(F.linear(Normalise.apply(x, eps), matrix), ids.size(1))
            mixed = F.scaled_dot_product_attention(query, key, value, is_causal=True)
            x = noise.add(x, F.linear(mixed.transpose(1, 2).reshape(x.shape), block.out))
            normed = Normalise.apply(x, eps)
            gate = F.silu(F.linear(normed, block.gate * block.feed_forward_norm))
            hidden = gate * F.linear(normed, block.up * block.feed_forward_norm)  # (slots, d_ff)
            x = noise.add(x, F.linear(hidden, block.down))
        logits = F.linear(Normalise.apply(x, eps), weights.head * weights.final_norm)
        return logits, labels.flatten()

    def noise_needed(self, batch: Batch) -> int:
        return batch[0][:, 1:].numel() * self.config.d_model * (1 + 2 * self.config.layers)
