"""Lesson 15's answers agree with independent code, and its demos show what the text says."""

import math
import re

import pytest
import torch
from numpy.random import default_rng
from torch.utils.flop_counter import FlopCounterMode

import reference
from autograder import evaluate
from autograder.checks.weights import randomise
from figures.lessons import gpt as figures
from reference import GPT, GPTConfig, ModelCache, model_cost

CONFIG = GPTConfig(vocab_size=23, context=11, layers=3, d_model=12, heads=4, d_ff=20, eps=1e-3)
IDS = torch.randint(23, (2, 7), generator=torch.Generator().manual_seed(0))


@pytest.fixture
def model():
    return randomise(GPT(CONFIG), default_rng(0))


def in_torch(block):
    sizes = (CONFIG.d_model, CONFIG.heads, CONFIG.d_ff, 0.0, torch.nn.GELU("tanh"), CONFIG.eps)
    layer = torch.nn.TransformerEncoderLayer(*sizes, batch_first=True, norm_first=True)
    three = (block.attention.q_proj, block.attention.k_proj, block.attention.v_proj)
    layer.self_attn.in_proj_weight.data = torch.cat([each.weight.data for each in three])
    layer.self_attn.in_proj_bias.data = torch.cat([each.bias.data for each in three])
    layer.self_attn.out_proj = block.attention.out_proj
    layer.linear1, layer.linear2 = block.feed_forward.expand, block.feed_forward.contract
    layer.norm1.load_state_dict(block.attention_norm.state_dict())
    layer.norm2.load_state_dict(block.feed_forward_norm.state_dict())
    return layer


def test_gpt_equals_a_stack_of_pytorchs_pre_norm_layers(model):
    table, norm = model.token_embedding.weight, model.final_norm
    x = table[IDS] + model.position_embedding.weight[:7]
    for block in model.blocks:
        x = in_torch(block)(x, torch.nn.Transformer.generate_square_subsequent_mask(7))
    x = torch.nn.functional.layer_norm(x, [CONFIG.d_model], norm.weight, norm.bias, CONFIG.eps)
    torch.testing.assert_close(model(IDS), x @ table.T)


@pytest.mark.parametrize("step", [1, 3])
def test_calls_with_a_cache_equal_the_whole_pass(model, step):
    cache = ModelCache(CONFIG.layers)
    logits = [model(ids, cache=cache) for ids in IDS.split(step, dim=1)]
    torch.testing.assert_close(torch.cat(logits, dim=1), model(IDS))


def test_model_cost_equals_what_pytorch_counts(model):
    cache = ModelCache(CONFIG.layers)
    model(IDS[:1, :-1], cache=cache)
    with FlopCounterMode(display=False) as counter:
        model(IDS[:1, -1:], cache=cache)
    assert model_cost(CONFIG, 7) == (
        sum(parameter.numel() for parameter in model.parameters()),
        counter.get_total_flops(),
        sum(layer.keys.nbytes + layer.values.nbytes for layer in cache.layers),
    )


def test_counting_by_building_a_model_is_refused():
    def by_building(config, tokens, bytes_per_number=4):
        return sum(parameter.numel() for parameter in GPT(config).parameters()), 0, 0

    assert "Use arithmetic" in evaluate("model_cost", by_building).message


def test_the_numbers_that_are_worked_by_hand():
    shares = (figures.TOKEN_TABLE @ figures.LAST_VECTOR[0]).softmax(0)
    assert shares.tolist() == pytest.approx([0.03, 0.24, 0.64, 0.09], abs=0.005)
    assert -math.log(shares[2]) == pytest.approx(0.44, abs=0.005)
    assert model_cost(GPTConfig(10, 8, 1, 4, 2, 16), 3) == (324, 512, 96)
    assert sum(each.numel() for each in reference.Block(4, 2, 16).parameters()) == 244
    short, full = (model_cost(GPTConfig(), tokens)[1] for tokens in (1, 1024))
    assert full / short == pytest.approx(1.15, abs=0.005)


def test_the_demos_show_what_the_text_says(run_cells, capsys):
    with torch.random.fork_rng():
        names = run_cells("15_gpt")
    printed = capsys.readouterr().out
    assert len(set(names["written"])) < len(names["written"]) / 2
    assert names["similarity"]["pre-norm"][-1].item() == pytest.approx(0.2, abs=0.02)
    assert names["similarity"]["post-norm"][-1].abs() < 0.02
    equal, small, large = map(float, re.findall(r"(?:probabilities|rows): (\S+)", printed))
    assert small == pytest.approx(equal, abs=0.2) and large > 3 * equal
    assert type(names["tiny"].model) is names["GPT"]
    assert names["loss_on_a_story"](names["tiny"].model) < equal / 3
    assert "124,439,808 parameters" in printed
    assert "The same with a cache: True" in printed and "The same output: True" in printed
