"""Answers to lesson 07: model-written and model-labelled."""

import torch
import torch.nn.functional as F
from torch import nn

from reference import AddNorm, FeedForward, LayerNorm, MultiHeadAttention
from tests.bank.labels import right, wrong


@right("LayerNorm")
class RsqrtNorm(nn.Module):
    def __init__(self, d_model, eps=1e-5):
        super().__init__()
        self.variance_epsilon = eps
        self.bias = nn.Parameter(torch.zeros(d_model))
        self.weight = nn.Parameter(torch.ones(d_model))

    def forward(self, x):
        var, mu = torch.var_mean(x, dim=-1, unbiased=False, keepdim=True)
        return torch.addcmul(
            self.bias, (x - mu) * (var + self.variance_epsilon).rsqrt(), self.weight
        )


@right("LayerNorm")
class LongHandNorm(nn.Module):
    def __init__(self, d_model, eps=1e-5):
        super().__init__()
        self.eps = eps
        self.weight = nn.Parameter(torch.empty(d_model))
        self.bias = nn.Parameter(torch.empty(d_model))
        self.reset_parameters()

    def reset_parameters(self):
        nn.init.ones_(self.weight)
        nn.init.zeros_(self.bias)

    def forward(self, x):
        average = x.mean(dim=2).unsqueeze(2)
        distance = x - average
        variance = (distance * distance).mean(dim=2).unsqueeze(2)
        deviation = (variance + self.eps) ** 0.5
        standard = distance / deviation
        return self.weight * standard + self.bias


@wrong("LayerNorm", unlisted="uses the n - 1 standard deviation, and adds eps outside the root")
class AnnotatedNorm(nn.Module):
    def __init__(self, d_model, eps=1e-5):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(d_model))
        self.bias = nn.Parameter(torch.zeros(d_model))
        self.eps = eps

    def forward(self, x):
        mean = x.mean(-1, keepdim=True)
        std = x.std(-1, keepdim=True)  # wrong
        return self.weight * (x - mean) / (std + self.eps) + self.bias  # wrong


@wrong("LayerNorm", unlisted="the variance loses its axis, so it broadcasts wrongly or not at all")
class NoKeepdimNorm(nn.Module):
    def __init__(self, d_model, eps=1e-5):
        super().__init__()
        self.eps = eps
        self.weight = nn.Parameter(torch.ones(d_model))
        self.bias = nn.Parameter(torch.zeros(d_model))

    def forward(self, x):
        u = x.mean(-1, keepdim=True)
        s = (x - u).pow(2).mean(-1)  # wrong
        denominator = torch.sqrt(s + self.eps)
        x = (x - u) / denominator
        return self.weight * x + self.bias


@wrong("LayerNorm", unlisted="ignores the eps that is given, and always uses 1e-5")
class FixedEpsNorm(nn.Module):
    def __init__(self, d_model, eps=1e-5):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(d_model))
        self.bias = nn.Parameter(torch.zeros(d_model))
        self.eps = 1e-5  # wrong

    def forward(self, x):
        mean = torch.mean(x, dim=-1, keepdim=True)
        var = torch.var(x, dim=-1, keepdim=True, correction=0)
        out = (x - mean) / torch.sqrt(var + self.eps)
        out = out * self.weight + self.bias
        return out


@wrong("LayerNorm", unlisted="subtracts the mean in place, which changes the input")
class CentresInPlaceNorm(nn.Module):
    def __init__(self, d_model, eps=1e-5):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(d_model))
        self.bias = nn.Parameter(torch.zeros(d_model))
        self.epsilon = eps

    def forward(self, x):
        x -= x.mean(dim=-1, keepdim=True)  # wrong
        sigma = (x.square().mean(dim=-1, keepdim=True) + self.epsilon).sqrt()
        return x / sigma * self.weight + self.bias


@right("AddNorm")
class FunctionalResidual(nn.Module):
    def __init__(self, d_model, dropout):
        super().__init__()
        self.p = dropout
        self.norm = nn.LayerNorm(d_model)

    def forward(self, x, update):
        residual = x
        x = F.dropout(update, p=self.p, training=self.training)
        x = residual + x
        return self.norm(x)


@right("AddNorm")
class SublayerConnection(nn.Module):
    def __init__(self, d_model, dropout):
        super().__init__()
        self.drop = nn.Dropout(p=dropout) if dropout > 0 else nn.Identity()
        self.norm = LayerNorm(d_model)

    def forward(self, x, update):
        return self.norm(torch.add(self.drop(update), x))


