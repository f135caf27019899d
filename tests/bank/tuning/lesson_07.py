"""Answers to lesson 07, add, norm and feed-forward: model-written and model-labelled."""

import torch
from torch import nn
from torch.nn import functional as F

from reference import AddNorm, FeedForward, LayerNorm, MultiHeadAttention, causal_mask
from tests.bank.labels import right, wrong


class Affine(nn.Module):
    def __init__(self, features, eps=1e-5):
        super().__init__()
        self.bias = nn.Parameter(torch.full((features,), 0.0))
        self.weight = nn.Parameter(torch.full((features,), 1.0))
        self.epsilon = eps

    def standardise(self, x, axes):
        centred = x - x.mean(axes, keepdim=True)
        return centred * (centred.square().mean(axes, keepdim=True) + self.epsilon).rsqrt()


@right("LayerNorm")
class NormInWiderFloats(Affine):
    def forward(self, x):
        wide = x.to(torch.promote_types(x.dtype, torch.float32))
        return torch.addcmul(self.bias, self.standardise(wide, -1).type_as(x), self.weight)


@right("LayerNorm")
class NormVectorByVector(Affine):
    def forward(self, vectors):
        rows = []
        for row in vectors.reshape(-1, len(self.weight)):
            variance, mean = torch.var_mean(row, unbiased=False)
            rows.append(self.bias + self.weight * (row - mean) / (variance + self.epsilon) ** 0.5)
        return torch.stack(rows).reshape(vectors.shape)


@wrong("LayerNorm", "norm-unbiased-variance")
class NormWithDefaultVariance(Affine):
    def forward(self, x):
        variance, mean = torch.var_mean(x, -1, keepdim=True)
        return self.weight * (x - mean) * (variance + self.epsilon).rsqrt() + self.bias


@wrong("LayerNorm", "norm-over-sequence")
class NormAlongTime(Affine):
    def forward(self, x):
        return self.bias + self.weight * self.standardise(x, 1)


@wrong("LayerNorm", "norm-over-time-and-features")
class NormOfWholeSentence(Affine):
    def forward(self, x):
        return self.bias + self.weight * self.standardise(x.flatten(1), -1).reshape(x.shape)


@wrong("LayerNorm", "norm-scalar-affine")
class NormWithOneGain(Affine):
    def __init__(self, d_model, eps=1e-5):
        super().__init__(1, eps)

    def forward(self, x):
        return self.bias + self.weight * self.standardise(x, -1)


@wrong("LayerNorm", "norm-affine-missing")
class NormNeverScaled(Affine):
    def forward(self, x):
        return self.standardise(x, -1)


@wrong("LayerNorm", "norm-variance-wrong-power")
class NormWithoutTheRoot(Affine):
    def forward(self, x):
        centred = x - x.mean(-1, True)
        return self.weight * centred / (centred.pow(2).mean(-1, True) + self.epsilon) + self.bias


@wrong("LayerNorm", "norm-unbiased-variance", "norm-affine-missing")
class NormWithTwoSlips(Affine):
    def forward(self, x):
        return (x - x.mean(-1, True)) / (x.var(-1, keepdim=True) + self.epsilon).sqrt()


@wrong("LayerNorm", unlisted="adds eps outside the root")
class NormWithEpsOutside(Affine):
    def forward(self, x):
        spread, mean = torch.std_mean(x, -1, correction=0, keepdim=True)
        return self.weight * (x - mean) / (spread + self.epsilon) + self.bias


@wrong("LayerNorm", unlisted="uses the built-in group norm")
class NormByGroupNorm(Affine):
    def forward(self, x):
        rows = x.reshape(-1, x.size(-1))
        return F.group_norm(rows, 1, self.weight, self.bias, self.epsilon).reshape(x.shape)


class Skip(nn.Module):
    def __init__(self, width, p):
        super().__init__()
        self.drop = nn.Dropout(p=p)
        self.norm = nn.LayerNorm(width)


@right("AddNorm")
class SkipAddedToACopy(Skip):
    def forward(self, residual, branch):
        total = self.drop(branch).clone()
        total += residual
        return self.norm(total)


@right("AddNorm")
class SkipWithFunctionalDropout(nn.Module):
    def __init__(self, d_model, dropout):
        super().__init__()
        self.norm, self.rate = LayerNorm(d_model=d_model, eps=1e-5), dropout

    def forward(self, x, update):
        assert x.shape == update.shape
        if self.training:
            update = update * F.dropout(torch.ones_like(update), self.rate)
        return self.norm.forward(torch.add(update, x))


@wrong("AddNorm", "layer-built-in-forward")
class SkipWithAFreshNorm(nn.Module):
    def __init__(self, d_model, dropout):
        super().__init__()
        self.width, self.drop = d_model, nn.Dropout(dropout)

    def forward(self, x, update):
        return nn.LayerNorm(self.width, device=x.device, dtype=x.dtype)(x + self.drop(update))


@wrong("AddNorm", "residual-from-normalised-input")
class SkipCarriesTheNorm(Skip):
    def forward(self, x, update):
        x = self.norm(x)
        return self.drop(update) + x


@wrong("AddNorm", "norm-on-branch-only")
class SkipAfterTheNorm(Skip):
    def forward(self, x, update):
        branch = self.drop(self.norm(update))
        return branch + x


@wrong("AddNorm", "dropout-after-add")
class SkipDroppedToo(Skip):
    def forward(self, x, update):
        total = update + x
        return self.drop(self.norm(total))


