"""From sources to translations, as ids, on the tuned path or on the model's own code."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor

from decoder_models import decoding
from reference import Transformer, evaluating, pad_batch
from translator.one_row import OneRowStepper
from translator.stepper import Prepared, TunedStepper

# How many target tokens are decoded together.
TUNED_ROOM = 16_384  # each has a place in the key-value cache
PLAIN_ROOM = 512  # each gets logits at every step, and a published model has some 60,000


class Specials(NamedTuple):
    bos_id: int
    eos_id: int
    pad_id: int


class PlainStepper:
    """Any model with `encode` and `decode`. Each step reads the whole prefix again."""

    def __init__(self, model: Any, source: Tensor, beams: int) -> None:
        self.model = model
        self.memory = model.encode(source).repeat_interleave(beams, dim=0)
        self.source = source.repeat_interleave(beams, dim=0)
        self.prefix = self.source[:, :0]  # (rows, time)

    def step(self, tokens: Tensor) -> Tensor:
        self.prefix = torch.cat([self.prefix, tokens[:, None]], dim=1)
        return self.model.decode(self.prefix, self.memory, self.source)[:, -1]

    def keep(self, rows: Tensor) -> None:
        self.memory, self.source, self.prefix = (
            x[rows] for x in (self.memory, self.source, self.prefix)
        )


def search(
    model: Any, sources: list[list[int]], limits: list[int], specials: Specials, beams: int
) -> list[list[int]]:
    """A translation of at most `limits[i]` tokens for each source: greedy, with one beam.

    Only the reference's own Transformer takes the tuned path. Any other runs its own code.
    """
    device = next(model.parameters()).device
    prepared = Prepared(model) if type(model) is Transformer else None
    room = TUNED_ROOM if prepared else PLAIN_ROOM
    outputs: list[list[int]] = [[] for _ in sources]
    with evaluating(model):
        for group in by_length(limits, room // beams):
            source = pad_batch([sources[line] for line in group], specials.pad_id).to(device)
            found = search_batch(
                prepared or model, source, [limits[i] for i in group], specials, beams
            )
            for line, ids in zip(group, found, strict=True):
                outputs[line] = ids
    return outputs


@torch.inference_mode()
def search_batch(
    model: Prepared | Any, source: Tensor, limits: list[int], specials: Specials, beams: int = 1
) -> list[list[int]]:
    stepper: decoding.Stepper
    if not isinstance(model, Prepared):
        stepper = PlainStepper(model, source, beams)
    elif len(source) * beams == 1 and source.is_cpu and model.positions.dtype == torch.float32:
        stepper = OneRowStepper(model, source, max(limits))
    else:
        stepper = TunedStepper(model, source, max(limits), beams)
    first = source.new_full((len(source),), specials.bos_id)
    if beams == 1:
        return decoding.greedy(stepper, first, limits, specials.eos_id)
    return decoding.beam_search(stepper, first, limits, specials.eos_id, beams)


def check_request(lines: Iterable[str], beams: int) -> None:
    if isinstance(lines, str):
        raise TypeError(f"translate takes a list of lines: try translate([{lines!r}])")
    if beams < 1:
        raise ValueError(f"beams must be 1 or more, not {beams}")


def length_limits(sources: list[list[int]], longest: int) -> list[int]:
    """The most tokens that each source's translation may have. An empty source gets none."""
    return [min(3 * len(ids) + 10, longest) if ids else 0 for ids in sources]


def by_length(lengths: list[int], tokens: int) -> Iterator[list[int]]:
    """Indices of the lengths above 0, in groups of like length that fit in `tokens`."""
    group: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if group and (len(group) + 1) * lengths[index] > tokens:
            yield group
            group = []
        if lengths[index]:
            group.append(index)
    if group:
        yield group
