"""The rounds of speculative decoding, recorded from the calls that it makes to its two models."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

from torch import Tensor, nn

from explorers.student import Fault, quietly

MOST_CALLS = 300  # of both models: more than twice what the largest settings need


@dataclass
class Call:
    is_draft: bool
    cache: Any
    past: int
    read: list[int]
    chosen: list[int]  # the likeliest token after each that was read


class Lengths(NamedTuple):
    """A cache's length, in one round."""

    at_start: int
    after_reading: int
    after_roll_back: int


@dataclass
class Round:
    """One call of the model, and the draft's calls before it."""

    text_read: list[int]  # what the model read before the guesses
    guessed: list[int]
    chosen: list[int]  # the model's choice for each guess's position, and for the next
    cache: Lengths | None
    draft_cache: Lengths | None
    is_last: bool

    @property
    def accepted(self) -> int:
        """How many guesses the model agrees with, up to the first that it does not."""
        differing = (i for i, guess in enumerate(self.guessed) if guess != self.chosen[i])
        return next(differing, len(self.guessed))

    def keeps_a_refused_guess(self, lengths: Lengths | None) -> bool:
        """After the last round nothing reads the caches, so they may hold anything."""
        if self.is_last or not (lengths and self.cache) or self.accepted == len(self.guessed):
            return False
        right_tokens = self.cache.after_reading - len(self.guessed) + self.accepted
        return lengths.after_roll_back > right_tokens


class Run(NamedTuple):
    tokens: list[int]
    rounds: list[Round]
    draft_calls: int


class Watched(nn.Module):
    """Stands for a model, and notes its calls. One model can be watched in both roles."""

    def __init__(self, network: Any, is_draft: bool, calls: list[Call]) -> None:
        super().__init__()
        self.network, self.is_draft, self.calls = network, is_draft, calls

    def __getattr__(self, name: str) -> Any:
        network = super().__getattr__("network")
        return network if name == "network" else getattr(network, name)

    def forward(
        self, ids: Tensor, positions: Any = None, mask: Any = None, cache: Any = None
    ) -> Tensor:
        if len(self.calls) >= MOST_CALLS:
            raise Fault(f"was stopped after {MOST_CALLS} calls. Is there a loop that never ends?")
        if not ids.numel():
            whom = "the draft" if self.is_draft else "the model"
            raise Fault(f"gave {whom} no tokens to read. Was its cache rolled back far enough?")
        past = 0 if cache is None else cache.length
        logits = self.network(ids, positions, mask, cache)
        chosen = logits[0].argmax(dim=-1).tolist()
        self.calls.append(Call(self.is_draft, cache, past, ids[0].tolist(), chosen))
        return logits


def record(
    speculate: Callable[..., Any],
    model: Any,
    draft: Any,
    prompt: list[int],
    max_tokens: int,
    guesses: int,
) -> Run:
    """Run a `speculate`. Its errors are raised, and a result that is not token ids is a Fault."""
    calls: list[Call] = []
    watched = Watched(model, False, calls), Watched(draft, True, calls)
    with quietly():
        tokens = speculate(*watched, list(prompt), max_tokens, guesses)
    if not isinstance(tokens, list):
        raise Fault(f"gave {'None' if tokens is None else type(tokens).__name__}, not a list.")
    if not all(isinstance(t, Integral) and t in range(model.config.vocab_size) for t in tokens):
        raise Fault("gave a list that holds something other than token ids.")
    ends = [index for index, call in enumerate(calls) if not call.is_draft]
    rounds = [
        _round(calls[before + 1 : end], calls[end], calls[end + 1 :])
        for before, end in zip([-1, *ends], ends, strict=False)
    ]
    return Run([int(token) for token in tokens], rounds, len(calls) - len(ends))


def _round(drafts: list[Call], check: Call, later: list[Call]) -> Round:
    """The guesses are the longest run of the draft's choices with which the model's input ends."""
    said = [call.chosen[-1] for call in drafts]
    runs = [said[start:end] for end in range(len(said) + 1) for start in range(end)]
    fitting = [run for run in runs if check.read[1:][-len(run) :] == run]
    count = max(map(len, fitting), default=0)
    split = len(check.read) - count
    return Round(
        check.read[:split],
        check.read[split:],
        check.chosen[split - 1 :],
        _lengths([check], later),
        _lengths(drafts, later),
        is_last=all(call.is_draft for call in later),
    )


def _lengths(calls: list[Call], later: list[Call]) -> Lengths | None:
    """A roll-back shows in the length with which the cache is next used, or is left."""
    if not calls or (last := calls[-1]).cache is None:
        return None
    # An answer may let the draft read its last guess after the model's call, and roll back then.
    end = next((index + 1 for index, call in enumerate(later) if not call.is_draft), len(later))
    next_round = [call.past for call in later[:end] if call.cache is last.cache]
    afterwards = next((call.past for call in later if call.cache is last.cache), last.cache.length)
    at_start, kept = min(call.past for call in calls), min([afterwards, *next_round])
    return Lengths(at_start, last.past + len(last.read), kept)
