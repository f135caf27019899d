"""With any known answer and setting, a mask explorer draws that answer and says what it drew."""

import math

import pytest
import torch

import reference
import translator
from explorers import explore_leaks, explore_masks, explore_padded_batch
from explorers.masks import KINDS, LENGTHS, PRESETS, example_scores
from explorers.padded_batch import BATCH
from tests.support.explorers import as_tensor, assert_shows, drawn
from tests.support.known_answers import (
    as_students,
    assert_owns_up,
    count_in,
    flagged,
    known_answers,
    run_apart,
)
from tests.support.legibility import assert_legible
from tests.support.named_code import press

pytestmark = pytest.mark.usefixtures("no_gradients")

MASK_PIECES = ("causal_mask", "padding_mask", "masked_softmax")


def assert_draws(picture, name, expected, digits=2):
    """A grid's numbers, if it has any. Those that are as good as -inf are written short."""
    if table := drawn(picture, name):
        shown, expected = (x.clamp(min=-9999) for x in (as_tensor(table), expected))
        assert_shows(shown, expected, digits)


def assert_says_what_it_found(note, weights, blocked, future, padding):
    """Each count that the note gives is true, and a fault never goes without a word."""
    counts = {
        "the future in # cell": (future & (weights > 0)).sum(),
        "padding in # cell": (padding & (weights > 0)).sum(),
        "blocked: # cell": (blocked & ~future & ~padding).sum(),
        "NaN in # row": weights.sum(-1).isnan().sum(),
        "sum to 1 in # row": (((weights.sum(-1) - 1).abs() > 1e-3) & ~blocked.all(-1)).sum(),
    }
    for pattern, count in counts.items():
        said = count_in(note, pattern)
        assert said == count or (said == 0 and len(note) > 120), (pattern, note)
    is_sound = not any(counts.values())
    assert is_sound or not ("No leak" in note or "No weight falls" in note), note
    return is_sound


def masks_apart(name, piece, settings, flips):
    """The mask, the sum and the weights, worked out without the explorer."""
    length, padding, kind = (settings[each] for each in ("length", "padding", "kind"))
    ids, outcomes = torch.tensor([[1] * (length - padding) + [0] * padding]), {}

    def run(each, *arguments):
        function = piece if each == name else getattr(reference, each)
        result, outcomes[each] = run_apart(each, function, *arguments)
        return result

    scores, mask = example_scores()[:length, :length], torch.zeros(length, length)
    if kind != "none" and settings["preset"] != "padding":
        mask += run("causal_mask", length)
    if kind != "none" and settings["preset"] != "causal":
        mask += run("padding_mask", ids, 0)[0, 0]
    blocked = mask <= -1e4
    if kind == "zeros":
        mask = torch.where(blocked, 0.0, 1.0 if (mask[~blocked] == 0).all() else mask)
        blocked = mask == 0
    opens, blocks = {"zeros": (1, 0), "large": (0, -1e9)}.get(kind, (0, -math.inf))
    mask = mask.clamp(min=-1e9) if kind == "large" else mask
    for cell in flips:
        mask[cell], blocked[cell] = opens if blocked[cell] else blocks, ~blocked[cell]
    total = scores * mask if kind == "zeros" else scores + mask
    if settings["softmax"] == "plain":
        weights = total.softmax(-1)
    else:
        weights = run(
            "masked_softmax", *((total, 0 * scores) if kind == "zeros" else (scores, mask))
        )
    return {"scores": scores, "mask": mask, "sum": total, "weights": weights}, blocked, outcomes


