"""The shift, the position table and the embeddings: each drawn from the answer that is named."""

import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest
import torch

import explorers
import reference
import translator
from explorers import explore_embeddings, explore_positions, explore_teacher_forcing
from explorers.embeddings import untrained
from figures.style import BLUE
from tests.figures.test_heat_maps import pixels
from tests.support.explorers import as_tensor, assert_shows, drawn, parse_number
from tests.support.known_answers import (
    assert_owns_up,
    bars_of,
    count_in,
    flagged,
    known_answers,
    run_apart,
)
from tests.support.legibility import assert_legible
from tests.support.named_code import press

pytestmark = pytest.mark.usefixtures("no_gradients")

SIZES = [4, 8, 16, 32, 64, 128, 256, 512]


@pytest.mark.parametrize(("name", "piece"), known_answers("shift_right"))
def test_the_teacher_forcing_explorer(name, piece, chooser, request):
    explorer = explore_teacher_forcing(piece, sentence="I live in Chennai")
    base, labels = explorer.base, explorer.labels()
    source = torch.tensor([explorer.source_ids()])
    inputs, outcome = run_apart(name, piece, torch.tensor([labels]), base.bos_id)
    for _ in range(12 if request.node.name.endswith("right]") else 2):
        mistake, word = chooser.choice([None, *range(len(labels) - 1)]), chooser.randrange(2, 20)
        explorer.set(word=word, mistake=mistake)
        step = chooser.randrange(len(labels))
        press(explorer, f"forced:0:{step - explorer._first_shown}")
        picture, note = explorer.picture, explorer.note

        forced_logits, free = base.model(source, inputs)[0, : step + 1], [base.bos_id]
        forced = [word if j == mistake else int(x.argmax()) for j, x in enumerate(forced_logits)]
        while len(free) <= step + 1 and free[-1] != base.eos_id:
            free_logits = base.model(source, torch.tensor([free]))[0]
            free.append(word if len(free) - 1 == mistake else int(free_logits[-1].argmax()))
        runs = {
            "forced": (inputs[0], forced, forced_logits),
            "free": (free[:-1], free[1:], free_logits),
        }
        for run, (fed, guesses, logits) in runs.items():
            for shown, ids in zip(drawn(picture, run), (fed, guesses, labels), strict=True):
                words = [*explorer.words(ids), *[""] * len(labels)][explorer._first_shown :]
                assert shown == words[: len(shown)]
            assert_shows(bars_of(picture, run)[1], logits[-1].softmax(-1).topk(3).values)
            assert f"Likeliest at step {len(guesses)}" in picture.body

        wrong = (inputs[0] != torch.tensor([base.bos_id, *labels[:-1]])).nonzero().flatten()
        assert count_in(note, "shift_right is wrong at # step") == len(wrong)
        assert any(i == 0 for i, _ in flagged(picture, "forced")) == (outcome == "wrong")
        if outcome != "wrong" and (mistake is None or step <= mistake):
            assert f"At step {step + 1} the decoder reads" in note
            assert f"should say {explorer.words(labels)[step]}" in note
        elif outcome != "wrong":
            for pattern, guesses in {"gets # of": forced, "back, and gets #": free[1:]}.items():
                later = zip(guesses[mistake + 1 :], labels[mistake + 1 :], strict=False)
                assert count_in(note, pattern) == sum(a == b for a, b in later)
            assert ("back, and gets" in note) == (len(free) > mistake + 2)
        assert_owns_up(explorer, name, outcome)
        assert_legible(picture, note, explorer.settings)


def test_steps_count_from_one():
    screen = explore_teacher_forcing()._screen
    assert "at step 1" in str(screen["controls"])
    assert "step 0" not in str(screen)


@pytest.mark.parametrize("explore", [explorers.explore_leaks, explore_teacher_forcing])
@pytest.mark.parametrize("language", ["hindi", "telugu"])
def test_the_longest_sentence_of_the_longest_words_is_legible(explore, language):
    loaded = translator.load(language)
    tokens, model = loaded.target.tokens, reference.Transformer(loaded.model.config).eval()
    model.load_state_dict(loaded.model.state_dict())
    model.head.proj.bias[max(range(len(tokens)), key=lambda i: len(tokens[i]))] = 1000
    explorer = explore(model=replace(loaded, model=model), sentence="we are friends " * 4)
    assert len(explorer.labels()) == 12
    for _ in range(12):
        assert_legible(explorer.picture, explorer.note, explorer.settings)
        press(explorer, "next" if explore is explore_teacher_forcing else "moved6:1:2")
    assert explorer.settings.get("step", 11) == 11
    assert explorer.settings.get("position", 8) == 8


