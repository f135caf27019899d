"""Answers to lesson 19: model-written and model-labelled."""

import math

import torch
import torch.nn.functional as F
from torch import nn

from reference import apply_rope, attention, merge_heads, split_heads
from tests.bank.labels import right, wrong


@right("RMSNorm")
class NormByRsqrt(nn.Module):
    def __init__(self, d_model, eps=1e-5):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(d_model))
        self.variance_epsilon = eps

    def forward(self, x):
        hidden = x.to(torch.promote_types(x.dtype, torch.float32))
        variance = hidden.pow(2).mean(-1, keepdim=True)
        hidden = hidden * torch.rsqrt(variance + self.variance_epsilon)
        return (self.weight * hidden).to(x.dtype)


@right("RMSNorm")
class NormBySumOfSquares(nn.Module):
    def __init__(self, d_model, eps=1e-5):
        super().__init__()
        self.size, self.eps = d_model, eps
        self.register_parameter("weight", nn.Parameter(torch.full((d_model,), 1.0)))

    def forward(self, x):
        is_half = x.dtype in (torch.float16, torch.bfloat16)
        wide = x.float() if is_half else x
        total = torch.einsum("...d,...d->...", wide, wide)
        rms = (total / self.size + self.eps) ** 0.5
        unit = (wide / rms.unsqueeze(-1)).type_as(x)
        return unit * self.weight.type_as(x)


@wrong("RMSNorm", unlisted="converts to float32 only after squaring, so float16 still overflows")
class NormWidenedLate(nn.Module):
    def __init__(self, d_model, eps=1e-5):
        super().__init__()
        self.eps = eps
        self.weight = nn.Parameter(torch.ones(d_model))

    def forward(self, x):
        squares = (x**2).float()  # wrong
        rms = torch.sqrt(squares.mean(dim=-1, keepdim=True) + self.eps)
        return (x / rms * self.weight).to(x.dtype)


@wrong("RMSNorm", unlisted="adds eps after the square root, not under it")
class NormEpsOutside(nn.Module):
    def __init__(self, d_model, eps=1e-5):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(d_model))
        self.eps = eps

    def forward(self, x):
        x32 = x.float()
        rms = x32.square().mean(-1, keepdim=True).sqrt()
        normed = x32 / (rms + self.eps)  # wrong
        return (normed * self.weight).to(x.dtype)


@wrong("RMSNorm", unlisted="overwrites x with its float32 copy, so the cast back does nothing")
class NormForgetsItsDtype(nn.Module):
    def __init__(self, d_model, eps=1e-5):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(d_model))
        self.eps = eps

    def forward(self, x):
        x = x.to(torch.float32)  # wrong
        scale = torch.rsqrt(torch.mean(x * x, dim=2, keepdim=True) + self.eps)
        out = x * scale * self.weight
        return out.to(x.dtype)  # wrong


@wrong("RMSNorm", unlisted="uses the variance, which subtracts the mean, for the mean square")
class NormByVariance(nn.Module):
    def __init__(self, d_model, eps=1e-5):
        super().__init__()
        self.eps = eps
        self.weight = nn.Parameter(torch.ones(d_model))

    def forward(self, x):
        h = x.float()
        var = h.var(dim=-1, keepdim=True, unbiased=False)  # wrong
        h = h / torch.sqrt(var + self.eps)
        return (h * self.weight).type_as(x)


@right("apply_rope")
def rope_by_complex_numbers(x, positions, base=10_000.0):
    work = torch.float64 if x.dtype == torch.float64 else torch.float32
    half = x.size(-1) // 2
    speeds = base ** (-torch.arange(half, device=x.device, dtype=work) / half)
    angles = torch.einsum("bt,i->bti", positions.to(work), speeds).unsqueeze(1)
    arrows = torch.complex(x[..., :half].to(work), x[..., half:].to(work))
    turned = arrows * torch.polar(torch.ones_like(angles), angles)
    return torch.cat((turned.real, turned.imag), dim=-1).to(x.dtype)


