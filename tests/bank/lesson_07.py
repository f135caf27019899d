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
        variance, mean = torch.var_mean(x, -1, keepdim=True)  # wrong
        return self.weight * (x - mean) * (variance + self.epsilon).rsqrt() + self.bias


@wrong("LayerNorm", "norm-over-sequence")
class NormAlongTime(Affine):
    def forward(self, x):
        return self.bias + self.weight * self.standardise(x, 1)  # wrong


@wrong("LayerNorm", "norm-over-time-and-features")
class NormOfWholeSentence(Affine):
    def forward(self, x):
        return self.bias + self.weight * self.standardise(x.flatten(1), -1).reshape(
            x.shape
        )  # wrong


@wrong("LayerNorm", "norm-scalar-affine")
class NormWithOneGain(Affine):
    def __init__(self, d_model, eps=1e-5):
        super().__init__(1, eps)  # wrong

    def forward(self, x):
        return self.bias + self.weight * self.standardise(x, -1)


@wrong("LayerNorm", "norm-affine-missing")
class NormNeverScaled(Affine):
    def forward(self, x):
        return self.standardise(x, -1)  # wrong


@wrong("LayerNorm", "norm-variance-wrong-power")
class NormWithoutTheRoot(Affine):
    def forward(self, x):
        centred = x - x.mean(-1, True)
        return (
            self.weight * centred / (centred.pow(2).mean(-1, True) + self.epsilon) + self.bias
        )  # wrong


@wrong("LayerNorm", "norm-unbiased-variance", "norm-affine-missing")
class NormWithTwoSlips(Affine):
    def forward(self, x):
        return (x - x.mean(-1, True)) / (x.var(-1, keepdim=True) + self.epsilon).sqrt()  # wrong


@wrong("LayerNorm", unlisted="adds eps outside the root")
class NormWithEpsOutside(Affine):
    def forward(self, x):
        spread, mean = torch.std_mean(x, -1, correction=0, keepdim=True)
        return self.weight * (x - mean) / (spread + self.epsilon) + self.bias  # wrong


@wrong("LayerNorm", unlisted="uses the built-in group norm")
class NormByGroupNorm(Affine):
    def forward(self, x):
        rows = x.reshape(-1, x.size(-1))
        return F.group_norm(rows, 1, self.weight, self.bias, self.epsilon).reshape(x.shape)  # wrong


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
        return nn.LayerNorm(self.width, device=x.device, dtype=x.dtype)(
            x + self.drop(update)
        )  # wrong


@wrong("AddNorm", "residual-from-normalised-input")
class SkipCarriesTheNorm(Skip):
    def forward(self, x, update):
        x = self.norm(x)  # wrong
        return self.drop(update) + x  # wrong


@wrong("AddNorm", "norm-on-branch-only")
class SkipAfterTheNorm(Skip):
    def forward(self, x, update):
        branch = self.drop(self.norm(update))  # wrong
        return branch + x  # wrong


@wrong("AddNorm", "dropout-after-add")
class SkipDroppedToo(Skip):
    def forward(self, x, update):
        total = update + x  # wrong
        return self.drop(self.norm(total))  # wrong


@wrong("AddNorm", "residual-in-place")
class SkipIntoTheInput(Skip):
    def forward(self, x, update):
        return self.norm(x.add_(self.drop(update)))  # wrong


@wrong("AddNorm", unlisted="ignores the dropout rate, and always uses 0.1")
class SkipWithFixedRate(Skip):
    def forward(self, x, update):
        return self.norm(x + F.dropout(update, 0.1, self.training))  # wrong


@wrong("AddNorm", unlisted="no gradient flows along the skip")
class SkipDetached(Skip):
    def forward(self, x, update):
        return self.norm(x.data + self.drop(update))  # wrong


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
        for step in (self.expand, self.contract, self.bend):  # wrong
            x = step(x)
        return x


@wrong("FeedForward", "ffn-activation-missing")
class FeedForwardDiscardsActivation(TwoMaps):
    def forward(self, x):
        hidden = self.expand(x)
        self.bend(hidden)  # wrong
        return self.contract(hidden)


@wrong("FeedForward", unlisted="always uses ReLU, whatever the activation")
class FeedForwardAlwaysRelu(TwoMaps):
    def forward(self, x):
        return self.contract(self.expand(x).relu())  # wrong


