"""Each lecture has its parts, and what its notes promise of the shipped models is true."""

import re
from functools import cache

import nbformat
import pytest
import torch

import explorers
import reference
import translator
from course.lecturing import find, lectures
from course.lecturing.deck import read_deck, role_of
from decoder_models import language
from decoder_models.language.stories import WORDS
from figures.lessons.fast_inference import two_limits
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


def row_of(explorer, name, row=0):
    return drawn(explorer.picture, name)[row]


def is_one_of(kind, token):
    return token.strip("␣ ") in WORDS[kind].split()


@pytest.mark.parametrize(("presses", "kind"), [(0, "place"), (1, "animal")])
def test_the_same_last_token_gets_other_candidates(presses, kind):
    explorer = shown("7", "To predict", presses)
    assert row_of(explorer, "tokens")[-1] == "␣the"
    assert is_one_of(kind, explorer._word(explorer._candidates[0]))
    likely = [each for each in explorer._candidates if explorer._probabilities[each] > 0.02]
    assert all(is_one_of(kind, explorer._word(each)) for each in likely)
    assert presses or explorer._probabilities.max() < 0.25


def test_the_tiny_gpt_knows_its_stories_and_no_trains():
    assert "“␣who”" in (sure := shown("7", "To predict", 2)).note
    assert sure._probabilities.max() > 0.9
    assert "".join(row_of(shown("7", "To predict", 3), "tokens")[-4:]) == "␣who␣lived␣by␣the"
    assert len(row_of(shown("7", "To predict", 4), "tokens")) == 10


def test_a_common_word_is_one_token_and_other_scripts_stay_bytes():
    assert "17 tokens for 17 bytes" in shown("7", "What was common").note
    assert row_of(shown("7", "What was common", 1), "merges")[:2] == ["0", "h + e"]
    merged = shown("7", "What was common", 2)
    assert row_of(merged, "tokens")[-5:] == ["␣squirrel", "␣l", "e", "f", "t"]
    assert "No later merge" in merged.note and " left" not in " ".join(language.stories(300))
    hindi = shown("7", "What was common", 3)
    assert "32 tokens for 32 bytes" in hindi.note and len(row_of(hindi, "chunks")) == 8
    assert "46 tokens for 46 bytes" in shown("7", "What was common", 4).note


def test_the_table_has_the_sizes_of_both_gpts():
    [screen] = [s for s in read_deck(find("7")).screens if s.heading.startswith("GPT-2 is")]
    columns = zip(
        *re.findall(r"\| ([\d,]+) \| ([\d,]+) \|", screen.blocks[0].markdown), strict=True
    )
    configs = [language.load("stories-gpt").model.config, reference.GPTConfig()]
    for column, c in zip(columns, configs, strict=True):
        sizes = [c.layers, c.d_model, c.vocab_size, c.context, reference.model_cost(c, 1)[0]]
        assert list(column) == [f"{size:,}" for size in sizes]


def turns_of_the_query(presses):
    """How far each pair's arrow is from where it began, in radians."""

    def arrows(explorer):
        x, y = explorer._turned()[0, 1, explorer.settings["query"]]
        return torch.complex(x, y)

    return (arrows(shown("8", "RoPE", presses)) / arrows(shown("8", "RoPE"))).angle().abs()


def test_the_fast_pair_comes_round_and_a_common_move_changes_no_score():
    near, far = turns_of_the_query(1), turns_of_the_query(2)
    assert near[0] > 1.5 and near[-1] < 0.01
    assert far[0] < 0.3 and far[1] > 0.5
    for presses, shift in [(3, "5"), (4, "1,000")]:
        assert f"Both moved by {shift}, and no score changed" in shown("8", "RoPE", presses).note


@pytest.mark.parametrize(
    ("heading", "presses", "words", "second_text_moves"),
    [
        ("Packing", 0, "No leak", False),
        ("Packing", 1, "Leak: into another document in 18 cells", True),
        ("Packing", 2, "The position is wrong", True),
        ("Packing", 3, "No leak", False),
        ("Left", 0, "No leak", False),
        ("Left", 1, "The position is wrong", True),
        ("Left", 2, "The position is wrong", False),
    ],
)
def test_only_the_text_that_the_notes_name_moves(heading, presses, words, second_text_moves):
    explorer = shown("8", heading, presses)
    assert explorer.note.startswith(words)
    assert (weights_of(explorer, "losses")[-1] != 0).tolist() == [False, second_text_moves]


def test_three_pads_shift_a_text_and_a_blocked_pad_gives_nan():
    assert weights_of(shown("8", "Left"), "positions")[3:, 0].tolist() == [0, 1, 2]
    assert weights_of(shown("8", "Left", 1), "positions")[3:, 0].tolist() == [3, 4, 5]
    blocked = shown("8", "Left", 3)
    assert "wholly blocked" in blocked.note and "Text 2 gets NaN" in blocked.note


def test_ten_tokens_take_as_long_as_one():
    times = re.findall(r">([\d.]+) ms<", two_limits().svg)
    assert times == ["27", "2.7", "27", "27", "27", "691"]


def test_one_round_is_accepted_and_the_next_refuses_a_place():
    assert row_of(shown("9", "The draft"), "verdicts") == ["accepted"] * 3 + ["bonus"]
    second = shown("9", "The draft", 1)
    assert row_of(second, "verdicts")[0] == "refused"
    assert all(is_one_of("place", row_of(second, name)[0]) for name in ("guessed", "chosen"))
    for [words] in drawn(second.picture, "caches"):
        _, after_reading, after_roll_back = map(int, re.findall(r"\d+", words))
        assert after_roll_back < after_reading


def test_a_draft_changes_the_calls_and_not_the_text():
    assert shown("9", "The draft").rounds < shown("9", "The draft", 2).rounds
    texts = [drawn(shown("9", "The draft", presses).picture, "text") for presses in range(4)]
    assert len({line for both in texts for [line] in both}) == 1
    said = shown("9", "The draft", 3).picture.alt
    assert "16 tokens from 4 calls" in said and "The draft ran 12 times" in said


def scored(presses):
    """The labels that count, each with its loss."""
    _, labels, losses = drawn(shown("9", "The loss mask", presses).picture, "tokens")
    return [(a, float(b)) for a, b in zip(labels, losses, strict=True) if a != "−100"]


def test_only_replies_and_their_end_tokens_are_scored():
    first, second, third = ([label for label, _ in scored(presses)] for presses in range(3))
    assert len(first) == 7 and first[-1] == "<|im_end|>" and second == first
    assert "".join(third) == "Hello!<|im_end|>" + "".join(first)
    assert all(loss > 4 for _, loss in [scored(0)[-1], *scored(2)[:3]])
