"""GPT-2's published weights in our GPT, and finding where two models first differ (lesson 18)."""

import torch
from torch import Tensor, nn


def convert_gpt2(published: dict[str, Tensor], layers: int) -> dict[str, Tensor]:
    """GPT-2's weights, under the names and in the shapes of `GPT.state_dict()`."""
    weights = {
        "token_embedding.weight": published["wte.weight"],
        "position_embedding.weight": published["wpe.weight"],
        "final_norm.weight": published["ln_f.weight"],
        "final_norm.bias": published["ln_f.bias"],
        "head.weight": published["wte.weight"],
    }
    in_a_block = {
        "ln_1": ["attention_norm"],
        "attn.c_attn": ["attention.q_proj", "attention.k_proj", "attention.v_proj"],
        "attn.c_proj": ["attention.out_proj"],
        "ln_2": ["feed_forward_norm"],
        "mlp.c_fc": ["feed_forward.expand"],
        "mlp.c_proj": ["feed_forward.contract"],
    }
    for index in range(layers):
        for theirs, ours in in_a_block.items():
            for kind in ("weight", "bias"):
                tensor = published[f"h.{index}.{theirs}.{kind}"]
                if tensor.dim() == 2:
                    tensor = tensor.T  # (inputs, outputs) -> (outputs, inputs)
                for name, part in zip(ours, tensor.chunk(len(ours)), strict=True):
                    weights[f"blocks.{index}.{name}.{kind}"] = part
    return weights


def first_difference(
    model: nn.Module, other: nn.Module, ids: Tensor, names: list[str], tolerance: float = 1e-4
) -> str | None:
    """Of the named layers, the first to finish whose outputs differ by more than `tolerance`."""

    def outputs_of(network: nn.Module) -> dict[str, Tensor]:
        outputs: dict[str, Tensor] = {}  # in the order in which the layers finish
        name_of = {network.get_submodule(name): name for name in names}

        def record(layer: nn.Module, inputs: tuple, output: Tensor | tuple[Tensor, ...]) -> None:
            tensor = output[0] if isinstance(output, tuple) else output
            outputs[name_of[layer]] = tensor.clone()  # a later layer may change it in place

        hooks = [layer.register_forward_hook(record) for layer in name_of]
        try:
            with torch.no_grad():
                network(ids)
        finally:
            for hook in hooks:
                hook.remove()
        return outputs

    ours, theirs = outputs_of(model), outputs_of(other)
    for name in ours:
        distance = (ours[name] - theirs[name]).abs()
        if not (distance <= tolerance).all():  # any comparison with NaN is false
            return name
    return None