@wrong("FeedForward", unlisted="adds a skip of its own")
class FeedForwardWithASkip(TwoMaps):
    def forward(self, x):
        return x + self.contract(self.bend(self.expand(x)))  # wrong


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
        queries = self.self_norm.norm(x)  # wrong
        return self.think(self.self_norm(x, self.self_attention(queries, x, mask)[0]))  # wrong


@wrong("EncoderLayer", "causal-mask-in-encoder")
class EncoderCannotLookAhead(EncoderParts):
    def forward(self, x, mask):
        mask = mask + causal_mask(x.shape[1]).to(x)  # wrong
        return self.think(self.self_norm(x, self.self_attention(x, x, mask)[0]))


@wrong("EncoderLayer", unlisted="the second skip starts from the layer's input")
class EncoderWithAStaleSkip(EncoderParts):
    def forward(self, x, mask):
        middle = self.self_norm(x, self.self_attention(x, x, mask)[0])
        return self.feed_forward_norm(x, self.feed_forward(middle))  # wrong


@wrong("EncoderLayer", unlisted="swaps the skip and the update, so dropout hits the skip")
class EncoderDropsTheSkip(EncoderParts):
    def forward(self, x, mask):
        return self.think(self.self_norm(self.self_attention(x, x, mask)[0], x))  # wrong


@wrong("EncoderLayer", unlisted="both sublayers share one norm")
class EncoderSharesANorm(EncoderParts):
    def __init__(self, d_model, heads, d_ff, dropout):
        super().__init__(d_model, heads, d_ff, dropout)
        self.self_norm = self.feed_forward_norm = AddNorm(d_model, dropout)  # wrong

    def forward(self, x, mask):
        return self.think(self.self_norm(x, self.self_attention(x, x, mask)[0]))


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
        variance, mean = torch.var_mean(x, -1, keepdim=True)  # wrong
        return self.weight * (x - mean) * (variance + self.epsilon).rsqrt() + self.bias


@wrong("LayerNorm", "norm-over-sequence")
class NormDownTheSentence(NormByRsqrt):
    def forward(self, x):
        centred = x - x.mean(1).unsqueeze(1)  # wrong
        spread = (centred.pow(2).mean(1).unsqueeze(1) + self.epsilon).sqrt()  # wrong
        return centred / spread * self.weight + self.bias


@wrong("LayerNorm", "norm-over-time-and-features")
class NormOfEachWholeSentence(NormByRsqrt):
    def forward(self, x):
        rows = [
            (s - s.mean()) / torch.sqrt(s.var(unbiased=False) + self.epsilon) for s in x
        ]  # wrong
        return torch.stack(rows) * self.weight + self.bias


@wrong("LayerNorm", "norm-scalar-affine")
class NormWithOneGain2(NormByRsqrt):
    def __init__(self, d_model, eps=1e-5):
        nn.Module.__init__(self)
        self.epsilon = eps
        self.weight, self.bias = nn.Parameter(torch.ones(1)), nn.Parameter(torch.zeros(1))  # wrong


@wrong("LayerNorm", "norm-affine-missing")
class NormNeverAppliesItsGain(NormByRsqrt):
    def forward(self, x):
        variance, mean = torch.var_mean(x, -1, correction=0, keepdim=True)
        return (x - mean) / (variance + self.epsilon).sqrt()  # wrong


@wrong("LayerNorm", "norm-variance-wrong-power")
class NormDividesByVariance(NormByRsqrt):
    def forward(self, x):
        centred = x - x.mean(-1, keepdim=True)
        sigma = (centred * centred).mean(-1, keepdim=True) + self.epsilon  # wrong
        return self.weight * (centred / sigma) + self.bias  # wrong


@wrong("LayerNorm", "norm-unbiased-variance", "norm-affine-missing")
class NormAsPlainZScore(NormByRsqrt):
    def forward(self, x):
        return (x - x.mean(-1, True)) / (x.var(-1, keepdim=True) + self.epsilon) ** 0.5  # wrong


@wrong("LayerNorm", unlisted="adds eps outside the root")
class NormWithEpsOutside2(NormByRsqrt):
    def forward(self, x):
        std, mean = torch.std_mean(x, -1, unbiased=False, keepdim=True)
        return self.weight * (x - mean) / (std + self.epsilon) + self.bias  # wrong


