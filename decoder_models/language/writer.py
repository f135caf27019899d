"""Continuing a list of token ids, without reading again what the cache already holds."""

from collections.abc import Collection, Iterator

import torch

from decoder_models import decoding
from decoder_models.language.stepper import TextStepper


class Writer:
    """It may be interrupted at any moment: `seen` never names more than the whole cache holds."""

    def __init__(self, stepper: TextStepper, context: int, device: torch.device) -> None:
        self.stepper, self.context, self.device = stepper, context, device
        self.seen: list[int] = []

    def write(
        self, prompt: list[int], max_tokens: int, stop_ids: Collection[int], choose: decoding.Choose
    ) -> Iterator[int]:
        """The tokens that follow. When the context fills, its older half is forgotten."""
        ids = list(prompt)
        while max_tokens > 0:
            if len(ids) > self.context:
                ids = ids[-self.context // 2 :]
            self.catch_up(ids[:-1])
            steps = min(max_tokens, self.context + 1 - len(ids))
            latest = torch.tensor(ids[-1:], device=self.device)
            for chosen in decoding.stream(self.stepper, latest, [steps], stop_ids, choose):
                self.seen.append(ids[-1])
                if not chosen:
                    return
                [(_, token)] = chosen
                ids.append(token)
                yield token
            max_tokens -= steps

    def catch_up(self, ids: list[int]) -> None:
        """Make the cache hold exactly these tokens."""
        differing = (
            i for i, (old, new) in enumerate(zip(self.seen, ids, strict=False)) if old != new
        )
        shared = next(differing, min(len(self.seen), len(ids)))
        del self.seen[shared:]
        self.stepper.truncate(shared)
        if ids[shared:]:
            self.stepper.read(torch.tensor([ids[shared:]], device=self.device))
        self.seen = ids