@wrong("AddNorm", "residual-in-place")
class SkipIntoTheInput(Skip):
    def forward(self, x, update):
        return self.norm(x.add_(self.drop(update)))


@wrong("AddNorm", unlisted="ignores the dropout rate, and always uses 0.1")
class SkipWithFixedRate(Skip):
    def forward(self, x, update):
        return self.norm(x + F.dropout(update, 0.1, self.training))


@wrong("AddNorm", unlisted="no gradient flows along the skip")
class SkipDetached(Skip):
    def forward(self, x, update):
        return self.norm(x.data + self.drop(update))


class TwoMaps(nn.Module):
    def __init__(self, width, hidden, activation=torch.relu):
        super().__init__()
        self.contract = nn.Linear(in_features=hidden, out_features=width)
        self.expand = nn.Linear(in_features=width, out_features=hidden)
        self.bend = activation


@right("FeedForward")
class FeedForwardByMatrices(TwoMaps):
    def forward(self, x):
        hidden = self.bend(torch.einsum("...d,fd->...f", x, self.expand.weight) + self.expand.bias)
        return F.linear(hidden, self.contract.weight, self.contract.bias)


@right("FeedForward")
class FeedForwardOnFlatRows(TwoMaps):
    def forward(self, vectors):
        rows = vectors.reshape(-1, vectors.shape[-1])
        for step in (self.expand, self.bend, self.contract):
            rows = step(rows)
        return rows.reshape(vectors.shape)


@wrong("FeedForward", "ffn-activation-after-second")
class FeedForwardBentLast(TwoMaps):
    def forward(self, x):
        for step in (self.expand, self.contract, self.bend):
            x = step(x)
        return x


@wrong("FeedForward", "ffn-activation-missing")
class FeedForwardDiscardsActivation(TwoMaps):
    def forward(self, x):
        hidden = self.expand(x)
        self.bend(hidden)
        return self.contract(hidden)


@wrong("FeedForward", unlisted="always uses ReLU, whatever the activation")
class FeedForwardAlwaysRelu(TwoMaps):
    def forward(self, x):
        return self.contract(self.expand(x).relu())


@wrong("FeedForward", unlisted="adds a skip of its own")
class FeedForwardWithASkip(TwoMaps):
    def forward(self, x):
        return x + self.contract(self.bend(self.expand(x)))


class EncoderParts(nn.Module):
    def __init__(self, width, n_heads, hidden, p):
        super().__init__()
        self.feed_forward = FeedForward(d_model=width, d_ff=hidden)
        self.self_attention = MultiHeadAttention(d_model=width, heads=n_heads)
        self.self_norm, self.feed_forward_norm = AddNorm(width, p), AddNorm(width, p)

    def think(self, x):
        return self.feed_forward_norm(x, update=self.feed_forward(x))


@right("EncoderLayer")
class EncoderAsSteps(EncoderParts):
    def forward(self, h, mask):
        steps = [
            (lambda t: self.self_attention(x=t, context=t, mask=mask)[0], self.self_norm),
            (self.feed_forward, self.feed_forward_norm),
        ]
        for sublayer, add_norm in steps:
            h = add_norm(h, sublayer(h))
        return h


@right("EncoderLayer")
class EncoderWithOwnSkips(EncoderParts):
    def __init__(self, d_model, heads, d_ff, dropout):
        super().__init__(d_model, heads, d_ff, dropout)
        self.self_norm = SkipAddedToACopy(d_model, dropout)
        self.feed_forward_norm = SkipAddedToACopy(d_model, dropout)

    def forward(self, x, mask):
        read, weights = self.self_attention(x, x, mask)
        print("weights", tuple(weights.shape))
        middle = self.self_norm(x, read)
        return self.feed_forward_norm(middle, self.feed_forward(middle))


@wrong("EncoderLayer", "prenorm-query-only")
class EncoderNormsItsQueries(EncoderParts):
    def forward(self, x, mask):
        queries = self.self_norm.norm(x)
        return self.think(self.self_norm(x, self.self_attention(queries, x, mask)[0]))


@wrong("EncoderLayer", "causal-mask-in-encoder")
class EncoderCannotLookAhead(EncoderParts):
    def forward(self, x, mask):
        mask = mask + causal_mask(x.shape[1]).to(x)
        return self.think(self.self_norm(x, self.self_attention(x, x, mask)[0]))


@wrong("EncoderLayer", unlisted="the second skip starts from the layer's input")
class EncoderWithAStaleSkip(EncoderParts):
    def forward(self, x, mask):
        middle = self.self_norm(x, self.self_attention(x, x, mask)[0])
        return self.feed_forward_norm(x, self.feed_forward(middle))


@wrong("EncoderLayer", unlisted="swaps the skip and the update, so dropout hits the skip")
class EncoderDropsTheSkip(EncoderParts):
    def forward(self, x, mask):
        return self.think(self.self_norm(self.self_attention(x, x, mask)[0], x))


@wrong("EncoderLayer", unlisted="both sublayers share one norm")
class EncoderSharesANorm(EncoderParts):
    def __init__(self, d_model, heads, d_ff, dropout):
        super().__init__(d_model, heads, d_ff, dropout)
        self.self_norm = self.feed_forward_norm = AddNorm(d_model, dropout)

    def forward(self, x, mask):
        return self.think(self.self_norm(x, self.self_attention(x, x, mask)[0]))
