"""A dial: pairs of numbers as arrows from the centre of a circle."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from figures.picture import STAGE_TEXT, Picture
from figures.style import PANEL, RED, RULE, hue
from figures.svg import Point, arrow, element, line, number, text


class Hand(NamedTuple):
    """An arrow to `tip`, which is (across, up). A faint one shows where an arrow was before."""

    name: str
    tip: Sequence[float]
    colour: str
    faint: bool = False


def dial(hands: Sequence[Hand], radius: float = 70, name: str = "") -> Picture:
    """The circle is the length 1. If an arrow is longer, everything shrinks until it fits."""
    drawable = [hand for hand in hands if all(map(math.isfinite, hand.tip))]
    unit = radius / max([1, *(math.hypot(*hand.tip) for hand in drawable)])

    def place(across: float, up: float) -> Point:
        return radius + unit * across, radius - unit * up

    body = element("circle", cx=radius, cy=radius, r=unit, fill=PANEL, stroke=RULE)
    body += line([place(-1, 0), place(1, 0)], RULE, 1) + line([place(0, -1), place(0, 1)], RULE, 1)
    for hand in sorted(drawable, key=lambda hand: not hand.faint):
        drawn = arrow([place(0, 0), place(*hand.tip)], hue(hand.colour), 2 if hand.faint else 3.4)
        key = f"{name}:{hand.name}" if name else None
        body += element("g", drawn, opacity=0.35 if hand.faint else None, data_hand=key)
    if len(drawable) < len(hands):
        body += text(radius, 1.5 * radius, "not finite", STAGE_TEXT, fill=RED)
    listed = ", ".join(f"{h.name} at ({number(h.tip[0])}, {number(h.tip[1])})" for h in hands)
    return Picture(body, 2 * radius, 2 * radius, f"A dial: {listed}.")
