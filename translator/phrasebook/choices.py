"""A weighted set: the grammar draws from it, and the parser asks what is in it."""

from bisect import bisect
from collections.abc import Hashable, Iterable, Mapping
from itertools import accumulate, product
from random import Random
from typing import Generic, TypeVar

from translator.phrasebook.clauses import Phrase

T = TypeVar("T", bound=Hashable)
Weights = Mapping[str, float]


class Choices(Generic[T]):
    def __init__(self, weights: Mapping[T, float]) -> None:
        total = sum(weights.values())
        self.shares = {value: weight / total for value, weight in weights.items()}
        self._values = list(self.shares)
        self._bounds = list(accumulate(self.shares.values()))[:-1]

    def __contains__(self, value: T) -> bool:
        return value in self.shares

    def draw(self, rng: Random) -> T:
        return self._values[bisect(self._bounds, rng.random())]


def mix(*parts: tuple[float, Choices[T]]) -> Choices[T]:
    """All of these choices, each set of them with its weight."""
    weights: dict[T, float] = {}
    for weight, choices in parts:
        for value, share in choices.shares.items():
            weights[value] = weights.get(value, 0) + weight * share
    return Choices(weights)


def phrases(
    nouns: Iterable[str],
    determiners: Weights | None = None,
    adjectives: Weights | None = None,
    kinds: Weights | None = None,
) -> Choices[Phrase]:
    """Each noun, with every combination of the words that may stand before it."""
    first, second, third = ((each or {"": 1}).items() for each in (determiners, adjectives, kinds))
    combinations = product(nouns, first, second, third)
    return Choices(
        {
            Phrase(noun, determiner, adjective, kind): a * b * c
            for noun, (determiner, a), (adjective, b), (kind, c) in combinations
        }
    )


def after(preposition: str, choices: Choices[Phrase]) -> Choices[Phrase]:
    return Choices({p._replace(preposition=preposition): w for p, w in choices.shares.items()})
