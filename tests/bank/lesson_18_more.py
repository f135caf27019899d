"""Answers to lesson 18: model-written and model-labelled."""

from contextlib import ExitStack
from functools import partial

import torch

from tests.bank.labels import right, wrong


@right("convert_gpt2")
def convert_by_renaming(published, layers):
    renamed = {
        "wte": ["token_embedding", "head"],
        "wpe": ["position_embedding"],
        "ln_f": ["final_norm"],
        "ln_1": ["attention_norm"],
        "ln_2": ["feed_forward_norm"],
        "attn.c_attn": ["attention.q_proj", "attention.k_proj", "attention.v_proj"],
        "attn.c_proj": ["attention.out_proj"],
        "mlp.c_fc": ["feed_forward.expand"],
        "mlp.c_proj": ["feed_forward.contract"],
    }
    state = {}
    for key, tensor in published.items():
        match key.split("."):
            case ["h", number, *middle, kind]:
                targets = renamed[".".join(middle)]
                for target, part in zip(targets, tensor.t().chunk(len(targets))):
                    state[f"blocks.{number}.{target}.{kind}"] = part
            case [layer, kind]:
                state.update({f"{target}.{kind}": tensor for target in renamed[layer]})
    return state


@right("convert_gpt2")
def convert_with_two_helpers(published, layers):
    out = {}

    def norm(mine, theirs):
        out[mine + ".weight"] = published[theirs + ".weight"].clone()
        out[mine + ".bias"] = published[theirs + ".bias"].clone()

    def linear(mine, theirs, columns=slice(None)):
        out[mine + ".weight"] = (
            published[theirs + ".weight"][:, columns].transpose(0, 1).contiguous()
        )
        out[mine + ".bias"] = published[theirs + ".bias"][columns].clone()

    d = published["wte.weight"].shape[1]
    out["token_embedding.weight"] = published["wte.weight"].clone()
    out["position_embedding.weight"] = published["wpe.weight"].clone()
    for i in range(layers):
        b, h = f"blocks.{i}.", f"h.{i}."
        norm(b + "attention_norm", h + "ln_1")
        linear(b + "attention.q_proj", h + "attn.c_attn", slice(0, d))
        linear(b + "attention.k_proj", h + "attn.c_attn", slice(d, 2 * d))
        linear(b + "attention.v_proj", h + "attn.c_attn", slice(2 * d, 3 * d))
        linear(b + "attention.out_proj", h + "attn.c_proj")
        norm(b + "feed_forward_norm", h + "ln_2")
        linear(b + "feed_forward.expand", h + "mlp.c_fc")
        linear(b + "feed_forward.contract", h + "mlp.c_proj")
    norm("final_norm", "ln_f")
    out["head.weight"] = out["token_embedding.weight"]
    return out


@wrong(
    "convert_gpt2", unlisted="cuts the fused matrix into q, k and v, but does not transpose them"
)
def convert_qkv_as_cut(published, layers):
    new = {
        "token_embedding.weight": published["wte.weight"],
        "head.weight": published["wte.weight"],
        "position_embedding.weight": published["wpe.weight"],
    }
    for kind in ("weight", "bias"):
        new[f"final_norm.{kind}"] = published[f"ln_f.{kind}"]
        for n in range(layers):
            q, k, v = published[f"h.{n}.attn.c_attn.{kind}"].chunk(3, dim=-1)  # wrong
            new[f"blocks.{n}.attention.q_proj.{kind}"] = q
            new[f"blocks.{n}.attention.k_proj.{kind}"] = k
            new[f"blocks.{n}.attention.v_proj.{kind}"] = v
            for old, name in [
                ("ln_1", "attention_norm"),
                ("ln_2", "feed_forward_norm"),
                ("attn.c_proj", "attention.out_proj"),
                ("mlp.c_fc", "feed_forward.expand"),
                ("mlp.c_proj", "feed_forward.contract"),
            ]:
                new[f"blocks.{n}.{name}.{kind}"] = published[f"h.{n}.{old}.{kind}"].t()
    return new


