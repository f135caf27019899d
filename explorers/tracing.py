"""Watching a model run: what goes into each box, and what comes out."""

import inspect
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

from torch import Tensor, nn

from explorers.student import Fault, first_nan

# Where each kind of attention lives in a Transformer, and what people call it.
ATTENTIONS = {
    "encoder": "encoder.layers.{}.self_attention",
    "masked": "decoder.layers.{}.self_attention",
    "cross": "decoder.layers.{}.cross_attention",
}
BOXES = ("embedding", "positions", "attention", "_norm", "feed_forward", "coder", "head")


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

    def record(name: str, module: nn.Module, args: Any, kwargs: Any, result: Any) -> None:
        if name == "positions":  # one module serves both sides
            name = "target_positions" if "source_positions" in calls else "source_positions"
        outputs = list(result) if isinstance(result, tuple | list) else [result]
        calls[name] = Call(_in_order(module, args, kwargs), outputs)

    def remask(mask: Tensor, module: nn.Module, args: Any, kwargs: Any) -> tuple[Any, Any]:
        return (*_in_order(module, args, kwargs)[:2], mask), {}

    with ExitStack() as hooks:
        for name, module in model.named_modules():
            if name.endswith(BOXES):
                hook = module.register_forward_hook(partial(record, name), with_kwargs=True)
                hooks.enter_context(hook)
            for kind, mask in (masks or {}).items():
                if name in (ATTENTIONS[kind].format(part) for part in name.split(".")):
                    swap = module.register_forward_pre_hook(partial(remask, mask), with_kwargs=True)
                    hooks.enter_context(swap)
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


def _shapes(call: Call) -> str:
    shapes = [tuple(x.shape) if isinstance(x, Tensor) else type(x).__name__ for x in call.outputs]
    return " and ".join(map(str, shapes))


def _in_order(module: nn.Module, args: Any, kwargs: Any) -> list[Any]:
    return list(inspect.signature(module.forward).bind(*args, **kwargs).args if kwargs else args)
