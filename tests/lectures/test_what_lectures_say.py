"""Each lecture has its parts, and what its notes promise of the shipped models is true."""

import nbformat
import pytest

import explorers
from course.lecturing import lectures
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


def looked_at(explorer, name="weights"):
    """The English word that gets the most weight, for each row."""
    keys = explorer.words(explorer.source_ids(), "source")
    return [keys[index] for index in as_tensor(drawn(explorer.picture, name)).argmax(dim=-1)]


@pytest.mark.parametrize(
    ("language", "sentence", "order"),
    [
        ("hindi", "We are friends", ["we", "friends", "are"]),
        ("telugu", "I live in Chennai", ["i", "chennai", "in", "live"]),
        ("telugu", "She lives in Delhi", ["she", "delhi", "in", "lives"]),
    ],
)
def test_the_tidy_head_looks_at_the_next_word(language, sentence, order):
    head = explorers.explore_attention(language=language, sentence=sentence, layer=1, head=2)
    assert looked_at(head)[:-1] == order


def test_other_heads_look_where_the_notes_say():
    assert looked_at(explorers.explore_decoder(box="cross_attention"))[1] == "friends"
    heads = explorers.explore_attention(language="telugu", layer=1, head="all")
    assert {looked_at(heads, f"head{head}")[3] for head in range(4)} == {"live", "i"}


def test_the_nearest_words_to_hum_are_pronouns():
    assert set(explorers.explore_embeddings(word="hum")._neighbours["after"][:2]) == {"aap", "ve"}


def test_a_mild_slip_does_no_further_harm():
    forcing = explorers.explore_teacher_forcing(sentence="I live in Chennai")
    forcing.set(word=forcing.base.target.tokens.index("hum"))
    forcing.pick("free", "0", "5")
    forcing.set()
    assert drawn(forcing.picture, "free")[1] == ["hum", "chennai", "mein", "rahta", "hoon", "<end>"]


@pytest.mark.parametrize("sentence", ["She drinks tea", "They live in Delhi"])
def test_the_model_knows_the_suggested_sentences(sentence):
    assert "never saw" not in explorers.explore_generation(sentence=sentence).note
