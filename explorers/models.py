"""The model that an explorer runs: whose code it is, whose weights it has, and what it gave."""

import traceback
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor, nn

import reference
import translator
from explorers.assembly import assemble, attend_with, depth, role, try_out
from explorers.redefinition import redefined_in
from explorers.student import Fault, Student, quietly, whose
from explorers.tracing import Trace, first_difference, trace, where_nan
from translator import Translator
from translator.translating import as_reference

LANGUAGES = ("hindi", "telugu")
MOST_REMEMBERED = 32  # results, for each model

T = TypeVar("T")

shipped = cache(translator.load)


class Run(NamedTuple):
    """A model's trace, the reference's on the same input, and a sentence if they differ."""

    calls: Trace
    expected: Trace
    problem: str


@dataclass
class Model:
    """`module` runs the pieces in `owners`. `twin` is the reference code on the same weights."""

    module: Any
    twin: reference.Transformer
    weights: str
    owners: dict[str, str] = field(default_factory=dict)  # "AddNorm": "your AddNorm"
    failures: dict[str, BaseException] = field(default_factory=dict)
    _results: dict[Any, Any] = field(default_factory=dict)

    def remembered(self, key: tuple[Any, ...], compute: Callable[[], T]) -> T:
        """`compute()`, once for each key: most clicks change nothing that the model reads."""
        if key not in self._results:
            if len(self._results) >= MOST_REMEMBERED:
                del self._results[next(iter(self._results))]
            with torch.no_grad():
                self._results[key] = compute()
        self._results[key] = self._results.pop(key)  # the one longest unused goes first
        return self._results[key]

    def write(self, source: list[int], most: int) -> list[int]:
        """The greedy translation's ids, with its <end> if that comes within `most` tokens."""

        def greedy() -> list[int]:
            if self.module is self.twin:  # it need encode only once
                specials = Translator.bos_id, Translator.eos_id, Translator.pad_id
                batch = reference.greedy_decode(self.twin, torch.tensor([source]), *specials, most)
                return batch[0].tolist()
            ids = [Translator.bos_id]
            while len(ids) <= most and ids[-1] != Translator.eos_id:
                logits = self.module(torch.tensor([source]), torch.tensor([ids]))
                ids.append(int(logits[0, -1].argmax()))
            return ids[1:]

        return list(self.remembered(("write", most, *source), greedy))

    def run(
        self, source: Tensor, decoder_input: Tensor, masks: Mapping[str, Tensor] | None = None
    ) -> Run:
        def compared() -> Run:
            calls = expected = trace(self.module, source, decoder_input, masks)
            if self.module is not self.twin:
                expected = trace(self.twin, source, decoder_input, masks)
            if fault := where_nan(calls):
                return Run(calls, expected, f"The model {fault}")
            if calls is not expected and (fault := first_difference(calls, expected)):
                return Run(calls, expected, f"The model {fault}.")
            return Run(calls, expected, "")

        tensors = {"source": source, "input": decoder_input, **(masks or {})}
        key = [
            (name, x.shape, x.detach().double().numpy().tobytes()) for name, x in tensors.items()
        ]
        return self.remembered(("run", *key), compared)

    def given_up(self, error: BaseException) -> "Model":
        """The reference code on the same weights, since this model raised `error`."""
        failures = {**self.failures, " or ".join(self.owners): error}
        spare: dict = self.remembered(("spare",), dict)
        return Model(self.twin, self.twin, self.weights, {}, failures, spare)

    def report_failures(self, student: Student) -> None:
        """Say for which pieces the reference stands in, and why."""
        for name, error in self.failures.items():
            student.fell_back(name, error)
            if part := _unwritten_part(error, name):
                student.shown[name] = (
                    f"the reference {name} (yours calls {part}, not attempted yet)"
                )

    def introduce(self, student: Student) -> None:
        """Say whose code ran, and on whose weights."""
        student.shown |= self.owners
        if not (self.owners or self.failures):
            student.shown["model"] = "the reference Transformer"
        student.shown["weights"] = f"with {self.weights}"


