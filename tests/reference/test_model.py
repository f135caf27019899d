"""What the whole model must never do, and the values that the small pieces must give."""

import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

import reference as ref

PAD, INF = 2, math.inf
sentences = st.lists(st.integers(3, 10), min_size=1, max_size=8)


def small_model(**options):
    torch.manual_seed(0)
    sizes = {"layers": 2, "d_model": 12, "heads": 3, "d_ff": 20, "max_length": 16}
    config = {"source_vocab_size": 11, "target_vocab_size": 13, "pad_id": PAD} | sizes | options
    return ref.Transformer(ref.Config(**config)).eval()


MODEL = small_model()


@given(sentences, sentences, st.data())
def test_a_future_token_changes_no_earlier_output(source, target, data):
    at = data.draw(st.integers(0, len(target) - 1))
    source, target = torch.tensor([source]), torch.tensor([target])
    changed = target.clone()
    changed[0, at] = 12
    before, after = MODEL(source, target), MODEL(source, changed)
    assert before[:, :at].equal(after[:, :at])
    assert not before[:, at].allclose(after[:, at])


@given(st.lists(st.tuples(sentences, sentences), min_size=2, max_size=4))
def test_padding_changes_no_real_output(pairs):
    model = small_model()
    for embedding in (model.source_embedding, model.target_embedding):
        embedding.table.weight.data[PAD] = 50  # what stands at a padded position is never read
    together = model(*(ref.pad_batch(list(side), PAD) for side in zip(*pairs, strict=True)))
    for row, (source, target) in zip(together, pairs, strict=True):
        assert_close(row[: len(target)], MODEL(torch.tensor([source]), torch.tensor([target]))[0])


@pytest.mark.parametrize("device", ["cpu", "meta"])
@pytest.mark.parametrize("dtype", [torch.float64, torch.float16, torch.bfloat16])
def test_it_follows_device_and_dtype(device, dtype):
    ids = torch.tensor([[3, 4, PAD]], device=device)
    logits = small_model().to(device, dtype)(ids, ids)
    assert (logits.device.type, logits.dtype, logits.shape) == (device, dtype, (1, 3, 13))


@pytest.mark.parametrize(("source_vocab_size", "joint"), [(11, False), (13, True)])
def test_tying_takes_in_the_source_table_when_the_sizes_agree(source_vocab_size, joint):
    model = small_model(source_vocab_size=source_vocab_size, tie_embeddings=True)
    assert model.head.proj.weight is model.target_embedding.table.weight
    assert (model.source_embedding.table.weight is model.head.proj.weight) == joint


def test_too_long_an_input_gets_a_clear_error():
    with pytest.raises(ValueError, match="17 positions are needed, but max_length is 16"):
        MODEL.encode(torch.full((1, 17), 3))


def test_tokens_by_hand():
    assert ref.tokenize("हम दोस्त हैं। Don't!") == ["हम", "दोस्त", "हैं", "।", "Don", "'", "t", "!"]
    assert ref.tokenize("నేను చెన్నైలో") == ["నేను", "చెన్నైలో"]
    vocab = ref.build_vocab([["b", "c", "<unk>"], ["c", "a", "B"]], ["<unk>", "<end>"])
    assert vocab == {"<unk>": 0, "<end>": 1, "c": 2, "B": 3, "a": 4, "b": 5}
    assert ref.encode(["a", "z"], vocab, 0, 1) == [4, 0, 1]
    assert ref.decode([4, 2, 1, 5, 1], vocab, 1) == ["a", "c"]
    assert ref.shift_right(ref.pad_batch([[4, 5, 1], [1]], 7), 9).tolist() == [[9, 4, 5], [9, 1, 7]]


def test_nearest_tokens_go_by_angle_and_not_by_length():
    table = torch.tensor([[1.0, 0.0], [9.0, 9.0], [0.1, 0.01], [-1.0, 0.0]])
    assert ref.nearest_tokens(table, 0, 3).tolist() == [2, 1, 3]


def test_masks_by_hand():
    assert ref.causal_mask(2, past=1).tolist() == [[0, 0, -INF], [0, 0, 0]]
    mask = ref.decoder_mask(torch.tensor([[5, PAD, 0]]), PAD)
    assert mask.tolist() == [[[[0, -INF, -INF], [0, -INF, -INF], [0, -INF, 0]]]]


def test_a_wholly_blocked_row_gives_zeros_and_finite_gradients():
    scores = torch.tensor([[1.0, 2.0], [1.0, 2.0]], requires_grad=True)
    weights = ref.masked_softmax(scores, torch.tensor([[0, 0], [-INF, -INF]]))
    weights[:, 0].sum().backward()
    assert_close(weights, torch.tensor([[1 / (1 + math.e), 1 / (1 + 1 / math.e)], [0, 0]]))
    assert scores.grad.isfinite().all()
