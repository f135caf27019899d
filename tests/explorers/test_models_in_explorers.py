"""The attention, walk and generation explorers show one run of the code that they name."""

import math
import random
import re
from dataclasses import replace

import pytest
import torch

import explorers
import reference
import translator
from autograder.checks.editing import edited
from explorers.assembly import ARGUMENTS
from explorers.models import shipped
from explorers.tracing import ATTENTIONS
from explorers.training import LiveRun
from explorers.walk import MODULES
from figures.architecture import BOXES
from tests.support import named_code
from tests.support.explorers import as_tensor, assert_shows, drawn, parse_number
from tests.support.legibility import assert_legible
from tests.support.named_code import as_students, built_on, greedy, inside, press, texts

pytestmark = pytest.mark.filterwarnings("ignore:To copy construct")

SENTENCES = ["We are friends", "I live in Chennai", "She is not a doctor"]
LONG = "Yesterday the teachers newspaper in Hyderabad students yesterday newspaper Hyderabad teachers friends"
NAMES = [*ARGUMENTS, "attention"]
THREE = [explorers.explore_attention, explorers.explore_decoder, explorers.explore_generation]


def assert_fits(explorer):
    assert_legible(explorer.picture, explorer.note, explorer.settings)
    width, height = explorer.picture.size  # with its margins
    assert width <= 1181 and height <= 441, explorer.settings


def close(theirs, ours, room=1e-3):
    return torch.allclose(theirs, ours, rtol=room, atol=room, equal_nan=True)


class Case:
    """One piece in the shipped model, and what an independent run of it gives."""

    def __init__(self, name, piece, seed):
        self.chooser = random.Random(seed)
        self.name, self.piece = name, as_students(piece)
        self.language = self.chooser.choice(["hindi", "telugu"])
        self.sentence = self.chooser.choice(SENTENCES)
        self.loaded = shipped(self.language)
        self.source = torch.tensor([self.loaded.source.encode(self.sentence)])

    def explore(self, explore):
        keyword = "attention" if self.name == "attention" else "model"
        return explore(**{keyword: self.piece}, language=self.language, sentence=self.sentence)

    def run_alone(self):
        """Say whether the piece is steady: one that drops out even in eval mode is not."""
        with torch.random.fork_rng(devices=[]), torch.no_grad():
            self.model = built_on(self.loaded, **{self.name: self.piece})
            self.ids = greedy(self.model, self.source)
            self.fed = torch.tensor([self.ids[:-1]])
            self.logits, again = (self.model(self.source, self.fed) for _ in range(2))
            self.is_right = close(self.logits, self.loaded.model(self.source, self.fed), 5e-3)
        return close(self.logits, again, 0)

    def both(self, name):
        return (inside(m, name, self.source, self.fed)[1] for m in (self.model, self.loaded.model))

    def stood_in(self, explorer):
        """If the piece is not on show, the screen says so, and why."""
        assert_fits(explorer)
        assert f"with the shipped {self.language.title()} weights" in explorer.showing
        if f"your {self.name}" in explorer.showing:
            return False
        assert f"the reference {self.name} (yours failed)" in explorer.showing
        assert explorer.problems[0].startswith(f"Your {self.name} ")
        return True

    def check_caption(self, explorer):
        roman, lines = self.loaded.target.decode(self.ids), texts(explorer.picture)
        shown = next(line for line in reversed(lines) if "→" in line).partition("→ ")[2]
        shown = re.sub(r" ?\(.*|…$", "", shown)
        assert shown == roman or (len(shown) > 50 and roman.startswith(shown))
        if self.loaded.eos_id not in self.ids:
            assert "cut short" in lines[-1]
        elif doubt := self.loaded.doubt(self.sentence, roman):
            assert doubt in lines or doubt in explorer.note
        assert self.is_right or explorer.problems


def check_attention(case, explorer):
    for kind in ATTENTIONS:
        layer, head = case.chooser.randrange(2), case.chooser.randrange(4)
        explorer.set(kind=kind, layer=layer, head=head)
        if case.stood_in(explorer):
            continue
        case.check_caption(explorer)
        weights, right = (w[0].float() for _, w in case.both(ATTENTIONS[kind].format(layer)))
        i, j = (case.chooser.randrange(size) for size in weights.shape[1:])
        press(explorer, f"weights:{i}:{j}")
        assert_fits(explorer)
        if table := drawn(explorer.picture, "weights"):
            assert_shows(as_tensor(table), weights[head])
        colours = named_code.shades(explorer.picture, "weights", weights.shape[1:])
        assert close(colours, weights[head].nan_to_num(neginf=0).clamp(-1, 1), 0.026)
        said = parse_number(
            re.findall(r"(?:weight of|gives) (\S+)\.(?: Flag|$)", explorer.note)[-1]
        )
        assert said == pytest.approx(
            float(weights[head, i, j]), abs=0.0051, rel=0.05 * (abs(said) > 1e4), nan_ok=True
        )
        assert ("data-flags" in explorer.picture.svg) == (not close(weights[head], right[head]))
        explorer.set(head="all")
        assert_fits(explorer)
        assert ("Flagged" in explorer.note) == (not close(weights, right))


