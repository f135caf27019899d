"""Low-rank adaptation (LoRA): fine-tuning a few numbers beside a frozen model (lesson 22)."""

import copy

import torch
from torch import Tensor, nn


class LoRALinear(nn.Module):
    """A frozen linear layer, plus a learned update of low rank that starts at zero."""

    def __init__(self, base: nn.Linear, rank: int, alpha: float) -> None:
        super().__init__()
        like = {"device": base.weight.device, "dtype": base.weight.dtype}  # given
        self.base = base.requires_grad_(False)
        self.down = nn.Linear(base.in_features, rank, bias=False, **like)
        self.up = nn.Linear(rank, base.out_features, bias=False, **like)
        nn.init.zeros_(self.up.weight)
        self.scale = alpha / rank

    def forward(self, x: Tensor) -> Tensor:
        return self.base(x) + self.scale * self.up(self.down(x))  # (..., outputs)

    def merged(self) -> nn.Linear:
        """A new plain layer that computes the same. This one is left as it is."""
        layer = copy.deepcopy(self.base)
        with torch.no_grad():
            update = self.up.weight @ self.down.weight  # (outputs, inputs)
            layer.weight += self.scale * update
        return layer


def add_lora(model: nn.Module, names: list[str], rank: int, alpha: float) -> None:
    """Freeze the model, and wrap each linear layer that has one of these names, such as q_proj."""
    model.requires_grad_(False)
    for parent in list(model.modules()):
        for name, layer in list(parent.named_children()):
            if name in names and isinstance(layer, nn.Linear):
                setattr(parent, name, LoRALinear(layer, rank, alpha))
