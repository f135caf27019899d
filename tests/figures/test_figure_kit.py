"""Pictures hold the right numbers, keep text as text, and are the same bytes everywhere."""

import math
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import figures
import reference
from figures import alignment, bars, column, diagram, flow, grid, lines, row, scatter, tree
from figures.architecture import BOXES, GROUPS
from figures.style import BLUE
from tests.support.explorers import drawn


def find(picture, tag):
    return ElementTree.fromstring(picture.svg).findall(f".//{{*}}{tag}")


def documented_examples():
    names = {**vars(figures), "causal_mask": reference.causal_mask}
    for line in figures.__doc__.splitlines():
        if line.startswith("    "):
            name, _, expression = line.strip().rpartition(" = ")
            names[name] = eval(expression, names)
            if isinstance(names[name], figures.Picture):
                yield names[name]


def test_numbers_are_written_for_a_reader():
    picture = grid([[-0.001, 0.126, -math.inf], [math.nan, -1e9, -2.0]], name="g")
    assert drawn(picture, "g") == [["0.00", "0.13", "−∞"], ["NaN", "−1e9", "−2.00"]]
    assert drawn(grid([["hum", 7, None]], name="g"), "g") == [["hum", "7", ""]]


def test_tensors_arrays_and_lists_draw_alike():
    values = [[0.5, -2.0], [1.0, 0.0]]
    forms = [np.array(values), torch.tensor(values, requires_grad=True)]
    forms.append(torch.tensor(values, dtype=torch.bfloat16))
    assert {grid(form).svg for form in forms} == {grid(values).svg}
    assert grid(values, marked=torch.tensor(values) < 0).svg == grid(values, marked=[(0, 1)]).svg
    assert grid(values, np.array(["a", "b"]), torch.arange(2)) == grid(values, "ab", [0, 1])


def test_the_last_bits_of_a_float_change_no_byte():
    table = reference.sinusoidal_table(8, 8)
    for build in (grid, lambda x: bars(x[3]), lambda x: lines({"wave": x[:, 2]})):
        assert build(table).svg == build(table * (1 + 2e-7)).svg


def test_a_bars_length_is_its_value():
    picture = bars([0.25, 0.5], limit=1, width=200)
    assert [r.get("width") for r in find(picture, "rect") if r.get("fill") == BLUE] == ["50", "100"]


def test_a_log_axis_spaces_powers_of_ten_evenly():
    picture = lines({"loss": [100, 10, 1, 0, math.nan]}, log_y=True, size=(200, 200))
    (curve,) = (line for line in find(picture, "polyline") if line.get("stroke") == BLUE)
    assert curve.get("points") == "0,0 100,100 200,200"


@given(st.text(max_size=12).map(lambda words: f'<script a="{words}">&'))
def test_text_stays_text(words):
    about = {"title": words, "caption": words}
    picture = column(
        row(grid([[words]], [words], [words], row_axis=words, name=words, clickable=True), words),
        bars({words: 1}, **about),
        lines({words: [1, 2], "": [2, 1]}, x_axis=words, points={words: (0, 1)}),
        scatter({words: (1, 1)}, **about),
        flow([words], [words], **about),
        alignment([words], [words], glosses=[words], top_label=words),
        tree({(): words}),
        diagram(layers=words),
        f"-> {words}",
    )
    assert find(picture, "script") == []
    assert ElementTree.fromstring(picture._repr_html_()).get("src") == picture.data_uri


@pytest.mark.parametrize("name", [*BOXES, *GROUPS])
def test_the_diagram_lights_what_is_named(name):
    bold = [text.text for text in find(diagram(name), "text") if text.get("font-weight")]
    assert bold == [BOXES[box].words for box in GROUPS.get(name, [name])]


def test_each_documented_example_draws_inside_its_card(tmp_path):
    pictures = list(documented_examples())
    assert len(pictures) > 10
    for picture in pictures:
        assert picture.alt
        with Image.open(picture.save(tmp_path / "picture.png")) as image:
            assert image.size == tuple(2 * side for side in picture.size)
            darkness = 255 - np.asarray(image.convert("L"))[10:-10, 10:-10]
        assert darkness.max() > 150
        assert max(darkness[[0, -1]].max(), darkness[:, [0, -1]].max()) < 10, picture.alt


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: grid(torch.zeros(2, 3, 4)), r"not the shape \(2, 3, 4\)"),
        (lambda: grid([[1, 2]], ["a", "b"]), "1 rows, but 2 labels"),
        (lambda: grid([1], colour="teal"), "Choose from blue"),
        (lambda: diagram("attn"), "Choose from source"),
        (lambda: grid([1]).save("picture.jpg"), ".svg or .png"),
    ],
)
def test_a_mistake_is_named(call, words):
    with pytest.raises(ValueError, match=words):
        call()


def test_drawing_needs_neither_jupyter_nor_matplotlib():
    code = "import figures, sys; figures.diagram().svg; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], encoding="utf-8").split()
    assert not {"IPython", "ipywidgets", "matplotlib"} & set(loaded)