def check_walk(case, explorer):
    for box in [*case.chooser.sample(sorted(MODULES), 3), "target_embedding"]:
        layer = case.chooser.randrange(2)
        explorer.set(layer=layer)
        press(explorer, f"box:{box}")
        if case.stood_in(explorer):
            continue
        case.check_caption(explorer)
        results = [
            r if isinstance(r, tuple) else (r,)
            for r in case.both(MODULES.get(box, box).format(layer))
        ]
        shown = as_tensor(drawn(explorer.picture, "output"))
        assert_shows(shown, results[0][0][0, :, : shown.size(1)])
        assert ("differ" in explorer.note) == (not all(map(close, *results)))


def check_generation(case, explorer):
    steps = case.chooser.randrange(len(case.ids) - 1)
    press(explorer, "next", steps)
    if case.stood_in(explorer):
        return
    with torch.no_grad():
        fed = torch.tensor([[case.ids[0], *explorer.settings["tokens"]]])
        logits, right = (m(case.source, fed)[0, -1] for m in (case.model, case.loaded.model))
    assert close(logits, right, 5e-3) or explorer.problems
    if logits.isnan().any():
        assert "NaN" in explorer.note
        return
    assert fed[0].tolist() == case.ids[: steps + 1]
    assert_shows(named_code.bars(explorer.picture, "logits")[0], logits.topk(6).values)
    explorer.set(view="cache")
    assert_fits(explorer)
    keys = as_tensor(drawn(explorer.picture, "keys"))
    assert_shows(keys, named_code.keys_of(case.model, case.source, fed)[0, 0, -len(keys) :, :4])
    explorer.set(view="beam", width=1)
    press(explorer, "next", steps)
    if not case.stood_in(explorer):  # a beam of 1 is greedy
        words = " ".join(explorer.words(case.ids[1 : steps + 2]))
        assert words.endswith(drawn(explorer.picture, "scores")[0][0].removeprefix("… "))


CHECKS = dict(zip(THREE, [check_attention, check_walk, check_generation], strict=True))


def check(name, piece, seed, explores):
    case = Case(name, piece, seed)
    for explore in [explorers.explore_attention] if name == "attention" else explores:
        explorer = case.explore(explore)
        if case.stood_in(explorer):
            assert (
                explorer.picture.svg
                == explore(language=case.language, sentence=case.sentence).picture.svg
            )
        elif case.run_alone():
            CHECKS[explore](case, explorer)
        else:
            assert explorer.problems
    return explorer


@pytest.mark.parametrize("name", NAMES)
def test_a_right_answer_is_shown_as_it_runs(name):
    explorer = check(name, getattr(reference, name), name, THREE)
    assert explorer.problems == [] and f"your {name}" in explorer.showing


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_every_wrong_answer_is_shown_as_it_runs_and_looks_wrong(name):
    for index, (label, piece) in enumerate(named_code.wrong_answers(name)):
        print(label)
        check(name, piece, label, [THREE[index % 3]])


FILTERS = [("right", reference.filter_logits), *named_code.wrong_answers("filter_logits")]


@pytest.mark.parametrize(("label", "piece"), FILTERS, ids=[label for label, _ in FILTERS])
def test_what_can_be_drawn_is_what_the_filter_kept(label, piece):
    hindi, explorer = shipped("hindi"), explorers.explore_generation(as_students(piece))
    source = torch.tensor([hindi.source.encode("We are friends")])
    logits = hindi.model(source, torch.tensor([[hindi.bos_id]]))[:, -1].detach()
    ids, looked_wrong = logits[0].topk(6).indices, False
    for temperature, k, p in [(0.1, 0, 1.0), (5, 0, 1.0), (5, 3, 1.0), (5, 0, 0.7), (3, 20, 0.9)]:
        explorer.set(temperature=temperature, top_k=k, top_p=p)
        assert_fits(explorer)
        if "yours failed" in explorer.showing:
            assert explorer.problems
            continue
        filters = (temperature, k or None, p if p < 1 else None)
        theirs, ours = (f(logits.clone(), *filters)[0] for f in (piece, reference.filter_logits))
        chances, kept = theirs.double().softmax(-1), theirs > -math.inf
        shown, crossed, red = named_code.bars(explorer.picture, "filtered")
        assert_shows(shown, torch.cat([chances[ids], 1 - chances[ids].sum()[None]]), 3)
        if not chances.isnan().any():
            assert explorer.note.startswith(f"{int(kept.sum())} of {len(kept)} tokens can be drawn")
        assert [i for i in crossed if i < 6] == [i for i in range(6) if not kept[ids[i]]]
        assert red or close(chances, ours.double().softmax(-1))
        assert explorer.problems or close(theirs, ours)
        looked_wrong |= bool(red or explorer.problems)
    assert label != "right" or not looked_wrong


