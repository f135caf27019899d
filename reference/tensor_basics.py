"""Four small tensor operations that the rest of the course often needs (lesson 00)."""

from torch import Tensor


def last_position(x: Tensor) -> Tensor:
    """Each sentence's last vector."""
    return x[:, -1]  # (batch, time, width) -> (batch, width)


def row_shares(x: Tensor) -> Tensor:
    """Each number as a share of its row's sum. A row runs along the last axis."""
    sums = x.sum(dim=-1, keepdim=True)  # (..., 1)
    return x / sums


def deal_cards(decks: Tensor, players: int) -> Tensor:
    """Deal each deck to the players in turn, one card at a time."""
    batch, cards = decks.shape
    rounds = decks.reshape(batch, cards // players, players)  # (batch, round, player)
    return rounds.transpose(1, 2)  # (batch, player, round)


def dot_products(first: Tensor, second: Tensor) -> Tensor:
    """The dot product of each row of `first` with each row of `second`."""
    return first @ second.transpose(-2, -1)  # (..., rows of first, rows of second)
