"""The models that lesson 21's answers are handed. Rounding decides none of their choices."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import count

import torch
from numpy.random import Generator
from torch import Tensor, nn

from autograder.checks import Drawn, Refusal, built
from reference import GPT, GPTConfig, Llama, LlamaConfig, ModelCache, causal_mask

VOCAB, MOST_CALLS = 31, 150  # far more calls than any case needs
SCRIPT = f"the model adds id + position + 1 over the tokens that it sees, modulo {VOCAB}"
NEVER_STOPS = "Your loop was still calling a model long after `max_tokens`, so it was stopped."
CACHE_NOT_EMPTY = "The cache already holds tokens when the model is first called."


@dataclass(frozen=True)
class Call:
    cached: list[list[int]]  # each row's ids, as the cache held them before the call
    read: list[list[int]]
    rows: int
    time: int
    has_gradients: bool


class SummingModel(nn.Module):
    """Called as a GPT is. Any wrong id, position or mask cell changes what it says next.

    As a draft, it says another token for each position in `wrong_at`.
    """

    def __init__(self, name: str = "model", wrong_at: Collection[int] = ()) -> None:
        super().__init__()
        self.name, self.wrong_at = name, wrong_at
        self.config = GPTConfig(VOCAB, context=64, layers=1, d_model=1, heads=1, d_ff=1)
        self.token_embedding = nn.Embedding.from_pretrained(torch.zeros(VOCAB, 1))
        self.calls: list[Call] = []

    def forward(
        self,
        ids: Tensor,
        positions: Tensor | None = None,
        mask: Tensor | None = None,
        cache: ModelCache | None = None,
    ) -> Tensor:
        self._note_call(ids, cache)
        zeros = self.token_embedding(ids)  # (batch, time, 1). It refuses what a real model would.
        (rows, time), past = ids.shape, 0 if cache is None else cache.length
        if positions is None:
            positions = torch.arange(past, past + time, device=ids.device)[None]
        if mask is None:
            mask = causal_mask(time, past, zeros.device, zeros.dtype)
        positions = _fitted("`positions`", positions, (rows, time), "(batch, time)", least_axes=2)
        mask = _fitted("The mask", mask, (rows, 1, time, past + time), "(batch, 1, query, key)")
        if not mask.is_floating_point() or (mask + zeros[0, 0]).dtype != zeros.dtype:
            raise Refusal(f"The mask has dtype {mask.dtype}, and the model has {zeros.dtype}.")
        keys, values = ids[:, None, :, None], (ids + positions + 1)[:, None, :, None]
        if cache is not None:
            _, values = cache.layers[0].extend(keys, values)  # (batch, 1, key, 1)
        sums = ((mask > -1000) * values.mT).sum(dim=-1)[:, 0]  # (batch, time)
        wrong = [[place + 1 in self.wrong_at for place in row] for row in positions.tolist()]
        best = (sums + sums.new_tensor(wrong)) % VOCAB
        return zeros + nn.functional.one_hot(best, VOCAB)

    def _note_call(self, ids: Tensor, cache: ModelCache | None) -> None:
        if not isinstance(ids, Tensor) or ids.dim() != 2:
            got = f"shape {tuple(ids.shape)}" if torch.is_tensor(ids) else f"a {type(ids).__name__}"
            raise Refusal(f"The {self.name} takes ids of shape (batch, time), and was given {got}.")
        keys = None if cache is None else cache.layers[0].keys
        cached = [] if keys is None else keys[:, 0, :, 0].tolist()
        if any(cached) and not self.calls:
            raise Refusal(CACHE_NOT_EMPTY)
        self.calls.append(
            Call(cached, ids.tolist(), len(ids), ids.size(1), torch.is_grad_enabled())
        )
        if len(self.calls) > MOST_CALLS:
            raise Refusal(NEVER_STOPS)
        if not ids.numel():
            raise Refusal(
                f"In its call {len(self.calls)}, the {self.name} is given no tokens to read. Its "
                f"cache holds {max(map(len, cached), default=0)}."
            )


def _fitted(name: str, x: Tensor, shape: tuple[int, ...], axes: str, least_axes: int = 0) -> Tensor:
    sizes = zip(reversed(x.shape), reversed(shape), strict=False)
    if not least_axes <= x.dim() <= len(shape) or any(a not in (1, b) for a, b in sizes):
        raise Refusal(f"{name} has shape {tuple(x.shape)}, in a call that needs {axes} = {shape}.")
    return x.expand(shape)


def continuation(prompt: Sequence[int], length: int) -> list[int]:
    """What a `SummingModel` writes after the prompt."""
    text = list(prompt)
    for _ in range(length):
        text.append(sum(token + place + 1 for place, token in enumerate(text)) % VOCAB)
    return text[len(prompt) :]


def summing(name: str = "model", wrong_at: Collection[int] = ()) -> Drawn:
    return Drawn(lambda _: SummingModel(name, wrong_at).eval())


def random_prompt(rng: Generator, length: int) -> list[int]:
    return rng.integers(VOCAB, size=length).tolist()


def _made_safe(model: nn.Module) -> nn.Module:
    """In float64 no two logits are near enough for rounding to matter. Endless loops end."""
    calls = count(1)

    def stop_endless_loop(*_: object) -> None:
        if next(calls) > MOST_CALLS:
            raise Refusal(NEVER_STOPS)

    model.register_forward_pre_hook(stop_endless_loop)
    return model.double()


TINY_GPT = built(GPT, GPTConfig(VOCAB, 32, layers=1, d_model=6, heads=2, d_ff=5)).then(_made_safe)
TINY_LLAMA = built(
    Llama, LlamaConfig(VOCAB, 32, 2, d_model=8, heads=2, kv_heads=1, d_ff=5, tie_embeddings=False)
).then(_made_safe)
