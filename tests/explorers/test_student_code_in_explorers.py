"""An explorer shows the student's own code, says so, and outlives its faults."""

import math
import re
from dataclasses import replace

import pytest
import torch
from torch import nn

import explorers
import reference
import translator
from autograder.rebind import rebind
from explorers.assembly import ARGUMENTS
from explorers.redefinition import redefined_in
from tests.support.explorers import as_tensor, assert_shows, drawn

PIECES = [
    (explorers.explore_masks, "causal_mask"),
    (explorers.explore_masks, "padding_mask"),
    (explorers.explore_masks, "masked_softmax"),
    (explorers.explore_masks_today, "sliding_window_mask"),
    (explorers.explore_masks_today, "pack_documents"),
    (explorers.explore_masks_today, "left_pad"),
    (explorers.explore_leaks, "causal_mask"),
    (explorers.explore_padded_batch, "padding_mask"),
    (explorers.explore_teacher_forcing, "shift_right"),
    (explorers.explore_embeddings, "nearest_tokens"),
    (explorers.explore_positions, "sinusoidal_table"),
    (explorers.explore_rope, "apply_rope"),
    (explorers.explore_attention, "attention"),
    (explorers.explore_generation, "filter_logits"),
]
WITH_A_MODEL = [
    explorers.explore_leaks,
    explorers.explore_padded_batch,
    explorers.explore_teacher_forcing,
    explorers.explore_embeddings,
    explorers.explore_attention,
    explorers.explore_decoder,
    explorers.explore_generation,
]


def spoiled(name, spoil):
    """The reference's function, with something done to each tensor that it gives."""

    def piece(*arguments):
        print("a student's debugging")
        result = getattr(reference, name)(*arguments)
        return tuple(map(spoil, result)) if isinstance(result, tuple) else spoil(result)

    return piece


def unattempted(*_):
    raise NotImplementedError


@pytest.mark.parametrize(("explore", "name"), PIECES)
def test_each_function_is_run_or_stood_in_for(explore, name, capsys):
    right = explore(**{name: spoiled(name, lambda x: x)})
    assert f"your {name}" in right.showing
    assert right.problems == []

    stub = explore(**{name: unattempted})
    assert f"the reference {name} (yours is not attempted yet)" in stub.showing
    assert (stub.problems, stub.picture.svg) == ([], right.picture.svg)

    for spoil, words in [
        (lambda x: x.no_such_thing, "x.no_such_thing"),
        (lambda x: x[None], "gave the shape (1, "),
        (lambda x: None, "gave None"),
    ]:
        broken = explore(**{name: spoiled(name, spoil)})
        assert words in broken.problems[0]
        assert "yours failed" in broken.showing
        assert broken.picture.svg == right.picture.svg

    not_a_number = explore(**{name: spoiled(name, lambda x: x * math.nan)})
    assert re.search(r"NaN, first (in \S+ )?at index \(0", " ".join(not_a_number.problems))
    for spoil in (torch.zeros_like, lambda x: x + math.inf, lambda x: x < 0, lambda x: 9999 - x):
        assert f"your {name}" in explore(**{name: spoiled(name, spoil)}).showing
    assert capsys.readouterr() == ("", "")


def test_a_mask_that_blocks_only_the_next_word_fails_the_leak_test():
    def causal_mask(length):
        return reference.causal_mask(length).tril(1)

    assert "is wrong. Leak: with the mask on" in explorers.explore_leaks(causal_mask).note
    assert explorers.explore_leaks().note.startswith("No leak")


def test_a_missing_shift_is_pointed_out():
    forcing = explorers.explore_teacher_forcing(lambda labels, bos_id: labels)
    assert drawn(forcing.picture, "forced")[0] == ["hum", "dost", "hain", "<end>"]
    assert "should be <start>" in forcing.note


@pytest.mark.parametrize("name", ARGUMENTS)
def test_each_class_gets_the_trained_weights_by_name(name):
    theirs = type(name, (getattr(reference, name),), {})
    before = torch.get_rng_state()
    walk = explorers.explore_decoder(theirs, box="linear")
    assert (walk.showing, walk.problems) == (
        f"Showing your {name}, with the shipped Hindi weights.",
        [],
    )
    assert any(type(module) is theirs for module in walk.model.modules())
    assert walk.picture.svg == explorers.explore_decoder(box="linear").picture.svg
    assert torch.equal(torch.get_rng_state(), before)


