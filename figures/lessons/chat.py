"""Figures for lesson 22: chat."""

import torch

from figures import Picture, bars, column, decoder_only, flow, grid, label, lines, row
from figures.token_strip import Position, in_rows, token_strip
from reference import Llama, LlamaConfig, add_lora, chat_example

TOKENS = ["", "<|im_start|>", "<|im_end|>", "\n", "user", "assistant", "system", "Hi", "Hello", "!"]
TEXTS = {"user\n": [4, 3], "assistant\n": [5, 3], "\n": [3], "Hi": [7], "Hello!": [8, 9]}
MESSAGES = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello!"}]
LINEAR_LAYERS = ["q_proj", "k_proj", "v_proj", "out_proj", "gate_proj", "up_proj", "down_proj"]


def todays_boxes() -> Picture:
    """What goes in changes, and so do the linear layers of each block."""
    return decoder_only.diagram(lit=["tokens", "attention", "feed_forward"], llama=True)


def three_stages() -> Picture:
    """From random weights to a chat model."""
    return flow(
        [
            "Pretraining\nany text",
            "Supervised fine-tuning\nconversations",
            "Preference tuning\npairs of replies",
        ],
        ["a base model", "it answers, and stops", "it gives better answers"],
        colours=["grey", "green", "purple"],
        lit=[1, 2],
    )


def the_loss_mask() -> Picture:
    """The lesson's example, with only the reply and its end token as labels."""
    inputs, labels = chat_example(MESSAGES, TEXTS.__getitem__, 1, 2)
    names = [token.replace("\n", "\\n") for token in TOKENS]
    positions = [
        Position(names[token], None if wanted == -100 else names[wanted])
        for token, wanted in zip(inputs.tolist(), labels.tolist(), strict=True)
    ]
    return token_strip(positions, in_rows(positions, 620))


def two_paths() -> Picture:
    """The frozen layer and the update both read the input."""
    frozen = flow(["base: frozen"], ["576 numbers"], colours=["grey"])
    update = flow(
        ["down", "up", "× alpha / rank"],
        ["8 numbers", "576 numbers", ""],
        colours=["green", "green", "yellow"],
        lit=[0, 1],
    )
    paths = column(row("->", frozen, "->"), "+", row("->", update, "->"), gap=2)
    return row(label("x\n576 numbers"), paths, label("their sum\n576 numbers"))


def a_low_rank_update() -> Picture:
    """Every row of the product is a multiple of the one row of `down`."""
    up, down = torch.tensor([[0.5], [-1]]), torch.tensor([[1.0, 1, 0]])
    weight = torch.eye(2, 3)
    return column(
        row(
            grid(up, title="up", colour="green", digits=1),
            "@",
            grid(down, title="down", colour="green"),
            "-> × 2",
            grid(2 * up @ down, title="update", colour="green"),
        ),
        row(
            grid(weight, title="base"),
            "+",
            grid(2 * up @ down, title="update", colour="green"),
            "=",
            grid(weight + 2 * up @ down, title="merged"),
        ),
    )


def memory_for_training() -> Picture:
    """A trained parameter takes four floats: itself, its gradient, and AdamW's two means."""
    with torch.device("meta"):
        model = Llama(LlamaConfig())
        add_lora(model, LINEAR_LAYERS, rank=8, alpha=16)
    frozen = sum(each.numel() for each in model.parameters() if not each.requires_grad)
    added = sum(each.numel() for each in model.parameters() if each.requires_grad)
    floats = {"chat only": frozen, "train with LoRA": frozen + 4 * added, "train all": 4 * frozen}
    sizes = {name: 4 * count / 1e6 for name, count in floats.items()}
    title = "SmolLM2 in float32, in MB"
    return bars(sizes, digits=0, width=340, title=title, caption="Activations are not counted.")


def the_dpo_curve() -> Picture:
    """The loss falls as the chosen reply gains on the rejected one."""
    margins = torch.linspace(-4, 4, 81)

    def loss(margin: torch.Tensor) -> torch.Tensor:
        return -torch.nn.functional.logsigmoid(margin)

    points = {
        f"{name}: {loss(torch.tensor(at)):.2f}": (at, loss(torch.tensor(at)).item())
        for name, at in (("at the start", 0.0), ("the example", 1.0))
    }
    return lines(
        {"loss": loss(margins)}, margins, points=points, x_axis="beta × margin", y_axis="loss"
    )
