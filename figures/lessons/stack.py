"""Figures for lesson 09: the stack, the head, and the whole model."""

import torch

from figures import Picture, column, flow, grid, row
from figures.grids import weights_grid
from figures.style import GREEN, MUTED, hue
from figures.svg import arrow, box, line, text
from reference import softmax

INPUTS = ["<start>", "hum", "dost", "hain"]
VOCABULARY = ["hum", "dost", "hain", "main", "<end>"]
VECTORS = [[3.0, 0, 1], [1.0, 2, 1], [0.0, -2, 3], [-3.0, 0, 0]]
HEAD = [[1.0, 0, 0, 1, -1], [0, 1, 0, 0, 0], [0, 1, 1, -1, 0]]  # (d_model, vocab)


def one_memory_for_all() -> Picture:
    """The encoder's last layer feeds every one of the decoder's."""
    layers, width, height, step, left = 6, 72, 38, 104, 178
    encoder, lane, decoder = 19, 88, 157  # the heights of the two rows, and of the memory between
    centres = [left + step * index + width / 2 for index in range(layers)]
    end = centres[-1] + width / 2
    body = ""
    for y, words, stack, colour in (
        (encoder, "We are friends", "encoder", "green"),
        (decoder, "<start> hum dost hain", "decoder", "blue"),
    ):
        body += text(left - 38, y, words, 14, anchor="end")
        for index, x in enumerate(centres):
            body += arrow([(x - step + width / 2 + 2, y), (x - width / 2 - 2, y)])
            body += box(x - width / 2, y - height / 2, width, height, hue(colour))
            body += text(x, y, f"{stack}\nlayer {index}", 14)
    path = [(end, encoder), (end + 28, encoder), (end + 28, lane), (centres[0], lane)]
    body += line(path, GREEN, 2.4)
    body += "".join(arrow([(x, lane), (x, decoder - height / 2 - 2)], GREEN, 2.4) for x in centres)
    body += text((left + end) / 2, lane - 15, "the memory: 3 x 512", 15, fill=MUTED)
    body += arrow([(end + 2, decoder), (end + 30, decoder)])
    body += text(end + 36, decoder, "4 x 512", 14, anchor="start")
    alt = "Six encoder layers make one memory, which each of six decoder layers reads."
    return Picture(body, end + 86, decoder + height / 2, alt)


def one_row_through_the_head() -> Picture:
    """A vector's dot product with each word's column is that word's logit."""
    x, head = torch.tensor(VECTORS[1]), torch.tensor(HEAD)
    return row(
        grid(x, ["hum"], title="x: (1, 3)"),
        "@",
        grid(
            head,
            columns=VOCABULARY,
            title="W: (3, 5)",
            outlined=[(i, 1) for i in range(3)],
            colour="purple",
        ),
        "=",
        grid(x @ head, columns=VOCABULARY, title="logits: (1, 5)", outlined=[(0, 1)]),
    )


def every_row_through_the_head() -> Picture:
    """One matrix serves all positions, and each row gets a softmax of its own."""
    logits = torch.tensor(VECTORS) @ torch.tensor(HEAD)
    shares = softmax(logits, dim=-1)
    best = list(enumerate(logits.argmax(dim=-1).tolist()))
    return row(
        grid(VECTORS, INPUTS, title="x: (4, 3)"),
        "-> @ W",
        grid(logits, columns=VOCABULARY, title="logits: (4, 5)"),
        "-> softmax",
        weights_grid(shares, columns=VOCABULARY, title="probabilities: (4, 5)", outlined=best),
    )


def encode_then_decode() -> Picture:
    """Both methods' stages, with their shapes for our sentence at the paper's sizes."""
    encode = flow(
        ["source", "source_embedding", "positions", "encoder"],
        ["(1, 3)", "(1, 3, 512)", "(1, 3, 512)", "the memory: (1, 3, 512)"],
        colours=["grey", "red", "purple", "green"],
        title="encode: We are friends",
    )
    decode = flow(
        ["decoder_input", "target_embedding", "positions", "decoder,\nwith the memory", "head"],
        ["(1, 4)", "(1, 4, 512)", "(1, 4, 512)", "(1, 4, 512)", "logits: (1, 4, 1000)"],
        colours=["grey", "red", "purple", "blue", "purple"],
        title="decode: <start> hum dost hain",
    )
    return column(encode, decode, gap=24)
