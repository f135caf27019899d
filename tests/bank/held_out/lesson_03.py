"""Answers to lesson 03: model-written and model-labelled."""

import math

import torch
import torch.nn.functional as F
from torch import nn

from reference import sinusoidal_table
from tests.bank.labels import right, wrong


@right("sinusoidal_table")
def table_by_stacking(length, d_model):
    inv_freq = 1.0 / (10000 ** (torch.arange(0, d_model, 2).float() / d_model))
    angles = torch.einsum("p,f->pf", torch.arange(length).float(), inv_freq)
    return torch.stack((angles.sin(), angles.cos()), dim=-1).flatten(1)


def _angle(position, column, width):
    return position / math.pow(10000, 2 * (column // 2) / width)


@right("sinusoidal_table")
def table_from_lists(length, d_model):
    rows = []
    for pos in range(length):
        angles = [_angle(pos, j, d_model) for j in range(d_model)]
        rows.append([math.cos(a) if j % 2 else math.sin(a) for j, a in enumerate(angles)])
    return torch.tensor(rows, dtype=torch.float32).reshape(length, d_model)


@wrong("sinusoidal_table", unlisted="doubles an index that already counts in twos")
def table_doubled_index(length, d_model):
    encoding = torch.zeros(length, d_model)
    pos = torch.arange(length).float()
    for i in range(0, d_model, 2):
        divisor = 10000 ** ((2 * i) / d_model)  # wrong
        encoding[:, i] = torch.sin(pos / divisor)
        encoding[:, i + 1] = torch.cos(pos / divisor)
    return encoding


@wrong("sinusoidal_table", unlisted="the exponent has lost its minus, so later pairs turn faster")
def table_without_minus(length, d_model):
    pe = torch.zeros(length, d_model)
    position = torch.arange(0, length, dtype=torch.float).unsqueeze(1)
    even = torch.arange(0, d_model, 2).float()
    div_term = torch.exp(even * (math.log(10000.0) / d_model))  # wrong
    pe[:, 0::2] = torch.sin(position * div_term)
    pe[:, 1::2] = torch.cos(position * div_term)
    return pe


@wrong("sinusoidal_table", unlisted="the positions are not a column, so the division raises")
def table_flat_positions(length, d_model):
    pos = torch.arange(length, dtype=torch.float32)  # wrong
    two_i = torch.arange(0, d_model, step=2, dtype=torch.float32)
    denominator = torch.pow(10000, two_i / d_model)
    theta = pos / denominator  # wrong
    table = torch.empty(length, d_model)
    table[:, ::2] = theta.sin()
    table[:, 1::2] = theta.cos()
    return table


@wrong("sinusoidal_table", unlisted="counts positions from 1, and puts all the sines first")
def table_in_halves_from_one(length, d_model):
    steps = torch.arange(1, length + 1).float()  # wrong
    rates = 10000.0 ** (-2 * torch.arange(d_model // 2) / d_model)
    scaled_time = torch.outer(steps, rates)
    signal = torch.cat([torch.sin(scaled_time), torch.cos(scaled_time)], dim=1)  # wrong
    return signal


@right("PositionalEncoding")
class AnnotatedPositions(nn.Module):
    def __init__(self, d_model, max_length, dropout):
        super().__init__()
        self.dropout = nn.Dropout(p=dropout)
        pe = torch.zeros(max_length, d_model)
        position = torch.arange(0, max_length).unsqueeze(1)
        div_term = torch.exp(torch.arange(0, d_model, 2) * -(math.log(10000.0) / d_model))
        pe[:, 0::2] = torch.sin(position * div_term)
        pe[:, 1::2] = torch.cos(position * div_term)
        self.register_buffer("pe", pe.unsqueeze(0))

    def forward(self, x, start=0):
        x = x + self.pe.narrow(1, start, x.size(1)).to(x.dtype)
        return self.dropout(x)


@right("PositionalEncoding")
class PositionsOnDemand(nn.Module):
    def __init__(self, d_model, max_length, dropout):
        super().__init__()
        self.width, self.rate = d_model, dropout

    def forward(self, x, start=0):
        end = start + x.shape[1]
        rows = sinusoidal_table(end, self.width)[start:]
        rows = rows.to(device=x.device, dtype=x.dtype)
        return F.dropout(torch.add(x, rows), self.rate, training=self.training)


@wrong("PositionalEncoding", unlisted="functional dropout stays on in eval mode")
class PositionsAlwaysDropping(nn.Module):
    def __init__(self, d_model, max_length, dropout):
        super().__init__()
        self.p = dropout
        self.register_buffer("pos_table", sinusoidal_table(max_length, d_model))

    def forward(self, x, start=0):
        seq_len = x.size(1)
        out = x + self.pos_table[start : start + seq_len]
        out = F.dropout(out, p=self.p)  # wrong
        return out


@wrong("PositionalEncoding", unlisted="the slice's end leaves out start, so too few rows are taken")
class PositionsShortSlice(nn.Module):
    def __init__(self, d_model, max_length, dropout):
        super().__init__()
        self.register_buffer("encoding", sinusoidal_table(max_length, d_model), persistent=False)
        self.drop = nn.Dropout(dropout)

    def forward(self, x, start=0):
        _, time, _ = x.shape
        positions = self.encoding[start:time, :]  # wrong
        summed = x + positions[None]
        return self.drop(summed)


@wrong("PositionalEncoding", unlisted="time-first code: gives each sentence one position's row")
class PositionsTimeFirst(nn.Module):
    def __init__(self, d_model, max_length, dropout):
        super().__init__()
        self.dropout = nn.Dropout(dropout)
        pos_embedding = sinusoidal_table(max_length, d_model)
        pos_embedding = pos_embedding.unsqueeze(-2)  # wrong
        self.register_buffer("pos_embedding", pos_embedding)

    def forward(self, x, start=0):
        return self.dropout(x + self.pos_embedding[start : start + x.size(0)])  # wrong


@wrong("PositionalEncoding", unlisted="rounds the positions to the dtype of x, even bfloat16")
class PositionsInInputDtype(nn.Module):
    def __init__(self, d_model, max_length, dropout):
        super().__init__()
        self.d_model = d_model
        self.dropout = nn.Dropout(dropout)

    def forward(self, x, start=0):
        t = torch.arange(start, start + x.size(1), device=x.device).to(x.dtype)  # wrong
        exponents = torch.arange(0, self.d_model, 2, device=x.device).float() / self.d_model
        angles = t[:, None] / 10000**exponents
        waves = torch.stack([angles.sin(), angles.cos()], dim=2).flatten(1)
        return self.dropout(x + waves.to(x.dtype))
