"""Figures for lesson 22: chat."""

import torch

from figures import Picture, bars, column, decoder_only, flow, grid, lines, row
from figures.spelling import spelt
from figures.style import BLUE, GREEN, GREY, MUTED, YELLOW
from figures.svg import arrow, box, text
from figures.token_strip import Position, token_strip
from reference import LlamaBlock, LlamaConfig, add_lora, chat_example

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
    names = [spelt(token.encode()) for token in TOKENS]
    positions = [
        Position(names[token], None if wanted == -100 else names[wanted])
        for token, wanted in zip(inputs.tolist(), labels.tolist(), strict=True)
    ]
    return token_strip(positions, [list(range(6)), list(range(6, 12))])  # a row for each turn


def two_paths() -> Picture:
    """The frozen layer and the update both read the input."""
    boxes = [
        ("base: frozen", 150, 0, 400, GREY, "576 numbers"),
        ("down", 150, 90, 100, GREEN, "8 numbers"),
        ("up", 285, 90, 100, GREEN, "576 numbers"),
        ("× alpha / rank", 420, 90, 130, YELLOW, ""),
        ("Add", 590, 45, 60, BLUE, ""),
    ]
    body = text(45, 65, "x", 20) + text(45, 92, "576 numbers", 14, fill=MUTED)
    for words, x, y, width, colour, result in boxes:
        body += box(x, y, width, 40, colour, strong=colour == GREEN)
        body += text(x + width / 2, y + 20, words)
        body += text(x + width / 2, y + 55, result, 14, fill=MUTED)
    for y, end in ((20, 43), (110, 87)):
        body += arrow([(62, 65), (110, 65), (110, y), (148, y)])
        body += arrow([(552, y), (620, y), (620, end)])
    for x, y in ((252, 110), (387, 110), (652, 65)):
        body += arrow([(x, y), (x + 31, y)])
    alt = "x goes through the frozen base, and through down, up and a scale. The results are added."
    return Picture(body + text(698, 65, "y", 20), 710, 155, alt)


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
    config = LlamaConfig()
    add_lora(block := LlamaBlock(config), LINEAR_LAYERS, rank=8, alpha=16)
    added = config.layers * sum(each.numel() for each in block.parameters() if each.requires_grad)
    frozen = config.layers * sum(each.numel() for each in block.parameters()) - added
    frozen += (config.vocab_size + 1) * config.d_model  # the tied table, and the final norm
    floats = {"chat only": frozen, "train with LoRA": frozen + 4 * added, "train all": 4 * frozen}
    sizes = {name: 4 * count / 1e6 for name, count in floats.items()}
    title = "SmolLM2 in float32, in MB"
    return bars(sizes, digits=0, width=340, title=title, caption="Activations are not counted.")


def the_dpo_curve() -> Picture:
    """The loss falls as the chosen reply gains on the rejected one."""
    margins = torch.linspace(-2, 4, 61)

    def loss(margin: torch.Tensor) -> torch.Tensor:
        return -torch.nn.functional.logsigmoid(margin)

    points = {f"{loss(at):.2f}": (at.item(), loss(at).item()) for at in torch.tensor([0.0, 1])}
    return lines(
        {"loss": loss(margins)}, margins, points=points, x_axis="beta × margin", y_axis="loss"
    )
