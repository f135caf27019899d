"""Answers to lesson 07: model-written and model-labelled."""

import torch
import torch.nn.functional as F
from torch import nn

from reference import AddNorm, FeedForward, LayerNorm, MultiHeadAttention
from tests.bank.labels import right, wrong


@right("LayerNorm")
class NormWithRsqrt(nn.Module):
    def __init__(self, d_model, eps=1e-5):
        super().__init__()
        self.variance_epsilon = eps
        self.bias = nn.Parameter(torch.zeros(d_model))
        self.weight = nn.Parameter(torch.ones(d_model))

    def forward(self, x):
        var, mu = torch.var_mean(x, dim=2, correction=0, keepdim=True)
        normed = (x - mu) * (var + self.variance_epsilon).rsqrt()
        return torch.addcmul(self.bias, normed, self.weight)


@right("LayerNorm")
class NormLonghand(nn.Module):
    def __init__(self, d_model, eps=1e-5):
        super().__init__()
        self.n = d_model
        self.eps = eps
        self.weight = nn.Parameter(torch.empty(d_model))
        self.bias = nn.Parameter(torch.empty(d_model))
        self.reset_parameters()

    def reset_parameters(self):
        nn.init.ones_(self.weight)
        nn.init.zeros_(self.bias)

    def forward(self, x):
        average = x.sum(-1).unsqueeze(-1) / self.n
        distance = x - average
        variance = (distance * distance).sum(-1).unsqueeze(-1) / self.n
        spread = (variance + self.eps) ** 0.5
        standard = distance / spread
        scaled = standard * self.weight
        return scaled + self.bias


@wrong("LayerNorm", unlisted="std divides by n - 1, and eps is added outside the square root")
class NormWithStd(nn.Module):
    def __init__(self, d_model, eps=1e-5):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(d_model))
        self.bias = nn.Parameter(torch.zeros(d_model))
        self.eps = eps

    def forward(self, x):
        mean = x.mean(-1, keepdim=True)
        std = x.std(-1, keepdim=True)  # wrong
        return self.weight * (x - mean) / (std + self.eps) + self.bias  # wrong


@wrong("LayerNorm", unlisted="the variance loses its last axis, so the division cannot broadcast")
class NormVarianceLosesAxis(nn.Module):
    def __init__(self, d_model, eps=1e-5):
        super().__init__()
        self.eps = eps
        self.weight = nn.Parameter(torch.ones(d_model))
        self.bias = nn.Parameter(torch.zeros(d_model))

    def forward(self, x):
        centred = x - x.mean(dim=-1, keepdim=True)
        var = centred.pow(2).mean(dim=-1)  # wrong
        denominator = torch.sqrt(var + self.eps)
        x_hat = centred / denominator
        return x_hat * self.weight + self.bias


@wrong("LayerNorm", unlisted="scales and shifts the raw input: the normalised one is never used")
class NormScalesRawInput(nn.Module):
    def __init__(self, d_model, eps=1e-5):
        super().__init__()
        self.eps = eps
        self.weight = nn.Parameter(torch.ones(d_model))
        self.bias = nn.Parameter(torch.zeros(d_model))

    def forward(self, x):
        u = x.mean(-1, keepdim=True)
        s = x.var(-1, unbiased=False, keepdim=True)
        out = (x - u) / torch.sqrt(s + self.eps)
        out = self.weight * x + self.bias  # wrong
        return out


@wrong("LayerNorm", unlisted="one weight and one bias for all features, not d_model of each")
class NormScalarGain(nn.Module):
    def __init__(self, d_model, eps=1e-5):
        super().__init__()
        self.eps = eps
        self.weight = nn.Parameter(torch.ones(1))  # wrong
        self.bias = nn.Parameter(torch.zeros(1))  # wrong

    def forward(self, x):
        mean = x.mean(dim=-1, keepdim=True)
        var = ((x - mean) ** 2).mean(dim=-1, keepdim=True)
        return self.weight * (x - mean) / (var + self.eps).sqrt() + self.bias


@right("AddNorm")
class AddNormFunctional(nn.Module):
    def __init__(self, d_model, dropout):
        super().__init__()
        self.p = dropout
        self.norm = nn.LayerNorm(d_model)

    def forward(self, x, update):
        return self.norm(F.dropout(update, p=self.p, training=self.training) + x)


@right("AddNorm")
class AddNormOwnMask(nn.Module):
    def __init__(self, d_model, dropout):
        super().__init__()
        self.keep = 1.0 - dropout
        self.norm = LayerNorm(d_model)

    def forward(self, x, update):
        if self.training and self.keep == 0:
            update = update * 0
        elif self.training and self.keep < 1:
            kept = torch.rand_like(update) < self.keep
            update = update * kept / self.keep
        total = x + update
        return self.norm(total)