@wrong("LayerNorm", unlisted="uses a banned built-in: group norm with one group")
class NormThroughGroupNorm(NormByRsqrt):
    def forward(self, x):
        rows = x.reshape(-1, x.shape[-1])
        return torch.group_norm(rows, 1, self.weight, self.bias, self.epsilon).view(
            x.shape
        )  # wrong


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
        norm = LayerNorm(self.d_model).to(x)  # wrong
        return norm(self.drop(update) + x)


@wrong("AddNorm", "residual-from-normalised-input")
class AddNormNormalisesTheSkip(AddNormWithTorchNorm):
    def forward(self, x, update):
        x = self.norm(x)  # wrong
        return x + self.drop(update)  # wrong


@wrong("AddNorm", "norm-on-branch-only")
class AddNormNormalisesTheUpdate(AddNormWithTorchNorm):
    def forward(self, x, update):
        update = self.norm(self.drop(update))  # wrong
        return update + x  # wrong


@wrong("AddNorm", "dropout-after-add")
class AddNormDropsLast(AddNormWithTorchNorm):
    def forward(self, x, update):
        normed = self.norm(update + x)  # wrong
        return self.drop(normed)  # wrong


@wrong("AddNorm", "residual-in-place")
class AddNormAddsIntoTheInput(AddNormWithTorchNorm):
    def forward(self, x, update):
        residual = x  # wrong
        residual += self.drop(update)  # wrong
        return self.norm(residual)


@wrong("AddNorm", unlisted="its own dropout does not scale up what it keeps")
class AddNormDropsWithoutScaling(AddNormWithTorchNorm):
    def forward(self, x, update):
        if self.training:
            update = update * (torch.rand_like(update) >= self.p)  # wrong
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
class FeedForwardOnFlatRows2(FeedForwardFunctional):
    def forward(self, tokens):
        rows = tokens.reshape(-1, tokens.shape[-1])
        for step in (self.expand, self.bend, self.contract):
            rows = step(rows)
        return rows.view(tokens.shape)


@wrong("FeedForward", "ffn-activation-after-second")
class FeedForwardBendsLast(FeedForwardFunctional):
    def forward(self, x):
        x = self.expand(x)
        x = self.contract(x)  # wrong
        return self.bend(x)  # wrong


@wrong("FeedForward", "ffn-activation-missing")
class FeedForwardDiscardsTheBend(FeedForwardFunctional):
    def forward(self, x):
        wide = self.expand(x)
        self.bend(wide)  # wrong
        return self.contract(wide)


@wrong("FeedForward", unlisted="always uses ReLU, whatever activation is given")
class FeedForwardAlwaysRelu2(FeedForwardFunctional):
    def forward(self, x):
        return self.contract(self.expand(x).clamp(min=0))  # wrong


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
        queries = self.self_norm.norm(x)  # wrong
        h = self.self_norm(x, self.self_attention(queries, x, mask)[0])  # wrong
        return self.feed_forward_norm(h, self.feed_forward(h))


@wrong("EncoderLayer", "causal-mask-in-encoder")
class EncoderLayerHidesTheFuture(EncoderLayerWithTable):
    def forward(self, x, mask):
        both = mask + causal_mask(x.shape[1], device=x.device, dtype=x.dtype)  # wrong
        h = self.self_norm(x, self.self_attention(x, x, both)[0])  # wrong
        return self.feed_forward_norm(h, self.feed_forward(h))


@wrong("EncoderLayer", unlisted="the second skip carries the layer's input")
class EncoderLayerSkipsFromTheStart(EncoderLayerWithTable):
    def forward(self, x, mask):
        h = self.self_norm(x, self.self_attention(x, x, mask)[0])
        return self.feed_forward_norm(x, self.feed_forward(h))  # wrong


@wrong("EncoderLayer", unlisted="the second AddNorm is made with no dropout")
class EncoderLayerWithOneDropout(EncoderLayerWithTable):
    def __init__(self, d_model, heads, d_ff, dropout):
        super().__init__(d_model, heads, d_ff, dropout)
        self.feed_forward_norm = AddNorm(d_model, 0.0)  # wrong
