"""Answers to lesson 19: model-written and model-labelled."""

import math

import torch
import torch.nn.functional as F
from torch import nn

from reference import apply_rope, attention, merge_heads, split_heads
from tests.bank.labels import right, wrong


@right("RMSNorm")
class RMSNormPromoted(nn.Module):
    def __init__(self, d_model, eps=1e-5):
        super().__init__()
        self.variance_epsilon = eps
        self.weight = nn.Parameter(torch.ones(d_model))

    def forward(self, x):
        h = x.to(torch.promote_types(x.dtype, torch.float32))
        h = h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + self.variance_epsilon)
        return (self.weight * h).type_as(x)


@right("RMSNorm")
class RMSNormBySum(nn.Module):
    def __init__(self, d_model, eps=1e-5):
        super().__init__()
        self.d_model, self.eps = d_model, eps
        self.register_parameter("weight", nn.Parameter(torch.full((d_model,), 1.0)))

    def forward(self, x):
        original = x.dtype
        if original in (torch.float16, torch.bfloat16):
            x = x.float()
        sum_of_squares = torch.sum(x * x, dim=-1)
        rms = torch.sqrt(sum_of_squares / self.d_model + self.eps)
        scaled = x / rms.unsqueeze(-1) * self.weight
        return scaled.to(original)


@wrong("RMSNorm", unlisted="converts to float32 after squaring, when the overflow has happened")
class RMSNormLateFloat(nn.Module):
    def __init__(self, d_model, eps=1e-5):
        super().__init__()
        self.eps = eps
        self.weight = nn.Parameter(torch.ones(d_model))

    def forward(self, x):
        mean_square = x.square().float().mean(dim=-1, keepdim=True)  # wrong
        return (x / (mean_square + self.eps).sqrt() * self.weight).to(x.dtype)


@wrong("RMSNorm", unlisted="x is overwritten, so the cast back keeps float32")
class RMSNormLostDtype(nn.Module):
    def __init__(self, d_model, eps=1e-5):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(d_model))
        self.eps = eps

    def forward(self, x):
        x = x.float()  # wrong
        out = x * torch.rsqrt((x**2).mean(-1, keepdim=True) + self.eps)
        return (out * self.weight).to(x.dtype)  # wrong


@wrong("RMSNorm", unlisted="uses the variance, which subtracts the mean")
class RMSNormByVariance(nn.Module):
    def __init__(self, d_model, eps=1e-5):
        super().__init__()
        self.eps = eps
        self.weight = nn.Parameter(torch.ones(d_model))

    def forward(self, x):
        wide = x if x.dtype == torch.float64 else x.float()
        variance = wide.var(dim=-1, keepdim=True, unbiased=False)  # wrong
        return self.weight * (wide / torch.sqrt(variance + self.eps)).to(x.dtype)


@wrong("RMSNorm", unlisted="adds eps after the root")
class RMSNormEpsOutside(nn.Module):
    def __init__(self, d_model, eps=1e-5):
        super().__init__()
        self.eps = eps
        self.weight = nn.Parameter(torch.ones(d_model))

    def forward(self, x):
        x32 = x.to(torch.float32)
        rms = x32.norm(2, dim=-1, keepdim=True) / math.sqrt(x.size(-1))
        normed = x32 / (rms + self.eps)  # wrong
        return (normed * self.weight).to(x.dtype)


