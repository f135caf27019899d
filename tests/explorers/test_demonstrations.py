"""What a clicker does to an explorer, without a browser."""

import pytest

from explorers import explore_generation, explore_masks


def views(explorer, presses, forward=True):
    seen = [explorer.picture.svg]
    for _ in range(presses):
        explorer.step(forward)
        seen.append(explorer.picture.svg)
    return seen


def test_a_script_does_what_hands_would_and_goes_back_the_same_way():
    scripted = explore_masks().demonstrate({"length": 5}, ["mask:1:2", {"kind": "large"}])
    by_hand = explore_masks()
    opening = by_hand.picture.svg
    by_hand.set(length=5)
    by_hand.pick("mask", "1", "2")
    by_hand.set(kind="large")
    there = views(scripted, 2)
    assert (there[0], there[2]) == (opening, by_hand.picture.svg)
    assert views(scripted, 1) == [there[2]] * 2  # the script is over
    assert views(scripted, 3, forward=False) == [*reversed(there), opening]


def test_a_script_makes_its_point_whatever_a_hand_has_changed():
    masks = explore_masks(length=6).demonstrate("mask:4:5")
    rehearsed = views(masks, 1)
    masks.reset()
    masks.set(length=2)
    assert views(masks, 1)[1] == rehearsed[1]


def test_without_a_script_the_clicker_presses_next_until_the_end():
    writing = explore_generation()
    there = views(writing, 5)
    assert len(set(there)) == 5 and writing.settings["tokens"][-1] == writing.base.eos_id
    assert views(writing, 4, forward=False) == there[4::-1]


def test_an_empty_script_leaves_the_clicker_to_the_lecture():
    assert len(set(views(explore_generation().demonstrate(), 2))) == 1


@pytest.mark.parametrize("step", ["nxet", {"colour": "red"}, {"kind": "ones"}, "maks:0:1"])
def test_a_mistake_in_a_script_is_raised_at_once(step):
    with pytest.raises(ValueError, match=r"There is no|is one of"):
        explore_masks().demonstrate(step)