def test_a_students_mistake_reaches_the_picture():
    class TokenEmbedding(reference.TokenEmbedding):
        def forward(self, ids):
            return self.table(ids)

    loaded = translator.load("hindi")
    walk = explorers.explore_decoder(TokenEmbedding, box="target_embedding")
    rows = loaded.model.target_embedding.table.weight[walk.own_example()[1][0]]
    assert_shows(as_tensor(drawn(walk.picture, "output")), rows[:, :8])


class Unwritten(reference.Transformer):
    decode = unattempted


class Raising(reference.AddNorm):
    def forward(self, x, update):
        return self.nrom(x + update)


class Narrow(reference.FeedForward):
    def forward(self, x):
        return self.expand(x)


class Misnamed(reference.FeedForward):
    def __init__(self, d_model, d_ff):
        nn.Module.__init__(self)
        self.up, self.down = nn.Linear(d_model, d_ff), nn.Linear(d_ff, d_model)


class Poisoned(reference.FeedForward):
    def forward(self, x):
        return super().forward(x).sqrt()


@pytest.mark.parametrize("explore", WITH_A_MODEL)
def test_a_broken_model_is_located(explore, capsys):
    assert "not attempted yet" in explore(model=Unwritten).showing
    for theirs, words in [
        (Raising, "self.nrom(x + update)"),
        (Narrow, "in encoder.layers.0.feed_forward, not (2, 3, "),
        (Misnamed, "has no parameter encoder.layers.0.feed_forward.expand.weight"),
    ]:
        explorer = explore(model=theirs)
        assert words in explorer.problems[0]
        assert explorer.picture.svg == explore().picture.svg
    poisoned = explore(model=Poisoned)
    assert "your FeedForward" in poisoned.showing
    if explore is not explorers.explore_embeddings:  # which runs no layer
        assert "NaN, first in encoder.layers.0.feed_forward" in poisoned.problems[0]
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("explore", WITH_A_MODEL)
def test_a_model_of_other_sizes_is_shown_and_left_as_it_was(explore):
    loaded = translator.load("hindi")
    sizes = replace(loaded.model.config, layers=3, heads=8, d_model=256)
    model = reference.Transformer(sizes).double()
    model.head.proj.bias.data[:4] = -100  # untrained, it might end every sentence at once
    for given in (model, replace(loaded, model=model)):
        explorer = explore(model=given)
        assert (explorer.problems, explorer.config) == ([], sizes)
        assert "with your own weights" in explorer.showing
    assert model.training
    assert model.head.proj.weight.dtype == torch.float64
    assert "has vocabularies of" in explore(model=model, language="telugu").problems[0]


def test_a_stand_in_from_the_reference_is_not_called_the_students():
    decoder = explorers.explore_decoder(rebind(reference.Transformer, {}))
    masks = explorers.explore_masks(rebind(reference.causal_mask, {}))
    assert "the reference Transformer" in decoder.showing
    assert "the reference causal_mask" in masks.showing


@pytest.mark.parametrize(("explore", "name"), PIECES)
def test_a_function_that_is_defined_again_is_the_one_that_runs(explore, name):
    notebook = {"spoiled": spoiled, "torch": torch}
    cell = "def {0}(*arguments): return spoiled('{0}', {1})(*arguments)"
    exec(cell.format(name, "torch.ones_like"), notebook)
    earlier = notebook[name]
    explorer = explore(**{name: earlier})
    wrong = explorer.picture.svg
    exec(cell.format(name, "torch.clone"), notebook)
    explorer.reset()
    assert (
        explorer.picture.svg == explore(**{name: spoiled(name, torch.clone)}).picture.svg != wrong
    )
    assert f"your {name}" in explorer.showing
    assert explore(**{name: earlier}).picture.svg == wrong  # asked for by another name


@pytest.mark.parametrize("explore", WITH_A_MODEL)
def test_a_class_that_is_defined_again_is_the_one_that_runs(explore):
    notebook = {"reference": reference}
    cell = "class FeedForward(reference.FeedForward):\n def forward(self, x): return {}"
    exec(cell.format("x"), notebook)
    explorer = explore(model=notebook["FeedForward"])
    earlier = explorer.model
    exec(cell.format("super().forward(x)"), notebook)
    explorer.reset()
    assert any(type(module) is notebook["FeedForward"] for module in explorer.model.modules())
    assert (explorer.problems, explorer.picture.svg) == ([], explore().picture.svg)
    assert (redefined_in(earlier), redefined_in(explorer.model)) == (["FeedForward"], [])
