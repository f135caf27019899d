"""Answers to lesson 19, Llama: model-written and model-labelled."""

import math

import torch
from torch import nn
from torch.nn import functional as F

from reference import apply_rope, attention, merge_heads, split_heads
from tests.bank.labels import right, wrong


class Scaled(nn.Module):
    def __init__(self, width, eps=1e-5):
        super().__init__()
        self.epsilon = eps
        self.weight = nn.Parameter(torch.full((width,), 1.0))


@right("RMSNorm")
class NormWithRsqrt(Scaled):
    def forward(self, x):
        h = x.float()
        h = h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + self.epsilon)
        return (self.weight * h).type_as(x)


@right("RMSNorm")
class NormTokenByToken(Scaled):
    def forward(self, x):
        rows = [
            row / (row.dot(row) / len(row) + self.epsilon) ** 0.5
            for row in x.double().flatten(0, 1)
        ]
        return self.weight * torch.stack(rows).view(x.shape).to(x.dtype)


@wrong("RMSNorm", "rms-float16-overflow")
class NormInItsOwnDtype(Scaled):
    def forward(self, x):
        squares = (x * x).sum(-1, keepdim=True) / x.size(-1)  # wrong
        return x * torch.rsqrt(squares + self.epsilon) * self.weight


@wrong("RMSNorm", "rms-float16-overflow")
class NormWidenedTooLate(Scaled):
    def forward(self, x):
        squares = x.pow(2).float().mean(-1, keepdim=True)  # wrong
        return (x / (squares + self.epsilon).sqrt()).to(x.dtype) * self.weight


@wrong("RMSNorm", "norm-eps-outside-root")
class NormFromLength(Scaled):
    def forward(self, x):
        rms = x.float().norm(dim=-1, keepdim=True) / math.sqrt(x.size(-1))
        return self.weight * (x / (rms + self.epsilon)).to(x.dtype)  # wrong


@wrong("RMSNorm", "result-stays-float32")
class NormNeverNarrowed(Scaled):
    def forward(self, x):
        h = x.float()
        return self.weight * h / (h.square().mean(-1, True) + self.epsilon).sqrt()  # wrong


def angles_of(x, positions, base):
    steps = torch.arange(0, x.size(-1), 2, device=x.device).float()
    return positions.unsqueeze(1).unsqueeze(-1) / base ** (steps / x.size(-1))


def turned(x, angles):
    a, b = x.chunk(2, dim=-1)
    angles = torch.cat([angles, angles], dim=-1)
    return (x * angles.cos() + torch.cat([-b, a], dim=-1) * angles.sin()).to(x.dtype)


@right("apply_rope")
def rope_with_complex_numbers(x, positions, base=10_000.0):
    angles = angles_of(x, positions, base)
    z = torch.complex(*x.float().chunk(2, dim=-1)) * torch.polar(torch.ones_like(angles), angles)
    return torch.cat([z.real, z.imag], dim=-1).type_as(x)


@right("apply_rope")
def rope_pair_by_pair(x, positions, base=10_000.0):
    out, half = torch.empty_like(x), x.shape[-1] // 2
    for i in range(half):
        theta = positions[:, None].double() * math.exp(-math.log(base) * i / half)
        out[..., i] = x[..., i] * theta.cos() - x[..., i + half] * theta.sin()
        out[..., i + half] = x[..., i] * theta.sin() + x[..., i + half] * theta.cos()
    return out


@wrong("apply_rope", "rope-pairs-for-halves")
def rope_on_neighbours(x, positions, base=10_000.0):
    angles = angles_of(x, positions, base)
    a, b = x.unflatten(-1, (-1, 2)).unbind(-1)  # wrong
    pairs = [a * angles.cos() - b * angles.sin(), a * angles.sin() + b * angles.cos()]
    return torch.stack(pairs, dim=-1).flatten(-2).to(x.dtype)  # wrong


@wrong("apply_rope", "rope-base-ignored")
def rope_with_the_usual_base(x, positions, base=10_000.0):
    return turned(x, angles_of(x, positions, 10000))  # wrong


@wrong("apply_rope", "rope-half-precision-angles")
def rope_in_the_dtype_of_x(x, positions, base=10_000.0):
    steps = torch.arange(0, x.size(-1), 2, device=x.device, dtype=x.dtype)  # wrong
    speeds = torch.exp(-math.log(base) * steps / x.size(-1))
    return turned(x, torch.einsum("bt,i->bti", positions.to(x), speeds)[:, None])  # wrong


@wrong("apply_rope", "rope-half-precision-angles")
def rope_narrowed_before_the_cosine(x, positions, base=10_000.0):
    return turned(x, angles_of(x, positions, base).to(x.dtype))  # wrong


@wrong("apply_rope", "rope-positions-ignored")
def rope_from_zero(x, positions, base=10_000.0):
    positions = torch.arange(x.size(2), device=x.device)[None]  # wrong
    return turned(x, angles_of(x, positions, base))