@wrong("AddNorm", unlisted="functional dropout without training=, so it also drops in eval mode")
class AlwaysDropping(nn.Module):
    def __init__(self, d_model, dropout):
        super().__init__()
        self.norm = LayerNorm(d_model)
        self.rate = dropout

    def forward(self, x, update):
        update = F.dropout(update, self.rate)  # wrong
        total = x + update
        return self.norm(total)


@wrong("AddNorm", unlisted="dropout acts on the sum, so it removes numbers of x")
class DropsTheSum(nn.Module):
    def __init__(self, d_model, dropout):
        super().__init__()
        self.norm = nn.LayerNorm(d_model)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x, update):
        y = self.dropout(x + update)  # wrong
        y = self.norm(y)
        return y


@wrong("AddNorm", unlisted="adds into dropout's result, which in eval mode is the caller's update")
class AddsIntoUpdate(nn.Module):
    def __init__(self, d_model, dropout):
        super().__init__()
        self.dropout = nn.Dropout(dropout)
        self.norm = nn.LayerNorm(d_model)

    def forward(self, x, update):
        output = self.dropout(update)
        output += x  # wrong
        output = self.norm(output)
        return output


@wrong("AddNorm", unlisted="gives the norm an eps of 1e-6, not the default")
class CopiedEpsResidual(nn.Module):
    def __init__(self, d_model, dropout):
        super().__init__()
        self.norm = nn.LayerNorm(d_model, eps=1e-6)  # wrong
        self.dropout = nn.Dropout(dropout)

    def forward(self, x, update):
        return self.norm(x + self.dropout(update))


@right("FeedForward")
class PipelineFeedForward(nn.Module):
    def __init__(self, d_model, d_ff, activation=torch.relu):
        super().__init__()
        self.act_fn = activation
        self.contract = nn.Linear(in_features=d_ff, out_features=d_model, bias=True)
        self.expand = nn.Linear(in_features=d_model, out_features=d_ff, bias=True)

    def forward(self, x):
        for step in (self.expand, self.act_fn, self.contract):
            x = step(x)
        return x


@right("FeedForward")
class FlatFeedForward(nn.Module):
    def __init__(self, d_model, d_ff, activation=torch.relu):
        super().__init__()
        self.expand = nn.Linear(d_model, d_ff)
        self.contract = nn.Linear(d_ff, d_model)
        self.nonlinearity = activation

    def forward(self, x):
        tokens = x.reshape(-1, x.size(-1))
        hidden = self.nonlinearity(self.expand(tokens))
        return self.contract(hidden).view(x.shape)


@wrong("FeedForward", unlisted="always uses ReLU, whatever activation is given")
class ReluOnlyFeedForward(nn.Module):
    def __init__(self, d_model, d_ff, activation=torch.relu):
        super().__init__()
        self.expand = nn.Linear(d_model, d_ff)
        self.activation = nn.ReLU()  # wrong
        self.contract = nn.Linear(d_ff, d_model)

    def forward(self, x):
        return self.contract(self.activation(self.expand(x)))


@wrong("FeedForward", unlisted="throws away the activation's result")
class ActivationDropped(nn.Module):
    def __init__(self, d_model, d_ff, activation=torch.relu):
        super().__init__()
        self.expand = nn.Linear(d_model, d_ff)
        self.contract = nn.Linear(d_ff, d_model)
        self.f = activation

    def forward(self, x):
        h = self.expand(x)
        self.f(h)  # wrong
        out = self.contract(h)
        return out


@wrong("FeedForward", unlisted="contract has its two sizes the wrong way round")
class ContractBackwards(nn.Module):
    def __init__(self, d_model, d_ff, activation=torch.relu):
        super().__init__()
        self.expand = nn.Linear(d_model, d_ff)
        self.contract = nn.Linear(d_model, d_ff)  # wrong
        self.activation = activation

    def forward(self, x):
        x = self.expand(x)
        x = self.activation(x)
        x = self.contract(x)
        return x


@wrong("FeedForward", unlisted="adds the residual connection, which belongs to AddNorm")
class PositionwiseWithResidual(nn.Module):
    def __init__(self, d_model, d_ff, activation=torch.relu):
        super().__init__()
        self.expand, self.contract = nn.Linear(d_model, d_ff), nn.Linear(d_ff, d_model)
        self.act = activation

    def forward(self, x):
        residual = x
        x = self.contract(self.act(self.expand(x)))
        x = x + residual  # wrong
        return x


