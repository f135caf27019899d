"""How the learning rates and dropout change in the course of a run."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Schedule:
    muon_rate: float = 5e-3
    adam_rate: float = 5e-3
    weight_decay: float = 0.1
    warmup: float = 0.05  # the share of the run in which the rates rise; then they fall to zero
    # Dropout only slows a model that has not yet seen its data several times. So it starts at
    # nothing and grows with each pass, which suits any corpus, processor and length of run.
    dropout: float = 0.2
    dropout_per_epoch: float = 0.012
    most_epochs: float = math.inf  # a timed run ends sooner, if it has made this many passes

    def rate_factor(self, done: float) -> float:
        """What the learning rates are multiplied by, when this share of the run is done."""
        return max(0.0, min((done + 1e-3) / self.warmup, (1 - done) / (1 - self.warmup), 1.0))

    def dropout_at(self, epoch: int) -> float:
        return min(self.dropout, epoch * self.dropout_per_epoch)
