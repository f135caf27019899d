"""Figures for lesson 19: Llama."""

from typing import Any

import torch
from torch import nn

from figures import Picture, alignment, bars, column, decoder_only, flow, grid, lines, row
from figures.dials import Hand, dial
from figures.picture import slot, titled
from reference import GPTConfig, LayerNorm, LlamaConfig, RMSNorm, apply_rope

NORMS = ["attention_norm", "feed_forward_norm", "final_norm"]


def four_changes() -> Picture:
    """GPT-2 beside Llama, with the boxes that differ lit."""
    lit = ["embedding", "attention", "feed_forward", *NORMS]
    return row(
        decoder_only.diagram(lit, title="GPT-2"),
        decoder_only.diagram(lit, llama=True, title="Llama"),
        gap=30,
    )


def its_attention() -> Picture:
    """Llama alone, with the box that holds RoPE and the groups lit."""
    return decoder_only.diagram(["attention"], llama=True)


def two_norms() -> Picture:
    """Layer norm moves a vector and rescales it. RMSNorm only rescales it."""
    x = torch.tensor([[1.0, 1, 7, 7]])

    def normed(norm: nn.Module, how: str, title: str) -> Picture:
        result = grid(norm(x).detach(), title=title, digits=1, limit=2)
        return row(grid(x, title="x", limit=9), f"-> {how}", result)

    return column(
        normed(LayerNorm(4), "subtract 4, then divide by 3", "layer norm"),
        normed(RMSNorm(4), "subtract nothing, divide by 5", "RMSNorm"),
    )


def the_angle_between() -> Picture:
    """One pair of columns, in which the query and the key start as the same arrow."""

    def placed(query: int, key: int) -> Picture:
        x = torch.tensor([[[[1.0, 0], [1, 0]]]])
        turned = apply_rope(x, torch.tensor([[query, key]]))[0, 0]
        tips = turned.tolist()
        drawn = dial([Hand("query", tips[0], "blue"), Hand("key", tips[1], "orange")], 80)
        caption = f"distance {query - key}\ndot product {turned[0] @ turned[1]:.2f}"
        return slot(
            titled(drawn, f"query at {query}, key at {key}", caption.replace("-", "−")), 210
        )

    return row(
        placed(1, 0),
        placed(4, 3),
        placed(5, 3),
        caption="The query is blue, and the key is orange.",
    )


def two_conventions() -> Picture:
    """Which columns of a head turn together."""

    def paired(pairs: list[int], title: str) -> Picture:
        return grid([pairs], ["pair"], range(8), title=title, column_axis="column")

    halves, neighbours = [0, 1, 2, 3] * 2, sorted([0, 1, 2, 3] * 2)
    return row(paired(halves, "halves: this lesson"), paired(neighbours, "neighbours"), gap=40)


def a_gate() -> Picture:
    """Two branches read the same input, and one scales the other."""
    gate, up = torch.tensor([[-6.0, 0, 1, 3]]), torch.tensor([[5.0, 5, -2, 2]])
    opened = nn.functional.silu(gate)
    look: dict[str, Any] = {"limit": 8, "digits": 2}
    z = torch.linspace(-6, 3, 46)
    curves = {"SiLU": nn.functional.silu(z), "ReLU": z.relu()}
    steps = column(
        grid(gate, title="gate_proj(x)", **look),
        "-> SiLU",
        grid(opened, **look),
        "×",
        grid(up, title="up_proj(x)", **look),
        "=",
        grid(opened * up, caption="the input of down_proj", **look),
        gap=6,
    )
    return row(steps, lines(curves, z, x_axis="z", size=(280, 200), title="SiLU and ReLU"), gap=50)


def the_order_of_steps() -> Picture:
    """What happens to the keys, in SmolLM2's sizes."""
    steps = ["k_proj", "split_heads", "apply_rope", "cache.extend", "copy heads", "attention"]
    new = "(1, 3, new, 64)"
    shapes = ["(1, new, 192)", new, new, "(1, 3, all, 64)", "(1, 9, all, 64)"]
    return flow(steps, shapes, lit=[2, 3, 4], title="The keys' path through SmolLM2's attention")


def groups() -> Picture:
    """Six query heads share two heads of keys and values."""
    queries = [f"q{head}" for head in range(6)]

    def shared(order: list[int], title: str) -> Picture:
        links = [(head, head) for head in range(6)]
        wrong = [link for link in links if order[link[0]] != link[0] // 3]
        return alignment(queries, [f"kv{kv}" for kv in order], links, marked=wrong, title=title)

    return row(
        shared([0, 0, 0, 1, 1, 1], "0, 0, 0, 1, 1, 1: correct"),
        shared([0, 1, 0, 1, 0, 1], "0, 1, 0, 1, 0, 1: wrong"),
        gap=50,
    )


def cache_sizes() -> Picture:
    """Megabytes of keys and values in float32, for one text that fills the context."""
    gpt, llama = GPTConfig(), LlamaConfig()

    def megabytes(layers: int, width: int, tokens: int) -> float:
        return 2 * layers * width * tokens * torch.float32.itemsize / 1e6

    grouped = llama.kv_heads * llama.d_model // llama.heads
    sizes = {
        "GPT-2, 1,024 tokens": megabytes(gpt.layers, gpt.d_model, gpt.context),
        "GPT-2, if it could read 8,192": megabytes(gpt.layers, gpt.d_model, llama.context),
        "SmolLM2, 8,192, if it had 9 key heads": megabytes(
            llama.layers, llama.d_model, llama.context
        ),
        "SmolLM2, 8,192, with its 3 key heads": megabytes(llama.layers, grouped, llama.context),
    }
    return bars(sizes, title="One text's KV cache, in MB", digits=0, marked=[3], width=300)
