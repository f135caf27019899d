"""How small a picture's text is, and how far it reaches, read from its SVG without a browser."""

import itertools
import math
import re
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np

from explorers.fitting import LONGEST_NOTE
from figures import Picture
from figures.svg import text_width

WIDEST, TALLEST, SMALLEST_TEXT = 1180, 440, 20  # in units, which a projector shows as pixels


class Legibility(NamedTuple):
    smallest_text: float
    smallest_words: str
    width: float
    height: float
    overlaps: list[tuple[str, str]]  # level texts that are written over each other


def measure(picture: Picture) -> Legibility:
    """The extent is the size that the picture declares, or more if anything is drawn outside."""
    corners = [np.array([[0, 0], [picture.width, picture.height]])]
    sizes, level = [(math.inf, "")], []
    for element, matrix in _placed(ElementTree.fromstring(f"<g>{picture.body}</g>"), np.eye(3)):
        if not (points := _outline(element)):
            continue
        corners.append(np.array(points) @ matrix[:2, :2].T + matrix[:2, 2])
        if element.tag == "text":
            words, scale = "".join(element.itertext()), math.hypot(*matrix[:2, 1])
            sizes.append((round(float(element.attrib["font-size"]) * scale, 3), words))
            if not matrix[0, 1]:
                level.append((words, *corners[-1].min(axis=0), *corners[-1].max(axis=0)))
    overlaps = [
        (a[0], b[0])
        for a, b in itertools.combinations(level, 2)
        if min(a[3], b[3]) - max(a[1], b[1]) > 1 and min(a[4], b[4]) - max(a[2], b[2]) > 1
    ]
    width, height = np.ptp(np.concatenate(corners), axis=0).tolist()
    return Legibility(*min(sizes), width, height, overlaps)


def assert_legible(picture: Picture, note: str = "", about: object = "") -> None:
    """The rule for every explorer at every setting. `about` names the setting in a failure."""
    found = measure(picture)
    assert found.smallest_text >= SMALLEST_TEXT, (found, about)
    assert found.width <= WIDEST, (found, about)
    assert found.height <= TALLEST, (found, about)
    assert not found.overlaps, (found, about)
    assert len(note) <= LONGEST_NOTE, (note, about)


def _placed(
    element: ElementTree.Element, matrix: np.ndarray
) -> Iterator[tuple[ElementTree.Element, np.ndarray]]:
    for name, numbers in re.findall(r"(\w+)\(([^)]*)\)", element.get("transform", "")):
        matrix = matrix @ _transform(name, *_numbers(numbers))
    yield element, matrix
    for child in element:
        yield from _placed(child, matrix)


def _transform(name: str, first: float, *rest: float) -> np.ndarray:
    if name == "translate":
        return np.array([[1, 0, first], [0, 1, rest[0] if rest else 0], [0, 0, 1]])
    if name == "scale":
        return np.diag([first, rest[0] if rest else first, 1])
    if name == "rotate":
        (x, y), angle = rest or (0, 0), math.radians(first)
        cos, sin = math.cos(angle), math.sin(angle)
        turn = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
        return _transform("translate", x, y) @ turn @ _transform("translate", -x, -y)
    raise ValueError(f"The transform {name} cannot be measured.")


def _outline(element: ElementTree.Element) -> list[tuple[float, float]]:
    """Points round an element. A path has none: it only ever decorates something else."""
    x, y = (float(element.get(axis, element.get(f"c{axis}", 0))) for axis in "xy")
    if element.tag == "text" and (words := "".join(element.itertext()).strip()):
        size = float(element.attrib["font-size"])
        width, height = text_width(words, size), 0.9 * size
        x -= width * {"start": 0, "middle": 0.5, "end": 1}[element.get("text-anchor", "start")]
        y -= 0.72 * size
    elif element.tag in ("rect", "image"):
        width, height = float(element.attrib["width"]), float(element.attrib["height"])
    elif element.tag == "circle":
        width = height = 2 * float(element.attrib["r"])
        x, y = x - width / 2, y - height / 2
    else:
        numbers = _numbers(element.get("points", ""))
        return list(zip(numbers[::2], numbers[1::2], strict=True))
    return list(itertools.product((x, x + width), (y, y + height)))


def _numbers(written: str) -> list[float]:
    return [float(number) for number in written.replace(",", " ").split()]
