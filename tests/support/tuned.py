"""Comparisons of the tuned path with the reference, which run on the CPU and on a GPU."""

import copy
from dataclasses import replace
from functools import partial

import numpy as np
import torch

import reference
from decoder_models.optimizer import parameter_groups
from decoder_models.trainer import Noise
from translator.packing import Sentences, pack
from translator.recipes import PHRASEBOOK
from translator.tokenizers import BOS_ID, EOS_ID, PAD_ID, UNK_ID
from translator.trainer import TranslationTrainer
from translator.weights import arrange

TINY = replace(PHRASEBOOK, layers=1, d_model=32, d_ff=64, batch_tokens=128)


def random_model(tied=True, seed=0):
    """No two parameters are alike, so a mix-up shows."""
    torch.manual_seed(seed)
    config = reference.Config(23, 19, PAD_ID, 2, 32, 4, 48, 0.0, 80, tied)
    model = reference.Transformer(config).eval()
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(0.15 * torch.randn_like(parameter))
    return model


def random_sentences(count, longest, seed=0):
    rng = np.random.default_rng(seed)
    return [rng.integers(UNK_ID, 19, rng.integers(1, longest + 1)).tolist() for _ in range(count)]


def gradient_error(model, device, dtype, smoothing=0.1):
    """The worst relative error, over parameter groups, of packed against padded gradients."""
    sources = [*random_sentences(30, 9), [5] * 70]
    labels = [[*ids, EOS_ID] for ids in random_sentences(31, 12, seed=1)]
    plain = copy.deepcopy(model)
    padded = reference.pad_batch(labels, PAD_ID)
    logits = plain(reference.pad_batch(sources, PAD_ID), reference.shift_right(padded, BOS_ID))
    reference.sequence_loss(logits, padded, PAD_ID, smoothing).backward()

    trainer = TranslationTrainer(model.to(device), dtype, smoothing)
    batches = pack(
        Sentences.of(sources), Sentences.of(labels), 128, np.random.default_rng(0), device
    )
    total = sum(
        torch.cat([x.flatten().float() for x in trainer.gradients(batch, Noise())])
        * batch.labels[:, 0].numel()
        for batch in batches
    )
    loss, tokens = trainer.take_loss()
    assert tokens == sum(map(len, labels))
    errors = [abs(loss / reference.sequence_loss(logits, padded, PAD_ID).item() - 1)]
    # The parameters are views of one flat tensor, so this hands each its own gradient.
    trainer.optimizer.master.copy_(total / tokens)
    groups = (parameter_groups(partial(arrange, each)) for each in (model, plain))
    for ours, theirs in zip(*groups, strict=True):
        found = torch.cat([parameter.detach().cpu() for parameter in ours])
        wanted = torch.cat([parameter.grad for parameter in theirs])
        errors.append(((found - wanted).norm() / wanted.norm()).item())
    return max(errors)


def reference_greedy(model, source, limit):
    rows = reference.greedy_decode(model, source, BOS_ID, EOS_ID, PAD_ID, limit).tolist()
    return [ids[: ids.index(EOS_ID)] if EOS_ID in ids else ids for ids in rows]
