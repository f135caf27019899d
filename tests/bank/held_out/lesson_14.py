"""Answers to lesson 14: model-written and model-labelled."""

import math
import re

import torch

from reference import sinusoidal_table
from tests.bank.labels import right, wrong


@right("marian_table")
def table_by_transposing_pairs(length, d_model):
    pairs = sinusoidal_table(length, d_model).reshape(length, d_model // 2, 2)
    return pairs.transpose(1, 2).reshape(length, d_model)


@right("marian_table")
def table_cell_by_cell(length, d_model):
    half = d_model // 2
    rows = []
    for pos in range(length):
        angles = [pos / 10000 ** (2 * i / d_model) for i in range(half)]
        rows.append([math.sin(a) for a in angles] + [math.cos(a) for a in angles])
    return torch.tensor(rows, dtype=torch.float32).reshape(length, d_model)


@wrong("marian_table", unlisted="spaces the frequencies by half - 1, unlike lesson 03's table")
def table_with_other_frequencies(length, d_model):
    half_dim = d_model // 2
    step = math.log(10000) / max(half_dim - 1, 1)  # wrong
    freqs = torch.exp(torch.arange(half_dim, dtype=torch.float) * -step)
    emb = torch.arange(length, dtype=torch.float).unsqueeze(1) * freqs.unsqueeze(0)
    return torch.cat([torch.sin(emb), torch.cos(emb)], dim=1)


@wrong("marian_table", unlisted="reorders in place, so some cosines are overwritten before use")
def table_overwrites_itself(length, d_model):
    table = sinusoidal_table(length, d_model)
    half = d_model // 2
    table[:, :half] = table[:, 0::2].clone()  # wrong
    table[:, half:] = table[:, 1::2].clone()  # wrong
    return table


@wrong("marian_table", unlisted="joins the two halves along the rows")
def table_joined_along_rows(length, d_model):
    pe = sinusoidal_table(length, d_model)
    sines = pe[:, ::2]
    cosines = pe[:, 1::2]
    return torch.cat((sines, cosines))  # wrong


@wrong("marian_table", unlisted="applies the inverse of the permutation, which is right at width 4")
def table_inverse_permutation(length, d_model):
    old = sinusoidal_table(length, d_model)
    order = list(range(0, d_model, 2)) + list(range(1, d_model, 2))
    new = torch.empty_like(old)
    new[:, order] = old  # wrong
    return new


NAMES = {
    "shared": "embedding.table",
    "final_logits_bias": "output_bias",
    "self_attn": "self_attention",
    "self_attn_layer_norm": "self_norm.norm",
    "encoder_attn": "cross_attention",
    "encoder_attn_layer_norm": "cross_norm.norm",
    "fc1": "feed_forward.expand",
    "fc2": "feed_forward.contract",
    "final_layer_norm": "feed_forward_norm.norm",
}


@right("rename_weight")
def rename_with_regex(name):
    return re.sub(r"[^.]+", lambda m: NAMES.get(m[0], m[0]), re.sub(r"^model\.", "", name))


@right("rename_weight")
def rename_between_dots(name):
    if name.startswith("model."):
        name = name[len("model.") :]
    key = f".{name}."
    for theirs, ours in NAMES.items():
        key = key.replace(f".{theirs}.", f".{ours}.")
    return key[1:-1]


@wrong("rename_weight", unlisted="replaces substrings, so a short name spoils a longer one")
def rename_substrings(name):
    new_name = name.removeprefix("model.")
    for old, new in NAMES.items():  # wrong
        new_name = new_name.replace(old, new)  # wrong
    return new_name


@wrong("rename_weight", unlisted="lstrip removes a set of letters, and eats into the next part")
def rename_with_lstrip(name):
    prefix = "model."
    stripped = name.lstrip(prefix)  # wrong
    parts = [NAMES[part] if part in NAMES else part for part in stripped.split(".")]
    return ".".join(parts)


@wrong("rename_weight", unlisted="always drops the first part, even when it is not 'model'")
def rename_drops_first_part(name):
    parts = name.split(".")[1:]  # wrong
    renamed = []
    for part in parts:
        renamed.append(NAMES.get(part, part))
    return ".".join(renamed)


@wrong("rename_weight", unlisted="the last norm's new name lacks its inner '.norm'")
def rename_misses_inner_norm(name):
    mapping = [
        ("self_attn_layer_norm", "self_norm.norm"),
        ("encoder_attn_layer_norm", "cross_norm.norm"),
        ("final_layer_norm", "feed_forward_norm"),  # wrong
        ("self_attn", "self_attention"),
        ("encoder_attn", "cross_attention"),
        ("fc1", "feed_forward.expand"),
        ("fc2", "feed_forward.contract"),
        ("shared", "embedding.table"),
        ("final_logits_bias", "output_bias"),
    ]
    name = name.removeprefix("model.")
    for source, target in mapping:
        name = name.replace(source, target)
    return name


SKIPPED = ("embed_tokens", "lm_head", "embed_positions")


def course_name(name):
    return ".".join(NAMES.get(part, part) for part in name.removeprefix("model.").split("."))


@right("load_weights")
def load_from_a_copy(model, published):
    state = dict(published)
    for key in list(state):
        if set(key.split(".")).intersection(SKIPPED):
            del state[key]
    model.load_state_dict(dict(zip(map(course_name, state), state.values(), strict=True)))
    return model


@right("load_weights")
def load_by_hand(model, published):
    own = model.state_dict()
    incoming = {}
    for key, tensor in published.items():
        if any(part in SKIPPED for part in key.split(".")):
            continue
        name = course_name(key)
        if name not in own:
            raise KeyError(f"{key} has no place in the model")
        if own[name].shape != tensor.shape:
            raise ValueError(f"{key} has shape {tuple(tensor.shape)}")
        incoming[name] = tensor
    missing = own.keys() - incoming.keys()
    if missing:
        raise KeyError(f"missing weights: {sorted(missing)}")
    with torch.no_grad():
        for name, tensor in incoming.items():
            own[name].copy_(tensor)
    return model


@wrong("load_weights", unlisted="keeps only the names that the model has, so unknown ones pass")
def load_drops_unknown(model, published):
    model_dict = model.state_dict()
    renamed = {course_name(k): v for k, v in published.items()}
    pretrained_dict = {k: v for k, v in renamed.items() if k in model_dict}  # wrong
    model.load_state_dict(pretrained_dict, strict=True)
    return model


@wrong("load_weights", unlisted="skips only names that begin with the three parts")
def load_skips_by_prefix(model, published):
    state_dict = {}
    for name, weight in published.items():
        if name.startswith(SKIPPED):  # wrong
            continue
        state_dict[course_name(name)] = weight
    model.load_state_dict(state_dict)
    return model


@wrong("load_weights", unlisted="removes entries from the caller's dict, and returns a load report")
def load_pops_and_returns_report(model, published):
    for key in [k for k in published if any(word in k for word in SKIPPED)]:
        published.pop(key)  # wrong
    weights = {course_name(key): value for key, value in published.items()}
    return model.load_state_dict(weights)  # wrong


@wrong("load_weights", unlisted="updates the model's own state dict, so a missing weight passes")
def load_over_own_state(model, published):
    state = model.state_dict()  # wrong
    for old_key, value in published.items():
        if not any(skip in old_key.split(".") for skip in SKIPPED):
            state[course_name(old_key)] = value
    model.load_state_dict(state, strict=True)
    return model
