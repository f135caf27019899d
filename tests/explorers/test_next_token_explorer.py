"""The next-token explorer shows what the model that it was given computes."""

import math
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
import torch

import reference
from decoder_models import language
from explorers import explore_next_token
from tests.support.explorers import STAGE, as_tensor, assert_shows, drawn, parse_number
from tests.support.named_code import press, texts

pytestmark = pytest.mark.usefixtures("no_gradients")
PROMPT = "The fox"


def bars(explorer):
    found = ElementTree.fromstring(explorer.picture.svg).iterfind(".//*[@data-bar]")
    labels, values = zip(*(list(bar.itertext()) for bar in found), strict=True)
    return labels, torch.tensor(list(map(parse_number, values)))


def with_forward(forward):
    """stories-gpt, in a student's class. `forward` gets the right forward pass, and the ids."""

    class GPT(reference.GPT):
        def forward(self, ids, **options):
            return forward(lambda **changes: reference.GPT.forward(self, ids, **changes), ids)

    return language.load("stories-gpt", SimpleNamespace(GPT=GPT))


@pytest.mark.parametrize("name", ["stories-gpt", "stories-llama"])
def test_the_bars_and_the_weights_are_the_models(name):
    model, seen = language.load(name), []
    ids = model.tokenizer.encode(PROMPT, as_prompt=True)
    with model.model.blocks[2].attention.register_forward_hook(lambda *call: seen.append(call[2])):
        logits = model.model(torch.tensor([ids]))[0, -1]
    weights, best = seen[0][1][0, 1], (logits / 2).softmax(-1).topk(7)

    explorer = explore_next_token(model, prompt=PROMPT, temperature=2.0, layer=2, head=1)
    labels, values = bars(explorer)
    assert_shows(values, torch.cat([best.values, 1 - best.values.sum()[None]]), digits=3)
    assert labels[0] == model.decode(best.indices[:1]).replace(" ", "␣").replace("\n", r"\n")
    assert_shows(as_tensor(drawn(explorer.picture, "weights")), weights)
    assert f"{weights[-1].max():.2f}" in explorer.note
    assert f"at position {int(weights[-1].argmax())}" in explorer.note
    assert "".join(drawn(explorer.picture, "tokens")[0]) == "The␣fox"
    assert explorer.problems == []
    assert not any(layer._forward_hooks for layer in model.model.modules())


def test_clicks_add_tokens_and_typing_starts_again():
    model = language.load("stories-gpt")
    explorer = explore_next_token(prompt=PROMPT)
    third = bars(explorer)[0][2]
    press(explorer, "next:2:0")
    assert drawn(explorer.picture, "tokens")[0][-1] == third
    press(explorer, "back")
    press(explorer, "next", 3)
    assert model.decode(explorer.settings["added"]) == model.generate(PROMPT, 3)
    explorer.set(prompt="One")
    assert explorer.settings["added"] == []


def test_sample_follows_the_seed_and_the_temperature():
    def sampled(seed, temperature):
        explorer = explore_next_token(seed=seed, temperature=temperature)
        press(explorer, "sample", 5)
        return explorer.settings["added"]

    assert sampled(0, 5.0) == sampled(0, 5.0) != sampled(1, 5.0)
    assert sampled(0, 5.0) != sampled(0, 0.1)


def test_only_new_tokens_run_the_model_again():
    runs = []
    explorer = explore_next_token(with_forward(lambda right, ids: runs.append(ids) or right()))
    explorer.set(layer=1, head=2, temperature=0.5)
    assert len(runs) == 1 and explorer.showing.startswith("Showing your GPT")
    press(explorer, "next")
    press(explorer, "back")
    assert len(runs) == 2


def test_a_missing_mask_is_drawn_and_flagged():
    explorer = explore_next_token(with_forward(lambda right, ids: right(mask=torch.zeros(1))))
    assert as_tensor(drawn(explorer.picture, "weights")).triu(1).sum() > 0
    assert "The flagged weights are not what the reference gives." in explorer.problems


def test_wrong_logits_are_drawn_and_flagged():
    explorer = explore_next_token(with_forward(lambda right, ids: right() / 5))
    assert_shows(bars(explorer)[1], bars(explore_next_token(temperature=5.0))[1], digits=3)
    assert explorer.problems == ["The probabilities in red are not what the reference gives."]


def test_nan_adds_no_token():
    explorer = explore_next_token(with_forward(lambda right, ids: right() * math.nan))
    press(explorer, "sample")
    assert explorer.settings["added"] == [] and "NaN" in explorer.note


@pytest.mark.parametrize(
    ("forward", "words"),
    [
        (lambda right, ids: 1 / 0, "raised ZeroDivisionError"),
        (lambda right, ids: right()[:, -1], "gave logits of the shape"),
        (lambda right, ids: right() + right(), "called 6 attention layers, not 3"),
    ],
)
def test_the_reference_stands_in_for_a_model_that_fails(forward, words):
    model = with_forward(forward)
    explorer = explore_next_token(model)
    assert words in explorer.problems[0] and "the reference GPT (yours failed)" in explorer.showing
    assert explorer.picture.svg == explore_next_token().picture.svg
    assert not any(layer._forward_hooks for layer in model.model.modules())


@pytest.mark.parametrize("prompt", ["a", "<b>&\x00\n</b>", "हम दोस्त हैं", "W" * 24, "the fox " * 25])
def test_any_prompt_stays_text_and_fits_the_stage(prompt):
    picture = explore_next_token(prompt=prompt).picture
    assert drawn(picture, "tokens") and "<b>" not in picture.svg
    assert picture.size[0] <= STAGE[0] and picture.size[1] <= STAGE[1]


@pytest.mark.parametrize(
    ("prompt", "words"), [("", "Type a prompt"), ("ह" * 200, "Shorten it"), ("\ud800", "not UTF-8")]
)
def test_a_prompt_that_cannot_be_read_is_explained(prompt, words):
    explorer = explore_next_token(prompt=prompt)
    press(explorer, "next")
    assert words in texts(explorer.picture)[0] and explorer.settings["added"] == []


def test_no_token_is_added_past_the_context():
    tokenizer = language.load("stories-gpt").tokenizer
    torch.manual_seed(0)
    model = reference.GPT(reference.GPTConfig(len(tokenizer), 4, 1, 4, 1, 4))
    explorer = explore_next_token(language.LanguageModel(model, tokenizer), prompt="a")
    press(explorer, "next", 6)
    assert len(explorer.settings["added"]) == 3 and "4 tokens is the limit" in explorer.note


def test_a_bare_module_is_refused_with_advice():
    with pytest.raises(ValueError, match="is a LanguageModel"):
        explore_next_token(language.load("stories-gpt").model)
