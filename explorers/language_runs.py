"""Running a student's language model on a prompt, with hooks on its attention layers."""

from dataclasses import asdict
from functools import lru_cache
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

import reference
from decoder_models.language import LanguageModel
from decoder_models.language.model import ARCHITECTURES
from decoder_models.weights import NoInitialisation
from explorers.redefinition import redefined_in
from explorers.student import TOLERANCE, Fault, Student, quietly, whose

MOST_QUERIES = 12  # a run keeps the weights of so many last positions
MOST_REMEMBERED = 32  # prompts


class Run(NamedTuple):
    logits: Tensor  # (vocab,), of the next token
    weights: Tensor  # (layers, heads, last queries, key)


class Result(NamedTuple):
    shown: Run
    expected: Run  # the reference's, on the same weights
    error: BaseException | None = None  # why `shown` is the reference's too


class Runner:
    """Runs each prompt once: most clicks change nothing that the model reads."""

    def __init__(self, model: LanguageModel) -> None:
        self.module, self.device = model.model, model.device
        self.name, sizes = ARCHITECTURES[model.kind]
        with torch.device("meta"), NoInitialisation():
            self.twin = getattr(reference, self.name)(sizes(**asdict(self.module.config))).eval()
        weights, names = self.module.state_dict(), self.twin.state_dict().keys()
        if missing := [name for name in names if name not in weights]:
            raise ValueError(f"This {self.name} has no {missing[0]}. Keep the lesson's names.")
        # `assign` shares the tensors, so the twin takes no memory.
        self.twin.load_state_dict({name: weights[name] for name in names}, assign=True)
        rounding = torch.finfo(next(self.module.parameters()).dtype).eps
        self.tolerance = max(TOLERANCE, 16 * rounding)  # for a probability or a weight
        self._remembered = lru_cache(MOST_REMEMBERED)(self._compared)

    def run(self, ids: list[int], student: Student) -> Result:
        """The result for these ids. `student` is told whose code gave it."""
        result = self._remembered(tuple(ids))
        if result.error:
            student.fell_back(self.name, result.error)
            return result
        attention = type(self.module.blocks[0].attention)
        student.shown[self.name] = whose(type(self.module), self.name)
        if stale := redefined_in(self.module):
            student.shown[self.name] += f" (built before you last defined {' and '.join(stale)})"
        student.shown["attention"] = whose(attention, attention.__name__)
        return result

    def differing(self, theirs: Tensor, ours: Tensor) -> Tensor:
        return ~torch.isclose(theirs, ours, rtol=0, atol=self.tolerance, equal_nan=True)

    def _compared(self, ids: tuple[int, ...]) -> Result:
        batch = torch.tensor([ids], device=self.device)
        expected = _hooked_run(self.twin, batch)
        try:
            with quietly():
                return Result(_hooked_run(self.module, batch), expected)
        except (Exception, SystemExit) as error:
            return Result(expected, expected, error)


@torch.no_grad()
def _hooked_run(model: Any, ids: Tensor) -> Run:
    config, time = model.config, ids.size(1)
    weights: list[Tensor] = []

    def record(layer: nn.Module, inputs: Any, output: Any) -> None:
        found = output[-1] if isinstance(output, tuple | list) else None
        _expect(found, "attention weights", (1, config.heads, time, time))
        weights.append(output[-1][0, :, -MOST_QUERIES:].to("cpu", torch.float32, copy=True))

    hooks = [block.attention.register_forward_hook(record) for block in model.blocks]
    try:
        logits = model(ids)
    finally:
        for hook in hooks:
            hook.remove()
    _expect(logits, "logits", (1, time, config.vocab_size))
    if len(weights) != config.layers:
        raise Fault(f"called {len(weights)} attention layers, not {config.layers}.")
    return Run(logits[0, -1].to("cpu", torch.float32, copy=True), torch.stack(weights))


def _expect(value: Any, what: str, shape: tuple[int, ...]) -> None:
    if not isinstance(value, Tensor):
        raise Fault(f"gave no tensor of {what}.")
    if value.shape != shape:
        raise Fault(f"gave {what} of the shape {tuple(value.shape)}, not {shape}.")
