"""Answers to lesson 03: model-written and model-labelled."""

import math

import torch
import torch.nn.functional as F
from torch import nn

from reference import sinusoidal_table
from tests.bank.labels import right, wrong


@right("sinusoidal_table")
def sinusoidal_table_outer(length, d_model):
    inv_freq = 1.0 / (10000 ** (torch.arange(0, d_model, 2).float() / d_model))
    angles = torch.einsum("p,f->pf", torch.arange(length).float(), inv_freq)
    return torch.stack((angles.sin(), angles.cos()), dim=-1).flatten(1)


def position_angle_vec(position, d_hid):
    return [position / 10000 ** (2 * (j // 2) / d_hid) for j in range(d_hid)]


@right("sinusoidal_table")
def sinusoidal_table_lists(length, d_model):
    rows = []
    for pos in range(length):
        angles = position_angle_vec(pos, d_model)
        rows.append([math.cos(a) if j % 2 else math.sin(a) for j, a in enumerate(angles)])
    return torch.tensor(rows, dtype=torch.float32).reshape(length, d_model)


@wrong("sinusoidal_table", unlisted="i already steps by 2, and is doubled again in the exponent")
def sinusoidal_table_loops(length, d_model):
    pe = torch.zeros(length, d_model)
    for pos in range(length):
        for i in range(0, d_model, 2):
            angle = pos / (10000 ** ((2 * i) / d_model))  # wrong
            pe[pos, i] = math.sin(angle)
            pe[pos, i + 1] = math.cos(angle)
    return pe


@wrong(
    "sinusoidal_table", unlisted="the positions are not a column, so the product cannot broadcast"
)
def sinusoidal_table_div_term(length, d_model):
    pe = torch.zeros(length, d_model)
    position = torch.arange(0, length, dtype=torch.float)  # wrong
    div_term = torch.exp(torch.arange(0, d_model, 2).float() * (-math.log(10000.0) / d_model))
    pe[:, 0::2] = torch.sin(position * div_term)
    pe[:, 1::2] = torch.cos(position * div_term)
    return pe


@wrong("sinusoidal_table", unlisted="each cosine has its own angle, not that of the sine beside it")
def sinusoidal_table_columns(length, d_model):
    pos = torch.arange(length)[:, None]
    col = torch.arange(d_model)[None, :]
    rates = 1 / torch.pow(10000, col / d_model)  # wrong
    angles = pos * rates
    return torch.where(col % 2 == 0, angles.sin(), angles.cos())


@wrong(
    "sinusoidal_table",
    unlisted="two bugs: the frequencies are spaced over half - 1, and all the sines come first",
)
def sinusoidal_table_like_fairseq(length, d_model):
    half_dim = d_model // 2
    step = math.log(10000) / max(half_dim - 1, 1)  # wrong
    freqs = torch.exp(torch.arange(half_dim, dtype=torch.float) * -step)
    emb = torch.arange(length, dtype=torch.float).unsqueeze(1) * freqs.unsqueeze(0)
    return torch.cat([torch.sin(emb), torch.cos(emb)], dim=1)  # wrong


@right("PositionalEncoding")
class AnnotatedPositions(nn.Module):
    def __init__(self, d_model, max_length, dropout):
        super().__init__()
        self.drop = nn.Dropout(p=dropout)
        pe = sinusoidal_table(max_length, d_model).unsqueeze(0)
        self.register_buffer("pe", pe)

    def forward(self, x, start=0):
        encoding = self.pe.narrow(1, start, x.size(1))
        return self.drop(x + encoding.to(x.dtype))


@right("PositionalEncoding")
class OnTheFlyPositions(nn.Module):
    def __init__(self, d_model, max_length, dropout):
        super().__init__()
        self.d_model = d_model
        self.p = dropout

    def forward(self, x, start=0):
        _, seq_len, _ = x.shape
        where = torch.arange(start, start + seq_len, device=x.device, dtype=torch.float32)
        even = torch.arange(0, self.d_model, 2, device=x.device, dtype=torch.float32)
        angles = where[:, None] / 10000 ** (even / self.d_model)
        signal = torch.stack([angles.sin(), angles.cos()], dim=2).reshape(seq_len, self.d_model)
        return F.dropout(x + signal.type_as(x), self.p, training=self.training)


@wrong("PositionalEncoding", unlisted="the slice ends at time, not at start + time")
class SlicedPositions(nn.Module):
    def __init__(self, d_model, max_length, dropout):
        super().__init__()
        self.register_buffer("table", sinusoidal_table(max_length, d_model), persistent=False)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x, start=0):
        seq_len = x.shape[1]
        rows = self.table[start:seq_len]  # wrong
        x = x + rows
        return self.dropout(x)


@wrong("PositionalEncoding", unlisted="functional dropout stays on in eval mode")
class FunctionalPositions(nn.Module):
    def __init__(self, d_model, max_length, dropout):
        super().__init__()
        self.rate = dropout
        self.register_buffer("encodings", sinusoidal_table(max_length, d_model))

    def forward(self, x, start=0):
        stop = start + x.size(1)
        summed = x + self.encodings[None, start:stop, :]
        out = F.dropout(summed, p=self.rate)  # wrong
        return out


@wrong(
    "PositionalEncoding",
    unlisted="computes the angles in the input's dtype, so bfloat16 merges positions past 256",
)
class InverseFrequencyPositions(nn.Module):
    def __init__(self, d_model, max_length, dropout):
        super().__init__()
        self.channels = d_model
        self.dropout = nn.Dropout(dropout)

    def forward(self, x, start=0):
        n = x.size(1)
        inv_freq = 10000 ** (-torch.arange(0, self.channels, 2, device=x.device) / self.channels)
        t = torch.arange(start, start + n, device=x.device).type_as(x)  # wrong
        angles = torch.outer(t, inv_freq.type_as(t))
        emb = torch.stack((angles.sin(), angles.cos()), dim=-1).flatten(-2)
        return self.dropout(x + emb.type_as(x))


@wrong(
    "PositionalEncoding",
    unlisted="two bugs: the table is a plain attribute that .to() leaves behind, and += changes x",
)
class AttributePositions(nn.Module):
    def __init__(self, d_model, max_length, dropout):
        super().__init__()
        self.encoding = sinusoidal_table(max_length, d_model)  # wrong
        self.drop_out = nn.Dropout(dropout)

    def forward(self, x, start=0):
        batch_size, seq_len, _ = x.size()
        x += self.encoding[start : start + seq_len, :]  # wrong
        return self.drop_out(x)