@pytest.mark.parametrize(("name", "piece"), known_answers(*MASK_PIECES))
def test_the_mask_explorer(name, piece, chooser, request):
    explorer = explore_masks(**{name: piece}, padding=1)
    flips = []
    for _ in range(30 if request.node.name.endswith("right]") else 5):
        now, picture, note = explorer.settings, explorer.picture, explorer.note
        tables, blocked, outcomes = masks_apart(name, piece, now, flips)
        for each, digits in {"scores": 1, "mask": 2, "sum": 1, "weights": 2}.items():
            assert_draws(picture, each, tables[each], digits)
        places = torch.arange(now["length"])
        assert_draws(picture, "output", tables["weights"] @ (10.0 + 10 * places)[:, None], 1)
        future, padding = places > places[:, None], places >= now["length"] - now["padding"]
        is_sound = assert_says_what_it_found(note, tables["weights"], blocked, future, padding)
        assert {each for each in MASK_PIECES if each in explorer.showing} == set(outcomes)
        assert_owns_up(explorer, name, outcomes.get(name))
        is_wrong = outcomes.get(name) == "wrong"
        assert note.startswith(f"Your {name}") == is_wrong
        assert ("No leak" in note) == (is_sound and not is_wrong)
        if drawn(picture, "weights") and not is_wrong:
            leaks = (future | padding) & (tables["weights"] > 0)
            assert flagged(picture, "weights") == leaks.nonzero().tolist()
        assert_legible(picture, note, now)

        length = chooser.choice(LENGTHS[:8])
        explorer.set(
            length=length,
            padding=chooser.randrange(length),
            preset=chooser.choice([*PRESETS, "both"]),
            kind=chooser.choice([*KINDS, "-inf"]),
            softmax=chooser.choice(["plain", "masked", "masked"]),
        )
        cell = chooser.choice(
            [None, (0, 0), (chooser.randrange(length), chooser.randrange(length))]
        )
        flips = [cell] if cell and explorer.settings["kind"] != "none" else []
        if cell:
            press(explorer, "mask:{}:{}".format(*cell))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("padding", [0, 1])
@pytest.mark.parametrize("length", LENGTHS)
def test_every_length_is_legible_and_small(length, padding, kind):
    explorer = explore_masks(length=length, padding=padding, kind=kind)
    press(explorer, "mask:0:0")
    assert_legible(explorer.picture, explorer.note)
    assert len(explorer.picture.svg) < (70_000 if length <= 8 else 110_000)
    assert bool(drawn(explorer.picture, "weights")) == (length <= 8)
    assert bool(drawn(explorer.picture, "sum")) == (length <= 4)


def test_lesson_5_runs_all_three_functions():
    explorer = explore_masks(*(as_students(getattr(reference, n)) for n in MASK_PIECES), padding=1)
    assert explorer.showing == "Showing your causal_mask, your padding_mask, your masked_softmax."


def test_a_mask_with_only_its_diagonal_open_blocks_too_much():
    def causal_mask(length):
        return torch.eye(length).log()

    for explorer in (explore_masks(causal_mask), explore_leaks(causal_mask)):
        assert "Too much is blocked: 6 cells" in explorer.note
        assert "No leak" not in explorer.note
        assert flagged(explorer.picture, "mask") == torch.tril_indices(4, 4, -1).T.tolist()


def test_a_mask_of_zeros_and_ones_is_shown_as_it_is():
    explorer = explore_masks(lambda length: torch.ones(length, length).tril(), kind="zeros")
    assert_shows(as_tensor(drawn(explorer.picture, "mask")), torch.ones(4, 4).tril())
    assert "a mask holds only 0 and −∞, not 1" in explorer.note


def test_a_click_that_cannot_be_seen_flips_nothing():
    explorer = explore_masks(kind="none")
    press(explorer, "mask:0:1")
    press(explorer, "mask:1:3")
    explorer.set(kind="-inf")
    assert explorer.note.startswith("No leak")


def decode_apart(model, source, target, mask):
    x = model.positions(model.target_embedding(target))
    return model.decoder(x, model.encode(source), mask, None)[0]


