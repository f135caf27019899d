"""Answers to lesson 07's exercises, all model-written and model-labelled."""

import torch
import torch.nn.functional as F
from torch import nn

from reference import AddNorm, FeedForward, LayerNorm, MultiHeadAttention, causal_mask
from tests.bank.labels import right, wrong


@right("LayerNorm")
class NormByRsqrt(nn.Module):
    def __init__(self, d_model, eps=1e-5):
        super().__init__()
        self.epsilon = eps
        self.register_parameter("bias", nn.Parameter(torch.zeros(d_model)))
        self.register_parameter("weight", nn.Parameter(torch.full((d_model,), 1.0)))

    def forward(self, x):
        centred = x - x.mean(-1, keepdim=True)
        inverse = torch.rsqrt(centred.square().mean(-1, keepdim=True) + self.epsilon)
        return torch.addcmul(self.bias, centred * inverse, self.weight)


@right("LayerNorm")
class NormPositionByPosition(NormByRsqrt):
    def forward(self, vectors):
        columns = []
        for column in vectors.unbind(1):
            variance, mean = torch.var_mean(column, dim=-1, unbiased=False, keepdim=True)
            columns.append((column - mean) / (variance + self.epsilon) ** 0.5)
        return self.bias + self.weight * torch.stack(columns, 1)


@wrong("LayerNorm", "norm-unbiased-variance")
class NormWithSampleVariance(NormByRsqrt):
    def forward(self, x):
        variance, mean = torch.var_mean(x, -1, keepdim=True)
        return self.weight * (x - mean) * (variance + self.epsilon).rsqrt() + self.bias


@wrong("LayerNorm", "norm-over-sequence")
class NormDownTheSentence(NormByRsqrt):
    def forward(self, x):
        centred = x - x.mean(1).unsqueeze(1)
        spread = (centred.pow(2).mean(1).unsqueeze(1) + self.epsilon).sqrt()
        return centred / spread * self.weight + self.bias


@wrong("LayerNorm", "norm-over-time-and-features")
class NormOfEachWholeSentence(NormByRsqrt):
    def forward(self, x):
        rows = [(s - s.mean()) / torch.sqrt(s.var(unbiased=False) + self.epsilon) for s in x]
        return torch.stack(rows) * self.weight + self.bias


@wrong("LayerNorm", "norm-scalar-affine")
class NormWithOneGain(NormByRsqrt):
    def __init__(self, d_model, eps=1e-5):
        nn.Module.__init__(self)
        self.epsilon = eps
        self.weight, self.bias = nn.Parameter(torch.ones(1)), nn.Parameter(torch.zeros(1))


@wrong("LayerNorm", "norm-affine-missing")
class NormNeverAppliesItsGain(NormByRsqrt):
    def forward(self, x):
        variance, mean = torch.var_mean(x, -1, correction=0, keepdim=True)
        return (x - mean) / (variance + self.epsilon).sqrt()


@wrong("LayerNorm", "norm-variance-wrong-power")
class NormDividesByVariance(NormByRsqrt):
    def forward(self, x):
        centred = x - x.mean(-1, keepdim=True)
        sigma = (centred * centred).mean(-1, keepdim=True) + self.epsilon
        return self.weight * (centred / sigma) + self.bias


@wrong("LayerNorm", "norm-unbiased-variance", "norm-affine-missing")
class NormAsPlainZScore(NormByRsqrt):
    def forward(self, x):
        return (x - x.mean(-1, True)) / (x.var(-1, keepdim=True) + self.epsilon) ** 0.5


@wrong("LayerNorm", unlisted="adds eps outside the root")
class NormWithEpsOutside(NormByRsqrt):
    def forward(self, x):
        std, mean = torch.std_mean(x, -1, unbiased=False, keepdim=True)
        return self.weight * (x - mean) / (std + self.epsilon) + self.bias


@wrong("LayerNorm", unlisted="uses a banned built-in: group norm with one group")
class NormThroughGroupNorm(NormByRsqrt):
    def forward(self, x):
        rows = x.reshape(-1, x.shape[-1])
        return torch.group_norm(rows, 1, self.weight, self.bias, self.epsilon).view(x.shape)


@right("AddNorm")
class AddNormWithTorchNorm(nn.Module):
    def __init__(self, d_model, dropout):
        super().__init__()
        self.p = dropout
        self.norm = nn.LayerNorm(d_model)

    def drop(self, update):
        return F.dropout(update, p=self.p, training=self.training)

    def forward(self, x, update):
        total = self.drop(update).clone()
        total += x
        return self.norm(total)


@right("AddNorm")
class AddNormWithOwnDropout(nn.Module):
    def __init__(self, width, dropout):
        super().__init__()
        self.norm, self.keep = LayerNorm(width, eps=1e-5), 1 - dropout

    def forward(self, skip, branch):
        if self.training and self.keep < 1:
            kept = torch.rand_like(branch) < self.keep
            branch = branch * kept / (self.keep or 1)
        return self.norm(torch.add(branch, skip))


@wrong("AddNorm", "layer-built-in-forward")
class AddNormWithFreshNorm(nn.Module):
    def __init__(self, d_model, dropout):
        super().__init__()
        self.d_model, self.drop = d_model, nn.Dropout(dropout)

    def forward(self, x, update):
        norm = LayerNorm(self.d_model).to(x)
        return norm(self.drop(update) + x)


