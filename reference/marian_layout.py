"""The names and shapes in a published OPUS-MT file, for working without one (lesson 14)."""

import torch
from torch import Tensor

from reference.marian import marian_table
from reference.model import Config


def made_weights(config: Config, seed: int = 0, spare: bool = True) -> dict[str, Tensor]:
    """Random weights, laid out as the published ones are.

    `spare` adds what some files hold and others leave out: further names for the embedding, and
    the two position tables.
    """
    generator = torch.Generator().manual_seed(seed)

    def random(*shape: int) -> Tensor:
        return torch.randn(shape, generator=generator) / shape[-1] ** 0.5

    shared = random(config.target_vocab_size, config.d_model)
    weights = {"final_logits_bias": random(1, len(shared)), "model.shared.weight": shared}
    for stack in ("encoder", "decoder"):
        if spare:
            positions = marian_table(config.max_length, config.d_model)
            weights[f"model.{stack}.embed_tokens.weight"] = shared
            weights[f"model.{stack}.embed_positions.weight"] = positions
        for index in range(config.layers):
            for part, shape in _layer(config, stack).items():
                name = f"model.{stack}.layers.{index}.{part}"
                weights[f"{name}.weight"] = random(*shape) + part.endswith("norm")
                weights[f"{name}.bias"] = random(shape[0])
    return weights | ({"lm_head.weight": shared} if spare else {})


def _layer(config: Config, stack: str) -> dict[str, tuple[int, ...]]:
    """Each part of a layer, and the shape of its weight."""
    d_model, d_ff = config.d_model, config.d_ff
    shapes: dict[str, tuple[int, ...]] = {}
    for attention in ["self_attn", "encoder_attn"] if stack == "decoder" else ["self_attn"]:
        shapes |= {f"{attention}.{x}_proj": (d_model, d_model) for x in ("k", "v", "q", "out")}
        shapes[f"{attention}_layer_norm"] = (d_model,)
    return shapes | {"fc1": (d_ff, d_model), "fc2": (d_model, d_ff), "final_layer_norm": (d_model,)}
