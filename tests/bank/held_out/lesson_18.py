"""Answers to lesson 18: model-written and model-labelled."""

from contextlib import ExitStack
from functools import partial

import torch

from tests.bank.labels import right, wrong


@right("convert_gpt2")
def convert_by_parsing_names(published, layers):
    top = {
        "wte": ["token_embedding", "head"],
        "wpe": ["position_embedding"],
        "ln_f": ["final_norm"],
    }
    inner = {
        "ln_1": ["attention_norm"],
        "ln_2": ["feed_forward_norm"],
        "attn.c_attn": ["attention.q_proj", "attention.k_proj", "attention.v_proj"],
        "attn.c_proj": ["attention.out_proj"],
        "mlp.c_fc": ["feed_forward.expand"],
        "mlp.c_proj": ["feed_forward.contract"],
    }
    state = {}
    for key, tensor in published.items():
        layer, kind = key.rsplit(".", 1)
        if layer in top:
            state.update({f"{name}.{kind}": tensor for name in top[layer]})
            continue
        _, number, part = layer.split(".", 2)
        for name, piece in zip(inner[part], tensor.t().chunk(len(inner[part]))):
            state[f"blocks.{number}.{name}.{kind}"] = piece
    return state


@right("convert_gpt2")
def convert_line_by_line(published, layers):
    new = {}

    def put(name, weight, bias):
        new[name + ".weight"] = weight.clone().contiguous()
        new[name + ".bias"] = bias.clone()

    new["token_embedding.weight"] = published["wte.weight"].clone()
    new["head.weight"] = new["token_embedding.weight"]
    new["position_embedding.weight"] = published["wpe.weight"].clone()
    put("final_norm", published["ln_f.weight"], published["ln_f.bias"])
    d = published["wte.weight"].shape[1]
    for n in range(layers):
        h, b = f"h.{n}.", f"blocks.{n}."
        put(b + "attention_norm", published[h + "ln_1.weight"], published[h + "ln_1.bias"])
        put(b + "feed_forward_norm", published[h + "ln_2.weight"], published[h + "ln_2.bias"])
        w, bias = published[h + "attn.c_attn.weight"], published[h + "attn.c_attn.bias"]
        put(b + "attention.q_proj", w[:, :d].T, bias[:d])
        put(b + "attention.k_proj", w[:, d : 2 * d].T, bias[d : 2 * d])
        put(b + "attention.v_proj", w[:, 2 * d :].T, bias[2 * d :])
        put(
            b + "attention.out_proj",
            published[h + "attn.c_proj.weight"].T,
            published[h + "attn.c_proj.bias"],
        )
        put(
            b + "feed_forward.expand",
            published[h + "mlp.c_fc.weight"].T,
            published[h + "mlp.c_fc.bias"],
        )
        put(
            b + "feed_forward.contract",
            published[h + "mlp.c_proj.weight"].T,
            published[h + "mlp.c_proj.bias"],
        )
    return new


@wrong("convert_gpt2", unlisted="reads one digit of the block's number, so fails from block 10")
def convert_one_digit(published, layers):
    names = {
        "ln_1": "attention_norm",
        "ln_2": "feed_forward_norm",
        "attn.c_proj": "attention.out_proj",
        "mlp.c_fc": "feed_forward.expand",
        "mlp.c_proj": "feed_forward.contract",
    }
    out = {
        "token_embedding.weight": published["wte.weight"],
        "head.weight": published["wte.weight"],
        "position_embedding.weight": published["wpe.weight"],
        "final_norm.weight": published["ln_f.weight"],
        "final_norm.bias": published["ln_f.bias"],
    }
    for key, value in published.items():
        if not key.startswith("h."):
            continue
        n = key[2]  # wrong
        *middle, kind = key.split(".")[2:]
        layer = ".".join(middle)
        value = value.T if value.ndim == 2 else value
        if layer == "attn.c_attn":
            for letter, part in zip("qkv", value.chunk(3)):
                out[f"blocks.{n}.attention.{letter}_proj.{kind}"] = part
        else:
            out[f"blocks.{n}.{names[layer]}.{kind}"] = value
    return out


