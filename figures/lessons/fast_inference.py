"""Figures for lesson 21: fast inference."""

import torch

from figures import Picture, column, decoder_only, grid, lines, row
from figures.grids import query_by_key
from figures.style import MUTED, hue
from figures.svg import box, text
from reference import left_pad

CELL, ROW = 84, 42
RATE, BANDWIDTH = 100, 20  # GFLOP/s and GB/s
Token = tuple[str, str]  # its text, and its colour


def _token_rows(rows: list[tuple[str, int, list[Token]]], alt: str) -> Picture:
    """Rows of boxes. Each row has a label, and the column in which it starts."""
    body, left = "", 190
    for index, (name, first, tokens) in enumerate(rows):
        y = ROW * index
        body += text(left - 12, y + 16, name, anchor="end", fill=MUTED)
        for place, (words, colour) in enumerate(tokens, first):
            x = left + CELL * place
            body += box(x, y, CELL - 6, 32, hue(colour)) + text(x + CELL / 2 - 3, y + 16, words)
    columns = max(first + len(tokens) for _, first, tokens in rows)
    return Picture(body, left + CELL * columns, ROW * len(rows) - 10, alt)


def _all(words: str, colour: str) -> list[Token]:
    return [(word, colour) for word in words.split()]


def overview() -> Picture:
    """The model, with the boxes that this lesson speeds up."""
    return decoder_only.diagram(lit=["attention", "next"], llama=True)


def prefill_and_decoding() -> Picture:
    """What each call reads, what it finds in the cache, and what it chooses."""
    words = ["The", "train", "left", "the", "station", "at"]
    rows = []
    for name, past, end in [
        ("call 1: prefill", 0, 3),
        ("call 2: decoding", 3, 4),
        ("call 3: decoding", 4, 5),
    ]:
        colours = ["grey"] * past + ["blue"] * (end - past) + ["green"]
        rows.append((name, 0, list(zip(words, colours, strict=False))))
    calls = _token_rows(rows, "Three calls of a model.")
    return column(calls, caption="Grey: in the cache. Blue: read in this call. Green: chosen.")


def two_limits() -> Picture:
    """SmolLM2's calls on the roofline's machine. The slower of the two jobs is framed."""
    weights, counts = 135e6, (1, 10, 256)
    fetching = 4 * weights / (BANDWIDTH * 1e6)  # milliseconds
    times = torch.tensor([[fetching, 2 * weights * n / (RATE * 1e6)] for n in counts])
    return grid(
        [[f"{time:.3g} ms" for time in pair] for pair in times.tolist()],
        ["1 token", "10 tokens", "256 tokens"],
        ["fetching weights", "arithmetic"],
        outlined=times == times.amax(dim=1, keepdim=True),
        widths=[150, 150],
    )


def roofline() -> Picture:
    """The limits of a machine with 100 GFLOP/s and 20 GB/s."""
    intensities = [0.1, RATE / BANDWIDTH, 1000]
    return lines(
        {"roof": [min(RATE, BANDWIDTH * x) for x in intensities]},
        intensities,
        points={str(n): (n / 2, min(RATE, BANDWIDTH * n / 2)) for n in (1, 10, 256)},
        log_x=True,
        log_y=True,
        x_axis="arithmetic intensity: FLOPs for each byte",
        y_axis="GFLOP/s, at best",
        caption="The points are calls of 1, 10 and 256 tokens.\n"
        "Left of the corner: memory-bound. Right of it: compute-bound.",
    )


def the_mask_grows() -> Picture:
    """A padded prompt's mask in the prefill, and in the first decoding step."""
    words = ["<pad>", "The", "train", "left"]
    mask = left_pad([[1, 2, 3], [1, 2, 3, 4]], pad_id=0)[2][0, 0]  # (query, key)
    step = torch.nn.functional.pad(mask[-1:], (0, 1))
    return row(
        query_by_key(mask, words, words, title="prefill: positions 0, 0, 1, 2"),
        "->",
        query_by_key(step, ["the"], [*words, "the"], title="next call: position 3"),
    )


def tiles() -> Picture:
    """Of a score matrix, one tile of columns exists at a time."""
    states = ["done"] * 3 + ["now"] * 3 + ["later"] * 2
    now = torch.tensor([state == "now" for state in states]).expand(4, -1)
    scores = query_by_key(
        [states] * 4, range(4), range(8), title="scores, in tiles of 3", outlined=now, hatched=~now
    )
    kept = grid([["m", "s", "o"]] * 4, title="kept for each query")
    return row(scores, "-> update", kept)


def one_round() -> Picture:
    """Three guesses, of which the first is accepted."""
    start = _all("The train left", "grey")
    rows = [
        ("the draft guesses", 0, [*start, ("the", "green"), ("city", "red"), ("at", "grey")]),
        ("the model chooses", 3, [("the", "green"), ("station", "blue"), *_all("at noon", "grey")]),
        ("the text is now", 0, [*start, ("the", "green"), ("station", "blue")]),
        ("the caches keep", 0, [*start, ("the", "green")]),
    ]
    picture = _token_rows(rows, "One round of speculative decoding.")
    return column(picture, caption="Green: accepted. Red: refused. Blue: the model's own token.")


def when_it_pays() -> Picture:
    """The ideal speed-up with four guesses, for drafts of three costs."""
    chances = [n / 20 for n in range(21)]
    tokens = [sum(chance**n for n in range(5)) for chance in chances]
    series = {f"c = {cost}": [n / (1 + 4 * cost) for n in tokens] for cost in (0.02, 0.2, 0.5)}
    return lines(
        series | {"plain decoding": [1] * len(chances)},
        chances,
        x_axis="a: the chance that a guess is accepted",
        y_axis="speed-up, at best",
        title="Four guesses a round",
    )
