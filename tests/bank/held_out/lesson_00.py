"""Answers to lesson 00: model-written and model-labelled."""

import torch
import torch.nn.functional as F

from tests.bank.labels import right, wrong


@right("last_position")
def last_by_select(x):
    return x.select(dim=1, index=x.size(1) - 1)


@right("last_position")
def last_of_each_sentence(x):
    endings = []
    for sentence in x:
        endings.append(sentence[len(sentence) - 1])
    return torch.stack(endings)


@wrong("last_position", unlisted="a bare squeeze also drops a batch or a width of one")
def last_slice_squeezed(x):
    tail = x[:, -1:, :]
    return tail.squeeze()  # wrong


@wrong("last_position", unlisted="takes the last number of each vector, not the last vector")
def last_with_ellipsis(x):
    return x[..., -1]  # wrong


@wrong("last_position", unlisted="the last index is one past the end, so the lookup raises")
def last_by_length(x):
    batch, time, width = x.shape
    final = time  # wrong
    vectors = [x[b, final] for b in range(batch)]
    return torch.stack(vectors, dim=0)


@wrong("last_position", unlisted="the result is always float32 on the CPU")
def last_into_zeros(x):
    n, _, d = x.shape
    out = torch.zeros(n, d)  # wrong
    for i in range(n):
        out[i] = x[i, -1]
    return out


@right("row_shares")
def shares_by_einsum(x):
    totals = torch.einsum("...i->...", x)
    return torch.div(x, totals.unsqueeze(-1))


@right("row_shares")
def shares_row_by_row(x):
    rows = x.reshape(-1, x.shape[-1])
    done = []
    for row in rows:
        done.append(row / row.sum())
    return torch.stack(done).reshape(x.shape)


@wrong("row_shares", unlisted="adds the axis back in place 1, which is right only for a matrix")
def shares_with_column(x):
    sums = x.sum(dim=-1)
    sums = sums[:, None]  # wrong
    return x / sums


@wrong("row_shares", unlisted="divides by the row's Euclidean length, not by its sum")
def shares_by_normalize(x):
    return F.normalize(x, dim=-1)  # wrong


@wrong("row_shares", unlisted="divides the caller's tensor in place, through another name")
def shares_through_alias(x):
    result = x  # wrong
    total = torch.sum(result, -1, keepdim=True)
    result /= total  # wrong
    return result


@wrong("row_shares", unlisted="sums along the first axis, and divides the sum by the numbers")
def shares_upside_down(x):
    whole = x.sum(0, keepdim=True)  # wrong
    shares = whole / x  # wrong
    return shares


@right("deal_cards")
def deal_by_strides(decks, players):
    return torch.stack([decks[:, seat::players] for seat in range(players)], dim=1)


@right("deal_cards")
def deal_card_by_card(decks, players):
    n_decks, n_cards = decks.shape
    hands = decks.new_zeros(n_decks, players, n_cards // players)
    for card in range(n_cards):
        turn, player = divmod(card, players)
        hands[:, player, turn] = decks[:, card]
    return hands


@wrong("deal_cards", unlisted="gives each player a block of neighbouring cards")
def deal_in_chunks(decks, players):
    piles = torch.chunk(decks, players, dim=1)  # wrong
    return torch.stack(piles, dim=1)


@wrong("deal_cards", unlisted="the result of the transpose is thrown away")
def deal_without_keeping(decks, players):
    rounds = decks.reshape(decks.shape[0], -1, players)
    rounds.transpose(1, 2)  # wrong
    return rounds


@wrong("deal_cards", unlisted="true division gives a float size, so the reshape raises")
def deal_with_float_size(decks, players):
    batch, cards = decks.shape
    each = cards / players  # wrong
    table = decks.reshape(batch, each, players)
    return table.permute(0, 2, 1)


@wrong("deal_cards", unlisted="the loop stops before the last card, so that one is never dealt")
def deal_all_but_last(decks, players):
    b, c = decks.size()
    hands = torch.zeros(b, players, c // players, dtype=decks.dtype, device=decks.device)
    for i in range(b):
        for k in range(c - 1):  # wrong
            hands[i][k % players][k // players] = decks[i][k]
    return hands


@right("dot_products")
def dots_by_einsum(first, second):
    return torch.einsum("...rw,...ow->...ro", first, second)


@right("dot_products")
def dots_by_broadcasting(first, second):
    left = first.unsqueeze(-2)
    others = second.unsqueeze(-3)
    pairs = left * others
    return pairs.sum(-1)


@wrong("dot_products", unlisted="bmm works only with exactly one batch axis")
def dots_by_bmm(first, second):
    columns = second.transpose(-1, -2)
    return torch.bmm(first, columns)  # wrong


@wrong("dot_products", unlisted="reshapes the second tensor instead of transposing it")
def dots_by_reshape(first, second):
    *batch, others, width = second.shape
    turned = second.reshape(*batch, width, others)  # wrong
    result = torch.matmul(first, turned)
    return result


@wrong("dot_products", unlisted="stacks on the wrong axis, so the result is transposed")
def dots_stacked_as_rows(first, second):
    found = []
    for j in range(second.shape[-2]):
        found.append((first * second[..., j : j + 1, :]).sum(dim=-1))
    return torch.stack(found, dim=-2)  # wrong


@wrong("dot_products", unlisted="swaps the first two axes, which fails once there is a batch")
def dots_with_matrix_transpose(first, second):
    second_t = torch.transpose(second, 0, 1)  # wrong
    products = first @ second_t
    return products
