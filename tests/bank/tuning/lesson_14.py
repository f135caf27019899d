"""Answers to lesson 14, published weights: model-written and model-labelled."""

import re

import numpy as np
import torch

from reference import sinusoidal_table
from reference.marian import rename_weight
from tests.bank.labels import right, wrong

NAMES = [
    ("self_attn", "self_attention"),
    ("encoder_attn", "cross_attention"),
    ("self_attn_layer_norm", "self_norm.norm"),
    ("encoder_attn_layer_norm", "cross_norm.norm"),
    ("final_layer_norm", "feed_forward_norm.norm"),
    ("fc1", "feed_forward.expand"),
    ("fc2", "feed_forward.contract"),
    ("shared", "embedding.table"),
    ("final_logits_bias", "output_bias"),
]


@right("marian_table")
def halves_in_numpy(n, d):
    angles = np.outer(np.arange(n), np.power(10000.0, -np.arange(0, d, 2) / d))
    return torch.from_numpy(np.hstack([np.sin(angles), np.cos(angles)]).astype(np.float32))


@right("marian_table")
def halves_by_transpose(length, d_model):
    return sinusoidal_table(length, d_model).unflatten(1, (-1, 2)).mT.flatten(1)


@wrong("marian_table", unlisted="applies the inverse reordering, which is right only up to width 4")
def halves_reordered_backwards(length, d_model):
    return sinusoidal_table(length, d_model).unflatten(1, (2, -1)).mT.flatten(1)


@wrong("marian_table", "pe-sin-cos-swapped")
def halves_with_cosines_first(length, d_model):
    order = [*range(1, d_model, 2), *range(0, d_model, 2)]
    return sinusoidal_table(length, d_model)[:, order]


@wrong("marian_table", unlisted="spaces the frequencies so that the last is exactly 1 / 10000")
def halves_by_linspace(length, d_model):
    angles = torch.arange(length)[:, None] * 1e-4 ** torch.linspace(0, 1, d_model // 2)
    return torch.hstack([angles.sin(), angles.cos()])


@right("rename_weight")
def rename_longest_first(key):
    if key.startswith("model."):
        key = key[len("model.") :]
    for theirs, ours in sorted(NAMES, key=lambda pair: -len(pair[0])):
        key = key.replace(theirs, ours)
    return key


@right("rename_weight")
def rename_by_pattern(name):
    table = dict(NAMES)
    return re.sub(r"\w+", lambda part: table.get(part[0], part[0]), re.sub(r"^model\.", "", name))


@wrong("rename_weight", unlisted="replaces short names inside longer ones")
def rename_shortest_first(name):
    for theirs, ours in [("model.", ""), *NAMES]:
        name = name.replace(theirs, ours)
    return name


@wrong("rename_weight", unlisted="strips the letters of the prefix, not the prefix")
def rename_with_lstrip(name):
    prefix = "model."
    return ".".join(dict(NAMES).get(part, part) for part in name.lstrip(prefix).split("."))


@wrong("rename_weight", unlisted="drops the first part even where it is not the prefix")
def rename_drops_the_first_part(name):
    _, *parts = name.split(".")
    return ".".join(dict(NAMES).get(part, part) for part in parts)


def is_spare(name):
    return re.search(r"\b(embed_tokens|lm_head|embed_positions)\b", name) is not None


def renamed(published):
    return {rename_weight(name): published[name] for name in published if not is_spare(name)}


@right("load_weights")
@torch.no_grad()
def load_by_copying(net, state):
    theirs, ours = renamed(state), dict(net.named_parameters())
    assert theirs.keys() == ours.keys(), theirs.keys() ^ ours.keys()
    for name, weight in ours.items():
        assert weight.shape == theirs[name].shape, name
        weight.copy_(theirs[name])
    return net


@right("load_weights")
def load_loosely_then_complain(model, published):
    missing, unexpected = model.load_state_dict(renamed(published), strict=False)
    if missing or unexpected:
        raise KeyError(missing + unexpected)
    print("loaded", len(published), "tensors")
    return model


@wrong("load_weights", unlisted="ignores entries that have no place in the model")
def load_what_fits(model, published):
    theirs = renamed(published)
    model.load_state_dict({name: theirs[name] for name in model.state_dict()})
    return model


@wrong("load_weights", unlisted="a misshapen weight is accepted if it broadcasts")
@torch.no_grad()
def load_by_broadcasting(model, published):
    theirs = renamed(published)
    assert theirs.keys() == model.state_dict().keys()
    for name, weight in model.named_parameters():
        weight.copy_(theirs[name])
    return model


@wrong("load_weights", unlisted="deletes the spare entries from the caller's dict")
def load_after_deleting(model, published):
    for name in list(filter(is_spare, published)):
        del published[name]
    model.load_state_dict(renamed(published))
    return model