@pytest.mark.parametrize("explore", THREE[:2])
def test_the_translation_is_the_named_codes_own(explore):
    blind = edited(
        reference.Transformer, {"self.decoder(x, memory,": "self.decoder(x, memory * 0,"}
    )
    explorer = explore(model=as_students(blind))
    assert "your Transformer" in explorer.showing
    assert "→ hum dost hain" not in explorer.picture.svg
    assert "in the input of decoder.layers.0.cross_attention" in explorer.problems[0]


def test_leaving_out_the_sources_positions_is_said_in_those_words():
    edit = {"self.positions(self.source_embedding(source))": "self.source_embedding(source)"}
    walk = explorers.explore_decoder(as_students(edited(reference.Transformer, edit)))
    press(walk, "next", 2)
    assert walk.problems == ["The model never adds the source's positions."]
    assert "your Transformer" in walk.showing and "left out" in walk.note
    press(walk, "box:target_positions")
    assert "differ" not in walk.note


LESSON_07 = """
class AddNorm(reference.AddNorm): pass
class FeedForward(nn.Module):
    def __init__(self, d_model, d_ff): raise NotImplementedError
class EncoderLayer(reference.EncoderLayer):
    def __init__(self, d_model, heads, d_ff, dropout):
        super().__init__(d_model, heads, d_ff, dropout)
        self.feed_forward = FeedForward(d_model, d_ff)
"""


def test_only_the_unattempted_class_is_stood_in_for():
    notebook = {"reference": reference, "nn": torch.nn}
    exec(LESSON_07, notebook)
    classes = [notebook[name] for name in ("AddNorm", "FeedForward", "EncoderLayer")]
    walk = explorers.explore_decoder(classes)
    assert walk.showing == (
        "Showing the reference FeedForward (yours is not attempted yet), your AddNorm, "
        "your EncoderLayer, with the shipped Hindi weights."
    )
    assert {type(module) for module in walk.model.modules()} & set(classes) == set(classes[::2])
    assert (walk.problems, notebook["FeedForward"]) == ([], classes[1])
    assert "yours calls FeedForward, not attempted" in explorers.explore_decoder(classes[2]).showing


def test_a_part_that_is_fixed_is_the_one_that_runs():
    theirs = edited(
        reference.MultiHeadAttention, {}, merge_heads=lambda x: x.reshape(len(x), x.size(2), -1)
    )
    explorer = explorers.explore_attention(model=theirs)
    assert explorer.problems and "→ hum dost hain" not in explorer.picture.svg
    theirs.forward.__globals__["merge_heads"] = reference.merge_heads
    explorer.reset()
    assert not explorer.problems and "→ hum dost hain" in explorer.picture.svg


@pytest.mark.parametrize("explore", THREE)
def test_whose_weights_run_is_said(explore):
    mine = translator.load("telugu")
    assert explore(model=mine).showing.endswith("with the shipped Telugu weights.")
    mine.model.head.proj.bias.data[5] += 1
    assert explore(model=mine).showing.endswith("with your own weights.")


@pytest.mark.parametrize(
    "sentence", ["We are friends. I live in Chennai.", "We are zebras", "tea we is"]
)
def test_a_translation_carries_its_doubt(sentence):
    hindi = shipped("hindi")
    doubt = hindi.doubt(sentence, hindi.translate([sentence])[0])
    views = [explorers.explore_generation(sentence=sentence, view=v) for v in ("beam", "cache")]
    for explorer in [*views, *(explore(sentence=sentence) for explore in THREE)]:
        assert doubt and (doubt in texts(explorer.picture) or doubt in explorer.note)
        assert_fits(explorer)


def test_a_forced_word_puts_the_translation_in_doubt():
    explorer = explorers.explore_generation()
    explorer.set(force=explorer.base.target.tokens.index("dost"))
    explorer.set(force=explorer.base.eos_id)
    assert explorer.base.doubt("We are friends", "dost") in texts(explorer.picture)


