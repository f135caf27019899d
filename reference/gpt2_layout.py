"""The names and shapes in a published GPT-2 file, for working without one (lesson 18)."""

from collections.abc import Mapping

import torch
from torch import Tensor

# Each layer of a published block, and the layers of ours that stand side by side in it.
IN_A_BLOCK = {
    "ln_1": ["attention_norm"],
    "attn.c_attn": ["attention.q_proj", "attention.k_proj", "attention.v_proj"],
    "attn.c_proj": ["attention.out_proj"],
    "ln_2": ["feed_forward_norm"],
    "mlp.c_fc": ["feed_forward.expand"],
    "mlp.c_proj": ["feed_forward.contract"],
}


def as_published(weights: Mapping[str, Tensor], layers: int) -> dict[str, Tensor]:
    """A GPT's state dict, laid out as GPT-2's file is: the inverse of `convert_gpt2`."""
    published = {
        "wte.weight": weights["token_embedding.weight"],
        "wpe.weight": weights["position_embedding.weight"],
        "ln_f.weight": weights["final_norm.weight"],
        "ln_f.bias": weights["final_norm.bias"],
    }
    for index in range(layers):
        for theirs, ours in IN_A_BLOCK.items():
            for kind in ("weight", "bias"):
                joined = torch.cat([weights[f"blocks.{index}.{name}.{kind}"] for name in ours])
                # `t` makes a matrix (inputs, outputs), and leaves a vector as it is.
                published[f"h.{index}.{theirs}.{kind}"] = joined.t().contiguous()
    return published
