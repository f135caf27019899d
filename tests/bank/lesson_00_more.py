"""Answers to lesson 00: model-written and model-labelled."""

import torch

from tests.bank.labels import right, wrong


@right("last_position")
def last_position_select(x):
    return x.select(dim=1, index=x.size(1) - 1)


@right("last_position")
def last_position_stacked(x):
    finals = []
    for sentence in x:
        finals.append(sentence[-1])
    return torch.stack(finals)


@wrong("last_position", unlisted="indexes the width axis instead of time")
def last_position_dots(x):
    return x[..., -1]  # wrong


@wrong("last_position", unlisted="a bare squeeze also drops a batch or a width of one")
def last_position_sliced(x):
    tail = x[:, -1:, :]
    tail = tail.squeeze()  # wrong
    return tail


@wrong("last_position", unlisted="indexes time with its length, one past the end")
def last_position_unpacked(x):
    batch, time, width = x.shape
    last = time  # wrong
    return x[:, last, :]


@wrong("last_position", unlisted="copies into a float32 CPU tensor, losing the dtype and device")
def last_position_filled(x):
    B, T, C = x.size()
    out = torch.zeros(B, C)  # wrong
    for b in range(B):
        out[b] = x[b, T - 1]
    return out


@right("row_shares")
def row_shares_einsum(x):
    totals = torch.einsum("...i->...", x)
    return torch.div(x, totals[..., None])


@right("row_shares")
def row_shares_recursive(x):
    if x.dim() == 1:
        return x / x.sum()
    return torch.stack([row_shares_recursive(part) for part in x])


@wrong("row_shares", unlisted="the sums lose their axis, so they broadcast along the columns")
def row_shares_totals(x):
    totals = torch.sum(x, dim=-1)  # wrong
    shares = x / totals  # wrong
    return shares


@wrong("row_shares", unlisted="sums over axis 1, which is the last axis only for a matrix")
def row_shares_matrix(x):
    return x / x.sum(1, keepdim=True)  # wrong


@wrong("row_shares", unlisted="divides a view of the input in place")
def row_shares_by_row(x):
    rows = x.reshape(-1, x.shape[-1])  # wrong
    for i in range(len(rows)):
        total = rows[i].sum()
        rows[i] /= total  # wrong
    return rows.reshape(x.shape)


@wrong("row_shares", unlisted="divides by the row's Euclidean length instead of its sum")
def row_shares_normalized(x):
    return torch.nn.functional.normalize(x, dim=-1)  # wrong


@right("deal_cards")
def deal_cards_strided(decks, players):
    return torch.stack([decks[:, seat::players] for seat in range(players)], dim=1)


@right("deal_cards")
def deal_cards_indexed(decks, players):
    rounds = decks.shape[1] // players
    seat = torch.arange(players, device=decks.device).unsqueeze(1)
    turn = torch.arange(rounds, device=decks.device).unsqueeze(0)
    which_card = turn * players + seat
    return decks[:, which_card]


@wrong("deal_cards", unlisted="gives each player a run of consecutive cards")
def deal_cards_chunked(decks, players):
    hands = decks.chunk(players, dim=-1)  # wrong
    return torch.stack(hands, dim=1)


@wrong("deal_cards", unlisted="throws away the result of the transpose")
def deal_cards_rounds(decks, players):
    n, cards = decks.shape
    dealt = decks.reshape(n, cards // players, players)
    dealt.transpose(1, 2)  # wrong
    return dealt


@wrong("deal_cards", unlisted="true division makes a float size, and reshape crashes on it")
def deal_cards_sizes(decks, players):
    batch = decks.size(0)
    per_player = decks.size(1) / players  # wrong
    table = decks.reshape(batch, per_player, players)
    return table.permute(0, 2, 1)


@wrong(
    "deal_cards",
    unlisted="two bugs: the hands are float32 on the CPU, and the last card is never dealt",
)
def deal_cards_one_by_one(decks, players):
    batch, cards = decks.shape
    hands = torch.zeros(batch, players, cards // players)  # wrong
    for card in range(cards - 1):  # wrong
        hands[:, card % players, card // players] = decks[:, card]
    return hands


@right("dot_products")
def dot_products_einsum(first, second):
    return torch.einsum("...rw,...ow->...ro", first, second)


@right("dot_products")
def dot_products_by_column(first, second):
    columns = []
    for other in second.unbind(dim=-2):
        columns.append((first * other.unsqueeze(-2)).sum(dim=-1))
    return torch.stack(columns, dim=-1)


@wrong("dot_products", unlisted="swaps the first two axes, which is right only with no batch")
def dot_products_flipped(first, second):
    flipped = second.transpose(0, 1)  # wrong
    return torch.matmul(first, flipped)


@wrong("dot_products", unlisted="reshapes second where it should transpose it")
def dot_products_reshaped(first, second):
    *batch, others, width = second.shape
    columns = second.reshape(*batch, width, others)  # wrong
    return first @ columns


@wrong("dot_products", unlisted="the new axes are swapped, so the result is transposed")
def dot_products_broadcast(first, second):
    a = first[..., None, :, :]  # wrong
    b = second[..., :, None, :]  # wrong
    products = a * b
    return products.sum(-1)


@wrong("dot_products", unlisted="bmm takes exactly one batch axis, so two or more crash")
def dot_products_bmm(first, second):
    if first.dim() == 2:
        return torch.mm(first, second.t())
    return torch.bmm(first, second.transpose(-1, -2))  # wrong
