"""Drawing the tensors inside one box of the diagram, as much of each as there is room for."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from torch import Tensor

from explorers.tracing import differing
from figures import Picture, column, row
from figures.picture import LINE, fitted, stage_joint
from figures.tables import LOWEST_HEAD, divide_height, label_width, table, word_table

GAP = 8
MOST_COLUMNS = 8
CELL = 60  # the width of a number such as -1.23
WIDEST_WHOLE = 128  # columns
RANKS = ["1st", "2nd", "3rd"]


class Shown(NamedTuple):
    """A (1, time, width) tensor, of which the first columns are drawn; or ids, or words."""

    title: str
    values: Tensor | list[str]
    expected: Tensor | None = None  # the reference's: values that differ from it are flagged
    rows: list[str] | None = None  # if they are not the box's own
    ranked: bool = False  # the columns are each row's largest values
    name: str = ""


class Weights(NamedTuple):
    """One head's attention weights, which are drawn whole."""

    title: str
    values: Tensor
    expected: Tensor
    keys: list[str]
    blocked: Tensor


def shapes(*parts: Tensor | str) -> str:
    return " ".join(part if isinstance(part, str) else str(tuple(part.shape)) for part in parts)


def tokens(
    lines: dict[str, list[str]], room: tuple[float, float], outlined: tuple[int, int] | None = None
) -> Picture:
    """Named lines of words, side by side if the sentence is too long to be written across."""
    names, words = list(lines), list(lines.values())
    frames = [outlined] if outlined else []
    across = word_table(words, names, row_height=44, outlined=frames, name="output")
    if across.width <= room[0]:
        return fitted(across, *room, most=1.6)
    down = list(zip(*words, strict=True))
    row_height, frames = divide_height(room[1], len(down))[0], [(j, i) for i, j in frames]
    return word_table(down, (), names, row_height=row_height, outlined=frames, name="output")


def stages(
    parts: Sequence[Shown | Weights | str], words: list[str], room: tuple[float, float]
) -> Picture:
    """Tensors from left to right. A string between two is a sign or an arrow."""
    tensors = [part for part in parts if not isinstance(part, str)]
    weights = next((part for part in tensors if isinstance(part, Weights)), None)
    own_rows = [part.rows for part in tensors if isinstance(part, Shown) and part.rows]
    longest = max(map(len, [words, *own_rows]))
    height, head = divide_height(room[1] - LINE, longest, weights.keys if weights else ())
    first = next(part for part in tensors if isinstance(part, Weights) or not part.rows)

    def named(rows: list[str]) -> list[str]:
        """Where the keys' columns can only be numbered, their rows are numbered too."""
        is_keys = weights is not None and rows is weights.keys and head < LOWEST_HEAD
        return [f"{word} {n}" for n, word in enumerate(rows, 1)] if is_keys else rows

    def drawn(part: Shown | Weights | str, columns: int, width: float = 0) -> Picture:
        if isinstance(part, str):
            return stage_joint(part)
        rows = named(words) if part is first else []
        if isinstance(part, Weights):
            return _weights(part, rows, width, {"row_height": height, "head": head})
        return _corner(part, named(part.rows) if part.rows else rows, columns, height)

    # The weights take what one column of each other tensor leaves; then those widen.
    others = [drawn(part, 1) for part in parts if part is not weights]
    spare = room[0] - sum(picture.width + GAP for picture in others)
    fixed = (
        drawn(weights, 0, spare - label_width(named(words)) * (weights is first))
        if weights
        else None
    )
    spare -= fixed.width if fixed else -GAP
    widening = sum(isinstance(part, Shown) and _is_wide(part) for part in tensors)
    for columns in range(min(MOST_COLUMNS, 1 + int(max(spare, 0) / CELL / widening)), 0, -1):
        pictures = [fixed if fixed and part is weights else drawn(part, columns) for part in parts]
        if (picture := row(*pictures, gap=GAP)).width <= room[0]:
            break
    return _with_whole_output(picture, tensors[-1], words, room)


def _is_wide(part: Shown) -> bool:
    return isinstance(part.values, Tensor) and part.values.dim() == 3


def _corner(part: Shown, rows: list[str], columns: int, height: float) -> Picture:
    about: dict[str, Any] = {"row_height": height, "name": part.name or part.title}
    if not (isinstance(part.values, Tensor) and _is_wide(part)):
        words = part.values if isinstance(part.values, list) else part.values[0].tolist()
        return word_table([[str(word)] for word in words], rows, [part.title], **about)
    values = part.values[0, :, :columns]
    labels = RANKS[: values.size(1)] if part.ranked else list(map(str, range(values.size(1))))
    if values.size(1) < part.values.size(-1) and not part.ranked:
        labels[-1] += " …"
    if part.expected is not None:
        about["marked"] = differing(values, part.expected[0, :, :columns])
    return table(values, rows, labels, title=part.title, **about)


def _weights(part: Weights, rows: list[str], width: float, size: dict[str, Any]) -> Picture:
    return table(
        part.values,
        rows,
        part.keys,
        width=width,
        title=part.title,
        colour="green",
        limit=1,
        marked=differing(part.values, part.expected),
        blocked=part.blocked,
        name="weights",
        **size,
    )


def _with_whole_output(
    picture: Picture, output: Shown | Weights, words: list[str], room: tuple[float, float]
) -> Picture:
    """Under a short sentence there is room for every column of the output, in colour alone."""
    if not isinstance(output.values, Tensor) or output.values.size(-1) > WIDEST_WHOLE:
        return picture
    if (height := (room[1] - picture.height - GAP - LINE) / len(words)) < 12:
        return picture
    title = f"all {output.values.size(-1)} columns of the output"
    size: dict[str, Any] = {"row_height": min(height, 20), "width": 0.8 * room[0]}
    return column(picture, table(output.values[0], title=title, name="whole", **size), gap=GAP)
