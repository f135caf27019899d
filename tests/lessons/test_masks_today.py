"""Lesson 20: its answers agree with transformers and with each text alone, and its claims hold."""

import pytest
import torch

from decoder_models import language
from reference import left_pad, pack_documents, sliding_window_mask

LESSON = "20_masks_today"
TEXTS = [[5, 0, 7, 9, 4], [0, 3], [8], [0, 3]]  # 0 is also the pad id


@pytest.fixture(scope="module", params=["stories-gpt", "stories-llama"])
def model(request):
    return language.load(request.param).model.double().requires_grad_(False)


def alone(model, text):
    return model(torch.tensor([text]))[0]


@pytest.mark.parametrize(("length", "window", "past"), [(5, 1, 0), (6, 3, 0), (2, 3, 4), (3, 9, 2)])
def test_the_window_is_that_of_transformers(length, window, past):
    from transformers.masking_utils import sliding_window_causal_mask_function

    keys = torch.arange(past + length)
    theirs = sliding_window_causal_mask_function(window)(0, 0, keys[past:, None], keys)
    assert torch.equal(sliding_window_mask(length, window, past) == 0, theirs)


def test_a_window_of_nothing_is_refused():
    with pytest.raises(ValueError, match="cannot be 0"):
        sliding_window_mask(3, 0)


def test_packing_is_that_of_transformers():
    from transformers import DataCollatorWithFlattening
    from transformers.masking_utils import find_packed_sequence_indices

    theirs = DataCollatorWithFlattening()([{"input_ids": text} for text in TEXTS])
    ids, positions, mask = pack_documents(TEXTS)
    assert theirs.keys() == {"input_ids", "position_ids", "labels"}
    assert torch.equal(ids, theirs["input_ids"]) and torch.equal(positions, theirs["position_ids"])
    assert torch.equal(ids.masked_fill(positions == 0, -100), theirs["labels"])
    [owner] = find_packed_sequence_indices(positions)
    assert torch.equal(mask[0, 0] == 0, (owner[:, None] == owner).tril())


def test_each_text_gets_the_logits_that_it_gets_alone(model):
    expected = [alone(model, text) for text in TEXTS]
    packed = model(*pack_documents(TEXTS, dtype=torch.float64))
    torch.testing.assert_close(packed[0], torch.cat(expected))
    padded = model(*left_pad(TEXTS, 0, dtype=torch.float64))
    assert padded.isfinite().all()
    for row, logits in zip(padded, expected, strict=True):
        torch.testing.assert_close(row[-len(logits) :], logits)


def test_only_gpt_minds_if_padding_counts_as_positions(model):
    ids, _, mask = left_pad(TEXTS, 0, dtype=torch.float64)
    logits = model(ids, None, mask)
    torch.testing.assert_close(logits[0], alone(model, TEXTS[0]))
    is_same = torch.allclose(logits[1, -2:], alone(model, TEXTS[1]))
    assert is_same == hasattr(model.config, "rope_base")


def test_each_layer_reaches_one_less_than_a_window_further(model):
    ids = torch.arange(100, 110).repeat(2, 1)
    ids[1, 0] = 0
    before, after = model(ids, None, sliding_window_mask(10, 3, dtype=torch.float64))
    assert ((before - after).abs().amax(dim=-1) > 1e-12).tolist() == [True] * 7 + [False] * 3


def test_the_demos_show_what_the_text_says(run_cells, capsys):
    names = run_cells(LESSON)
    said = capsys.readouterr().out
    assert [[gap > 1e-3 for gap in gaps] for gaps in names["gaps"]] == [
        [True, True, True, False],
        [True, True, False, False],
    ]
    assert names["packed"].item() == pytest.approx(names["alone"].item(), abs=1e-3)
    assert len(names["fox"]) == 6 and names["pad_id"] in names["prompts"][-1]
    assert "[nan, nan, nan, nan]" in said
    lines = said.splitlines()
    moves = [float(line.split()[-1]) for line in lines if "move by" in line]
    gaps = [float(line.split()[-1]) for line in lines if " gap " in line]
    assert len(moves) == 2 and min(moves) > 1e-3
    assert len(gaps) == 9 and all(gap < 1e-3 for gap in gaps)
    assert all(each.note.startswith("No leak") for each in names["explorers"])