@wrong("convert_gpt2", unlisted="cuts the fused matrix, but does not transpose its square pieces")
def convert_qkv_untransposed(published, layers):
    sd = {"position_embedding.weight": published["wpe.weight"]}
    sd["token_embedding.weight"] = sd["head.weight"] = published["wte.weight"]
    plain = [
        ("ln_1", "attention_norm"),
        ("attn.c_proj", "attention.out_proj"),
        ("ln_2", "feed_forward_norm"),
        ("mlp.c_fc", "feed_forward.expand"),
        ("mlp.c_proj", "feed_forward.contract"),
    ]
    for kind in ("weight", "bias"):
        sd[f"final_norm.{kind}"] = published[f"ln_f.{kind}"]
        for i in range(layers):
            for theirs, mine in plain:
                sd[f"blocks.{i}.{mine}.{kind}"] = published[f"h.{i}.{theirs}.{kind}"].t()
            thirds = published[f"h.{i}.attn.c_attn.{kind}"].chunk(3, dim=-1)
            for proj, third in zip(["q_proj", "k_proj", "v_proj"], thirds):
                sd[f"blocks.{i}.attention.{proj}.{kind}"] = third  # wrong
    return sd


@wrong("convert_gpt2", unlisted="pops the tensors out of the caller's dict")
def convert_by_popping(published, layers):
    take = published.pop  # wrong
    table = take("wte.weight")
    result = {"token_embedding.weight": table, "head.weight": table}
    result["position_embedding.weight"] = take("wpe.weight")
    moves = {"ln_f": "final_norm"}
    for n in range(layers):
        moves[f"h.{n}.ln_1"] = f"blocks.{n}.attention_norm"
        moves[f"h.{n}.ln_2"] = f"blocks.{n}.feed_forward_norm"
        moves[f"h.{n}.attn.c_proj"] = f"blocks.{n}.attention.out_proj"
        moves[f"h.{n}.mlp.c_fc"] = f"blocks.{n}.feed_forward.expand"
        moves[f"h.{n}.mlp.c_proj"] = f"blocks.{n}.feed_forward.contract"
        weights = take(f"h.{n}.attn.c_attn.weight").T.chunk(3)
        biases = take(f"h.{n}.attn.c_attn.bias").chunk(3)
        for letter, w, b in zip("qkv", weights, biases):
            result[f"blocks.{n}.attention.{letter}_proj.weight"] = w
            result[f"blocks.{n}.attention.{letter}_proj.bias"] = b
    for old, new in moves.items():
        result[new + ".weight"] = take(old + ".weight").t()
        result[new + ".bias"] = take(old + ".bias")
    return result


@wrong("convert_gpt2", unlisted="renames each tensor once, so the tied head is left out")
def convert_without_head(published, layers):
    swaps = [
        ("h.", "blocks."),
        ("wte", "token_embedding"),
        ("wpe", "position_embedding"),
        ("ln_f", "final_norm"),
        ("ln_1", "attention_norm"),
        ("ln_2", "feed_forward_norm"),
        ("attn.c_proj", "attention.out_proj"),
        ("mlp.c_fc", "feed_forward.expand"),
        ("mlp.c_proj", "feed_forward.contract"),
    ]
    converted = {}
    for name, tensor in published.items():
        if ".c_" in name and name.endswith("weight"):
            tensor = tensor.transpose(0, 1)
        for old, new in swaps:
            name = name.replace(old, new)
        if "c_attn" in name:
            for p, part in zip("qkv", torch.chunk(tensor, 3, dim=0)):
                converted[name.replace("attn.c_attn", f"attention.{p}_proj")] = part
        else:
            converted[name] = tensor
    return converted  # wrong


@right("first_difference")
def difference_with_exit_stack(model, other, ids, names, tolerance=1e-4):
    def keep(store, name, module, args, output):
        store[name] = (output[0] if isinstance(output, tuple) else output).detach().clone()

    def trace(net):
        store = {}
        with ExitStack() as stack, torch.no_grad():
            for name in names:
                stack.enter_context(
                    net.get_submodule(name).register_forward_hook(partial(keep, store, name))
                )
            net(ids)
        return store

    a, b = trace(model), trace(other)
    return next((n for n in a if not torch.allclose(a[n], b[n], rtol=0, atol=tolerance)), None)