@right("apply_rope")
def rope_pair_by_pair(x, positions, base=10_000.0):
    d_head = x.shape[3]
    pos = positions[:, None, :].to(torch.promote_types(x.dtype, torch.float32))
    out = torch.empty_like(x)
    for i in range(d_head // 2):
        j = i + d_head // 2
        theta = pos * math.pow(base, -2 * i / d_head)
        a, b = x[:, :, :, i], x[:, :, :, j]
        out[:, :, :, i] = a * theta.cos() - b * theta.sin()
        out[:, :, :, j] = a * theta.sin() + b * theta.cos()
    return out


@wrong("apply_rope", unlisted="the angles have no head axis, so their batch lines up with heads")
def rope_without_head_axis(x, positions, base=10_000.0):
    d = x.shape[-1]
    inv_freq = 1.0 / base ** (torch.arange(0, d, 2, device=x.device).float() / d)
    theta = positions.unsqueeze(-1).float() * inv_freq  # wrong
    a, b = x.float().chunk(2, dim=-1)
    cos, sin = theta.cos(), theta.sin()
    return torch.cat([a * cos - b * sin, a * sin + b * cos], -1).to(x.dtype)


@wrong("apply_rope", unlisted="makes the speeds in x's dtype, and widens them only once rounded")
def rope_rounded_speeds(x, positions, base=10_000.0):
    dim = x.size(-1)
    speeds = base ** (-torch.arange(0, dim, 2, device=x.device, dtype=x.dtype) / dim)  # wrong
    angles = positions[:, None, :, None].float() * speeds.float()
    angles = torch.cat((angles, angles), dim=-1)
    rotated = torch.cat((-x[..., dim // 2 :], x[..., : dim // 2]), dim=-1)
    return (x * angles.cos() + rotated * angles.sin()).to(x.dtype)


@wrong("apply_rope", unlisted="a is a view, so the second half is made from the turned first half")
def rope_overwritten_half(x, positions, base=10_000.0):
    half = x.size(-1) // 2
    i = torch.arange(half, device=x.device, dtype=torch.float32)
    theta = positions[:, None, :, None] * base ** (-i / half)
    out = x.clone()
    a, b = out[..., :half], out[..., half:]  # wrong
    out[..., :half] = a * torch.cos(theta) - b * torch.sin(theta)
    out[..., half:] = a * torch.sin(theta) + b * torch.cos(theta)  # wrong
    return out


@wrong("apply_rope", unlisted="counts i in twos and doubles it too, so the speeds fall too fast")
def rope_doubled_twice(x, positions, base=10_000.0):
    batch, heads, time, d_head = x.shape
    i = torch.arange(0, d_head, 2, dtype=torch.float32, device=x.device)
    speed = torch.exp(-2 * i / d_head * math.log(base))  # wrong
    theta = positions.reshape(-1, 1, time, 1) * speed
    first, second = x.split(d_head // 2, dim=3)
    new_first = first * theta.cos() - second * theta.sin()
    new_second = second * theta.cos() + first * theta.sin()
    return torch.cat([new_first, new_second], dim=3).type_as(x)


@right("SwiGLU")
class GateWithModule(nn.Module):
    def __init__(self, d_model, d_ff):
        super().__init__()
        self.act_fn = nn.SiLU()
        self.up_proj = nn.Linear(d_model, d_ff, bias=False)
        self.down_proj = nn.Linear(d_ff, d_model, bias=False)
        self.gate_proj = nn.Linear(d_model, d_ff, bias=False)

    def forward(self, x):
        return self.down_proj(self.up_proj(x) * self.act_fn(self.gate_proj(x)))


@right("SwiGLU")
class GateInOneProduct(nn.Module):
    def __init__(self, d_model, d_ff):
        super().__init__()
        for name in ("gate_proj", "up_proj"):
            self.add_module(name, nn.Linear(d_model, d_ff, False))
        self.down_proj = nn.Linear(d_ff, d_model, False)

    def forward(self, x):
        both = torch.cat([self.gate_proj.weight, self.up_proj.weight])
        z, value = (x @ both.T).chunk(2, dim=-1)
        hidden = z * torch.sigmoid(z) * value
        return self.down_proj(hidden)


@wrong("SwiGLU", unlisted="gates with the sigmoid alone, without multiplying it by z")
class GateBySigmoid(nn.Module):
    def __init__(self, d_model, d_ff):
        super().__init__()
        self.gate_proj = nn.Linear(d_model, d_ff, bias=False)
        self.up_proj = nn.Linear(d_model, d_ff, bias=False)
        self.down_proj = nn.Linear(d_ff, d_model, bias=False)

    def forward(self, x):
        gate = self.gate_proj(x).sigmoid()  # wrong
        value = self.up_proj(x)
        return self.down_proj(gate * value)


@wrong("SwiGLU", unlisted="a misplaced bracket applies SiLU to the product, not to the gate")
class GateAfterProduct(nn.Module):
    def __init__(self, d_model, d_ff):
        super().__init__()
        self.gate_proj = nn.Linear(d_model, d_ff, bias=False)
        self.up_proj = nn.Linear(d_model, d_ff, bias=False)
        self.down_proj = nn.Linear(d_ff, d_model, bias=False)

    def forward(self, x):
        hidden = F.silu(self.gate_proj(x) * self.up_proj(x))  # wrong
        return self.down_proj(hidden)


@wrong("SwiGLU", unlisted="shrinks d_ff to two thirds, although it is already the hidden width")
class GateShrunkAgain(nn.Module):
    def __init__(self, d_model, d_ff):
        super().__init__()
        hidden = int(2 * d_ff / 3)  # wrong
        self.gate_proj = nn.Linear(d_model, hidden, bias=False)
        self.up_proj = nn.Linear(d_model, hidden, bias=False)
        self.down_proj = nn.Linear(hidden, d_model, bias=False)

    def forward(self, x):
        return self.down_proj(F.silu(self.gate_proj(x)) * self.up_proj(x))


@wrong("SwiGLU", unlisted="a chained assignment makes gate_proj and up_proj the same layer")
class GateSharedLayer(nn.Module):
    def __init__(self, d_model, d_ff):
        super().__init__()
        self.gate_proj = self.up_proj = nn.Linear(d_model, d_ff, bias=False)  # wrong
        self.down_proj = nn.Linear(d_ff, d_model, bias=False)

    def forward(self, x):
        g = nn.functional.silu(self.gate_proj(x))
        u = self.up_proj(x)
        return self.down_proj(g * u)


@right("GroupedAttention")
class GroupsByIndex(nn.Module):
    def __init__(self, d_model, heads, kv_heads, base=10_000.0):
        super().__init__()
        if d_model % (2 * heads):
            raise ValueError(f"{heads} heads cannot each take an even number of {d_model} columns")
        if heads % kv_heads:
            raise ValueError(f"{heads} query heads cannot form {kv_heads} equal groups")
        self.heads, self.kv_heads, self.base = heads, kv_heads, base
        self.group = heads // kv_heads
        self.q_proj = nn.Linear(d_model, d_model, bias=False)
        self.k_proj = nn.Linear(d_model, d_model // self.group, bias=False)
        self.v_proj = nn.Linear(d_model, d_model // self.group, bias=False)
        self.out_proj = nn.Linear(d_model, d_model, bias=False)

    def forward(self, x, positions, mask, cache=None):
        q = apply_rope(split_heads(self.q_proj(x), self.heads), positions, self.base)
        k = apply_rope(split_heads(self.k_proj(x), self.kv_heads), positions, self.base)
        v = split_heads(self.v_proj(x), self.kv_heads)
        if cache is not None:
            k, v = cache.extend(k, v)
        owner = [head // self.group for head in range(self.heads)]
        mixed, weights = attention(q, k[:, owner], v[:, owner], mask)
        return self.out_proj(merge_heads(mixed)), weights


@right("GroupedAttention")
class GroupsByBroadcasting(nn.Module):
    def __init__(self, d_model, heads, kv_heads, base=10_000.0):
        super().__init__()
        if d_model % (2 * heads):
            raise ValueError(f"{heads} heads cannot each take an even number of {d_model} columns")
        if heads % kv_heads:
            raise ValueError(f"{heads} query heads cannot form {kv_heads} equal groups")
        self.heads, self.kv_heads, self.base = heads, kv_heads, base
        self.d_head = d_model // heads
        self.q_proj = nn.Linear(d_model, heads * self.d_head, bias=False)
        self.k_proj = nn.Linear(d_model, kv_heads * self.d_head, bias=False)
        self.v_proj = nn.Linear(d_model, kv_heads * self.d_head, bias=False)
        self.out_proj = nn.Linear(heads * self.d_head, d_model, bias=False)

    def forward(self, x, positions, mask, cache=None):
        B, T, C = x.shape
        q, k, v = (
            layer(x).view(B, T, -1, self.d_head).transpose(1, 2)
            for layer in (self.q_proj, self.k_proj, self.v_proj)
        )
        q = apply_rope(q, positions, base=self.base)
        k = apply_rope(k, positions, base=self.base)
        if cache is not None:
            k, v = cache.extend(k, v)
        groups = (self.kv_heads, self.heads // self.kv_heads)
        mask = mask.expand(B, self.heads, T, k.size(2)).unflatten(1, groups)
        y, att = attention(q.unflatten(1, groups), k.unsqueeze(2), v.unsqueeze(2), mask)
        y = y.flatten(1, 2).transpose(1, 2).reshape(B, T, C)
        return self.out_proj(y), att.flatten(1, 2)


@wrong("GroupedAttention", unlisted="does not pass the module's base, so RoPE always uses 10,000")
class GroupsDefaultBase(nn.Module):
    def __init__(self, d_model, heads, kv_heads, base=10_000.0):
        super().__init__()
        if d_model % (2 * heads):
            raise ValueError(f"{heads} heads cannot each take an even number of {d_model} columns")
        if heads % kv_heads:
            raise ValueError(f"{heads} query heads cannot form {kv_heads} equal groups")
        self.heads, self.kv_heads, self.base = heads, kv_heads, base
        self.group = heads // kv_heads
        self.q_proj = nn.Linear(d_model, d_model, bias=False)
        self.k_proj = nn.Linear(d_model, d_model // self.group, bias=False)
        self.v_proj = nn.Linear(d_model, d_model // self.group, bias=False)
        self.out_proj = nn.Linear(d_model, d_model, bias=False)

    def forward(self, x, positions, mask, cache=None):
        query = split_heads(self.q_proj(x), self.heads)
        key = split_heads(self.k_proj(x), self.kv_heads)
        value = split_heads(self.v_proj(x), self.kv_heads)
        query, key = apply_rope(query, positions), apply_rope(key, positions)  # wrong
        if cache is not None:
            key, value = cache.extend(key, value)
        key = key.repeat_interleave(self.group, dim=1)
        value = value.repeat_interleave(self.group, dim=1)
        out, weights = attention(query, key, value, mask)
        return self.out_proj(merge_heads(out)), weights


@wrong("GroupedAttention", unlisted="expands on an axis before the heads, which tiles them")
class GroupsExpandedInFront(nn.Module):
    def __init__(self, d_model, heads, kv_heads, base=10_000.0):
        super().__init__()
        if d_model % (2 * heads):
            raise ValueError(f"{heads} heads cannot each take an even number of {d_model} columns")
        if heads % kv_heads:
            raise ValueError(f"{heads} query heads cannot form {kv_heads} equal groups")
        self.heads, self.kv_heads, self.base = heads, kv_heads, base
        self.d_head = d_model // heads
        self.q_proj = nn.Linear(d_model, heads * self.d_head, bias=False)
        self.k_proj = nn.Linear(d_model, kv_heads * self.d_head, bias=False)
        self.v_proj = nn.Linear(d_model, kv_heads * self.d_head, bias=False)
        self.out_proj = nn.Linear(heads * self.d_head, d_model, bias=False)

    def forward(self, x, positions, mask, cache=None):
        q = apply_rope(split_heads(self.q_proj(x), self.heads), positions, self.base)
        k = apply_rope(split_heads(self.k_proj(x), self.kv_heads), positions, self.base)
        v = split_heads(self.v_proj(x), self.kv_heads)
        if cache is not None:
            k, v = cache.extend(k, v)
        out, weights = attention(q, self.repeat_kv(k), self.repeat_kv(v), mask)
        return self.out_proj(merge_heads(out)), weights

    def repeat_kv(self, t):
        batch, n_kv, length, d_head = t.shape
        t = t[:, None].expand(batch, self.heads // n_kv, n_kv, length, d_head)  # wrong
        return t.reshape(batch, self.heads, length, d_head)


@wrong("GroupedAttention", unlisted="ignores what extend returns, so it reads only the new keys")
class GroupsCacheUnread(nn.Module):
    def __init__(self, d_model, heads, kv_heads, base=10_000.0):
        super().__init__()
        if d_model % (2 * heads):
            raise ValueError(f"{heads} heads cannot each take an even number of {d_model} columns")
        if heads % kv_heads:
            raise ValueError(f"{heads} query heads cannot form {kv_heads} equal groups")
        self.heads, self.kv_heads, self.base = heads, kv_heads, base
        self.group = heads // kv_heads
        self.q_proj = nn.Linear(d_model, d_model, bias=False)
        self.k_proj = nn.Linear(d_model, d_model // self.group, bias=False)
        self.v_proj = nn.Linear(d_model, d_model // self.group, bias=False)
        self.out_proj = nn.Linear(d_model, d_model, bias=False)

    def forward(self, x, positions, mask, cache=None):
        queries = split_heads(self.q_proj(x), self.heads)
        keys = split_heads(self.k_proj(x), self.kv_heads)
        values = split_heads(self.v_proj(x), self.kv_heads)
        queries = apply_rope(queries, positions, self.base)
        keys = apply_rope(keys, positions, self.base)
        if cache is not None:
            cache.extend(keys, values)  # wrong
        keys, values = (torch.repeat_interleave(t, self.group, 1) for t in (keys, values))
        heads, weights = attention(queries, keys, values, mask)
        return self.out_proj(merge_heads(heads)), weights


@wrong("GroupedAttention", unlisted="rotates before splitting, as if all heads were one wide head")
class GroupsRotatedWhole(nn.Module):
    def __init__(self, d_model, heads, kv_heads, base=10_000.0):
        super().__init__()
        if d_model % (2 * heads):
            raise ValueError(f"{heads} heads cannot each take an even number of {d_model} columns")
        if heads % kv_heads:
            raise ValueError(f"{heads} query heads cannot form {kv_heads} equal groups")
        self.heads, self.kv_heads, self.base = heads, kv_heads, base
        self.d_head = d_model // heads
        self.q_proj = nn.Linear(d_model, heads * self.d_head, bias=False)
        self.k_proj = nn.Linear(d_model, kv_heads * self.d_head, bias=False)
        self.v_proj = nn.Linear(d_model, kv_heads * self.d_head, bias=False)
        self.out_proj = nn.Linear(heads * self.d_head, d_model, bias=False)

    def forward(self, x, positions, mask, cache=None):
        q = apply_rope(self.q_proj(x).unsqueeze(1), positions, self.base).squeeze(1)  # wrong
        k = apply_rope(self.k_proj(x).unsqueeze(1), positions, self.base).squeeze(1)  # wrong
        q, k = split_heads(q, self.heads), split_heads(k, self.kv_heads)
        v = split_heads(self.v_proj(x), self.kv_heads)
        if cache is not None:
            k, v = cache.extend(k, v)
        n = self.heads // self.kv_heads
        y, w = attention(q, k.repeat_interleave(n, 1), v.repeat_interleave(n, 1), mask)
        return self.out_proj(merge_heads(y)), w
