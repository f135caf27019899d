"""The peer for pretraining: nanoGPT's recipe for a laptop, written plainly in torch's own layers.

Characters, a context of 64, 4 layers, 128 wide, 4 heads, 12 rows a batch, and AdamW at 1e-3 with
100 steps of warm-up and a cosine down to a tenth, for 2,000 steps.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

CONTEXT, LAYERS, D_MODEL, HEADS, ROWS, STEPS, WARMUP = 64, 4, 128, 4, 12, 2000, 100


class CharacterModel(nn.Module):
    def __init__(self, vocab_size: int) -> None:
        super().__init__()
        self.tokens, self.positions = (
            nn.Embedding(vocab_size, D_MODEL),
            nn.Embedding(CONTEXT, D_MODEL),
        )
        options = {"batch_first": True, "norm_first": True, "bias": False}
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(D_MODEL, HEADS, 4 * D_MODEL, 0.0, "gelu", **options)
            for _ in range(LAYERS)
        )
        self.norm = nn.LayerNorm(D_MODEL, bias=False)
        for name, weight in self.named_parameters():
            if weight.dim() == 2:
                adds_to_x = name.endswith(("out_proj.weight", "linear2.weight"))
                nn.init.normal_(weight, std=0.02 / math.sqrt(2 * LAYERS if adds_to_x else 1))

    def forward(self, ids: Tensor) -> Tensor:
        x = self.tokens(ids) + self.positions.weight[: ids.size(1)]
        mask = nn.Transformer.generate_square_subsequent_mask(ids.size(1))
        for layer in self.layers:
            x = layer(x, mask, is_causal=True)
        return self.norm(x) @ self.tokens.weight.T


def train(ids: Tensor, vocab_size: int, steps: int = STEPS) -> CharacterModel:
    torch.manual_seed(0)
    model = CharacterModel(vocab_size)
    groups = [
        {"params": [x for x in model.parameters() if x.dim() == dims], "weight_decay": decay}
        for dims, decay in ((2, 0.1), (1, 0.0))
    ]
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)
    for step in range(steps):
        cosine = (1 + math.cos(math.pi * (step - WARMUP) / (STEPS - WARMUP))) / 2
        for group in optimizer.param_groups:
            group["lr"] = 1e-3 * ((step + 1) / WARMUP if step < WARMUP else 0.1 + 0.9 * cosine)
        rows = ids[torch.randint(len(ids) - CONTEXT, (ROWS, 1)) + torch.arange(CONTEXT + 1)]
        optimizer.zero_grad()
        F.cross_entropy(model(rows[:, :-1]).flatten(0, 1), rows[:, 1:].flatten()).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
    return model


@torch.no_grad()
def nats(model: CharacterModel, ids: Tensor) -> float:
    """The summed loss of all ids but the first, over windows side by side."""
    windows = (ids[start : start + CONTEXT + 1] for start in range(0, len(ids) - 1, CONTEXT))
    losses = (F.cross_entropy(model(x[None, :-1])[0], x[1:], reduction="sum") for x in windows)
    return float(sum(losses))
