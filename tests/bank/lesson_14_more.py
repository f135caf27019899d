"""Answers to lesson 14: model-written and model-labelled."""

import math
import re

import torch

from reference import sinusoidal_table
from reference.marian import rename_weight
from tests.bank.labels import right, wrong


@right("marian_table")
def marian_by_regrouping(length, d_model):
    pairs = sinusoidal_table(length, d_model).view(length, d_model // 2, 2)
    return pairs.transpose(1, 2).reshape(length, d_model)


@right("marian_table")
def marian_by_lists(length, d_model):
    rows = []
    for pos in range(length):
        angles = [pos / 10000 ** (i / d_model) for i in range(0, d_model, 2)]
        rows.append([math.sin(a) for a in angles] + [math.cos(a) for a in angles])
    return torch.tensor(rows, dtype=torch.float32)


@wrong("marian_table", unlisted="spaces the frequencies over half - 1 steps, as fairseq does")
def marian_fairseq_frequencies(length, d_model):
    half_dim = d_model // 2
    emb = math.log(10000) / max(half_dim - 1, 1)  # wrong
    emb = torch.exp(torch.arange(half_dim, dtype=torch.float) * -emb)
    emb = torch.arange(length, dtype=torch.float).unsqueeze(1) * emb.unsqueeze(0)
    return torch.cat([torch.sin(emb), torch.cos(emb)], dim=1)


@wrong(
    "marian_table",
    unlisted="reorders in place, so the sines overwrite cosines that are still needed",
)
def marian_overwriting(length, d_model):
    table = sinusoidal_table(length, d_model)
    sentinel = d_model // 2
    sines = table[:, 0::2].clone()
    cosines = table[:, 1::2]  # wrong
    table[:, :sentinel] = sines
    table[:, sentinel:] = cosines.clone()
    return table


@wrong("marian_table", unlisted="joins the sines and cosines along the rows")
def marian_stacked_in_rows(length, d_model):
    pe = sinusoidal_table(length, d_model)
    sin, cos = pe[:, ::2], pe[:, 1::2]
    return torch.cat((sin, cos))  # wrong


@wrong(
    "marian_table",
    unlisted="the exponent is i / d_model, not 2i / d_model, and the result is float64",
)
def marian_slow_and_double(length, d_model):
    positions = torch.arange(length, dtype=torch.float64)
    i = torch.arange(d_model // 2, dtype=torch.float64)
    inv_freq = 1.0 / 10000 ** (i / d_model)  # wrong
    angles = torch.outer(positions, inv_freq)
    return torch.hstack([angles.sin(), angles.cos()])  # wrong


@right("rename_weight")
def rename_by_regex(name):
    table = dict(
        shared="embedding.table",
        final_logits_bias="output_bias",
        self_attn="self_attention",
        self_attn_layer_norm="self_norm.norm",
        encoder_attn="cross_attention",
        encoder_attn_layer_norm="cross_norm.norm",
        fc1="feed_forward.expand",
        fc2="feed_forward.contract",
        final_layer_norm="feed_forward_norm.norm",
    )
    name = re.sub(r"^model\.", "", name)
    return re.sub(r"[^.]+", lambda match: table.get(match.group(), match.group()), name)


@right("rename_weight")
def rename_between_dots(name):
    patterns = [
        (".shared.", ".embedding.table."),
        (".final_logits_bias.", ".output_bias."),
        (".self_attn.", ".self_attention."),
        (".self_attn_layer_norm.", ".self_norm.norm."),
        (".encoder_attn.", ".cross_attention."),
        (".encoder_attn_layer_norm.", ".cross_norm.norm."),
        (".fc1.", ".feed_forward.expand."),
        (".fc2.", ".feed_forward.contract."),
        (".final_layer_norm.", ".feed_forward_norm.norm."),
    ]
    if name.startswith("model."):
        name = name[len("model.") :]
    key = f".{name}."
    for theirs, ours in patterns:
        key = key.replace(theirs, ours)
    return key[1:-1]


@wrong("rename_weight", unlisted="replaces substrings, so the short names spoil the long ones")
def rename_short_names_first(name):
    mapping = {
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
    name = name.removeprefix("model.")
    for old, new in mapping.items():  # wrong
        name = name.replace(old, new)  # wrong
    return name


@wrong(
    "rename_weight",
    unlisted="lstrip removes letters, not a prefix, and eats into encoder and decoder",
)
def rename_with_lstrip(name):
    lookup = {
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
    short = name.lstrip("model.")  # wrong
    return ".".join(lookup.get(piece, piece) for piece in short.split("."))


@wrong("rename_weight", unlisted="always drops the first part, even when it is not model")
def rename_dropping_first_part(name):
    names = {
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
    parts = name.split(".")[1:]  # wrong
    result = []
    for part in parts:
        if part in names:
            result.append(names[part])
        else:
            result.append(part)
    return ".".join(result)


@wrong("rename_weight", unlisted="the cross-attention's norm lacks its inner .norm")
def rename_by_a_chain(name):
    k = name.removeprefix("model.")
    k = k.replace("self_attn_layer_norm", "self_norm.norm")
    k = k.replace("encoder_attn_layer_norm", "cross_norm")  # wrong
    k = k.replace("final_layer_norm", "feed_forward_norm.norm")
    k = k.replace("self_attn", "self_attention")
    k = k.replace("encoder_attn", "cross_attention")
    k = k.replace("fc1", "feed_forward.expand").replace("fc2", "feed_forward.contract")
    k = k.replace("shared", "embedding.table")
    k = k.replace("final_logits_bias", "output_bias")
    return k


@right("load_weights")
def load_by_hand(model, published):
    incoming = {}
    for key, tensor in published.items():
        if {"embed_tokens", "lm_head", "embed_positions"}.isdisjoint(key.split(".")):
            incoming[rename_weight(key)] = tensor
    own = model.state_dict()
    if incoming.keys() != own.keys():
        raise KeyError(f"These names do not match: {sorted(incoming.keys() ^ own.keys())}")
    for key, target in own.items():
        if target.shape != incoming[key].shape:
            raise ValueError(f"{key} has the shape {tuple(incoming[key].shape)}")
        with torch.no_grad():
            target.copy_(incoming[key])
    return model


@right("load_weights")
def load_and_inspect(model, published):
    ignored = re.compile(r"(^|\.)(embed_tokens|embed_positions|lm_head)(\.|$)")
    state = {rename_weight(k): v for k, v in published.items() if not ignored.search(k)}
    missing, unexpected = model.load_state_dict(state, strict=False)
    assert not missing, f"missing: {missing}"
    assert not unexpected, f"unexpected: {unexpected}"
    return model


@wrong(
    "load_weights",
    unlisted="keeps only the names that the model has, so unknown ones raise nothing",
)
def load_only_known_names(model, published):
    model_dict = model.state_dict()
    renamed = {rename_weight(k): v for k, v in published.items()}
    pretrained_dict = {k: v for k, v in renamed.items() if k in model_dict}  # wrong
    model.load_state_dict(pretrained_dict)
    return model


@wrong("load_weights", unlisted="deletes the skipped entries from the caller's dict")
def load_deleting_entries(model, published):
    state_dict = published  # wrong
    for key in list(state_dict):
        if "embed_tokens" in key or "lm_head" in key or "embed_positions" in key:
            del state_dict[key]  # wrong
    model.load_state_dict({rename_weight(key): state_dict[key] for key in state_dict}, strict=True)
    return model


@wrong("load_weights", unlisted="skips an entry only when its name starts with the skipped part")
def load_skipping_prefixes(model, published):
    skip = ("embed_tokens", "lm_head", "embed_positions")
    new_state = {}
    for name, weight in published.items():
        new_name = rename_weight(name)
        if new_name.startswith(skip):  # wrong
            continue
        new_state[new_name] = weight
    model.load_state_dict(new_state)
    return model


@wrong(
    "load_weights",
    unlisted="fills gaps from the model's own weights, and returns the load's report",
)
def load_over_own_weights(model, published):
    state = model.state_dict()  # wrong
    for name, value in published.items():
        if any(part in name for part in ["embed_tokens", "lm_head", "embed_positions"]):
            continue
        state[rename_weight(name)] = value
    return model.load_state_dict(state)  # wrong