@wrong("AddNorm", unlisted="functional dropout is not told the mode, so it also drops in eval mode")
class AddNormAlwaysDrops(nn.Module):
    def __init__(self, d_model, dropout):
        super().__init__()
        self.norm = LayerNorm(d_model)
        self.rate = dropout

    def forward(self, x, update):
        dropped = F.dropout(update, self.rate)  # wrong
        summed = x + dropped
        return self.norm(summed)


@wrong("AddNorm", unlisted="adds in place, which changes the caller's x")
class AddNormInPlace(nn.Module):
    def __init__(self, d_model, dropout):
        super().__init__()
        self.dropout = nn.Dropout(dropout)
        self.norm = nn.LayerNorm(d_model)

    def forward(self, x, update):
        residual = x
        residual += self.dropout(update)  # wrong
        return self.norm(residual)


@wrong("AddNorm", unlisted="the result of dropout is thrown away")
class AddNormDiscardsDropout(nn.Module):
    def __init__(self, d_model, dropout):
        super().__init__()
        self.drop = nn.Dropout(p=dropout)
        self.norm = LayerNorm(d_model)

    def forward(self, x, update):
        self.drop(update)  # wrong
        y = torch.add(x, update)
        y = self.norm(y)
        return y


@wrong("AddNorm", unlisted="normalises only the update, and adds x after the norm")
class AddNormOnlyUpdate(nn.Module):
    def __init__(self, d_model, dropout):
        super().__init__()
        self.norm = LayerNorm(d_model)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x, update):
        return x + self.dropout(self.norm(update))  # wrong


@right("FeedForward")
class FeedForwardLoop(nn.Module):
    def __init__(self, d_model, d_ff, activation=torch.relu):
        super().__init__()
        self.expand = nn.Linear(in_features=d_model, out_features=d_ff, bias=True)
        self.contract = nn.Linear(in_features=d_ff, out_features=d_model, bias=True)
        self.act_fn = activation

    def forward(self, x):
        for stage in (self.expand, self.act_fn, self.contract):
            x = stage(x)
        return x


@right("FeedForward")
class FeedForwardFlat(nn.Module):
    def __init__(self, d_model, d_ff, activation=torch.relu):
        super().__init__()
        self.activation = activation
        self.contract = nn.Linear(d_ff, d_model)
        self.expand = nn.Linear(d_model, d_ff)
        for linear in (self.expand, self.contract):
            nn.init.xavier_uniform_(linear.weight)

    def forward(self, x):
        b, t, d = x.shape
        tokens = x.reshape(b * t, d)
        hidden = self.activation(self.expand(tokens))
        return self.contract(hidden).reshape(b, t, d)


@wrong("FeedForward", unlisted="always applies ReLU, and adds a residual connection of its own")
class FeedForwardFixedRelu(nn.Module):
    def __init__(self, d_model, d_ff, activation=torch.relu):
        super().__init__()
        self.expand = nn.Linear(d_model, d_ff)
        self.contract = nn.Linear(d_ff, d_model)
        self.activation = activation

    def forward(self, x):
        hidden = self.expand(x)
        hidden = F.relu(hidden)  # wrong
        return x + self.contract(hidden)  # wrong


@wrong("FeedForward", unlisted="the second layer's two sizes are swapped")
class FeedForwardSwappedSizes(nn.Module):
    def __init__(self, d_model, d_ff, activation=torch.relu):
        super().__init__()
        self.expand = nn.Linear(d_model, d_ff)
        self.contract = nn.Linear(d_model, d_ff)  # wrong
        self.f = activation

    def forward(self, x):
        h = self.f(self.expand(x))
        return self.contract(h)


@wrong("FeedForward", unlisted="applies the activation after the second layer as well")
class FeedForwardActivatesTwice(nn.Module):
    def __init__(self, d_model, d_ff, activation=torch.relu):
        super().__init__()
        self.activation = activation
        self.expand, self.contract = nn.Linear(d_model, d_ff), nn.Linear(d_ff, d_model)

    def forward(self, x):
        for linear in [self.expand, self.contract]:
            x = self.activation(linear(x))  # wrong
        return x