@right("first_difference")
def difference_with_recorder(model, other, ids, names, tolerance=1e-4):
    class Recorder:
        def __init__(self, name, log):
            self.name = name
            self.log = log

        def __call__(self, layer, inputs, output):
            if isinstance(output, tuple):
                output = output[0]
            self.log.append((self.name, output.detach().clone()))

    logs = []
    for net in [model, other]:
        log = []
        handles = []
        try:
            for name in names:
                layer = net.get_submodule(name)
                handles.append(layer.register_forward_hook(Recorder(name, log)))
            net(ids)
        finally:
            while handles:
                handles.pop().remove()
        logs.append(log)
    expected = dict(logs[1])
    for name, mine in logs[0]:
        theirs = expected[name]
        if mine.isnan().any() or theirs.isnan().any():
            return name
        if ((mine - theirs).abs() > tolerance).any():
            return name
    return None


@wrong(
    "first_difference", unlisted="the hook reads the loop's last name, so all outputs share one key"
)
def difference_late_binding(model, other, ids, names, tolerance=1e-4):
    def run(net):
        outputs, handles = {}, []
        try:
            for name in names:

                def hook(layer, inputs, output):
                    value = output[0] if isinstance(output, tuple) else output
                    outputs[name] = value.detach().clone()  # wrong

                handles.append(net.get_submodule(name).register_forward_hook(hook))
            net(ids)
        finally:
            for handle in handles:
                handle.remove()
        return outputs

    first, second = run(model), run(other)
    for key in first:
        if not ((first[key] - second[key]).abs() <= tolerance).all():
            return key
    return None


@wrong(
    "first_difference", unlisted="detach shares memory, so later in-place changes reach the record"
)
def difference_detached_only(model, other, ids, names, tolerance=1e-4):
    seen = ({}, {})
    hooks = []

    def saver(where, name):
        def hook(_module, _args, out):
            if isinstance(out, tuple):
                out = out[0]
            where[name] = out.detach().cpu()  # wrong

        return hook

    try:
        for net, where in zip((model, other), seen):
            for name in names:
                hooks.append(net.get_submodule(name).register_forward_hook(saver(where, name)))
        with torch.no_grad():
            model(ids)
            other(ids)
    finally:
        for h in hooks:
            h.remove()
    for name, out in seen[0].items():
        if not torch.isclose(out, seen[1][name], rtol=0.0, atol=tolerance).all():
            return name
    return None


@wrong(
    "first_difference", unlisted="no abs, so it misses outputs where only the other model is larger"
)
def difference_signed(model, other, ids, names, tolerance=1e-4):
    def collect(net):
        found = {}

        def save(name, layer, inputs, output):
            found[name] = (output[0] if type(output) is tuple else output).clone()

        handles = [net.get_submodule(n).register_forward_hook(partial(save, n)) for n in names]
        try:
            with torch.no_grad():
                net(ids)
        finally:
            for handle in handles:
                handle.remove()
        return found

    ours, theirs = collect(model), collect(other)
    for name in ours:
        gap = (ours[name] - theirs[name]).max()  # wrong
        if torch.isnan(gap) or gap > tolerance:
            return name
    return None


@wrong(
    "first_difference",
    unlisted="takes the order of named_modules, where a block precedes its parts",
)
def difference_in_module_order(model, other, ids, names, tolerance=1e-4):
    records = []
    for net in (model, other):
        record = {}
        with ExitStack() as stack:
            for name in names:

                def hook(module, inputs, output, name=name, record=record):
                    tensor = output[0] if isinstance(output, tuple) else output
                    record[name] = tensor.detach().clone()

                stack.callback(net.get_submodule(name).register_forward_hook(hook).remove)
            net(ids)
        records.append(record)
    order = [name for name, _ in model.named_modules() if name in names]  # wrong
    for name in order:
        if not (records[0][name] - records[1][name]).abs().max() <= tolerance:
            return name
    return None
