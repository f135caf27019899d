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
    return sinusoidal_table(length, d_model).unflatten(1, (2, -1)).mT.flatten(1)  # wrong


@wrong("marian_table", "pe-sin-cos-swapped")
def halves_with_cosines_first(length, d_model):
    order = [*range(1, d_model, 2), *range(0, d_model, 2)]  # wrong
    return sinusoidal_table(length, d_model)[:, order]


@wrong("marian_table", unlisted="spaces the frequencies so that the last is exactly 1 / 10000")
def halves_by_linspace(length, d_model):
    angles = torch.arange(length)[:, None] * 1e-4 ** torch.linspace(0, 1, d_model // 2)  # wrong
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
    for theirs, ours in [("model.", ""), *NAMES]:  # wrong
        name = name.replace(theirs, ours)  # wrong
    return name


@wrong("rename_weight", unlisted="strips the letters of the prefix, not the prefix")
def rename_with_lstrip(name):
    prefix = "model."
    return ".".join(dict(NAMES).get(part, part) for part in name.lstrip(prefix).split("."))  # wrong


@wrong("rename_weight", unlisted="drops the first part even where it is not the prefix")
def rename_drops_the_first_part(name):
    _, *parts = name.split(".")  # wrong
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
    model.load_state_dict({name: theirs[name] for name in model.state_dict()})  # wrong
    return model


@wrong("load_weights", unlisted="a misshapen weight is accepted if it broadcasts")
@torch.no_grad()
def load_by_broadcasting(model, published):
    theirs = renamed(published)
    assert theirs.keys() == model.state_dict().keys()
    for name, weight in model.named_parameters():
        weight.copy_(theirs[name])  # wrong
    return model


@wrong("load_weights", unlisted="deletes the spare entries from the caller's dict")
def load_after_deleting(model, published):
    for name in list(filter(is_spare, published)):
        del published[name]  # wrong
    model.load_state_dict(renamed(published))
    return model


@right("marian_table")
def marian_from_scratch(length, d_model):
    angles = np.outer(np.arange(length), 10000.0 ** (-np.arange(0, d_model, 2) / d_model))
    return torch.tensor(np.hstack([np.sin(angles), np.cos(angles)]), dtype=torch.float32)


@right("marian_table")
def marian_by_sorting_columns(n, d):
    return sinusoidal_table(n, d)[:, sorted(range(d), key=lambda column: column % 2)]


@wrong("marian_table", unlisted="applies the inverse shuffle, which agrees only up to d_model 4")
def marian_shuffled_backwards(length, d_model):
    return sinusoidal_table(length, d_model).view(length, 2, -1).transpose(1, 2).flatten(1)  # wrong


@wrong("marian_table", unlisted="calls the reference's own answer under an alias")
def marian_borrowed(length, d_model):
    from reference.marian import marian_table as rearranged  # wrong

    return rearranged(length, d_model).clone()  # wrong


@wrong("marian_table", unlisted="spaces the frequencies so that the last is exactly 1/10000")
def marian_with_linspace_speeds(length, d_model):
    angles = torch.arange(length)[:, None] * 10000 ** -torch.linspace(0, 1, d_model // 2)  # wrong
    return torch.hstack([angles.sin(), angles.cos()])


NAMES_2 = (
    ("self_attn_layer_norm", "self_norm.norm"),
    ("encoder_attn_layer_norm", "cross_norm.norm"),
    ("final_layer_norm", "feed_forward_norm.norm"),
    ("final_logits_bias", "output_bias"),
    ("self_attn", "self_attention"),
    ("encoder_attn", "cross_attention"),
    ("fc1", "feed_forward.expand"),
    ("fc2", "feed_forward.contract"),
    ("shared", "embedding.table"),
)


@right("rename_weight")
def rename_by_regex(name):
    table = dict(NAMES_2)
    return re.sub(r"[^.]+", lambda m: table.get(m[0], m[0]), re.sub(r"^model\.", "", name))


@right("rename_weight")
def rename_between_dots(key):
    path = f".{key}."
    if path.startswith(".model."):
        path = path[len(".model") :]
    for theirs, ours in NAMES_2:
        path = path.replace(f".{theirs}.", f".{ours}.")
    return path[1:-1]


@wrong("rename_weight", unlisted="replaces the short names first, which spoils the longer ones")
def rename_in_alphabetical_order(name):
    for theirs, ours in sorted(NAMES_2):  # wrong
        name = name.replace(theirs, ours)  # wrong
    return name.removeprefix("model.")


@wrong("rename_weight", unlisted="always drops the first part, even when it is not `model`")
def rename_drops_the_first_part_2(name):
    table = dict(NAMES_2)
    return ".".join(table.get(part, part) for part in name.split(".", 1)[-1].split("."))  # wrong


SPARE = ("embed_tokens", "lm_head", "embed_positions")


@right("load_weights")
def load_by_copying_2(model, published):
    waiting = dict(model.named_parameters())
    for name, tensor in published.items():
        if any(part in SPARE for part in name.split(".")):
            continue
        parameter = waiting.pop(rename_weight(name))
        assert parameter.shape == tensor.shape, name
        with torch.no_grad():
            parameter.copy_(tensor)
    if waiting:
        raise KeyError(f"missing: {sorted(waiting)}")
    return model


@right("load_weights")
def load_then_read_the_report(net, state):
    ours = {rename_weight(k): v.clone() for k, v in state.items()}
    missing, unexpected = net.load_state_dict(ours, strict=False)
    strange = [name for name in unexpected if not set(name.split(".")) & set(SPARE)]
    if missing or strange:
        raise ValueError(f"missing {missing}, unknown {strange}")
    return net


@wrong("load_weights", unlisted="skips every unknown weight, not only the three spare kinds")
def load_whatever_fits(model, published):
    renamed = {rename_weight(name): tensor for name, tensor in published.items()}
    model.load_state_dict({name: renamed[name] for name in model.state_dict()})  # wrong
    return model


@wrong("load_weights", unlisted="deletes the spare entries from the caller's dict")
def load_after_deleting_2(model, published):
    for name in list(published):
        if set(name.split(".")) & set(SPARE):
            del published[name]  # wrong
    model.load_state_dict({rename_weight(name): tensor for name, tensor in published.items()})
    return model
