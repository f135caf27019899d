"""Lesson 19's answers agree with transformers and torch, and what the lesson says is true."""

import math
import re

import pytest
import torch
from numpy.random import default_rng
from torch import nn

import reference
from autograder import catalogue, evaluate
from autograder.checks.editing import edited
from autograder.checks.weights import randomise
from decoder_models import language
from decoder_models.weights import rebuild
from figures.lessons.llama import cache_sizes
from tests.support.notebooks import solved

TINY = {"grading=pieces.grading": "grading=True"}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def with_mistake(name, mistake):
    exercise = catalogue.find(name)
    return edited(exercise.reference, next(m for m in exercise.mistakes if m.id == mistake).code[0])


def test_the_logits_are_those_of_transformers_with_and_without_a_cache():
    transformers = pytest.importorskip("transformers")
    sizes = transformers.LlamaConfig(
        vocab_size=50,
        hidden_size=24,
        intermediate_size=20,
        num_hidden_layers=2,
        num_attention_heads=6,
        num_key_value_heads=2,
        rms_norm_eps=1e-5,
        rope_theta=300.0,
    )
    theirs = randomise(transformers.LlamaForCausalLM(sizes), default_rng(0)).eval()
    config = reference.LlamaConfig(50, 64, 2, 24, 6, 2, 20, rope_base=300.0, tie_embeddings=False)
    weights = {name.removeprefix("model."): x for name, x in theirs.state_dict().items()}
    ours = rebuild(
        reference.Llama, config, language.Files(config, weights, None, [], None).converted()
    )
    ids, cache = torch.randint(50, (3, 7)), reference.ModelCache(2)
    expected = theirs(ids).logits
    in_steps = torch.cat([ours(part, cache=cache) for part in ids.split([4, 1, 2], dim=1)], dim=1)
    torch.testing.assert_close(ours(ids), expected, atol=1e-4, rtol=0)
    torch.testing.assert_close(in_steps, expected, atol=1e-4, rtol=0)
    assert cache.layers[0].keys.shape == (3, 2, 7, 4)


def test_the_norm_is_torchs_and_does_not_overflow():
    x = 5000 * torch.randn(2, 3, 8)
    expected = nn.RMSNorm(8, eps=1e-5)(x)
    torch.testing.assert_close(reference.RMSNorm(8)(x), expected)
    in_float16 = reference.RMSNorm(8).half()(x.half())
    torch.testing.assert_close(in_float16, expected.half(), atol=4e-3, rtol=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_rope_multiplies_each_pair_by_a_complex_number_of_length_one(dtype):
    x, positions = torch.randn(1, 2, 3, 6).to(dtype), torch.tensor([[0, 257, 5003]])
    angles = positions[0, :, None] * 50.0 ** (-torch.arange(3).double() / 3)
    turned = torch.complex(*x.double().chunk(2, dim=-1)) * torch.exp(1j * angles)
    expected = torch.cat([turned.real, turned.imag], dim=-1).to(dtype)
    torch.testing.assert_close(
        reference.apply_rope(x, positions, 50.0), expected, atol=0.03, rtol=0
    )


@pytest.mark.parametrize(
    ("sizes", "words"), [((10, 4, 2), "even"), ((6, 2, 1), "even"), ((24, 6, 4), "equal groups")]
)
def test_impossible_heads_are_refused(sizes, words):
    with pytest.raises(ValueError, match=words):
        reference.GroupedAttention(*sizes)


def test_the_numbers_in_the_text():
    turned = reference.apply_rope(torch.tensor([[[[1.0, 2, 3, 4]]]]), torch.tensor([[1]]))
    assert turned.flatten().tolist() == pytest.approx([-1.98, 1.96, 2.46, 4.02], abs=0.005)
    assert re.findall(r" (\d+)[,.](?!\d)", cache_sizes().alt) == ["75", "604", "1132", "377"]
    parameters, _, cache_bytes = reference.model_cost(reference.GPTConfig(), 1)
    assert (round(4 * parameters / 1e6), round(cache_bytes / 1e3)) == (498, 74)
    assert round(math.log(reference.LlamaConfig().vocab_size), 1) == 10.8


@pytest.mark.parametrize(
    ("name", "mistake"),
    [("RMSNorm", "rms-float16-overflow"), ("apply_rope", "rope-half-precision-angles")],
)
def test_a_half_precision_mistake_costs_only_its_own_part_and_is_named(name, mistake):
    report = evaluate(name, with_mistake(name, mistake))
    assert [part for part, passed in report.parts.items() if not passed] == ["half_precision"]
    assert list(report.proven) == [mistake]


@pytest.mark.parametrize(
    ("version", "name", "mistake"),
    [
        ("neighbours, not halves", "apply_rope", "rope-pairs-for-halves"),
        ("tiled heads", "GroupedAttention", "gqa-heads-tiled"),
    ],
)
def test_changed_weights_act_as_the_wrong_code_does(run_cells, version, name, mistake):
    cells = ("import torch", "class ", "def ", "load_or_tiny", "versions = ")
    lesson = run_cells("19_llama", TINY, only=cells)
    right, ids = lesson["llama"].model, torch.randint(600, (2, 12))
    changed = lesson["versions"][version]().model(ids)
    lesson[name] = with_mistake(name, mistake)
    wrong = rebuild(lesson["Llama"], right.config, dict(right.named_parameters()))
    torch.testing.assert_close(changed, wrong(ids), atol=1e-3, rtol=0)
    assert not changed.allclose(language.load("stories-llama").model(ids), atol=0.01)


def test_moving_a_whole_text_changes_no_logit():
    model, ids = language.load("stories-llama").model, torch.randint(600, (1, 5))
    moved = model(ids, 10_000 + torch.arange(5)[None])
    torch.testing.assert_close(moved, model(ids), atol=0.02, rtol=0)


@pytest.mark.slow
def test_the_table_of_results_is_what_smollm2_gives(run_cells, capsys):
    try:
        language.fetch(language.SMOLLM2, download=True)
    except language.PublishedError as error:
        pytest.skip(str(error))
    lesson = run_cells("19_llama")
    printed, text = capsys.readouterr().out, "".join(c.source for c in solved("19_llama").cells)
    for name, loss in lesson["losses"].items():
        stated, words = re.search(rf"\| {name} \| ([\d.]+) \| (.+?)…? \|", text).groups()
        assert loss == pytest.approx(float(stated), abs=0.01)
        assert re.search(rf"{name} +['\"] ?{re.escape(words)}", printed)
    assert printed.count("True") == 2

    llama, largest = lesson["llama"], []
    for block in llama.model.blocks:
        block.register_forward_hook(lambda _, __, x: largest.append(x.abs().max().item()))
    llama.model(lesson["ids"])
    assert max(largest) > 20_000
