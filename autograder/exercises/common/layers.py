"""The cases and rules of any layer or stack of layers."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.modules.module import register_module_parameter_registration_hook

from autograder.checks import Case, Refusal, Trial, blocks, finite_at, floats, rules
from autograder.checks.compare import difference


def makes_no_layer_in_forward(**sizes: Any) -> Case:
    """For a module whose `forward` takes two tensors: tells a late layer from a missing one."""

    def call(piece: Callable[..., nn.Module], **sizes: Any) -> None:
        module, x = piece(*sizes.values()), torch.ones(1, 1, sizes["d_model"])
        made = []
        hook = register_module_parameter_registration_hook(lambda *new: made.append(new))
        with hook, suppress(RuntimeError):  # the other cases report a crash better
            module(x, x.clone())
        if made:
            raise Refusal("Your `forward` makes new parameters. Make every layer in `__init__`.")

    return Case("a new module, called once", call=call, **sizes)


def at_real_positions(layer: nn.Module, x: Tensor, **others: Tensor) -> Any:
    """A layer's result, blanked at the padding: the keys that the last query may not see."""
    mask = others["mask" if "mask" in others else "self_mask"]
    padded = mask[:, 0, -1] == -math.inf  # (batch, time)
    return finite_at(layer(x, *others.values()), padded)


def with_no_updates(layer: nn.Module, **inputs: Tensor) -> Any:
    """A layer's result when each sublayer gives zeros, so that only the skips are left."""
    for name, parameter in layer.named_parameters():
        if re.search(r"\b(out_proj|contract)\.", name):
            parameter.data.zero_()
    return layer(*inputs.values())


def decoding(
    title: str,
    targets: list[int],
    sources: list[int],
    scale: float = 1,
    *,
    causal: bool = True,
    heads: int = 2,
    rate: float = 0.25,
    layers: int | None = None,
    call: Callable[..., Any] = at_real_positions,
    **more: Any,
) -> Case:
    """For a decoder layer, or a stack of `layers`: targets and sources of these lengths."""
    batch, target, source = len(targets), max(targets), max(sources)
    depth = {} if layers is None else {"layers": layers}
    return Case(
        title,
        build=depth | {"d_model": 8, "heads": heads, "d_ff": 6, "dropout": rate},
        x=floats(scale, batch=batch, target=target, d_model=8),
        memory=floats(batch=batch, source=source, d_model=8),
        self_mask=blocks(targets, causal, batch=batch, heads=1, query=target, target=target),
        memory_mask=blocks(sources, batch=batch, heads=1, query=1, source=source),
        call=call,
        **more,
    )


def reads_no_source_padding(case: Case) -> rules.Rule:
    """For a case whose first source ends in padding."""
    says = "The memory at a padded source position changed the result."
    return rules.unaffected(says, case, {"memory": np.s_[0, -1]}, 0)


def skips_are_never_dropped(case: Case) -> rules.Rule:
    """On a case in train mode whose updates are zero, real dropout must have no effect."""

    def holds(trial: Trial) -> bool:
        in_training = trial()
        trial.subject.eval()
        return not difference(trial(), in_training)

    says = "With an update of zero, dropout still changes the result. It must not act on `x`."
    return rules.Rule(says, case, holds)
