"""Beam search against trying every sentence, and cached decoding against uncached."""

import itertools

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close
from torch.utils.flop_counter import FlopCounterMode

import reference as ref

BOS, EOS, PAD, VOCAB = 0, 1, 2, 4
SOURCE = torch.tensor([[3, 4, 5, 6], [6, 3, PAD, PAD], [5, PAD, PAD, PAD]])


def tiny_model(seed=0):
    torch.manual_seed(seed)
    config = ref.Config(7, VOCAB, PAD, layers=2, d_model=12, heads=3, d_ff=20, max_length=40)
    return ref.Transformer(config).double().eval().requires_grad_(False)


MODEL = tiny_model()
MEMORY = MODEL.encode(SOURCE)


def every_sentence(model, source, max_length):
    """Each possible result with its log-probability, from one teacher-forced pass."""
    rows = torch.tensor(list(itertools.product(range(VOCAB), repeat=max_length)))
    logits = model(source.expand(len(rows), -1), ref.shift_right(rows, BOS))
    totals = logits.log_softmax(dim=-1).gather(-1, rows[..., None])[..., 0].cumsum(dim=-1)
    found = {}
    for row, total in zip(rows.tolist(), totals.tolist(), strict=True):
        length = row.index(EOS) + 1 if EOS in row else max_length
        found[tuple(row[:length])] = total[length - 1]
    return found


@pytest.mark.parametrize("alpha", [0.0, 0.6, 2.0])
@pytest.mark.parametrize("seed", range(3))
def test_a_beam_with_room_for_every_sentence_finds_the_best(seed, alpha):
    model, max_length = tiny_model(seed), 3
    tokens, scores = ref.beam_search(
        model, SOURCE, BOS, EOS, PAD, max_length, width=VOCAB**max_length, alpha=alpha
    )
    for source, row, score in zip(SOURCE.split(1), tokens.tolist(), scores, strict=True):
        found = every_sentence(model, source, max_length)
        best_score, best = max((total / len(ids) ** alpha, ids) for ids, total in found.items())
        assert row == [*best, *[PAD] * (len(row) - len(best))]
        assert score.item() == pytest.approx(best_score, rel=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_a_beam_of_one_is_greedy(seed):
    model = tiny_model(seed)
    tokens, _ = ref.beam_search(model, SOURCE, BOS, EOS, PAD, 6, width=1)
    assert tokens.equal(ref.greedy_decode(model, SOURCE, BOS, EOS, PAD, 6))


def words(time):
    """A prefix for each source, without padding."""
    drawn = torch.randint(3, (len(SOURCE), time), generator=torch.Generator().manual_seed(time))
    return torch.tensor([BOS, EOS, 3])[drawn]


@given(st.lists(st.integers(1, 4), min_size=1, max_size=5))
def test_cached_logits_equal_uncached_however_the_prefix_arrives(runs):
    prefix, cache = words(sum(runs)), ref.DecoderCache(MODEL.config)
    logits = [ref.cached_decode(MODEL, new, MEMORY, SOURCE, cache) for new in prefix.split(runs, 1)]
    assert_close(torch.cat(logits, dim=1), MODEL.decode(prefix, MEMORY, SOURCE))
    assert cache.length == sum(runs)


def test_selected_rows_go_on_from_their_own_past():
    prefix, cache, rows = words(4), ref.DecoderCache(MODEL.config), torch.tensor([2, 0, 0, 1])
    ref.cached_decode(MODEL, prefix[:, :3], MEMORY, SOURCE, cache)
    for held in cache.self_attention + cache.cross_attention:
        held.select(rows)
    logits = ref.cached_decode(MODEL, prefix[rows, 3:], MEMORY[rows], SOURCE[rows], cache)
    assert_close(logits, MODEL.decode(prefix, MEMORY, SOURCE)[rows, 3:])


def test_token_by_token_the_cache_does_no_more_arithmetic_than_one_whole_pass():
    prefix, cache = words(20), ref.DecoderCache(MODEL.config)
    with FlopCounterMode(display=False) as one_pass:
        MODEL.decode(prefix, MEMORY, SOURCE)
    with FlopCounterMode(display=False) as cached:
        for token in prefix.split(1, dim=1):
            ref.cached_decode(MODEL, token, MEMORY, SOURCE, cache)
    assert 0 < cached.get_total_flops() <= one_pass.get_total_flops()