@right("EncoderLayer")
class BlockEncoderLayer(nn.Module):
    def __init__(self, d_model, heads, d_ff, dropout):
        super().__init__()
        self.self_attention = MultiHeadAttention(d_model, heads)
        self.feed_forward = FeedForward(d_model, d_ff, F.relu)
        self.self_norm, self.feed_forward_norm = (AddNorm(d_model, dropout) for _ in range(2))

    def _sa_block(self, x, mask):
        return self.self_attention(x, context=x, mask=mask)[0]

    def forward(self, x, mask):
        x = self.self_norm(x, self._sa_block(x, mask))
        return self.feed_forward_norm(x, self.feed_forward(x))


@right("EncoderLayer")
class NamedStepsEncoderLayer(nn.Module):
    def __init__(self, d_model, heads, d_ff, dropout):
        super().__init__()
        self.feed_forward_norm = AddNorm(d_model=d_model, dropout=dropout)
        self.feed_forward = FeedForward(d_model=d_model, d_ff=d_ff)
        self.self_norm = AddNorm(d_model=d_model, dropout=dropout)
        self.self_attention = MultiHeadAttention(d_model=d_model, heads=heads)

    def forward(self, x, mask):
        attn_output, attn_weights = self.self_attention(x, x, mask)
        out1 = self.self_norm(update=attn_output, x=x)
        ffn_output = self.feed_forward(out1)
        out2 = self.feed_forward_norm(update=ffn_output, x=out1)
        return out2


@wrong("EncoderLayer", unlisted="the second residual connection carries the layer's input")
class StaleResidualEncoderLayer(nn.Module):
    def __init__(self, d_model, heads, d_ff, dropout):
        super().__init__()
        self.self_attention = MultiHeadAttention(d_model, heads)
        self.self_norm = AddNorm(d_model, dropout)
        self.feed_forward = FeedForward(d_model, d_ff)
        self.feed_forward_norm = AddNorm(d_model, dropout)

    def forward(self, x, mask):
        attended, _ = self.self_attention(x, x, mask)
        normed = self.self_norm(x, attended)
        fed = self.feed_forward(normed)
        out = self.feed_forward_norm(x, fed)  # wrong
        return out


@wrong("EncoderLayer", unlisted="keeps attention's (output, weights) pair as the update")
class TupleEncoderLayer(nn.Module):
    def __init__(self, d_model, heads, d_ff, dropout):
        super().__init__()
        self.self_attention = MultiHeadAttention(d_model, heads)
        self.feed_forward = FeedForward(d_model, d_ff)
        self.self_norm = AddNorm(d_model, dropout)
        self.feed_forward_norm = AddNorm(d_model, dropout)

    def forward(self, x, mask):
        a = self.self_attention(x, x, mask)  # wrong
        x = self.self_norm(x, a)
        f = self.feed_forward(x)
        x = self.feed_forward_norm(x, f)
        return x


@wrong(
    "EncoderLayer", unlisted="AddNorm's arguments are swapped, so dropout hits the residual path"
)
class SwappedEncoderLayer(nn.Module):
    def __init__(self, d_model, heads, d_ff, dropout):
        super().__init__()
        self.self_attention = MultiHeadAttention(d_model, heads)
        self.self_norm = AddNorm(d_model, dropout)
        self.feed_forward = FeedForward(d_model, d_ff)
        self.feed_forward_norm = AddNorm(d_model, dropout)

    def forward(self, x, mask):
        skip = x
        x, _ = self.self_attention(x, x, mask)
        x = self.self_norm(x, skip)  # wrong
        skip = x
        x = self.feed_forward(x)
        x = self.feed_forward_norm(x, skip)  # wrong
        return x


@wrong("EncoderLayer", unlisted="one AddNorm serves under both names, and the mask is not passed")
class SharedNormEncoderLayer(nn.Module):
    def __init__(self, d_model, heads, d_ff, dropout):
        super().__init__()
        self.self_attention = MultiHeadAttention(d_model, heads)
        self.feed_forward = FeedForward(d_model, d_ff)
        self.self_norm = self.feed_forward_norm = AddNorm(d_model, dropout)  # wrong

    def forward(self, x, mask):
        h = self.self_norm(x, self.self_attention(x, x)[0])  # wrong
        return self.feed_forward_norm(h, self.feed_forward(h))