@wrong("FeedForward", unlisted="has a dropout of its own on the hidden vector")
class FeedForwardHiddenDropout(nn.Module):
    def __init__(self, d_model, d_ff, activation=torch.relu):
        super().__init__()
        self.expand = nn.Linear(d_model, d_ff)
        self.activation = activation
        self.dropout = nn.Dropout(0.1)  # wrong
        self.contract = nn.Linear(d_ff, d_model)

    def forward(self, x):
        x = self.expand(x)
        x = self.activation(x)
        x = self.dropout(x)  # wrong
        return self.contract(x)


@right("EncoderLayer")
class EncoderLayerBlocks(nn.Module):
    def __init__(self, d_model, heads, d_ff, dropout):
        super().__init__()
        self.self_attention = MultiHeadAttention(d_model, heads)
        self.feed_forward = FeedForward(d_model, d_ff, activation=F.relu)
        self.self_norm, self.feed_forward_norm = (AddNorm(d_model, dropout) for _ in range(2))

    def _sa_block(self, x, mask):
        output, _ = self.self_attention(x, context=x, mask=mask)
        return output

    def forward(self, x, mask):
        x = self.self_norm(x, self._sa_block(x, mask))
        return self.feed_forward_norm(x, self.feed_forward(x))


@right("EncoderLayer")
class EncoderLayerPairs(nn.Module):
    def __init__(self, d_model, heads, d_ff, dropout):
        super().__init__()
        self.feed_forward_norm = AddNorm(d_model=d_model, dropout=dropout)
        self.feed_forward = FeedForward(d_model=d_model, d_ff=d_ff)
        self.self_norm = AddNorm(d_model=d_model, dropout=dropout)
        self.self_attention = MultiHeadAttention(d_model=d_model, heads=heads)

    def forward(self, x, mask):
        steps = [
            (lambda h: self.self_attention(h, h, mask)[0], self.self_norm),
            (self.feed_forward, self.feed_forward_norm),
        ]
        for sublayer, join in steps:
            x = join(x, sublayer(x))
        return x


@wrong("EncoderLayer", unlisted="the second residual connection carries the layer's input")
class EncoderLayerStaleResidual(nn.Module):
    def __init__(self, d_model, heads, d_ff, dropout):
        super().__init__()
        self.self_attention = MultiHeadAttention(d_model, heads)
        self.self_norm = AddNorm(d_model, dropout)
        self.feed_forward = FeedForward(d_model, d_ff)
        self.feed_forward_norm = AddNorm(d_model, dropout)

    def forward(self, x, mask):
        attn_output, _ = self.self_attention(x, x, mask)
        out1 = self.self_norm(x, attn_output)
        ffn_output = self.feed_forward(out1)
        out2 = self.feed_forward_norm(x, ffn_output)  # wrong
        return out2


@wrong("EncoderLayer", unlisted="attention's pair of output and weights is not unpacked")
class EncoderLayerKeepsPair(nn.Module):
    def __init__(self, d_model, heads, d_ff, dropout):
        super().__init__()
        self.self_attention = MultiHeadAttention(d_model, heads)
        self.feed_forward = FeedForward(d_model, d_ff)
        self.self_norm = AddNorm(d_model, dropout)
        self.feed_forward_norm = AddNorm(d_model, dropout)

    def forward(self, x, mask):
        attended = self.self_attention(x, x, mask)  # wrong
        x = self.self_norm(x, attended)
        fed = self.feed_forward(x)
        return self.feed_forward_norm(x, fed)


@wrong("EncoderLayer", unlisted="both names hold the same AddNorm")
class EncoderLayerOneNorm(nn.Module):
    def __init__(self, d_model, heads, d_ff, dropout):
        super().__init__()
        self.self_attention = MultiHeadAttention(d_model, heads)
        self.feed_forward = FeedForward(d_model, d_ff)
        self.self_norm = self.feed_forward_norm = AddNorm(d_model, dropout)  # wrong

    def forward(self, x, mask):
        h = self.self_norm(x, self.self_attention(x, x, mask)[0])
        return self.feed_forward_norm(h, self.feed_forward(h))


@wrong("EncoderLayer", unlisted="gives AddNorm the update first, so dropout falls on the residual")
class EncoderLayerUpdateFirst(nn.Module):
    def __init__(self, d_model, heads, d_ff, dropout):
        super().__init__()
        self.self_attention = MultiHeadAttention(d_model, heads)
        self.self_norm = AddNorm(d_model, dropout)
        self.feed_forward = FeedForward(d_model, d_ff)
        self.feed_forward_norm = AddNorm(d_model, dropout)

    def forward(self, x, mask):
        residual = x
        x, _ = self.self_attention(x, x, mask)
        x = self.self_norm(x, residual)  # wrong
        residual = x
        x = self.feed_forward(x)
        x = self.feed_forward_norm(x, residual)  # wrong
        return x