@wrong(
    "convert_gpt2", unlisted="reads one digit of the block's number, so blocks from 10 go astray"
)
def convert_one_digit(published, layers):
    outer = {"wte": "token_embedding", "wpe": "position_embedding", "ln_f": "final_norm"}
    inner = {
        "ln_1": "attention_norm",
        "ln_2": "feed_forward_norm",
        "attn.c_proj": "attention.out_proj",
        "mlp.c_fc": "feed_forward.expand",
        "mlp.c_proj": "feed_forward.contract",
    }
    result = {"head.weight": published["wte.weight"]}
    for name, value in published.items():
        stem, kind = name.rsplit(".", 1)
        if stem in outer:
            result[f"{outer[stem]}.{kind}"] = value
            continue
        prefix = "blocks." + name[2]  # wrong
        layer = stem.split(".", 2)[2]
        if value.dim() == 2:
            value = value.T
        if layer == "attn.c_attn":
            for letter, part in zip("qkv", value.chunk(3)):
                result[f"{prefix}.attention.{letter}_proj.{kind}"] = part
        else:
            result[f"{prefix}.{inner[layer]}.{kind}"] = value
    return result


@wrong("convert_gpt2", unlisted="lists the token table once, so head.weight is missing")
def convert_without_head(published, layers):
    swaps = [
        ("wte", "token_embedding"),
        ("wpe", "position_embedding"),
        ("ln_f", "final_norm"),
        ("h.", "blocks."),
        ("ln_1", "attention_norm"),
        ("ln_2", "feed_forward_norm"),
        ("attn.c_proj", "attention.out_proj"),
        ("mlp.c_fc", "feed_forward.expand"),
        ("mlp.c_proj", "feed_forward.contract"),
    ]
    state = {}
    for key, w in published.items():
        if ".c_" in key and key.endswith("weight"):
            w = w.T
        for old, new in swaps:
            key = key.replace(old, new)
        if "c_attn" in key:
            for proj, piece in zip(["q_proj", "k_proj", "v_proj"], w.split(len(w) // 3)):
                state[key.replace("attn.c_attn", "attention." + proj)] = piece
        else:
            state[key] = w
    return state  # wrong


@wrong("convert_gpt2", unlisted="pops the tensors out of the caller's dict")
def convert_by_popping(published, layers):
    sd = {}
    sd["token_embedding.weight"] = sd["head.weight"] = published.pop("wte.weight")  # wrong
    sd["position_embedding.weight"] = published.pop("wpe.weight")  # wrong
    table = {"ln_f": ["final_norm"]}
    for i in range(layers):
        table[f"h.{i}.ln_1"] = [f"blocks.{i}.attention_norm"]
        table[f"h.{i}.attn.c_attn"] = [f"blocks.{i}.attention.{c}_proj" for c in "qkv"]
        table[f"h.{i}.attn.c_proj"] = [f"blocks.{i}.attention.out_proj"]
        table[f"h.{i}.ln_2"] = [f"blocks.{i}.feed_forward_norm"]
        table[f"h.{i}.mlp.c_fc"] = [f"blocks.{i}.feed_forward.expand"]
        table[f"h.{i}.mlp.c_proj"] = [f"blocks.{i}.feed_forward.contract"]
    for key, tensor in published.items():
        source, kind = key.rsplit(".", 1)
        for target, part in zip(table[source], tensor.chunk(len(table[source]), dim=-1)):
            sd[f"{target}.{kind}"] = part.t()
    return sd


@right("first_difference")
def difference_with_exit_stack(model, other, ids, names, tolerance=1e-4):
    def trace(net):
        seen = {}

        def keep(name, module, args, output):
            seen[name] = (output[0] if isinstance(output, tuple) else output).clone()

        with ExitStack() as stack, torch.no_grad():
            for name in names:
                stack.enter_context(
                    net.get_submodule(name).register_forward_hook(partial(keep, name))
                )
            net(ids)
        return seen

    ours, theirs = trace(model), trace(other)
    return next(
        (n for n in ours if not torch.allclose(ours[n], theirs[n], rtol=0, atol=tolerance)), None
    )


@right("first_difference")
def difference_with_recorders(model, other, ids, names, tolerance=1e-4):
    class Recorder:
        def __init__(self, name, log):
            self.name = name
            self.log = log

        def __call__(self, layer, inputs, output):
            if isinstance(output, tuple):
                output = output[0]
            self.log.append((self.name, output.detach().clone()))

    logs = []
    for network in [model, other]:
        log, handles = [], []
        try:
            for name in names:
                layer = network.get_submodule(name)
                handles.append(layer.register_forward_hook(Recorder(name, log)))
            network(ids)
        finally:
            while handles:
                handles.pop().remove()
        logs.append(log)
    second = dict(logs[1])
    for name, a in logs[0]:
        b = second[name]
        if a.isnan().any() or b.isnan().any():
            return name
        if ((a - b).abs() > tolerance).any():
            return name
    return None


@wrong(
    "first_difference", unlisted="detach does not copy, so later in-place changes reach the record"
)
def difference_detached_only(model, other, ids, names, tolerance=1e-4):
    def run(m):
        outputs, hooks = {}, []

        def make_hook(name):
            def hook(module, inp, out):
                out = out[0] if isinstance(out, tuple) else out
                outputs[name] = out.detach()  # wrong

            return hook

        try:
            for name in names:
                hooks.append(m.get_submodule(name).register_forward_hook(make_hook(name)))
            m(ids)
        finally:
            for h in hooks:
                h.remove()
        return outputs

    a, b = run(model), run(other)
    for name in a:
        if not ((a[name] - b[name]).abs() <= tolerance).all():
            return name
    return None


@wrong(
    "first_difference", unlisted="allclose keeps its default rtol, so large numbers get more room"
)
def difference_with_default_rtol(model, other, ids, names, tolerance=1e-4):
    def save(store, name, module, inputs, output):
        store[name] = (output[0] if isinstance(output, tuple) else output).detach().clone()

    left, right_side = {}, {}
    for net, store in ((model, left), (other, right_side)):
        with ExitStack() as stack:
            for name in names:
                handle = net.get_submodule(name).register_forward_hook(partial(save, store, name))
                stack.callback(handle.remove)
            net(ids)
    for name, value in left.items():
        if not torch.allclose(value, right_side[name], atol=tolerance):  # wrong
            return name
    return None


@wrong(
    "first_difference", unlisted="orders layers as named_modules does, so a block beats its parts"
)
def difference_in_module_order(model, other, ids, names, tolerance=1e-4):
    saved = {}
    handles = []
    try:
        for side, net in enumerate([model, other]):
            for name in names:

                def hook(layer, inputs, output, key=(side, name)):
                    first = output[0] if isinstance(output, tuple) else output
                    saved[key] = first.detach().clone()

                handles.append(net.get_submodule(name).register_forward_hook(hook))
        model(ids)
        other(ids)
    finally:
        for handle in handles:
            handle.remove()
    ordered = [name for name, _ in model.named_modules() if name in names]  # wrong
    for name in ordered:
        gap = (saved[0, name] - saved[1, name]).abs().max()
        if gap.isnan() or gap > tolerance:
            return name
    return None


@wrong(
    "first_difference", unlisted="hooks are added before the try, so other's stay if model raises"
)
def difference_cleans_one_at_a_time(model, other, ids, names, tolerance=1e-4):
    def watch(net, record):
        def note(name, _layer, _inputs, out):
            record[name] = torch.clone(out[0] if type(out) is tuple else out)

        return [net.get_submodule(n).register_forward_hook(partial(note, n)) for n in names]

    mine, theirs = {}, {}
    jobs = [(model, watch(model, mine)), (other, watch(other, theirs))]  # wrong
    for net, handles in jobs:
        try:
            with torch.no_grad():
                net(ids)
        finally:
            for handle in handles:  # wrong
                handle.remove()
    bad = [n for n in mine if not (mine[n] - theirs[n]).abs().max() <= tolerance]
    return bad[0] if bad else None