@right("apply_rope")
def rope_by_complex_numbers(x, positions, base=10_000.0):
    work = torch.float64 if x.dtype == torch.float64 else torch.float32
    d = x.shape[-1]
    z = torch.complex(*x.to(work).chunk(2, dim=-1))
    speeds = torch.tensor(
        [base ** (-2 * i / d) for i in range(d // 2)], dtype=work, device=x.device
    )
    theta = torch.einsum("bt,i->bti", positions.to(speeds), speeds).unsqueeze(1)
    z = z * torch.polar(torch.ones_like(theta), theta)
    return torch.cat((z.real, z.imag), -1).to(x.dtype)


@right("apply_rope")
def rope_by_rotate_half(x, positions, base=10_000.0):
    def rotate_half(t):
        half = t.size(-1) // 2
        return torch.cat([-t[..., half:], t[..., :half]], dim=-1)

    dim = x.size(-1)
    dtype = torch.promote_types(x.dtype, torch.float32)
    inv_freq = 1.0 / (base ** (torch.arange(0, dim, 2, device=x.device, dtype=dtype) / dim))
    freqs = positions[:, None, :, None].to(dtype) * inv_freq
    emb = torch.cat([freqs, freqs], dim=-1)
    return (x * emb.cos() + rotate_half(x) * emb.sin()).type_as(x)


@wrong("apply_rope", unlisted="the second half is made from the first half after that has turned")
def rope_reuses_turned_half(x, positions, base=10_000.0):
    d = x.size(-1)
    speed = base ** (-torch.arange(0, d, 2, device=x.device).float() / d)
    angle = positions.float()[:, None, :, None] * speed
    a, b = x.chunk(2, -1)
    a = a * angle.cos() - b * angle.sin()
    b = a * angle.sin() + b * angle.cos()  # wrong
    return torch.cat([a, b], -1).to(x.dtype)


@wrong("apply_rope", unlisted="the angles have no heads axis, so the batch lines up with the heads")
def rope_without_heads_axis(x, positions, base=10_000.0):
    half = x.shape[-1] // 2
    freqs = torch.pow(base, -torch.arange(half, dtype=torch.float32, device=x.device) / half)
    theta = positions.unsqueeze(-1) * freqs  # wrong
    cos, sin = theta.cos().to(x.dtype), theta.sin().to(x.dtype)
    x1, x2 = x[..., :half], x[..., half:]
    return torch.cat([x1 * cos - x2 * sin, x1 * sin + x2 * cos], dim=-1)


@wrong("apply_rope", unlisted="doubles the exponent twice: steps by 2, and also multiplies by 2")
def rope_double_exponent(x, positions, base=10_000.0):
    d_head = x.shape[3]
    i = torch.arange(0, d_head, 2, dtype=torch.float32, device=x.device)
    speeds = base ** (-2 * i / d_head)  # wrong
    angles = positions[:, None, :, None] * speeds
    first, second = x.split(d_head // 2, dim=3)
    out = torch.empty_like(x)
    out[..., : d_head // 2] = first * torch.cos(angles) - second * torch.sin(angles)
    out[..., d_head // 2 :] = first * torch.sin(angles) + second * torch.cos(angles)
    return out


@wrong("apply_rope", unlisted="makes the speeds in x's dtype, and widens them only afterwards")
def rope_rounded_speeds(x, positions, base=10_000.0):
    d = x.size(-1)
    pair = torch.arange(d // 2, device=x.device, dtype=x.dtype)  # wrong
    speeds = (base ** (-2 * pair / d)).float()  # wrong
    theta = (positions.float().unsqueeze(-1) * speeds).unsqueeze(1)
    c, s = theta.cos(), theta.sin()
    a, b = x.float().chunk(2, dim=-1)
    return torch.cat((a * c - b * s, a * s + b * c), dim=-1).to(x.dtype)


@right("SwiGLU")
class SwiGLUBySigmoid(nn.Module):
    def __init__(self, d_model, d_ff):
        super().__init__()
        self.up_proj = nn.Linear(in_features=d_model, out_features=d_ff, bias=False)
        self.gate_proj = nn.Linear(in_features=d_model, out_features=d_ff, bias=False)
        self.down_proj = nn.Linear(in_features=d_ff, out_features=d_model, bias=False)

    def forward(self, x):
        z = self.gate_proj(x)
        gate = z * torch.sigmoid(z)
        value = self.up_proj(x)
        hidden = value * gate
        return self.down_proj(hidden)


@right("SwiGLU")
class SwiGLUWithActModule(nn.Module):
    def __init__(self, d_model, d_ff):
        super().__init__()
        shapes = {"gate": (d_model, d_ff), "up": (d_model, d_ff), "down": (d_ff, d_model)}
        for name, shape in shapes.items():
            self.add_module(f"{name}_proj", nn.Linear(*shape, bias=False))
        self.act_fn = nn.SiLU()

    def forward(self, x):
        return self.down_proj(self.act_fn(self.gate_proj(x)).mul(self.up_proj(x)))


@wrong("SwiGLU", unlisted="a misplaced bracket applies SiLU to the product")
class SwiGLUOfProduct(nn.Module):
    def __init__(self, d_model, d_ff):
        super().__init__()
        self.gate_proj = nn.Linear(d_model, d_ff, bias=False)
        self.up_proj = nn.Linear(d_model, d_ff, bias=False)
        self.down_proj = nn.Linear(d_ff, d_model, bias=False)

    def forward(self, x):
        return self.down_proj(F.silu(self.gate_proj(x) * self.up_proj(x)))  # wrong


@wrong("SwiGLU", unlisted="shrinks d_ff to two thirds again")
class SwiGLUShrunk(nn.Module):
    def __init__(self, d_model, d_ff):
        super().__init__()
        hidden = int(2 * d_ff / 3)  # wrong
        self.gate_proj = nn.Linear(d_model, hidden, bias=False)
        self.up_proj = nn.Linear(d_model, hidden, bias=False)
        self.down_proj = nn.Linear(hidden, d_model, bias=False)

    def forward(self, x):
        gate = F.silu(self.gate_proj(x))
        return self.down_proj(gate * self.up_proj(x))


@wrong("SwiGLU", unlisted="the gate and the up projection are one layer under two names")
class SwiGLUSharedLayer(nn.Module):
    def __init__(self, d_model, d_ff):
        super().__init__()
        self.gate_proj = self.up_proj = nn.Linear(d_model, d_ff, bias=False)  # wrong
        self.down_proj = nn.Linear(d_ff, d_model, bias=False)

    def forward(self, x):
        g, u = self.gate_proj(x), self.up_proj(x)
        return self.down_proj(nn.functional.silu(g) * u)


@wrong("SwiGLU", unlisted="multiplies SiLU by its input once more")
class SwiGLUExtraFactor(nn.Module):
    def __init__(self, d_model, d_ff):
        super().__init__()
        self.gate_proj = nn.Linear(d_model, d_ff, bias=False)
        self.up_proj = nn.Linear(d_model, d_ff, bias=False)
        self.down_proj = nn.Linear(d_ff, d_model, bias=False)

    def forward(self, x):
        z = self.gate_proj(x)
        swish = z * F.silu(z)  # wrong
        return self.down_proj(swish * self.up_proj(x))


@right("GroupedAttention")
class GroupedByIndexing(nn.Module):
    def __init__(self, d_model, heads, kv_heads, base=10_000.0):
        super().__init__()
        if d_model % (2 * heads):
            raise ValueError(f"{heads} heads cannot each take an even number of {d_model} columns")
        if heads % kv_heads:
            raise ValueError(f"{heads} query heads cannot form {kv_heads} equal groups")
        self.heads, self.kv_heads, self.base = heads, kv_heads, base
        d_kv = d_model // heads * kv_heads
        self.q_proj, self.k_proj, self.v_proj, self.out_proj = (
            nn.Linear(d_model, width, bias=False) for width in (d_model, d_kv, d_kv, d_model)
        )

    def forward(self, x, positions, mask, cache=None):
        query = apply_rope(split_heads(self.q_proj(x), self.heads), positions, base=self.base)
        key = apply_rope(split_heads(self.k_proj(x), self.kv_heads), positions, base=self.base)
        value = split_heads(self.v_proj(x), self.kv_heads)
        if cache is not None:
            key, value = cache.extend(key, value)
        owner = [h * self.kv_heads // self.heads for h in range(self.heads)]
        mixed, weights = attention(query, key[:, owner], value[:, owner], mask)
        return self.out_proj(merge_heads(mixed)), weights


@right("GroupedAttention")
class GroupedByExpanding(nn.Module):
    def __init__(self, d_model, heads, kv_heads, base=10_000.0):
        super().__init__()
        if d_model % (2 * heads):
            raise ValueError(f"{heads} heads cannot each take an even number of {d_model} columns")
        if heads % kv_heads:
            raise ValueError(f"{heads} query heads cannot form {kv_heads} equal groups")
        self.heads, self.kv_heads, self.base = heads, kv_heads, base
        self.head_dim = d_model // heads
        self.q_proj = nn.Linear(d_model, heads * self.head_dim, bias=False)
        self.k_proj = nn.Linear(d_model, kv_heads * self.head_dim, bias=False)
        self.v_proj = nn.Linear(d_model, kv_heads * self.head_dim, bias=False)
        self.out_proj = nn.Linear(heads * self.head_dim, d_model, bias=False)

    def repeat_kv(self, t):
        b, n, length, d = t.shape
        return t.unsqueeze(2).expand(b, n, self.heads // n, length, d).flatten(1, 2)

    def forward(self, x, positions, mask, cache=None):
        B, T, C = x.shape
        q = self.q_proj(x).view(B, T, -1, self.head_dim).transpose(1, 2)
        k = self.k_proj(x).view(B, T, -1, self.head_dim).transpose(1, 2)
        v = self.v_proj(x).view(B, T, -1, self.head_dim).transpose(1, 2)
        q = apply_rope(q, positions, self.base)
        k = apply_rope(k, positions, self.base)
        if cache is not None:
            k, v = cache.extend(k, v)
        y, att = attention(q, self.repeat_kv(k), self.repeat_kv(v), mask)
        y = y.transpose(1, 2).contiguous().view(B, T, C)
        return self.out_proj(y), att


@wrong(
    "GroupedAttention", unlisted="throws away what cache.extend returns, so sees only the new keys"
)
class GroupedDropsPast(nn.Module):
    def __init__(self, d_model, heads, kv_heads, base=10_000.0):
        super().__init__()
        self.heads, self.kv_heads, self.base = heads, kv_heads, base
        narrow = kv_heads * (d_model // heads)
        self.q_proj = nn.Linear(d_model, d_model, bias=False)
        self.k_proj = nn.Linear(d_model, narrow, bias=False)
        self.v_proj = nn.Linear(d_model, narrow, bias=False)
        self.out_proj = nn.Linear(d_model, d_model, bias=False)

    def forward(self, x, positions, mask, cache=None):
        q = apply_rope(split_heads(self.q_proj(x), self.heads), positions, self.base)
        k = apply_rope(split_heads(self.k_proj(x), self.kv_heads), positions, self.base)
        v = split_heads(self.v_proj(x), self.kv_heads)
        if cache is not None:
            cache.extend(k, v)  # wrong
        n = self.heads // self.kv_heads
        out, w = attention(q, k.repeat_interleave(n, 1), v.repeat_interleave(n, 1), mask)
        return self.out_proj(merge_heads(out)), w


@wrong("GroupedAttention", unlisted="repeats each head kv_heads times, not heads // kv_heads")
class GroupedWrongRepeats(nn.Module):
    def __init__(self, d_model, heads, kv_heads, base=10_000.0):
        super().__init__()
        self.heads, self.kv_heads, self.base = heads, kv_heads, base
        d_head = d_model // heads
        self.q_proj = nn.Linear(d_model, d_head * heads, bias=False)
        self.k_proj = nn.Linear(d_model, d_head * kv_heads, bias=False)
        self.v_proj = nn.Linear(d_model, d_head * kv_heads, bias=False)
        self.out_proj = nn.Linear(d_model, d_model, bias=False)

    def forward(self, x, positions, mask, cache=None):
        queries = split_heads(self.q_proj(x), self.heads)
        keys = split_heads(self.k_proj(x), self.kv_heads)
        values = split_heads(self.v_proj(x), self.kv_heads)
        queries, keys = (apply_rope(t, positions, self.base) for t in (queries, keys))
        if cache is not None:
            keys, values = cache.extend(keys, values)
        keys = torch.repeat_interleave(keys, self.kv_heads, dim=1)  # wrong
        values = torch.repeat_interleave(values, self.kv_heads, dim=1)  # wrong
        output, weights = attention(queries, keys, values, mask)
        return self.out_proj(merge_heads(output)), weights


@wrong("GroupedAttention", unlisted="rotates the whole projection before it is split into heads")
class GroupedRotatesUnsplit(nn.Module):
    def __init__(self, d_model, heads, kv_heads, base=10_000.0):
        super().__init__()
        self.heads, self.kv_heads, self.base = heads, kv_heads, base
        self.group = heads // kv_heads
        self.q_proj = nn.Linear(d_model, d_model, bias=False)
        self.k_proj = nn.Linear(d_model, d_model // self.group, bias=False)
        self.v_proj = nn.Linear(d_model, d_model // self.group, bias=False)
        self.out_proj = nn.Linear(d_model, d_model, bias=False)

    def forward(self, x, positions, mask, cache=None):
        q = apply_rope(self.q_proj(x)[:, None], positions, self.base)[:, 0]  # wrong
        k = apply_rope(self.k_proj(x)[:, None], positions, self.base)[:, 0]  # wrong
        q, k = split_heads(q, self.heads), split_heads(k, self.kv_heads)
        v = split_heads(self.v_proj(x), self.kv_heads)
        if cache is not None:
            k, v = cache.extend(k, v)
        k, v = k.repeat_interleave(self.group, dim=1), v.repeat_interleave(self.group, dim=1)
        heads, weights = attention(q, k, v, mask)
        return self.out_proj(merge_heads(heads)), weights


@wrong("GroupedAttention", unlisted="the keys are rotated with the default base")
class GroupedKeyBaseForgotten(nn.Module):
    def __init__(self, d_model, heads, kv_heads, base=10_000.0):
        super().__init__()
        self.heads, self.kv_heads, self.base = heads, kv_heads, base
        kv_dim = d_model * kv_heads // heads
        self.q_proj = nn.Linear(d_model, d_model, bias=False)
        self.k_proj = nn.Linear(d_model, kv_dim, bias=False)
        self.v_proj = nn.Linear(d_model, kv_dim, bias=False)
        self.out_proj = nn.Linear(d_model, d_model, bias=False)

    def forward(self, x, positions, mask, cache=None):
        q = split_heads(self.q_proj(x), self.heads)
        k = split_heads(self.k_proj(x), self.kv_heads)
        v = split_heads(self.v_proj(x), self.kv_heads)
        q = apply_rope(q, positions, self.base)
        k = apply_rope(k, positions)  # wrong
        k, v = (k, v) if cache is None else cache.extend(k, v)
        k, v = [t.repeat_interleave(self.heads // self.kv_heads, dim=1) for t in (k, v)]
        context, probs = attention(q, k, v, mask=mask)
        return self.out_proj(merge_heads(context)), probs
