"""Watching a model run: what goes into each box, and what comes out."""

import inspect
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from explorers.student import Fault, first_nan

# Where each kind of attention lives in a Transformer, and what people call it.
ATTENTIONS = {
    "encoder": "encoder.layers.{}.self_attention",
    "masked": "decoder.layers.{}.self_attention",
    "cross": "decoder.layers.{}.cross_attention",
}
BOXES = ("embedding", "positions", "attention", "_norm", "feed_forward", "coder", "head")
ROUNDING = 1e-3  # two right answers differ by less


class Call(NamedTuple):
    inputs: list[Any]
    outputs: list[Any]

    @property
    def output(self) -> Tensor:
        return self.outputs[0]


Trace = dict[str, Call]  # by module name, in the order that the boxes finished


def trace(
    model: nn.Module,
    source: Tensor,
    decoder_input: Tensor,
    masks: Mapping[str, Tensor] | None = None,
    into: Trace | None = None,
) -> Trace:
    """Run the model once. `masks` replaces, by kind, the masks that its attentions are given."""
    calls: Trace = {} if into is None else into
    entered: dict[str, list[Any]] = {}

    # Both keep copies, since a later `x += ...` would change what was recorded.
    def enter(name: str, module: nn.Module, args: Any, kwargs: Any) -> None:
        entered[name] = _copies(_in_order(module, args, kwargs))

    def leave(name: str, module: nn.Module, args: Any, result: Any) -> None:
        call = Call(
            entered[name], _copies(result if isinstance(result, tuple | list) else [result])
        )
        if name == "positions":  # one module serves both sides
            is_target = "encoder" in calls or "source_positions" in calls
            name = "target_positions" if is_target else "source_positions"
        calls[name] = call

    def remask(mask: Tensor, module: nn.Module, args: Any, kwargs: Any) -> tuple[Any, Any]:
        return (*_in_order(module, args, kwargs)[:2], mask), {}

    with ExitStack() as hooks:
        for name, module in model.named_modules():
            for kind, mask in (masks or {}).items():
                if name in (ATTENTIONS[kind].format(part) for part in name.split(".")):
                    swap = module.register_forward_pre_hook(partial(remask, mask), with_kwargs=True)
                    hooks.enter_context(swap)
            if name.endswith(BOXES):
                before = module.register_forward_pre_hook(partial(enter, name), with_kwargs=True)
                hooks.enter_context(before)
                hooks.enter_context(module.register_forward_hook(partial(leave, name)))
        calls["logits"] = Call([source, decoder_input], [model(source, decoder_input)])
    return calls


def mask_of(call: Call) -> Tensor:
    """The mask that an attention was given, with four axes."""
    mask = call.inputs[2] if len(call.inputs) > 2 else None
    mask = call.output.new_zeros(call.inputs[1].size(1)) if mask is None else mask
    return mask[(None,) * (4 - mask.dim())].float()


def where_nan(calls: Trace) -> str | None:
    """The first box to give NaN."""
    if calls["logits"].output.isnan().any():
        for name, call in calls.items():
            if isinstance(call.output, Tensor) and call.output.isnan().any():
                return f"gave NaN, first in {name} at index {first_nan(call.output)}."
    return None


def compare_shapes(theirs: Trace, ours: Trace) -> None:
    """Name the first box whose result has not the reference's shape."""
    for name, call in theirs.items():
        if name in ours and _shapes(call) != _shapes(ours[name]):
            raise Fault(f"gave {_shapes(call)} in {name}, not {_shapes(ours[name])}.")


def same(theirs: Any, ours: Any) -> bool:
    """Whether two results are equal, but for rounding."""
    if not (isinstance(theirs, Tensor) and isinstance(ours, Tensor)):
        return theirs is ours
    return theirs.shape == ours.shape and not differing(theirs, ours).any()


def differing(theirs: Tensor, ours: Tensor) -> Tensor:
    """Which values differ by more than rounding."""
    close = partial(torch.isclose, rtol=ROUNDING, atol=ROUNDING, equal_nan=True)
    return ~close(theirs.float(), ours.float())


def first_difference(theirs: Trace, ours: Trace) -> str | None:
    """Where a run first parts from the reference's run on the same weights and input."""
    for name, expected in ours.items():
        if name not in theirs:
            side, _, box = name.partition("_")
            return f"never adds the {side}'s positions" if box == "positions" else f"skips {name}"
        if not all(map(same, theirs[name].outputs, expected.outputs)):
            entered = all(map(same, theirs[name].inputs[:2], expected.inputs[:2]))
            return f"first differs from the reference in {'' if entered else 'the input of '}{name}"
    return None


def _copies(values: Iterable[Any]) -> list[Any]:
    return [value.clone() if isinstance(value, Tensor) else value for value in values]


def _shapes(call: Call) -> str:
    shapes = [tuple(x.shape) if isinstance(x, Tensor) else type(x).__name__ for x in call.outputs]
    return " and ".join(map(str, shapes))


def _in_order(module: nn.Module, args: Any, kwargs: Any) -> list[Any]:
    return list(inspect.signature(module.forward).bind(*args, **kwargs).args if kwargs else args)
