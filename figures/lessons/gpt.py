"""Figures for lesson 15: GPT."""

import torch

from figures import Picture, column, decoder_only, flow, grid, row
from figures.grids import query_by_key
from reference import causal_mask

VOCABULARY = ["The", "train", "left", "."]
TOKEN_TABLE = torch.tensor([[1.0, 0], [0, 1], [-1, 1], [-1, -1]])
POSITION_ROWS = torch.tensor([[0.0, 2], [2, 0], [1, 1]])
LAST_VECTOR = torch.tensor([[-1.0, 1]])  # of "train", after the final norm


def the_model() -> Picture:
    """Every box of a GPT, with those that are new in this lesson lit."""
    return decoder_only.diagram(
        lit=["embedding", "attention_norm", "feed_forward_norm", "final_norm", "head"]
    )


def from_ids_to_vectors() -> Picture:
    """A token's row plus its position's row."""
    words, rows = VOCABULARY[:3], TOKEN_TABLE[:3]
    ids = [f"{word}: id {index}" for index, word in enumerate(words)]
    places = [f"position {index}" for index in range(3)]
    return row(
        grid(rows, ids, title="token rows", limit=3),
        "+",
        grid(POSITION_ROWS, places, title="position rows", colour="orange", limit=3),
        "=",
        grid(rows + POSITION_ROWS, words, title="x", colour="green", limit=3),
    )


def the_tied_head() -> Picture:
    """One vector's dot product with each row of the token table, and then softmax."""
    logits = TOKEN_TABLE @ LAST_VECTOR.T  # (vocab, 1)
    return row(
        grid(LAST_VECTOR, ["train"], title="after the blocks", colour="green", limit=2),
        "-> dot product\nwith each row",
        grid(TOKEN_TABLE, VOCABULARY, title="token table", limit=2),
        "=",
        grid(logits, title="logits", colour="purple"),
        "-> softmax",
        grid(logits.softmax(0), VOCABULARY, title="next token", colour="green", outlined=[(2, 0)]),
    )


def shifted_labels() -> Picture:
    """One text gives the inputs and, one place later, the labels."""
    both = [VOCABULARY[:-1], VOCABULARY[1:]]
    return row(
        grid([VOCABULARY], title="the text"),
        "->",
        grid(both, ["input", "label"], range(3), column_axis="position", outlined=[(0, 1), (1, 1)]),
    )


def where_the_norm_stands() -> Picture:
    """Post-norm above pre-norm, each with its formula."""
    colours = {"x": "grey", "new x": "grey", "Sublayer": "orange", "Add": "green", "Norm": "yellow"}

    def wiring(steps: list[str], title: str) -> Picture:
        skips, lit = [(0, steps.index("Add"))], [steps.index("Norm")]
        return flow(steps, skips=skips, lit=lit, colours=[colours[s] for s in steps], title=title)

    return column(
        wiring(["x", "Sublayer", "Add", "Norm", "new x"], "post-norm: lesson 07"),
        wiring(["x", "Norm", "Sublayer", "Add", "new x"], "pre-norm: GPT"),
        gap=24,
    )


def two_calls_with_a_cache() -> Picture:
    """The second call has one query, and finds the earlier keys in the cache."""
    prompt, new = VOCABULARY[:3], VOCABULARY[3:]
    first = query_by_key(causal_mask(3), prompt, prompt, title="mask of the first call")
    second = query_by_key(
        causal_mask(1, past=3),
        new,
        VOCABULARY,
        title="mask of the second call",
        caption="Only the last key is new: position 3.",
    )
    return row(first, "-> keep 3 keys\nand 3 values", second)
