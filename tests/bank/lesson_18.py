"""Answers to lesson 18: model-written and model-labelled."""

import re
from contextlib import ExitStack
from functools import partial

import torch

from tests.bank.labels import right, wrong

RENAMED = {
    "wte": "token_embedding",
    "wpe": "position_embedding",
    "ln_f": "final_norm",
    "ln_1": "attention_norm",
    "ln_2": "feed_forward_norm",
    "attn.c_attn": "attention.QKV_proj",
    "attn.c_proj": "attention.out_proj",
    "mlp.c_fc": "feed_forward.expand",
    "mlp.c_proj": "feed_forward.contract",
}


def renamed(name):
    for old, new in RENAMED.items():
        name = name.replace(old, new)
    return re.sub(r"^h\.", "blocks.", name)


@right("convert_gpt2")
def convert_by_renaming(published, layers):
    out = {"head.weight": published["wte.weight"].clone()}
    for name, tensor in published.items():
        if ".c_" in name:
            tensor = tensor.t().contiguous()
        if "c_attn" in name:
            for letter, part in zip("qkv", tensor.unflatten(0, (3, -1)), strict=True):
                out[renamed(name).replace("QKV", letter)] = part
        else:
            out[renamed(name)] = tensor
    return out


@right("convert_gpt2")
def convert_by_slices(published, layers):
    d = published["wte.weight"].shape[1]
    out = {renamed(name): x for name, x in published.items() if ".c_" not in name}
    out["head.weight"] = out["token_embedding.weight"]
    for n in range(layers):
        for layer in ("attn.c_proj", "mlp.c_fc", "mlp.c_proj"):
            name = f"h.{n}.{layer}"
            out[renamed(name) + ".weight"] = torch.einsum("io->oi", published[name + ".weight"])
            out[renamed(name) + ".bias"] = published[name + ".bias"]
        for i, letter in enumerate("qkv"):
            third, name = slice(i * d, (i + 1) * d), f"blocks.{n}.attention.{letter}_proj"
            out[name + ".weight"] = published[f"h.{n}.attn.c_attn.weight"][:, third].T
            out[name + ".bias"] = published[f"h.{n}.attn.c_attn.bias"][third]
    return out


@wrong("convert_gpt2", "gpt2-square-not-transposed")
def convert_by_whether_the_shape_fits(published, layers):
    out = {"head.weight": published["wte.weight"]}
    for name, tensor in published.items():
        if ".c_" in name and tensor.shape[0] != tensor.shape[-1]:  # wrong
            tensor = tensor.T
        if "c_attn" in name:
            for letter, part in zip("qkv", tensor.chunk(3), strict=True):
                out[renamed(name).replace("QKV", letter)] = part
        else:
            out[renamed(name)] = tensor
    return out


@wrong("convert_gpt2", "gpt2-qkv-interleaved")
def convert_with_three_as_the_last_axis(published, layers):
    out = {"head.weight": published["wte.weight"]}
    for name, tensor in published.items():
        if "c_attn" in name:
            parts = tensor.unflatten(-1, (-1, 3)).unbind(-1)  # wrong
            for letter, part in zip("qkv", parts, strict=True):
                out[renamed(name).replace("QKV", letter)] = part.t()
        else:
            out[renamed(name)] = tensor.t() if ".c_" in name else tensor
    return out


@wrong("convert_gpt2", "gpt2-table-transposed")
def convert_transposing_everything(published, layers):
    out = {}
    for name, tensor in published.items():
        tensor = tensor.t()  # wrong
        if "c_attn" in name:
            for letter, part in zip("qkv", tensor.chunk(3), strict=True):
                out[renamed(name).replace("QKV", letter)] = part
        else:
            out[renamed(name)] = tensor
    return out | {"head.weight": out["token_embedding.weight"]}


@wrong("convert_gpt2", unlisted="takes h.10 and h.11 for h.1")
def convert_by_prefix(published, layers):
    out = {renamed(name): x for name, x in published.items() if not name.startswith("h.")}
    out["head.weight"] = published["wte.weight"]
    for n in range(layers):
        for name in [name for name in published if name.startswith(f"h.{n}")]:  # wrong
            new = renamed(f"h.{n}." + name.split(".", 2)[2])
            letters = "qkv" if "c_attn" in name else "-"
            for letter, part in zip(letters, published[name].t().chunk(len(letters)), strict=True):
                out[new.replace("QKV", letter)] = part
    return out


def keep(log, name, layer, inputs, output):
    log.append((name, (output[0] if type(output) is tuple else output).detach().clone()))


def log_of(network, ids, names):
    log = []
    with ExitStack() as stack:
        for name, layer in network.named_modules():
            if name in names:
                stack.enter_context(layer.register_forward_hook(partial(keep, log, name)))
        network(ids)
    return log


@right("first_difference")
def difference_by_allclose(model, other, ids, names, tolerance=1e-4):
    pairs = zip(log_of(model, ids, names), log_of(other, ids, names), strict=True)
    differing = (n for (n, a), (_, b) in pairs if not torch.allclose(a, b, rtol=0, atol=tolerance))
    return next(differing, None)


@right("first_difference")
def difference_with_all_hooks_at_once(a, b, tokens, layers, limit=1e-4):
    logs, handles = ([], []), []
    try:
        for network, log in zip((a, b), logs, strict=True):
            for name in layers:
                hook = partial(keep, log, name)
                handles.append(network.get_submodule(name).register_forward_hook(hook))
        with torch.inference_mode():
            b(tokens), a(tokens)
    finally:
        while handles:
            handles.pop().remove()
    for name, x in logs[0]:
        gap = (x - dict(logs[1])[name]).abs().max().item()
        if gap != gap or gap > limit:
            return name


@wrong("first_difference", "difference-misses-nan")
def difference_by_the_largest(model, other, ids, names, tolerance=1e-4):
    theirs = dict(log_of(other, ids, names))
    for name, x in log_of(model, ids, names):
        if (x - theirs[name]).abs().max().item() > tolerance:  # wrong
            return name


@wrong("first_difference", "difference-in-listed-order")
def difference_by_the_list(model, other, ids, names, tolerance=1e-4):
    ours, theirs = dict(log_of(model, ids, names)), dict(log_of(other, ids, names))
    for name in names:  # wrong
        if not torch.allclose(ours[name], theirs[name], rtol=0, atol=tolerance):
            return name


@wrong("first_difference", "difference-relative-tolerance")
def difference_with_the_default_rtol(model, other, ids, names, tolerance=1e-4):
    theirs = dict(log_of(other, ids, names))
    for name, x in log_of(model, ids, names):
        if not torch.isclose(x, theirs[name], atol=tolerance).all():  # wrong
            return name


@wrong("first_difference", "hooks-stay-after-error")
def difference_without_finally(model, other, ids, names, tolerance=1e-4):
    logs = [], []
    for network, log in zip((model, other), logs, strict=True):
        layers = {name: network.get_submodule(name) for name in names}
        handles = [layers[n].register_forward_hook(partial(keep, log, n)) for n in names]
        network(ids)  # wrong
        for handle in handles:
            handle.remove()
    for (name, a), (_, b) in zip(*logs, strict=True):
        if not (a - b).abs().max() <= tolerance:
            return name
