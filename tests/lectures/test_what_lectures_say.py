"""Each lecture has its parts, and what its notes promise of the shipped models is true."""

import re
from functools import cache

import nbformat
import pytest

import explorers
import translator
from course.lecturing import find, lectures
from course.lecturing.deck import read_deck, role_of
from tests.support.explorers import as_tensor, drawn


@pytest.mark.parametrize("path", lectures(), ids=lambda path: path.stem)
def test_a_lecture_has_its_parts(path):
    deck = read_deck(path)
    assert 10 <= deck.minutes <= 15
    assert all(screen.notes and screen.minutes for screen in deck.screens)
    roles = [{block.role for block in screen.blocks} - {"text"} for screen in deck.screens]
    assert {"question", "answer"} in roles and all(len(found) != 1 for found in roles)
    for screen in deck.screens:
        words = " ".join(block.markdown for block in screen.blocks if block.form == "words")
        assert len(words.split()) <= 60 and "details>" not in words, screen.heading


@pytest.mark.parametrize("path", lectures(), ids=lambda path: path.stem)
def test_jupyterlab_gets_answers_and_notes_folded_away(path):
    for cell in nbformat.read(path, 4).cells:
        assert cell.source.startswith("<details>") == (role_of(cell) in ("answer", "notes"))


@cache
def explorers_of(path):
    """Each explorer of a lecture, made by the lecture's own cell, with its screen."""
    cells = nbformat.read(path, 4).cells
    return [
        (screen, eval(cells[block.cell].source, vars(explorers).copy()))
        for screen in read_deck(path).screens[1:]
        for block in screen.blocks
        if block.form == "output"
    ]


def shown(lecture, heading, presses=0):
    """The explorer under a heading, after some presses of the clicker."""
    [explorer] = [e for s, e in explorers_of(find(lecture)) if s.heading.startswith(heading)]
    explorer.reset()
    for _ in range(presses):
        explorer.step()
    return explorer


@pytest.mark.parametrize("path", lectures(), ids=lambda path: path.stem)
def test_the_notes_have_a_numbered_line_for_each_press(path):
    for screen, explorer in explorers_of(path):
        numbered = re.findall(r"(?m)^\d\. ", "\n".join(screen.notes))
        assert len(numbered) == len(explorer.demonstration.script or []), screen.heading


def weights_of(explorer, name="weights"):
    return as_tensor(drawn(explorer.picture, name))


def looked_at(explorer, name="weights"):
    """The English word that gets the most weight, for each row."""
    keys = explorer.words(explorer.source_ids(), "source")
    return [keys[index] for index in weights_of(explorer, name).argmax(dim=-1)]


def written(explorer):
    return " ".join(explorer.words(explorer.settings["tokens"]))


@pytest.mark.parametrize(
    ("heading", "presses", "order"),
    [
        ("Hindi", 0, ["we", "friends", "are"]),
        ("Telugu", 0, ["i", "chennai", "in", "live"]),
        ("Telugu", 2, ["she", "delhi", "in", "lives"]),
        ("Telugu", 3, ["she", "delhi", "in", "lives", "she"]),
    ],
)
def test_the_tidy_head_looks_at_the_next_word(heading, presses, order):
    assert looked_at(shown("5", heading, presses))[:-1] == order


def test_other_heads_look_where_the_notes_say():
    assert looked_at(shown("1", "The only box"))[1] == "friends"
    heads = shown("5", "One head")
    assert sorted(looked_at(heads, f"head{head}")[3] for head in range(4)) == ["i", *["live"] * 3]


def test_attention_is_not_symmetric():
    weights = weights_of(shown("2", "The same arithmetic"))
    assert abs(weights[0, 4] - weights[4, 0]) >= 0.02


def test_the_nearest_word_to_hum_is_a_pronoun():
    assert shown("2", "An embedding")._neighbours["after"][0] in {"aap", "ve", "main", "tum", "vah"}


def test_the_neighbours_of_tea_are_things_to_drink_eat_or_read():
    things = "coffee milk water juice bread fish rice apple banana mango book story poem letter"
    neighbours = shown("2", "An embedding", 1)._neighbours["after"]
    assert len(set(neighbours) & set(things.split())) > len(neighbours) / 2


def test_a_planted_word_harms_free_running_alone():
    note = shown("3", "The price", 3).note
    assert "gets 5 of 5 later words right" in note and not note.endswith("gets 5.")


@pytest.mark.parametrize(
    ("lecture", "heading", "presses", "words"),
    [
        ("1", "Now run", 4, "hum dost hain <end>"),
        ("6", "Greedy", 3, "hum dost hain <end>"),
        ("6", "Raise", 4, "main chennai mein rahta hoon <end>"),
    ],
)
def test_generation_writes_what_the_notes_say(lecture, heading, presses, words):
    assert written(shown(lecture, heading, presses)) == words


def test_a_high_temperature_writes_nonsense():
    hot = shown("6", "Raise", 1)
    assert hot._chances.topk(6).values.sum() < 0.5
    hot.step()
    assert len(hot.settings["tokens"]) == 4 and not written(hot).startswith("main chennai")


@pytest.mark.parametrize("sentence", ["She drinks tea", "They live in Delhi"])
def test_the_model_is_sure_of_the_suggested_sentences(sentence):
    hindi = translator.load("hindi")
    assert hindi.doubt(sentence, hindi.translate([sentence])[0]) == ""
