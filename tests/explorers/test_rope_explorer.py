"""All that the RoPE explorer draws and says comes from the function that it was given."""

import math
import re
from xml.etree import ElementTree

import pytest
import torch

import reference
from explorers import explore_rope
from explorers.fitting import LONGEST_NOTE
from explorers.rope import KEY, PAIRS, QUERY
from figures.svg import number
from tests.support.explorers import STAGE
from tests.support.known_answers import known_answers

CHANGED = "Only the distance should count."


def turned(piece, pair, position, base=10_000.0):
    """One vector at one position, worked out apart from the explorer."""
    x = torch.tensor(pair).repeat_interleave(PAIRS).view(1, 1, 1, -1)
    return piece(x, torch.tensor([[position]]), base).flatten()


def score(piece, query, key):
    return (turned(piece, QUERY, query) @ turned(piece, KEY, key)).item()


def direction(picture, name):
    """The angle of a drawn arrow."""
    hand = ElementTree.fromstring(picture.svg).find(f".//*[@data-hand='{name}']")
    (x0, y0), (x, y) = (map(float, point.split(",")) for point in hand[0].get("points").split())
    return math.atan2(y0 - y, x - x0)


@pytest.mark.parametrize("base", [100, 10_000, 100_000])
def test_each_arrow_turns_at_its_pairs_speed(base):
    picture = explore_rope(query=9, key=4, shift=20, base=base).picture
    hands = {"query": (QUERY, 29), "key": (KEY, 24), "query before": (QUERY, 9)}
    for pair in range(PAIRS):
        for name, ((a, b), position) in hands.items():
            angle = math.atan2(b, a) + position * base ** (-pair / PAIRS)
            error = math.remainder(direction(picture, f"pair{pair}:{name}") - angle, math.tau)
            assert abs(error) < 0.01


@pytest.mark.parametrize(("name", "piece"), known_answers("apply_rope"))
def test_the_scores_are_the_students_and_a_change_is_flagged(name, piece):
    explorer = explore_rope(piece, query=5, key=2, shift=100)
    assert explorer.problems == [] and f"your {name}" in explorer.showing
    assert len(explorer.note) <= LONGEST_NOTE
    assert all(size <= most for size, most in zip(explorer.picture.size, STAGE, strict=True))
    if turned(piece, QUERY, 5).equal(turned(piece, QUERY, 0)):  # it counts positions by itself
        assert "is wrong" in explorer.note
        return
    before, after = score(piece, 5, 2), score(piece, 105, 102)
    assert f"Distance 3: score {number(after)}" in explorer.picture.svg
    assert f"Before the move: {number(before)}" in explorer.picture.svg
    assert (CHANGED in explorer.note) == (abs(after - before) > 0.005)
    keys = torch.tensor(KEY).repeat_interleave(PAIRS).expand(1, 1, 3, -1)
    positions = torch.tensor([[5, 105, 2]])
    wanted = reference.apply_rope(keys, positions)
    is_right = piece(keys.clone(), positions, 10_000.0).allclose(wanted, atol=1e-3)
    assert ("Your apply_rope is wrong, first at position" in explorer.note) != is_right


def test_the_pairs_add_up_to_the_score():
    explorer = explore_rope(query=0, key=31, shift=1000)
    parts = [float(n.replace("−", "-")) for n in re.findall(r"adds (\S+?)<", explorer.picture.body)]
    assert sum(parts) == pytest.approx(score(reference.apply_rope, 0, 31), abs=0.02)
    assert explorer.note == "Both moved by 1,000, and no score changed: only the distance counts."


def test_a_fault_that_begins_far_away_is_flagged_only_there():
    def apply_rope(x, positions, base):
        return reference.apply_rope(x, positions.bfloat16().long(), base)

    explorer = explore_rope(apply_rope, shift=100)
    assert explorer.note.startswith("Both moved")
    explorer.set(shift=1000)
    assert "first at position 1,001" in explorer.note and CHANGED in explorer.note


def test_scores_that_are_not_finite_are_not_called_unchanged():
    explorer = explore_rope(lambda x, *_: x * math.inf, shift=5)
    assert explorer.note.endswith("Some scores are not finite.")
