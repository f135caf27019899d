"""What `explore_masks_today` draws and says is what the model does with the student's tensors."""

from copy import deepcopy
from xml.etree import ElementTree

import pytest
import torch
from torch.nn import functional as F

import reference
from autograder.checks.compare import difference
from decoder_models import language
from explorers import explore_masks_today
from explorers.masks_today import PIECES
from tests.support.explorers import LONG, STAGE, as_tensor, assert_shows, drawn
from tests.support.named_code import press, texts, wrong_answers

FOX, OWL = "Once there was a shy fox", "A kind owl"
MODELS = ["stories-gpt", "stories-llama"]


def numbers(explorer, name):
    return as_tensor(drawn(explorer.picture, name))


def flagged(explorer, name):
    cells = ElementTree.fromstring(explorer.picture.svg).iterfind(".//*[@data-marked]")
    keys = [cell.get("data-cell").split(":") for cell in cells]
    return [(int(row), int(column)) for grid, row, column in keys if grid == name]


def fits(explorer):
    return all(side <= room for side, room in zip(explorer.picture.size, STAGE, strict=True))


@pytest.mark.parametrize("name", MODELS)
def test_the_numbers_are_those_of_the_model(name, no_gradients):
    explorer, loaded = explore_masks_today(view="packed", model=name), language.load(name)
    explorer.set(layer=1, head=2)
    press(explorer, "mask:7:2")

    documents, seen = [loaded.encode(FOX), loaded.encode(OWL)], []
    ids, positions, mask = reference.pack_documents(documents)
    mask[0, 0, 7, 2] = 0
    loaded.model.blocks[1].attention.register_forward_hook(lambda *call: seen.append(call[2][1]))
    here = loaded.model(ids, positions, mask)[0].split([6, 3])
    expected = []
    for text, logits in zip(map(torch.tensor, documents), here, strict=True):
        alone = loaded.model(text[None])[0]
        losses = [F.cross_entropy(each[:-1], text[1:]) for each in (logits, alone)]
        expected.append([*losses, (logits - alone).abs().max()])

    assert_shows(numbers(explorer, "positions"), positions.T)
    assert_shows(numbers(explorer, "mask"), mask[0, 0])
    assert_shows(numbers(explorer, "weights"), seen[0][0, 2])
    assert_shows(numbers(explorer, "losses"), torch.tensor(expected).T, digits=3)
    assert flagged(explorer, "mask") == flagged(explorer, "weights") == [(7, 2)]


@pytest.mark.parametrize(
    ("view", "cell", "where", "count"),
    [
        ("window", "4:0", "past the window", 6),
        ("packed", "7:2", "into another document", 18),
        ("left", "4:1", "onto padding", 9),
    ],
)
def test_a_click_or_a_control_causes_a_leak(view, cell, where, count):
    explorer = explore_masks_today(view=view)
    assert explorer.note.startswith("No leak") and "data-marked" not in explorer.picture.svg
    press(explorer, f"mask:{cell}")
    assert f"Leak: {where} in 1 cell" in explorer.note
    press(explorer, f"weights:{cell}")
    assert explorer.note.startswith("No leak")
    explorer.set(masking="causal")
    assert f"Leak: {where} in {count} cells (" in explorer.note
    assert len(flagged(explorer, "mask")) == count and "a logit moves by" in explorer.note
    explorer.set(masking="none")
    assert "into the future" in explorer.note and fits(explorer)


def test_a_leak_in_the_last_row_moves_the_logits_and_not_the_loss():
    explorer = explore_masks_today()
    press(explorer, "mask:5:0")
    here, right, _, gap = numbers(explorer, "losses")[:, 0]
    assert here == right and gap > 0


@pytest.mark.parametrize("name", MODELS)
def test_counted_padding_moves_only_gpt_and_a_blocked_pad_spoils_only_its_row(name):
    explorer = explore_masks_today(view="left", model=name)
    explorer.set(counting="columns")
    assert flagged(explorer, "losses") == [(2, 1)] * (name == "stories-gpt")
    assert ("RoPE" in explorer.note) == (name == "stories-llama")
    explorer.reset()
    press(explorer, "mask:0:0")
    assert "wholly blocked" in explorer.note
    assert numbers(explorer, "losses")[0].isnan().tolist() == [False, True]


def test_a_pad_that_sees_more_is_no_leak():
    explorer = explore_masks_today(view="left")
    press(explorer, "mask:0:4")
    assert explorer.note.startswith("No leak") and not flagged(explorer, "losses")


def test_the_past_shows_a_window_that_ignores_it():
    def sliding_window_mask(length, window, past):
        return reference.sliding_window_mask(past + length, window)[:length]

    explorer = explore_masks_today(sliding_window_mask)
    assert explorer.note.startswith("No leak")
    explorer.set(past=3)
    assert explorer.note.startswith("Your sliding_window_mask is wrong")


@pytest.mark.parametrize(("view", "name"), PIECES.items())
def test_a_known_mistake_is_blamed_if_it_shows_on_these_texts(view, name):
    fox, owl = map(language.load("stories-gpt").encode, (FOX, OWL))
    calls = {"window": [(4, 3, 2), (2, 3, 0)], "packed": [([fox, owl],)], "left": [([fox, owl], 0)]}
    for label, piece in wrong_answers(name):
        explorer = explore_masks_today(**{name: piece})
        if view == "window":
            explorer.set(past=2)
        is_blamed = explorer.problems or explorer.note.startswith(f"Your {name}")
        is_wrong = any(
            difference(getattr(reference, name)(*call), piece(*deepcopy(call)))
            for call in calls[view]
        )
        assert bool(is_blamed) == is_wrong and fits(explorer), label


@pytest.mark.parametrize("view", PIECES)
@pytest.mark.parametrize("first", [LONG, "<b>&\x00</b>", "हम दोस्त", "The train left", " honey" * 7])
def test_any_text_fits(view, first):
    explorer = explore_masks_today(view=view, first=first)
    assert explorer.note.startswith("No leak") and fits(explorer)
    assert "<b>" not in explorer.picture.svg


@pytest.mark.parametrize(
    ("first", "words"), [("A", "at least two"), ("z" * 200, "at most 96"), ("\ud800", "UTF-8")]
)
def test_a_text_that_cannot_be_drawn_says_why(first, words):
    assert words in texts(explore_masks_today(first=first).picture)[0]


def test_it_takes_a_loaded_model_and_refuses_anything_else():
    loaded = language.load("stories-llama")
    own, shipped = (explore_masks_today(model=model) for model in (loaded, "stories-llama"))
    assert own.picture.svg == shipped.picture.svg
    for model, words in [("gpt2", "one of 'stories-gpt'"), (loaded.model, "not Llama")]:
        with pytest.raises(ValueError, match=words):
            explore_masks_today(model=model)
