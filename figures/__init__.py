"""Pictures without widgets, drawn as SVG that is the same on every machine.

Each builder returns a `Picture`. It shows itself as a notebook cell's output, and has `.svg`,
`.alt`, `.data_uri`, `.described(alt)` and `.save("x.svg")` or `.save("x.png")`. Builders take
tensors, arrays or lists, and all take `title=`, `caption=` and `alt=`. The colours are blue,
orange, green, purple, red, yellow and grey. A picture up to 900 wide fits a notebook unscaled.

A matrix. -inf is striped and NaN is framed; past 16 rows or 20 columns it becomes a heat map:

    words = ["<start>", "hum", "dost"]
    mask = grid(causal_mask(3), words, words, row_axis="query", column_axis="key", title="mask")
    scores = grid([[2, 1, 0], [1, 3, 2], [0, 1, 2]], marked=[(0, 1)], outlined=[(2, 2)])
    tokens = grid([["hum", "dost", "<pad>"]], rows=["labels"], hatched=[(0, 2)], colour="green")

Several pictures together. A string is a sign, some words, or an arrow with an optional label:

    row(scores, "+", mask, "-> softmax", grid([[1, 0, 0], [0.12, 0.88, 0], [0.09, 0.24, 0.67]]))
    column(tokens, "-> encode", grid([[7, 4, 0]]), label("ready for the model", bold=True))

Plots:

    bars({"hum": 0.7, "main": 0.2, "tum": 0.1}, marked=[0], limit=1)
    lines({"train": [4, 2, 1], "held out": [4, 3, 2.5]}, x=[1, 10, 100], log_x=True, y_axis="loss")
    scatter({"river": (2, 1), "bank": (1, 1.5), "money": (-1, 2)}, arrows=True)

Boxes and arrows. `shapes[i]` is what leaves step i, and a skip is (from, to):

    flow(["x", "Feed-forward", "Add & Norm"], ["(4, 512)"] * 3, skips=[(0, 2)], lit=[2])
    alignment(["We", "are", "friends"], ["hum", "dost", "hain"], [(0, 0), (1, 2), (2, 1)])
    tree({(): "<start>", (0,): "hum", (1,): "main", (0, 0): "dost"}, lit=[(0,)], dropped=[(1,)])

The paper's diagram:

    diagram(lit=["self_attention", "add_norm"], layers=6)

Its boxes are source, source_embedding, source_positions, encoder_attention,
encoder_attention_norm, encoder_feed_forward, encoder_feed_forward_norm, shift, target_embedding,
target_positions, self_attention, self_norm, cross_attention, cross_norm, feed_forward,
feed_forward_norm, linear and softmax. Its groups are tokens, embedding, positions, attention,
add_norm, encoder, decoder, head and all.
"""

from figures.architecture import diagram
from figures.flows import alignment, flow
from figures.grids import grid
from figures.picture import Picture, column, label, row
from figures.plots import bars, lines, scatter
from figures.trees import tree

__all__ = [
    "Picture",
    "alignment",
    "bars",
    "column",
    "diagram",
    "flow",
    "grid",
    "label",
    "lines",
    "row",
    "scatter",
    "tree",
]
