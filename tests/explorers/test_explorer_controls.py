"""No sequence of moves ends an explorer, and each can be reset, saved and shown without widgets."""

import random
import re
from xml.etree import ElementTree

import pytest

import explorers
from explorers.translating import MOST_TOKENS
from figures.architecture import BOXES
from tests.support.explorers import LONG, drawn
from tests.support.named_code import press

EXPLORERS = [name for name in explorers.__all__ if name.startswith("explore_")]
TYPED = ["", " ?! ", "We", "WE ARE FRIENDS.", "<b>&\x00</b>", "हम दोस्त", "we " * 12, "we " * 13]


def possible_moves(screen, chooser):
    """What a browser could send from this screen."""
    moves = []
    for control in screen["controls"]:
        options = [value for value, _ in control.get("options", [])]
        value = chooser.choice(options or control.get("stops") or TYPED)
        kind = "pick" if control["kind"] == "button" else "set"
        moves.append({"kind": kind, "name": control["name"], "value": value})
    if parts := re.findall(r'data-pick="([^":]+:[^"]+)"', screen["svg"]):
        moves += [{"kind": kind, "name": chooser.choice(parts)} for kind in ("pick", "point")]
    return moves


@pytest.mark.parametrize("name", EXPLORERS)
def test_random_moves_then_reset(name, capsys):
    explorer, chooser = getattr(explorers, name)(), random.Random(0)
    first = earlier = explorer._screen
    for _ in range(60):
        # A quick hand acts on a screen that is one move old.
        screen, earlier = chooser.choice([earlier, explorer._screen]), explorer._screen
        explorer._on_event(explorer, chooser.choice(possible_moves(screen, chooser)), [])
        assert explorer._screen["drawn"] > earlier["drawn"]
        assert explorer.problems == []
        ElementTree.fromstring(explorer.picture.svg)
    explorer.reset()
    assert explorer._screen | {"drawn": 1} == first
    assert capsys.readouterr() == ("", "")


def test_a_late_click_on_a_sentence_that_has_been_deleted_does_nothing():
    leaks = explorers.explore_leaks()
    leaks.set(sentence="")
    press(leaks, "moved:1:2")
    assert "Type an English sentence" in leaks.picture.svg and leaks.settings["position"] is None


def test_a_translation_that_is_cut_short_gets_no_false_end_for_a_label():
    forcing = explorers.explore_teacher_forcing(sentence=LONG)
    press(forcing, "next", MOST_TOKENS)
    _, predictions, labels = drawn(forcing.picture, "forced")
    assert predictions == labels and "<end>" not in labels


def test_the_sentence_of_the_largest_settings_fills_both_sides():
    walk = explorers.explore_decoder(sentence=LONG)
    assert len(walk.source_ids()) == len(walk.written()) == MOST_TOKENS and walk.doubt()


@pytest.mark.parametrize("name", EXPLORERS)
def test_a_picture_stands_in_for_the_widget(name, tmp_path):
    explorer = getattr(explorers, name)()
    data, _ = explorer._repr_mimebundle_()
    assert "application/vnd.jupyter.widget-view+json" in data
    assert explorer.picture.body in data["image/svg+xml"]
    assert explorer.save(tmp_path / "view.svg").read_text(encoding="utf-8") == explorer.picture.svg


def test_the_walk_visits_every_box_of_every_layer_in_order():
    walk, seen = explorers.explore_decoder(), []
    while not seen or seen[-1] != "softmax":
        seen.append(walk.settings["box"])
        press(walk, "next")
    assert list(dict.fromkeys(seen)) == list(BOXES)
    assert seen.count("cross_attention") == walk.config.layers


def test_taking_the_likeliest_word_writes_the_translation():
    generation = explorers.explore_generation()
    press(generation, "next", 6)
    assert generation.note == "Finished, since <end> was chosen: hum dost hain (हम दोस्त हैं)."


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: explorers.explore_masks(kind="inf"), "one of 'none', 'zeros', 'large', '-inf'"),
        (lambda: explorers.explore_masks(length=513), "from 2 to 512"),
        (lambda: explorers.explore_masks(padding=4), "from 0 to 3"),
        (lambda: explorers.explore_masks().set(lenght=3), "there are length, padding"),
        (lambda: explorers.explore_positions(d_model=7), "must be even"),
        (lambda: explorers.explore_attention(language="tamil"), "'hindi' or 'telugu'"),
        (lambda: explorers.explore_attention(layer=9), "layer is one of 0"),
        (lambda: explorers.explore_decoder(box="head"), "linear, softmax"),
    ],
)
def test_a_bad_argument_names_the_good_ones(call, words):
    with pytest.raises(ValueError, match=re.escape(words)):
        call()
