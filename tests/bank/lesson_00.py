"""Answers to lesson 00, the tour: model-written and model-labelled."""

import torch

from tests.bank.labels import right, wrong


@right("last_position")
def last_by_stacking(batch):
    return torch.stack([sentence[len(sentence) - 1] for sentence in batch])


@right("last_position")
def last_by_select(x):
    assert x.ndim == 3, "expected (batch, time, width)"
    return x.select(dim=1, index=x.shape[1] - 1).clone()


@wrong("last_position", unlisted="takes the last feature, not the last position")
def last_feature(x):
    return x[..., -1]  # wrong


@wrong("last_position", unlisted="a bare squeeze also drops a batch or a width of 1")
def last_squeezed(x):
    tail = x[:, x.size(1) - 1 :, :]
    return tail.squeeze()  # wrong


@right("row_shares")
def shares_by_recursion(numbers):
    if numbers.dim() == 1:
        return numbers / numbers.sum()
    return torch.stack([shares_by_recursion(part) for part in numbers])


@right("row_shares")
def shares_in_a_copy(x):
    totals = torch.einsum("...i->...", x).unsqueeze(-1)
    shares = x.clone()
    shares /= totals
    return shares


@wrong("row_shares", unlisted="sums axis 1, which is the last only of a matrix")
def shares_of_axis_one(x):
    return x * torch.sum(x, 1, True).reciprocal()  # wrong


@wrong("row_shares", unlisted="the sums lose their axis, and line up with the columns")
def shares_without_keepdim(x):
    totals = torch.sum(x, axis=-1)  # wrong
    return torch.div(x, totals)


@wrong("row_shares", unlisted="divides the caller's tensor in place")
def shares_in_place(x):
    x /= x.sum(-1).unsqueeze(-1)  # wrong
    return x


@right("deal_cards")
def deal_by_strides(decks, players):
    return torch.stack([decks[:, seat::players] for seat in range(players)], dim=1)


@right("deal_cards")
def deal_one_at_a_time(cards, n):
    hands = cards.new_zeros(len(cards), n, cards.shape[1] // n)
    for turn in range(cards.shape[1]):
        hands[:, turn % n, turn // n] = cards[:, turn]
    return hands


@wrong("deal_cards", unlisted="cuts the deck into runs instead of dealing it")
def deal_in_runs(decks, players):
    return torch.stack(decks.chunk(players, dim=1), dim=1)  # wrong


@wrong("deal_cards", unlisted="returns floats")
def deal_into_floats(decks, players):
    hands = torch.zeros(
        decks.size(0), players, decks.size(1) // players, device=decks.device
    )  # wrong
    for seat in range(players):
        hands[:, seat] = decks[:, seat::players]
    return hands


@right("dot_products")
def dots_by_einsum(a, b):
    return torch.einsum("...iw,...jw->...ij", a, b)


@right("dot_products")
def dots_by_broadcasting(first, second):
    print(first.shape, second.shape)
    return (first.unsqueeze(-2) * second.unsqueeze(-3)).sum(-1)


@wrong("dot_products", unlisted="reshapes where it should transpose")
def dots_with_a_reshape(first, second):
    *batch, others, width = second.shape
    return torch.matmul(first, second.reshape(*batch, width, others))  # wrong


@wrong("dot_products", unlisted="works with exactly one batch axis")
def dots_by_bmm(first, second):
    return torch.bmm(first, second.permute(0, 2, 1))  # wrong


@right("last_position")
def last_by_stacking_sentences(batch):
    return torch.stack([sentence[len(sentence) - 1] for sentence in batch])


@right("last_position")
def last_by_select_2(x):
    assert x.ndim == 3, "batch, time, width"
    print("got", tuple(x.shape))
    return x.select(dim=1, index=x.shape[1] - 1).clone()


@wrong("last_position", unlisted="a bare squeeze also drops a batch or width of 1")
def last_then_bare_squeeze(x):
    tail = x[:, -1:, :]
    return tail.squeeze()  # wrong


@wrong("last_position", unlisted="takes the last number of each vector, not the last vector")
def last_along_width(x):
    return x[..., -1]  # wrong


@right("row_shares")
def shares_by_reciprocal(x):
    totals = torch.einsum("...i->...", x)
    return x * totals.reciprocal().unsqueeze(-1)


@right("row_shares")
def shares_by_recursion_2(numbers):
    def share(part):
        if part.dim() == 1:
            return part / part.sum()
        return torch.stack([share(inner) for inner in part])

    return share(numbers)


@wrong("row_shares", unlisted="sums axis 1, which is the last only for two axes")
def shares_of_axis_one_2(x):
    total = torch.sum(x, 1, keepdim=True)  # wrong
    return torch.div(x, total)


@right("deal_cards")
def deal_by_strided_slices(decks, players):
    hands = [decks[:, seat::players] for seat in range(players)]
    return torch.stack(hands, dim=1)


@right("deal_cards")
def deal_one_card_at_a_time(decks, players):
    hands = decks.new_empty(len(decks), players, decks.shape[1] // players)
    for card in range(decks.shape[1]):
        turn, seat = divmod(card, players)
        hands[:, seat, turn] = decks[:, card]
    return hands


@wrong("deal_cards", unlisted="cuts the deck into runs instead of dealing round the table")
def deal_in_runs_2(decks, players):
    return torch.stack(decks.chunk(players, dim=1), dim=1)  # wrong


@wrong("deal_cards", unlisted="whole-number cards come back as float32")
def deal_into_float_hands(decks, players):
    hands = torch.zeros(
        decks.shape[0], players, decks.shape[1] // players, device=decks.device
    )  # wrong
    for seat in range(players):
        hands[:, seat] = decks[:, seat::players]
    return hands


@right("dot_products")
def dots_by_broadcasting_2(first, second):
    pairs = first.unsqueeze(-2) * second.unsqueeze(-3)
    return pairs.sum(dim=-1)


@wrong("dot_products", unlisted="handles no batch axis or one, but not two")
def dots_for_two_or_three_axes(first, second):
    if first.dim() == 2:
        return torch.mm(first, second.t())
    return torch.matmul(first, second.transpose(1, 2))  # wrong
