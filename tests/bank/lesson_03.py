"""Answers to lesson 03, positional encoding: model-written and model-labelled."""

import math

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from reference import sinusoidal_table
from tests.bank.labels import right, wrong


def weave(even, odd):
    table = torch.empty(len(even), 2 * even.shape[1])
    table[:, ::2], table[:, 1::2] = even, odd
    return table


@right("sinusoidal_table")
def table_by_loops(n, d):
    table = torch.zeros(n, d)
    for i in range(d // 2):
        wavelength = math.pow(10000, 2 * i / d)
        table[:, 2 * i] = torch.tensor([math.sin(p / wavelength) for p in range(n)])
        table[:, 2 * i + 1] = torch.tensor([math.cos(p / wavelength) for p in range(n)])
    return table


@right("sinusoidal_table")
def table_by_exp_log(length, d_model):
    assert d_model % 2 == 0
    rates = torch.exp(torch.arange(0, d_model, 2) * (-math.log(10000.0) / d_model))
    angles = torch.outer(torch.arange(length).float(), rates)
    return weave(torch.sin(angles), torch.cos(angles))


@right("sinusoidal_table")
def table_by_phase_in_numpy(length, d_model):
    pair, odd = np.divmod(np.arange(d_model), 2)
    angles = np.outer(np.arange(length), 1e-4 ** (2 * pair / d_model))
    return torch.tensor(np.sin(angles + odd * np.pi / 2), dtype=torch.float32)


@wrong("sinusoidal_table", "pe-exponent-per-column")
def table_with_column_exponent(length, d_model):
    angles = np.arange(length)[:, None] / np.power(10000, 2 * np.arange(d_model) / d_model)  # wrong
    angles[:, 0::2] = np.sin(angles[:, 0::2])
    angles[:, 1::2] = np.cos(angles[:, 1::2])
    return torch.from_numpy(angles).float()


@wrong("sinusoidal_table", "pe-exponent-doubled")
def table_doubles_even_columns(length, d_model):
    columns = []
    for i in range(0, d_model, 2):
        angle = torch.arange(length) / 10000 ** (2 * i / d_model)  # wrong
        columns += [angle.sin(), angle.cos()]
    return torch.column_stack(columns)


@wrong("sinusoidal_table", "pe-cos-own-frequency")
def table_with_unpaired_cosines(length, d_model):
    waves = [torch.sin, torch.cos]
    place = torch.arange(length)
    return torch.stack(
        [waves[j % 2](place * 1e4 ** (-j / d_model)) for j in range(d_model)], 1
    )  # wrong


@wrong("sinusoidal_table", "pe-wrong-base")
def table_with_base_1000(length, d_model):
    rates = (-math.log(1e3) * torch.arange(d_model // 2) * 2 / d_model).exp()  # wrong
    angles = torch.arange(length).unsqueeze(1) * rates
    return weave(angles.sin(), angles.cos())


@wrong("sinusoidal_table", "pe-base-exponent-swapped")
def table_with_power_upside_down(length, d_model):
    fractions = torch.arange(d_model // 2) / (d_model // 2)
    angles = torch.arange(length).unsqueeze(1) * torch.pow(fractions, 1e-4)  # wrong
    return weave(angles.sin(), angles.cos())


@wrong("sinusoidal_table", "pe-multiplied-by-wavelength")
def table_without_the_minus(length, d_model):
    rates = torch.exp(torch.arange(0, d_model, 2) * (math.log(10000.0) / d_model))  # wrong
    angles = torch.arange(length).view(-1, 1) * rates
    return weave(angles.sin(), angles.cos())


@wrong("sinusoidal_table", "pe-sin-cos-swapped")
def table_from_complex_numbers(length, d_model):
    angles = torch.outer(torch.arange(length), 1e-4 ** (torch.arange(0, d_model, 2) / d_model))
    return torch.view_as_real(torch.polar(torch.ones_like(angles), angles)).flatten(1)  # wrong


@wrong("sinusoidal_table", "pe-wrong-base", "pe-sin-cos-swapped")
def table_with_two_slips(length, d_model):
    angles = torch.arange(length)[:, None] * 1000 ** -(
        torch.arange(0, d_model, 2) / d_model
    )  # wrong
    return weave(even=angles.cos(), odd=angles.sin())  # wrong


@wrong("sinusoidal_table", unlisted="counts positions from 1")
def table_from_position_one(length, d_model):
    angles = torch.ones(length, 1).cumsum(0) * 1e-4 ** (
        torch.arange(0, d_model, 2) / d_model
    )  # wrong
    return weave(angles.sin(), angles.cos())


@wrong("sinusoidal_table", unlisted="returns float64")
def table_in_float64(length, d_model):
    angles = np.outer(np.arange(length), 1e-4 ** (np.arange(0, d_model, 2) / d_model))
    return torch.tensor(
        np.dstack([np.sin(angles), np.cos(angles)]).reshape(length, d_model)
    )  # wrong


class Positions(nn.Module):
    def __init__(self, d_model, max_len, p):
        super().__init__()
        self.register_buffer("pe", sinusoidal_table(max_len, d_model).unsqueeze(0))
        self.drop = nn.Dropout(p)

    def rows(self, x, start):
        return self.pe.narrow(1, start, x.shape[1])


@right("PositionalEncoding")
class PositionsAddedToACopy(Positions):
    def forward(self, x, start=0):
        total = x.clone()
        for t in range(x.shape[1]):
            total[:, t] += self.pe[0, start + t]
        return self.drop(total)


@right("PositionalEncoding")
class PositionsMadeEachCall(nn.Module):
    def __init__(self, d_model, max_length, dropout):
        super().__init__()
        self.rate = dropout

    def forward(self, vectors, start=0):
        _, time, width = vectors.shape
        rows = sinusoidal_table(start + time, width)[start:].to(vectors)
        return F.dropout(rows + vectors, p=self.rate, training=self.training)


@right("PositionalEncoding")
class PositionsMovedEachCall(nn.Module):
    def __init__(self, d_model, max_length, dropout):
        super().__init__()
        self.waves = sinusoidal_table(length=max_length, d_model=d_model)
        self.keep = 1 - dropout

    def forward(self, x, start=0):
        y = x + self.waves[start : start + x.size(1)].to(device=x.device, dtype=x.dtype)
        if self.training and self.keep < 1:
            y = y * torch.empty_like(y).bernoulli_(self.keep) / (self.keep or 1)
        return y


@wrong("PositionalEncoding", "embedding-scale-twice")
class PositionsScaleTheTokens(Positions):
    def forward(self, x, start=0):
        x = x * math.sqrt(x.shape[-1])  # wrong
        return self.drop(x + self.rows(x, start))


@wrong("PositionalEncoding", "scale-after-adding-position")
class PositionsScaleTheSum(Positions):
    def forward(self, x, start=0):
        return self.drop(torch.add(x, self.rows(x, start))) * x.shape[2] ** 0.5  # wrong


@wrong("PositionalEncoding", "embedding-dropout-missing")
class PositionsDiscardDropout(Positions):
    def forward(self, x, start=0):
        total = x + self.rows(x, start)
        self.drop(total)  # wrong
        return total


@wrong("PositionalEncoding", "pe-indexed-by-batch")
class PositionsTimeFirst(Positions):
    def forward(self, x, start=0):
        return self.drop(x + self.pe.transpose(0, 1)[start : start + len(x)])  # wrong


@wrong("PositionalEncoding", "pe-concatenated-to-embedding")
class PositionsJoinedOn(Positions):
    def forward(self, x, start=0):
        return self.drop(torch.dstack([x, self.rows(x, start).expand_as(x)]))  # wrong


@wrong("PositionalEncoding", "pe-table-trainable")
class PositionsInAnEmbedding(nn.Module):
    def __init__(self, d_model, max_length, dropout):
        super().__init__()
        table = sinusoidal_table(max_length, d_model)
        self.lookup = nn.Embedding.from_pretrained(table, freeze=False)  # wrong
        self.drop = nn.Dropout(dropout)

    def forward(self, x, start=0):
        return self.drop(x + self.lookup(start + torch.arange(x.size(1), device=x.device)))


@wrong("PositionalEncoding", "cache-position-not-offset")
class PositionsAlwaysFromZero(Positions):
    def forward(self, x, start=0):
        return self.drop(self.pe[:, : x.shape[1]] + x)  # wrong


@wrong("PositionalEncoding", "cache-position-not-offset", "embedding-dropout-missing")
class PositionsBare(Positions):
    def forward(self, x, start=0):
        return x + self.pe[0, : x.size(-2)]  # wrong


@wrong("PositionalEncoding", "table-not-a-buffer")
class PositionsInAnAttribute(nn.Module):
    def __init__(self, d_model, max_length, dropout):
        super().__init__()
        self.waves = sinusoidal_table(max_length, d_model)[None]  # wrong
        self.p = dropout

    def forward(self, x, start=0):
        return F.dropout(x + self.waves[:, start:][:, : x.size(1)], self.p, self.training)


@wrong("PositionalEncoding", "positions-in-low-precision")
class PositionsInTheInputsDtype(Positions):
    def forward(self, x, start=0):
        _, time, width = x.shape
        places = torch.arange(start, start + time).to(x)  # wrong
        angles = places[:, None] * 1e-4 ** (torch.arange(0, width, 2).to(x) / width)  # wrong
        return self.drop(x + torch.dstack([angles.sin(), angles.cos()]).view(time, width))


@wrong("PositionalEncoding", unlisted="drops out in eval mode too")
class PositionsAlwaysDrop(Positions):
    def forward(self, x, start=0):
        return F.dropout(x + self.rows(x, start), self.drop.p)  # wrong


@wrong("PositionalEncoding", unlisted="drops out the tokens before adding the positions")
class PositionsAfterDropout(Positions):
    def forward(self, x, start=0):
        return self.rows(x, start) + self.drop(x)  # wrong


@wrong("PositionalEncoding", unlisted="refuses an input that ends exactly at max_length")
class PositionsRefuseTheLastRow(Positions):
    def forward(self, x, start=0):
        assert start + x.size(1) < self.pe.size(1), "too long"  # wrong
        return self.drop(x + self.rows(x, start))


@right("sinusoidal_table")
def table_by_two_loops(length, d_model):
    rows = []
    for pos in range(length):
        row = []
        for i in range(d_model // 2):
            angle = pos / math.pow(10000, 2 * i / d_model)
            row += [math.sin(angle), math.cos(angle)]
        rows.append(row)
    return torch.tensor(rows).reshape(length, d_model)


@right("sinusoidal_table")
def table_as_phase_shifted_sines(n, d):
    column = np.arange(d)
    angles = np.outer(np.arange(n), np.exp(-np.log(1e4) * (column - column % 2) / d))
    return torch.from_numpy(np.sin(angles + column % 2 * np.pi / 2)).float()


@wrong("sinusoidal_table", "pe-exponent-per-column")
def table_with_column_as_i(length, d_model):
    angles = np.arange(length)[:, None] / np.power(10000, 2 * np.arange(d_model) / d_model)  # wrong
    angles[:, 0::2] = np.sin(angles[:, 0::2])
    angles[:, 1::2] = np.cos(angles[:, 1::2])
    return torch.tensor(angles, dtype=torch.float32)


@wrong("sinusoidal_table", "pe-exponent-doubled")
def table_doubles_the_even_index(length, d_model):
    table, pos = torch.empty(length, d_model), torch.arange(length)
    for i in range(0, d_model, 2):
        angle = pos / 10000 ** (2 * i / d_model)  # wrong
        table[:, i], table[:, i + 1] = angle.sin(), angle.cos()
    return table


@wrong("sinusoidal_table", "pe-cos-own-frequency")
def table_each_column_its_own_angle(length, d_model):
    columns = []
    for j in range(d_model):
        wave = torch.cos if j % 2 else torch.sin
        columns.append(wave(torch.arange(length) / 10000 ** (j / d_model)))  # wrong
    return torch.stack(columns, 1)


@wrong("sinusoidal_table", "pe-wrong-base")
def table_with_a_zero_short(length, d_model):
    speeds = torch.exp(torch.arange(0, d_model, 2) * (-math.log(1000.0) / d_model))  # wrong
    angles = torch.outer(torch.arange(length).float(), speeds)
    return torch.dstack([angles.sin(), angles.cos()]).reshape(length, d_model)


@wrong("sinusoidal_table", "pe-base-exponent-swapped")
def table_with_pow_arguments_swapped(length, d_model):
    fraction = torch.arange(d_model // 2) / (d_model // 2)
    angles = torch.arange(length).unsqueeze(1) * torch.pow(fraction, 1e-4)  # wrong
    table = torch.zeros(length, d_model)
    table[:, ::2], table[:, 1::2] = torch.sin(angles), torch.cos(angles)
    return table


@wrong("sinusoidal_table", "pe-multiplied-by-wavelength")
def table_without_the_minus_2(length, d_model):
    position = torch.arange(length).unsqueeze(1)
    div_term = torch.exp(torch.arange(0, d_model, 2) * math.log(10000.0) / d_model)  # wrong
    pe = torch.zeros(length, d_model)
    pe[:, 0::2] = torch.sin(position * div_term)
    pe[:, 1::2] = torch.cos(position * div_term)
    return pe


@wrong("sinusoidal_table", "pe-sin-cos-swapped")
def table_with_parity_reversed(length, d_model):
    j = torch.arange(d_model)
    angles = torch.arange(length)[:, None] / 10000 ** (2 * (j // 2) / d_model)
    return torch.where((j % 2).bool(), angles.sin(), angles.cos())  # wrong


@wrong("sinusoidal_table", "pe-wrong-base", "pe-sin-cos-swapped")
def table_from_polar_with_small_base(length, d_model):
    angles = torch.arange(length)[:, None] * 1000 ** (
        -torch.arange(0, d_model, 2) / d_model
    )  # wrong
    return torch.view_as_real(torch.polar(torch.ones_like(angles), angles)).flatten(1)  # wrong


@wrong("sinusoidal_table", unlisted="returns NumPy's float64")
def table_left_in_float64(length, d_model):
    angles = np.arange(length)[:, None] / 10000 ** (np.arange(0, d_model, 2) / d_model)
    return torch.tensor(
        np.dstack([np.sin(angles), np.cos(angles)]).reshape(length, d_model)
    )  # wrong


@right("PositionalEncoding")
class PositionsWithBatchAxis(nn.Module):
    def __init__(self, d_model, max_length, dropout):
        super().__init__()
        self.drop = nn.Dropout(p=dropout)
        self.register_buffer("pe", sinusoidal_table(max_length, d_model).unsqueeze(0))

    def forward(self, x, start=0):
        out = x.clone()
        out += self.pe.narrow(1, start, x.shape[1])
        return self.drop(out)


@right("PositionalEncoding")
class PositionsMadeOnEachCall(nn.Module):
    def __init__(self, d_model, max_length, dropout):
        super().__init__()
        self.limit, self.rate = max_length, dropout

    def forward(self, words, start=0):
        _, time, width = words.shape
        assert start + time <= self.limit
        rows = sinusoidal_table(start + time, width)[start:].to(words)
        return F.dropout(rows + words, self.rate, training=self.training)


@wrong("PositionalEncoding", "embedding-scale-twice")
class PositionsScaleTheWordsAgain(PositionsWithBatchAxis):
    def forward(self, x, start=0):
        x = x * math.sqrt(x.size(-1))  # wrong
        x = x + self.pe[:, start : start + x.size(1)]
        return self.drop(x)


@wrong("PositionalEncoding", "scale-after-adding-position")
class PositionsScaleTheSum2(PositionsWithBatchAxis):
    def forward(self, x, start=0):
        _, time, width = x.shape
        total = x + self.pe[0, start : start + time]
        return self.drop(width**0.5 * total)  # wrong


@wrong("PositionalEncoding", "embedding-dropout-missing")
class PositionsDiscardTheDropout(PositionsWithBatchAxis):
    def forward(self, x, start=0):
        total = x + self.pe[:, start : start + x.shape[1]]
        self.drop(total)  # wrong
        return total


@wrong("PositionalEncoding", "pe-indexed-by-batch")
class PositionsTimeFirst2(nn.Module):
    def __init__(self, d_model, max_length, dropout):
        super().__init__()
        self.dropout = nn.Dropout(dropout)
        self.register_buffer("pe", sinusoidal_table(max_length, d_model).unsqueeze(1))  # wrong

    def forward(self, x, start=0):
        return self.dropout(x + self.pe[start : start + x.size(0)])  # wrong


@wrong("PositionalEncoding", "pe-concatenated-to-embedding")
class PositionsJoinedOn2(PositionsWithBatchAxis):
    def forward(self, x, start=0):
        rows = self.pe[:, start : start + x.shape[1]].expand_as(x)
        return self.drop(torch.cat((x, rows), dim=2))  # wrong


@wrong("PositionalEncoding", "pe-table-trainable")
class PositionsAsParameter(nn.Module):
    def __init__(self, d_model, max_length, dropout):
        super().__init__()
        self.waves = nn.Parameter(sinusoidal_table(max_length, d_model))  # wrong
        self.drop = nn.Dropout(dropout)

    def forward(self, x, start=0):
        return self.drop(x + self.waves[start:][: x.shape[1]])


@wrong("PositionalEncoding", "cache-position-not-offset")
class PositionsAlwaysFromZero2(PositionsWithBatchAxis):
    def forward(self, x, start=0):
        time = x.shape[1]
        return self.drop(torch.add(x, self.pe[:, :time]))  # wrong


@wrong("PositionalEncoding", "table-not-a-buffer")
class PositionsAsPlainAttribute(nn.Module):
    def __init__(self, d_model, max_length, dropout):
        super().__init__()
        self.encoding = sinusoidal_table(max_length, d_model).requires_grad_(False)  # wrong
        self.drop = nn.Dropout(dropout)

    def forward(self, x, start=0):
        return self.drop(x + self.encoding[None, start : start + x.shape[1], :])


@wrong("PositionalEncoding", "positions-in-low-precision")
class PositionsInTheInputsDtype2(PositionsMadeOnEachCall):
    def forward(self, x, start=0):
        _, time, width = x.shape
        like = {"device": x.device, "dtype": x.dtype}  # wrong
        angles = torch.arange(start, start + time, **like)[:, None] / 10000 ** (  # wrong
            torch.arange(0, width, 2, **like) / width
        )
        rows = torch.stack((angles.sin(), angles.cos()), 2).reshape(time, width)
        return F.dropout(x + rows, self.rate, self.training)


@wrong("PositionalEncoding", "cache-position-not-offset", "embedding-dropout-missing")
class PositionsBareMinimum(PositionsWithBatchAxis):
    def forward(self, x, start=0):
        return x + self.pe[:, : x.size(1)]  # wrong


@wrong("PositionalEncoding", unlisted="F.dropout is not told the mode, so it drops in eval mode")
class PositionsDropInEvalMode(PositionsMadeOnEachCall):
    def forward(self, x, start=0):
        rows = sinusoidal_table(self.limit, x.shape[2]).to(x)
        return F.dropout(x + rows[start : start + x.shape[1]], p=self.rate)  # wrong


@wrong("PositionalEncoding", unlisted="refuses a sentence that ends exactly at max_length")
class PositionsRefuseTheLastRow2(PositionsWithBatchAxis):
    def forward(self, x, start=0):
        stop = start + x.shape[1]
        assert stop < self.pe.shape[1], "too long"  # wrong
        return self.drop(x + self.pe[:, start:stop])
