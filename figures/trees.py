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
    shapes = {path: (x, y, widths[len(path)], HEIGHT) for path, (x, y) in places.items()}
    body = _branches(nodes, shapes, lit, dropped, GAP, 16)
    size = sum(widths) + GAP * (len(widths) - 1) + 14, max(y for _, y in places.values()) + HEIGHT
    alt = alt or f"{title or 'A tree'}: {len(nodes)} boxes, {len(depths) - 1} steps deep."
    return titled(Picture(body, *size, alt), title, caption)


def stage_tree(
    nodes: Mapping[Path, tuple[str, str]],
    *,
    lit: Collection[Path],
    dropped: Collection[Path],
    width: float,
) -> Picture:
    """A tree of (word, number) boxes in a stage's large text: as many last depths as fit."""
    height, gap, dots = 29, 34, 24
    depths = [[path for path in nodes if len(path) == d] for d in range(max(map(len, nodes)) + 1)]
    written = {path: f"{shortened(w, 190)} {value}".strip() for path, (w, value) in nodes.items()}
    widths = [max(text_width(written[path], STAGE_TEXT) for path in each) + 14 for each in depths]
    first = next(
        d for d in range(len(depths)) if sum(w + gap for w in widths[d:]) + gap + dots <= width
    )
    left = dots + gap if first else 0  # room for the edges that come from earlier depths
    lefts = [left + sum(w + gap for w in widths[first:depth]) for depth in range(len(depths))]
    shapes = {
        path: (lefts[depth], lane * (height + 5), widths[depth], height)
        for depth, paths in enumerate(depths)
        for lane, path in enumerate(paths)
    }
    shown = {path: written[path] for paths in depths[first:] for path in paths}
    body = _branches(shown, shapes, lit, dropped, gap, STAGE_TEXT)
    for parent in dict.fromkeys(path[:-1] for path in depths[first] if path):
        body += text(10, shapes[parent][1] + height / 2 - 6, "…", STAGE_TEXT, fill=MUTED)
    tallest = max(y for _, y, _, _ in shapes.values()) + height
    alt = f"A tree, {len(depths) - 1} steps deep."
    return Picture(body, lefts[-1] + widths[-1] + 18, tallest, alt)


def _branches(
    nodes: Mapping[Path, str],
    shapes: Mapping[Path, tuple[float, float, float, float]],
    lit: Collection[Path],
    dropped: Collection[Path],
    gap: float,
    size: float,
) -> str:
    """Each node's box, and its edge from its parent. `shapes` are x, y, width and height."""
    edges = boxes = ""
    for path in sorted(nodes, key=len):
        (x, y, width, height), strong, gone = shapes[path], path in lit, path in dropped
        middle = y + height / 2
        if path:
            ends = [(x - gap, shapes[path[:-1]][1] + height / 2), (x, middle)]
            edges += line(ends, GREEN if strong else RULE if gone else MUTED, 3.5 if strong else 2)
        drawn = box(x, y, width, height, GREEN if strong else GREY if gone else BLUE, strong=strong)
        bold = strong and size < STAGE_TEXT  # a stage's boxes have no room for it
        ink = MUTED if gone else INK
        drawn += text(x + width / 2, middle, nodes[path], size, fill=ink, bold=bold)
        drawn += text(x + width + 8, middle, "×", size, fill=MUTED) if gone else ""
        boxes += element("g", drawn, data_node=" ".join(map(str, path)))
    return edges + boxes
