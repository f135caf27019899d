"""A tree that grows to the right, as a beam search does."""

from collections.abc import Collection, Mapping

from figures.picture import STAGE_TEXT, Picture, shortened, titled
from figures.style import BLUE, GREEN, GREY, INK, MUTED, RULE
from figures.svg import box, element, line, text, text_width

Path = tuple[int, ...]
HEIGHT, GAP = 50, 44


def tree(
    nodes: Mapping[Path, str],
    *,
    lit: Collection[Path] = (),
    dropped: Collection[Path] = (),
    title: str = "",
    caption: str = "",
    alt: str = "",
) -> Picture:
    """A box for each path from the root, which is (). A path's parent lacks its last step.

    Boxes of one depth stand in the order given. `dropped` ones are grey, with a cross.
    """
    depths = [[path for path in nodes if len(path) == d] for d in range(max(map(len, nodes)) + 1)]
    widths = [max(text_width(nodes[path]) for path in paths) * 1.07 + 18 for paths in depths]
    places = {
        path: (sum(widths[:depth]) + GAP * depth, lane * (HEIGHT + 12))
        for depth, paths in enumerate(depths)
        for lane, path in enumerate(paths)
    }
    edges = boxes = ""
    for path, (x, y) in places.items():
        width, strong, gone = widths[len(path)], path in lit, path in dropped
        if path:
            ends = [(x - GAP, places[path[:-1]][1] + HEIGHT / 2), (x, y + HEIGHT / 2)]
            edges += line(ends, GREEN if strong else RULE if gone else MUTED, 3.5 if strong else 2)
        drawn = box(x, y, width, HEIGHT, GREEN if strong else GREY if gone else BLUE, strong=strong)
        ink = MUTED if gone else INK
        drawn += text(x + width / 2, y + HEIGHT / 2, nodes[path], fill=ink, bold=strong)
        drawn += text(x + width + 8, y + HEIGHT / 2, "×", fill=MUTED) if gone else ""
        boxes += element("g", drawn, data_node=" ".join(map(str, path)))
    size = sum(widths) + GAP * (len(widths) - 1) + 14, max(y for _, y in places.values()) + HEIGHT
    alt = alt or f"{title or 'A tree'}: {len(nodes)} boxes, {len(depths) - 1} steps deep."
    return titled(Picture(edges + boxes, *size, alt), title, caption)


def stage_tree(
    nodes: Mapping[Path, tuple[str, str]],
    *,
    lit: Collection[Path],
    dropped: Collection[Path],
    width: float,
) -> Picture:
    """A tree of (word, number) boxes in a stage's large text: as many last depths as fit."""
    height, gap = 29, 34
    depths = [[path for path in nodes if len(path) == d] for d in range(max(map(len, nodes)) + 1)]
    written = {path: f"{shortened(w, 190)} {value}".strip() for path, (w, value) in nodes.items()}
    widths = [max(text_width(written[path], STAGE_TEXT) for path in each) + 14 for each in depths]
    first = next(d for d in range(len(depths)) if sum(w + gap for w in widths[d:]) + gap <= width)
    left = gap if first else 0  # room for the edges that come from earlier depths
    places = {
        path: (left + sum(w + gap for w in widths[first:depth]), lane * (height + 5))
        for depth, paths in enumerate(depths)
        for lane, path in enumerate(paths)
    }
    edges = boxes = ""
    for path in (path for paths in depths[first:] for path in paths):
        (x, y), size, strong, gone = places[path], widths[len(path)], path in lit, path in dropped
        if path:
            ends = [(x - gap, places[path[:-1]][1] + height / 2), (x, y + height / 2)]
            edges += line(ends, GREEN if strong else RULE if gone else MUTED, 3.5 if strong else 2)
        drawn = box(x, y, size, height, GREEN if strong else GREY if gone else BLUE, strong=strong)
        ink = MUTED if gone else INK
        drawn += text(x + size / 2, y + height / 2, written[path], STAGE_TEXT, fill=ink)
        drawn += text(x + size + 9, y + height / 2, "×", STAGE_TEXT, fill=MUTED) if gone else ""
        boxes += element("g", drawn, data_node=" ".join(map(str, path)))
    whole = left + sum(w + gap for w in widths[first:]) - gap + 18
    tallest = max(y for _, y in places.values()) + height
    return Picture(edges + boxes, whole, tallest, f"A tree, {len(depths) - 1} steps deep.")