def test_the_cross_attention_box_has_the_memory_and_the_weights_shape():
    hindi, walk = shipped("hindi"), explorers.explore_decoder(box="cross_attention")
    memory = hindi.model.encode(torch.tensor([hindi.source.encode("We are friends")]))
    shown = as_tensor(drawn(walk.picture, "memory"))
    assert_shows(shown, memory[0, :, : shown.size(1)])
    shapes = "memory (1, 3, 64) and input (1, 4, 64) → weights (1, 4, 4, 3) → (1, 4, 64)"
    assert shapes in texts(walk.picture)
    assert texts(explorers.explore_decoder().picture).count("Step 1 of 28: Source tokens") == 1


def test_sampling_is_random_unless_it_is_seeded():
    def sampled(explorer):
        explorer.reset()
        explorer.set(temperature=10.0)
        press(explorer, "sample", 6)
        return tuple(explorer.settings["tokens"])

    one, other = (explorers.explore_generation(seed=0) for _ in range(2))
    first, second = sampled(one), sampled(one)
    assert first != second and (sampled(other), sampled(other)) == (first, second)
    assert len({explorers.explore_generation().dice.initial_seed() for _ in range(2)}) == 2


@pytest.mark.parametrize("alpha", [0, 0.6, 2.0])
def test_the_length_penalty_can_be_read_from_the_beam(alpha):
    hindi, beam = shipped("hindi"), explorers.explore_generation(view="beam")
    beam.set(alpha=alpha)
    press(beam, "next", 12)
    source = torch.tensor([beam.source_ids()])
    *_, last = reference.beam_steps(hindi.model, source, hindi.bos_id, hindi.eos_id, 12, 3)
    rows = drawn(beam.picture, "scores")
    for row, found in zip(rows, sorted(last, key=lambda h: -h.score(alpha)), strict=True):
        length = len(found.tokens)
        expected = [found.log_prob, length, length**alpha, found.score(alpha)]
        assert list(map(parse_number, row[1:])) == pytest.approx(expected, rel=0.006)
    assert beam.note.endswith(f"{rows[0][1]} ÷ {rows[0][2]}^{alpha:g} = {rows[0][4]}.")


def babbler():
    """A translator with 8 heads that never ends, and writes its language's longest word."""
    telugu = shipped("telugu")
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        model = reference.Transformer(replace(telugu.model.config, heads=8, layers=1))
    longest = max(telugu.target.tokens, key=len)
    model.head.proj.bias.data[telugu.target.tokens.index(longest)] = 30
    return replace(telugu, model=model)


@pytest.mark.parametrize("sentence", ["We", "She is not a doctor in Delhi", LONG])
@pytest.mark.parametrize("model", [lambda: None, babbler], ids=["shipped", "babbler"])
def test_every_view_is_legible(sentence, model):
    about = {"model": model(), "sentence": sentence, "language": "telugu"}
    attention, walk, generation = (explore(**about) for explore in THREE)
    for kind in ATTENTIONS:
        for script, head in [("roman", 0), ("roman", "all"), ("native", 1), ("native", "all")]:
            attention.set(kind=kind, script=script, head=head)
            assert_fits(attention)
    for box in BOXES:
        press(walk, f"box:{box}")
        assert_fits(walk)
    for _ in range(12):
        generation.set(
            view="next",
            force=max(
                generation.word_menu("", "").options.items(), key=lambda entry: len(entry[1])
            )[0],
        )
        assert_fits(generation)
        generation.set(view="cache")
        assert_fits(generation)
    generation.set(view="beam", width=5)
    for _ in range(12):
        press(generation, "next")
        assert_fits(generation)


def test_the_weights_keep_still_under_the_pointer():
    explorer, places = explorers.explore_attention(language="telugu"), set()
    for i in range(5):
        press(explorer, f"weights:{i}:{i % 4}")
        places.add((explorer.picture.size, explorer.picture.body.partition("data-grid")[0]))
    assert len(places) == 1


def test_a_trained_model_is_never_shown_as_step_0():
    hindi = shipped("hindi")
    model = reference.Transformer(replace(hindi.model.config, layers=1, max_length=8))
    mine, examples = replace(hindi, model=model), [("We are friends", "hum dost hain")]
    assert "step 0 of 5" in LiveRun(5, mine, examples).html()
    ids, optimizer = torch.tensor([[5, 6, 2]]), torch.optim.Adam(model.parameters(), lr=1e-6)
    reference.train_step(model, optimizer, ids, ids, hindi.bos_id, hindi.pad_id)
    for trained in (mine, hindi):
        html = LiveRun(5, trained, examples).html()
        assert "already trained" in html and ">before<" in html
        assert "step 0" not in html and ">0<" not in html
