"""The steps of BPE, found by running `bpe_encode` again and again with more of the merges."""

import numbers
from collections.abc import Callable
from itertools import count, pairwise
from typing import Any, NamedTuple

import reference
from explorers.student import Fault

Pair = tuple[bytes, bytes]
Encode = Callable[..., Any]


class Step(NamedTuple):
    known: int  # how many of the first merges were in the tables
    ids: list[int]
    expected: list[int]  # the reference's, with the same tables


class Tables:
    """A tokeniser's merges and ids, from which it can be made as it was after any merge."""

    def __init__(self, merges: list[Pair], vocab: dict[bytes, int]) -> None:
        self.merges, self.vocab = merges, vocab
        self.ranks = dict(zip(merges, count()))
        self.tokens = {index: token for token, index in vocab.items()}
        self._bytes = [(token, index) for token, index in vocab.items() if len(token) == 1]
        self._made = [(left + right, vocab[left + right]) for left, right in merges]

    def step(self, encode: Encode, text: str, known: int) -> Step:
        """One run of `encode`, with the first `known` merges and the tokens that they make."""
        ranks = dict(zip(self.merges[:known], count()))
        vocab = dict(self._bytes + self._made[:known])
        expected = reference.bpe_encode(text, ranks, vocab)
        return Step(known, self._checked(encode(text, ranks, vocab)), expected)

    def steps(self, encode: Encode, text: str) -> list[Step]:
        """From bytes to the final tokens. A merge that changes no id makes no step."""
        steps = [step := self.step(encode, text, 0)]
        while step.known < len(self.merges):
            step = self.step(encode, text, self._next_rank(step) + 1)
            if (step.ids, step.expected) != (steps[-1].ids, steps[-1].expected):
                steps.append(step)
        return steps

    def spell(self, ids: list[int]) -> list[bytes]:
        return [self.tokens[index] for index in ids]

    def _next_rank(self, step: Step) -> int:
        """The next merge of two neighbours, or else the last merge of all."""
        pairs = [*pairwise(self.spell(step.ids)), *pairwise(self.spell(step.expected))]
        later = [rank for pair in pairs if (rank := self.ranks.get(pair, -1)) >= step.known]
        return min(later, default=len(self.merges) - 1)

    def _checked(self, ids: Any) -> list[int]:
        for index in _a_list(ids):
            if not isinstance(index, numbers.Integral) or index not in self.tokens:
                raise Fault(f"gave {index!r:.40}, which is not an id of the vocabulary.")
        return [int(index) for index in ids]


def checked_merges(merges: Any) -> list[Pair]:
    """What a `train_bpe` gave, if it can be used."""
    for pair in _a_list(merges):
        is_pair = isinstance(pair, tuple) and len(pair) == 2
        if not is_pair or not all(isinstance(token, bytes) and token for token in pair):
            raise Fault(f"gave {pair!r:.40}, which is not a tuple of two tokens as bytes.")
    return merges


def _a_list(result: Any) -> list[Any]:
    if not isinstance(result, list):
        raise Fault(f"gave {'None' if result is None else type(result).__name__}, not a list.")
    return result