class Branches(nn.Module):
    def __init__(self, width, hidden, bias=False):
        super().__init__()
        self.down_proj = nn.Linear(hidden, width, bias)
        self.up_proj, self.gate_proj = (nn.Linear(width, hidden, bias) for _ in range(2))


@right("SwiGLU")
class GateWrittenOut(Branches):
    def forward(self, x):
        z = self.gate_proj(x)
        return self.down_proj(self.up_proj(x) * z / (1 + torch.exp(-z)))


@right("SwiGLU")
class GateInOneProduct(Branches):
    def forward(self, x):
        both = x @ torch.cat([self.gate_proj.weight, self.up_proj.weight]).T
        gate, up = both.chunk(2, dim=-1)
        return F.linear(nn.SiLU()(gate) * up, self.down_proj.weight)


@wrong("SwiGLU", "swiglu-silu-of-product")
class GateWithLateBracket(Branches):
    def forward(self, x):
        return self.down_proj(F.silu(self.gate_proj(x) * self.up_proj(x)))  # wrong


@wrong("SwiGLU", "swiglu-branches-swapped")
class GateOnTheOtherBranch(Branches):
    def forward(self, x):
        return self.down_proj(self.gate_proj(x) * F.silu(self.up_proj(x)))  # wrong


@wrong("SwiGLU", "swiglu-sigmoid-for-silu")
class GateOfSigmoid(Branches):
    def forward(self, x):
        return self.down_proj(self.gate_proj(x).sigmoid() * self.up_proj(x))  # wrong


@wrong("SwiGLU", "linear-bias-present")
class GateWithBiases(GateWrittenOut):
    def __init__(self, d_model, d_ff):
        super().__init__(d_model, d_ff, True)  # wrong


class Projections(nn.Module):
    def __init__(self, d_model, heads, kv_heads, base=10_000.0):
        super().__init__()
        self.h, self.g, self.theta = heads, kv_heads, base
        narrow = d_model * kv_heads // heads
        for name, width in dict(q=d_model, k=narrow, v=narrow, out=d_model).items():
            setattr(self, f"{name}_proj", nn.Linear(d_model, width, bias=False))

    def split(self, x):
        q = split_heads(self.q_proj(x), self.h)
        return q, split_heads(self.k_proj(x), self.g), split_heads(self.v_proj(x), self.g)

    def prepared(self, x, positions, cache):
        q, k, v = self.split(x)
        q, k = (apply_rope(t, positions, self.theta) for t in (q, k))
        return (q, k, v) if cache is None else (q, *cache.extend(k, v))

    def spread(self, t):
        return t[:, [head * self.g // self.h for head in range(self.h)]]

    def finish(self, q, k, v, mask):
        mixed, weights = attention(q, k, v, mask)
        return self.out_proj(merge_heads(mixed)), weights


@right("GroupedAttention")
class GroupsByIndexing(Projections):
    def forward(self, x, positions, mask, cache=None):
        q, k, v = self.prepared(x, positions, cache)
        return self.finish(q, self.spread(k), self.spread(v), mask)


@right("GroupedAttention")
class GroupsWithoutCopies(Projections):
    def forward(self, x, positions, mask, cache=None):
        q, k, v = self.prepared(x, positions, cache)
        scores = torch.einsum("bgrqd,bgkd->bgrqk", q.unflatten(1, (self.g, -1)), k)
        weights = (scores.flatten(1, 2) / q.size(-1) ** 0.5 + mask).softmax(-1)
        mixed = torch.einsum("bgrqk,bgkd->bqgrd", weights.unflatten(1, (self.g, -1)), v)
        return self.out_proj(mixed.flatten(2)), weights


@wrong("GroupedAttention", "gqa-heads-tiled")
class GroupsByConcatenation(Projections):
    def forward(self, x, positions, mask, cache=None):
        q, k, v = self.prepared(x, positions, cache)
        k, v = (torch.cat([t] * (self.h // self.g), dim=1) for t in (k, v))  # wrong
        return self.finish(q, k, v, mask)


@wrong("GroupedAttention", "gqa-wrong-axis")
class GroupsAlongTime(Projections):
    def forward(self, x, positions, mask, cache=None):
        q, k, v = self.prepared(x, positions, cache)
        k, v = (torch.repeat_interleave(t, self.h // self.g, dim=2) for t in (k, v))  # wrong
        return self.finish(q, k, v, mask)


@wrong("GroupedAttention", "gqa-cache-holds-copies")
class GroupsSpreadBeforeTheCache(Projections):
    def forward(self, x, positions, mask, cache=None):
        q, k, v = self.prepared(x, positions, None)
        k, v = self.spread(k), self.spread(v)  # wrong
        if cache is not None:
            k, v = cache.extend(k, v)  # wrong
        return self.finish(q, k, v, mask)


@wrong("GroupedAttention", "gqa-values-rotated")
class GroupsWithAllThreeTurned(Projections):
    def forward(self, x, positions, mask, cache=None):
        q, k, v = (apply_rope(t, positions, self.theta) for t in self.split(x))  # wrong
        if cache is not None:
            k, v = cache.extend(k, v)
        return self.finish(q, self.spread(k), self.spread(v), mask)
