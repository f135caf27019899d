"""Figures for lesson 06: multi-head attention."""

import torch
from torch import Tensor

from figures import Picture, alignment, column, flow, grid, label, row
from figures.grids import weights_grid
from reference import attention, merge_heads, split_heads

WORDS = ["dog", "bites", "man"]
QUERY = torch.tensor([[0.0, 0, 2, 0], [2, 0, 0, 2], [0, 2, 0, 0]])
KEY = torch.tensor([[3.0, 0, 0, 0], [0, 3, 3, 0], [0, 0, 0, 3]])
VALUE = torch.tensor([[1.0, 0, 1, 0], [0, 0, 0, 0], [0, 1, 0, 1]])
MEANINGS = ["dog", "man", "dog", "man"]  # of the values' columns
HEAD_COLOURS = ("blue", "orange")

SOURCE = ["We", "are", "friends"]
NUMBERED = torch.tensor([[[10.0, 11, 12, 13], [20, 21, 22, 23], [30, 31, 32, 33]]])


def _side_by_side(
    heads: Tensor, rows: list[str], title: str, columns: list[str] | None = None
) -> Picture:
    """(heads, time, d_head) as one matrix, with each head's columns in its colour."""
    limit = 1.5 * heads.max().item()
    parts = [
        grid(
            heads[h], None if h else rows, columns, caption=f"head {h}", colour=colour, limit=limit
        )
        for h, colour in enumerate(HEAD_COLOURS)
    ]
    return row(*parts, gap=10, title=title)


def _in_two_heads(x: Tensor) -> Tensor:
    return split_heads(x[None], heads=2)[0]  # (time, d_model) -> (heads, time, d_head)


def one_head_blurs() -> Picture:
    """One weighted mean of both neighbours forgets which was which."""

    def sentence(words: list[str], value: Tensor) -> Picture:
        output, weights = attention(QUERY, KEY, value)
        return row(
            weights_grid(weights[1], ["bites"], words, title="weights"),
            "@",
            grid(value, words, MEANINGS, title="values", limit=1.5),
            "=",
            grid(output[1], columns=MEANINGS, title="output for bites", limit=1.5),
        )

    return column(sentence(WORDS, VALUE), sentence(WORDS[::-1], VALUE.flip(0)), gap=24)


def cut_in_two() -> Picture:
    """Each head owns a run of the queries', keys' and values' columns."""
    named = {"queries": QUERY, "keys": KEY, "values": VALUE}
    return row(
        *(_side_by_side(_in_two_heads(x), WORDS, name) for name, x in named.items()),
        gap=30,
    )


def two_heads_at_work() -> Picture:
    """Each head has weights of its own, and the outputs stand side by side."""
    mixed, weights = attention(*map(_in_two_heads, (QUERY, KEY, VALUE)))
    bites = [(1, key) for key in range(3)]
    heads = [
        grid(weights[h], WORDS, WORDS, title=title, colour=HEAD_COLOURS[h], limit=1, outlined=bites)
        for h, title in enumerate(["head 0: the word before", "head 1: the word after"])
    ]
    merged = _side_by_side(mixed, WORDS, "outputs, side by side", MEANINGS[:2])
    return row(*heads, "-> mix,\nmerge", merged)


def numbered() -> Picture:
    """Numbers that tell their token and their column."""
    return _side_by_side(_in_two_heads(NUMBERED[0]), SOURCE, "x")


def reshape_alone_fails() -> Picture:
    """Only a reshape and a transpose give every head a piece of every token."""

    def heads(x: Tensor, title: str) -> Picture:
        wrong = x != split_heads(NUMBERED, heads=2)
        parts = [
            grid(x[0, h], SOURCE, caption=f"head {h}", colour=colour, limit=60, marked=wrong[0, h])
            for h, colour in enumerate(HEAD_COLOURS)
        ]
        return row(*parts, title=title)

    return row(
        heads(split_heads(NUMBERED, heads=2), "what we want"),
        heads(NUMBERED.reshape(1, 2, 3, 2), "x.reshape(1, 2, 3, 2)"),
        gap=60,
    )


def there_and_back() -> Picture:
    """Merging undoes splitting."""
    heads = split_heads(NUMBERED, heads=2)
    apart = [
        grid(heads[0, h], SOURCE, title=f"head {h}", colour=colour, limit=60)
        for h, colour in enumerate(HEAD_COLOURS)
    ]
    merged = _side_by_side(_in_two_heads(merge_heads(heads)[0]), SOURCE, "one row a token")
    return row(*apart, "-> merge_heads", merged)


def every_head_reads_everything() -> Picture:
    """The projection comes before the split, so each head's columns depend on the whole vector."""
    return alignment(
        [f"x[{i}]" for i in range(4)],
        [f"q[{i}]" for i in range(4)],
        [(i, j, 0.6 if j < 2 else 0.05) for i in range(4) for j in range(4)],
        top_label="a word's vector",
        bottom_label="its query",
        glosses=["head 0", "head 0", "head 1", "head 1"],
        caption="The thick lines are what head 0 reads.",
    )


def the_whole_module() -> Picture:
    """Every step and its shape, at the paper's sizes."""

    def lane(source: str, projection: str, name: str, length: int) -> Picture:
        shapes = [f"(1, {length}, 512)", f"(1, {length}, 512)", f"(1, 8, {length}, 64)"]
        steps = flow(
            [source, projection, "split_heads"],
            shapes,
            colours=["grey", "blue", "green"],
            vertical=True,
        )
        return column(label(name, bold=True), steps)

    together = flow(
        ["attention, with the mask", "merge_heads", "out_proj"],
        ["(1, 8, 4, 64)", "(1, 4, 512)", "(1, 4, 512)"],
        colours=["orange", "green", "blue"],
        vertical=True,
    )
    lanes = row(
        lane("x", "q_proj", "queries", 4),
        lane("context", "k_proj", "keys", 3),
        lane("context", "v_proj", "values", 3),
        gap=30,
    )
    return column(lanes, "-> all three", together)