@pytest.mark.parametrize(("name", "piece"), known_answers("causal_mask"))
def test_the_leak_explorer(name, piece, chooser):
    explorer = explore_leaks(piece)
    for language, sentence in [("hindi", "We are friends"), ("telugu", "I live in Chennai")]:
        explorer.set(language=language, sentence=sentence)
        model, (source, before) = explorer.base.model, explorer.example()
        length, after = before.size(1), before.clone()
        position, word = chooser.randrange(1, length), chooser.randrange(30, 60)
        after[0, position] = word = word + int(word == before[0, position])
        explorer.set(position=position, word=word)
        mask, outcome = run_apart(name, piece, length)
        ends = [[decode_apart(model, source, t, m) for t in (before, after)] for m in (mask, None)]
        moved = torch.stack([(new - old).norm(dim=-1) for old, new in ends])
        picture, note = explorer.picture, explorer.note

        assert_shows(as_tensor(drawn(picture, "moved")[2:]), moved, 2)
        assert_draws(picture, "mask", mask)
        leaks = moved[:, :position] > 5e-4
        assert flagged(picture, "moved") == [[2 + i, j] for i, j in leaks.nonzero().tolist()]
        assert count_in(note, "mask on, # of") == leaks[0].sum()
        assert count_in(note, "it off, # of") in (leaks[1].sum(), 0 if outcome == "wrong" else -1)
        assert ("No leak" in note) == (outcome != "wrong")
        assert note.startswith("Your causal_mask is wrong") == (outcome == "wrong")
        assert_owns_up(explorer, name, outcome)
        assert_legible(picture, note, explorer.settings)


def first_weights_apart(model, kind, source, target, mask):
    """The first layer's attention of that kind, given this mask."""
    if kind == "encoder":
        x = model.positions(model.source_embedding(source))
        return model.encoder.layers[0].self_attention(x, x, mask)[1]
    layer, x = model.decoder.layers[0], model.positions(model.target_embedding(target))
    if kind == "masked":
        return layer.self_attention(x, x, mask)[1]
    x = layer.self_norm(x, layer.self_attention(x, x, reference.decoder_mask(target, 0))[0])
    return layer.cross_attention(x, model.encode(source), mask)[1]


@pytest.fixture(scope="module")
def batches():
    def batch(loaded):
        targets = [[loaded.bos_id, *loaded.target.encode(t)] for t in loaded.translate(BATCH)]
        sources = list(map(loaded.source.encode, BATCH))
        return loaded.model, reference.pad_batch(sources, 0), reference.pad_batch(targets, 0)

    return {language: batch(translator.load(language)) for language in ("hindi", "telugu")}


@pytest.mark.parametrize(("name", "piece"), known_answers("padding_mask", "decoder_mask"))
def test_the_padded_batch_explorer(name, piece, chooser, batches, request):
    language = chooser.choice(list(batches))
    model, source, target = batches[language]
    kinds = ["masked"] if name == "decoder_mask" else ["cross", "encoder"]
    explorer = explore_padded_batch(**{name: piece}, language=language, kind=kinds[0])
    for _ in range(16 if request.node.name.endswith("right]") else 2):
        kind, row, head = (explorer.settings[each] for each in ("kind", "row", "head"))
        keys, outcome = target if kind == "masked" else source, None
        mask = reference.causal_mask(keys.size(1)) if kind == "masked" else torch.zeros(1)
        if explorer.settings["masking"] == "on":
            mask, outcome = run_apart(name, piece, keys, 0)
        elif kind == "masked":  # the student's own, with no id taken for padding
            mask, outcome = run_apart(name, piece, keys, -1)
        weights = first_weights_apart(model, kind, source, target, mask)
        mask, weights = mask.expand_as(weights)[row, head], weights[row, head]
        picture, note = explorer.picture, explorer.note

        assert_shows(as_tensor(drawn(picture, "weights")), weights)
        assert_draws(picture, "spread", mask)
        future = torch.ones_like(mask).triu(1).bool() & (kind == "masked")
        is_sound = assert_says_what_it_found(note, weights, mask <= -1e4, future, keys[row] == 0)
        leaks = (future | (keys[row] == 0)) & (weights > 0)
        assert flagged(picture, "weights") == leaks.nonzero().tolist()
        assert note.startswith(f"Your {name} is wrong") == (outcome == "wrong")
        assert ("broadcasts" in note) == (is_sound and outcome != "wrong")
        assert_owns_up(explorer, name, outcome)
        assert_legible(picture, note, explorer.settings)

        masking = "on" if outcome == "wrong" else chooser.choice(["on", "off"])
        row, head = chooser.randrange(len(BATCH)), chooser.randrange(model.config.heads)
        explorer.set(kind=chooser.choice(kinds), row=row, head=head, masking=masking)