@pytest.mark.parametrize(("name", "piece"), known_answers("sinusoidal_table"))
def test_the_position_explorer(name, piece, chooser):
    explorer = explore_positions(piece)
    for length, d_model in [(8, 8), (chooser.choice(SIZES), chooser.choice(SIZES))]:
        position, column = chooser.randrange(length), chooser.randrange(d_model)
        explorer.set(length=length, d_model=d_model, position=position, column=column)
        table, outcome = run_apart(name, piece, length, d_model)
        right, note = reference.sinusoidal_table(length, d_model), explorer.note
        if shown := drawn(explorer.picture, "table"):
            assert_shows(as_tensor(shown), table)
        said = re.search(r"holds (NaN|\S+\d)\..* = (\S+\d)", note).groups()
        expected = torch.stack([table[position, column], right[position, column]])
        assert_shows(torch.tensor(list(map(parse_number, said))), expected, 2.9)
        assert count_in(note, "wrong in # cell") == (~((table - right).abs() <= 1e-3)).sum()
        assert ("a wave that repeats" in note) == (outcome != "wrong")
        assert_owns_up(explorer, name, outcome)
        assert_legible(explorer.picture, note, explorer.settings)


@pytest.mark.parametrize("length", [4, 8, 16, 512])
@pytest.mark.parametrize("d_model", SIZES)
def test_every_table_is_legible(length, d_model):
    explorer = explore_positions(length=length, d_model=d_model)
    assert_legible(explorer.picture, explorer.note)


def test_the_widest_table_keeps_its_sines_and_its_cosines():
    explorer = explore_positions(length=256, d_model=512)
    slowest = [pixels(explorer.picture, index)[:, -1, 3] for index in range(2)]
    assert (slowest[0].max(), slowest[1].min()) == (0, 255)
    press(explorer, "odd:7:100")
    assert (explorer.settings["position"], explorer.settings["column"]) == (7, 201)


def test_a_slow_wave_looks_flat():
    explorer = explore_positions()
    explorer.set(column=63)
    lines = ElementTree.fromstring(explorer.picture.svg).findall(".//{*}polyline")
    wave = next(line for line in lines if line.get("stroke") == BLUE)
    assert len({point.split(",")[1] for point in wave.get("points").split()}) == 1


@pytest.mark.parametrize(("name", "piece"), known_answers("nearest_tokens"))
def test_the_embedding_explorer(name, piece, chooser):
    explorer = explore_embeddings(piece, language=chooser.choice(["hindi", "telugu"]))
    for side in ("source", "target"):
        tokens = getattr(explorer.base, side).tokens
        token_id, k = chooser.randrange(4, len(tokens)), chooser.choice([1, 5, 8])
        explorer.settings["side"] = side
        explorer.set(word=tokens[token_id], k=k)
        trained = getattr(explorer.base.model, f"{side}_embedding").table.weight.detach()
        wrong, outcomes = 0, set()
        for when, table in {"before": untrained(*trained.shape), "after": trained}.items():
            ids, outcome = run_apart(name, piece, table, token_id, k)
            labels, cosines = bars_of(explorer.picture, when)
            assert [label.split()[0] for label in labels] == [tokens[i] for i in ids]
            assert_shows(cosines, torch.cosine_similarity(table[ids], table[token_id]))
            wrong += int((ids != reference.nearest_tokens(table, token_id, k)).sum())
            outcomes.add(outcome)
        assert count_in(explorer.note, "wrong in # place") == wrong
        assert (f"after training it is “{tokens[ids[0]]}”" in explorer.note) == (wrong == 0)
        assert f"row {token_id} of the {side} table" in explorer.note
        assert_owns_up(explorer, name, min(outcomes))
        assert_legible(explorer.picture, explorer.note, explorer.settings)


def test_a_neighbour_that_both_languages_have_stays_in_its_table():
    explorer = explore_embeddings(word="hum")
    assert "doctor" in explorer.base.source.tokens
    explorer._neighbours["after"][0] = "doctor"
    press(explorer, "after:0:0")
    assert re.match(r"“doctor” is row \d+ of the target table", explorer.note)
    explorer.set(side="source")
    assert re.match(r"“doctor” is row \d+ of the source table", explorer.note)