def students_model(
    base: Translator,
    given: nn.Module | Sequence[type] | None = None,
    attention: Callable[..., Any] | None = None,
) -> Model:
    """As much of the student's as runs: a model of theirs, or their classes on `base`'s weights."""
    is_reference = type(base.model) is reference.Transformer and _shipped_as(base.model)
    with quietly(), torch.no_grad(), torch.random.fork_rng(devices=[]):
        twin = base.model if is_reference else _on_the_cpu(as_reference(base.model))
        model = Model(twin, twin, _whose_weights(twin))
        if isinstance(given, nn.Module):
            _take_model(model, given)
        elif given:
            _take_classes(model, given)
        if attention:
            _take_attention(model, attention)
    return model


def parts_of(piece: Any) -> tuple[Any, ...]:
    """What the other exercises' names stand for now, where a function or class was defined."""
    function = vars(piece).get("forward") if isinstance(piece, type) else piece
    scope = getattr(function, "__globals__", {})
    return tuple(part for part in map(scope.get, reference.__all__) if callable(part))


def _take_model(model: Model, given: nn.Module) -> None:
    try:
        theirs = _on_the_cpu(deepcopy(given))
        sizes = [
            (m.config.source_vocab_size, m.config.target_vocab_size) for m in (theirs, model.twin)
        ]
        if sizes[0] != sizes[1]:
            raise Fault(f"has vocabularies of {sizes[0]}, but this language has {sizes[1]}.")
        twin = _on_the_cpu(as_reference(theirs))
        try_out(theirs, twin)
    except (Exception, SystemExit) as error:
        model.failures["Transformer"] = error
        return
    theirs.config = twin.config
    model.module, model.twin, model.weights = theirs, twin, _whose_weights(twin)
    model.owners["Transformer"] = whose(type(given), "Transformer")
    if stale := redefined_in(given):
        model.owners["Transformer"] += f" (built before you last defined {' and '.join(stale)})"


def _take_classes(model: Model, given: Sequence[type]) -> None:
    """Add the classes one by one, the innermost first, so that each failure has one owner."""
    usable: list[type] = []
    unusable: list[type] = []
    for cls in sorted(given, key=depth, reverse=True):
        try:
            theirs = assemble([*usable, cls], model.twin, unusable)
            try_out(theirs, model.twin)
        except (Exception, SystemExit) as error:
            unusable.append(cls)
            model.failures[role(cls)] = error
        else:
            usable.append(cls)
            model.module, theirs.config = theirs, model.twin.config
    model.owners |= {role(cls): whose(cls, role(cls)) for cls in given if cls in usable}


def _take_attention(model: Model, attention: Callable[..., Any]) -> None:
    theirs = deepcopy(model.module)
    if not attend_with(attention, theirs):  # their own MultiHeadAttention calls what it calls
        return
    try:
        try_out(theirs, model.twin)
    except (Exception, SystemExit) as error:
        model.failures["attention"] = error
    else:
        model.module, model.owners["attention"] = theirs, whose(attention, "attention")


def _unwritten_part(error: BaseException, name: str) -> str | None:
    """The other exercise whose stub raised this error, inside the piece called `name`."""
    if not isinstance(error, NotImplementedError):
        return None
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    part = frame.f_code.co_qualname.rpartition("<locals>.")[2].partition(".")[0]
    return part if part in reference.__all__ and part not in name.split() else None


def _on_the_cpu(module: nn.Module) -> Any:
    return module.to("cpu", torch.float32).eval()


def _shipped_as(module: nn.Module) -> bool:
    return any(module is shipped(name).model for name in LANGUAGES)


def _whose_weights(twin: reference.Transformer) -> str:
    for name in LANGUAGES:
        ours = shipped(name).model
        if twin is ours or (
            twin.config == ours.config
            and all(map(torch.equal, twin.parameters(), ours.parameters()))
        ):
            return f"the shipped {name.title()} weights"
    return "your own weights"