@wrong("AddNorm", "residual-from-normalised-input")
class AddNormNormalisesTheSkip(AddNormWithTorchNorm):
    def forward(self, x, update):
        x = self.norm(x)
        return x + self.drop(update)


@wrong("AddNorm", "norm-on-branch-only")
class AddNormNormalisesTheUpdate(AddNormWithTorchNorm):
    def forward(self, x, update):
        update = self.norm(self.drop(update))
        return update + x


@wrong("AddNorm", "dropout-after-add")
class AddNormDropsLast(AddNormWithTorchNorm):
    def forward(self, x, update):
        normed = self.norm(update + x)
        return self.drop(normed)


@wrong("AddNorm", "residual-in-place")
class AddNormAddsIntoTheInput(AddNormWithTorchNorm):
    def forward(self, x, update):
        residual = x
        residual += self.drop(update)
        return self.norm(residual)


@wrong("AddNorm", unlisted="its own dropout does not scale up what it keeps")
class AddNormDropsWithoutScaling(AddNormWithTorchNorm):
    def forward(self, x, update):
        if self.training:
            update = update * (torch.rand_like(update) >= self.p)
        return self.norm(x + update)


@right("FeedForward")
class FeedForwardFunctional(nn.Module):
    def __init__(self, d_model, d_ff, activation=torch.relu):
        super().__init__()
        self.bend = activation
        self.contract = nn.Linear(in_features=d_ff, out_features=d_model, bias=True)
        self.expand = nn.Linear(in_features=d_model, out_features=d_ff, bias=True)

    def forward(self, x):
        wide = self.bend(F.linear(x, self.expand.weight, self.expand.bias))
        return wide @ self.contract.weight.T + self.contract.bias


@right("FeedForward")
class FeedForwardOnFlatRows(FeedForwardFunctional):
    def forward(self, tokens):
        rows = tokens.reshape(-1, tokens.shape[-1])
        for step in (self.expand, self.bend, self.contract):
            rows = step(rows)
        return rows.view(tokens.shape)


@wrong("FeedForward", "ffn-activation-after-second")
class FeedForwardBendsLast(FeedForwardFunctional):
    def forward(self, x):
        x = self.expand(x)
        x = self.contract(x)
        return self.bend(x)


@wrong("FeedForward", "ffn-activation-missing")
class FeedForwardDiscardsTheBend(FeedForwardFunctional):
    def forward(self, x):
        wide = self.expand(x)
        self.bend(wide)
        return self.contract(wide)


@wrong("FeedForward", unlisted="always uses ReLU, whatever activation is given")
class FeedForwardAlwaysRelu(FeedForwardFunctional):
    def forward(self, x):
        return self.contract(self.expand(x).clamp(min=0))


@right("EncoderLayer")
class EncoderLayerWithTable(nn.Module):
    def __init__(self, d_model, heads, d_ff, dropout):
        super().__init__()
        self.feed_forward = FeedForward(d_model, d_ff, activation=F.relu)
        self.self_attention = MultiHeadAttention(d_model=d_model, heads=heads)
        self.self_norm, self.feed_forward_norm = (AddNorm(d_model, dropout) for _ in range(2))

    def forward(self, x, mask):
        steps = [
            (lambda h: self.self_attention(h, h, mask=mask)[0], self.self_norm),
            (self.feed_forward, self.feed_forward_norm),
        ]
        for sublayer, add_norm in steps:
            x = add_norm(x, sublayer(x))
        return x


@right("EncoderLayer")
class EncoderLayerZeroesPadding(EncoderLayerWithTable):
    def forward(self, words, padding):
        mixed = self.self_norm(words, self.self_attention(words, words, padding)[0])
        out = self.feed_forward_norm(mixed, self.feed_forward(mixed))
        return out.masked_fill(padding[:, 0, 0, :, None].isinf(), 0.0)


@wrong("EncoderLayer", "prenorm-query-only")
class EncoderLayerNormalisesQueries(EncoderLayerWithTable):
    def forward(self, x, mask):
        queries = self.self_norm.norm(x)
        h = self.self_norm(x, self.self_attention(queries, x, mask)[0])
        return self.feed_forward_norm(h, self.feed_forward(h))


@wrong("EncoderLayer", "causal-mask-in-encoder")
class EncoderLayerHidesTheFuture(EncoderLayerWithTable):
    def forward(self, x, mask):
        both = mask + causal_mask(x.shape[1], device=x.device, dtype=x.dtype)
        h = self.self_norm(x, self.self_attention(x, x, both)[0])
        return self.feed_forward_norm(h, self.feed_forward(h))


@wrong("EncoderLayer", unlisted="the second skip carries the layer's input")
class EncoderLayerSkipsFromTheStart(EncoderLayerWithTable):
    def forward(self, x, mask):
        h = self.self_norm(x, self.self_attention(x, x, mask)[0])
        return self.feed_forward_norm(x, self.feed_forward(h))


@wrong("EncoderLayer", unlisted="the second AddNorm is made with no dropout")
class EncoderLayerWithOneDropout(EncoderLayerWithTable):
    def __init__(self, d_model, heads, d_ff, dropout):
        super().__init__(d_model, heads, d_ff, dropout)
        self.feed_forward_norm = AddNorm(d_model, 0.0)
