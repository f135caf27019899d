"""A matrix of any size shows every cell's part, and tells 0 from -inf in both themes."""

import base64
import io
import math
import random
from xml.etree import ElementTree

import numpy as np
import pytest
import torch
from PIL import Image

import reference
from figures import Picture, grid, label
from figures.picture import fitted
from figures.style import BLOCKED, BLUE, IN_THE_DARK, ON_BLOCKED, ORANGE, RED
from figures.svg import text
from tests.support.legibility import measure


def find(picture, tag):
    return ElementTree.fromstring(picture.svg).findall(f".//{{*}}{tag}")


def pixels(picture, index=0):
    """The heat map's image, as (row, column, RGBA)."""
    data = find(picture, "image")[index].get("href").partition(",")[2]
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(data))).convert("RGBA")).astype(int)


def rgba(colour):
    return [*bytes.fromhex(colour[1:]), 255]


def contrast(*colours):
    """As WCAG defines it."""
    shares = np.array([colour[:3] for colour in colours]) / 255
    linear = np.where(shares <= 0.04045, shares / 12.92, ((shares + 0.055) / 1.055) ** 2.4)
    dark, light = sorted(linear @ [0.2126, 0.7152, 0.0722])
    return (light + 0.05) / (dark + 0.05)


def test_a_large_matrix_is_a_heat_map_of_its_values():
    values = torch.zeros(64, 512)
    values[1, :5] = torch.tensor([2, -2, -math.inf, math.nan, -1e9])
    picture = grid(values)
    assert pixels(picture).shape == (64, 512, 4)
    assert pixels(picture)[1, :5].tolist() == list(map(rgba, [BLUE, ORANGE, BLOCKED, RED, BLOCKED]))
    assert {"−∞", "1 NaN"} <= {words.text for words in find(picture, "text")}


@pytest.mark.parametrize("seed", range(12))
def test_no_cell_is_skipped_by_us_or_by_a_browser(seed):
    chooser = random.Random(seed)
    shape = [chooser.choice([3, 100, 255, 256, 511, 512]) for _ in range(2)]
    size = [chooser.choice([120, 220, 460]) for _ in range(2)]
    cell = tuple(chooser.choice([0, count - 1, chooser.randrange(count)]) for count in shape)

    def image(values, **options):
        return pixels(grid(values, compact=True, size=size, large=True, limit=1, **options))

    zeros, blocked = np.zeros(shape), np.full(shape, -math.inf)
    assert all(np.array(size[::-1]) * 0.62 >= image(zeros).shape[:2])
    assert (image(zeros, marked=[cell]) != image(zeros)).any()
    for before, value in [(zeros, math.nan), (zeros, -math.inf), (blocked, 0)]:
        after = before.copy()
        after[cell] = value
        assert (image(after) != image(before)).any(), value


@pytest.mark.parametrize("period", [2, 3, 4, 2 * math.pi / 1.3])
@pytest.mark.parametrize("transposed", [False, True])
def test_a_wave_too_quick_to_draw_becomes_its_mean_and_no_slower_wave(period, transposed):
    values = np.tile(0.5 + 0.5 * np.cos(np.arange(512) * 2 * math.pi / period), (512, 1))
    picture = grid(values.T if transposed else values, size=(220, 220), large=True, limit=1)
    opacity = pixels(picture)[1:-1, 1:-1, 3] / 255
    assert np.abs(opacity - 0.5).max() < 0.04
    assert "averaged" in picture.svg
    assert len(picture.svg) < 30_000


@pytest.mark.parametrize("theme", [{}, IN_THE_DARK], ids=["light", "dark"])
@pytest.mark.parametrize("fill", [-math.inf, -1e9])
def test_the_causal_triangle_stands_out_and_zero_has_one_colour(theme, fill, tmp_path):
    zeros = []
    for length in (4, 64):
        picture = grid(reference.causal_mask(length).clamp(min=fill), size=(200, 200))
        body = picture.body
        for light, dark in theme.items():
            body = body.replace(f'fill="{light}"', f'fill="{dark}"')
        path = Picture(body, picture.width, picture.height, "").save(tmp_path / "mask.png")
        with Image.open(path) as image:
            screen = np.asarray(image.convert("RGB"))
        x, y = (round(2 * (16 + middle)) for middle in picture.centre)
        past, future = (
            screen[y + 10 : y + 70, x - 70 : x - 10],
            screen[y - 70 : y - 10, x + 10 : x + 70],
        )
        past, future = (np.median(part, axis=(0, 1)) for part in (past, future))
        assert contrast(past, future) >= 3
        zeros.append(past.tolist())
    assert zeros[0] == zeros[1]
    assert contrast(rgba(BLOCKED), rgba(ON_BLOCKED)) >= 4.5


def test_legibility_is_measured_through_transforms():
    shrunk = measure(fitted(label("some words", 20), 1000, 12.4))
    assert (shrunk.smallest_text, shrunk.width) == (10, 1000)
    outside = measure(Picture(text(0, 0, "m" * 10, 20, anchor="start", turn=90), 50, 50, ""))
    assert (outside.smallest_text, round(outside.height)) == (20, 184)
    assert measure(Picture(text(9, 9, "a") + text(10, 9, "b"), 50, 50, "")).overlaps == [("a", "b")]
