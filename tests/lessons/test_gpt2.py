"""Lesson 18: its answers against transformers, its planted faults, and what it says of GPT-2."""

import pytest
import torch

import reference
from autograder.catalogue import find
from decoder_models import language
from decoder_models.language import gpt2_files
from reference.gpt2_layout import as_published
from tests.support.named_code import press


@pytest.fixture(scope="module")
def peer():
    """A tiny random GPT-2 of transformers, and its weights under the file's names."""
    transformers = pytest.importorskip("transformers")
    sizes = {"vocab_size": 13, "n_positions": 9, "n_layer": 2, "n_embd": 12, "n_head": 3}
    torch.manual_seed(0)
    config = transformers.GPT2Config(**sizes, n_inner=20, bos_token_id=0, eos_token_id=0)
    model = transformers.GPT2LMHeadModel(config).eval()
    for weight in model.parameters():
        torch.nn.init.normal_(weight, std=0.5)
    return model, model.transformer.state_dict()


def test_converted_weights_give_the_logits_of_transformers(peer):
    theirs, published = peer
    ours, ids = reference.GPT(reference.GPTConfig(13, 9, 2, 12, 3, 20)), torch.randint(13, (4, 7))
    ours.load_state_dict(reference.convert_gpt2(published, 2))
    torch.testing.assert_close(ours(ids), theirs(ids).logits)


def test_as_published_is_the_inverse_and_conversion_copies_nothing(peer):
    _, published = peer
    weights = reference.convert_gpt2(published, 2)
    torch.testing.assert_close(as_published(weights, 2), dict(published), rtol=0, atol=0)
    memory = [{x.untyped_storage().data_ptr() for x in d.values()} for d in (weights, published)]
    assert memory[0] == memory[1]


@pytest.mark.parametrize(
    ("words", "layers"),
    [
        ("scales its embedding", {"token_embedding"}),
        ("are the same", {None}),
        ("wrong eps", {"blocks.0.feed_forward_norm", "blocks.1.feed_forward_norm"}),
        ("exact GELU", {"blocks.0.feed_forward", "blocks.1.feed_forward"}),
        ("returns a tuple", {"blocks.0.attention", "blocks.1.attention"}),
        ("no special order", {"blocks.1.feed_forward"}),
        ("in place", {"blocks.1"}),
        ("0.00005", {None}),
        ("near 1,000", {"final_norm"}),
        ("NaN in both", {"final_norm"}),
    ],
)
def test_a_fault_is_found_where_it_was_planted(words, layers):
    [case] = [case for case in find("first_difference").cases() if words in case.title]
    assert {reference.first_difference(**case.draw(seed)) for seed in range(12)} == layers


def test_without_gpt2_the_lesson_says_so_and_runs_stories_gpt(run_cells, monkeypatch, capsys):
    def no_network(*arguments, **options):
        raise language.PublishedError("There is no network.")

    monkeypatch.setattr(gpt2_files, "fetch", no_network)
    names = run_cells("18_gpt2")
    said, tiny = capsys.readouterr().out, language.load("stories-gpt")
    assert "There is no network.\nThe lesson carries on with stories-gpt" in said
    assert f"The train left{tiny.generate('The train left', 40)}\n" in said
    assert said.index("FeedForward gave") < said.index("Block gave")
    torch.testing.assert_close(names["gpt"].state_dict(), tiny.model.state_dict())
    assert "first difference:  None" in said
    assert "first difference:  blocks.0.attention_norm" in said


def test_grading_asks_for_no_download(monkeypatch, capsys):
    monkeypatch.delattr(gpt2_files, "fetch")
    files = language.fetch_gpt2_or_tiny(grading=True)
    assert files.converted().keys() == reference.GPT(files.config).state_dict().keys()
    assert capsys.readouterr().out == ""


def test_the_two_gelus_differ_by_less_than_the_lesson_says():
    x = torch.linspace(-10, 10, 2001)
    assert 4e-4 < (reference.gelu(x) - torch.nn.functional.gelu(x)).abs().max() < 5e-4


@pytest.mark.slow
def test_what_the_lesson_says_of_real_gpt2(run_cells, capsys):
    try:
        language.fetch(language.GPT2, download=True)
    except language.PublishedError as error:
        pytest.skip(str(error))
    names = run_cells("18_gpt2", {"count: int = 25": "count: int = 1"})
    said, gpt, other, ids = capsys.readouterr().out, names["gpt"], names["other"], names["ids"]
    assert "148 of 148 tensors were skipped" in said
    assert "The train left the station at about 11:30 a.m." in said
    assert said.count("was stopped at the intersection") == 2
    assert "The train left the the the" in said
    same, scaled, exact = said.split("loss:")[1:]
    assert "None" in same and "6.938 (other)" in scaled and "blocks.0.attention_norm" in scaled
    assert "2.824 (yours), 2.824 (other)" in exact and "up to 0.25" in exact
    assert exact.split()[-1] == "blocks.0.feed_forward"

    for block in other.blocks:
        block.feed_forward.activation = torch.nn.functional.gelu
    with torch.no_grad():
        logits = gpt(ids)[0]
        assert len(logits) == 45 and logits.argmax(-1).equal(other(ids)[0].argmax(-1))
    assert logits[2].softmax(-1).topk(40).values.sum().item() == pytest.approx(0.59, abs=0.005)

    [explorer] = names["explorers"]
    explorer.set(prompt="The code is plum violin tiger. Yes, plum violin", layer=5, head=5)
    assert "“␣tiger”, with probability 0.7" in explorer.note
    assert "0.86, to “␣tiger” at position 5" in explorer.note
    run = explorer.runner.run(explorer._ids(), explorer.student).shown
    assert run.logits.softmax(-1).max().item() == pytest.approx(0.74, abs=0.005)
    assert run.weights[4, 11].diagonal(-1).min() > 0.98
    press(explorer, "next")
    assert explorer.problems == []
