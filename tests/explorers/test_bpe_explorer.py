"""All that the BPE explorer shows comes from the student's own runs."""

from xml.etree import ElementTree

import pytest

import reference
from autograder.checks.editing import edited
from decoder_models import language
from explorers import explore_bpe
from explorers.bpe import MERGES, MOST_BYTES, SENTENCES, STORIES
from explorers.fitting import LONGEST_NOTE
from figures.lessons.bpe import RIVALS
from figures.spelling import spelt
from tests.support.explorers import drawn
from tests.support.known_answers import bars_of, flagged, known_answers
from tests.support.legibility import assert_legible

CORPUS = "\n".join(language.stories(STORIES))
TEXT = "the train's\n  rain?! é"
SMALL = reference.train_bpe(f"{TEXT} {SENTENCES['Hindi']}", 24)


def model(merges):
    return language.Tokenizer.from_merges(merges)


def cells(explorer, name):
    return [words for line in drawn(explorer.picture, name) for words in line]


def test_the_steps_of_the_lessons_example():
    explorer, seen = explore_bpe(text="train", model=model(RIVALS)), []
    for step in range(4):
        explorer.set(step=step)
        seen.append(" ".join(cells(explorer, "tokens")))
    assert seen == ["t r a i n", "t r ai n", "tr ai n", "tr ain"]
    lines = [["0", "a + i", "4"], ["1", "t + r", "3"], ["3", "ai + n", "2"]]
    assert drawn(explorer.picture, "merges") == lines
    assert cells(explorer, "ids") == ["257", "259"]
    assert explorer.note.startswith("The merges up to rank 3: 2 tokens for 5 bytes. No later")


@pytest.mark.parametrize(("name", "piece"), known_answers("bpe_encode"))
def test_each_step_is_a_run_of_the_students_code(name, piece):
    explorer = explore_bpe(piece, model=model(SMALL))
    explorer.set(text=TEXT)
    if explorer.problems:
        assert "yours failed" in explorer.showing and name in explorer.problems[0]
        assert explorer.note.startswith("With the reference: ")
        piece = reference.bpe_encode
    else:
        assert explorer.showing == "Showing your bpe_encode."
    whole = reference.bpe_tables(SMALL)
    assert cells(explorer, "ids") == list(map(str, piece(TEXT, *whole)))
    costs = [len(piece(text, *whole)) for text in SENTENCES.values()]
    assert bars_of(explorer.picture, "costs")[1].tolist() == costs
    for step in range(explorer.settings["step"] + 1):
        explorer.set(step=step)
        assert len(explorer.note) <= LONGEST_NOTE
        known = int(drawn(explorer.picture, "merges")[-1][0]) + 1 if step else 0
        tables = reference.bpe_tables(SMALL[:known])
        ids, names = piece(TEXT, *tables), list(tables[1])
        assert cells(explorer, "ids") == list(map(str, ids))
        assert cells(explorer, "tokens") == [spelt(names[index]) for index in ids]
        assert ("is wrong: token" in explorer.note) == (ids != reference.bpe_encode(TEXT, *tables))


def test_a_wrong_token_is_flagged_and_the_step_is_named():
    leftmost = edited(
        reference.bpe_encode, {"min(known, key=lambda pair: ranks[pair])": "known[0]"}
    )
    explorer = explore_bpe(lambda *given: leftmost(*given), text="train", model=model(RIVALS))
    assert explorer.note.startswith("Your bpe_encode is wrong at step 3.")
    explorer.set(step=3)
    assert "token 1 is “tra”, and should be “tr”" in explorer.note
    assert flagged(explorer.picture, "tokens") == [[0, 0], [0, 1], [0, 2]]


def test_the_merges_are_those_of_the_students_training():
    def train_bpe(text, count):
        assert (text, count) == (CORPUS, MERGES)
        return [(b"h", b"e"), (b"f", b"t")]

    explorer = explore_bpe(train_bpe=train_bpe, model=model(RIVALS))
    assert "train_bpe" not in explorer.showing
    explorer.set(merges="learnt")
    assert [line[1] for line in drawn(explorer.picture, "merges")] == ["h + e", "f + t"]
    assert "your train_bpe" in explorer.showing and "wrong, first at rank 1" in explorer.note


@pytest.mark.parametrize("name", ["bpe_encode", "train_bpe"])
def test_the_reference_stands_in_and_says_so(name, capsys):
    def unattempted(*_):
        print("a student's debugging")
        raise NotImplementedError

    right, stub = explore_bpe(), explore_bpe(**{name: unattempted})
    assert f"the reference {name} (yours is not attempted yet)" in stub.showing
    assert (stub.problems, stub.picture.svg) == ([], right.picture.svg)
    for piece, words in [
        (lambda *_: None, "gave None, not a list"),
        (lambda *_: [-1], "gave -1, which is not"),
        (lambda text, *_: text.no_such_thing, "no_such_thing"),
    ]:
        broken = explore_bpe(**{name: piece})
        assert words in broken.problems[0] and "yours failed" in broken.showing
        assert broken.picture.svg == right.picture.svg
    assert capsys.readouterr() == ("", "")


def test_a_function_that_is_defined_again_is_run_again():
    notebook = {}
    exec("def bpe_encode(text, ranks, vocab): return [97]", notebook)
    explorer = explore_bpe(notebook["bpe_encode"])
    exec("def bpe_encode(text, ranks, vocab): return [98]", notebook)
    explorer.set()
    assert cells(explorer, "tokens") == ["b"]


def test_the_lessons_prediction():
    explorer = explore_bpe()
    explorer.set(text="The rabbit left")
    tokens = "|".join(cells(explorer, "tokens"))
    _, rabbit, left = (word.strip("|").count("|") for word in tokens.split("␣"))
    assert rabbit < left and "left" not in CORPUS


@pytest.mark.parametrize(
    "text", ["a", "W" * MOST_BYTES, " " * MOST_BYTES, "<b>&\0</b>", *SENTENCES.values()]
)
def test_any_text_fits_the_stage_and_stays_text(text):
    explorer = explore_bpe(model=model(reference.train_bpe(text, MOST_BYTES)))
    explorer.set(text=text)
    assert len(cells(explorer, "bytes")) == len(text.encode())
    assert_legible(explorer.picture, explorer.note)
    assert ElementTree.fromstring(explorer.picture.svg).find(".//{*}b") is None


@pytest.mark.parametrize(
    ("text", "words"), [("", "Type some"), ("\ud800", "Type some"), ("é" * 28, "56 bytes")]
)
def test_text_that_cannot_be_drawn_gets_a_reason(text, words):
    assert words in explore_bpe(text=text).picture.alt


def test_a_model_is_a_tokeniser_or_has_one():
    assert explore_bpe(model=language.load("stories-gpt")).settings["merges"] == "model"
    with pytest.raises(ValueError, match="a Tokenizer or a LanguageModel, not str"):
        explore_bpe(model="gpt2")
